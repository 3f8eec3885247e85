"""What an analysis hands to the results folder and the report.

- The row types: `estimates`, `questions`, `beyond_means`, `grading`, `robustness`, `review`,
  `trails`, `replay`, `protocol` and `planning`.
- The store: `folder` writes and reads it, `manifest` holds its hashes, `edits` keeps what was
  changed by hand, and `encoding`, `export` (CSV) and `netcdf` (draws) give its files' bytes.
"""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.results import (  # noqa: F401
    beyond_means,
    estimates,
    grading,
    questions,
    robustness,
    trails,
)
from matchlift.data.rows import Row
from matchlift.data.scale import Scale, stored_scale
from matchlift.data.study import Study
from matchlift.data.terms import Levels, Setting, Term, cells_of, terms_of


def declared() -> list[type[estimates.Estimate]]:
    """Every table of estimates, in the order of their declarations."""
    return estimates.Estimate.__subclasses__()


@dataclass(frozen=True, kw_only=True)
class Part:
    """The rows and findings of one step of an analysis. Rows of all types go in one list.

    A table is written if it has a row, or if its type is among `always`.
    """

    rows: Sequence[Row] = ()
    findings: tuple[Finding, ...] = ()
    always: tuple[type[Row], ...] = ()

    @classmethod
    def join(cls, parts: Iterable["Part"]) -> "Part":
        """The parts, one after another."""
        held = list(parts)
        return cls(
            rows=[row for part in held for row in part.rows],
            findings=tuple(finding for part in held for finding in part.findings),
            always=tuple(kind for part in held for kind in part.always),
        )

    def rows_of[R: Row](self, kind: type[R]) -> list[R]:
        """The rows of one table."""
        return [row for row in self.rows if type(row) is kind]

    @cached_property
    def tables(self) -> dict[str, pl.DataFrame]:
        """The rows as frames, by the names of their tables."""
        by_kind: dict[type[Row], list[Row]] = {kind: [] for kind in self.always}
        for row in self.rows:
            by_kind.setdefault(type(row), []).append(row)
        return {kind.TABLE: kind.to_frame(rows) for kind, rows in by_kind.items()}


@dataclass(frozen=True)
class Results:
    """A whole analysis. `tables` is what is stored; read it through `rows_of` or `frame_of`."""

    study: Study
    tables: Mapping[str, pl.DataFrame]
    manifest: Mapping[str, Any]
    _rows: dict[type[Row], Sequence[Row]] = field(
        default_factory=dict, init=False, repr=False, compare=False
    )

    def rows_of[R: Row](self, kind: type[R]) -> Sequence[R]:
        """The rows of one table; none if this analysis did not write it."""
        if kind not in self._rows:
            self._rows[kind] = tuple(kind.from_frame(self.frame_of(kind)))
        return cast(Sequence[R], self._rows[kind])

    def frame_of(self, kind: type[Row]) -> pl.DataFrame:
        """The same as a frame, with the columns of its type."""
        stored = self.tables.get(kind.TABLE)
        return kind.to_frame() if stored is None else stored.select(list(kind.columns()))

    def scale(self, outcome: str) -> Scale:
        """What kind of number the outcome is."""
        return stored_scale(self.manifest, self.study.outcomes.get(outcome), outcome)

    @property
    def levels(self) -> Levels:
        """Each factor's levels, the control first."""
        return cast(Levels, self.manifest.get("levels", {}))

    @cached_property
    def terms(self) -> Mapping[str, Term]:
        """What each name in a `term` column stands for."""
        return terms_of(self.study, self.levels)

    @cached_property
    def cells(self) -> Mapping[str, Setting]:
        """The level of every factor, for each name in a `cell` column."""
        return cells_of(self.levels)
