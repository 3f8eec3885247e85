"""Trials as arrays: their numbering, sums over it, and errors from leaving out each cluster."""

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import Measured, left_out

type Reals = NDArray[np.float64]
type Indices = NDArray[np.intp]


def refitted(values: Reals, information: Reals, scale: float) -> Measured:
    """From a statistic's value on all clusters, and then without each in turn.

    Its error is at least what one cluster would add by differing by `scale`, so that clusters which
    all agree never pass for certainty.
    """
    found = left_out(float(values[0]), values[1:], information)
    unseen = max((scale / float(effective_count(information))) ** 2 - found.se**2, 0)
    return Measured.of(found.estimate, found.influence, found.df, unseen=unseen)


def totals(index: Indices, values: Reals, size: int = 0) -> Reals:
    """The sum of the values at each index."""
    return np.bincount(index, values, size).astype(np.float64)


def numbered(column: pl.Series) -> Indices:
    """0, 1, … for the column's values in sorted order, and -1 for null."""
    return (column.rank("dense").cast(pl.Int64).fill_null(0) - 1).to_numpy().astype(np.intp)


def renumber(*keys: Indices) -> Indices:
    """0, 1, … for the distinct combinations of the keys."""
    index = np.zeros(len(keys[0]), np.intp)
    for key in keys:
        index = np.unique(index * (key.max(initial=0) + 1) + key, return_inverse=True)[1]
    return index
