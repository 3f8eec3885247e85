"""The main job: read, fit unless nothing has changed, review, and store."""

from collections.abc import Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.files import mismatch
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part, Results, folder, netcdf
from matchlift.data.results.encoding import storable, table_types
from matchlift.data.results.estimates import ComparisonRow, EffectRow, MeanRow
from matchlift.data.results.manifest import POSTERIOR, TRIALS, holds_results, read_manifest
from matchlift.data.results.review import PositionRow
from matchlift.data.study import Study
from matchlift.data.study.file import STUDY_FILE, load_study
from matchlift.data.study.resolve import resolve
from matchlift.data.trials import Trials
from matchlift.sources import Source, seen_from, with_paths
from matchlift.sources.reading import read_trials
from matchlift.workflows import provenance

if TYPE_CHECKING:
    from matchlift.reports.versions import Version

# `Result` has these tables whatever the study.
_ALWAYS = (EffectRow, MeanRow, ComparisonRow, PositionRow, Finding)


@dataclass(frozen=True)
class Analysis:
    """Results, the files that go with them, and where their sources are.

    `data` is None where the trials are among the attachments. `note` says why nothing was fitted,
    if nothing was.
    """

    results: Results
    attachments: Mapping[str, bytes]
    data: Path | None
    base: Path
    study_file: Path | None
    note: str = ""
    collected: bool = False

    @property
    def trusted(self) -> bool:
        """Whether every fit passed its checks."""
        return bool(self.results.manifest["diagnostics"]["passed"])

    @property
    def errors(self) -> list[str]:
        """The checks that made an error finding."""
        findings = self.results.rows_of(Finding)
        return list(dict.fromkeys(each.check for each in findings if each.severity == "error"))


def analyse(
    source: Source,
    out: Path | None,
    *,
    refit: bool,
    trust: bool,
    workers: int | None = 1,
    scheduler: str | None = None,
    progress: Progress = silent,
) -> Analysis:
    """Analyse a source. Results in `out` are used again if nothing behind them has changed."""
    if out:
        _check_out(out, source.data, source.study_file, progress)
    if not refit and (kept := _without_trials(source)):
        return kept
    progress("Reading the trials", 0, 1)
    if trust and source.collected and isinstance(source.data, Path):
        _score_again(source.data)
    trials, rows = read_trials(source)
    parts = [rows.part, Part(findings=trials.findings)]
    manifest = provenance.describe(trials, rows.inputs, rows.protocol)
    manifest["fingerprint"] = provenance.fingerprint(trials, manifest, parts)
    copy = {TRIALS: rows.copy} if rows.copy else {}
    del rows

    places = [] if refit else [place for place in (out, source.home) if place]
    if found := _stored(places, trials.study, manifest["fingerprint"]):
        return analysis_of(source, *found, "Nothing has changed, so the stored fit was used.")
    from matchlift.analysis.executors import open_executor

    with open_executor(workers, scheduler) as executor:
        fitted, passed, posterior = _fit(trials, source.base, executor, progress)
    whole = Part.join([*parts, *fitted])
    tables = _tables(whole)
    manifest["diagnostics"] = provenance.diagnostics(whole, passed)
    manifest["tables"] = table_types(tables)
    results = Results(trials.study, tables, manifest)
    return analysis_of(source, results, {POSTERIOR: posterior, **copy})


def analysis_of(
    source: Source, results: Results, attachments: Mapping[str, bytes], note: str = ""
) -> Analysis:
    """Results with their sources, which no later change of working directory can move."""
    named = source.data if TRIALS not in attachments else None
    data = named.absolute() if isinstance(named, Path) else None
    file = source.study_file and source.study_file.absolute()
    return Analysis(
        results, attachments, data, source.base.absolute(), file, note, source.collected
    )


def _score_again(study_folder: Path) -> None:
    from matchlift.sources.collection import verify_log

    if problems := verify_log(study_folder, True):
        raise InputError("\n".join(problems))


def _stored(
    places: Iterable[Path], study: Study, fingerprint: Mapping[str, str]
) -> tuple[Results, dict[str, bytes]] | None:
    for place in places:
        # Results that are absent or damaged are simply made again.
        with suppress(InputError), folder.reading(place):
            if read_manifest(place)[0].get("fingerprint") == fingerprint:
                results, attachments = folder.read(place, study)
                if POSTERIOR in attachments:
                    return results, attachments
    return None


def _without_trials(source: Source) -> Analysis | None:
    """A results folder that was sent without its trials can still be reported as it is."""
    if not source.home or not isinstance(source.data, Path) or source.data.exists():
        return None
    study = resolve(source.study)
    with folder.reading(source.home):
        if provenance.settings_hash(study) not in _settings_hashes(source.home):
            return None
        note = f"The trials are not at {source.data}, so the stored results were used unchecked."
        return analysis_of(source, *folder.read(source.home, study), note)


def _settings_hashes(home: Path) -> Iterator[str | None]:
    """Of the study behind stored results: as recorded, and as its file reads now if unedited."""
    manifest = read_manifest(home)[0]
    yield manifest.get("fingerprint", {}).get("settings")
    if not mismatch(home / STUDY_FILE, manifest["files"][STUDY_FILE]):
        yield provenance.settings_hash(load_study(home))


def _fit(
    trials: Trials, base: Path, executor: Executor | None, progress: Progress
) -> tuple[list[Part], bool, bytes]:
    progress("Preparing the fit", 0, 1)
    from matchlift.analysis.checks import review
    from matchlift.analysis.design import Design
    from matchlift.analysis.design.items import moved_items
    from matchlift.analysis.estimates.draws import posterior_tree
    from matchlift.analysis.estimates.estimate import estimate
    from matchlift.analysis.grading import grading
    from matchlift.analysis.questions import answer
    from matchlift.analysis.trails import explain

    design = Design(trials)
    # First, so that a question which cannot apply is refused before the long work.
    answers = answer(design)
    estimates = estimate(design, progress, executor)
    progress("Reviewing the design", 0, 1)
    parts = [
        estimates.part,
        answers,
        grading(design, estimates.part),
        moved_items(design),
        review(design, progress),
        explain(design, estimates, base, progress),
    ]
    if trials.study.robust:
        from matchlift.analysis.robustness import robustness

        parts.append(robustness(design, Part.join(parts), executor, progress))
    return parts, estimates.passed, netcdf.to_bytes(posterior_tree(estimates.draws))


def _tables(whole: Part) -> dict[str, pl.DataFrame]:
    """Every table as it will load back, so that stored and fresh results cannot differ."""
    findings = sorted(dict.fromkeys(whole.findings), key=lambda finding: finding.gravity)
    written = Part(rows=[*findings, *whole.rows], always=(*_ALWAYS, *whole.always))
    return {name: storable(frame) for name, frame in written.tables.items()}


def save(analysis: Analysis, out: Path, progress: Progress = silent) -> None:
    """Write the results folder."""
    _check_out(out, analysis.data, analysis.study_file, progress)
    with folder.locked(out, progress):
        _write(analysis, out)


def chosen_formats(named: str | Sequence[str] | None) -> tuple[str, ...]:
    """The formats in `html,pdf` or a list of such; all of them by default."""
    from matchlift.reports.versions import FORMATS, check_formats

    if named is None:
        return FORMATS
    return check_formats((named if isinstance(named, str) else ",".join(named)).split(","))


def publish(
    analysis: Analysis, out: Path, formats: Sequence[str], progress: Progress = silent
) -> "Version":
    """Write the results folder, and a version of the report unless the latest already says this."""
    from matchlift.reports import versions

    _check_out(out, analysis.data, analysis.study_file, progress)
    with folder.locked(out, progress):
        return versions.publish(_write(analysis, out), out, formats, progress)


def _check_out(out: Path, data: object, study_file: Path | None, progress: Progress) -> None:
    """Before the folder is made or locked, so that a refusal leaves nothing in it."""
    with folder.reading(out, progress):
        folder.check_writable(out, study_file)
        if not (isinstance(data, Path) and holds_results(out)):
            return
        replaced = read_manifest(out)[0]["files"].keys() - {TRIALS}
    if data.name in replaced and data.parent.resolve() == out.resolve():
        raise InputError(f"{data} would be overwritten by its own analysis. Give another --out.")


def _write(analysis: Analysis, out: Path) -> Results:
    study = analysis.results.study
    data = analysis.data or out / TRIALS
    study = with_paths(study, seen_from(out, data), lambda own: seen_from(out, analysis.base / own))
    results = replace(analysis.results, study=study)
    return folder.write(out, results, analysis.attachments, analysis.study_file)
