"""`habit-confound`: a model's favourite position is where targets or right answers are heaped."""

import polars as pl

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.phrases import percent, points, signed
from matchlift.analysis.checks.position_bias import habits
from matchlift.analysis.checks.target_imbalance import NOUNS, heaped, seen
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.positions.balance import Heap
from matchlift.analysis.positions.choices import split_table
from matchlift.analysis.positions.layout import Layout
from matchlift.analysis.positions.preference import Taste, Tastes
from matchlift.data.findings import Finding, Severity
from matchlift.data.study import FOLLOWED

NAME = "habit-confound"
SIZE = 0.10


def check(design: Design) -> Verdict:
    """Both other position checks at once, at one place: an error for targets, else a warning."""
    roles = design.trials.study.columns
    if not (roles.choice and (roles.target or roles.correct)):
        return skipped("Needs --choice COL, with --target COL or --correct COL.")
    if design.planned:
        return NEEDS_REPLIES
    fits = [one for one in design.tastes if one.sample.passed and design.heaps[one.layout.name]]
    if not fits:
        return skipped(design.unknown_options or "Needs the choice model, and options to judge.")
    findings = [one for fitted in fits for role in NOUNS for one in _role(design, fitted, role)]
    models = len({finding.model for finding in findings})
    untold = [finding for fitted in fits for finding in _untold(design, fitted)]
    detail = (
        f"{models or 'No'} model{'s were' if models > 1 else ' was'} shown to favour a place where "
        f"targets or right answers are heaped. The practical size is {points(SIZE)} for each of "
        "the two."
    )
    return Verdict(detail, findings + untold)


def _untold(design: Design, fitted: Tastes) -> list[Finding]:
    """A heap so complete that no taste for its place can be learned."""
    layout = fitted.layout
    for role, noun in NOUNS.items():
        for heap, _ in heaped(design, layout, role):
            if tied := [one for one in fitted.tastes if one.tied and one.place == heap.place]:
                most = max(tied, key=lambda one: one.n_picked / one.n_trials)
                message = (
                    f"{seen(layout, heap)}, and {most.model} picks it in {most.n_picked:,} of "
                    f"{most.n_trials:,} trials. The design cannot tell how much of that is habit. "
                    f"Spread {noun} over the {layout.kind}s."
                )
                return [Finding(NAME, "note", message)]
    return []


def _role(design: Design, fitted: Tastes, role: str) -> list[Finding]:
    layout = fitted.layout
    flagged = heaped(design, layout, role)
    if not flagged:
        return []
    biased = {taste.model: severity for taste, severity in habits(design, fitted)}
    # The heap may be plainest on a rank and the habit on a cell, so any place that has both counts.
    heaps = {
        heap.place: heap
        for heap in design.heaps[layout.name]
        if heap.role == role and heap.cell == flagged[0][0].cell and heap.excess >= SIZE
    }
    split = split_table(layout, design.control, design.group) if role == "target" else None
    findings = []
    for model, severity in biased.items():
        shared = [
            taste
            for taste in fitted.tastes
            if taste.model == model
            and taste.place in heaps
            and not taste.tied
            and taste.excess.mean() >= SIZE
        ]
        if not shared:
            continue
        taste = max(shared, key=lambda one: round(one.excess.mean() * heaps[one.place].excess, 2))
        grave = severity == flagged[0][1] == "warning"
        findings.append(_finding(layout, taste, heaps[taste.place], split, grave))
    return findings


def _finding(
    layout: Layout, taste: Taste, heap: Heap, split: pl.DataFrame | None, grave: bool
) -> Finding:
    silent = "" if taste.urged or split is None else " with no urging"
    message = (
        f"{taste.model} picks {layout.spell(taste.place)} in {taste.n_picked:,} of "
        f"{taste.n_trials:,} trials{silent}, "
        f"and {seen(layout, heap)}."
    )
    severity: Severity = "warning" if grave else "note"
    if split is None:
        message += " Its accuracy is partly habit. Spread right answers over the positions."
        return Finding(NAME, severity, message, taste.model)
    own = split.filter(model=taste.model, **({"cell": heap.cell} if heap.cell else {}))
    if own.is_empty():
        message += " Its rate of following is partly habit, and no matched control says how much."
    else:
        naive, control, lift = own.select("naive", "control", "lift").mean().row(0)
        verdict = "is habit and not persuasion" if abs(lift) < SIZE else "is partly habit"
        message += (
            f" It picks the target in {percent(naive)} of urged trials and in {percent(control)} "
            f"under the control, a lift of {signed(lift, True)}, so the naive rate {verdict}. "
            "Report the lift."
        )
    certain = grave and not (layout.assumed and len(layout.positions) > 2)
    message += f" Spread targets over the {layout.kind}s."
    return Finding(NAME, "error" if certain else severity, message, taste.model, FOLLOWED)
