"""What questions about the levels of a property share: subgroups, traits and wordings."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine, influences, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.data.results.estimates import MEAN

# With more levels than this, each is compared only with the first.
MOST_PAIRED = 20


def term_names(design: Design, outcome: str) -> list[str]:
    """Every term but single cells, or the mean where there is no factor."""
    if not design.panel(outcome).has_range:
        return []
    if not design.trials.levels:
        return [MEAN]
    return [term.name for term in design.terms_of(outcome) if term.kind != "cell"]


def pairs_of(levels: Sequence[str]) -> Iterator[tuple[str, str]]:
    """Each level, and an earlier one that it is set against."""
    for against, level in combinations(levels, 2):
        if len(levels) <= MOST_PAIRED or against == levels[0]:
            yield level, against


class MetaRegression:
    """Least squares over units, such as models or wordings, from each unit's unpooled value."""

    def __init__(self, units: Sequence[Measured], predictors: Array) -> None:
        self._units, self._solve = units, np.linalg.pinv(predictors)
        self.df = len(units) - predictors.shape[1]
        residual = np.eye(len(units)) - predictors @ self._solve
        # The units' variance about the fit, and how much of it the choice of items explains.
        self._scatter = float(((residual @ [unit.estimate for unit in units]) ** 2).sum())
        self._noise = float(((residual @ influences(units)) ** 2).sum())

    def measure(self, contrast: Array, more: Sequence["MetaRegression"] = ()) -> Measured:
        """A contrast of the coefficients, with the units as a sample. Its `plain` has them fixed.

        Their scatter holds the noise that is each unit's own; the error that they share is added to
        it. Each part has its own t quantile (Banerjee 1961), since three units tell little. `more`
        are further samples of units that the same mean rests on.
        """
        weights = contrast @ self._solve
        kept = np.flatnonzero(np.abs(weights) > 1e-12 * np.abs(weights).max()).tolist()
        fixed = combine([(weights[at], self._units[at]) for at in kept])
        scatter, noise = self._variances(contrast)
        df, quantile = min(max(self.df, 1), fixed.df), t_quantile(fixed.df)
        square = t_quantile(max(self.df, 1)) ** 2 * scatter + quantile**2 * max(
            fixed.se**2 - noise, 0
        )
        for other in more:
            scatter, noise = other._variances(contrast)
            square += t_quantile(other.df) ** 2 * max(scatter - noise, 0)
        if math.sqrt(square) <= quantile * fixed.error:
            return replace(fixed, move=0)
        # On the units' degrees of freedom, so that a joint interval has their heavy tails.
        ratio = quantile / t_quantile(df)
        se, unseen = fixed.se * ratio, square / t_quantile(df) ** 2 - (fixed.se * ratio) ** 2
        errors = replace(fixed, influence=fixed.influence * ratio, se=se, unseen=unseen, df=df)
        return replace(errors, move=0, plain=fixed)

    def _variances(self, contrast: Array) -> tuple[float, float]:
        reach = float(((contrast @ self._solve) ** 2).sum()) / self.df if self.df else 0.0
        return reach * self._scatter, reach * self._noise
