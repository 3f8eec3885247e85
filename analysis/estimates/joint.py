"""Intervals that hold for a whole family of estimates at once.

Each is widened to the tail probability at which the largest of the family's errors stays inside
its interval 95% of the time (the single-step max-t method of Hothorn, Bretz and Westfall 2008).
"""

import math
from collections.abc import Sequence
from functools import lru_cache

import numpy as np
from scipy.special import ndtr, stdtrit

from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.estimates.errors import covariance

ERROR = 0.05
DRAWS = 4000
# A larger family is taken as independent, which by Šidák's inequality can only widen it.
MOST_DRAWN = 1000


def tail(sets: Sequence[Sequence[Measured]], groups: int, seed: int, *, pairs: bool) -> float:
    """The two-sided tail probability of one interval in a family.

    The family is every quantity of these `sets`, or with `pairs` every difference within a set,
    and as many again in each of the other `groups`.
    """
    count = sum(math.comb(len(members), 2) if pairs else len(members) for members in sets)
    every = [quantity for members in sets for quantity in members]
    if groups > 1 or count < 2 or max(count, len(every)) > MOST_DRAWN:
        return _sidak(count * groups)
    unit = np.array([quantity.error or 1 for quantity in every])
    values, vectors = np.linalg.eigh(covariance(every) / np.outer(unit, unit))
    root = vectors * np.sqrt(np.maximum(values, 0)) @ vectors.T * unit[:, None]
    errors = root @ np.random.default_rng(seed).standard_normal((len(every), DRAWS))
    if pairs:
        gaps = []
        for of_set in np.split(errors, np.cumsum([len(members) for members in sets])[:-1]):
            first, second = np.triu_indices(len(of_set), 1)
            gaps.append(of_set[first] - of_set[second])
        errors = np.vstack(gaps)
    sd = errors.std(axis=1, keepdims=True)
    reach = np.quantile((np.abs(errors) / np.where(sd > 0, sd, 1)).max(axis=0), 1 - ERROR)
    return min(max(float(2 * ndtr(-reach)), _sidak(count)), ERROR)


@lru_cache(4096)
def stretch(df: float, tail: float) -> float:
    """How many times as wide as the 95% interval the one with this tail probability is."""
    return float(stdtrit(df, 1 - tail / 2)) / t_quantile(df)


def _sidak(count: float) -> float:
    return float(1 - (1 - ERROR) ** (1 / max(count, 1)))
