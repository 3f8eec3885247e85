"""How a check decides between a warning, a note and nothing.

A problem is *probable* when it is larger than the check's practical size with probability
`PROBABLY`. It is *clear* when chance would show it less often than `CHANCE` in any of the
comparisons that the check made. A warning needs both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

import polars as pl
from scipy.special import betainc, betaincinv, stdtr

from matchlift.data.findings import Severity

PROBABLY = 0.95
CHANCE = 0.02


def grade(probable: bool, clear: bool) -> Severity | None:
    """A warning for both, a note for a real problem that may be small, else nothing."""
    if not clear:
        return None
    return "warning" if probable else "note"


def grade_difference(
    difference: float, error: float, df: float, *, size: float, comparisons: int
) -> Severity | None:
    """The grade of a difference in either direction, from Student's t."""
    if df < 1 or not error > 0:
        return None
    probable = stdtr(df, (abs(difference) - size) / error) >= PROBABLY
    clear = 2 * stdtr(df, -abs(difference) / error) <= CHANCE / comparisons
    return grade(bool(probable), bool(clear))


@dataclass(frozen=True)
class Share:
    """`count` of `n` trials, which are worth `effective` independent ones."""

    count: float
    n: int
    effective: float

    @property
    def share(self) -> float:
        return self.count / self.n

    def probably_above(self, size: float) -> bool:
        return 1 - self._below(size) >= PROBABLY

    def probably_below(self, size: float) -> bool:
        return self._below(size) >= PROBABLY

    def interval(self) -> tuple[float, float]:
        """Jeffreys' 95% interval, which reaches 0 or 1 when the share does."""
        hits = self.share * self.effective
        lower, upper = betaincinv(hits + 0.5, self.effective - hits + 0.5, [0.025, 0.975])
        return min(float(lower), self.share), max(float(upper), self.share)

    def _below(self, size: float) -> float:
        """Under Jeffreys' prior."""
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
            kish=n.sum() ** 2 / (n**2).sum(),
        )
        .sort(keys)
        .collect()
    )
    return {tuple(row[: len(keys)]): _share(*row[len(keys) :]) for row in rows.iter_rows()}


def _share(count: float, n: float, squares: float, clusters: float) -> Share:
    spread = count * (n - count)
    if spread < 1e-9 or clusters < 2:
        return Share(count, int(n), clusters)
    robust = squares * clusters / (clusters - 1)
    return Share(count, int(n), min(n, spread / robust) if robust > 0 else n)
