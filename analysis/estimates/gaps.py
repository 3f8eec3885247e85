"""Findings for what the data cannot say: an empty estimate always has one."""

from collections.abc import Collection, Iterator, Mapping, Sequence

from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.quantities import Effect
from matchlift.analysis.estimates.fit import FEW, Evidence
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted
from matchlift.data.results.estimates import ComparisonRow, LeaderboardRow
from matchlift.data.study import ALL_MODELS

type Effects = Mapping[str, Mapping[str, Effect]]


def lack_labels(panel: Panel) -> set[str]:
    """The models with a cell that has grades, and too few labels to correct them."""
    return {
        model
        for (model, key), counts in (panel.counts.items() if panel.labels else ())
        if counts.observed is not None and (model, key) not in panel.column
    }


def needed(panel: Panel) -> str:
    """What an estimate rests on. A label counts only on a valid trial."""
    return "labelled trials" if panel.labels else "valid trials"


def unfitted(panel: Panel) -> Finding:
    """Why there is no fit at all."""
    if panel.column:
        text = (
            f"{panel.outcome} has one value in every trial, so nothing gives its intervals a "
            "scale. State its bounds with --bounds."
        )
    elif lack_labels(panel):
        text = (
            f"No model has labels for {panel.outcome} on two items (or clusters) in one cell, so "
            "nothing is estimated. Label more items, or leave out --label to see the grades alone."
        )
    else:
        text = (
            f"No model has a valid {panel.outcome} for two items (or clusters) in one cell, so "
            "nothing is estimated. Add items, or see why trials are invalid."
        )
    return Finding("no-data", "warning", text)


def few_items(panel: Panel, contrasts: Sequence[Evidence]) -> Iterator[Finding]:
    """Models that have a cell with too few items for the spread between them to be known."""
    clusters = (panel.by_cluster(panel.valid) > 0).sum(axis=0)
    fewest = {model: int(clusters[columns].min()) for model, columns in panel.columns_of.items()}
    if models := [model for model, count in fewest.items() if count < FEW]:
        unit = "item" if (clusters == panel.size).all() else "cluster"
        yield Finding(
            "few-items",
            "warning",
            f"Estimates for {listing(models)} rest on as few as "
            f"{counted(min(fewest.values()), unit)}, which say little of how {unit}s vary. "
            f"Quote the unpooled interval too, or add {unit}s.",
            _only(models),
        )
    if left_out := sorted({m for one in contrasts for m in one.each if m not in one.members}):
        yield Finding(
            "few-items",
            "note",
            f"(all) leaves out {listing(left_out)} wherever that has under {FEW} items (or "
            "clusters) and another model has over twice as many, since so few would decide its "
            "interval. The column n_models counts the models in each (all).",
            _only(left_out),
        )
    if heavy := sorted({model for one in contrasts if (model := _carrier(one))}):
        yield Finding(
            "few-items",
            "warning",
            f"Most of the error of (all) comes from {listing(heavy)}, with under a fifth of the "
            "others' items, since each model weighs the same. Add items, or analyse again "
            "without, using --where.",
            ALL_MODELS,
        )


def _carrier(evidence: Evidence) -> str | None:
    """A model whose few items give over half of the variance of the mean over models."""
    members = {model: evidence.each[model] for model in evidence.members}
    model, one = max(members.items(), key=lambda each: each[1].error)
    few = one.n_items < max(each.n_items for each in members.values()) / 5
    return (
        model if few and (one.error / len(members)) ** 2 > evidence.overall.error**2 / 2 else None
    )


def effect_findings(panel: Panel, found: Effects) -> Iterator[Finding]:
    """Effects that are missing, that rest on some of their strata, or that are unpaired."""
    lacking: dict[tuple[str, ...], list[str]] = {}
    for model in panel.models:
        terms = tuple(term for term, effects in found.items() if model not in effects)
        if not terms and any((model, key) not in panel.column for key in panel.keys):
            terms = ("some cell means",)
        if terms:
            lacking.setdefault(terms, []).append(model)
    for terms, models in lacking.items():
        yield Finding(
            "no-data",
            "note",
            f"There is no estimate of {listing(terms, 4)} for {listing(models)}: that needs "
            f"{needed(panel)} of at least two items (or clusters) on every side. (all) leaves "
            "them out.",
            _only(models),
        )
    for term in panel.terms:
        effects = found.get(term.name, {})
        # A stratum that pushes no target has no lift by design, which is no gap.
        matched = panel.scale.is_matched
        whole = len(panel.strata[term.name] if matched else term.strata)
        if partial := [model for model, effect in effects.items() if len(effect.strata) < whole]:
            yield Finding(
                "missing-cells",
                "warning",
                f"For {listing(partial)}, {term.name} is averaged over only some of its {whole} "
                "comparisons, because cells are missing. Where those comparisons differ, it is "
                "not the same quantity as in a full design. Collect the missing cells.",
                _only(partial),
                term=term.name,
            )
        if matched and term.kind in ("custom", "trend") and term.name not in found:
            yield Finding(
                "targets",
                "warning",
                f"{term.name} has no estimate for {panel.outcome}: no target was urged in the "
                "cells that it compares, so there is nothing to follow. Compare a cell that has "
                "targets, or another outcome.",
            )
        if (
            matched
            and term.kind in ("main", "custom", "trend")
            and effects
            and whole < len(term.strata)
        ):
            yield Finding(
                "targets",
                "note",
                f"{term.name} is averaged over the {whole} of its {len(term.strata)} comparisons "
                "in which a target was urged; the others have nothing to follow.",
                term=term.name,
            )
        unpaired = [model for model, effect in effects.items() if not effect.paired]
        if unpaired and not panel.independent and term.is_primary:
            yield Finding(
                "unpaired",
                "warning",
                f"For {listing(unpaired)}, the two sides of {term.name} have different items, so "
                "it is estimated unpaired and includes any difference between those items. Give "
                "every level the same items, unless they were assigned at random.",
                _only(unpaired),
                term=term.name,
            )


def blank_parts(
    panel: Panel, what: str, blank: Mapping[str, Collection[str]], follows: str = ""
) -> Iterator[Finding]:
    """`blank` has the subgroups or wordings without an estimate, and the models that ran them."""
    if not blank:
        return
    models = sorted({model for own in blank.values() for model in own})
    remedy = "Label some of their items" if panel.labels else "Add items"
    yield Finding(
        "no-data",
        "note",
        f"For {listing(models, 4)}, an estimate is missing for {what} {listing(blank, 4)}: that "
        f"needs {needed(panel)} of at least two items (or clusters) on every side.{follows} "
        f"{remedy}.",
        _only(models),
        panel.outcome,
    )


def comparison_findings(
    panel: Panel, means: Sequence[ComparisonRow], board: Sequence[LeaderboardRow]
) -> Iterator[Finding]:
    """Pairs of models, and leaderboards, with no items in common."""
    ranked = {row.model for row in board}
    pairs = [
        f"{row.model} with {row.other}"
        for row in means
        if row.estimate is None and {row.model, row.other} <= panel.columns_of.keys()
    ]
    items = "labelled items" if panel.labels else "items"
    if pairs and len(pairs) == len(means):
        text = (
            f"No two models share {items}, so none is compared or ranked. Give them the same "
            f"{items}."
        )
        yield Finding("no-data", "note", text)
        return
    if pairs:
        yield Finding(
            "no-data",
            "note",
            f"{counted(len(pairs), 'pair')} of models cannot be compared, for want of shared "
            f"{items} and cells: {listing(pairs, 3)}. Give the models the same {items}.",
        )
    if left_out := [model for model in panel.models if model not in ranked]:
        text = (
            f"The leaderboard leaves out {listing(left_out)}, for want of {needed(panel)}."
            if ranked
            else f"There is no leaderboard, because no cell has two {items} that every model has."
        )
        yield Finding("no-data", "note", text, _only(left_out))


def _only(models: Sequence[str]) -> str:
    return models[0] if len(models) == 1 else ""
