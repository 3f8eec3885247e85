"""Have a study's graders read its replies, and check their logs."""

from collections.abc import Callable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.numbers import counted
from matchlift.data.progress import Progress, silent
from matchlift.data.results.protocol import GraderRow
from matchlift.data.runs.lock import LOCK, differences, read_lock
from matchlift.data.runs.log import LOG
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec
from matchlift.harness.collect import collect, is_finished
from matchlift.harness.consent import Asking, require_consent, task_files
from matchlift.harness.core import Summary
from matchlift.harness.tasks.graders.codebook import CodingTask, coding_log
from matchlift.harness.tasks.graders.task import VerdictTask
from matchlift.harness.tasks.graders.verdicts import read_verdicts, texts_of
from matchlift.sources import Source
from matchlift.sources.reading import read_replies, read_trials
from matchlift.sources.verdicts import texts_to_grade


@dataclass(frozen=True)
class Grading:
    """One grader's work. `finish` puts its verdicts where they belong, and says where that is."""

    name: str
    source: Source
    task: VerdictTask
    finish: Callable[[], str | None] = lambda: None

    @property
    def log(self) -> Path:
        return self.source.base / self.source.study.graders[self.name].place(self.name)

    def ask(
        self,
        model: ModelSpec,
        limits: Mapping[str, Any],
        amend: str | None,
        progress: Progress = silent,
        **listeners: Any,
    ) -> Summary:
        """`limits` are settings of [run] from the command line, and `listeners` for `collect`."""
        study = self.source.study
        settings = study.graders[self.name].run.model_copy(update=dict(limits))
        return collect(
            self.task,
            self.log,
            {self.name: model},
            settings,
            seed=study.seed,
            root=self.source.base,
            amend=amend,
            progress=progress,
            **listeners,
        )


def source_files(source: Source) -> list[str | Path]:
    """The files from which a study has its replies read, apart from one that the user named."""
    study = source.study
    files: list[str | Path] = [*task_files(study), *study.data.label_sheets]
    if study.trails:
        files.append(study.trails.folder)
    if study.data.path and source.declared_in == source.base:
        files.append(study.data.path)
    return files


def allow_grading(
    source: Source,
    models: Mapping[str, ModelSpec],
    typed: Mapping[str, Any],
    *,
    resumes: bool,
    sends: bool = True,
    trust: bool = False,
) -> None:
    """Get consent to the graders' `models`, of which the command line gave the settings `typed`."""
    graders = {name: source.study.graders[name] for name in models}
    askings = [
        Asking(name, models[name], graders[name].run, graders[name].model, typed)
        for name in graders
    ]

    def is_graded(name: str) -> bool:
        log = source.base / graders[name].place(name)
        return (log / LOG).exists() and is_finished(prepare_grading(name, source).task, log, [name])

    require_consent(
        source.base,
        [*source_files(source), *(grader.place(name) for name, grader in graders.items())],
        askings if sends else (),
        trust=trust,
        is_finished=lambda: resumes and all(map(is_graded, graders)),
    )


def allow_coding(source: Source, *, resumes: bool, sends: bool, trust: bool) -> None:
    """Get consent to the coders of the study's codebook, if it has one."""
    from matchlift.analysis.trails.codes import draw_sample

    trails = source.study.trails
    if not (trails and trails.codebook):
        return
    codebook = trails.codebook
    coders = {name: coder for name, coder in codebook.coders.items() if not coder.excluded}
    askings = [Asking(name, coder, codebook.run, coder) for name, coder in coders.items()]

    def is_coded() -> bool:
        drawn, texts = draw_sample(read_trials(source)[0], codebook)
        log = coding_log(source.base / trails.folder, drawn)
        return is_finished(CodingTask(codebook, texts), log, coders)

    require_consent(
        source.base,
        source_files(source),
        askings if sends else (),
        trust=trust,
        is_finished=lambda: resumes and is_coded(),
    )


def prepare_grading(name: str, source: Source, draw: bool = True) -> Grading:
    """The texts that a grader is to read. With `draw`, a tag's sheet is drawn if it has none."""
    grader = source.study.graders[name]
    if grader.tag:
        return _sheet_grading(name, source, draw)
    loaded = read_replies(source)
    texts = texts_to_grade(loaded.frame, name, loaded.study, source)
    if not texts.values:
        raise InputError(
            f"There is nothing for {quoted(name)} to grade: no valid trial has text in all of "
            f"{listing(grader.shown)}."
        )
    return Grading(name, source, VerdictTask(grader, texts.values))


def _sheet_grading(name: str, source: Source, draw: bool) -> Grading:
    from matchlift.analysis.trails import labels
    from matchlift.analysis.trails.texts import named_trails, spec_of

    grader, spec = source.study.graders[name], spec_of(source.study)
    tag, folder = grader.tag or "", source.base / spec.folder
    if tag not in spec.tags or grader.shown != (spec.column,):
        raise InputError(
            f"[graders.{name}] labels a tag's sheet, so its tag must be one of "
            f"{listing(spec.tags) or 'the [trails.tags]'}, and its prompt must show "
            f"{{{spec.column}}} and no other column."
        )
    trials = read_trials(source)[0]
    if draw and not labels.sheets(folder, tag):
        labels.draw_sheet(trials, tag, folder, tagged=labels.DRAWN, untagged=labels.DRAWN)
    sheet = labels.sheet_to_fill(folder, tag)
    trails = named_trails(trials).filter(pl.col("id").is_in(list(labels.read_labels([sheet]))))
    table = trails.select(pl.col("text").alias(spec.column))
    texts = texts_of(table, table[spec.column].is_not_null(), name, source.study)
    grading = Grading(name, source, VerdictTask(grader, texts.values))

    def finish() -> str:
        scores, part = read_verdicts(name, grader, texts, grading.log)
        verdicts = dict(zip(trails["id"], scores, strict=True))
        filled = labels.fill_sheet(sheet, verdicts, part.rows_of(GraderRow)[0].grader)
        return f"{sheet} has {counted(filled, 'model-labelled trail')}."

    return replace(grading, finish=finish)


def verify_graders(study: Study, base: Path) -> dict[Path, list[str]]:
    """The problems of each grader's lock and log. No grader is asked."""
    found = {}
    for name, grader in study.graders.items():
        log, task = base / grader.place(name), VerdictTask(grader, {})
        if not ((log / LOCK).exists() or (log / LOG).exists()):
            continue
        try:
            locked = [entry.contents.scoring for entry in read_lock(log)[-1:]]
            changes = [change for old in locked for change in differences(old, task.scoring())]
            problems = [f"Changed since the lock: {one}" for one in changes] or task.problems(log)
        except InputError as error:
            problems = [str(error)]
        found[log] = [f"{log}: {problem}" for problem in problems]
    return found
