"""Control trials that stand in more than one place: for every model, or at a level not run.

Each further place gets a copy of the trial, on the same item. Errors are worked out item by item,
so the copies share their error and add no evidence.
"""

from collections.abc import Iterator, Mapping
from itertools import combinations

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.numbers import counted, exact
from matchlift.data.terms import Levels, Setting, cells_of
from matchlift.data.trials import OK, cell_name, invalid_column, level_column, outcome_column
from matchlift.data.trials.columns import Rows


def shared_control(no_model: pl.Series, frame: pl.DataFrame, levels: Levels) -> bool:
    """Whether the rows with no model are just those at one factor's control, or at all of them."""
    controls = [frame[level_column(factor)] == names[0] for factor, names in levels.items()]
    if not controls or not no_model.any():
        return False
    at_all = pl.select(pl.all_horizontal(controls)).to_series()
    return any((no_model == rows).all() for rows in (*controls, at_all))


def share_control(rows: Rows, frame: pl.DataFrame) -> pl.DataFrame:
    """Give each model the trials that have none: those of its group, and those of no group."""
    if not frame["model"].has_nulls():
        return frame
    frame = frame.with_columns(shared=pl.col("model").is_null())
    shared, own = frame.filter("shared"), frame.drop_nulls("model")
    models = own.select(to="group", model="model").unique().sort(pl.all())
    _check_size(own.height + shared.height * models["model"].n_unique())
    trials = shared.drop("model")
    copies = pl.concat(
        [
            trials.join(models, left_on="group", right_on="to", maintain_order="left_right"),
            trials.filter(pl.col("group").is_null())
            .drop("group")
            .join(models.rename({"to": "group"}), how="cross", maintain_order="left_right"),
        ],
        how="diagonal",
    ).with_columns(copy=~pl.col("row").is_first_distinct())
    rows.notice(
        "shared-control",
        "note",
        f"The control's {counted(copies['row'].n_unique(), 'trial')} name no model, so every model "
        "is compared with them. Their error is common to all the effects: it does not shrink in "
        "the mean over models, and it cancels between two models.",
    )
    return pl.concat([own, copies.select(own.columns)])


def carry_control(rows: Rows, frame: pl.DataFrame, levels: Levels) -> pl.DataFrame:
    """Where a model ran a cell without some item, that item keeps its control trials.

    With several factors these come from the nearest cell that has the item. A table with a row for
    every item in every cell shows what was not run by leaving its outcomes empty.
    """
    if not levels:
        raise InputError("--carry-control needs a control to carry. Name it with --factor.")
    if rows.study.columns.imply_followed:
        raise InputError(
            "--carry-control cannot apply with --target: an item that was not run had no option "
            "pushed. Leave out one of the two."
        )
    carried = _carried(frame, levels)
    if carried.is_empty():
        controls = [pl.col(level_column(factor)) == own[0] for factor, own in levels.items()]
        at_control = pl.all_horizontal(controls)
        empty = pl.all_horizontal(map(invalid_column, rows.study.outcomes))
        if "status" in frame.columns:
            empty = empty & (pl.col("status") == OK) | ~pl.col("collected")
        run = (~empty | at_control).any().over("group", "model", "item", "cell")
        frame = frame.filter(run)
        carried = _carried(frame, levels)
    _check_size(frame.height + carried.height)
    rows.notice("carry-control", "note", _what_was_carried(carried, rows.study.outcomes))
    return pl.concat([frame, carried])


def _carried(frame: pl.DataFrame, levels: Levels) -> pl.DataFrame:
    item = ["group", "model", "item"]
    by_cell = {key[0]: part for key, part in frame.partition_by("cell", as_dict=True).items()}
    copies, paired = [], False
    for cell, setting in cells_of(levels).items():
        if cell not in by_cell:
            continue
        run = by_cell[cell].select(item).unique()
        place = {level_column(factor): pl.lit(level) for factor, level in setting.items()}
        for source in filter(by_cell.__contains__, _controls(setting, levels)):
            control = by_cell[source].join(run, on=item[:2], how="semi", maintain_order="left")
            left = control.join(run, on=item, how="anti", maintain_order="left")
            paired |= left.height < control.height
            copies.append(left.with_columns(cell=pl.lit(cell), copy=True, **place))
            run = pl.concat([run, left.select(item).unique()])
    if not paired:
        raise InputError(
            "--carry-control cannot apply: no item was run both at the control and at another "
            "level. Check --item, or leave out --carry-control."
        )
    return pl.concat(copies)


def _controls(setting: Setting, levels: Levels) -> Iterator[str]:
    """The cells that put some of this one's factors back to their controls, the nearest first."""
    moved = [factor for factor, level in setting.items() if level != levels[factor][0]]
    for size in range(1, len(moved) + 1):
        for factors in combinations(moved, size):
            yield cell_name({**setting, **{factor: levels[factor][0] for factor in factors}})


def _what_was_carried(carried: pl.DataFrame, outcomes: Mapping[str, object]) -> str:
    if carried.is_empty():
        return "--carry-control changed nothing: every item was run at every level."
    trials = carried.unique("row")
    means = {name: trials[outcome_column(name)].drop_nulls().to_numpy() for name in outcomes}
    said = [f"{name} {exact(round(own.mean(), 3))}" for name, own in means.items() if len(own)]
    return (
        "An item that was not run at a level keeps its control outcome, so each effect is the "
        f"gain over all items. That applies to {counted(trials.height, 'control trial')}"
        f"{f' (mean {", ".join(said)})' if said else ''}."
    )


def _check_size(height: int) -> None:
    if height > limits.ROWS:
        raise InputError(
            f"with the control's trials in each place where they stand there are {height:,} rows, "
            f"and the limit is {limits.ROWS:,}. Keep fewer models or levels with --where."
        )
