"""What reading a source gives."""

from dataclasses import dataclass
from typing import TYPE_CHECKING

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.findings import Finding
from matchlift.data.study import Study

if TYPE_CHECKING:
    from matchlift.data.readers.logs.record import Log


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
class Contents:
    """One file's rows. `beside` holds other files that were needed, named from its folder."""

    frame: pl.DataFrame
    findings: tuple[Finding, ...] = ()
    log: "Log | None" = None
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
