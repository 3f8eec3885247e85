"""Fitting a table into a width: where intervals go, where text wraps, and where it is divided."""

import re
from collections.abc import Sequence
from dataclasses import dataclass, replace
from itertools import groupby

from matchlift.reports.charts.labels import text_width, wrapped
from matchlift.reports.charts.theme import FONT_SIZE
from matchlift.reports.document import Cell, Table

POINTS_PER_INCH = 72
# Sizes in points: of the lettering, of an interval's, and of the space between columns.
SIZE, INTERVAL_SIZE, GAP = 9, 8, 8
# A heading may widen its column to this before it wraps, and text is never wrapped narrower.
HEADING, NARROWEST_TEXT = 66, 80
_TIE = "\N{NO-BREAK SPACE}"


@dataclass(frozen=True)
class Layout:
    """A table, or some of its columns. `stacked` puts each interval under its estimate."""

    table: Table
    widths: Sequence[float]
    stacked: bool

    @property
    def width(self) -> float:
        """In points."""
        return sum(self.widths) + GAP * (len(self.widths) - 1)

    @property
    def spans(self) -> list[tuple[str, range]]:
        """Each heading of `over` with its columns."""
        return _spans(self.table)

    def interval_width(self, column: int) -> float:
        """That of the column's longest interval."""
        return _intervals(self.table, column)

    def wraps(self, column: int) -> bool:
        """Whether some text in the column takes more than a line."""
        return _natural(self.table, column, self.stacked) > self.widths[column] + 0.01


def lines(text: str, width: float) -> list[str]:
    """The text broken to fit that many points, with nothing left out."""
    broken = wrapped(_tied(text), (width + 0.01) * FONT_SIZE / SIZE)
    return broken.replace(_TIE, " ").split("\n")


def _tied(text: str) -> str:
    """With no break inside an interval, or inside a heading's `[95% CrI]`."""
    return re.sub(r"\[[^\]]{1,24}\]", lambda found: found[0].replace(" ", _TIE), text)


def fitting(table: Table, inches: float) -> Layout | None:
    """The whole table within the width: with intervals beside, or under, or with text wrapped."""
    room = inches * POINTS_PER_INCH
    for text in (max(share * room, NARROWEST_TEXT) for share in (1, 0.6, 0.42, 0.28)):
        for stacked in (False, True):
            if (layout := _layout(table, stacked, text)).width <= room:
                return layout
    return None


def divided(table: Table, inches: float) -> list[Layout]:
    """As few tables as fit the width, each with the labels and about as many other columns."""
    if whole := fitting(table, inches):
        return [whole]
    labels, rest = range(table.labels), range(table.labels, len(table.header))
    for count in range(2, len(rest) + 1):
        each = -(-len(rest) // count)
        parts = [_only(table, [*labels, *rest[at : at + each]]) for at in range(0, len(rest), each)]
        layouts = [layout for part in parts if (layout := fitting(part, inches))]
        if len(layouts) == len(parts):
            stacked = any(layout.stacked for layout in layouts)
            return [replace(layout, stacked=stacked) for layout in layouts]
    # The labels alone are too wide, so dividing cannot help.
    return [_layout(table, True, NARROWEST_TEXT)]


def _only(table: Table, columns: Sequence[int]) -> Table:
    return replace(
        table,
        header=[table.header[at] for at in columns],
        over=[table.over[at] for at in columns] if table.over else (),
        rows=[[row[at] for at in columns] for row in table.rows],
    )


def _layout(table: Table, stacked: bool, text: float) -> Layout:
    widths = [
        min(max(_natural(table, column, stacked), _heading(head)), text)
        if _is_text(table, column)
        else max(_natural(table, column, stacked), min(_heading(head), text))
        for column, head in enumerate(table.header)
    ]
    for head, columns in _spans(table):
        short = min(_heading(head), text) - sum(widths[at] + GAP for at in columns) + GAP
        widths[columns[-1]] += max(short, 0)
    return Layout(table, widths, stacked)


def _spans(table: Table) -> list[tuple[str, range]]:
    runs = groupby(range(len(table.over)), table.over.__getitem__)
    return [(head, range(ats[0], ats[-1] + 1)) for head, run in runs if (ats := list(run))]


def _is_text(table: Table, column: int) -> bool:
    return not any(isinstance(row[column], Cell) for row in table.rows)


def _points(text: str, size: float = SIZE) -> float:
    return text_width(text) * size / FONT_SIZE


def _heading(text: str) -> float:
    """Wide enough for its longest word, and for the whole in about three lines."""
    whole = _points(text)
    return max(min(whole, HEADING), whole / 2.5, *map(_points, _tied(text).split(" ")))


def _intervals(table: Table, column: int) -> float:
    cells = (row[column] for row in table.rows)
    texts = (cell.interval for cell in cells if isinstance(cell, Cell))
    return max((_points(text, INTERVAL_SIZE) for text in texts), default=0)


def _natural(table: Table, column: int, stacked: bool) -> float:
    def width(cell: str | Cell) -> float:
        if isinstance(cell, str):
            return _points(cell)
        return _points(cell.estimate) * (1.15 if cell.best else 1)

    first = max((width(row[column]) for row in table.rows), default=0)
    second = _intervals(table, column)
    return max(first, second) if stacked or not second else first + 3 + second
