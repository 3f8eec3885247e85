"""A chart too large for a page, as several figures."""

from collections.abc import Callable, Sequence
from itertools import batched

from matchlift.reports.charts import plots
from matchlift.reports.charts.labels import text_width
from matchlift.reports.charts.plots import Placed, Tile
from matchlift.reports.document import Block, Chart, Figure
from matchlift.reports.view import View

# What one figure holds before another is begun, and how many of a kind are drawn.
MOST_ROWS, MOST_COLUMNS, MOST_FIGURES = 51, 16, 4
MOST_WRAPPED = 27


def forests[M: Placed](
    view: View,
    name: str,
    caption: str,
    marks: Sequence[M],
    draw: Callable[[Sequence[M]], Chart],
) -> list[Block]:
    """The marks in as many figures as it takes for each to fit a page."""
    if not marks:
        return []
    labels = list(dict.fromkeys(mark.label for mark in marks))
    panels = list(dict.fromkeys(mark.panel for mark in marks))
    grid = plots.Grid.fit(view.width, labels, panels, plots.PANEL)
    most = MOST_WRAPPED if grid.step(0) else MOST_ROWS
    stacked = max(1, most * 3 // 4 // (len(labels) + 4))
    pages = [
        [mark for mark in marks if mark.panel in some and mark.label in rows]
        for some in map(set, batched(panels, grid.columns * stacked))
        for rows in map(set, _evenly(labels, most))
    ]
    return _continued(name, caption, pages, draw)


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
    return _continued(name, caption, pages, draw)


def _evenly(names: Sequence[str], most: int) -> list[tuple[str, ...]]:
    if not names:
        return []
    parts = -(-len(names) // most)
    return list(batched(names, -(-len(names) // parts)))


def _continued[T](
    name: str, caption: str, pages: Sequence[Sequence[T]], draw: Callable[[Sequence[T]], Chart]
) -> list[Block]:
    pages = [page for page in pages if page]
    figures: list[Block] = []
    for number, page in enumerate(pages[:MOST_FIGURES], 1):
        part = f" Part {number} of {len(pages)}." if len(pages) > 1 else ""
        if number == MOST_FIGURES < len(pages):
            part += " The other parts are left to the CSV files."
        figures.append(
            Figure(name if number == 1 else f"{name}-{number}", caption + part, draw(page))
        )
    return figures
