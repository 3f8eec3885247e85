"""From results to a draft: the report's source, its figures and the files for a manuscript."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from importlib.resources import files as package_files
from pathlib import Path

from matchlift.data.files import naming
from matchlift.data.progress import Progress
from matchlift.reports.charts import drawing
from matchlift.reports.charts.drawing import Spec
from matchlift.reports.charts.theme import specification
from matchlift.reports.document import Block, Figure
from matchlift.reports.outline import outline
from matchlift.reports.render.prose import Prose
from matchlift.reports.render.qmd import TALLEST, Picture, QmdWriter
from matchlift.reports.tables import latex, manuscript
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import View

SOURCE = "report.qmd"
STYLE = (
    "report.css",
    "text.lua",
    "typst-show.typ",
    "word.lua",
    "floats.lua",
    "page.html",
    "page.typ",
)
# A whole figure is printed in place of its parts unless its lettering would shrink below this.
LEAST_SHRINK = 0.8


def asset(name: str) -> bytes:
    """A file that ships with the package."""
    return (package_files("matchlift.reports") / "assets" / name).read_bytes()


@dataclass(frozen=True)
class Draft:
    """Everything but the rendered reports, by file name, and each chart for the browser."""

    title: str
    files: Mapping[str, bytes]
    charts: Mapping[str, Spec]


def draft(
    view: View,
    subtitle: str,
    changed: Sequence[Block],
    names: Mapping[str, str],
    progress: Progress,
) -> Draft:
    """Write the source, the figures and the files for a manuscript."""
    report, spec = outline(view, changed), view.study.report
    numbers = headlines(view, names)
    files = {f"style/{name}": asset(name) for name in STYLE}
    files["references.bib"] = asset("references.bib")
    files |= manuscript.number_files(numbers) | manuscript.methods_files(view)
    for table in report.tables:
        files.update(manuscript.table_files(table, spec))
    charts, pictures, drawn = _figures(report.figures, view, progress)
    files |= drawn

    citations = re.findall(r"^@\w+\{(\w+),", files["references.bib"].decode(), re.MULTILINE)
    variables = {name: each.text for each in numbers for name in (each.name, each.variable)}
    prose = Prose(variables, report.references, citations)
    text = QmdWriter(prose, pictures).report(report, subtitle, spec.authors)
    return Draft(report.title, files | {SOURCE: text.encode()}, charts)


def _figures(
    figures: Sequence[Figure], view: View, progress: Progress
) -> tuple[dict[str, Spec], dict[str, list[Picture]], dict[str, bytes]]:
    """The charts for the browser, what is printed for each figure, and the files."""
    specs = {figure.name: specification(figure.chart) for figure in figures}
    parts: dict[str, list[str]] = {figure.name: [] for figure in figures}
    for figure in figures:
        for number, chart in enumerate(figure.parts, 1):
            name = f"{figure.name}-{number}"
            while name in specs:
                name += "-part"
            specs[name] = specification(chart)
            parts[figure.name].append(name)

    inches, prefix = view.study.report.figure_width, view.study.report.prefix or ""
    files: dict[str, bytes] = {}
    sizes, fits = {}, {}
    drawings = drawing.draw_all(list(specs.values()), view.width)
    for name, drawn in zip(specs, drawings, strict=True):
        files |= {f"figures/{name}.{kind}": content for kind, content in drawn.items()}
        height, shrink = drawing.shape(drawn["svg"])
        sizes[name] = Picture(name, inches, height)
        fits[name] = shrink * min(1, TALLEST / height) >= LEAST_SHRINK
        progress("Drawing figures", len(sizes), len(specs))

    pictures = {}
    for figure in figures:
        name = figure.name
        printed = [name] if fits[name] else parts[name] or [name]
        pictures[name] = [sizes[each] for each in printed]
        files[f"figures/{name}.tex"] = latex.figure(figure, printed, inches, prefix).encode()
    return {each.name: specs[each.name] for each in figures if each.printed}, pictures, files


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each file, with the folders that its name holds."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with naming(folder / name):
            (folder / name).write_bytes(content)
