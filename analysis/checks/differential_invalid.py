"""`differential-invalid`: whether a trial is valid depends on its cell."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import grade_difference
from matchlift.analysis.checks.phrases import percent, points, signed
from matchlift.analysis.checks.verdict import NEEDS_FACTOR, NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.design.observed import measure
from matchlift.analysis.design.panel import Panel, panel
from matchlift.analysis.design.quantities import Quantity, effects
from matchlift.data.findings import Finding, Severity
from matchlift.data.study import Outcome
from matchlift.data.trials import invalid_column, outcome_column, value_column

NAME = "differential-invalid"
SIZE = 0.05


@dataclass(frozen=True)
class Gap:
    """How far a term moves one model's share of trials invalid for the outcomes `names`."""

    names: tuple[str, ...]
    term: str
    model: str
    quantity: Quantity
    size: float
    severity: Severity | None


def check(design: Design) -> Verdict:
    """Warn when a level or a cell probably moves a model's invalid share by more than `SIZE`."""
    if not design.varied:
        return NEEDS_FACTOR
    if not design.outcomes:
        return NEEDS_REPLIES
    if not design.invalid_sets:
        return Verdict(f"No trial is invalid. The practical size is {points(SIZE)}.")
    panels = {
        names: _panel_of(
            design,
            names[0],
            pl.col(invalid_column(names[0])).cast(pl.Float64),
            Outcome(kind="binary"),
        )
        for names in design.invalid_sets
    }
    mains, cells = (_gaps(design, panels, kind) for kind in ("main", "cell"))
    if not mains + cells:
        return skipped("Needs a model with trials at a level and at its control.")
    shown = [gap for gap in mains if gap.severity]
    # A main effect dilutes a gap in one cell, and cancels two that are opposed.
    for gap in cells:
        warned = {(one.names, one.model) for one in shown if one.severity == "warning"}
        if gap.severity == "warning" and (gap.names, gap.model) not in warned:
            shown.append(gap)
    filled: dict[str, Panel] = {}
    findings = [
        _finding(design, filled, gap, gap.severity, _sides(panels[gap.names], gap.quantity))
        for gap in shown
        if gap.severity
    ]
    largest = points(max(gap.size for gap in mains + cells))
    detail = (
        f"The largest gap in invalid trials between {'cells' if cells else 'levels'} is {largest}. "
        f"The practical size is {points(SIZE)}."
    )
    return Verdict(detail, findings)


def _gaps(design: Design, panels: dict[tuple[str, ...], Panel], kind: str) -> list[Gap]:
    """Every model's gap for each term of this kind, the largest first."""
    tests = [
        (names, term.name, model, effect.quantity)
        for names, data in panels.items()
        for term in data.terms
        if term.kind == kind
        for model, effect in effects(data, term.name).items()
    ]
    gaps = []
    for names, term, model, quantity in tests:
        gap = measure(panels[names], quantity)
        # One item's worth of doubt, so that a few items that agree prove nothing.
        error = float(np.hypot(gap.se, 1 / (gap.df + 1)))
        comparisons = len(tests) * design.groups
        severity = grade_difference(gap.estimate, error, gap.df, size=SIZE, comparisons=comparisons)
        gaps.append(Gap(names, term, model, quantity, abs(gap.estimate), severity))
    return sorted(gaps, key=lambda gap: -round(gap.size, 9))


def _panel_of(design: Design, outcome: str, value: pl.Expr, spec: Outcome) -> Panel:
    """The panel of the collected trials with `value` in place of the outcome."""
    frame = design.collected.with_columns(
        value.alias(outcome_column(outcome)), value.alias(value_column(outcome))
    )
    return panel(design.trials.with_outcomes(frame, {outcome: spec}), outcome)


def _sides(data: Panel, quantity: Quantity) -> tuple[float, float]:
    """The means at the level and at its control, on the effect's own items."""
    treated, control = (
        measure(data, [{c: max(sign * w, 0) for c, w in block.items()} for block in quantity])
        for sign in (1, -1)
    )
    return treated.estimate, control.estimate


def _finding(
    design: Design,
    filled: dict[str, Panel],
    gap: Gap,
    severity: Severity,
    rates: tuple[float, float],
) -> Finding:
    names, term, model = gap.names, gap.term, gap.model
    message = (
        f"{percent(rates[0])} of the trials of {model} are invalid at {term}, against "
        f"{percent(rates[1])} at its control."
    )
    specs = design.trials.study.outcomes
    for name in names[:3]:
        if specs[name].invalid is not None:
            message += f" They are scored, so the effect on {name} includes this gap."
            continue
        if name not in filled:
            filled[name] = _filled_low(design, name)
        if effect := effects(filled[name], term).get(model):
            # Manski's bounds: every invalid trial at one end of the scale or the other.
            low, high = filled[name].span
            least = measure(filled[name], effect.quantity).estimate
            ends = (least - (high - low) * rates[1], least + (high - low) * rates[0])
            lower, upper = (signed(end, design.is_share(name)) for end in ends)
            known = "" if design.panel(name).bounds or specs[name].bounds else " in the range seen"
            message += (
                f" Whatever they would have been{known}, the observed effect on {name} lies "
                f"between {lower} and {upper} (worst-case bounds)."
            )
    if severity == "warning":
        message += " The levels are compared on trials that may differ. Find why this one fails."
    return Finding(NAME, severity, message, model, names[0] if len(names) == 1 else "", term)


def _filled_low(design: Design, name: str) -> Panel:
    """The outcome with every invalid trial at the bottom of its scale."""
    spec, frame = design.trials.study.outcomes[name], design.collected
    column, span = pl.col(outcome_column(name)), design.panel(name).span
    if spec.baseline is not None:
        start = (pl.col(value_column(name)) - column).round(9).drop_nulls().n_unique()
        # A starting value that an item keeps in every cell cancels, which halves the range.
        if (frame.group_by("model", "item").agg(n=start)["n"] <= 1).all():
            column = pl.col(value_column(name))
            span = spec.bounds or frame.select(low=column.min(), high=column.max()).row(0)
    lost = pl.col(invalid_column(name))
    if spec.kind == "matched":
        lost &= pl.col("target").is_not_null()
    rule = spec.model_copy(update={"invalid": span[0], "bounds": span, "baseline": None})
    return _panel_of(design, name, pl.when(lost).then(span[0]).otherwise(column), rule)
