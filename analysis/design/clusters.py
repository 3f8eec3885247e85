"""How much independent evidence a set of clusters holds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def effective_count(weights: ArrayLike) -> NDArray[np.float64]:
    """Kish's (Σw)² / Σw² along the first axis: as many equal clusters would weigh the same."""
    weight = np.asarray(weights, dtype=float)
    return np.asarray(weight.sum(axis=0) ** 2 / (weight**2).sum(axis=0))


def cluster_df(sizes: ArrayLike) -> NDArray[np.float64]:
    """The degrees of freedom of a mean's CR2 error (Bell and McCaffrey 2002), along the first axis.

    Equal clusters have one less than their number, and unequal ones fewer. It takes two clusters.
    """
    size = np.asarray(sizes, dtype=float)
    share = size / size.sum(axis=0)
    lever = share**2 / (1 - share)
    inverse = (share**2 - lever**2).sum(axis=0) + lever.sum(axis=0) ** 2
    # Rounded, so that equal clusters give a whole number.
    return np.asarray(np.maximum(np.round(1 / inverse, 6), 1))


def welch_df(variances: ArrayLike, dfs: ArrayLike) -> float:
    """The degrees of freedom of a sum of independent variances (Welch and Satterthwaite)."""
    variance = np.asarray(variances, dtype=float)
    return float(variance.sum() ** 2 / (variance**2 / np.asarray(dfs)).sum())
