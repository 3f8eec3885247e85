"""An effect as weights on single trials, for analyses that look inside an item."""

from collections.abc import Mapping

import numpy as np
import polars as pl

from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Effect, items_of
from matchlift.analysis.design.scores import Scores


def trial_weights(
    panel: Panel, scores: Scores, effects: Mapping[str, Effect]
) -> dict[str, pl.DataFrame]:
    """For each model whose effect is paired, the trials whose `weight` times `score` sums to it.

    `row` is the trial's in the source, and `item` and `cluster` are the panel's numbers. `control`
    numbers the cell that the trial's stratum is compared with. A control trial that serves several
    strata has a row for each.
    """
    columns = pl.DataFrame(
        [(model, *key, column) for (model, key), column in panel.column.items()],
        schema={"model": pl.String, "cell": pl.String, "against": pl.String, "column": pl.Int64},
        orient="row",
    )
    items = pl.DataFrame({"name": panel.items, "cluster": panel.cluster}).with_row_index("item")
    trials = (
        scores.frame.drop_nulls("score")
        .join(columns, on=["model", "cell", "against"])
        .select("row", "column", "score", name="item")
        .join(items, on="name")
        .with_columns(repetitions=pl.len().over("column", "item"))
        .sort("item", "row")
        .partition_by("column", as_dict=True)
    )
    _, cell = np.unique(columns["cell"].to_numpy(), return_inverse=True)
    cell_of = dict(zip(columns["column"], cell, strict=True))

    def weighted(block: Mapping[int, float]) -> pl.DataFrame:
        paired = np.flatnonzero(items_of(panel, block))
        return pl.concat(
            trials[column,]
            .filter(pl.col("item").is_in(paired))
            .select(
                *("row", "item", "cluster", "score"),
                weight=weight / len(paired) / pl.col("repetitions"),
                control=cell_of[min(block, key=block.__getitem__)],
            )
            for column, weight in block.items()
        )

    return {
        model: pl.concat(map(weighted, effect.quantity))
        for model, effect in effects.items()
        if effect.paired
    }
