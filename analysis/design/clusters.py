"""How much independent evidence a set of clusters holds."""

import numpy as np
from numpy.typing import ArrayLike, NDArray


def effective_count(weights: ArrayLike) -> NDArray[np.float64]:
    """Kish's (Σw)² / Σw² along the first axis: as many equal clusters would weigh the same."""
    weight = np.asarray(weights, dtype=float)
    return np.asarray(weight.sum(axis=0) ** 2 / (weight**2).sum(axis=0))


def welch_df(variances: ArrayLike, dfs: ArrayLike) -> float:
    """The degrees of freedom of a sum of independent variances (Welch and Satterthwaite)."""
    variance = np.asarray(variances, dtype=float)
    return float(variance.sum() ** 2 / (variance**2 / np.asarray(dfs)).sum())
