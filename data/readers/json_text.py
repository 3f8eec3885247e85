"""JSON and JSON Lines as documents, with the place of any mistake."""

import io
import json
import re
from collections.abc import Iterator
from typing import Any

from matchlift.data.errors import InputError
from matchlift.data.readers.frames import too_deep

_DECODER = json.JSONDecoder(strict=False)


def parse_json(data: bytes, name: str) -> Any:
    """One JSON document."""
    return next(_whole(data, name), None)


def documents(data: bytes, name: str) -> Iterator[Any]:
    """The documents in UTF-8 bytes: one, or one after another as in JSON Lines."""
    lines = ((n, line) for n, line in enumerate(io.BytesIO(data), 1) if line.strip())
    for count, (number, line) in enumerate(lines):
        try:
            yield _DECODER.decode(line.decode())
        except (ValueError, RecursionError) as error:
            if count:
                raise _unreadable(name, error, number) from None
            yield from _whole(data, name)
            return


def _whole(data: bytes, name: str) -> Iterator[Any]:
    text, end, space = data.decode(errors="replace"), 0, re.compile(r"\s*")
    try:
        while (gap := space.match(text, end)) and gap.end() < len(text):
            document, end = _DECODER.raw_decode(text, gap.end())
            yield document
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
