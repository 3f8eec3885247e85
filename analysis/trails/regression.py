"""Weighted least squares with a level for each block, refitted without each cluster."""

from dataclasses import dataclass

import numpy as np

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.trails.arrays import Indices, Reals, refitted, renumber, totals

# Variation below this share of the total weight is rounding error.
_NOTHING = 1e-10


@dataclass(frozen=True)
class Sample:
    """Trials as arrays. `scale` is a typical difference between two outcomes."""

    outcome: Reals
    weight: Reals
    block: Indices
    cluster: Indices
    n_clusters: int
    scale: float


@dataclass(frozen=True)
class Adjustment:
    """An effect before and after a covariate is held fixed, and the difference."""

    effect: Measured
    adjusted: Measured
    shrinkage: Measured


def slope(sample: Sample, x: Reals) -> Measured | None:
    """b in outcome = block + b·x. None unless x varies within blocks, in two clusters or more."""
    centred = _centred(sample, np.column_stack([sample.outcome, x]))
    products = _products(sample, centred)
    if products[:, 1, 1].min() <= _NOTHING * sample.weight.sum():
        return None
    slopes = products[:, 0, 1] / products[:, 1, 1]
    return _estimate(sample, slopes, centred[:, 1], sample.scale)


def joint_slopes(sample: Sample, xs: Reals) -> list[Measured | None]:
    """Each b in outcome = block + xs·b. None for one that the others, or one cluster, determine."""
    centred = _centred(sample, np.column_stack([sample.outcome, xs]))
    products = _products(sample, centred) / sample.weight.sum()
    values, vectors = np.linalg.eigh(products[:, 1:, 1:])
    kept = values > _NOTHING
    inverse = np.divide(1, values, out=np.zeros_like(values), where=kept)
    inverses = (vectors * inverse[:, None, :]) @ vectors.transpose(0, 2, 1)
    slopes = (inverses @ products[:, 1:, :1])[:, :, 0]
    # A slope is known if no direction in which the regressors stand still involves it.
    known = (vectors**2 * ~kept[:, None, :]).sum(axis=2).max(axis=0) < 1e-6
    # In proportion to what is left of each regressor once the others are taken out.
    residuals = centred[:, 1:] @ inverses[0]
    return [
        _estimate(sample, slopes[:, j], residuals[:, j], sample.scale) if known[j] else None
        for j in range(xs.shape[1])
    ]


def adjust(sample: Sample, treated: Reals, covariate: Reals) -> Adjustment | None:
    """The effect of `treated` without and with the covariate in the regression.

    The shrinkage is the covariate's slope times the effect on the covariate. None unless the
    covariate varies apart from the treatment, in two clusters or more.
    """
    centred = _centred(sample, np.column_stack([sample.outcome, treated, covariate]))
    products = _products(sample, centred)
    least = _NOTHING * sample.weight.sum()
    if products[:, 1, 1].min() <= least:
        return None
    effect, moved = products[:, 0, 1] / products[:, 1, 1], products[:, 2, 1] / products[:, 1, 1]
    apart = products[:, 2, 2] - moved * products[:, 2, 1]
    if apart.min() <= least:
        return None
    shrinkage = moved * (products[:, 0, 2] - moved * products[:, 0, 1]) / apart
    residual = centred[:, 2] - moved[0] * centred[:, 1]
    other = centred[:, 1] - products[0, 2, 1] / products[0, 2, 2] * centred[:, 2]
    count = float(effective_count(_information(sample, centred[:, 1])))
    return Adjustment(
        effect=_estimate(sample, effect, centred[:, 1], sample.scale),
        adjusted=_estimate(sample, effect - shrinkage, other, sample.scale),
        shrinkage=_estimate(
            sample, shrinkage, residual, sample.scale * max(abs(moved[0]), 1 / count)
        ),
    )


def _estimate(sample: Sample, values: Reals, regressor: Reals, scale: float) -> Measured:
    return refitted(values, _information(sample, regressor), scale)


def _information(sample: Sample, regressor: Reals) -> Reals:
    return totals(sample.cluster, sample.weight * regressor**2, sample.n_clusters)


def _centred(sample: Sample, columns: Reals) -> Reals:
    mass = totals(sample.block, sample.weight)[sample.block]
    sums = [totals(sample.block, sample.weight * column)[sample.block] for column in columns.T]
    return columns - np.column_stack(sums) / mass[:, None]


def _products(sample: Sample, centred: Reals) -> Reals:
    """Within-block sums of products: of all trials first, then without each cluster in turn.

    Where a block spans clusters, its mean moves when one goes; `shift` is what that takes away.
    """
    weight, width = sample.weight, centred.shape[1]
    part = renumber(sample.block, sample.cluster)
    first = np.unique(part, return_index=True)[1]
    block_mass = totals(sample.block, weight)[sample.block[first]]
    rest = block_mass - totals(part, weight)
    inverse = np.divide(1, rest, out=np.zeros_like(rest), where=rest > _NOTHING * block_mass)
    sums = [totals(part, weight * column) for column in centred.T]
    products = np.empty((sample.n_clusters + 1, width, width))
    for i, j in zip(*np.triu_indices(width), strict=True):
        own = totals(sample.cluster, weight * centred[:, i] * centred[:, j], sample.n_clusters)
        shift = totals(sample.cluster[first], sums[i] * sums[j] * inverse, sample.n_clusters)
        products[:, i, j] = products[:, j, i] = own.sum() - np.append(0, own + shift)
    return products
