"""Which way a change score moves, how often a value is past a threshold, and how much repetitions
disagree. These are each model's own, with no pooling."""

import numpy as np
import polars as pl
from scipy.special import betaincinv, ndtri

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.data.results.estimates import DIRECTIONS, RepetitionRow, ShareRow
from matchlift.data.trials import Trials, outcome_column, value_column

_CELL = ("model", "cell")


def share_rows(trials: Trials, outcome: str) -> list[ShareRow]:
    """Jeffreys intervals on the effective number of trials (Korn and Graubard 1998)."""
    spec = trials.study.outcomes[outcome]
    change, value = pl.col(outcome_column(outcome)), pl.col(value_column(outcome))
    events: dict[str, pl.Expr] = {}
    if trials.scale(outcome).is_change:
        events |= dict(zip(DIRECTIONS, (change < 0, change == 0, change > 0), strict=True))
    if spec.threshold is not None:
        events["past"] = value >= spec.threshold
    if not events:
        return []
    counts = {f"n_{name}": event.sum() for name, event in events.items()} | {"trials": pl.len()}
    clusters = (
        trials.frame.filter(change.is_not_null())
        .group_by(*_CELL, "cluster", "item")
        .agg(**{name: event.mean() for name, event in events.items()}, **counts)
        .sort(*_CELL, "cluster", "item")
        .group_by(*_CELL, "cluster", maintain_order=True)
        .agg(pl.col(*events, *counts).sum(), items=pl.len())
    )
    return [
        ShareRow(
            outcome=outcome,
            model=model,
            cell=cell,
            share=name,
            estimate=estimate,
            lower=lower,
            upper=upper,
            observed=observed,
            n=int(part[f"n_{name}"].sum()),
            n_trials=int(part["trials"].sum()),
        )
        for (model, cell), part in clusters.group_by(*_CELL, maintain_order=True)
        for name, (observed, estimate, lower, upper) in zip(
            events, _shares(part, list(events)).tolist(), strict=True
        )
    ]


def _shares(clusters: pl.DataFrame, names: list[str]) -> Array:
    """For each share: what was observed, the estimate and its interval."""
    items, sums = clusters["items"].to_numpy().astype(float), clusters.select(names).to_numpy()
    n, observed = items.sum(), sums.sum(axis=0) / items.sum()
    if len(items) < 2:
        return np.column_stack([observed, np.full((len(names), 3), np.nan)])
    residual = (sums - np.outer(items, observed)) / n / np.sqrt(1 - items / n)[:, None]
    fewest = float(effective_count(items))
    # One more event, as dispersed as can be, keeps a rare share from claiming much precision.
    dispersion = ((residual**2).sum(axis=0) * n * (n - 1) + 0.25 * n / fewest) / (
        n * observed * (1 - observed) + 0.25
    )
    size = np.maximum(
        n / (dispersion * (t_quantile(max(fewest - 1, 1)) / ndtri(0.975)) ** 2), fewest
    )
    direction = np.isin(names, DIRECTIONS)
    if direction.any():
        # One Dirichlet posterior, so that the three estimates sum to one.
        moved = direction & (observed > 0)
        size[direction] = size[moved].min()
    prior = np.where(direction, 1 / 3, 1 / 2)
    hits, misses = size * observed + prior, size * (1 - observed) + 1 - prior
    lower = np.where(observed > 0, betaincinv(hits, misses, 0.025), 0)
    upper = np.where(observed < 1, betaincinv(hits, misses, 0.975), 1)
    return np.column_stack([observed, hits / (hits + misses), lower, upper])


def repetition_rows(trials: Trials, outcome: str) -> list[RepetitionRow]:
    """Among items with several valid repetitions: the share that differ, and the pooled SD."""
    score = pl.col(outcome_column(outcome))
    items = (
        trials.originals()
        .filter(score.is_not_null())
        .group_by(*_CELL, "item")
        .agg(n=pl.len(), variance=score.sort().var(), differ=score.max() != score.min())
        .filter(pl.col("n") > 1)
    )
    cells = items.group_by(_CELL).agg(
        disagree=pl.col("differ").mean(),
        sd=pl.col("variance").sort().mean().sqrt(),
        n_items=pl.len(),
    )
    return RepetitionRow.from_frame(cells.sort(_CELL), outcome=outcome)
