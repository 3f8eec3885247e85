"""Models in order of their overall mean, and the probability of each rank."""

import numpy as np

from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.quantities import overall, shared_keys
from matchlift.analysis.estimates.comparisons import Weighing, equally
from matchlift.analysis.estimates.effects import Row
from matchlift.analysis.estimates.posterior import Posterior, summaries


def leaderboard(posterior: Posterior, weigh: Weighing = equally) -> tuple[list[Row], list[Row]]:
    """Rows of the leaderboard and of the ranks, on the cells and items that all models have."""
    panel = posterior.fit.panel
    models = [model for model in panel.columns_of if weigh(shared_keys(panel, [model]))]
    cells = weigh(shared_keys(panel, models)) if models else {}
    if not cells:
        return [], []
    quantities = [overall(panel, {m: float(m == own) for m in models}, cells) for own in models]
    measured = [measure(panel, quantity) for quantity in quantities]
    draws = posterior.draws(quantities, measured)
    # Draws that were clipped to a bound can tie, and a model's name must not settle that.
    order = np.lexsort((posterior.rng.random(draws.shape), -draws), axis=1)
    ranks = order.argsort(axis=1) + 1

    board, chances = [], []
    for model, summary, raw, rank in zip(models, summaries(draws), measured, ranks.T, strict=True):
        shares = np.bincount(rank - 1, minlength=len(models)) / len(rank)
        lower, upper = np.quantile(rank, [0.025, 0.975], method="inverted_cdf")
        board.append(
            {name: summary[name] for name in ("estimate", "lower", "upper")}
            | {"model": model, "observed": raw.estimate, "n_items": raw.n_items}
            | {"p_best": float(shares[0]), "mean_rank": float(rank.mean()), "n_cells": len(cells)}
            | {"rank_lower": int(lower), "rank_upper": int(upper)}
        )
        chances += [
            {"model": model, "rank": place, "probability": float(share)}
            for place, share in enumerate(shares, start=1)
        ]
    return sorted(board, key=lambda row: -row["estimate"]), chances
