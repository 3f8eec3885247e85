"""How much models differ: the standard deviation of their true effects."""

from collections.abc import Sequence

import numpy as np
from scipy.special import chndtr, ndtri

from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.analysis.estimates.fit import Evidence
from matchlift.data.results.estimates import SpreadRow

GRID = 481


def spread_rows(outcome: str, term: str, evidence: Evidence) -> list[SpreadRow]:
    """Not from the fit's draws: its prior keeps models apart, so their SD would never be zero."""
    measured = [evidence.each[model] for model in evidence.members]
    if len(measured) < 2:
        return []
    mean, lower, upper = spread_of(measured)
    count = len(measured)
    return [
        SpreadRow(
            outcome=outcome, term=term, estimate=mean, lower=lower, upper=upper, n_models=count
        )
    ]


def spread_of(measured: Sequence[Measured]) -> tuple[float, float, float]:
    """The SD of the true values behind these measurements, with its interval."""
    widen = np.array([t_quantile(one.df) for one in measured]) / ndtri(0.975)
    influence = np.array([one.influence for one in measured])
    covariance = influence @ influence.T + np.diag([one.unseen for one in measured])
    observed = np.array([one.estimate for one in measured])
    return spread(observed, covariance * np.outer(widen, widen))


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
