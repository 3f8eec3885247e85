"""CSV and TSV as people, spreadsheets and scripts save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import partial
from itertools import batched, islice

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.decimals import with_points
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.grid import (
    HEAD_ROWS,
    filled,
    find_header,
    is_comment,
    tidy,
)
from matchlift.data.readers.table import Contents, check_shape
from matchlift.data.study import Study
from matchlift.data.trials.columns import header_key, named_columns
from matchlift.data.values import parse_numbers, trimmed, without_missing

_ROW_NAME = "row name"
_SEPARATORS = ",\t;|"
_HEAD_BYTES = 2**20
_QUOTING = 'Put a value that holds the separator or a quote in quotes, and write a quote as "".'
_ROW_NAMES = FindingKind(
    "input",
    "qualify",
    "The rows of {file} have one field more than its header, as when R writes row names, so column "
    "{column:quoted} was taken to begin with {first:quoted}.",
    remedy="If it is the last column that lacks a name, add it to the header.",
)
_SHORT_ROWS = FindingKind(
    "input",
    "qualify",
    "{file} has {n:#row} without the last fields, first on line {line}. These were read as empty: "
    "{lost}.",
    remedy="Check that no field was lost in the middle, which would shift those after it.",
)


@dataclass(frozen=True)
class _Layout:
    """`lines` counts the lines down to the header's last; a higher `fit` is a likelier layout."""

    separator: str
    header: list[str]
    lines: int
    fit: tuple[bool, int, bool, bool, int, int]

    @property
    def titled(self) -> int:
        """The header's width without the empty fields at its end."""
        return max(i for i, title in enumerate(self.header, 1) if title.strip())


@dataclass(frozen=True)
class _ShortRow:
    """A row without its last fields: its place among the rows and the lines, and what it has."""

    index: int
    line: int
    fields: list[str]


def _read(file: File) -> Contents:
    data, name, study = file.text.utf8, file.name, file.study
    # Replies and prompts are longer than the module's default of 131,072 characters.
    csv.field_size_limit(2**31 - 1)
    if b"\r" in data:
        data = data.replace(b"\r\n", b"\n").replace(b"\r", b"\n")
    if data.endswith(b"\x1a"):
        data = data[:-1]
    head = data[:_HEAD_BYTES].decode(errors="ignore")
    declared = re.match(r'"?sep=(.)"?\s*\n', head)
    separators = declared[1] if declared and declared[1] in _SEPARATORS else _SEPARATORS
    # R's write.table quotes every name, and separates with a space.
    separators = " " if re.match(r'"[^"\n]*"( "[^"\n]*")+\n', head) else separators
    layout = max((_layout(head, mark, study) for mark in separators), key=lambda tried: tried.fit)
    if not filled(layout.header):
        raise InputError(f"{name} is empty. It needs a header and one row for each trial.")
    check_shape(name, columns=len(layout.header))
    body = _regular(data, layout)
    body, short = _irregular(data, layout, name) if body is None else (body, [])
    findings = [*_row_names(layout, body, file), *_short_rows(layout, body, short, file, data)]
    part = tidy(layout.header, body, name)
    return with_points(replace(part, findings=(*part.findings, *findings)), layout.separator, study)


def _layout(head: str, separator: str, study: Study) -> _Layout:
    """How the file looks when split at one mark.

    `csv.Sniffer` and CleverCSV take a mark inside a quoted reply or a header for the separator.
    """
    reader = csv.reader(io.StringIO(head), delimiter=separator, skipinitialspace=True)
    read = [(row, reader.line_num) for row in islice(reader, HEAD_ROWS)] or [([], 0)]
    rows = [row for row, _ in read]
    index, matches = find_header(rows, study)
    header, lines = read[index]
    widths = Counter(len(row) for row in rows[index:] if filled(row))
    even = max(widths.values(), default=0)
    # Split at the wrong mark, a row of data passes for the header, with the right mark inside it.
    clean = not set("".join(header)) & set(_SEPARATORS + '"')
    several = len(header) > 1
    # The last row may have been cut off with the head.
    text = "\n".join(head.split("\n")[: read[max(len(read) - 2, index)][1]])
    framed = several and _frames_quotes(text, separator)
    fit = (framed, matches, several, clean, even, len(header))
    if _has_row_names(header, [row for row in rows[index + 1 : HEAD_ROWS - 1] if filled(row)]):
        header = [_ROW_NAME, *header]
    return _Layout(separator, header, lines, fit)


def _has_row_names(header: list[str], rows: list[list[str]]) -> bool:
    """R's rule: every row has one field more than the header, and the first fields all differ."""
    longer = len(rows) > 1 and all(len(row) == len(header) + 1 for row in rows)
    return longer and any(row[-1] for row in rows) and len({row[0] for row in rows}) == len(rows)


def _row_names(layout: _Layout, body: pl.DataFrame, file: File) -> list[Finding]:
    if layout.header[0] is not _ROW_NAME:
        return []
    # R quotes its names, so in a file that begins with a quote there is little doubt.
    doubtful = not file.text.utf8.startswith(b'"')
    return [
        _ROW_NAMES(matters=doubtful, file=file.path.name, column=layout.header[1], first=body[0, 1])
    ]


def _short_rows(
    layout: _Layout, body: pl.DataFrame, short: list[_ShortRow], file: File, data: bytes
) -> list[Finding]:
    """Scripts and editors leave off empty last fields; but a lost field shifts those after it."""
    if not short:
        return []
    is_short = pl.int_range(body.height, eager=True).is_in([row.index for row in short])
    numeric = []
    for column in body:
        text = without_missing(trimmed(column))
        odd = (
            text.is_not_null() & parse_numbers(text).is_null() & parse_numbers(text, ",").is_null()
        )
        numeric.append(text.filter(~is_short).is_not_null().any() and not (odd & ~is_short).any())
        if numeric[-1] and odd.any():
            row = next(row for row in short if odd[row.index])
            raise _uneven(file.name, layout, row.line, row.fields)
    if short[-1].index == body.height - 1 and len(short) == 1 and not data.endswith(b"\n"):
        raise _uneven(file.name, layout, short[0].line, short[0].fields)
    first = min(len(row.fields) for row in short)
    lost = [title for title in layout.header[first:] if title.strip()]
    named = set(map(header_key, named_columns(file.study)))
    doubtful = any(numeric[first:]) or named.intersection(map(header_key, lost))
    return [
        _SHORT_ROWS(
            matters=bool(doubtful),
            file=file.path.name,
            n=len(short),
            line=short[0].line,
            lost=lost[:4],
        )
    ]


def _uneven(name: str, layout: _Layout, line: int, row: list[str]) -> InputError:
    return InputError(
        f"{name}, line {line}: the header has {layout.titled} fields and this row has {len(row)}: "
        f"{quoted(layout.separator.join(row))}. "
        + (_QUOTING if len(row) > len(layout.header) else "Complete the row, or delete it.")
    )


def _frames_quotes(text: str, separator: str) -> bool:
    """Whether there are quotes and all are around whole fields, as only the right mark has them."""
    mark = re.escape(separator)
    field = rf'(?<![^{mark}\n]) *+"(?:[^"]++|"")*+" *(?![^{mark}\n])'
    return '"' in text and '"' not in re.sub(field, "", text)


def _regular(data: bytes, layout: _Layout) -> pl.DataFrame | None:
    """The body as Polars reads it, or None if rows differ in width or have spaces round quotes."""
    start = 0
    for _ in range(layout.lines):
        start = data.find(b"\n", start) + 1 or len(data)
    separator, width, has_quotes = layout.separator, len(layout.header), b'"' in data
    spaced = re.escape(separator.encode()) + rb' +"(?!")'
    if has_quotes and re.search(spaced, data):
        return None
    try:
        body = pl.read_csv(
            data,
            has_header=False,
            skip_lines=layout.lines,
            separator=separator,
            schema={str(i): pl.String for i in range(width)},
            null_values="",
        )
    except pl.exceptions.PolarsError:
        return None
    if not body[:, -1].has_nulls():
        return body
    # Polars pads a short row with nulls, which would hide a lost field. Count the separators.
    between = data.count(separator.encode(), start)
    if has_quotes:
        inside = pl.all().str.count_matches(separator, literal=True).sum()
        between -= body.select(pl.sum_horizontal(inside)).item()
    lacking = body.height * (width - 1) - between
    blank = len(re.compile(rb"\n(?=\n)").findall(data, max(start - 1, 0))) if lacking else 0
    empty = body.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    return body if blank <= empty and lacking == blank * (width - 1) else None


def _irregular(data: bytes, layout: _Layout, name: str) -> tuple[pl.DataFrame, list[_ShortRow]]:
    """The body line by line, with each row at the header's width, and the rows that were short."""
    width, titled, short = len(layout.header), layout.titled, list[_ShortRow]()
    # A closing quote ends an odd number of them.
    padding = re.compile(f'(?<!")((?:"")*") +(?=[{layout.separator}\n]|$)')
    lines = map(bytes.decode, islice(io.BytesIO(data), layout.lines, None))
    if layout.separator != " ":
        lines = map(partial(padding.sub, r"\1"), lines)
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)

    def rows() -> Iterator[list[str]]:
        line, index = layout.lines + 1, 0
        try:
            for row in reader:
                whole = titled <= len(row) and not filled(row[width:])
                if whole or (filled(row) and not row[0].startswith("# ") and not is_comment(row)):
                    if not whole and (len(row) > width or len(row) < max(2, titled / 3)):
                        raise _uneven(name, layout, line, row)
                    if not whole:
                        short.append(_ShortRow(index, line, row))
                    yield row[:width] + [""] * (width - len(row))
                    index += 1
                line = layout.lines + reader.line_num + 1
        except csv.Error:
            raise InputError(
                f"{name}, line {line}: a quote is not closed where its field ends. {_QUOTING}"
            ) from None

    schema = {str(i): pl.String for i in range(width)}
    parts = [pl.DataFrame(list(batch), schema, orient="row") for batch in batched(rows(), 50_000)]
    return pl.concat([pl.DataFrame(schema=schema), *parts]).select(
        pl.all().replace("", None)
    ), short


READER = Reader(("csv", "tsv", "tab"), lambda file: not file.archive, _read)
