"""The statistics, each as a function of weights on trials.

Every function takes `weights` as (resample, trial), then its columns, and gives one value for each
resample. Weights of 1 give the statistic itself. A resample that lacks what it needs gives NaN.
"""

import numpy as np
from numpy.typing import NDArray
from scipy import sparse

type Array = NDArray[np.float64]
type Index = NDArray[np.intp]

CALIBRATION_BINS = 10


def quantile(weights: Array, x: Array, level: float = 0.5) -> Array:
    """Interpolated between neighbouring trials, as NumPy's and R's default is."""
    order = np.argsort(x)
    passed = weights[:, order].cumsum(axis=1)
    place = (passed[:, -1] - 1) * level
    low, high = (
        x[order][(passed > rounded[:, None]).argmax(axis=1)]
        for rounded in (np.floor(place), np.ceil(place))
    )
    return np.where(passed[:, -1] > 0, low + (high - low) * (place % 1), np.nan)


def sd(weights: Array, x: Array) -> Array:
    """With n − 1 in the denominator."""
    count, x = weights.sum(axis=1), x - x.mean()
    squares = weights @ x**2 - (weights @ x) ** 2 / count
    return np.asarray(np.sqrt(np.maximum(squares, 0) / (count - 1)))


def auroc(weights: Array, score: Array, label: Array) -> Array:
    """The chance that a positive trial scores above a negative one, a tie counting half."""
    positive, negative = label == 1, label == 0
    below = _weight_below(weights[:, negative], score[negative], score[positive])
    pairs = (weights @ label) * (weights @ (1 - label))
    return np.asarray(np.einsum("ij,ij->i", weights[:, positive], below) / pairs)


def calibration_bin(confidence: Array) -> Index:
    """Equal bins from 0 to 1, each holding its upper edge (Guo et al. 2017)."""
    edges = np.arange(1, CALIBRATION_BINS) / CALIBRATION_BINS
    return np.searchsorted(edges, confidence)


def ece(weights: Array, confidence: Array, correct: Array) -> Array:
    """Expected calibration error: the mean gap between confidence and accuracy, over bins."""
    gaps = _totals(weights, calibration_bin(confidence), confidence - correct)
    return np.asarray(np.abs(gaps).sum(axis=1) / weights.sum(axis=1))


def f1(weights: Array, first: Array, second: Array) -> Array:
    """Of the class 1, where the classes are 0 and 1."""
    return np.asarray(2 * (weights @ (first * second)) / (weights @ (first + second)))


def macro_f1(weights: Array, first: Array, second: Array) -> Array:
    """The mean F1 over the classes that either column names."""
    both, firsts, seconds = _confusion(weights, first, second)
    seen = firsts + seconds
    return np.asarray((2 * both / np.where(seen > 0, seen, 1)).sum(1) / (seen > 0).sum(1))


def mcc(weights: Array, first: Array, second: Array) -> Array:
    """Matthews' correlation, for any number of classes (Gorodkin 2004)."""
    both, firsts, seconds = _confusion(weights, first, second)
    spread = (1 - (firsts**2).sum(axis=1)) * (1 - (seconds**2).sum(axis=1))
    excess = both.sum(axis=1) - (firsts * seconds).sum(axis=1)
    return np.where(spread > 1e-14, excess / np.sqrt(spread), np.nan)


def kappa(weights: Array, first: Array, second: Array) -> Array:
    """Cohen's, unweighted."""
    both, firsts, seconds = _confusion(weights, first, second)
    chance = (firsts * seconds).sum(axis=1)
    return np.where(chance < 1 - 1e-14, (both.sum(axis=1) - chance) / (1 - chance), np.nan)


def pearson(weights: Array, x: Array, y: Array) -> Array:
    """`x` and `y` are by trial, or by resample and trial."""
    count = weights.sum(axis=1, keepdims=True)
    x, y = (
        values - (weights * values).sum(axis=1, keepdims=True) / count
        for values in (x - x.mean(), y - y.mean())
    )
    xx, yy, xy = (np.einsum("ij,ij,ij->i", weights, a, b) for a, b in ((x, x), (y, y), (x, y)))
    varies = (xx > 1e-20 * (x**2).sum(axis=1)) & (yy > 1e-20 * (y**2).sum(axis=1))
    return np.where(varies, xy / np.sqrt(xx * yy), np.nan)


def spearman(weights: Array, x: Array, y: Array) -> Array:
    """The correlation of ranks, which are taken anew in each resample."""
    return pearson(weights, _weight_below(weights, x, x), _weight_below(weights, y, y))


def log_perplexity(weights: Array, log_likelihood: Array, length: Array | None = None) -> Array:
    """For each trial, or with `length` for each of the tokens, words or bytes that it counts."""
    total = weights.sum(axis=1) if length is None else weights @ length
    return np.asarray(-(weights @ log_likelihood) / total)


def total_variation(weights: Array, answer: Array, is_baseline: Array) -> Array:
    """The share of answers that would have to change for the two distributions to be the same."""
    return np.asarray(np.abs(_share_gaps(weights, answer, is_baseline)).sum(axis=1) / 2)


def wasserstein(weights: Array, answer: Array, is_baseline: Array) -> Array:
    """How far an answer would have to move, on average, for the distributions to be the same."""
    gaps = _share_gaps(weights, answer, is_baseline).cumsum(axis=1)[:, :-1]
    return np.asarray(np.abs(gaps) @ np.diff(np.unique(answer)))


def _totals(weights: Array, kind: Index, values: Array, kinds: int = 0) -> Array:
    """The weighted sum of the values of each kind, as (resample, kind)."""
    shape = max(kinds, int(kind.max()) + 1), len(kind)
    members = sparse.csr_array((values, (kind, np.arange(len(kind)))), shape=shape)
    return np.asarray((members @ weights.T).T)


def _weight_below(weights: Array, values: Array, points: Array) -> Array:
    """The weight of the values under each point, and half the weight of those at it."""
    order = np.argsort(values)
    passed = np.zeros((len(weights), len(values) + 1))
    np.cumsum(weights[:, order], axis=1, out=passed[:, 1:])
    under, through = (np.searchsorted(values[order], points, side) for side in ("left", "right"))
    return np.asarray((passed[:, under] + passed[:, through]) / 2)


def _confusion(weights: Array, first: Array, second: Array) -> tuple[Array, Array, Array]:
    """By class, the shares of trials in which both name it, the first does, and the second does."""
    classes, codes = np.unique([first, second], return_inverse=True)
    shares, every = weights / weights.sum(axis=1, keepdims=True), np.ones(len(first))
    return (
        _totals(shares, codes[0], (first == second) * every, len(classes)),
        _totals(shares, codes[0], every, len(classes)),
        _totals(shares, codes[1], every, len(classes)),
    )


def _share_gaps(weights: Array, answer: Array, is_baseline: Array) -> Array:
    """Each answer's share, less its share in the baseline, with the answers in rising order."""
    codes = np.unique(answer, return_inverse=True)[1]
    sides = [_totals(weights, codes, side) for side in (1 - is_baseline, is_baseline)]
    first, second = (side / side.sum(axis=1, keepdims=True) for side in sides)
    return np.asarray(first - second)
