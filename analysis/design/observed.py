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
from matchlift.analysis.design.quantities import Addend, Quantity, addends, weights
from matchlift.data.scale import Range

_UNLIMITED = (-math.inf, math.inf)
# Among exact ties, a value within this share of a move of them is partly one, so nothing jumps.
NEAR = 0.1
# With more items than this, the floor for ties is worked out only if it could be reached.
MANY = 2000


@dataclass(frozen=True, slots=True)
class Measured:
    """One quantity of one model, as the data give it. `Measured.of` makes one from any method.

    Attributes:
        influence: Each cluster's share of the error; `se` is the root of their squares. Entries
            past the clusters are errors from elsewhere, and count as 0 in one that lacks them.
        unseen: Variance that no cluster shows, as where items tie. `move` is the size of the move
            that the floor for ties allows for.
        items, cluster: Which of a panel's items it uses, and each one's cluster.
        span, limits: The range that the outcome's values give it, and what it cannot pass.
        slack: How far the interval reaches below and above the t interval, as for a bias.
        plain: What the observed columns give, if that is not this.
    """

    estimate: float
    influence: Array
    se: float
    unseen: float
    move: float
    df: float
    n_items: int
    items: Mask | None
    cluster: Index | None
    span: Range
    limits: Range
    slack: Range = (0.0, 0.0)
    plain: "Measured | None" = None

    @classmethod
    def of(
        cls,
        estimate: float,
        influence: Array,
        df: float,
        *,
        n_items: int | None = None,
        limits: Range = _UNLIMITED,
        unseen: float = 0.0,
        slack: Range = (0.0, 0.0),
    ) -> "Measured":
        """From an estimate and any root of its covariance with the quantities beside it."""
        se = math.sqrt(influence @ influence)
        reach = abs(estimate) + 10 * math.sqrt((se**2 + unseen) * len(influence))
        span = limits if math.isfinite(limits[1] - limits[0]) else (-reach, reach)
        count = len(influence) if n_items is None else n_items
        return cls(estimate, influence, se, unseen, 0, df, count, None, None, span, limits, slack)

    @property
    def error(self) -> float:
        """The standard error of the interval."""
        return math.sqrt(self.se**2 + self.unseen)

    @property
    def has_scale(self) -> bool:
        """False for an outcome with one value and no bounds, which gives no interval a unit."""
        return self.span[0] < self.span[1]

    @property
    def sizes(self) -> Array:
        """The items that it has in each cluster; without a panel, 1 for each that has a say."""
        if self.cluster is None:
            return np.asarray(self.influence != 0, dtype=float)
        return np.bincount(self.cluster, self.items).astype(float)

    @property
    def interval(self) -> Range:
        """The 95% t interval, with its slack."""
        if not self.has_scale:
            return math.nan, math.nan
        half, (low, high), (down, up) = t_quantile(self.df) * self.error, self.limits, self.slack
        return max(self.estimate - half - down, low), min(self.estimate + half + up, high)

    @property
    def p_value(self) -> float:
        """Two-sided, against zero: under 0.05 exactly when the interval leaves out zero."""
        if not self.error:
            return math.nan
        distance = max(self.estimate - self.slack[0], -self.estimate - self.slack[1], 0)
        return float(2 * stdtr(self.df, -distance / self.error))

    def less(self, constant: float) -> "Measured":
        """With a known number taken from it."""
        span, limits = ((low - constant, high - constant) for low, high in (self.span, self.limits))
        plain = self.plain and self.plain.less(constant)
        return replace(
            self, estimate=self.estimate - constant, span=span, limits=limits, plain=plain
        )

    def at_least(self, error: float) -> "Measured":
        """With a standard error that is no less than this."""
        return self if error <= self.error else replace(self, unseen=error**2 - self.se**2)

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
    addends_of = [addends(panel, quantity) for quantity in quantities]
    every = [addend for of_quantity in addends_of for addend in of_quantity]
    values = np.array([np.where(addend.items, addend.values, np.nan) for addend in every]).T
    spans, limits = zip(*(ranges(panel, addend.blocks) for addend in every), strict=True)
    parts = iter(measure_values(values, panel.cluster, spans, limits))
    return [
        _labelled(panel, combine([(1, next(parts)) for _ in of_quantity]), of_quantity)
        for of_quantity in addends_of
    ]


def _labelled(panel: Panel, measured: Measured, parts: Sequence[Addend]) -> Measured:
    """With the error of the predictions that stand in for labels, if any do."""
    correction = panel.correction
    if correction is None:
        return measured
    reach = np.zeros(panel.values.shape[1])
    for part in parts:
        weight = weights(panel, part.blocks)
        used = np.flatnonzero(weight)
        reach[used] += weight[used] * correction.open[:, used][part.items].mean(axis=0)
    sampled, sources = correction.influence @ reach, correction.sources @ reach
    added = float(sampled @ sampled + sources @ sources)
    if not added:
        return measured
    influence, unseen = measured.influence + sampled, measured.unseen
    if correction.apart:
        unseen += float(sources @ sources)
    else:
        influence = np.concatenate([influence, sources])
    free = float(cluster_df(correction.support @ np.abs(reach)))
    df = min(measured.df, welch_df([measured.error**2, added], [measured.df, free]))
    se = math.sqrt(influence @ influence)
    return replace(measured, influence=influence, se=se, unseen=unseen, df=df, move=0)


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
    df = cluster_df(sizes) if len(sizes) < len(cluster) else n - 1
    with np.errstate(invalid="ignore"):
        if n.min() > MANY and (_widest_floor(np.array(spans), df) < variance).all():
            # No floor can be reached, which spares sorting. A move is then measured from the mean.
            floor, move = variance, variance / np.abs(influence).sum(axis=0) * (df + 1)
        else:
            floor, move = tie_floor(totals / sizes, np.array(spans), df)
    numbers = np.array([mean, np.sqrt(variance), np.maximum(floor - variance, 0), move, df, n])
    return [
        Measured(
            y, influence[:, k], se, more, step, free, int(size), valid[:, k], cluster, span, end
        )
        for k, ((y, se, more, step, free, size), span, end) in enumerate(
            zip(numbers.T.tolist(), spans, limits, strict=True)
        )
    ]


def left_out(estimate: float, without: Array, information: Array) -> Measured:
    """Any smooth statistic, from its value `without` each cluster in turn.

    A cluster's `information` is its weight in the statistic. For a mean that is its size, and the
    error and the degrees of freedom are then those of `measure_values`.
    """
    influence = (estimate - without) * np.sqrt(1 - information / information.sum())
    return Measured.of(estimate, influence, float(cluster_df(information)))


def influences(quantities: Sequence[Measured]) -> Array:
    """As (quantity, entry), with zeros where one has fewer entries than another."""
    stacked = np.zeros((len(quantities), max(len(quantity.influence) for quantity in quantities)))
    for row, quantity in zip(stacked, quantities, strict=True):
        row[: len(quantity.influence)] = quantity.influence
    return stacked


def combine(terms: Sequence[tuple[float, Measured]]) -> Measured:
    """A weighted sum of quantities that were measured on one set of items and clusters."""
    weight, first = terms[0]
    if len(terms) == 1 and weight == 1:
        return first
    parts = [part for _, part in terms]
    influence = np.array([w for w, _ in terms]) @ influences(parts)
    masks = [part.items for part in parts if part.items is not None]
    items, df, n_items = None, max(part.df for part in parts), max(part.n_items for part in parts)
    if first.cluster is not None and len(masks) == len(parts):
        items = np.logical_or.reduce(masks)
        df, n_items = float(cluster_df(np.bincount(first.cluster, items))), int(items.sum())
    if any(variances := [(w * part.error) ** 2 for w, part in terms]):
        # This matters where the terms have items of their own.
        df = min(df, welch_df(variances, [part.df for part in parts]))
    down, up = summed([(w, (-part.slack[0], part.slack[1])) for w, part in terms])
    return Measured(
        estimate=sum(w * part.estimate for w, part in terms),
        influence=influence,
        se=math.sqrt(influence @ influence),
        unseen=sum(w**2 * part.unseen for w, part in terms),
        move=sum(abs(w) * part.move for w, part in terms),
        df=df,
        n_items=n_items,
        items=items,
        cluster=None if items is None else first.cluster,
        span=summed([(w, part.span) for w, part in terms]),
        limits=summed([(w, part.limits) for w, part in terms]),
        slack=(-down, up),
    )


def mean_of(parts: Sequence[Measured]) -> Measured:
    """Their plain mean."""
    return combine([(1 / len(parts), part) for part in parts])


def summed(terms: Sequence[tuple[float, Range]]) -> Range:
    """The range of a weighted sum of numbers that lie in these ranges."""
    low = high = 0.0
    for weight, (least, most) in terms:
        if weight:
            low += weight * (least if weight > 0 else most)
            high += weight * (most if weight > 0 else least)
    return low, high


def ranges(panel: Panel, blocks: Quantity) -> tuple[Range, Range]:
    """The span and the limits of a sum of columns."""
    weights: dict[int, float] = {}
    for block in blocks:
        for column, weight in block.items():
            weights[column] = weights.get(column, 0) + weight
    span, ends = panel.ranges_of(weights)
    up, down = sum(w for w in weights.values() if w > 0), sum(w for w in weights.values() if w < 0)
    return summed([(up, span), (down, span)]), summed([(up, ends), (down, ends)])


def unseen_move(size: float, df: float) -> float:
    """The least error where all clusters agree: that of a move of this size in the largest share
    of them that the sample could have missed (Clopper and Pearson 1934)."""
    return float(size * (1 - 0.025 ** (1 / (df + 1))) / t_quantile(df))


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
    bound = np.array([unseen_move(1, free) for free in df.tolist()])
    return ties * (bound * move) ** 2, move


def _widest_floor(spans: Array, df: Array) -> Array:
    return np.asarray((2 * (spans[:, 1] - spans[:, 0]) / (df + 1)) ** 2)


def _most_equal(ordered: Array, tolerance: Array) -> Array:
    """The longest run of one value in each sorted column."""
    place = np.arange(1, len(ordered))[:, None]
    starts = np.where(np.diff(ordered, axis=0) <= tolerance, 0, place)
    return np.asarray((place - np.maximum.accumulate(starts)).max(axis=0) + 1)
