"""Whether an effect differs by something about the item."""

from collections.abc import Iterator, Mapping
from itertools import pairwise, product
from typing import Any, cast

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.analysis.trails.identity import spec_of
from matchlift.analysis.trails.jackknife import (
    Indices,
    Jackknifed,
    average,
    combine,
    totals,
    weighted_mean,
)
from matchlift.analysis.trails.pairs import Layout, Pairs, Term, decisions, terms
from matchlift.analysis.trails.tags import named_column
from matchlift.data.errors import InputError, listing
from matchlift.data.findings import Finding, Severity
from matchlift.data.results import Part, table
from matchlift.data.results.trail_tables import ATTRIBUTES, TRAILS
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


def by_attribute(layout: Layout, group: str, attributes: Mapping[str, pl.Series]) -> Part:
    """Each term's effect among the items of each level, and its difference from the first's."""
    trials = layout.trials
    rows, findings = [], []
    for name, source in attributes.items():
        values = source.gather(trials.frame["row"])
        levels = cast(pl.Enum, source.dtype).categories.to_list()
        index = values.to_physical().cast(pl.Int64).fill_null(-1).to_numpy().astype(np.intp)
        found = [
            {"group": group, "outcome": outcome, "attribute": name, "term": term.name, **row}
            for outcome, term in product(decisions(trials.study), terms(trials))
            for row in _of_term(layout, outcome, term, index, levels)
        ]
        rows += found
        if not any(row["against"] and "estimate" in row for row in found):
            findings.append(_nothing_to_compare(trials, name, values, group))
    return Part({"attributes": table(rows, ATTRIBUTES)}, tuple(findings))


def _of_term(
    layout: Layout, outcome: str, term: Term, index: Indices, levels: list[str]
) -> Iterator[dict[str, Any]]:
    shown: dict[tuple[str, str], list[_Found]] = {}
    for model, pairs in layout.pairs(outcome, term):
        effects = [_effect(layout, pairs, index[pairs.rows] == k) for k in range(len(levels))]
        own = {(level, ""): found for level, found in zip(levels, effects, strict=True)}
        for level, found in zip(levels[1:], effects[1:], strict=True):
            own[level, levels[0]] = _difference(found, effects[0])
        for key, found in own.items():
            shown.setdefault(key, []).append(found)
            yield _row(model, key, [found])
    if len(layout.models) < 2:
        return
    # Only models that have a difference, so that the levels' means are of the same models.
    compared = [[part is not None for part, _ in v] for (_, against), v in shown.items() if against]
    counts = [any(levels) for levels in zip(*compared, strict=True)]
    for key, everyone in shown.items():
        kept = [f for f, ok in zip(everyone, counts, strict=False) if ok and f[0] is not None]
        if kept:
            yield _row(ALL_MODELS, key, kept)


def _effect(layout: Layout, pairs: Pairs, among: NDArray[np.bool_]) -> _Found:
    sample = pairs.sample
    contrast = totals(pairs.item, sample.weight * sample.outcome * (2 * pairs.treated - 1))
    first = np.unique(pairs.item, return_index=True)[1]
    kept = among[first]
    cluster = sample.cluster[first[kept]]
    mean = weighted_mean(
        contrast[kept], np.ones(len(cluster)), cluster, sample.n_clusters, sample.scale
    )
    return mean, layout.item[pairs.rows[first[kept]]]


def _difference(level: _Found, control: _Found) -> _Found:
    items = np.concatenate([level[1], control[1]])
    if level[0] is None or control[0] is None:
        return None, items
    return combine([level[0], control[0]], [1, -1]), items


def _row(model: str, key: tuple[str, str], found: list[_Found]) -> dict[str, Any]:
    parts = [part for part, _ in found if part is not None]
    return {
        "model": model,
        "level": key[0],
        "against": key[1],
        "n_items": len(np.unique(np.concatenate([items for _, items in found]))),
        "n_models": len(parts),
        **(average(parts).summary() if parts else {}),
    }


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
