"""Outcomes as numbers: their kind, bounds, baseline and rule for invalid trials."""

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.study import CORRECT, FOLLOWED, Outcome
from matchlift.data.trials import invalid_column, outcome_column, value_column
from matchlift.data.trials.columns import Rows, match_column
from matchlift.data.trials.missing import emptied
from matchlift.data.values import (
    PASSES,
    TRUTHS,
    as_text,
    blank_out,
    parse_numbers,
    per_value,
    trimmed,
    without_missing,
)

_WORDS = TRUTHS | PASSES
# Squares and sums of squares must stay finite.
_LARGEST = 1e100

STORED_DIFFERS = FindingKind(
    "followed",
    "qualify",
    "The table's own column {outcome:quoted} disagrees with choice and target in {n:#row}, such as "
    "row {row}.",
    "The results use choice and target.",
    remedy="To analyse the stored column, leave out --target.",
    severity="note",
)


def read_outcome(
    rows: Rows, frame: pl.DataFrame, valid: pl.Series, name: str, spec: Outcome
) -> tuple[list[pl.Series], Outcome]:
    """One outcome's three columns, and its settings with the kind resolved."""
    if spec.kind == "matched":
        return _followed(rows, frame, valid, spec), spec
    if spec.sql:
        worked_out = rows.sql(spec.sql, "--outcome", valid).alias(name)
        worked_out = worked_out if rows.has(name) else emptied(rows, name, worked_out)
        value = as_numbers(rows, worked_out, "an outcome", valid)
    elif _is_derived(rows, name):
        value = frame.select(pl.col("choice").is_in(pl.col("correct"))).to_series().cast(pl.Float64)
    else:
        value = _numbers(rows, name, "an outcome", valid)
    _check_bounds(rows, name, spec, value.alias(name))
    baseline = None
    if spec.baseline:
        if spec.baseline == name:
            raise InputError(
                f"{quoted(name)} is its own baseline. Name the starting value's column."
            )
        baseline = _numbers(rows, spec.baseline, f"the baseline of {name}", frame["collected"])
        _check_bounds(rows, name, spec, baseline)
    unusable = value.is_null() if baseline is None else value.is_null() | baseline.is_null()
    invalid = frame["collected"] & unusable
    value = _scored(blank_out(value, unusable), invalid, spec)
    if baseline is not None:
        value = blank_out(value, baseline.is_null())
    outcome = value if baseline is None else value - baseline
    resolved = spec.model_copy(update={"kind": _kind(rows, name, spec, value)})
    return outcome_columns(name, outcome, invalid, value), resolved


def is_stored(rows: Rows, name: str, spec: Outcome) -> bool:
    """Whether the table's column of that name holds the outcome."""
    return not (spec.sql or _is_derived(rows, name))


def _is_derived(rows: Rows, name: str) -> bool:
    """`correct` comes from choice and the right options where no column stores it."""
    roles = rows.study.columns
    if name != CORRECT or not roles.imply_correct:
        return False
    return not rows.has(name) or match_column([str(roles.correct)], name) is not None


def outcome_columns[T: (pl.Series, pl.Expr)](
    name: str, outcome: T, invalid: T, value: T
) -> list[T]:
    """One outcome's three columns under the names that trials give them."""
    return [
        outcome.alias(outcome_column(name)),
        invalid.alias(invalid_column(name)),
        value.alias(value_column(name)),
    ]


def _scored(value: pl.Series, invalid: pl.Series, spec: Outcome) -> pl.Series:
    if spec.invalid is None:
        return value
    return pl.select(pl.when(invalid).then(float(spec.invalid)).otherwise(value)).to_series()


def _followed(rows: Rows, frame: pl.DataFrame, valid: pl.Series, spec: Outcome) -> list[pl.Series]:
    value = (frame["choice"] == frame["target"]).cast(pl.Float64)
    roles = rows.study.columns
    if rows.has(FOLLOWED) and FOLLOWED not in (roles.choice, roles.target):
        column = rows.column(FOLLOWED, "an outcome")
        differs = value != per_value(as_text(column), lambda text: _parse(trimmed(text), None))
        if differs.any():
            rows.notice(STORED_DIFFERS(outcome=FOLLOWED, **rows.first(differs)))
    unusable = ~valid | (frame["choice"].is_null() & frame["target"].is_not_null())
    invalid = frame["collected"] & unusable
    value = blank_out(_scored(value, invalid, spec), frame["target"].is_null())
    return outcome_columns(FOLLOWED, value, invalid, value)


def _parse(text: pl.Series, decimal: str | None) -> pl.Series:
    numbers = parse_numbers(text, decimal)
    # Among scores from 0 to 100, "yes" or "failed" is stray text and not a 1 or a 0.
    if not numbers.fill_nan(None).is_in([0.0, 1.0]).all():
        return numbers
    words = text.str.to_lowercase().replace_strict(_WORDS, default=None, return_dtype=pl.Float64)
    if numbers.is_not_null().any():
        words = blank_out(words, ~text.str.to_lowercase().is_in(list(TRUTHS)))
    return numbers.fill_null(words)


def _numbers(rows: Rows, name: str, purpose: str, wanted: pl.Series) -> pl.Series:
    return as_numbers(rows, rows.column(name, purpose), purpose, wanted)


def as_numbers(rows: Rows, column: pl.Series, purpose: str, wanted: pl.Series) -> pl.Series:
    """A column as floats in the wanted rows. What the others hold does not matter."""
    name = column.name
    if column.dtype.is_numeric() or column.dtype == pl.Boolean:
        value = blank_out(column.cast(pl.Float64).fill_nan(None), ~wanted)
    else:
        text = per_value(blank_out(as_text(column), ~wanted), lambda v: without_missing(trimmed(v)))
        value = per_value(text, lambda v: _parse(v, rows.study.data.decimal))
        bad = value.is_null() & text.is_not_null()
        if bad.any():
            raise _not_numbers(rows, text, bad, purpose)
        percent = text.drop_nulls().unique().str.ends_with("%")
        if percent.any() and not percent.all():
            raise InputError(
                f"column {quoted(name)} ({purpose}) mixes plain numbers with percentages in "
                f"{rows.place(text.str.ends_with('%'), text)}. Write them all one way."
            )
    value = value.fill_nan(None)
    endless = value.abs() > _LARGEST
    if endless.any():
        raise InputError(
            f"column {quoted(name)} ({purpose}) is infinite, or too large to average, in "
            f"{rows.place(endless, column)}. Correct those, or leave them empty; in SQL, "
            "divide by NULLIF(x, 0)."
        )
    return value


def _not_numbers(rows: Rows, text: pl.Series, bad: pl.Series, purpose: str) -> InputError:
    where = f"column {quoted(text.name)} ({purpose})"
    if text.filter(bad).str.contains(r"^[-+−]?[\d.]*\d,[\d,.]+$").all():
        return InputError(
            f"{where} has commas that could mark decimals or thousands in {rows.place(bad, text)}. "
            'Write all numbers one way, or give --decimal "," or --decimal ".".'
        )
    return InputError(
        f"{where} has text where a number is needed in {rows.place(bad, text)}. Use numbers, or "
        "true and false, and leave an invalid trial empty or mark it in a --status column. "
        f"--missing {text.name}=VALUE names a code for no value, and --outcome NAME=SQL recodes."
    )


def _check_bounds(rows: Rows, name: str, spec: Outcome, value: pl.Series) -> None:
    if spec.bounds is None:
        return
    low, high = spec.bounds
    span = f"{low:g} to {high:g}"
    if low >= high:
        raise InputError(f"the bounds of {quoted(name)} run from {span}. Put the lower one first.")
    for setting, number in (("invalid score", spec.invalid), ("threshold", spec.threshold)):
        if number is not None and not low <= number <= high:
            raise InputError(
                f"the {setting} of {quoted(name)}, {number:g}, is outside its bounds, {span}. "
                "Change one of them."
            )
    outside = ~value.is_between(low, high)
    if outside.any():
        raise InputError(
            f"column {quoted(value.name)} is outside the bounds {span} in "
            f"{rows.place(outside, value)}. Widen the bounds, or count such a value as invalid "
            f"with --missing {value.name}={value.filter(outside)[0]:g}."
        )


def _kind(rows: Rows, name: str, spec: Outcome, value: pl.Series) -> str:
    if spec.baseline or spec.kind == "numeric":
        return "numeric"
    other = ~value.is_in([0.0, 1.0])
    fits = not other.any() and spec.invalid in (None, 0, 1)
    if spec.kind is None:
        return "binary" if fits and spec.bounds in (None, (0, 1)) else "numeric"
    if not fits:
        cause = f"in {rows.place(other, value)}" if other.any() else "as the invalid score"
        raise InputError(
            f"outcome {quoted(name)} is declared binary but has a value other than 0 and 1 "
            f'{cause}. Correct it, or set kind = "numeric".'
        )
    return "binary"
