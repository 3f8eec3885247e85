"""What an analysis hands to the results folder and the report."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.study import Study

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
    missing = {name: "" if kind == pl.String else None for name, kind in columns.items()}
    data = [[row.get(name, absent) for name, absent in missing.items()] for row in rows]
    return pl.DataFrame(data, schema=dict(columns), orient="row").fill_nan(None)


@dataclass(frozen=True)
class Part:
    """The tables and findings of one step of an analysis."""

    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    findings: tuple[Finding, ...] = ()


@dataclass(frozen=True)
class Results:
    """A whole analysis. Each table is `<name>.csv` on disk, `findings` among them.

    Text that does not apply, such as `group` without `by`, is empty rather than null.
    """

    study: Study
    tables: Mapping[str, pl.DataFrame]
    manifest: Mapping[str, Any]
