"""Whether an outcome decided what went on, as when only failures are tried again."""

from collections.abc import Iterable
from dataclasses import dataclass
from math import exp, lgamma

import numpy as np
from numpy.typing import NDArray

from matchlift.data.study import Study


@dataclass(frozen=True)
class Cut:
    """The values up to `limit` (`side` 1) or down to it (-1) are meant to be kept.

    Of those that were `kept`, the `strays` lie beyond the limit. Of the `rest`, the `missed` do
    not. `is_end` says that no value lies further out than the limit itself.
    """

    side: int
    limit: float
    is_end: bool
    kept: int
    strays: int
    rest: int
    missed: int

    @property
    def fit(self) -> float:
        """Youden's index: 1 if the cut alone tells the kept from the rest, and 0 by chance."""
        return 1 - self.strays / self.kept - self.missed / self.rest

    @property
    def stray_ratio(self) -> float:
        """How common values beyond the limit are among the kept, relative to the rest."""
        return self.strays / self.kept / (1 - self.missed / self.rest)

    @property
    def chance(self) -> float:
        """Fisher's exact test: the chance of so few strays if the values had no say."""
        beyond, total = self.strays + self.rest - self.missed, self.kept + self.rest
        possible = range(max(0, self.kept - total + beyond), self.strays + 1)
        logs = (_ways(beyond, k) + _ways(total - beyond, self.kept - k) for k in possible)
        return min(sum(exp(log - _ways(total, self.kept)) for log in logs), 1.0)

    def sql(self, value: str) -> str:
        """The condition on `value` that picks what is meant to be kept."""
        sign = "=" if self.is_end else "<=" if self.side > 0 else ">="
        return f"{value} {sign} {self.limit:.15g}"


def best_cut(values: NDArray[np.float64], kept: NDArray[np.bool_], side: int) -> Cut | None:
    """The cut that best parts the `kept` values from the rest, if any does. NaN is ignored."""
    known = ~np.isnan(values)
    inside, outside = (np.sort(side * values[known & part]) for part in (kept, ~kept))
    if not (len(inside) and len(outside)):
        return None
    limits = np.unique(inside)
    hits, missed = (np.searchsorted(part, limits, side="right") for part in (inside, outside))
    fits = hits / len(inside) - missed / len(outside)
    at = int(fits.argmax())
    if fits[at] <= 0:
        return None
    is_end = bool(limits[at] <= min(inside[0], outside[0]))
    counts = len(inside), len(inside) - int(hits[at]), len(outside), int(missed[at])
    return Cut(side, side * float(limits[at]) + 0.0, is_end, *counts)


def sql_name(column: str) -> str:
    """A column as SQL spells it."""
    return column if column.isidentifier() else '"' + column.replace('"', '""') + '"'


def over_repetitions(summary: str, column: str, study: Study) -> str:
    """SQL for a summary, such as MIN, of a column over the repetitions of each trial."""
    roles = study.columns
    keys: Iterable[str] = (*roles.by_columns, roles.model, *roles.item, *study.factors)
    return f"{summary}({sql_name(column)}) OVER (PARTITION BY {', '.join(map(sql_name, keys))})"


def _ways(n: int, k: int) -> float:
    return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)
