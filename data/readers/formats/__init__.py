"""The registry of readers. To add one, write a module with a `READER` and list it here."""

import re
from dataclasses import replace
from importlib import import_module
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import Finding, Severity
from matchlift.data.readers.archives import Archive, unpack
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.table import Contents, remark
from matchlift.data.study import Study
from matchlift.data.trials.columns import columns_in, header_key, named_columns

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
    if not file.assumed_encoding:
        return contents
    return replace(
        contents, findings=(*contents.findings, *_encoding_findings(file, contents.frame))
    )


def _reader(file: File) -> Reader | None:
    return next((reader for reader in READERS if reader.recognises(file)), None)


def _encoding_findings(file: File, frame: pl.DataFrame) -> list[Finding]:
    """Any other code page passes for the assumed one, and only the file's author can tell."""
    named = set(map(header_key, [*named_columns(file.study), *columns_in(file.study.data.where)]))
    texts = frame.select(pl.selectors.string()).get_columns()
    labels = [each for each in texts if header_key(each.name) in named]
    searched: dict[Severity, list[pl.Series]] = {
        "warning": labels,
        "note": [pl.Series(frame.columns, dtype=pl.String), *texts],
    }
    for severity, columns in searched.items():
        for column in columns:
            if found := column.filter(column.str.contains(r"[^\x00-\x7f]")).head(1).to_list():
                message = (
                    f"{file.path.name} is not UTF-8, and was read as {file.assumed_encoding}, "
                    f"which gives {quoted(found[0])}. If that is right, give --encoding "
                    f"{file.assumed_encoding}; if not, name its own, as in --encoding windows-1250 "
                    "or --encoding gbk."
                )
                return [remark(message, severity)]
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
