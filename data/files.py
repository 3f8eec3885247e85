"""Hashes, and files that are written whole or not at all."""

import hashlib
import json
import os
import secrets
from collections.abc import Iterable, Iterator, Mapping
from contextlib import contextmanager
from pathlib import Path
from typing import Any

# What the name of a file starts with while it is being written.
PARTIAL = ".partial"
# Changed line ends break these.
_NOT_TEXT = {".pdf", ".png", ".docx", ".nc", ".parquet", ".xlsx", ".gz", ".zip", ".eval"}


def sha256(content: bytes) -> str:
    """The hash that manifests, locks and report versions hold."""
    return hashlib.sha256(content).hexdigest()


def file_sha256(path: Path) -> str:
    """The same hash, of a file of any size."""
    with path.open("rb") as file:
        return hashlib.file_digest(file, "sha256").hexdigest()


def json_sha256(value: object) -> str:
    """The hash of a JSON value whose order of keys counts, as it does for factors and outcomes."""
    return sha256(json.dumps(value).encode())


def unordered_json_sha256(value: object) -> str:
    """The hash of a JSON value, however its keys are ordered."""
    return sha256(json.dumps(value, sort_keys=True, separators=(",", ":")).encode())


def mismatch(path: Path, expected: str) -> str | None:
    """What is wrong with a file that should have this hash. Other line ends are not wrong."""
    if not path.is_file():
        return f"{path} is missing"
    sound = file_sha256(path) == expected or sha256(read_as_written(path, expected)) == expected
    return None if sound else f"{path} no longer matches its hash"


def read_as_written(path: Path, expected: str) -> bytes:
    """The file's content, with the line ends that give this hash. Git changes those of text."""
    content = path.read_bytes()
    if path.suffix not in _NOT_TEXT and sha256(content) != expected:
        unix = content.replace(b"\r\n", b"\n")
        for other in (unix, unix.replace(b"\n", b"\r\n")):
            if sha256(other) == expected:
                return other
    return content


@contextmanager
def naming(path: Path) -> Iterator[None]:
    """Put the path into an error that has none, as that of a full disk has not."""
    try:
        yield
    except OSError as error:
        error.filename = error.filename or str(path)
        raise


def write_durably(path: Path, content: bytes | Iterable[bytes], staging: Path | None = None) -> str:
    """Replace the file in one step, never through a link, and give its hash.

    The content reaches the disk under another name first, in `staging` or else beside the file.
    """
    partial = (staging or path.parent) / f"{PARTIAL}-{secrets.token_hex(4)}"
    running = hashlib.sha256()
    try:
        with naming(path), partial.open("xb") as file:
            for chunk in [content] if isinstance(content, bytes) else content:
                running.update(chunk)
                file.write(chunk)
            file.flush()
            os.fsync(file.fileno())
        partial.replace(path)
    finally:
        partial.unlink(missing_ok=True)
    return running.hexdigest()


def checksummed_json(fields: Mapping[str, Any]) -> bytes:
    """A JSON object that ends with a checksum of the rest."""
    return _indented({**fields, "checksum": sha256(_indented(fields))})


def read_checksummed_json(path: Path) -> tuple[dict[str, Any], bool]:
    """The object without its checksum, and whether it matches; empty if there is no object."""
    try:
        fields = json.loads(path.read_bytes()) if path.is_file() else None
    except (ValueError, RecursionError):
        fields = None
    if not isinstance(fields, dict):
        return {}, False
    checksum = fields.pop("checksum", None)
    return fields, checksum == sha256(_indented(fields))


def _indented(fields: Mapping[str, Any]) -> bytes:
    return (json.dumps(fields, indent=2) + "\n").encode()
