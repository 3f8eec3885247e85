"""The author's Markdown, which Pandoc reads and writes again with nothing in it that runs.

Raw HTML, code cells, metadata and unknown shortcodes come out as text, and only attributes that
set a look are kept. So a stranger's study can run nothing, and read no file that was not gathered.
"""

import json
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from itertools import groupby
from typing import Any
from urllib.parse import quote

from matchlift.data.errors import InputError, nearest, quoted
from matchlift.reports.authored import PICTURES, picture_path, with_includes
from matchlift.reports.render import markup
from matchlift.reports.render.extras import Extras
from matchlift.reports.render.quarto import Quarto

# An element of Pandoc's syntax tree: its type under "t", and its content under "c".
type Node = dict[str, Any]

_VARIABLE = re.compile(r"\{\{<\s*var\s+([\w.-]+)\s*>\}\}")
_LABEL = re.compile(r"\{[^{}\n]*?#((?:fig|tbl|sec|eq)-[A-Za-z0-9_-]+)")

_OFF = "-raw_html-raw_tex-raw_attribute-native_divs-native_spans-auto_identifiers"
_OFF += "-implicit_figures-table_attributes-yaml_metadata_block-pandoc_title_block-smart"
_WRITTEN = f"markdown{_OFF}-simple_tables-multiline_tables"
_SPACES = ("Space", "SoftBreak")
# Quarto, and not Pandoc, reads the label after an equation or a table's caption.
_TRAILING_LABEL = re.compile(r"(.*)( ?\{#(?:eq|tbl)-[A-Za-z0-9_-]+\})$")
_EQUATION_LABEL = re.compile(r" ?\{#eq-[A-Za-z0-9_-]+\}")
_CLASS = re.compile(
    r"callout-(note|tip|warning|caution|important)|column-(margin|page)|content-(visible|hidden)"
    r"|panel-tabset|unnumbered|unlisted|smallcaps|underline|mark"
)
_ATTRIBUTE = re.compile(
    r"(width|height|fig-align|layout-n(col|row)|collapse|appearance|icon|(when|unless)-format)"
    r"=[A-Za-z0-9.%]+|(title|fig-alt)=[\w ,.?%'’()-]*"
)
# Where each kind of element has its attributes.
_ATTRIBUTES_AT = {"Div": 0, "Span": 0, "Link": 0, "Image": 0, "Table": 0, "Header": 1}


def own_labels(texts: Iterable[str], taken: Collection[str]) -> set[str]:
    """The labels that the author gives to figures, tables, sections and equations."""
    labels: set[str] = set()
    for label in (label for text in texts for label in _LABEL.findall(text)):
        if label in taken or label in labels:
            raise InputError(
                f"The study's [report] text gives the label #{label} to something, and the report "
                "already has that label. Choose another."
            )
        labels.add(label)
    return labels


@dataclass
class Prose:
    """Rewrites the author's texts, and notes what it left out of them and whether they cite.

    `numbers` gives the named numbers, and `labels` are what a cross-reference may name.
    """

    quarto: Quarto
    extras: Extras
    numbers: Callable[[], Mapping[str, str]]
    labels: Collection[str]
    notes: list[str] = field(default_factory=list)
    cites: bool = False
    _texts: int = 0

    def markdown(self, source: str) -> str:
        """Safe Markdown for `source`."""
        text = _VARIABLE.sub(self._number, with_includes(source, self.extras.sources.get))
        document = json.loads(self.quarto.pandoc([f"--from=markdown{_OFF}", "--to=json"], text))
        document["blocks"] = self._safe(document["blocks"])
        # Each text numbers its footnotes from 1, so they need a prefix. Its labels do not.
        self._texts += 1
        prefix = f"note-{self._texts}-"
        options = ["--from=json", f"--to={_WRITTEN}", "--wrap=none", f"--id-prefix={prefix}"]
        written = self.quarto.pandoc(options, json.dumps(document))
        return written.replace(f"{{#{prefix}", "{#").strip()

    def _number(self, match: re.Match[str]) -> str:
        name, numbers = match[1], self.numbers()
        if name not in numbers:
            guess = nearest(name, numbers)
            raise InputError(
                f'The study\'s [report] text asks for the number "{name}", which these results '
                f"do not have. {f'Did you mean {guess}? ' if guess else ''}"
                "With export_all = true under [report], numbers.csv lists every name."
            )
        return markup.escape(numbers[name])

    def _safe(self, tree: Any) -> Any:
        if isinstance(tree, dict):
            return {key: self._safe(value) for key, value in tree.items()}
        if not isinstance(tree, list):
            return tree
        safe = []
        for is_text, run in groupby(tree, _is_text):
            if is_text:
                text = self._text("".join(node.get("c", " ") for node in run))
                # After a citation's key, Pandoc leaves out the space only if it sees the comma.
                safe += [{"t": "Str", "c": ","}] if text.startswith(",") else []
                safe.append(_raw(text.removeprefix(",")))
            else:
                safe += [self._node(node) if _is_node(node) else self._safe(node) for node in run]
        return safe

    def _text(self, text: str) -> str:
        if text == "{{< pagebreak >}}":
            return text
        if "{{<" in text:
            self.notes.append(
                f"The report prints {quoted(text[text.index('{{<') :])} as text. Of shortcodes, "
                "it follows var, pagebreak, and include with a .md or .qmd file that exists."
            )
        if label := _EQUATION_LABEL.match(text):
            return label[0] + markup.escape(text[label.end() :])
        if caption := _TRAILING_LABEL.match(text):
            return markup.escape(caption[1]) + caption[2]
        return markup.escape(text)

    def _node(self, node: Node) -> Node:
        match node["t"], node.get("c"):
            case "Code", [_, text]:
                return _raw(markup.code(text))
            case "CodeBlock", [[_, classes, _], text]:
                if not markup.is_plain_code(text):
                    return {"t": "RawBlock", "c": ["markdown", markup.listing_block(text) + "\n"]}
                language = [name for name in classes[:1] if name.isalnum()]
                return {"t": "CodeBlock", "c": [["", language, []], text]}
            case "Math", [{"t": kind}, text]:
                return _raw(_math(text, "$$" if kind == "DisplayMath" else "$"))
            case "RawInline" | "RawBlock", _:
                raise AssertionError("Pandoc was told to read nothing as raw.")
            case "Cite", [citations, written]:
                if not all(self._is_known(citation["citationId"]) for citation in citations):
                    return _span(self._safe(written))
                node = {"t": "Cite", "c": [citations, []]}
        safe: Node = self._safe(node)
        content = safe.get("c", [])
        if node["t"] in _ATTRIBUTES_AT:
            content[_ATTRIBUTES_AT[node["t"]]] = _looks(*content[_ATTRIBUTES_AT[node["t"]]])
        match node["t"], content:
            case "Header", [level, *_]:
                content[0] = max(level, 2)
            case "Link", [_, words, [address, _]]:
                if not re.match(r"https?://|mailto:|#[\w-]+$", address):
                    return _span(words)
                content[2] = [quote(address, safe="/:?&=#%@+,"), ""]
            case "Image", [_, words, [address, _]]:
                if not (file := self._picture(address)):
                    return _span(words)
                content[2] = [file, ""]
                if file in self.extras.charts:
                    content[0][2].append(["chart", file])
        return safe

    def _is_known(self, key: str) -> bool:
        if key in self.extras.citations:
            self.cites = True
        elif key not in self.labels:
            guess = nearest(key, [*self.labels, *self.extras.citations])
            self.notes.append(
                f"The report prints @{key} as text: no printed figure, table or section has that "
                f"label, and no bibliography that key.{f' Did you mean @{guess}?' if guess else ''}"
            )
            return False
        return True

    def _picture(self, address: str) -> str | None:
        path = picture_path(address)
        if path in self.extras.sources and path.lower().endswith(PICTURES):
            return self.extras.picture(path)
        if ":" not in address[2:] and address.lower().endswith(PICTURES):
            raise InputError(
                f"The study's [report] text shows {quoted(path)}, and there is no such file. "
                "A picture's path starts at the folder of the study file."
            )
        self.notes.append(
            f"The report has only the description of {quoted(address)}. A picture must be a file "
            f"beside the study, of one of these kinds: {' '.join(PICTURES)}"
        )
        return None


def _is_node(value: Any) -> bool:
    return isinstance(value, dict) and "t" in value


def _is_text(value: Any) -> bool:
    return _is_node(value) and value["t"] in ("Str", *_SPACES)


def _raw(markdown: str) -> Node:
    return {"t": "RawInline", "c": ["markdown", markdown]}


def _span(words: list[Node]) -> Node:
    return {"t": "Span", "c": [["", ["text"], []], words]}


def _looks(name: str, classes: list[str], attributes: list[list[str]]) -> list[Any]:
    return [
        name if re.fullmatch(r"[A-Za-z][A-Za-z0-9_-]*", name) else "",
        [word for word in classes if _CLASS.fullmatch(word)],
        [pair for pair in attributes if _ATTRIBUTE.fullmatch("=".join(pair))],
    ]


def _math(source: str, fence: str) -> str:
    """TeX ignores the spaces that keep it from ever being read as a tag, a link or a shortcode."""
    line = " ".join(re.sub(r"(?<!\\)[<\]]|\{(?=\{)", r"\g<0> ", source).split())
    if re.search(r"""[`"#$]|\\$""", line) or not markup.is_plain_code(line):
        return markup.escape(fence + line + fence)
    return fence + line + fence
