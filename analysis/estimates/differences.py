"""Differences between models: each pair's own interval, moved as pooling moved the two."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import combinations

import numpy as np
from scipy.special import stdtr

from matchlift.analysis.design.observed import Measured, combine, influences, t_quantile, tie_floor
from matchlift.analysis.estimates.errors import error_sd
from matchlift.analysis.estimates.fit import Posterior
from matchlift.analysis.estimates.joint import stretch
from matchlift.analysis.estimates.measurement import Measurement, Pair
from matchlift.data.scale import Range

type Numbers = dict[str, float | int | None]


def differences(
    measurement: Measurement, posterior: Posterior, tail: float
) -> dict[tuple[str, str], Numbers]:
    """The columns of a row for each pair of the posterior's models that can be compared.

    `tail` is the probability outside each joint interval.
    """
    by_model, column = posterior.evidence.by_model, posterior.column
    gaps = {}
    for model, other, gap in measured_pairs(measurement, list(by_model)):
        if gap:
            first, second = by_model[model], by_model[other]
            bearing = _bearing(gap, first, second) if posterior.evidence.pooled else 0.0
            slack = (first.slack[0] + second.slack[1], first.slack[1] + second.slack[0])
            if measurement.pairs and (first.plain or second.plain):
                gap = _with_doubts(gap, first, second)
            light = _light(gap, slack)
            gaps[model, other] = light, bearing
    if not gaps:
        return {}
    typical = float(np.median([gap.move for gap, _ in gaps.values()]))
    before, after = (
        (np.add.outer(np.diag(cov), np.diag(cov)) - 2 * cov).tolist()
        for cov in (np.cov(posterior.errors.T), np.cov(posterior.deviation.T))
    )
    pull = (posterior.estimates - posterior.observed).tolist()
    rows = {}
    for (model, other), (gap, bearing) in gaps.items():
        difference, left, right = gap.moving(typical), column[model], column[other]
        centre, error = difference.estimate + bearing * (pull[left] - pull[right]), difference.error
        if bearing and error:
            # Models that nearly always agree have an error that the draws of each do not show.
            whole = max(bearing**2 * before[left][right], error_sd(difference) ** 2)
            change = bearing**2 * (after[left][right] - before[left][right])
            error *= math.sqrt(max(1 + change / whole, 0))
        rows[model, other] = _numbers(gap, centre, error, tail)
    return rows


def measured_pairs(measurement: Measurement, models: Sequence[str]) -> Iterator[Pair]:
    """Each of these models minus each later one."""
    if measurement.pairs:
        yield from measurement.pairs(models)
        return
    by_model = measurement.measured
    for model, other in combinations(models, 2):
        yield model, other, _subtracted(by_model[model], by_model[other])


def _subtracted(first: Measured, second: Measured) -> Measured:
    """With the floor for ties, so that two models which always agree are not known to be equal."""
    gap = combine([(1, first), (-1, second)])
    pulls = influences([first, second])
    pulls = pulls[:, pulls.any(axis=0)]
    count = pulls.shape[1]
    if count < 2:
        return gap
    reach = float(np.ptp(pulls)) * count
    with np.errstate(invalid="ignore"):
        floor, _ = tie_floor(
            (pulls[0] - pulls[1])[:, None] * count, np.array([[-reach, reach]]), np.array([gap.df])
        )
    return gap.at_least(math.sqrt(floor[0]))


def _light(gap: Measured, slack: Range) -> Measured:
    """The influences of every pair at once would fill the memory."""
    plain = gap.plain and _light(gap.plain, slack)
    return replace(gap, influence=np.empty(0), items=None, cluster=None, slack=slack, plain=plain)


def _with_doubts(gap: Measured, *models: Measured) -> Measured:
    """With the variance that was added to the two models' own."""
    added = sum(
        value.unseen - value.plain.unseen
        for value in models
        if value.plain and value.se == value.plain.se
    )
    return replace(gap, unseen=gap.unseen + added, plain=gap.plain or gap)


def _numbers(gap: Measured, centre: float, error: float, tail: float) -> Numbers:
    half, (low, high), (down, up) = t_quantile(gap.df) * error, gap.limits, gap.slack
    wide, plain = half * stretch(gap.df, tail), gap.plain or gap
    observed_lower, observed_upper = plain.interval
    return {
        "estimate": min(max(centre, low), high),
        "lower": max(centre - half - down, low),
        "upper": min(centre + half + up, high),
        "observed": gap.estimate,
        "observed_lower": observed_lower,
        "observed_upper": observed_upper,
        "joint_lower": max(centre - wide - down, low),
        "joint_upper": min(centre + wide + up, high),
        "p_positive": float(stdtr(gap.df, centre / error)) if error and not down + up else None,
        "observed_p": plain.p_value,
        "n_items": gap.n_items,
        "n_models": 2,
    }


def _bearing(pair: Measured, first: Measured, second: Measured) -> float:
    """The slope of the pair's error on the difference of the two models' own errors.

    It is 1 where they have the same items. Otherwise pooling partly corrects for the items that
    each happened to have, which the pair, on shared items, is free of already.
    """
    shared, left, right = influences([pair, first, second])
    gap, unseen = left - right, first.unseen + second.unseen
    # Not `@`, for which BLAS would wake its threads once for every pair.
    variance, along = (float(np.einsum("i,i", gap, other)) + unseen for other in (gap, shared))
    return min(max(along / variance, 0), 1) if variance else 1
