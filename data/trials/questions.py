"""A study's comparisons and trends, checked against the trials."""

from collections.abc import Set

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.questions import doses
from matchlift.data.study import Study, unlogged
from matchlift.data.terms import Levels, cells_of, terms_of
from matchlift.data.trials import level_column
from matchlift.data.trials.columns import Rows, match_column
from matchlift.data.values import labels


def with_trend_factors(rows: Rows) -> Study:
    """A trend's column is a factor, whose control is by default its lowest level."""
    study, factors = rows.study, dict(rows.study.factors)
    for name, _ in map(unlogged, study.trend or ()):
        if not match_column(list(factors), name):
            names = labels(rows.column(name, "--trend")).drop_nulls().unique().sort().to_list()
            factors[name] = next(iter(doses(name, names, False, study.data.decimal)))
    return study.model_copy(update={"factors": factors})


def check_trends(study: Study, levels: Levels, frame: pl.DataFrame) -> None:
    """A slope is within a model, so some model needs two levels, or a control that all share."""
    for term in terms_of(study, levels).values() if not frame["model"].has_nulls() else ():
        if term.kind != "trend":
            continue
        own = frame.group_by("group", "model").agg(n=pl.col(level_column(term.factor)).n_unique())
        if not (own["n"] > 1).any():
            typed = quoted(f"log({term.factor})" if term.log else term.factor)
            raise InputError(
                f"--trend {typed} needs two levels for one model, and each model has only one. For "
                f"a property of the models give --trait {typed}; otherwise check --where and --by."
            )


def check_comparisons(study: Study, levels: Levels, present: Set[str]) -> None:
    """Each cell that a comparison names must have been run."""
    run = [setting.items() for cell, setting in cells_of(levels).items() if cell in present]
    for term in terms_of(study, levels).values():
        for setting in (setting for side in term.sides for setting in side):
            if not any(setting.items() <= cell for cell in run):
                named = ",".join(f"{factor}={level}" for factor, level in setting.items())
                raise InputError(
                    f"the comparison {quoted(term.name)}: no trial has {named}. Compare cells "
                    "that were run, or loosen --where."
                )
