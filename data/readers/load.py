"""Read whatever a user names as the source: a frame, a file or a folder."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.files import sha256
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.derived import add_derived, set_columns
from matchlift.data.readers.folder import join_files, list_files, without_merged
from matchlift.data.readers.formats import SUFFIXES, read_file
from matchlift.data.readers.frames import FRAME, as_frame, frame_hash
from matchlift.data.readers.logs import combine_logs
from matchlift.data.readers.logs.record import LOG
from matchlift.data.readers.pattern import match_names
from matchlift.data.readers.table import (
    Contents,
    Input,
    NoTrialsError,
    SamplesElsewhereError,
    Table,
)
from matchlift.data.study import DataSpec, Study
from matchlift.data.text import read_bytes
from matchlift.data.trials.columns import match_column

# For each file, by its name below the source, the columns that its name gives.
type Files = Mapping[str, Mapping[str, str]]

_UNFITTING = FindingKind(
    "input", "repair", "These files do not fit the pattern and were left out: {files:verbatim}."
)
_SPLIT = FindingKind(
    "input",
    "repair",
    "The file names could be split in several ways, and were read as {read:verbatim}.",
)
_NO_SAMPLES = FindingKind(
    "input", "repair", "These files hold no logged samples and were left out: {files:verbatim}."
)
_NO_ROWS = FindingKind("input", "qualify", "These files have no rows: {files:verbatim}.")


def read_table(source: object, study: Study | None = None) -> Table:
    """The trials in a table, an evaluation log, a folder of either, or a frame."""
    study = study or Study()
    if not isinstance(source, str | os.PathLike):
        frame = as_frame(source)
        inputs = (Input(FRAME, frame_hash(frame)),)
        return Table(add_derived(frame, study, "The frame"), study, inputs)
    path = Path(os.path.expanduser(source))  # noqa: PTH111 (Path.expanduser raises on ~name)
    if path.is_dir():
        files, findings = _select(list_files(path), path, study)
        return _read_files(path, path, files, study, findings)
    try:
        return _read_named([path.name], path, study)
    except SamplesElsewhereError as error:
        if not error.samples:
            raise
        return _read_named(error.samples, path, study)


def read_frame(path: Path) -> pl.DataFrame:
    """A table that no study describes. Its commas stay: `0,5` may be a list of options."""
    return read_table(path, Study(data=DataSpec(decimal="."))).frame


def _read_named(names: list[str], path: Path, study: Study) -> Table:
    if not study.data.pattern:
        return _read_files(path, path.parent, {name: {} for name in names}, study, [])
    # The pattern may reach into the folders above.
    above = path.resolve().parent
    files, findings = _select([(above / name).as_posix() for name in names], path, study)
    files = {PurePosixPath(name).name: columns for name, columns in files.items()}
    return _read_files(path, path.parent, files, study, findings)


def _select(names: list[str], source: Path, study: Study) -> tuple[Files, list[Finding]]:
    tables = [name for name in names if SUFFIXES.search(name)]
    if not study.data.pattern:
        if not tables:
            raise InputError(
                f"{source} holds no table, evaluation log or study.toml. Name a folder of CSV, "
                "TSV, JSON, Parquet, Excel or .eval files, or one such file."
            )
        return {name: {} for name in tables}, []
    files, unsure = match_names(names, study)
    if not files:
        raise InputError(
            f"{source}: no file fits the pattern {quoted(study.data.pattern, 200)}. The files are: "
            f"{listing(tables or names, 5) or 'none'}. The pattern must spell out the whole name."
        )
    notes = []
    if others := [name for name in tables if name not in files]:
        notes.append(_UNFITTING(files=listing(others)))
    if unsure:
        values = pl.DataFrame(list(files.values()))
        read = "; ".join(f"{c.name}: {listing(c.unique(maintain_order=True), 20)}" for c in values)
        notes.append(_SPLIT(read=read))
    return files, notes


def _read_files(
    source: Path, folder: Path, files: Files, study: Study, findings: list[Finding]
) -> Table:
    parts, hashes, refused = {}, {}, {}
    for name in files:
        data = read_bytes(folder / name)
        hashes[name] = sha256(data)
        try:
            parts[name] = read_file(data, folder / name, study)
        except NoTrialsError as error:
            refused[name] = error
        del data
    logs = {name: part.log for name, part in parts.items() if part.log}
    if logs:
        parts = {name: parts[name] for name in logs}
    elif refused:
        raise next(iter(refused.values()))
    elif not study.data.pattern:
        parts, merged = without_merged(parts)
        findings += merged
    beside = {
        str(PurePosixPath(name).with_name(other.name)): other.sha256
        for name, part in parts.items()
        for other in part.beside
    }
    if logs and (others := [name for name in files if name not in logs and name not in beside]):
        findings.append(_NO_SAMPLES(files=listing(others)))
    frame, joining = _joined(parts, files, study, source)
    added = {name for log in logs.values() for name in (*log.added, "sample_id", "prompt_text")}
    if not any(match_column([*parts[name].frame.columns, *files[name]], "file") for name in parts):
        added.add("file")
    used = set(parts)
    if logs:
        frame, study, combining, used = combine_logs(frame, logs, study)
        joining += combining
    findings += [finding for name in parts if name in used for finding in parts[name].findings]
    return Table(
        add_derived(frame, study, str(source)),
        study,
        tuple(Input(*entry) for entry in (hashes | beside).items()),
        tuple(dict.fromkeys([*findings, *joining])),
        frozenset(added.intersection(frame.columns)),
    )


def _joined(
    parts: Mapping[str, Contents], files: Files, study: Study, source: Path
) -> tuple[pl.DataFrame, list[Finding]]:
    empty = [name for name, part in parts.items() if part.frame.is_empty()]
    if len(empty) == len(parts):
        raise InputError(f"{source} has no rows. It needs a header and one row for each trial.")
    frames = {
        name: set_columns(part.frame, {**files[name], **({LOG: name} if part.log else {})})
        for name, part in parts.items()
        if name not in empty
    }
    findings = [_NO_ROWS(files=listing(empty))] if empty else []
    if len(files) == 1 and not source.is_dir():
        return next(iter(frames.values())), findings
    frame, more = join_files(frames, study, source)
    return frame, [*findings, *more]
