"""The report's Quarto source. It holds no code cell, and renders from a version's own files."""

import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace

from matchlift.data.study.report import Author
from matchlift.reports import document as doc
from matchlift.reports.outline import Outline
from matchlift.reports.render.markup import escape, inline, listing, metadata, pipe_table
from matchlift.reports.render.prose import Prose
from matchlift.reports.tables import layout

# The inches that a page has for a figure and still for its caption.
WIDEST, TALLEST = 6.5, 8.3
PAGE_BREAK = "::: {.pagebreak}\n:::"
REFERENCES = "# References {#references .unnumbered}\n\n::: {#refs}\n:::"

# For `quarto render`, with which an author builds an edited copy.
_SETTINGS = {
    "engine": "markdown",
    "lang": "en",
    "number-sections": True,
    "number-depth": 2,
    "bibliography": "references.bib",
    "citeproc": True,
    "link-citations": True,
    "filters": [{"at": "pre-render", "path": "style/text.lua"}],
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
            "template-partials": ["style/typst-show.typ"],
            "wrap": "none",
            "default-image-extension": "pdf",
        },
        "docx": {"default-image-extension": "png"},
    },
}


@dataclass(frozen=True)
class Picture:
    """A file in figures/, without its extension, and its size in inches."""

    name: str
    width: float
    height: float


@dataclass(frozen=True)
class QmdWriter:
    """Writes an outline as Markdown. `pictures` has what is printed for each figure."""

    prose: Prose
    pictures: Mapping[str, Sequence[Picture]]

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
        summary, body, appendix = (
            [self._section(section) for section in outline.sections if section.part == part]
            for part in ("summary", "body", "appendix")
        )
        parts = ["\n".join(["---", *lines, "---"]), self._blocks(outline.opening)]
        parts += [*summary, PAGE_BREAK] if summary else []
        parts += [*body, REFERENCES]
        parts += [PAGE_BREAK, *appendix] if appendix else []
        return _joined(parts) + "\n"

    def _section(self, section: doc.Section) -> str:
        kind = {"summary": " .summary .unnumbered", "body": "", "appendix": " .appendix"}
        heading = f"# {escape(section.title)} {{#sec-{section.name}{kind[section.part]}}}"
        return _joined([heading, self._blocks(section.blocks)])

    def _blocks(self, blocks: Sequence[doc.Block]) -> str:
        return _joined([self._block(block) for block in blocks])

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
            case doc.Listing(text, title):
                body = _div('.listing custom-style="Listing"', listing(text))
                return _joined([_div(".lead", inline(doc.Strong(title))), body])
            case doc.Table():
                return _table(block) if block.most else ""
            case doc.Figure():
                return _figure(block, self.pictures[block.name]) if block.printed else ""
            case doc.Notice(severity, title, items):
                body = "\n\n".join(map(inline, [doc.Strong(title), *items]))
                return _div(f'.notice .{severity} custom-style="Notice {severity}"', body)
            case doc.Findings():
                raise TypeError("The outline turns findings into notices.")
            case doc.Markdown(source, lead):
                text = self.prose.markdown(source)
                joint = " " if text[:1].isalpha() else "\n\n"
                return inline(doc.Strong(lead)) + joint + text if lead else text
            case doc.PageBreak():
                return PAGE_BREAK
            case doc.Tabs():
                return self._tabs(block)
            case doc.Details(summary, blocks, printed):
                if not (body := self._blocks(blocks)):
                    return ""
                folded = _div(
                    ".details", _joined([_div(".lead", inline(doc.Strong(summary))), body])
                )
                return folded if printed else _div('.content-visible when-format="html"', folded)

    def _tabs(self, tabs: doc.Tabs) -> str:
        bodies = [(tab.title, body) for tab in tabs.tabs if (body := self._blocks(tab.blocks))]
        headed = [
            _joined([self._block(doc.Heading(title, tabs.depth)), body]) for title, body in bodies
        ]
        if len(tabs.tabs) == 1:
            return _joined([body for _, body in bodies])
        return _div(".tabs", _joined([_div(".tab", each) for each in headed]))


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, parts))


def _div(attributes: str, body: str) -> str:
    return f"::: {{{attributes}}}\n{body}\n:::" if body else ""


def _figure(figure: doc.Figure, pictures: Sequence[Picture]) -> str:
    def image(picture: Picture) -> str:
        width = min(picture.width, WIDEST, picture.width * TALLEST / picture.height)
        return f"![](figures/{picture.name}){{width={width:.2f}in}}"

    first, *rest = pictures
    parts = [_div(f"#fig-{figure.name}", f"{image(first)}\n\n{inline(figure.caption)}")]
    again = f"[@fig-{figure.name}], continued."
    return _joined(
        parts + [_div(".continued .picture", f"{image(each)}\n\n{again}") for each in rest]
    )


def _table(table: doc.Table) -> str:
    caption = table.caption
    if len(table.rows) > table.most:
        caption += f" The first {table.most} of {len(table.rows):,} rows"
        caption += f"; tables/{table.name}.csv has them all." if table.name else "."
    parts: list[str] = []
    for part in layout.divided(replace(table, rows=table.rows[: table.most]), WIDEST):
        if not table.name:
            kind, said = ".unnumbered", inline(caption)
        elif parts:
            kind, said = ".continued", f"[@tbl-{table.name}], continued."
        else:
            kind, said = f"#tbl-{table.name}", inline(caption)
        grid = pipe_table(part.table, marked=True)
        total = table.total and len(table.rows) <= table.most
        classes = ".grid" + " .stacked" * part.stacked + " .total" * total
        parts.append(_div(f"{kind} {classes}", _joined([grid, said])))
    return _joined(parts)
