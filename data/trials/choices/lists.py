"""Lists of options as people write them in one cell."""

import ast
import json
import re
from collections.abc import Callable, Collection
from functools import lru_cache
from unicodedata import normalize

import polars as pl

from matchlift.data.values import MISSING, labels

_WHOLE = re.compile(r"[-+]?[0-9]{1,9}(\.0+)?")


def token(value: object) -> str:
    """One option's name: trimmed, and `2.0` as `2`."""
    text = str(value).lower() if isinstance(value, bool) else normalize("NFC", str(value).strip())
    return text.partition(".")[0] if _WHOLE.fullmatch(text) else text


@lru_cache(4096)
def fold(name: str) -> str:
    """Case and inner spaces do not make another option."""
    return " ".join(name.casefold().split())


@lru_cache(4096)
def whole_number(name: str) -> int | None:
    return int(name.partition(".")[0]) if _WHOLE.fullmatch(name) else None


@lru_cache(4096)
def letter_index(name: str) -> int | None:
    """0 for `A`, `a`, `(A)` or `A.`."""
    letter = re.fullmatch(r"\(?([A-Za-z])[).]?", name)
    return ord(letter[1].upper()) - ord("A") if letter else None


def cell_texts(column: pl.Series) -> pl.Series:
    """Each cell as text, a real list as JSON."""
    if not isinstance(column.dtype, pl.List | pl.Array):
        return labels(column)
    lists = column.cast(pl.List(pl.String))
    encoded = lists.to_frame("x").to_struct().struct.json_encode()
    encoded = encoded.str.strip_prefix('{"x":').str.strip_suffix("}")
    return encoded.replace({"null": None, "[]": None}).alias(column.name)


def splitter(cells: Collection[str], whole: Collection[str] = ()) -> Callable[[str], list[str]]:
    """How to split the cells of one column. Names in `whole`, folded, are never split."""
    plain = [cell for cell in cells if not cell.startswith("[") and fold(cell) not in whole]
    # The first mark that most cells have: a comma inside one option does not make it the mark.
    counts = {mark: sum(mark in cell for cell in plain) for mark in "\n|;,"}
    several = sum(bool(re.search(r"[\s|;,]", cell)) for cell in plain)
    mark = next((mark for mark, count in counts.items() if 2 * count > several), None)

    def split(cell: str) -> list[str]:
        if fold(cell) in whole:
            return [token(cell)]
        if cell.casefold() in MISSING:
            return []
        parts = literal_list(cell)
        if parts is None:
            bare = cell[1:-1] if cell[0] + cell[-1] == "[]" else cell
            numeric = re.fullmatch(r"[0-9\s|;,]+", bare)
            parts = list(re.split(r"[\s|;,]+", bare) if numeric else bare.split(mark))
            if bare is not cell and not numeric:
                parts = [str(part).strip(" '\",") for part in re.split(_item_mark(bare), bare)]
        return [name for part in parts if part is not None and (name := token(part))]

    return split


def _item_mark(inside: str) -> str:
    """What separates the items of a bracketed list that is neither JSON nor Python."""
    if re.search(r"'\s+'", inside):
        return r"'\s+'"
    return "," if "," in inside else r"\s+"


def literal_list(cell: str) -> list[object] | None:
    """The list that a cell holds as JSON or as Python prints it, if it holds one."""
    if cell[:1] + cell[-1:] not in ("[]", "()"):
        return None
    # NumPy prints ['a' 'b'], which Python would read as ['ab'].
    is_numpy = "{" not in cell and re.search(r"'\s+'", cell)
    for parse in (json.loads,) if is_numpy else (json.loads, ast.literal_eval):
        try:
            value = parse(cell)
        except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
            continue
        if isinstance(value, list | tuple):
            return list(value)
    return None
