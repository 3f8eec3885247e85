"""`truncation`: replies that ran out of tokens, and prompts that did not fit."""

import re
from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.mending import shifts_without, where_it_matters
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, probably_above, skipped
from matchlift.analysis.design.shares import shares
from matchlift.data.errors import listing, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.trials import OK, invalid_column, value_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.selection import sql_name
from matchlift.data.values import as_text, parse_numbers, per_value

NAME = "truncation"
_WHERE = "{worst:? ({n_worst} in {worst:cell})}."
CUT = FindingKind(
    NAME,
    "qualify",
    "{n} of {total} trials of {model} {n:was/were} cut off at the token limit" + _WHERE,
    "Its results measure the limit as well as the model.",
    remedy="Raise the limit, or turn reasoning down.",
)
DID_NOT_FIT = FindingKind(
    NAME,
    "qualify",
    "{n} of {total} trials of {model} did not fit its context window" + _WHERE,
    "It was tested on the shorter prompts only.",
    remedy="Compare models on the items that all could read.",
)
SCORED = FindingKind(
    NAME,
    "withhold",
    "{n:#reply/replies} hit a length limit, and {outcome} is {score} in {n_same} of them.",
    "That may be a score, or stand for the lack of one.",
    readings={
        "To leave them out": "--status {column}",
        "If they count as {score}": "--status {column} --invalid {outcome}={score}",
    },
)
_BY_LENGTH = '--column "truncated={name} IN ({limits})" --status truncated'
SCORED_AT_LIMIT = replace(
    SCORED,
    readings={
        "To leave them out": _BY_LENGTH,
        "If they count as {score}": _BY_LENGTH + " --invalid {outcome}={score}",
    },
)
SIZE = 0.05
# Cut replies were given a stand-in, and not judged, if this share of them has one score.
STAND_IN = 0.8

# Statuses as harnesses and providers spell them.
OVERFLOW = r"(?i)overflow|context.?(length|window|limit)|model.?length|(prompt|input).*too.?long"
CUT_OFF = (
    r"(?i)truncat|^length$|max.?(output.?|new.?|completion.?)?tokens|token.?limit|overrun"
    r"|cut.?off|(max|finish.?reason).?length|length.?limit|too.?long"
)
ENDED = r"(?i)^(stop|end.?turn|stop.?sequence|eos(.?token)?|tool.?(calls?|use)|function.?call)$"
REPLY_TOKENS = re.compile(
    r"(?!.*max)((\w+_)?((output|completion|response|generated|new)_tokens|tokens_(out|generated))"
    r"|(n|num)_tokens|tokens)"
)


def check(context: Context) -> Verdict:
    """Warn when over `SIZE` of trials hit a length limit, and withhold what their scores move."""
    if not context.outcomes:
        return NEEDS_REPLIES
    frame = context.frame
    given = [role for role in ("status", "finish_reason") if context.has(role)]
    words = pl.Series(
        [word for role in given for word in frame[role].unique().drop_nulls()], dtype=pl.String
    )
    overflow = words.filter(words.str.contains(OVERFLOW))
    cut = words.filter(words.str.contains(CUT_OFF) & ~words.str.contains(OVERFLOW))
    did_not_fit, cut_off = (
        pl.any_horizontal(False, *(pl.col(role).is_in(list(names)) for role in given)).fill_null(
            False
        )
        for names in (overflow, cut)
    )
    if cut.is_empty() and not _says_why(context):
        rows = _at_a_limit(context)
        if rows.is_empty() and overflow.is_empty():
            unread = listing(map(quoted, words.filter(words != OK).unique().sort()), 4)
            reason = "Needs the reason why each reply ended: give --status COL."
            return skipped(f"{reason} Not taken for one: {unread}." if unread else reason)
        cut_off = pl.col("row").is_in(rows.implode())
    hit = cut_off | did_not_fit
    total = context.replies.filter(hit).height
    findings: list[Finding] = []
    if total:
        findings = [
            finding for outcome in context.outcomes for finding in _scored(context, outcome, hit)
        ]
        findings += [*_counted(context, CUT, cut_off), *_counted(context, DID_NOT_FIT, did_not_fit)]
    detail = (
        f"{counted(total, 'trial')} of {context.replies.height:,} hit a length limit. "
        f"The practical size is {rough_percent(SIZE)} of a model's trials in a cell."
    )
    silent = frame["finish_reason"].null_count() if "finish_reason" in given else 0
    if silent and not context.from_harness:
        detail += f" {counted(silent, 'trial')} have no finish reason."
    return Verdict(detail, findings, sure=context.from_harness or silent <= SIZE * frame.height)


def _says_why(context: Context) -> bool:
    """Whether the source would have recorded a length limit. A status of ok or error does not."""
    if context.from_harness or context.has("finish_reason"):
        return True
    name, table = context.trials.study.columns.status, context.trials.table
    return name in table.columns and as_text(table[str(name)]).unique().str.contains(ENDED).any()


def _at_a_limit(context: Context) -> pl.Series:
    """With no finish reason, a limit shows as many replies of the same round, greatest length."""
    rows = [context.frame["row"].clear()]
    for column in columns.other_columns(context):
        if not REPLY_TOKENS.fullmatch(snake_case(column.name)):
            continue
        length = per_value(as_text(column.gather(context.replies["row"])), parse_numbers)
        for trials in context.replies.select("model", "row", length=length).partition_by("model"):
            counts = trials["length"].drop_nulls().value_counts().sort("length")
            if counts.height >= 10:
                most, count = counts.row(-1)
                is_round = most % 50 == 0 or most % 16 == 0
                if is_round and count >= 3 + 2 * max(counts["count"][-5:-1]):
                    rows.append(trials.filter(length=most)["row"])
    return pl.concat(rows)


def _counted(context: Context, kind: FindingKind, hit: pl.Expr) -> Iterator[Finding]:
    by_cell = shares(context.replies, ["model", "cell"], hit)
    for (model,), share in shares(context.replies, ["model"], hit).items():
        cells = {cell: part for (name, cell), part in by_cell.items() if name == model}
        worst = max(cells, key=lambda cell: cells[cell].share)
        if share.count:
            yield kind(
                model=model,
                matters=probably_above(share, SIZE) or probably_above(cells[worst], SIZE),
                n=round(share.count),
                total=share.n,
                worst=worst if len(cells) > 1 else "",
                n_worst=round(cells[worst].count),
            )


def _scored(context: Context, outcome: str, hit: pl.Expr) -> list[Finding]:
    """Replies that hit a limit and count as valid, though nothing in the study says so."""
    hit &= ~pl.col(invalid_column(outcome))
    trials = context.replies.filter(hit).drop_nulls(value_column(outcome))
    if context.from_harness or trials.is_empty():
        return []
    score = trials[value_column(outcome)].mode().min()
    n_same = (trials[value_column(outcome)] == score).sum()
    if n_same < STAND_IN * trials.height:
        return []
    column, values = _marking(context, trials["row"])
    by_length = bool(REPLY_TOKENS.fullmatch(snake_case(column)))
    return where_it_matters(
        SCORED_AT_LIMIT if by_length else SCORED,
        context.design,
        outcome,
        shifts_without(context.frame, outcome, hit),
        n=trials.height,
        n_same=n_same,
        score=score,
        column=column,
        name=sql_name(column),
        limits=", ".join(values),
    )


def _marking(context: Context, rows: pl.Series) -> tuple[str, list[str]]:
    """The column that has few values in these rows, and those in the fewest others; the values."""
    options = []
    for column in columns.other_columns(context):
        text = as_text(column)
        values = text.gather(rows).drop_nulls().unique().sort()
        if 0 < len(values) <= 5:
            is_length = REPLY_TOKENS.fullmatch(snake_case(column.name)) is not None
            options.append(
                (text.is_in(values.implode()).sum(), is_length, column.name, list(values))
            )
    return min(options)[2:] if options else ("COL", [])
