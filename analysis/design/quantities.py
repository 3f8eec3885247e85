"""Each reported quantity as a weighted sum of a panel's columns, on the items it may use."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass

import numpy as np

from matchlift.analysis.design.contrasts import slope_among
from matchlift.analysis.design.panel import Array, Mask, Panel
from matchlift.analysis.design.scores import Key

# Weights on columns, averaged over the items that have every one of those columns. A column of
# weight zero only narrows the items.
type Block = dict[int, float]
# The sum of its blocks.
type Quantity = list[Block]
# One stratum of a term for one model, in as many parts as it has sets of items.
type Parts = list[dict[Key, float]]


@dataclass(frozen=True)
class Effect:
    """One model's effect: the strata of the term that it has, by their number."""

    model: str
    strata: Mapping[int, Parts]
    quantity: Quantity
    is_slope: bool = False

    @property
    def paired(self) -> bool:
        return all(len(parts) == 1 for parts in self.strata.values())

    @property
    def keys(self) -> frozenset[Key]:
        """The cells that it rests on."""
        return frozenset(key for parts in self.strata.values() for part in parts for key in part)


@dataclass(frozen=True)
class Addend:
    """The blocks of a quantity that have the same `items`, and their sum on each of the panel's.

    A quantity is the sum of its addends' means. It has one if it is paired and nothing is missing.
    """

    blocks: Quantity
    items: Mask
    values: Array

    @property
    def mean(self) -> float:
        return float(self.values[self.items].mean())


def effects(panel: Panel, term: str) -> dict[str, Effect]:
    """The term for each model that has any of its strata."""
    is_slope = any(
        candidate.name == term and candidate.kind == "trend" for candidate in panel.terms
    )
    by_model = {}
    for model in panel.columns_of:
        term_strata = panel.strata[term]
        if is_slope:
            has = {key for key in panel.keys if (model, key) in panel.column}
            term_strata = [slope_among(weights, has) for weights in term_strata]
        strata = {
            number: parts
            for number, weights in enumerate(term_strata)
            if weights and (parts := _parts(panel, model, weights))
        }
        if strata:
            blocks = [[_block(panel, {model: 1}, p) for p in parts] for parts in strata.values()]
            by_model[model] = Effect(model, strata, average(blocks), is_slope)
    return by_model


def effect_difference(panel: Panel, first: Effect, second: Effect) -> Quantity:
    """On the strata and items that both models have; empty if there are none."""
    signs = {first.model: 1.0, second.model: -1.0}
    strata = []
    for number, parts in first.strata.items():
        if number not in second.strata:
            continue
        theirs = {key for part in second.strata[number] for key in part}
        if first.is_slope and theirs != {key for part in parts for key in part}:
            # Two slopes are compared over the doses that both models have.
            line = slope_among({key: w for part in parts for key, w in part.items()}, theirs)
            parts = _parts(panel, first.model, line) if line else []
        elif parts != second.strata[number]:
            parts = [{key: weight} for part in parts for key, weight in part.items()]
        blocks = [block for part in parts for block in _across(panel, signs, part)]
        if blocks and all(is_measurable(panel, block) for block in blocks):
            strata.append(blocks)
    return average(strata)


def shared_keys(panel: Panel, models: Sequence[str]) -> list[Key]:
    """The cells, each on its own targets, in which these models have items in common.

    A control that all models share is left out, since it shows nothing of any of them.
    """
    return [
        key
        for key in panel.keys
        if key[1] in ("", key[0])
        and key[0] not in panel.shared
        and all((model, key) in panel.column for model in models)
        and (panel.independent or is_measurable(panel, [panel.column[m, key] for m in models]))
    ]


def overall(panel: Panel, models: Mapping[str, float], cells: Mapping[Key, float]) -> Quantity:
    """Weighted models over weighted cells, each cell on the items that all the models have."""
    return [block for key in cells for block in _across(panel, models, {key: cells[key]})]


def average(quantities: Sequence[Quantity]) -> Quantity:
    return [
        {column: weight / len(quantities) for column, weight in block.items()}
        for quantity in quantities
        for block in quantity
    ]


def side(quantity: Quantity, sign: int) -> Quantity:
    """The treated (1) or control (-1) side of a difference, on the difference's own items."""
    return [{column: max(sign * w, 0) for column, w in block.items()} for block in quantity]


def addends(panel: Panel, quantity: Quantity) -> list[Addend]:
    merged: dict[frozenset[int], Quantity] = {}
    for block in quantity:
        merged.setdefault(frozenset(panel.pattern[column] for column in block), []).append(block)
    sums = []
    for blocks in merged.values():
        weight = weights(panel, blocks)
        columns = np.flatnonzero(weight)
        values = panel.values[:, columns] @ weight[columns]
        sums.append(Addend(blocks, items_of(panel, blocks[0]), values))
    return sums


def item_values(panel: Panel, quantity: Quantity) -> Array:
    """Each item's value of the quantity, NaN where it takes no part. Their mean is the estimate.

    An item that has every cell gives its own contrast. Where cells have items of their own, this is
    the linearised value: the estimate, plus the item's pull on it times the number of items.
    """
    parts = addends(panel, quantity)
    used = np.any([addend.items for addend in parts], axis=0)
    if len(parts) == 1:
        return np.where(used, parts[0].values, np.nan)
    pull = sum(np.where(a.items, a.values - a.mean, 0) / a.items.sum() for a in parts)
    return np.where(used, sum(addend.mean for addend in parts) + pull * used.sum(), np.nan)


def weights(panel: Panel, quantity: Quantity) -> Array:
    """The quantity's weight on each column, whatever the items."""
    total = np.zeros(len(panel.mean))
    for block in quantity:
        for column, weight in block.items():
            total[column] += weight
    return total


def items_of(panel: Panel, columns: Iterable[int]) -> Mask:
    """The items that have every one of these columns."""
    distinct = {panel.pattern[column]: column for column in columns}
    return np.asarray(panel.valid[:, list(distinct.values())].all(axis=1))


def is_whole(panel: Panel, columns: Iterable[int]) -> bool:
    """Whether these columns have the same items, so that pairing them loses none."""
    return len({panel.pattern[column] for column in columns}) == 1


def is_measurable(panel: Panel, columns: Block | list[int]) -> bool:
    return is_whole(panel, columns) or panel.n_clusters(items_of(panel, columns)) >= 2


def _block(panel: Panel, models: Mapping[str, float], cells: Mapping[Key, float]) -> Block:
    return {
        panel.column[model, key]: sign * weight
        for model, sign in models.items()
        for key, weight in cells.items()
    }


def _across(panel: Panel, models: Mapping[str, float], cells: Mapping[Key, float]) -> Quantity:
    """Models are paired on their items. Independent runs have none, so each model stands alone."""
    if not panel.independent:
        return [_block(panel, models, cells)]
    return [_block(panel, {model: sign}, cells) for model, sign in models.items() if sign]


def _parts(panel: Panel, model: str, stratum: Mapping[Key, float]) -> Parts:
    """Cells are paired if the design gave them items in common, valid or not."""
    if any((model, key) not in panel.column for key in stratum):
        return []
    if is_whole(panel, (panel.column[model, key] for key in stratum)):
        return [dict(stratum)]
    parts: Parts = []
    for key, weight in stratum.items():
        for part in parts:
            columns = [panel.column[model, other] for other in (*part, key)]
            if panel.n_clusters(np.asarray(panel.planned[:, columns].all(axis=1))) >= 2:
                part[key] = weight
                break
        else:
            parts.append({key: weight})
    measurable = all(is_measurable(panel, _block(panel, {model: 1}, part)) for part in parts)
    return parts if measurable else []
