"""Predictive checks of the trial-level model: do simulated trials fall as the real ones do?"""

from typing import Literal

import numpy as np

from matchlift.analysis.design.panel import Array
from matchlift.data.results.robustness import PredictiveRow
from matchlift.data.scale import MOST_GRADES
from matchlift.models.trial_level import Inputs

BINS = 8


def predictive_rows(
    outcome: str, inputs: Inputs, source: Literal["prior", "posterior"], simulated: Array
) -> list[PredictiveRow]:
    """`simulated` is (replicate, trial).

    The trials' values test the family. The means of each model on each item test the normal terms,
    and are all that can go wrong with a binary outcome.
    """
    trials = np.vstack([inputs.y, simulated])
    rows = _rows(outcome, source, "trials", trials)
    pair = inputs.varying.get("pair") or inputs.varying.get("item")
    if pair:
        means = np.array(
            [np.bincount(pair.index, replicate) for replicate in trials]
        ) / np.bincount(pair.index)
        rows += _rows(outcome, source, "pairs", means.round(9))
    return rows


def _rows(
    outcome: str,
    source: Literal["prior", "posterior"],
    of: Literal["trials", "pairs"],
    values: Array,
) -> list[PredictiveRow]:
    """The first row of `values` is the real one. The outer bins take whatever lies beyond."""
    starts = ends = np.unique(values[0])
    if len(starts) > MOST_GRADES:
        low, high = np.quantile(values[0], [0.005, 0.995])
        edges = np.linspace(low, high, BINS + 1)
        starts, ends = edges[:-1], edges[1:]
    place = np.searchsorted((ends[:-1] + starts[1:]) / 2, values, side="right")
    shares = (
        np.array([np.bincount(replicate, minlength=len(starts)) for replicate in place])
        / place.shape[1]
    )
    lower, upper = np.quantile(shares[1:], [0.025, 0.975], axis=0)
    return [
        PredictiveRow(
            outcome=outcome,
            source=source,
            of=of,
            start=starts[k],
            end=ends[k],
            estimate=shares[1:, k].mean(),
            lower=lower[k],
            upper=upper[k],
            observed=shares[0, k],
        )
        for k in range(len(starts))
    ]
