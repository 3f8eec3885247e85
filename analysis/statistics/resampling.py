"""Any statistic's error, from resampling clusters (Efron 1979; Field and Welsh 2007).

Every model and cell is weighed by the same resamples, so their contrasts are paired.
"""

import math
from collections.abc import Callable
from dataclasses import replace

import numpy as np

from matchlift.analysis.design.clusters import cluster_df
from matchlift.analysis.design.observed import Measured, t_quantile, unseen_move
from matchlift.analysis.design.panel import Array, Index
from matchlift.data.errors import InputError
from matchlift.data.scale import Range

RESAMPLES = 1000
# A user's function is called once for each resample, and not once for all.
HALVES = 600
# Beyond this many, clusters are resampled in blocks.
MOST_BLOCKS = 5000
# Resamples times trials that are weighed at a time, so that they stay in the processor's cache.
CHUNK = 200_000
# A statistic has no interval if it is undefined in a larger share of the resamples.
MOST_UNDEFINED = 0.2
# A statistic that is unmoved in this share of the resamples moves in steps, as a median of grades.
STEPPED = 0.4
# No vocabulary gives a perplexity with a larger logarithm.
MOST_LOGARITHM = 50


class Resamples:
    """How often each of `n_clusters` is drawn, in each resample.

    With `halves`, a resample is half of the clusters, each once. That varies as much (McCarthy
    1969), and suits a function that groups trials by item and would merge an item's copies.
    """

    def __init__(self, n_clusters: int, seed: int, *, halves: bool = False) -> None:
        rng, blocks = np.random.default_rng(seed), min(n_clusters, MOST_BLOCKS)
        self._block = rng.permutation(n_clusters) % blocks
        # Each is drawn equally often in all, which takes most of the noise out of a bias
        # (Davison, Hinkley and Schechtman 1986).
        if halves:
            half = rng.permuted(np.tile(np.arange(blocks) % 2, (HALVES // 2, 1)), axis=1)
            times = [*half, *(1 - half)]
        else:
            drawn = rng.permutation(np.tile(np.arange(blocks, dtype=np.int32), RESAMPLES))
            times = [np.bincount(row, minlength=blocks) for row in drawn.reshape(RESAMPLES, -1)]
        self._times = np.array(times, dtype=float)

    def measure(
        self, statistic: Callable[[Array], Array], cluster: Index, limits: Range, n_items: int
    ) -> Measured | None:
        """The statistic of some trials, given as a function of their weights. None if it is
        undefined, or the trials lie in one cluster."""
        sizes, block = np.bincount(cluster), self._block[cluster]
        sizes, step = sizes[sizes > 0], max(CHUNK // len(cluster), 1)
        with np.errstate(all="ignore"):
            estimate = float(statistic(np.ones((1, len(cluster))))[0])
            if len(sizes) < 2 or not math.isfinite(estimate):
                return None
            chunks = range(0, len(self._times), step)
            moves = np.concatenate([statistic(self._times[at : at + step, block]) for at in chunks])
        defined = np.isfinite(moves)
        if defined.mean() < 1 - MOST_UNDEFINED:
            return None
        moves, df = np.where(defined, moves - estimate, 0), float(cluster_df(sizes))
        bias = moves.sum() / defined.sum()
        # Resampling n clusters understates a variance by (n − 1) / n.
        influence = (moves - bias) * defined * math.sqrt((df + 1) / df / (defined.sum() - 1))
        # A bias that comes from noise grows at least as its root, and a resample doubles the
        # noise. So it shows at least √2 − 1 of the bias, as it does of a distance that is truly 0.
        most = bias / (math.sqrt(2) - 1)
        down, up, tied = max(most, 0), max(-most, 0), float(np.mean(np.abs(moves) < 1e-12))
        if tied > STEPPED:
            # A t interval would stop short of the next step, however likely that is.
            half = t_quantile(df) * float(np.linalg.norm(influence))
            low, high = np.quantile(moves, [0.025, 0.975]).tolist()
            down, up = max(-low - half, 0), max(high - half, 0)
        measured = Measured.of(
            estimate, influence, df, n_items=n_items, limits=limits, slack=(down, up)
        )
        if math.isfinite(width := limits[1] - limits[0]):
            return measured.at_least(unseen_move(tied * width, df))
        # A median that is 0 in every resample is still an estimate.
        return measured if measured.has_scale else replace(measured, span=(-1, 1))


def exponential(logarithm: Measured) -> Measured:
    """A positive statistic from its logarithm, whose interval it keeps."""
    if logarithm.interval[1] > MOST_LOGARITHM:
        raise InputError(
            f"The perplexity is about e^{logarithm.estimate:.0f}, so each log-likelihood must be "
            'that of a whole text. Give its length too: "perplexity(LOG_LIKELIHOOD, LENGTH)".'
        )
    estimate, (lower, upper) = math.exp(logarithm.estimate), np.exp(logarithm.interval).tolist()
    half = min(estimate - lower, upper - estimate)
    return Measured.of(
        estimate,
        logarithm.influence * half / (t_quantile(logarithm.df) * logarithm.error or 1),
        logarithm.df,
        n_items=logarithm.n_items,
        limits=(0, math.inf),
        slack=(estimate - lower - half, upper - estimate - half),
    )
