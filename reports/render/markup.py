"""Blocks as Quarto Markdown in which text stays text.

Backslashes do not stop Quarto's shortcodes, but character references do: they are decoded after
shortcodes, citations and markup have been looked for, and leave the text as it was.
"""

import re
from collections.abc import Sequence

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
# Signs that mean nothing where they stand are kept, so that the source stays readable.
_ACTIVE = re.compile(
    r"""[!"#$&'*<>@\[\\\]^`{|}~]"""
    r"|(?<![A-Za-z0-9])_|_(?![A-Za-z0-9])"
    r"|-(?=-)|(?<=-)-|\.(?=\.)|:(?=\S)"
)
# What would begin a list, a definition, a rule or a title block.
_OPENING = re.compile(r"^( ?)(?:([-+:=%(])|(\w+)([.)])(?= |$))")
# Quarto carries shortcodes through Pandoc as a UUID, a semicolon and hexadecimal digits.
_GUARD = re.compile(r"(-[0-9a-f]{4}-[0-9a-f]{12});")
# Numbers, intervals and their headings, whose signs are no markup inside a table's cell.
_NUMBER = r"[<>]?[-+−]?\d[\d,]*(?:\.\d+)?%?"
_PLAIN_CELL = re.compile(
    rf"(?:{_NUMBER}|[A-Za-z]+(?: [a-z]+)*)(?: \[(?:{_NUMBER}, {_NUMBER}|95% Cr?I)\])?(?: ?†)?"
    rf"|P\([<>] 0\)|\[{_NUMBER}, {_NUMBER}\]"
)


def _reference(sign: str) -> str:
    return f"&#{ord(sign)};"


def _unopened(text: str) -> str:
    return _OPENING.sub(lambda at: at[1] + (at[3] or "") + _reference(at[2] or at[4]), text)


def escape(text: str) -> str:
    """Markdown that reads as exactly this text."""
    safe = _unopened(_ACTIVE.sub(lambda found: _reference(found[0]), printable(text)))
    return _GUARD.sub(r"\1[;]{.text}", safe)


def metadata(text: str) -> str:
    """The same for a title or an author.

    Quarto looks for shortcodes in these again after decoding them, so any that could hold one is
    written in hexadecimal, which style/text.lua decodes later.
    """
    if "{" in text or _GUARD.search(text) or text.startswith("hex:"):
        return "hex:" + printable(text).encode().hex()
    return escape(text)


def inline(text: Text) -> str:
    """Pieces of text, joined."""
    joined = "".join(_piece(piece) for piece in pieces(text)).strip()
    return _unopened(joined)


def _piece(piece: Inline) -> str:
    match piece:
        case Strong(text):
            lead = " " if text.startswith(" ") else ""
            trail = " " if text.endswith(" ") else ""
            return f"{lead}**{escape(text.strip())}**{trail}" if text.strip() else lead
        case Code(text):
            return f"[{escape(text)}]{{.code}}"
        case Cite(key):
            return f"[@{key}]"
        case See(kind, name):
            return f"[@{kind}-{name}]"
        case Behind():
            return ""
        case _:
            # After a citation or a span, a bracket would make a link of it.
            return re.sub(r"^\(", _reference("("), escape(piece))


def readable_cell(text: str) -> str:
    """As `escape`, for a table that an author will paste and edit."""
    return text if _PLAIN_CELL.fullmatch(text) else escape(text)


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
    return "\\\n".join(_unopened(line).replace(NO_BREAK, _reference(NO_BREAK)) for line in joined)


def pipe_table(table: Table, *, marked: bool = False) -> str:
    """The table, for an author to edit, or `marked` for style/floats.lua to lay out."""
    write = escape if marked else readable_cell

    def cell(value: str | Cell) -> str:
        if isinstance(value, str):
            return write(value)
        if not (marked or value.best):
            return write(str(value))
        estimate = f"**{write(value.estimate)}**" if value.best else write(value.estimate)
        interval = f"[{escape(value.interval)}]{{.interval}}" if marked else write(value.interval)
        return f"{estimate} {interval}" if value.interval else estimate

    header = list(map(write, table.full_header))
    if marked and table.over:
        pairs = zip(map(write, table.over), map(write, table.header), strict=True)
        header = [f"[{over}]{{.over}} {head}" if over else head for over, head in pairs]
    rule = [":--" if index < table.labels else "--:" for index in range(len(header))]
    lines: list[Sequence[str]] = [header, rule, *(list(map(cell, row)) for row in table.rows)]
    return "\n".join(f"| {' | '.join(line)} |" for line in lines)
