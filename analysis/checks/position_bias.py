"""`position-bias`: a model picks a position more or less often than the options explain."""

from collections.abc import Iterator

import numpy as np
from scipy.special import ndtr

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.target_imbalance import ASSUMED_OPEN
from matchlift.analysis.checks.verdict import CHANCE, NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.positions.choices import choice_rows, consistency, followed_split
from matchlift.analysis.positions.layout import Layout
from matchlift.analysis.positions.preference import ChoiceFit, Preference, fit_row, position_rows
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, FindingKind, Severity
from matchlift.data.numbers import rough_points
from matchlift.data.results.review import ConsistencyRow, FirstOpenRow, FollowedSplitRow
from matchlift.data.rows import Row
from matchlift.data.study import SHARED_CONTROL

NAME = "position-bias"
_SEEN = (
    "{model} picks {place} in {picked} of {trials} trials{silent:? with no urging} "
    "({share:percent}), where no preference for position would give {expected:percent}: the "
    "{noun} is worth {least} to {most:points}."
)
_DOUBTS = (
    "{no_key:? It may only know where the right answers are: give --correct COL to tell.}"
    + ASSUMED_OPEN
)
SLIGHT = FindingKind(NAME, "qualify", _SEEN, "It is real, but may be small.", severity="note")
HABIT = FindingKind(
    NAME,
    "qualify",
    _SEEN,
    "{by_option:?No change of order is recorded, so that may be for the option or for its place.}"
    "{by_option:!Its results depend on where options are shown.}",
    remedy="{on_board:?Balance the cells}{on_board:!Show each item in several orders}, and compare "
    "with a matched control." + _DOUBTS,
)
COUNTERBALANCED = FindingKind(
    NAME,
    "qualify",
    _SEEN,
    "Items were shown in several orders, so no option gains by it, but the model's answers partly "
    "depend on the order.",
    remedy="Report that beside its results." + _DOUBTS,
)
TIED = FindingKind(
    NAME,
    "qualify",
    "The {what} is (almost) always {place}{some:? for {some:model}}.",
    "The design cannot separate a preference for it from {rival}, and `expected` is left empty.",
    remedy="Spread {what}s over the positions.",
    severity="note",
)
ALWAYS_URGED = FindingKind(
    NAME,
    "qualify",
    "No valid trial is free of urging{some:? for {some:model}}.",
    "The design cannot separate preference from urging except by assuming that a message pulls as "
    "hard at every position.",
    remedy="{shared:?The shared control is judged apart.}{shared:!Add a control with no target.}",
    severity="note",
)
NOT_CONVERGED = FindingKind(
    "sampler",
    "qualify",
    "The choice model did not converge in {runs:#run} (R-hat {rhat:.3f}, least ESS {ess:.0f}, "
    "{divergences:#divergence}).",
    "Do not use the estimates in positions.csv; position bias was not judged.",
    remedy="Raise `draws` and `tune` under [sampler] in the study.",
    severity="error",
)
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
        findings += [_finding(fitted.layout, *habit) for habit in habits(context, fitted)]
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


def _finding(layout: Layout, habit: Preference, severity: Severity) -> Finding:
    sign = np.sign(habit.excess.mean())
    lower, upper = np.quantile(sign * habit.excess, [0.025, 0.975])
    kind = COUNTERBALANCED if layout.counterbalanced else HABIT
    return (SLIGHT if severity == "note" else kind)(
        model=habit.model,
        place=layout.spell(habit.place),
        picked=habit.n_picked,
        trials=habit.n_trials,
        silent=not (habit.urged or layout.frame["silent"].all()),
        share=habit.n_picked / habit.n_trials,
        expected=habit.expected.mean(),
        noun="preference" if sign > 0 else "avoidance",
        least=round(100 * lower),
        most=upper,
        by_option=layout.kind == "option",
        on_board=layout.kind == "cell",
        no_key=not layout.correct.any(),
        assumed=layout.assumed and len(layout.positions) > 2,
    )


def _limits(fitted: ChoiceFit) -> Iterator[Finding]:
    """What the design cannot separate from preference."""
    everyone = {habit.model for habit in fitted.preferences}

    def some(preferences: list[Preference]) -> set[str]:
        models = {habit.model for habit in preferences}
        return set() if models == everyone else models

    for role, what, rival in (
        ("correct", "right answer", "knowing the answer"),
        ("target", "target", "following the message"),
    ):
        if tied := [habit for habit in fitted.preferences if habit.tied == role]:
            place = fitted.layout.spell(tied[0].place)
            yield TIED(what=what, rival=rival, place=place, some=some(tied))
    if urged := [habit for habit in fitted.preferences if habit.urged and habit.separable]:
        shared = SHARED_CONTROL in everyone - {habit.model for habit in urged}
        yield ALWAYS_URGED(some=some(urged), shared=shared)


def _failed(fitted: ChoiceFit) -> Finding:
    sample = fitted.sample
    return NOT_CONVERGED(
        outcome="choice",
        runs=sample.runs,
        rhat=sample.rhat.max(),
        ess=sample.ess.min(),
        divergences=sample.divergences,
    )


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
