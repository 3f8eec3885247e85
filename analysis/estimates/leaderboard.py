"""Models in order of their overall mean, and the probability of each rank."""

from collections.abc import Mapping

import numpy as np

from matchlift.analysis.design.observed import measure_all
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import overall, shared_keys
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.comparisons import Weighing
from matchlift.analysis.estimates.fit import Evidence, Posterior
from matchlift.analysis.estimates.means import levels
from matchlift.data.results.estimates import LeaderboardRow, RankRow


def ranked(panel: Panel, weigh: Weighing) -> tuple[Evidence | None, Mapping[Key, float]]:
    """Overall means on the items that all models have, and the cells in which they have them."""
    models = [model for model in panel.columns_of if weigh(shared_keys(panel, [model]))]
    cells = weigh(shared_keys(panel, models)) if models else {}
    if not cells:
        return None, {}
    # One model for each pattern of items narrows them as well as all would.
    patterns = {tuple(panel.pattern[panel.column[m, key]] for key in cells): m for m in models}
    narrowing = dict.fromkeys(patterns.values(), 0.0)
    found = measure_all(panel, [overall(panel, narrowing | {own: 1}, cells) for own in models])
    return Evidence.of_measured(dict(zip(models, found, strict=True)), pool=False), cells


def leaderboard_rows(
    outcome: str, posterior: Posterior, n_cells: int, seed: int
) -> tuple[list[LeaderboardRow], list[RankRow]]:
    """Ranks come from draws that are not bent to the scale, so none tie at its ends."""
    each, estimates = posterior.evidence.each, levels(posterior)
    draws = (posterior.observed + posterior.errors)[:, :-1]
    # Models with equal values still tie, and a name must not settle that.
    order = np.lexsort((np.random.default_rng(seed).random(draws.shape), -draws), axis=1)
    board, chances = [], []
    for (model, one), rank in zip(each.items(), order.argsort(axis=1).T + 1, strict=True):
        shares = (np.bincount(rank - 1, minlength=len(each)) / len(rank)).tolist()
        lower, upper = np.quantile(rank, [0.025, 0.975], method="inverted_cdf")
        board.append(
            LeaderboardRow(
                outcome=outcome,
                model=model,
                estimate=estimates[model].estimate,
                lower=estimates[model].lower,
                upper=estimates[model].upper,
                observed=one.estimate,
                p_best=shares[0],
                mean_rank=float(rank.mean()),
                rank_lower=int(lower),
                rank_upper=int(upper),
                n_items=one.n_items,
                n_cells=n_cells,
            )
        )
        chances += [
            RankRow(outcome=outcome, model=model, rank=place, probability=share)
            for place, share in enumerate(shares, start=1)
        ]
    return sorted(board, key=lambda row: -row.estimate), chances
