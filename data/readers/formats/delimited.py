"""CSV and TSV as people, spreadsheets and scripts save them."""

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import batched, islice

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import Finding
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.grid import (
    HEAD_ROWS,
    filled,
    find_header,
    is_comment,
    tidy,
)
from matchlift.data.readers.table import Contents, check_shape, remark
from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column
from matchlift.data.values import decimal_mark, parse_numbers, per_value, trimmed, without_missing

_SEPARATORS = ",\t;|"
_HEAD_BYTES = 2**20
_QUOTING = 'Put a value that holds the separator or a quote in quotes, and write a quote as "".'


@dataclass(frozen=True)
class _Layout:
    """`lines` counts the lines down to the header's last; a higher `fit` is a likelier layout."""

    separator: str
    header: list[str]
    lines: int
    fit: tuple[bool, int, bool, bool, int, int]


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
    layout = max((_layout(head, mark, study) for mark in separators), key=lambda found: found.fit)
    if not filled(layout.header):
        raise InputError(f"{name} is empty. It needs a header and one row for each trial.")
    check_shape(name, columns=len(layout.header))
    body = _quickly(data, layout)
    part = tidy(layout.header, _carefully(data, layout, name) if body is None else body, name)
    return _with_points(part, layout.separator, study)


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
    return _Layout(separator, header, lines, (framed, matches, several, clean, even, len(header)))


def _frames_quotes(text: str, separator: str) -> bool:
    """Whether there are quotes and all are around whole fields, as only the right mark has them."""
    mark = re.escape(separator)
    field = rf'(?<![^{mark}\n]) *+"(?:[^"]++|"")*+" *(?![^{mark}\n])'
    return '"' in text and '"' not in re.sub(field, "", text)


def _quickly(data: bytes, layout: _Layout) -> pl.DataFrame | None:
    """The body as Polars reads it, or None if a row is not as wide as the header."""
    start = 0
    for _ in range(layout.lines):
        start = data.find(b"\n", start) + 1 or len(data)
    separator, width = layout.separator, len(layout.header)
    if data.find(f'{separator} "'.encode(), start) >= 0:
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
    inside = body.select(
        pl.sum_horizontal(pl.all().str.count_matches(separator, literal=True).sum())
    )
    between = data.count(separator.encode(), start) - inside.item()
    blank = body.select(pl.all_horizontal(pl.all().is_null()).sum()).item()
    if blank and blank != sum(1 for _ in re.finditer(rb"\n(?=\n)", data[max(start - 1, 0) :])):
        return None
    return body if between == (body.height - blank) * (width - 1) else None


def _carefully(data: bytes, layout: _Layout, name: str) -> pl.DataFrame:
    try:
        return _body(_rows(data, layout, name, padded=False), len(layout.header))
    except InputError:
        # Taking out the spaces after closing quotes can also take some out of a text.
        return _body(_rows(data, layout, name, padded=True), len(layout.header))


def _body(rows: Iterator[list[str]], width: int) -> pl.DataFrame:
    schema = {str(i): pl.String for i in range(width)}
    parts = [pl.DataFrame(schema=schema)]
    for batch in batched(rows, 50_000):
        part = pl.DataFrame(list(batch), schema=schema, orient="row")
        parts.append(part.select(pl.all().replace("", None)))
    return pl.concat(parts)


def _rows(data: bytes, layout: _Layout, name: str, *, padded: bool) -> Iterator[list[str]]:
    width = len(layout.header)
    titled = max(i for i, title in enumerate(layout.header, 1) if title.strip())
    padding = re.compile(f'(?<=") +(?=[{layout.separator}\n]|$)')
    raw = map(bytes.decode, islice(io.BytesIO(data), layout.lines, None))
    lines = (padding.sub("", line) for line in raw) if padded else raw
    reader = csv.reader(lines, delimiter=layout.separator, skipinitialspace=True, strict=True)
    line = layout.lines + 1
    try:
        for row in reader:
            if titled <= len(row) and not filled(row[width:]):
                yield row[:width] + [""] * (width - len(row))
            elif filled(row) and not row[0].startswith("# ") and not is_comment(row):
                raise InputError(
                    f"{name}, line {line}: the header has {titled} fields and this row has "
                    f"{len(row)}: {quoted(layout.separator.join(row))}. "
                    + (_QUOTING if len(row) > width else "Complete the row, or delete it.")
                )
            line = layout.lines + reader.line_num + 1
    except csv.Error:
        raise InputError(
            f"{name}, line {line}: a quote is not closed where its field ends. {_QUOTING}"
        ) from None


def _with_points(part: Contents, separator: str, study: Study) -> Contents:
    """Decimal commas as points, where the study or the file as a whole says that they are."""
    frame, roles = part.frame, study.columns
    if study.data.decimal == "." or (study.data.decimal is None and separator == ","):
        return part
    # `0,5` is a list of options, and the id `1.100` is not `1100`.
    names = (roles.options, roles.correct, roles.model, roles.cluster, *roles.item)
    texts = {match_column(frame.columns, name) for name in names if name}
    numeric = {}
    for column in frame.drop(filter(None, texts)):
        marked = column.str.contains(r"^[\s\-+−\d]*\d[,.]\d").any()
        values = without_missing(trimmed(column.unique())).drop_nulls() if marked else None
        if values is not None and not parse_numbers(values, ",").has_nulls():
            numeric[column.name] = values
    marks = {decimal_mark(values) for values in numeric.values()} - {None}
    commas = any(values.str.contains(",").any() for values in numeric.values())
    # Spreadsheets separate with semicolons where the comma is taken for decimals.
    if not (study.data.decimal or marks == {","} or (not marks and commas and separator == ";")):
        return part
    frame = frame.with_columns(per_value(frame[name], _pointed) for name in numeric)
    guesses = [] if study.data.decimal else _guesses(numeric, bool(marks), study)
    return replace(part, frame=frame, findings=(*part.findings, *guesses))


def _guesses(numeric: dict[str, pl.Series], proved: bool, study: Study) -> list[Finding]:
    """Outcomes that would be a thousand times larger or smaller under the other mark."""
    measured = [*study.outcomes, *(spec.baseline for spec in study.outcomes.values())]
    findings = []
    for name in dict.fromkeys(match_column(list(numeric), name) for name in measured if name):
        if name is None or decimal_mark(numeric[name]):
            continue
        # Other columns' decimal commas speak for this one's commas, but may be lists like `1,2`.
        doubtful = numeric[name].filter(numeric[name].str.contains(r"\." if proved else "[,.]"))
        if not doubtful.is_empty():
            example = doubtful.sort().head(1)
            message = (
                f"The file seems to have decimal commas, so {quoted(example[0])} in column "
                f"{quoted(name)} was read as {_pointed(example)[0]}. Give --decimal "
                '"," if that is right, and --decimal "." if not.'
            )
            findings.append(remark(message, "warning"))
    return findings


def _pointed(text: pl.Series) -> pl.Series:
    grouped = text.str.contains(r"^\s*[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?\s*%?\s*$")
    bare = text.str.replace_all(".", "", literal=True).zip_with(grouped, text)
    return bare.str.replace(",", ".", literal=True)


READER = Reader(("csv", "tsv", "tab"), lambda file: not file.archive, _read)
