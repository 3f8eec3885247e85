"""A share of trials, with the uncertainty that their clusters leave it."""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from scipy.special import betainc, betaincinv

from matchlift.analysis.design.clusters import effective_count


@dataclass(frozen=True)
class Share:
    """`count` of `n` trials, which are worth `effective` independent ones."""

    count: float
    n: int
    effective: float

    @property
    def share(self) -> float:
        return self.count / self.n

    def interval(self) -> tuple[float, float]:
        """Jeffreys' 95% interval, which reaches 0 or 1 when the share does."""
        hits = self.share * self.effective
        lower, upper = betaincinv(hits + 0.5, self.effective - hits + 0.5, [0.025, 0.975])
        return min(float(lower), self.share), max(float(upper), self.share)

    def chance_below(self, size: float) -> float:
        """The probability that the true share is under `size`, with Jeffreys' prior."""
        hits = self.share * self.effective
        return float(betainc(hits + 0.5, self.effective - hits + 0.5, size))


def shares(
    frame: pl.DataFrame, keys: Sequence[str], value: pl.Expr
) -> dict[tuple[str, ...], Share]:
    """The mean of a value in [0, 1] for each key, in the keys' order.

    The effective size is Korn and Graubard's: the number of independent trials whose share would
    have the cluster-robust variance. Where every trial agrees, each cluster counts once.
    """
    count, n = pl.col("count"), pl.col("n")
    share = count.sum() / n.sum()
    rows = (
        frame.lazy()
        .group_by(*keys, "cluster")
        .agg(count=value.cast(pl.Float64).sum(), n=pl.len().cast(pl.Float64))
        .group_by(keys)
        .agg(
            count.sum(),
            n.sum(),
            squares=((count - share * n) ** 2).sum(),
            sizes=n,
        )
        .sort(keys)
        .collect()
    )
    return {tuple(row[: len(keys)]): _share(*row[len(keys) :]) for row in rows.iter_rows()}


def _share(count: float, n: float, squares: float, sizes: list[float]) -> Share:
    spread, clusters = count * (n - count), float(effective_count(sizes))
    if spread < 1e-9 or clusters < 2:
        return Share(count, int(n), clusters)
    robust = squares * clusters / (clusters - 1)
    return Share(count, int(n), min(n, spread / robust) if robust > 0 else n)
