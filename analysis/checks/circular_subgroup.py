"""`circular-subgroup`: subgroups were made from one cell's own results.

Items that did badly there by luck do better in any other cell, so each subgroup shows an effect
where there is none (regression to the mean).
"""

import math
from collections.abc import Iterator
from itertools import pairwise

import numpy as np
import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_FACTOR, NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.questions.properties import Subgroups
from matchlift.data.findings import Finding, FindingKind

CIRCULAR = FindingKind(
    "circular-subgroup",
    "withhold",
    "{column} follows {outcome} in {cell:cell} exactly, and not in the other cells.",
    "Items that are sorted by a result move back towards the mean on any second try, which looks "
    "like an effect in each subgroup.",
    remedy="Define the subgroups from something else, such as a separate run.",
)


def check(context: Context) -> Verdict:
    """Withhold subgroups that one cell's results sort without an exception, and others' do not."""
    if not context.varied:
        return NEEDS_FACTOR
    if not context.outcomes:
        return NEEDS_REPLIES
    if not (asked := context.subgroups):
        return skipped("Needs subgroups of items: give --subgroup COL.")
    findings = [
        finding
        for subgroups in asked
        for outcome in context.outcomes
        for finding in _findings(context, context.design.panel(outcome), subgroups)
    ]
    return Verdict("Each subgroup's items were compared with the others' in every cell.", findings)


def _findings(context: Context, panel: Panel, subgroups: Subgroups) -> Iterator[Finding]:
    places = subgroups.places.filter(group=context.group)
    levels = {model: _levels(panel, places.filter(model=model)) for model in panel.columns_of}
    # Items may have been sorted by each model's result, or by the mean of them all.
    parties = [[model] for model in levels]
    if len(levels) > 1 and len({numbers.tobytes() for numbers in levels.values()}) == 1:
        parties.append(list(levels))
    for key in panel.keys:
        sorted_by_it, strays = [], 0
        for models in parties:
            values = _by_cell(panel, models)
            if key not in values or not _is_sorted(values.pop(key), levels[models[0]]):
                continue
            elsewhere = [_strays(other, levels[models[0]]) for other in values.values()]
            if any(elsewhere):
                sorted_by_it.append(models)
                strays += max(elsewhere)
        # Were the subgroups real, each exception would as likely have fallen in this cell.
        tries = math.comb(len(parties), len(sorted_by_it)) * len(panel.keys) * context.groups
        if strays * math.log(2) > math.log(tries / (CHANCE / 2)):
            for model in sorted({model for models in sorted_by_it for model in models}):
                yield CIRCULAR(
                    outcome=panel.outcome,
                    model=model,
                    cells=[key[0]],
                    keys={"column": subgroups.name},
                    cell=key[0],
                )


def _levels(panel: Panel, places: pl.DataFrame) -> Array:
    """The number of each item's subgroup, NaN where it has none."""
    numbers = places["level"].rank("dense").cast(pl.Float64)
    return panel.items.replace_strict(
        places["item"], numbers, default=None, return_dtype=pl.Float64
    ).to_numpy()


def _by_cell(panel: Panel, models: list[str]) -> dict[tuple[str, str], Array]:
    """The items' mean over these models, in each cell that they all have."""
    return {
        key: panel.recorded[:, [panel.column[model, key] for model in models]].mean(axis=1).round(9)
        for key in panel.keys
        if all((model, key) in panel.column for model in models)
    }


def _in_order(values: Array, levels: Array) -> list[Array]:
    """Each subgroup's sorted values, the subgroup with the lowest mean first."""
    known = ~np.isnan(values + levels)
    parts = (np.sort(values[known & (levels == level)]) for level in np.unique(levels[known]))
    return sorted(parts, key=np.mean)


def _is_sorted(values: Array, levels: Array) -> bool:
    """Whether no two subgroups overlap. A cut may split a tie, unless that is a whole subgroup."""
    pairs = list(pairwise(_in_order(values, levels)))
    return bool(pairs) and all(
        low[-1] < high[0] or (low[-1] == high[0] and np.ptp(low) and np.ptp(high))
        for low, high in pairs
    )


def _strays(values: Array, levels: Array) -> int:
    """The fewest items that stand on the wrong side of a cut between neighbouring subgroups."""
    strays = 0
    for low, high in pairwise(_in_order(values, levels)):
        cuts = np.concatenate([[-np.inf], low, high])
        above = len(low) - np.searchsorted(low, cuts, side="right")
        strays += int((above + np.searchsorted(high, cuts, side="right")).min())
    return strays
