"""Each model's effects, and their mean over models."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import numpy as np

from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Effect, addends, side, weights
from matchlift.analysis.estimates.fit import Estimate, Evidence, Posterior
from matchlift.analysis.estimates.joint import with_joint
from matchlift.data.results.estimates import EffectRow, Verdict
from matchlift.data.study import ALL_MODELS


def effect_rows(
    panel: Panel,
    term: Contrast,
    effects: Mapping[str, Effect],
    evidence: Evidence | None,
    posterior: Posterior | None,
    shift: Array,
    tail: float,
) -> Iterator[EffectRow]:
    """A row for every model and for `(all)`. `shift` is how far each column's mean was moved,
    and `tail` the probability outside each joint interval."""
    controls = _controls(panel, effects, posterior, shift) if posterior and term.has_sides else {}
    for model in (*panel.models, ALL_MODELS):
        row = EffectRow(outcome=panel.outcome, model=model, term=term.name, kind=term.kind)
        if evidence and (one := evidence.measured.get(model)):
            members = evidence.members if model == ALL_MODELS else (model,)
            row = replace(
                row,
                observed=one.estimate,
                observed_lower=one.interval[0],
                observed_upper=one.interval[1],
                n_items=one.n_items,
                n_models=len(members),
                paired=all(effects[member].paired for member in members),
            )
            if posterior:
                row = _fitted(row, posterior, panel.spec.rope, controls.get(model))
            row = with_joint(row, one, tail)
        yield row


def verdict(found: Estimate, measured: Measured, rope: float | None) -> Verdict:
    """The whole interval must lie outside the rope, or inside it (Kruschke 2018). Inside, the
    unpooled one must too: other models are no evidence that this one does not respond."""
    if rope is None:
        return ""
    if found.lower > rope or found.upper < -rope:
        return "present"
    inside = max(map(abs, (found.lower, found.upper, *measured.interval))) <= rope
    return "practically zero" if inside else "undecided"


def _fitted(
    row: EffectRow, posterior: Posterior, rope: float | None, control: float | None
) -> EffectRow:
    found = posterior[row.model]
    # What is not pooled is drawn directly, with no chain.
    pooling = posterior.pooling if row.model != ALL_MODELS else None
    return replace(
        row,
        estimate=found.estimate,
        lower=found.lower,
        upper=found.upper,
        p_positive=found.p_positive,
        verdict=verdict(found, posterior.evidence.measured[row.model], rope),
        p_rope=None if rope is None else float((np.abs(found.draws) <= rope).mean()),
        control=control,
        treated=None if control is None else control + found.estimate,
        ess=pooling.ess if pooling else float(len(found.draws)),
        rhat=pooling.rhat if pooling else 1.0,
    )


def _controls(
    panel: Panel, effects: Mapping[str, Effect], posterior: Posterior, shift: Array
) -> dict[str, float]:
    """Each control's mean on the effect's own items. The two sides keep their midpoint, and differ
    by the effect; but a control that all models share stays where it is."""
    controls = {}
    for model, effect in effects.items():
        sides = [side(effect.quantity, sign) for sign in (1, -1)]
        middle = sum(addend.mean for each in sides for addend in addends(panel, each)) / 2
        middle += float(weights(panel, [*sides[0], *sides[1]]) @ shift) / 2
        half = posterior[model].estimate / 2
        if set(np.flatnonzero(weights(panel, sides[1])).tolist()) <= panel.shared_columns:
            middle = sum(addend.mean for addend in addends(panel, sides[1])) + half
        middle = min(max(middle, panel.ends[0] + abs(half)), panel.ends[1] - abs(half))
        controls[model] = middle - half
    members = posterior.evidence.members
    return controls | {ALL_MODELS: sum(controls[model] for model in members) / len(members)}
