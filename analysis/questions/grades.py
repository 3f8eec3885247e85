"""An ordered score's whole distribution, and the effect on reaching each grade."""

from collections.abc import Iterator
from functools import partial

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Asked
from matchlift.data.results.questions import DistributionRow, GradeRow
from matchlift.data.trials import outcome_column


def ask(design: Design) -> Iterator[Asked]:
    """The grades are those of the whole study, so that groups line up."""
    for outcome in (name for name, spec in design.trials.study.outcomes.items() if spec.grades):
        score = pl.col(outcome_column(outcome))
        seen = design.trials.frame[outcome_column(outcome)].drop_nulls().unique().sort().to_list()
        for group in design.groups:
            for grade in seen:
                exactly = Form.recoded(group, outcome, score == grade)
                yield from exactly.every_mean(partial(DistributionRow, grade=grade))
            for grade in seen[1:]:
                reaching = Form.recoded(group, outcome, score >= grade)
                yield from reaching.every_effect(partial(GradeRow, grade=grade))
