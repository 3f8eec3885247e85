"""`habit-confound`: a model prefers the position that holds too many targets or right answers."""

from typing import Any

import numpy as np

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.position_bias import habits, ruled_out
from matchlift.analysis.checks.target_imbalance import CONCENTRATED, NOUNS, imbalanced, seen
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.positions.balance import Balance
from matchlift.analysis.positions.choices import followed_split
from matchlift.analysis.positions.layout import Layout
from matchlift.analysis.positions.preference import ChoiceFit, Preference
from matchlift.data.findings import Finding, FindingKind, Severity
from matchlift.data.numbers import rough_points
from matchlift.data.results.review import FollowedSplitRow
from matchlift.data.study import FOLLOWED, SHARED_CONTROL

NAME = "habit-confound"
_BOTH = (
    CONCENTRATED + ", and {model} picks it in {picked} of {trials} trials{silent:? with no urging}."
)
_SPREAD = "Spread {noun} over the {kind}s."
LOOKS_SKILLED = FindingKind(NAME, "qualify", _BOTH, "Its accuracy is partly habit.", remedy=_SPREAD)
LOOKS_PERSUADED = FindingKind(
    NAME,
    "qualify",
    _BOTH,
    "The target is picked in {naive:percent} of urged trials and in {control:percent} under the "
    "control, a lift of {lift:difference}, so the naive rate is {only:?habit and not persuasion}"
    "{only:!partly habit}.",
    remedy="Report the lift. " + _SPREAD,
)
NO_CONTROL = FindingKind(
    NAME,
    "qualify",
    _BOTH,
    "Its rate of following is partly habit, and no matched control says how much.",
    remedy=_SPREAD,
)
LIFT_WITHHELD = FindingKind(
    NAME, "qualify", _BOTH, "Its rate of following is partly habit.", remedy=_SPREAD
)
INSEPARABLE = FindingKind(
    NAME,
    "qualify",
    CONCENTRATED + ", and {picker:model} picks it in {picked} of {trials} trials.",
    "The design cannot tell how much of that is habit.",
    remedy=_SPREAD,
    severity="note",
)
SIZE = 0.10


def check(context: Context) -> Verdict:
    """Both other position checks at once, at one place: an error for targets, else a warning."""
    roles = context.trials.study.columns
    if not (roles.choice and (roles.target or roles.correct)):
        return skipped("Needs --choice COL, with --target COL or --correct COL.")
    if context.planned:
        return NEEDS_REPLIES
    fits = [
        one
        for one in context.choice_fits
        if one.sample.passed and context.balances[one.layout.name]
    ]
    if not fits:
        return skipped(context.unknown_options or "Needs the choice model, and options to judge.")
    findings = [one for fitted in fits for role in NOUNS for one in _role(context, fitted, role)]
    models = len({finding.model for finding in findings})
    untold = [finding for fitted in fits for finding in _untold(context, fitted)]
    detail = (
        f"{models or 'No'} model{'s were' if models > 1 else ' was'} shown to favour a place where "
        f"targets or right answers are concentrated. The practical size is {rough_points(SIZE)} "
        "for each of the two."
    )
    sure = all(
        ruled_out(habit) or habit.excess.mean() < 0
        for fitted in fits
        for balance in context.balances[fitted.layout.name]
        if round(balance.excess, 9) > SIZE
        for habit in fitted.preferences
        if habit.place == balance.place
    )
    return Verdict(detail, findings + untold, sure=sure)


def _untold(context: Context, fitted: ChoiceFit) -> list[Finding]:
    """An imbalance so complete that no preference for its place can be learned."""
    layout = fitted.layout
    for role in NOUNS:
        for balance, _ in imbalanced(context, layout, role):
            if tied := [
                one for one in fitted.preferences if one.tied and one.place == balance.place
            ]:
                most = max(tied, key=lambda one: one.n_picked / one.n_trials)
                return [INSEPARABLE(picker=most.model, **_seen(layout, most, balance))]
    return []


def _role(context: Context, fitted: ChoiceFit, role: str) -> list[Finding]:
    layout = fitted.layout
    flagged = imbalanced(context, layout, role)
    if not flagged:
        return []
    biased = {habit.model: severity for habit, severity in habits(context, fitted)}
    # The imbalance may be plainest on a rank and the habit on a cell: any place with both counts.
    balances = {
        balance.place: balance
        for balance in context.balances[layout.name]
        if balance.role == role and balance.cell == flagged[0][0].cell and balance.excess >= SIZE
    }
    split = followed_split(layout, context.control) if role == "target" else None
    findings = []
    for model, severity in biased.items():
        shared = [
            habit
            for habit in fitted.preferences
            if habit.model == model
            and habit.place in balances
            and not habit.tied
            and habit.excess.mean() >= SIZE
        ]
        if not shared:
            continue
        habit = max(
            shared, key=lambda one: round(one.excess.mean() * balances[one.place].excess, 2)
        )
        grave = severity == flagged[0][1] == "warning"
        findings.append(_finding(context, layout, habit, balances[habit.place], split, grave))
    return findings


def _finding(
    context: Context,
    layout: Layout,
    habit: Preference,
    balance: Balance,
    split: list[FollowedSplitRow] | None,
    grave: bool,
) -> Finding:
    both: dict[str, Any] = _seen(layout, habit, balance) | {"model": habit.model}
    severity: Severity = "warning" if grave else "note"
    if split is None:
        return LOOKS_SKILLED(severity=severity, silent=False, **both)
    both |= {"outcome": FOLLOWED, "silent": not habit.urged}
    both["severity"] = "error" if grave and not both["assumed"] else severity
    rates = [
        (row.naive, row.control, row.lift)
        for row in split
        if habit.model in (row.model, SHARED_CONTROL) and balance.cell in ("", row.cell)
    ]
    if not rates:
        return NO_CONTROL(**both)
    if any(context.is_withheld(FOLLOWED, habit.model, term.name) for term in context.design.terms):
        return LIFT_WITHHELD(**both)
    naive, control, lift = np.mean(rates, axis=0)
    only = abs(lift) < SIZE
    return LOOKS_PERSUADED(
        naive=naive, control=control, lift=lift, only=only, is_share=True, **both
    )


def _seen(layout: Layout, habit: Preference, balance: Balance) -> dict[str, Any]:
    picks = {"picked": habit.n_picked, "trials": habit.n_trials, "kind": layout.kind}
    return seen(layout, balance) | picks
