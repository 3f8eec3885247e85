"""A study's comparisons and trends, checked against the trials."""

from collections.abc import Set

from matchlift.data.errors import InputError, quoted
from matchlift.data.questions import doses
from matchlift.data.study import Study, unlogged
from matchlift.data.terms import Levels, cells_of, terms_of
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
