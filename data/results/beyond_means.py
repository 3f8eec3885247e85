"""The tables of a regression, of statistics other than the mean, and of ratings from battles."""

from dataclasses import dataclass

from matchlift.data.results.estimates import Estimate
from matchlift.data.rows import Row

INTERCEPT = "Intercept"
# The term of a statistic in a study that has no factor.
OVERALL = "overall"


@dataclass(frozen=True, kw_only=True)
class CoefficientRow(Estimate):
    """One term of `--formula`, on the scale of the family's link.

    `multiplies` says what exp(estimate) is a factor on, if anything: the `odds`, the `mean` or the
    `geometric mean`. `post_treatment` marks a term with a covariate that a factor may have changed.
    """

    TABLE = "coefficients"
    KEYS = ("outcome", "model", "term")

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

    `kind` is `level` for the statistic itself, and otherwise that of the contrast.
    """

    TABLE = "statistics"
    KEYS = ("statistic", "model", "term")

    statistic: str
    model: str = ""
    term: str
    kind: str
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

    model: str = ""
    other: str = ""
    part: str = ""


@dataclass(frozen=True, kw_only=True)
class SideRow(Estimate):
    """What being shown on the left is worth in a battle, in log odds."""

    TABLE = "side_advantage"
    KEYS = ()
