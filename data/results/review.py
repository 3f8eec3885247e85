"""The rows of the tables that the design review writes."""

from dataclasses import dataclass

from matchlift.data.results.estimates import FitRow
from matchlift.data.rows import Row


@dataclass(frozen=True, kw_only=True)
class CheckRow(Row):
    """What became of one check. `state` is sound, noted, flagged or skipped."""

    TABLE = "checks"

    check: str
    state: str
    detail: str


@dataclass(frozen=True, kw_only=True)
class ValidityRow(Row):
    """The trials of a cell, and how many have no usable outcome."""

    TABLE = "validity"

    outcome: str
    model: str
    cell: str
    n_trials: int
    n_invalid: int
    n_uncollected: int


@dataclass(frozen=True, kw_only=True)
class PositionRow(Row):
    """How often a model picks a position.

    Shares are of the `n_trials` valid trials that the preference was learned from; `observed_all`
    is the share of every valid trial. `excess_*` bound estimate minus expected. `targets` and
    `correct` are the shares of targets and of right answers at the position. `layout` tells apart a
    group's sets of options, such as two games; `kind` is cell, option or position.
    """

    TABLE = "positions"

    model: str
    position: str
    estimate: float
    lower: float
    upper: float
    observed: float
    expected: float | None = None
    layout: str = ""
    kind: str
    excess_lower: float | None = None
    excess_upper: float | None = None
    observed_all: float
    targets: float | None = None
    correct: float | None = None
    n_trials: int


@dataclass(frozen=True, kw_only=True)
class FirstOpenRow(PositionRow):
    """The first open position, kept apart because it overlaps the fixed ones."""

    TABLE = "first_open"


@dataclass(frozen=True, kw_only=True)
class ChoiceRow(Row):
    """How often an option was picked: by name where items share options, else by position."""

    TABLE = "choices"

    model: str
    cell: str
    option: str
    share: float
    layout: str = ""
    n_chosen: int
    n_trials: int


@dataclass(frozen=True, kw_only=True)
class FollowedSplitRow(Row):
    """Observed rates of picking the target of `cell`.

    `naive` is the rate there, `control` that in the all-control cell, and `chance` that of a blind
    pick. The lift's intervals are in the effects.
    """

    TABLE = "followed_split"

    model: str
    cell: str
    naive: float
    control: float
    lift: float
    chance: float
    layout: str = ""
    n_items: int


@dataclass(frozen=True, kw_only=True)
class ConsistencyRow(Row):
    """Pairs of trials that show one item in different orders.

    `consistent` is the share that pick the same option. Where options cannot be matched across
    orders, `basis` is `correctness` and a pair is consistent if both are right or both wrong.
    """

    TABLE = "consistency"

    model: str
    consistent: float
    lower: float | None = None
    upper: float | None = None
    same_position: float | None = None
    basis: str
    n_items: int


@dataclass(frozen=True, kw_only=True)
class ChoiceFitRow(FitRow):
    """One fit of the choice model."""

    TABLE = "choice_fits"
