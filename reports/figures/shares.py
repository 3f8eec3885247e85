"""A bar for each model or condition, divided into shares that add up to the whole."""

from dataclasses import replace

from matchlift.data.numbers import SHARE
from matchlift.reports import claims
from matchlift.reports.blocks.figures import forests
from matchlift.reports.charts import plots, theme
from matchlift.reports.document import Block
from matchlift.reports.presenter.exhibit import Exhibit

MOST_PANELS = 8


def draw(exhibit: Exhibit) -> list[Block]:
    """The parts of a bar are the values of the question's last key, in order."""
    part, width = exhibit.keys[-1], exhibit.view.width
    shown = exhibit.overall()
    keys = {key: count for key, count in shown.varying.items() if key != part}
    # The key with the most values goes down the side.
    shown = replace(shown, down=(max(keys, key=keys.__getitem__),) if keys else shown.down)
    across = [key for key in shown.across if key != part]
    rows = claims.estimated(shown.rows)
    panels = list(dict.fromkeys(shown.labels(row, across) for row in rows))
    tiles = [
        plots.Tile(
            ", ".join(shown.line(row)),
            shown.label(row, part),
            row.estimate,
            detail=claims.with_interval(SHARE, row, signed=False),
            panel=", ".join(shown.labels(row, across)),
        )
        for row in rows
        if shown.labels(row, across) in panels[:MOST_PANELS]
    ]
    colours = theme.ramp(len({tile.column for tile in tiles}))
    note = f"The first {MOST_PANELS} panels of {len(panels):,}." if panels[MOST_PANELS:] else ""
    return forests(
        exhibit.view,
        exhibit.name,
        shown.caption(note, intervals=False),
        tiles,
        lambda some: plots.shares(width, some, "Share of trials", colours=colours),
    )
