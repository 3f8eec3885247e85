"""What an analysis hands to the results folder and the report."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.rows import Row
from matchlift.data.scale import Scale, stored_scale
from matchlift.data.study import Study
from matchlift.data.terms import Levels, Setting, Term, cells_of, terms_of

type Schema = Mapping[str, pl.DataType]


def schema(
    text: str = "", real: str = "", count: str = "", flag: str = "", order: str = ""
) -> Schema:
    """A table's columns by type. `group` comes first, then those in `order`, then the rest."""
    kinds = ((text, pl.String()), (real, pl.Float64()), (count, pl.Int64()), (flag, pl.Boolean()))
    types = {"group": pl.String()} | {name: kind for names, kind in kinds for name in names.split()}
    return {name: types[name] for name in ("group", *order.split(), *types)}


def table(rows: Iterable[Mapping[str, Any]], columns: Schema) -> pl.DataFrame:
    """Rows as a frame of that schema; a missing key or NaN is null, or empty text."""
    missing: dict[str, Any] = {
        name: "" if kind == pl.String else None for name, kind in columns.items()
    }
    if "n_merged" in missing:
        missing["n_merged"] = 0
    data = [[row.get(name, absent) for name, absent in missing.items()] for row in rows]
    return pl.DataFrame(data, schema=dict(columns), orient="row").fill_nan(None)


@dataclass(frozen=True)
class Part:
    """The rows and findings of one step of an analysis. Rows of all types go in one list.

    A table is written if it has a row, or if its type is among `always`.
    """

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()
    rows: Sequence[Row] = field(default=(), kw_only=True)
    always: tuple[type[Row], ...] = field(default=(), kw_only=True)

    def __post_init__(self) -> None:
        by_kind: dict[type[Row], list[Row]] = {kind: [] for kind in self.always}
        for row in self.rows:
            by_kind.setdefault(type(row), []).append(row)
        frames = {kind.TABLE: kind.to_frame(rows) for kind, rows in by_kind.items()}
        object.__setattr__(self, "tables", frames | dict(self.tables))

    @classmethod
    def join(cls, parts: Iterable["Part"]) -> "Part":
        """The parts, one after another."""
        held = list(parts)
        names = dict.fromkeys(name for part in held for name in part.tables)
        frames = {n: pl.concat(p.tables[n] for p in held if n in p.tables) for n in names}
        return cls(frames, tuple(finding for part in held for finding in part.findings))

    def rows_of[R: Row](self, kind: type[R]) -> list[R]:
        """The rows of one table."""
        return kind.from_frame(self.tables.get(kind.TABLE, pl.DataFrame()))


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
        """The same as a frame, which has every column of its type."""
        stored = self.tables.get(kind.TABLE)
        return kind.to_frame() if stored is None else kind.conform(stored)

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
