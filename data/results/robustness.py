"""The rows that `--robust` writes."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.display import Display
from matchlift.data.numbers import Interval
from matchlift.data.results.estimates import Estimate
from matchlift.data.rows import Row

type Analysis = Literal[
    "default",
    "unpooled",
    "trial-level",
    "wider-priors",
    "narrower-priors",
    "worst-case",
    "leave-one-out",
    "wordings",
    "uncorrected",
]
type Conclusion = Literal["", "positive", "negative", "practically zero", "undecided"]
type State = Literal["", "agrees", "overturns", "inconclusive", "failed"]

LABELS: dict[Analysis, str] = {
    "default": "Default",
    "unpooled": "Unpooled",
    "trial-level": "Trial-level model",
    "wider-priors": "Wider priors",
    "narrower-priors": "Narrower priors",
    "worst-case": "Worst case",
    "leave-one-out": "Leaving one out",
    "wordings": "Over wordings",
    "uncorrected": "Without labels",
}


@dataclass(frozen=True, kw_only=True)
class RobustnessRow(Estimate):
    """One effect under one analysis.

    `conclusion` is what its interval supports. `state` sets that against the default's: it
    `overturns` a conclusion that it does not reach, or an interval that it does not meet. An
    analysis of a sample of the items that merely falls short is `inconclusive`. One whose fit
    `failed` has no estimate. `note` says what was done.
    """

    TABLE = "robustness"
    KEYS = ("outcome", "model", "term", "analysis")
    FIRST = ("estimate", "lower", "upper", "observed", "conclusion", "state", "note")
    DISPLAYS = (
        Display(
            section="robustness",
            name="robustness-{outcome}",
            subject="{effect}",
            rank="body",
            down=("analysis",),
            clear="",
            labels={"analysis": lambda row: LABELS[row.analysis]},
            columns={"Against the default": lambda row: row.state},
            macro=("robust", "outcome", "term", "analysis", "model"),
            setting="robust",
        ),
    )

    outcome: str
    model: str = ""
    term: str
    analysis: Analysis
    conclusion: Conclusion = ""
    state: State = ""
    note: str = ""


@dataclass(frozen=True, kw_only=True)
class TrialFitRow(Row):
    """One fit of the trial-level model. `terms` are its normal terms; `sampled` says that it used a
    seeded sample of the items."""

    TABLE = "trial_fits"

    outcome: str
    family: str
    terms: str
    n_trials: int
    n_items: int
    sampled: bool
    rhat: float | None
    ess: float | None
    divergences: int
    draws: int
    passed: bool


@dataclass(frozen=True, kw_only=True)
class PredictiveRow(Row):
    """A share as it was `observed`, and in data simulated from the prior or the posterior.

    The share is of `trials` by their value, or of `pairs` of a model and an item by their mean,
    that fall from `start` to `end`.
    """

    TABLE = "predictive"

    outcome: str
    source: Literal["prior", "posterior"]
    of: Literal["trials", "pairs"]
    start: float
    end: float
    estimate: float
    lower: float
    upper: float
    observed: float

    @property
    def seen(self) -> Interval:
        """The observed share, which has no interval."""
        return Interval(self.observed, None, None)
