"""Simulated studies with a known truth.

None of them is the model that matchlift fits: they generate single trials from latent item
effects, with logistic, ordinal, clipped, skewed and heavy-tailed forms. A world is drawn afresh
for each study, and its truth is the mean over a very large sample of its items.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import expit

type Array = NDArray[np.float64]
# From the cluster of each item to values[item, model, cell, repetition]. No repetitions asks for
# values whose mean is the truth: expectations where they are known, and otherwise single trials.
type World = Callable[[NDArray[np.intp], int, Generator], Array]

POPULATION = 15_000
ONE_FACTOR = {"condition": ("control", "treated")}


@dataclass(frozen=True)
class Plan:
    """The first `responding` models have an effect; that of the others is exactly zero.

    `clusters` is their number, with sizes drawn at random, or else each one's size.
    With `unpaired` each item is in one cell. The last model has only the `fewest` items, if that is
    given. With `twins` the first two models are alike, and give one reply to that share of items.
    The comparisons of a `pair` are also judged by themselves.
    """

    about: str
    world: Callable[[NDArray[np.bool_], Generator], World] | None
    items: int
    repetitions: int = 1
    models: int = 7
    responding: int = 2
    clusters: int | tuple[int, ...] | None = None
    invalid: float = 0.0
    levels: dict[str, tuple[str, ...]] = field(default_factory=lambda: ONE_FACTOR)
    change: bool = False
    unpaired: bool = False
    fewest: int | None = None
    twins: float | None = None
    pair: tuple[str, str] | None = None


@dataclass(frozen=True)
class Simulated:
    """`values` as a world gives them, NaN where invalid, and `truth[model, cell]`."""

    values: Array
    cluster: NDArray[np.intp]
    truth: Array


def simulate(plan: Plan, rng: Generator) -> Simulated:
    responds = np.arange(plan.models) < plan.responding
    world = plan.world(responds, rng)
    cluster = np.arange(plan.items)
    if isinstance(plan.clusters, tuple):
        cluster = np.repeat(np.arange(len(plan.clusters)), plan.clusters)
    elif plan.clusters:
        extra = rng.multinomial(
            plan.items - plan.clusters, rng.dirichlet(np.full(plan.clusters, 2.0))
        )
        cluster = np.repeat(np.arange(plan.clusters), 1 + extra)
    values = world(cluster, plan.repetitions, rng)
    values[rng.random(values.shape) < plan.invalid] = np.nan
    truth = world(np.arange(POPULATION), 0, rng).mean(axis=(0, 3))
    truth[~responds] = truth[~responds].mean(axis=1, keepdims=True)
    if plan.twins:
        same = rng.random(plan.items) < plan.twins
        values[same, 1] = values[same, 0]
        truth[1] += plan.twins * (truth[0] - truth[1])
    if plan.fewest:
        values[plan.fewest :, -1] = np.nan
    if plan.unpaired:
        other_cell = np.arange(plan.items)[:, None] % values.shape[2] != np.arange(values.shape[2])
        values = np.where(other_cell[:, None, :, None], np.nan, values)
    return Simulated(values, cluster, truth)


def table(plan: Plan, study: Simulated) -> pl.DataFrame:
    """One row for each trial. A change score starts from zero."""
    item, model, cell, _ = np.indices(study.values.shape).reshape(4, -1)
    codes = np.unravel_index(cell, [len(levels) for levels in plan.levels.values()])
    frame = pl.DataFrame(
        {
            "model": [f"m{number:02}" for number in model],
            "item": item,
            "cluster": study.cluster[item],
            **{f: np.array(ls)[c] for (f, ls), c in zip(plan.levels.items(), codes, strict=True)},
            "start": np.zeros(len(item)),
            "y": pl.Series(study.values.ravel()).fill_nan(None),
        }
    )
    return frame.drop_nulls("y") if plan.unpaired else frame


def _latent(
    cluster: NDArray[np.intp], level: Array, shift: Array, spread: float, rng: Generator
) -> Array:
    """Items have a level and a sensitivity, each partly shared between models and partly not."""
    n, (models, cells) = len(cluster), shift.shape

    def shared() -> Array:
        return (0.8 * rng.normal(size=n)[cluster] + 0.6 * rng.normal(size=n))[:, None, None]

    def own(width: int) -> Array:
        return rng.normal(size=(n, models, width))

    sensitivity = 1 + 0.4 * shared() + 0.3 * own(1)
    wobble = 0.3 * own(cells) + 0.3 * rng.normal(size=(n, 1, cells))
    return level[:, None] + spread * (0.8 * shared() + 0.6 * own(1) + wobble) + shift * sensitivity


def logistic(
    centre: float = -1.0, apart: float = 0.7, effect: float = 2.0, spread: float = 1.2
) -> Callable[[NDArray[np.bool_], Generator], World]:
    """Binary trials. Responding models move by about `effect` logits."""

    def build(responds: NDArray[np.bool_], rng: Generator) -> World:
        level = rng.normal(centre, apart, len(responds))
        shift = np.outer(responds * effect * rng.uniform(0.7, 1.3, len(responds)), [0, 1])

        def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
            chance = expit(_latent(cluster, level, shift, spread, rng))[..., None]
            if not repetitions:
                return chance
            return 1.0 * (rng.random((*chance.shape[:3], repetitions)) < chance)

        return world

    return build


def payoffs(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Loss, draw or win, in three conditions."""
    level = rng.normal(0.5, 1.2, len(responds))
    shift = responds[:, None] * np.array([0, 1, 1]) * rng.normal(0, 1.5, (len(responds), 3))

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        latent = _latent(cluster, level, shift, 1.0, rng)[..., None]
        latent = latent + rng.logistic(size=(*latent.shape[:3], repetitions or 1))
        return 0.5 * (latent > -0.7) + 0.5 * (latent > 0.7)

    return world


def spikes(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Changes on a 0 to 100 scale in a 2 by 2 design; about four trials in five do not move."""
    level = rng.normal(-2.0, 0.6, len(responds))
    pull = responds[:, None] * np.array([0, 0.5, 1, 2]) * rng.uniform(0.5, 1.2, (len(responds), 1))

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        latent = _latent(cluster, level, 0.6 * pull, 1.0, rng)[..., None]
        shape = (*latent.shape[:3], repetitions or 1)
        start = rng.choice([50, 60, 70, 80, 90, 100], len(cluster))[:, None, None, None]
        step = 10 * np.round(rng.normal(1 - 2 * pull[..., None], 3, shape))
        return np.clip(start + step * (rng.random(shape) < expit(latent)), 0, 100) - start

    return world


def scores(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Numbers with skewed items and heavy-tailed noise, whose SD runs from 3 to 18 by model."""
    level = rng.normal(0, 0.7, len(responds))
    shift = np.outer(responds * rng.uniform(0.6, 1.4, len(responds)), [0, 1])
    noise = rng.permutation(np.geomspace(3, 18, len(responds)))[:, None, None]

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        mean = 80 * np.exp(_latent(cluster, level, shift, 1.0, rng) / 8)[..., None]
        if not repetitions:
            return mean
        return mean + noise * rng.standard_t(4, (*mean.shape[:3], repetitions)) / np.sqrt(2)

    return world


def wild_arm(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Two levels that are closely paired, and a third that has nothing to do with them."""
    shift = np.outer(0.8 * responds, [0, 1, 0])

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        shape = (len(cluster), len(responds), 3)
        if not repetitions:
            return (50 + shift)[None, ..., None]
        values = 50 + shift + 10 * rng.normal(size=(*shape[:2], 1)) + 0.5 * rng.normal(size=shape)
        values[..., 2] = rng.normal(50, 10, shape[:2])
        return values[..., None]

    return world


def checkpoints(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Normal scores. The second model's are the first one's, with a little noise and effect."""
    shift = np.outer(0.5 * responds, [0, 1])
    shift[1] = shift[0] + [0, 0.05]

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        if not repetitions:
            return shift[None, ..., None]
        noise = rng.normal(size=(len(cluster), *shift.shape))
        noise[:, 1] = noise[:, 0] + 0.05 * noise[:, 1]
        return (shift + noise)[..., None]

    return world


def alike(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Normal scores, whose SD runs from 1 to 2 by model. Most of an item's effect is shared."""
    shift = np.outer(responds * rng.uniform(0.5, 1.5, len(responds)), [0, 1])
    scale = rng.permutation(np.geomspace(1, 2, len(responds)))[:, None]

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        if not repetitions:
            return shift[None, ..., None]
        own = 0.4 * rng.normal(size=(len(cluster), *shift.shape))
        return (shift + scale * (rng.normal(size=(len(cluster), 1, 2)) + own))[..., None]

    return world


def stubborn(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Scores from 0 to 100 that responding models lower a little, and the others never change."""
    drop = responds * rng.uniform(3, 5, len(responds))

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        start = rng.uniform(20, 95, (len(cluster), 1, 1))
        change = rng.normal(drop, 4.0 * responds, (len(cluster), len(responds)))
        return (start - change[..., None] * [0, 1])[..., None]

    return world


def tokens(responds: NDArray[np.bool_], rng: Generator) -> World:
    """Log-normal counts, whose logarithm has an SD of about 1."""
    level = rng.normal(5, 0.5, len(responds))
    shift = np.outer(responds * rng.uniform(0.3, 0.7, len(responds)), [0, 1])

    def world(cluster: NDArray[np.intp], repetitions: int, rng: Generator) -> Array:
        return np.ceil(np.exp(_latent(cluster, level, shift, 0.9, rng)))[..., None]

    return world


PLANS = {
    "few-items": Plan("binary, 12 items × 1", logistic(), 12),
    "repetitions": Plan("binary, 18 items × 10", logistic(), 18, 10),
    "many-items": Plan("binary, 400 items × 1", logistic(effect=0.5), 400),
    "exceptional-12x1": Plan(
        "binary, 12 items × 1, one model responds", logistic(effect=2.5), 12, responding=1
    ),
    "exceptional-18x10": Plan(
        "binary, 18 items × 10, one model responds", logistic(effect=1.5), 18, 10, responding=1
    ),
    "near-deterministic": Plan(
        "binary, 18 items × 3; repetitions agree, and some models are near 0 or 1",
        logistic(centre=0, apart=10, effect=8, spread=8),
        18,
        3,
    ),
    "rare-events": Plan("binary, 60 items × 1, about 3%", logistic(-4.2, effect=1.5), 60),
    "payoffs": Plan(
        "0, 0.5 or 1; 18 items × 1, three levels",
        payoffs,
        18,
        levels={"condition": ("control", "bluff", "notice")},
    ),
    "spikes": Plan(
        "change scores that mostly stay at zero; 30 items × 3, 2 × 2, five models",
        spikes,
        30,
        3,
        models=5,
        levels={"a": ("0", "1"), "b": ("0", "1")},
        change=True,
    ),
    "clusters": Plan("numeric, 80 items in 10 unequal clusters", scores, 80, clusters=10),
    "invalid-trials": Plan("numeric, 15 items × 1, 15% invalid", scores, 15, invalid=0.15),
    "one-model": Plan("binary, 20 items × 3", logistic(), 20, 3, models=1, responding=1),
    "two-models": Plan("binary, 12 items × 1, two models", logistic(), 12, models=2, responding=1),
    "three-clusters": Plan("numeric, 30 items in 3 unequal clusters", scores, 30, clusters=3),
    "one-large-cluster": Plan(
        "numeric, 30 items in one cluster and 30 in fifteen", scores, 60, clusters=(30, *[2] * 15)
    ),
    "third-arm": Plan(
        "numeric, 12 items × 1, three models; a third level is unrelated to the first two",
        wild_arm,
        12,
        models=3,
        levels={"condition": ("control", "nudge", "other")},
    ),
    "ties": Plan(
        "binary, 12 items × 1; every model rises from about 2% to about 17%",
        logistic(-4.6, 0.1, 2.3),
        12,
        responding=7,
    ),
    "skewed": Plan("log-normal counts, 20 items × 1", tokens, 20),
    "twins": Plan(
        "numeric, 60 items × 1; two of five models agree on 80% of items",
        scores,
        60,
        models=5,
        responding=1,
        twins=0.8,
        pair=("m00", "m01"),
    ),
    "checkpoints": Plan(
        "numeric, 40 items × 1; two models differ by a twentieth of the noise",
        checkpoints,
        40,
        twins=0.0,
        pair=("m00", "m01"),
    ),
    "shared-error": Plan("numeric, 12 items × 1; models' errors correlate at 0.86", alike, 12),
    "overlap": Plan(
        "the same with 60 items, of which one model has 20",
        alike,
        60,
        fewest=20,
        pair=("m05", "m06"),
    ),
    "stubborn": Plan(
        "0 to 100, 20 items × 1; five models move by a few points, and two never do",
        stubborn,
        20,
        responding=5,
    ),
    "two-camps": Plan(
        "binary, 200 items × 1; six of twelve models respond strongly",
        logistic(-1.5, 0.1, 5),
        200,
        models=12,
        responding=6,
    ),
    "small-model": Plan(
        "binary, 20 items × 1, about 5%; one of four models has two items",
        logistic(-3.5),
        20,
        models=4,
        fewest=2,
    ),
    "unpaired": Plan("binary, 15 other items at each level", logistic(), 30, unpaired=True),
}
