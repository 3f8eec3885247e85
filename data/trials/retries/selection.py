"""Whether an outcome decided which items went on, as when only failures are tried again."""

from dataclasses import dataclass
from functools import cached_property
from math import exp, lgamma

import numpy as np
from numpy.typing import NDArray

# The share of items that may break the rule by which the others were chosen.
STRAYS = 0.05


@dataclass(frozen=True)
class Split:
    """The values of those that were `kept` and of the `rest`, signed so that low ones are kept."""

    kept: NDArray[np.float64]
    rest: NDArray[np.float64]

    @cached_property
    def cut(self) -> float:
        return float(np.sort(self.kept)[int((1 - STRAYS) * (len(self.kept) - 1) + 0.999)])

    @cached_property
    def strays(self) -> int:
        """Those kept though they lie above the cut."""
        return int((self.kept > self.cut).sum())

    @cached_property
    def beyond(self) -> int:
        """Those of the rest that lie above the cut."""
        return int((self.rest > self.cut).sum())

    @property
    def parted(self) -> bool:
        """Whether the cut alone tells the kept from the rest."""
        return self.beyond >= (1 - STRAYS) * len(self.rest)

    @property
    def alike(self) -> bool:
        """Whether the kept have one value, though some of the rest may have it too."""
        return bool(self.kept.min() == self.cut)

    @property
    def limit(self) -> float:
        """The lowest of the rest above the cut that parts them best, by Youden's index."""
        kept, rest = np.sort(self.kept), np.sort(self.rest)
        below = [np.searchsorted(part, rest) / len(part) for part in (kept, rest)]
        return float(rest[np.argmax(below[0] - below[1])])

    def chance(self) -> float:
        """The chance of keeping only such low values; 1 if no rule shows."""
        kept, rest = len(self.kept), len(self.rest)
        if not (kept and rest and (self.parted or self.alike)):
            return 1.0
        if self.strays / kept >= STRAYS * self.beyond / rest * 1.001:
            return 1.0
        return hypergeometric_tail(self.strays, self.strays + self.beyond, kept, kept + rest)


def hypergeometric_tail(most: int, marked: int, drawn: int, total: int) -> float:
    """The chance of at most `most` marked ones in the draw: Fisher's exact test."""

    def ways(n: int, k: int) -> float:
        return lgamma(n + 1) - lgamma(k + 1) - lgamma(n - k + 1)

    chances = (
        exp(ways(marked, hits) + ways(total - marked, drawn - hits) - ways(total, drawn))
        for hits in range(max(0, drawn - total + marked), most + 1)
    )
    return min(sum(chances), 1.0)
