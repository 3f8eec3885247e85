"""Numbers and lists as a reader sees them, in reports, findings, errors and the terminal."""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Protocol

MISSING = "–"
PERCENT = "%"


class Estimated(Protocol):
    """Any row with an estimate and its interval."""

    @property
    def estimate(self) -> float | None: ...
    @property
    def lower(self) -> float | None: ...
    @property
    def upper(self) -> float | None: ...


@dataclass(frozen=True)
class Interval:
    """An estimate and its interval, for columns that go by other names."""

    estimate: float | None
    lower: float | None
    upper: float | None


def number(value: float | None, digits: int = 2, *, signed: bool = False) -> str:
    """With a real minus sign, and no sign on what rounds to zero."""
    if value is None or math.isnan(value):
        return MISSING
    if math.isinf(value):
        return "−∞" if value < 0 else "∞"
    size = f"{abs(value):.2e}" if abs(value) >= 1e12 or digits > 8 else f"{abs(value):,.{digits}f}"
    if float(size.replace(",", "")) == 0:
        return "0" if digits > 8 else size
    return ("−" if value < 0 else "+" if signed else "") + size


def exact(value: float) -> str:
    """A number that someone typed, with no digit added or lost."""
    return f"{value:.10g}".replace("-", "−")


def percent(share: float | None, digits: int = 1) -> str:
    """A share of 0–1. Only none and all are written as 0% and 100%."""
    if share is None or math.isnan(share):
        return MISSING
    step = 10.0**-digits
    if 0 < 100 * share < step / 2:
        return f"<{step:.{digits}f}{PERCENT}"
    if 0 < 100 - 100 * share < step / 2:
        return f">{100 - step:.{digits}f}{PERCENT}"
    return number(100 * share, digits) + PERCENT


def exact_percent(share: float) -> str:
    """A share that someone set, with its own digits: `80%`, `2.5%`."""
    return exact(100 * share) + PERCENT


def dollars(amount: float | None, digits: int | None = None) -> str:
    """A cost. Unless `digits` are given: in cents from $1, and to four decimals below."""
    if amount is None:
        return MISSING
    if digits is None and 0 < amount < 0.00005:
        return "<$0.0001"
    return "$" + number(amount, digits or (4 if 0 < amount < 1 else 2))


def probability(value: float | None) -> str:
    """A share of posterior draws, which never shows certainty."""
    if value is None:
        return MISSING
    return ">0.99" if value >= 0.995 else "<0.01" if value < 0.005 else f"{value:.2f}"


def counted(n: int, noun: str, plural: str | None = None) -> str:
    """`1 trial`, `2,111 trials`."""
    return f"{n:,} {noun if n == 1 else plural or noun + 's'}"


def series(names: Iterable[str], most: int = 6) -> str:
    """`a, b and c`; beyond `most`, a count of the others."""
    words = list(names)
    if len(words) > most + 1:
        words = [*words[:most], f"{len(words) - most:,} others"]
    return " and ".join(words) if len(words) < 3 else f"{', '.join(words[:-1])} and {words[-1]}"


def ascii_signs(text: str) -> str:
    """For terminals and CSV files, where a real minus sign may not show."""
    return text.replace("−", "-").replace(MISSING, "")


def rough_percent(share: float) -> str:
    """A share in a finding: `67%`, with a decimal only near none or all."""
    if 0 < share < 0.001:
        return f"under {percent(0.001)}"
    if 0.999 < share < 1:
        return f"over {percent(0.999)}"
    return ascii_signs(percent(share, 1 if 0 < share < 0.02 or 0.98 < share < 1 else 0))


def rough_points(gap: float) -> str:
    """A gap between shares in a finding: `12 points`."""
    return "under 1 point" if 0 < gap < 0.005 else counted(round(100 * gap), "point")


def rough_value(value: float, share: bool) -> str:
    """A mean in a finding: `67%` or `7.52`."""
    return rough_percent(value) if share else rough_difference(value, False).removeprefix("+")


def rough_difference(effect: float, share: bool) -> str:
    """An effect in a finding, which has no interval to take its digits from."""
    if share:
        return ascii_signs(NumberFormat(share=True, digits=0).difference(effect))
    if abs(effect) < 1e-12:
        return "0"
    return ascii_signs(number(effect, 0, signed=True)) if abs(effect) >= 100 else f"{effect:+.3g}"


def digits_for(width: float | None) -> int:
    """Decimals that give an interval of this width about two significant figures."""
    if not width or not math.isfinite(width):
        return 2
    return max(0, 1 - math.floor(math.log10(width)))


@dataclass(frozen=True)
class NumberFormat:
    """How one outcome is written: shares as percentages, and their differences as points.

    The outcome's `Scale` says whether it is a share.
    """

    share: bool = False
    digits: int = 1

    @property
    def factor(self) -> float:
        """What a value is multiplied by for display."""
        return 100.0 if self.share else 1.0

    @property
    def unit(self) -> str:
        """The unit of a difference, for a caption or an axis."""
        return "percentage points" if self.share else ""

    def plain(self, value: float | None, *, signed: bool = False) -> str:
        """A value or a difference, with no unit."""
        return number(None if value is None else value * self.factor, self.digits, signed=signed)

    def value(self, value: float | None) -> str:
        """A mean: `59.6%` or `2.97`."""
        return percent(value, self.digits) if self.share else self.plain(value)

    def difference(self, value: float | None) -> str:
        """A difference in a sentence: `+50.3 points` or `−1.74`."""
        return self.plain(value, signed=True) + (" points" if self.share else "")

    def stated(self, size: float) -> str:
        """A difference that the study states, with its own digits: `5 points`."""
        return exact(size * self.factor) + (" points" if self.share else "")

    def span(self, row: Estimated, *, signed: bool = True) -> str:
        """An interval in a sentence: `+47.9 to +52.6`."""
        return " to ".join(self.ends(row, signed=signed))

    def bracket(self, row: Estimated) -> str:
        """An interval after its estimate: `[47.9, 52.6]`."""
        return f"[{', '.join(self.ends(row))}]"

    def cell(self, row: Estimated, *, signed: bool = True) -> str:
        """An estimate and its interval in a table: `+50.3 [47.9, 52.6]`."""
        text = self.plain(row.estimate, signed=signed)
        return text if row.estimate is None or row.lower is None else f"{text} {self.bracket(row)}"

    def ends(self, row: Estimated, *, signed: bool = False) -> tuple[str, str]:
        """An interval's ends. One near zero keeps a digit, to show on which side it lies."""
        return self._end(row.lower, signed), self._end(row.upper, signed)

    def _end(self, end: float | None, signed: bool) -> str:
        if end is None:
            return MISSING
        shown = end * self.factor
        more = range(self.digits, self.digits + 3)
        digits = next((each for each in more if round(shown, each) != 0), self.digits)
        return number(shown, digits, signed=signed)


SHARE = NumberFormat(share=True)
