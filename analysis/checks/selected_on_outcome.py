"""`selected-on-outcome`: a level was run only on items with a certain control outcome."""

import shlex
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from statistics import fmean

import numpy as np
import polars as pl
from scipy.special import chdtrc

from matchlift.analysis.checks.context import PRACTICAL_SIZES, Context
from matchlift.analysis.checks.verdict import (
    CHANCE,
    NEEDS_FACTOR,
    NEEDS_REPLIES,
    Verdict,
    grade_difference,
    skipped,
)
from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure, measure_values
from matchlift.analysis.design.panel import Array, Mask, Panel
from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, rough_difference, rough_value, series
from matchlift.data.terms import cells_of
from matchlift.data.trials import invalid_column, outcome_column, term_name
from matchlift.data.trials.retries import carried
from matchlift.data.trials.retries.selection import Split

NAME = "selected-on-outcome"
FEWEST = 3
# With no sharp rule, the items that were run must differ from the rest by this many SDs.
SIZE = 0.5
# A control that never varies on so many items is worth a word.
MANY = 20
# For checks that would report the same fault again.
SEE = "Some levels have their own items: see selected-on-outcome."


@dataclass(frozen=True)
class Pair:
    """One model's items in a `first` cell, and its values in a `second`, NaN where it has none.

    `had_rows` is true if the second cell has rows for the items that it lacks, but no value.
    """

    model: str
    items: Mask
    first: Array
    second: Array
    had_rows: bool

    @cached_property
    def kept(self) -> Mask:
        return ~np.isnan(self.second)

    @property
    def shift(self) -> float:
        """How far the first cell's mean moves when only the kept items count."""
        return float(self.first[self.kept].mean() - self.first.mean())

    def chance(self, side: int) -> float:
        """The chance of keeping only such low (1) or high (-1) values; 1 if no rule shows."""
        split = Split(side * self.first[self.kept], side * self.first[~self.kept])
        # Hard items also lose more trials, so empty rows need a rule that none breaks.
        if (
            self.had_rows
            and not split.parted
            and (split.strays or split.beyond < len(split.rest) / 2)
        ):
            return 1.0
        return split.chance()


@dataclass(frozen=True)
class Selection:
    """`factor` was run at `second` only where the outcome was low (`side` 1) or high at `first`."""

    outcome: str
    factor: str
    first: str
    second: str
    term: str
    side: int
    pairs: Sequence[Pair]
    everyone: bool


def check(context: Context) -> Verdict:
    """An error when a rule on the control's outcome says which items have a level."""
    if not context.varied:
        return NEEDS_FACTOR
    if not context.outcomes:
        return NEEDS_REPLIES
    if context.trials.study.data.carry_control:
        return Verdict("With --carry-control, each effect is over all of the control's items.")
    compared = context.once(_compared)
    if not any(compared.values()):
        return skipped("Needs items that have both a level and its control, and no --target.")
    selected = context.once(selections)
    findings = list(_errors(context, selected))
    known = {selection.term for selection in selected}
    unsure = ""
    for (name, factor, level, mirrored), pairs in compared.items():
        term = term_name({factor: level})
        if mirrored or term in known or not pairs:
            continue
        findings += _untypical(context, name, factor, level, pairs, len(compared))
        findings += _constant_control(context, name, factor, level, pairs)
        worst = max(pairs, key=lambda pair: abs(pair.shift))
        if abs(worst.shift) > context.practical_size(name, float(worst.first.std())):
            shift = rough_difference(worst.shift, context.trials.scale(name).is_share)
            unsure = (
                f"The control's {name} for {worst.model} moves by {shift} on the items that have "
                f"{factor}={level}, which may be chance. {PRACTICAL_SIZES}"
            )
    if all(pair.kept.all() for pairs in compared.values() for pair in pairs):
        detail = "Each level has a value on every item that its control has."
    else:
        detail = "The items that have each level were compared with the rest at the control."
    return Verdict(detail if findings else unsure or detail, findings, sure=not unsure)


def selections(context: Context) -> list[Selection]:
    """Each level that was selected by a rule, on the outcome that shows it most plainly."""
    if not context.outcomes or context.trials.study.data.carry_control:
        return []
    compared = context.once(_compared_as_run)
    # An error stops a strict run, so it needs more proof than a warning.
    level_of_chance = CHANCE / 10 / (max(len(compared), 1) * context.groups)
    found: dict[str, tuple[float, Selection]] = {}
    for (name, factor, level, mirrored), pairs in compared.items():
        partial = [pair for pair in pairs if not pair.kept.all()]
        for side in (1, -1) if partial else ():
            chances = np.array([pair.chance(side) for pair in partial])
            # Fisher's combination. Models that kept the same items are one piece of evidence.
            distinct = {p.kept.tobytes(): c for p, c in zip(partial, chances, strict=True)}
            logs = np.log(np.maximum(list(distinct.values()), 1e-300))
            together = float(chdtrc(2 * len(logs), -2 * logs.sum()))
            alone = chances * len(partial) <= level_of_chance
            ruled = chances < 1 if (chances < 1).mean() > 0.5 else alone
            chance = min(together, chances.min() * len(partial)) if ruled.any() else 1.0
            own = [pair for pair, has in zip(partial, ruled, strict=True) if has]
            term, ends = term_name({factor: level}), (context.trials.levels[factor][0], level)
            enough = sum(int((~pair.kept).sum()) for pair in own) >= FEWEST
            if enough and chance < found.get(term, (level_of_chance,))[0]:
                first, second = reversed(ends) if mirrored else ends
                everyone = {pair.model for pair in own} == {pair.model for pair in pairs}
                selection = Selection(name, factor, first, second, term, side, own, everyone)
                found[term] = chance, selection
    return [selection for _, selection in found.values()]


def selected_cells(context: Context, *, left_empty: bool = False) -> list[str]:
    """The cells of the selected levels, in which other checks expect no full set of items.

    With `left_empty`, only where an empty outcome plainly means that the item was not run.
    """
    selected = {
        (one.factor, one.second)
        for one in context.once(selections)
        if not left_empty or all(p.had_rows and not np.ptp(p.first[p.kept]) for p in one.pairs)
    }
    return [cell for cell, at in cells_of(context.levels).items() if selected & at.items()]


def _compared(context: Context) -> dict[tuple[str, str, str, bool], list[Pair]]:
    """By outcome, factor and level; and mirrored, since the control may be the one selected."""
    return {
        (name, factor, level, mirrored): list(_pairs(data, term_name({factor: level}), mirrored))
        for name in context.outcomes
        if not context.trials.scale(name).is_matched
        for data in [context.design.panel(name)]
        for factor in context.varied
        for level in context.trials.levels[factor][1:]
        for mirrored in (False, True)
    }


def _compared_as_run(context: Context) -> dict[tuple[str, str, str, bool], list[Pair]]:
    """The same without the scores that `--invalid` gives, which would hide what was not run."""
    trials = context.trials
    scored = [name for name in context.outcomes if trials.study.outcomes[name].invalid is not None]
    if not scored:
        return context.once(_compared)
    frame = trials.frame.with_columns(
        pl.when(~pl.col(invalid_column(name))).then(outcome_column(name)) for name in scored
    )
    return _compared(Context(Design(replace(trials, frame=frame), context.group)))


def _pairs(data: Panel, term: str, mirrored: bool) -> Iterator[Pair]:
    for stratum in data.strata[term]:
        keys = sorted(stratum, key=stratum.__getitem__, reverse=mirrored)
        for model in data.columns_of:
            if any((model, key) not in data.column for key in keys):
                continue
            first, second = (data.column[model, key] for key in keys)
            items = data.valid[:, first]
            lacking = items & ~data.valid[:, second]
            if items.sum() - lacking.sum() >= 2:
                had_rows = bool(data.planned[lacking, second].sum() > lacking.sum() / 2)
                values = data.values[items, first], data.values[items, second]
                yield Pair(model, items, *values, had_rows)


def _errors(context: Context, selected: Sequence[Selection]) -> Iterator[Finding]:
    """One for the whole study if one rule chose the items of every level, for every model."""
    rules = {(one.outcome, one.factor, one.first, one.side, one.everyone) for one in selected}
    terms = sum(len(context.levels[factor]) - 1 for factor in context.varied)
    whole = len(rules) == 1 and len(selected) == terms and selected[0].everyone
    for alike in [selected] if whole else [[one] for one in selected]:
        first = alike[0]
        outcome = first.outcome if len(context.outcomes) == 1 else ""
        models = dict.fromkeys(pair.model for pair in first.pairs)
        for model in [""] if first.everyone and len(models) > 1 else models:
            term = first.term if len(alike) == 1 else ""
            yield Finding(NAME, "error", _message(context, alike, model), model, outcome, term)


def _message(context: Context, alike: Sequence[Selection], model: str) -> str:
    first = alike[0]
    name, factor = first.outcome, first.factor
    share = context.trials.scale(name).is_share
    pairs = {one.second: [pair for pair in one.pairs if model in ("", pair.model)] for one in alike}
    values = np.concatenate([pair.first for pair in pairs[first.second]])
    kept = np.concatenate([pair.kept for pair in pairs[first.second]])
    if np.ptp(values[kept]) == 0:
        rule = f"was {values[kept][0]:g}"
    else:
        there, elsewhere = (
            rough_value(float(values[part].mean()), share) for part in (kept, ~kept)
        )
        rule = f"was {'low' if first.side > 0 else 'high'} ({there}, against {elsewhere})"

    def spelled(means: Mapping[str, float]) -> str:
        each = (
            rough_difference(mean, share) + f" for {level}" * (len(alike) > 1)
            for level, mean in means.items()
        )
        return series(each, 3)

    changes = {
        level: fmean(float(np.nanmean(pair.second - pair.first)) for pair in own)
        for level, own in pairs.items()
    }
    gains = _gains(context, first, pairs)
    flags = "--carry-control"
    if first.first != context.trials.levels[factor][0]:
        flags = f"--factor {shlex.quote(f'{factor}={first.first}')} and {flags}"
    return (
        f"{factor}={series(pairs, 3)} {'have' if alike[1:] else 'has'} results"
        f"{model and f' for {model}'} only on items where {name} {rule} at {factor}={first.first} "
        f"({kept.sum():,} of {len(kept):,}). So the change "
        f"({spelled(changes)}) is for those items alone and includes "
        f"what a second try would {'gain' if first.side > 0 else 'lose'} by chance, and the "
        "levels' means cannot be compared. If the other items keep the outcome that they had, "
        f"the change is {spelled(gains)}: give {flags} for that, or run every "
        "item at every level."
    )


def _gains(
    context: Context, selection: Selection, pairs: Mapping[str, Sequence[Pair]]
) -> dict[str, float]:
    """Each level's effect as `--carry-control` would give it, averaged over the pairs' models."""
    trials, factor, name = context.trials, selection.factor, selection.outcome
    order = tuple(dict.fromkeys([selection.first, *trials.levels[factor]]))
    levels = {**trials.levels, factor: order}
    found = carried(trials.frame, levels, context.outcomes)
    study = trials.study.model_copy(update={"contrasts": {}})
    frame = pl.concat([found.run, found.added])
    design = Design(replace(trials, frame=frame, levels=levels, study=study), context.group)
    gains = {}
    for level, own in pairs.items():
        effects = design.effects(name, term_name({factor: level}))
        models = {pair.model for pair in own}
        gains[level] = fmean(
            measure(design.panel(name), effects[m].quantity).estimate for m in models
        )
    return gains


def _untypical(
    context: Context, name: str, factor: str, level: str, pairs: Sequence[Pair], terms: int
) -> Iterator[Finding]:
    """Items chosen by a looser rule, such as another model's failures."""
    data, share = context.design.panel(name), context.trials.scale(name).is_share
    warned = set()
    for pair in pairs:
        if pair.had_rows or pair.model in warned or pair.kept.all():
            continue
        kept = np.zeros_like(pair.items)
        kept[pair.items] = pair.kept
        values = np.zeros(len(kept))
        values[pair.items] = pair.first
        parts = kept, pair.items & ~kept
        clusters = min(data.n_clusters(part) for part in parts)
        spread = float(pair.first.std())
        if clusters < FEWEST or abs(pair.shift) <= context.practical_size(name, spread):
            continue
        sides = measure_values(np.where(parts, values, np.nan).T, data.cluster)
        error = np.linalg.norm(sides[0].influence - sides[1].influence)
        there, elsewhere = (float(values[part].mean()) for part in parts)
        severity = grade_difference(
            there - elsewhere,
            # One item's worth of doubt, so that a few items that agree prove nothing.
            float(np.hypot(error, spread / clusters**0.5)),
            clusters - 1,
            size=SIZE * spread,
            comparisons=len(pairs) * terms * context.groups,
        )
        if severity:
            warned.add(pair.model)
            message = (
                f"{pair.model} has {factor}={level} on {pair.kept.sum():,} of {len(pair.kept):,} "
                f"items, which are not typical: at the control their {name} is "
                f"{rough_value(there, share)}, against {rough_value(elsewhere, share)} on the "
                "rest. The effect is about those items alone, and the two levels' means cannot be "
                "compared. Run every item at every level, or say how they were chosen."
            )
            yield Finding(NAME, severity, message, pair.model, name, term_name({factor: level}))


def _constant_control(
    context: Context, name: str, factor: str, level: str, pairs: Sequence[Pair]
) -> Iterator[Finding]:
    """The table may hold only the items that were selected, and then their control never varies."""
    if context.from_harness or context.trials.scale(name).is_change:
        return
    every = np.concatenate([pair.first for pair in pairs])
    if (
        len(every) < MANY
        or np.ptp(every)
        or all((p.second[p.kept] == every[0]).all() for p in pairs)
    ):
        return
    data = context.design.panel(name)
    # Models that share some items and not others were each given their own.
    had = {model: data.planned[:, own].any(axis=1) for model, own in data.columns_of.items()}
    takers = np.sum([had[model] for model in {pair.model for pair in pairs}], axis=0)
    own_items = takers.max() > 1 and (takers == takers.max()).sum() < (takers > 0).sum() / 2
    models = listing(sorted({pair.model for pair in pairs}), 3)
    message = (
        f"At the control of {factor}={level}, {name} is {every[0]:g} on every one of "
        f"{counted(int((takers > 0).sum()), 'item')} of {models}"
        f"{', and the models have different items' if own_items else ''}. If items were kept for "
        "that reason, the effect is about such items alone and includes what a second try would "
        "change by chance. Then add the control's other items and give --carry-control."
    )
    yield Finding(
        NAME, "warning" if own_items else "note", message, "", name, term_name({factor: level})
    )
