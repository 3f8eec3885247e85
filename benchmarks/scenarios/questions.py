"""Trends, subgroups, traits, wordings and joint intervals, on six models of different sizes."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from itertools import product

import numpy as np
import polars as pl
from numpy.random import Generator
from numpy.typing import NDArray
from scipy.special import ndtr

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.questions import answer
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare
from scenarios import SAMPLER, Scenario, Scored

type Array = NDArray[np.float64]

SIZES = np.array([1, 3, 8, 14, 32, 70])
MODELS = [f"m{size}" for size in SIZES]
DOSES = np.array([0, 1, 4])
# The response at each dose, which no straight line fits, and each task's share of it.
RESPONSE = np.array([0, 0.6, 1])
TASKS = np.array([0.4, -0.1, -0.3])
# Standard deviations of an item's level, its response, its response in one model, and a wording's.
LEVEL, REACTION, OWN, WORDING = 0.8, 0.3, 0.3, 0.3


@dataclass(frozen=True)
class World:
    """A binary outcome is the numeric one cut at zero. A `cluster`'s items share their response."""

    binary: bool
    items: int
    cluster: int = 1
    rotated: bool = False

    def mean(self, latent: Array, response: Array, more: float = 0) -> Array:
        """The outcome's mean over all items, and over wordings with the variance `more`."""
        variance = 1 + LEVEL**2 + response**2 * (REACTION**2 + OWN**2 + more)
        return np.asarray(ndtr(latent / np.sqrt(variance))) if self.binary else latent

    def trials(
        self, rng: Generator, place: pl.DataFrame, effect: Array, response: Array
    ) -> pl.DataFrame:
        item, model = place["item"].to_numpy(), place["number"].to_numpy()
        level, reaction = rng.normal(size=(2, self.items)) * [[LEVEL], [REACTION]]
        own = rng.normal(0, OWN, (self.items, len(SIZES)))
        noise = rng.normal(size=len(item)) if self.binary else rng.standard_t(4, len(item))
        y = level[item] + response * (effect + reaction[item // self.cluster] + own[item, model])
        return place.with_columns(
            y=(y + noise > 0).astype(int) if self.binary else y + noise,
            model=np.array(MODELS)[model],
            size=SIZES[model],
            cluster=item // self.cluster,
        )


def design(frame: pl.DataFrame, **study: object) -> Design:
    roles = {"cluster": "cluster"} | ({"template": "template"} if "template" in frame else {})
    settings = {"outcomes": {"y": {}}, "columns": roles, "sampler": SAMPLER}
    return Design(prepare(frame, build_study(settings | study)))


def places(world: World, name: str, count: int) -> pl.DataFrame:
    rows = product(range(len(SIZES)), range(world.items), range(count))
    return pl.DataFrame(list(rows), ["number", "item", name], orient="row")


def scored(kind: str, rows: pl.DataFrame, truth: Callable[[dict], float]) -> Iterator[Scored]:
    """The peer is the observed interval: unpooled, and with models and wordings fixed."""
    names = ("estimate", "lower", "upper", "observed", "observed_lower", "observed_upper")
    for row in rows.iter_rows(named=True):
        yield Scored(kind, truth(row), *(row[name] for name in names))


def worst(kind: str, rows: pl.DataFrame, truth: Callable[[dict], float]) -> Scored:
    """A family is covered when its worst member is. The peer is the worst interval of 95% each."""

    def slack(ends: str) -> float:
        each = (
            (r[f"{ends}lower"], truth(r), r[f"{ends}upper"]) for r in rows.iter_rows(named=True)
        )
        return min(min(true - lower, upper - true) for lower, true, upper in each)

    joint, single = slack("joint_"), slack("")
    return Scored(kind, 0, 0, -joint, abs(joint), 0, -single, abs(single))


def of(values: Array, model: str) -> float:
    return float(values.mean() if model == "(all)" else values[MODELS.index(model)])


def doses(world: World, rng: Generator, responding: Array) -> tuple[pl.DataFrame, Array]:
    """The trials, and the true means as (task, model, dose)."""
    place = places(world, "level", len(DOSES))
    model, item, level = place.to_numpy().T
    effect = responding + TASKS[:, None]
    task = item // world.cluster % 3
    frame = world.trials(rng, place, effect[task, model], RESPONSE[level])
    return frame.with_columns(dose=DOSES[level], task=task), world.mean(
        effect[..., None] * RESPONSE, RESPONSE
    )


def study(world: World, rng: Generator) -> list[Scored]:
    return [*_by_dose(world, rng), *_by_wording(world, rng)]


def _by_dose(world: World, rng: Generator) -> Iterator[Scored]:
    # In half the studies the models are all alike.
    alike = rng.random() < 0.5
    responding = np.full(6, 0.3) if alike else 0.2 * np.log(SIZES) + rng.normal(0, 0.2, 6)
    frame, means = doses(world, rng, responding)
    weights = {"dose[1]": [-1, 1, 0], "dose[4]": [-1, 0, 1], "mean": np.ones(3) / 3}
    weights["dose[slope]"] = np.polyfit(DOSES, np.eye(3), 1)[0]
    by_task = {term: means @ weight for term, weight in weights.items()}
    true = {term: each.mean(axis=0) for term, each in by_task.items()}
    asked = design(frame, trend="dose", subgroup="task", trait="log(size)")
    tables = {**estimate(asked).part.tables, **answer(asked).tables}

    def effect(row: dict) -> float:
        return of(true[row["term"]], row["model"])

    def within(row: dict) -> float:
        own = by_task[row["term"]]
        other = own[int(row["against"])] if row["against"] else 0
        return of(own[int(row["level"])] - other, row["model"])

    def gap(row: dict) -> float:
        return effect(row) - of(true[row["term"]], row["other"])

    def slope(row: dict) -> float:
        return np.polyfit(np.log(SIZES), true[row["term"]], 1)[0]

    kinds = tables["subgroups"]
    yield from scored("trends", tables["effects"].filter(kind="trend"), effect)
    yield from scored("subgroups", kinds.filter(against=""), within)
    yield from scored("their differences", kinds.filter(pl.col("against") != ""), within)
    yield from scored("traits", tables["traits"], slope)
    yield worst("all effects", tables["effects"], effect)
    yield worst("all comparisons", tables["comparisons"], gap)


def _by_wording(world: World, rng: Generator) -> Iterator[Scored]:
    """A control in one wording, and three treated ones: all on each item, or `rotated`."""
    place = places(world, "template", 4)
    if world.rotated:
        place = place.filter(
            (pl.col("template") == 0) | (pl.col("template") == pl.col("item") % 3 + 1)
        )
    model, _, template = place.to_numpy().T
    responding, wording = 0.2 * np.log(SIZES), rng.normal(0, WORDING, 4)
    frame = world.trials(rng, place, responding[model] + wording[template], template > 0)
    frame = frame.with_columns(treated=np.minimum(template, 1))
    rows = answer(design(frame, factors={"treated": "0"})).tables["wordings"]
    rows = rows.filter(template="(population)")
    true = world.mean(responding, np.ones(1), WORDING**2) - world.mean(np.zeros(1), np.zeros(1))
    yield from scored("wordings", rows, lambda row: of(true, row["model"]))


SCENARIOS = {
    f"questions-{name}": Scenario(about, partial(study, world))
    for name, about, world in (
        ("binary-24", "binary, 24 items", World(True, 24)),
        ("binary-120", "binary, 120 items", World(True, 120)),
        ("numeric-12", "heavy tails, 12 items", World(False, 12)),
        (
            "clusters",
            "heavy tails, 120 items in 30 clusters, wordings rotated over items",
            World(False, 120, cluster=4, rotated=True),
        ),
    )
}
