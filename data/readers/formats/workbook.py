"""Excel and OpenDocument workbooks."""

import io
from dataclasses import dataclass
from itertools import product

import polars as pl
from python_calamine import CalamineError, CalamineWorkbook, SheetTypeEnum, SheetVisibleEnum

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.archives import check_unpacked, damaged
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.grid import HEAD_ROWS, filled, find_header, tidy
from matchlift.data.readers.table import Contents
from matchlift.data.readers.worksheet import Cell, Marks, read_marks
from matchlift.data.trials.columns import match_column, named_columns

_MEMBERS = ("xl/workbook.xml", "xl/workbook.bin", "content.xml")
_CHOSEN = FindingKind("input", "repair", "Sheet {title:quoted} was read, and not {others:quoted}.")
_MERGED = FindingKind(
    "input", "repair", "{file} has {n:#range} of merged cells, whose value was read for each cell."
)
_UNCOMPUTED = FindingKind(
    "input",
    "qualify",
    "{file} has formulas with no computed value in {columns:quoted}, as when a script writes a "
    "workbook.",
    remedy="Open it in a spreadsheet program and save it, or work the column out with --column "
    '"NAME=SQL".',
    severity="note",
)


@dataclass(frozen=True)
class _Sheet:
    """Every cell as text, from A1. `matches` counts the study's columns in the `header` row."""

    title: str
    cells: list[list[str | None]]
    merged: list[tuple[Cell, Cell]]
    marks: Marks
    header: int
    matches: int


def _recognises(file: File) -> bool:
    if file.archive:
        return any(member in file.archive.sizes for member in _MEMBERS)
    return file.data.startswith(b"\xd0\xcf\x11\xe0")


def _read(file: File) -> Contents:
    if file.archive:
        check_unpacked(sum(file.archive.sizes.values()), file.name)
    try:
        sheet, others = _choose(CalamineWorkbook.from_filelike(io.BytesIO(file.data)), file)
    except CalamineError as error:
        raise damaged(file.name, error) from None
    if not any(map(filled, sheet.cells)):
        raise InputError(
            f"{file.name}: sheet {quoted(sheet.title)} is empty. Name another with --sheet."
        )
    findings = [_CHOSEN(title=sheet.title, others=others)] if others else []
    findings += _apply_marks(sheet, file)
    schema = {str(i): pl.String for i in range(len(sheet.cells[0]))}
    cells = pl.DataFrame(sheet.cells[sheet.header :], schema=schema, orient="row")
    # The first column is the one that tells a total or a comment from a trial.
    cells = cells[:, next(i for i, column in enumerate(cells) if column.count()) :]
    cells = cells.with_columns(map(_unlike_thousands, cells))
    table = tidy(cells.row(0), cells.slice(1), file.name)
    return Contents(table.frame, (*table.findings, *findings))


def _choose(book: CalamineWorkbook, file: File) -> tuple[_Sheet, list[str]]:
    """The sheet that is named or alone has the study's columns, and the other tables' titles."""
    titles = book.sheet_names
    if wanted := file.study.data.sheet:
        title = match_column(titles, wanted)
        if title is None:
            raise InputError(
                f"{file.name} has no sheet {quoted(wanted)}. It has: {listing(titles)}."
                f"{suggestion(wanted, titles)}"
            )
        return _load(book, title, file), []
    shown = [
        sheet.name
        for sheet in book.sheets_metadata
        if sheet.visible == SheetVisibleEnum.Visible and sheet.typ == SheetTypeEnum.WorkSheet
    ]
    sheets = [_load(book, title, file) for title in shown or titles[:1]]
    tables = [s for s in sheets if sum(len(filled(row)) > 1 for row in s.cells[:HEAD_ROWS]) > 1]
    best = [sheet for sheet in tables if sheet.matches == max(s.matches for s in tables)]
    if len(best) > 1:
        raise InputError(
            f"{file.name} has several sheets that could hold the trials: "
            f"{listing(sheet.title for sheet in best)}. Name one with --sheet, or put all the "
            "trials on one sheet."
        )
    chosen = (best or sheets)[0]
    return chosen, [sheet.title for sheet in tables if sheet is not chosen]


def _load(book: CalamineWorkbook, title: str, file: File) -> _Sheet:
    marks = read_marks(file.archive, title) if file.archive else Marks()
    sheet = book.get_sheet_by_name(title)
    cells = [[*map(_text, row)] for row in sheet.to_python(skip_empty_area=False)]
    header, matches = find_header(cells[:HEAD_ROWS], file.study)
    return _Sheet(title, cells, sheet.merged_cell_ranges or [], marks, header, matches)


def _text(value: object) -> str | None:
    if isinstance(value, bool):
        return str(value).lower()
    return (repr(value).removesuffix(".0") if isinstance(value, float) else str(value)) or None


def _apply_marks(sheet: _Sheet, file: File) -> list[Finding]:
    """Make the cells below the header what the sheet shows, which a CSV of it would hold."""
    cells, header, width = sheet.cells, sheet.header, len(sheet.cells[0])
    rows, columns = range(header + 1, len(cells)), range(width)
    for (row, column), value in {**sheet.marks.errors, **sheet.marks.uncomputed}.items():
        if row in rows and column in columns:
            cells[row][column] = value
    merged = [(first, last) for first, last in sheet.merged if first[0] in rows]
    for (top, left), (bottom, right) in merged:
        # What spans most of a row is a heading or a note, and no value of its columns.
        if top < bottom or right - left < 0.5 * width:
            for row, column in product(
                range(len(cells))[top : bottom + 1], columns[left : right + 1]
            ):
                cells[row][column] = cells[top][left]
    findings = [_MERGED(file=file.path.name, n=len(merged))] if merged else []
    places = sorted({at for row, at in sheet.marks.uncomputed if row > header and at in columns})
    if titles := [cells[header][at] or f"column {at + 1}" for at in places]:
        findings.append(_UNCOMPUTED(file=file.path.name, columns=titles))
        if any(match_column(titles, name) for name in named_columns(file.study)):
            raise InputError(findings[-1].message)
    return findings


def _unlike_thousands(text: pl.Series) -> pl.Series:
    """Beside a typed `0,5`, the number 1.125 must not pass for a thousand and more."""
    if text.str.contains(r"^\s*[-+−]?[\d.]*\d,\d+\s*$").any():
        return text.str.replace(r"^(-?[1-9]\d{0,2}\.\d{3})$", "${1}0")
    return text


READER = Reader(("xlsx", "xlsm", "xlsb", "xls", "ods"), _recognises, _read)
