"""Excel and OpenDocument workbooks."""

import logging
import re

import fastexcel
import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.readers.archives import Archive, check_unpacked, damaged
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.grid import HEAD_ROWS, filled, find_header, tidy
from matchlift.data.readers.table import Contents, remark
from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column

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
    sheet = tidy(cells.row(index), cells.slice(index + 1), name)
    return Contents(sheet.frame, (*sheet.findings, *([remark(note)] if note else [])))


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
    text = book.load_sheet(title, header_row=None, dtypes="string").to_polars()
    numbers = book.load_sheet(title, header_row=None, dtypes="float").to_polars()
    return pl.DataFrame(_column(shown, number) for shown, number in zip(text, numbers, strict=True))


def _column(shown: pl.Series, number: pl.Series) -> pl.Series:
    rounded = (number != shown.cast(pl.Float64, strict=False)).fill_null(False)
    text = number.cast(pl.String).zip_with(rounded, shown).alias(shown.name)
    if text.str.contains(r"^\s*[-+−]?[\d.]*\d,\d+\s*$").any():
        # Beside a typed `0,5`, the number 1.125 must not pass for a thousand and more.
        return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    return text


READER = Reader(("xlsx", "xlsm", "xlsb", "xls", "ods"), _recognises, _read)
