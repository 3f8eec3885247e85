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
    timed_out: int = 0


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


@dataclass(frozen=True, kw_only=True)
class PromptRow(Row):
    """One message of one item's prompt, as it was planned. A follow-up shows all its branches."""

    TABLE = "prompts"

    template: str
    item: str
    cell: str
    turn: int
    role: str
    text: str


@dataclass(frozen=True, kw_only=True)
class GraderRow(Row):
    """Who graded an outcome, under which prompt and lock. Equal replies are one of `n_texts`."""

    TABLE = "graders"

    outcome: str
    grader: str
    scripted: bool
    prompt: str
    lock: str
    n_texts: int
    n_valid: int
    n_unasked: int
    cost: float | None = None
