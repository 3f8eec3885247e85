"""`selected-on-outcome`: whether a trial was run at all depended on an earlier trial's outcome.

Two cases: a level has only the items with a certain outcome at its control, and an item's
repetitions went on until one had a certain outcome.
"""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import polars as pl
from scipy.special import chdtrc

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import UNIT, Context
from matchlift.analysis.checks.mending import matters
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_FACTOR, NEEDS_REPLIES, Verdict
from matchlift.analysis.design import Design
from matchlift.analysis.design.panel import Array, Mask
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import invalid_column, outcome_column, term_name
from matchlift.data.trials.columns import snake_case
from matchlift.data.trials.names import REPETITION
from matchlift.data.trials.selection import Cut, best_cut, over_repetitions, sql_name
from matchlift.data.values import labels, parse_numbers, per_value

NAME = "selected-on-outcome"
# A rule is sharp if what it excludes is this much rarer among what went on than among the rest.
SHARP = 0.25
# Hard items also lose more replies, and may be given more repetitions, so those need a sharper one.
SHARPEST = 0.05
# A control that never varies on so many items is worth a word.
MANY = 20
_ORDER = re.compile(rf"{REPETITION}|(\w+_)?(timestamp|created|date|at)|time")

RETRIED = FindingKind(
    NAME,
    "withhold",
    "{cells} was run {is_sharp:!mostly }on the items that had {rule} at {first:cell}.",
    "A second try changes some of those by chance alone, and a mean over them is not the model's.",
    remedy="Run every item at every level, or declare the design. If there were several attempts "
    "in a row, also list them in order with --attempts.",
    readings={"If the others keep their outcome": "--retried {rule}"},
)
CONTROL_RETRIED = replace(
    RETRIED,
    readings={"If the others keep their outcome": "--factor {factor}={level} --retried {rule}"},
)
UNTYPICAL = FindingKind(
    NAME,
    "qualify",
    "{model} has {cells} on {n} of {total:#item}, which are not typical: at {first:cell} their "
    "{outcome} is {there:value}, against {elsewhere:value} on the rest.",
    "The effect is about those items alone, and the two means cannot be compared.",
    remedy="Run every item at every level, or say how they were chosen.",
)
CONSTANT = FindingKind(
    NAME,
    "withhold",
    "At the control of {term}, {outcome} is {value} on every item"
    "{differ:?, and the models have different items}.",
    "If items were kept for that reason, the effect includes what a second try changes by chance.",
    remedy="Then add the control's other items, and declare the design with --retried.",
)
STOPPED = FindingKind(
    NAME,
    "withhold",
    "An item has a further repetition only after one with {rule}.",
    "A mean over such repetitions is biased. Sampling may have stopped at the first pass, or a "
    "resumed run may have left its stale rows.",
    remedy="Keep only each item's first row, or only its last.",
)
STOPPED_IN_ORDER = replace(
    STOPPED,
    remedy="",
    readings={
        "For the first try alone": "--where {first}",
        "If only each item's last row counts": "--where {last}",
    },
)


@dataclass(frozen=True)
class Pair:
    """One model's `values` in a `first` cell, of which the `kept` items also have a `second`.

    `had_rows` is true if the second cell has rows for the items that it lacks, but no value.
    """

    outcome: str
    factor: str
    level: str
    model: str
    first: str
    second: str
    values: Array
    kept: Mask
    had_rows: bool
    cut: Cut

    @property
    def is_sharp(self) -> bool:
        if self.had_rows:
            return self.cut.stray_ratio <= SHARPEST and self.cut.missed < self.cut.rest / 2
        return self.cut.stray_ratio <= SHARP

    @property
    def shift(self) -> float:
        """How far the first cell's mean moves when only the kept items count."""
        return float(self.values[self.kept].mean() - self.values.mean())


def check(context: Context) -> Verdict:
    """Withhold what rests on trials that an outcome selected, unless the study declares how."""
    if not context.outcomes:
        return NEEDS_REPLIES
    if context.trials.study.carries:
        detail = "The study says that outcomes are carried, so each effect is over all items."
        return Verdict(detail, list(_open_doubts(context)))
    findings = [*_retried(context), *_constant_controls(context), *_stopped(context)]
    if not (findings or context.varied):
        return NEEDS_FACTOR
    return Verdict("What went on was compared with the rest, by its earlier outcome.", findings)


def selected_cells(context: Context, *, left_empty: bool = False) -> list[str]:
    """The cells that were run on selected items, where other checks expect no full set.

    With `left_empty`, only those in which an empty outcome means that the item was not run.
    """
    selected = context.once(_selected)
    return sorted({pair.second for pair in selected if pair.had_rows or not left_empty})


def _open_doubts(context: Context) -> Iterator[Finding]:
    for outcome in context.outcomes:
        doubts = {
            (doubt.finding.model, doubt.finding.cells[0]): doubt
            for doubt in context.trials.doubts
            if (doubt.finding.group, doubt.finding.outcome) == (context.group, outcome)
        }
        shifts = {place: doubt.shift for place, doubt in doubts.items()}
        for model, cells in matters(context.design, outcome, shifts).items():
            yield from (doubts[model, cell].finding for cell in cells)


def _pairs(context: Context) -> list[Pair]:
    """Each way round, since the control may be the level that was selected."""
    trials, pairs = context.trials, []
    for outcome in (name for name in context.outcomes if not trials.scale(name).is_matched):
        design = context.design
        if trials.study.outcomes[outcome].invalid is not None and context.varied:
            # The scores that --invalid gives would hide what was not run.
            as_run = pl.when(~pl.col(invalid_column(outcome))).then(outcome_column(outcome))
            design = Design(replace(trials, frame=trials.frame.with_columns(as_run)))
        panel = design.panel(outcome)
        for factor, level, keys in _strata(context, design, outcome):
            for model in panel.columns_of:
                if any((model, key) not in panel.column for key in keys):
                    continue
                first, second = (panel.column[model, key] for key in keys)
                if panel.pattern[first] == panel.pattern[second]:
                    continue
                items = panel.valid[:, first]
                values, kept = panel.recorded[items, first], panel.valid[items, second]
                had_rows = panel.planned[items, second][~kept].sum() > (~kept).sum() / 2
                place = outcome, factor, level, model, keys[0][0], keys[1][0]
                cuts = filter(None, (best_cut(values, kept, side) for side in (1, -1)))
                pairs += [Pair(*place, values, kept, bool(had_rows), cut) for cut in cuts]
    return pairs


def _strata(
    context: Context, design: Design, outcome: str
) -> Iterator[tuple[str, str, list[tuple[str, str]]]]:
    """A factor, its level in the first of two cells that differ in it alone, and those cells."""
    for factor in context.varied:
        control, *treated = context.trials.levels[factor]
        for level in treated:
            for stratum in design.panel(outcome).strata[term_name({factor: level})]:
                keys = sorted(stratum, key=stratum.__getitem__)
                yield from ((factor, control, keys), (factor, level, keys[::-1]))


def _selected(context: Context) -> list[Pair]:
    """The pairs of the likeliest rule, if it is beyond chance. One procedure has one rule, so a
    rule that is plain in some models and levels also explains those too small to show it."""
    if not context.outcomes or context.trials.study.carries:
        return []
    rules: dict[tuple[str, str, str, int], list[Pair]] = {}
    for pair in context.once(_pairs):
        rules.setdefault((pair.outcome, pair.factor, pair.level, pair.cut.side), []).append(pair)
    chances = {rule: _chance(context, pairs) for rule, pairs in rules.items()}
    likeliest = min(chances, key=chances.__getitem__, default=None)
    if not likeliest or chances[likeliest] > CHANCE / 10 / (len(rules) * context.groups):
        return []
    return [pair for pair in rules[likeliest] if pair.is_sharp or not pair.had_rows]


def _chance(context: Context, pairs: list[Pair]) -> float:
    """Of one rule's signs, by Fisher's combination. Equal sets of items are one piece of evidence.

    Items that all models share may just be a hard part of the benchmark, so those need a sharp
    rule. Where each model has its own, any dependence on its outcome counts.
    """
    first = pairs[0]
    alike = [
        p for p in context.once(_pairs) if (p.outcome, p.factor) == (first.outcome, first.factor)
    ]
    evidence = {p.kept.tobytes(): 1.0 for p in alike if p.level == first.level}
    are_own = len({p.kept.tobytes() for p in pairs if p.second == first.second}) > 1
    for pair in pairs:
        if pair.is_sharp or (are_own and not pair.had_rows):
            evidence[pair.kept.tobytes()] = max(pair.cut.chance, 1e-300)
    logs = np.log(list(evidence.values()))
    return float(min(chdtrc(2 * len(logs), -2 * logs.sum()), np.exp(logs.min()) * len(logs)))


def _retried(context: Context) -> Iterator[Finding]:
    selected, pairs = context.once(_selected), context.once(_pairs)
    if selected:
        plainest = max(selected, key=lambda pair: (pair.cut.fit, pair.cut.kept))
        rule = plainest.cut.sql(sql_name(plainest.outcome))
        places = {(pair.model, pair.second): pair for pair in selected}
        shifts = {place: pair.shift for place, pair in places.items()}
        touched = matters(context.design, plainest.outcome, shifts)
        for (model, cell), pair in places.items():
            # With the scores of --invalid in place of what was not run, nothing shows the shift.
            if cell in touched.get(model, ()) or pair.had_rows:
                seen: dict[str, Any] = {
                    "first": pair.first,
                    "factor": pair.factor,
                    "level": pair.level,
                }
                is_control = pair.level == context.trials.levels[pair.factor][0]
                kind = RETRIED if is_control else CONTROL_RETRIED
                yield kind(
                    model=model,
                    cells=[cell],
                    rule=rule,
                    is_sharp=plainest.is_sharp,
                    severity="error",
                    **seen,
                )
        return
    warned = set()
    for pair in pairs:
        size = context.practical_size(pair.outcome, float(pair.values.std()))
        is_clear = pair.cut.chance < CHANCE / 10 / (len(pairs) * context.groups)
        if is_clear and abs(pair.shift) > size and not pair.had_rows and pair.model not in warned:
            warned.add(pair.model)
            yield UNTYPICAL(
                outcome=pair.outcome,
                model=pair.model,
                cells=[pair.second],
                first=pair.first,
                n=pair.kept.sum(),
                total=len(pair.kept),
                there=pair.values[pair.kept].mean(),
                elsewhere=pair.values[~pair.kept].mean(),
                is_share=context.trials.scale(pair.outcome).is_share,
            )


def _constant_controls(context: Context) -> Iterator[Finding]:
    """The table may hold only the items that were selected, and then their control never varies."""
    for outcome in () if context.from_harness else context.outcomes:
        scale, panel = context.trials.scale(outcome), context.design.panel(outcome)
        key = (context.control, "")
        controls = [panel.column[m, key] for m in panel.models if (m, key) in panel.column]
        values = panel.recorded[:, controls][panel.valid[:, controls]]
        if scale.is_change or len(values) < MANY or np.ptp(values) or not np.ptp(panel.mean):
            continue
        # Models that share some items and not others were each given their own.
        takers = panel.planned[:, controls].sum(axis=1)
        differ = bool(takers.max() > 1 and (takers == takers.max()).sum() < (takers > 0).sum() / 2)
        for factor in context.varied:
            for level in context.levels[factor][1:]:
                term = term_name({factor: level})
                yield CONSTANT(
                    outcome=outcome, term=term, value=values[0], differ=differ, matters=differ
                )


def _stopped(context: Context) -> Iterator[Finding]:
    """Repetitions that went on only after a low outcome, or only after a high one."""
    study = context.trials.study
    if context.from_harness or study.data.independent:
        return
    frame = context.sample
    valid = frame.drop_nulls(outcome_column(context.outcomes[0]))
    if valid.group_by(UNIT).len()["len"].n_unique() <= 1:
        return
    column = _order_column(context, frame)
    order = frame["row"]
    if column:
        text = labels(context.trials.table[column].gather(frame["row"]))
        numbers = per_value(text, parse_numbers)
        order = text if numbers.null_count() > text.null_count() else numbers
    for outcome in context.outcomes:
        score = pl.col(outcome_column(outcome))
        trials = frame.select(*UNIT, score, order=order).drop_nulls()
        if not column and (last := _found_once(trials, score)) is not None:
            trials = trials.with_columns(order=(score == last).rank("ordinal"))
        trials = trials.sort("order")
        trials = trials.with_columns(went_on=pl.col("order") < pl.col("order").max().over(UNIT))
        cuts = {}
        parts = trials.partition_by("model", as_dict=True)
        for (model,), part in parts.items():
            values, went_on = part[outcome_column(outcome)].to_numpy(), part["went_on"].to_numpy()
            for cut in filter(None, (best_cut(values, went_on, side) for side in (1, -1))):
                if cut.stray_ratio <= SHARPEST:
                    cuts[str(model)] = cut
        level = CHANCE / 10 / (2 * len(parts) * len(context.outcomes) * context.groups)
        # One model that shows the rule beyond chance vouches for the smaller signs of the others.
        if not any(cut.chance < level for cut in cuts.values()):
            continue
        items = trials.filter(pl.col("model").is_in(list(cuts))).group_by(UNIT)
        ends = items.agg(first=score.first() - score.mean(), last=score.last() - score.mean())
        means = ends.group_by("model", "cell").agg(pl.col("first", "last").mean())
        shifts = {(model, cell): max(moves, key=abs) for model, cell, *moves in means.iter_rows()}
        for model, cells in matters(context.design, outcome, shifts).items():
            seen: dict[str, Any] = {"rule": cuts[model].sql(sql_name(outcome)), "column": column}
            for end, summary in (("first", "MIN"), ("last", "MAX")) if column else ():
                seen[end] = f"{sql_name(column)} = {over_repetitions(summary, column, study)}"
            kind = STOPPED_IN_ORDER if column else STOPPED
            yield kind(model=model, cells=cells, **seen)


def _found_once(trials: pl.DataFrame, score: pl.Expr) -> float | None:
    """The end of the scale at which sampling stopped, in rows of any order: no item has it twice,
    and every item with fewer repetitions than the most has it."""
    for end in trials.select(low=score.min(), high=score.max()).row(0):
        items = trials.group_by(UNIT).agg(hits=(score == end).sum(), n=pl.len())
        short = items.filter(pl.col("n") < pl.col("n").max())
        repeated = items.filter(pl.col("n") > 1).height
        # By chance, each of those would hold at most half the time.
        is_clear = 0.5 ** min(short.height, repeated) < CHANCE / 20
        if is_clear and (items["hits"] <= 1).all() and short["hits"].min():
            return float(end)
    return None


def _order_column(context: Context, frame: pl.DataFrame) -> str:
    """The column that tells in which order an item's repetitions were run; empty if none does."""
    table, roles = context.trials.table, context.trials.study.columns
    named = (name for name in table.columns if _ORDER.fullmatch(snake_case(name)))
    units = frame.select(UNIT)
    for name in (*filter(None, [roles.repetition]), *named):
        order = table[name].gather(frame["row"]).alias("order")
        if not order.dtype.is_nested() and units.with_columns(order).n_unique() > units.n_unique():
            return name
    # Under any other name: dates, or numbers that count each item's rows.
    for column in columns.other_columns(context):
        text = labels(column.gather(frame["row"])).alias("order")
        if text.has_nulls() or units.with_columns(text).n_unique() < units.height:
            continue
        numbers = per_value(text, parse_numbers)
        step = pl.col("order").rank().over(UNIT) - pl.col("order")
        counts = not numbers.has_nulls() and units.with_columns(order=numbers).n_unique(step) == 1
        if counts or text.str.contains(r"^\d{4}-\d\d-\d\d").all():
            return column.name
    return ""
