"""`truncation`: replies that ran out of tokens, and prompts that did not fit."""

import polars as pl

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import shares
from matchlift.analysis.checks.phrases import percent
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, skipped
from matchlift.data.errors import counted, listing, quoted
from matchlift.data.findings import Finding, Severity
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


def check(design: Design) -> Verdict:
    """Warn when probably over `SIZE` of a model's trials hit a length limit."""
    if not design.outcomes:
        return NEEDS_REPLIES
    if not design.has("status"):
        return skipped("Needs the reason why each reply ended: give --status COL.")
    statuses = design.collected["status"].unique().drop_nulls()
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
        by_model = shares(design.collected, ["model"], hit)
        for (model,), share in sorted(by_model.items(), key=lambda pair: -pair[1].share):
            if not share.count:
                continue
            total += round(share.count)
            severity: Severity = "warning" if share.probably_above(SIZE) else "note"
            message = f"{share.count:,.0f} of {share.n:,} trials of {model} {seen}."
            if severity == "warning":
                message += f" {advice}"
            findings.append(Finding(NAME, severity, message, model))
    detail = (
        f"{counted(total, 'trial')} of {design.collected.height:,} hit a length limit. "
        f"The practical size is {percent(SIZE)} of a model's trials."
    )
    unread = statuses.filter(~statuses.str.contains(CUT_OFF) & ~overflow & (statuses != OK))
    if not unread.is_empty():
        detail += f" Not taken for one: {listing(map(quoted, unread.sort()), 4)}."
    return Verdict(detail, findings)
