"""The kinds of chart that sections share: intervals, heat maps and stacked shares.

Rows, panels and series appear in the order in which they are given. Users' text goes only into
data values, never into field names or expressions.
"""

import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import product
from typing import Any, Protocol

import altair as alt

from matchlift.data.numbers import Estimated, NumberFormat, percent
from matchlift.data.results.estimates import Estimate
from matchlift.reports.charts import theme
from matchlift.reports.charts.labels import HEADER_LINES, LINES, fitted, text_width, wrapped
from matchlift.reports.document import DAGGER, Chart
from matchlift.reports.names import printable
from matchlift.reports.view import ordered

POOLED, UNPOOLED = "Estimate", "Unpooled"
WITHHELD = "withheld"
SMALLEST = 7
GAP = 16
# The least width of a panel of intervals, and of one of bars.
PANEL, BARS = 84, 90


class Placed(Protocol):
    """Anything drawn in one row of one panel."""

    @property
    def label(self) -> str: ...
    @property
    def panel(self) -> str: ...


@dataclass(frozen=True)
class Mark:
    """A row of a results table with its place on a chart.

    The axis reaches at least to `limits`, which lets the parts of a figure share it. A row of the
    chart has a dagger if any of its marks is `flagged`.
    """

    label: str
    row: Estimated
    panel: str = ""
    series: str = ""
    limits: tuple[float, float] | None = None
    flagged: bool = False


@dataclass(frozen=True)
class Tile:
    """A value with its place. `text` is printed if there is room; `detail` is the tooltip."""

    label: str
    column: str
    value: float | None
    text: str = ""
    detail: str = ""
    panel: str = ""


@dataclass(frozen=True)
class Grid:
    """Labelled rows, repeated in panels that wrap to fit a figure's width."""

    labels: Mapping[str, str]
    panels: Mapping[str, str]
    columns: int
    width: int

    @classmethod
    def fit(cls, total: int, labels: Iterable[str], panels: Iterable[str], least: int) -> "Grid":
        """As many panels abreast as can each have `least` pixels."""
        names = list(dict.fromkeys(panels))
        rows = fitted(labels, total * (0.4 if len(names) * least < total / 3 else 0.3))
        room = total - max(map(text_width, rows.values())) - 24
        most = max(1, int((room + GAP) // (least + GAP)))
        columns = -(-len(names) // -(-len(names) // most))
        width = int((room + GAP) / columns - GAP)
        return cls(rows, fitted(names, width * 0.92, lines=None), columns, width)

    @property
    def across(self) -> int:
        """The width of the panels together."""
        return self.columns * (self.width + GAP) - GAP

    def step(self, least: float) -> int:
        """The height of a row."""
        return max(round(least), 24 if any("\n" in label for label in self.labels.values()) else 0)

    def y(self) -> alt.Y:
        """The rows' channel, for the field `label`."""
        axis = alt.Axis(labelExpr=LINES, labelLimit=0, ticks=False, domain=False, labelPadding=6)
        if any("\n" in label for label in self.labels.values()):
            axis["labelOffset"] = {"expr": "indexof(datum.label, '\\n') < 0 ? 0 : -5.5"}
            axis["labelLineHeight"] = theme.FONT_SIZE
        scale = alt.Scale(domain=list(self.labels.values()))
        return alt.Y("label:N", title=None, scale=scale, axis=axis)

    def title(self, text: str) -> list[str] | None:
        """The lines of the title under an axis. Panels have one title, which `draw` sets."""
        return wrapped(text, self.width).split("\n") if list(self.panels) == [""] else None

    def draw(
        self, layers: Sequence[alt.Chart], values: list[dict[str, Any]], step: int, title: str = ""
    ) -> Chart:
        """The layers over `values`, whose field `panel` picks the panel."""
        data = {"values": values}
        size: dict[str, Any] = {"width": self.width, "height": step * len(self.labels)}
        if list(self.panels) == [""]:
            return alt.LayerChart(data=data, layer=layers, **size)
        header = alt.Header(labelExpr=HEADER_LINES, labelLimit=0, title=None)
        if title:
            header["title"] = wrapped(title, self.across).split("\n")
            header["titleOrient"], header["titlePadding"] = "bottom", 4
        facet = {"field": "panel", "type": "nominal", "sort": {"field": "place", "op": "min"}}
        places = {panel: place for place, panel in enumerate(self.panels.values())}
        for value in values:
            value["place"] = places[value["panel"]]
        return alt.FacetChart(
            data=data,
            spec=alt.LayerChart(layer=layers, **size),
            facet=facet | {"header": header},
            columns=self.columns,
            resolve={"axis": {"x": "independent"}},
        )


def legend_of(names: Sequence[str], total: int) -> alt.Legend:
    """In one line if that fits above the plots, which take `total` pixels."""
    widths = [text_width(name) + 26 for name in names]
    columns = len(names) if sum(widths) <= total else max(1, int(total // max(widths)))
    return alt.Legend(symbolOpacity=1, title=None, columns=columns, labelExpr=LINES, symbolSize=50)


def _tooltip(*fields: tuple[str, str]) -> list[alt.Tooltip]:
    return [alt.Tooltip(f"{field}:N", title=title) for field, title in fields]


def _name(*parts: str) -> str:
    return printable(" · ".join(part for part in parts if part))


def intervals(
    width: int,
    marks: Sequence[Mark],
    fmt: NumberFormat,
    title: str,
    *,
    reference: float | None = None,
    signed: bool = False,
    band: float | None = None,
    colours: Sequence[str] = theme.PALETTE,
    order: Sequence[str] = (),
    unpooled: bool = False,
    log: bool = False,
) -> Chart:
    """A forest plot. With `unpooled`, each row's own observed value is drawn under its estimate.

    `reference` draws a line and `band` shades that far on either side of zero. Labels in `order`
    come first, which matters where the first panel lacks some.
    """
    daggers = {mark.label: mark.label + DAGGER for mark in marks if mark.flagged}
    marks = [replace(mark, label=daggers.get(mark.label, mark.label)) for mark in marks]
    labels = ordered((mark.label for mark in marks), [daggers.get(each, each) for each in order])
    grid = Grid.fit(width, labels, (mark.panel for mark in marks), PANEL)
    series = fitted((mark.series for mark in marks), width * 0.5)
    twice = unpooled and list(series) == [""]
    values = [value for mark in marks for value in _points(mark, fmt, signed, grid, series, twice)]
    low, high = marks[0].limits or reach(marks, twice, log=log)
    for value, end in product(values if log else (), ("x", "lower", "upper")):
        # An exact interval of a ratio can reach zero or have no end, and then runs off the axis.
        if value[end] in (0, math.inf):
            value[end] = high * 3 if value[end] else low / 3
    names = list(series.values())
    if names == [""]:
        names, colours = [POOLED, UNPOOLED] if twice else [POOLED], [theme.BLUE, theme.GREY]
    # Few rows get more room each.
    roomy = len(grid.labels) * -(-len(grid.panels) // grid.columns) <= 10
    pitch = 7 if roomy else 5
    # Series step aside only if they meet on a row.
    meet = len({(value["label"], value["panel"]) for value in values}) < len(values)
    for value in values:
        value["offset"] = meet * pitch * (names.index(value["series"]) - (len(names) - 1) / 2)

    axis = alt.Axis(tickCount=max(4, grid.width // 55), labelFlush=False, labelSeparation=4)
    heading = grid.title(title)
    scale = alt.Scale(zero=False, nice=False, padding=8)
    if log:
        scale["type"], axis["format"] = "log", "~g"
        axis["values"] = log_ticks(min(low, 1), max(high, 1), grid.width // 32)
        # Or Vega would thin them.
        axis["tickCount"] = len(axis["values"])
    if limits := marks[0].limits:
        scale["domain"] = {"unionWith": [end * fmt.factor for end in limits]}
    x = alt.X("x:Q", title=heading, axis=axis, scale=scale)
    legend = legend_of(names, grid.across) if len(names) > 1 else None
    palette = alt.Scale(domain=names, range=list(colours[: len(names)]))
    shapes = alt.Scale(domain=names, range=list(theme.SHAPES[: len(names)]))
    tooltip = _tooltip(("name", "Row"), ("series", "Shows"), ("text", "Value"))
    base = alt.Chart().encode(y=grid.y(), tooltip=tooltip)
    colour = alt.Color("series:N", scale=palette, legend=legend)
    shift = alt.ExprRef("datum.offset")
    layers = [
        *_guides(reference, band, fmt),
        base.mark_rule(strokeWidth=1.6 if roomy else 1.3, yOffset=shift).encode(
            x=alt.X("lower:Q", title=heading),
            x2="upper:Q",
            color=colour,
        ),
        base.mark_point(filled=True, opacity=1, size=34 if roomy else 22, yOffset=shift).encode(
            x=x,
            color=colour,
            shape=alt.Shape("series:N", scale=shapes, legend=legend),
        ),
    ]
    if any(value["text"] == WITHHELD for value in values):
        word = base.transform_filter(f"datum.text == '{WITHHELD}'")
        word = word.mark_text(color=theme.GREY, fontStyle="italic", x=grid.width / 2)
        layers.append(word.encode(text="text:N"))
    return grid.draw(
        layers, values, grid.step(pitch * max(len(names) * meet, 1.6) + (10 if roomy else 7)), title
    )


def _points(
    mark: Mark, fmt: NumberFormat, signed: bool, grid: Grid, series: Mapping[str, str], twice: bool
) -> list[dict[str, Any]]:
    """The mark's estimate and, if it is drawn `twice`, its observed value."""
    drawn = [(series[mark.series] or POOLED, mark.row)]
    if twice and isinstance(mark.row, Estimate):
        drawn.append((UNPOOLED, mark.row.unpooled))
    points = []
    for name, row in drawn:
        withheld = isinstance(row, Estimate) and bool(row.withheld)
        if row.estimate is None and not withheld:
            continue
        places = {"x": row.estimate, "lower": row.lower, "upper": row.upper}
        point: dict[str, Any] = {
            key: None if value is None else value * fmt.factor for key, value in places.items()
        }
        point |= {"label": grid.labels[mark.label], "panel": grid.panels[mark.panel]}
        point |= {"series": name, "name": _name(mark.label, mark.panel)}
        point["text"] = WITHHELD if withheld else fmt.cell(row, signed=signed)
        points.append(point)
    return points


def reach(marks: Sequence[Mark], unpooled: bool, *, log: bool = False) -> tuple[float, float]:
    """The least and the greatest value that a forest plot of these marks can draw."""
    rows = [mark.row for mark in marks]
    rows += [row.unpooled for row in rows if unpooled and isinstance(row, Estimate)]
    ends = [at for row in rows for at in (row.lower, row.estimate, row.upper) if at is not None]
    ends = [end for end in ends if math.isfinite(end) and (end > 0 or not log)]
    return min(ends, default=int(log)), max(ends, default=int(log))


def log_ticks(low: float, high: float, most: int) -> list[float]:
    """The finest round ticks of which no more than `most` lie from `low` to `high`."""
    powers = range(math.floor(math.log10(low)), math.ceil(math.log10(high)) + 1)
    even = [[1 + step * n for n in range(-19, 20)] for step in (0.01, 0.02, 0.05, 0.1, 0.2)]
    choices = [ticks for ticks in even if high / low < 3 and ticks[0] <= low and high <= ticks[-1]]
    for multiples in ((1, 1.5, 2, 3, 5, 7), (1, 2, 5), (1, 3)):
        choices.append([m * 10.0**p for p in powers for m in multiples])
    choices += [[10.0**p for p in powers if p % skip == 0] for skip in (1, 2, 5, 50)]
    inside = ([round(tick, 12) for tick in ticks if low <= tick <= high] for ticks in choices)
    return next((ticks for ticks in inside if len(ticks) <= max(most, 3)), [1])


def _guides(reference: float | None, band: float | None, fmt: NumberFormat) -> list[alt.Chart]:
    once = alt.Chart().transform_aggregate(n="count()")
    guides = []
    if band is not None:
        edge = band * fmt.factor
        shaded = once.transform_calculate(lower=repr(-edge), upper=repr(edge))
        guides.append(
            shaded.mark_rect(color=theme.LIGHT, opacity=0.7).encode(x="lower:Q", x2="upper:Q")
        )
    if reference is not None:
        line = once.transform_calculate(x=repr(reference * fmt.factor))
        guides.append(line.mark_rule(color=theme.INK, strokeWidth=0.8).encode(x="x:Q"))
    return guides


def heatmap(width: int, tiles: Sequence[Tile], title: str, *, top: float = 0) -> Chart:
    """Values by row and column, shaded from zero to `top` (by default the largest value)."""
    columns = list(dict.fromkeys(tile.column for tile in tiles))
    places = ((tile.label for tile in tiles), (tile.panel for tile in tiles))
    grid = Grid.fit(width - 10, *places, least=38 * len(columns))
    each = min(90, grid.width / len(columns))
    grid = Grid(grid.labels, grid.panels, grid.columns, int(each * len(columns)))
    heads, size, angle = _column_labels(columns, each)
    widest = max(text_width(tile.text) for tile in tiles) or 1
    lettering = min(theme.FONT_SIZE - 1, theme.FONT_SIZE * (each - 2) / widest)
    top = top or max((abs(tile.value or 0) for tile in tiles), default=0) or 1
    values = [
        {
            "label": grid.labels[tile.label],
            "panel": grid.panels[tile.panel],
            "column": heads[tile.column],
            "value": tile.value,
            "dark": abs(tile.value) > 0.62 * top,
            "text": tile.text if lettering >= SMALLEST else "",
            "name": _name(tile.label, tile.column, tile.panel),
            "detail": tile.detail or tile.text,
        }
        for tile in tiles
        if tile.value is not None
    ]
    axis = alt.Axis(labelExpr=LINES, labelLimit=0, labelAngle=angle, labelFontSize=size)
    axis["ticks"] = axis["domain"] = False
    x = alt.X("column:N", title=None, scale=alt.Scale(domain=list(heads.values())), axis=axis)
    shades = alt.Scale(
        domain=[0, top],
        range=list(theme.SEQUENTIAL),
        interpolate="lab",
        clamp=True,
    )
    legend = alt.Legend(gradientLength=160, gradientThickness=8, titleLimit=0, tickCount=4)
    heading = wrapped(title, width * 0.6).split("\n")
    tooltip = _tooltip(("name", "Row"), ("detail", "Value"))
    base = alt.Chart().encode(x=x, y=grid.y(), tooltip=tooltip)
    layers = [
        base.mark_rect(stroke="white").encode(
            fill=alt.Fill("value:Q", title=heading, scale=shades, legend=legend)
        ),
        base.mark_text(
            fontSize=round(lettering, 1), color=alt.ExprRef(f"datum.dark ? 'white' : '{theme.INK}'")
        ).encode(text="text:N"),
    ]
    return grid.draw(layers, values, grid.step(18 if len(grid.labels) <= 25 else 14))


def _column_labels(columns: Sequence[str], width: float) -> tuple[dict[str, str], int, int]:
    """Labels with their size and angle: level if no word need be broken, else turned."""
    longest = max(text_width(word) for column in columns for word in column.split() or [" "])
    for size in (theme.FONT_SIZE - 1, theme.FONT_SIZE - 2):
        room = (width - 2) * theme.FONT_SIZE / size
        labels = fitted(columns, room, lines=5)
        if longest <= room and "…" not in "".join(labels.values()):
            return labels, size, 0
    return fitted(columns, 150, lines=2 if width >= 26 else 1), theme.FONT_SIZE - 1, -90


def shares(
    width: int, tiles: Sequence[Tile], title: str, *, colours: Sequence[str] = theme.PALETTE
) -> Chart:
    """A bar for each row, divided among its columns; values are shares of 0–1."""
    grid = Grid.fit(width, (tile.label for tile in tiles), (tile.panel for tile in tiles), BARS)
    parts = fitted((tile.column for tile in tiles), width * 0.4)
    names = list(parts.values())
    values = [
        {
            "label": grid.labels[tile.label],
            "panel": grid.panels[tile.panel],
            "part": parts[tile.column],
            "order": names.index(parts[tile.column]),
            "value": tile.value,
            "name": _name(tile.label, tile.panel, tile.column),
            "detail": tile.detail or percent(tile.value),
        }
        for tile in tiles
        if tile.value is not None
    ]
    axis = alt.Axis(format="%", values=[0, 0.5, 1], grid=False, labelFlush=True)
    heading = grid.title(title)
    palette = alt.Scale(domain=names, range=list(colours[: len(names)]))
    bars = alt.Chart().mark_bar(stroke="white", strokeWidth=0.5, height={"band": 0.8})
    layer = bars.encode(
        x=alt.X("value:Q", title=heading, scale=alt.Scale(domain=[0, 1]), axis=axis),
        y=grid.y(),
        fill=alt.Fill("part:N", scale=palette, legend=legend_of(names, grid.across)),
        order="order:Q",
        tooltip=_tooltip(("name", "Row"), ("detail", "Share")),
    )
    return grid.draw([layer], values, grid.step(16 if len(grid.labels) <= 25 else 13), title)
