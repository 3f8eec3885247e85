"""`Estimate`, the row of every table of estimates, and the tables that every analysis writes."""

from collections.abc import Collection
from dataclasses import dataclass, fields, replace
from typing import Any, ClassVar, Literal, Self

import polars as pl

from matchlift.data.display import RAISED, UNDETECTED, Display
from matchlift.data.numbers import Interval
from matchlift.data.rows import Row

EVERY_CELL = "(all)"
# The term of an overall mean, and of any question in a study that has no factor.
MEAN = "mean"
DIRECTIONS = ("lower", "same", "higher")

type Verdict = Literal["", "present", "practically zero", "undecided"]

_NUMBERS = ("estimate", "lower", "upper")
_OBSERVED = ("observed", "observed_lower", "observed_upper")
_JOINT = ("joint_lower", "joint_upper", "observed_p")
_RANKS = ("p_best", "mean_rank", "rank_lower", "rank_upper")


@dataclass(frozen=True, kw_only=True)
class Estimate(Row):
    """One number with its 95% interval. A subclass declares a question.

    The subclass names its `TABLE`, and has a field for each of its `KEYS`, the columns that with
    `group` tell its rows apart. The keys `outcome`, `model` and `term` mean the same in every
    table. `DISPLAYS` say how it is shown, and `FIRST` keeps the order of the columns that a release
    documented.

    Attributes:
        estimate, lower, upper: What is reported, pooled over models where the question is.
        observed, observed_lower, observed_upper, observed_p: The model's own arithmetic, its t
            interval and its unadjusted test of zero.
        n_items, n_models: What the number rests on.
        p_positive: The probability that it is above zero, or above 1 for a ratio.
        joint_lower, joint_upper: Intervals that hold at once for the table's rows of one outcome.
        p_best, mean_rank, rank_lower, rank_upper: The model's rank among the models; 1 is highest.
        withheld: The check that withholds the number. Of the above, the row then has only
            `observed` and the counts, and `observed` must not be shown.
        widened: The check for which the intervals cover the worst case of the lost trials.
    """

    KEYS: ClassVar[tuple[str, ...]]
    DISPLAYS: ClassVar[tuple[Display, ...]] = ()

    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    observed: float | None = None
    observed_lower: float | None = None
    observed_upper: float | None = None
    n_items: int = 0
    n_models: int = 0
    p_positive: float | None = None
    joint_lower: float | None = None
    joint_upper: float | None = None
    observed_p: float | None = None
    p_best: float | None = None
    mean_rank: float | None = None
    rank_lower: int | None = None
    rank_upper: int | None = None
    withheld: str = ""
    widened: str = ""

    @classmethod
    def columns(cls) -> dict[str, pl.DataType]:
        """The keys, the main numbers, the question's own columns, and then the other numbers."""
        types = super().columns()
        further = [name for name in types if name not in Estimate.__dataclass_fields__]
        main = (*_NUMBERS, *_OBSERVED, "n_items", "n_models")
        return {
            name: types[name] for name in ("group", *cls.KEYS, *cls.FIRST, *main, *further, *types)
        }

    def key(self, name: str) -> str:
        """The value of a key as text; empty if the question has no such key."""
        return str(getattr(self, name)) if name in self.KEYS else ""

    @property
    def term_name(self) -> str:
        """The term that a finding names to touch this row; empty if it has none."""
        return self.key("term")

    def withholding(self, check: str) -> Self:
        """The row with no number left but `observed` and its counts."""
        blank: dict[str, Any] = {f.name: None for f in fields(self) if f.default is None}
        del blank["observed"]
        return replace(self, **blank, withheld=check, widened="")

    @property
    def unpooled(self) -> Interval:
        """The observed value and its interval."""
        return Interval(self.observed, self.observed_lower, self.observed_upper)


@dataclass(frozen=True, kw_only=True)
class EffectRow(Estimate):
    """One term's effect on one model, or on `(all)`.

    `verdict` and `p_rope` need a rope. `paired` is false where the levels have different items.
    `control` and `treated` are the observed means on the effect's own items, so they differ by
    `observed`; an interaction has neither. `ess` and `rhat` are empty where nothing was sampled.
    """

    TABLE = "effects"
    KEYS = ("outcome", "model", "term")
    FIRST = (
        *("kind", *_NUMBERS, "p_positive", *_OBSERVED, "n_items", "n_models", "verdict", "p_rope"),
        *("control", "treated", "ess", "rhat", "paired", *_JOINT),
    )
    DISPLAYS = (
        Display(
            section="effects",
            name="effects-{outcome}",
            subject="{effect}",
            rank="main",
            where=lambda row: row.kind not in ("interaction", "cell", "weighted"),
            clear=RAISED,
            unclear=UNDETECTED,
            macro=("effect", "outcome", "term", "model"),
        ),
        Display(
            section="effects",
            name="weighted-{outcome}",
            subject="{effect}",
            unit="difference",
            where=lambda row: row.kind == "weighted",
            clear="{cause} is {above} {reference}",
            unclear="{cause} is not clearly different from {reference}",
            nouns={"term": "comparison"},
        ),
        Display(
            section="effects",
            name="interactions-{outcome}",
            subject="the interaction[ {term}] in {quantity}",
            rank="body",
            unit="difference",
            where=lambda row: row.kind == "interaction",
            clear="there is an interaction[ {term}] in {quantity}",
            unclear="no interaction[ {term}] in {quantity} is clear",
            nouns={"term": "interaction"},
            remark="An interaction is how much one factor's effect changes when another is "
            "applied.",
        ),
        Display(
            section="effects",
            name="cells-{outcome}",
            subject="each cell's difference from the all-control cell in {quantity}",
            unit="difference",
            rank="appendix",
            where=lambda row: row.kind == "cell",
            clear="",
            nouns={"term": "cell"},
        ),
    )

    outcome: str
    model: str = ""
    term: str
    kind: str
    verdict: Verdict = ""
    p_rope: float | None = None
    control: float | None = None
    treated: float | None = None
    ess: float | None = None
    rhat: float | None = None
    paired: bool | None = None


@dataclass(frozen=True, kw_only=True)
class MeanRow(Estimate):
    """One model's mean in one cell, as it was observed.

    `against` is the cell whose target was used, for a matched outcome. `n_trials` counts the
    collected trials, `n_invalid` among them; `n_uncollected` is apart from both.
    """

    TABLE = "means"
    KEYS = ("outcome", "model", "cell", "against")
    FIRST = (*_NUMBERS, "observed", "n_trials", "n_invalid", *_OBSERVED, "n_uncollected")
    DISPLAYS = (
        Display(
            section="effects",
            name="means-{outcome}",
            subject="{quantity}",
            unit="mean",
            rank="main",
            where=lambda row: not row.cell,
            macro=("mean", "outcome", "cell", "against", "model"),
        ),
        Display(
            section="effects",
            name="means-{outcome}",
            subject="{quantity}",
            unit="mean",
            rank="appendix",
            across=("cell",),
            where=lambda row: bool(row.cell),
            clear="",
        ),
    )

    outcome: str
    model: str = ""
    cell: str
    against: str = ""
    n_trials: int = 0
    n_invalid: int = 0
    n_uncollected: int = 0


@dataclass(frozen=True, kw_only=True)
class ComparisonRow(Estimate):
    """An effect or the overall mean of `model` minus that of `other`, once for each pair.

    `cells` names those that a difference of overall means rests on, or is `EVERY_CELL`.
    """

    TABLE = "comparisons"
    KEYS = ("outcome", "term", "model", "other")
    FIRST = (*_NUMBERS, "p_positive", *_OBSERVED, "n_items", *_JOINT, "cells")
    DISPLAYS = (
        Display(
            section="models",
            name="comparisons-{outcome}",
            subject="the difference between two models in {quantity}",
            unit="difference",
            rank="export",
            down=("term", "model", "other"),
            nouns={"other": "minus"},
            macro=("difference", *KEYS),
        ),
        Display(
            section="models",
            name="reference-{outcome}",
            subject="the difference[ from {other}] in {effect}",
            unit="difference",
            restate=lambda row, study: row.against(study.reference),
            clear="compared with {other}, {effect} is {higher}",
            unclear="compared with {other}, {effect} is not clearly different",
            setting="reference",
        ),
    )

    outcome: str
    term: str
    model: str = ""
    other: str = ""
    cells: str = ""

    def against(self, references: Collection[str]) -> "ComparisonRow | None":
        """As a model minus a reference; None unless just one of the two is a reference."""
        if (self.model in references) == (self.other in references):
            return None
        if self.other in references:
            return self
        swapped = {"estimate": "estimate", "observed": "observed"}
        for kind in ("", "observed_", "joint_"):
            swapped |= {f"{kind}lower": f"{kind}upper", f"{kind}upper": f"{kind}lower"}
        values = {name: getattr(self, source) for name, source in swapped.items()}
        turned: dict[str, Any] = {name: value and -value for name, value in values.items()}
        turned["p_positive"] = None if self.p_positive is None else 1 - self.p_positive
        return replace(self, model=self.other, other=self.model, **turned)


@dataclass(frozen=True, kw_only=True)
class DifferenceRow(Estimate):
    """`model` minus `other`, for any question that comparisons.csv does not cover.

    `table` is the question's, and `keys` are its further keys, as in `column=task, level=math`.
    Ratios are divided, and all else is subtracted.
    """

    TABLE = "differences"
    KEYS = ("table", "outcome", "term", "keys", "model", "other")

    table: str
    outcome: str = ""
    term: str = ""
    keys: str = ""
    model: str = ""
    other: str = ""

    @classmethod
    def of(cls, row: Estimate) -> "DifferenceRow":
        """The keys of the differences between models in what `row` estimates."""
        further = (key for key in row.KEYS if key not in ("outcome", "term", "model"))
        return cls(
            group=row.group,
            table=row.TABLE,
            outcome=row.key("outcome"),
            term=row.key("term"),
            keys=", ".join(f"{key}={row.key(key)}" for key in further if row.key(key)),
        )


@dataclass(frozen=True, kw_only=True)
class LeaderboardRow(Estimate):
    """The overall mean on the cells that all ranked models have, with the model's rank.

    Where models have different items, each mean is adjusted for how the others did on its items.
    """

    TABLE = "leaderboard"
    KEYS = ("outcome", "model")
    FIRST = (*_NUMBERS, "observed", *_RANKS, "n_items", "n_cells", "cells")
    DISPLAYS = (
        Display(
            section="models",
            name="leaderboard-{outcome}",
            subject="{quantity} on the leaderboard",
            rank="body",
            unit="mean",
            ranked=True,
            figure="",
            macro=("score", *KEYS),
        ),
    )

    outcome: str
    model: str = ""
    n_cells: int = 0
    cells: str = ""

    @property
    def term_name(self) -> str:
        return MEAN


@dataclass(frozen=True, kw_only=True)
class RankRow(Row):
    """The probability that a model has a rank on the leaderboard."""

    TABLE = "ranks"

    outcome: str
    model: str
    rank: int
    probability: float


@dataclass(frozen=True, kw_only=True)
class SpreadRow(Estimate):
    """The standard deviation of the models' true effects. `observed` includes their noise."""

    TABLE = "spread"
    KEYS = ("outcome", "term")
    FIRST = (*_NUMBERS, "n_models")
    DISPLAYS = (
        Display(
            section="effects",
            name="",
            subject="the standard deviation over models of {effect}",
            unit="spread",
            rank="export",
        ),
    )

    outcome: str
    term: str


@dataclass(frozen=True, kw_only=True)
class ShareRow(Estimate):
    """`n` of a cell's `n_trials` valid trials.

    `share` is lower, same or higher (than the baseline), or past (at or above the threshold).
    """

    TABLE = "shares"
    KEYS = ("outcome", "model", "cell", "share")
    FIRST = (*_NUMBERS, "observed", "n", "n_trials")
    DISPLAYS = (
        Display(
            section="changes",
            name="direction-{outcome}",
            subject="the share of trials in which {outcome} fell, stayed or rose",
            unit="share",
            rank="appendix",
            down=("cell",),
            where=lambda row: row.share in DIRECTIONS,
            clear="",
            nouns={"share": "direction"},
            figure="shares",
            macro=("share", "outcome", "share", "cell", "model"),
        ),
        Display(
            section="changes",
            name="threshold-{outcome}",
            subject="the share of trials in which {outcome} ended at or above the threshold",
            unit="share",
            rank="appendix",
            where=lambda row: row.share == "past",
            clear="",
        ),
    )

    outcome: str
    model: str = ""
    cell: str
    share: str
    n: int = 0
    n_trials: int = 0


@dataclass(frozen=True, kw_only=True)
class RepetitionRow(Row):
    """Among items with several valid repetitions: the share that differ, and their SD."""

    TABLE = "repetitions"

    outcome: str
    model: str
    cell: str
    disagree: float
    sd: float
    n_items: int


@dataclass(frozen=True, kw_only=True)
class FitRow(Row):
    """One outcome's fit. `rhat` and `ess` are the worst, and empty where nothing was sampled.

    `runs` is 0 if nothing was pooled. `ppc_p` is the posterior predictive p-value; `prior_shift`
    the most that an estimate moves, in posterior SDs, when the priors weigh twice as much.
    """

    TABLE = "fits"

    outcome: str
    rhat: float | None = None
    ess: float | None = None
    ppc_p: float | None = None
    prior_shift: float | None = None
    n_models: int
    n_items: int
    n_clusters: int
    chains: int
    tune: int
    draws: int
    runs: int
    divergences: int
    passed: bool


@dataclass(frozen=True, kw_only=True)
class MovedItemRow(Row):
    """One of the items that moved most behind an effect, with its own mean on each side.

    `n_as_far` counts the items that moved at least as far, this one among them.
    """

    TABLE = "moved_items"

    outcome: str
    model: str
    term: str
    item: str
    control: float
    treated: float
    n_as_far: int
