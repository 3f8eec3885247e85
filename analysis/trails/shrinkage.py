"""How much of an effect goes when a tag is held fixed. An association, not a mechanism."""

from collections.abc import Iterator
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.trails.jackknife import Reals, average, ratio_interval
from matchlift.analysis.trails.pairs import Layout, Pairs, Term, decisions, terms
from matchlift.analysis.trails.regression import Adjustment, adjust
from matchlift.data.results import table
from matchlift.data.results.trail_tables import SHRINKAGE
from matchlift.data.study import ALL_MODELS

# A share needs an effect that is clearly not zero, and a study asks this of many effects at once.
CLEARLY = 0.999


def shrinkage(layout: Layout, group: str, tags: list[str]) -> pl.DataFrame:
    """For each outcome, tag, term and model: the effect, what is left of it, and what went."""
    trials = layout.trials
    rows = [
        {"group": group, "outcome": outcome, "tag": tag, "term": term.name, **row}
        for outcome, term in product(decisions(trials.study), terms(trials))
        for tag, row in _of_term(layout, outcome, term, tags)
    ]
    return table(rows, SHRINKAGE)


def _of_term(
    layout: Layout, outcome: str, term: Term, tags: list[str]
) -> Iterator[tuple[str, dict[str, Any]]]:
    # Every tag is observed on the same trials: those with reasoning.
    paired = dict(layout.pairs(outcome, term, having=layout.values(tags[0])))
    for tag in tags:
        marks, found = layout.values(tag), {}
        for model in layout.models:
            pairs = paired.get(model)
            result = adjust(pairs.sample, pairs.treated, marks[pairs.rows]) if pairs else None
            if pairs is None or result is None:
                reason = _why_not(pairs, marks)
                yield tag, {"model": model, "quantity": "shrinkage", "reason": reason}
                continue
            found[model] = result
            about = {"model": model, "n_items": int(pairs.item.max()) + 1, "n_models": 1}
            yield from ((tag, about | row) for row in _quantities(result))
        if found and len(layout.models) > 1:
            items = np.unique(np.concatenate([layout.item[paired[m].rows] for m in found]))
            about = {"model": ALL_MODELS, "n_items": len(items), "n_models": len(found)}
            yield from ((tag, about | row) for row in _quantities(_mean([*found.values()])))


def _mean(results: list[Adjustment]) -> Adjustment:
    return Adjustment(
        effect=average([result.effect for result in results]),
        adjusted=average([result.adjusted for result in results]),
        shrinkage=average([result.shrinkage for result in results]),
    )


def _quantities(result: Adjustment) -> Iterator[dict[str, Any]]:
    for name in ("effect", "adjusted", "shrinkage"):
        yield {"quantity": name, "reason": "", **getattr(result, name).summary()}
    lower, upper = result.effect.interval(CLEARLY)
    clear = lower > 0 or upper < 0
    ends = ratio_interval(result.shrinkage, result.effect) if clear else None
    if ends is None:
        yield {"quantity": "share", "reason": "the effect is not clearly away from zero"}
    else:
        share = result.shrinkage.value / result.effect.value
        yield {"quantity": "share", "reason": "", "estimate": share} | dict(
            zip(("lower", "upper"), ends, strict=True)
        )


def _why_not(pairs: Pairs | None, marks: Reals) -> str:
    if pairs is None:
        return "no item has reasoning and an outcome on both sides"
    if not marks[pairs.rows].any():
        return "no trail has the tag"
    if marks[pairs.rows].all():
        return "every trail has the tag"
    return "the tag varies apart from the intervention in fewer than two items or clusters"
