"""`position-bias`: a model picks a position more or less often than the options explain."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.positions.choices import choice_rows, consistency, followed_split
from matchlift.analysis.positions.layout import Layout
from matchlift.analysis.positions.preference import ChoiceFit, Preference, fit_row, position_rows
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import rough_percent, rough_points
from matchlift.data.results.review import ConsistencyRow, FirstOpenRow, FollowedSplitRow
from matchlift.data.rows import Row
from matchlift.data.study import SHARED_CONTROL

NAME = "position-bias"
SIZE = 0.10
# A difference that is real but under this size is not worth a note.
LEAST = 0.03
# Lower than for the other checks, since the prior has already pulled each preference towards none.
PROBABLY = 0.90
# Avoiding a position is the rarer fault and doubles the comparisons, so it needs more proof.
PROBABLY_AVOIDS = 0.99


def check(context: Context) -> Verdict:
    """Warn when a position's share is probably over `SIZE` from its share with no preference."""
    if context.trials.study.columns.choice is None:
        return skipped("Needs the option that was picked: give --choice COL.")
    if context.planned:
        return NEEDS_REPLIES
    if not context.choice_fits:
        return skipped(context.unknown_options or "No trial has a valid choice among options.")
    findings = []
    for fitted in context.choice_fits:
        if not fitted.sample.passed:
            findings.append(_failed(fitted))
            continue
        findings += [_finding(context, fitted.layout, *habit) for habit in habits(context, fitted)]
        findings += _limits(fitted)
    sure = all(ruled_out(habit) for fitted in context.choice_fits for habit in fitted.preferences)
    tables = (FirstOpenRow, FollowedSplitRow, ConsistencyRow)
    return Verdict(_detail(context), findings, list(_rows(context)), tables, sure=sure)


def ruled_out(habit: Preference) -> bool:
    """Whether the preference is probably under the practical size."""
    return habit.separable and bool((np.abs(habit.excess) < SIZE).mean() >= PROBABLY)


def habits(context: Context, fitted: ChoiceFit) -> list[tuple[Preference, Severity]]:
    """Each model's strongest preference if it earns a warning or a note, the strongest first."""
    if not fitted.sample.passed:
        return []
    models = len({habit.model for habit in fitted.preferences}) * context.groups
    graded = [
        (habit, severity)
        for habit in fitted.preferences
        if not habit.tied
        and (severity := _grade(habit, models, len(fitted.preferences) * context.groups))
    ]
    # A preference for one place implies avoiding the others, so name the preference.
    graded.sort(key=lambda one: (one[1] == "note", one[0].excess.mean() < 0, -_strength(one[0])))
    strongest: dict[str, tuple[Preference, Severity]] = {}
    for habit, severity in graded:
        strongest.setdefault(habit.model, (habit, severity))
    return list(strongest.values())


def _strength(habit: Preference) -> float:
    """Rounded, so that Monte Carlo error does not choose between two equal descriptions."""
    return round(abs(float(habit.excess.mean())), 2)


def _grade(habit: Preference, models: int, comparisons: int) -> Severity | None:
    mean = float(habit.excess.mean())
    if abs(mean) < LEAST:
        return None
    excess = habit.excess * np.sign(mean)
    # The prior already shrinks a model's many positions, so only models count as comparisons.
    probable = (excess > SIZE).mean() >= (PROBABLY if mean > 0 else PROBABLY_AVOIDS)
    if probable and (excess <= 0).mean() <= 2 * CHANCE / models:
        return "warning"
    real = 2 * ndtr(-abs(mean) / max(float(excess.std()), 1e-9)) <= CHANCE / comparisons
    return "note" if real and habit.separable else None


def _finding(context: Context, layout: Layout, habit: Preference, severity: Severity) -> Finding:
    sign = np.sign(habit.excess.mean())
    lower, upper = np.quantile(sign * habit.excess, [0.025, 0.975])
    trials = "trials" if habit.urged or layout.frame["silent"].all() else "trials with no urging"
    seen = (
        f"{habit.model} picks {layout.spell(habit.place)} in {habit.n_picked:,} of "
        f"{habit.n_trials:,} {trials} ({rough_percent(habit.n_picked / habit.n_trials)}), where "
        f"no preference for position would give {rough_percent(float(habit.expected.mean()))}"
    )
    noun = "preference" if sign > 0 else "avoidance"
    gap = f"the {noun} is worth {round(100 * lower)} to {rough_points(upper)}"
    if severity == "note":
        message = f"{seen}: {gap}, so it is real but may be under {rough_points(SIZE)}."
        return Finding(NAME, severity, message, habit.model)
    remedy = "Show each item in several orders" if layout.kind != "cell" else "Balance the cells"
    follows = (
        "No change of order is recorded, so that may be for the option or for its place"
        if layout.kind == "option"
        else "Its results depend on where options are shown"
    )
    message = f"{seen}: {gap}. {follows}. {remedy}, and compare with a matched control."
    if layout.counterbalanced:
        message = (
            f"{seen}: {gap}. Items were shown in several orders, so no option gains by it, but the "
            "model's answers partly depend on the order. Report that beside its results."
        )
    if not layout.correct.any():
        message += " It may only know where the right answers are: give --correct COL to tell."
    if layout.assumed and len(layout.positions) > 2:
        message += " Every option was taken to be open; if not, give --options COL."
    return Finding(NAME, severity, message, habit.model)


def _limits(fitted: ChoiceFit) -> list[Finding]:
    """What the design cannot separate from preference."""
    layout, findings = fitted.layout, []
    everyone = {habit.model for habit in fitted.preferences}

    def whose(preferences: list[Preference]) -> str:
        models = sorted({habit.model for habit in preferences})
        return "" if len(models) == len(everyone) else f" for {listing(models, 4)}"

    for role, what, rival in (
        ("correct", "right answer", "knowing the answer"),
        ("target", "target", "following the message"),
    ):
        if tied := [habit for habit in fitted.preferences if habit.tied == role]:
            message = (
                f"The {what} is (almost) always {layout.spell(tied[0].place)}{whose(tied)}, "
                f"so the design cannot separate a preference for it from {rival}, and "
                f"`expected` is left empty. Spread {what}s over the positions."
            )
            findings.append(Finding(NAME, "note", message))
    if urged := [habit for habit in fitted.preferences if habit.urged and habit.separable]:
        shared = SHARED_CONTROL in everyone - {habit.model for habit in urged}
        remedy = "The shared control is judged apart" if shared else "Add a control with no target"
        message = (
            f"No valid trial is free of urging{whose(urged)}, so the design cannot separate "
            "preference from urging except by assuming that a message pulls as hard at every "
            f"position. {remedy}."
        )
        findings.append(Finding(NAME, "note", message))
    return findings


def _failed(fitted: ChoiceFit) -> Finding:
    result = fitted.sample
    message = (
        f"The choice model did not converge in {result.runs} runs (R-hat {result.rhat.max():.3f}, "
        f"least ESS {result.ess.min():.0f}, {result.divergences} divergences). Do not use the "
        "estimates in positions.csv; position bias was not judged. Raise `draws` and `tune` under "
        "[sampler] in the study."
    )
    return Finding("sampler", "error", message, outcome="choice")


def _detail(context: Context) -> str:
    size = f"The practical size is {rough_points(SIZE)}."
    known = [
        (f.layout, habit) for f in context.choice_fits for habit in f.preferences if habit.separable
    ]
    if answers := sorted({label for fit in context.choice_fits for label in fit.layout.answers}):
        size += f" Taken for an answer with no position: {listing(answers, 4)}."
    if not known:
        return f"The design cannot separate preference from what was right or urged. {size}"
    layout, habit = max(known, key=lambda pair: float(pair[1].excess.mean()))
    lower, upper = np.quantile(habit.excess, [0.025, 0.975])
    return (
        f"The strongest preference is that of {habit.model} for {layout.spell(habit.place)}: "
        f"{round(100 * lower)} to {rough_points(upper)} above its share with no preference. {size}"
    )


def _rows(context: Context) -> Iterator[Row]:
    for fitted in context.choice_fits:
        layout = fitted.layout
        yield from position_rows(fitted, context.balances[layout.name])
        yield from choice_rows(layout)
        yield from followed_split(layout, context.control)
        yield from consistency(layout)
        yield fit_row(fitted, context.trials.study)
