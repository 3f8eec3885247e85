"""Fits of the trial-level model, wherever the executor runs them."""

from collections.abc import Sequence
from concurrent.futures import Executor
from dataclasses import dataclass, replace

import numpy as np

from matchlift.analysis.design.panel import Array
from matchlift.analysis.executors import run_seeded
from matchlift.analysis.robustness.predictive import predictive_rows
from matchlift.analysis.robustness.trial_level import Problem, obstacle, problem, settings_of
from matchlift.analysis.robustness.variations import Headline, row_of
from matchlift.data.findings import FindingKind
from matchlift.data.numbers import Interval
from matchlift.data.progress import ANNOUNCE, Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.estimates import EffectRow
from matchlift.data.results.robustness import TrialFitRow
from matchlift.data.rows import Row
from matchlift.models import trial_level
from matchlift.models.backend.sampling import Settings

# A fit on one core, apart from its first compile.
SECONDS_A_TRIAL = 0.015
# How many times as long it takes if its first run is too short.
RERUN = 6
# With more pairs of a group and an outcome than this, only the first outcome is fitted.
MOST_FITS = 4

ONE_OUTCOME = FindingKind(
    "trial-level",
    "qualify",
    "To keep the wait short, the trial-level model was fitted to {fitted} and not to {others}.",
    remedy="For one of those, analyse it by itself with --outcome.",
    severity="note",
)


@dataclass(frozen=True)
class Job:
    """`weights[model, cell, effect]` turn the model's means into the `effects`."""

    problem: Problem
    effects: Sequence[EffectRow]
    weights: Array
    settings: Settings


def second_opinions(
    headlines: Sequence[Headline], executor: Executor | None = None, progress: Progress = silent
) -> Part:
    """Each headline's rows, with its fit's diagnostics and predictive checks."""
    jobs, findings = [], []
    outcomes = list(dict.fromkeys(headline.outcome for headline in headlines))
    if len(headlines) > MOST_FITS and outcomes[1:]:
        headlines = [headline for headline in headlines if headline.outcome == outcomes[0]]
        findings.append(ONE_OUTCOME(fitted=outcomes[0], others=outcomes[1:]))
    for headline in headlines:
        if kind := obstacle(headline.design, headline.outcome):
            findings.append(kind(group=headline.design.group, outcome=headline.outcome))
        else:
            jobs.append(_job(headline))
    minutes = sum(len(job.problem.inputs.y) for job in jobs) * SECONDS_A_TRIAL / 60
    description = "Fitting the trial-level model"
    if round(minutes):
        description += f", {round(minutes):,} to {round(RERUN * minutes):,} minutes of one core"
        progress(description, 0, ANNOUNCE)
    fitted = run_seeded(
        _fit, jobs, seed=0, executor=executor, progress=progress, description=description
    )
    return Part(rows=[row for rows in fitted for row in rows], findings=tuple(findings))


def _job(headline: Headline) -> Job:
    design, panel = headline.design, headline.design.panel(headline.outcome)
    posed = problem(design, headline.outcome, headline.unsound_columns())
    weights = [posed.weights(panel, headline.quantity(effect)) for effect in headline.effects]
    return Job(posed, headline.effects, np.stack(weights, -1), settings_of(design.trials.study))


def _fit(job: Job, _: np.random.Generator) -> list[Row]:
    """The settings hold the seed, so that a user's own fit of the model has the same draws."""
    posed, inputs, first = job.problem, job.problem.inputs, job.effects[0]
    fitted = trial_level.fit(inputs, job.settings, job.weights)
    sample = fitted.sample
    draws = np.tensordot(fitted.means, job.weights, 2).reshape(-1, len(job.effects))
    # A count's mean has so long a tail that the mean of its draws would not settle.
    estimates = [
        Interval(*quantiles) for quantiles in np.quantile(draws, [0.5, 0.025, 0.975], axis=0).T
    ]
    note: str = inputs.family
    if posed.sampled:
        note += f"; a seeded sample of {posed.n_items:,} items"
    rows: list[Row] = [
        row_of(effect, "trial-level", interval if sample.passed else None, note=note)
        for effect, interval in zip(job.effects, estimates, strict=True)
    ]
    rows.append(
        TrialFitRow(
            outcome=first.outcome,
            family=inputs.family,
            terms=" ".join(inputs.varying),
            n_trials=len(inputs.y),
            n_items=posed.n_items,
            sampled=posed.sampled,
            rhat=float(sample.rhat.max()),
            ess=float(sample.ess.min()),
            divergences=sample.divergences,
            draws=sample.draws,
            passed=sample.passed,
        )
    )
    rows += predictive_rows(first.outcome, inputs, "prior", fitted.simulated("prior"))
    if sample.passed:
        rows += predictive_rows(first.outcome, inputs, "posterior", fitted.simulated("posterior"))
    return [replace(row, group=first.group) for row in rows]
