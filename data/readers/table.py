"""What reading a source gives."""

from collections.abc import Callable
from dataclasses import dataclass

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, Severity
from matchlift.data.study import Study


@dataclass(frozen=True)
class Input:
    """A file that was read, named without the folders above the source."""

    name: str
    sha256: str


@dataclass(frozen=True)
class Table:
    """The source's rows, and the study with the roles and outcomes that a log implies.

    `added` names the columns that the readers made up, which say nothing about the design.
    """

    frame: pl.DataFrame
    study: Study
    inputs: tuple[Input, ...]
    findings: tuple[Finding, ...] = ()
    added: frozenset[str] = frozenset()


@dataclass(frozen=True)
class Stated:
    """The mean of a score as a log states it, and why its samples might give another."""

    score: str
    value: float
    reasons: tuple[str, ...] = ()
    rounding: float = 0.0005


@dataclass(frozen=True)
class Log:
    """What an evaluation log says of its rows.

    `scores` are the outcomes unless the study names some. Of logs with one `run`, the latest
    `created` is a retry of the others. `added` names the columns that the reader made up.
    `identity` is a column that tells when two logs hold the very same trial, and `combine` does
    what else the tool's logs need once they are in one frame.
    """

    scores: tuple[str, ...]
    run: str | None = None
    created: str = ""
    identity: str | None = None
    stated: tuple[Stated, ...] = ()
    added: tuple[str, ...] = ()
    combine: Callable[[pl.DataFrame], tuple[pl.DataFrame, list[Finding]]] | None = None


@dataclass(frozen=True)
class Contents:
    """One file's rows. `beside` holds other files that were needed, named from its folder."""

    frame: pl.DataFrame
    findings: tuple[Finding, ...] = ()
    log: Log | None = None
    beside: tuple[Input, ...] = ()


def check_shape(name: str, rows: int = 0, columns: int = 0) -> None:
    if columns > limits.COLUMNS:
        raise InputError(
            f"{name} has more than the limit of {limits.COLUMNS:,} columns. A table needs one row "
            "for each trial; leave out the columns that are not needed."
        )
    if rows > limits.ROWS:
        raise InputError(f"{name} has more than the limit of {limits.ROWS:,} rows. Split it.")


class NoTrialsError(InputError):
    """A sound file that holds no trials, which a folder of logs may have beside them."""


class SamplesElsewhereError(NoTrialsError):
    """A file of totals, whose trials are in the files `samples` beside it."""

    def __init__(self, message: str, samples: list[str]) -> None:
        super().__init__(message)
        self.samples = samples


def remark(message: str, severity: Severity = "note") -> Finding:
    """Something about how the input was read."""
    return Finding("input", severity, message)
