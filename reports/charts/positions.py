"""Charts of where choices fall: boards, and the followed rate split in two."""

import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import altair as alt

from matchlift.data.numbers import PERCENT, SHARE, percent
from matchlift.reports.charts import theme
from matchlift.reports.charts.labels import HEADER_LINES, fitted
from matchlift.reports.charts.plots import GAP, Grid
from matchlift.reports.document import Chart
from matchlift.reports.names import printable

type Board = dict[str, tuple[int, int]]

CONTROL, LIFT, DROP = "Already under the control", "Lift", "Fall below the control"


def board_of(positions: Sequence[str], kind: str, columns: int | None) -> Board | None:
    """Each position's row and column, if the positions are a board's.

    They are if the study says so, if they are named like `b2`, or if they are numbered cells, some
    of them closed on some trials, that end where a square does.
    """
    if all(re.fullmatch(r"[0-9]{1,3}", name) for name in positions):
        first = min(1, *map(int, positions))
        size = max(map(int, positions)) + 1 - first
        side = math.isqrt(size)
        columns = columns or (side if kind == "cell" and side >= 3 and side**2 == size else 1)
        if 1 < columns < size:
            return {name: divmod(int(name) - first, columns) for name in positions}
    elif columns != 1 and all(re.fullmatch(r"[a-zA-Z][0-9]{1,2}", name) for name in positions):
        files = sorted({name[0].lower() for name in positions})
        ranks = sorted({int(name[1:]) for name in positions}, reverse=True)
        if min(len(files), len(ranks)) > 1:
            return {n: (ranks.index(int(n[1:])), files.index(n[0].lower())) for n in positions}
    return None


def boards(width: int, board: Board, panels: Mapping[str, Mapping[str, float]]) -> Chart:
    """A heat map of the board for each panel's shares."""
    down, across = (max(place[axis] for place in board.values()) + 1 for axis in (0, 1))
    step = max(10, min(30, 150 // across))
    most = max(1, (width - 10 + GAP) // (step * across + GAP))
    names = fitted(panels, step * across + GAP - 4, lines=None)
    top = max(0.5, *(share for shares in panels.values() for share in shares.values()))
    values = [
        {
            "panel": names[panel],
            "place": place,
            "row": board[position][0],
            "column": board[position][1],
            "share": share,
            "dark": share > 0.62 * top,
            "text": percent(share, 0).removesuffix(PERCENT) if step >= 18 else "",
            "cell": printable(position) if step >= 30 else "",
            "name": printable(f"{panel} · {position}"),
            "detail": percent(share),
        }
        for place, (panel, shares) in enumerate(panels.items())
        for position, share in shares.items()
    ]
    base = alt.Chart().encode(
        x=alt.X("column:O", axis=None, scale=alt.Scale(domain=list(range(across)))),
        y=alt.Y("row:O", axis=None, scale=alt.Scale(domain=list(range(down)))),
        tooltip=[alt.Tooltip("name:N", title="Cell"), alt.Tooltip("detail:N", title="Share")],
    )
    shades = alt.Scale(domain=[0, top], range=list(theme.SEQUENTIAL), interpolate="lab")
    ticks = [0, 0.25, 0.5] if top < 0.75 else [0, 0.25, 0.5, 0.75]
    legend = alt.Legend(format="%", gradientLength=150, gradientThickness=8, values=ticks)
    ink = alt.ExprRef(f"datum.dark ? 'white' : '{theme.INK}'")
    layers = [
        base.mark_rect(stroke="#C8C8C8", strokeWidth=0.6).encode(
            fill=alt.Fill("share:Q", title="Share", scale=shades, legend=legend)
        ),
        base.mark_text(color=ink, dy=2 * (step >= 30)).encode(text="text:N"),
        base.mark_text(color=ink, opacity=0.7, fontSize=7, dx=-10, dy=-9).encode(text="cell:N"),
    ]
    header = alt.Header(labelExpr=HEADER_LINES, labelLimit=0, title=None)
    order = {"field": "place", "op": "min"}
    return alt.FacetChart(
        data={"values": values},
        spec=alt.LayerChart(layer=layers, width=step * across, height=step * down),
        facet={"field": "panel", "type": "nominal", "sort": order, "header": header},
        columns=math.ceil(len(panels) / math.ceil(len(panels) / most)),
    )


@dataclass(frozen=True)
class Split:
    """Rates of picking the target under the control and when it is urged."""

    label: str
    panel: str
    control: float
    naive: float


def split(width: int, marks: Sequence[Split]) -> Chart:
    """The naive rate of following as a tick, reached from the control's rate by the lift."""
    grid = Grid.fit(width, (mark.label for mark in marks), (mark.panel for mark in marks), 130)
    values: list[dict[str, Any]] = []
    for mark in marks:
        control, naive = mark.control, mark.naive
        detail = f"{percent(naive)} = {percent(control)} {SHARE.difference(naive - control)}"
        shared = {"label": grid.labels[mark.label], "panel": grid.panels[mark.panel]}
        shared |= {"name": " · ".join(filter(None, (mark.label, mark.panel))), "detail": detail}
        spans = [(CONTROL, 0.0, min(naive, control))]
        if naive != control:
            spans.append((LIFT if naive > control else DROP, control, naive))
        for part, start, end in spans:
            values.append({**shared, "naive": naive, "part": part, "start": start, "end": end})
    colours = {CONTROL: "#B8B8B8", LIFT: theme.BLUE, DROP: "#F3CBA8"}
    names = [name for name in colours if any(value["part"] == name for value in values)]
    tooltip = [alt.Tooltip("name:N", title="Row"), alt.Tooltip("detail:N", title="Share")]
    base = alt.Chart().encode(y=grid.y(), tooltip=tooltip)
    axis = alt.Axis(format="~%", values=[0, 0.5, 1], labelFlush=True, labelOverlap="greedy")
    bars = base.mark_bar(height={"band": 0.7}).encode(
        x=alt.X("start:Q", title="Picked the target", scale=alt.Scale(domain=[0, 1]), axis=axis),
        x2="end:Q",
        fill=alt.Fill(
            "part:N",
            scale=alt.Scale(domain=names, range=[colours[name] for name in names]),
            legend=alt.Legend(title=None, columns=1 if len(names) > 2 else 2),
        ),
    )
    legend = alt.Legend(title=None, symbolType="M0,-1V1", symbolStrokeWidth=2)
    stroke = alt.Stroke("tick:N", scale=alt.Scale(range=[theme.INK]), legend=legend)
    ticks = base.mark_point(shape="M0,-1V1", size=220, strokeWidth=2, opacity=1)
    ticks = ticks.transform_calculate(tick="'Naive rate'").encode(x="naive:Q", stroke=stroke)
    return grid.draw([bars, ticks], values, grid.step(17))
