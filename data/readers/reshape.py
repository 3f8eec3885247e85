"""One row for each trial, from a table that keeps several in a row: `--each` and `--wide`."""

from collections.abc import Sequence
from fnmatch import fnmatchcase
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.readers.frames import from_records, stack
from matchlift.data.readers.table import check_shape
from matchlift.data.study import Study
from matchlift.data.trials.choices.lists import literal_list
from matchlift.data.trials.columns import (
    columns_in,
    find_column,
    match_column,
    named_columns,
    source_columns,
    used_columns,
)

# The column of a wide table's cells, unless the study names one that the table lacks.
VALUE = "value"
_ROW = "\0row"


def reshaped(frame: pl.DataFrame, study: Study) -> pl.DataFrame:
    pending = list(dict.fromkeys(study.data.each or ()))
    while pending:
        # A list inside another's elements has no column until that one is taken apart.
        level = [name for name in pending if match_column(frame.columns, name)] or pending[:1]
        frame = _each(frame, [find_column(frame.columns, n, "--each") for n in level], study)
        pending = [name for name in pending if name not in level]
    if wide := study.data.wide:
        if len(wide) > 1:
            raise InputError(f"--wide names {listing(wide)}, and takes one set of columns.")
        [(name, columns)] = wide.items()
        frame = _long(frame, name, _columns(frame, columns), study)
    return frame


def _as_list(cell: Any) -> list[Any] | None:
    if isinstance(cell, str):
        return literal_list(cell.strip())
    return cell if isinstance(cell, list) else None


def _each(frame: pl.DataFrame, columns: Sequence[str], study: Study) -> pl.DataFrame:
    """Lists side by side are read in step. An empty list leaves one trial with no value."""
    rows, records = list[int](), list[dict[str, Any]]()
    for row, cells in enumerate(frame.select(columns).iter_rows()):
        lists = [[] if cell is None else _as_list(cell) for cell in cells]
        for column, cell, elements in zip(columns, cells, lists, strict=True):
            if elements is None:
                raise InputError(
                    f"column {quoted(column)} (--each) holds {quoted(cell)} in row {row + 1}, "
                    'which is no list. Name a column of lists, such as [1, 0] or [{"score": 1}].'
                )
        filled = {name: values for name, values in zip(columns, lists, strict=True) if values}
        if len(set(map(len, filled.values()))) > 1:
            raise InputError(
                f"the lists in {listing(filled)} (--each) differ in length in row {row + 1}, so "
                "their elements cannot be paired. Give --each for only one of them."
            )
        for i, in_step in enumerate(zip(*filled.values(), strict=True) if filled else [()]):
            rows.append(row)
            record = {k: v for k, v in zip(filled, in_step, strict=True) if v is not None}
            records.append({f"{columns[0]}.index": i} | record)
        check_shape("The table", len(rows))
    inner = from_records(records, "--each")
    outer = frame.drop(*columns, *inner.columns, strict=False)
    frame = outer[rows].hstack(inner) if outer.width else inner
    # A field may go by its own name, where the table has no such column.
    mentioned = mentioned_columns(study)
    for name in inner.columns:
        bare = next((name[len(c) + 1 :] for c in columns if name.startswith(f"{c}.")), None)
        if bare and bare in mentioned and not match_column(frame.columns, bare):
            frame = frame.with_columns(frame[name].alias(bare))
    return frame


def mentioned_columns(study: Study) -> list[str]:
    """The names in the study's roles and in its SQL."""
    where = columns_in(study.data.where)
    return [*named_columns(study), *(study.data.each or ()), *where]


def _columns(frame: pl.DataFrame, wanted: Sequence[str]) -> list[str]:
    columns = []
    for name in wanted:
        fitting = [c for c in frame.columns if "*" in name and fnmatchcase(c, name)]
        columns += fitting or [find_column(frame.columns, name, "--wide")]
    return list(dict.fromkeys(columns))


def _long(frame: pl.DataFrame, name: str, columns: list[str], study: Study) -> pl.DataFrame:
    others = [column for column in frame.columns if column not in columns]
    if match_column(others, name):
        raise InputError(
            f"--wide would make a column {quoted(name)}, and the table has one. Rename either."
        )
    if len(columns) < 2:
        raise InputError(f"--wide needs at least two columns, as in --wide {name}=first,second.")
    check_shape("The table", frame.height * len(columns))
    frame = frame.with_row_index(_ROW, offset=1)
    row = f"{name}.row"
    if match_column(mentioned_columns(study), row) and not match_column(others, row):
        frame, others = frame.with_columns(frame[_ROW].alias(row)), [*others, row]
    cells = _cell_column(study, name, [*others, name], columns)
    parts = [
        frame.select(_ROW, *others, pl.lit(column).alias(name), frame[column].alias(cells))
        for column in columns
    ]
    long = stack(parts).sort(_ROW, maintain_order=True).drop(_ROW)
    # There an empty cell is a trial that was not run.
    return long.drop_nulls(cells) if study.data.carry_control else long


def _cell_column(study: Study, wide: str, present: list[str], columns: list[str]) -> str:
    """What the study measures and the table has no column for.

    In an arena's table that is the model: the outcome is worked out from the side that it was on.
    """
    roles = study.columns
    wanted = [
        *([roles.choice] if roles.choice else []),
        *(
            column
            for name, spec in study.outcomes.items()
            for column in used_columns(name, spec) or [name]
        ),
    ]
    wanted = source_columns(study, wanted)
    lacking = [name for name in wanted if not match_column(present, name)]
    if lacking and match_column(columns, lacking[0]):
        raise InputError(
            f"--outcome {quoted(lacking[0])} is one of the columns of --wide. Give a name for "
            "what their cells hold, as in --outcome score."
        )
    if not lacking and wide in wanted and not match_column(present, roles.model):
        return roles.model
    if not lacking and (wanted or match_column(present, VALUE)):
        raise InputError(
            "--wide needs a name for what its columns' cells hold. Give an --outcome that is no "
            "column of the table, as in --outcome cells."
        )
    return lacking[0] if lacking else VALUE
