"""The table's columns that the study gives no role."""

import re
from collections.abc import Iterator

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.data.trials import names
from matchlift.data.trials.columns import named_columns, snake_case

MOST_VALUES = 50


def is_named(column: str, pattern: str) -> bool:
    """Whether a name is of one of the kinds in `names`, and not a result's, as `judge_score` is."""
    return bool(re.fullmatch(pattern, _words(column))) and not names_a_result(column)


def names_a_result(column: str) -> bool:
    """Such as `reply` or `judge_score`, and not `max_tokens`."""
    words = _words(column)
    return bool(re.fullmatch(names.RESULT, f"_{words}")) and not re.fullmatch(
        names.BEFOREHAND, words
    )


def _words(column: str) -> str:
    return snake_case(column.rpartition(".")[2])


def is_plain(column: pl.Series) -> bool:
    """Whether each value can be written as a label."""
    kind = column.dtype
    # Polars takes such a name for a pattern.
    if column.name.startswith("^") and column.name.endswith("$"):
        return False
    return not (kind.is_nested() or kind in (pl.Object, pl.Binary, pl.Duration, pl.Null))


def other_columns(context: Context) -> Iterator[pl.Series]:
    """The source's own columns that have no role, with a value for each row of the table."""
    trials = context.trials
    if context.from_harness:
        # The harness crosses its own columns; the rest of its log records replies.
        return
    taken = {*named_columns(trials.study), *trials.added}
    for column in trials.table.get_columns():
        if column.name not in taken and is_plain(column):
            yield column


def few_valued(context: Context, frame: pl.DataFrame) -> Iterator[pl.Series]:
    """Those that could be categories, with a value for each of these trials."""
    for column in other_columns(context):
        values = column.gather(frame["row"])
        if 1 < values.n_unique() <= MOST_VALUES:
            yield values
