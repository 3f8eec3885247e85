"""From the coded sample to all trails: each code's share, and how it goes with the outcome."""

from collections.abc import Iterator
from typing import Any

import polars as pl
from scipy.special import betaincinv, stdtrit

from matchlift.analysis.trails.jackknife import (
    Indices,
    Reals,
    effective_count,
    renumber,
    totals,
    weighted_mean,
)
from matchlift.analysis.trails.pairs import decisions, numbered, outcome_scale
from matchlift.analysis.trails.regression import Sample, slope
from matchlift.data.runs.codes import MODEL_LABELLED
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import Trials, outcome_column


def prevalence(sample: pl.DataFrame, marks: dict[str, Reals]) -> Iterator[dict[str, Any]]:
    """For each group and model. `marks` holds each code's 0 or 1 for the sample's rows."""
    weight, cluster = sample["weight"].to_numpy(), numbered(sample["cluster"])
    for group in sample["group"].unique().sort():
        inside = (sample["group"] == group).to_numpy()
        models = sample["model"].filter(inside).unique().sort().to_list()
        among = {model: inside & (sample["model"] == model).to_numpy() for model in models}
        among |= {ALL_MODELS: inside} if len(models) > 1 else {}
        for code, mark in marks.items():
            for model, rows in among.items():
                yield {"group": group, "code": code, "model": model, "labels": MODEL_LABELLED} | {
                    "n_coded": int(rows.sum()),
                    "n_with": int(mark[rows].sum()),
                    **weighted_share(mark[rows], weight[rows], cluster[rows]),
                }


def weighted_share(mark: Reals, weight: Reals, cluster: Indices) -> dict[str, float]:
    """With Korn and Graubard's (1998) interval: Clopper–Pearson at the effective sample size."""
    share = min(float(mark @ weight / weight.sum()), 1.0) if not mark.all() else 1.0
    mean = weighted_mean(mark, weight, cluster, int(cluster.max()) + 1, scale=0.0)
    if mean is None:
        return {"estimate": share}
    # Where all trails agree, nothing shows how alike those of a cluster are: count clusters.
    size = effective_count(totals(cluster, weight))
    if 0 < share < 1:
        size = effective_count(weight)
        size = min(size, share * (1 - share) / mean.se**2) if mean.se else size
        size *= float(stdtrit(len(mark) - 1, 0.975) / stdtrit(mean.df, 0.975)) ** 2
    yes = share * size
    return {
        "estimate": share,
        "lower": float(betaincinv(yes, size - yes + 1, 0.025)) if share > 0 else 0.0,
        "upper": float(betaincinv(yes + 1, size - yes, 0.975)) if share < 1 else 1.0,
    }


def associations(
    trials: Trials, sample: pl.DataFrame, marks: dict[str, Reals]
) -> Iterator[dict[str, Any]]:
    """Weighted least squares of each outcome on each code, within model and cell."""
    for outcome in decisions(trials.study):
        scale = outcome_scale(trials, outcome)
        valid = sample.with_row_index("place").drop_nulls(outcome_column(outcome))
        for (group,), rows in valid.sort("group", "id").group_by("group", maintain_order=True):
            cluster = numbered(rows["cluster"])
            data = Sample(
                outcome=rows[outcome_column(outcome)].to_numpy(),
                weight=rows["weight"].to_numpy(),
                block=renumber(numbered(rows["model"]), numbered(rows["cell"])),
                cluster=cluster,
                n_clusters=int(cluster.max()) + 1,
                scale=scale,
            )
            for code, mark in marks.items():
                has = mark[rows["place"].to_numpy()]
                result = slope(data, has)
                yield {"group": group, "outcome": outcome, "code": code} | {
                    "labels": MODEL_LABELLED,
                    "n_with": int(has.sum()),
                    "n_without": int(len(has) - has.sum()),
                    "n_items": rows["item"].n_unique(),
                    **(result.summary() if result else {}),
                }
