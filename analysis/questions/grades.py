"""An ordered score's whole distribution, and the effect on reaching each grade."""

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.questions.answers import pool
from matchlift.analysis.questions.derived import (
    cell_columns,
    effect_columns,
    effect_evidence,
    recoded,
)
from matchlift.data.results import Part
from matchlift.data.results.questions import DistributionRow, GradeRow
from matchlift.data.rows import Row
from matchlift.data.trials import Trials, outcome_column


def grades(design: Design, whole: Trials) -> Part:
    """For one group. Its grades are those of the `whole` study, so that groups line up."""
    asked = [name for name, spec in design.trials.study.outcomes.items() if spec.grades]
    seen = {name: whole.frame[outcome_column(name)].drop_nulls().unique().sort() for name in asked}
    return Part.join(_of(design, name, values.to_list()) for name, values in seen.items())


def _of(design: Design, outcome: str, seen: list[float]) -> Part:
    score, group = pl.col(outcome_column(outcome)), design.group
    rows: list[Row] = [
        DistributionRow(group=group, outcome=outcome, cell=cell, grade=grade, **found)
        for grade in seen
        for cell, found in cell_columns(recoded(design, outcome, score == grade), outcome)
    ]
    reaching = (recoded(design, outcome, score >= grade) for grade in seen[1:])
    pooled, faults = pool(design, outcome, [effect_evidence(each, outcome) for each in reaching])
    rows += [
        GradeRow(group=group, outcome=outcome, term=term, grade=grade, **found)
        for term in (pooled[0] if pooled else ())
        for grade, posteriors in zip(seen[1:], pooled, strict=True)
        for found in effect_columns(posteriors[term])
    ]
    return Part(rows=rows, findings=tuple(faults))
