"""The rows of the tables that give an outcome in another form: ratios, grades and pass rates."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.numbers import Interval, NumberFormat, digits_for
from matchlift.data.results.questions import Answered
from matchlift.data.rows import Row
from matchlift.data.study import RatioScale

type Metric = Literal["pass@k", "pass^k"]

RATIO_NAMES: dict[RatioScale, str] = {
    "ratio": "ratio of means",
    "odds": "odds ratio",
    "log": "ratio of geometric means",
}


@dataclass(frozen=True, kw_only=True)
class RatioRow(Answered):
    """Treated over control: of the means (`ratio`), their `odds`, or the geometric means (`log`).

    `observed` is empty where a side's mean is at the end of the scale.
    """

    TABLE = "ratios"
    FIRST = ("outcome", "model", "term", "scale")

    model: str
    scale: RatioScale


@dataclass(frozen=True, kw_only=True)
class GradeRow(Answered):
    """The effect on the share of trials that have this grade or a higher one."""

    TABLE = "grades"
    FIRST = ("outcome", "model", "term", "grade")

    model: str
    grade: float


@dataclass(frozen=True, kw_only=True)
class PassEffectRow(Answered):
    """The effect on a pass rate."""

    TABLE = "pass_effects"
    FIRST = ("outcome", "model", "term", "metric", "k")

    model: str
    metric: Metric
    k: int


@dataclass(frozen=True, kw_only=True)
class CellRate(Row):
    """A rate in one model's cell, each item weighing the same. Nothing is pooled."""

    outcome: str
    model: str
    cell: str
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    observed: float | None = None
    observed_lower: float | None = None
    observed_upper: float | None = None
    n_items: int = 0
    n_models: int = 0

    @property
    def unpooled(self) -> Interval:
        """The observed value and its t interval."""
        return Interval(self.observed, self.observed_lower, self.observed_upper)


@dataclass(frozen=True, kw_only=True)
class DistributionRow(CellRate):
    """The share of trials that have just this grade."""

    TABLE = "distribution"
    FIRST = ("outcome", "model", "cell", "grade")

    grade: float


@dataclass(frozen=True, kw_only=True)
class PassRow(CellRate):
    """The chance that any (pass@k) or all (pass^k) of k repetitions pass."""

    TABLE = "passes"
    FIRST = ("outcome", "model", "cell", "metric", "k")

    metric: Metric
    k: int


def pass_name(row: PassRow | PassEffectRow) -> str:
    """`pass@5` or `pass^5`."""
    return f"{row.metric[:-1]}{row.k}"


def ratio_format(row: RatioRow) -> NumberFormat:
    """Two decimals, and more for a small ratio or a narrow interval."""
    width = (row.upper or 1) - (row.lower or 0)
    return NumberFormat(digits=min(max(2, digits_for(row.estimate), digits_for(5 * width)), 5))
