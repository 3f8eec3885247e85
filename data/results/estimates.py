"""The rows of the tables that estimation writes."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.numbers import Interval
from matchlift.data.rows import Row

EVERY_CELL = "(all)"
DIRECTIONS = ("lower", "same", "higher")

type Verdict = Literal["", "present", "practically zero", "undecided"]


@dataclass(frozen=True, kw_only=True)
class EffectRow(Row):
    """One term's effect on one model, or on `(all)`.

    `verdict` and `p_rope` need a rope. `paired` is false where the levels have different items.
    `control` and `treated` are the two posterior means whose difference is the effect; an
    interaction has neither. The joint intervals of one outcome hold all at once, and `observed_p`
    is the unpooled test of zero, unadjusted.
    """

    TABLE = "effects"

    outcome: str
    model: str
    term: str
    kind: str
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_positive: float | None = None
    observed: float | None = None
    observed_lower: float | None = None
    observed_upper: float | None = None
    n_items: int = 0
    n_models: int = 0
    verdict: Verdict = ""
    p_rope: float | None = None
    control: float | None = None
    treated: float | None = None
    ess: float | None = None
    rhat: float | None = None
    paired: bool | None = None
    joint_lower: float | None = None
    joint_upper: float | None = None
    observed_p: float | None = None

    @property
    def unpooled(self) -> Interval:
        """The observed value and its interval."""
        return Interval(self.observed, self.observed_lower, self.observed_upper)


@dataclass(frozen=True, kw_only=True)
class MeanRow(Row):
    """One model's mean in one cell.

    `against` is the cell whose target was used, for a matched outcome. `n_trials` counts the
    collected trials, `n_invalid` among them; `n_uncollected` is apart from both.
    """

    TABLE = "means"

    outcome: str
    model: str
    cell: str
    against: str = ""
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    observed: float | None = None
    n_trials: int = 0
    n_invalid: int = 0
    observed_lower: float | None = None
    observed_upper: float | None = None
    n_uncollected: int = 0
    n_items: int = 0
    n_models: int = 0

    @property
    def unpooled(self) -> Interval:
        """The observed value and its interval."""
        return Interval(self.observed, self.observed_lower, self.observed_upper)


@dataclass(frozen=True, kw_only=True)
class ComparisonRow(Row):
    """`model` minus `other`, once for each pair.

    `cells` names those that a difference of overall means rests on, or is `EVERY_CELL`.
    """

    TABLE = "comparisons"

    outcome: str
    term: str
    model: str
    other: str
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    p_positive: float | None = None
    observed: float | None = None
    observed_lower: float | None = None
    observed_upper: float | None = None
    n_items: int = 0
    joint_lower: float | None = None
    joint_upper: float | None = None
    observed_p: float | None = None
    cells: str = ""

    @property
    def unpooled(self) -> Interval:
        """The observed value and its interval."""
        return Interval(self.observed, self.observed_lower, self.observed_upper)


@dataclass(frozen=True, kw_only=True)
class LeaderboardRow(Row):
    """The overall mean on the cells and items that all ranked models have; rank 1 is highest."""

    TABLE = "leaderboard"

    outcome: str
    model: str
    estimate: float
    lower: float
    upper: float
    observed: float
    p_best: float
    mean_rank: float
    rank_lower: int
    rank_upper: int
    n_items: int
    n_cells: int
    cells: str = ""


@dataclass(frozen=True, kw_only=True)
class RankRow(Row):
    """The probability that a model has a rank."""

    TABLE = "ranks"

    outcome: str
    model: str
    rank: int
    probability: float


@dataclass(frozen=True, kw_only=True)
class SpreadRow(Row):
    """The standard deviation of the models' own effects."""

    TABLE = "spread"

    outcome: str
    term: str
    estimate: float
    lower: float
    upper: float
    n_models: int


@dataclass(frozen=True, kw_only=True)
class ShareRow(Row):
    """`n` of a cell's `n_trials` valid trials.

    `share` is lower, same or higher (than the baseline), or past (at or above the threshold).
    """

    TABLE = "shares"

    outcome: str
    model: str
    cell: str
    share: str
    estimate: float | None = None
    lower: float | None = None
    upper: float | None = None
    observed: float
    n: int
    n_trials: int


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
    """One fit.

    `reason` says why it has this `likelihood`, and `method` and `priors` are sentences that state
    the model as it was fitted. `ppc_p` is the posterior predictive p-value; `prior_shift` the most
    that an estimate moves, in posterior SDs, when the priors weigh twice as much. `stages` is 2 if
    effects were pooled after being measured, 1 if not, and None for any other kind of model.
    """

    TABLE = "fits"

    outcome: str
    likelihood: str
    reason: str
    method: str
    priors: str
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
    stages: int | None = None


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
