"""Each effect within each kind of item, the differences between kinds, and their spread."""

from collections import Counter
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import partial
from itertools import product

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import Measured
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.gaps import blank_parts
from matchlift.analysis.estimates.measurement import Asked, Measurement
from matchlift.analysis.estimates.spread import with_spread
from matchlift.analysis.estimates.standing import FEW
from matchlift.analysis.questions.levels import pairs_of, term_names
from matchlift.analysis.questions.properties import Subgroups, read_subgroups
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.estimates import MEAN
from matchlift.data.results.questions import SubgroupRow, SubgroupSpreadRow
from matchlift.data.results.trails import TRAILS
from matchlift.data.study import ALL_MODELS

_CANNOT = "Effects cannot be compared by {name:quoted}: "

OTHER_MODELS = FindingKind(
    "attribute",
    "qualify",
    "Some values of {name:quoted} have no estimate for {models:model}, so their means are over "
    "different models.",
    remedy="Quote the differences, each of which is over the models that have both values.",
)
OTHER_CELLS = FindingKind(
    "attribute",
    "qualify",
    "For {models:model}, only some values of {name:quoted} have {lacking:cell}, so a difference "
    "between values may be one between cells.",
    remedy="Keep the cells that all have with --where.",
)
NO_AUTHOR = FindingKind(
    "attribute",
    "qualify",
    _CANNOT + "it names none of the study's models.",
    remedy="If it spells one differently, give aliases.",
    severity="note",
)
ALL_OWN = FindingKind(
    "attribute", "qualify", _CANNOT + "every item is the replying model's own.", severity="note"
)
ONE_LEVEL = FindingKind(
    "attribute",
    "qualify",
    _CANNOT + "no model has {labelled:?labelled }trials from two items or clusters at each of two "
    "levels (levels seen: {levels}{levels:!none}).",
    remedy="Check the column{labelled:? and the labels}.",
)


def ask(design: Design) -> Iterator[Asked]:
    for kinds, group in product(read_subgroups(design.trials), design.groups):
        places, compared = kinds.places.filter(group=group.group), False
        for outcome in design.trials.study.outcomes:
            for item in _of_outcome(group, outcome, kinds, places):
                if isinstance(item, Measurement) and item.row.key("against"):
                    compared |= bool(item.measured)
                yield item
        if not compared:
            yield _nothing_to_compare(group, kinds, set(places["level"]))


def _among(outcome: str, places: pl.DataFrame, design: Design) -> Panel:
    return design.panel(outcome).among(places)


def _of_outcome(
    design: Design, outcome: str, kinds: Subgroups, places: pl.DataFrame
) -> Iterator[Asked]:
    whole, run = Form(design, outcome), set(places.select("model", "level").unique().rows())
    forms = {
        level: Form(design, outcome, partial(_among, outcome, places.filter(level=level)))
        for level in kinds.levels
    }
    blank: dict[str, dict[str, None]] = {}
    for term in term_names(design, outcome):
        row = partial(
            SubgroupRow, group=design.group, outcome=outcome, term=term, column=kinds.name
        )
        by_level = {level: form.effect(row(level=level)) for level, form in forms.items()}
        # A model with a single level would move the mean of that level and no other.
        counts = Counter(
            model for measurement in by_level.values() for model in measurement.measured
        )
        single = [model for model, count in counts.items() if count == 1 < max(counts.values())]
        yield from (replace(measurement, apart=single) for measurement in by_level.values())
        for level, against in pairs_of(kinds.levels):
            yield by_level[level].minus(by_level[against], row(level=level, against=against))
        yield from _spreads(design, by_level)
        yield from _unlike(whole, kinds.name, term, forms, by_level, single)
        for model, level in product(whole.panel.columns_of, by_level):
            has_term = term == MEAN or model in whole.effects(term)
            if has_term and (model, level) in run and not by_level[level].by_model[model]:
                blank.setdefault(model, {})[level] = None
    yield from blank_parts(
        whole, f"{kinds.name} =", {m: list(levels) for m, levels in blank.items()}
    )


def _spreads(design: Design, by_level: Mapping[str, Measurement]) -> Iterator[SubgroupSpreadRow]:
    """Each model's effects at three levels or more, and their mean over models that have all."""
    # A level with a few items would bring nearly all the noise, and hide how the others differ.
    levels = [
        measurement
        for measurement in by_level.values()
        if any(m.df + 1.5 > FEW for m in measurement.measured.values())
    ]
    parts: dict[str, list[Measured | None]] = {
        model: [measurement.by_model.get(model) for measurement in levels]
        for model in design.models
    }
    reference = design.trials.study.reference or ()
    if whole := [
        model for model, values in parts.items() if all(values) and model not in reference
    ]:
        parts[ALL_MODELS] = [measurement.mean_over(whole) for measurement in levels]
    for model, values in parts.items():
        measured = [value for value in values if value]
        if len(measured) > 2:
            first = levels[0].row
            row = SubgroupSpreadRow(
                group=design.group,
                outcome=first.key("outcome"),
                model=model,
                term=first.key("term"),
                column=first.key("column"),
                n_levels=len(measured),
                n_models=len(whole) if model == ALL_MODELS else 1,
            )
            yield with_spread(row, measured)


def _unlike(
    whole: Form,
    name: str,
    term: str,
    forms: Mapping[str, Form],
    by_level: Mapping[str, Measurement],
    single: list[str],
) -> Iterator[Finding]:
    """What else differs between the levels' effects: their models, or their cells."""
    group, outcome = whole.design.group, whole.outcome
    members = [
        estimated
        for measurement in by_level.values()
        if (estimated := measurement.measured.keys() - single)
    ]
    if some := set().union(*members) - set.intersection(*members or [set()]):
        yield OTHER_MODELS(group=group, outcome=outcome, term=term, name=name, models=some)
    cells: dict[str, list[set[str]]] = {}
    for form in forms.values() if term != MEAN else ():
        for model, effect in form.effects(term).items():
            cells.setdefault(model, []).append({cell for cell, _ in effect.keys})
    uneven = {
        model: set.union(*level_cells) - set.intersection(*level_cells)
        for model, level_cells in cells.items()
    }
    if lacking := set().union(*uneven.values()):
        models = [model for model, differing in uneven.items() if differing]
        yield OTHER_CELLS(
            group=group, outcome=outcome, term=term, name=name, models=models, lacking=lacking
        )


def _nothing_to_compare(design: Design, kinds: Subgroups, present: set[str]) -> Finding:
    seen = [level for level in kinds.levels if level in present]
    kind = ONE_LEVEL
    if kinds.rule.is_model and len(seen) == 1:
        kind = NO_AUTHOR if seen == ["other"] else ALL_OWN
    labelled = bool(design.trials.labelled)
    return kind(group=design.group, outcome=TRAILS, name=kinds.name, levels=seen, labelled=labelled)
