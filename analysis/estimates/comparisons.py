"""Differences between models, on the cells and items that both have."""

from collections.abc import Callable, Iterator, Mapping, Sequence

from matchlift.analysis.design.observed import measure, observed_columns
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import (
    Effect,
    Quantity,
    effect_difference,
    overall,
    shared_keys,
)
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.effects import Row
from matchlift.analysis.estimates.posterior import Posterior, summaries

MEAN = "mean"

# Given the cells that some models share, the weight of each in their overall mean.
type Weighing = Callable[[Sequence[Key]], dict[Key, float]]


def equally(keys: Sequence[Key]) -> dict[Key, float]:
    return {key: 1 / len(keys) for key in keys}


def mean_comparisons(posterior: Posterior, weigh: Weighing = equally) -> list[Row]:
    """Overall outcomes, for every pair of models."""
    panel = posterior.fit.panel

    def difference(model: str, other: str) -> Quantity:
        return overall(panel, {model: 1, other: -1}, weigh(shared_keys(panel, [model, other])))

    return list(_rows(panel, posterior, MEAN, difference))


def effect_comparisons(posterior: Posterior, term: str, found: Mapping[str, Effect]) -> list[Row]:
    """One term's effects, for every pair of models."""
    panel = posterior.fit.panel

    def difference(model: str, other: str) -> Quantity:
        both = model in found and other in found
        return effect_difference(panel, found[model], found[other]) if both else []

    return list(_rows(panel, posterior, term, difference))


def _rows(
    panel: Panel, posterior: Posterior, term: str, difference: Callable[[str, str], Quantity]
) -> Iterator[Row]:
    for index, model in enumerate(panel.models):
        others = panel.models[index + 1 :]
        quantities = {other: found for other in others if (found := difference(model, other))}
        measured = {other: measure(panel, quantity) for other, quantity in quantities.items()}
        estimates = {}
        if quantities:
            draws = posterior.draws(list(quantities.values()), list(measured.values()))
            estimates = dict(zip(quantities, summaries(draws), strict=True))
        for other in others:
            row: Row = {"term": term, "model": model, "other": other, "n_items": 0}
            if other in quantities:
                row |= estimates[other] | observed_columns(
                    panel, quantities[other], measured[other]
                )
            yield row
