"""From coders' ratings: their agreement and vote, and each code's share and association."""

from collections.abc import Iterator

import numpy as np
import polars as pl
from numpy.typing import NDArray
from scipy.special import betaincinv

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import t_quantile
from matchlift.analysis.trails.jackknife import (
    Columns,
    Indices,
    Jackknifed,
    Reals,
    columns,
    jackknifed,
    numbered,
    renumber,
    totals,
    weighted_mean,
)
from matchlift.analysis.trails.pairs import typical_difference
from matchlift.analysis.trails.regression import Sample, joint_slopes, slope
from matchlift.analysis.trails.texts import decisions
from matchlift.data.results.trails import CodeOutcomeRow, CodeRow
from matchlift.data.runs.codes import MODEL_LABELLED
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import Trials, outcome_column

# Ratings are trails × coders: 0 for no code, k for the kth code on offer, MISSING for no answer.
MISSING = -1


def alpha(ratings: Indices, cluster: Indices) -> tuple[float, Jackknifed | None]:
    """Nominal alpha, 1 − Dₒ/Dₑ (Krippendorff 2011), and its jackknife over clusters.

    Trails with one answer are left out. Alpha is NaN where all answers are the same.
    """
    counts = _tally(ratings, np.ones(ratings.shape[1]))
    pairable = counts.sum(axis=1) > 1
    counts, cluster = counts[pairable], cluster[pairable]
    if np.count_nonzero(counts.sum(axis=0)) < 2:
        return np.nan, None
    answers = counts.sum(axis=1)
    discord = totals(cluster, (answers**2 - (counts**2).sum(axis=1)) / (answers - 1))
    margins = np.column_stack([totals(cluster, column) for column in counts.T])
    value = float(_alpha(discord.sum(keepdims=True), margins.sum(axis=0, keepdims=True))[0])
    left_out = _alpha(discord.sum() - discord, margins.sum(axis=0) - margins)
    if np.isnan(left_out).any() or np.count_nonzero(margins.sum(axis=1)) < 2:
        return value, None
    # A rare code's alpha rests on the few clusters in which somebody gave it.
    uncommon = margins.sum(axis=1) - margins[:, margins.sum(axis=0).argmax()]
    return value, jackknifed(value, left_out, margins.sum(axis=1) > 0, uncommon, scale=1.0)


def vote(ratings: Indices, weights: Reals) -> tuple[Indices, NDArray[np.bool_]]:
    """The answer with the most weight behind it, and where there was a tie, which gives no code."""
    support = _tally(ratings, weights)
    answered = (ratings != MISSING).any(axis=1)
    tied = answered & (np.isclose(support, support.max(axis=1, keepdims=True)).sum(axis=1) > 1)
    return np.where(answered, np.where(tied, 0, support.argmax(axis=1)), MISSING), tied


def _tally(ratings: Indices, weights: Reals) -> Reals:
    answers = range(int(ratings.max(initial=0)) + 1)
    return np.column_stack([(ratings == answer) @ (weights / weights.max()) for answer in answers])


def _alpha(discord: Reals, margins: Reals) -> Reals:
    n = margins.sum(axis=1)
    chance = n**2 - (margins**2).sum(axis=1)
    ratio: Reals = np.divide(
        (n - 1) * discord, chance, out=np.full(len(n), np.nan), where=chance > 0
    )
    return 1 - ratio


def prevalence(sample: pl.DataFrame, marks: dict[str, Reals]) -> Iterator[CodeRow]:
    """For each group and model. `marks` holds each code's 0 or 1 for the sample's rows."""
    weight, cluster = sample["weight"].to_numpy(), numbered(sample["cluster"])
    for group in sample["group"].unique().sort():
        inside = (sample["group"] == group).to_numpy()
        models = sample["model"].filter(inside).unique().sort().to_list()
        among = {model: inside & (sample["model"] == model).to_numpy() for model in models}
        among |= {ALL_MODELS: inside} if len(models) > 1 else {}
        for code, mark in marks.items():
            for model, rows in among.items():
                yield CodeRow(
                    group=group,
                    code=code,
                    model=model,
                    labels=MODEL_LABELLED,
                    n_coded=int(rows.sum()),
                    n_with=int(mark[rows].sum()),
                    **weighted_share(mark[rows], weight[rows], cluster[rows]),
                )


def weighted_share(mark: Reals, weight: Reals, cluster: Indices) -> Columns:
    """With Korn and Graubard's (1998) interval: Clopper–Pearson at the effective sample size."""
    share = min(float(mark @ weight / weight.sum()), 1.0) if not mark.all() else 1.0
    mean = weighted_mean(mark, weight, cluster, int(cluster.max()) + 1, scale=0.0)
    if mean is None:
        return {"estimate": share, "lower": None, "upper": None}
    # Where all trails agree, nothing shows how alike those of a cluster are: count clusters.
    size = float(effective_count(totals(cluster, weight)))
    if 0 < share < 1:
        size = float(effective_count(weight))
        size = min(size, share * (1 - share) / mean.se**2) if mean.se else size
        size *= (t_quantile(len(mark) - 1) / t_quantile(mean.df)) ** 2
    yes = share * size
    return {
        "estimate": share,
        "lower": float(betaincinv(yes, size - yes + 1, 0.025)) if share > 0 else 0.0,
        "upper": float(betaincinv(yes + 1, size - yes, 0.975)) if share < 1 else 1.0,
    }


def associations(
    trials: Trials, sample: pl.DataFrame, marks: dict[str, Reals]
) -> Iterator[CodeOutcomeRow]:
    """Weighted least squares of each outcome on each code, and on all, within model and cell."""
    for outcome in decisions(trials.study):
        scale = typical_difference(trials, outcome)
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
            codes = np.column_stack(list(marks.values()))[rows["place"].to_numpy()]
            for code, has, joint in zip(marks, codes.T, joint_slopes(data, codes), strict=True):
                adjusted = columns(joint)
                yield CodeOutcomeRow(
                    group=group,
                    outcome=outcome,
                    code=code,
                    labels=MODEL_LABELLED,
                    n_with=int(has.sum()),
                    n_without=int(len(has) - has.sum()),
                    n_items=rows["item"].n_unique(),
                    adjusted=adjusted["estimate"],
                    adjusted_lower=adjusted["lower"],
                    adjusted_upper=adjusted["upper"],
                    **columns(slope(data, has)),
                )
