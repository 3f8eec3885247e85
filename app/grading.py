"""A study's graders as the other workflows see them: asking them, and what they have said."""

from collections.abc import Callable, Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.protocol import GraderRow
from matchlift.data.runs.lock import LOCK, differences, read_lock
from matchlift.data.runs.log import LOG
from matchlift.data.study import Study
from matchlift.data.study.collection import ModelSpec
from matchlift.data.study.resolve import all_outcomes, with_graded
from matchlift.data.trials import OK
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.where import keep_rows
from matchlift.harness.runner import Summary, collect
from matchlift.harness.tasks.custom.conversations import FIRST_REPLY
from matchlift.harness.tasks.graders.task import VerdictTask
from matchlift.harness.tasks.graders.verdicts import CHECK, Texts, read_verdicts, texts_of
from matchlift.sources import Source

_RUN_IT = "Run it with: matchlift grade SOURCE --model NAME --base-url URL"


def stored_files(study: Study, base: Path) -> dict[str, Path]:
    """The locks and logs that `with_verdicts` reads, by their names in a manifest."""
    return {
        f"{name}/{file}": path
        for name, grader in study.graders.items()
        for file in (LOCK, LOG)
        if (path := base / grader.place(name) / file).is_file()
    }


def with_verdicts(
    replies: pl.DataFrame, study: Study, source: Source
) -> tuple[pl.DataFrame, Study, Part]:
    """A column and an outcome for each grader that has been run. Nothing is asked."""
    parts, columns, waiting = [], [], []
    for name, grader in study.graders.items():
        log = source.base / grader.place(name)
        if grader.tag:
            continue
        if not (log / LOG).exists():
            parts.append(_not_graded(name, study))
            waiting.append(name)
            continue
        column, part = read_verdicts(name, grader, _texts(replies, name, study, source), log)
        _refuse_scoring_the_unasked(name, study, part)
        columns.append(column)
        parts.append(part)
    names = [column.name for column in columns]
    if source.collected and study.by_turn:
        # Such a grader has no verdict on turn 1, which would pass for an invalid one.
        names = [name for name in names if FIRST_REPLY not in study.graders[name].shown]
    study = with_graded(study, names)
    if waiting and not all_outcomes(study.with_overrides({})):
        raise _needed(waiting[0])
    return replies.with_columns(columns), study, Part.join(parts)


def _needed(name: str) -> InputError:
    return InputError(f"The grader {quoted(name)} has not been run, and is needed. {_RUN_IT}")


def _not_graded(name: str, study: Study) -> Part:
    needed = [one for one in study.outcomes if study.graded_by(one) == name]
    if needed or (study.task and study.task.flip == name):
        raise _needed(name)
    message = f"The grader {name} has not been run, so its outcome is left out. {_RUN_IT}"
    return Part(findings=(Finding(CHECK, "note", message, outcome=name),))


def _refuse_scoring_the_unasked(name: str, study: Study, part: Part) -> None:
    rules = [study.outcomes.get(name), study.overrides.get(name)]
    (row,) = part.rows_of(GraderRow)
    if row.n_unasked and any(rule and rule.invalid is not None for rule in rules):
        raise InputError(
            f"{row.n_unasked:,} texts have not been graded for {quoted(name)}, and its rule for "
            "invalid trials would give them a score. Run `matchlift grade` first."
        )


def _texts(replies: pl.DataFrame, name: str, study: Study, source: Source) -> Texts:
    """Of a collected study's valid replies, or of the rows that a table's study keeps."""
    if source.collected:
        return texts_of(replies, replies["status"] == OK, name, study)
    index = kept = pl.int_range(replies.height, dtype=pl.UInt32, eager=True)
    # A `where` that needs the verdicts cannot choose what is graded.
    with suppress(InputError):
        kept = keep_rows(Rows(replies, index, study))
    return texts_of(replies, index.is_in(kept.implode()), name, study)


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


def prepare_grading(name: str, source: Source, draw: bool = True) -> Grading:
    """The texts that a grader is to read. With `draw`, a tag's sheet is drawn if it has none."""
    from matchlift.reading import read_replies

    grader = source.study.graders[name]
    if grader.tag:
        return _sheet_grading(name, source, draw)
    loaded = read_replies(source)
    texts = _texts(loaded.frame, name, loaded.study, source)
    if not texts.values:
        raise InputError(
            f"There is nothing for {quoted(name)} to grade: no valid trial has text in all of "
            f"{listing(grader.shown)}."
        )
    return Grading(name, source, VerdictTask(grader, texts.values))


def _sheet_grading(name: str, source: Source, draw: bool) -> Grading:
    from matchlift.analysis.trails import labels
    from matchlift.analysis.trails.texts import named_trails, spec_of
    from matchlift.reading import read_trials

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
