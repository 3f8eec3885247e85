"""The points of the plot that each statistic's readers expect."""

import numpy as np
import polars as pl

from matchlift.analysis.design.panel import Array
from matchlift.analysis.statistics.functions import calibration_bin

ROC_POINTS, MOST_BARS = 60, 30


def roc(score: Array, correct: Array) -> pl.DataFrame:
    """The false and true positive rates as the threshold falls, at evenly spaced thresholds."""
    steps = (
        pl.DataFrame({"score": score, "x": 1 - correct, "y": correct})
        .group_by("score")
        .sum()
        .sort("score", descending=True)
        .select(pl.col("x", "y").cum_sum() / pl.col("x", "y").sum())
    )
    steps = pl.concat([pl.DataFrame({"x": [0.0], "y": [0.0]}), steps])
    return steps[np.unique(np.linspace(0, steps.height - 1, ROC_POINTS).round().astype(int))]


def reliability(confidence: Array, correct: Array) -> pl.DataFrame:
    """The mean confidence and the accuracy in each bin that holds 1% of the trials or more."""
    trials = pl.DataFrame({"bin": calibration_bin(confidence), "x": confidence, "y": correct})
    common = trials.filter(pl.len().over("bin") >= 0.01 * pl.len())
    return common.group_by("bin").mean().sort("bin").drop("bin")


def distribution(values: Array, everyone: Array) -> pl.DataFrame:
    """The share of the values at each of `everyone`'s, or if those are many, at the nearest of
    some evenly spaced ones."""
    marks = np.unique(everyone)
    if len(marks) > MOST_BARS:
        low, high = np.quantile(everyone, [0.001, 0.999])
        marks = np.linspace(low, high, MOST_BARS * 2 // 3 + 1)
    nearest = np.searchsorted((marks[1:] + marks[:-1]) / 2, values)
    return pl.DataFrame({"x": marks, "y": np.bincount(nearest, minlength=len(marks)) / len(values)})
