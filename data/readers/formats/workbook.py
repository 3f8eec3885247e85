"""Excel and OpenDocument workbooks."""

import logging
import re
from itertools import product

import fastexcel
import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted
from matchlift.data.readers.archives import Archive, check_unpacked, damaged
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.grid import HEAD_ROWS, filled, find_header, tidy
from matchlift.data.readers.table import Contents, remark
from matchlift.data.readers.worksheet import Cell, Marks, read_marks
from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column, named_columns

_MEMBERS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")
_FILLED_CELL = rb'<(?:\w+:)?c [^<>]*?\br="([A-Z]{1,3})(\d{1,9})"[^<>]*(?<!/)>'


def _recognises(file: File) -> bool:
    if file.archive:
        return any(member in file.archive.sizes for member in _MEMBERS)
    return file.data.startswith(b"\xd0\xcf\x11\xe0")


def _read(file: File) -> Contents:
    """The sheet that the study names, or else the only one that has the study's columns."""
    name, study = file.name, file.study
    if file.archive:
        check_unpacked(sum(file.archive.sizes.values()), name)
        _check_extent(file.archive)
    try:
        book = fastexcel.read_excel(file.data)
        title, note = _choose(book, name, study)
        cells = _cells(book, title)
    except (fastexcel.FastExcelError, pl.exceptions.PolarsError) as error:
        raise damaged(name, error) from None
    if cells.is_empty():
        raise InputError(f"{name}: sheet {quoted(title)} is empty. Name another with --sheet.")
    index, _ = find_header(cells.head(HEAD_ROWS).rows(), study)
    findings = [remark(note)] if note else []
    if file.archive and (marks := read_marks(file.archive, title)):
        cells, more = _with_marks(cells, marks, index, file)
        findings += more
    # The first column is the one that tells a total or a comment from a trial.
    cells = cells[:, next((i for i, c in enumerate(cells) if c.is_not_null().any()), 0) :]
    sheet = tidy(cells.row(index), cells.slice(index + 1), name)
    return Contents(sheet.frame, (*sheet.findings, *findings))


def _with_marks(
    cells: pl.DataFrame, marks: Marks, header: int, file: File
) -> tuple[pl.DataFrame, list[Finding]]:
    """The cells below the header as the sheet shows them, which is what a CSV of it would hold."""
    changes: dict[Cell, str | None] = dict(marks.errors) | dict.fromkeys(marks.uncomputed)
    merged = [(first, last) for first, last in marks.merged if header < first[0] < cells.height]
    for (top, left), (bottom, right) in merged:
        # What spans most of a row is a heading or a note, and no value of its columns.
        if left < cells.width and (top < bottom or right - left < 0.5 * cells.width):
            down, across = (
                range(top, min(bottom + 1, cells.height)),
                range(left, min(right + 1, cells.width)),
            )
            changes |= dict.fromkeys(product(down, across), cells[top, left])
    for column in {column for _, column in changes if column < cells.width}:
        rows = sorted(row for row, at in changes if at == column and header < row < cells.height)
        values = pl.Series([changes[row, column] for row in rows], dtype=pl.String)
        cells = cells.with_columns(cells.to_series(column).scatter(rows, values))
    findings = []
    if merged:
        ranges = counted(len(merged), "range")
        note = f"{file.path.name} has {ranges} of merged cells, whose value was read for each cell."
        findings.append(remark(note))
    columns = sorted({at for row, at in marks.uncomputed if row > header and at < cells.width})
    if titles := [cells[header, at] or f"column {at + 1}" for at in columns]:
        message = (
            f"{file.name} has formulas with no computed value in {listing(map(quoted, titles))}, "
            "as when a script writes a workbook. Open it in a spreadsheet program and save it, or "
            'work the column out with --outcome "NAME=SQL".'
        )
        if any(match_column(titles, name) for name in named_columns(file.study)):
            raise InputError(message)
        findings.append(remark(message))
    return cells, findings


def _check_extent(archive: Archive) -> None:
    """A sheet is loaded as one block, so a stray value far from the table would fill the memory."""
    for member in archive.sizes:
        if not re.fullmatch(r"xl/worksheets/[^/]+\.xml", member):
            continue
        row, letters = 0, b"A"
        for cell in re.finditer(_FILLED_CELL, archive.read(member)):
            row = max(row, int(cell[2]))
            if (len(cell[1]), cell[1]) > (len(letters), letters):
                letters = cell[1]
        width = sum((code - 64) * 26**place for place, code in enumerate(reversed(letters)))
        if row * width > limits.SHEET_CELLS:
            raise InputError(
                f"{archive.name} has a sheet with values as far as column {letters.decode()} and "
                f"row {row:,}, more than the limit of {limits.SHEET_CELLS:,} cells. Delete stray "
                "values, or save the trials as CSV."
            )


def _choose(book: fastexcel.ExcelReader, name: str, study: Study) -> tuple[str, str | None]:
    titles = book.sheet_names
    if wanted := study.data.sheet:
        title = match_column(titles, wanted)
        if title is None:
            raise InputError(
                f"{name} has no sheet {quoted(wanted)}. It has: {listing(titles)}."
                f"{suggestion(wanted, titles)}"
            )
        return title, None
    matches = {}
    for title in titles if len(titles) > 1 else ():
        head = book.load_sheet(title, header_row=None, n_rows=HEAD_ROWS, dtypes="string")
        rows = head.to_polars().rows()
        if head.visible == "visible" and sum(len(filled(row)) > 1 for row in rows) > 1:
            matches[title] = find_header(rows, study)[1]
    best = [title for title, count in matches.items() if count == max(matches.values())]
    if len(best) > 1:
        raise InputError(
            f"{name} has several sheets that could hold the trials: {listing(best)}. "
            "Name one with --sheet, or put all the trials on one sheet."
        )
    title = best[0] if best else titles[0]
    others = [other for other in matches if other != title]
    note = f"Sheet {quoted(title)} was read, and not {listing(map(quoted, others))}."
    return title, note if others else None


def _cells(book: fastexcel.ExcelReader, title: str) -> pl.DataFrame:
    """Every cell as text. The library's text rounds to nine decimals, so numbers are read too."""
    logging.getLogger("fastexcel").setLevel(logging.ERROR)
    sheet = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="string")
    text = sheet.to_polars()
    numbers = book.load_sheet(title, header_row=None, skip_rows=0, dtypes="float").to_polars()
    columns = [_column(shown, number) for shown, number in zip(text, numbers, strict=True)]
    # Empty columns keep each cell at its place in the sheet.
    before = sheet.available_columns()[0].absolute_index if columns else 0
    empty = [
        pl.Series(f"\0{i}", dtype=pl.String).extend_constant(None, text.height)
        for i in range(before)
    ]
    return pl.DataFrame([*empty, *columns])


def _column(shown: pl.Series, number: pl.Series) -> pl.Series:
    rounded = (number != shown.cast(pl.Float64, strict=False)).fill_null(False)
    text = number.cast(pl.String).zip_with(rounded, shown).alias(shown.name)
    if text.str.contains(r"^\s*[-+−]?[\d.]*\d,\d+\s*$").any():
        # Beside a typed `0,5`, the number 1.125 must not pass for a thousand and more.
        return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    return text


READER = Reader(("xlsx", "xlsm", "xlsb", "xls", "ods"), _recognises, _read)
