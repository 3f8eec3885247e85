"""How lopsided an outcome's values are within cells."""

import numpy as np

from matchlift.analysis.design.panel import Array

# Small samples understate skewness, and one that shows this much comes from far more.
SKEWED = 0.6


def skewness(values: Array) -> tuple[float, Array]:
    """The mean over the columns of `values[item, column]` that vary, and their numbers of items."""
    valid = ~np.isnan(values)
    size = np.maximum(valid.sum(axis=0), 1.0)
    residual = np.where(valid, values - np.nansum(values, axis=0) / size, 0)
    variance = (residual**2).sum(axis=0) / size
    varies = variance > 1e-18 * (np.nanmax(values) - np.nanmin(values)) ** 2
    third = (residual**2 * residual).sum(axis=0) / size
    by_column = third[varies] / variance[varies] ** 1.5
    return float(by_column.mean()) if by_column.size else 0.0, size[varies]
