"""The author's Markdown, parsed and written again with nothing but its formatting.

Raw HTML, shortcodes, includes, attributes and code cells come out as text, and an image as its
description, so a stranger's study can run nothing and read no file.
"""

import re
from collections.abc import Collection, Mapping
from dataclasses import dataclass
from urllib.parse import quote

from markdown_it import MarkdownIt
from markdown_it.tree import SyntaxTreeNode as Node
from mdit_py_plugins.dollarmath import dollarmath_plugin

from matchlift.data.errors import InputError, nearest
from matchlift.reports.render.markup import escape

_LIVE = re.compile(
    r"\{\{<\s*var\s+(?P<variable>[\w.-]+)\s*>\}\}"
    r"|(?<!\w)@(?P<reference>(?:fig|tbl|sec)(?:-[a-z0-9]+)+)"
    r"|\[@(?P<citation>\w+)\]"
)
# Mathematics passes through Pandoc unescaped, so it may hold no quote, hash, tag or shortcode.
_PLAIN_MATH = re.compile(
    r"(?!.*(\{\{<|\\(def|let|[a-z]*command)|\\$))[\w \\{}()\[\]^+*/=<>,.:;!|'%-]+"
)


@dataclass(frozen=True)
class Prose:
    """What the author may name: headline numbers, cross-references and citation keys."""

    variables: Mapping[str, str]
    references: Collection[str]
    citations: Collection[str]

    def markdown(self, source: str) -> str:
        """Safe Markdown for `source`."""
        parser = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
        parser.use(dollarmath_plugin, allow_space=False, allow_digits=False, allow_labels=False)
        return self._blocks(Node(parser.parse(source)))

    def _blocks(self, node: Node) -> str:
        return "\n\n".join(self._block(child) for child in node.children)

    def _block(self, node: Node) -> str:
        match node.type:
            case "heading":
                level = "##" if node.tag in ("h1", "h2") else "###"
                return f"{level} {self._inlines(node)}"
            case "bullet_list" | "ordered_list":
                first = int(node.attrs.get("start", 1))
                return "\n".join(
                    _hung("- " if node.tag == "ul" else f"{place}. ", self._blocks(item))
                    for place, item in enumerate(node.children, first)
                )
            case "blockquote":
                return "\n".join(f"> {line}" for line in self._blocks(node).split("\n"))
            case "fence" | "code_block":
                lines = node.content.rstrip("\n").split("\n")
                return "\\\n".join(f"[{_indented(line)}]{{.code}}" for line in lines)
            case "math_block":
                return _math(node.content, "$$")
            case "table":
                rows = [row.children for part in node.children for row in part.children]
                lines = [" | ".join(map(self._inlines, cells)) for cells in rows]
                right = ("right" in str(cell.attrs.get("style")) for cell in rows[0])
                lines.insert(1, " | ".join("--:" if flag else ":--" for flag in right))
                return "\n".join(f"| {line} |" for line in lines)
            case "hr":
                return "* * *"
            case _:
                return self._inlines(node)

    def _inlines(self, node: Node) -> str:
        return "".join(self._inline(child) for child in node.children)

    def _inline(self, node: Node) -> str:
        inner = self._inlines(node)
        match node.type:
            case "text":
                return self._text(node.content)
            case "softbreak":
                return " "
            case "hardbreak":
                return "\\\n"
            case "code_inline":
                return f"[{escape(node.content)}]{{.code}}"
            case "math_inline":
                return _math(node.content, "$")
            case "em" | "strong" | "s":
                sign = {"em": "*", "strong": "**", "s": "~~"}[node.type]
                return sign + inner + sign
            case "link" if re.match(r"https?://|mailto:", address := str(node.attrs["href"])):
                return f"[{inner}]({quote(address, safe='/:?&=#%@+,')})"
            case _:
                return inner

    def _text(self, text: str) -> str:
        parts, end = [], 0
        for found in _LIVE.finditer(text):
            parts += [escape(text[end : found.start()]), self._live(found)]
            end = found.end()
        return "".join(parts) + escape(text[end:])

    def _live(self, found: re.Match[str]) -> str:
        if name := found["variable"]:
            if name not in self.variables:
                guess = nearest(name, self.variables)
                raise InputError(
                    f'The study\'s [report] text asks for the number "{name}", which these results '
                    f"do not have. {f'Did you mean {guess}? ' if guess else ''}"
                    "Each version lists the names in _variables.yml."
                )
            return escape(self.variables[name])
        if found["reference"] in self.references:
            return f"[@{found['reference']}]"
        return found[0] if found["citation"] in self.citations else escape(found[0])


def _hung(marker: str, text: str) -> str:
    return marker + text.replace("\n", "\n" + " " * len(marker))


def _indented(line: str) -> str:
    return "&#160;" * (len(line) - len(line.lstrip())) + escape(line.lstrip()) or "&#160;"


def _math(source: str, fence: str) -> str:
    line = " ".join(source.split())
    return fence + line + fence if _PLAIN_MATH.fullmatch(line) else escape(fence + line + fence)
