"""Codes that stand for no value, such as a score of -1 or 999."""

import polars as pl

from matchlift.data.findings import FindingKind
from matchlift.data.trials.columns import Rows, find_column, match_column
from matchlift.data.values import blank_out, labels, parse_numbers, per_value

UNUSED = FindingKind(
    "missing",
    "qualify",
    "--missing {column}={code} changed nothing: no value of {column:quoted} is {code:quoted}.",
    severity="note",
)


def without_codes(rows: Rows) -> pl.DataFrame:
    """The table with each declared code emptied."""
    table, study = rows.table, rows.study
    for name in study.data.missing or ():
        defined = name in study.outcomes and study.outcomes[name].sql
        if (defined or name in (study.column or ())) and not rows.has(name):
            continue
        header = find_column(table.columns, name, "--missing")
        table = table.with_columns(emptied(rows, name, table[header]))
    return table


def emptied(rows: Rows, name: str, column: pl.Series) -> pl.Series:
    """The column without the codes that the study declares for `name`. `-1` is also `-1.0`."""
    missing, decimal = rows.study.data.missing or {}, rows.study.data.decimal
    key = match_column(list(missing), name)
    for code in missing[key] if key else ():
        text = labels(column)
        found = text.str.to_lowercase() == code.strip().lower()
        if (number := parse_numbers(pl.Series([code.strip()]), decimal)[0]) is not None:
            found |= per_value(text, lambda values: parse_numbers(values, decimal)) == number
        if not found.any():
            rows.notice(UNUSED(column=name, code=code))
        column = blank_out(column, found.fill_null(False))
    return column
