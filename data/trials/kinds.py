"""Which trials an outcome is about, in a study that mixes kinds of item."""

from collections.abc import Iterable

import polars as pl

from matchlift.data.study import Outcome, Study
from matchlift.data.study.task import KIND
from matchlift.data.trials import invalid_column, outcome_column, value_column
from matchlift.data.trials.columns import Rows, used_columns


def applies(columns: Iterable[str], study: Study, table: pl.DataFrame) -> pl.Series:
    """Whether each row's kind of item can fill one of these columns.

    A trial of another kind has no value there, and is not invalid for that.
    """
    task, kinds = study.task, set[str]()
    if task and task.kind and KIND in table.columns:
        for name in columns:
            grader = study.graders.get(name)
            kinds.update((grader.kinds or ["text"]) if grader else task.kinds_with(name))
    return table[KIND].is_in(kinds) if kinds else pl.repeat(True, table.height, eager=True)


def where_it_applies(rows: Rows, frame: pl.DataFrame, name: str, spec: Outcome) -> pl.DataFrame:
    """The trials with this outcome neither valid nor invalid for the kinds that cannot have it."""
    if not (rows.study.task and rows.study.task.kind):
        return frame
    columns = used_columns(name, spec) or [name]
    wanted = applies(columns, rows.study, rows.table).gather(rows.index)
    return frame.with_columns(
        pl.when(wanted).then(pl.col(outcome_column(name), value_column(name))).name.keep(),
        pl.col(invalid_column(name)) & wanted,
    )
