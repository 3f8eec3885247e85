"""Rank-normalised split R-hat and bulk ESS (Vehtari et al. 2021), for many quantities at once.

ArviZ has both, and the tests hold these to its values. Importing it takes longer than a fit.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

type Array = NDArray[np.float64]


def diagnose(watched: Array) -> tuple[Array, Array]:
    """R-hat and ESS of each quantity of (chain, draw, quantity)."""
    draws, half = np.moveaxis(watched, -1, 0), watched.shape[1] // 2
    split = np.concatenate([draws[..., :half], draws[..., -half:]], axis=1)
    bulk = _normal_scores(split)
    tails = _normal_scores(np.abs(split - np.median(split, axis=(1, 2), keepdims=True)))
    with np.errstate(all="ignore"):
        return np.maximum(_rhat(bulk), _rhat(tails)), _ess(bulk)


def _normal_scores(draws: Array) -> Array:
    """Equal draws share their rank, so that a chain that is stuck looks stuck."""
    flat = draws.reshape(len(draws), draws.shape[1] * draws.shape[2])
    size = flat.shape[1]
    by_half_rank = ndtri((np.arange(2 * size - 1) / 2 + 5 / 8) / (size + 1 / 4))
    scores = np.empty_like(flat)
    for own, values in zip(scores, flat, strict=True):
        _, place, counts = np.unique(values, return_inverse=True, return_counts=True)
        own[:] = by_half_rank[2 * np.cumsum(counts) - counts - 1][place]
    return scores.reshape(draws.shape)


def _variances(draws: Array) -> tuple[Array, Array]:
    """Within chains, and in all."""
    within = draws.var(axis=2, ddof=1).mean(axis=1)
    return within, within * (1 - 1 / draws.shape[2]) + draws.mean(axis=2).var(axis=1, ddof=1)


def _rhat(draws: Array) -> Array:
    within, total = _variances(draws)
    return np.asarray(np.sqrt(total / within))


def _ess(draws: Array) -> Array:
    """Autocorrelations are summed in pairs while they are positive and falling (Geyer 1992)."""
    _, chains, length = draws.shape
    within, total = (variance[:, None] for variance in _variances(draws))
    power = np.abs(np.fft.rfft(draws - draws.mean(axis=2, keepdims=True), 2 * length)) ** 2
    covariance = np.fft.irfft(power.mean(axis=1))[:, : length - length % 2] / length
    correlation = 1 - (within - covariance) / total
    correlation[:, 0] = 1
    even = correlation[:, ::2]
    pairs = np.minimum.accumulate(even + correlation[:, 1::2], axis=1)
    first_left_out = np.take_along_axis(even, (pairs <= 0).argmax(axis=1)[:, None], axis=1)[:, 0]
    time = 2 * np.maximum(pairs, 0).sum(axis=1) - 1 + np.maximum(first_left_out, 0)
    return np.asarray(chains * length / np.maximum(time, 1 / np.log10(chains * length)))
