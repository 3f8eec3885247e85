"""A study's comparisons and trends, checked against the trials."""

import re
from collections.abc import Set

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.questions import doses
from matchlift.data.study import Study, unlogged
from matchlift.data.terms import Levels, cells_of, terms_of
from matchlift.data.trials import level_column, outcome_column
from matchlift.data.trials.columns import Rows, match_column
from matchlift.data.values import labels, parse_numbers

# A property of items with more values than this is put in so many bands, of at least so many items.
MOST_LEVELS, BANDS, BAND_ITEMS = 64, 10, 4

BANDED = FindingKind(
    "trend-fit",
    "repair",
    "{column:quoted} is a property of the items with {n} values, so its slope goes through the "
    "means of {bands} bands of about equally many items.",
    "Each band is named for its mean value.",
)


def with_trend_factors(rows: Rows) -> Study:
    """A trend's column is a factor, whose control is by default its lowest level."""
    study, factors = rows.study, dict(rows.study.factors)
    for name, _ in map(unlogged, study.trend or ()):
        if not match_column(list(factors), name):
            names = labels(rows.column(name, "--trend")).drop_nulls().unique().sort().to_list()
            factors[name] = next(iter(doses(name, names, False, study.data.decimal)))
    return study.model_copy(update={"factors": factors})


def in_bands(rows: Rows, factor: str, item: pl.Series) -> pl.Series | None:
    """Each trial's level of a trend along a property of the items, such as their length.

    Where values have too few items to be levels, the items are put in bands of equal size, each
    named for its mean. The slope through the bands' means is that through the items, with nearly
    the same precision (Prais and Aitchison 1954). None for any other factor.
    """
    logs = [
        log for name, log in map(unlogged, rows.study.trend or ()) if match_column([factor], name)
    ]
    if not logs:
        return None
    value = parse_numbers(labels(rows.column(factor, "--trend")), rows.study.data.decimal)
    items = pl.DataFrame({"item": item, "value": value}).unique()
    if (
        value.has_nulls()
        or items["item"].is_duplicated().any()
        or (any(logs) and (value <= 0).any())
    ):
        return None
    sizes, count = items["value"].unique_counts(), min(BANDS, items.height // BAND_ITEMS)
    if count < 2 or not (len(sizes) > MOST_LEVELS or (sizes < 2).any()):
        return None
    x = pl.col("value")
    mean = x.log().mean().exp() if all(logs) else x.mean()
    bands = items.sort("value").with_columns(band=(x.rank("average") - 0.5) * count // items.height)
    bands = bands.select("value", mean.over("band").round_sig_figs(6).alias("mean")).unique("value")
    rows.notice(BANDED(column=factor, n=len(sizes), bands=bands["mean"].n_unique()))
    return labels(value.replace_strict(bands["value"], bands["mean"]))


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


def check_percentages(study: Study, frame: pl.DataFrame) -> None:
    """`50%` in a comparison is 0.5, which is not what a score out of 100 means by it."""
    for name, text in (study.compare or {}).items():
        if not (percent := re.search(r"(?:^|\s)(-?[\d.]+)%(?:\s+v|$)", text)):
            continue
        for outcome in study.outcomes:
            if (frame[outcome_column(outcome)].abs() > 1).any():
                raise InputError(
                    f"the comparison {quoted(name)} has {percent[1]}%, and {quoted(outcome)} is no "
                    "share from 0 to 1. Write the number on the outcome's own scale, without the %."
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
