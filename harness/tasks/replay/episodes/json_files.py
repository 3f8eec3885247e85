"""JSON objects from a file or a folder, streamed, since recordings can outgrow memory."""

import codecs
import gzip
import io
import re
import zlib
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import chain, islice
from pathlib import Path
from typing import Any

from matchlift.data.errors import InputError
from matchlift.data.readers.json_text import numbered_documents

SUFFIXES = (".json", ".jsonl", ".ndjson")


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
    files = {
        file.relative_to(path).as_posix(): file
        for file in path.rglob("*")
        if file.name.lower().removesuffix(".gz").endswith(SUFFIXES)
        and file.is_file()
        and not any(part.startswith(".") for part in file.relative_to(path).parts)
    }
    if not files:
        raise InputError(f"{path} holds no .json or .jsonl file. Give the folder of the episodes.")
    return dict(sorted(files.items()))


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
    with file.open("rb") as raw:
        opener: Any = gzip.open if raw.read(2) == b"\x1f\x8b" else open
    try:
        with opener(file, "rb") as stream:
            is_wide = stream.peek(2)[:2] in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)
            with io.TextIOWrapper(stream, "utf-16" if is_wide else "utf-8-sig") as text:
                yield from _placed(numbered_documents(text, str(file)), file)
    except UnicodeError:
        raise InputError(f"{file} is not UTF-8 text, as JSON must be. Save it as UTF-8.") from None
    except (gzip.BadGzipFile, EOFError, zlib.error):
        raise InputError(f"{file} is a damaged gzip file. Copy or compress it again.") from None


def _placed(documents: Iterator[tuple[int | None, Any]], file: Path) -> Iterator[tuple[str, Any]]:
    head = list(islice(documents, 2))
    if len(head) == 1:
        [(line, value)] = head
        if isinstance(value, list):
            head = [(None, element) for element in value]
        elif not (line and re.search(r"(?i)\.(jsonl|ndjson)", file.name)):
            yield "", value
            return
    for number, (line, value) in enumerate(chain(head, documents), 1):
        yield f"line {line}" if line else f"record {number}", value
