"""A grader against its labels: effects with and without the correction, and agreement by cell."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import asdict, replace
from functools import partial

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.estimates.path import answer
from matchlift.analysis.estimates.standing import Standing
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.grading import GradingRow, Measure
from matchlift.data.study import Outcome
from matchlift.data.trials import label_column, outcome_column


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


def _errors(design: Design, outcome: str) -> Design:
    """The labelled trials, with grade minus label as the outcome."""
    error = pl.col(outcome_column(outcome)) - pl.col(label_column(outcome))
    return _labelled(design, outcome, error, _error_spec(design, outcome))


def biases(design: Design, outcome: str) -> Design:
    """All trials, with an outcome whose corrected value is grade minus label.

    The grades of the unlabelled items tell of the errors too: if every label is no, they are them.
    """
    trials, grade = design.trials, pl.col(outcome_column(outcome))
    error = grade - pl.col(label_column(outcome))
    label = trials.study.outcomes[outcome].label
    spec = _error_spec(design, outcome).model_copy(update={"label": label})
    return Design(trials.with_value(trials.frame, outcome, grade, spec, error))


def _error_spec(design: Design, outcome: str) -> Outcome:
    low, high = design.panel(outcome).span
    return Outcome(kind="numeric", bounds=(low - high, high - low) if low < high else None)


def unpooled(design: Design, outcome: str, term: str) -> Mapping[str, Measured]:
    """A term for each model that has it, and for `(all)`."""
    row = GradingRow(outcome=outcome, term=term, measure="uncorrected")
    evidence = Standing(Form(design, outcome).effect(row), (), ()).evidence
    return evidence.measured if evidence else {}


def _labelled(design: Design, outcome: str, value: pl.Expr, spec: Outcome) -> Design:
    frame = design.trials.frame.drop_nulls([outcome_column(outcome), label_column(outcome)])
    return Design(design.trials.with_value(frame, outcome, value, spec))


def _terms(design: Design, outcome: str) -> Iterator[Measurement]:
    trials, spec = design.trials, design.trials.study.outcomes[outcome]
    designs: dict[Measure, Design] = {
        "uncorrected": Design(replace(trials, frame=trials.frame.drop(label_column(outcome)))),
        "labels-only": _labelled(design, outcome, pl.col(label_column(outcome)), spec),
        "bias": biases(design, outcome),
    }
    for measure, own in designs.items():
        for effect in Form(own, outcome).every_effect(partial(GradingRow, measure=measure)):
            yield replace(effect, each=effect.measured, pool=measure == "uncorrected")


def _cells(design: Design, outcome: str) -> Iterator[Measurement]:
    wrong = _errors(design, outcome)
    forms: dict[Measure, Form] = {
        "agreement": Form.recoded(wrong, outcome, pl.col(outcome_column(outcome)).abs() < 1e-9),
        "error": Form(wrong, outcome),
    }
    for measure, form in forms.items():
        for mean in form.every_mean(partial(GradingRow, measure=measure)):
            yield replace(mean, each=mean.measured, overall=False)
