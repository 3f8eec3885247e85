"""Tables that go to people: written for Excel, and read back as they were saved."""

import io
import json
from collections.abc import Iterable
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.files import sha256, write_durably
from matchlift.data.readers import read_table
from matchlift.data.results.export import to_csv
from matchlift.data.study import Columns, Study
from matchlift.data.trials.columns import match_column
from matchlift.data.values import as_text, trimmed

# Excel holds 32,767 UTF-16 units in a cell, and breaks the row at a longer text.
CELL = 16_000


def short_hash(parts: Iterable[str], length: int = 16) -> str:
    return sha256("\x00".join(parts).encode())[:length]


def shuffled(rows: pl.DataFrame, *seed: str) -> pl.DataFrame:
    """In a random order that depends only on the seed and the column `id`."""
    keys = pl.Series([short_hash([*seed, name]) for name in rows["id"]], dtype=pl.String)
    return rows[keys.arg_sort()]


def in_cells(text: pl.Series, later: str) -> list[pl.Series]:
    """A text in as many columns as it needs. `later.format(n)` names the second and the rest."""
    longest = text.to_frame("text").select(pl.col("text").str.len_chars().max()).item()
    return [
        text.str.slice(start, CELL).alias(later.format(part) if start else text.name)
        for part, start in enumerate(range(0, longest or 1, CELL), 1)
    ]


def sheet_bytes(sheet: pl.DataFrame) -> bytes:
    # Without the byte-order mark, Excel reads UTF-8 in the system's code page.
    return b"\xef\xbb\xbf" + to_csv(sheet).replace(b"\x00", b" ")


def write_sheet(path: Path, sheet: pl.DataFrame) -> None:
    """Never over another file, which may hold somebody's work."""
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with path.open("xb") as file:
            file.write(sheet_bytes(sheet))
    except FileExistsError:
        raise sheet_exists(path) from None


def check_new_table(path: Path) -> None:
    """Refuse a place that `write_table` cannot write, or where it would destroy a file."""
    if path.suffix.lower() not in (".csv", ".parquet", ".jsonl"):
        raise InputError(f"--out is {path}. End its name in .csv, .parquet or .jsonl.")
    if path.exists():
        raise InputError(f"{path} exists, so it is left alone. Remove it, or give another --out.")


def write_table(path: Path, table: pl.DataFrame) -> None:
    """In the format of the path's ending. In CSV no text is a formula, and lists are JSON."""
    content = io.BytesIO()
    if path.suffix.lower() == ".parquet":
        table.write_parquet(content)
    elif path.suffix.lower() == ".jsonl":
        table.write_ndjson(content)
    else:
        content.write(to_csv(pl.DataFrame([_flat(column) for column in table])))
    path.parent.mkdir(parents=True, exist_ok=True)
    write_durably(path, content.getvalue())


def _flat(column: pl.Series) -> pl.Series:
    if not (column.dtype.is_nested() or column.dtype in (pl.Binary, pl.Duration)):
        return column
    cells = (
        None if cell is None else json.dumps(cell, ensure_ascii=False, default=str)
        for cell in column.to_list()
    )
    return pl.Series(column.name, list(cells), dtype=pl.String)


def sheet_exists(path: Path) -> InputError:
    return InputError(
        f"{path} exists and may hold somebody's labels, so it is left alone. "
        "To draw a new sample, move that file elsewhere."
    )


def read_sheet(path: Path, *headers: str) -> pl.DataFrame:
    """Known headers tell the reader the separator, which the commas of long texts would hide."""
    return read_table(path, Study(columns=Columns(item=("id", *headers)))).frame


def sheet_column(path: Path, sheet: pl.DataFrame, name: str) -> pl.Series:
    column = match_column(sheet.columns, name)
    if column is None:
        raise InputError(
            f"{path} has no column {quoted(name)}. It has: {listing(sheet.columns)}. "
            "Restore the headers that the sheet was drawn with."
        )
    return trimmed(as_text(sheet[column]))
