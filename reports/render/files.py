"""From results to a report's files. Quarto sees only a scratch folder that we filled ourselves."""

import json
import os
import re
import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from importlib.metadata import version
from importlib.resources import files as package_files
from pathlib import Path
from typing import Any

import vl_convert

from matchlift.data.cache import cache_folder
from matchlift.data.progress import Progress
from matchlift.reports.charts import figures
from matchlift.reports.document import Block
from matchlift.reports.outline import outline
from matchlift.reports.render.prose import Prose
from matchlift.reports.render.qmd import QmdWriter
from matchlift.reports.render.quarto import Quarto
from matchlift.reports.render.word import restyled
from matchlift.reports.tables import manuscript
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import PIXELS_PER_INCH, View

TARGETS = {"html": "html", "pdf": "typst", "docx": "docx"}
SOURCE = "report.qmd"
STYLE = ("report.css", "text.lua", "typst-show.typ", "word.lua")


def asset(name: str) -> bytes:
    """A file that ships with the package."""
    return (package_files("matchlift.reports") / "assets" / name).read_bytes()


@dataclass(frozen=True)
class Draft:
    """Everything but the rendered reports, by file name, and each chart for the browser."""

    title: str
    files: Mapping[str, bytes]
    charts: Mapping[str, dict[str, Any]]


def draft(
    view: View,
    subtitle: str,
    changed: Sequence[Block],
    names: Mapping[str, str],
    progress: Progress,
) -> Draft:
    """Write the source, the figures and the files for a manuscript."""
    report = outline(view, changed)
    numbers = headlines(view, names)
    files = {f"style/{name}": asset(name) for name in STYLE}
    files["references.bib"] = asset("references.bib")
    files |= manuscript.number_files(numbers) | manuscript.methods_files(view)
    files |= {
        name: content for table in report.tables for name, content in manuscript.table_files(table)
    }

    charts, sizes = {}, {}
    for done, figure in enumerate(report.figures):
        progress("Drawing figures", done, len(report.figures))
        spec = charts[figure.name] = figures.specification(figure.chart)
        spec["usermeta"] = {"width": view.width}
        drawn, height = figures.drawn(spec, view.width)
        files |= {f"figures/{figure.name}.{kind}": content for kind, content in drawn.items()}
        sizes[figure.name] = (view.width / PIXELS_PER_INCH, height / PIXELS_PER_INCH)
        progress("Drawing figures", done + 1, len(report.figures))

    citations = re.findall(r"^@\w+\{(\w+),", files["references.bib"].decode(), re.MULTILINE)
    prose = Prose({each.name: each.text for each in numbers}, report.references, citations)
    text = QmdWriter(prose, sizes).report(report, subtitle, view.study.report.authors)
    return Draft(report.title, files | {SOURCE: text.encode()}, charts)


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each file, with the folders that its name holds."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content)


def render(source: Draft, formats: Sequence[str], quarto: Quarto) -> dict[str, bytes]:
    """The report in each format, by file name. One run of Quarto makes them all."""
    with tempfile.TemporaryDirectory(prefix="matchlift-") as scratch:
        folder = Path(scratch)
        needed = ("figures/", "style/", "references.bib", SOURCE)
        write_files(
            folder, {name: each for name, each in source.files.items() if name.startswith(needed)}
        )
        quarto.render(folder / SOURCE, ",".join(TARGETS[name] for name in formats))
        reports = {f"report.{name}": (folder / f"report.{name}").read_bytes() for name in formats}
    if "html" in formats and source.charts:
        reports["report.html"] = _interactive(reports["report.html"], source.charts)
    if "docx" in formats:
        reports["report.docx"] = restyled(reports["report.docx"], asset("word-styles.xml").decode())
    return reports


def _vega() -> str:
    """Vega as one script. Bundling it takes seconds, so it is kept in the user's cache."""
    release = version("vl-convert-python")
    kept = cache_folder() / f"vega-{release}.js"
    with suppress(OSError):
        return kept.read_text(encoding="utf-8")
    script = vl_convert.javascript_bundle()  # type: ignore[call-arg]  # its stub lacks the default
    with suppress(OSError):
        kept.parent.mkdir(parents=True, exist_ok=True)
        partial = kept.with_suffix(f".{os.getpid()}")
        partial.write_text(script, encoding="utf-8", newline="")
        partial.replace(kept)
    return script


def _interactive(page: bytes, charts: Mapping[str, dict[str, Any]]) -> bytes:
    """The page with Vega in it, which is added here so that Pandoc need not read it."""
    specs = json.dumps(charts, separators=(",", ":")).replace("<", "\\u003c")
    scripts = (
        f'<script type="application/json" id="charts">{specs}</script>\n'
        f"<script>{_vega()}</script>\n"
        f"<script>{asset('charts.js').decode()}</script>\n"
    )
    before, end, after = page.rpartition(b"</body>")
    return before + scripts.encode() + end + after
