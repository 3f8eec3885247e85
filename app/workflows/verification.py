"""Do the reports still match their results, and the results their data, lock and log?"""

import hashlib
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path

from matchlift.analysis.trails import stored_files
from matchlift.data.errors import InputError
from matchlift.data.files import mismatch
from matchlift.data.numbers import counted
from matchlift.data.readers import read_table
from matchlift.data.results import folder
from matchlift.data.results.manifest import (
    MANIFEST,
    TRIALS,
    VERSIONS,
    Manifest,
    damaged_files,
    holds_results,
    read_manifest,
)
from matchlift.data.runs.lock import LOCK
from matchlift.data.runs.log import LOG
from matchlift.data.study.file import STUDY_FILE
from matchlift.reports import versions
from matchlift.sources import Source, locate, verdicts
from matchlift.sources.reading import input_path
from matchlift.workflows import grading


@dataclass
class Audit:
    """What was compared with its hash, and what is wrong."""

    checked: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def verify(place: Path, *, trust: bool) -> Audit:
    """Check a results folder, or a study folder and the results folders in it."""
    if not place.is_dir():
        raise InputError(f"{place} is not a folder. Name a results folder or a study folder.")
    if folder.is_version(place):
        place = next(up for up in place.resolve().parents if holds_results(up))
    audit, studies = Audit(), {place.resolve(): place}
    for out in _results_folders(place):
        with folder.reading(out):
            source = _check_results(out, audit)
        # A study that is gone has been reported with its files.
        with suppress(InputError):
            for part in [source, *source.members().values()] if source else ():
                _check_graders(part, audit)
                if part.study_folder:
                    studies.setdefault(part.study_folder.resolve(), part.study_folder)
    for study in studies.values():
        _check_log(study, trust, audit)
    if (place / STUDY_FILE).is_file() and not folder.is_ours(place):
        # A study file that cannot be read is reported with its log, if it has one.
        with suppress(InputError):
            _check_graders(locate(place), audit)
    if not (audit.checked or audit.problems):
        raise InputError(
            f"{place} holds no results, report or lock of matchlift's, so there is nothing to "
            "verify. Name a study folder, or the folder that was given as --out."
        )
    return audit


def _results_folders(place: Path) -> list[Path]:
    if folder.is_ours(place):
        return [place]
    inside = sorted(place.iterdir()) if (place / STUDY_FILE).exists() else []
    return [path for path in inside if folder.is_ours(path)]


def _check_results(out: Path, audit: Audit) -> Source | None:
    """Check the folder's files, and give the source that it names unless that is in doubt."""
    if reports := sorted((out / VERSIONS).glob("v[0-9]*")):
        audit.problems += versions.verify_versions(out)
        for version in filter(holds_results, reports):
            expected = read_manifest(version)[0]["files"].get(TRIALS)
            if expected and (version / TRIALS).exists():
                audit.problems += filter(None, [mismatch(version / TRIALS, expected)])
        audit.checked.append(f"{out / VERSIONS}: {counted(len(reports), 'version')}")
    if not holds_results(out):
        audit.problems.append(f"{out / MANIFEST} is missing or cannot be read")
        return None
    manifest, intact = read_manifest(out)
    damaged = damaged_files(out)
    audit.problems += damaged
    audit.checked.append(f"{out}: {len(manifest['files'])} files of results")
    if not damaged and versions.is_current(folder.read(out)[0], out) is False:
        audit.problems.append(
            f"{out}: the latest report is of other results than these. Run: matchlift report {out}"
        )
    if not intact or mismatch(out / STUDY_FILE, manifest["files"][STUDY_FILE]):
        return None
    source = locate(out)
    _check_inputs(source, manifest, audit)
    _check_codes(source, audit)
    return source


def _check_inputs(source: Source, manifest: Manifest, audit: Audit) -> None:
    data = source.data
    assert isinstance(data, Path)
    try:
        present, unreadable = _trial_files(source, data), []
    except InputError as error:
        present, unreadable = {}, [f"The trials can no longer be read: {error}"]
    hashes, sheets = {}, list(source.study.data.label_sheets)
    for entry in manifest["inputs"]:
        if entry.get("kind") == "labels" and sheets:
            path = source.base / sheets.pop(0)
        else:
            path = present.get(entry["name"]) or input_path(source, entry)
        hashes[path] = entry["sha256"]
    changed = [problem for item in hashes.items() if (problem := mismatch(*item))]
    read_now = [*present.values(), *stored_files(source.study, source.base)]
    read_now += verdicts.stored_files(source.study, source.base).values()
    added = [f"{path} was added after the analysis" for path in read_now if path not in hashes]
    problems = (changed or unreadable) + added
    audit.problems += [problem for problem in problems if problem not in audit.problems]
    if source.collected and changed and _has_grown(data / LOG, hashes.get(data / LOG)):
        audit.notes.append(
            f"{data / LOG} has only gained trials since the analysis. "
            f"To include them, run: matchlift report {source.home}"
        )
    if not data.exists():
        remedy = f"matchlift analyze TRIALS --study {source.home} --out {source.home}"
        audit.notes.append(f"If the trials or the results have only moved, run: {remedy}")
    audit.checked.append(f"{data}: {counted(len(hashes), 'file')} of trials")


def _has_grown(log: Path, expected: str | None) -> bool:
    """Whether the log starts with the lines that had this hash, and goes on."""
    if not log.is_file():
        return False
    running = hashlib.sha256()
    with log.open("rb") as file:
        for line in file:
            if running.hexdigest() == expected:
                return True
            running.update(line)
    return False


def _check_codes(source: Source, audit: Audit) -> None:
    trails = source.study.trails
    if trails is None or trails.codebook is None:
        return
    from matchlift.harness.tasks.graders.codebook import verify_coding

    place = source.base / trails.folder
    checked = f"{place}: the codes, against the coders' raw replies"
    problems = None if checked in audit.checked else verify_coding(trails.codebook, place)
    if problems is not None:
        audit.checked.append(checked)
        audit.problems += problems


def _check_graders(source: Source, audit: Audit) -> None:
    for log, problems in grading.verify_graders(source.study, source.base).items():
        checked = f"{log.resolve()}: the verdicts, against the grader's raw replies"
        if checked not in audit.checked:
            audit.checked.append(checked)
            audit.problems += problems


def _trial_files(source: Source, data: Path) -> dict[str, Path]:
    """What an analysis would read now, by name, where that could be other files than before."""
    study = source.study
    if source.collected and study.replay and study.replay.recorded:
        from matchlift.harness.tasks.replay.recorded import recorded_files

        return recorded_files(data, study)
    if source.collected or study.data.studies or not data.is_dir():
        return {}
    return {each.name: data / each.name for each in read_table(data, study).inputs}


def _check_log(study: Path, trust: bool, audit: Audit) -> None:
    """A user's own table may have the log's name, and then needs no lock."""
    if (study / LOCK).exists() or ((study / LOG).exists() and locate(study).collected):
        from matchlift.sources.collection import verify_log

        audit.checked.append(f"{study}: the lock and the log")
        audit.problems += verify_log(study, trust, audit.notes.append)
