"""`truncation`: replies that ran out of tokens, and prompts that did not fit."""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, probably_above, skipped
from matchlift.analysis.design.shares import shares
from matchlift.data.errors import listing, quoted
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import OK

NAME = "truncation"
SIZE = 0.05

# Statuses as harnesses and providers spell them, and what each kind means for the reader.
OVERFLOW = r"(?i)overflow|context.?(length|window|limit)|model.?length|(prompt|input).*too.?long"
CUT_OFF = (
    r"(?i)truncat|^length$|max.?(output.?|new.?|completion.?)?tokens|token.?limit|overrun"
    r"|cut.?off|(max|finish.?reason).?length|length.?limit|too.?long"
)
CUT_OFF_MEANS = (
    "were cut off at the token limit",
    "Its results measure the limit as much as the model. Raise the limit, or turn reasoning down.",
)
OVERFLOW_MEANS = (
    "did not fit its context window",
    "It was tested on the shorter prompts only. Compare models on the items that all could read.",
)


def check(context: Context) -> Verdict:
    """Warn when probably over `SIZE` of a model's trials hit a length limit."""
    if not context.outcomes:
        return NEEDS_REPLIES
    if not context.has("status"):
        return skipped("Needs the reason why each reply ended: give --status COL.")
    statuses = context.collected["status"].unique().drop_nulls()
    overflow = statuses.str.contains(OVERFLOW)
    kinds = (
        (statuses.filter(statuses.str.contains(CUT_OFF) & ~overflow), CUT_OFF_MEANS),
        (statuses.filter(overflow), OVERFLOW_MEANS),
    )
    findings, total = [], 0
    for names, (seen, advice) in kinds:
        if names.is_empty():
            continue
        hit = pl.col("status").is_in(names.to_list()).fill_null(False)
        by_model = shares(context.collected, ["model"], hit)
        for (model,), share in sorted(by_model.items(), key=lambda pair: -pair[1].share):
            if not share.count:
                continue
            total += round(share.count)
            severity: Severity = "warning" if probably_above(share, SIZE) else "note"
            message = f"{share.count:,.0f} of {share.n:,} trials of {model} {seen}."
            if severity == "warning":
                message += f" {advice}"
            findings.append(Finding(NAME, severity, message, model))
    detail = (
        f"{counted(total, 'trial')} of {context.collected.height:,} hit a length limit. "
        f"The practical size is {rough_percent(SIZE)} of a model's trials."
    )
    unread = statuses.filter(~statuses.str.contains(CUT_OFF) & ~overflow & (statuses != OK))
    if not unread.is_empty():
        detail += f" Not taken for one: {listing(map(quoted, unread.sort()), 4)}."
    return Verdict(detail, findings)
