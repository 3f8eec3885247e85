"""How much items and repetitions vary in a pilot, for planning the study that follows it."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import items_of, weights
from matchlift.data.trials import invalid_column, outcome_column


@dataclass(frozen=True)
class Pilot:
    """Means over the pilot's models. `between` is the variance of clusters' true effects, and
    `within` that of the difference between two trials of one item. Without `repeated` trials the
    two cannot be told apart, and the contrasts' variance is split evenly between them.
    `usable` is the share of items that had valid trials on both sides."""

    control: float
    effect: float
    between: float
    within: float
    repeated: bool
    n_items: int
    n_models: int
    usable: float = 1.0


def read_pilot(design: Design, outcome: str, term: str) -> Pilot | None:
    """None if no model of the pilot has this effect on shared items."""
    data = design.panel(outcome)
    found = design.effects(outcome, term) if term in data.strata else {}
    # A mute model's scored trials never vary, which says nothing of models that answer.
    heard = {model for (model, _), own in data.counts.items() if own.n_invalid < own.n_trials}
    paired = {model: effect for model, effect in found.items() if effect.paired and model in heard}
    if not paired:
        return None
    noise = _noise(design, outcome, data)
    rows = []
    for effect in paired.values():
        quantity = effect.quantity
        measured = measure(data, quantity)
        clusters = measured.df + 1
        total = measured.se**2 * clusters
        used = {column: w for column, w in enumerate(weights(data, quantity)) if w}
        control = sum(-w * data.mean[column] for column, w in used.items() if w < 0)
        per_cluster = float(items_of(data, quantity[0]).sum()) / clusters
        # What a unit of trial variance adds to a cluster's contrast.
        reach = sum(w**2 * noise[column][1] for column, w in used.items()) / per_cluster
        known = [noise[column][0] for column in used if not np.isnan(noise[column][0])]
        trial = float(np.mean(known)) if known else total / 2 / reach
        rows.append((control, measured.estimate, total - trial * reach, 2 * trial, bool(known)))
    control, effect_size, between, within, repeated = np.mean(rows, axis=0)
    frame = design.trials.frame
    asked = frame.filter(
        pl.col(invalid_column(outcome)) | pl.col(outcome_column(outcome)).is_not_null()
    )
    n_asked = dict(asked.group_by("model").agg(pl.col("item").n_unique()).rows())
    usable = [items_of(data, paired[model].quantity[0]).sum() / n_asked[model] for model in paired]
    return Pilot(
        control=float(control),
        effect=float(effect_size),
        between=max(float(between), 0.0),
        within=float(within),
        repeated=bool(repeated == 1),
        n_items=int(data.valid.any(axis=1).sum()),
        n_models=len(paired),
        usable=min(float(np.mean(usable)), 1.0),
    )


def _noise(design: Design, outcome: str, data: Panel) -> dict[int, tuple[float, float]]:
    """For each column: the variance between repetitions (NaN if none), and the mean of 1 / their
    number."""
    frame = design.scores(outcome).frame.drop_nulls("score")
    n = pl.col("n")
    rows = (
        frame.group_by("model", "cell", "against", "item")
        .agg(variance=pl.col("score").var(), n=pl.len().cast(pl.Float64))
        .group_by("model", "cell", "against")
        .agg((pl.col("variance") * (n - 1)).sum() / (n - 1).sum(), (1 / n).mean())
    )
    return {
        data.column[model, (cell, against)]: (variance, inverse)
        for model, cell, against, variance, inverse in rows.iter_rows()
        if (model, (cell, against)) in data.column
    }
