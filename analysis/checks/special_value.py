"""`special-value`: a code for "no value", such as -1 or 999, is averaged as a score."""

import re
import shlex
from collections.abc import Iterator

import numpy as np
import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict
from matchlift.analysis.positions.options import named_labels
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_value
from matchlift.data.trials import invalid_column, outcome_column, value_column
from matchlift.data.trials.columns import match_column, snake_case, used_columns
from matchlift.data.trials.names import UNREAD
from matchlift.data.values import as_text, blank_out, parse_numbers, per_value, trimmed

NAME = "special-value"
# As survey software and scoring scripts write them.
CODE = re.compile(
    r"-?(9+[678]?(\.9+)?|88+|77+|666|1000+|255|32767|65535|214748364[78])|-([1-8]|10|100)"
)
MOST_CODES = 3
SCALE_OR_CODE = "which may be a scale, or yes and no with a code"
SIGNED = re.compile(r"change|diff|delta|shift|gain|reward|payoff|profit|margin|direction|net|log")
YES_OR_NO = re.compile(r"correct|(^|_)(acc|accuracy|is|pass|passed|success|refused|solved)(_|$)")
GRADED = re.compile(r"score|rating|grade|level|scale|ness")
COUNT = re.compile(r"(^|_)(n|num|number|count|total|sum)(_|$)|(?<![su])s_(correct|passed|solved)$")


def check(context: Context) -> Verdict:
    """Warn when an extreme value looks like a code and lies off the scale of the others."""
    if not context.outcomes:
        return NEEDS_REPLIES
    if context.from_harness and not context.trials.study.task:
        return Verdict("The study's own scoring marks a trial that has no value as invalid.")
    findings, doubts = [], []
    for column, outcome, frame in _scores(context):
        if frame.is_empty():
            continue
        counts = frame["value"].value_counts(name="n").sort("value")
        values, sizes = counts["value"].to_numpy(), counts["n"].to_numpy()
        words = snake_case(column)
        named = _named_values(context, outcome)
        if _may_be_counted(values, sizes, words):
            doubts.append(_doubt(column, 9, "runs from 0 to 9 with a gap, as a count may"))
        elif codes := (
            _codes(values, sizes, words)
            or _lone_end(values, sizes, words)
            or _beside_yes_and_no(frame, words, named)
        ):
            findings.append(_finding(context, column, outcome, frame, codes))
        elif _zero_in_one_cell(frame):
            findings.append(_finding(context, column, outcome, frame, {0.0: "note"}))
        elif values.tolist() == [-1, 0, 1] and not SIGNED.search(words):
            doubts.append(_doubt(column, -1, f"is -1, 0 or 1, {SCALE_OR_CODE}"))
        elif (third := _third_value(values, sizes, words)) and third not in named:
            doubts.append(_doubt(column, third, f"is 0, 1 or {third:g}, {SCALE_OR_CODE}"))
    findings += _choices(context)
    detail = (
        "Each outcome's lowest and highest values were compared with the rest. A code that lies "
        "inside the scale, such as 0 for a failure, cannot be seen."
    )
    return Verdict(" ".join(doubts) or detail, findings, sure=not doubts)


def _doubt(column: str, code: float, seen: str) -> str:
    flag = shlex.quote(f"{column}={code:g}")
    return f"{column} {seen}. If {code:g} means no value, give --missing {flag}."


def _named_values(context: Context, outcome: str) -> list[float]:
    """The numbers in a derived outcome's definition, which have been thought of."""
    if not (sql := context.trials.study.outcomes[outcome].sql):
        return []
    from matchlift.data.trials.sql import Expression

    return Expression(sql, "--outcome").numbers


def _scores(context: Context) -> Iterator[tuple[str, str, pl.DataFrame]]:
    """Each column of numbers behind an outcome, with the outcome, and its valid trials' `value`."""
    seen: set[str] = set()
    for name in context.outcomes:
        spec, scale = context.trials.study.outcomes[name], context.trials.scale(name)
        valid = context.originals.filter("collected", ~pl.col(invalid_column(name)))
        value = pl.col(value_column(name))
        if spec.sql:
            sources = _inputs(context, name, valid)
        elif scale.is_share or spec.bounds:
            # Stated bounds vouch for every value, since one outside them is an error.
            continue
        else:
            sources = {name: value}
        if spec.baseline:
            sources[spec.baseline] = (value - pl.col(outcome_column(name))).round(9)
        for column in sorted(sources.keys() - seen):
            yield column, name, valid.select("cell", value=sources[column]).drop_nulls()
        seen |= sources.keys()


def _inputs(context: Context, name: str, valid: pl.DataFrame) -> dict[str, pl.Expr]:
    """The columns of numbers in a derived outcome's definition, where a threshold hides a code."""
    spec, table = context.trials.study.outcomes[name], context.trials.table
    sources = {}
    for used in used_columns(name, spec):
        column = match_column(table.columns, used)
        if column is None or not columns.is_plain(table[column]):
            continue
        text = as_text(table[column].gather(valid["row"]))
        numbers = per_value(text, lambda own: parse_numbers(trimmed(own))).fill_nan(None)
        named = list(filter(_is_code, _named_values(context, name)))
        sources[column] = pl.lit(blank_out(numbers, numbers.is_in(named)))
    return sources


def _codes(values: np.ndarray, sizes: np.ndarray, words: str) -> dict[float, Severity]:
    """Codes among sorted values: the most at either end that together lie off the scale."""
    found: dict[float, Severity] = {}
    low = [0, *(n for n in range(1, MOST_CODES + 1) if all(map(_is_code, values[:n])))]
    high = [0, *(n for n in range(1, MOST_CODES + 1) if all(map(_is_code, values[-n:])))]
    for below in low:
        for above in high:
            rest = slice(below, len(values) - above)
            # A scale such as -2 to 2 runs through its negative values.
            runs_on = below > 1 and values[: below + 1].tolist() == list(range(-below, 1))
            if below + above >= len(values) or runs_on:
                continue
            ends = [values[below - 1]] * bool(below) + [values[-above]] * bool(above)
            grades = [
                _grade(end, sizes[values == end][0], values[rest], sizes[rest], words)
                for end in ends
            ]
            if grades and all(grades):
                severity: Severity = "note" if "note" in grades else "warning"
                for code in (*values[:below], *values[len(values) - above :]):
                    found[float(code)] = "warning" if found.get(code) == "warning" else severity
    if not found and len(values) > 3 and values[0] == 0 and sizes[0] < sizes.sum() / 2:
        # A failure is often scored 0, but so is a bad answer.
        return {0.0: "note"} if values[1] >= values[-1] - values[1] else {}
    return found


def _lone_end(values: np.ndarray, sizes: np.ndarray, words: str) -> dict[float, Severity]:
    """One value, of any spelling, that many trials have and that stands apart from a full scale."""
    if len(values) < 5 or SIGNED.search(words):
        return {}
    for end, rest in ((0, slice(1, None)), (-1, slice(-1))):
        code, scale = float(values[end]), values[rest]
        if not 5 <= sizes[end] < sizes.sum() / 2 or code == 0:
            continue
        # A questionnaire's 9 comes after the last point of its scale, and an 8 is never given.
        rated = scale.tolist() in ([*range(1, 7)], [*range(1, 8)], [*range(7)])
        if code == 9 and rated and sizes[-2] >= 5:
            return {code: "warning"}
        if np.abs(scale - code).min() > 3 * np.ptp(scale):
            return {code: "warning" if code < 0 <= scale[0] else "note"}
    return {}


def _may_be_counted(values: np.ndarray, sizes: np.ndarray, words: str) -> bool:
    """Whether 9s that stand apart may be the long tail of a count: it thins out towards them, or
    is named as one. A code piles up instead, or follows a scale whose last point is in full use."""
    if len(values) < 4 or values[0] != 0 or values[-1] != 9 or (values % 1).any():
        return False
    if values[-2] > 7 or not (_codes(values, sizes, words) or _lone_end(values, sizes, words)):
        return False
    thins = 2 * sizes[-2] <= sizes[:-1].max() and sizes[-1] <= 2 * sizes[-2] + 3
    return bool(thins or (COUNT.search(words) and 5 * sizes[-1] <= sizes.sum()))


def _third_value(values: np.ndarray, sizes: np.ndarray, words: str) -> float | None:
    """The one whole number beside 0 and 1, if it is the rarer part and the name allows a code."""
    if len(values) != 3 or values[:2].tolist() != [0, 1] or values[2] % 1:
        return None
    if COUNT.search(words) or SIGNED.search(words) or 3 * sizes[2] > sizes.sum():
        return None
    return float(values[2])


def _beside_yes_and_no(
    frame: pl.DataFrame, words: str, named: list[float]
) -> dict[float, Severity]:
    """A third value where the name promises two, or that is too rare or too local for a grade."""
    values, sizes = np.unique(frame["value"].to_numpy(), return_counts=True)
    third = _third_value(values, sizes, words)
    if third is None or third in named:
        return {}
    if YES_OR_NO.search(words) and not GRADED.search(words):
        return {third: "warning"}
    # A sum of two independent yes-or-no answers has this many 2s, and counts and grades have more.
    rare = 2 * sizes[2] + 3 < sizes[1] ** 2 / (4 * sizes[0]) and sizes[0] >= 10
    coded = frame.filter(value=third)["cell"]
    local = len(coded) >= 10 and coded.n_unique() == 1 < frame["cell"].n_unique()
    return {third: "note"} if third > 2 or rare or local else {}


def _zero_in_one_cell(frame: pl.DataFrame) -> bool:
    """On a scale from 1, a 0 that is common in one cell and absent from another that reaches 1."""
    value = pl.col("value")
    cells = frame.group_by("cell").agg(
        least=value.min(), zeros=(value == 0).sum(), ones=(value == 1).sum()
    )
    if frame["value"].n_unique() not in (6, 8, 11) or cells["least"].min() != 0:
        return False
    piled = cells.filter(pl.col("zeros") >= 10, pl.col("zeros") > pl.col("ones"))
    return bool(piled.height and cells.filter(pl.col("ones") >= 10, zeros=0).height)


def _is_code(value: float) -> bool:
    return bool(CODE.fullmatch(f"{value:.12g}"))


def _grade(
    code: float, count: int, rest: np.ndarray, sizes: np.ndarray, words: str
) -> Severity | None:
    """Whether `code`, which `count` trials have, is off the scale of the `rest`."""
    gap, span = np.abs(rest - code).min(), np.ptp(rest)
    if len(rest) == 1 or sizes.sum() < 5:
        return "warning" if abs(code) >= 99 and gap > 10 * np.abs(rest).max() + 10 else None
    whole = bool((rest == rest.round()).all())
    if code > 0 or rest[0] < 0:
        # A round number is as likely a cap or a prize, unless it is very far off.
        far = 10 if f"{abs(code):.0f}".startswith("10") or abs(code) < 9 else 1
        return "warning" if gap >= far * span and gap > 3 * np.diff(rest).min() else None
    # The only negative values, below a scale that starts at 0 or above.
    if gap > 2 * span or (rest[0] > 0 and gap > 2 * np.diff(rest).min()):
        return "warning"
    if SIGNED.search(words):
        return None
    if not whole or rest[0] > 0 or code < -1:
        return "warning"
    if rest[-1] == 1:
        # On a scale from -1 to 1, the bottom is seldom so much rarer than the rest.
        return "warning" if YES_OR_NO.search(words) or 6 * count <= sizes.sum() else None
    # Next to 0, a real -1 is the thin end of a tail.
    is_tail = count <= sizes[0] <= 0.7 * sizes[1]
    if rest[-1] in (10, 100) or count > 2 * sizes[0] + 3 or (rest[-1] == 5 and not is_tail):
        return "warning"
    return None if is_tail else "note"


def _finding(
    context: Context, column: str, outcome: str, frame: pl.DataFrame, codes: dict[float, Severity]
) -> Finding:
    is_code = pl.col("value").is_in(list(codes))
    coded, rest = frame.filter(is_code), frame.filter(~is_code)["value"].to_numpy()
    cell, most = coded["cell"].value_counts().sort("count", "cell").row(-1)
    where = f" ({'all' if most == coded.height else f'{most:,}'} in {cell})" if cell else ""
    specs = context.trials.study.outcomes
    otherwise = "name it in the outcome's definition" if specs[outcome].sql else "give --bounds"
    spelled = [f"{code:.12g}" for code in sorted(codes)]
    flags = " ".join(f"--missing {shlex.quote(f'{column}={code}')}" for code in spelled)
    mean, without = (rough_value(float(v.mean()), False) for v in (frame["value"].to_numpy(), rest))
    message = (
        f"{column} is {' or '.join(spelled)} in {counted(coded.height, 'trial')}{where}, and "
        f"otherwise runs from {rest.min():g} to {rest.max():g}. That looks like a code for no "
        f"value, and it was taken for a score: the mean is {mean} with it and {without} without. "
        f"Give {flags} to count those trials as invalid, or {otherwise} if it is a real score."
    )
    severity: Severity = "warning" if "warning" in codes.values() else "note"
    shared = len(context.outcomes) > 1 and (
        column != outcome or any(spec.sql for spec in specs.values())
    )
    return Finding(NAME, severity, message, outcome="" if shared else outcome)


def _choices(context: Context) -> list[Finding]:
    """With no list of options, a code for an unread reply passes for an answer."""
    if not context.has("choice") or context.has("n_options"):
        return []
    if not (context.has("target") or context.has("correct")):
        return []
    counts = dict(context.originals["choice"].drop_nulls().value_counts().iter_rows())
    named = set(named_labels(context.frame.drop("choice"))["label"])
    column = context.trials.study.columns.choice
    return [
        Finding(
            NAME,
            "warning",
            f"{column} is {code} in {counted(counts[code], 'trial')}, which looks like a code for "
            "an unread reply, and was scored as an answer. Give "
            f"--missing {shlex.quote(f'{column}={code}')} to count those trials as invalid.",
        )
        for code in sorted(counts.keys() - named)
        if len(counts) <= 12 and re.fullmatch(f"99|{UNREAD}", code, re.IGNORECASE)
    ]
