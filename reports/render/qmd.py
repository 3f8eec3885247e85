"""The report's Quarto source. It holds no code cell, and renders from a version's own files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from matchlift.data.study.report import Author
from matchlift.reports import document as doc
from matchlift.reports.outline import Outline
from matchlift.reports.render.markup import escape, inline, metadata, pipe_table
from matchlift.reports.render.prose import Prose

# The inches that a page has for a figure and still for its caption.
WIDEST, TALLEST = 6.5, 8.3

_SETTINGS = {
    "engine": "markdown",
    "lang": "en",
    "number-sections": True,
    "number-depth": 2,
    "bibliography": "references.bib",
    "citeproc": True,
    "link-citations": True,
    "filters": [
        {"at": "pre-render", "path": "style/text.lua"},
        {"at": "post-finalize", "path": "style/word.lua"},
    ],
    "format": {
        "html": {
            "minimal": True,
            "toc": True,
            "embed-resources": True,
            "html-math-method": "mathml",
            "css": "style/report.css",
            "default-image-extension": "svg",
        },
        "typst": {
            "papersize": "a4",
            "margin": {"x": "0.88in", "y": "0.95in"},
            "template-partials": ["style/typst-show.typ"],
            "wrap": "none",
            "default-image-extension": "pdf",
        },
        "docx": {"default-image-extension": "png"},
    },
}


@dataclass(frozen=True)
class QmdWriter:
    """Writes an outline as Markdown. `sizes` gives each figure's width and height in inches."""

    prose: Prose
    sizes: Mapping[str, tuple[float, float]]

    def report(self, outline: Outline, subtitle: str, authors: Sequence[str | Author]) -> str:
        """The whole file."""
        people = [Author(name=each) if isinstance(each, str) else each for each in authors]
        front = {"title": metadata(outline.title), "subtitle": subtitle} | _SETTINGS
        if people:
            # As `author`, Quarto would take each apart as a BibTeX name, and fail on some.
            front["byline"] = [
                metadata(f"{each.name} ({each.affiliation})" if each.affiliation else each.name)
                for each in people
            ]
        lines = (f"{key}: {json.dumps(value, ensure_ascii=False)}" for key, value in front.items())
        parts = ["\n".join(["---", *lines, "---"]), *map(self._block, outline.opening)]
        for section in outline.sections:
            parts.append(f"# {escape(section.title)} {{#sec-{section.name}}}")
            parts += map(self._block, section.blocks)
        parts.append("# References {.unnumbered}\n\n::: {#refs}\n:::")
        return "\n\n".join(part for part in parts if part) + "\n"

    def _block(self, block: doc.Block) -> str:
        match block:
            case doc.Paragraph(text):
                return inline(text)
            case doc.Heading(text, depth):
                return f"#{'#' * depth} {escape(text)}"
            case doc.Bullets(items):
                return "\n".join(f"- {inline(item)}" for item in items)
            case doc.Quote(text, source):
                lines = [line for line in text.splitlines() if line.strip()]
                lines += [f"— {source}"] if source else []
                return "\n>\n".join(f"> {inline(line)}" for line in lines)
            case doc.Table():
                return _table(block) if block.most else ""
            case doc.Figure(name, caption):
                width, height = self.sizes[name]
                width = min(width, WIDEST, width * TALLEST / height)
                image = f"![](figures/{name}){{width={width:.2f}in}}"
                return f"::: {{#fig-{name}}}\n{image}\n\n{inline(caption)}\n:::"
            case doc.Notice(severity, title, items):
                body = "\n\n".join(map(inline, [doc.Strong(title), *items]))
                return f'::: {{.notice .{severity} custom-style="Notice {severity}"}}\n{body}\n:::'
            case doc.Findings():
                raise TypeError("The outline turns findings into notices.")
            case doc.Markdown(source, lead):
                text = self.prose.markdown(source)
                joint = " " if text[:1].isalpha() else "\n\n"
                return inline(doc.Strong(lead)) + joint + text if lead else text


def _table(table: doc.Table) -> str:
    caption = table.caption
    if len(table.rows) > table.most:
        caption += (
            f" The first {table.most} of {len(table.rows):,} rows; "
            f"tables/{table.name}.csv has them all."
        )
    grid = pipe_table(table, table.rows[: table.most])
    return f"::: {{#tbl-{table.name}}}\n{grid}\n\n{inline(caption)}\n:::"
