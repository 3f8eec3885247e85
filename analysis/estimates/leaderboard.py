"""The models' overall means: compared in pairs, and on one footing to be ranked.

Where models have different items, a mean is adjusted for how the other models did on its items.
These are the least-squares means of value = item + model, which with the same items are the plain
means (Searle, Speed and Milliken 1980).
"""

from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from matchlift.analysis.design.observed import Measured, combine, measure_values
from matchlift.analysis.design.panel import Array, Mask, Panel
from matchlift.analysis.design.quantities import Quantity, item_values, overall, shared_keys
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.estimates.pairs import pairs_of_models
from matchlift.analysis.estimates.ranks import Lead, unrankable
from matchlift.data.results.estimates import (
    EVERY_CELL,
    MEAN,
    ComparisonRow,
    Estimate,
    LeaderboardRow,
)

# Given the cells that some models share, the weight of each in their overall mean.
type Weighing = Callable[[Sequence[Key]], dict[Key, float]]


def equally(keys: Sequence[Key]) -> dict[Key, float]:
    return {key: 1 / len(keys) for key in keys}


def overall_means(form: Form, weigh: Weighing, outcomes: Sequence[str]) -> Measurement:
    """Each model's on its own cells and items, of which only the pairs are reported."""
    panel, group = form.panel, form.design.group

    def difference(model: str, other: str) -> Quantity:
        return overall(panel, {model: 1, other: -1}, weigh(shared_keys(panel, [model, other])))

    cells = {model: weigh(shared_keys(panel, [model])) for model in panel.columns_of}
    cells = {model: weights for model, weights in cells.items() if weights}
    quantities = {
        model: (overall(panel, {model: 1}, cell_weights), cell_weights)
        for model, cell_weights in cells.items()
    }
    return replace(
        form.measurement(LeaderboardRow(outcome=panel.outcome), _building(cells), level=True),
        overall=False,
        outcomes=outcomes,
        pairs=partial(pairs_of_models, panel, quantities, difference),
        pair_row=ComparisonRow(group=group, outcome=panel.outcome, term=MEAN),
    )


def board(
    form: Form, means: Measurement, models: Collection[str], weigh: Weighing, clear: Sequence[Lead]
) -> Measurement | None:
    """As many of these models as can be put in an order that goes against no clear lead."""
    panel, ranked = form.panel, list(models)
    evidence = {model: int(panel.size[panel.columns_of[model]].sum()) for model in ranked}
    while ranked := _connected(panel, ranked):
        shared = [key for key in shared_keys(panel, ranked[:1]) if _all_have(panel, ranked, key)]
        cells = weigh(shared)
        if not cells or (len(ranked) < 2 and len(models) > 1):
            return None
        plain = form.measurement(means.row, _building(dict.fromkeys(ranked, cells)), level=True)
        by_model = _adjusted(panel, plain.measured, cells)
        doubted = unrankable({m: value.estimate for m, value in by_model.items()}, evidence, clear)
        if doubted is None:
            names = cell_names(panel, cells) if weigh is equally else ""
            row = LeaderboardRow(
                group=means.row.group, outcome=panel.outcome, n_cells=len(cells), cells=names
            )
            return replace(means, row=row, by_model=by_model, compare=False, worst=plain.worst)
        # Where models with few cells narrowed the board, it is they that go and not the others.
        n_cells = {model: len(shared_keys(panel, [model])) for model in ranked}
        narrowing = [model for model in ranked if n_cells[model] == min(n_cells.values())]
        left_out = narrowing if doubted not in narrowing else [doubted]
        ranked = [model for model in ranked if model not in left_out]
    return None


def cell_names(panel: Panel, keys: Collection[Key]) -> str:
    """The cells behind an overall mean, as its row gives them."""
    whole = len(keys) == sum(against in ("", cell) for cell, against in panel.keys)
    return EVERY_CELL if whole else "; ".join(cell for cell, _ in keys)


def with_cells(panel: Panel, rows: Iterable[Estimate]) -> Iterator[Estimate]:
    """Each pair is compared on the cells that it shares, which may be more than all models do."""
    keys_of = {model: shared_keys(panel, [model]) for model in panel.columns_of}
    # Columns that each have most items are sure to overlap, which spares looking at each pair.
    overlap = bool((panel.size > len(panel.items) / 2 + 1).all())
    for row in rows:
        if isinstance(row, ComparisonRow) and row.observed is not None:
            alike = overlap and keys_of[row.model] == keys_of[row.other]
            keys = keys_of[row.model] if alike else shared_keys(panel, [row.model, row.other])
            yield replace(row, cells=cell_names(panel, keys))
        else:
            yield row


def _building(cells: Mapping[str, Mapping[Key, float]]) -> Callable[[Panel], dict[str, Quantity]]:
    return lambda panel: {
        model: overall(panel, {model: 1}, cell_weights) for model, cell_weights in cells.items()
    }


def _all_have(panel: Panel, models: Iterable[str], key: Key) -> bool:
    return all((model, key) in panel.column for model in models)


def _connected(panel: Panel, models: Sequence[str]) -> list[str]:
    """The largest set of models that items link, directly or through others, in every cell."""
    if panel.independent or not models:
        return list(models)
    linked = np.ones((len(models), len(models)), dtype=bool)
    for key in (key for key in panel.keys if _all_have(panel, models, key)):
        has = panel.by_cluster(panel.valid[:, [panel.column[m, key] for m in models]]) > 0
        reach = has.T.astype(np.float32) @ has >= 2
        for _ in range(len(models).bit_length()):
            reach = reach @ reach
        linked &= reach
    largest = linked[linked.sum(axis=1).argmax()]
    return [model for model, inside in zip(models, largest, strict=True) if inside]


def _adjusted(
    panel: Panel, plain: Mapping[str, Measured], cells: Mapping[Key, float]
) -> dict[str, Measured]:
    """Each model's plain mean, plus what the items that it lacks would change."""
    terms = {model: [(1.0, value)] for model, value in plain.items()}
    for key, weight in () if panel.independent else cells.items():
        columns = [panel.column[model, key] for model in plain]
        has = panel.valid[:, columns]
        if (has == has[:, :1]).all():
            continue
        values = np.column_stack([item_values(panel, [{column: 1.0}]) for column in columns])
        changes = measure_values(_changes(np.nan_to_num(values), has), panel.cluster)
        for model, change, whole in zip(plain, changes, has[has.any(1)].all(0), strict=True):
            if not whole:
                terms[model].append((weight, replace(change, unseen=0.0, move=0.0)))
    return {
        model: replace(
            combine(terms[model]),
            df=value.df,
            n_items=value.n_items,
            span=value.span,
            limits=value.limits,
        )
        for model, value in plain.items()
    }


def _changes(values: Array, has: Mask) -> Array:
    """Each model's least-squares mean minus its plain one, linearised as (item, model)."""
    used = has.any(axis=1)
    values, has = values[used], has[used]
    share = has / has.sum(axis=1, keepdims=True)
    solve = np.linalg.pinv(np.diag(has.sum(axis=0)) - has.T @ share, 1e-10, hermitian=True)
    effect = solve @ (has * (values - (share * values).sum(axis=1, keepdims=True))).sum(axis=0)
    item = (share * (values - effect)).sum(axis=1, keepdims=True)
    pull = (has * (values - effect - item)) @ solve * len(values)
    adjusted = item + effect + pull - (pull @ share.mean(axis=0))[:, None]
    mean = values.sum(axis=0) / has.sum(axis=0)
    changes = np.full((len(used), has.shape[1]), np.nan)
    changes[used] = adjusted - mean - has * (values - mean) / has.mean(axis=0)
    return changes
