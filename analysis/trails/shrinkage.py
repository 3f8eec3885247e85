"""How much of an effect goes when a tag is held fixed. An association, not a mechanism."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.trails.jackknife import average, columns, ratio_interval
from matchlift.analysis.trails.pairs import Pairs, pairs, with_reasoning
from matchlift.analysis.trails.regression import Adjustment, adjust
from matchlift.analysis.trails.texts import decisions, spec_of
from matchlift.data.results.trails import ShrinkageRow
from matchlift.data.study import ALL_MODELS

# A share needs an effect that is clearly not zero, and a study asks this of many effects at once.
CLEARLY = 0.999


def shrinkage(design: Design) -> Iterator[ShrinkageRow]:
    """For each outcome, term, tag and model: the effect, what is left of it, and what went."""
    study, reasoned = design.trials.study, with_reasoning(design)
    for outcome, term in product(decisions(study), design.terms):
        if term.kind not in ("main", "named"):
            continue
        paired = pairs(reasoned, outcome, term.name)
        for tag in spec_of(study).tags:
            row = partial(
                ShrinkageRow, group=design.group, outcome=outcome, tag=tag, term=term.name
            )
            yield from _of_tag(row, design.models, paired, tag)


def _of_tag(
    row: partial[ShrinkageRow], models: Sequence[str], paired: dict[str, Pairs], tag: str
) -> Iterator[ShrinkageRow]:
    found = {}
    for model in models:
        own = paired.get(model)
        result = _adjusted(own, tag) if own else None
        if own is None or result is None:
            yield row(model=model, quantity="shrinkage", reason=_why_not(own, tag))
            continue
        found[model] = result
        about = partial(row, model=model, n_items=own.measured.n_items, n_models=1)
        yield from _quantities(about, result)
    if found and len(models) > 1:
        items = np.unique(np.concatenate([paired[model].item for model in found]))
        about = partial(row, model=ALL_MODELS, n_items=len(items), n_models=len(found))
        yield from _quantities(about, _mean([*found.values()]))


def _adjusted(own: Pairs, tag: str) -> Adjustment | None:
    """With the design's own error for the effect. The regression has one slope for all strata, so
    its jackknife would count their differences as noise wherever an item lacks one."""
    result = adjust(own.sample, own.treated, own.tags[tag])
    if result is None:
        return None
    error = own.measured.influence
    return replace(
        result,
        effect=replace(result.effect, scores=error, df=own.measured.df),
        adjusted=replace(result.adjusted, scores=error - result.shrinkage.scores),
    )


def _mean(results: list[Adjustment]) -> Adjustment:
    return Adjustment(
        effect=average([result.effect for result in results]),
        adjusted=average([result.adjusted for result in results]),
        shrinkage=average([result.shrinkage for result in results]),
    )


def _quantities(row: partial[ShrinkageRow], result: Adjustment) -> Iterator[ShrinkageRow]:
    for name in ("effect", "adjusted", "shrinkage"):
        yield row(quantity=name, **columns(getattr(result, name)))
    lower, upper = result.effect.interval(CLEARLY)
    clear = lower > 0 or upper < 0
    ends = ratio_interval(result.shrinkage, result.effect) if clear else None
    if ends is None:
        yield row(quantity="share", reason="the effect is not clearly away from zero")
    else:
        share = result.shrinkage.value / result.effect.value
        yield row(quantity="share", estimate=share, lower=ends[0], upper=ends[1])


def _why_not(own: Pairs | None, tag: str) -> str:
    if own is None:
        return "no item has reasoning and an outcome on both sides"
    if not own.tags[tag].any():
        return "no trail has the tag"
    if own.tags[tag].all():
        return "every trail has the tag"
    return "the tag varies apart from the intervention in fewer than two items or clusters"
