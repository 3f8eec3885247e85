"""Tags as outcomes."""

import polars as pl

from matchlift.analysis.trails.keywords import tagged, trail
from matchlift.data.errors import InputError
from matchlift.data.study import Outcome, Study
from matchlift.data.trials.columns import find_column, match_column
from matchlift.data.trials.outcomes import CORRECT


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
    outcomes, roles = dict(study.outcomes), study.columns
    if not outcomes and roles.choice and roles.correct and not roles.target:
        # Implied only where no outcome is named, which the tags would otherwise hide.
        outcomes[CORRECT] = Outcome()
    for name in spec.tags:
        outcomes[name] = _as_outcome(name, outcomes.get(name, Outcome()))
        _refuse_overwriting(frame, marks[name])
    return frame.with_columns(marks), study.model_copy(update={"outcomes": outcomes})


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


def _as_outcome(name: str, outcome: Outcome) -> Outcome:
    if outcome.invalid is not None:
        raise InputError(
            f'"{name}" is a tag, and a reply with no reasoning is unobserved: it cannot be scored '
            f"{outcome.invalid:g}. Remove the invalid rule for it."
        )
    if outcome.kind not in (None, "binary") or outcome.baseline is not None:
        raise InputError(
            f'"{name}" names both a tag and an outcome that is not yes-or-no. Rename the tag.'
        )
    return outcome.model_copy(update={"kind": "binary"})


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
