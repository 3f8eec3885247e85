"""The hierarchical choice model: a conditional logit (McFadden 1974) over the open positions.

    utility = preference[position] + first·[first open] + skill·[right] + pull·[urged]

A model's `weights` are its preferences followed by first, skill and pull. Each is Student-t around
a centre that all models share. Trials enter as counts of *patterns* (what was open, right and
urged), so the cost does not grow with them.
"""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from matchlift.models.backend.program import Program
from matchlift.models.backend.sampling import Sample, Settings, sample

if TYPE_CHECKING:
    import pymc as pm

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]

# Besides a preference for each position, a model has three weights: first open, right and urged.
FEATURES = 3
TAILS = 3.0
# The SD of a normal factor that keeps the weights of a model that never varies finite.
SLAB = 5.0
# Patterns × positions that are evaluated exactly, over all models, and the fewest for one model.
EXACT_TERMS, FEWEST_EXACT = 2500, 16
CHUNK = 256


@dataclass(frozen=True)
class Priors:
    """In log odds. `spread` multiplies the scale of a model around the centre, and `effect` that
    of the centre around zero."""

    spread: float = 1.0
    effect: float = 1.0

    def scale(self, positions: int) -> Array:
        return np.asarray(np.r_[np.full(positions + 1, 0.75), 2.5, 2.5] * self.spread)

    def centre_scale(self, positions: int) -> Array:
        return np.asarray(np.r_[np.full(positions + 1, 0.3), 1.5, 1.5] * self.effect)


class Inputs[T](NamedTuple):
    """What the PyMC model is given. All but the last two start with an axis of models.

    `open`, `first`, `right` and `urged` are (pattern, position) and `counts` is by pattern, for the
    commonest patterns. The others enter by their second-order expansion at `mode`: `linear` holds
    the gradient and `curvature` the Hessian. `root` is a square root of the covariance there.
    """

    mode: T
    root: T
    linear: T
    curvature: T
    counts: T
    open: T
    first: T
    right: T
    urged: T
    scale: T
    centre_scale: T


def choice() -> "pm.Model":
    """Every model's weights. PyMC is imported only to compile this."""
    import pymc as pm
    import pytensor.tensor as pt

    def times(matrices: Any, vectors: Any) -> Any:
        return (matrices * vectors[:, None, :]).sum(axis=-1)

    axes = Inputs(2, 3, 2, 3, 2, 3, 3, 3, 3, 1, 1)._asdict()
    with pm.Model() as model:
        model.add_coord("model", length=2)
        model.add_coord("weight", length=5)
        data = Inputs(*(pm.Data(name, np.ones((3,) * ndim)) for name, ndim in axes.items()))
        # Sampled where the posterior is near a standard normal. The map is fixed and linear, so it
        # changes the speed of sampling and never the posterior.
        step = times(data.root, pm.Flat("z", dims=("model", "weight")))
        weights = pm.Deterministic("weights", data.mode + step, dims=("model", "weight"))

        # Heavy tails, so that the one model with a habit is not pulled to the rest.
        centre = pm.Normal("centre_z", dims="weight") * data.centre_scale
        deviation = (weights - centre) / data.scale
        pm.Potential("pooling", -(TAILS + 1) / 2 * pt.log1p(deviation**2 / TAILS).sum())
        pm.Potential("cap", -((weights / SLAB) ** 2).sum() / 2)

        first, skill, pull = (weights[:, index, None, None] for index in (-3, -2, -1))
        odds = (
            pt.exp(weights[:, None, :-FEATURES])
            * data.open
            * (1 + pt.expm1(first) * data.first)
            * (1 + pt.expm1(skill) * data.right)
            * (1 + pt.expm1(pull) * data.urged)
        )
        exact = -(data.counts * pt.log(odds.sum(axis=-1))).sum()
        rest = (step * (data.linear - times(data.curvature, step) / 2)).sum()
        pm.Potential("likelihood", exact + rest)
    return model


@dataclass(frozen=True)
class Patterns:
    """`open` and `picks` are (pattern, position), and `features` (feature, pattern, position).

    `picks` is in effective trials.
    """

    open: Mask
    features: Mask
    picks: Array

    @property
    def count(self) -> Array:
        return np.asarray(self.picks.sum(axis=1))

    def __getitem__(self, rows: slice) -> "Patterns":
        return Patterns(self.open[rows], self.features[:, rows], self.picks[rows])

    def total(self, weight: Array) -> Array:
        """The sum, over patterns and positions, of `weight` times each term of the utility."""
        return np.concatenate([weight.sum(axis=0), (self.features * weight).sum(axis=(1, 2))])

    def expansion(self, weights: Array) -> tuple[float, Array, Array]:
        """The log likelihood, its gradient and its negative Hessian."""
        utility = weights[:-FEATURES] + np.tensordot(weights[-FEATURES:], self.features, 1)
        utility = np.where(self.open, utility, -1e9)
        utility -= utility.max(axis=1, keepdims=True)
        log_chance = utility - np.log(np.exp(utility).sum(axis=1, keepdims=True))
        chance = np.exp(log_chance)
        fitted = self.count[:, None] * chance
        mean = np.hstack([chance, (self.features * chance).sum(axis=2).T])
        size = self.open.shape[1]
        second = np.zeros((size + FEATURES, size + FEATURES))
        second[:size, :size] = np.diag(fitted.sum(axis=0))
        for index, feature in enumerate(self.features, start=size):
            second[index] = second[:, index] = self.total(fitted * feature)
        hessian = second - mean.T @ (self.count[:, None] * mean)
        return float((self.picks * log_chance).sum()), self.total(self.picks - fitted), hessian

    def shares(self, draws: Array) -> Array:
        """For each draw of the weights: each position's share of choices, then first open's."""
        preference, boost = np.exp(draws[:, :-FEATURES]), draws[:, -FEATURES:]
        shares = np.zeros((len(draws), preference.shape[1] + 1))
        bits = 2 ** np.arange(FEATURES)
        for start in range(0, len(self.open), CHUNK):
            part = self[start : start + CHUNK]
            # Positions with the same features share a factor, which makes this a matrix product.
            code = np.where(part.open, np.tensordot(bits, part.features, 1), -1)
            kinds = [
                (
                    kind,
                    (code == kind) * 1.0,
                    preference * np.exp(boost @ (kind & bits > 0))[:, None],
                )
                for kind in np.unique(code[part.open])
            ]
            rate = part.count / sum(odds @ mask.T for _, mask, odds in kinds)
            for kind, mask, odds in kinds:
                picked = odds * (rate @ mask)
                shares[:, :-1] += picked
                if kind & 1:
                    shares[:, -1] += picked.sum(axis=1)
        return np.asarray(shares / self.count.sum())


@dataclass(frozen=True)
class Posterior:
    """`share` and `expected` are (draw, model, place); the last place is the first open one."""

    share: Array
    expected: Array
    sample: Sample


def fit(models: Sequence[Patterns], priors: Priors, settings: Settings) -> Posterior:
    """Each model's share of each place, as fitted and with its preferences set to zero."""
    size = models[0].open.shape[1]
    kept = np.r_[np.zeros(size + 1), 1, 1]
    latest: list[Array] = []

    def watch(values: Mapping[str, Array]) -> Array:
        weights = values["weights"]
        draws = weights.reshape(-1, *weights.shape[2:])
        latest[:] = [
            np.stack([own.shares(draws[:, m] * factor) for m, own in enumerate(models)], axis=1)
            for factor in (1, kept)
        ]
        excess = (latest[0] - latest[1]).reshape(*weights.shape[:2], -1)
        # A place that is never on offer has no variance, and so no R-hat.
        return np.asarray(excess[..., np.ptp(latest[0], axis=0).ravel() > 0])

    result = sample(
        Program(__name__, "choice"),
        _inputs(models, priors)._asdict(),
        {"model": len(models), "weight": size + FEATURES},
        settings,
        watch=watch,
    )
    return Posterior(latest[0], latest[1], result)


def _inputs(models: Sequence[Patterns], priors: Priors) -> Inputs[Array]:
    """Every model is padded to the same number of patterns."""
    size = models[0].open.shape[1]
    scale, centre_scale = priors.scale(size), priors.centre_scale(size)
    most = max(FEWEST_EXACT, EXACT_TERMS // (len(models) * size))
    rows = min(most, max(len(own.open) for own in models))
    modes, precisions = zip(
        *(_mode(own, np.hypot(scale, centre_scale)) for own in models), strict=True
    )
    values, vectors = np.linalg.eigh(np.stack(precisions))
    exact = [own[:rows] for own in models]
    rest = [own[rows:].expansion(mode) for own, mode in zip(models, modes, strict=True)]

    def padded(arrays: Sequence[np.ndarray], fill: float = 0) -> Array:
        stacked = np.full((len(arrays), rows, *arrays[0].shape[1:]), fill, dtype=float)
        for own, array in zip(stacked, arrays, strict=True):
            own[: len(array)] = array
        return stacked

    first, right, urged = (padded([own.features[k] for own in exact]) for k in range(FEATURES))
    return Inputs(
        mode=np.stack(modes),
        root=vectors / np.sqrt(values)[:, None, :],
        linear=np.stack([own.total(own.picks) for own in exact])
        + np.stack([gradient for _, gradient, _ in rest]),
        curvature=np.stack([hessian for _, _, hessian in rest]),
        counts=padded([own.count for own in exact]),
        open=padded([own.open for own in exact], 1),
        first=first,
        right=right,
        urged=urged,
        scale=scale,
        centre_scale=centre_scale,
    )


def _mode(own: Patterns, scale: Array) -> tuple[Array, Array]:
    """The model's posterior mode by itself and the precision there, by damped Newton steps."""

    def posterior(weights: Array) -> tuple[float, Array, Array]:
        value, gradient, hessian = own.expansion(weights)
        prior = (TAILS + 1) / (TAILS * scale**2 + weights**2) + 1 / SLAB**2
        value -= (TAILS + 1) / 2 * np.log1p((weights / scale) ** 2 / TAILS).sum()
        value -= ((weights / SLAB) ** 2).sum() / 2
        return value, gradient - prior * weights, hessian + np.diag(prior)

    weights = np.zeros(len(scale))
    value, gradient, precision = posterior(weights)
    for _ in range(100):
        step = np.linalg.solve(precision, gradient)
        if step @ gradient < 1e-5:
            break
        while (trial := posterior(weights + step))[0] < value and np.abs(step).max() > 1e-9:
            step /= 2
        weights += step
        value, gradient, precision = trial
    return weights, precision
