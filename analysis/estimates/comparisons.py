"""Differences between models, on the cells and items that both have."""

import math
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np
from scipy.special import stdtr

from matchlift.analysis.design.observed import (
    Measured,
    measure_all,
    measure_values,
    summed,
    t_quantile,
)
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import (
    Effect,
    Quantity,
    addends,
    effect_difference,
    overall,
    shared_keys,
)
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.errors import error_sd
from matchlift.analysis.estimates.fit import Posterior
from matchlift.analysis.estimates.joint import with_joint
from matchlift.data.results.estimates import EVERY_CELL, ComparisonRow

# Given the cells that some models share, the weight of each in their overall mean.
type Weighing = Callable[[Sequence[Key]], dict[Key, float]]
# A model, another, and the first minus the second where they have items in common.
type Pair = tuple[str, str, Measured | None]


def equally(keys: Sequence[Key]) -> dict[Key, float]:
    return {key: 1 / len(keys) for key in keys}


def mean_pairs(panel: Panel, weigh: Weighing = equally) -> Iterator[Pair]:
    """Overall outcomes, for every pair of models."""
    cells = {model: weigh(shared_keys(panel, [model])) for model in panel.columns_of}
    own = {model: overall(panel, {model: 1}, each) for model, each in cells.items() if each}

    def difference(model: str, other: str) -> Quantity:
        return overall(panel, {model: 1, other: -1}, weigh(shared_keys(panel, [model, other])))

    return _pairs(panel, own, cells, difference)


def cell_names(panel: Panel, keys: Collection[Key]) -> str:
    """The cells behind an overall mean, as its row gives them."""
    whole = len(keys) == sum(against in ("", cell) for cell, against in panel.keys)
    return EVERY_CELL if whole else "; ".join(cell for cell, _ in keys)


def with_cells(panel: Panel, rows: Iterable[ComparisonRow]) -> Iterator[ComparisonRow]:
    """Each pair is compared on the cells that it shares, which may be more than all models do."""
    own = {model: shared_keys(panel, [model]) for model in panel.columns_of}
    # Columns that each have most items are sure to overlap, which spares looking at each pair.
    overlap = bool((panel.size > len(panel.items) / 2 + 1).all())
    for row in rows:
        if row.observed is None:
            yield row
        elif overlap and own[row.model] == own[row.other]:
            yield replace(row, cells=cell_names(panel, own[row.model]))
        else:
            yield replace(row, cells=cell_names(panel, shared_keys(panel, [row.model, row.other])))


def effect_pairs(panel: Panel, effects: Mapping[str, Effect]) -> Iterator[Pair]:
    """One term's effects, for every pair of models."""
    return _pairs(
        panel,
        {model: effect.quantity for model, effect in effects.items()},
        {model: effect.strata for model, effect in effects.items()},
        lambda model, other: effect_difference(panel, effects[model], effects[other]),
    )


def comparison_rows(
    outcome: str, term: str, pairs: Iterator[Pair], tail: float, posterior: Posterior | None = None
) -> Iterator[ComparisonRow]:
    """The pair's own t interval, which pooling moves as it moved the two models, and narrows as
    it narrowed their difference."""
    if posterior:
        place = {model: number for number, model in enumerate(posterior.evidence.each)}
        pull = np.array([e.estimate for e in posterior.estimates.values()]) - posterior.observed
        before, after = (
            (np.add.outer(np.diag(cov), np.diag(cov)) - 2 * cov).tolist()
            for cov in (np.cov(posterior.errors.T), np.cov(posterior.deviation.T))
        )
    each = posterior.evidence.each if posterior else {}
    found = [
        (
            model,
            other,
            one and _without_items(one),
            _bearing(one, each[model], each[other]) if one and each else 0.0,
        )
        for model, other, one in pairs
    ]
    typical = float(np.median([one.move for _, _, one, _ in found if one] or [0]))
    for model, other, one, bearing in found:
        if one is None:
            yield ComparisonRow(outcome=outcome, term=term, model=model, other=other)
            continue
        own = one.moving(typical)
        centre, error = own.estimate, own.error
        if posterior and error:
            first, second = place[model], place[other]
            centre += bearing * float(pull[first] - pull[second])
            # Models that nearly always agree have an error that the draws of each do not show.
            whole = max(bearing**2 * before[first][second], error_sd(own) ** 2)
            change = bearing**2 * (after[first][second] - before[first][second])
            error *= math.sqrt(max(1 + change / whole, 0))
        half, (low, high), observed = t_quantile(one.df) * error, one.limits, one.interval
        row = ComparisonRow(
            outcome=outcome,
            term=term,
            model=model,
            other=other,
            estimate=min(max(centre, low), high),
            lower=max(centre - half, low),
            upper=min(centre + half, high),
            p_positive=float(stdtr(one.df, centre / error)) if error else None,
            observed=one.estimate,
            observed_lower=observed[0],
            observed_upper=observed[1],
            n_items=one.n_items,
        )
        yield with_joint(row, one, tail)


def _bearing(pair: Measured, first: Measured, second: Measured) -> float:
    """The slope of the pair's error on the difference of the two models' own errors.

    It is 1 where they have the same items. Otherwise pooling partly corrects for the items that
    each happened to have, which the pair, on shared items, is free of already.
    """
    gap, unseen = first.influence - second.influence, first.unseen + second.unseen
    variance = float(gap @ gap) + unseen
    return min(max((float(pair.influence @ gap) + unseen) / variance, 0), 1) if variance else 1


def _without_items(one: Measured) -> Measured:
    """Those of every pair at once would fill the memory."""
    return replace(one, influence=np.empty(0), items=np.empty(0, dtype=bool))


def _pairs(
    panel: Panel,
    own: Mapping[str, Quantity],
    cells: Mapping[str, object],
    difference: Callable[[str, str], Quantity],
) -> Iterator[Pair]:
    """Two models that have one value for each item, from the same `cells`, need only have those
    subtracted. Any other pair has its `difference` built."""
    measured = dict(zip(own, measure_all(panel, list(own.values())), strict=True))
    values = {
        model: np.where(found[0].items, found[0].values, np.nan)
        for model, quantity in own.items()
        if len(found := addends(panel, quantity)) == 1
    }

    def plain(model: str, others: list[str]) -> dict[str, Measured]:
        alike = [o for o in others if model in values and o in values and cells[o] == cells[model]]
        if not alike:
            return {}
        gaps = values[model][:, None] - np.array([values[other] for other in alike]).T
        enough = np.count_nonzero(panel.by_cluster(~np.isnan(gaps)), axis=0) >= 2
        alike, first = [o for o, kept in zip(alike, enough, strict=True) if kept], measured[model]
        if not alike:
            return {}
        span, limits = (summed([(1, ends), (-1, ends)]) for ends in (first.span, first.limits))
        count = len(alike)
        found = measure_values(gaps[:, enough], panel.cluster, [span] * count, [limits] * count)
        return dict(zip(alike, found, strict=True))

    for index, model in enumerate(panel.models):
        later = panel.models[index + 1 :]
        others = [other for other in later if model in own and other in own]
        pairs = plain(model, others)
        rest = {o: built for o in others if o not in pairs and (built := difference(model, o))}
        pairs |= zip(rest, measure_all(panel, list(rest.values())), strict=True)
        yield from ((model, other, pairs.get(other)) for other in later)
