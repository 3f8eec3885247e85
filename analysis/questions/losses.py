"""Replies lost unevenly where the review cannot see it: with no factor, or with no outcome."""

import math
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.checks.differential_invalid import BEFORE_REPLY, NAME, SIZE
from matchlift.analysis.checks.verdict import grade_difference
from matchlift.analysis.design.regression import FAMILIES, Regression
from matchlift.data.findings import FindingKind

LOST = FindingKind(
    NAME,
    "withhold",
    "{high:percent} of the trials of {model} are invalid where {high_side}, against "
    "{low:percent} where {low_side}.",
    "So in {subject}, {term} compares different selections of replies.",
    remedy="If an invalid reply counts as some answer, fill that in.",
)


def uneven_loss(trials: pl.DataFrame, comparisons: int) -> dict[str, Any] | None:
    """What `LOST` says, if the share of one model's trials that is `lost` clearly differs between
    two values of `side`. The review made this many `comparisons` of the kind."""
    if "status" in trials:
        trials = trials.filter(~pl.col("status").str.contains(BEFORE_REPLY))
    rates = trials.group_by("side").agg(pl.col("lost").mean(), pl.len()).sort("lost", "side")
    if rates.height < 2:
        return None
    # The sides that stand out most from the rest, which are not those with a trial or two.
    excess = (rates["lost"] - trials["lost"].mean()) * rates["len"].sqrt()
    (low_side, low, _), *_, (high_side, high, _) = rates[excess.arg_sort()].rows()
    if high - low < SIZE:
        return None
    pair = trials.filter(pl.col("side").is_in([low_side, high_side]))
    matrix = np.c_[np.ones(pair.height), (pair["side"] == high_side).to_numpy()]
    lost, cluster = pair["lost"].cast(pl.Float64).to_numpy(), pair["cluster"].to_numpy()
    fit = Regression(matrix, lost, FAMILIES["gaussian"], cluster, cluster.max() + 1)
    errors = fit.errors(np.array([[0.0, 1.0]]))
    # One item's worth of doubt, so that a few items that agree prove nothing.
    error = math.hypot(np.linalg.norm(errors.influence), 0.5 / (errors.df[0] + 1))
    comparisons *= math.comb(rates.height, 2)
    if not grade_difference(high - low, error, errors.df[0], size=0, comparisons=comparisons):
        return None
    return {"low": low, "low_side": low_side, "high": high, "high_side": high_side}
