"""A share of trials, and the one interval for any share or mean that has ends."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import ArrayLike, NDArray
from scipy.special import betainc, ndtri

from matchlift.analysis.design.clusters import effective_count


def wilson(share: ArrayLike, reach: ArrayLike) -> NDArray[np.float64]:
    """The end of Wilson's (1927) score interval that lies `reach`, z / √n with its sign, away."""
    seen, square = np.asarray(share), np.square(reach)
    step = np.sign(reach) * np.sqrt(square * seen * (1 - seen) + square**2 / 4)
    return np.asarray(np.clip(seen + (square * (0.5 - seen) + step) / (1 + square), 0, 1))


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
        """Wilson's 95% interval, which reaches 0 or 1 when the share does."""
        lower, upper = wilson(self.share, ndtri([0.025, 0.975]) / np.sqrt(self.effective))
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
    have the CR2 variance. Where every trial agrees, each cluster counts once.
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
            squares=((count - share * n) ** 2 / (1 - n / n.sum())).sum(),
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
    return Share(count, int(n), min(n, spread / squares) if squares > 0 else n)
