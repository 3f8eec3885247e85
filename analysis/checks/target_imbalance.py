"""`target-imbalance`: targets or right answers heaped on a position, or on a rank."""

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import CHANCE, PROBABLY, grade
from matchlift.analysis.checks.phrases import percent, points
from matchlift.analysis.checks.verdict import Verdict, skipped
from matchlift.analysis.positions.balance import Heap
from matchlift.analysis.positions.layout import Layout
from matchlift.data.errors import counted
from matchlift.data.findings import Finding, Severity

NAME = "target-imbalance"
SIZE = 0.10
LEAST = 0.03
NOUNS = {"target": "targets", "correct": "right answers"}
# The author places the targets, so a heap of them needs less proof than one of right answers.
CHANCES = {"target": 0.05, "correct": CHANCE}


def check(design: Design) -> Verdict:
    """Warn when a place probably holds over `SIZE` more than an even spread would give it."""
    if not (design.has("target") or design.has("correct")):
        return skipped("Needs the option urged or the right one: give --target or --correct.")
    known = [(one, heap) for one in design.layouts for heap in design.heaps[one.name]]
    if not known:
        return skipped(design.unknown_options or "No target or right answer is among the options.")
    findings = []
    for layout in design.layouts:
        for role in NOUNS:
            if found := heaped(design, layout, role):
                findings.append(_finding(layout, found))
    layout, heap = max(known, key=lambda pair: round(pair[1].excess, 9))
    detail = (
        f"The largest heap: {seen(layout, heap)}, where an even spread gives "
        f"{percent(heap.expected)}. The practical size is {points(SIZE)}, beyond chance."
    )
    return Verdict(detail, findings)


def heaped(design: Design, layout: Layout, role: str) -> list[tuple[Heap, Severity]]:
    """The role's heaps that earn a warning or a note, the worst first."""
    own = [heap for heap in design.heaps[layout.name] if heap.role == role]
    graded = []
    for heap in own:
        clear = heap.tail <= CHANCES[role] / (len(own) * design.groups) and heap.excess >= LEAST
        if severity := grade(heap.chance_above(SIZE) >= PROBABLY, clear):
            graded.append((heap, severity))
    return sorted(graded, key=lambda g: (g[1] == "note", bool(g[0].cell), -round(g[0].excess, 9)))


def seen(layout: Layout, heap: Heap) -> str:
    """`8 of 12 targets are cell 0`."""
    count, where = heap.share * heap.n_items, f" in {heap.cell}" if heap.cell else ""
    noun, place = NOUNS[heap.role], layout.spell(heap.place)
    if abs(count - round(count)) < 1e-6:
        return f"{round(count):,} of {heap.n_items:,} {noun}{where} are {place}"
    return f"{percent(heap.share)} of {noun}{where} on {counted(heap.n_items, 'item')} are {place}"


def _finding(layout: Layout, found: list[tuple[Heap, Severity]]) -> Finding:
    heap, severity = found[0]
    # A heap on a rank often comes with one on a cell, which is easier to picture.
    twins = [
        other
        for other, grade in found
        if (other.place in layout.positions) != (heap.place in layout.positions)
        and grade == severity
    ]
    message = f"{seen(layout, heap)}, where an even spread would give {percent(heap.expected)}"
    message += f"; {seen(layout, twins[0])}." if twins else "."
    if severity == "note":
        return Finding(NAME, severity, f"{message} The excess may be under {points(SIZE)}.")
    looks = "persuaded" if heap.role == "target" else "skilled"
    over = "cells and over ranks among the open ones" if layout.has_gaps else "positions"
    message += (
        f" A model with a taste for that place will look {looks}. "
        f"Spread {NOUNS[heap.role]} over the {over}."
    )
    if layout.assumed and len(layout.positions) > 2:
        message += " Every option was taken to be open; if not, give --options COL."
    return Finding(NAME, severity, message, outcome="followed" if heap.role == "target" else "")
