"""An outcome in some form, such as its logarithm or some of its items, measured on a panel."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from functools import cached_property, partial
from typing import Any

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import Bounds, extremes, least_and_most
from matchlift.analysis.design.observed import (
    Measured,
    measure,
    measure_all,
)
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.panel import panel as panel_of
from matchlift.analysis.design.quantities import (
    Effect,
    Quantity,
    average,
    effect_difference,
    effects,
    overall,
    shared_keys,
)
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.estimates.pairs import pairs_of_models
from matchlift.analysis.estimates.skewed import skew_doubt, with_typical_error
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
            return panel_of(changed, outcome, source.entries)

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
            # A constant, or weights that do not cancel, are on the scale of the outcome itself.
            on_scale = term.constant or abs(sum(term.weights)) > 1e-9
            if self.effects(term.name) and not (self.reform and on_scale):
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
        by_model = self.effects(term)
        pairs = partial(
            pairs_of_models,
            self.panel,
            {model: (effect.quantity, effect.strata) for model, effect in by_model.items()},
            lambda model, other: effect_difference(self.panel, by_model[model], by_model[other]),
        )
        measurement = self.measurement(row, lambda panel: quantities_of(panel, term), by_model)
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

        quantities = {model: (quantity, key) for model, quantity in build(panel).items()}
        return replace(
            self.measurement(row, build, level=True),
            cells=[key[0]],
            compare=key[0] not in panel.shared,
            pairs=partial(pairs_of_models, panel, quantities, difference),
        )

    def measurement(
        self,
        row: Estimate,
        build: Callable[[Panel], Quantities],
        known: Mapping[str, Effect] | None = None,
        *,
        level: bool = False,
    ) -> Measurement:
        """Any quantities that `build` makes of a panel; `known` effects are not made again."""
        panel = self.panel
        quantities = {m: effect.quantity for m, effect in known.items()} if known else build(panel)
        measured = dict(zip(quantities, measure_all(panel, list(quantities.values())), strict=True))

        def worst(model: str) -> list[Measured]:
            low, high = self.filled(level=level)
            quantity = build(low)[model]
            return extremes(least_and_most(low, high, quantity), quantity)

        doubt = skew_doubt(panel, quantities)
        measured = with_typical_error(panel, quantities, measured, doubt) if doubt else measured
        return Measurement(
            replace(row, group=self.design.group),
            {model: measured.get(model) for model in panel.models},
            pool=1 - doubt,
            level=level,
            cells={cell for effect in (known or {}).values() for cell, _ in effect.keys},
            mean=lambda models: measure(panel, average([quantities[model] for model in models])),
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
        by_model={model: less(value) for model, value in measurement.by_model.items()},
        mean=lambda models: less(measurement.mean_over(models)),
        worst=worst and (lambda model: [less(value) for value in worst(model)]),
    )


def quantities_of(panel: Panel, term: str) -> dict[str, Quantity]:
    """A term, or the `MEAN` of a study without factors, for each model that has it."""
    if term == MEAN:
        return {model: [{columns[0]: 1.0}] for model, columns in panel.columns_of.items()}
    return {model: effect.quantity for model, effect in effects(panel, term).items()}
