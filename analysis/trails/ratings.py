"""From coders' ratings: their agreement and vote, and each code's share and association."""

from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.analysis.design.clusters import effective_count
from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.trails.arrays import Indices, Reals, numbered, refitted, renumber, totals
from matchlift.analysis.trails.pairs import typical_difference
from matchlift.analysis.trails.regression import Sample, joint_slopes, slope
from matchlift.analysis.trails.texts import decisions
from matchlift.data.results.trails import CodeOutcomeRow, CodeRow
from matchlift.data.runs.codes import MODEL_LABELLED
from matchlift.data.trials import Trials, outcome_column

# Ratings are trails × coders: 0 for no code, k for the kth code on offer, MISSING for no answer.
MISSING = -1


def alpha(ratings: Indices, cluster: Indices) -> tuple[float, Measured | None]:
    """Nominal alpha, 1 − Dₒ/Dₑ (Krippendorff 2011), and its error over clusters.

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
    # A rare code's alpha rests on the few clusters in which somebody gave it.
    uncommon = margins.sum(axis=1) - margins[:, margins.sum(axis=0).argmax()]
    if np.isnan(left_out).any() or np.count_nonzero(uncommon) < 2:
        return value, None
    return value, replace(refitted(np.append(value, left_out), uncommon, 1.0), limits=(-1, 1))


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


def prevalence(sample: pl.DataFrame, marks: dict[str, Reals]) -> Iterator[Measurement]:
    """For each group and model. `marks` holds each code's 0 or 1 for the sample's rows."""
    for code, mark in marks.items():
        coded = sample.select("group", "model", "weight", cluster=numbered(sample["cluster"]))
        for (group,), rows in (
            coded.with_columns(mark=mark).sort("group").group_by("group", maintain_order=True)
        ):
            yield _of_code(CodeRow(group=group, code=code, labels=MODEL_LABELLED), rows)


def _of_code(row: CodeRow, trails: pl.DataFrame) -> Measurement:
    """`(all)` is the share of all the models' trails together."""

    def among(models: Sequence[str]) -> pl.DataFrame:
        return trails.filter(pl.col("model").is_in(models))

    def share(models: Sequence[str]) -> Measured | None:
        return weighted_share(
            *(column.to_numpy() for column in among(models)["mark", "weight", "cluster"])
        )

    def counts(model: str, models: Sequence[str]) -> dict[str, int]:
        marks = among(models or [model])["mark"]
        return {"n_coded": len(marks), "n_with": int(marks.sum())}

    each = {model: share([model]) for model in trails["model"].unique().sort()}
    return Measurement(
        row,
        each,
        level=True,
        overall=len(each) > 1,
        outcomes=[row.code],
        columns=counts,
        mean=share,
    )


def weighted_share(mark: Reals, weight: Reals, cluster: Indices) -> Measured | None:
    """No more precise than so many independent trails. None with fewer than two clusters."""
    mass, hits = totals(cluster, weight), totals(cluster, weight * mark)
    if np.count_nonzero(mass) < 2:
        return None
    shares = (hits.sum() - np.append(0, hits)) / (mass.sum() - np.append(0, mass))
    found = refitted(np.clip(shares, 0, 1), mass, 0.0)
    least = np.sqrt(found.estimate * (1 - found.estimate) / effective_count(weight))
    if mark.all() or not mark.any():
        # Where all trails agree, nothing shows how alike those of a cluster are: count clusters.
        least = (1 - 0.025 ** (1 / effective_count(mass))) / t_quantile(found.df)
    share = replace(found, span=(0, 1), limits=(0, 1), n_items=int(np.count_nonzero(mass)))
    return share.at_least(float(least))


def associations(
    trials: Trials, sample: pl.DataFrame, marks: dict[str, Reals]
) -> Iterator[Measurement]:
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
                row = CodeOutcomeRow(
                    group=group,
                    outcome=outcome,
                    code=code,
                    labels=MODEL_LABELLED,
                    n_with=int(has.sum()),
                    n_without=int(len(has) - has.sum()),
                    n_models=rows["model"].n_unique(),
                )
                if joint:
                    lower, upper = joint.interval
                    row = replace(
                        row, adjusted=joint.estimate, adjusted_lower=lower, adjusted_upper=upper
                    )
                alone = slope(data, has)
                each = {"": alone and replace(alone, n_items=rows["item"].n_unique())}
                yield Measurement(row, each, pool=False)
