"""From a source and the options to checked trials. Nothing here fits a model."""

import os
from collections.abc import Mapping
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, cast

import polars as pl

from matchlift.analysis.trails import add_tags, prepare_with_codes, stored_files
from matchlift.data.errors import InputError
from matchlift.data.files import file_sha256
from matchlift.data.findings import Finding
from matchlift.data.readers import read_table
from matchlift.data.results import Part
from matchlift.data.study import Study
from matchlift.data.study.resolve import all_outcomes, with_definitions
from matchlift.data.trials import Trials
from matchlift.sources import Source
from matchlift.sources.first_run import NoOutcomeError
from matchlift.sources.labelling import with_sheet
from matchlift.sources.options import with_options
from matchlift.sources.origins import naming_origins


@dataclass(frozen=True)
class Loaded:
    """A source's rows, the study as they complete it, and what else came with them.

    `inputs` are for the manifest.
    """

    frame: pl.DataFrame
    study: Study
    inputs: list[dict[str, str]]
    part: Part = field(default_factory=Part)
    protocol: Mapping[str, Any] | None = None
    added: frozenset[str] = frozenset()


def read_trials(source: Source) -> tuple[Trials, Loaded]:
    """The trials of a source whose study `with_options` has completed."""
    with naming_origins(source):
        return _checked(source, _read_rows(source))


def _checked(source: Source, rows: Loaded) -> tuple[Trials, Loaded]:
    if rows.study.needs_outcome and not all_outcomes(rows.study.with_overrides({})):
        raise NoOutcomeError(rows.frame, rows.study)
    frame, study = add_tags(rows.frame, with_definitions(rows.study, rows.frame.columns))
    paths = [source.base / sheet for sheet in study.data.label_sheets]
    if paths:
        frame, study = with_sheet(frame, study, *paths)
    sheets = [{"name": path.name, "sha256": file_sha256(path), "kind": "labels"} for path in paths]
    named = str(source.data) if isinstance(source.data, Path) else None
    trials = prepare_with_codes(frame, study.with_data(path=named), source.base)
    trails = [
        {"name": file.name, "sha256": file_sha256(file), "kind": "trails"}
        for file in stored_files(study, source.base)
    ]
    return replace(trials, added=rows.added), replace(rows, inputs=rows.inputs + sheets + trails)


def _read_rows(source: Source) -> Loaded:
    """A row for each trial, before any is checked: with verdicts, and a conversation as one."""
    if source.study.data.studies:
        return _several(source)
    rows = read_replies(source)
    if rows.study.graders:
        from matchlift.sources import verdicts

        frame, study, part = verdicts.with_verdicts(rows.frame, rows.study, source)
        inputs = rows.inputs + [
            {"name": name, "sha256": file_sha256(file), "kind": "graders"}
            for name, file in verdicts.stored_files(study, source.base).items()
        ]
        part = Part.join([rows.part, part])
        rows = replace(rows, frame=frame, study=study, inputs=inputs, part=part)
    if source.collected and rows.study.task and rows.study.task.follow_ups:
        from matchlift.harness.tasks.custom.conversations import conversations

        rows = replace(rows, frame=conversations(rows.frame, rows.study))
    return rows


def read_replies(source: Source) -> Loaded:
    """The rows as they are stored."""
    data, study = source.data, source.study.with_data(path=None)
    if isinstance(data, Path) and not data.exists():
        raise InputError(
            f"{source.study_file} takes its trials from {data}, which is not there. Correct "
            f"the path under [data], or name them: TRIALS --study {source.study_file}"
        )
    if source.study_folder:
        return _collected(source.study_folder, study)
    table = read_table(data, study)
    inputs = [{"name": each.name, "sha256": each.sha256} for each in table.inputs]
    return Loaded(
        table.frame, table.study, inputs, Part(findings=table.findings), added=table.added
    )


def _several(source: Source) -> Loaded:
    from matchlift.sources import several

    members, inputs = [], []
    findings: list[Finding] = []
    for name, member in source.members().items():
        rows = _read_rows(with_options(member, {}))
        hashes = frozenset(entry["sha256"] for entry in rows.inputs)
        members.append(several.Member(name, member, rows.frame, rows.study, hashes))
        findings += rows.part.findings
        for entry in rows.inputs:
            path = os.path.relpath(input_path(member, entry), cast(Path, source.data))
            inputs.append({"name": Path(path).as_posix(), "sha256": entry["sha256"]})
    frame, study, noted = several.join(source, members)
    part = Part(findings=(*findings, *noted))
    return Loaded(frame, study, inputs, part, added=frozenset({several.STUDY, several.ITEM_SET}))


def input_path(source: Source, entry: Mapping[str, str]) -> Path:
    """Where the file is that an entry of a manifest's `inputs` names."""
    data, study, name = cast(Path, source.data), source.study, entry["name"]
    if entry.get("kind") == "trails" and study.trails:
        return source.base / study.trails.folder / name
    if entry.get("kind") == "graders":
        grader, file = name.split("/")
        return source.base / study.graders[grader].place(grader) / file
    return (data.parent if data.suffix and not data.is_dir() else data) / name


def _collected(folder: Path, study: Study) -> Loaded:
    from matchlift.sources.collection import collected

    found = collected(folder, study)
    inputs = [{"name": name, "sha256": hashed} for name, hashed in found.files.items()]
    study = found.study.with_data(simulated=study.data.simulated or found.simulated)
    return Loaded(found.frame, study, inputs, found.part, found.protocol)
