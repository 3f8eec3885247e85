"""How effects go with a property of the models.

The regression is on unpooled effects: pooling draws models together, and would flatten it.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from statistics import mode

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.questions.answers import (
    Regression,
    by_model,
    cells_by_model,
    columns,
    pairs_of,
    term_names,
)
from matchlift.analysis.questions.properties import Trait
from matchlift.data.errors import listing, quoted
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.questions import SLOPE, TraitEffectRow, TraitRow, TraitValueRow
from matchlift.data.values import natural_key

CHECK = "trait"


def traits(design: Design, asked: Sequence[Trait]) -> Part:
    """For each trait, outcome and term: a slope, or each level's mean and their differences."""
    rows: list[TraitRow] = []
    points: list[TraitEffectRow] = []
    findings: list[Finding] = []
    for outcome in design.trials.study.outcomes if asked else ():
        panel = design.panel(outcome)
        for term in term_names(design, outcome) if panel.has_range else ():
            row = partial(TraitRow, group=design.group, outcome=outcome, term=term)
            for trait in asked:
                found, left_out = _on_common_cells(panel, term, trait)
                rows += _rows(row, trait, found)
                points += (
                    TraitEffectRow(
                        group=design.group,
                        outcome=outcome,
                        term=term,
                        trait=trait.name,
                        model=model,
                        n_models=1,
                        **columns(own),
                    )
                    for model, own in found.items()
                )
                if left_out:
                    text = (
                        f"The models have {term} on different cells, so {quoted(trait.name)} is "
                        f"set against the effects without {listing(left_out, 4)}."
                    )
                    note = Finding(CHECK, "note", text, "", outcome, term, group=design.group)
                    findings.append(note)
    values = [
        TraitValueRow(
            group=design.group, trait=t.name, model=m, value=t.values[m], number=t.numbers.get(m)
        )
        for t in asked
        for m in design.models
        if m in t.values
    ]
    findings += (finding for trait in asked for finding in _gaps(design, trait, rows))
    return Part(
        rows=[*rows, *points, *values],
        findings=tuple(findings),
        always=(TraitRow,) if asked else (),
    )


def _on_common_cells(
    panel: Panel, term: str, trait: Trait
) -> tuple[dict[str, Measured], list[str]]:
    """Each model's effect, and the cells or models left out: what they add is not the trait's.

    If no effect rests on the cells that all have, the models that have the commonest set are kept.
    """
    cells = {m: own for m, own in cells_by_model(panel, term).items() if m in trait.values}
    left_out: list[str] = []
    if len(set(cells.values())) > 1:
        for common in (frozenset.intersection(*cells.values()), mode(cells.values())):
            models = {model for model, own in cells.items() if own >= common}
            kept = {
                (m, key): at
                for (m, key), at in panel.column.items()
                if m in models and key in common
            }
            if by_model(even := replace(panel, column=kept), term):
                break
        unused = {cell for model in models for cell, _ in cells[model] - common}
        panel, left_out = even, [*sorted(cells.keys() - models), *sorted(unused)]
    found = by_model(panel, term)
    return {m: measure(panel, own) for m, own in found.items() if m in trait.values}, left_out


def _rows(
    row: partial[TraitRow], trait: Trait, found: Mapping[str, Measured]
) -> Iterator[TraitRow]:
    models = list(found)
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
    fit = Regression([found[model] for model in models], predictors)
    for (level, against), contrast in contrasts.items():
        used = [m for m in models if trait.numbers or trait.values[m] in (level, against)]
        yield row(
            trait=trait.name,
            level=level,
            against=against,
            n_models=len(used),
            df=fit.df,
            **columns(fit.fixed(contrast), fit.random(contrast)),
        )


def _gaps(design: Design, trait: Trait, rows: Sequence[TraitRow]) -> Iterator[Finding]:
    name, own = quoted(trait.name), [row for row in rows if row.trait == trait.name]
    if lacking := [model for model in design.models if model not in trait.values]:
        text = f"{name} has no value for {listing(lacking)}, so it is estimated without them."
        yield Finding(CHECK, "note", text, group=design.group)
    if not any(row.against or trait.numbers for row in own):
        text = f"No two models with an estimate differ in {name}. Add models, or check the column."
        yield Finding(CHECK, "warning", text, group=design.group)
    elif not any(row.df for row in own):
        text = (
            f"There are too few models to tell {name} from any other difference between them, so "
            "its intervals only compare these very models. Add models."
        )
        yield Finding(CHECK, "warning", text, group=design.group)
