"""Bytes and text from users' files, within the limits and in whatever encoding they were saved."""

import codecs
import json
import logging
import re
from dataclasses import dataclass
from pathlib import Path

from matchlift.data import limits
from matchlift.data.errors import InputError, quoted, suggestion

_FALLBACK = "windows-1252"
_REMEDY = "Save it as UTF-8, or name a table's encoding, as in --encoding gbk."


def size_text(size: int) -> str:
    return f"{size / 2**30:.3g} GiB" if size >= 2**30 else f"{size / 2**20:.3g} MiB"


def check_file(path: Path, limit: int | None = None) -> None:
    """Refuse what is missing, no ordinary file, or too large."""
    limit = limit or limits.FILE_BYTES
    try:
        if not path.exists():
            near = [other.name for other in path.parent.glob("*")]
            hint = suggestion(path.name, near) or " Check the path."
            raise InputError(f"{path}: no such file or folder.{hint}")
        if not path.is_file():
            raise InputError(f"{path} is not an ordinary file. Save the data in one.")
        size = path.stat().st_size
    except OSError as error:
        raise _unreadable(path, error) from None
    if size > limit:
        raise InputError(
            f"{path} is {size_text(size)}, and the limit for such a file is {size_text(limit)}. "
            "Leave out what is not needed, or split it."
        )


def read_bytes(path: Path, limit: int | None = None) -> bytes:
    check_file(path, limit)
    try:
        return path.read_bytes()
    except OSError as error:
        raise _unreadable(path, error) from None


def _unreadable(path: Path, error: OSError) -> InputError:
    return InputError(f"{path} cannot be read: {error.strerror}. Check the path and permissions.")


@dataclass(frozen=True)
class Text:
    """Text as UTF-8. `assumed` names the encoding, if nothing in the bytes showed it."""

    utf8: bytes
    assumed: str | None = None


def decode(data: bytes, name: str, encoding: str | None = None) -> Text:
    """Text from UTF-8, UTF-16, UTF-32 or Windows-1252, or from the encoding that is named."""
    from bs4 import UnicodeDammit

    try:
        offered = (
            [codecs.lookup(encoding).name] if encoding else [json.detect_encoding(data), _FALLBACK]
        )
    except LookupError:
        raise InputError(f"{name}: there is no encoding {quoted(encoding)}. {_REMEDY}") from None
    if not data.removeprefix(codecs.BOM_UTF8):
        return Text(b"")
    logging.getLogger("bs4").setLevel(logging.ERROR)
    found = UnicodeDammit(data, user_encodings=offered)
    text, used = found.unicode_markup or "", found.original_encoding
    if len(re.findall(r"[\x00-\x08\x0e-\x1a]", text[:4096])) > max(4, len(text[:4096]) / 25):
        raise InputError(f"{name} is not text, or is damaged. Save it again as CSV or Parquet.")
    # The library goes on to guess, or to replace what it cannot read.
    wanted = [found.detector.sniffed_encoding] if found.detector.sniffed_encoding else offered
    if found.contains_replacement_characters or used not in wanted:
        raise InputError(f"{name} is not text in {encoding or 'UTF-8'}. {_REMEDY}")
    # A large file that is UTF-8 already is not kept twice.
    utf8 = found.detector.markup if used == "utf-8" else text.encode()
    return Text(_unfenced(utf8), _FALLBACK if used == _FALLBACK and not encoding else None)


def _unfenced(data: bytes) -> bytes:
    """Without the code fence that comes along when text is copied from a chat or a README."""
    fenced = re.fullmatch(rb"\s*```\w*[ \r]*\n(.*\n)```\s*", data, re.DOTALL)
    return fenced[1] if fenced else data
