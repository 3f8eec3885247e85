"""An outcome in some form, such as its logarithm or some of its items, measured on a panel."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import Bounds, extremes, least_and_most
from matchlift.analysis.design.observed import (
    Measured,
    measure,
    measure_all,
    measure_values,
    ranges,
    summed,
)
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import (
    Effect,
    Quantity,
    addends,
    average,
    effect_difference,
    effects,
    overall,
    shared_keys,
)
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.measurement import Measurement, Pair
from matchlift.data.results.estimates import MEAN, Estimate
from matchlift.data.study import Outcome

RATE = Outcome(kind="numeric", bounds=(0, 1))

type Quantities = Mapping[str, Quantity]


@dataclass(frozen=True, eq=False)
class Form:
    """One group's outcome, as `reform` turns any design of it into a panel; by default as it is."""

    design: Design
    outcome: str
    reform: Callable[[Design], Panel] | None = None

    @classmethod
    def recoded(cls, design: Design, outcome: str, value: pl.Expr, spec: Outcome = RATE) -> "Form":
        """With `value`, an expression on the trials, in the place of the outcome."""

        def reform(source: Design) -> Panel:
            trials = source.trials
            changed = trials.with_value(trials.frame, outcome, value.cast(pl.Float64), spec)
            return Design(changed).panel(outcome)

        return cls(design, outcome, reform)

    @cached_property
    def panel(self) -> Panel:
        return self._panel_of(self.design)

    def effects(self, term: str) -> dict[str, Effect]:
        """The term for each model that has it."""
        return effects(self.panel, term) if self.reform else self.design.effects(self.outcome, term)

    def every_effect(self, row: Callable[..., Estimate]) -> Iterator[Measurement]:
        """Each term that some model has. `row` is given the outcome and the term."""
        for term in self.panel.terms if self.panel.has_range else ():
            # A constant is on the scale of the outcome itself.
            if self.effects(term.name) and not (self.reform and term.constant):
                yield self.effect(row(outcome=self.outcome, term=term.name))

    def every_mean(self, row: Callable[..., Estimate]) -> Iterator[Measurement]:
        """The mean in each cell. `row` is given the outcome and the cell."""
        for key in self.panel.keys:
            yield self.mean(row(outcome=self.outcome, cell=key[0]), key)

    def effect(self, row: Estimate) -> Measurement:
        """The row's term. In a study without factors that is the mean."""
        term = row.key("term")
        if term == MEAN:
            return self.mean(row, ("", ""))
        found = self.effects(term)
        pairs = partial(
            pairs_of_models,
            self.panel,
            {model: (effect.quantity, effect.strata) for model, effect in found.items()},
            lambda model, other: effect_difference(self.panel, found[model], found[other]),
        )
        measurement = self.measurement(row, lambda panel: quantities_of(panel, term), found)
        measurement = replace(measurement, pairs=pairs)
        constant = self.design.term(term).constant
        return _less(measurement, constant) if constant else measurement

    def mean(self, row: Estimate, key: Key) -> Measurement:
        """The mean in one cell."""
        panel = self.panel

        def build(source: Panel) -> Quantities:
            places = ((model, source.column.get((model, key))) for model in source.models)
            return {model: [{column: 1.0}] for model, column in places if column is not None}

        def difference(model: str, other: str) -> Quantity:
            shared = key in shared_keys(panel, [model, other])
            return overall(panel, {model: 1, other: -1}, {key: 1.0}) if shared else []

        own = {model: (quantity, key) for model, quantity in build(panel).items()}
        return replace(
            self.measurement(row, build, level=True),
            cells=[key[0]],
            compare=key[0] not in panel.shared,
            pairs=partial(pairs_of_models, panel, own, difference),
        )

    def measurement(
        self,
        row: Estimate,
        build: Callable[[Panel], Quantities],
        found: Mapping[str, Effect] | None = None,
        *,
        level: bool = False,
    ) -> Measurement:
        """Any quantities that `build` makes of a panel; `found` spares it making these effects."""
        panel = self.panel
        own = {m: effect.quantity for m, effect in found.items()} if found else build(panel)
        measured = dict(zip(own, measure_all(panel, list(own.values())), strict=True))

        def worst(model: str) -> list[Measured]:
            low, high = self.filled(level=level)
            quantity = build(low)[model]
            return extremes(least_and_most(low, high, quantity), quantity)

        return Measurement(
            replace(row, group=self.design.group),
            {model: measured.get(model) for model in panel.models},
            level=level,
            cells={cell for effect in (found or {}).values() for cell, _ in effect.keys},
            mean=lambda models: measure(panel, average([own[model] for model in models])),
            worst=worst,
        )

    def filled(self, *, level: bool = False) -> tuple[Panel, Panel]:
        """The panel with every invalid trial at the low end of the scale, and at the high end."""
        # A baseline cancels in a contrast of the outcome itself, and in nothing else.
        cancels = not level and self.reform is None
        if cancels not in self._filled:
            bounds = Bounds.of(self.design, self.outcome, for_effects=cancels)
            self._filled[cancels] = self._panel_of(bounds.low), self._panel_of(bounds.high)
        return self._filled[cancels]

    @cached_property
    def _filled(self) -> dict[bool, tuple[Panel, Panel]]:
        return {}

    def _panel_of(self, design: Design) -> Panel:
        return self.reform(design) if self.reform else design.panel(self.outcome)


def _less(measurement: Measurement, constant: float) -> Measurement:
    """With the constant taken from every value. Differences between models stay as they are."""

    def less(value: Measured | None) -> Any:
        return value and value.less(constant)

    worst = measurement.worst
    return replace(
        measurement,
        each={model: less(value) for model, value in measurement.each.items()},
        mean=lambda models: less(measurement.mean_over(models)),
        worst=worst and (lambda model: [less(value) for value in worst(model)]),
    )


def quantities_of(panel: Panel, term: str) -> dict[str, Quantity]:
    """A term, or the `MEAN` of a study without factors, for each model that has it."""
    if term == MEAN:
        return {model: [{own[0]: 1.0}] for model, own in panel.columns_of.items()}
    return {model: effect.quantity for model, effect in effects(panel, term).items()}


def pairs_of_models(
    panel: Panel,
    own: Mapping[str, tuple[Quantity, object]],
    difference: Callable[[str, str], Quantity],
    models: Sequence[str],
) -> Iterator[Pair]:
    """Each pair's difference on the cells and items that both have.

    `own` has each model's quantity and what says which cells it uses. Two models that have one
    value for each item, from the same cells, need only have those subtracted.
    """
    values: dict[str, Array] = {}
    for model in models:
        parts = addends(panel, own[model][0])
        if len(parts) == 1 and not (panel.independent or panel.labels):
            values[model] = np.where(parts[0].items, parts[0].values, np.nan)

    def subtracted(model: str, others: Sequence[str]) -> dict[str, Measured]:
        alike = [other for other in others if other in values and own[other][1] == own[model][1]]
        if model not in values or not alike:
            return {}
        gaps = (values[model] - np.array([values[other] for other in alike])).T
        enough = np.count_nonzero(panel.by_cluster(~np.isnan(gaps)), axis=0) >= 2
        kept = [other for other, has in zip(alike, enough, strict=True) if has]
        if not kept:
            return {}
        span, limits = (summed([(1, ends), (-1, ends)]) for ends in ranges(panel, own[model][0]))
        gaps = gaps if enough.all() else gaps[:, enough]
        found = measure_values(gaps, panel.cluster, [span] * len(kept), [limits] * len(kept))
        return dict(zip(kept, found, strict=True))

    for place, model in enumerate(models):
        others = models[place + 1 :]
        pairs = subtracted(model, others)
        built = {other: difference(model, other) for other in others if other not in pairs}
        built = {other: quantity for other, quantity in built.items() if quantity}
        pairs |= zip(built, measure_all(panel, list(built.values())), strict=True)
        yield from ((model, other, pairs.get(other)) for other in others)
