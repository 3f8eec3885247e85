"""The items that moved most behind each effect, for a reader who wants to open their replies."""

from collections.abc import Iterator

import numpy as np

from matchlift.analysis.design import Design, quantities
from matchlift.analysis.design.panel import Array
from matchlift.data.results import Part
from matchlift.data.results.estimates import MovedItemRow
from matchlift.data.study import ALL_MODELS

MOST_ITEMS = 5


def moved_items(design: Design) -> Part:
    """For each paired effect of one set of cells against another, in each model and over all."""
    return Part(
        rows=[
            row
            for group in design.groups
            for outcome in design.trials.study.outcomes
            for term in group.terms_of(outcome)
            if term.kind in ("main", "named", "custom")
            for row in _rows(group, outcome, term.name)
        ]
    )


def _rows(design: Design, outcome: str, term: str) -> Iterator[MovedItemRow]:
    panel = design.panel(outcome)
    sides: dict[str, Array] = {}
    for model, effect in design.effects(outcome, term).items():
        # Where cells have items of their own, no item has a difference of its own, and
        # with labels most items' values are only predicted.
        if (
            effect.paired
            and not panel.labels
            and len(quantities.addends(panel, effect.quantity)) == 1
        ):
            both = (quantities.side(effect.quantity, sign) for sign in (-1, 1))
            sides[model] = np.array([quantities.item_values(panel, side) for side in both])
    if len(sides) == len(design.effects(outcome, term)) > 1:
        sides[ALL_MODELS] = np.mean(list(sides.values()), axis=0)
    for model, (control, treated) in sides.items():
        sizes = np.nan_to_num(np.abs(treated - control), posinf=0).astype(np.float32)
        sizes[np.isclose(treated, control, rtol=1e-12, atol=0)] = 0
        for at in np.argsort(-sizes, kind="stable")[:MOST_ITEMS]:
            if sizes[at]:
                yield MovedItemRow(
                    group=design.group,
                    outcome=outcome,
                    model=model,
                    term=term,
                    item=panel.items[int(at)],
                    control=control[at],
                    treated=treated[at],
                    n_as_far=int((sizes >= sizes[at]).sum()),
                )
