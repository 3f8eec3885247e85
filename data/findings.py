"""What a check says about the design or the fit."""

from dataclasses import dataclass
from typing import Literal

from matchlift.data.rows import Row

Severity = Literal["note", "warning", "error"]


@dataclass(frozen=True)
class Finding(Row):
    """What was seen, what that does to the claims, and what to do.

    `group`, `model`, `outcome` and `term` name the claim that it weakens; empty means every one.
    `n_merged` counts the findings that this one stands for, if it stands for several.
    """

    TABLE = "findings"
    FIRST = ("check", "severity", "model")

    check: str
    severity: Severity
    message: str
    model: str = ""
    outcome: str = ""
    term: str = ""
    n_merged: int = 0


@dataclass(frozen=True)
class MergedFinding(Finding):
    """One of the findings that another stands for."""

    TABLE = "review_details"
