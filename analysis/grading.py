"""A grader against its labels: effects with and without the correction, and agreement by cell."""

from collections.abc import Iterator, Mapping
from dataclasses import replace

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.design.shares import shares
from matchlift.analysis.estimates.fit import fit
from matchlift.analysis.estimates.means import mean_evidence
from matchlift.analysis.questions.derived import term_evidence
from matchlift.data.results import Part
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.grading import GradingRow, Measure
from matchlift.data.study import Outcome
from matchlift.data.trials import label_column, outcome_column


def grading(design: Design, estimates: Part) -> Part:
    """grading.csv, for every outcome that has labels."""
    effects = estimates.rows_of(EffectRow)
    rows = [
        replace(row, group=own.group)
        for own in design.groups
        for outcome in design.trials.labelled
        for row in (*_terms(own, outcome, effects), *_cells(own, outcome))
    ]
    return Part(rows=rows)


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
    evidence = term_evidence(design, outcome, term)
    return evidence.measured if evidence else {}


def _labelled(design: Design, outcome: str, value: pl.Expr, spec: Outcome) -> Design:
    frame = design.trials.frame.drop_nulls([outcome_column(outcome), label_column(outcome)])
    return Design(design.trials.with_value(frame, outcome, value, spec))


def _terms(design: Design, outcome: str, effects: list[EffectRow]) -> Iterator[GradingRow]:
    trials = design.trials
    graded = Design(replace(trials, frame=trials.frame.drop(label_column(outcome))))
    spec = trials.study.outcomes[outcome]
    others: dict[Measure, Design] = {
        "labels-only": _labelled(design, outcome, pl.col(label_column(outcome)), spec),
        "bias": biases(design, outcome),
    }
    found = {
        t.name: e for t in design.terms_of(outcome) if (e := term_evidence(graded, outcome, t.name))
    }
    fitted = fit(list(found.values()), trials.study)
    for term, posterior in zip(found, fitted.posteriors, strict=True):
        for model, one in posterior.evidence.measured.items():
            row, pooled = _row(outcome, model, "uncorrected", one, term), posterior[model]
            if fitted.passed:
                row = replace(row, estimate=pooled.estimate, lower=pooled.lower, upper=pooled.upper)
            yield row
        for measure, other in others.items():
            for model, one in unpooled(other, outcome, term).items():
                yield _row(outcome, model, measure, one, term)
    for each in effects:
        if (each.group, each.outcome) == (design.group, outcome):
            same = {
                name: getattr(each, name) for name in GradingRow.columns() if hasattr(each, name)
            }
            yield GradingRow(measure="corrected", **same)


def _cells(design: Design, outcome: str) -> Iterator[GradingRow]:
    wrong = _errors(design, outcome)
    frame = wrong.trials.frame
    items = frame.group_by("model", "cell").agg(pl.col("item").n_unique())
    counts = {(model, cell): n for model, cell, n in items.iter_rows()}
    agreed = pl.col(outcome_column(outcome)).abs() < 1e-9
    for (model, cell), share in shares(frame, ["model", "cell"], agreed).items():
        lower, upper = share.interval()
        yield GradingRow(
            outcome=outcome,
            model=model,
            cell=cell,
            measure="agreement",
            estimate=share.share,
            lower=lower,
            upper=upper,
            observed=share.share,
            observed_lower=lower,
            observed_upper=upper,
            n_items=counts[model, cell],
        )
    for (cell, _), evidence in mean_evidence(wrong.panel(outcome)).items():
        for model, one in evidence.each.items():
            yield replace(_row(outcome, model, "error", one), cell=cell)


def _row(outcome: str, model: str, measure: Measure, one: Measured, term: str = "") -> GradingRow:
    lower, upper = one.interval
    return GradingRow(
        outcome=outcome,
        model=model,
        term=term,
        measure=measure,
        estimate=one.estimate,
        lower=lower,
        upper=upper,
        observed=one.estimate,
        observed_lower=lower,
        observed_upper=upper,
        n_items=one.n_items,
    )
