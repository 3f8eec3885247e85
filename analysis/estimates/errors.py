"""Joint draws of the sampling errors of measured quantities.

One normal multiplier for each cluster weighs every quantity's influence (the multiplier bootstrap
of Chernozhukov, Chetverikov and Kato 2013), so models and contrasts that share items err together.
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import chdtri, ndtr

from matchlift.analysis.design.observed import Measured, influences, t_quantile
from matchlift.analysis.design.panel import Array

# With more clusters than this, and than quantities, multipliers act on a root of the covariance.
MOST_MULTIPLIERS = 2000
# Tails heavier than a t with the first have no stable variance; beyond the second they are alike.
TAIL_DF = (4, 100)


class Errors:
    """`count` draws for any of the `quantities`, which share one set of clusters."""

    def __init__(self, quantities: Sequence[Measured], count: int, seed: int) -> None:
        scales, multipliers, self._rng = np.random.default_rng(seed).spawn(3)
        self._count, self._half = count, (count + 1) // 2
        self._order = scales.permutation(self._half)
        roots = influences(quantities) / [[quantity.se or 1] for quantity in quantities]
        if roots.shape[1] > max(len(roots), MOST_MULTIPLIERS):
            values, vectors = np.linalg.eigh(roots @ roots.T)
            roots = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T
        self._roots = roots
        self._multipliers = multipliers.standard_normal((roots.shape[1], self._half))

    def draw(self, start: int, quantities: Sequence[Measured], pooled: bool) -> tuple[Array, Array]:
        """For the quantities from this place on: t errors and, if they are to be `pooled`, uniform
        numbers that are independent of those but as correlated. Both are (draw, quantity).

        Errors come in opposite pairs and are scaled to give each quantity exactly its 95% interval,
        so an unpooled estimate has no Monte Carlo error.
        """
        se, unseen, error = np.array([(q.se, q.unseen, q.error) for q in quantities]).T[..., None]
        normal = se * (self._roots[start : start + len(quantities)] @ self._multipliers)
        if unseen.any():
            normal += np.sqrt(unseen) * self._rng.standard_normal(normal.shape)
        normal /= np.where(error > 0, error, 1)
        tails = [_t_scales(round(np.clip(q.df, *TAIL_DF)), self._half) for q in quantities]
        half = normal * np.array(tails)[:, self._order]
        errors = np.hstack([half, -half])[:, : self._count]
        reached = np.quantile(errors, 0.975, axis=1, keepdims=True)
        wanted = error * [[t_quantile(q.df)] for q in quantities]
        errors *= wanted / np.where(reached > 0, reached, 1)
        if not pooled:
            return errors.T, np.empty(0)
        others = np.hstack([np.roll(normal, 1, axis=1), -np.roll(normal, 2, axis=1)])
        return errors.T, ndtr(others[:, : self._count]).T


def covariance(quantities: Sequence[Measured]) -> Array:
    """Of their errors."""
    influence = influences(quantities)
    return influence @ influence.T + np.diag([quantity.unseen for quantity in quantities])


def error_sd(quantity: Measured) -> float:
    """The SD of a quantity's t error."""
    df = max(quantity.df, TAIL_DF[0])
    return quantity.error * math.sqrt(df / (df - 2))


@lru_cache(128)
def _t_scales(df: int, count: int) -> Array:
    """Evenly spread quantiles of what turns a normal into a t."""
    return np.asarray(np.sqrt(df / chdtri(df, (np.arange(count) + 0.5) / count)))
