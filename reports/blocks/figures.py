"""A figure of any size. Its name stands for the whole, and a large one also has parts."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from itertools import batched
from typing import cast

from matchlift.reports.charts import plots
from matchlift.reports.charts.labels import text_width
from matchlift.reports.charts.plots import Mark, Placed, Tile
from matchlift.reports.document import Block, Chart, Figure
from matchlift.reports.view import View

# What one part holds before another is begun.
MOST_ROWS, MOST_COLUMNS = 51, 16
MOST_WRAPPED = 27
MOST_PARTS = 4


def forests[M: Placed](
    view: View,
    name: str,
    caption: str,
    marks: Sequence[M],
    draw: Callable[[Sequence[M]], Chart],
    *,
    log: bool = False,
) -> list[Block]:
    """The marks as one figure, in as many parts as it takes for each to fit a page."""
    if not marks:
        return []
    labels = list(dict.fromkeys(mark.label for mark in marks))
    panels = list(dict.fromkeys(mark.panel for mark in marks))
    grid = plots.Grid.fit(view.width, labels, panels, plots.PANEL)
    most = MOST_WRAPPED if grid.step(0) else MOST_ROWS
    stacked = max(1, most * 3 // 4 // (len(labels) + 4))
    shared = marks
    if isinstance(marks[0], Mark):
        intervals = cast(Sequence[Mark], marks)
        limits = plots.reach(intervals, view.study.report.unpooled_marks, log=log)
        shared = [cast(M, replace(mark, limits=limits)) for mark in intervals]
    pages = [
        [mark for mark in shared if mark.panel in some and mark.label in rows]
        for some in map(set, batched(panels, grid.columns * stacked))
        for rows in map(set, _evenly(labels, most))
    ]
    return _figure(name, caption, marks, pages, draw)


def heatmaps(
    name: str, caption: str, tiles: Sequence[Tile], draw: Callable[[Sequence[Tile]], Chart]
) -> list[Block]:
    """The same for tiles."""
    tiles = [tile for tile in tiles if tile.value is not None]
    labels = list(dict.fromkeys(tile.label for tile in tiles))
    columns = list(dict.fromkeys(tile.column for tile in tiles))
    wrapped = any(text_width(label) > 160 for label in labels)
    pages = [
        [tile for tile in tiles if tile.column in some and tile.label in rows]
        for some in map(set, _evenly(columns, MOST_COLUMNS))
        for rows in map(set, _evenly(labels, MOST_WRAPPED if wrapped else MOST_ROWS))
    ]
    return _figure(name, caption, tiles, pages, draw)


def _evenly(names: Sequence[str], most: int) -> list[tuple[str, ...]]:
    if not names:
        return []
    parts = -(-len(names) // most)
    return list(batched(names, -(-len(names) // parts)))


def _figure[T](
    name: str,
    caption: str,
    whole: Sequence[T],
    pages: Sequence[Sequence[T]],
    draw: Callable[[Sequence[T]], Chart],
) -> list[Block]:
    if not whole:
        return []
    pages = [page for page in pages if page]
    parts = [draw(page) for page in pages[:MOST_PARTS]] if len(pages) > 1 else []
    if len(pages) > MOST_PARTS:
        caption += (
            f" Print has the first {MOST_PARTS} of {len(pages)} parts; figures/{name}.pdf is whole."
        )
    return [Figure(name, caption, draw(whole), parts)]
