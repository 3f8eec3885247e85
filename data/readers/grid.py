"""From cells of text, as a CSV file or a worksheet has them, to a table with a header."""

from collections import Counter
from collections.abc import Sequence

import polars as pl

from matchlift.data.findings import FindingKind
from matchlift.data.readers.table import Contents, check_shape
from matchlift.data.study import Study
from matchlift.data.trials.columns import header_key, named_columns

# How far down the header is looked for.
HEAD_ROWS = 200
_TOTALS = ("total", "totals", "grand total", "sum", "average", "mean")
_TOTAL = FindingKind("input", "repair", "The last row of {file}, {label:quoted}, was left out.")

type Cells = Sequence[str | None]


def filled(row: Cells) -> list[str]:
    return [cell.strip() for cell in row if cell and cell.strip()]


def is_comment(row: Cells) -> bool:
    return bool(row and row[0] and row[0].startswith("#") and len(filled(row)) == 1)


def find_header(rows: Sequence[Cells], study: Study) -> tuple[int, int]:
    """The header's index among the first rows, and how many of the study's columns it has."""
    wanted = {header_key(name) for name in named_columns(study)}
    matches = [len(wanted & set(map(header_key, filled(row)))) for row in rows]
    if max(matches, default=0) >= 2:
        return matches.index(max(matches)), max(matches)
    # A title, or a line of export details, fills fewer cells than the table's rows do.
    sizes = [0 if is_comment(row) else len(filled(row)) for row in rows]
    usual = Counter(filter(None, reversed(sizes))).most_common(1)
    least = max(min(2, usual[0][0]), 0.7 * usual[0][0]) if usual else 0
    index = next((i for i, size in enumerate(sizes) if size >= least), 0)
    return index, matches[index] if matches else 0


def tidy(header: Cells, body: pl.DataFrame, name: str) -> Contents:
    """The body under its header, without the rows and columns that hold no trial."""
    check_shape(name, body.height, body.width)
    titles = [" ".join((title or "").replace("\ufeff", "").split()) for title in header]
    cells = [pl.nth(i).str.strip_chars().fill_null("") for i in range(body.width)]
    # Only a row whose first cell is suspect needs a look at the rest.
    firsts = body.to_series(0).unique()
    bare = firsts.str.strip_chars().fill_null("").str.strip_prefix("\ufeff")
    odd = firsts.filter(bare.is_in(["", titles[0]]) | bare.str.contains(r"^(#|[-=]{3})"))
    searched = body.to_series(0) if len(odd) else odd
    suspects = searched.is_in(odd.implode(), nulls_equal=True).arg_true()
    again = [cell == title for cell, title in zip(cells[1:], titles[1:], strict=True)]
    empty = pl.all_horizontal(
        pl.lit(True), *(cell.str.contains(r"^([-=]{3,})?$") for cell in cells[1:])
    )
    spare = body[suspects].with_columns(spare=empty | pl.all_horizontal(pl.lit(True), *again))
    if spare["spare"].any():
        keep = pl.repeat(True, body.height, eager=True)
        body = body.filter(keep.scatter(suspects.filter(spare["spare"]), False))
    frame = _titled(titles, body)
    if frame.height > 2 and frame.width:
        labels = frame.to_series(0)
        if (labels[-1] or "").strip(" :").lower() in _TOTALS and (labels == labels[-1]).sum() == 1:
            total = _TOTAL(file=name.rpartition("/")[2], label=labels[-1])
            return Contents(frame.head(-1), (total,))
    return Contents(frame)


def _titled(titles: Sequence[str], body: pl.DataFrame) -> pl.DataFrame:
    """Different columns under one title are numbered, so that neither is taken for the other."""
    groups: dict[str, list[pl.Series]] = {}
    for i, (title, column) in enumerate(zip(titles, body.get_columns(), strict=True)):
        if title or column.null_count() < len(column):
            group = groups.setdefault(title or f"column {i + 1}", [])
            if not any(column.equals(other) for other in group):
                group.append(column)
    return pl.DataFrame(
        {
            title if len(group) == 1 else f"{title} ({i})": column
            for title, group in groups.items()
            for i, column in enumerate(group, 1)
        }
    )
