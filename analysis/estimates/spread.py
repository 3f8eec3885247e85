"""How much models differ: the standard deviation of their true effects."""

from collections.abc import Mapping

import numpy as np

from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.quantities import Effect
from matchlift.analysis.estimates.effects import Row
from matchlift.analysis.estimates.posterior import Posterior

GRID = 2000


def spread_rows(posterior: Posterior, term: str, found: Mapping[str, Effect]) -> list[Row]:
    """Not from the fit's draws: its prior keeps models apart, so their SD would never be zero."""
    if len(found) < 2:
        return []
    measured = [measure(posterior.fit.panel, effect.quantity) for effect in found.values()]
    errors = np.array([posterior.error(one) for one in measured])
    observed = np.array([one.estimate for one in measured])
    return [spread(observed, errors @ errors.T) | {"term": term, "n_models": len(found)}]


def spread(observed: Array, covariance: Array) -> Row:
    """The posterior of the true values' SD, under a flat prior.

    The observed sum of squares about the mean is taken as a scaled noncentral chi-squared, with
    Satterthwaite's scale and degrees of freedom.
    """
    from scipy.stats import ncx2

    centring = np.eye(len(observed)) - 1 / len(observed)
    noise = centring @ covariance @ centring
    seen = float(np.std(observed, ddof=1))
    if np.trace(noise) <= 1e-12 * np.trace(covariance):
        return {"estimate": seen, "lower": seen, "upper": seen}
    scale = (noise**2).sum() / np.trace(noise)
    df = np.trace(noise) / scale
    unit = np.sqrt(scale / (len(observed) - 1))
    # Agreement far closer than chance says no more than close agreement does.
    root = max(seen / unit, np.sqrt(df) / 2)
    centre = np.sqrt(max(root**2 - df, 0))
    grid = np.linspace(max(centre - 12, 0), centre + 12, GRID)
    weight = np.exp(-((grid - root) ** 2) / 2) if root > 1000 else ncx2.pdf(root**2, df, grid**2)
    lower, upper = np.interp([0.025, 0.975], np.cumsum(weight) / weight.sum(), grid)
    # Where zero is about as likely as the best value, the interval must not rule it out.
    lower = 0 if grid[0] == 0 and weight[0] > weight.max() * np.exp(-1.92) else lower
    mean = np.average(grid, weights=weight)
    return {"estimate": mean * unit, "lower": lower * unit, "upper": upper * unit}
