"""Tags as outcomes."""

import polars as pl

from matchlift.analysis.trails.keywords import tagged, trail
from matchlift.data.errors import InputError
from matchlift.data.study import Study
from matchlift.data.study.resolve import resolve
from matchlift.data.trials.columns import find_column, match_column


def add_tags(frame: pl.DataFrame, study: Study) -> tuple[pl.DataFrame, Study]:
    """A 0/1 column and a binary outcome for each tag; empty where a reply has no reasoning.

    Giving the result to this function again changes nothing.
    """
    spec = study.trails
    if spec is None or not spec.tags:
        return frame, study
    text = trail(text_column(frame, spec.column))
    marks = frame.select(
        tagged(text, tag).cast(pl.Int8).alias(name) for name, tag in spec.tags.items()
    )
    resolved = resolve(study, tags=True)
    for name in spec.tags:
        _refuse_overwriting(frame, marks[name])
    return frame.with_columns(marks), resolved


def text_column(frame: pl.DataFrame, name: str) -> str:
    """The table's spelling of the column that holds the reasoning."""
    column = named_column(frame, name, "trails.column")
    if frame.schema[column].is_nested():
        raise InputError(
            f'Column "{column}" holds lists or records, and trails.column needs text. '
            "Join each reply's reasoning into one text."
        )
    return column


def named_column(frame: pl.DataFrame, name: str, key: str) -> str:
    """The table's spelling of the column that the study's `key` names."""
    try:
        return find_column(frame.columns, name, key, "Name the right one in the study.")
    except InputError as error:
        raise InputError(f"In the trials, {error}") from None


def _refuse_overwriting(frame: pl.DataFrame, marks: pl.Series) -> None:
    column = match_column(frame.columns, marks.name)
    if column is None:
        return
    held = frame[column]
    if held.dtype.is_nested() or not held.cast(pl.Float64, strict=False).equals(marks):
        raise InputError(
            f'The trials already have a column "{column}", with other values than the tag of '
            f"that name gives. Rename the tag, as in [trails.tags.{marks.name}_words]."
        )
