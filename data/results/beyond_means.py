"""The tables of a regression, of statistics other than the mean, and of ratings from battles."""

import math
from dataclasses import dataclass, replace

from matchlift.data.display import Display
from matchlift.data.numbers import number, rough_percent
from matchlift.data.results.estimates import Estimate
from matchlift.data.rows import Row
from matchlift.data.statistics import title_of

INTERCEPT = "Intercept"
# The term of a statistic in a study that has no factor.
OVERALL = "overall"


def _as_factor(row: "CoefficientRow") -> str:
    """A coefficient of a logarithm, as its readers quote it."""
    if not row.multiplies or row.estimate is None or row.lower is None or row.upper is None:
        return ""
    if max(-row.lower, row.upper) > 10:
        return ""
    digits = 2 if row.upper - row.lower > 0.5 else 3
    value, low, high = (number(math.exp(x), digits) for x in (row.estimate, row.lower, row.upper))
    if row.multiplies == "odds":
        return f", an odds ratio of {value} [{low}, {high}]"
    change = (
        f"{rough_percent(abs(math.expm1(row.estimate)))} {'more' if row.estimate > 0 else 'less'}"
    )
    return f", which multiplies the {row.multiplies} by {value} [{low}, {high}]: {change}"


_COEFFICIENTS = Display(
    section="coefficients",
    title="Regression",
    name="coefficients-{outcome}",
    subject="the coefficient[ of {term}] for {outcome}",
    unit="coefficient",
    rank="lead",
    question="How does {outcome} depend on its predictors?",
    down=("group", "model"),
    where=lambda row: row.term != INTERCEPT,
    labels={"term": lambda row: row.term + (" (post-treatment)" if row.post_treatment else "")},
    nouns={"term": "term"},
    figure="fitted",
    setting="formula",
    aside=_as_factor,
    method="Each model's trials were fitted by maximum likelihood. The errors are robust to items "
    "or clusters (CR2), with Satterthwaite's degrees of freedom for each coefficient.",
    cite=("bell2002",),
)
_STATISTICS = Display(
    section="statistics",
    title="Statistics",
    name="statistic-{statistic}",
    subject="{statistic}[ with {term}]",
    unit="number",
    rank="lead",
    question="What is {statistic}?",
    ranked=True,
    where=lambda row: row.kind == "level",
    labels={"statistic": lambda row: title_of(row.statistic, row.baseline, macro=row.macro)},
    nouns={"term": "condition"},
    figure="statistic",
    setting="statistic",
    method="Each statistic was computed on a model's valid trials in a condition. Its error comes "
    "from resampling items or clusters, with the same resamples for every model and condition.",
    cite=("efron1979",),
)


@dataclass(frozen=True, kw_only=True)
class CoefficientRow(Estimate):
    """One term of `--formula`, on the scale of the family's link.

    `multiplies` says what exp(estimate) is a factor on, if anything: the `odds`, the `mean` or the
    `geometric mean`. `post_treatment` marks a term with a covariate that a factor may have changed.
    """

    TABLE = "coefficients"
    KEYS = ("outcome", "model", "term")
    DISPLAYS = (
        _COEFFICIENTS,
        replace(
            _COEFFICIENTS,
            name="intercept-{outcome}",
            rank="appendix",
            where=lambda row: row.term == INTERCEPT,
            figure="",
            aside=lambda _: "",
        ),
    )

    outcome: str
    model: str = ""
    term: str
    family: str
    multiplies: str = ""
    post_treatment: bool = False


@dataclass(frozen=True, kw_only=True)
class FittedRow(Row):
    """A model's own regression along one `predictor`, on the scale of the outcome's column.

    `line` names the levels of the categorical predictors. A row is a point of the curve, or with
    `observed` the mean of `n_trials` trials near that `x`.
    """

    TABLE = "fitted"

    outcome: str
    model: str
    predictor: str
    line: str
    x: float
    fitted: float | None = None
    lower: float | None = None
    upper: float | None = None
    observed: float | None = None
    n_trials: int = 0


@dataclass(frozen=True, kw_only=True)
class StatisticRow(Estimate):
    """A statistic of one model's trials. The `term` is a cell, a contrast of cells, or `overall`.

    `kind` is `level` for the statistic itself, and otherwise that of the contrast. A distance is
    from the `baseline`: the reference model, or the control cell. A `macro` F1 is a mean over
    classes.
    """

    TABLE = "statistics"
    KEYS = ("statistic", "model", "term")
    DISPLAYS = (
        _STATISTICS,
        replace(
            _STATISTICS,
            name="statistic-contrasts-{statistic}",
            subject="the change in {statistic}[ with {term}]",
            unit="coefficient",
            ranked=False,
            where=lambda row: row.kind not in ("level", "weighted"),
            nouns={},
            clear="{cause} {raised} {statistic}",
            unclear="{cause} had no detectable effect on {statistic}",
            figure="forest",
        ),
        replace(
            _STATISTICS,
            name="statistic-weighted-{statistic}",
            subject="the study's comparison[ {term}] of {statistic}",
            unit="coefficient",
            ranked=False,
            where=lambda row: row.kind == "weighted",
            nouns={"term": "comparison"},
            figure="forest",
        ),
    )

    statistic: str
    model: str = ""
    term: str
    kind: str
    baseline: str = ""
    macro: bool = False
    n_trials: int = 0


@dataclass(frozen=True, kw_only=True)
class StatisticPointRow(Row):
    """A point of the plot behind a statistic, in one model's cell.

    `x` and `y` are the false and true positive rates of an ROC curve; the confidence and accuracy
    of a bin; or a value and the share of trials that have it. A worded answer is in `answer`.
    """

    TABLE = "statistic_points"

    statistic: str
    model: str
    term: str
    x: float
    y: float
    answer: str = ""


@dataclass(frozen=True, kw_only=True)
class RatingRow(Estimate):
    """A Bradley–Terry rating, in log odds about a mean of zero.

    Where some models are joined to others by no chain of battles, each `part` has its own zero.
    """

    TABLE = "ratings"
    KEYS = ("model", "part")
    DISPLAYS = (
        Display(
            section="ratings",
            title="Ratings",
            name="ratings-{part}",
            subject="the rating[ in part {part}]",
            unit="number",
            rank="lead",
            question="Which models win their battles?",
            ranked=True,
            columns={"Won, tied, lost": lambda row: f"{row.wins:,}, {row.ties:,}, {row.losses:,}"},
            setting="pairwise",
            remark="Ratings are log odds about a mean of zero: a model that is 1 above another "
            "wins 73% of their battles.",
            method="Ratings are those of a Bradley–Terry model with a term for the side shown and "
            "a tie as half a win. Their errors are robust to prompts or clusters (CR2).",
            cite=("bradley1952", "bell2002"),
        ),
    )

    model: str = ""
    part: str = ""
    wins: int = 0
    ties: int = 0
    losses: int = 0


@dataclass(frozen=True, kw_only=True)
class WinChanceRow(Estimate):
    """The chance that `model` beats `other` with no advantage of side, a tie counting half."""

    TABLE = "win_chances"
    KEYS = ("model", "other", "part")
    DISPLAYS = (
        Display(
            section="ratings",
            name="",
            subject="the chance that a model beats another",
            unit="share",
            rank="export",
        ),
    )

    model: str = ""
    other: str = ""
    part: str = ""


@dataclass(frozen=True, kw_only=True)
class SideRow(Estimate):
    """What being shown on the left is worth in a battle, in log odds."""

    TABLE = "side_advantage"
    KEYS = ()
    DISPLAYS = (
        Display(
            section="ratings",
            name="side-advantage",
            subject="the log-odds advantage of the left side",
            unit="coefficient",
            down=(),
            figure="",
            setting="pairwise",
            aside=lambda row: (
                ": between equal models the left one wins "
                + rough_percent(1 / (1 + math.exp(-row.estimate)))
            ),
        ),
    )
