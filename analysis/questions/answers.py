"""What the questions share: which quantities they ask about, and how those become a row."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace
from itertools import combinations
from typing import TypedDict

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine, t_quantile
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import Effect, Quantity, effects
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.fit import Evidence, Posterior, fit
from matchlift.analysis.estimates.trust import fit_findings, fit_row
from matchlift.data.findings import Finding
from matchlift.data.numbers import Estimated, Interval
from matchlift.data.results.questions import MEAN

# With more levels than this, each is compared only with the first.
MOST_PAIRED = 20


class Columns(TypedDict):
    estimate: float | None
    lower: float | None
    upper: float | None
    observed: float
    observed_lower: float
    observed_upper: float
    n_items: int


def columns(measured: Measured, found: Estimated | None = None) -> Columns:
    """An estimate beside the unpooled one, which also stands in for it."""
    lower, upper = measured.interval
    found = found or Interval(measured.estimate, lower, upper)
    return {
        "estimate": found.estimate,
        "lower": found.lower,
        "upper": found.upper,
        "observed": measured.estimate,
        "observed_lower": lower,
        "observed_upper": upper,
        "n_items": measured.n_items,
    }


def term_names(design: Design, outcome: str) -> list[str]:
    """Every term but single cells, or the mean where there is no factor."""
    if not design.trials.levels:
        return [MEAN]
    return [term.name for term in design.terms_of(outcome) if term.kind != "cell"]


def by_model(panel: Panel, term: str) -> dict[str, Quantity]:
    """One of `term_names`, for each model that has it."""
    if term == MEAN:
        return {model: [{own[0]: 1.0}] for model, own in panel.columns_of.items()}
    return quantities(effects(panel, term))


def cells_by_model(panel: Panel, term: str) -> dict[str, frozenset[Key]]:
    """The cells that each model's effect rests on. They differ where a model lacks some."""
    return {
        model: frozenset(key for parts in effect.strata.values() for part in parts for key in part)
        for model, effect in ({} if term == MEAN else effects(panel, term)).items()
    }


def quantities(found: Mapping[str, Effect]) -> dict[str, Quantity]:
    """Each model's effect as weights on a panel's columns."""
    return {model: effect.quantity for model, effect in found.items()}


def pairs_of(levels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each level, and an earlier one that it is set against."""
    for against, level in combinations(levels, 2):
        if len(levels) <= MOST_PAIRED or against == levels[0]:
            yield level, against


def pool(
    design: Design, outcome: str, asked: Sequence[Mapping[str, Evidence]]
) -> tuple[list[dict[str, Posterior]], list[Finding]]:
    """Each piece of evidence pooled over models, as an effect is, and any fault of that fit."""
    study, panel = design.trials.study, design.panel(outcome)
    result = fit([evidence for each in asked for evidence in each.values()], study)
    posteriors = iter(result.posteriors)
    faults = [] if result.passed else fit_findings(fit_row(panel, result, study), study)
    return (
        [{key: next(posteriors) for key in each} for each in asked],
        [replace(fault, group=design.group, outcome=outcome) for fault in faults],
    )


def evidence(panels: Mapping[str, Panel], term: str) -> dict[str, Evidence]:
    """A term in each panel where some model has it. Means are not pooled."""
    found = {name: by_model(panel, term) for name, panel in panels.items()}
    return {
        name: Evidence.of(panels[name], each, pool=term != MEAN)
        for name, each in found.items()
        if each and panels[name].has_range
    }


def mean_over(found: Evidence, models: Collection[str]) -> Measured:
    if set(models) == set(found.members):
        return found.overall
    return combine([(1 / len(models), found.each[model]) for model in models])


class Regression:
    """Least squares over units, such as models or wordings, from each unit's unpooled value."""

    def __init__(self, units: Sequence[Measured], predictors: Array) -> None:
        self._units, self._solve = units, np.linalg.pinv(predictors)
        self.df = len(units) - predictors.shape[1]
        residual = np.eye(len(units)) - predictors @ self._solve
        # The units' variance about the fit, and how much of it the choice of items explains.
        self._scatter = float(((residual @ [unit.estimate for unit in units]) ** 2).sum())
        self._noise = float(((residual @ [unit.influence for unit in units]) ** 2).sum())

    def fixed(self, contrast: Array) -> Measured:
        """A contrast of the coefficients, for exactly these units."""
        weights = contrast @ self._solve
        kept = np.abs(weights) > 1e-12 * np.abs(weights).max()
        return combine([(w, u) for w, u, ok in zip(weights, self._units, kept, strict=True) if ok])

    def random(self, contrast: Array, more: Sequence["Regression"] = ()) -> Interval:
        """The same with the units as a sample, as in a random-effects meta-regression.

        Their scatter holds the noise that is each unit's own; the error that they share is added to
        it. Each part has its own t quantile (Banerjee 1961), since three units tell little. `more`
        are further samples of units that the same mean rests on.
        """
        fixed = self.fixed(contrast)
        own, noise = self._variances(contrast)
        shared = max(fixed.se**2 - noise, 0)
        square = t_quantile(max(self.df, 1)) ** 2 * own + t_quantile(fixed.df) ** 2 * shared
        for other in more:
            own, noise = other._variances(contrast)
            square += t_quantile(other.df) ** 2 * max(own - noise, 0)
        lower, upper = fixed.interval
        ends = np.clip(fixed.estimate + np.sqrt(square) * np.array([-1, 1]), *fixed.limits)
        return Interval(fixed.estimate, min(float(ends[0]), lower), max(float(ends[1]), upper))

    def _variances(self, contrast: Array) -> tuple[float, float]:
        reach = float(((contrast @ self._solve) ** 2).sum()) / self.df if self.df else 0.0
        return reach * self._scatter, reach * self._noise
