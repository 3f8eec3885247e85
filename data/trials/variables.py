"""The columns that a formula or a statistic uses, beside the outcomes."""

from collections.abc import Iterator

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.formula import Variable, parse_formula, quoted_column
from matchlift.data.statistics import Statistic, built_in_statistics
from matchlift.data.study import Columns, Study
from matchlift.data.trials import variable_column
from matchlift.data.trials.columns import Rows, match_column
from matchlift.data.trials.outcomes import as_numbers
from matchlift.data.values import (
    blank_out,
    labels,
    natural_key,
    parse_numbers,
    per_value,
    without_missing,
)

# In place of a model, in a table that has none.
ALL_TRIALS = "all trials"

NO_ITEMS = FindingKind(
    "item-identity",
    "repair",
    "The table has no column item, so the regression takes its rows to be independent.",
    remedy="If some share a question or a person, name that column with --item or --cluster.",
)


def with_formula_roles(rows: Rows) -> Study:
    """A regression needs no column of models, and without one of items each row stands alone."""
    study, default = rows.study, Columns()
    if not study.formula:
        return study
    if match_column(parse_formula(study.formula).columns, study.columns.model):
        raise InputError(
            f"--formula has the column of models, {quoted(study.columns.model)}, but each model "
            "gets a regression of its own, and differences.csv compares them. Leave that term out. "
            "For one regression over all models, give "
            "--column \"everyone='all'\" --model everyone."
        )
    if study.columns.model == default.model and not rows.has(default.model):
        rows.table = rows.table.with_columns(pl.lit(ALL_TRIALS).alias(default.model))
    if study.columns.item == default.item and not rows.has(*default.item):
        if not (study.columns.cluster or study.data.independent):
            rows.notice(NO_ITEMS())
        return study.with_data(independent=True)
    return study


def check_formula_outcome(rows: Rows, valid: pl.Series) -> None:
    """Refuse the logarithm of zero, and its like, before it can pass for an invalid trial."""
    if rows.study.formula and (outcome := parse_formula(rows.study.formula).outcome).sql:
        _worked_out(rows, outcome, valid)


def read_variables(rows: Rows, valid: pl.Series) -> Iterator[pl.Series]:
    """Each as numbers, or as an enum whose first level is the reference. Null where not `valid`."""
    if rows.study.formula:
        formula = parse_formula(rows.study.formula)
        for name, variable in formula.predictors.items():
            if variable.sql or not match_column(list(rows.study.factors), name):
                yield _predictor(rows, variable, valid).alias(variable_column(name))
        # A figure shows log(x) along x.
        plain = {name for name, variable in formula.predictors.items() if not variable.sql}
        for name in (name for name in formula.columns if name not in plain):
            yield _predictor(rows, Variable(name, (name,)), valid).alias(variable_column(name))
    for statistic in built_in_statistics(rows.study):
        yield from _arguments(rows, statistic, valid)


def _predictor(rows: Rows, variable: Variable, valid: pl.Series) -> pl.Series:
    if variable.sql:
        return _worked_out(rows, variable, valid)
    column, purpose = rows.column(variable.name, "--formula"), "a predictor in --formula"
    text = _labels(rows, column, valid)
    levels = text.drop_nulls().unique()
    if variable.function != "C":
        try:
            return as_numbers(rows, column, purpose, valid)
        except InputError as error:
            # Stray text among numbers must not turn a slope into a coefficient for each value.
            numbers = parse_numbers(levels.str.replace_all(",", ""))
            if numbers.is_not_null().sum() > len(levels) / 2:
                raise InputError(f"{error} If it is categorical, write C({column.name}).") from None
    if len(levels) < 2:
        raise InputError(
            f"column {quoted(column.name)} ({purpose}) has no two values to compare. Leave it out."
        )
    return text.cast(pl.Enum(sorted(levels, key=natural_key)))


def _worked_out(rows: Rows, variable: Variable, valid: pl.Series) -> pl.Series:
    values = rows.sql(str(variable.sql), "--formula", valid).cast(pl.Float64)
    if (undefined := ~values.is_finite()).any():
        source = rows.column(variable.columns[0], "--formula")
        remedy = ""
        if variable.function.startswith("log"):
            remedy = (
                f" Only a positive number has a logarithm. Use log1p({source.name}), or for an "
                "outcome that counts, leave out the logarithm and give --family poisson."
            )
        raise InputError(
            f"{quoted(variable.name)} in --formula is undefined in "
            f"{rows.place(undefined, source)}.{remedy} If such a value is a code for no value, "
            f"give --missing {source.name}={source.filter(undefined)[0]}."
        )
    return values


def _arguments(rows: Rows, statistic: Statistic, valid: pl.Series) -> Iterator[pl.Series]:
    """Classes are numbers if all of the statistic's are, and otherwise share one set of levels."""
    purpose = f"in --statistic {statistic.name}"
    columns = []
    for name, holds in statistic.arguments:
        if holds == "length":
            lengths = as_numbers(rows, rows.column(name, purpose), purpose, valid)
            if (lengths < 0).any():
                raise InputError(
                    f"column {quoted(name)} ({purpose}) is a length, and is negative in "
                    f"{rows.place(lengths < 0, lengths)}. Correct those, or give --missing."
                )
            yield lengths.alias(variable_column(name, statistic.name))
        elif holds == "class":
            columns.append(rows.column(name, purpose))
    try:
        classes = [as_numbers(rows, column, purpose, valid) for column in columns]
    except InputError:
        texts = [_labels(rows, column, valid) for column in columns]
        both = rows.one_spelling(pl.concat(texts))
        if not _is_none(texts[-1]).any():
            both = blank_out(both, _is_none(both))
        both = both.cast(pl.Enum(sorted(both.drop_nulls().unique(), key=natural_key)))
        classes = [both.slice(n * len(valid), len(valid)) for n in range(len(texts))]
    if classes[1:]:
        _check_classes(rows, statistic, classes, valid)
    for column, values in zip(columns, classes, strict=True):
        yield values.alias(variable_column(column.name, statistic.name))


def _check_classes(
    rows: Rows, statistic: Statistic, classes: list[pl.Series], valid: pl.Series
) -> None:
    """Two columns that code their classes differently would seem never to agree."""
    first, second = statistic.columns
    predicted, true = (
        {
            f"{value:g}" if isinstance(value, float) else value
            for value in column.drop_nulls().unique()
        }
        for column in classes
    )
    seen = (
        f"--statistic {quoted(statistic.name, 200)}: {quoted(first)} has "
        f"{listing(sorted(predicted))}, and {quoted(second)} has {listing(sorted(true))}."
    )
    if predicted and true and predicted.isdisjoint(true):
        raise InputError(f'{seen} Spell the classes alike, or recode one with --column "NAME=SQL".')
    if statistic.function == "f1" and len(true) == 2 and predicted - true:
        try:
            truths = as_numbers(rows, rows.column(second, "--statistic"), "--statistic", valid)
        except InputError:
            return
        if truths.is_in([0.0, 1.0]).all():
            raise InputError(
                f"{seen} The F1 of a yes or no needs one in both. If a value means no answer, give "
                f'--missing {first}={min(predicted - true)}, or recode it with --column "NAME=SQL".'
            )


def _labels(rows: Rows, column: pl.Series, valid: pl.Series) -> pl.Series:
    """Among words, `none` is a level like any other."""
    text = labels(column)
    is_missing = per_value(text, without_missing).is_null() & ~_is_none(text)
    return rows.one_spelling(blank_out(text, is_missing | ~valid))


def _is_none(text: pl.Series) -> pl.Series:
    return (text.str.to_lowercase() == "none").fill_null(False)


def typed_table(table: pl.DataFrame) -> pl.DataFrame:
    """The table with each column of text that holds only numbers, or only truths, as numbers."""
    from matchlift.data.trials.sql import Expression

    return table.with_columns(
        Expression(quoted_column(name), "--statistic").evaluate(table).alias(name)
        for name in table.select(pl.selectors.string()).columns
    )
