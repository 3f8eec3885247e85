"""The rows of the tables that describe collected trials."""

from dataclasses import dataclass

from matchlift.data.rows import Row


@dataclass(frozen=True, kw_only=True)
class UsageRow(Row):
    """One model's trials by status, and what they took.

    `resent` counts requests that brought no reply. Tokens and cost are sums over the trials that
    have them, and `n_uncosted` counts the others.
    """

    TABLE = "usage"

    model: str
    n_planned: int
    ok: int
    malformed: int
    illegal: int
    truncated: int
    refused: int
    context_overflow: int
    not_collected: int
    resent: int
    input_tokens: int | None = None
    output_tokens: int | None = None
    cost: float | None = None
    median_seconds: float | None = None
    n_uncosted: int


@dataclass(frozen=True, kw_only=True)
class ThrowRow(Row):
    """A count in rock-paper-scissors. `aspect` is throw or result.

    Shares are of the collected trials, so "invalid" is a value of both.
    """

    TABLE = "throws"

    model: str
    cell: str
    aspect: str
    value: str
    n: int
    share: float
