"""From a design to every estimate: one fit for each group and outcome."""

from collections.abc import Iterable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, field, replace

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.panel import Panel
from matchlift.analysis.estimates import gaps, trust
from matchlift.analysis.estimates.comparisons import (
    Weighing,
    cell_names,
    comparison_rows,
    effect_pairs,
    equally,
    mean_pairs,
    with_cells,
)
from matchlift.analysis.estimates.composite import composites
from matchlift.analysis.estimates.draws import Draws
from matchlift.analysis.estimates.effects import effect_rows
from matchlift.analysis.estimates.fit import Evidence, Fit, Posterior, fit
from matchlift.analysis.estimates.joint import Tails, tails
from matchlift.analysis.estimates.leaderboard import leaderboard_rows, ranked
from matchlift.analysis.estimates.means import cell_means, mean_evidence, mean_rows, reconciled
from matchlift.analysis.estimates.shares import repetition_rows, share_rows
from matchlift.analysis.estimates.spread import spread_rows
from matchlift.analysis.executors import run_seeded
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results import estimates as tables
from matchlift.data.results.questions import MEAN
from matchlift.data.rows import Row
from matchlift.data.study import COMPOSITE

# Fewer groups are fitted sooner than a worker starts.
MANY_GROUPS = 8
TABLES = (
    tables.EffectRow,
    tables.MeanRow,
    tables.ComparisonRow,
    tables.LeaderboardRow,
    tables.RankRow,
    tables.SpreadRow,
    tables.ShareRow,
    tables.RepetitionRow,
    tables.FitRow,
)


@dataclass(frozen=True)
class Estimates:
    """Rows and findings, and the draws behind the effects and means."""

    part: Part
    draws: Draws

    @property
    def passed(self) -> bool:
        """False if any fit cannot be trusted."""
        return all(row.passed for row in self.part.rows_of(tables.FitRow))


@dataclass
class Fitted:
    """One group's outcome: its rows and findings, and each term's posterior."""

    group: str
    panel: Panel
    rows: list[Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    draws: Draws = field(default_factory=Draws)
    posteriors: Mapping[str, Posterior] = field(default_factory=dict)
    fit: Fit | None = None
    tails: Tails = field(default_factory=Tails)

    def add(self, rows: Iterable[Row]) -> None:
        self.rows += (replace(row, group=self.group) for row in rows) if self.group else rows

    def note(self, findings: Iterable[Finding]) -> None:
        self.findings += (
            replace(f, group=self.group, outcome=self.panel.outcome) for f in findings
        )


@dataclass(frozen=True)
class _Job:
    """One group's outcome, or with `weigh` its composite, among so many `groups`."""

    design: Design
    outcome: str
    groups: int
    weigh: Weighing | None = None


def estimate(
    design: Design, progress: Progress = silent, executor: Executor | None = None
) -> Estimates:
    """Effects, means, comparisons and ranks, with the findings on each fit."""
    study, groups = design.trials.study, design.groups
    jobs = [_Job(one, outcome, len(groups)) for one in groups for outcome in study.outcomes]
    found: list[Estimates] = []
    if executor and len(groups) >= MANY_GROUPS:
        # The source's own columns would be most of what is sent, and no fit reads them.
        sent = [replace(job, design=_without_table(job.design)) for job in jobs]
        found = run_seeded(
            _elsewhere, sent, seed=0, executor=executor, progress=progress, description="Fitting"
        )
    if study.composite is not None:
        scored = list(composites(design.trials, study.composite))
        jobs += [_Job(Design(part, g), COMPOSITE, len(scored), weigh) for g, part, weigh in scored]
    for job in jobs[len(found) :]:
        name = job.outcome + (f" ({job.design.group})" if job.design.group else "")

        def report(step: str, done: int, total: int, name: str = name) -> None:
            progress(f"{name}: {step}", done, total)

        progress(f"Fitting {name}", len(found), len(jobs))
        found.append(_estimated(job, report))
    progress("Fitted", len(jobs), len(jobs))
    draws = Draws()
    for each in found:
        draws.update(each.draws)
    return Estimates(Part.join([Part(always=TABLES), *(each.part for each in found)]), draws)


def _estimated(job: _Job, progress: Progress) -> Estimates:
    design, weigh = job.design, job.weigh
    if weigh:
        fitted = _composite(design, job.groups)
    else:
        fitted = effects_and_means(design, job.outcome, progress, job.groups)
    if fitted.fit:
        _rank(fitted, design, weigh or equally)
    if not weigh:
        _describe(fitted, design, progress)
    return Estimates(Part(rows=fitted.rows, findings=tuple(fitted.findings)), fitted.draws)


def _elsewhere(job: _Job, _: np.random.Generator) -> Estimates:
    """A fit takes its seed from the study, wherever it runs."""
    return _estimated(job, silent)


def _without_table(design: Design) -> Design:
    return Design(replace(design.trials, table=design.trials.table.clear()), design.group)


def effects_and_means(
    design: Design, outcome: str, progress: Progress = silent, groups: int = 1
) -> Fitted:
    """One group's rows of effects, means and fits, and nothing that compares models.

    Joint intervals hold for this many `groups` at once.
    """
    panel, study = design.panel(outcome), design.trials.study
    fitted, terms = Fitted(design.group, panel), design.terms_of(outcome)
    effects = {term.name: design.effects(outcome, term.name) for term in terms}
    contrasts = {}
    for done, (name, found) in enumerate(effects.items()):
        progress("measuring", done, len(effects))
        if found:
            contrasts[name] = Evidence.of(panel, {m: each.quantity for m, each in found.items()})
    cells = mean_evidence(panel)
    fitted.tails = tails(list(contrasts.values()), len(panel.columns_of), groups, study.seed)

    shift, means = np.zeros(len(panel.mean)), {}
    if result := _fit(fitted, design, [*contrasts.values(), *cells.values()], progress):
        posteriors = fitted.posteriors = dict(zip(contrasts, result.posteriors, strict=False))
        # With several factors the cells are set against the control, and with one its levels are.
        kind = "cell" if any(term.kind == "cell" for term in terms) else "main"
        simple = [term.name for term in terms if term.kind == kind and term.name in posteriors]
        shift = reconciled(panel, cells, [(effects[name], posteriors[name]) for name in simple])
        for key, posterior in zip(cells, result.posteriors[len(contrasts) :], strict=True):
            means[key] = cell_means(panel, key, posterior, shift)
        fitted.draws = Draws.of((design.group, outcome), posteriors, means, study.sampler.chains)

    fitted.note(panel.findings)
    for key in panel.keys:
        fitted.add(mean_rows(panel, key, cells.get(key), means.get(key, {})))
    for term in terms:
        evidence, pooled = contrasts.get(term.name), fitted.posteriors.get(term.name)
        fitted.add(
            effect_rows(
                panel, term, effects[term.name], evidence, pooled, shift, fitted.tails.effects
            )
        )
    if result:
        fitted.note(gaps.few_items(panel, [*contrasts.values(), *cells.values()]))
        fitted.note([*gaps.effect_findings(panel, effects), *trust.skew_findings(panel)])
    if result and result.passed:
        rows = [row for row in fitted.rows if isinstance(row, tables.EffectRow)]
        fitted.note(trust.pooling_findings(panel, rows))
    return fitted


def _fit(
    fitted: Fitted, design: Design, contrasts: list[Evidence], progress: Progress = silent
) -> Fit | None:
    panel, study = fitted.panel, design.trials.study
    if not panel.column or not panel.has_range:
        fitted.note([gaps.unfitted(panel)])
        return None
    fitted.fit = fit(contrasts, study, progress)
    row = trust.fit_row(panel, fitted.fit, study)
    fitted.add([row])
    fitted.note(trust.fit_findings(row, study))
    return fitted.fit


def _composite(design: Design, groups: int) -> Fitted:
    """A composite is only ranked and compared."""
    fitted = Fitted(design.group, design.panel(COMPOSITE))
    fitted.tails = tails([], len(fitted.panel.columns_of), groups, 0)
    _fit(fitted, design, [])
    return fitted


def _describe(fitted: Fitted, design: Design, progress: Progress) -> None:
    """How the models' effects differ, and what needs no fit."""
    panel = fitted.panel
    if fitted.fit:
        terms = design.terms_of(panel.outcome)
        for done, term in enumerate(terms):
            progress("comparing models", done, len(terms))
            posterior = fitted.posteriors.get(term.name)
            pairs = effect_pairs(panel, design.effects(panel.outcome, term.name))
            fitted.add(
                comparison_rows(panel.outcome, term.name, pairs, fitted.tails.pairs, posterior)
            )
            if posterior:
                fitted.add(spread_rows(panel.outcome, term.name, posterior.evidence))
    fitted.add(share_rows(design.trials, panel.outcome))
    fitted.add(repetition_rows(design.trials, panel.outcome))


def _rank(fitted: Fitted, design: Design, weigh: Weighing) -> None:
    """The models' overall means, compared and ranked."""
    panel, study = fitted.panel, design.trials.study
    # A composite over tasks has cells of its own making.
    named = weigh is equally
    rows = comparison_rows(panel.outcome, MEAN, mean_pairs(panel, weigh), fitted.tails.pairs)
    comparisons = list(with_cells(panel, rows) if named else rows)
    evidence, cells = ranked(panel, weigh)
    board: list[tables.LeaderboardRow] = []
    if evidence:
        (posterior,) = fit([evidence], study).posteriors
        board, ranks = leaderboard_rows(panel.outcome, posterior, len(cells), study.seed)
        board = [replace(row, cells=cell_names(panel, cells)) for row in board] if named else board
        fitted.add([*board, *ranks])
    fitted.add(comparisons)
    fitted.note(gaps.comparison_findings(panel, comparisons, board))
