"""`differential-invalid`: whether a trial is valid depends on its cell."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import (
    NEEDS_FACTOR,
    NEEDS_REPLIES,
    NEEDS_STATUS,
    Verdict,
    grade_difference,
    skipped,
)
from matchlift.analysis.design import Design
from matchlift.analysis.design.bounds import Bounds, extremes
from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.quantities import Quantity, side
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import rough_difference, rough_percent, rough_points
from matchlift.data.study import Outcome
from matchlift.data.trials import invalid_column

NAME = "differential-invalid"
SIZE = 0.05
# A gap that is real but under this size is not worth a note.
LEAST = 0.02


@dataclass(frozen=True)
class Gap:
    """How far a term moves one model's share of trials invalid for the outcomes `names`."""

    names: tuple[str, ...]
    term: str
    model: str
    quantity: Quantity
    size: float
    severity: Severity | None


def check(context: Context) -> Verdict:
    """Warn when a level or a cell probably moves a model's invalid share by more than `SIZE`."""
    if not context.varied:
        return NEEDS_FACTOR
    if not context.outcomes:
        return NEEDS_REPLIES
    if not context.invalid_sets:
        if not context.records_failures:
            return NEEDS_STATUS
        if context.has("error"):
            return Verdict(
                "Trials with a recorded error were scored, so none is invalid.", sure=False
            )
        return Verdict(f"No trial is invalid. The practical size is {rough_points(SIZE)}.")
    if selected_cells(context, left_empty=True):
        return skipped("The empty trials are those that were not run: see selected-on-outcome.")
    validity = {
        names: Design(
            context.trials.with_value(
                context.collected,
                names[0],
                pl.col(invalid_column(names[0])).cast(pl.Float64),
                Outcome(kind="binary"),
            )
        )
        for names in context.invalid_sets
    }
    mains, cells = (_gaps(context, validity, kind) for kind in ("main", "cell"))
    if not mains + cells:
        return skipped("Needs a model with trials at a level and at its control.")
    shown = [gap for gap in mains if gap.severity and gap.size >= LEAST]
    # A main effect dilutes a gap in one cell, and cancels two that are opposed.
    for gap in cells:
        warned = {(one.names, one.model) for one in shown if one.severity == "warning"}
        if gap.severity == "warning" and (gap.names, gap.model) not in warned:
            shown.append(gap)
    filled: dict[str, Bounds] = {}
    findings = [
        _finding(
            context,
            filled,
            gap,
            gap.severity,
            _sides(validity[gap.names], gap),
        )
        for gap in shown
        if gap.severity
    ]
    largest = max(gap.size for gap in mains + cells)
    detail = (
        f"The largest gap in invalid trials between {'cells' if cells else 'levels'} is "
        f"{rough_points(largest)}{', which may be chance' * (largest > SIZE and not findings)}. "
        f"The practical size is {rough_points(SIZE)}."
    )
    return Verdict(detail, findings, sure=round(largest, 9) <= SIZE)


def _gaps(context: Context, validity: dict[tuple[str, ...], Design], kind: str) -> list[Gap]:
    """Every model's gap for each term of this kind, the largest first."""
    tests = [
        (names, term.name, model, effect.quantity)
        for names, design in validity.items()
        for term in design.terms
        if term.kind == kind
        for model, effect in design.effects(names[0], term.name).items()
    ]
    gaps = []
    for names, term, model, quantity in tests:
        gap = measure(validity[names].panel(names[0]), quantity)
        # One item's worth of doubt, so that a few items that agree prove nothing.
        error = float(np.hypot(gap.se, 1 / (gap.df + 1)))
        comparisons = len(tests) * context.groups
        severity = grade_difference(gap.estimate, error, gap.df, size=SIZE, comparisons=comparisons)
        gaps.append(Gap(names, term, model, quantity, abs(gap.estimate), severity))
    return sorted(gaps, key=lambda gap: -round(gap.size, 9))


def _sides(validity: Design, gap: Gap) -> tuple[float, float]:
    """The means at the level and at its control, on the effect's own items."""
    data, quantity = validity.panel(gap.names[0]), gap.quantity
    return measure(data, side(quantity, 1)).estimate, measure(data, side(quantity, -1)).estimate


def _finding(
    context: Context,
    filled: dict[str, Bounds],
    gap: Gap,
    severity: Severity,
    rates: tuple[float, float],
) -> Finding:
    names, term, model = gap.names, gap.term, gap.model
    message = (
        f"{rough_percent(rates[0])} of the trials of {model} are invalid at {term}, against "
        f"{rough_percent(rates[1])} at its control."
    )
    specs = context.trials.study.outcomes
    for name in names[:3]:
        if specs[name].invalid is not None:
            message += f" They are scored, so the effect on {name} includes this gap."
            continue
        if name not in filled:
            filled[name] = Bounds.of(context.design, name)
        effects, *panels = filled[name].panels(term)
        if effect := effects.get(model):
            scale = context.trials.scale(name)
            ends = (end.estimate for end in extremes(panels, effect.quantity))
            lower, upper = (
                rough_difference(end, context.trials.scale(name).is_share) for end in ends
            )
            known = "" if scale.ends else " in the range seen"
            which = "corrected" if name in context.trials.labelled else "observed"
            message += (
                f" Whatever they would have been{known}, the {which} effect on {name} lies "
                f"between {lower} and {upper} (worst-case bounds)."
            )
    if severity == "warning":
        message += " The levels are compared on trials that may differ. Find why this one fails."
    return Finding(NAME, severity, message, model, names[0] if len(names) == 1 else "", term)
