"""Draws of any quantity from a fit. Everything is computed draw by draw and summarised last."""

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from matchlift.analysis.design.observed import Measured, limits, measure
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.quantities import Quantity, is_whole, weights
from matchlift.analysis.estimates.covariance import MOST_WIDENED, normal_draws, widening
from matchlift.analysis.estimates.fit import Fit


@dataclass(frozen=True)
class Posterior:
    """A fit, and the random numbers for quantities that use only some of its items."""

    fit: Fit
    rng: np.random.Generator

    def draws(self, quantities: Sequence[Quantity], measured: Sequence[Measured]) -> Array:
        """Joint draws, as (draw, quantity).

        The fit is of each column's own items. Where pairing drops some, the quantity is centred
        on its estimate from the shared items, and its error is drawn given the fit's error.
        """
        panel = self.fit.panel
        matrix = np.array([weights(panel, quantity) for quantity in quantities]).T
        draws: Array = self.fit.mean @ matrix
        partial = [
            number
            for number, quantity in enumerate(quantities)
            if not all(is_whole(panel, block) for block in quantity)
        ]
        if not partial:
            return draws

        rests = []
        for number in partial:
            shared = measured[number]
            own = measure(panel, [{c: w} for c, w in enumerate(matrix[:, number]) if w])
            shared_error, own_error = self.error(shared), self.error(own)
            slope = shared_error @ own_error / (own_error @ own_error)
            draws[:, number] = shared.estimate + slope * (draws[:, number] - own.estimate)
            rests.append(shared_error - slope * own_error)
        draws[:, partial] += normal_draws(np.inner(rests, rests), len(draws), self.rng)
        if panel.bounds is not None:
            ends = np.array([limits(panel, quantities[number]) for number in partial])
            draws[:, partial] = np.clip(draws[:, partial], ends[:, 0], ends[:, 1])
        return draws

    def error(self, measured: Measured) -> Array:
        """A vector whose products with others are the unpooled covariances, as the fit has them."""
        widen = float(widening(measured.df))
        unseen = measured.reach * np.sqrt(self.fit.errors.unseen) * min(widen, MOST_WIDENED)
        return np.concatenate([measured.influence * widen, unseen])


def summaries(draws: Array) -> list[dict[str, float]]:
    """For each column of (draw, quantity): the mean, the central 95% and the share above zero."""
    lower, upper = np.quantile(np.ascontiguousarray(draws.T), [0.025, 0.975], axis=1)
    columns = (draws.mean(axis=0), lower, upper, (draws > 0).mean(axis=0))
    names = ("estimate", "lower", "upper", "p_positive")
    return [dict(zip(names, row, strict=True)) for row in np.transpose(columns).tolist()]
