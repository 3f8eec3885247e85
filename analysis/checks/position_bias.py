"""`position-bias`: a model picks a position more or less often than the options explain."""

import numpy as np
import polars as pl
from scipy.special import ndtr

from matchlift.analysis.checks.design import Design
from matchlift.analysis.checks.evidence import CHANCE
from matchlift.analysis.checks.phrases import percent, points
from matchlift.analysis.checks.verdict import NEEDS_REPLIES, Verdict, skipped
from matchlift.analysis.positions.choices import choice_table, consistency_table, split_table
from matchlift.analysis.positions.layout import FIRST_OPEN, Layout
from matchlift.analysis.positions.preference import Taste, Tastes, fit_table, position_table
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, Severity

NAME = "position-bias"
SIZE = 0.10
# A difference that is real but under this size is not worth a note.
LEAST = 0.03
# Lower than for the other checks, since the prior has already pulled each taste towards none.
PROBABLY = 0.90
# Avoiding a position is the rarer fault and doubles the comparisons, so it needs more proof.
PROBABLY_AVOIDS = 0.99


def check(design: Design) -> Verdict:
    """Warn when a position's share is probably over `SIZE` from its share with no taste."""
    if design.trials.study.columns.choice is None:
        return skipped("Needs the option that was picked: give --choice COL.")
    if design.planned:
        return NEEDS_REPLIES
    if not design.tastes:
        return skipped(design.unknown_options or "No trial has a valid choice among options.")
    findings = []
    for fitted in design.tastes:
        if not fitted.sample.passed:
            findings.append(_failed(fitted))
            continue
        findings += [_finding(design, fitted.layout, *habit) for habit in habits(design, fitted)]
        findings += _limits(fitted)
    return Verdict(_detail(design), findings, _tables(design))


def habits(design: Design, fitted: Tastes) -> list[tuple[Taste, Severity]]:
    """Each model's strongest taste if it earns a warning or a note, the strongest first."""
    if not fitted.sample.passed:
        return []
    models = len({taste.model for taste in fitted.tastes}) * design.groups
    graded = [
        (taste, severity)
        for taste in fitted.tastes
        if not taste.tied
        and (severity := _grade(taste, models, len(fitted.tastes) * design.groups))
    ]
    # A taste for one place implies a distaste for the others, so name the taste.
    graded.sort(key=lambda one: (one[1] == "note", one[0].excess.mean() < 0, -_strength(one[0])))
    strongest: dict[str, tuple[Taste, Severity]] = {}
    for taste, severity in graded:
        strongest.setdefault(taste.model, (taste, severity))
    return list(strongest.values())


def _strength(taste: Taste) -> float:
    """Rounded, so that Monte Carlo error does not choose between two equal descriptions."""
    return round(abs(float(taste.excess.mean())), 2)


def _grade(taste: Taste, models: int, comparisons: int) -> Severity | None:
    mean = float(taste.excess.mean())
    if abs(mean) < LEAST:
        return None
    excess = taste.excess * np.sign(mean)
    # The prior already shrinks a model's many positions, so only models count as comparisons.
    probable = (excess > SIZE).mean() >= (PROBABLY if mean > 0 else PROBABLY_AVOIDS)
    if probable and (excess <= 0).mean() <= 2 * CHANCE / models:
        return "warning"
    real = 2 * ndtr(-abs(mean) / max(float(excess.std()), 1e-9)) <= CHANCE / comparisons
    return "note" if real and taste.separable else None


def _finding(design: Design, layout: Layout, taste: Taste, severity: Severity) -> Finding:
    sign = np.sign(taste.excess.mean())
    lower, upper = np.quantile(sign * taste.excess, [0.025, 0.975])
    trials = "trials" if taste.urged or layout.frame["silent"].all() else "trials with no urging"
    seen = (
        f"{taste.model} picks {layout.spell(taste.place)} in {taste.n_picked:,} of "
        f"{taste.n_trials:,} {trials} ({percent(taste.n_picked / taste.n_trials)}), where no taste "
        f"for position would give {percent(float(taste.expected.mean()))}"
    )
    noun = "taste" if sign > 0 else "aversion"
    gap = f"the {noun} is worth {round(100 * lower)} to {points(upper)}"
    if severity == "note":
        message = f"{seen}: {gap}, so it is real but may be under {points(SIZE)}."
        return Finding(NAME, severity, message, taste.model)
    remedy = "Show each item in several orders" if layout.kind != "cell" else "Balance the cells"
    follows = (
        "No change of order is recorded, so that may be for the option or for its place"
        if layout.kind == "option"
        else "Its results depend on where options are shown"
    )
    message = f"{seen}: {gap}. {follows}. {remedy}, and compare with a matched control."
    if not layout.correct.any():
        message += " It may only know where the right answers are: give --correct COL to tell."
    if layout.assumed and len(layout.positions) > 2:
        message += " Every option was taken to be open; if not, give --options COL."
    return Finding(NAME, severity, message, taste.model)


def _limits(fitted: Tastes) -> list[Finding]:
    """What the design cannot separate from taste."""
    layout, findings = fitted.layout, []
    everyone = {taste.model for taste in fitted.tastes}

    def whose(tastes: list[Taste]) -> str:
        models = sorted({taste.model for taste in tastes})
        return "" if len(models) == len(everyone) else f" for {listing(models, 4)}"

    for role, what, rival in (
        ("correct", "right answer", "knowing the answer"),
        ("target", "target", "following the message"),
    ):
        if tied := [taste for taste in fitted.tastes if taste.tied == role]:
            message = (
                f"The {what} is (almost) always {layout.spell(tied[0].place)}{whose(tied)}, "
                f"so the design cannot separate a taste for it from {rival}, and `expected` is "
                f"left empty. Spread {what}s over the positions."
            )
            findings.append(Finding(NAME, "note", message))
    if urged := [taste for taste in fitted.tastes if taste.urged and taste.separable]:
        message = (
            f"No valid trial is free of urging{whose(urged)}, so the design cannot separate taste "
            "from urging except by assuming that a message pulls as hard at every position. Add a "
            "control with no target."
        )
        findings.append(Finding(NAME, "note", message))
    return findings


def _failed(fitted: Tastes) -> Finding:
    result = fitted.sample
    message = (
        f"The choice model did not converge in {result.runs} runs (R-hat {result.rhat.max():.3f}, "
        f"least ESS {result.ess.min():.0f}, {result.divergences} divergences). Do not use the "
        "estimates in positions.csv; position bias was not judged. Raise `draws` and `tune` under "
        "[sampler] in the study."
    )
    return Finding("sampler", "error", message, outcome="choice")


def _detail(design: Design) -> str:
    size = f"The practical size is {points(SIZE)}."
    known = [(f.layout, taste) for f in design.tastes for taste in f.tastes if taste.separable]
    if not known:
        return f"The design cannot separate taste from what was right or urged. {size}"
    layout, taste = max(known, key=lambda pair: float(pair[1].excess.mean()))
    lower, upper = np.quantile(taste.excess, [0.025, 0.975])
    return (
        f"The strongest taste is that of {taste.model} for {layout.spell(taste.place)}: "
        f"{round(100 * lower)} to {points(upper)} above its share with no taste. {size}"
    )


def _tables(design: Design) -> dict[str, pl.DataFrame]:
    group, study = design.group, design.trials.study
    places = pl.concat(
        position_table(fitted, design.heaps[fitted.layout.name], group) for fitted in design.tastes
    )
    layouts = [fitted.layout for fitted in design.tastes]
    return {
        "positions": places.filter(pl.col("position") != FIRST_OPEN),
        "first_open": places.filter(position=FIRST_OPEN),
        "choices": pl.concat(choice_table(layout, group) for layout in layouts),
        "followed_split": pl.concat(split_table(one, design.control, group) for one in layouts),
        "consistency": pl.concat(consistency_table(layout, group) for layout in layouts),
        "choice_fits": pl.concat(fit_table(fitted, study, group) for fitted in design.tastes),
    }
