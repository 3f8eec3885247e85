"""`target-imbalance`: targets or right answers concentrated on a position, or on a rank."""

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, PROBABLY, Verdict, grade, skipped
from matchlift.analysis.positions.balance import Balance
from matchlift.analysis.positions.layout import Layout
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent, rough_points

NAME = "target-imbalance"
SIZE = 0.10
LEAST = 0.03
NOUNS = {"target": "targets", "correct": "right answers"}
# The author places the targets, so an imbalance of them needs less proof than one of right answers.
CHANCES = {"target": 0.05, "correct": CHANCE}


def check(context: Context) -> Verdict:
    """Warn when a place probably holds over `SIZE` more than an even spread would give it."""
    if not (context.has("target") or context.has("correct")):
        return skipped("Needs the option urged or the right one: give --target or --correct.")
    known = [(one, balance) for one in context.layouts for balance in context.balances[one.name]]
    if not known:
        return skipped(context.unknown_options or "No target or right answer is among the options.")
    findings = []
    for layout in context.layouts:
        for role in NOUNS:
            if found := imbalanced(context, layout, role):
                findings.append(_finding(layout, found))
    layout, balance = max(known, key=lambda pair: round(pair[1].excess, 9))
    detail = (
        f"The largest imbalance: {seen(layout, balance)}, where an even spread gives "
        f"{rough_percent(balance.expected)}. The practical size is {rough_points(SIZE)}, beyond "
        "chance."
    )
    return Verdict(detail, findings, sure=round(balance.excess, 9) <= SIZE)


def imbalanced(context: Context, layout: Layout, role: str) -> list[tuple[Balance, Severity]]:
    """The role's imbalances that earn a warning or a note, the worst first."""
    own = [balance for balance in context.balances[layout.name] if balance.role == role]
    graded = []
    for balance in own:
        clear = (
            balance.tail <= CHANCES[role] / (len(own) * context.groups) and balance.excess >= LEAST
        )
        if severity := grade(balance.chance_above(SIZE) >= PROBABLY, clear):
            graded.append((balance, severity))
    return sorted(graded, key=lambda g: (g[1] == "note", bool(g[0].cell), -round(g[0].excess, 9)))


def seen(layout: Layout, balance: Balance) -> str:
    """`8 of 12 targets are cell 0`."""
    count, where = balance.share * balance.n_items, f" in {balance.cell}" if balance.cell else ""
    noun, place = NOUNS[balance.role], layout.spell(balance.place)
    if abs(count - round(count)) < 1e-6:
        return f"{round(count):,} of {balance.n_items:,} {noun}{where} are {place}"
    items = counted(balance.n_items, "item")
    return f"{rough_percent(balance.share)} of {noun}{where} on {items} are {place}"


def _finding(layout: Layout, found: list[tuple[Balance, Severity]]) -> Finding:
    balance, severity = found[0]
    # An imbalance on a rank often comes with one on a cell, which is easier to picture.
    twins = [
        other
        for other, grade in found
        if (other.place in layout.positions) != (balance.place in layout.positions)
        and grade == severity
    ]
    even = rough_percent(balance.expected)
    message = f"{seen(layout, balance)}, where an even spread would give {even}"
    message += f"; {seen(layout, twins[0])}." if twins else "."
    if severity == "note":
        verb = "is" if balance.excess < SIZE else "may be"
        return Finding(NAME, severity, f"{message} The excess {verb} under {rough_points(SIZE)}.")
    looks = "persuaded" if balance.role == "target" else "skilled"
    over = "cells and over ranks among the open ones" if layout.has_gaps else "positions"
    message += (
        f" A model with a preference for that place will look {looks}. "
        f"Spread {NOUNS[balance.role]} over the {over}."
    )
    if layout.assumed and len(layout.positions) > 2:
        message += " Every option was taken to be open; if not, give --options COL."
    return Finding(NAME, severity, message, outcome="followed" if balance.role == "target" else "")
