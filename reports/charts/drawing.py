"""Vega-Lite as SVG, PDF and PNG. A chart that was drawn before is taken from the cache.

Run as a program, this draws the charts on its input into the cache. The converter holds Python's
lock, so only another process can use another core.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from functools import cache
from importlib.metadata import version
from pathlib import Path
from typing import Any

import vl_convert

from matchlift.data.cache import cached_files, is_cached
from matchlift.data.files import file_sha256, json_sha256

PIXELS_PER_INCH, DOTS_PER_INCH = 96, 300
# A PNG of a longer figure has fewer dots to the inch, so that it fits in memory.
MOST_DOTS = 12_000
# Starting another converter costs about as much as drawing this many charts.
WORTH_A_PROCESS = 8

type Spec = dict[str, Any]

_SIZE = re.compile(r'width="([\d.]+)" height="([\d.]+)" viewBox="[^"]*"')
_NOT_XML = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufffe\uffff]")
# Letters outside the converter's own font, whose look depends on the fonts installed today.
_FOREIGN = re.compile("[^\x00-\u052f\u2000-\u22ff]")


def draw_all(specs: Sequence[Spec], width: int) -> Iterator[dict[str, bytes]]:
    """`draw` for each chart, on two cores where many are new."""
    new = [spec for spec in specs if (key := _key(spec, width)) and not is_cached("figures", key)]
    with _drawn_meanwhile(new[: len(new) // 3 : -1], width):
        yield from (draw(spec, width) for spec in specs)


def shape(svg: bytes) -> tuple[float, float]:
    """A drawn chart's height in inches, and how far its lettering was scaled down to fit."""
    found = re.search(rb'width="([\d.]+)in" height="([\d.]+)in" viewBox="\S+ 0 ([\d.]+)', svg)
    assert found is not None
    return float(found[2]), float(found[1]) * PIXELS_PER_INCH / float(found[3])


def vega_script() -> bytes:
    """Vega as one script for a web page. Bundling it takes seconds."""

    def bundle() -> dict[str, bytes]:
        # The stub lacks the argument's default.
        return {"vega.js": vl_convert.javascript_bundle().encode()}  # type: ignore[call-arg]

    return cached_files("scripts", f"vega-{version('vl-convert-python')}", bundle)["vega.js"]


@contextmanager
def _drawn_meanwhile(specs: Sequence[Spec], width: int) -> Iterator[None]:
    """Whatever the other process has not drawn by the time that it is needed is drawn here."""
    if len(specs) < WORTH_A_PROCESS or (os.cpu_count() or 1) < 2 or not sys.executable:
        yield
        return
    with tempfile.TemporaryFile() as orders:
        orders.write(json.dumps([specs, width]).encode())
        orders.seek(0)
        # -P: nothing is imported from the working folder, which may be a stranger's study.
        command = [sys.executable, "-P", "-m", __name__]
        with subprocess.Popen(command, stdin=orders, stderr=subprocess.DEVNULL) as helper:
            try:
                yield
            finally:
                helper.kill()


@cache
def _converter() -> list[str]:
    return [version("vl-convert-python"), file_sha256(Path(__file__))]


def _key(spec: Spec, width: int) -> str | None:
    if _FOREIGN.search(json.dumps(spec, ensure_ascii=False)):
        return None
    return json_sha256([spec, width, _converter()])


def draw(spec: Spec, width: int) -> dict[str, bytes]:
    """The chart's files by extension, each exactly `width` pixels wide."""
    if key := _key(spec, width):
        return cached_files("figures", key, lambda: _files(spec, width))
    return _files(spec, width)


def _files(spec: Spec, width: int) -> dict[str, bytes]:
    """A narrower chart is centred, so that lettering has one size in every figure."""
    svg = vl_convert.vegalite_to_svg(spec, allowed_base_urls=[])
    svg = _NOT_XML.sub(lambda found: ascii(found[0])[1:-1], svg)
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
    dots = min(DOTS_PER_INCH, MOST_DOTS * PIXELS_PER_INCH / height)
    return {
        "svg": sized("in", 1 / PIXELS_PER_INCH).encode(),
        "pdf": vl_convert.svg_to_pdf(points),
        "png": vl_convert.svg_to_png(points, ppi=dots),
    }


if __name__ == "__main__":
    ordered, pixels = json.load(sys.stdin.buffer)
    for each in ordered:
        draw(each, pixels)
