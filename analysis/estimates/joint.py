"""Intervals that hold for a whole family of estimates at once.

Each is widened to the tail probability at which the largest of the family's errors stays inside
its interval 95% of the time (the single-step max-t method of Hothorn, Bretz and Westfall 2008).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace

import numpy as np
from scipy.special import ndtr, stdtrit

from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.analysis.estimates.errors import Errors
from matchlift.analysis.estimates.fit import Evidence
from matchlift.data.results.estimates import ComparisonRow, EffectRow

ERROR = 0.05
DRAWS = 8000
# A larger family is taken as independent, which by Šidák's inequality can only widen it.
MOST_DRAWN = 1000


@dataclass(frozen=True)
class Tails:
    """The two-sided tail probability of one interval, among the effects and among the pairs."""

    effects: float = ERROR
    pairs: float = ERROR


def tails(terms: Sequence[Evidence], models: int, groups: int, seed: int) -> Tails:
    """For one outcome's terms in one of several groups, all of which are in the family.

    The pairs of overall means count as independent of the rest.
    """
    every = [one for term in terms for one in term.measured.values()]
    means, pairs = math.comb(models, 2), sum(math.comb(len(term.each), 2) for term in terms)
    effects = float(sum(len(term.each) + (len(term.each) > 1) for term in terms))
    if groups > 1 or not 1 < effects <= MOST_DRAWN:
        return Tails(_sidak(effects * groups), _sidak((means + pairs) * groups))
    normal = [replace(one, df=math.inf) for one in every]
    errors = Errors(normal, DRAWS, seed).draw(0, normal)[0][: DRAWS // 2]
    if not 0 < pairs <= MOST_DRAWN:
        return Tails(_sidak(_independent(errors)), _sidak(means + pairs))
    gaps = []
    for own in np.split(errors, np.cumsum([len(term.measured) for term in terms])[:-1], axis=1):
        first, second = np.triu_indices(own.shape[1] - 1, 1)
        gaps.append(own[:, first] - own[:, second])
    return Tails(_sidak(_independent(errors)), _sidak(means + _independent(np.hstack(gaps))))


def with_joint[R: EffectRow | ComparisonRow](row: R, measured: Measured, tail: float) -> R:
    """The row with its joint interval, and the p-value of its unpooled estimate."""
    p_value = measured.p_value
    if row.estimate is None or row.lower is None or row.upper is None:
        return replace(row, observed_p=p_value)
    wider = float(stdtrit(measured.df, 1 - tail / 2)) / t_quantile(measured.df)
    low, high = measured.limits
    return replace(
        row,
        joint_lower=max(row.estimate - wider * max(row.estimate - row.lower, 0), low),
        joint_upper=min(row.estimate + wider * max(row.upper - row.estimate, 0), high),
        observed_p=p_value,
    )


def _independent(errors: Array) -> float:
    """How many independent errors would reach as far as the largest of these, (draw, quantity)."""
    sd = errors.std(axis=0)
    reach = np.quantile((np.abs(errors) / np.where(sd > 0, sd, 1)).max(axis=1), 1 - ERROR)
    return min(math.log1p(-ERROR) / math.log1p(-2 * ndtr(-max(reach, 1))), errors.shape[1])


def _sidak(count: float) -> float:
    return float(1 - (1 - ERROR) ** (1 / max(count, 1)))
