"""The declarations of further questions. Each is answered by a file of `analysis/questions`.

Where a study has no factor, their `term` is `mean`.
"""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.display import RAISED, UNDETECTED, Display, minus
from matchlift.data.numbers import exact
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
_PASS_NAME = {"metric": lambda row: f"{row.metric[:-1]}{row.k}"}
_ASSOCIATION = "This is an association among these models, not a cause."


@dataclass(frozen=True, kw_only=True)
class CurveRow(Estimate):
    """The unpooled mean at one level of a trend, on the slope's own items, and the `line` there.

    `dose` is the level as a number, before any logarithm. Where a straight line would leave the
    outcome's bounds, `line` is the logistic curve through the same means.
    """

    TABLE = "curves"
    KEYS = ("outcome", "model", "term", "level")
    FIRST = ("dose",)
    DISPLAYS = (
        Display(
            section="trends",
            title="Trends",
            name="trend-{outcome}-{term}",
            subject="{quantity}",
            rank="body",
            unit="mean",
            clear="",
            figure="curve",
            macro=("curve", "outcome", "term", "level", "model"),
            setting="trend",
            method="A slope is that of the least-squares line through the level means, each level "
            "weighing the same.",
        ),
    )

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
    DISPLAYS = (
        Display(
            section="attributes",
            title="Effects by kind of item",
            name="subgroup-{column}-{outcome}",
            subject="the difference in {effect} between kinds of {column}",
            unit="difference",
            down=("level",),
            across=("term",),
            where=lambda row: bool(row.against),
            clear="{effect} differs by {column}",
            unclear="{effect} does not clearly differ by {column}",
            labels=minus("level", "against"),
            nouns={"level": "pair"},
            macro=("subgroup", "outcome", "term", "column", "level", "against", "model"),
            setting="subgroup",
            method="Effects were also estimated among the items of each kind. Items were not "
            "assigned their kind, so a difference says where an effect is larger, and not why.",
        ),
        Display(
            section="attributes",
            name="subgroup-{column}-{outcome}-levels",
            subject="{effect} within each {column}",
            rank="body",
            down=("level",),
            where=lambda row: not row.against,
            clear=RAISED,
            unclear=UNDETECTED,
            nouns={"level": "subgroup"},
            setting="subgroup",
        ),
    )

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
    DISPLAYS = (
        Display(
            section="attributes",
            name="subgroup-{column}-{outcome}-spread",
            subject="the standard deviation of {effect} over kinds of {column}",
            rank="body",
            unit="spread",
            down=(),
            figure="",
        ),
    )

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
    DISPLAYS = (
        Display(
            section="traits",
            title="Traits of the models",
            name="trait-{trait}-{outcome}",
            subject="the slope on {trait} of {effect}",
            unit="difference",
            down=(),
            where=lambda row: row.level == SLOPE,
            clear="among these models, {effect} {rises} with {trait}",
            unclear="among these models, {effect} does not clearly change with {trait}",
            figure="trait",
            macro=("trait", *KEYS),
            setting="trait",
            remark=f"The slope is for one unit of {{trait}}. {_ASSOCIATION}",
            method="Each model's unpooled estimate was regressed on its trait by least squares, "
            "with intervals that allow for the choice of items and for the models' scatter.",
        ),
        Display(
            section="traits",
            name="trait-{trait}-{outcome}-differences",
            subject="the difference in {effect} between the models of each {trait}",
            unit="difference",
            down=("level",),
            across=("term",),
            where=lambda row: bool(row.against),
            clear="among these models, {effect} differs by {trait}",
            unclear="among these models, {effect} does not clearly differ by {trait}",
            labels=minus("level", "against"),
            nouns={"level": "pair"},
            setting="trait",
            remark=_ASSOCIATION,
        ),
        Display(
            section="traits",
            name="trait-{trait}-{outcome}",
            subject="{effect}, averaged over the models of each {trait}",
            rank="body",
            down=("level",),
            where=lambda row: row.level != SLOPE and not row.against,
            clear="",
            nouns={"level": "value"},
            columns={"Models": lambda row: f"{row.n_models:,}"},
            setting="trait",
        ),
    )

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
    DISPLAYS = (
        Display(
            section="wordings",
            title="Wordings",
            name="wordings-{outcome}",
            subject="{effect}",
            rank="appendix",
            down=("template",),
            clear="",
            labels={
                "template": lambda row: row.template.replace(POPULATION, "Wordings like these")
            },
            nouns={"template": "wording"},
            macro=("wording", "outcome", "term", "template", "model"),
            method="Intervals take the wordings that were used as fixed, except that for "
            "“wordings like these”, which takes them as a random sample of the ways to say the "
            "same thing.",
        ),
        Display(
            section="wordings",
            name="wordings-{outcome}",
            subject="{effect}",
            rank="check",
            where=lambda row: row.template == POPULATION,
            clear=f"allowing for other wordings, {RAISED}",
            unclear="{effect} is shown only for the wordings that were used",
        ),
    )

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
    DISPLAYS = (
        Display(
            section="ratios",
            title="Ratios",
            name="ratios-{outcome}-{scale}",
            subject="the {scale} of {outcome}[ for {term}]",
            rank="body",
            unit="ratio",
            labels={"scale": lambda row: RATIO_NAMES[row.scale]},
            macro=("ratio", "outcome", "scale", "term", "model"),
            setting="scale",
            method="A ratio is the treated side over the control, and was estimated on the log "
            "scale. An odds ratio is marginal, not conditional on the item.",
        ),
    )

    outcome: str
    model: str = ""
    term: str
    scale: RatioScale


@dataclass(frozen=True, kw_only=True)
class DistributionRow(Estimate):
    """The share of a cell's trials that have just this grade, each item weighing the same."""

    TABLE = "distribution"
    KEYS = ("outcome", "model", "cell", "grade")
    DISPLAYS = (
        Display(
            section="grades",
            title="Grades",
            name="distribution-{outcome}",
            subject="the share of trials at each grade of {outcome}",
            rank="body",
            unit="share",
            down=("cell",),
            clear="",
            figure="shares",
            macro=("distribution", "outcome", "grade", "cell", "model"),
            setting="grades",
        ),
    )

    outcome: str
    model: str = ""
    cell: str
    grade: float


@dataclass(frozen=True, kw_only=True)
class GradeRow(Estimate):
    """The effect on the share of trials that have this grade or a higher one."""

    TABLE = "grades"
    KEYS = ("outcome", "model", "term", "grade")
    DISPLAYS = (
        Display(
            section="grades",
            name="grades-{outcome}",
            subject="the effect of {cause} on reaching each grade of {outcome}",
            rank="body",
            unit="points",
            down=("grade",),
            clear="{cause} {raised} the share of trials that reach a grade of {outcome}",
            unclear="{cause} had no detectable effect on reaching any grade of {outcome}",
            labels={"grade": lambda row: f"≥ {exact(row.grade)}"},
            macro=("grade", "outcome", "grade", "term", "model"),
            setting="grades",
            method="Reaching a grade was analysed as a yes-or-no outcome, so nothing assumes that "
            "grades are evenly spaced, or that the effect is alike at each.",
        ),
    )

    outcome: str
    model: str = ""
    term: str
    grade: float


@dataclass(frozen=True, kw_only=True)
class PassRow(Estimate):
    """The chance that any (pass@k) or all (pass^k) of k repetitions pass."""

    TABLE = "passes"
    KEYS = ("outcome", "model", "cell", "metric", "k")
    DISPLAYS = (
        Display(
            section="passes",
            title="Pass rates",
            name="passes-{outcome}",
            subject="the pass rate of {outcome}[ under {cell}]",
            rank="body",
            unit="share",
            down=("metric",),
            across=("cell",),
            where=lambda row: (row.metric, row.k) != ("pass^k", 1),
            labels=_PASS_NAME,
            nouns={"metric": "measure"},
            macro=("pass", "outcome", "metric", "k", "cell", "model"),
            setting="pass_k",
            method="pass@k is the chance that at least one of k repetitions of an item passes, "
            "and pass^k that all k do. With c passes among n valid repetitions, their unbiased "
            "estimates 1 − C(n − c, k) / C(n, k) and C(c, k) / C(n, k) were averaged over items.",
        ),
    )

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
    DISPLAYS = (
        Display(
            section="passes",
            name="pass-effects-{outcome}",
            subject="the effect of {cause} on the pass rate of {outcome}",
            rank="body",
            unit="points",
            down=("metric",),
            across=("term",),
            where=lambda row: (row.metric, row.k) != ("pass^k", 1),
            clear="{cause} {raised} the pass rate of {outcome}",
            unclear="{cause} had no detectable effect on the pass rate of {outcome}",
            labels=_PASS_NAME,
            nouns={"metric": "measure"},
            macro=("pass-effect", "outcome", "metric", "k", "term", "model"),
            setting="pass_k",
        ),
    )

    outcome: str
    model: str = ""
    term: str
    metric: Metric
    k: int
