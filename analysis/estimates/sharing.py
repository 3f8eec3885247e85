"""Models answer the same items, so they err together. Pooling must leave the error they share."""

from collections.abc import Sequence

import numpy as np

from matchlift.analysis.design.observed import Measured, influences
from matchlift.analysis.design.panel import Array, Mask

# A pair's correlation counts after this many standard errors of Fisher's z are taken off.
TWIN_ERRORS = 3


def among_twins(moves: Array, models: Sequence[Measured]) -> Array:
    """Pooling's `moves[draw, model]`, with each model's drawn toward the mean of its twins'.

    Twins, such as two checkpoints, have errors that plainly correlate. Their difference is known
    better than either effect, so they move together.
    """
    unit = influences(models) / [[value.error or 1] for value in models]
    df = np.array([value.df for value in models])
    doubt = TWIN_ERRORS / np.sqrt(np.maximum(np.minimum.outer(df, df) - 2, 1e-9))
    kinship = np.tanh(np.maximum(np.arctanh(np.clip(unit @ unit.T, 0, 1 - 1e-9)) - doubt, 0))
    np.fill_diagonal(kinship, 0)
    if not (closest := kinship.max(axis=0)).any():
        return moves
    np.fill_diagonal(kinship, np.where(closest > 0, closest, 1))
    return np.asarray(moves + closest * (moves @ (kinship / kinship.sum(axis=0)) - moves))


def benchmark_shares(models: Sequence[Measured], member: Mask) -> Array:
    """What each model takes back so that pooling leaves the mean of the members as it was
    (benchmarking: Datta, Ghosh, Steorts and Maples 2011). That restores the error that all share.

    It is in proportion to its error's covariance with their sum, or its variance if that is more.
    """
    influence = influences(models)
    se, error = np.array([(value.se, value.error) for value in models]).T
    with_others = influence @ influence[member].sum(axis=0) - se**2
    share = (error**2 + np.maximum(with_others, 0)) * member
    return np.asarray(share / share[member].mean() if share.any() else member, dtype=float)
