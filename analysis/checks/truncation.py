"""`truncation`: replies that ran out of tokens, and prompts that did not fit."""

import re

import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import (
    CHANCE,
    NEEDS_REPLIES,
    Verdict,
    probably_above,
    skipped,
)
from matchlift.analysis.design.shares import Share, shares
from matchlift.data.errors import listing, quoted
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import OK, invalid_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.values import as_text, parse_numbers, per_value

NAME = "truncation"
SIZE = 0.05

# Statuses as harnesses and providers spell them, and what each kind means for the reader.
OVERFLOW = r"(?i)overflow|context.?(length|window|limit)|model.?length|(prompt|input).*too.?long"
CUT_OFF = (
    r"(?i)truncat|^length$|max.?(output.?|new.?|completion.?)?tokens|token.?limit|overrun"
    r"|cut.?off|(max|finish.?reason).?length|length.?limit|too.?long"
)
ENDED = r"(?i)^(stop|end.?turn|stop.?sequence|eos(.?token)?|tool.?(calls?|use)|function.?call)$"
REPLY_TOKENS = re.compile(
    r"(\w+_)?((output|completion|response|generated|new)_tokens|tokens_(out|generated))"
    r"|(n|num)_tokens|tokens"
)
NEEDS_REASON = skipped("Needs the reason why each reply ended: give --status COL.")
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
    given = [role for role in ("status", "finish_reason") if context.has(role)]
    if not given:
        return _at_a_limit(context) or NEEDS_REASON
    frame = context.replies
    words = pl.concat([frame[role].unique() for role in given]).unique().drop_nulls()
    overflow = words.str.contains(OVERFLOW)
    cut_off = words.str.contains(CUT_OFF) & ~overflow
    findings, total = [], 0
    for names, (seen, advice) in (
        (words.filter(cut_off), CUT_OFF_MEANS),
        (words.filter(overflow), OVERFLOW_MEANS),
    ):
        if names.is_empty():
            continue
        hit = pl.any_horizontal(pl.col(given).is_in(names.to_list())).fill_null(False)
        total += context.originals.select(hit.sum()).item()
        by_model, by_cell = shares(frame, ["model"], hit), shares(frame, ["model", "cell"], hit)
        cells: dict[str, dict[str, Share]] = {}
        for (model, cell), share in by_cell.items():
            cells.setdefault(model, {})[cell] = share
        scored = set(frame.filter(hit, ~pl.col(invalid_column(context.outcomes[0])))["model"])
        for (model,), share in sorted(by_model.items(), key=lambda pair: -pair[1].share):
            if not share.count:
                continue
            where, uneven = _where(cells[model], len(by_cell) * context.groups)
            severity: Severity = "warning" if probably_above(share, SIZE) or uneven else "note"
            message = f"{share.count:,.0f} of {share.n:,} trials of {model} {seen}{where}."
            if model in scored:
                message += " They keep the score that the file gives them."
            if severity == "warning":
                message += f" {advice}"
            findings.append(Finding(NAME, severity, message, model))
    unread = words.filter(~cut_off & ~overflow & ~words.str.contains(ENDED) & (words != OK))
    others = f" Not taken for one: {listing(map(quoted, unread.sort()), 4)}." if len(unread) else ""
    if not total and not _says_why(context):
        return _at_a_limit(context) or skipped(NEEDS_REASON.detail + others)
    collected = context.originals["collected"].sum()
    detail = (
        f"{counted(total, 'trial')} of {collected:,} hit a length limit. "
        f"The practical size is {rough_percent(SIZE)} of a model's trials.{others}"
    )
    silent = (
        0
        if context.from_harness or "finish_reason" not in given
        else frame["finish_reason"].null_count()
    )
    if silent:
        detail += f" {counted(silent, 'trial')} have no finish reason."
    return Verdict(detail, findings, sure=silent <= SIZE * frame.height)


def _at_a_limit(context: Context) -> Verdict | None:
    """With no finish reason, a limit shows as many replies of the same round, greatest length."""
    frame = context.replies
    for column in columns.other_columns(context):
        words = snake_case(column.name)
        if not REPLY_TOKENS.fullmatch(words) or "max" in words:
            continue
        lengths = per_value(as_text(column.gather(frame["row"])), parse_numbers)
        findings = []
        for (model,), own in (
            frame.with_columns(length=lengths).sort("model").group_by("model", maintain_order=True)
        ):
            counts = own["length"].drop_nulls().value_counts().sort("length")
            if counts.height < 10:
                continue
            most, count = counts.row(-1)
            is_round = most % 50 == 0 or most % 16 == 0
            if not is_round or count < 3 + 2 * counts["count"][-5:-1].to_numpy().max():
                continue
            hit = pl.col("length").eq_missing(most)
            cells = {cell: share for (cell,), share in shares(own, ["cell"], hit).items()}
            where, uneven = _where(cells, len(cells) * frame["model"].n_unique() * context.groups)
            heavy = uneven or probably_above(shares(own, ["model"], hit)[model,], SIZE)
            message = (
                f"{count:,} of {own.height:,} trials of {model} have {column.name} of exactly "
                f"{most:,.0f} and none has more, so they were probably cut off at the token "
                f"limit{where}.{f' {CUT_OFF_MEANS[1]}' * heavy}"
            )
            findings.append(Finding(NAME, "warning" if heavy else "note", message, str(model)))
        if findings:
            return Verdict(f"No finish reason is given, so {column.name} was read.", findings)
    return None


def _says_why(context: Context) -> bool:
    """Whether the source would have recorded a length limit. A status of ok or error does not."""
    if context.from_harness or context.has("finish_reason"):
        return True
    name, table = context.trials.study.columns.status, context.trials.table
    return name in table.columns and as_text(table[str(name)]).unique().str.contains(ENDED).any()


def _where(cells: dict[str, Share], comparisons: int) -> tuple[str, bool]:
    """The cell with most of a model's such trials, and whether it alone has too many."""
    if len(cells) < 2:
        return "", False
    cell, worst = max(cells.items(), key=lambda pair: pair[1].share)
    count = sum(share.count for share in cells.values())
    uneven = worst.chance_below(SIZE) <= CHANCE / comparisons
    if count < 1.5 * worst.count:
        return f" ({'all' if count == worst.count else f'{worst.count:,.0f}'} in {cell})", uneven
    return "", uneven
