"""How much models differ: the standard deviation of their true effects."""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from scipy.special import chndtr, ndtri

from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.analysis.estimates.errors import covariance
from matchlift.data.results.estimates import Estimate

GRID = 481


def with_spread[R: Estimate](row: R, measured: Sequence[Measured]) -> R:
    """The row with the SD of the true values behind these measurements.

    It is not from the fit's draws, whose prior keeps models apart: their SD would never be zero.
    """
    widen = np.array([t_quantile(value.df) for value in measured]) / ndtri(0.975)
    observed = np.array([value.estimate for value in measured])
    mean, lower, upper = spread(observed, covariance(measured) * np.outer(widen, widen))
    seen, n_items = float(observed.std(ddof=1)), max(value.n_items for value in measured)
    return replace(row, estimate=mean, lower=lower, upper=upper, observed=seen, n_items=n_items)


def spread(observed: Array, covariance: Array) -> tuple[float, float, float]:
    """The posterior mean and interval of the true values' SD, under a flat prior.

    The observed sum of squares about the mean is taken as a scaled noncentral chi-squared, with
    Satterthwaite's scale and degrees of freedom.
    """
    centring = np.eye(len(observed)) - 1 / len(observed)
    noise = centring @ covariance @ centring
    seen = float(np.std(observed, ddof=1))
    if np.trace(noise) <= 1e-12 * np.trace(covariance):
        return seen, seen, seen
    scale = (noise**2).sum() / np.trace(noise)
    df = np.trace(noise) / scale
    unit = np.sqrt(scale / (len(observed) - 1))
    # Agreement far closer than chance says no more than close agreement does.
    root = max(seen / unit, np.sqrt(df) / 2)
    centre = np.sqrt(max(root**2 - df, 0))
    grid = np.linspace(max(centre - 12, 0), centre + 12, GRID)
    weight = np.exp(-((grid - centre) ** 2) / 2)
    if centre < 50:
        # The density, as a difference of the distribution function.
        weight = np.diff(chndtr([[(root - 0.01) ** 2], [(root + 0.01) ** 2]], df, grid**2), axis=0)[
            0
        ]
    lower, upper = np.interp([0.025, 0.975], (np.cumsum(weight) - weight / 2) / weight.sum(), grid)
    # Where zero is about as likely as the best value, the interval must not rule it out.
    lower = 0 if grid[0] == 0 and weight[0] > weight.max() * np.exp(-1.92) else lower
    mean = np.average(grid, weights=weight)
    return float(mean * unit), float(lower * unit), float(upper * unit)
