"""The rows of the tables that the analysis of reasoning trails writes."""

from dataclasses import dataclass

from matchlift.data.display import Display
from matchlift.data.results.estimates import Estimate
from matchlift.data.rows import Row

# The `outcome` of a finding that bears on the trails and on no effect of the decision.
TRAILS = "(trails)"

ONLY_PROMPTED = "only when prompted"
NEVER = "not even when prompted"
NO_CHANGE = "appears and changes nothing"
WAYS = (ONLY_PROMPTED, NEVER, NO_CHANGE)

_PARTS = {"effect": "Effect", "adjusted": "With the tag held fixed", "shrinkage": "Difference"}


@dataclass(frozen=True, kw_only=True)
class TagRow(Row):
    """Of `n_trials` collected, `n_trails` have reasoning. The rates themselves are in `means`."""

    TABLE = "tags"

    tag: str
    model: str
    cell: str
    n_trials: int
    n_trails: int
    n_tagged: int


@dataclass(frozen=True, kw_only=True)
class ValidationRow(Estimate):
    """A tag's precision, recall or prevalence (corrected for its errors): the `measure`.

    The counts are the trails that the tag marks or not, those of each that were labelled, and those
    labelled yes.
    """

    TABLE = "validation"
    KEYS = ("tag", "measure")
    FIRST = (
        "estimate",
        "lower",
        "upper",
        "observed",
        "n_tagged",
        "n_untagged",
        "labelled_tagged",
        "labelled_untagged",
        "yes_tagged",
        "yes_untagged",
        "n_model_labelled",
    )

    tag: str
    measure: str
    n_tagged: int
    n_untagged: int
    labelled_tagged: int
    labelled_untagged: int
    yes_tagged: int
    yes_untagged: int
    n_model_labelled: int = 0


@dataclass(frozen=True, kw_only=True)
class ShrinkageRow(Estimate):
    """How much of an effect goes with a tag.

    `quantity` is effect, adjusted (with the tag held fixed), shrinkage (their difference) or share
    (shrinkage over effect). `reason` says why an estimate is empty.
    """

    TABLE = "shrinkage"
    KEYS = ("outcome", "tag", "model", "term", "quantity")
    FIRST = ("estimate", "lower", "upper", "n_items", "n_models", "reason")
    DISPLAYS = (
        Display(
            section="trails",
            name="shrinkage-{outcome}",
            subject="{effect}, before and after a tag is held fixed",
            unit="difference",
            rank="appendix",
            down=("tag", "term"),
            where=lambda row: row.quantity in _PARTS,
            clear="",
            labels={"quantity": lambda row: _PARTS[row.quantity]},
            nouns={"quantity": "part"},
            method="Each effect was estimated again, among trials with reasoning, with a tag in "
            "the regression. The difference is the part of the effect that goes with the tag. "
            "Trails were not assigned their tags, so it does not show that the reasoning caused "
            "the decision.",
        ),
        Display(
            section="trails",
            name="shrinkage-{outcome}-shares",
            subject="the share of {effect} that goes with the tag[ {tag}]",
            unit="share",
            rank="appendix",
            down=("tag", "term"),
            where=lambda row: row.quantity == "share",
            remark="This is an association.",
            figure="",
        ),
    )

    outcome: str
    tag: str
    model: str = ""
    term: str
    quantity: str
    reason: str = ""


@dataclass(frozen=True, kw_only=True)
class FailureRow(Row):
    """Whether a model fails in one of the `WAYS`.

    `answer` is yes, no or undecided. `reason` says why a probability is empty or only a bound.
    """

    TABLE = "failures"

    model: str
    way: str
    probability: float | None = None
    answer: str
    reason: str = ""
    tag: str
    outcome: str
    term: str
    rope: float | None = None


@dataclass(frozen=True, kw_only=True)
class FailureEvidenceRow(Estimate):
    """What a model's failures are judged from.

    `quantity` is unprompted or prompted (tag rates), effect (the prompt's, on the outcome) or
    association (tagged minus untagged trails of the same item).
    """

    TABLE = "failure_evidence"
    KEYS = ("model", "quantity")

    model: str = ""
    quantity: str


@dataclass(frozen=True, kw_only=True)
class CodeRow(Estimate):
    """The weighted share of trails with a code."""

    TABLE = "codes"
    KEYS = ("code", "model")
    FIRST = ("labels", "estimate", "lower", "upper", "n_coded", "n_with")
    DISPLAYS = (
        Display(
            section="trails",
            name="codes",
            subject="the weighted share of coded trails that have each model-labelled code",
            unit="share",
            rank="appendix",
            down=("code",),
            clear="",
        ),
    )

    code: str
    model: str = ""
    labels: str
    n_coded: int = 0
    n_with: int = 0


@dataclass(frozen=True, kw_only=True)
class CodeOutcomeRow(Estimate):
    """The outcome with a code minus that without it, within model and cell.

    `adjusted` is the same from one regression on all the codes.
    """

    TABLE = "code_outcomes"
    KEYS = ("outcome", "code")
    FIRST = (
        "labels",
        "estimate",
        "lower",
        "upper",
        "n_with",
        "n_without",
        "n_items",
        "adjusted",
        "adjusted_lower",
        "adjusted_upper",
    )
    DISPLAYS = (
        Display(
            section="trails",
            name="code-outcomes-{outcome}",
            subject="the difference in {outcome} between trails with and without each "
            "model-labelled code, within model and cell",
            unit="difference",
            rank="appendix",
            down=("code",),
            clear="",
            method="Differences between trails with and without a code are associations, and not "
            "effects of the reasoning. code_outcomes.csv also has each with the other codes held "
            "fixed.",
        ),
    )

    outcome: str
    code: str
    labels: str
    n_with: int
    n_without: int
    adjusted: float | None = None
    adjusted_lower: float | None = None
    adjusted_upper: float | None = None


@dataclass(frozen=True, kw_only=True)
class AgreementRow(Row):
    """Krippendorff's alpha for a code or an exclusive group (`kind`), over the whole sample."""

    TABLE = "agreement"

    code: str
    kind: str
    labels: str
    alpha: float | None = None
    lower: float | None = None
    upper: float | None = None
    n_trails: int


@dataclass(frozen=True, kw_only=True)
class CoderRow(Row):
    """One coder's answers, its weight in the vote, and how often it went with the vote."""

    TABLE = "coders"

    coder: str
    weight: float
    with_vote: float | None = None
    cost: float | None = None
    n_asked: int
    n_valid: int
    n_uncollected: int


@dataclass(frozen=True, kw_only=True)
class QuoteRow(Row):
    """A tagged trail at a `quantile` of the outcome, among a model's `n_tagged`."""

    TABLE = "quotes"

    tag: str
    model: str
    cell: str
    item: str
    outcome: str
    text: str
    value: float | None = None
    quantile: float
    n_tagged: int
