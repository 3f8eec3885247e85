"""Each model's mean in each cell, with every trial behind it counted."""

from dataclasses import asdict

import numpy as np

from matchlift.analysis.design.observed import measure, observed_columns
from matchlift.analysis.design.panel import Array, Counts, Panel
from matchlift.analysis.design.quantities import average
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.effects import Row
from matchlift.analysis.estimates.posterior import Posterior, summaries
from matchlift.data.study import ALL_MODELS


def mean_rows(
    panel: Panel, posterior: Posterior | None, key: Key
) -> tuple[list[Row], dict[str, Array]]:
    """A row for every model and for `(all)`, and the draws of those that have an estimate."""
    where = {"cell": key[0], "against": key[1], "n_items": 0, "n_models": 0}
    rows: dict[str, Row] = {
        model: {"model": model} | where | asdict(panel.counts.get((model, key), Counts()))
        for model in panel.models
    }
    rows[ALL_MODELS] = {"model": ALL_MODELS} | where | asdict(panel.total(key))
    columns = {m: panel.column[m, key] for m in panel.models if (m, key) in panel.column}
    if not columns:
        return list(rows.values()), {}

    quantities = {model: [{column: 1.0}] for model, column in columns.items()}
    quantities[ALL_MODELS] = average(list(quantities.values()))
    for model, quantity in quantities.items():
        rows[model] |= observed_columns(panel, quantity, measure(panel, quantity))
        rows[model]["n_models"] = len(quantity)
    if posterior is None:
        return list(rows.values()), {}

    each = posterior.fit.mean[:, list(columns.values())]
    draws = np.column_stack([each, each.mean(axis=1)])
    for model, summary in zip(quantities, summaries(draws), strict=True):
        rows[model] |= {name: summary[name] for name in ("estimate", "lower", "upper")}
    return list(rows.values()), dict(zip(quantities, draws.T, strict=True))
