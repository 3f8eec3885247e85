"""The report's Quarto source. It holds no code cell, and renders from a version's own files."""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import asdict, dataclass, field, replace
from urllib.parse import quote, urlencode

from matchlift.data.results.manifest import TRIALS_PAGE
from matchlift.data.study.report import Author
from matchlift.reports import document as doc
from matchlift.reports.outline import Outline
from matchlift.reports.render import markup
from matchlift.reports.render.markup import div, escape, metadata
from matchlift.reports.render.prose import Prose
from matchlift.reports.tables import layout

# The inches that a page has for a figure and still for its caption.
WIDEST, TALLEST = 6.5, 8.3
PAGE_BREAK = "{{< pagebreak >}}"
WEB_ONLY = '.content-visible when-format="html"'
REFERENCES = "# References {#references .unnumbered}\n\n::: {#refs}\n:::"
# style/page.js puts the controls here.
PAIRS = (
    "## Compare any two models {#compare-models .unnumbered}\n\n"
    "::: {#pairs}\nThe result tables beside this page have every pair.\n:::"
)
CALLOUTS = {"note": "note", "warning": "warning", "error": "important"}
FORMS = {"pdf": "PDF", "svg": "SVG", "png": "PNG", "csv": "CSV", "tex": "LaTeX", "md": "Markdown"}


@dataclass(frozen=True)
class Picture:
    """A file in figures/, without its extension, and its size in inches."""

    name: str
    width: float
    height: float


@dataclass(frozen=True)
class Edition:
    """Which version this is, the formats that lie beside its web page, and the one before it.

    `earlier` is the address of that version's report, from this version's folder.
    """

    number: int = 1
    date: str = ""
    formats: Collection[str] = ()
    earlier: str = ""


def trials_address(behind: doc.Behind) -> str:
    """From a version's folder, the page of trials with those chosen."""
    chosen = {key: name for key, name in asdict(behind).items() if name}
    return f"../../{TRIALS_PAGE}#{urlencode(chosen, quote_via=quote)}".removesuffix("#")


@dataclass
class QmdWriter:
    """Writes an outline as Markdown.

    `pictures` has what is printed for each figure, and `files` the names of the version's files.
    """

    outline: Outline
    prose: Prose
    pictures: Mapping[str, Sequence[Picture]]
    files: Collection[str]
    _cites: bool = False
    # Links to the trials are numbered, and their long addresses listed at the end.
    _trials: dict[doc.Behind, str] = field(default_factory=dict)

    def report(self, edition: Edition, authors: Sequence[str | Author], *, pairs: bool) -> str:
        """The whole file. With `pairs`, the web page lets a reader compare any two models."""
        parts = [self._front_matter(edition, authors), self._links(edition)]
        parts.append(self._blocks(self.outline.opening))
        summary, body, appendix = (
            {
                section.name: self._section(section)
                for section in self.outline.sections
                if section.part == part
            }
            for part in ("summary", "body", "appendix")
        )
        if pairs and body:
            host = "models" if "models" in body else list(body)[-1]
            body[host] = _joined([body[host], div(WEB_ONLY, PAIRS)])
        parts += [*summary.values(), PAGE_BREAK] if summary else []
        parts += body.values()
        parts += [REFERENCES] if self._cites or self.prose.cites else []
        parts += [PAGE_BREAK, *appendix.values()] if appendix else []
        addresses = (f"[{name}]: {trials_address(behind)}" for behind, name in self._trials.items())
        return _joined([*parts, "\n".join(addresses)]) + "\n"

    def _front_matter(self, edition: Edition, authors: Sequence[str | Author]) -> str:
        def text(value: str) -> str:
            return json.dumps(metadata(value), ensure_ascii=False)

        lines = [f"title: {text(self.outline.title)}"]
        lines.append(f"subtitle: Version {edition.number} · {edition.date}")
        lines += ["author:"] if authors else []
        for author in authors:
            person = Author(name=author) if isinstance(author, str) else author
            name = f"{person.name} ({person.affiliation})" if person.affiliation else person.name
            # Quarto would otherwise take a name apart as BibTeX does, and fail on some.
            lines.append(f"  - name: {{literal: {text(name)}, given: '', family: ''}}")
        return "\n".join(["---", *lines, "---"])

    def _links(self, edition: Edition) -> str:
        """A version never changes, so it finds the next one through the index, which does."""
        names = {"pdf": "PDF", "docx": "Word"}
        links = {names[name]: f"report.{name}" for name in names if name in edition.formats}
        links["Trials"] = trials_address(doc.Behind())
        if edition.earlier:
            links[f"Version {edition.number - 1}"] = edition.earlier
        if "sec-revision" in self.prose.labels:
            links["What changed"] = "#sec-revision"
        links["Later versions"] = f"../index.html#after-v{edition.number}"
        links["All versions"] = "../index.html"
        line = " · ".join(f"[{words}]({address})" for words, address in links.items())
        return div(WEB_ONLY, f"[{line}]{{.beside}}")

    def _section(self, section: doc.Section) -> str:
        kind = {"summary": " .summary .unnumbered", "body": "", "appendix": " .appendix"}
        heading = f"# {escape(section.title)} {{#sec-{section.name}{kind[section.part]}}}"
        return _joined([heading, self._blocks(section.blocks)])

    def _blocks(self, blocks: Sequence[doc.Block]) -> str:
        return _joined([self._block(block) for block in blocks])

    def _block(self, block: doc.Block) -> str:
        match block:
            case doc.Paragraph(text):
                return self._inline(text)
            case doc.Heading(text, depth):
                return f"#{'#' * depth} {escape(text)} {{.unnumbered}}"
            case doc.Bullets(items):
                return "\n".join(f"- {self._inline(item)}" for item in items)
            case doc.Quote(text, source):
                lines = [line for line in text.splitlines() if line.strip()]
                lines += [f"— {source}"] if source else []
                return "\n>\n".join(f"> {self._inline(line)}" for line in lines)
            case doc.Listing(text, title):
                lead = div(".lead-in", self._inline(doc.Strong(title)))
                return _joined([lead, markup.listing_block(text)])
            case doc.Table():
                return self._table(block) if block.most else ""
            case doc.Figure():
                return self._figure(block) if block.printed else ""
            case doc.Notice(severity, title, items):
                body = _joined([f"## {escape(title)}", *map(self._inline, items)])
                return div(f".callout-{CALLOUTS[severity]}", body)
            case doc.Findings():
                raise TypeError("The outline turns findings into notices.")
            case doc.Markdown(source, lead):
                text = self.prose.markdown(source)
                joint = " " if text[:1].isalpha() else "\n\n"
                return self._inline(doc.Strong(lead)) + joint + text if lead else text
            case doc.PageBreak():
                return PAGE_BREAK
            case doc.Tabs():
                return self._tabs(block)

    def _inline(self, text: doc.Text) -> str:
        self._cites |= any(isinstance(piece, doc.Cite) for piece in doc.pieces(text))
        return markup.inline(text, self._link)

    def _link(self, piece: doc.See | doc.Behind) -> str:
        if isinstance(piece, doc.Behind):
            return f" [[{self._to_trials('See the trials', piece)}]{{.trials}}]{{{WEB_ONLY}}}"
        label = f"{piece.kind}-{piece.name}"
        # Its target is not printed.
        return f"[@{label}]" if label in self.prose.labels else escape(piece.name)

    def _to_trials(self, words: str, behind: doc.Behind) -> str:
        return f"[{words}][{self._trials.setdefault(behind, f't{len(self._trials) + 1}')}]"

    def _tabs(self, tabs: doc.Tabs) -> str:
        bodies = [(tab.title, body) for tab in tabs.tabs if (body := self._blocks(tab.blocks))]
        if len(tabs.tabs) == 1:
            return _joined([body for _, body in bodies])
        headed = [
            _joined([self._block(doc.Heading(title, tabs.depth)), body]) for title, body in bodies
        ]
        return div(".panel-tabset", _joined(headed))

    def _float(self, label: str, body: str, caption: str, classes: str = "") -> str:
        """A table with no name has no number, and nor has a further part of a float."""
        if label in self.prose.labels:
            return div(f"#{label} {classes}".strip(), _joined([body, caption]))
        words = div('.plain-caption custom-style="Table Caption"', caption)
        return div(f".uncounted {classes}".strip(), _joined([words, body]))

    def _files(self, stem: str) -> str:
        links = [
            f"[{words}]({stem}.{ending})"
            for ending, words in FORMS.items()
            if f"{stem}.{ending}" in self.files
        ]
        return div(WEB_ONLY, f"[{' · '.join(links)}]{{.files}}") if links else ""

    def _figure(self, figure: doc.Figure) -> str:
        def image(picture: Picture) -> str:
            width = min(picture.width, WIDEST, picture.width * TALLEST / picture.height)
            return f"![](figures/{picture.name}){{width={width:.2f}in chart={figure.name}}}"

        first, *rest = self.pictures[figure.name]
        again = self._inline([doc.See("fig", figure.name), ", continued."])
        parts = [self._float(f"fig-{figure.name}", image(first), self._inline(figure.caption))]
        parts += [self._float("", image(picture), again, ".part") for picture in rest]
        return _joined([*parts, self._files(f"figures/{figure.name}")])

    def _table(self, table: doc.Table) -> str:
        label, caption = f"tbl-{table.name}", table.caption
        if len(table.rows) > table.most:
            caption += f" The first {table.most} of {len(table.rows):,} rows"
            caption += f"; tables/{table.name}.csv has them all." if table.name else "."
        words, parts = self._inline(caption), []
        for part in layout.divided(replace(table, rows=table.rows[: table.most]), WIDEST):
            classes = [".stacked"] if part.stacked else []
            classes += [".total"] if table.total and len(table.rows) <= table.most else []
            grid = markup.pipe_table(part.table, self._to_trials)
            parts.append(self._float(label, grid, words, " ".join(classes)))
            if table.name:
                words = self._inline([doc.See("tbl", table.name), ", continued."])
            label = ""
        return _joined([*parts, self._files(f"tables/{table.name}")])


def _joined(parts: Sequence[str]) -> str:
    return "\n\n".join(filter(None, parts))
