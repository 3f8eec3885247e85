"""Design-based estimates: paired, clustered, with no pooling and no fit."""

from dataclasses import dataclass

import numpy as np
from scipy.special import stdtrit

from matchlift.analysis.design.clusters import effective_count, welch_df
from matchlift.analysis.design.panel import Array, Mask, Panel
from matchlift.analysis.design.quantities import Quantity, addends, weights


@dataclass(frozen=True)
class Measured:
    """A quantity from the raw data.

    `influence` holds each cluster's share of the error, and its squares sum to the variance.
    `reach` is how far one more item in each column would move the estimate, for each unit.
    `still` lists the parts whose items all gave one value: their blocks, that value and their
    effective clusters.
    """

    estimate: float
    influence: Array
    reach: Array
    df: float
    n_items: int
    still: list[tuple[Quantity, float, float]]

    @property
    def se(self) -> float:
        return float(np.sqrt(self.influence @ self.influence))


def influence(panel: Panel, values: Array, items: Mask) -> Array:
    """Each cluster's share of the error of the mean over `items`, along the first axis.

    This is the CR2 estimator of Bell and McCaffrey (2002). Without clusters it is s / sqrt(n).
    """
    size = items.sum(axis=0)
    mean = np.where(items, values, 0).sum(axis=0) / size
    residual = panel.by_cluster(np.where(items, values - mean, 0))
    return np.asarray(residual / size / np.sqrt(1 - panel.by_cluster(items) / size))


def effective_clusters(panel: Panel, items: Mask) -> Array:
    """The number of equal clusters that would carry as much weight (Kish), and at least two."""
    return np.asarray(np.maximum(effective_count(panel.by_cluster(items)), 2))


def measure(panel: Panel, quantity: Quantity) -> Measured:
    """Blocks on the same items are summed item by item, and the others share their clusters."""
    estimate, shares, dfs, still = 0.0, [], [], []
    reach = np.zeros(len(panel.mean))
    used = np.zeros(len(panel.values), dtype=bool)
    for addend in addends(panel, quantity):
        items, mean = addend.items, addend.mean
        estimate += mean
        shares.append(influence(panel, addend.values, items))
        dfs.append(float(effective_clusters(panel, items)) - 1)
        if np.ptp(addend.values[items]) <= 1e-12 * (panel.span[1] - panel.span[0]):
            still.append((addend.blocks, mean, dfs[-1] + 1))
        reach += weights(panel, addend.blocks) / items.sum()
        used |= items
    df = float(effective_clusters(panel, used)) - 1
    variances = np.array([share @ share for share in shares])
    if len(shares) > 1 and variances.sum() > 0:
        # This matters where the blocks have items of their own.
        df = min(df, welch_df(variances, dfs))
    return Measured(estimate, np.sum(shares, axis=0), reach, df, int(used.sum()), still)


def limits(panel: Panel, quantity: Quantity) -> tuple[float, float]:
    """The least and the most that the quantity could be if every column stayed in the span."""
    ends = np.outer(panel.span, weights(panel, quantity))
    return float(ends.min(axis=0).sum()), float(ends.max(axis=0).sum())


def interval(panel: Panel, quantity: Quantity, measured: Measured) -> tuple[float, float]:
    """The 95% t interval, within the outcome's bounds.

    Where all items agree there is no variance to use. Such a part takes the Clopper-Pearson bound
    on the share of items that could differ, with those placed at either limit.
    """
    low, high = limits(panel, quantity)
    centre = measured.estimate
    if low == high:
        return np.nan, np.nan
    still = measured.still
    if not still and measured.se <= 1e-12 * (high - low):
        still = [(quantity, centre, measured.df + 1)]
    squares = np.full(2, (stdtrit(measured.df, 0.975) * measured.se) ** 2)
    for blocks, value, clusters in still:
        squares += ((1 - 0.025 ** (1 / clusters)) * (np.array(limits(panel, blocks)) - value)) ** 2
    lower, upper = centre - float(np.sqrt(squares[0])), centre + float(np.sqrt(squares[1]))
    return (lower, upper) if panel.bounds is None else (max(lower, low), min(upper, high))


def observed_columns(panel: Panel, quantity: Quantity, measured: Measured) -> dict[str, float]:
    """The columns that put the unpooled answer beside a posterior one."""
    lower, upper = interval(panel, quantity, measured)
    return {
        "observed": measured.estimate,
        "observed_lower": lower,
        "observed_upper": upper,
        "n_items": measured.n_items,
    }
