"""Fitting names into a chart without clipping them or making two alike."""

import re
import unicodedata
from collections.abc import Iterable
from functools import cache, lru_cache

from matchlift.reports.charts.theme import FONT_SIZE
from matchlift.reports.names import printable

# Give as `labelExpr` of an axis, header or legend whose labels come from `fitted`.
LINES = "split(datum.label, '\\n')"
HEADER_LINES = "split(datum.value, '\\n')"
# Vega loses a value that is also a property of every JavaScript object, unless a space follows.
_INHERITED = re.compile(
    r"constructor|toString|toLocaleString|valueOf|hasOwnProperty|isPrototypeOf"
    r"|propertyIsEnumerable|__\w+__"
)


@lru_cache(maxsize=10_000)
def text_width(text: str) -> float:
    """About how many pixels the longest line takes."""
    return FONT_SIZE * max(sum(map(_em, line)) for line in text.split("\n"))


@cache
def _em(letter: str) -> float:
    if unicodedata.east_asian_width(letter) in "WF":
        return 1.0
    if letter in "mwMW@%+−<>":
        return 0.88
    return 0.3 if letter in "iljtfI.,:;'|!/()[]- \xa0" else 0.69 if letter.isupper() else 0.56


def fitted(names: Iterable[str], width: float, lines: int | None = 2) -> dict[str, str]:
    """A distinct label for each name, of at most `lines` lines of about `width` pixels.

    With no limit on the lines, nothing is cut.
    """
    alike: dict[str, list[str]] = {}
    labels = {name: wrapped(name, width, lines) for name in names}
    for name, label in labels.items():
        alike.setdefault(label, []).append(name)
    taken: set[str] = set()
    for name, label in labels.items():
        if len(alike[label]) > 1 and "…" in label:
            # They differ in the part that was cut, so begin just before it.
            start = max(0, _shared(alike[label]) - 8)
            label = wrapped("…" + name[start:], width, lines)
        plain, copy = label, 1
        while label in taken:
            copy += 1
            label = f"{plain} ({copy})"
        taken.add(label)
        labels[name] = f"{label} " if _INHERITED.fullmatch(label) else label
    return labels


def wrapped(text: str, width: float, lines: int | None = None) -> str:
    """The text in lines of about `width` pixels, and whole unless there is a limit on them."""
    if lines is not None:
        return _wrapped(printable(text), width, lines)
    rest, done = printable(text), []
    while len(rest) > 1 and text_width(rest) > width:
        head = _head(rest, width)
        # After a space if there is one, else after another sign, else wherever the line is full.
        found = re.match(r".+ ", rest[: len(head) + 1]) or re.match(r".+[/_:,-]", head)
        head = found[0] if found else head
        done.append(head.rstrip())
        rest = rest[len(head) :].lstrip()
    return "\n".join([*done, rest] if rest else done or [""])


def _shared(names: list[str]) -> int:
    """How many letters they all begin with."""
    columns = enumerate(zip(*names, strict=False))
    return next((at for at, letters in columns if len(set(letters)) > 1), min(map(len, names)))


def _wrapped(text: str, width: float, lines: int) -> str:
    """What is too long loses its middle, because names mostly differ at their ends."""
    if text_width(text) <= width:
        return text
    if lines == 1:
        return "…" + _head(text[::-1], width - FONT_SIZE)[::-1]
    head = _head(text[:-1], width)
    cut = text_width(text) > width * lines
    searched = f"{head} " if text[len(head)] == " " else head
    for signs in ("[ /_:,-]",) if cut else (" ", "/", "[_:,-]"):
        breaks = [sign.end() for sign in re.finditer(signs, searched)]
        if breaks and (cut or text_width(text[breaks[-1] :]) <= width * (lines - 1)):
            head = text[: breaks[-1]]
            break
    return head.rstrip() + "\n" + _wrapped(text[len(head) :].lstrip(), width, lines - 1)


def _head(text: str, width: float) -> str:
    used = 0.0
    for index, letter in enumerate(text):
        used += FONT_SIZE * _em(letter)
        if used > width:
            return text[: max(index, 1)]
    return text
