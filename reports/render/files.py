"""From results to a Quarto project: the report's source, its figures, and files for a paper."""

import json
import re
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from pathlib import Path
from string import Template

from matchlift.data.cache import cached_files
from matchlift.data.files import naming, sha256
from matchlift.data.progress import Progress, silent
from matchlift.reports import authored
from matchlift.reports.assets import asset
from matchlift.reports.charts import drawing
from matchlift.reports.charts.drawing import Spec
from matchlift.reports.charts.theme import specification
from matchlift.reports.document import Block, Figure, Table
from matchlift.reports.outline import Outline, outline
from matchlift.reports.render.extras import Extras
from matchlift.reports.render.pairs import pairs
from matchlift.reports.render.prose import Prose, own_labels
from matchlift.reports.render.qmd import TALLEST, Edition, Picture, QmdWriter
from matchlift.reports.render.quarto import Quarto
from matchlift.reports.render.word import restyled
from matchlift.reports.tables import latex, manuscript
from matchlift.reports.tables.headlines import headlines
from matchlift.reports.view import View

SOURCE = "report.qmd"
STYLE = (
    *("report.scss", "dark.scss", "page.js", "typst-show.typ"),
    *("text.lua", "tables.lua", "word.lua"),
)
# A whole figure is printed in place of its parts unless its lettering would shrink below this.
LEAST_SHRINK = 0.8
# Figures and tables get their forms for LaTeX and Markdown until they have this many files.
MOST_FLOAT_FILES = 95
# These are not printed, but are offered to a paper's supplement where there is room.
FULL_TABLE = re.compile("(effects|means)-.*-full")


@dataclass(frozen=True)
class Earlier:
    """What a paper may have taken from the last version: its numbers' `names`, and its `files`."""

    names: Mapping[str, str] = field(default_factory=dict)
    files: Collection[str] = ()


@dataclass(frozen=True)
class Draft:
    """A Quarto project by file name, and `notes` on what was left out of the author's text."""

    title: str
    files: Mapping[str, bytes]
    notes: Sequence[str] = ()


def draft(
    view: View,
    quarto: Quarto,
    edition: Edition | None = None,
    *,
    changed: Sequence[Block] = (),
    earlier: Earlier | None = None,
    sources: Mapping[str, bytes] | None = None,
    progress: Progress = silent,
) -> Draft:
    """Everything in a version but the results and the rendered reports.

    `changed` says how the results differ from the last version's, and `sources` are the author's
    files, as `authored.gather` gives them.
    """
    spec, earlier = view.study.report, earlier or Earlier()
    stems = {name.rpartition(".")[0] for name in earlier.files}
    wanted = (lambda stem: spec.export_all or stem in stems) if spec.export_all or stems else None
    report = outline(view, changed, wanted)
    extras = Extras(spec, sources or {}, asset("references.bib"), quarto)
    charts, pictures, floats = _floats(report, view, earlier.files, progress)

    @cache
    def numbers() -> dict[str, str]:
        every = headlines(view, earlier.names, every=True)
        return {name: number.text for number in every for name in (number.name, number.variable)}

    labels = report.references
    texts = [authored.with_includes(text, extras.sources.get) for text in authored.texts(spec)]
    prose = Prose(quarto, extras, numbers, labels | own_labels(texts, labels))
    differences = pairs(view)
    writer = QmdWriter(report, prose, pictures, floats)
    text = writer.report(edition or Edition(), spec.authors, pairs=differences is not None)

    files = {SOURCE: text.encode(), "_quarto.yml": _project(extras), **floats, **extras.files}
    files |= {f"style/{name}": asset(name) for name in STYLE}
    files["style/reference.docx"] = _word_styles(quarto)
    files["style/vega.js"] = drawing.vega_script()
    files["style/data.js"] = script("reportData", charts=charts | extras.charts, pairs=differences)
    files["references.bib"] = asset("references.bib")
    files |= manuscript.number_files(headlines(view, earlier.names, spec.export_all))
    files |= manuscript.methods_files(view)
    return Draft(report.title, files, list(dict.fromkeys(prose.notes)))


def script(name: str, **values: object) -> bytes:
    """A script that defines one constant. It is JSON in a string, which no key can subvert."""
    text = json.dumps(values, separators=(",", ":")).replace("<", "\\u003c")
    quoted = text.replace("\\", "\\\\").replace("'", "\\'")
    return f"const {name} = JSON.parse('{quoted}');\n".encode()


def _project(extras: Extras) -> bytes:
    """The report's own look has a dark form too. An author's theme is shown as it is."""
    ours = "style/report.scss"
    theme: object = {"light": [ours], "dark": [ours, "style/dark.scss"]}
    if extras.theme:
        sheets = [name for name in extras.theme if name.endswith(".scss")]
        theme = [*(name for name in extras.theme if name not in sheets), ours, *sheets]
    bibliography = json.dumps(["references.bib", *extras.bibliography])
    settings = Template(asset("quarto.yml").decode())
    return settings.substitute(theme=json.dumps(theme), bibliography=bibliography).encode()


def _word_styles(quarto: Quarto) -> bytes:
    styles = asset("word-styles.xml")

    def made() -> dict[str, bytes]:
        return {"reference.docx": restyled(quarto.word_template(), styles.decode())}

    key = sha256(styles + bytes(quarto.program))
    return cached_files("scripts", f"word-{key}", made)["reference.docx"]


def _floats(
    report: Outline, view: View, earlier: Collection[str], progress: Progress
) -> tuple[dict[str, Spec], dict[str, list[Picture]], dict[str, bytes]]:
    """The charts for the browser, what is printed for each figure, and the files of all floats.

    What is printed has the files that the report shows or points to. Other files are written on
    request, or if the last version had them, or else in the report's order while there is room.
    """
    spec, stems = view.study.report, {name.rpartition(".")[0] for name in earlier}
    figures = [
        figure
        for figure in report.figures
        if figure.printed or spec.export_all or f"figures/{figure.name}" in stems
    ]
    charts, pictures, files = _figures(figures, view, progress)
    further: list[dict[str, bytes]] = []
    last: list[dict[str, bytes]] = []
    for block in report.blocks():
        if isinstance(block, Figure) and block.name in pictures:
            names = [picture.name for picture in pictures[block.name]]
            source = latex.figure(block, names, spec.figure_width, spec.prefix or "")
            further.append({f"figures/{block.name}.tex": source.encode()})
        elif isinstance(block, Table) and block.name:
            stem = f"tables/{block.name}"
            if block.most or spec.export_all or stem in stems:
                forms = dict(manuscript.table_files(block, spec))
                files[f"{stem}.csv"] = forms.pop(f"{stem}.csv")
                further.append(forms)
            elif FULL_TABLE.fullmatch(block.name):
                last.append(dict(manuscript.table_files(block, spec)))
    room = MOST_FLOAT_FILES - len(files)
    for forms in (*further, *last):
        room -= len(forms)
        if room >= 0 or spec.export_all or any(name in earlier for name in forms):
            files |= forms
    return charts, pictures, files


def _figures(
    figures: Sequence[Figure], view: View, progress: Progress
) -> tuple[dict[str, Spec], dict[str, list[Picture]], dict[str, bytes]]:
    specs = {figure.name: specification(figure.chart) for figure in figures}
    parts: dict[str, list[str]] = {figure.name: [] for figure in figures}
    for figure in figures:
        for number, chart in enumerate(figure.parts, 1):
            name = f"{figure.name}-{number}"
            while name in specs:
                name += "-part"
            specs[name] = specification(chart)
            parts[figure.name].append(name)

    files: dict[str, bytes] = {}
    sizes, fits = {}, {}
    drawings = drawing.draw_all(list(specs.values()), view.width)
    for name, drawn in zip(specs, drawings, strict=True):
        files |= {f"figures/{name}.{kind}": content for kind, content in drawn.items()}
        height, shrink = drawing.shape(drawn["svg"])
        sizes[name] = Picture(name, view.study.report.figure_width, height)
        fits[name] = shrink * min(1, TALLEST / height) >= LEAST_SHRINK
        progress("Drawing figures", len(sizes), len(specs))

    pictures = {
        name: [sizes[part] for part in ([name] if fits[name] else parts[name] or [name])]
        for name in parts
    }
    charts = {figure.name: specs[figure.name] for figure in figures if figure.printed}
    return charts, pictures, files


def write_files(folder: Path, files: Mapping[str, bytes]) -> None:
    """Write each file, with the folders that its name holds."""
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        with naming(folder / name):
            (folder / name).write_bytes(content)
