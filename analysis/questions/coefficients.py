"""`--formula`: a regression for each model, whose coefficients are pooled as any effect is."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from functools import partial

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.fitted import curves
from matchlift.analysis.design.observed import Measured, unseen_move
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.predictors import Predictors
from matchlift.analysis.design.regression import FAMILIES, Regression, check_size
from matchlift.analysis.design.trial_sets import numbered, unlike_items
from matchlift.analysis.estimates.measurement import Asked, Measurement
from matchlift.analysis.questions import covariates
from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.formula import Coding, parse_formula
from matchlift.data.results.beyond_means import CoefficientRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.trials import outcome_column

# A finding that lacks only its group, outcome, model and term.
type Cause = Callable[..., Finding]

_TABLES = (CoefficientRow.TABLE,)

COLLINEAR = FindingKind(
    "collinear",
    "withhold",
    "For {model}, other terms of the formula add up to {term}.",
    "The data cannot say how much of the effect is its own.",
    remedy="Leave out one of the terms that repeat each other.",
    tables=_TABLES,
)
CONSTANT = FindingKind(
    "collinear",
    "withhold",
    "For {model}, {predictor} has one value, so {term} has no estimate.",
    "Each model has a regression of its own.",
    remedy="Leave it out of --formula. For a property of the models, give --trait {predictor}.",
    tables=_TABLES,
)
NO_REFERENCE = FindingKind(
    "collinear",
    "withhold",
    "For {model}, no valid trial has {predictor}={level}, from which {term} is measured.",
    remedy="Measure from a level that it has, with --factor {predictor}=LEVEL.",
    tables=_TABLES,
)
NO_LEVEL = FindingKind(
    "no-data", "qualify", "For {model}, no valid trial has {term}.", severity="note", tables=_TABLES
)
SEPARATED = FindingKind(
    "separation",
    "withhold",
    "For {model}, the formula predicts some trials perfectly, so {term} has no finite estimate.",
    remedy="Merge or leave out the level in which the outcome never varies, or give --family "
    "gaussian for a difference in rates.",
    tables=_TABLES,
)
LONE_CLUSTER = FindingKind(
    "lone-cluster",
    "withhold",
    "For {model}, a single item or cluster decides {term}, so its error cannot be measured.",
    remedy="Merge rare levels, or add items that have them.",
    tables=_TABLES,
)


def ask(design: Design) -> Iterator[Asked]:
    """Each term's coefficient, and each model's fitted curve."""
    if design.trials.study.formula:
        formula = parse_formula(design.trials.study.formula)
        family = _family(Predictors(design, formula))
        for group in design.groups:
            yield from _regressions(Predictors(group, formula), family)


def _family(predictors: Predictors) -> str:
    """The one that was asked for, or else that of the outcome's kind."""
    trials, outcome = predictors.design.trials, predictors.outcome
    if outcome in trials.labelled:
        raise InputError(
            f"--formula cannot correct {quoted(outcome)} by its labels. Regress the labels' own "
            "column, or leave out --label to regress the grades."
        )
    scale, values = trials.scale(outcome), trials.frame[outcome_column(outcome)]
    family = trials.study.family or ("binomial" if scale.is_share else "gaussian")
    most = {"binomial": 1, "poisson": np.inf}.get(family)
    if most and (outside := values.filter(~values.is_between(0, most))).len():
        allowed = "from 0 to 1" if family == "binomial" else "of 0 or more"
        raise InputError(
            f"--family {family} needs values {allowed}, and {quoted(outcome)} has {outside[0]:g}. "
            "Give --family gaussian, or correct the outcome."
        )
    return family


def _regressions(predictors: Predictors, family: str) -> Iterator[Asked]:
    design, outcome = predictors.design, predictors.outcome
    frame, n_clusters = numbered(design.trials)
    scored = frame.drop_nulls(outcome_column(outcome))
    complete = scored.drop_nulls(list(predictors.columns.values()))
    yield from covariates.gaps(predictors, scored, complete)
    if complete.is_empty():
        return
    coding = Coding(predictors.formula, predictors.values(complete))
    timing = list(covariates.timing(predictors, frame))
    yield from timing
    yield from covariates.codes(predictors, complete)
    yield from covariates.losses(predictors, frame, coding)
    if unlike := unlike_items(design.trials, design.group, "the coefficients"):
        yield unlike

    measured: dict[str, dict[str, Measured]] = {term: {} for term in coding.terms}
    withheld: dict[str, dict[str, str]] = {term: {} for term in coding.terms}
    span = float(np.ptp(complete[outcome_column(outcome)].to_numpy()))
    for (model,), rows in complete.sort("model").group_by("model", maintain_order=True):
        check_size(rows.height, len(coding.terms), "--formula", "Give fewer terms, or --by.")
        values = predictors.values(rows)
        matrix, scores = coding.matrix(values), rows[outcome_column(outcome)].to_numpy()
        fit = Regression(matrix, scores, FAMILIES[family], rows["cluster"].to_numpy(), n_clusters)
        for term, value in _coefficients(
            fit, matrix, values, coding, span, rows["item"].n_unique()
        ):
            if isinstance(value, Measured):
                measured[term][model] = value
                continue
            finding = value(group=design.group, outcome=outcome, model=model, term=term)
            yield finding
            if finding.withholds:
                withheld[term][model] = finding.check
        if not any(model in checks for checks in withheld.values()):
            yield from curves(predictors, rows, fit, coding)

    changed = {finding.seen["covariate"] for finding in timing if finding.severity == "warning"}
    for term, names in coding.terms.items():
        if withheld[term] and not measured[term]:
            withheld[term][ALL_MODELS] = next(iter(withheld[term].values()))
        yield Measurement(
            CoefficientRow(
                group=design.group,
                outcome=outcome,
                term=term,
                family=family,
                multiplies="" if coding.is_level(term) else _multiplies(predictors, family),
                post_treatment=not changed.isdisjoint(names),
            ),
            {model: measured[term].get(model) for model in design.models},
            compare=not unlike,
            rank=not unlike,
            terms=predictors.effects_in(term, names),
            columns=partial(_withheld_column, withheld[term]),
        )


def _withheld_column(checks: Mapping[str, str], model: str, _: Sequence[str]) -> dict[str, str]:
    return {"withheld": checks.get(model, "")}


def _multiplies(predictors: Predictors, family: str) -> str:
    logged = "geometric mean" if predictors.formula.outcome.function == "log" else ""
    return {"binomial": "odds", "poisson": "mean"}.get(family, logged)


def _coefficients(
    fit: Regression, matrix: Array, values: pl.DataFrame, coding: Coding, span: float, n_items: int
) -> Iterator[tuple[str, Measured | Cause]]:
    """Each term's coefficient, or the reason that it has none. `span` is the outcome's range."""
    units = np.eye(len(coding.terms))
    identified, finite, errors = fit.identified(units), fit.finite(units), fit.errors(units)
    for at, (term, names) in enumerate(coding.terms.items()):
        if not matrix[:, at].any():
            yield term, _unvaried(values.select(names), coding) or NO_LEVEL
        elif not identified[at]:
            # What does not vary also leaves the intercept, and its partners' terms, unknown.
            own = _unvaried(values.select(names), coding)
            partners = [
                name for both in coding.terms.values() if {*names} < {*both} for name in both
            ]
            yield term, own or _unvaried(values.select(set(partners)), coding) or COLLINEAR
        elif not finite[at]:
            yield term, SEPARATED
        elif errors.lone[at]:
            yield term, LONE_CLUSTER
        elif fit.is_exact:
            # Residuals show nothing of the error, but the sample may lack the items that differ.
            reach, value = span * fit.reach(units[at]), float(fit.coefficients[at])
            value = value if span and abs(value) > 1e-9 * reach else round(value, 9) + 0.0
            unseen = unseen_move(reach, errors.df[at]) ** 2
            influence = np.zeros_like(errors.influence[at])
            yield term, Measured.of(value, influence, errors.df[at], n_items=n_items, unseen=unseen)
        else:
            value, influence = float(fit.coefficients[at]), errors.influence[at]
            yield term, Measured.of(value, influence, errors.df[at], n_items=n_items)


def _unvaried(values: pl.DataFrame, coding: Coding) -> Cause | None:
    """The first of these predictors that has one value, or lacks its reference level."""
    for name in sorted(values.columns):
        levels = coding.levels.get(name)
        if levels and levels[0] not in values[name]:
            return partial(NO_REFERENCE, predictor=name, level=levels[0])
        if not levels and values[name].n_unique() == 1:
            return partial(CONSTANT, predictor=name)
    return None
