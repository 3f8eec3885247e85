"""`scored-errors`: trials that count as valid although their source records an error.

Those that plainly got no reply were made invalid when the table was read. These are the rest.
"""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.mending import matters, shifts_without
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, skipped
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import invalid_column, value_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.failures import REPLY_COLUMN, holds_placeholder
from matchlift.data.trials.unscored import CHECK

# A reply that could not be read is the model's own failure, and it is usual to score it as wrong.
_MALFORMED = r"(?i)pars(e|ing)|malformed|valid|format"
_SEEN = (
    "{n:#trial} {n:has/have} an error recorded in column {column:quoted}, such as {example:quoted}"
)

PLACEHOLDER = FindingKind(
    CHECK,
    "withhold",
    f"{_SEEN}, and each has {{outcome}} {{score}}.",
    "That may measure a failed request and not an answer.",
    readings={
        "If such a trial has no answer": "--status {column}",
        "If the failure deserves that score": "--status {column} --invalid {outcome}={score}",
    },
)
PLACEHOLDER_IN_REPLY = FindingKind(
    CHECK,
    "withhold",
    PLACEHOLDER.reason,
    PLACEHOLDER.meaning,
    remedy="If such a trial has no answer, leave its outcome empty, or leave it out with --where.",
)
SCORED = FindingKind(
    CHECK,
    "qualify",
    f"{_SEEN}.",
    "{n:It counts/They count} as valid, with a mean {outcome} of {score:value}.",
    remedy="{is_reply:!If an error means that there is no usable answer, give --status {column}.}",
)


def check(context: Context) -> Verdict:
    """Withhold where all such trials have one score, and leaving them out would matter."""
    if not context.outcomes:
        return NEEDS_REPLIES
    if not context.has("error"):
        detail = "No column records an error beside a score."
        return Verdict(detail) if context.records_failures else skipped(detail)
    columns = context.replies["error_column"].drop_nulls().unique().sort()
    findings = [
        finding
        for column in columns
        for outcome in context.outcomes
        for finding in _findings(context, column, outcome)
    ]
    return Verdict("The trials with a recorded error were compared with the rest.", findings)


def _findings(context: Context, column: str, outcome: str) -> list[Finding]:
    score = value_column(outcome)
    hit = pl.col("error_column").eq_missing(column) & ~pl.col(invalid_column(outcome))
    failed = context.replies.filter(hit).drop_nulls(score)
    if failed.is_empty():
        return []
    is_reply = bool(REPLY_COLUMN.fullmatch(snake_case(column.rpartition(".")[2])))
    kind = SCORED
    if (
        not context.trials.study.columns.status
        and holds_placeholder(context.replies.select(hit).to_series(), context.replies[[score]])
        and not failed["error"].str.contains(_MALFORMED).all()
    ):
        kind = PLACEHOLDER_IN_REPLY if is_reply else PLACEHOLDER

    def seen(trials: pl.DataFrame, kind: FindingKind, model: str = "") -> Finding:
        return kind(
            outcome=outcome,
            model=model,
            cells=sorted(trials["cell"].unique()) if model else (),
            matters=bool(model),
            n=trials.height,
            column=column,
            example=trials["error"].mode().min(),
            score=trials[score].mean(),
            is_share=context.trials.scale(outcome).is_share,
            is_reply=is_reply,
        )

    touched = matters(context.design, outcome, shifts_without(context.frame, outcome, hit))
    findings = []
    for model, cells in touched.items():
        is_touched = (pl.col("model") == model) & pl.col("cell").is_in(cells)
        there = context.frame.filter(hit, is_touched).drop_nulls(score)
        findings.append(seen(there, kind, model))
        failed = failed.join(there, on="row", how="anti")
    return findings + ([seen(failed, SCORED)] if failed.height else [])
