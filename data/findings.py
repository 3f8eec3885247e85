"""What a check says about the design or the fit."""

import re
from collections.abc import Iterable
from dataclasses import dataclass, replace
from typing import Literal

import polars as pl

from matchlift.data.numbers import series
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

    @property
    def gravity(self) -> int:
        """A sort key that puts errors first and notes last."""
        return ("error", "warning", "note").index(self.severity)

    def without(self, *names: str) -> str:
        """The message with these names taken out, to tell whether another says the same."""
        words = self.message
        for name in filter(None, names):
            words = re.sub(rf"(?<![\w.-]){re.escape(name)}(?![\w-])", "", words)
        return words

    @classmethod
    def conform(cls, stored: pl.DataFrame) -> pl.DataFrame:
        """Release 0.1.0 said only in its message that a finding stands for several."""
        if "n_merged" not in stored.columns:
            said = r"(?s) This is one of (\d+) such findings.*review_details\.csv has each\.$"
            count = pl.col("message").str.extract(said).cast(pl.Int64)
            stored = stored.with_columns(n_merged=count.fill_null(0))
        return super().conform(stored)


@dataclass(frozen=True)
class MergedFinding(Finding):
    """One of the findings that another stands for."""

    TABLE = "review_details"


def said_once(findings: Iterable[Finding]) -> list[Finding]:
    """For print: findings with the same words, the model's name apart, as one.

    The table keeps a row for each claim that a finding weakens.
    """
    alike: dict[tuple[str, ...], list[Finding]] = {}
    for one in findings:
        key = (one.check, one.severity, one.group, one.without(one.model))
        alike.setdefault(key, []).append(one)
    once = []
    for first, *rest in alike.values():
        models = dict.fromkeys(one.model for one in rest if one.message != first.message)
        also = f" The same holds for {series(models)}." if models else ""
        once.append(replace(first, message=first.message + also))
    return once
