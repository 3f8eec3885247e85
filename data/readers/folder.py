"""The files in a folder of results, and their rows as one table."""

import os
from collections import Counter
from collections.abc import Mapping
from functools import cache
from pathlib import Path

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.frames import stack
from matchlift.data.readers.logs.record import LOG
from matchlift.data.readers.table import Contents, check_shape
from matchlift.data.runs.lock import LOCK
from matchlift.data.study import Study
from matchlift.data.study.graders import GRADERS
from matchlift.data.trials.columns import header_key, match_column
from matchlift.data.values import natural_key

_MERGED = FindingKind(
    "input", "repair", "{file} holds exactly the rows of {pieces:verbatim}, which were left out."
)
_LACKING = FindingKind(
    "input",
    "qualify",
    "Column {column:quoted} is not in {files:verbatim}, whose trials count as invalid for it.",
)


def list_files(folder: Path) -> list[str]:
    """Files at any depth, but for hidden ones, Excel's lock files and our own results."""
    names: list[str] = []
    for root, folders, files in os.walk(folder, onerror=_refuse):
        here = Path(root)
        folders[:] = [name for name in folders if _is_shown(name) and not _is_ours(here / name)]
        names += [(here / name).relative_to(folder).as_posix() for name in files if _is_shown(name)]
        if len(names) > limits.FILES:
            raise InputError(
                f"{folder} holds more than the limit of {limits.FILES:,} files. "
                "Name the folder that has only the results."
            )
    return sorted(names, key=natural_key)


def _refuse(error: OSError) -> None:
    raise InputError(f"{error.filename} cannot be read: {error.strerror}. Check its permissions.")


def _is_shown(name: str) -> bool:
    return not name.startswith((".", "~$", "__MACOSX"))


def _is_ours(folder: Path) -> bool:
    if folder.parent.name == GRADERS and (folder / LOCK).is_file():
        return True
    manifest = folder / "manifest.json"
    if not manifest.is_file() or manifest.stat().st_size > limits.STUDY_BYTES:
        return False
    return b'"matchlift":' in manifest.read_bytes()


def without_merged(parts: Mapping[str, Contents]) -> tuple[dict[str, Contents], list[Finding]]:
    """A table that is several others end to end stands for them, since it may have more columns."""
    *others, largest = sorted(parts, key=lambda name: parts[name].frame.height)
    whole = parts[largest].frame
    others = [name for name in others if 0 < parts[name].frame.height < whole.height]
    pieces = []
    if sum(parts[name].frame.height for name in others) >= whole.height:
        held = cache(lambda columns: _row_counts(whole.select(columns)))
        for name in others:
            frame = parts[name].frame
            shared = set(frame.columns) <= set(whole.columns)
            if shared and _row_counts(frame) <= held(tuple(frame.columns)):
                pieces.append(name)
    if not pieces or sum(parts[name].frame.height for name in pieces) != whole.height:
        return dict(parts), []
    frames = [parts[name].frame for name in pieces]
    columns = [name for name in whole.columns if all(name in frame.columns for frame in frames)]
    joined = sum((_row_counts(frame.select(columns)) for frame in frames), Counter[int]())
    if joined != _row_counts(whole.select(columns)):
        return dict(parts), []
    note = _MERGED(file=largest, pieces=listing(sorted(pieces), 4))
    return {name: part for name, part in parts.items() if name not in pieces}, [note]


def _row_counts(frame: pl.DataFrame) -> Counter[int]:
    return Counter(frame.hash_rows().to_list() if frame.width else ())


def join_files(
    frames: Mapping[str, pl.DataFrame], study: Study, source: Path
) -> tuple[pl.DataFrame, list[Finding]]:
    """The files' rows end to end, under one spelling of each header, with a `file` column."""
    spelling: dict[str, str] = {}
    aligned = {}
    for name, frame in frames.items():
        keys = [header_key(column) for column in frame.columns]
        same = {
            column: spelling.setdefault(key, column)
            for column, key in zip(frame.columns, keys, strict=True)
            if keys.count(key) == 1
        }
        aligned[name] = frame.rename(same)
    check_shape(str(source), sum(frame.height for frame in frames.values()), len(spelling))
    roles = study.columns
    # A log leaves out a setting that was at its default.
    factors = () if LOG in spelling else (*study.factors, *(study.data.map or ()))
    for column in (roles.model, *roles.item, *factors):
        if (lacking := _lacking(aligned, column)) and not study.data.where:
            raise InputError(
                f"{source}: column {quoted(column)} is in some files but not in {lacking}. "
                "Add it, or say which files hold trials with --pattern."
            )
    findings = [
        _LACKING(column=column, files=lacking)
        for column in study.outcomes
        if (lacking := _lacking(aligned, column))
    ]
    if "file" not in spelling:
        aligned = {name: frame.with_columns(file=pl.lit(name)) for name, frame in aligned.items()}
    return stack(list(aligned.values())), findings


def _lacking(frames: Mapping[str, pl.DataFrame], column: str) -> str | None:
    names = [name for name, frame in frames.items() if not match_column(frame.columns, column)]
    return listing(names, 4) if 0 < len(names) < len(frames) else None
