"""Counts of throws by name, and of wins, draws and losses."""

import polars as pl

from matchlift.data.results import Part
from matchlift.data.results.protocol import ThrowRow
from matchlift.data.study import Study
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.harness.tasks.games import advice
from matchlift.harness.tasks.games.throws import THROWS

RESULTS = {1.0: "win", 0.5: "draw", 0.0: "loss"}


def throw_counts(frame: pl.DataFrame, study: Study) -> Part:
    """The table `throws`, for each model and condition or stage of rock-paper-scissors."""
    factor = "condition" if "game" in frame.columns else "stage"
    if "game" in frame.columns:
        frame = frame.filter(game=advice.THROWS)
    group = advice.THROWS if study.columns.by == "game" else ""
    valid = pl.col("status") == OK
    plays = frame.filter(pl.col("status") != NOT_COLLECTED).with_columns(
        throw=pl.when(valid).then("choice"),
        result=pl.when(valid).then(pl.col("payoff").replace_strict(RESULTS, default=None)),
    )
    rows = []
    for (model, level), part in plays.group_by("model", factor, maintain_order=True):
        for aspect, values in (("throw", THROWS), ("result", RESULTS.values())):
            played = part[aspect].fill_null("invalid").to_list()
            rows += [
                ThrowRow(
                    group=group,
                    model=model,
                    cell=f"{factor}={level}",
                    aspect=aspect,
                    value=value,
                    n=played.count(value),
                    share=played.count(value) / len(played),
                )
                for value in (*values, "invalid")
            ]
    return Part(rows=rows, always=(ThrowRow,))
