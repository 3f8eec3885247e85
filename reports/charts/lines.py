"""Estimates along a number, such as a dose or a model's size."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any, Literal

import altair as alt

from matchlift.data.numbers import Estimated, NumberFormat, exact
from matchlift.reports.charts import theme
from matchlift.reports.charts.labels import HEADER_LINES, fitted, wrapped
from matchlift.reports.charts.plots import GAP, legend_of, log_ticks
from matchlift.reports.document import Chart

# The pixels of the vertical axis with its title, and the least width of a panel.
AXIS, PANEL = 56, 100


@dataclass(frozen=True)
class Point:
    """A row of a results table at a place on the horizontal axis. `name` is for its tooltip.

    `line` is the height of a fitted line there, which is drawn dashed. `drawn` says whether it has
    a marker, lies on its series' curve, or both.
    """

    x: float
    row: Estimated
    panel: str = ""
    series: str = ""
    name: str = ""
    line: float | None = None
    drawn: Literal["marker", "curve", "both"] = "both"


def curves(
    width: int,
    points: Sequence[Point],
    fmt: NumberFormat,
    x_title: str,
    y_title: str,
    *,
    log: bool = False,
    reference: float | None = None,
    signed: bool = False,
    joined: bool = True,
) -> Chart:
    """A line through each series' estimates, in a band of their intervals. Panels share both axes.

    Points that are not `joined` stand alone, each with a bar for its interval.
    """
    points = [point for point in points if point.row.estimate is not None]
    count = len({point.panel for point in points})
    most = max(1, (width - AXIS + GAP) // (PANEL + GAP))
    columns = -(-count // -(-count // most))
    across = min((width - AXIS - 12 + GAP) // columns - GAP, 400)
    down = min(max(round(0.62 * across), 76), 200)
    panels = fitted((point.panel for point in points), across, lines=None)
    series = fitted((point.series for point in points), width * 0.5)
    values = [
        _value(point, fmt, signed)
        | {"panel": panels[point.panel], "place": list(panels).index(point.panel)}
        | {"series": series[point.series]}
        for point in points
    ]
    names, faceted = list(series.values()), list(panels) != [""]
    x_lines = wrapped(x_title, width - 2 * AXIS).split("\n")
    y_lines = wrapped(y_title, max(down, 100)).split("\n")

    x_scale = alt.Scale(type="log" if log else "linear", zero=False, nice=False, padding=8)
    x_axis = alt.Axis(tickCount=max(3, across // 50), grid=False, labelSeparation=4, format=",~f")
    places = [point.x for point in points]
    # Vega's own ticks are unevenly labelled, and do only where there are too few round ones.
    if log and len(ticks := log_ticks(min(places), max(places), across // 36)) > 2:
        x_axis["values"], x_axis["tickCount"] = ticks, len(ticks)
    elif all(float(point.x).is_integer() for point in points):
        x_axis["tickMinStep"] = 1
    x = alt.X("x:Q", title=None if faceted else x_lines, scale=x_scale, axis=x_axis)
    y_scale, y_axis = alt.Scale(zero=False), alt.Axis(tickCount=4)
    legend = legend_of(names, width - AXIS) if len(names) > 1 else None
    palette = alt.Scale(domain=names, range=list(theme.PALETTE[: len(names)]))
    shapes = alt.Scale(domain=names, range=list(theme.SHAPES[: len(names)]))
    base = alt.Chart().encode(x=x, color=alt.Color("series:N", scale=palette, legend=legend))

    def y(field: str) -> alt.Y:
        return alt.Y(f"{field}:Q", title=y_lines, scale=y_scale, axis=y_axis)

    curve = base.transform_filter("datum.drawn != 'marker'")
    markers = base.transform_filter("datum.drawn != 'curve'")
    spread = curve.mark_area(opacity=0.18) if joined else base.mark_rule(opacity=0.6)
    layers = [spread.encode(y=y("lower"), y2="upper:Q")]
    if reference is not None:
        once = alt.Chart().transform_aggregate(n="count()")
        level = once.transform_calculate(level=repr(reference * fmt.factor))
        layers.append(level.mark_rule(color=theme.INK, strokeWidth=0.8).encode(y=y("level")))
    if any(point.line is not None for point in points):
        dashed = alt.Chart().mark_line(color=theme.INK, strokeWidth=1, strokeDash=[4, 3])
        layers.append(dashed.encode(x=x, y=y("line"), detail="series:N"))
    if joined:
        layers.append(curve.mark_line(strokeWidth=1.4).encode(y=y("y")))
    layers.append(
        markers.mark_point(filled=True, opacity=1, size=16 if faceted else 28).encode(
            y=y("y"),
            shape=alt.Shape("series:N", scale=shapes, legend=legend),
            tooltip=[alt.Tooltip("name:N", title="At"), alt.Tooltip("text:N", title="Value")],
        )
    )
    if not faceted:
        return alt.LayerChart(data={"values": values}, layer=layers, width=across, height=down)
    header = alt.Header(labelExpr=HEADER_LINES, labelLimit=0, title=x_lines, titleOrient="bottom")
    order = {"field": "place", "op": "min"}
    return alt.FacetChart(
        data={"values": values},
        spec=alt.LayerChart(layer=layers, width=across, height=down),
        facet={"field": "panel", "type": "nominal", "sort": order, "header": header},
        columns=columns,
        resolve={"axis": {"x": "independent"}},
    )


def _value(point: Point, fmt: NumberFormat, signed: bool) -> dict[str, Any]:
    row = point.row
    places = {"y": row.estimate, "lower": row.lower, "upper": row.upper, "line": point.line}
    name = filter(None, (point.name, point.panel, point.series, exact(point.x)))
    return {key: None if at is None else at * fmt.factor for key, at in places.items()} | {
        "x": point.x,
        "drawn": point.drawn,
        "name": " · ".join(name),
        "text": fmt.cell(row, signed=signed),
    }
