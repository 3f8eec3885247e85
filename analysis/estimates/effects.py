"""Each model's effects, and their mean over models."""

from collections.abc import Mapping
from typing import Any

import numpy as np

from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import measure, observed_columns
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Effect, Quantity, average
from matchlift.analysis.estimates.posterior import Posterior, summaries
from matchlift.data.study import ALL_MODELS

type Row = dict[str, Any]


def effect_rows(
    panel: Panel, posterior: Posterior | None, term: Contrast, found: Mapping[str, Effect]
) -> tuple[list[Row], dict[str, Array]]:
    """A row for every model and for `(all)`, and the draws of those that have an estimate."""
    rows = {
        model: {"model": model, "term": term.name, "kind": term.kind, "n_items": 0, "n_models": 0}
        for model in (*panel.models, ALL_MODELS)
    }
    if not found:
        return list(rows.values()), {}
    quantities = {model: effect.quantity for model, effect in found.items()}
    quantities[ALL_MODELS] = average(list(quantities.values()))
    measured = {model: measure(panel, quantity) for model, quantity in quantities.items()}
    for model, quantity in quantities.items():
        members = found.values() if model == ALL_MODELS else [found[model]]
        rows[model] |= observed_columns(panel, quantity, measured[model])
        rows[model] |= {"n_models": len(members), "paired": all(e.paired for e in members)}
    if posterior is None:
        return list(rows.values()), {}

    each = posterior.draws([quantities[m] for m in found], [measured[m] for m in found])
    draws = np.column_stack([each, each.mean(axis=1)])
    for model, summary, column in zip(quantities, summaries(draws), draws.T, strict=True):
        rows[model] |= summary | _verdict(summary, column, panel.spec.rope)
    if term.has_sides:
        _add_sides(posterior, rows, quantities)
    return list(rows.values()), dict(zip(quantities, draws.T, strict=True))


def _verdict(summary: Mapping[str, float], draws: Array, rope: float | None) -> Row:
    """The whole interval must lie outside the rope, or inside it (Kruschke 2018)."""
    if rope is None:
        return {}
    verdict = "undecided"
    if summary["lower"] > rope or summary["upper"] < -rope:
        verdict = "present"
    elif summary["lower"] >= -rope and summary["upper"] <= rope:
        verdict = "practically zero"
    return {"verdict": verdict, "p_rope": float((np.abs(draws) <= rope).mean())}


def _add_sides(
    posterior: Posterior, rows: Mapping[str, Row], quantities: Mapping[str, Quantity]
) -> None:
    """The control's mean on the effect's own items, so that the two sides differ by the effect."""
    panel = posterior.fit.panel
    models = [model for model in quantities if model != ALL_MODELS]
    sides = [[{c: max(-w, 0) for c, w in block.items()} for block in quantities[m]] for m in models]
    controls = posterior.draws(sides, [measure(panel, side) for side in sides]).mean(axis=0)
    low, high = panel.bounds or (-np.inf, np.inf)
    for model, control in zip([*models, ALL_MODELS], [*controls, controls.mean()], strict=True):
        effect = rows[model]["estimate"]
        control = float(np.clip(control, low - min(effect, 0), high - max(effect, 0)))
        rows[model] |= {"control": control, "treated": control + effect}
