"""What a study's graders have said of its replies. No grader is asked."""

from contextlib import suppress
from pathlib import Path

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.results import Part
from matchlift.data.results.protocol import GraderRow
from matchlift.data.runs.lock import LOCK
from matchlift.data.runs.log import LOG
from matchlift.data.study import Study
from matchlift.data.study.resolve import all_outcomes, with_graded
from matchlift.data.trials import OK
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.kinds import applies
from matchlift.data.trials.where import keep_rows
from matchlift.harness.tasks.custom.conversations import FIRST_REPLY
from matchlift.harness.tasks.graders.verdicts import Texts, read_verdicts, texts_of
from matchlift.sources import Source

_RUN_IT = "Run it with: matchlift grade SOURCE --model NAME --base-url URL"
NOT_RUN = FindingKind(
    "grader",
    "qualify",
    "The grader {outcome} has not been run, so its outcome is left out.",
    remedy=_RUN_IT,
    severity="note",
)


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
        column, part = read_verdicts(
            name, grader, texts_to_grade(replies, name, study, source), log
        )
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
    return Part(findings=(NOT_RUN(outcome=name),))


def _refuse_scoring_the_unasked(name: str, study: Study, part: Part) -> None:
    rules = [study.outcomes.get(name), study.overrides.get(name)]
    (row,) = part.rows_of(GraderRow)
    if row.n_unasked and any(rule and rule.invalid is not None for rule in rules):
        raise InputError(
            f"{row.n_unasked:,} texts have not been graded for {quoted(name)}, and its rule for "
            "invalid trials would give them a score. Run `matchlift grade` first."
        )


def texts_to_grade(replies: pl.DataFrame, name: str, study: Study, source: Source) -> Texts:
    """Of a collected study's valid replies, or of the rows that a table's study keeps."""
    if source.collected:
        wanted = (replies["status"] == OK) & applies([name], study, replies)
        return texts_of(replies, wanted, name, study)
    index = kept = pl.int_range(replies.height, dtype=pl.UInt32, eager=True)
    # A `where` that needs the verdicts cannot choose what is graded.
    with suppress(InputError):
        kept = keep_rows(Rows(replies, index, study))
    return texts_of(replies, index.is_in(kept.implode()), name, study)
