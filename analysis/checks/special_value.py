"""`special-value`: a code for "no value", such as -1 or 999, is averaged as a score."""

import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import UNIT, Context
from matchlift.analysis.checks.mending import shifts_without, where_it_matters
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_REPLIES, Verdict
from matchlift.analysis.design.panel import Array
from matchlift.analysis.positions.options import named_labels
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import invalid_column, outcome_column, value_column
from matchlift.data.trials.columns import match_column, snake_case, used_columns
from matchlift.data.trials.names import UNREAD
from matchlift.data.trials.selection import Cut
from matchlift.data.values import as_text, blank_out, parse_numbers, per_value, trimmed

NAME = "special-value"
_SEEN = "{n:#value} of {column} {n:is/are} {codes}, and the rest run from {low} to {high}."
_NO_SCORE = {'If {codes} {codes:means/mean} "no score"': "--missing {column}={codes}"}
CODE = FindingKind(
    NAME,
    "withhold",
    _SEEN,
    readings=_NO_SCORE
    | {"If {codes:it is a score/they are scores}": "--bounds {outcome}={least},{most}"},
)
CODE_IN_INPUT = FindingKind(
    NAME, "withhold", _SEEN, "{outcome} is worked out from it.", readings=_NO_SCORE
)
UNREAD_CHOICE = FindingKind(
    NAME,
    "withhold",
    "{n:#value} of {column} {n:is/are} {codes}, which was scored as an answer.",
    readings={"If it marks a reply that could not be read": "--missing {column}={codes}"},
)

# As survey software and scoring scripts write them.
USUAL_CODE = re.compile(
    r"-?(9+[678]?(\.9+)?|88+|77+|666|1000+|255|32767|65535|214748364[78])|-([1-8]|10|100)"
)
MOST_CODES = 3
# Outcomes that can only be 0 or 1.
YES_OR_NO = re.compile(r"(is_\w+|correct|pass(ed)?|success|refused|solved|followed)")


def check(context: Context) -> Verdict:
    """Withhold what an extreme value moves, if it lies off the scale of the others."""
    if not context.outcomes:
        return NEEDS_REPLIES
    if context.from_harness and not context.trials.study.task:
        return Verdict("The study's own scoring marks a trial that has no value as invalid.")
    findings, doubts = list(_unread_choices(context)), []
    for outcome in context.outcomes:
        for column, numbers in _numbers_behind(context, outcome).items():
            counts = numbers.drop_nulls().value_counts(name="n").sort(numbers.name)
            values, sizes = (series.to_numpy() for series in counts.get_columns())
            is_yes_or_no = _has_third_value(values) and YES_OR_NO.fullmatch(snake_case(column))
            codes = np.setdiff1d(values, [0, 1]).tolist() if is_yes_or_no else _codes(values, sizes)
            codes = codes or [end for end in _ends(values) if _stands_apart(context, numbers, end)]
            if codes:
                rest = values[~np.isin(values, codes)]
                hit = pl.lit(numbers.is_in(codes))
                findings += where_it_matters(
                    CODE if column == outcome else CODE_IN_INPUT,
                    context.design,
                    outcome,
                    shifts_without(context.frame, outcome, hit),
                    column=column,
                    codes=codes,
                    n=context.frame.select(pl.col("row").filter(hit).n_unique()).item(),
                    low=rest[0],
                    high=rest[-1],
                    least=values[0],
                    most=values[-1],
                )
            elif _has_third_value(values):
                doubts.append(
                    f"{column} is 0, 1 or {np.setdiff1d(values, [0, 1])[0]:g}, which may be a "
                    "scale, or yes and no with a code for no value. Declare a code with --missing."
                )
    detail = (
        "Each outcome's lowest and highest values were compared with the rest. A code that lies "
        "inside the scale, such as 0 for a failure, can seldom be seen."
    )
    return Verdict(" ".join(doubts) or detail, findings, sure=not doubts)


def usual_codes(numbers: pl.Series) -> list[float]:
    """Those among a predictor's numbers. A design may well have a far level, or a round one."""
    values, sizes = np.unique(numbers.drop_nulls().to_numpy(), return_counts=True)
    codes = _codes(values, sizes.astype(float))
    return [code for code in codes if _is_usual(code) and (code < 0 or (code > 9 and code % 10))]


def _numbers_behind(context: Context, outcome: str) -> dict[str, pl.Series]:
    """Each column of numbers that the outcome is made from, null in the invalid trials."""
    spec, frame = context.trials.study.outcomes[outcome], context.frame
    value, sources = frame[value_column(outcome)], {}
    if spec.sql:
        sources = dict(_inputs(context, outcome, spec.sql))
    elif not (context.trials.scale(outcome).is_share or spec.bounds):
        # Stated bounds vouch for every value, since one outside them is an error.
        sources = {outcome: value}
    if spec.baseline:
        sources[spec.baseline] = (value - frame[outcome_column(outcome)]).round(9)
    invalid = frame[invalid_column(outcome)]
    return {name: blank_out(numbers, invalid).alias("value") for name, numbers in sources.items()}


def _inputs(context: Context, outcome: str, sql: str) -> Iterator[tuple[str, pl.Series]]:
    """The columns in a definition, without the codes that it names and so has thought of."""
    from matchlift.data.trials.sql import Expression

    table, named = context.trials.table, Expression(sql, "--outcome").numbers
    for used in used_columns(outcome, context.trials.study.outcomes[outcome]):
        column = match_column(table.columns, used)
        if column and columns.is_plain(table[column]):
            text = as_text(table[column].gather(context.frame["row"]))
            numbers = per_value(text, lambda texts: parse_numbers(trimmed(texts))).fill_nan(None)
            ends = {numbers.min(), numbers.max()}
            known = [number for number in named if number in ends or _is_usual(number)]
            yield column, blank_out(numbers, numbers.is_in([n for n in known if n not in (0, 1)]))


def _is_usual(value: float) -> bool:
    return bool(USUAL_CODE.fullmatch(f"{value:.12g}"))


def _has_third_value(values: Array) -> bool:
    return len(values) == 3 and {0, 1} < set(values) and not (values % 1).any()


def _ends(values: Array) -> list[float]:
    """The value that could be a code although it continues the scale: a third beside 0 and 1, or 0
    beside a rating."""
    if _has_third_value(values):
        return [float(value) for value in values if value not in (0, 1)]
    is_rating = len(values) > 3 and values[0] == 0 and values[-1] in (5, 7, 10)
    return [0.0] if is_rating and not (values % 1).any() else []


def _stands_apart(context: Context, numbers: pl.Series, end: float) -> bool:
    """Whether an end of the scale is far commoner in one cell, and the other values do not follow.

    Whatever moves scores towards a real end also moves the others that way, by about half as much
    in log odds. Only a negative value is a code often enough to be doubted where all cells have it.
    """
    value, hit = pl.col("value"), pl.col("value") == end
    rows = context.frame.select(*UNIT, value=numbers).drop_nulls().unique()
    distance = (value - end).abs()
    rows = rows.with_columns(near=~hit & (distance < distance.filter(~hit).mean()))
    cells = rows.group_by("cell").agg(hits=hit.sum(), near=pl.col("near").sum(), n=pl.len())
    extremes = cells.sort(pl.col("hits") / pl.col("n"), "cell")[[0, -1]]
    hits, near, n = extremes.drop("cell").to_numpy().T.astype(float)
    if hits[0] == hits[1] or 2 * hits[1] > n[1] or (hits[0] and end >= 0):
        return False
    uneven = Cut(1, end, True, int(n[0]), int(hits[0]), int(n[1]), int(n[1] - hits[1]))
    if uneven.chance > CHANCE / 20 / cells.height / context.groups:
        return False
    far = n - hits - near
    gain, lean = (
        np.diff(np.log((a + 0.5) / (b + 0.5)))[0] for a, b in ((hits, n - hits), (near, far))
    )
    error = np.sqrt((1 / (near + 0.5) + 1 / (far + 0.5)).sum())
    return bool(lean < gain / 2 - (2.5 if hits[0] else 1) * error)


def _codes(values: Array, sizes: Array) -> list[float]:
    """The most values at the two ends of sorted `values` that together lie off the scale."""
    ends = range(min(MOST_CODES, len(values)) + 1)
    lows = [n for n in ends if n == 1 or all(map(_is_usual, values[:n]))]
    highs = [n for n in ends if n == 1 or all(map(_is_usual, values[len(values) - n :]))]
    codes: set[float] = set()
    for below in lows:
        for above in highs:
            stop = len(values) - above
            # A scale such as -2 to 2 runs through its negative values.
            runs_on = below > 1 and values[: below + 1].tolist() == list(range(-below, 1))
            nearest = [at for at in (below - 1, stop) if 0 <= at < len(values)]
            if below >= stop or runs_on:
                continue
            rest = values[below:stop], sizes[below:stop]
            if all(_is_off_scale(values[at], sizes[at], *rest) for at in nearest):
                codes.update(values[:below], values[stop:])
    return sorted(codes) if len(codes) < len(values) else []


def _is_off_scale(code: float, count: int, rest: Array, sizes: Array) -> bool:
    """Whether `code`, which `count` trials have, cannot be on the scale of the `rest`."""
    gap, span = np.abs(rest - code).min(), np.ptp(rest)
    if not _is_usual(code):
        # Any value that trials pile up on, far from a whole scale. Failures are often scored 0.
        far = gap >= span if code == 0 else gap > 3 * span
        return bool(far and len(rest) >= 5 and 3 <= count < sizes.sum())
    if len(rest) == 1 or sizes.sum() < 5:
        return bool(abs(code) >= 99 and gap > 10 * np.abs(rest).max() + 10)
    step = np.diff(rest).min()
    if code == 9 and count >= 5 and rest.tolist() in ([*range(1, 7)], [*range(1, 8)]):
        return True
    if code > 0 or rest[0] < 0:
        # A round number is as likely a cap or a prize, and a few 9s the tail of a count.
        modest = f"{abs(code):.0f}".startswith("10") or abs(code) < 9 or (code == 9 and count < 5)
        return bool(gap >= (10 if modest else 1) * span and gap > 3 * step)
    # What is left is a negative value below a scale that starts at 0 or above.
    if not np.isclose(gap, step) or (rest % 1).any():
        return True
    if len(rest) == 2:
        # On a scale from -1 to 1, the bottom is seldom so much rarer than the rest.
        return bool(6 * count <= sizes.sum())
    # Next to 0, a real -1 is the thin end of a tail, and rarer than 0 as that is than 1.
    is_tail = count <= sizes[0] + 2 and sizes[0] <= 0.7 * sizes[1] + 2
    return bool(count > 2 * sizes[0] + 3 or (rest[-1] in (5, 10, 100) and not is_tail))


def _unread_choices(context: Context) -> Iterator[Finding]:
    """With no list of options, a code for an unread reply passes for an answer."""
    is_scored = context.has("target") or context.has("correct")
    if not (context.has("choice") and is_scored) or context.has("n_options"):
        return
    chosen = set(context.frame["choice"].drop_nulls().unique())
    strays = chosen - set(named_labels(context.frame.drop("choice"))["label"])
    codes = sorted(code for code in strays if re.fullmatch(f"99|{UNREAD}", code, re.IGNORECASE))
    hit = pl.col("choice").is_in(codes)
    for outcome in context.outcomes if codes and len(chosen) <= 12 else ():
        yield from where_it_matters(
            UNREAD_CHOICE,
            context.design,
            outcome,
            shifts_without(context.frame, outcome, hit),
            column=context.trials.study.columns.choice,
            codes=codes,
            n=context.originals.select(hit.sum()).item(),
        )
