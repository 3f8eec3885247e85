"""Each model's mean in each cell, with every trial behind it counted.

A mean borrows nothing from other models' levels. It moves only as far as it must for control plus
effect to equal treated.
"""

from collections.abc import Iterable, Iterator, Mapping
from dataclasses import asdict, replace

import numpy as np

from matchlift.analysis.design.observed import t_quantile
from matchlift.analysis.design.panel import Array, Counts, Panel
from matchlift.analysis.design.quantities import Effect, is_whole, weights
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.fit import Estimate, Evidence, Posterior, summarised
from matchlift.data.results.estimates import MeanRow
from matchlift.data.study import ALL_MODELS


def mean_evidence(panel: Panel) -> dict[Key, Evidence]:
    """For each cell that some model has."""
    return {
        key: Evidence.of(panel, {m: [{column: 1.0}] for m, column in columns.items()}, pool=False)
        for key in panel.keys
        if (columns := _columns(panel, key))
    }


def reconciled(
    panel: Panel,
    cells: Mapping[Key, Evidence],
    simple: Iterable[tuple[Mapping[str, Effect], Posterior]],
) -> Array:
    """How far each column's mean moves so that it differs from its control's by the `simple`
    effect. The moves are least in squared standard errors (Stone, Champernowne and Meade 1942)."""
    mean, variance = np.ones((2, len(panel.mean)))
    for key, evidence in cells.items():
        for model, one in evidence.each.items():
            mean[panel.column[model, key]] = one.estimate
            # A cell whose items all tie moves last.
            variance[panel.column[model, key]] = one.se**2 + one.unseen / 100
    pulls: dict[int, dict[int, float]] = {}
    for effects, posterior in simple:
        for model, effect in effects.items():
            if all(is_whole(panel, block) for block in effect.quantity):
                weight = weights(panel, effect.quantity)
                control, treated = int(weight.argmin()), int(weight.argmax())
                pull = posterior[model].estimate - (mean[treated] - mean[control])
                pulls.setdefault(control, {control: 0.0})[treated] = pull
    shift = np.zeros(len(panel.mean))
    # A control that all models share is one number, so only the treated means move.
    fixed = panel.shared_columns
    for control, star in pulls.items():
        columns, moves = list(star), np.array(list(star.values()))
        moved = mean[columns] + moves
        common = 0 if control in fixed else -np.average(moves, weights=1 / variance[columns])
        common = np.clip(common, panel.ends[0] - moved.min(), panel.ends[1] - moved.max())
        shift[columns] = moves + common
    return shift


def cell_means(panel: Panel, key: Key, posterior: Posterior, shift: Array) -> dict[str, Estimate]:
    """Each model's, and that of `(all)`."""
    moves = {model: shift[column] for model, column in _columns(panel, key).items()}
    overall = np.mean([moves[model] for model in posterior.evidence.members])
    return levels(posterior, np.array([*moves.values(), overall]))


def levels(posterior: Posterior, shift: Array | float = 0.0) -> dict[str, Estimate]:
    """Unpooled means, whose draws stay inside the scale: each is the end of a score interval
    (Wilson 1927) on the effective number of trials (Korn and Graubard 1998)."""
    measured = posterior.evidence.measured
    low, high = np.array([one.limits for one in measured.values()]).T
    width = high - low
    centres = np.clip(posterior.observed + shift, low, high)
    share, seen = (centres - low) / width, (posterior.observed - low) / width
    # At an end, the binomial variance is that at the far end of the interval.
    half = np.minimum([t_quantile(one.df) * one.error for one in measured.values()] / width, 0.5)
    errors = posterior.errors / width
    ratio = errors**2 / np.maximum(seen * (1 - seen), half * (1 - half))
    step = np.sign(errors) * np.sqrt(ratio * share * (1 - share) + ratio**2 / 4)
    draws = np.clip(centres + width * (ratio * (0.5 - share) + step) / (1 + ratio), low, high)
    # However far a mean was moved, its interval holds what was observed, such as a rate of 0.
    return {
        model: replace(one, lower=min(one.lower, own), upper=max(one.upper, own))
        for model, one, own in zip(
            measured, summarised(centres, draws), posterior.observed.tolist(), strict=True
        )
    }


def mean_rows(
    panel: Panel, key: Key, evidence: Evidence | None, estimates: Mapping[str, Estimate]
) -> Iterator[MeanRow]:
    """A row for every model and for `(all)`."""
    counts = {model: panel.counts.get((model, key), Counts()) for model in panel.models}
    counts[ALL_MODELS] = panel.total(key)
    for model, own in counts.items():
        row = MeanRow(
            outcome=panel.outcome, model=model, cell=key[0], against=key[1], **asdict(own)
        )
        if evidence and (one := evidence.measured.get(model)):
            row = replace(
                row,
                observed=one.estimate,
                observed_lower=one.interval[0],
                observed_upper=one.interval[1],
                n_items=one.n_items,
                n_models=len(evidence.members) if model == ALL_MODELS else 1,
            )
        if found := estimates.get(model):
            row = replace(row, estimate=found.estimate, lower=found.lower, upper=found.upper)
        yield row


def _columns(panel: Panel, key: Key) -> dict[str, int]:
    return {m: panel.column[m, key] for m in panel.models if (m, key) in panel.column}
