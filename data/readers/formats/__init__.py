"""The registry of readers. To add one, write a module with a `READER` and list it here."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.archives import Archive, unpack
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.reshape import mentioned_columns
from matchlift.data.readers.table import Contents
from matchlift.data.study import Study
from matchlift.data.trials.columns import header_key

# The first that recognises a file reads it: binary formats, then logs, then any JSON, any text.
_MODULES = (
    "workbook",
    "columnar",
    "inspect_log",
    "kaggle",
    "promptfoo",
    "lm_eval",
    "evalplus",
    "json_table",
    "delimited",
)
READERS: list[Reader] = [import_module(f"{__name__}.{name}").READER for name in _MODULES]

SUFFIXES = re.compile(
    rf"\.({'|'.join(suffix for reader in READERS for suffix in reader.suffixes)})"
    r"(\.(gz|zst|bz2|xz|zip))?$",
    re.IGNORECASE,
)
# What a log of another shape than its tool writes would raise in a reader.
_MISSHAPEN = (KeyError, TypeError, AttributeError, IndexError, RecursionError, ValueError)
_ENCODING = FindingKind(
    "input",
    "qualify",
    "{file} is not UTF-8, and was read as {encoding}, which gives {example:quoted}.",
    remedy="If that is wrong, name the file's own encoding, as in --encoding windows-1250 or "
    "--encoding gbk.",
    readings={"If it is right": "--encoding {encoding}"},
)


def read_file(data: bytes, path: Path, study: Study) -> Contents:
    """The table or log in a file's bytes."""
    file = File(unpack(data, str(path)), path, study)
    if file.archive and not _reader(file):
        file = File(_only_member(file.archive), path, study)
    reader = _reader(file)
    if reader is None:
        raise InputError(f"{path} holds another archive. Unpack it and name the folder.")
    try:
        contents = reader.read(file)
    except _MISSHAPEN as error:
        raise _misshapen(path, error) from None
    return replace(contents, findings=(*contents.findings, *_encoding(file, contents.frame)))


def _reader(file: File) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(file)), None)


def _encoding(file: File, frame: pl.DataFrame) -> list[Finding]:
    """Any other code page passes for the assumed one, and only the file's author can tell."""
    if not file.assumed_encoding:
        return []
    named = set(map(header_key, mentioned_columns(file.study)))
    texts = [pl.Series(frame.columns, dtype=pl.String), *frame.select(pl.selectors.string())]
    for column in sorted(texts, key=lambda column: header_key(column.name) not in named):
        for example in column.filter(column.str.contains(r"[^\x00-\x7f]")).head(1):
            return [
                _ENCODING(
                    matters=header_key(column.name) in named,
                    file=file.path.name,
                    encoding=file.assumed_encoding,
                    example=example,
                )
            ]
    return []


def _only_member(archive: Archive) -> bytes:
    members = [name for name in archive.sizes if SUFFIXES.search(name) and "__MACOSX" not in name]
    if len(members) != 1:
        raise InputError(
            f"{archive.name} is an archive of {listing(archive.sizes, 4)}, not one table. "
            "Unpack it and name the folder."
        )
    return archive.read(members[0])


def _misshapen(path: Path, error: Exception) -> InputError:
    if isinstance(error, InputError):
        return error
    cause = f"it lacks {error}" if isinstance(error, KeyError) else str(error)[:100]
    return InputError(
        f"{path} is not laid out as its tool writes such a file ({cause}). "
        "Export it again, or save its trials as a table."
    )
