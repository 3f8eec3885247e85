"""Control trials that name no model, and so stand for every one.

Each model gets a copy of the trial, on the same item. Errors are worked out item by item,
so the copies share their error and add no evidence.
"""

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.findings import FindingKind
from matchlift.data.terms import Levels
from matchlift.data.trials import level_column
from matchlift.data.trials.columns import Rows

SHARED = FindingKind(
    "shared-control",
    "qualify",
    "The control's {n:#trial} name no model, so every model is compared with them.",
    "Their error is common to all the effects: it does not shrink in the mean over models, and it "
    "cancels between two models.",
    severity="note",
)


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
    check_size(own.height + shared.height * models["model"].n_unique())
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
    rows.notice(SHARED(n=copies["row"].n_unique()))
    return pl.concat([own, copies.select(own.columns)])


def check_size(height: int) -> None:
    """Refuse copies that would take the trials past the limit."""
    if height > limits.ROWS:
        raise InputError(
            f"with the control's trials in each place where they stand there are {height:,} rows, "
            f"and the limit is {limits.ROWS:,}. Keep fewer models or levels with --where."
        )
