"""Read whatever a user names as the source: a frame, a file or a folder."""

import os
from collections.abc import Mapping
from pathlib import Path, PurePosixPath

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.files import sha256
from matchlift.data.findings import Finding
from matchlift.data.readers.derived import add_derived, set_columns
from matchlift.data.readers.folder import join_files, list_files, without_merged
from matchlift.data.readers.formats import SUFFIXES, read_file
from matchlift.data.readers.frames import FRAME, as_frame, frame_hash
from matchlift.data.readers.logs import stated_differently, with_log_roles, without_retried
from matchlift.data.readers.pattern import match_names
from matchlift.data.readers.table import (
    Contents,
    Input,
    NoTrialsError,
    SamplesElsewhereError,
    Table,
    remark,
)
from matchlift.data.study import DataSpec, Study
from matchlift.data.text import read_bytes
from matchlift.data.trials.columns import match_column

# For each file, by its name below the source, the columns that its name gives.
type Files = Mapping[str, Mapping[str, str]]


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


def source_files(folder: Path, study: Study) -> list[str]:
    """The names of the files in a folder that `read_table` would read."""
    return list(_select(list_files(folder), folder, study)[0])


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
        notes.append(f"These files do not fit the pattern and were left out: {listing(others)}.")
    if unsure:
        values = pl.DataFrame(list(files.values()))
        read = "; ".join(f"{c.name}: {listing(c.unique(maintain_order=True), 20)}" for c in values)
        notes.append(f"The file names could be split in several ways, and were read as {read}.")
    return files, list(map(remark, notes))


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
    if logs := {name: part for name, part in parts.items() if part.log}:
        others = [name for name in files if name not in logs]
        parts, retried = without_retried(logs)
        findings += [*retried, *stated_differently(parts)]
    elif refused:
        raise next(iter(refused.values()))
    else:
        others = []
        if not study.data.pattern:
            parts, merged = without_merged(parts)
            findings += merged
    beside = {
        str(PurePosixPath(name).with_name(other.name)): other.sha256
        for name, part in parts.items()
        for other in part.beside
    }
    if others := [name for name in others if name not in beside]:
        findings.append(
            remark(f"These files hold no logged samples and were left out: {listing(others)}.")
        )
    part = _joined(parts, files, study, source)
    added = {name for each in parts.values() if each.log for name in each.log.added}
    if not any(match_column([*parts[name].frame.columns, *files[name]], "file") for name in parts):
        added.add("file")
    if logs:
        added.add("sample_id")
        part, study = with_log_roles(part, [s.log for s in parts.values() if s.log], study)
    return Table(
        add_derived(part.frame, study, str(source)),
        study,
        tuple(Input(*entry) for entry in (hashes | beside).items()),
        (*findings, *part.findings),
        frozenset(added.intersection(part.frame.columns)),
    )


def _joined(parts: Mapping[str, Contents], files: Files, study: Study, source: Path) -> Contents:
    empty = [name for name, part in parts.items() if part.frame.is_empty()]
    if len(empty) == len(parts):
        raise InputError(f"{source} has no rows. It needs a header and one row for each trial.")
    frames = {
        name: set_columns(part.frame, files[name])
        for name, part in parts.items()
        if name not in empty
    }
    findings = [finding for part in parts.values() for finding in part.findings]
    if empty:
        findings.append(remark(f"These files have no rows: {listing(empty)}.", "warning"))
    if len(files) == 1 and not source.is_dir():
        return Contents(next(iter(frames.values())), tuple(findings))
    frame, more = join_files(frames, study, source)
    return Contents(frame, (*findings, *more))
