"""What a formula's predictors do to its coefficients: gaps, codes, lost replies and timing."""

from collections.abc import Iterator
from dataclasses import replace

import polars as pl

from matchlift.analysis.checks import special_value
from matchlift.analysis.design.predictors import Predictors
from matchlift.analysis.questions.losses import LOST, uneven_loss
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.formula import Coding
from matchlift.data.results.beyond_means import CoefficientRow
from matchlift.data.trials import invalid_column, outcome_column, variable_column
from matchlift.data.trials.columns import match_column
from matchlift.data.values import labels

# A predictor with more numbers than this is a measure, and no set of conditions.
MOST_CONDITIONS = 10
_TABLES = (CoefficientRow.TABLE,)

CODE = replace(
    special_value.CODE_IN_INPUT, meaning="It is a predictor in --formula.", tables=_TABLES
)
NO_PREDICTOR = FindingKind(
    "no-data",
    "qualify",
    "The regression leaves out {n:#trial} of {total} with no value for {predictors}"
    "{models:?, among them all those of {models}}.",
    remedy="Fill those in, or leave the predictor out of --formula.",
    tables=_TABLES,
)
CHANGED = FindingKind(
    "post-treatment",
    "qualify",
    "{covariate} differs between the conditions of one item, so {factors} may have changed it.",
    "The coefficients then compare trials with the same {covariate}. They are associations, and "
    "not the effect of {factors}.",
    remedy="For that effect, leave {covariate} out of --formula.",
    tables=_TABLES,
)
MAYBE_CHANGED = FindingKind(
    "post-treatment",
    "qualify",
    "The table cannot show whether {covariate} was fixed before {factors} {factors:was/were} set.",
    "If it was measured afterwards, the coefficients are associations and not effects.",
    severity="note",
    tables=_TABLES,
)


def gaps(predictors: Predictors, scored: pl.DataFrame, complete: pl.DataFrame) -> Iterator[Finding]:
    """The trials that were `scored` and lack a predictor."""
    if complete.height < scored.height:
        yield NO_PREDICTOR(
            group=predictors.design.group,
            n=scored.height - complete.height,
            total=scored.height,
            predictors=[
                n for n, column in predictors.columns.items() if scored[column].has_nulls()
            ],
            models=set(scored["model"].unique()) - set(complete["model"].unique()),
        )


def codes(predictors: Predictors, rows: pl.DataFrame) -> Iterator[Finding]:
    """A code for no value, such as -999, that would be fitted as a measure."""
    for name in predictors.formula.columns:
        numbers = rows.get_column(variable_column(name), default=None)
        if numbers is None or not numbers.dtype.is_float():
            continue
        if seen := special_value.usual_codes(numbers):
            hit = numbers.is_in(seen)
            rest = numbers.filter(~hit)
            for model in sorted(rows["model"].filter(hit).unique()):
                yield CODE(
                    group=predictors.design.group,
                    model=model,
                    column=name,
                    codes=seen,
                    n=hit.sum(),
                    low=rest.min(),
                    high=rest.max(),
                )


def losses(predictors: Predictors, frame: pl.DataFrame, coding: Coding) -> Iterator[Finding]:
    """Replies lost unevenly over the levels of a predictor. The review has the factors."""
    design, outcome = predictors.design, predictors.outcome
    table, is_scored = design.trials.table, pl.col(outcome_column(outcome)).is_not_null()
    frame = frame.with_columns(lost=pl.col(invalid_column(outcome)) & ~is_scored)
    if not frame["lost"].any():
        return
    comparisons = len(design.models) * len(predictors.columns)
    for name, variable in predictors.formula.predictors.items():
        values = frame[predictors.columns[name]]
        is_measure = values.dtype.is_float() and values.drop_nulls().n_unique() > MOST_CONDITIONS
        if variable.sql or name in predictors.factors or is_measure:
            continue
        # The trials have no predictors where they failed, and the table has.
        side = f"{name}=" + labels(table[name].gather(frame["row"]))
        sides = frame.with_columns(side=side).drop_nulls("side")
        sides = sides.filter(is_scored.any().over("side"))
        terms = [term for term, names in coding.terms.items() if name in names]
        for (model,), rows in sides.sort("model").group_by("model", maintain_order=True):
            if seen := uneven_loss(rows, comparisons):
                seen |= {"group": design.group, "outcome": outcome, "model": model}
                for term in terms:
                    yield replace(LOST, tables=_TABLES)(term=term, subject="the regression", **seen)


def timing(predictors: Predictors, frame: pl.DataFrame) -> Iterator[Finding]:
    """A covariate is safe if each item has the same values of it in every condition."""
    factors, group = list(predictors.design.trials.levels), predictors.design.group
    covariates = {
        name: predictors.columns[name]
        for name, variable in predictors.formula.predictors.items()
        if not all(match_column(factors, column) for column in variable.columns)
    }
    item, varying = ("model", "item"), []
    paired = frame.select((pl.col("cell").n_unique().over(item) > 1).any()).item()
    for name, column in covariates.items():
        count = pl.col(column).n_unique()
        # A lost trial would pass for a difference.
        whole = frame.filter(pl.col(column).is_not_null().all().over(item))
        whole = whole if whole.height else frame.drop_nulls(column)
        usual = count.over(*item, "cell").max().over(item) if factors else 1
        if whole.select((count.over(item) > usual).any()).item():
            varying.append(name)
    for name in covariates:
        if paired and name in varying:
            yield CHANGED(group=group, covariate=name, factors=factors)
        elif factors and not paired:
            yield MAYBE_CHANGED(group=group, covariate=name, factors=factors)
        elif not factors and name in varying[1:]:
            yield MAYBE_CHANGED(group=group, covariate=name, factors=varying[:1])
