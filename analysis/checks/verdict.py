"""The small result that every check returns, and how it decides on a warning, a note or nothing.

A problem is *probable* when it is larger than the check's practical size with probability
`PROBABLY`. It is *clear* when chance would show it less often than `CHANCE` in any of the
comparisons that the check made. A warning needs both.
"""

from collections.abc import Sequence
from dataclasses import dataclass

from scipy.special import stdtr

from matchlift.analysis.design.shares import Share
from matchlift.data.findings import Finding, Severity
from matchlift.data.results.review import State
from matchlift.data.rows import Row

PROBABLY = 0.95
CHANCE = 0.02


@dataclass(frozen=True)
class Verdict:
    """`detail` says what was looked for, or why it could not be. Findings come worst first.

    `rows` are for the check's own tables, and the tables of `always` are written even if empty.
    `sure` is false if a fault of the practical size was neither shown nor ruled out.
    """

    detail: str
    findings: Sequence[Finding] = ()
    rows: Sequence[Row] = ()
    always: Sequence[type[Row]] = ()
    ran: bool = True
    sure: bool = True

    @property
    def state(self) -> State:
        if any(finding.severity != "note" for finding in self.findings):
            return "flagged"
        if self.findings:
            return "noted"
        if not self.ran:
            return "skipped"
        return "sound" if self.sure else "inconclusive"


def skipped(reason: str) -> Verdict:
    """The check could not run; `reason` names the flag that would let it."""
    return Verdict(reason, ran=False)


NEEDS_REPLIES = skipped("Needs replies, so it runs once trials are collected.")
NEEDS_STATUS = skipped(
    "Every trial has a value, and nothing says whether a reply failed. A failure that was scored "
    "as wrong, or left out, would not show: give --status COL."
)
NEEDS_FACTOR = skipped("Needs a factor with two levels: give --factor COL=CONTROL.")


def grade(probable: bool, clear: bool) -> Severity | None:
    """A warning for both, a note for a real problem that may be small, else nothing."""
    if not clear:
        return None
    return "warning" if probable else "note"


def grade_difference(
    difference: float, error: float, df: float, *, size: float, comparisons: int
) -> Severity | None:
    """The grade of a difference in either direction, from Student's t."""
    if df < 1 or not error > 0:
        return None
    probable = stdtr(df, (abs(difference) - size) / error) >= PROBABLY
    clear = 2 * stdtr(df, -abs(difference) / error) <= CHANCE / comparisons
    return grade(bool(probable), bool(clear))


def probably_above(share: Share, size: float) -> bool:
    return 1 - share.chance_below(size) >= PROBABLY


def probably_below(share: Share, size: float) -> bool:
    return share.chance_below(size) >= PROBABLY
