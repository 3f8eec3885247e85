"""The interval of a ratio with few events, from the counts on its two sides."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from scipy.special import betaincinv, gammaincinv, logit, ndtr

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.analysis.estimates.measurement import with_interval

# exp() of this is infinite, and of its negative zero: an end that the data do not set.
ENDLESS = 750.0
_DRAWS = 40_000


@dataclass(frozen=True)
class Events:
    """The independent `hits` and `misses` that would give a mean its error (Korn and Graubard
    1998). A mean that is no share is a Poisson count of hits, each worth the `unit`."""

    hits: float
    misses: float
    unit: float = 1.0

    @classmethod
    def of(cls, mean: Measured, is_share: bool) -> "Events":
        value, clusters = max(mean.estimate, 0), float(effective_count(mean.sizes))
        # Few clusters tell their variance badly, and so stand for fewer events.
        doubt = t_quantile(mean.df) / t_quantile(max(mean.n_items - 1, 1))
        variance = (doubt * (mean.se or mean.error)) ** 2
        if not is_share:
            unit = variance / value if value else mean.move / clusters
            return cls(value / unit, math.inf, unit)
        spread = value * (1 - value)
        size = max(spread / variance, clusters) if spread > 1e-12 else clusters
        return cls(size * value, size * max(1 - value, 0))

    def limit(self, normal: Array, upper: bool) -> Array:
        """Draws whose quantiles are the upper or lower limits of Clopper and Pearson (1934)."""
        grid = np.linspace(-5, 5, 201)
        hits, misses = self.hits + upper, self.misses + (not upper)
        if not (hits and misses):
            return np.full(len(normal), float(upper))
        if math.isinf(misses):
            return np.asarray(np.interp(normal, grid, self.unit * gammaincinv(hits, ndtr(grid))))
        return np.asarray(np.interp(normal, grid, betaincinv(hits, misses, ndtr(grid))))


def correlation_of(gap: Measured, treated: Measured, control: Measured) -> float:
    """Of the two sides' errors. Ties in their difference lessen it, and never reverse it."""
    product_of_errors = treated.error * control.error or 1
    seen = (treated.se**2 + control.se**2 - gap.se**2) / 2
    return float(np.clip(max(seen - gap.unseen / 2, min(seen, 0)) / product_of_errors, -1, 1))


def with_exact_interval(
    ratio: Measured, counts: Sequence[Events], correlation: float, odds: bool
) -> Measured:
    """With the melded interval of the two sides' exact limits (Fay, Proschan and Brittain 2015)."""
    first, apart = np.random.default_rng(0).standard_normal((2, _DRAWS))
    second = correlation * first + math.sqrt(1 - correlation**2) * apart
    link, (treated, control), ends = logit if odds else np.log, counts, []
    for upper, sign in ((False, -1), (True, 1)):
        with np.errstate(divide="ignore", invalid="ignore"):
            top = link(treated.limit(sign * first, upper))
            draws = top - link(control.limit(sign * second, not upper))
        end = np.quantile(np.where(np.isnan(draws), np.inf, sign * draws), 0.975, method="higher")
        ends.append(float(np.clip(sign * end, -2 * ENDLESS, 2 * ENDLESS)))
    return with_interval(ratio, *ends)
