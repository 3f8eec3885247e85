"""The design's pairs of trials, among those that have reasoning, as a regression reads them."""

from dataclasses import dataclass, replace

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.weights import trial_weights
from matchlift.analysis.trails.arrays import Reals, renumber
from matchlift.analysis.trails.regression import Sample
from matchlift.analysis.trails.texts import spec_of
from matchlift.data.trials import Trials, outcome_column


@dataclass(frozen=True)
class Pairs:
    """One model's trials on both sides of a term, whose effect is `measured`.

    A block of `sample` is an item at one setting of the other factors. `tags` are 0 or 1.
    """

    measured: Measured
    sample: Sample
    treated: Reals
    tags: dict[str, Reals]


def with_reasoning(design: Design) -> Design:
    """The design of the trials on which tags are observed, which are the same for every tag."""
    trials = design.trials
    frame = trials.frame.drop_nulls([outcome_column(tag) for tag in spec_of(trials.study).tags])
    whole = len(frame) == len(trials.frame)
    return design if whole else Design(replace(trials, frame=frame), design.group)


def pairs(design: Design, outcome: str, term: str) -> dict[str, Pairs]:
    """For each model that has the term on shared items."""
    trials = design.trials
    if trials.frame.is_empty() or not (effects := design.effects(outcome, term)):
        return {}
    panel, tags = design.panel(outcome), spec_of(trials.study).tags
    marks = trials.frame.select("row", *map(outcome_column, tags))
    scale = typical_difference(trials, outcome)
    found = {}
    for model, weighted in trial_weights(panel, design.scores(outcome), effects).items():
        rows = weighted.join(marks, on="row", maintain_order="left")
        item, control, cluster = rows["item", "control", "cluster"].cast(pl.Int64).to_numpy().T
        score, weight = rows["score"].to_numpy(), rows["weight"].to_numpy()
        block = renumber(item, control)
        found[model] = Pairs(
            measure(panel, effects[model].quantity),
            Sample(score, np.abs(weight), block, cluster, len(panel.clusters), scale),
            (weight > 0).astype(np.float64),
            {tag: rows[outcome_column(tag)].to_numpy() for tag in tags},
        )
    return found


def typical_difference(trials: Trials, outcome: str) -> float:
    """By how much one more item might differ: 1 for a yes-or-no outcome, else its SD."""
    scale = trials.scale(outcome)
    if scale.is_share:
        return 1.0
    values = trials.frame[outcome_column(outcome)].drop_nulls().to_numpy()
    if len(values) > 1 and np.ptp(values) > 0:
        return float(values.std())
    if scale.ends:
        return (scale.ends[1] - scale.ends[0]) / 2
    return trials.study.outcomes[outcome].rope or 1.0
