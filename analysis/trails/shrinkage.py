"""How much of an effect goes when a tag is held fixed. An association, not a mechanism."""

import math
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine, influences, mean_of, t_quantile
from matchlift.analysis.estimates.measurement import Measurement, with_interval
from matchlift.analysis.trails.pairs import Pairs, pairs, with_reasoning
from matchlift.analysis.trails.regression import Adjustment, adjust
from matchlift.analysis.trails.texts import decisions, spec_of
from matchlift.data.results.trails import ShrinkageRow
from matchlift.data.study import ALL_MODELS

# A share needs an effect that is clearly not zero, and a study asks this of many effects at once.
CLEAR_P = 0.001


def shrinkage(design: Design) -> Iterator[Measurement]:
    """For each outcome, term, tag and model: the effect, what is left of it, and what went."""
    study, reasoned = design.trials.study, with_reasoning(design)
    for outcome, term in product(decisions(study), design.terms):
        if term.kind not in ("main", "named"):
            continue
        paired = pairs(reasoned, outcome, term.name)
        for tag in spec_of(study).tags:
            row = ShrinkageRow(
                group=design.group, outcome=outcome, tag=tag, term=term.name, quantity="share"
            )
            yield from _of_tag(row, design.models, paired)


def _of_tag(
    row: ShrinkageRow, models: Sequence[str], paired: Mapping[str, Pairs]
) -> Iterator[Measurement]:
    found = {m: result for m, own in paired.items() if (result := _adjusted(own, row.tag))}
    measurement = partial(
        Measurement,
        pool=False,
        overall=bool(found) and len(models) > 1,
        outcomes=(row.outcome, row.tag),
    )

    def why_not(model: str, behind: Sequence[str]) -> dict[str, str]:
        return (
            {}
            if behind or model == ALL_MODELS
            else {"reason": _why_not(paired.get(model), row.tag)}
        )

    def share(members: Sequence[str]) -> Measured | None:
        results = [found[model] for model in members]
        return _share(mean_of([r.shrinkage for r in results]), mean_of([r.effect for r in results]))

    def unclear(model: str, behind: Sequence[str]) -> dict[str, object]:
        if behind and (model == ALL_MODELS or shares[model]):
            return {}
        return {"observed": None, "reason": "the effect is not clearly away from zero"}

    shares = {model: share([model]) for model in found}
    for name in ("effect", "adjusted"):
        values = {model: getattr(result, name) for model, result in found.items()}
        yield measurement(replace(row, quantity=name), values)
    gone = {model: found[model].shrinkage if model in found else None for model in models}
    yield measurement(replace(row, quantity="shrinkage"), gone, columns=why_not)
    # A model that has no share of its own is still part of the share of their mean effect.
    each = {m: own or replace(found[m].effect, span=(0, 0)) for m, own in shares.items()}
    yield measurement(row, each, mean=share, columns=unclear, compare=False)


def _adjusted(own: Pairs, tag: str) -> Adjustment | None:
    """With the design's own error for the effect. The regression has one slope for all strata, so
    its error would count their differences as noise wherever an item lacks one."""
    result = adjust(own.sample, own.treated, own.tags[tag])
    if result is None:
        return None
    effect = replace(own.measured, estimate=result.effect.estimate)
    gone = replace(result.shrinkage, n_items=effect.n_items)
    adjusted = replace(combine([(1, effect), (-1, gone)]), df=result.adjusted.df)
    return Adjustment(effect, adjusted, gone)


def _share(top: Measured, bottom: Measured) -> Measured | None:
    """top / bottom with Fieller's interval; None unless the bottom is clearly not zero."""
    square, (above, below) = t_quantile(min(top.df, bottom.df)) ** 2, influences([top, bottom])
    a = bottom.estimate**2 - square * bottom.error**2
    if not bottom.p_value < CLEAR_P or a <= 0:
        return None
    b = top.estimate * bottom.estimate - square * float(above @ below)
    root = math.sqrt(max(b * b - a * (top.estimate**2 - square * top.error**2), 0))
    share = top.estimate / bottom.estimate
    linear = combine([(1 / bottom.estimate, top), (-share / bottom.estimate, bottom)])
    return with_interval(replace(linear, estimate=share), (b - root) / a, (b + root) / a)


def _why_not(own: Pairs | None, tag: str) -> str:
    if own is None:
        return "no item has reasoning and an outcome on both sides"
    if not own.tags[tag].any():
        return "no trail has the tag"
    if own.tags[tag].all():
        return "every trail has the tag"
    return "the tag varies apart from the intervention in fewer than two items or clusters"
