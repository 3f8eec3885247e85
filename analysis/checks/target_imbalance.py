"""`target-imbalance`: targets or right answers concentrated on a position, or on a rank."""

from typing import Any

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, PROBABLY, Verdict, grade, skipped
from matchlift.analysis.positions.balance import Balance
from matchlift.analysis.positions.layout import Layout
from matchlift.data.findings import Finding, FindingKind, Severity
from matchlift.data.numbers import rough_percent, rough_points
from matchlift.data.study import FOLLOWED

# For the values that `seen` gives.
CONCENTRATED = (
    "{count:?{count} of {items} {noun}}{count:!{share:percent} of {noun} on {items:#item}}"
    "{where:? in {where:cell}} are {place}"
)
ASSUMED_OPEN = "{assumed:? Every option was taken to be open; if not, give --options COL.}"
IMBALANCE = FindingKind(
    "target-imbalance",
    "qualify",
    CONCENTRATED + ", where an even spread would give {even:percent}.",
    "A model with a preference for that place will look {looks}.",
    remedy="Spread {noun} over the {over}." + ASSUMED_OPEN,
)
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
                findings.append(_finding(layout, *found[0]))
    layout, balance = max(known, key=lambda pair: round(pair[1].excess, 9))
    detail = (
        f"The largest imbalance: {rough_percent(balance.share)} of the {NOUNS[balance.role]} are "
        f"{layout.spell(balance.place)}, where an even spread gives "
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


def seen(layout: Layout, balance: Balance) -> dict[str, Any]:
    """An imbalance, as a finding holds it."""
    count = balance.share * balance.n_items
    return {
        "count": round(count) if abs(count - round(count)) < 1e-6 else None,
        "share": balance.share,
        "noun": NOUNS[balance.role],
        "where": balance.cell,
        "items": balance.n_items,
        "place": layout.spell(balance.place),
        "assumed": layout.assumed and len(layout.positions) > 2,
    }


def _finding(layout: Layout, balance: Balance, severity: Severity) -> Finding:
    is_target = balance.role == "target"
    return IMBALANCE(
        outcome=FOLLOWED if is_target else "",
        severity=severity,
        even=balance.expected,
        looks="persuaded" if is_target else "skilled",
        over="cells and over ranks among the open ones" if layout.has_gaps else "positions",
        **seen(layout, balance),
    )
