"""Rows whose score is only a placeholder, by the table's own word.

A request that failed is invalid. A trial that was not evaluated is not collected, and its row is
stale if a resumed run added another for it.
"""

import polars as pl

from matchlift.data.findings import FindingKind
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.data.trials.columns import Rows, header_key, named_columns, snake_case
from matchlift.data.trials.failures import NO_SERVICE, REPLY_COLUMN, holds_placeholder

CHECK = "scored-errors"
# Other errors that come before any reply. A flag such as `api_error` reads "api_error is true".
_NO_REPLY = (
    r"(?i)\b(api|http|request|provider|server|judge|grader|call)|\b[45]\d\d\b|time.?d?.?out"
    r"|server.?error|context.?(length|window|limit)"
    r"|^\W*(error|errored|exception)( is true)?\W*$"
)
_NEVER_SCORED = (
    r"(?i)^\s*(not.?(yet.)?|un|never.)(evaluated|judged|graded|scored|run|processed|attempted)"
    r"(.yet)?\W*$"
)
# These may describe a task or an answer too, so they count only where a later row replaced each.
_UNFINISHED = (
    r"(?i)^\s*(pending|queued|placeholder|stale|superseded|skipped|in.progress|running|started"
    r"|interrupted|aborted|incomplete|todo)\s*$"
)
# Among errors with real scores, an outage must have this share of one score, in so many rows.
ALIKE, FEWEST = 0.9, 3

FAILED = FindingKind(
    CHECK,
    "repair",
    "{n:#trial} {n:has/have} a score although column {column:quoted} records a failed request, "
    "such as {example:quoted}.",
    "{n:It is/They are} counted as invalid.",
    remedy="To score a failed request, give --invalid OUTCOME=NUMBER.",
)
NOT_EVALUATED = FindingKind(
    CHECK,
    "repair",
    "{n:#row} {n:has/have} a score although column {column:quoted} says {example:quoted}.",
    "{n:It is/They are} counted as not collected.",
)
STALE = FindingKind(
    CHECK,
    "repair",
    "{n:#row} with {example:quoted} in column {column:quoted} {n:has/have} another row for the "
    "same trial, as when a run is resumed.",
    "Only the other row counts.",
)


def unscored(rows: Rows, frame: pl.DataFrame, status: pl.Series) -> tuple[pl.Series, pl.Series]:
    """Each trial's status, now that its placeholder is known, and whether its row is stale."""
    stale = rows.constant(False)
    if rows.study.games or rows.study.task or rows.study.replay or not rows.study.outcomes:
        return status, stale
    if "error" in frame:
        failed = (status == OK) & _failed_requests(frame, bool(rows.study.columns.status))
        # Without its number, another row of the item may be another repetition.
        stale = failed & _is_replaced(frame, failed) if "repetition" in frame else stale
        for kind, hit in ((STALE, stale), (FAILED, failed & ~stale)):
            counts = frame.filter(hit).group_by("error_column").agg(pl.len(), pl.col("error").min())
            for column, count, example in sorted(counts.rows()):
                rows.notice(kind(n=count, column=column, example=example))
        status = status.set(failed, "error")
    for note in _notes(rows):
        if not note.str.contains(f"{_NEVER_SCORED}|{_UNFINISHED}").any():
            continue
        for form in (_NEVER_SCORED, _UNFINISHED):
            marked = note.str.contains(form).fill_null(False) & (status == OK)
            if not holds_placeholder(marked, frame):
                continue
            replaced = marked & _is_replaced(frame, marked)
            if form == _UNFINISHED and not replaced.equals(marked):
                continue
            for kind, hit in ((STALE, replaced), (NOT_EVALUATED, marked & ~replaced)):
                if hit.any():
                    rows.notice(kind(n=hit.sum(), column=note.name, example=note.filter(hit).min()))
            status, stale = status.set(marked, NOT_COLLECTED), stale | replaced
    return status, stale


def _failed_requests(frame: pl.DataFrame, has_status: bool) -> pl.Series:
    """A column whose errors have various scores says that those are real, as when one of the ten
    answers behind a score failed. Then, or beside a status column, only an outage counts."""
    error = frame["error"]
    outage = error.str.contains(NO_SERVICE).fill_null(False)
    failed = pl.zeros(len(error), pl.Boolean, eager=True)
    for column in frame["error_column"].drop_nulls().unique():
        recorded = frame["error_column"].eq_missing(column)
        if holds_placeholder(recorded, frame) and not has_status:
            failed |= recorded & error.str.contains(_NO_REPLY)
        for score in frame.select(pl.selectors.starts_with("value:")):
            scores = score.filter(recorded & outage).drop_nulls()
            usual = scores.mode().min()
            enough = len(scores) >= FEWEST or score.filter(recorded).n_unique() == 1
            if len(scores) and enough and (scores == usual).sum() >= ALIKE * len(scores):
                failed |= recorded & outage & score.eq_missing(usual)
    has_score = frame.select(pl.any_horizontal(pl.selectors.starts_with("value:").is_not_null()))
    return failed & has_score.to_series()


def _notes(rows: Rows) -> list[pl.Series]:
    """The columns of text that are neither named by the study nor a reply."""
    named = set(map(header_key, named_columns(rows.study)))
    texts = rows.table.select(pl.selectors.string() | pl.selectors.categorical()).columns
    return [
        rows.column(name, "a note").cast(pl.String)
        for name in texts
        if header_key(name) not in named and not REPLY_COLUMN.fullmatch(snake_case(name))
    ]


def _is_replaced(frame: pl.DataFrame, marked: pl.Series) -> pl.Series:
    """Whether the same trial has a row that is not `marked`."""
    trial = [name for name in ("group", "model", "item", "cell", "repetition") if name in frame]
    return frame.with_columns(real=~marked).select(pl.col("real").any().over(trial)).to_series()
