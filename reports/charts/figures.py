"""Charts as files for a manuscript, and as specifications for the browser."""

import re
from typing import Any

import vl_convert

from matchlift.reports.charts.theme import themed
from matchlift.reports.document import Chart
from matchlift.reports.view import PIXELS_PER_INCH

DOTS_PER_INCH = 300
_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"')


def specification(chart: Chart) -> dict[str, Any]:
    """The themed chart as Vega-Lite."""
    return themed(chart).to_dict(validate=False, context={"pre_transform": False})


def drawn(spec: dict[str, Any], width: int) -> tuple[dict[str, bytes], float]:
    """The chart's files by extension, each exactly `width` pixels wide, and its height.

    A narrower chart is centred, so that lettering has one size in every figure.
    """
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    size = _SIZE.search(svg)
    assert size is not None
    across, down = float(size[1]), float(size[2])
    full = max(across, width)
    height = down * width / full
    left = (across - full) / 2

    def sized(unit: str, each: float) -> str:
        box = f'width="{width * each:g}{unit}" height="{height * each:g}{unit}" '
        box += f'viewBox="{left:g} 0 {full:g} {down:g}"'
        paper = f'<rect x="{left:g}" width="{full:g}" height="{down:g}" fill="white"/>'
        return svg[: size.start()] + box + svg[size.end() :].replace(">", ">" + paper, 1)

    # The converter takes a pixel to be a point.
    points = sized("", 72 / PIXELS_PER_INCH)
    files = {
        "svg": sized("in", 1 / PIXELS_PER_INCH).encode(),
        "pdf": vl_convert.svg_to_pdf(points),
        "png": vl_convert.svg_to_png(points, ppi=DOTS_PER_INCH),
    }
    return files, height
