"""JSON objects from a file or a folder, streamed, since recordings can outgrow memory."""

import codecs
import gzip
import io
import json
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain
from pathlib import Path
from typing import Any, TextIO

from matchlift.data.errors import InputError

SUFFIXES = (".json", ".jsonl", ".ndjson")
SPACE = re.compile(r"\s*")


@dataclass(frozen=True, slots=True)
class JsonObject:
    """One JSON object. `name` tells it from the others; `where` is for messages."""

    content: dict[str, Any]
    name: str
    where: str


def json_files(path: Path) -> dict[str, Path]:
    """The file, or the JSON files in and below the folder, by their names within it."""
    if not path.exists():
        raise InputError(
            f"{path}: no such file or folder. Give a JSON Lines file with one episode a line, or "
            "a folder of JSON files; in study.toml that is `episodes` under [replay]."
        )
    if not path.is_dir():
        return {path.name: path}
    found = {
        file.relative_to(path).as_posix(): file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    }
    if not found:
        raise InputError(f"{path} holds no .json or .jsonl file. Give the folder of the episodes.")
    return dict(sorted(found.items()))


def read_objects(path: Path) -> Iterator[JsonObject]:
    """Every record under `path`. JSON Lines are streamed; other JSON is read a file at a time."""
    for name, file in json_files(path).items():
        stem = re.sub(r"(?i)\.(jsonl?|ndjson)(\.gz)?$", "", name)
        empty = True
        for place, content in json_values(file):
            where = f"{file}, {place}" if place else str(file)
            if not isinstance(content, dict):
                raise InputError(f'{where}: an episode must be a JSON object with "messages".')
            empty = False
            yield JsonObject(content, f"{stem}-{place.split()[1]}" if place else stem, where)
        if empty:
            raise InputError(f"{file} is empty. Record an episode in it, or take it away.")


def json_values(file: Path) -> Iterator[tuple[str, Any]]:
    """Each line, each element of a list, or the file's one value, with its place in the file."""
    try:
        with _text(file) as text:
            yield from _values(text, file)
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text, as JSON must be. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{file} is a damaged gzip file. Copy or compress it again.") from None
    except RecursionError:
        raise InputError(f"{file} is nested too deeply to be read. Flatten it.") from None


def _text(file: Path) -> TextIO:
    with file.open("rb") as raw:
        zipped = raw.read(2) == b"\x1f\x8b"
    stream: Any = gzip.open(file) if zipped else file.open("rb")  # noqa: SIM115
    try:
        wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
    except BaseException:
        stream.close()
        raise
    return io.TextIOWrapper(stream, encoding="utf-16" if wide else "utf-8-sig")


def _values(text: TextIO, file: Path) -> Iterator[tuple[str, Any]]:
    lines = ((number, line) for number, line in enumerate(text, 1) if line.strip())
    first = next(lines, None)
    if first is None:
        return
    try:
        value = json.loads(first[1])
    except ValueError:
        yield from _whole("\n" * (first[0] - 1) + first[1] + text.read(), file)
        return
    second = next(lines, None)
    if second is None and isinstance(value, list):
        yield from _numbered(value)
    elif second is None and not re.search(r"(?i)\.(jsonl|ndjson)", file.name):
        yield "", value
    else:
        yield f"line {first[0]}", value
        for number, line in chain([second] if second else [], lines):
            try:
                # Files that were joined keep their byte order marks.
                yield f"line {number}", json.loads(line.lstrip("\ufeff"))
            except ValueError as error:
                raise _not_json(file, error, number) from None


def _whole(text: str, file: Path) -> Iterator[tuple[str, Any]]:
    """Indented JSON: one value, a list, or several values in a row as `jq` prints them."""
    decoder, values, at = json.JSONDecoder(), [], 0
    while (space := SPACE.match(text, at)) and space.end() < len(text):
        try:
            value, at = decoder.raw_decode(text, space.end())
        except ValueError as error:
            raise _not_json(file, error, getattr(error, "lineno", 1)) from None
        values.append(value)
    if len(values) == 1 and not isinstance(values[0], list):
        yield "", values[0]
    else:
        yield from _numbered(values[0] if len(values) == 1 else values)


def _numbered(values: list[Any]) -> Iterator[tuple[str, Any]]:
    return ((f"record {number}", value) for number, value in enumerate(values, 1))


def _not_json(file: Path, error: ValueError, line: int) -> InputError:
    cause = (
        f"{error.msg}, column {error.colno}" if isinstance(error, json.JSONDecodeError) else error
    )
    return InputError(
        f"{file}, line {line}: not valid JSON ({cause}). Mend that line, or remove it if the "
        "recording was cut short there."
    )
