"""Each effect within each kind of item, the differences between kinds, and their spread."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured, combine
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.estimates.fit import FEW, Evidence, Posterior
from matchlift.analysis.estimates.gaps import blank_parts
from matchlift.analysis.estimates.spread import spread_of
from matchlift.analysis.questions.answers import (
    by_model,
    cells_by_model,
    columns,
    evidence,
    mean_over,
    pairs_of,
    pool,
    term_names,
)
from matchlift.analysis.questions.properties import Subgroups
from matchlift.data.errors import listing, quoted
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import Interval
from matchlift.data.results import Part
from matchlift.data.results.questions import SubgroupRow, SubgroupSpreadRow
from matchlift.data.results.trails import TRAILS, AttributeRow
from matchlift.data.study import ALL_MODELS


def subgroups(design: Design, asked: Sequence[Subgroups]) -> Part:
    return Part.join(_of_column(design, each) for each in asked)


def _of_column(design: Design, kinds: Subgroups) -> Part:
    rows: list[SubgroupRow] = []
    spreads: list[SubgroupSpreadRow] = []
    findings: list[Finding] = []
    places = kinds.places.filter(group=design.group)
    for outcome in design.trials.study.outcomes:
        whole, terms = design.panel(outcome), term_names(design, outcome)
        panels = {level: whole.among(places.filter(level=level)) for level in kinds.levels}
        pooled, faults = pool(design, outcome, [evidence(panels, term) for term in terms])
        findings += faults
        for term, posteriors in zip(terms, pooled, strict=True):
            row = partial(SubgroupRow, group=design.group, outcome=outcome, term=term)
            row, found = (
                partial(row, column=kinds.name),
                {k: p.evidence for k, p in posteriors.items()},
            )
            for model in by_model(whole, term):
                rows += _of_model(partial(row, model=model), model, kinds.levels, posteriors)
            rows += _of_all(partial(row, model=ALL_MODELS), kinds.levels, found)
            findings += (
                Finding("attribute", "warning", text, "", outcome, term, group=design.group)
                for text in _unlike(kinds.name, term, panels, found)
            )
            spreads += (
                SubgroupSpreadRow(
                    group=design.group,
                    outcome=outcome,
                    model=model,
                    term=term,
                    column=kinds.name,
                    observed=float(np.std([part.estimate for part in parts], ddof=1)),
                    n_levels=len(parts),
                    **dict(zip(("estimate", "lower", "upper"), spread_of(parts), strict=True)),
                )
                for model, parts in _across_levels(design.models, found).items()
            )
    if not any(row.against and row.estimate is not None for row in rows):
        findings.append(_nothing_to_compare(design, kinds))
    findings += _blanks(design, kinds, rows)
    return Part(rows=[*rows, *spreads, *_attributes(design, kinds, rows)], findings=tuple(findings))


def _of_model(
    row: partial[SubgroupRow], model: str, levels: Sequence[str], pooled: Mapping[str, Posterior]
) -> Iterator[SubgroupRow]:
    own = {
        k: each.evidence.each[model] for k, each in pooled.items() if model in each.evidence.each
    }
    for level in levels:
        if level in own:
            yield row(level=level, n_models=1, **columns(own[level], pooled[level][model]))
        else:
            yield row(level=level)
    for level, against in pairs_of(levels):
        if level not in own or against not in own:
            yield row(level=level, against=against)
            continue
        one, other = pooled[level][model], pooled[against][model]
        measured, gap = combine([(1, own[level]), (-1, own[against])]), None
        if pooled[level].pooling or pooled[against].pooling:
            ends = np.quantile(one.draws - other.draws, [0.025, 0.975])
            gap = Interval(one.estimate - other.estimate, *ends)
        yield row(level=level, against=against, n_models=1, **columns(measured, gap))


def _members(found: Mapping[str, Evidence]) -> dict[str, list[str]]:
    """The models in each level's mean. One with a single level would move that and no other."""
    counts = Counter(model for each in found.values() for model in each.members)
    members = {level: [m for m in each.members if counts[m] > 1] for level, each in found.items()}
    return {level: models for level, models in members.items() if models}


def _unlike(
    column: str, term: str, panels: Mapping[str, Panel], found: Mapping[str, Evidence]
) -> Iterator[str]:
    """What else differs between the levels' effects: their models, or their cells."""
    members = _members(found)
    models = sorted({model for own in members.values() for model in own})
    if some := [model for model in models if any(model not in own for own in members.values())]:
        yield (
            f"Some values of {quoted(column)} have no estimate for {listing(some, 3)}, so their "
            "means are over different models. Quote the differences, each of which is over the "
            "models that have both values."
        )
    cells: dict[str, set[frozenset[str]]] = {}
    for level in found:
        for model, own in cells_by_model(panels[level], term).items():
            cells.setdefault(model, set()).add(frozenset(cell for cell, _ in own))
    if uneven := {model: own for model, own in cells.items() if len(own) > 1}:
        lacking = {
            c
            for own in uneven.values()
            for c in frozenset.union(*own) - frozenset.intersection(*own)
        }
        yield (
            f"For {listing(uneven, 3)}, only some values of {quoted(column)} have "
            f"{listing(sorted(lacking), 4)}, so a difference between values may be one between "
            "cells. Keep the cells that all have with --where."
        )


def _of_all(
    row: partial[SubgroupRow], levels: Sequence[str], found: Mapping[str, Evidence]
) -> Iterator[SubgroupRow]:
    for level, models in _members(found).items():
        yield row(level=level, n_models=len(models), **columns(mean_over(found[level], models)))
    for level, against in pairs_of(levels):
        if level not in found or against not in found:
            continue
        if both := [model for model in found[level].members if model in found[against].members]:
            gap = combine(
                [(1, mean_over(found[level], both)), (-1, mean_over(found[against], both))]
            )
            yield row(level=level, against=against, n_models=len(both), **columns(gap))


def _across_levels(
    models: Sequence[str], found: Mapping[str, Evidence]
) -> dict[str, list[Measured]]:
    """Each model's effects at three levels or more, and their mean over models that have all."""
    # A level with a few items would bring nearly all the noise, and hide how the others differ.
    found = {level: each for level, each in found.items() if each.overall.df + 1 > FEW - 0.5}
    parts = {m: [each.each[m] for each in found.values() if m in each.each] for m in models}
    if whole := [m for m in models if found and all(m in each.members for each in found.values())]:
        parts[ALL_MODELS] = [mean_over(each, whole) for each in found.values()]
    return {model: own for model, own in parts.items() if len(own) > 2}


def _attributes(
    design: Design, kinds: Subgroups, rows: Sequence[SubgroupRow]
) -> Iterator[AttributeRow]:
    """`attributes.csv` has the unpooled values, against the first level only."""
    terms = {term.name for term in design.terms if term.is_primary}
    for row in rows if kinds.rule else ():
        wanted = row.term in terms and row.outcome not in design.trials.study.tags
        alone = row.model == ALL_MODELS and len(design.models) == 1
        if wanted and not alone and row.against in ("", kinds.levels[0]):
            yield AttributeRow(
                group=row.group,
                outcome=row.outcome,
                attribute=row.column,
                model=row.model,
                term=row.term,
                level=row.level,
                against=row.against,
                estimate=row.observed,
                lower=row.observed_lower,
                upper=row.observed_upper,
                n_items=row.n_items,
                n_models=row.n_models,
            )


def _blanks(design: Design, kinds: Subgroups, rows: Sequence[SubgroupRow]) -> Iterator[Finding]:
    """Subgroups in which a model has items and no estimate."""
    run = set(kinds.places.filter(group=design.group).select("model", "level").unique().rows())
    blank: dict[str, dict[str, set[str]]] = {}
    for row in rows:
        if not row.against and row.observed is None and (row.model, row.level) in run:
            blank.setdefault(row.outcome, {}).setdefault(row.level, set()).add(row.model)
    for outcome, levels in blank.items():
        found = blank_parts(design.panel(outcome), f"{kinds.name} =", levels)
        yield from (replace(finding, group=design.group) for finding in found)


def _nothing_to_compare(design: Design, kinds: Subgroups) -> Finding:
    present = set(kinds.places.filter(group=design.group)["level"])
    seen = [level for level in kinds.levels if level in present]
    severity: Severity = "warning"
    if kinds.rule and kinds.rule.is_model and seen == ["other"]:
        severity = "note"
        cause = "it names none of the study's models. If it spells one differently, give aliases"
    elif kinds.rule and kinds.rule.is_model and seen == ["own"]:
        severity, cause = "note", "every item is the replying model's own"
    else:
        trials = "labelled trials" if design.trials.labelled else "trials"
        cause = (
            f"no model has {trials} from two items or clusters at each of two levels (levels "
            f"seen: {listing(seen) or 'none'}). Check the column"
            + " and the labels"
            * bool(design.trials.labelled)
        )
    message = f'Effects cannot be compared by "{kinds.name}": {cause}.'
    return Finding("attribute", severity, message, outcome=TRAILS, group=design.group)
