"""Findings for what the data cannot say: an empty estimate always has one."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import replace

import numpy as np

from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.observed import measure, t_quantile
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Effect, effects
from matchlift.analysis.estimates.fit import Evidence
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.path import Answer
from matchlift.analysis.estimates.standing import FEW, Standing
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.estimates import LeaderboardRow
from matchlift.data.rows import Row
from matchlift.data.study import ALL_MODELS

# Cells that a model lacks matter if they move the others' effects by this share of its half-width.
FAIR_PART = 0.5

_NEEDS = (
    "that needs {labelled:?labelled}{labelled:!valid} trials of at least two items (or clusters) "
    "on every side."
)
_ITEMS = "{labelled:?labelled }items"

NO_SCALE = FindingKind(
    "no-data",
    "qualify",
    "{outcome} has one value in every trial, so nothing gives its intervals a scale.",
    remedy="State its bounds with --bounds.",
)
NO_LABELS = FindingKind(
    "no-data",
    "qualify",
    "No model has labels for {outcome} on two items (or clusters) in one cell, so nothing is "
    "estimated.",
    remedy="Label more items, or leave out --label to see the grades alone.",
)
NO_TRIALS = FindingKind(
    "no-data",
    "qualify",
    "No model has a valid {outcome} for two items (or clusters) in one cell, so nothing is "
    "estimated.",
    remedy="Add items, or see why trials are invalid.",
)
NO_ESTIMATE = FindingKind(
    "no-data",
    "qualify",
    "There is no estimate of {terms:?{terms:term}}{terms:!some cell means} for {model}: " + _NEEDS,
    "The mean over models is over the others.",
    severity="note",
)
NO_PART = FindingKind(
    "no-data",
    "qualify",
    "For {model}, an estimate is missing for {what} {parts}: " + _NEEDS,
    remedy="{labelled:?Label some of their items}{labelled:!Add items}.",
    severity="note",
)
NO_PAIRS = FindingKind(
    "no-data",
    "qualify",
    f"No two models share {_ITEMS}, so none is compared or ranked.",
    remedy=f"Give them the same {_ITEMS}.",
    severity="note",
)
SOME_PAIRS = FindingKind(
    "no-data",
    "qualify",
    f"{{n:#pair}} of models cannot be compared, for want of shared {_ITEMS} and cells: {{pairs}}.",
    remedy=f"Give the models the same {_ITEMS}.",
    severity="note",
)
UNRANKED = FindingKind(
    "no-data",
    "qualify",
    f"The leaderboard leaves out {{model}}, for want of the {_ITEMS} and cells that the other "
    "models have.",
    "Any order that had it would go against a paired comparison, or rest on none.",
    severity="note",
    tables=("leaderboard",),
)
FEW_ITEMS = FindingKind(
    "few-items",
    "qualify",
    "Estimates for {model} rest on as few as {n} {unit}s, which say little of how {unit}s vary.",
    remedy="Quote the unpooled interval too, or add {unit}s.",
)
SMALL_MODEL = FindingKind(
    "few-items",
    "qualify",
    "(all) leaves out {model} wherever that has under {few} items (or clusters) and another model "
    "has over twice as many, since so few would decide its interval.",
    "The column n_models counts the models in each (all).",
    severity="note",
)
CARRIED = FindingKind(
    "few-items",
    "qualify",
    "Most of the error of (all) comes from {carriers:model}, with under a fifth of the others' "
    "items, since each model weighs the same.",
    remedy="Add items, or analyse again without, using --where.",
)
OTHER_CELLS = FindingKind(
    "missing-cells",
    "withhold",
    "{model} has too few trials in {lacking:cell}, so its {term} is not the others' quantity.",
    "{shift:?On its cells alone, their effects would move by {shift:difference}.}",
    remedy="Collect the missing cells, or keep the cells that all models have with --where.",
)
OTHER_DOSES = FindingKind(
    "missing-cells",
    "withhold",
    "{short:model} {short:has/have} too few trials in {lacking:cell}, so the mean of {term} over "
    "models is the slope over no one range.",
    remedy="Keep the levels that all models have with --where.",
)
SOME_STRATA = FindingKind(
    "missing-cells",
    "qualify",
    "For {model}, {term} is averaged over only some of its {whole} comparisons, because cells are "
    "missing.",
    "Where those comparisons differ, it is not the same quantity as in a full design.",
    remedy="Collect the missing cells.",
)
NOTHING_URGED = FindingKind(
    "targets",
    "qualify",
    "{name:term} has no estimate for {outcome}: no target was urged in the cells that it compares, "
    "so there is nothing to follow.",
    remedy="Compare a cell that has targets, or another outcome.",
)
SOME_URGED = FindingKind(
    "targets",
    "qualify",
    "{term} is averaged over the {urged} of its {whole} comparisons in which a target was urged; "
    "the others have nothing to follow.",
    severity="note",
)
UNPAIRED = FindingKind(
    "unpaired",
    "qualify",
    "For {model}, the two sides of {term} have different items, so it is estimated unpaired and "
    "includes any difference between those items.",
    remedy="Give every level the same items, unless they were assigned at random.",
)
ACROSS_ITEMS = FindingKind(
    "unpaired",
    "qualify",
    "For {model}, each level of {factor} has items of its own.",
    "The slope says what goes with {factor}, and includes whatever else differs between those "
    "items, unless they were assigned at random.",
)


def lack_labels(panel: Panel) -> set[str]:
    """The models with a cell that has grades, and too few labels to correct them."""
    return {
        model
        for (model, key), counts in (panel.counts.items() if panel.labels else ())
        if counts.observed is not None and (model, key) not in panel.column
    }


def unfitted(panel: Panel) -> Finding:
    """Why there is no fit at all."""
    return (NO_SCALE if panel.column else NO_LABELS if lack_labels(panel) else NO_TRIALS)()


def few_items(panel: Panel, standings: Sequence[Standing]) -> Iterator[Finding]:
    """Models that have a cell with too few items for the spread between them to be known."""
    clusters = (panel.by_cluster(panel.valid) > 0).sum(axis=0)
    unit = "item" if (clusters == panel.size).all() else "cluster"
    fewest = {model: int(clusters[columns].min()) for model, columns in panel.columns_of.items()}
    least = min(fewest.values())
    yield from (FEW_ITEMS(model=m, n=least, unit=unit) for m, n in fewest.items() if n < FEW)
    fitted = [
        (standing.evidence, standing.reference) for standing in standings if standing.evidence
    ]
    small = {
        m
        for evidence, apart in fitted
        for m in evidence.by_model
        if m not in (*evidence.members, *apart)
    }
    yield from (SMALL_MODEL(model=model, few=FEW) for model in sorted(small))
    if carriers := {model for evidence, _ in fitted for model in _carrier(evidence)}:
        yield CARRIED(model=ALL_MODELS, carriers=carriers)


def _carrier(evidence: Evidence) -> Iterator[str]:
    """A model whose few items give over half of the variance of the mean over models."""
    if evidence.overall:
        members = {model: evidence.by_model[model] for model in evidence.members}
        model, value = max(members.items(), key=lambda member: member[1].error)
        few = value.n_items < max(member.n_items for member in members.values()) / 5
        if few and (value.error / len(members)) ** 2 > evidence.overall.error**2 / 2:
            yield model


def effect_findings(form: Form, terms: Sequence[Contrast]) -> Iterator[Finding]:
    """Effects that are missing, that rest on some of their strata, or that are unpaired."""
    panel, by_model = form.panel, {term.name: form.effects(term.name) for term in terms}
    for model in panel.models:
        lacking = [term for term, term_effects in by_model.items() if model not in term_effects]
        if lacking or any((model, key) not in panel.column for key in panel.keys):
            yield NO_ESTIMATE(model=model, terms=lacking, labelled=bool(panel.labels))
    matched, reference = panel.scale.is_matched, form.design.trials.study.reference or ()
    trended = {term.factor for term in panel.terms if term.kind == "trend"}
    for term in panel.terms:
        term_effects, name = by_model.get(term.name, {}), term.name
        # A stratum that pushes no target has no lift by design, which is no gap.
        whole = len(panel.strata[name] if matched else term.strata)
        unlike = list(_other_cells(panel, term, term_effects, reference))
        yield from unlike
        for model, effect in term_effects.items():
            if len(effect.strata) < whole and all(f.model != model for f in unlike):
                yield SOME_STRATA(model=model, term=name, whole=whole)
            if not effect.paired and not panel.independent and term.is_primary:
                if effect.is_slope:
                    yield ACROSS_ITEMS(model=model, term=name, factor=term.factor)
                elif trended.isdisjoint(term.levels):
                    yield UNPAIRED(model=model, term=name)
        if matched and term.kind in ("custom", "trend") and name not in by_model:
            yield NOTHING_URGED(name=name)
        if term_effects and term.kind in ("main", "custom", "trend") and whole < len(term.strata):
            yield SOME_URGED(term=name, urged=whole, whole=len(term.strata))


def _other_cells(
    panel: Panel, term: Contrast, model_effects: Mapping[str, Effect], reference: Collection[str]
) -> Iterator[Finding]:
    """Models whose effect rests on fewer cells than others', where that changes what it is.

    The models that have more show how much: their effect is measured without those cells too. A
    slope is right for its own range, and only their mean is not.
    """
    keys = {model: effect.keys for model, effect in model_effects.items()}
    every = frozenset().union(
        *(model_keys for model, model_keys in keys.items() if model not in reference)
    )
    short = {}
    for cells in {model_keys for model_keys in keys.values() if every - model_keys}:
        fuller = [model for model, model_keys in keys.items() if model_keys > cells]
        kept = {(m, key): at for (m, key), at in panel.column.items() if key in cells}
        narrowed = effects(replace(panel, column=kept), term.name)
        shifts = [
            measure(panel, narrowed[m].quantity).estimate
            - measure(panel, model_effects[m].quantity).estimate
            for m in fuller
            if m in narrowed
        ]
        shift = float(np.mean(shifts)) if shifts else None
        for model in (model for model, model_keys in keys.items() if model_keys == cells):
            measured = measure(panel, model_effects[model].quantity)
            if shift is None or abs(shift) > FAIR_PART * t_quantile(measured.df) * measured.error:
                absent = {key for key in every if (model, key) not in panel.column}
                short[model] = shift, {cell for cell, _ in absent or every - cells}
    if term.kind != "trend":
        for model, (shift, lacking) in sorted(short.items()):
            share = panel.scale.is_share
            yield OTHER_CELLS(
                model=model, term=term.name, lacking=lacking, shift=shift, is_share=share
            )
    elif short.keys() - set(reference):
        lacking = set().union(*(cells for _, cells in short.values()))
        yield OTHER_DOSES(model=ALL_MODELS, term=term.name, short=set(short), lacking=lacking)


def blank_parts(form: Form, what: str, blank: Mapping[str, Collection[str]]) -> Iterator[Finding]:
    """`blank` has the subgroups or wordings that each model ran and has no estimate for."""
    for model, parts in blank.items():
        yield NO_PART(
            group=form.design.group,
            outcome=form.outcome,
            model=model,
            what=what,
            parts=parts,
            labelled=bool(form.panel.labels),
        )


def comparison_findings(panel: Panel, overall: Answer, board: Sequence[Row]) -> Iterator[Finding]:
    """Pairs of models with no items in common, and models that could not be ranked."""
    labelled, rows = bool(panel.labels), overall.differences
    pairs = [
        f"{row.key('model')} with {row.key('other')}"
        for row in rows
        if row.observed is None and {row.key("model"), row.key("other")} <= panel.columns_of.keys()
    ]
    if pairs and len(pairs) == len(rows):
        yield NO_PAIRS(labelled=labelled)
        return
    if pairs:
        yield SOME_PAIRS(n=len(pairs), pairs=pairs[:20], labelled=labelled)
    listed = {
        *overall.standing.reference,
        *(r.model for r in board if isinstance(r, LeaderboardRow)),
    }
    yield from (UNRANKED(model=m, labelled=labelled) for m in panel.models if m not in listed)
