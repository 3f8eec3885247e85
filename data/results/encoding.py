"""Results as the bytes of their files, and back: the resolved study and a CSV for each table."""

from collections.abc import Mapping

import polars as pl

from matchlift.data import upgrade
from matchlift.data.results import Results
from matchlift.data.results.export import from_csv, to_csv
from matchlift.data.results.manifest import FORMAT, Manifest
from matchlift.data.study import Study
from matchlift.data.study.file import STUDY_FILE, dump_study, parse_study

_TYPES = {"text": pl.String(), "real": pl.Float64(), "count": pl.Int64(), "flag": pl.Boolean()}


def storable(frame: pl.DataFrame) -> pl.DataFrame:
    """The table as it will load back: four types, no null text, no NaN.

    Twelve digits drop the noise of sums that several threads add in varying order.
    """
    return frame.cast(
        {name: _TYPES[_type_name(kind)] for name, kind in frame.schema.items()}
    ).with_columns(
        pl.col(pl.String).fill_null(""), pl.col(pl.Float64).fill_nan(None).round_sig_figs(12)
    )


def _type_name(kind: pl.DataType) -> str:
    if kind.is_numeric():
        return "count" if kind.is_integer() else "real"
    return "flag" if kind == pl.Boolean else "text"


def table_types(tables: Mapping[str, pl.DataFrame]) -> dict[str, dict[str, str]]:
    """The manifest's `tables`: each column's type, which CSV does not keep."""
    return {
        name: {column: _type_name(kind) for column, kind in frame.schema.items()}
        for name, frame in tables.items()
    }


def encode(results: Results) -> dict[str, bytes]:
    """The study and every table, by file name."""
    tables = {f"{name}.csv": to_csv(frame) for name, frame in results.tables.items()}
    return {STUDY_FILE: dump_study(results.study).encode(), **tables}


def decode(files: Mapping[str, bytes], manifest: Manifest, study: Study | None = None) -> Results:
    """The results that `encode` gave these files for, under another `study` if one is given."""
    tables = {
        name: from_csv(files[f"{name}.csv"], {key: _TYPES[kind] for key, kind in columns.items()})
        for name, columns in manifest["tables"].items()
    }
    tables = upgrade.tables(tables)
    manifest = {**manifest, "format": FORMAT, "tables": table_types(tables)}
    return Results(study or parse_study(files[STUDY_FILE].decode(), STUDY_FILE), tables, manifest)
