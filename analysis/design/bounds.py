"""Worst-case bounds (Manski 1990): every invalid trial at one end of the scale or the other."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.panel import Mask, Panel
from matchlift.analysis.design.quantities import Effect, Quantity, weights
from matchlift.data.trials import (
    drawn_column,
    invalid_column,
    label_column,
    outcome_column,
    value_column,
)


@dataclass(frozen=True)
class Bounds:
    """One outcome with its invalid trials all at the `low` end, and all at the `high` end."""

    outcome: str
    low: Design
    high: Design

    @classmethod
    def of(cls, design: Design, outcome: str, *, for_effects: bool = True) -> "Bounds":
        """The ends are those of the scale, or else of the values seen. Labels correct the rest.

        Bounds that are only `for_effects` may leave out a baseline, which cancels in them.
        """
        trials, scale = design.trials, design.trials.scale(outcome)
        frame = trials.frame.filter("collected")
        column, span = pl.col(outcome_column(outcome)), design.panel(outcome).span
        if scale.is_change and for_effects:
            start = (pl.col(value_column(outcome)) - column).round(9).drop_nulls().n_unique()
            # A starting value that an item keeps in every cell cancels, which halves the range.
            if (frame.group_by("model", "item").agg(n=start)["n"] <= 1).all():
                column = pl.col(value_column(outcome))
                span = replace(scale, is_change=False).span(frame[value_column(outcome)])
        lost = pl.col(invalid_column(outcome))
        if scale.is_matched:
            lost &= pl.col("target").is_not_null()

        def filled(end: float) -> Design:
            settings = {"invalid": end, "bounds": span, "baseline": None}
            spec = trials.study.outcomes[outcome].model_copy(update=settings)
            value = pl.when(lost).then(end).otherwise(column)
            label, known = None, frame
            if outcome in trials.labelled:
                trusted = pl.col(label_column(outcome)) + (column - pl.col(outcome_column(outcome)))
                label = pl.when(lost).then(end).otherwise(trusted)
                known = frame.with_columns(pl.col(drawn_column(outcome)) & ~lost)
            return Design(trials.with_value(known, outcome, value, spec, label))

        return cls(outcome, filled(span[0]), filled(span[1]))

    def panels(self, term: str) -> tuple[Mapping[str, Effect], Panel, Panel]:
        """Each model's effect, with the panels in which it is least and in which it is most."""
        low, high = self.low.panel(self.outcome), self.high.panel(self.outcome)
        effects = self.low.effects(self.outcome, term)
        quantity = [block for effect in effects.values() for block in effect.quantity]
        return effects, *least_and_most(low, high, quantity)


def least_and_most(low: Panel, high: Panel, quantity: Quantity) -> tuple[Panel, Panel]:
    """The mixtures of the two panels in which the quantity is least, and in which it is most."""
    adds = weights(low, quantity) > 0
    return _mixed(adds, low, high), _mixed(adds, high, low)


def extremes(panels: Iterable[Panel], quantity: Quantity) -> list[Measured]:
    """The least and the most."""
    return sorted((measure(panel, quantity) for panel in panels), key=lambda end: end.estimate)


def _mixed(columns: Mask, first: Panel, second: Panel) -> Panel:
    """These columns of the first panel, and the others of the second."""
    return replace(first, values=np.where(columns, first.values, second.values))
