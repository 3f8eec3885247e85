"""How effects go with a property of the models.

The regression is on unpooled effects: pooling draws models together, and would flatten it.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product
from statistics import mode

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Asked, Measurement
from matchlift.analysis.questions.levels import MetaRegression, pairs_of, term_names
from matchlift.analysis.questions.properties import Trait, read_traits
from matchlift.data.findings import FindingKind
from matchlift.data.results.estimates import MEAN
from matchlift.data.results.questions import SLOPE, TraitEffectRow, TraitRow, TraitValueRow
from matchlift.data.values import natural_key

OTHER_CELLS = FindingKind(
    "trait",
    "qualify",
    "The models have {term} on different cells, so {name:quoted} is set against the effects "
    "without {left_out}.",
    severity="note",
)
NO_VALUE = FindingKind(
    "trait",
    "qualify",
    "{name:quoted} has no value for {models:model}, so it is estimated without them.",
    severity="note",
)
ONE_VALUE = FindingKind(
    "trait",
    "qualify",
    "No two models with an estimate differ in {name:quoted}.",
    remedy="Add models, or check the column.",
)
FEW_MODELS = FindingKind(
    "trait",
    "qualify",
    "There are too few models to tell {name:quoted} from any other difference between them, so its "
    "intervals only compare these very models.",
    remedy="Add models.",
)


def ask(design: Design) -> Iterator[Asked]:
    """For each trait, outcome and term: a slope, or each level's mean and their differences."""
    for trait, group in product(read_traits(design.trials), design.groups):
        yield from _of_trait(group, trait)


def _of_trait(design: Design, trait: Trait) -> Iterator[Asked]:
    study, group, name = design.trials.study, design.group, trait.name
    rivals = [model for model in design.models if model not in (study.reference or ())]
    models = [model for model in rivals if model in trait.values]
    contrasts: list[TraitRow] = []
    for outcome in study.outcomes:
        for term in term_names(design, outcome):
            form, left_out = _on_common_cells(Form(design, outcome), term, models)
            points = form.effect(TraitEffectRow(outcome=outcome, term=term, trait=name))
            by_model = {model: value for model, value in points.measured.items() if model in models}
            yield replace(points, by_model=by_model, pool=False, overall=False, compare=False)
            row = partial(TraitRow, group=group, outcome=outcome, term=term, trait=name)
            for contrast_row, measured in _regressed(row, trait, by_model):
                contrasts += [contrast_row] if contrast_row.against or trait.numbers else []
                yield Measurement(contrast_row, {"": measured}, pool=False, cells=points.cells)
            if left_out:
                yield OTHER_CELLS(
                    group=group, outcome=outcome, term=term, name=name, left_out=left_out
                )
    for model in models:
        value, number = trait.values[model], trait.numbers.get(model)
        yield TraitValueRow(group=group, trait=name, model=model, value=value, number=number)
    if len(models) < len(rivals):
        yield NO_VALUE(group=group, name=name, models=[m for m in rivals if m not in models])
    if not any(row.df for row in contrasts):
        yield (FEW_MODELS if contrasts else ONE_VALUE)(group=group, name=name)


def _on_common_cells(whole: Form, term: str, models: Collection[str]) -> tuple[Form, list[str]]:
    """The outcome without some cells or models, and those: what they add is not the trait's.

    If no effect rests on the cells that all have, the models that have the commonest set are kept.
    """
    effects = {} if term == MEAN else whole.effects(term)
    cells = {model: effect.keys for model, effect in effects.items() if model in models}
    if len(set(cells.values())) < 2:
        return whole, []
    for common in (frozenset.intersection(*cells.values()), mode(cells.values())):
        kept = {model for model, model_cells in cells.items() if model_cells >= common}
        form = replace(whole, reform=partial(_only, whole.outcome, kept, common))
        if form.effects(term):
            break
    unused = {cell for model in kept for cell, _ in cells[model] - common}
    return form, [*sorted(cells.keys() - kept), *sorted(unused)]


def _only(outcome: str, models: Collection[str], keys: Collection[Key], design: Design) -> Panel:
    panel = design.panel(outcome)
    kept = {(m, key): at for (m, key), at in panel.column.items() if m in models and key in keys}
    return replace(panel, column=kept)


def _regressed(
    row: partial[TraitRow], trait: Trait, by_model: Mapping[str, Measured]
) -> Iterator[tuple[TraitRow, Measured]]:
    models = list(by_model)
    contrasts: dict[tuple[str, str], Array]
    if trait.numbers:
        x = np.array([trait.numbers[model] for model in models])
        if len(set(x)) < 2:
            return
        x = np.log(x) if trait.log else x
        # Standardised, so that sizes in billions or in ones are solved alike.
        predictors = np.column_stack([np.ones(len(x)), (x - x.mean()) / x.std()])
        contrasts = {(SLOPE, ""): np.array([0, 1 / x.std()])}
    else:
        levels = sorted({trait.values[model] for model in models}, key=natural_key)
        if not levels:
            return
        unit = dict(zip(levels, np.eye(len(levels)), strict=True))
        predictors = np.array([unit[trait.values[model]] for model in models])
        contrasts = {(level, ""): unit[level] for level in levels}
        contrasts |= {(a, b): unit[a] - unit[b] for a, b in pairs_of(levels)}
    fit = MetaRegression(list(by_model.values()), predictors)
    for (level, against), contrast in contrasts.items():
        used = [m for m in models if trait.numbers or trait.values[m] in (level, against)]
        yield (
            row(level=level, against=against, n_models=len(used), df=fit.df),
            fit.measure(contrast),
        )
