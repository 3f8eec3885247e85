"""JSON and JSON Lines as documents, with the place of any mistake."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any, TextIO

from matchlift.data.errors import InputError
from matchlift.data.readers.frames import too_deep

_DECODER = json.JSONDecoder(strict=False)


def parse_json(data: bytes, name: str) -> Any:
    """One JSON document."""
    return next(documents(data, name), None)


def documents(data: bytes, name: str) -> Iterator[Any]:
    """The documents in UTF-8 bytes: one, or one after another as in JSON Lines."""
    text = io.TextIOWrapper(io.BytesIO(data), "utf-8", errors="replace", newline="\n")
    return (document for _, document in numbered_documents(text, name))


def numbered_documents(text: TextIO, name: str) -> Iterator[tuple[int | None, Any]]:
    """Each document with its line, streamed; or with None, where documents span several lines."""
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    for count, (number, line) in enumerate(lines):
        try:
            # Files that were joined keep their byte order marks.
            yield number, _DECODER.decode(line.lstrip("\ufeff"))
        except (ValueError, RecursionError) as error:
            if count:
                raise _unreadable(name, error, number) from None
            yield from _indented("\n" * (number - 1) + line + text.read(), name)


def _indented(text: str, name: str) -> Iterator[tuple[None, Any]]:
    end, space = 0, re.compile(r"\s*")
    try:
        while (gap := space.match(text, end)) and gap.end() < len(text):
            document, end = _DECODER.raw_decode(text, gap.end())
            yield None, document
    except (ValueError, RecursionError) as error:
        raise _unreadable(name, error, getattr(error, "lineno", 1)) from None


def _unreadable(name: str, error: Exception, line: int) -> InputError:
    if isinstance(error, RecursionError):
        return too_deep(name)
    cause = getattr(error, "msg", str(error))[:80].removesuffix(" at")
    column = f", column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return InputError(
        f"{name}, line {line}{column}: this is not valid JSON ({cause}). "
        "Correct it; if the file was cut short, copy it again or delete its last line."
    )
