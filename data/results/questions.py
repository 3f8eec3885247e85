"""The declarations of further questions. Each is answered by a file of `analysis/questions`.

Where a study has no factor, their `term` is `mean`.
"""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.numbers import NumberFormat, digits_for
from matchlift.data.results.estimates import MEAN as MEAN
from matchlift.data.results.estimates import Estimate
from matchlift.data.rows import Row
from matchlift.data.study import RatioScale

SLOPE = "slope"
POPULATION = "(population)"

type Metric = Literal["pass@k", "pass^k"]

RATIO_NAMES: dict[RatioScale, str] = {
    "ratio": "ratio of means",
    "odds": "odds ratio",
    "log": "ratio of geometric means",
}


@dataclass(frozen=True, kw_only=True)
class CurveRow(Estimate):
    """The unpooled mean at one level of a trend, on the slope's own items, and the `line` there.

    `dose` is the level as a number, before any logarithm.
    """

    TABLE = "curves"
    KEYS = ("outcome", "model", "term", "level")
    FIRST = ("dose",)

    outcome: str
    model: str = ""
    term: str
    level: str
    dose: float
    line: float | None = None


@dataclass(frozen=True, kw_only=True)
class SubgroupRow(Estimate):
    """With no `against`, the effect among items of a level; with one, that minus the other's."""

    TABLE = "subgroups"
    KEYS = ("outcome", "model", "term", "column", "level", "against")

    outcome: str
    model: str = ""
    term: str
    column: str
    level: str
    against: str = ""


@dataclass(frozen=True, kw_only=True)
class SubgroupSpreadRow(Estimate):
    """The standard deviation of the subgroups' true effects. `observed` includes their noise."""

    TABLE = "subgroup_spread"
    KEYS = ("outcome", "model", "term", "column")
    FIRST = ("estimate", "lower", "upper", "observed", "n_levels")

    outcome: str
    model: str = ""
    term: str
    column: str
    n_levels: int = 0


@dataclass(frozen=True, kw_only=True)
class TraitRow(Estimate):
    """The `SLOPE` of models' effects on a trait, or the mean effect of the models at a level.

    With `against`, that level's minus the other's. The interval allows for the models' scatter
    about the line or their level's mean, on `df` degrees of freedom; the observed one does not.
    """

    TABLE = "traits"
    KEYS = ("outcome", "term", "trait", "level", "against")

    outcome: str
    term: str
    trait: str
    level: str
    against: str = ""
    df: int = 0


@dataclass(frozen=True, kw_only=True)
class TraitEffectRow(Estimate):
    """A model's unpooled effect as it was set against a trait: on the cells that all have."""

    TABLE = "trait_effects"
    KEYS = ("outcome", "term", "trait", "model")

    outcome: str
    term: str
    trait: str
    model: str = ""


@dataclass(frozen=True, kw_only=True)
class TraitValueRow(Row):
    """A model's value of a trait. `number` is that of a numeric one, before any logarithm."""

    TABLE = "trait_values"

    trait: str
    model: str
    value: str
    number: float | None = None


@dataclass(frozen=True, kw_only=True)
class WordingRow(Estimate):
    """The effect with one template, or with the `POPULATION` of wordings like them.

    The population's observed interval takes these wordings as fixed.
    """

    TABLE = "wordings"
    KEYS = ("outcome", "model", "term", "template")

    outcome: str
    model: str = ""
    term: str
    template: str
    n_wordings: int = 1


@dataclass(frozen=True, kw_only=True)
class RatioRow(Estimate):
    """Treated over control: of the means (`ratio`), their `odds`, or the geometric means (`log`).

    `observed` is empty where a side's mean is at the end of the scale.
    """

    TABLE = "ratios"
    KEYS = ("outcome", "model", "term", "scale")

    outcome: str
    model: str = ""
    term: str
    scale: RatioScale


@dataclass(frozen=True, kw_only=True)
class DistributionRow(Estimate):
    """The share of a cell's trials that have just this grade, each item weighing the same."""

    TABLE = "distribution"
    KEYS = ("outcome", "model", "cell", "grade")

    outcome: str
    model: str = ""
    cell: str
    grade: float


@dataclass(frozen=True, kw_only=True)
class GradeRow(Estimate):
    """The effect on the share of trials that have this grade or a higher one."""

    TABLE = "grades"
    KEYS = ("outcome", "model", "term", "grade")

    outcome: str
    model: str = ""
    term: str
    grade: float


@dataclass(frozen=True, kw_only=True)
class PassRow(Estimate):
    """The chance that any (pass@k) or all (pass^k) of k repetitions pass."""

    TABLE = "passes"
    KEYS = ("outcome", "model", "cell", "metric", "k")

    outcome: str
    model: str = ""
    cell: str
    metric: Metric
    k: int


@dataclass(frozen=True, kw_only=True)
class PassEffectRow(Estimate):
    """The effect on a pass rate."""

    TABLE = "pass_effects"
    KEYS = ("outcome", "model", "term", "metric", "k")

    outcome: str
    model: str = ""
    term: str
    metric: Metric
    k: int


def pass_name(row: PassRow | PassEffectRow) -> str:
    """`pass@5` or `pass^5`."""
    return f"{row.metric[:-1]}{row.k}"


def ratio_format(row: RatioRow) -> NumberFormat:
    """Two decimals, and more for a small ratio or a narrow interval."""
    width = (row.upper or 1) - (row.lower or 0)
    return NumberFormat(digits=min(max(2, digits_for(row.estimate), digits_for(5 * width)), 5))
