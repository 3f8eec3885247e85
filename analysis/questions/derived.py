"""An outcome in another form, such as its logarithm, put to the same design and estimator."""

from collections.abc import Iterator, Sequence

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.estimates.fit import Evidence, Posterior, fit
from matchlift.analysis.estimates.means import levels, mean_evidence
from matchlift.analysis.questions.answers import Columns, columns, quantities
from matchlift.data.study import ALL_MODELS, Outcome

RATE = Outcome(kind="numeric", bounds=(0, 1))


class Counted(Columns):
    model: str
    n_models: int


def recoded(design: Design, outcome: str, value: pl.Expr, spec: Outcome = RATE) -> Design:
    """The design of the same trials, with `value` in the place of the outcome."""
    trials = design.trials
    return Design(
        trials.with_value(trials.frame, outcome, value.cast(pl.Float64), spec), design.group
    )


def term_evidence(design: Design, outcome: str, term: str) -> Evidence | None:
    """None if no model has the term."""
    found = quantities(design.effects(outcome, term))
    return Evidence.of(design.panel(outcome), found) if found else None


def effect_evidence(design: Design, outcome: str) -> dict[str, Evidence]:
    """By term. An outcome with one value and no bounds gives none."""
    terms = design.terms_of(outcome) if design.panel(outcome).has_range else ()
    return {t.name: found for t in terms if (found := term_evidence(design, outcome, t.name))}


def effect_columns(posterior: Posterior) -> Iterator[Counted]:
    """For each model and for `(all)`."""
    for model, measured in posterior.evidence.measured.items():
        yield _counted(posterior.evidence, model, columns(measured, posterior[model]))


def cell_columns(design: Design, outcome: str) -> Iterator[tuple[str, Counted]]:
    """Each cell's unpooled mean, for each model and for `(all)`."""
    cells = mean_evidence(design.panel(outcome))
    posteriors: Sequence[Posterior] = fit(list(cells.values()), design.trials.study).posteriors
    for (cell, _), posterior in zip(cells, posteriors, strict=True):
        for model, found in levels(posterior).items():
            measured = posterior.evidence.measured[model]
            yield cell, _counted(posterior.evidence, model, columns(measured, found))


def _counted(evidence: Evidence, model: str, found: Columns) -> Counted:
    n_models = len(evidence.members) if model == ALL_MODELS else 1
    return {**found, "model": model, "n_models": n_models}
