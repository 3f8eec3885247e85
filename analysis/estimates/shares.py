"""Which way a change score moves, how often a value is past a threshold, and how much repetitions
disagree. These are each model's own, with no pooling."""

import numpy as np
import polars as pl
from scipy.special import betaincinv

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.estimates.covariance import widening
from matchlift.analysis.estimates.effects import Row
from matchlift.data.trials import Trials, outcome_column, value_column

DIRECTIONS = ("lower", "same", "higher")
_CELL = ("model", "cell")


def share_rows(trials: Trials, outcome: str) -> list[Row]:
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
    rows = []
    for (model, cell), part in clusters.group_by(*_CELL, maintain_order=True):
        where = {"model": model, "cell": cell, "n_trials": part["trials"].sum()}
        for row in _shares(part, list(events)):
            rows.append(where | row | {"n": part[f"n_{row['share']}"].sum()})
    return rows


def _shares(clusters: pl.DataFrame, names: list[str]) -> list[Row]:
    items, sums = clusters["items"].to_numpy().astype(float), clusters.select(names).to_numpy()
    n, observed = items.sum(), sums.sum(axis=0) / items.sum()
    rows = [{"share": name, "observed": share} for name, share in zip(names, observed, strict=True)]
    if len(items) < 2:
        return rows
    residual = (sums - np.outer(items, observed)) / n / np.sqrt(1 - items / n)[:, None]
    fewest = float(effective_count(items))
    # One more event, as dispersed as can be, keeps a rare share from claiming much precision.
    dispersion = ((residual**2).sum(axis=0) * n * (n - 1) + 0.25 * n / fewest) / (
        n * observed * (1 - observed) + 0.25
    )
    size = np.maximum(n / (dispersion * widening(max(fewest - 1, 1)) ** 2), fewest)
    direction = np.isin(names, DIRECTIONS)
    if direction.any():
        # One Dirichlet posterior, so that the three estimates sum to one.
        moved = direction & (observed > 0)
        size[direction] = size[moved].min()
    prior = np.where(direction, 1 / 3, 1 / 2)
    hits, misses = size * observed + prior, size * (1 - observed) + 1 - prior
    lower = np.where(observed > 0, betaincinv(hits, misses, 0.025), 0)
    upper = np.where(observed < 1, betaincinv(hits, misses, 0.975), 1)
    for row, *summary in zip(rows, hits / (hits + misses), lower, upper, strict=True):
        row |= dict(zip(("estimate", "lower", "upper"), summary, strict=True))
    return rows


def repetition_rows(trials: Trials, outcome: str) -> list[Row]:
    """Among items with several valid repetitions: the share that differ, and the pooled SD."""
    score = pl.col(outcome_column(outcome))
    items = (
        trials.frame.filter(score.is_not_null())
        .group_by(*_CELL, "item")
        .agg(n=pl.len(), variance=score.sort().var(), differ=score.max() != score.min())
        .filter(pl.col("n") > 1)
    )
    cells = items.group_by(_CELL).agg(
        disagree=pl.col("differ").mean(),
        sd=pl.col("variance").sort().mean().sqrt(),
        n_items=pl.len(),
    )
    return cells.sort(_CELL).to_dicts()
