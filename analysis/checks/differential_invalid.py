"""`differential-invalid`: whether a trial is valid depends on its cell, or on its model."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.mending import moves
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.truncation import OVERFLOW
from matchlift.analysis.checks.verdict import (
    NEEDS_FACTOR,
    NEEDS_REPLIES,
    NEEDS_STATUS,
    Verdict,
    grade_difference,
    probably_above,
    skipped,
)
from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import Bounds, extremes
from matchlift.analysis.design.observed import Measured, combine, measure, measure_all
from matchlift.analysis.design.quantities import weights
from matchlift.analysis.design.shares import shares
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.leaderboard import equally, overall_means
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import rough_points
from matchlift.data.results.estimates import MEAN, LeaderboardRow, MeanRow
from matchlift.data.study import Outcome
from matchlift.data.trials import invalid_column

NAME = "differential-invalid"
_SEEN = (
    "{high:percent} of the trials of {model} are invalid in {high_cell:cell}, against "
    "{low:percent} in {low_cell:cell}."
)
_BOUNDS = (
    "Whatever they would have been{is_open:? in the range seen}, the effect of {term} on {outcome} "
    "lies between {least:difference} and {most:difference} (worst-case bounds)."
)
LOST = FindingKind(
    NAME,
    "widen",
    _SEEN,
    _BOUNDS,
    readings={"If an invalid reply counts as a score": "--invalid {outcome}=NUMBER"},
)
LOST_IN_CELL = FindingKind(
    NAME,
    "widen",
    "The mean of {outcome} for {model} in {cells} is widened to cover its lost replies.",
    severity="note",
    tables=(MeanRow.TABLE,),
)
LOST_BY_MODEL = FindingKind(
    NAME,
    "widen",
    "{high:percent} of the trials of {model} are invalid, against {low:percent} of those of "
    "{other:model}.",
    "Whatever they would have been{is_open:? in the range seen}, its mean {outcome} lies between "
    "{least:value} and {most:value}, so its place among the models is open.",
    readings=LOST.readings,
    tables=(MeanRow.TABLE, LeaderboardRow.TABLE),
)
NEVER_ANSWERED = FindingKind(
    NAME,
    "qualify",
    _SEEN,
    "They failed before any reply, so the effect is about the other items. " + _BOUNDS,
)
SCORED = FindingKind(
    NAME, "qualify", _SEEN, "They are scored, so the effect on {outcome} includes this gap."
)
SIZE = 0.05
# A gap that is real but under this size is not worth a word.
LEAST = 0.02
# The model never saw these, so what it would have said had no part in their loss.
BEFORE_REPLY = rf"{OVERFLOW}|^(\w*(api|http|request|server).?)?error$|rate.?limit|^[45]\d\d\b"


@dataclass(frozen=True)
class Gap:
    """How far a term moves one model's share of invalid trials, and its two furthest cells."""

    term: str
    model: str
    measured: Measured
    cells: dict[str, Any]


def check(context: Context) -> Verdict:
    """Widen an effect whose sides clearly lose replies at different rates, if that could matter."""
    if not context.varied and len(context.design.models) < 2:
        return NEEDS_FACTOR
    if not context.outcomes:
        return NEEDS_REPLIES
    size = f"The practical size is {rough_points(SIZE)}."
    if not context.invalid_sets:
        return Verdict(f"No trial is invalid. {size}") if context.records_failures else NEEDS_STATUS
    if selected_cells(context, left_empty=True):
        return skipped("The empty trials are those that were not run: see selected-on-outcome.")
    findings: list[Finding] = []
    largest = []
    for outcomes in context.invalid_sets:
        invalid = pl.col(invalid_column(outcomes[0]))
        lost = invalid
        if context.has("status"):
            lost &= ~pl.col("status").str.contains(BEFORE_REPLY)
        findings += (finding for name in outcomes for finding in _by_model(context, name, lost))
        gaps = _gaps(context, outcomes[0], invalid) if context.varied else []
        largest += [abs(gap.measured.estimate) for gap in gaps]
        uneven = after_reply = _uneven(context, gaps)
        if uneven and context.frame.select((invalid & ~lost).any()).item():
            after_reply = _uneven(context, _gaps(context, outcomes[0], lost))
        biased = {(gap.term, gap.model) for gap in after_reply}
        for outcome in outcomes if uneven else ():
            findings += _findings(context, outcome, uneven, biased)
    if findings and not largest:
        return Verdict(f"The models' shares of invalid trials were compared. {size}", findings)
    if not largest:
        return skipped("Needs a model with trials at a level and at its control.")
    detail = f"The largest gap in invalid trials is {rough_points(max(largest))}. {size}"
    return Verdict(detail, findings, sure=round(max(largest), 9) <= SIZE)


def _by_model(context: Context, outcome: str, lost: pl.Expr) -> Iterator[Finding]:
    """A model that loses more replies than another, whose clear lead or lag those could undo."""
    study, panel = context.trials.study, context.design.panel(outcome)
    if study.outcomes[outcome].invalid is not None or panel.scale.is_matched:
        return
    lost_by = {model: s for (model,), s in shares(context.collected, ["model"], lost).items()}
    losers = [model for model, share in lost_by.items() if probably_above(share, SIZE)]
    if not losers:
        return
    means = overall_means(Form(context.design, outcome), equally, ())
    for model in sorted(means.measured.keys() & losers):
        assert means.worst
        least, most = (end.estimate for end in means.worst(model))
        lower, upper = means.measured[model].interval
        rivals = [
            other
            for other, mean in means.measured.items()
            if (least < mean.estimate < lower or upper < mean.estimate < most)
            and other in lost_by
            and probably_above(lost_by[model], lost_by[other].share + SIZE)
        ]
        if rivals:
            other = min(rivals, key=lambda name: lost_by[name].share)
            yield LOST_BY_MODEL(
                outcome=outcome,
                model=model,
                term=MEAN if context.varied else "",
                other=other,
                high=lost_by[model].share,
                low=lost_by[other].share,
                least=least,
                most=most,
                is_share=panel.scale.is_share,
                is_open=not panel.scale.ends,
            )


def _gaps(context: Context, outcome: str, lost: pl.Expr) -> list[Gap]:
    """Each term of each model, with being lost in place of the outcome."""
    spec = Outcome(kind="binary")
    design = Design(
        context.trials.with_value(context.collected, outcome, lost.cast(pl.Float64), spec)
    )
    panel = design.panel(outcome)
    cell_of = {column: key[0] for (_, key), column in panel.column.items()}
    gaps = []
    for term in design.terms:
        effects = design.effects(outcome, term.name)
        quantities = [effect.quantity for effect in effects.values()]
        for model, quantity, measured in zip(
            effects, quantities, measure_all(panel, quantities), strict=True
        ):
            rates = sorted(
                (panel.mean[at], cell_of[at])
                for at in np.flatnonzero(weights(panel, quantity)).tolist()
            )
            (low, low_cell), (high, high_cell) = rates[0], rates[-1]
            cells = {"low": low, "low_cell": low_cell, "high": high, "high_cell": high_cell}
            gaps.append(Gap(term.name, model, measured, cells))
    return gaps


def _uneven(context: Context, gaps: list[Gap]) -> list[Gap]:
    """Those beyond chance, by themselves or with the other models' gaps in the same term."""

    def is_clear(measured: Measured, comparisons: int) -> bool:
        # One item's worth of doubt, so that a few items that agree prove nothing.
        error = float(np.hypot(measured.se, 0.5 / (measured.df + 1)))
        comparisons *= context.groups
        return bool(
            grade_difference(measured.estimate, error, measured.df, size=0, comparisons=comparisons)
        )

    by_term: dict[str, list[Gap]] = {}
    for gap in gaps:
        by_term.setdefault(gap.term, []).append(gap)
    uneven = []
    for members in by_term.values():
        alone = [gap for gap in members if is_clear(gap.measured, len(gaps))]
        rest = [gap for gap in members if all(gap is not other for other in alone)]
        if rest and is_clear(
            combine([(1 / len(rest), gap.measured) for gap in rest]), len(by_term)
        ):
            alone += rest
        uneven += [gap for gap in alone if gap.cells["high"] - gap.cells["low"] >= LEAST]
    return uneven


def _findings(
    context: Context, outcome: str, gaps: list[Gap], biased: set[tuple[str, str]]
) -> Iterator[Finding]:
    design, scale = context.design, context.trials.scale(outcome)
    is_scored = context.trials.study.outcomes[outcome].invalid is not None
    bounds = Bounds.of(design, outcome)
    for gap in gaps:
        where = {"outcome": outcome, "model": gap.model, "term": gap.term, **gap.cells}
        is_large = gap.cells["high"] - gap.cells["low"] >= SIZE
        if is_scored:
            yield SCORED(matters=is_large, **where)
            continue
        filled, *panels = bounds.panels(gap.term)
        effect = design.effects(outcome, gap.term).get(gap.model)
        if effect is None or gap.model not in filled:
            continue
        observed = measure(design.panel(outcome), effect.quantity)
        least, most = extremes(panels, filled[gap.model].quantity)
        could_move = any(moves(end.estimate - observed.estimate, observed) for end in (least, most))
        (lower, upper), worst = observed.interval, (least.interval[0], most.interval[1])
        # A large gap biases the estimate even where its direction stands, so that is widened too.
        overturned = (lower > 0 >= worst[0]) or (upper < 0 <= worst[1])
        finding = (LOST if (gap.term, gap.model) in biased else NEVER_ANSWERED)(
            matters=could_move and (is_large or overturned),
            least=least.estimate,
            most=most.estimate,
            is_share=scale.is_share,
            is_open=not scale.ends,
            **where,
        )
        yield finding
        if finding.consequence == "widen" and not scale.is_matched:
            yield LOST_IN_CELL(outcome=outcome, model=gap.model, cells=[gap.cells["high_cell"]])
