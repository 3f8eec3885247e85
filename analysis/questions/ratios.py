"""Effects as ratios. Each is estimated as a difference of logarithms, and pooled as any effect is.

A ratio of geometric means is an effect on the log of the outcome. A ratio of means, or of their
odds, has the paired error of the delta method, or of the jackknife over clusters if that is larger.
"""

import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl
from scipy.special import logit

from matchlift.analysis.design import Design
from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Quantity, average, side
from matchlift.analysis.estimates.fit import Evidence, Posterior
from matchlift.analysis.questions.answers import pool, quantities
from matchlift.analysis.questions.derived import effect_columns, effect_evidence, recoded
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.questions import RatioRow
from matchlift.data.study import ALL_MODELS, Outcome, RatioScale
from matchlift.data.trials import outcome_column

# exp() of more would overflow, and no interval so wide says anything.
_WIDEST = 200.0


def ratios(design: Design) -> Part:
    """For one group, on each scale that an outcome asks for."""
    return Part.join(
        _of(design, name, scale)
        for name, spec in design.trials.study.outcomes.items()
        for scale in dict.fromkeys(spec.scale or ())
    )


@dataclass(frozen=True)
class _Side:
    """A mean on the log or logit scale, and that scale's `slope` there.

    A mean at the end of the scale has no logarithm, so it is taken to be half an event away
    (Haldane 1956). `added` is the variance of that half event, and `end` says which end it was.
    `jackknife` is each cluster's share of the error, from leaving it out.
    """

    value: float
    slope: float
    added: float
    end: int
    jackknife: Array

    @classmethod
    def of(cls, mean: Measured, odds: bool) -> "_Side":
        sizes = np.bincount(mean.cluster, mean.items)
        half = min(mean.move / float(effective_count(sizes)) / 2, 0.25 if odds else math.inf)
        inside, link = (half, 1 - half if odds else math.inf), logit if odds else np.log
        at = float(np.clip(mean.estimate, *inside))
        slope = 1 / (at * (1 - at)) if odds else 1 / at
        end = (odds and mean.estimate > 1 - 1e-12) - (mean.estimate <= 0)
        added = abs(at - mean.estimate) * 2 * half * slope**2
        rest = np.sqrt(1 - sizes / sizes.sum())
        without = np.clip(mean.estimate - mean.influence / rest, *inside)
        return cls(float(link(at)), slope, added, end, (link(at) - link(without)) * rest)


def _log_ratio(panel: Panel, quantity: Quantity, odds: bool) -> tuple[Measured | None, float]:
    """The measurement, unless both sides are at one end, and the raw ratio, if there is one."""
    means = [measure(panel, side(quantity, sign)) for sign in (1, -1)]
    if not all(mean.estimate > 0 or mean.move > 0 for mean in means):
        return None, math.nan
    treated, control = (_Side.of(mean, odds) for mean in means)
    if treated.end and treated.end == control.end:
        return None, math.nan
    linear = [
        {column: w * (treated.slope if w > 0 else control.slope) for column, w in block.items()}
        for block in quantity
    ]
    found, added = measure(panel, linear), treated.added + control.added
    found = replace(found, estimate=treated.value - control.value, limits=(-_WIDEST, _WIDEST))
    # Linearising understates the pull of an item that carries much of a mean.
    jackknife = treated.jackknife - control.jackknife
    if (se := math.sqrt(jackknife @ jackknife)) > found.se:
        found = replace(found, influence=jackknife, se=se, unseen=max(found.error**2 - se**2, 0))
    if added:
        # This variance is known, and is not for the other models' typical move to lessen.
        found = replace(found, unseen=found.unseen + added, move=0)
    top, bottom = (mean.estimate for mean in means)
    top, bottom = (top * (1 - bottom), bottom * (1 - top)) if odds else (top, bottom)
    return found, top / bottom if bottom > 0 else math.nan


def _of(design: Design, outcome: str, scale: RatioScale) -> Part:
    raw: dict[tuple[str, str], float] = {}
    if scale == "log":
        value, spec = pl.col(outcome_column(outcome)).log(), Outcome(kind="numeric")
        evidence = effect_evidence(recoded(design, outcome, value, spec), outcome)
    else:
        evidence, raw = _of_means(design, outcome, scale == "odds")
    [posteriors], faults = pool(design, outcome, [evidence])
    rows = [
        replace(row, group=design.group)
        for term, posterior in posteriors.items()
        for row in _rows(outcome, term, scale, posterior, raw)
    ]
    done = {(row.term, row.model) for row in rows}
    lacking = [place for place in raw if place not in done]
    rows += [
        RatioRow(group=design.group, outcome=outcome, term=term, model=model, scale=scale)
        for term, model in lacking
    ]
    notes = [replace(note, group=design.group) for note in _notes(outcome, scale, raw, lacking)]
    return Part(rows=rows, findings=(*faults, *notes), always=(RatioRow,))


def _of_means(
    design: Design, outcome: str, odds: bool
) -> tuple[dict[str, Evidence], dict[tuple[str, str], float]]:
    """`(all)` is the ratio of the means over models, which no model's small mean can carry."""
    panel = design.panel(outcome)
    sided = [term.name for term in design.terms_of(outcome) if term.has_sides and panel.has_range]
    evidence, raw = {}, {}
    for term in sided:
        if not (each := quantities(design.effects(outcome, term))):
            continue
        members = Evidence.of(panel, each).members
        measured = {}
        for model, quantity in {**each, ALL_MODELS: average([each[m] for m in members])}.items():
            found, raw[term, model] = _log_ratio(panel, quantity, odds)
            if found:
                measured[model] = found
        overall = measured.pop(ALL_MODELS, None)
        if overall and any(model in measured for model in members):
            evidence[term] = Evidence(measured, overall, members)
    return evidence, raw


def _rows(
    outcome: str,
    term: str,
    scale: RatioScale,
    posterior: Posterior,
    raw: Mapping[tuple[str, str], float],
) -> Iterator[RatioRow]:
    for found in effect_columns(posterior):
        yield RatioRow(
            outcome=outcome,
            model=found["model"],
            term=term,
            scale=scale,
            estimate=_exp(found["estimate"]),
            lower=_exp(found["lower"]),
            upper=_exp(found["upper"]),
            observed=raw.get((term, found["model"]), _exp(found["observed"])),
            observed_lower=_exp(found["observed_lower"]),
            observed_upper=_exp(found["observed_upper"]),
            n_items=found["n_items"],
            n_models=found["n_models"],
        )


def _exp(value: float | None) -> float | None:
    return None if value is None else math.exp(min(value, _WIDEST))


def _notes(
    outcome: str,
    scale: RatioScale,
    raw: Mapping[tuple[str, str], float],
    lacking: list[tuple[str, str]],
) -> Iterator[Finding]:
    name, end = ("odds ratio", "0 or 1") if scale == "odds" else ("ratio", "0")
    if lacking:
        models = listing(dict.fromkeys(model for _, model in lacking))
        text = f"For {models}, some {name} has no estimate: both of its means are {end}."
        yield Finding("no-data", "note", text, outcome=outcome)
    at_end = [place for place, ratio in raw.items() if not ratio > 0 and place not in lacking]
    if at_end:
        yield Finding(
            "ratio",
            "note",
            f"For {listing(dict.fromkeys(model for _, model in at_end))}, one mean of some {name} "
            f"is {end}, and was taken to be half an event away from it. The data set only one end "
            "of such an interval, so quote the difference too.",
            outcome=outcome,
        )
