"""Estimates whose intervals come from leaving out one cluster at a time."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypedDict

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import stdtrit

from matchlift.analysis.design.clusters import effective_count, welch_df
from matchlift.analysis.design.observed import t_quantile

type Reals = NDArray[np.float64]
type Indices = NDArray[np.intp]


class Columns(TypedDict):
    estimate: float | None
    lower: float | None
    upper: float | None


@dataclass(frozen=True)
class Jackknifed:
    """An estimate and each cluster's part in its error: the variance is the sum of `scores`².

    `floor` is the least standard error, so that clusters which all agree never pass for certainty.
    """

    value: float
    scores: Reals
    present: NDArray[np.bool_]
    df: float
    floor: float

    @property
    def se(self) -> float:
        return max(float(np.sqrt(self.scores @ self.scores)), self.floor)

    def interval(self, level: float = 0.95) -> tuple[float, float]:
        half = float(stdtrit(self.df, (1 + level) / 2)) * self.se
        return self.value - half, self.value + half

    def correlation(self, other: "Jackknifed") -> float:
        return float(self.scores @ other.scores) / (self.se * other.se)


def jackknifed(
    value: float, left_out: Reals, present: NDArray[np.bool_], information: Reals, scale: float
) -> Jackknifed:
    """From the estimate without each cluster (Tukey's jackknife).

    The degrees of freedom count clusters by their `information`, so that a slope which rests on
    three of a hundred has two. The floor is what one of them would add by differing by `scale`.
    """
    count = int(present.sum())
    scores = np.where(present, left_out[present].mean() - left_out, 0) * np.sqrt(1 - 1 / count)
    effective = float(effective_count(information))
    return Jackknifed(float(value), scores, present, max(effective - 1, 1), scale / effective)


def combine(parts: Sequence[Jackknifed], weights: Sequence[float]) -> Jackknifed:
    """A weighted sum, with the covariance that shared clusters bring and Welch's df."""
    weight = np.asarray(weights)
    present = np.any([part.present for part in parts], axis=0)
    variances = (weight * [part.se for part in parts]) ** 2
    df = welch_df(variances, [part.df for part in parts])
    return Jackknifed(
        value=float(weight @ [part.value for part in parts]),
        scores=weight @ np.array([part.scores for part in parts]),
        present=present,
        df=min(df, float(present.sum() - 1)),
        floor=float(np.linalg.norm(weight * [part.floor for part in parts])),
    )


def average(parts: Sequence[Jackknifed]) -> Jackknifed:
    return combine(parts, [1 / len(parts)] * len(parts))


def columns(found: Jackknifed | None) -> Columns:
    """The estimate and its 95% interval as a row takes them, empty where there is none."""
    lower, upper = found.interval() if found else (None, None)
    return {"estimate": found.value if found else None, "lower": lower, "upper": upper}


def weighted_mean(
    values: Reals, weight: Reals, cluster: Indices, n_clusters: int, scale: float
) -> Jackknifed | None:
    """None with fewer than two clusters."""
    mass = totals(cluster, weight, n_clusters)
    if np.count_nonzero(mass) < 2:
        return None
    sums = totals(cluster, weight * values, n_clusters)
    left_out = (sums.sum() - sums) / (mass.sum() - mass)
    return jackknifed(sums.sum() / mass.sum(), left_out, mass > 0, mass, scale)


def ratio_interval(top: Jackknifed, bottom: Jackknifed) -> tuple[float, float] | None:
    """Fieller's 95% interval for top / bottom; None where it is unbounded."""
    t2 = t_quantile(min(top.df, bottom.df)) ** 2
    a = bottom.value**2 - t2 * bottom.se**2
    b = top.value * bottom.value - t2 * float(top.scores @ bottom.scores)
    c = top.value**2 - t2 * top.se**2
    if a <= 0:
        return None
    root = float(np.sqrt(max(b * b - a * c, 0)))
    return (b - root) / a, (b + root) / a


def totals(index: Indices, values: Reals, size: int = 0) -> Reals:
    """The sum of the values at each index."""
    return np.bincount(index, values, size).astype(np.float64)


def numbered(column: pl.Series) -> Indices:
    """0, 1, … for the column's values in sorted order, and -1 for null."""
    return (column.rank("dense").cast(pl.Int64).fill_null(0) - 1).to_numpy().astype(np.intp)


def renumber(*keys: Indices) -> Indices:
    """0, 1, … for the distinct combinations of the keys."""
    index = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        index = np.unique(index * (key.max(initial=0) + 1) + key, return_inverse=True)[1]
    return index
