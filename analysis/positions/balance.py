"""Where the design puts its targets and right answers, against an even spread."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from scipy.special import betainc

from matchlift.analysis.positions.layout import FIRST_OPEN, Array, Layout, ordinal


@dataclass(frozen=True)
class Balance:
    """`share` of the items have their target (or right answer) at `place`; an even spread over the
    open options would give `expected`. The place is on offer in the share `offered` of the items,
    which are worth `effective` independent ones. `cell` is empty for all cells together."""

    role: str
    cell: str
    place: str
    n_items: int
    share: float
    expected: float
    offered: float
    effective: float

    @property
    def excess(self) -> float:
        return self.share - self.expected

    @property
    def tail(self) -> float:
        """The binomial chance of so large a share under an even spread, which bounds the exact
        chance when items differ in their number of options (Hoeffding 1956)."""
        hits, misses = self._counts
        return float(betainc(hits, misses + 1, self.expected / self.offered)) if hits else 1.0

    def chance_above(self, size: float) -> float:
        """The probability that the excess is over `size`, under Jeffreys' prior."""
        hits, misses = self._counts
        limit = min((self.expected + size) / self.offered, 1)
        return float(1 - betainc(hits + 0.5, misses + 0.5, limit))

    @property
    def _counts(self) -> tuple[float, float]:
        hits = min(self.share / self.offered, 1) * self.effective
        return hits, self.effective - hits


def balances(layout: Layout) -> list[Balance]:
    """Every position and rank, for targets and for right answers."""
    found = []
    frame = layout.frame.select("cluster", "item", "cell", "pattern", "urged", "silent")
    urged = frame.filter(~pl.col("silent"), pl.col("urged").is_not_null())
    if urged.height:
        found += _balances(layout, urged, "target", "")
        # Where levels have targets of their own, an imbalance in one is diluted by the others.
        each = urged.group_by("item", "cell").agg(pl.col("urged").mean())
        if each.select("item", "urged").n_unique() > each["item"].n_unique():
            for (cell,), own in sorted(urged.partition_by("cell", as_dict=True).items()):
                found += _balances(layout, own, "target", cell)
    known = np.flatnonzero(layout.correct.any(axis=1))
    if known.size:
        judged = frame.filter(pl.col("pattern").is_in(known.tolist()))
        found += _balances(layout, judged.with_columns(urged=pl.lit(0)), "correct", "")
    return found


def _balances(layout: Layout, frame: pl.DataFrame, role: str, cell: str) -> list[Balance]:
    units = (
        frame.group_by("cluster", "item", "pattern", "urged")
        .len()
        .with_columns(
            weight=pl.col("len") / pl.col("len").sum().over("item"),
            index=pl.col("cluster").rank("dense").cast(pl.Int64) - 1,
        )
    )
    pattern, weight = units["pattern"].to_numpy(), units["weight"].to_numpy()
    cluster, n_items = units["index"].to_numpy(), units["item"].n_unique()
    if role == "target":
        held = np.eye(len(layout.positions), dtype=bool)[units["urged"].to_numpy()]
    else:
        held = layout.correct[pattern]
    found = []
    for place, mask in _places(layout).items():
        share = (held & mask[pattern]).sum(axis=1) / held.sum(axis=1)
        expected = (layout.blind * mask).sum(axis=1)[pattern]
        if (offered := weight @ (expected > 0)) > 0:
            inflation = _design_effect(share - expected, weight, cluster, n_items)
            held_by, even, among = (
                float(weight @ values / n_items) for values in (share, expected, expected > 0)
            )
            found.append(
                Balance(role, cell, place, n_items, held_by, even, among, offered / inflation)
            )
    return found


def _places(layout: Layout) -> dict[str, np.ndarray]:
    """Each position, and each rank that is not simply a position, as a (pattern, position) mask."""
    index = np.arange(len(layout.positions))
    places = {name: layout.open & (index == k) for k, name in enumerate(layout.positions)}
    last = layout.rank[:, -1:]
    ranks = {FIRST_OPEN: layout.open & (layout.rank == 0)}
    ranks["last open" if layout.has_gaps else "last"] = layout.open & (layout.rank == last)
    for rank in range(1, int(last.max())):
        ranks[f"{ordinal(rank + 1)} open"] = layout.open & (layout.rank == rank)
    for name, mask in ranks.items():
        if mask.any(axis=0).sum() > 1:
            places[name] = mask
    return places


def _design_effect(gap: Array, weight: Array, cluster: np.ndarray, n_items: int) -> float:
    """How many items of one cluster are worth one independent item."""
    clusters = int(cluster.max()) + 1
    if clusters == n_items:
        return 1.0
    residual = gap - weight @ gap / n_items
    independent = weight @ residual**2
    if independent < 1e-12 or clusters < 2:
        return n_items / clusters
    robust = (np.bincount(cluster, weight * residual) ** 2).sum() * clusters / (clusters - 1)
    return float(np.clip(robust / independent, 1, n_items / clusters))
