"""How effects go with a property of the models.

The regression is on unpooled effects: pooling draws models together, and would flatten it.
"""

from collections.abc import Iterator, Mapping, Sequence, Set
from dataclasses import replace
from functools import partial

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, measure
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.scores import Key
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
from matchlift.data.results.questions import SLOPE, TraitRow, TraitValueRow
from matchlift.data.values import natural_key

CHECK = "trait"


def traits(design: Design, asked: Sequence[Trait]) -> Part:
    """For each trait, outcome and term: a slope, or each level's mean and their differences."""
    rows: list[TraitRow] = []
    findings: list[Finding] = []
    for outcome in design.trials.study.outcomes if asked else ():
        panel = design.panel(outcome)
        for term in term_names(design, outcome) if panel.has_range else ():
            row = partial(TraitRow, group=design.group, outcome=outcome, term=term)
            cells = cells_by_model(panel, term)
            for trait in asked:
                uneven = _uneven({own for model, own in cells.items() if model in trait.values})
                kept = {place: at for place, at in panel.column.items() if place[1] not in uneven}
                even = replace(panel, column=kept) if uneven else panel
                found = {m: measure(even, each) for m, each in by_model(even, term).items()}
                rows += _rows(row, trait, found)
                if uneven:
                    names = listing(sorted({cell for cell, _ in uneven}), 4)
                    text = (
                        f"Not every model's {term} has the cells {names}, so "
                        f"{quoted(trait.name)} is set against the effects without them."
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
        rows=[*rows, *values], findings=tuple(findings), always=(TraitRow,) if asked else ()
    )


def _uneven(cells: Set[frozenset[Key]]) -> set[Key]:
    """Those that only some models have, whose own effect would be put down to the trait."""
    return {key for own in cells for key in own if not all(key in other for other in cells)}


def _rows(
    row: partial[TraitRow], trait: Trait, found: Mapping[str, Measured]
) -> Iterator[TraitRow]:
    models = [model for model in found if model in trait.values]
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
