"""One look for every chart. The colours are Okabe and Ito's, which colour-blind readers tell apart.

Colour never stands for a model: models are rows, so a chart holds for one of them or forty.
"""

from typing import Any

from altair.utils.schemapi import debug_mode

from matchlift.reports.document import Chart

BLUE, VERMILION, GREEN, ORANGE = "#0072B2", "#D55E00", "#009E73", "#E69F00"
PURPLE, SKY, GREY, LIGHT, INK = "#CC79A7", "#56B4E9", "#7A7A7A", "#E3E3E3", "#1A1A1A"
PALETTE = (BLUE, VERMILION, GREEN, ORANGE, PURPLE, SKY, INK, GREY)
SHAPES = ("circle", "square", "diamond", "triangle-up", "triangle-down", "cross", "triangle-left")
SEQUENTIAL = ("#F7FAFD", "#08508A")

# The converter carries Liberation Sans, which has the metrics of Arial and Helvetica.
FONT = "Liberation Sans, Arial, Helvetica, sans-serif"
FONT_SIZE = 11

_TEXT = {
    "labelFontSize": FONT_SIZE,
    "titleFontSize": FONT_SIZE,
    "labelColor": INK,
    "titleColor": INK,
    "titleFontWeight": "normal",
}
CONFIG: dict[str, Any] = {
    "font": FONT,
    "background": "white",
    "padding": 4,
    "view": {"stroke": None},
    "axis": _TEXT | {"gridColor": "#ECECEC", "domainColor": GREY, "tickColor": GREY},
    "legend": _TEXT | {"orient": "top", "labelLimit": 0, "offset": 8, "columnPadding": 14},
    "header": _TEXT | {"labelFontWeight": "bold", "labelPadding": 4},
    "title": {"fontSize": FONT_SIZE, "color": INK},
    "text": {"fontSize": FONT_SIZE - 1},
    "mark": {"color": BLUE},
    "facet": {"spacing": 16},
    "range": {"category": list(PALETTE), "heatmap": list(SEQUENTIAL), "ramp": list(SEQUENTIAL)},
}


def themed(chart: Chart) -> Chart:
    """A copy of the chart in this theme. Altair's own global theme is left alone."""
    with debug_mode(False):  # or Altair checks the whole copy against its schema
        copy = chart.copy(deep=False)
    copy["config"] = CONFIG
    return copy


def specification(chart: Chart) -> dict[str, Any]:
    """The themed chart as Vega-Lite."""
    return themed(chart).to_dict(validate=False, context={"pre_transform": False})


def ramp(count: int) -> list[str]:
    """Evenly spaced shades for ordered values, from light to dark."""
    light, dark = (bytes.fromhex(end[1:]) for end in ("#D6E4F0", SEQUENTIAL[1]))
    places = [step / max(count - 1, 1) for step in range(count)]
    return [
        "#" + bytes(round(a + (b - a) * at) for a, b in zip(light, dark, strict=True)).hex()
        for at in places
    ]
