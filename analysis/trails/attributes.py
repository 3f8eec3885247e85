"""Whether an effect differs by something about the item."""

from collections.abc import Iterator, Mapping
from functools import partial
from itertools import pairwise
from typing import cast

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Effect, effects, item_values
from matchlift.analysis.trails.jackknife import (
    Indices,
    Jackknifed,
    average,
    columns,
    combine,
    weighted_mean,
)
from matchlift.analysis.trails.pairs import typical_difference
from matchlift.analysis.trails.texts import decisions, named_column, spec_of
from matchlift.data.errors import InputError, listing
from matchlift.data.findings import Finding, Severity
from matchlift.data.results import Part
from matchlift.data.results.trails import TRAILS, AttributeRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.study.trails import Attribute
from matchlift.data.trials import Trials
from matchlift.data.values import MISSING, blank_out, labels, natural_key, parse_numbers

MOST_LEVELS = 20
# "none" may well be a level.
_MISSING = sorted(MISSING - {"none"})

# An estimate, if there are clusters enough for one, and the items behind it.
type _Found = tuple[Jackknifed | None, Indices]


def attribute_levels(trials: Trials, name: str, rule: Attribute) -> pl.Series:
    """Each row of the source's level of the attribute, as an Enum whose first is the control."""
    key = f"trails.attributes.{name}"
    column = named_column(trials.table, rule.column, f"{key}.column")
    text = labels(trials.table[column].gather(trials.frame["row"]))
    text = blank_out(text, text.str.to_lowercase().is_in(_MISSING))
    values, levels = (_ranges if rule.cuts else _names)(trials, text, rule, key)
    if rule.control is not None:
        if rule.control not in levels:
            raise InputError(
                f'{key}.control is "{rule.control}", but its levels are: {listing(levels)}. '
                "Name one of those."
            )
        levels = [rule.control, *(level for level in levels if level != rule.control)]
    spread = _one_for_each_item(trials, values, key).cast(pl.Enum(levels))
    return spread.clear(len(trials.table)).scatter(trials.frame["row"], spread)


def by_attribute(design: Design, attributes: Mapping[str, pl.Series]) -> Part:
    """Each term's effect among the items of each level, and its difference from the first's."""
    trials, group = design.trials, design.group
    rows, findings = [], []
    for name, source in attributes.items():
        values = source.gather(trials.frame["row"])
        levels = cast(pl.Enum, source.dtype).categories.to_list()
        places = trials.frame.select("model", "item")
        found: list[AttributeRow] = []
        for outcome in decisions(trials.study):
            panels = {
                level: design.panel(outcome).among(places.filter(values == level))
                for level in levels
            }
            about = partial(AttributeRow, group=group, outcome=outcome, attribute=name)
            for term in design.terms:
                if term.kind in ("main", "named"):
                    found += (
                        _row(partial(about, term=term.name), *each)
                        for each in _of_term(design, outcome, term.name, panels)
                    )
        rows += found
        if not any(row.against and row.estimate is not None for row in found):
            findings.append(_nothing_to_compare(trials, name, values, group))
    return Part(rows=rows, findings=tuple(findings))


def _of_term(
    design: Design, outcome: str, term: str, panels: Mapping[str, Panel]
) -> Iterator[tuple[str, tuple[str, str], list[_Found]]]:
    shown: dict[tuple[str, str], list[_Found]] = {}
    scale = typical_difference(design.trials, outcome)
    within = {level: effects(panel, term) for level, panel in panels.items()}
    first, *others = panels
    for model in design.effects(outcome, term):
        own = {
            (level, ""): _effect(panel, within[level].get(model), scale)
            for level, panel in panels.items()
        }
        for level in others:
            own[level, first] = _difference(own[level, ""], own[first, ""])
        for key, found in own.items():
            shown.setdefault(key, []).append(found)
            yield model, key, [found]
    if len(design.models) < 2:
        return
    # Only models that have a difference, so that the levels' means are of the same models.
    compared = [[part is not None for part, _ in v] for (_, against), v in shown.items() if against]
    counts = [any(levels) for levels in zip(*compared, strict=True)]
    for key, everyone in shown.items():
        kept = [f for f, ok in zip(everyone, counts, strict=False) if ok and f[0] is not None]
        if kept:
            yield ALL_MODELS, key, kept


def _effect(panel: Panel, effect: Effect | None, scale: float) -> _Found:
    if effect is None:
        return None, np.zeros(0, np.intp)
    values = item_values(panel, effect.quantity)
    items = np.flatnonzero(~np.isnan(values))
    ones, cluster = np.ones(len(items)), panel.cluster[items]
    return weighted_mean(values[items], ones, cluster, len(panel.clusters), scale), items


def _difference(level: _Found, control: _Found) -> _Found:
    items = np.concatenate([level[1], control[1]])
    if level[0] is None or control[0] is None:
        return None, items
    return combine([level[0], control[0]], [1, -1]), items


def _row(
    row: partial[AttributeRow], model: str, key: tuple[str, str], found: list[_Found]
) -> AttributeRow:
    parts = [part for part, _ in found if part is not None]
    return row(
        model=model,
        level=key[0],
        against=key[1],
        n_items=len(np.unique(np.concatenate([items for _, items in found]))),
        n_models=len(parts),
        **columns(average(parts) if parts else None),
    )


def _ranges(
    trials: Trials, text: pl.Series, rule: Attribute, key: str
) -> tuple[pl.Series, list[str]]:
    numbers = parse_numbers(text, trials.study.data.decimal)
    unread = text.filter(text.is_not_null() & numbers.is_null()).unique(maintain_order=True)
    if len(unread):
        raise InputError(
            f'{key} has cuts, but column "{rule.column}" holds text: {listing(unread)}. '
            "Correct those values, or remove the cuts."
        )
    between = [f"{low:g} to under {high:g}" for low, high in pairwise(rule.cuts)]
    levels = [f"under {rule.cuts[0]:g}", *between, f"{rule.cuts[-1]:g} or more"]
    index = np.searchsorted(rule.cuts, numbers.fill_null(0).to_numpy(), side="right")
    return blank_out(pl.Series(levels).gather(index), numbers.is_null()), levels


def _names(
    trials: Trials, text: pl.Series, rule: Attribute, key: str
) -> tuple[pl.Series, list[str]]:
    text = text.replace(rule.aliases) if rule.aliases else text
    if rule.is_model:
        # A model may run under the very name that an alias replaces.
        model, author = trials.frame["model"], text.str.to_lowercase()
        own = author == model.str.to_lowercase()
        own |= author == model.replace(rule.aliases).str.to_lowercase()
        return own.replace_strict({True: "own", False: "other"}, default=None), ["other", "own"]
    levels = text.drop_nulls().unique().sort()
    if len(levels) > MOST_LEVELS:
        raise InputError(
            f'{key}: column "{rule.column}" has {len(levels):,} values, and an attribute can have '
            f"{MOST_LEVELS}. Divide numbers with cuts = [50, 80], or merge names with aliases."
        )
    twins = levels.filter(levels.str.to_lowercase().is_duplicated())
    if len(twins):
        raise InputError(
            f'{key}: column "{rule.column}" has values that differ only by case: '
            f"{listing(twins)}. Spell them alike, or merge them with aliases."
        )
    return text, sorted(levels, key=natural_key)


def _one_for_each_item(trials: Trials, values: pl.Series, key: str) -> pl.Series:
    """The item's value on all its rows, so that it need be given on one only."""
    unit = ("group", "model", "item")
    frame = trials.frame.select(*unit, value=values.cast(pl.String))
    mixed = frame.drop_nulls().unique().group_by(unit).agg(pl.col("value").sort())
    mixed = mixed.filter(pl.col("value").list.len() > 1).sort(unit)
    if len(mixed):
        _, model, item, seen = mixed.row(0)
        raise InputError(
            f"{key} must have one value for each model and item, and has several for "
            f"{len(mixed):,} of them, such as {model} on {item}: {listing(seen)}. "
            "What varies within an item is a factor or an outcome."
        )
    return frame.select(pl.col("value").max().over(unit)).to_series()


def _nothing_to_compare(trials: Trials, name: str, values: pl.Series, group: str) -> Finding:
    seen = values.drop_nulls().unique().sort().to_list()
    severity: Severity = "warning"
    if not trials.levels:
        cause = "the study has no factor, and so no effect. Name one"
    elif spec_of(trials.study).attributes[name].is_model and seen == ["other"]:
        severity = "note"
        cause = "it names none of the study's models. If it spells one differently, give aliases"
    elif spec_of(trials.study).attributes[name].is_model and seen == ["own"]:
        severity, cause = "note", "every item is the replying model's own"
    else:
        cause = (
            "no model has paired trials from two items or clusters at each of two levels (levels "
            f"seen: {listing(seen) or 'none'}). Check the column"
        )
    message = f'Effects cannot be compared by "{name}": {cause}.'
    return Finding("attribute", severity, message, outcome=TRAILS, group=group)
