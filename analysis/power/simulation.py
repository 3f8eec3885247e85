"""Interval width and power for one model's effect, by simulating studies of other sizes.

Each simulated study is judged by the design-based interval (paired t over clusters), which is the
`observed` interval of an analysis. Pooling over models usually narrows it.
"""

from collections.abc import Callable, Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray
from scipy.optimize import brentq
from scipy.special import ndtr, ndtri
from scipy.stats import binom

from matchlift.analysis.design.observed import t_quantile, tie_floor
from matchlift.analysis.design.panel import Array, Index, Mask
from matchlift.analysis.executors import run_seeded
from matchlift.data.progress import Progress, silent

# Beyond this many trials on a side, an item's rate is as good as known.
MOST_TRIALS = 1000
_GRID = np.linspace(-5, 5, 251)


@dataclass(frozen=True)
class Binary:
    """An item's rate on each side is probit-normal. Items account for `item_share` of the latent
    variance, and an item's two latent levels have this `correlation`."""

    control: float
    effect: float
    item_share: float = 0.5
    correlation: float = 0.8

    def variances(self) -> tuple[float, float]:
        """Of items' true effects, and of the difference between two trials of one item."""
        control, treated, weight = self._rates()
        gap = treated[None, :] - control[:, None]
        noise = (control * (1 - control))[:, None] + (treated * (1 - treated))[None, :]
        mean = (weight * gap).sum()
        return float((weight * (gap - mean) ** 2).sum()), float((weight * noise).sum())

    def matching(self, between: float, within: float) -> "Binary":
        """The same rates, with the nearest variances to these that such rates allow."""
        share = _solve(lambda x: within - replace(self, item_share=x).variances()[1], 0, 0.99)
        fitted = replace(self, item_share=share)
        correlation = _solve(
            lambda x: between - replace(fitted, correlation=x).variances()[0], -0.9, 0.998
        )
        return replace(fitted, correlation=correlation)

    def studies(
        self, units: int, trials: float, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Each study's mean and variance of its units' contrasts, with the floor for ties."""
        trials = min(max(1, round(trials)), MOST_TRIALS)
        control, treated, weight = self._rates()
        joint = _binomial(control, trials).T @ weight @ _binomial(treated, trials)
        # A contrast has few values, so a study is one multinomial draw however large it is.
        steps = np.arange(-trials, trials + 1)
        chance = np.array([np.trace(joint, step) for step in steps])
        mean, variance = [], []
        for start in range(0, count, 1000):
            counts = rng.multinomial(units, chance / chance.sum(), size=min(1000, count - start))
            total, squares = counts @ steps, counts @ steps**2
            mean.append(total / (units * trials))
            seen = np.maximum(squares - total**2.0 / units, 0) / (units - 1) / trials**2
            variance.append(np.maximum(seen, units * _floor(steps / trials, counts, units)))
        return np.concatenate(mean), np.concatenate(variance)

    def trials(self, unit: Index, treated: Mask, rng: np.random.Generator) -> Array:
        """One study's trials, given each one's unit, counted from 0, and its side."""
        covariance = [[1, self.correlation], [self.correlation, 1]]
        levels = rng.multivariate_normal([0, 0], covariance, unit.max() + 1)
        latent = self.item_share**0.5 * levels[unit, treated.astype(int)]
        latent += (1 - self.item_share) ** 0.5 * rng.normal(size=len(unit))
        return np.asarray(latent < ndtri(self.control + self.effect * treated), dtype=float)

    def _rates(self) -> tuple[Array, Array, Array]:
        """The rates at each point of a grid of latent levels, and the weight of each pair."""
        control, treated = (
            ndtr((ndtri(rate) + self.item_share**0.5 * _GRID) / (1 - self.item_share) ** 0.5)
            for rate in (self.control, self.control + self.effect)
        )
        x, y = _GRID[:, None], _GRID[None, :]
        weight = np.exp(
            -(x**2) / 2 - (y - self.correlation * x) ** 2 / 2 / (1 - self.correlation**2)
        )
        return control, treated, weight / weight.sum()


@dataclass(frozen=True)
class Numeric:
    """Normal trials with this `sd` about their item's mean; items' effects have `effect_sd`."""

    effect: float
    sd: float
    effect_sd: float

    def variances(self) -> tuple[float, float]:
        """Of items' true effects, and of the difference between two trials of one item."""
        return self.effect_sd**2, 2 * self.sd**2

    def studies(
        self, units: int, trials: float, count: int, rng: np.random.Generator
    ) -> tuple[Array, Array]:
        """Each study's mean and variance of its units' contrasts."""
        between, within = self.variances()
        variance = between + within / trials
        mean = rng.normal(self.effect, (variance / units) ** 0.5, count)
        return mean, variance * rng.chisquare(units - 1, count) / (units - 1)

    def trials(self, unit: Index, treated: Mask, rng: np.random.Generator) -> Array:
        """One study's trials, given each one's unit, counted from 0, and its side."""
        effects = rng.normal(self.effect, self.effect_sd, unit.max() + 1)
        return rng.normal(effects[unit] * treated, self.sd)


type Truth = Binary | Numeric


@dataclass(frozen=True)
class Size:
    """A study's size. An item's contrast is as noisy as a difference with `strata` cells on each
    side, and a cluster's `cluster_size` items are taken to share one effect. The share
    `usable` of the items have valid trials on both sides."""

    items: int
    repetitions: int
    strata: float = 1.0
    cluster_size: float = 1.0
    usable: float = 1.0

    @property
    def units(self) -> int:
        return max(2, round(self.items * self.usable / self.cluster_size))

    @property
    def trials(self) -> float:
        """In one unit, on each side."""
        return self.repetitions * self.strata * self.cluster_size


@dataclass(frozen=True)
class Simulated:
    """The mean width of the 95% interval and the power, each with its Monte Carlo error."""

    width: float
    width_error: float
    power: float
    power_error: float


def simulate(
    truth: Truth,
    sizes: Sequence[Size],
    *,
    simulations: int,
    seed: int,
    executor: Executor | None = None,
    progress: Progress = silent,
) -> list[Simulated]:
    """What studies of each size would show."""
    jobs = [(truth, size, simulations) for size in sizes]
    return run_seeded(_one_size, jobs, seed=seed, executor=executor, progress=progress)


def _one_size(job: tuple[Truth, Size, int], rng: np.random.Generator) -> Simulated:
    truth, size, count = job
    mean, variance = truth.studies(size.units, size.trials, count, rng)
    half = t_quantile(size.units - 1) * np.sqrt(variance / size.units)
    lower, upper = mean - half, mean + half
    if isinstance(truth, Binary):
        lower, upper = np.maximum(lower, -1), np.minimum(upper, 1)
    return judged(lower, upper, truth.effect)


def judged(lower: Array, upper: Array, effect: float) -> Simulated:
    """The width and the power of simulated intervals. A study with no interval finds nothing."""
    count, width = len(lower), (upper - lower)[~np.isnan(lower)]
    width = width if len(width) else np.array([np.nan])
    found = int(((lower > 0) * (effect >= 0) + (upper < 0) * (effect <= 0)).sum())
    # Smoothed, so that a power of 0 or 1 does not claim to be exact.
    smoothed = (found + 1) / (count + 2)
    return Simulated(
        width=float(width.mean()),
        width_error=float(width.std() / len(width) ** 0.5),
        power=found / count,
        power_error=(smoothed * (1 - smoothed) / count) ** 0.5,
    )


def _floor(values: Array, counts: NDArray[np.int64], units: int) -> Array:
    """The least variance of each study's mean, from its `counts` of each of the rising `values`."""
    studies, drawn = len(counts), counts.any(axis=0)
    means = np.tile(values[drawn, None], studies)
    spans, df = np.tile([-1.0, 1.0], (studies, 1)), np.full(studies, units - 1.0)
    return tie_floor(means, spans, df, counts[:, drawn].T.astype(float))[0]


def _binomial(rates: Array, trials: int) -> Array:
    """The chance of each number of hits, a row for each rate."""
    return np.asarray(binom.pmf(np.arange(trials + 1), trials, rates[:, None]))


def _solve(rising: Callable[[float], float], low: float, high: float) -> float:
    """Where a rising function crosses zero, or the nearer end if it does not."""
    if rising(low) >= 0:
        return low
    return high if rising(high) <= 0 else float(brentq(rising, low, high, xtol=1e-6))
