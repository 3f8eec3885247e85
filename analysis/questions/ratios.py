"""Effects as ratios. Each is estimated as a difference of logarithms, and pooled as any effect is.

A ratio of geometric means is an effect on the log of the outcome. A ratio of means, or of their
odds, has the paired error of the delta method, or of leaving out each cluster if that is larger.
With few events a logarithm is far from normal, and the interval comes from the counts instead.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl
from scipy.special import logit

from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import least_and_most
from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import Measured, left_out, measure
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Quantity, average, side
from matchlift.analysis.estimates.forms import Form, quantities_of
from matchlift.analysis.estimates.measurement import LOG, Asked, Link, Measurement
from matchlift.analysis.questions.rare_events import (
    ENDLESS,
    Events,
    correlation_of,
    with_exact_interval,
)
from matchlift.data.findings import FindingKind
from matchlift.data.results.questions import RATIO_NAMES, RatioRow
from matchlift.data.study import Outcome
from matchlift.data.trials import outcome_column

# With fewer events than this on a side, or fewer non-events, the interval is the exact one.
FEW_EVENTS = 10

BOTH_AT_END = FindingKind(
    "no-data",
    "qualify",
    "For {model}, some {name} has no estimate: both of its means are at the same end of the scale.",
    severity="note",
)
ONE_AT_END = FindingKind(
    "ratio",
    "qualify",
    "For {model}, one mean of some {name} is at the end of the scale, and was taken to be half an "
    "event away from it.",
    "The data set only one end of such an interval.",
    remedy="Quote that end, and the difference.",
    severity="note",
)


def ask(design: Design) -> Iterator[Asked]:
    """On each scale that an outcome asks for."""
    for group, (outcome, spec) in product(design.groups, design.trials.study.outcomes.items()):
        for scale in dict.fromkeys(spec.scale or ()):
            row = partial(RatioRow, group=group.group, scale=scale)
            if scale == "log":
                value = pl.col(outcome_column(outcome)).log()
                logged = Form.recoded(group, outcome, value, Outcome(kind="numeric"))
                yield from (
                    replace(measurement, link=LOG) for measurement in logged.every_effect(row)
                )
                continue
            form = Form(group, outcome)
            for term in group.terms_of(outcome) if form.panel.has_range else ():
                if term.has_sides and form.effects(term.name):
                    yield from _of_means(form, row(outcome=outcome, term=term.name))
                elif term.is_against_number and term.constant > 0 and scale == "ratio":
                    yield _to_number(form, row(outcome=outcome, term=term.name), term.constant)


def _to_number(form: Form, row: RatioRow, number: float) -> Measurement:
    """A mean over a stated number, such as a fair share. It has the mean's own interval."""

    def divided(values: Array) -> Array:
        return np.asarray(values) / number

    build = partial(quantities_of, term=row.term)
    mean = form.measurement(row, build, form.effects(row.term), level=True)
    return replace(mean, link=Link(divided, divided), compare=False)


@dataclass(frozen=True)
class _Ratio:
    """A ratio's logarithm, and the `raw` ratio, which is NaN where the control is at an end."""

    measured: Measured
    raw: float = math.nan
    exact: bool = False


def _of_means(form: Form, row: RatioRow) -> Iterator[Asked]:
    """`(all)` is the ratio of the means over models, which no model's small mean can carry."""
    effects, odds = form.effects(row.term), row.scale == "odds"
    ratios: dict[tuple[str, ...], _Ratio] = {}

    def over(models: Sequence[str]) -> _Ratio:
        if tuple(models) not in ratios:
            quantity = average([effects[model].quantity for model in models])
            ratios[tuple(models)] = _ratio(form.panel, quantity, odds)
        return ratios[tuple(models)]

    def columns(_: str, models: Sequence[str]) -> dict[str, Any]:
        if not models:
            return {}
        return {"observed": over(models).raw} | ({"p_positive": None} if over(models).exact else {})

    def worst(model: str) -> list[Measured]:
        low, high = form.filled(level=True)
        quantity = quantities_of(low, row.term)[model]
        return [
            _ratio(extreme, quantity, odds).measured
            for extreme in least_and_most(low, high, quantity)
        ]

    for model in effects:
        if not over([model]).raw > 0:
            kind = ONE_AT_END if over([model]).measured.has_scale else BOTH_AT_END
            yield kind(
                group=row.group, outcome=row.outcome, model=model, name=RATIO_NAMES[row.scale]
            )
    yield Measurement(
        row,
        {model: over([model]).measured for model in effects},
        link=LOG,
        cells={cell for effect in effects.values() for cell, _ in effect.keys},
        alone=[model for model in effects if over([model]).exact],
        columns=columns,
        mean=lambda models: over(models).measured,
        worst=worst,
    )


@dataclass(frozen=True)
class _Side:
    """A mean on the log or logit scale, and that scale's `slope` there.

    A mean at the end of the scale has no logarithm, so it is taken to be half an event away
    (Haldane 1956). `added` is the variance of that half event, and `end` says which end it was.
    `influence` is each cluster's share of the error, from leaving it out.
    """

    value: float
    slope: float
    added: float
    end: int
    influence: Array

    @classmethod
    def of(cls, mean: Measured, odds: bool) -> "_Side":
        sizes = mean.sizes
        half = min(mean.move / float(effective_count(sizes)) / 2, 0.25 if odds else math.inf)
        inside, link = (half, 1 - half if odds else math.inf), logit if odds else np.log
        at = float(np.clip(mean.estimate, *inside))
        slope = 1 / (at * (1 - at)) if odds else 1 / at
        end = (odds and mean.estimate > 1 - 1e-12) - (mean.estimate <= 0)
        added = abs(at - mean.estimate) * 2 * half * slope**2
        without = mean.estimate - mean.influence[: len(sizes)] / np.sqrt(1 - sizes / sizes.sum())
        influence = left_out(link(at), link(np.clip(without, *inside)), sizes).influence
        return cls(float(link(at)), slope, added, end, influence)


def _ratio(panel: Panel, quantity: Quantity, odds: bool) -> _Ratio:
    """With both sides at one end there is no ratio, and the measurement has no scale."""
    # Where the sides have items of their own, each is measured on those alone.
    sides = ([block for block in side(quantity, s) if any(block.values())] for s in (1, -1))
    means = [measure(panel, blocks) for blocks in sides]
    nothing = _Ratio(replace(means[0], estimate=0.0, span=(0.0, 0.0)))
    if not all(mean.estimate > 0 or mean.move > 0 for mean in means):
        return nothing
    treated, control = (_Side.of(mean, odds) for mean in means)
    if treated.end and treated.end == control.end:
        return nothing
    top, bottom = (mean.estimate for mean in means)
    top, bottom = (top * (1 - bottom), bottom * (1 - top)) if odds else (top, bottom)
    raw = top / bottom if bottom > 0 else math.nan
    linear = [
        {column: w * (treated.slope if w > 0 else control.slope) for column, w in block.items()}
        for block in quantity
    ]
    log_ratio = measure(panel, linear)
    log_ratio = replace(
        log_ratio, estimate=treated.value - control.value, limits=(-ENDLESS, ENDLESS)
    )
    if panel.scale.kind != "continuous":
        counts = [Events.of(mean, odds or panel.scale.is_share) for mean in means]
        if (
            min(min(events.hits, events.misses if odds else math.inf) for events in counts)
            < FEW_EVENTS
        ):
            gap = measure(panel, quantity)
            return _Ratio(
                with_exact_interval(log_ratio, counts, correlation_of(gap, *means), odds),
                raw,
                exact=True,
            )
    # Linearising understates the pull of an item that carries much of a mean.
    influence = treated.influence - control.influence
    if (se := math.sqrt(influence @ influence)) > log_ratio.se:
        log_ratio = replace(
            log_ratio, influence=influence, se=se, unseen=max(log_ratio.error**2 - se**2, 0)
        )
    if added := treated.added + control.added:
        # This variance is known, and is not for the other models' typical move to lessen.
        log_ratio = replace(log_ratio, unseen=log_ratio.unseen + added, move=0)
    return _Ratio(log_ratio, raw)
