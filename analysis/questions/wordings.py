"""Each wording's effect, and the effect of wordings like these.

Neither is pooled over models, so that the second is the mean of the first.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import combinations, product

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.wordings import in_wording
from matchlift.analysis.estimates.forms import Form, quantities_of
from matchlift.analysis.estimates.gaps import blank_parts
from matchlift.analysis.estimates.measurement import Asked, Measurement, Pair
from matchlift.analysis.questions.levels import MetaRegression
from matchlift.data.findings import FindingKind
from matchlift.data.results.estimates import MEAN
from matchlift.data.results.questions import POPULATION, WordingRow
from matchlift.data.terms import headline_terms
from matchlift.data.values import natural_key

MOST_WORDINGS = 100

TOO_MANY = FindingKind(
    "wording",
    "qualify",
    "A cell has {n} wordings, and effects are given for up to {most}.",
    "If each item has its own, the intervals already allow for them.",
    severity="note",
)


@dataclass(frozen=True)
class _Family:
    """Templates that stand in for each other, and the cells of a term that draw on them."""

    templates: tuple[str, ...]
    treated: frozenset[str]
    controls: frozenset[str]


def ask(design: Design) -> Iterator[Asked]:
    """For each term whose cells have two wordings or more."""
    for group in design.groups if "template" in design.trials.frame.columns else ():
        worded = group.trials.frame.filter("collected", pl.col("template") != "")
        pairs = worded.select("cell", "template").unique().group_by("cell").agg("template")
        used = {cell: set(templates) for cell, templates in pairs.rows()}
        most = max(map(len, used.values()), default=0)
        if most > MOST_WORDINGS:
            yield TOO_MANY(group=group.group, n=most, most=MOST_WORDINGS)
            continue
        run = set(worded.select("model", "template").unique().rows())
        for outcome in design.trials.study.outcomes:
            yield from _of_outcome(Form(group, outcome), used, run)


def _of_outcome(
    whole: Form, used: Mapping[str, set[str]], run: set[tuple[str, ...]]
) -> Iterator[Asked]:
    design, outcome = whole.design, whole.outcome

    @cache
    def form(family: _Family, template: str) -> Form:
        return Form(design, outcome, partial(_worded, outcome, family, template))

    blank: dict[str, set[str]] = {}
    for term, weights in _cell_weights(design, outcome).items() if whole.panel.has_range else ():
        row = partial(WordingRow, group=design.group, outcome=outcome, term=term)
        families = [
            [form(family, template).effect(row(template=template)) for template in family.templates]
            for family in _families(weights, used)
        ]
        every = [wording for family in families for wording in family]
        yield from (replace(m, by_model=m.measured, pool=False) for m in every if m.measured)
        for model, wording in product(quantities_of(whole.panel, term), every):
            template = wording.row.key("template")
            if (model, template) in run and model not in wording.measured:
                blank.setdefault(model, set()).add(template)
        if families:
            yield from _population(row(template=POPULATION), design.models, families)
    yield from blank_parts(whole, "the wording", blank)


def _worded(outcome: str, family: _Family, template: str, design: Design) -> Panel:
    worded = in_wording(design, template, family.treated, family.controls)
    return worded.panel(outcome).on_axes_of(design.panel(outcome))


def _cell_weights(design: Design, outcome: str) -> dict[str, dict[str, float]]:
    if not design.trials.levels:
        return {MEAN: {"": 1.0}}
    return {
        term.name: {cell: w for stratum in term.strata for cell, w in stratum.weights.items()}
        for term in headline_terms(design.terms_of(outcome))
    }


def _families(weights: Mapping[str, float], used: Mapping[str, set[str]]) -> list[_Family]:
    """Cells that share a template draw on one family. The treated side's comes first."""
    joined: list[tuple[set[str], set[str]]] = []
    for cell in (cell for cell in weights if len(used.get(cell, ())) > 1):
        kin = [family for family in joined if family[0] & used[cell]]
        joined = [family for family in joined if family not in kin]
        joined.append((used[cell].union(*(t for t, _ in kin)), {cell}.union(*(c for _, c in kin))))
    families = []
    for templates, cells in sorted(joined, key=lambda family: -max(weights[c] for c in family[1])):
        treated = frozenset(cell for cell in cells if weights[cell] > 0) or frozenset(cells)
        in_treated = templates & set().union(*(used[cell] for cell in treated))
        families.append(
            _Family(tuple(sorted(in_treated, key=natural_key)), treated, frozenset(cells - treated))
        )
    return families


def _population(
    row: WordingRow, models: Sequence[str], families: Sequence[Sequence[Measurement]]
) -> Iterator[Measurement]:
    """The mean over the first family's wordings. Every family's scatter is in its interval."""

    def having(family: Sequence[Measurement], members: Sequence[str]) -> list[Measurement]:
        return [
            wording for wording in family if all(wording.by_model.get(model) for model in members)
        ]

    def over(members: Sequence[str], *, difference: bool = False) -> Measured | None:
        def value(wording: Measurement) -> Measured | None:
            if not difference:
                return wording.mean_over(members)
            first, second = (wording.measured[model] for model in members)
            return combine([(1, first), (-1, second)])

        samples = [list(filter(None, map(value, having(family, members)))) for family in families]
        if len(samples[0]) < 2:
            return None
        first, *others = (MetaRegression(s, np.ones((len(s), 1))) for s in samples if len(s) > 1)
        return first.measure(np.ones(1), others)

    def pairs(members: Sequence[str]) -> Iterator[Pair]:
        for model, other in combinations(members, 2):
            yield model, other, over([model, other], difference=True)

    by_model = {model: population for model in models if (population := over([model]))}
    every = [wording for family in families for wording in family if wording.measured]
    if by_model:
        yield Measurement(
            row,
            by_model,
            pool=False,
            cells={cell for wording in every for cell in wording.cells},
            apart=[model for model in by_model if len(having(every, [model])) < len(every)],
            columns=lambda _, members: {"n_wordings": len(having(families[0], members))},
            mean=over,
            pairs=pairs,
        )
