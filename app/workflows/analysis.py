"""The main job: read, fit unless nothing has changed, review, and store."""

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from concurrent.futures import Executor
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

import polars as pl

from matchlift.data import consent
from matchlift.data.errors import InputError
from matchlift.data.files import mismatch, sha256
from matchlift.data.findings import Finding, accepting
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part, Results, edits, folder, netcdf
from matchlift.data.results.encoding import storable, table_types
from matchlift.data.results.estimates import ComparisonRow, EffectRow, MeanRow
from matchlift.data.results.manifest import (
    POSTERIOR,
    REPORT_FILES,
    TRIALS,
    TRIALS_PAGE,
    Manifest,
    holds_results,
    read_manifest,
)
from matchlift.data.results.review import PositionRow
from matchlift.data.study import Study
from matchlift.data.study.file import STUDY_FILE, load_study
from matchlift.data.study.resolve import resolve
from matchlift.data.trials import Trials
from matchlift.reports import authored, trials_page
from matchlift.sources import Source, seen_from, with_paths
from matchlift.sources.origins import naming_origins
from matchlift.sources.reading import read_trials
from matchlift.sources.trial_table import trial_table
from matchlift.workflows import provenance

if TYPE_CHECKING:
    from matchlift.reports.versions import Version

# `Result` has these tables whatever the study.
_ALWAYS = (EffectRow, MeanRow, ComparisonRow, PositionRow, Finding)


@dataclass(frozen=True)
class Analysis:
    """Results, the files that go with them, and their source, `anchored`.

    `note` says why nothing was fitted, if nothing was. `trials_page` makes trials.html, unless
    the trials were not read.
    """

    source: Source
    results: Results
    attachments: Mapping[str, bytes]
    note: str = ""
    trials_page: Callable[[], bytes] | None = None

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
        _check_out(out, source, progress)
    if not refit and (kept := _without_trials(source)):
        return kept
    progress("Reading the trials", 0, 1)
    if trust and source.study_folder:
        _score_again(source.study_folder)
    trials, rows = read_trials(source)
    parts = [rows.part, Part(findings=trials.findings)]
    parts = [replace(p, findings=accepting(p.findings, trials.study.accept)) for p in parts]
    manifest = provenance.describe(trials, rows.inputs, rows.protocol)
    manifest["fingerprint"] = provenance.fingerprint(trials, manifest, parts)
    copy = {TRIALS: source.saved_frame.read_bytes()} if source.saved_frame else {}
    del rows
    shown = trials_page.within_limit(trials)
    page = partial(_trials_page, shown, source.anchored().study_folder, trials.frame.height)

    # Nothing can tell whether a Python function has changed.
    refit = refit or bool(trials.study.functions)
    places = [] if refit else [place for place in (out, source.home) if place]
    if found := _stored(places, trials.study, manifest):
        note = "Nothing has changed, so the stored fit was used."
        return Analysis(source.anchored(), *found, note, page)
    from matchlift.analysis.executors import open_executor

    with open_executor(workers, scheduler) as executor, naming_origins(source):
        fitted, passed, posterior = _fit(
            trials, Part.join(parts).findings, source.base, executor, progress
        )
    whole = Part.join([*parts, *fitted])
    tables = _tables(whole)
    manifest["diagnostics"] = provenance.diagnostics(whole, passed)
    manifest["tables"] = table_types(tables)
    results = Results(trials.study, tables, manifest)
    return Analysis(source.anchored(), results, {POSTERIOR: posterior, **copy}, "", page)


def _trials_page(shown: Trials, study_folder: Path | None, n_trials: int) -> bytes:
    return trials_page.page(shown, trial_table(shown, study_folder), n_trials)


def _score_again(study_folder: Path) -> None:
    from matchlift.sources.collection import verify_log

    if problems := verify_log(study_folder, True):
        raise InputError("\n".join(problems))


def _stored(
    places: Iterable[Path], study: Study, manifest: Manifest
) -> tuple[Results, dict[str, bytes]] | None:
    for place in places:
        # Results that are absent or damaged are simply made again.
        with suppress(InputError), folder.reading(place):
            if provenance.is_unchanged(read_manifest(place)[0], manifest):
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
        return Analysis(source.anchored(), *folder.read(source.home, study), note)


def _settings_hashes(home: Path) -> Iterator[str | None]:
    """Of the study behind stored results: as recorded, and as its file reads now if unedited."""
    manifest = read_manifest(home)[0]
    yield manifest.get("fingerprint", {}).get("settings")
    if not mismatch(home / STUDY_FILE, manifest["files"][STUDY_FILE]):
        yield provenance.settings_hash(load_study(home))


def _fit(
    trials: Trials,
    known: tuple[Finding, ...],
    base: Path,
    executor: Executor | None,
    progress: Progress,
) -> tuple[list[Part], bool, bytes]:
    progress("Preparing the fit", 0, 1)
    from matchlift.analysis.checks import review
    from matchlift.analysis.design import Design
    from matchlift.analysis.design.items import moved_items
    from matchlift.analysis.estimates.draws import posterior_tree
    from matchlift.analysis.estimates.estimate import estimate
    from matchlift.analysis.estimates.path import answer
    from matchlift.analysis.grading import grading
    from matchlift.analysis.questions import ask_all
    from matchlift.analysis.trails import explain

    design = Design(trials)
    # First, so that a question which cannot apply is refused before the long work.
    asked = ask_all(design)
    reviewed = review(design, progress)
    findings = known + reviewed.findings
    estimates = estimate(design, progress, executor, findings=findings)
    findings += estimates.part.findings
    parts = [
        estimates.part,
        answer(asked, design, findings),
        grading(design, estimates.part, findings),
        moved_items(design),
        reviewed,
        explain(design, estimates, base, progress, findings=findings),
    ]
    if trials.study.robust:
        from matchlift.analysis.robustness import robustness

        parts.append(
            robustness(design, Part.join([*parts, Part(findings=findings)]), executor, progress)
        )
    return parts, estimates.passed, netcdf.to_bytes(posterior_tree(estimates.draws))


def _tables(whole: Part) -> dict[str, pl.DataFrame]:
    """Every table as it will load back, so that stored and fresh results cannot differ."""
    findings = sorted(dict.fromkeys(whole.findings), key=lambda finding: finding.gravity)
    written = Part(rows=[*findings, *whole.rows], always=(*_ALWAYS, *whole.always))
    return {name: storable(frame) for name, frame in written.tables.items()}


def save(analysis: Analysis, out: Path, progress: Progress = silent) -> list[str]:
    """Write the results folder, and give what the user should be told of that."""
    _check_out(out, analysis.source, progress)
    spec, base = analysis.results.study.report, analysis.source.base
    # Only a report asks for consent. Until then, what needs it is not copied.
    files = authored.gather(spec, base, lambda reaches: not consent.not_allowed(base, reaches))
    with folder.locked(out, progress):
        return _write(analysis, out, files)[1]


def report_files(
    analysis: Analysis, trust: bool, given: Mapping[str, bytes] | None = None
) -> dict[str, bytes]:
    """The author's files for a report. It may ask for consent, so show no progress meanwhile."""
    spec, base = analysis.results.study.report, analysis.source.base

    def permit(reaches: list[consent.Reach]) -> bool:
        consent.require(base, reaches, trust)
        return True

    return authored.gather(spec, base, permit, given)


def chosen_formats(named: str | Sequence[str] | None) -> tuple[str, ...]:
    """The formats in `html,pdf` or a list of such; all of them by default."""
    from matchlift.reports.versions import FORMATS, check_formats

    if named is None:
        return FORMATS
    return check_formats((named if isinstance(named, str) else ",".join(named)).split(","))


def publish(
    analysis: Analysis,
    out: Path,
    formats: Sequence[str],
    files: Mapping[str, bytes],
    progress: Progress = silent,
) -> "Version":
    """Write the results folder, and a version of the report unless the latest already says this."""
    from matchlift.reports import versions

    _check_out(out, analysis.source, progress)
    with folder.locked(out, progress):
        results, notes = _write(analysis, out, files)
        version = versions.publish(results, out, formats, progress, files)
        folder.give_versions_their_trials(out)
    return replace(version, notes=(*notes, *version.notes))


def _check_out(out: Path, source: Source, progress: Progress) -> None:
    """Before the folder is made or locked, so that a refusal leaves nothing in it."""
    data = source.data
    with folder.reading(out, progress):
        folder.check_writable(out, source.study_file)
        if not (isinstance(data, Path) and holds_results(out)):
            return
        replaced = read_manifest(out)[0]["files"].keys() - {TRIALS}
    if data.name in replaced and data.parent.resolve() == out.resolve():
        raise InputError(f"{data} would be overwritten by its own analysis. Give another --out.")


def _write(analysis: Analysis, out: Path, files: Mapping[str, bytes]) -> tuple[Results, list[str]]:
    source, results, attachments = analysis.source, analysis.results, dict(analysis.attachments)
    attachments.pop(REPORT_FILES, None)
    if files:
        attachments[REPORT_FILES] = authored.packed(files)
    notes: list[str] = []
    if not isinstance(source.data, Path) and TRIALS not in attachments:
        from matchlift.sources.saved_frame import saved_frame

        copy, notes = saved_frame(source, results.rows_of(Finding))
        attachments[TRIALS] = copy
        inputs = [{"name": TRIALS, "sha256": sha256(copy)}, *results.manifest["inputs"][1:]]
        results = replace(results, manifest={**results.manifest, "inputs": inputs})
    data = source.data if isinstance(source.data, Path) and TRIALS not in attachments else None
    study = with_paths(
        results.study,
        seen_from(out, data or out / TRIALS),
        lambda path: seen_from(out, source.base / path),
    )
    folder.check_writable(out, source.study_file)
    folder.give_versions_their_trials(out)
    notes += edits.keep_edits(out)
    results = folder.write(out, replace(results, study=study), attachments, source.study_file)
    if analysis.trials_page:
        notes += edits.write_page(out / TRIALS_PAGE, analysis.trials_page(), out)
    elif out.resolve() != source.base.resolve():
        # The page that is there would show the trials of other results.
        notes += edits.write_page(out / TRIALS_PAGE, trials_page.WITHOUT_TRIALS, out)
    return results, notes
