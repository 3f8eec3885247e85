"""Design-based estimates: paired, clustered, with no pooling and no fit.

The error is the CR2 estimator of Bell and McCaffrey (2002), which is s / sqrt(n) without clusters.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from scipy.special import stdtr, stdtrit

from matchlift.analysis.design.clusters import cluster_df, welch_df
from matchlift.analysis.design.panel import Array, Index, Mask, Panel
from matchlift.analysis.design.quantities import Quantity, addends
from matchlift.data.scale import Range

_UNLIMITED = (-math.inf, math.inf)
# Among exact ties, a value within this share of a move of them is partly one, so nothing jumps.
NEAR = 0.1


@dataclass(frozen=True, slots=True)
class Measured:
    """A quantity from the raw data, on the `items` that it uses; `cluster` numbers every item's.

    `influence` holds each cluster's share of the error, and `se` is the root of their squares.
    `unseen` is the variance added where items tie, and `move` the size of the move that it allows
    for. `span` is the range that the outcome's values give it, and `limits` what it cannot pass.
    """

    estimate: float
    influence: Array
    se: float
    unseen: float
    move: float
    df: float
    n_items: int
    items: Mask
    cluster: Index
    span: Range
    limits: Range

    @property
    def error(self) -> float:
        """The standard error of the interval."""
        return math.sqrt(self.se**2 + self.unseen)

    @property
    def interval(self) -> Range:
        """The 95% t interval. An outcome with one value and no bounds has none."""
        if self.span[0] == self.span[1]:
            return math.nan, math.nan
        half, (low, high) = t_quantile(self.df) * self.error, self.limits
        return max(self.estimate - half, low), min(self.estimate + half, high)

    @property
    def p_value(self) -> float:
        """Two-sided, against zero: under 0.05 exactly when the interval leaves out zero."""
        if not self.error:
            return math.nan
        return float(2 * stdtr(self.df, -abs(self.estimate) / self.error))

    def moving(self, typical: float) -> "Measured":
        """With its floor for a move of at most the size that is `typical` of its fellows. A model
        whose items tie would move as others do, and not across the whole scale."""
        if not (self.unseen and 0 < typical < self.move):
            return self
        return replace(self, unseen=max((self.error * typical / self.move) ** 2 - self.se**2, 0))


@lru_cache(4096)
def t_quantile(df: float) -> float:
    """The multiple of a standard error that gives a 95% interval."""
    return float(stdtrit(df, 0.975))


def measure(panel: Panel, quantity: Quantity) -> Measured:
    """Blocks on the same items are summed item by item, and the others share their clusters."""
    return measure_all(panel, [quantity])[0]


def measure_all(panel: Panel, quantities: Sequence[Quantity]) -> list[Measured]:
    """The same for many quantities, which is quicker than one at a time."""
    if not quantities:
        return []
    each = [addends(panel, quantity) for quantity in quantities]
    every = [addend for found in each for addend in found]
    values = np.array([np.where(addend.items, addend.values, np.nan) for addend in every]).T
    spans, limits = zip(*(_ranges(panel, addend.blocks) for addend in every), strict=True)
    parts = iter(measure_values(values, panel.cluster, spans, limits))
    return [combine([(1, next(parts)) for _ in found]) for found in each]


def measure_values(
    values: Array,
    cluster: Index,
    spans: Sequence[Range] | None = None,
    limits: Sequence[Range] | None = None,
) -> list[Measured]:
    """The mean of each column of `values[item, column]`, which is NaN where an item is absent.

    `cluster` is sorted and counts from 0, as a panel's does, and a column needs two clusters. A
    column's span is by default that of all the values, and it has no limits.
    """
    count = values.shape[1]
    spans = spans or [(float(np.nanmin(values)), float(np.nanmax(values)))] * count
    limits = limits or [_UNLIMITED] * count
    valid = ~np.isnan(values)
    totals, sizes = np.where(valid, values, 0), valid.astype(float)
    if cluster[-1] + 1 < len(cluster):
        starts = np.flatnonzero(np.diff(cluster, prepend=-1))
        totals, sizes = np.add.reduceat(totals, starts), np.add.reduceat(sizes, starts)
    n = sizes.sum(axis=0)
    mean = totals.sum(axis=0) / n
    influence = (totals - sizes * mean) / n / np.sqrt(1 - sizes / n)
    variance = (influence**2).sum(axis=0)
    df = cluster_df(sizes)
    with np.errstate(invalid="ignore"):
        floor, move = tie_floor(totals / sizes, np.array(spans), df)
    numbers = np.array([mean, np.sqrt(variance), np.maximum(floor - variance, 0), move, df, n])
    return [
        Measured(y, influence[:, k], se, unseen, step, free, int(size), valid[:, k], cluster, *ends)
        for k, ((y, se, unseen, step, free, size), *ends) in enumerate(
            zip(numbers.T.tolist(), spans, limits, strict=True)
        )
    ]


def combine(terms: Sequence[tuple[float, Measured]]) -> Measured:
    """A weighted sum of quantities that were measured on one set of items and clusters."""
    weight, first = terms[0]
    if len(terms) == 1 and weight == 1:
        return first
    influence = np.sum([w * one.influence for w, one in terms], axis=0)
    items = np.any([one.items for _, one in terms], axis=0)
    df = float(cluster_df(np.bincount(first.cluster, items)))
    if any(variances := [(w * one.error) ** 2 for w, one in terms]):
        # This matters where the terms have items of their own.
        df = min(df, welch_df(variances, [one.df for _, one in terms]))
    return replace(
        first,
        estimate=sum(w * one.estimate for w, one in terms),
        influence=influence,
        se=math.sqrt(influence @ influence),
        unseen=sum(w**2 * one.unseen for w, one in terms),
        move=sum(abs(w) * one.move for w, one in terms),
        df=df,
        n_items=int(items.sum()),
        items=items,
        span=summed([(w, one.span) for w, one in terms]),
        limits=summed([(w, one.limits) for w, one in terms]),
    )


def summed(terms: Sequence[tuple[float, Range]]) -> Range:
    """The range of a weighted sum of numbers that lie in these ranges."""
    low = high = 0.0
    for weight, (least, most) in terms:
        if weight:
            low += weight * (least if weight > 0 else most)
            high += weight * (most if weight > 0 else least)
    return low, high


def _ranges(panel: Panel, blocks: Quantity) -> tuple[Range, Range]:
    """The span and the limits of a sum of columns."""
    weights: dict[int, float] = {}
    for block in blocks:
        for column, weight in block.items():
            weights[column] = weights.get(column, 0) + weight
    span, ends = panel.ranges_of(weights)
    up, down = sum(w for w in weights.values() if w > 0), sum(w for w in weights.values() if w < 0)
    return summed([(up, span), (down, span)]), summed([(up, ends), (down, ends)])


def tie_floor(
    means: Array, spans: Array, df: Array, times: Array | None = None
) -> tuple[Array, Array]:
    """The least variance of each column of `means[cluster, column]`, and the size of its move.

    Where clusters tie, a sample can miss the few that would differ. The interval is then at least
    the Clopper-Pearson bound on their share, times the size of a move, fading with the share of
    ties. That size is Σr² / Σ|r| over the distances from the median, so a tiny move counts for
    little. It includes one move across the whole span, weighted by the chance that all would tie.

    With `times`, the means are in rising order and each stands for so many clusters.
    """
    count = (~np.isnan(means) if times is None else times).sum(axis=0)
    middle = np.array([(count - 1) // 2, count // 2])
    if times is not None:
        middle = (times.cumsum(axis=0) > middle[:, None]).argmax(axis=1)
    ordered = np.sort(means, axis=0)
    median = np.take_along_axis(ordered, middle, axis=0).mean(axis=0)
    distance = np.abs(np.where(np.isnan(means), 0, means - median))
    widest = np.maximum(median - spans[:, 0], spans[:, 1] - median)

    def over_clusters(values: Array | Mask) -> Array:
        return np.asarray((values if times is None else values * times).sum(axis=0))

    squares, total = over_clusters(distance**2), over_clusters(distance)

    equal = _most_equal(ordered, 1e-9 * widest) if times is None else times.max(axis=0)
    exact = (equal - 1) / (count - 1)
    size = np.maximum(squares / np.where(total > 0, total, 1), exact**count * widest)
    near = np.maximum(NEAR * size, 1e-9 * widest + np.finfo(float).tiny)
    moved = over_clusters((np.minimum(distance, near) / near) ** 2)
    ties = np.clip(1 - moved / (count - 1), 0, 2 * exact)
    unseen = ties**count * widest
    move = np.nan_to_num((squares + unseen * widest) / (total + unseen))
    bound = (1 - 0.025 ** (1 / (df + 1))) / np.array([t_quantile(each) for each in df.tolist()])
    return ties * (bound * move) ** 2, move


def _most_equal(ordered: Array, tolerance: Array) -> Array:
    """The longest run of one value in each sorted column."""
    place = np.arange(1, len(ordered))[:, None]
    starts = np.where(np.diff(ordered, axis=0) <= tolerance, 0, place)
    return np.asarray((place - np.maximum.accumulate(starts)).max(axis=0) + 1)
