"""A regression's curve over its trials, on the scale of the outcome's column."""

from collections.abc import Callable, Iterator, Mapping, Sequence

import numpy as np
import polars as pl

from matchlift.analysis.design.observed import t_quantile
from matchlift.analysis.design.predictors import Predictors
from matchlift.analysis.design.regression import Array, Regression
from matchlift.data.formula import Coding
from matchlift.data.results.beyond_means import FittedRow
from matchlift.data.trials import outcome_column, variable_column

CURVE_POINTS, BINS, MOST_LINES = 25, 10, 6
# The functions of an outcome that a figure undoes, each with its inverse.
_INVERSES: Mapping[str, Callable[[Array], Array]] = {
    "log": np.exp,
    "log2": np.exp2,
    "log10": lambda y: 10.0**y,
    "log1p": np.expm1,
}


def curves(
    predictors: Predictors, rows: pl.DataFrame, fit: Regression, coding: Coding
) -> Iterator[FittedRow]:
    """One model's, along the first predictor that is a measure, with a line for each level of those
    that are not. Any other measure is held at its median."""
    values, variables = predictors.values(rows), predictors.formula.predictors
    measures = [
        name for name in variables if values[name].dtype.is_float() and values[name].n_unique() > 2
    ]
    if not measures:
        return
    source = variables[measures[0]].columns
    along = [name for name in measures if variables[name].columns == source]
    # Where the column stands in no term as it is, the trials have it all the same.
    label = source[0] if len(source) == 1 else along[0]
    x = rows.get_column(variable_column(label), default=None)
    if x is None or not x.dtype.is_float():
        label, x = along[0], values[along[0]]
    data = values.with_columns(
        pl.col(name for name in measures if name not in along).median(),
        **{"~x": x, "~y": rows[outcome_column(predictors.outcome)]},
    ).sort("~x")
    kinds = [name for name in variables if name not in measures]
    lines = data.partition_by(kinds) if kinds else [data]
    lines = sorted(lines, key=len, reverse=True)[:MOST_LINES]
    undo = _INVERSES.get(predictors.formula.outcome.function, np.asarray)
    keys = {"group": predictors.design.group, "outcome": predictors.outcome, "predictor": label}
    for line in sorted(lines, key=lambda line: [line[k].to_physical()[0] for k in kinds]):
        keys |= {"model": rows["model"][0], "line": _line_name(line.row(0, named=True), kinds)}
        steps = np.linspace(line["~x"][0], line["~x"][-1], CURVE_POINTS)
        grid = line[np.unique(np.searchsorted(line["~x"], steps))].unique("~x", maintain_order=True)
        contrasts = coding.matrix(grid)
        errors, centre = fit.errors(contrasts), contrasts @ fit.coefficients
        half = np.linalg.norm(errors.influence, axis=1) * [t_quantile(df) for df in errors.df]
        fitted, lower, upper = (undo(fit.family.mean(centre + side * half)) for side in (0, -1, 1))
        curve = {"x": grid["~x"], "fitted": fitted, "lower": lower, "upper": upper}
        yield from FittedRow.from_frame(pl.DataFrame(curve), **keys)
        place = (pl.col("~x").rank("min") - 1) * BINS // pl.len()
        bins = line.group_by(place.alias("~bin"), maintain_order=True).agg(
            x=pl.col("~x").mean(), observed=pl.col("~y").mean(), n_trials=pl.len()
        )
        bins = bins.drop("~bin").with_columns(observed=undo(bins["observed"].to_numpy()))
        yield from FittedRow.from_frame(bins, **keys)


def _line_name(setting: Mapping[str, object], kinds: Sequence[str]) -> str:
    values = (setting[name] for name in kinds)
    texts = (f"{value:g}" if isinstance(value, float) else value for value in values)
    return ",".join(f"{name}={text}" for name, text in zip(kinds, texts, strict=True))
