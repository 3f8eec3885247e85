"""Whether a fault matters: mending it would move an estimate by a fair part of its interval."""

import math
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine, measure_all
from matchlift.analysis.design.quantities import Quantity, weights
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import outcome_column

# In standard errors, so a quarter of the way to an interval's end. A 95% interval that is off by
# this much still covers the truth 92% of the time.
FAIR_PART = 0.5

# A model and a cell.
type Place = tuple[str, str]


def moves(shift: float, measured: Measured) -> bool:
    """Whether an estimate would move by a fair part of its interval."""
    return abs(shift) > max(FAIR_PART * measured.error, 1e-9)


def matters(design: Design, outcome: str, shifts: Mapping[Place, float]) -> dict[str, list[str]]:
    """The cells of each model in which a fault matters; a model in which it does not is left out.

    `shifts` says how far mending would move each model's mean in each cell, and is infinite where
    nothing would be left. That matters if it moves the mean, an effect, or the mean of either over
    the models, which adds up faults that are each too small.
    """
    panel = design.panel(outcome)
    places = {column: (model, key[0]) for (model, key), column in panel.column.items()}
    shift = np.array([shifts.get(places[column], 0.0) for column in range(len(places))])
    faulty = ~np.isfinite(shift)
    shift[faulty] = 0
    for family in _families(design, outcome) if shift.any() else ():
        weight = np.array([weights(panel, quantity) for quantity in family])
        if not (weight @ shift).any():
            continue
        measured = measure_all(panel, family)
        for row, estimate in zip(weight, measured, strict=True):
            if not faulty[row != 0].any() and moves(row @ shift, estimate):
                faulty |= row * shift != 0
        rest = [at for at, row in enumerate(weight) if not faulty[row != 0].any()]
        total = weight[rest].sum(axis=0)
        if rest and moves(total @ shift, combine([(1, measured[at]) for at in rest])):
            faulty |= total * shift != 0
    cells: dict[str, list[str]] = {}
    for model, cell in sorted({places[int(column)] for column in np.flatnonzero(faulty)}):
        cells.setdefault(model, []).append(cell)
    return cells


def _families(design: Design, outcome: str) -> Iterator[list[Quantity]]:
    """Each cell's mean and then each effect, for all the models that have it."""
    panel = design.panel(outcome)
    for key in panel.keys:
        if columns := [panel.column[m, key] for m in panel.models if (m, key) in panel.column]:
            yield [[{column: 1.0}] for column in columns]
    for term in design.terms_of(outcome):
        if term.is_primary and (effects := design.effects(outcome, term.name)):
            yield [effect.quantity for effect in effects.values()]


def shifts_without(frame: pl.DataFrame, outcome: str, hit: pl.Expr) -> dict[Place, float]:
    """How far each model's mean in each cell would move if the trials `hit` were left out."""
    score = pl.col(outcome_column(outcome))
    means = (
        frame.select("model", "cell", score, hit=hit.fill_null(False))
        .drop_nulls()
        .group_by("model", "cell")
        .agg(pl.col("hit").any(), shift=score.filter(~pl.col("hit")).mean() - score.mean())
        .filter("hit")
    )
    return {
        (model, cell): math.inf if shift is None else shift
        for model, cell, _, shift in means.iter_rows()
    }


def where_it_matters(
    kind: FindingKind, design: Design, outcome: str, shifts: Mapping[Place, float], **seen: Any
) -> list[Finding]:
    """Findings of this kind that touch just the places where it `matters`; else one note."""
    faulty = matters(design, outcome, shifts)
    if not faulty:
        return [kind(outcome=outcome, matters=False, **seen)]
    first = next(iter(faulty.values()))
    if faulty == dict.fromkeys(design.models, first):
        faulty = {"": first}
    return [kind(outcome=outcome, model=model, cells=faulty[model], **seen) for model in faulty]
