"""The models' ranks on any quantity. No ranking contradicts a clear paired comparison."""

from collections.abc import Iterable, Mapping, Sequence

import numpy as np

from matchlift.analysis.design.panel import Array
from matchlift.analysis.estimates.fit import Posterior

# A model and another that it is clearly above, on the items that both have.
type Lead = tuple[str, str]


def leads(intervals: Mapping[tuple[str, str], Sequence[float | None]]) -> list[Lead]:
    """From the interval of each difference between two models."""
    return [
        (model, other) if lower > 0 else (other, model)
        for (model, other), (lower, upper) in intervals.items()
        if lower is not None and upper is not None and (lower > 0 or upper < 0)
    ]


def unrankable(
    values: Mapping[str, float], evidence: Mapping[str, int], clear: Iterable[Lead]
) -> str | None:
    """Of the models whose values are in the opposite order to a clear lead, the one with the least
    `evidence`; None if there is none. Its value comes from other items than the rest's."""
    against = [
        model
        for above, below in clear
        if above in values and below in values and values[above] < values[below]
        for model in (above, below)
    ]
    return min(against, key=lambda m: (evidence[m], -against.count(m), values[m]), default=None)


def rank_shares(posterior: Posterior, models: Sequence[str], seed: int) -> Array:
    """The probability of each rank, as (model, rank), among these models."""
    draws = posterior.free_draws()[:, [posterior.column[model] for model in models]]
    # Models with equal values still tie, and a name must not settle that.
    draws += 1e-9 * (np.ptp(draws) or 1) * np.random.default_rng(seed).random(draws.shape)
    count = len(models)
    places = np.argsort(-draws, axis=1) * count + np.arange(count)
    return np.bincount(places.ravel(), minlength=count**2).reshape(count, count) / len(draws)


def rank_columns(shares: Array) -> dict[str, float | int]:
    """The columns of a row, from its model's probability of each rank."""
    lower, upper = np.searchsorted(shares.cumsum(), [0.025 - 1e-9, 0.975 - 1e-9]).tolist()
    return {
        "p_best": float(shares[0]),
        "mean_rank": float(shares @ np.arange(1, len(shares) + 1)),
        "rank_lower": lower + 1,
        "rank_upper": upper + 1,
    }
