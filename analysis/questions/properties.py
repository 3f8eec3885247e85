"""Properties of items and of models, read from the source's columns."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np
import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.study import Subgroup, unlogged
from matchlift.data.trials import Trials
from matchlift.data.trials.columns import find_column, match_column
from matchlift.data.values import MISSING, blank_out, labels, natural_key, parse_numbers

MOST_LEVELS = 100
# "none" may well be a level.
_MISSING = sorted(MISSING - {"none"})


@dataclass(frozen=True)
class Subgroups:
    """`places` has group, model, item and level. The first of `levels` is the reference."""

    name: str
    levels: list[str]
    places: pl.DataFrame
    rule: Subgroup


@dataclass(frozen=True)
class Trait:
    """The value of each model that has one, and of a numeric trait also the number."""

    name: str
    values: dict[str, str]
    numbers: dict[str, float]
    log: bool


def read_subgroups(trials: Trials) -> list[Subgroups]:
    return [_subgroups(trials, name, rule) for name, rule in (trials.study.subgroup or {}).items()]


def read_traits(trials: Trials) -> list[Trait]:
    return [_trait(trials, name) for name in dict.fromkeys(trials.study.trait or ())]


def _column(trials: Trials, name: str, key: str) -> pl.Series:
    """Each trial's label, null where it has none."""
    try:
        column = find_column(trials.table.columns, name, key)
    except InputError as error:
        raise InputError(f"In the trials, {error}") from None
    text = labels(trials.table[column].gather(trials.frame["row"]))
    return blank_out(text, text.str.to_lowercase().is_in(_MISSING))


def _subgroups(trials: Trials, name: str, rule: Subgroup) -> Subgroups:
    declared = rule != Subgroup()
    key = f"subgroup.{name}" if declared else f"--subgroup {name}"
    text = _column(trials, rule.column or name, f"{key}.column" if declared else "--subgroup")
    values, levels = (_ranges if rule.cuts else _names)(trials, text, rule, key)
    if rule.control is not None:
        if rule.control not in levels:
            raise InputError(
                f'{key}.control is "{rule.control}", but its levels are: {listing(levels)}. '
                "Name one of those."
            )
        levels = [rule.control, *(level for level in levels if level != rule.control)]
    places = _one_for_each_item(trials, values, key)
    within_models = places.group_by("group", "model").agg(pl.col("level").n_unique())["level"]
    if not declared and not (within_models > 1).any():
        raise InputError(
            f"{key} needs two kinds of item for one model, and no model has more than one (values "
            f"seen: {listing(levels) or 'none'}). For a property of the models give "
            f"--trait {name}; otherwise check --where and --by."
        )
    return Subgroups(name, levels, places, rule)


def _ranges(
    trials: Trials, text: pl.Series, rule: Subgroup, key: str
) -> tuple[pl.Series, list[str]]:
    numbers = parse_numbers(text, trials.study.data.decimal)
    unread = text.filter(text.is_not_null() & numbers.is_null()).unique(maintain_order=True)
    if len(unread):
        raise InputError(
            f'{key} has cuts, but column "{text.name}" holds text: {listing(unread)}. '
            "Correct those values, or remove the cuts."
        )
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(rule.cuts)]
    levels = [f"under {rule.cuts[0]:g}", *between, f"{rule.cuts[-1]:g} or more"]
    index = np.searchsorted(rule.cuts, numbers.fill_null(0).to_numpy(), side="right")
    return blank_out(pl.Series(levels).gather(index), numbers.is_null()), levels


def _names(
    trials: Trials, text: pl.Series, rule: Subgroup, key: str
) -> tuple[pl.Series, list[str]]:
    text = text.replace(rule.aliases) if rule.aliases else text
    if rule.is_model:
        # A model may run under the very name that an alias replaces.
        model, author = trials.frame["model"], text.str.to_lowercase()
        is_own = author == model.str.to_lowercase()
        is_own |= author == model.replace(rule.aliases).str.to_lowercase()
        return is_own.replace_strict({True: "own", False: "other"}, default=None), ["other", "own"]
    levels = text.drop_nulls().unique().sort()
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f'{key}: column "{text.name}" has {len(levels):,} values, and there can be '
            f"{MOST_LEVELS} subgroups. Under [subgroup.NAME], divide numbers with "
            "cuts = [50, 80], or merge names with aliases."
        )
    _refuse_twins(levels, text.name, key)
    return text, sorted(levels, key=natural_key)


def _refuse_twins(levels: pl.Series, column: str, key: str) -> None:
    twins = levels.filter(levels.str.to_lowercase().is_duplicated())
    if len(twins):
        raise InputError(
            f'{key}: column "{column}" has values that differ only by case: '
            f"{listing(twins)}. Spell them alike."
        )


def _one_for_each_item(trials: Trials, values: pl.Series, key: str) -> pl.DataFrame:
    """An item's value need be given on one of its rows only."""
    unit = ("group", "model", "item")
    places = trials.frame.select(*unit, level=values.cast(pl.String)).drop_nulls().unique()
    mixed = places.group_by(unit).agg(pl.col("level").sort())
    mixed = mixed.filter(pl.col("level").list.len() > 1).sort(unit)
    if len(mixed):
        _, model, item, seen = mixed.row(0)
        raise InputError(
            f"{key} must have one value for each model and item, and has several for "
            f"{len(mixed):,} of them, such as {model} on {item}: {listing(seen)}. "
            f"What varies within an item is a factor or an outcome. If items are numbered anew in "
            "each subgroup, add the column to --item."
        )
    return places


def _trait(trials: Trials, name: str) -> Trait:
    key = f"--trait {quoted(name)}"
    column, log = (name, False) if match_column(trials.table.columns, name) else unlogged(name)
    # A control that all models share names none, and says nothing of them.
    named = _column(trials, trials.study.columns.model, "the model").is_not_null()
    pairs = trials.frame.select("model", value=_column(trials, column, "--trait")).filter(named)
    pairs = pairs.drop_nulls().unique().sort("model", "value")
    pairs = pairs.with_columns(number=parse_numbers(pairs["value"], trials.study.data.decimal))
    words = pairs.filter(~pl.col("number").is_finite().fill_null(False))["value"].unique().sort()
    if len(words) and (log or pairs["number"].is_not_null().any()):
        raise InputError(
            f"{key} needs numbers{'' if log else ' for all models or for none'}, and these are "
            f"not: {listing(words)}. Write them as numbers, or leave one out with "
            f"--missing {column}={words[0]}."
        )
    _refuse_twins(words, column, key)
    pairs = pairs.unique(["model", "value" if len(words) else "number"], maintain_order=True)
    if len(mixed := pairs.filter(pl.col("model").is_duplicated())):
        model = mixed["model"][0]
        raise InputError(
            f"{key} must have one value for each model, and {model} has several: "
            f"{listing(mixed.filter(model=model)['value'])}. For a property of the items give "
            f"--subgroup {column}, and for what was varied --factor or --trend."
        )
    if pairs["value" if len(words) else "number"].n_unique() < 2:
        raise InputError(
            f"{key} needs models with two different values, and there is only: "
            f"{listing(pairs['value'].unique()) or 'none'}. Add models, or check --where."
        )
    groups = trials.frame.select("group", "model").unique().join(pairs, on="model")
    if groups.n_unique(["group", "value"]) == groups["group"].n_unique():
        raise InputError(
            f"{key} needs two different values in one group, and each group of --by has only one. "
            "Leave out --by, or give it another column."
        )
    numbers = {} if len(words) else dict(pairs["model", "number"].rows())
    if log and (low := [model for model, number in numbers.items() if number <= 0]):
        raise InputError(
            f"{key} needs values above zero, which {listing(low)} lacks. Use --trait {column}, or "
            "leave those models out with --where."
        )
    return Trait(name, dict(pairs["model", "value"].rows()), numbers, log)
