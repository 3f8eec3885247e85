"""The rows of the tables that answer further questions: doses, subgroups, traits and wordings.

Where a study has no factor, their `term` is `mean`.
"""

from dataclasses import dataclass

from matchlift.data.numbers import Interval
from matchlift.data.rows import Row

MEAN = "mean"
SLOPE = "slope"
POPULATION = "(population)"


@dataclass(frozen=True, kw_only=True)
class Answered(Row):
    """An estimate, with the unpooled one beside it."""

    outcome: str
    term: str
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
        """The observed value and its interval."""
        return Interval(self.observed, self.observed_lower, self.observed_upper)


@dataclass(frozen=True, kw_only=True)
class CurveRow(Answered):
    """The unpooled mean at one level of a trend, on the slope's own items, and the `line` there.

    `dose` is the level as a number, before any logarithm.
    """

    TABLE = "curves"
    FIRST = ("outcome", "model", "term", "level", "dose")

    model: str
    level: str
    dose: float
    line: float


@dataclass(frozen=True, kw_only=True)
class SubgroupRow(Answered):
    """With no `against`, the effect among items of a level; with one, that minus the other's."""

    TABLE = "subgroups"
    FIRST = ("outcome", "model", "term", "column", "level", "against")

    model: str
    column: str
    level: str
    against: str = ""


@dataclass(frozen=True, kw_only=True)
class SubgroupSpreadRow(Row):
    """The standard deviation of the subgroups' true effects. `observed` includes their noise."""

    TABLE = "subgroup_spread"

    outcome: str
    model: str
    term: str
    column: str
    estimate: float
    lower: float
    upper: float
    observed: float
    n_levels: int


@dataclass(frozen=True, kw_only=True)
class TraitRow(Answered):
    """The `SLOPE` of models' effects on a trait, or the mean effect of the models at a level.

    With `against`, that level's minus the other's. The interval allows for the models' scatter
    about the line or their level's mean, on `df` degrees of freedom; the observed one does not.
    """

    TABLE = "traits"
    FIRST = ("outcome", "term", "trait", "level", "against")

    trait: str
    level: str
    against: str = ""
    df: int = 0


@dataclass(frozen=True, kw_only=True)
class TraitEffectRow(Answered):
    """A model's unpooled effect as it was set against a trait: on the cells that all have."""

    TABLE = "trait_effects"
    FIRST = ("outcome", "term", "trait", "model")

    trait: str
    model: str


@dataclass(frozen=True, kw_only=True)
class TraitValueRow(Row):
    """A model's value of a trait. `number` is that of a numeric one, before any logarithm."""

    TABLE = "trait_values"

    trait: str
    model: str
    value: str
    number: float | None = None


@dataclass(frozen=True, kw_only=True)
class WordingRow(Answered):
    """The effect with one template, or with the `POPULATION` of wordings like them.

    The population's observed interval takes these wordings as fixed.
    """

    TABLE = "wordings"
    FIRST = ("outcome", "model", "term", "template")

    model: str
    template: str
    n_wordings: int = 1
