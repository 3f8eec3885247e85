"""The rows of the tables that the design review writes."""

from collections.abc import Iterable
from dataclasses import dataclass
from typing import Literal

from matchlift.data.results.estimates import FitRow
from matchlift.data.rows import Row

type State = Literal["flagged", "noted", "inconclusive", "skipped", "sound"]

# The gravest first. A check is sound only if it is so in every group.
STATES: tuple[State, ...] = ("flagged", "noted", "inconclusive", "skipped", "sound")
UNSEEN: dict[State, str] = {"inconclusive": "Could not tell", "skipped": "Not checked"}


@dataclass(frozen=True, kw_only=True)
class CheckRow(Row):
    """What became of one check in one group."""

    TABLE = "checks"

    check: str
    state: State
    detail: str


def checks_by_state(rows: Iterable[CheckRow]) -> dict[State, list[str]]:
    """Each check's name, under its gravest state in any group."""
    states: dict[str, list[State]] = {}
    for row in rows:
        states.setdefault(row.check, []).append(row.state)
    gravest = {check: min(of_check, key=STATES.index) for check, of_check in states.items()}
    by_state = {state: [check for check in gravest if gravest[check] == state] for state in STATES}
    return {state: checks for state, checks in by_state.items() if checks}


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
    """One fit of the choice model, with its priors in log odds.

    Each weight is Student-t on `prior_df` degrees of freedom, with a scale about a centre that
    models share. A position's preference has one scale and centre SD, and the role of being right
    or urged another. A normal factor of `cap_sd` keeps every weight finite.
    """

    TABLE = "choice_fits"

    prior_df: float | None = None
    preference_scale: float | None = None
    preference_centre_sd: float | None = None
    role_scale: float | None = None
    role_centre_sd: float | None = None
    cap_sd: float | None = None
