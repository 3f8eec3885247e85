"""Trusted labels for a graded outcome, on the trials that have one."""

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.numbers import counted, exact
from matchlift.data.scale import Scale
from matchlift.data.study import Outcome
from matchlift.data.trials import invalid_column, label_column, outcome_column, value_column
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.outcomes import as_numbers


def read_labels(rows: Rows, frame: pl.DataFrame, name: str, spec: Outcome) -> pl.Series:
    """The labels as the outcome is analysed, after its baseline. Null where there is none."""
    assert spec.label is not None
    scale = Scale.of(spec)
    if scale.is_matched:
        raise InputError(
            f"--label cannot correct {quoted(name)}, which follows from the choice and the target. "
            "Name the grader's own score as the --outcome, and label that."
        )
    wanted, purpose = frame["collected"], f"the labels of {name}"
    label = as_numbers(rows, rows.column_or_sql(spec.label, "--label", wanted), purpose, wanted)
    _check_scale(rows, name, scale, label)
    grade, invalid = pl.col(value_column(name)), pl.col(invalid_column(name))
    frame = frame.with_columns(label=label)
    given = pl.col("label").is_not_null()
    if not frame.select((given & grade.is_not_null()).any()).item():
        raise InputError(
            f"no trial has both a value for {quoted(name)} and a label in {quoted(spec.label)}. "
            "Label a random part of the items (`matchlift sheet` draws one), or leave out --label."
        )
    if lost := frame.select((given & grade.is_null()).sum()).item():
        rows.notice(
            "grader-bias",
            "note",
            f"{name} has no grade in {counted(lost, 'labelled trial')}. Trials with no grade are "
            f"left out, labelled or not. To keep them, give --invalid {name}=0: the labels then "
            "correct that score like any other.",
            outcome=name,
        )
    # Where there was nothing to label, the rule for invalid trials is the truth as well.
    ruled = pl.when(invalid & given.any().over("item")).then(grade)
    baseline = grade - pl.col(outcome_column(name))
    return frame.select(pl.col("label").fill_null(ruled) - baseline)["label"].alias(
        label_column(name)
    )


def _check_scale(rows: Rows, name: str, scale: Scale, label: pl.Series) -> None:
    if scale.ends is None:
        return
    outside = ~label.is_between(*scale.ends)
    if outside.any():
        low, high = map(exact, scale.ends)
        raise InputError(
            f"the labels of {quoted(name)} lie outside its scale, {low} to {high}, in "
            f"{rows.place(outside, label)}. Put both on one scale with SQL, as in "
            f'--label "{name}=rating >= 3", or give --bounds.'
        )
