"""Each wording's effect, and the effect of wordings like these.

Neither is pooled over models, so that the second is the mean of the first.
"""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cache, partial
from itertools import product

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.wordings import in_wording
from matchlift.analysis.estimates.fit import Evidence
from matchlift.analysis.estimates.gaps import blank_parts
from matchlift.analysis.questions.answers import Regression, by_model, columns, evidence, mean_over
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.questions import MEAN, POPULATION, WordingRow
from matchlift.data.study import ALL_MODELS
from matchlift.data.terms import headline_terms
from matchlift.data.values import natural_key

MOST_WORDINGS = 100

# For each template, each model's effect with it.
type _Effects = dict[str, Evidence]


@dataclass(frozen=True)
class _Family:
    """Templates that stand in for each other, and the cells of a term that draw on them."""

    templates: tuple[str, ...]
    treated: frozenset[str]
    controls: frozenset[str]


def wordings(design: Design) -> Part:
    """For each term whose cells have two wordings or more."""
    trials = design.trials
    if "template" not in trials.frame.columns:
        return Part()
    pairs = trials.frame.filter("collected", pl.col("template") != "").select("cell", "template")
    used = {cell: set(own) for cell, own in pairs.unique().group_by("cell").agg("template").rows()}
    if (most := max(map(len, used.values()), default=0)) > MOST_WORDINGS:
        text = (
            f"A cell has {most:,} wordings, and effects are given for up to {MOST_WORDINGS}. If "
            "each item has its own, the intervals already allow for them."
        )
        return Part(findings=(Finding("wording", "note", text, group=design.group),))

    @cache
    def worded(family: _Family, template: str) -> Design:
        return in_wording(design, template, family.treated, family.controls)

    def effects(outcome: str, term: str, family: _Family) -> _Effects:
        whole = design.panel(outcome)
        panels = {t: worded(family, t).panel(outcome).on_axes_of(whole) for t in family.templates}
        return evidence(panels, term)

    rows: list[WordingRow] = []
    findings: list[Finding] = []
    run = set(trials.frame.filter("collected").select("model", "template").unique().rows())
    for outcome in trials.study.outcomes:
        whole, blank = design.panel(outcome), dict[str, set[str]]()
        for term, weights in _cell_weights(design, outcome).items():
            families = _families(weights, used)
            found = [effects(outcome, term, family) for family in families]
            for family, own in zip(families, found, strict=True):
                for model, template in product(by_model(whole, term), family.templates):
                    estimated = template in own and model in own[template].each
                    if (model, template) in run and not estimated and whole.has_range:
                        blank.setdefault(template, set()).add(model)
            row = partial(WordingRow, group=design.group, outcome=outcome, term=term)
            rows += (
                row(
                    model=model,
                    template=template,
                    n_models=len(own.members) if model == ALL_MODELS else 1,
                    **columns(measured),
                )
                for family in found
                for template, own in family.items()
                for model, measured in own.measured.items()
            )
            rows += _population(row, design.models, found)
        findings += blank_parts(whole, "the wording", blank, f" {POPULATION} rests on the others.")
    return Part(rows=rows, findings=tuple(replace(f, group=design.group) for f in findings))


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
        kin = [each for each in joined if each[0] & used[cell]]
        joined = [each for each in joined if each not in kin]
        joined.append((used[cell].union(*(t for t, _ in kin)), {cell}.union(*(c for _, c in kin))))
    families = []
    for templates, cells in sorted(joined, key=lambda each: -max(weights[c] for c in each[1])):
        treated = frozenset(cell for cell in cells if weights[cell] > 0) or frozenset(cells)
        own = templates & set().union(*(used[cell] for cell in treated))
        families.append(
            _Family(tuple(sorted(own, key=natural_key)), treated, frozenset(cells - treated))
        )
    return families


def _population(
    row: partial[WordingRow], models: Sequence[str], families: Sequence[_Effects]
) -> Iterator[WordingRow]:
    """The mean over the first family's wordings. Every family's scatter is in its interval."""
    every = [own for family in families for own in family.values()]
    whole = [model for model in models if all(model in own.members for own in every)]
    for model, members in ({model: [model] for model in models} | {ALL_MODELS: whole}).items():
        samples = [
            [mean_over(own, members) for own in family.values() if own.each.keys() >= set(members)]
            for family in (families if members else ())
        ]
        if not samples or len(samples[0]) < 2:
            continue
        first, *others = (Regression(s, np.ones((len(s), 1))) for s in samples if len(s) > 1)
        yield row(
            model=model,
            template=POPULATION,
            n_models=len(members),
            n_wordings=len(samples[0]),
            **columns(first.fixed(np.ones(1)), first.random(np.ones(1), others)),
        )
