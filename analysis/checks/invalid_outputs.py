"""`invalid-outputs`: trials that were collected and have no usable outcome."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, NEEDS_STATUS, Verdict, probably_above
from matchlift.analysis.design.shares import shares
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.results.review import ValidityRow
from matchlift.data.trials import OK, invalid_column

NAME = "invalid-outputs"
_WHY = "{cause:? The commonest cause is {cause:quoted} ({n_cause}).}"
_SEEN = (
    "{model} has {n} of {total} trials invalid{some:? for {some}}, or {share:percent}"
    "{worst:? ({n_worst} in {worst:cell})}." + _WHY
)
LEFT_OUT = FindingKind(
    NAME,
    "qualify",
    _SEEN,
    "{n:It is/They are} left out, so its results hold where it answered.",
    readings={"To score {n:it/them} instead": "--invalid {outcomes}=NUMBER"},
)
SCORED = FindingKind(
    NAME,
    "qualify",
    _SEEN,
    "{n:It is/They are} scored {score}, so its results mix format and skill.",
)
NONE_VALID = FindingKind(
    NAME,
    "qualify",
    "{model} has no valid trial{some:? for {some}} among {total}." + _WHY,
    "That is a failure of the protocol, and says nothing of its skill."
    "{is_scored:? They are all scored {score}.}",
    remedy="Read its replies, then mend the format or the token limit, or exclude it.",
    severity="error",
)
SIZE = 0.05


def check(context: Context) -> Verdict:
    """Warn when probably over `SIZE` of a model's trials are invalid; all of them is an error."""
    if not context.outcomes:
        return NEEDS_REPLIES
    keys = ("model", "cell", "n_trials", "n_uncollected")
    table = [
        row
        for outcome in context.outcomes
        for row in ValidityRow.from_frame(
            context.cell_counts.select(*keys, n_invalid=invalid_column(outcome)), outcome=outcome
        )
    ]
    if not context.invalid_sets and not context.records_failures:
        return replace(NEEDS_STATUS, rows=table)
    findings = [finding for names in context.invalid_sets for finding in _findings(context, names)]
    invalid = context.replies.select(pl.any_horizontal(map(invalid_column, context.outcomes)).sum())
    detail = (
        f"{invalid.item():,} of {counted(context.replies.height, 'collected trial')} are invalid. "
        f"The practical size is {rough_percent(SIZE)} of a model's trials."
    )
    return Verdict(detail, findings, table)


def _findings(context: Context, outcomes: tuple[str, ...]) -> Iterator[Finding]:
    """For outcomes that lose the same trials, the model that loses most first."""
    invalid, specs = pl.col(invalid_column(outcomes[0])), context.trials.study.outcomes
    run = context.replies.filter(~pl.col("cell").is_in(selected_cells(context, left_empty=True)))
    lost = run.filter(invalid)
    by_rule: dict[float | None, list[str]] = {}
    for outcome in outcomes:
        by_rule.setdefault(specs[outcome].invalid, []).append(outcome)
    for (model,), share in sorted(
        shares(run, ["model"], invalid).items(), key=lambda s: -s[1].share
    ):
        trials = lost.filter(model=model)
        if trials.is_empty():
            continue
        causes = trials.filter(pl.col("status") != OK)["status"] if "status" in trials else None
        cause, n_cause = _commonest(causes)
        worst, n_worst = _commonest(trials["cell"])
        for score, names in by_rule.items():
            every = len(names) == len(context.outcomes)
            seen: dict[str, Any] = {"total": share.n, "score": score}
            seen |= {"some": [] if every else names, "cause": cause, "n_cause": n_cause}
            for outcome in [""] if every else names:
                if share.count == share.n:
                    yield NONE_VALID(
                        model=model, outcome=outcome, is_scored=score is not None, **seen
                    )
                    continue
                yield (LEFT_OUT if score is None else SCORED)(
                    model=model,
                    outcome=outcome,
                    matters=probably_above(share, SIZE),
                    n=trials.height,
                    share=share.share,
                    worst=worst,
                    n_worst=n_worst,
                    outcomes=names,
                    **seen,
                )


def _commonest(values: pl.Series | None) -> tuple[str, int]:
    if values is None or values.is_empty():
        return "", 0
    value = str(values.mode().min())
    return value, int((values == value).sum())
