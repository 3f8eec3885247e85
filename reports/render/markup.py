"""Text as Quarto Markdown in which it stays text."""

import re
from collections.abc import Callable, Sequence

from matchlift.reports.document import (
    Behind,
    Cell,
    Cite,
    Code,
    Inline,
    See,
    Strong,
    Table,
    Text,
    pieces,
    plain,
)
from matchlift.reports.names import printable

NO_BREAK = "\N{NO-BREAK SPACE}"

_NUMBER = r"[-+−]?\d[\d,]*(?:\.\d+)?%?"
_SIGN = re.compile(
    # Intervals and bounds are no markup where they stand, and are left as they are.
    rf"(?P<harmless>\[(?:{_NUMBER}, {_NUMBER}|95% Cr?I)\](?![(:])|<(?= ?\d)|&(?= ))"
    r"|[#$&*<@\[\\\]^`|~]|!$"
    r"|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])|-(?=-)|:(?=:)"
)
# What would begin a list, a quotation, a definition, a rule or a title block.
_OPENING = re.compile(
    r"^( ?(?:(?=[-+:=%](?!\d)|[(>])|(?:\d+|\w|[ivxlcdmIVXLCDM]+)(?=[.)](?: |$))))"
)
# Quarto carries shortcodes through Pandoc as a UUID, a semicolon and hexadecimal digits.
_CARRIED = re.compile(r"(-[0-9a-f]{4}-[0-9a-f]{12});")


def _unopened(text: str) -> str:
    return _OPENING.sub(r"\1\\", text)


def _inert(text: str) -> str:
    """A backslash stops neither a shortcode nor the attributes of a caption, but a span does."""
    signs = _SIGN.sub(lambda sign: sign["harmless"] or f"\\{sign[0]}", printable(text))
    braces = re.sub(r"\{+", lambda run: f"[{'&#123;' * len(run[0])}]{{.text}}", signs)
    return _CARRIED.sub(r"\1[;]{.text}", braces)


def escape(text: str) -> str:
    """Markdown that reads as exactly this text."""
    return _unopened(_inert(text))


def is_plain_code(text: str) -> bool:
    """Whether backticks keep this as it is. Quarto looks for its own syntax even inside them."""
    return not (re.search(r"\{\{|`|^\s*(?:---|:::|~~~)", text, re.M) or _CARRIED.search(text))


def code(text: str) -> str:
    """The text in a fixed-width font."""
    line = printable(text)
    if is_plain_code(line) and re.fullmatch(r" *[^ {|][^|]*", line):
        return f"`{line}`"
    return f'[{escape(line)}]{{.code custom-style="Verbatim Char"}}'


def metadata(text: str) -> str:
    """As `escape`, for a title or an author.

    Quarto looks for shortcodes in these again after decoding them, so any that could hold one is
    written in hexadecimal, which style/text.lua decodes later.
    """
    if "{" in text or _CARRIED.search(text) or "hex:" in text:
        return "hex:" + printable(text).encode().hex()
    return escape(text)


def inline(text: Text, link: Callable[[See | Behind], str] | None = None) -> str:
    """Pieces of text, joined. `link` writes those that point somewhere, as a whole report can."""
    joined = "".join(_piece(piece, link) for piece in pieces(text)).strip()
    # A bracket straight after a citation would make a link of it.
    return _unopened(re.sub(r"(\[@[\w-]+\])\[", r"\1 [", joined))


def _piece(piece: Inline, link: Callable[[See | Behind], str] | None = None) -> str:
    match piece:
        case Strong(text):
            lead = " " if text.startswith(" ") else ""
            trail = " " if text.endswith(" ") else ""
            return f"{lead}**{_inert(text.strip())}**{trail}" if text.strip() else lead
        case Code(text):
            return code(text)
        case Cite(key):
            return f"[@{key}]"
        case See() | Behind() if link:
            return link(piece)
        case See(kind, name):
            return f"[@{kind}-{name}]"
        case Behind():
            return ""
        case _:
            # After a citation or a span, a bracket would make a link of it.
            return re.sub(r"^\(", r"\\(", _inert(piece))


def listing(text: Text) -> str:
    """Text with its line breaks and indents."""
    lines: list[list[Inline]] = [[]]
    for piece in pieces(text):
        if not isinstance(piece, str | Strong):
            lines[-1].append(piece)
            continue
        for index, part in enumerate(re.split(r"\r\n|\r|\n", plain(piece).expandtabs(4))):
            if index:
                lines.append([])
            runs = r" {2,}" if lines[-1] else r"^ +| {2,}"
            kept = re.sub(runs, lambda run: NO_BREAK * len(run[0]), part)
            # Bold cannot begin or end with a space, so those stand outside it.
            if words := kept.strip():
                before, _, after = kept.partition(words)
                lines[-1] += [before, type(piece)(words), after]
            elif kept:
                lines[-1].append(kept)
    joined = ("".join(map(_piece, line)).strip(" ") or NO_BREAK for line in lines)
    return "\\\n".join(_unopened(line).replace(NO_BREAK, "&nbsp;") for line in joined)


def div(attributes: str, body: str) -> str:
    """A fenced div, or nothing if it would be empty."""
    return f"::: {{{attributes}}}\n{body}\n:::" if body else ""


def listing_block(text: Text) -> str:
    """A `listing`, set off from the running text."""
    return div('.listing custom-style="Listing"', listing(text))


def pipe_table(table: Table, link: Callable[[str, Behind], str] | None = None) -> str:
    """The table, for an author to edit.

    With a way to `link` an estimate to the trials behind it, the table is the report's own, and
    the headings that span columns are marked for style/tables.lua.
    """

    def cell(value: str | Cell) -> str:
        if isinstance(value, str):
            return _inert(value)
        estimate = f"**{_inert(value.estimate)}**" if value.best else _inert(value.estimate)
        if link and value.behind and estimate:
            estimate = link(estimate, value.behind)
        return f"{estimate} {_inert(value.interval)}".strip()

    header = list(map(_inert, table.full_header))
    if link and table.over:
        pairs = zip(map(_inert, table.over), map(_inert, table.header), strict=True)
        header = [f"[{over}]{{.over}} {head}" if over else head for over, head in pairs]
    rule = [":--" if index < table.labels else "--:" for index in range(len(header))]
    lines: list[Sequence[str]] = [header, rule, *(list(map(cell, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
