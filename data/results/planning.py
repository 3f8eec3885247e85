"""The rows of the tables that `matchlift plan` writes."""

from dataclasses import dataclass

from matchlift.data.rows import Row

# The power that a plan advises and that its chart marks.
ENOUGH_POWER = 0.8


@dataclass(frozen=True, kw_only=True)
class PowerRow(Row):
    """What a study of one size would show, for one model.

    `width` is the mean width of the 95% interval, and `power` the share of intervals that exclude
    zero on the side of `effect`. Each has its Monte Carlo standard error. A row with
    `labels` is of the effect as that many labels correct it, and any other of the outcome as it is.
    """

    TABLE = "power"

    outcome: str
    term: str
    effect: float
    items: int
    repetitions: int
    requests: int
    width: float
    width_error: float
    power: float
    power_error: float
    simulations: int
    planned: bool
    labels: int | None = None


@dataclass(frozen=True, kw_only=True)
class CostRow(Row):
    """What one model's requests will cost.

    `output_tokens` and `cost` are the most that max_tokens allows, or the pilot's mean where
    `output_basis` is `pilot`.
    """

    TABLE = "cost"

    model: str
    requests: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    input_cost: float | None = None
    cost: float | None = None
    output_basis: str = ""
