"""A grader against its labels: effects with and without the correction, and agreement by cell."""

from collections.abc import Collection, Iterator
from dataclasses import asdict, replace
from functools import partial

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure_all
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import average
from matchlift.analysis.estimates.forms import Form, quantities_of
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.estimates.path import answer
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.estimates import MEAN, EffectRow
from matchlift.data.results.grading import GradingRow, Measure
from matchlift.data.scale import Scale
from matchlift.data.study import Outcome
from matchlift.data.trials import (
    Trials,
    drawn_column,
    invalid_column,
    label_column,
    outcome_column,
    ungraded_column,
    value_column,
)

SIMULATIONS = 8


def grading(design: Design, estimates: Part, findings: Collection[Finding] = ()) -> Part:
    """grading.csv, for every outcome that has labels."""
    asked = [
        replace(measurement, row=replace(measurement.row, group=own.group), compare=False)
        for own in design.groups
        for outcome in design.trials.labelled
        for measurement in (*_terms(own, outcome), *_cells(own, outcome))
    ]
    columns = GradingRow.columns()
    corrected = [
        GradingRow(measure="corrected", **{k: v for k, v in asdict(row).items() if k in columns})
        for row in estimates.rows_of(EffectRow)
        if row.outcome in design.trials.labelled
    ]
    return Part.join([answer(asked, design, findings), Part(rows=corrected)])


def biases(design: Design, outcome: str) -> Form:
    """The outcome as its grade minus its corrected value."""

    def reform(source: Design) -> Panel:
        panel = source.panel(outcome)
        if not (panel.labels and panel.correction):
            return panel
        spec = _error_spec(panel)
        return replace(
            panel,
            values=panel.labels.grade - panel.values,
            correction=replace(panel.correction, open=-panel.correction.open),
            spec=spec,
            scale=Scale.of(spec),
            bounds=spec.bounds,
            span=spec.bounds or (0.0, 0.0),
        )

    return Form(design, outcome, reform)


def expected_widths(
    trials: Trials, outcome: str, drawn: pl.Series, wrong: float
) -> dict[bool, tuple[float, float]]:
    """The typical width of an unpooled 95% interval, if the trials `drawn` were labelled.

    Args:
        trials: With grades, and no labels.
        outcome: The graded one.
        drawn: Whether each trial is to be labelled.
        wrong: The share of trials in which the simulated label differs from the grade. It is then
            the opposite answer, or on a longer scale another trial's grade.

    Returns:
        For one model (False) and for the mean over several (True): the width with these labels,
        and the width that the grades alone give. It is of the effects, or with no factor the mean.
    """
    rng, frame = np.random.default_rng(trials.study.seed), trials.frame
    grade, scale = frame[outcome_column(outcome)], trials.scale(outcome)
    simulated: list[tuple[bool, float]] = []
    for _ in range(SIMULATIONS):
        other = 1 - grade if scale.is_share else grade.shuffle(int(rng.integers(2**32)))
        differs = pl.Series(rng.random(frame.height) < wrong) & other.is_not_null()
        given = drawn & grade.is_not_null() & ~frame[invalid_column(outcome)]
        label = pl.when(given).then(pl.when(differs).then(other).otherwise(grade))
        columns = label.alias(label_column(outcome)), given.alias(drawn_column(outcome))
        simulated += _widths(Design(replace(trials, frame=frame.with_columns(columns))), outcome)
    graded = list(_widths(Design(trials), outcome))
    return {
        is_overall: (
            float(np.mean([width for kind, width in simulated if kind == is_overall])),
            float(np.mean([width for kind, width in graded if kind == is_overall])),
        )
        for is_overall in sorted({kind for kind, _ in simulated})
    }


def _widths(design: Design, outcome: str) -> Iterator[tuple[bool, float]]:
    for group in design.groups:
        panel = group.panel(outcome)
        for term in [term.name for term in group.terms if term.is_primary] or [MEAN]:
            quantities = list(quantities_of(panel, term).values())
            overall = [average(quantities)] if len(quantities) > 1 else []
            for place, measured in enumerate(measure_all(panel, quantities + overall)):
                yield place == len(quantities), measured.interval[1] - measured.interval[0]


def graded_only(trials: Trials, outcome: str) -> Trials:
    """With no stand-in where the grader gave no score. The labels are still there."""
    ungraded = pl.col(ungraded_column(outcome))
    frame = trials.frame.with_columns(
        pl.when(~ungraded).then(pl.col(outcome_column(outcome), value_column(outcome))).name.keep(),
        pl.col(invalid_column(outcome)) | ungraded,
    )
    return replace(trials, frame=frame)


def _error_spec(panel: Panel) -> Outcome:
    low, high = panel.span
    return Outcome(kind="numeric", bounds=(low - high, high - low) if low < high else None)


def _drawn(trials: Trials, outcome: str, value: pl.Expr, spec: Outcome) -> Design:
    """The labelled sample, with `value` as its outcome."""
    frame = trials.frame.filter(drawn_column(outcome), value.is_not_null())
    return Design(trials.with_value(frame, outcome, value, spec))


def _terms(design: Design, outcome: str) -> Iterator[Measurement]:
    trials, spec = design.trials, design.trials.study.outcomes[outcome]
    graded = graded_only(trials, outcome).frame.drop(label_column(outcome))
    forms: dict[Measure, Form] = {
        "uncorrected": Form(Design(replace(trials, frame=graded)), outcome),
        "labels-only": Form(_drawn(trials, outcome, pl.col(label_column(outcome)), spec), outcome),
        "bias": biases(design, outcome),
    }
    for measure, form in forms.items():
        for effect in form.every_effect(partial(GradingRow, measure=measure)):
            yield replace(
                effect,
                by_model=effect.measured,
                pool=effect.pool if measure == "uncorrected" else 0,
            )


def _cells(design: Design, outcome: str) -> Iterator[Measurement]:
    error = pl.col(outcome_column(outcome)) - pl.col(label_column(outcome))
    spec = _error_spec(design.panel(outcome))
    wrong = _drawn(graded_only(design.trials, outcome), outcome, error, spec)
    forms: dict[Measure, Form] = {
        "agreement": Form.recoded(wrong, outcome, pl.col(outcome_column(outcome)).abs() < 1e-9),
        "error": Form(wrong, outcome),
    }
    for measure, form in forms.items():
        for mean in form.every_mean(partial(GradingRow, measure=measure)):
            yield replace(mean, by_model=mean.measured, overall=False)
