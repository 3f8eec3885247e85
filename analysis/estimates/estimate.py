"""What every study asks: effects, means and the leaderboard, in one fit a group and outcome."""

from collections.abc import Collection, Iterator, Sequence
from concurrent.futures import Executor
from dataclasses import asdict, dataclass, replace
from typing import Any

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.contrasts import Contrast
from matchlift.analysis.design.panel import Counts, Panel
from matchlift.analysis.design.quantities import addends, side
from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates import gaps, trust
from matchlift.analysis.estimates.composite import composites
from matchlift.analysis.estimates.disagreement import pooling_findings
from matchlift.analysis.estimates.draws import Draws
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.leaderboard import (
    Weighing,
    board,
    equally,
    overall_means,
    with_cells,
)
from matchlift.analysis.estimates.measurement import Measurement
from matchlift.analysis.estimates.path import Answer, answer_together
from matchlift.analysis.estimates.skewed import skew_findings
from matchlift.analysis.estimates.spread import with_spread
from matchlift.analysis.estimates.standing import binding
from matchlift.analysis.executors import run_seeded
from matchlift.data.findings import Finding, accepting
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results import estimates as tables
from matchlift.data.rows import Row
from matchlift.data.study import ALL_MODELS, COMPOSITE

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


@dataclass(frozen=True)
class _Job:
    """One group's outcome, or with `weigh` its composite, among so many `groups`."""

    design: Design
    outcome: str
    groups: int
    findings: Sequence[Finding]
    weigh: Weighing | None = None


def estimate(
    design: Design,
    progress: Progress = silent,
    executor: Executor | None = None,
    *,
    findings: Collection[Finding] = (),
) -> Estimates:
    """Effects, means, comparisons and ranks that obey the findings, and those on each fit."""
    study, groups = design.trials.study, design.groups
    obeyed = binding(findings)
    jobs = [
        _Job(group, outcome, len(groups), obeyed) for group in groups for outcome in study.outcomes
    ]
    fits: list[Estimates] = []
    if executor and len(groups) >= MANY_GROUPS:
        # The source's own columns would be most of what is sent, and no fit reads them.
        sent = [replace(job, design=_without_table(job.design)) for job in jobs]
        fits = run_seeded(
            _elsewhere, sent, seed=0, executor=executor, progress=progress, description="Fitting"
        )
    if study.composite is not None:
        scored = list(composites(design.trials, study.composite))
        jobs += [
            _Job(Design(part, g), COMPOSITE, len(scored), obeyed, weigh)
            for g, part, weigh in scored
        ]
    for job in jobs[len(fits) :]:
        name = job.outcome + (f" ({job.design.group})" if job.design.group else "")

        def report(step: str, done: int, total: int, name: str = name) -> None:
            progress(f"{name}: {step}", done, total)

        progress(f"Fitting {name}", len(fits), len(jobs))
        fits.append(_estimated(job, report))
    progress("Fitted", len(jobs), len(jobs))
    draws = Draws()
    for fitted in fits:
        draws.update(fitted.draws)
    return Estimates(Part.join([Part(always=TABLES), *(fitted.part for fitted in fits)]), draws)


def _elsewhere(job: _Job, _: np.random.Generator) -> Estimates:
    """A fit takes its seed from the study, wherever it runs."""
    return _estimated(job, silent)


def _without_table(design: Design) -> Design:
    return Design(replace(design.trials, table=design.trials.table.clear()), design.group)


def _estimated(job: _Job, progress: Progress) -> Estimates:
    """A composite is only ranked and compared."""
    design, outcome, study = job.design, job.outcome, job.design.trials.study
    form, composite = Form(design, outcome), study.composite if job.weigh else None
    panel, terms = form.panel, () if composite else design.terms_of(outcome)
    if job.groups > 1 and _does_not_apply(panel):
        return Estimates(Part(), Draws())
    keys = () if composite else panel.keys
    effects = []
    for done, term in enumerate(terms):
        progress("measuring", done, len(terms))
        effects.append(effect_measurement(form, term))
    means = [_mean(form, key) for key in keys]
    overall = overall_means(
        form, job.weigh or equally, list(composite.outcomes if composite else ())
    )

    usable = bool(panel.column) and panel.has_range
    raised = [*panel.findings, *([] if usable else [gaps.unfitted(panel)])]
    if usable and not composite:
        raised += gaps.effect_findings(form, terms)
        # Values that are withheld, such as codes, would be taken for a long tail.
        if not any(
            finding.withholds and finding.touches(group=design.group, outcome=outcome)
            for finding in job.findings
            if finding.outcome
        ):
            raised += skew_findings(panel)
    findings = accepting(
        (replace(f, group=design.group, outcome=outcome) for f in raised), study.accept
    )
    obeyed = [*job.findings, *findings]
    answers, fit = answer_together([*effects, *means, overall], study, obeyed, job.groups, progress)
    *answers, of_overall = answers
    of_effects, of_means = answers[: len(terms)], answers[len(terms) :]

    effect_rows = [row for answer in of_effects for row in _effect_rows(answer, panel.spec.rope)]
    rows: list[Row] = [*effect_rows, *(row for answer in of_means for row in answer.rows.values())]
    later: list[Finding] = []
    if usable:
        ranked = _leaderboard(job, form, of_overall, obeyed)
        compared = of_overall.differences
        fit_row = trust.fit_row(design.group, panel, fit, study)
        rows += [fit_row, *ranked, *(compared if composite else with_cells(panel, compared))]
        rows += (row for answer in answers for row in answer.differences)
        rows += (row for answer in of_effects for row in _spread(answer))
        later += [*trust.sampler_findings(fit), *trust.fit_findings(fit_row)]
        later += gaps.comparison_findings(panel, of_overall, ranked)
        later += () if composite else gaps.few_items(panel, [a.standing for a in answers])
        later += pooling_findings(panel, effect_rows) if fit.passed else ()
    draws = Draws.of(
        (design.group, outcome),
        {t.name: a.posterior for t, a in zip(terms, of_effects, strict=True) if a.posterior},
        {key: a.posterior for key, a in zip(keys, of_means, strict=True) if a.posterior},
        study.sampler.chains,
    )
    findings += tuple(replace(finding, group=design.group, outcome=outcome) for finding in later)
    return Estimates(Part(rows=rows, findings=findings), draws)


def _does_not_apply(panel: Panel) -> bool:
    """Whether the group's trials were collected, and none has the outcome or lacks it by fault."""
    counts = panel.counts.values()
    lacking = any(
        cell.n_invalid or cell.n_uncollected or cell.observed is not None for cell in counts
    )
    return bool(counts) and not lacking


def effect_measurement(form: Form, term: Contrast) -> Measurement:
    """A term, with the means that were observed on its two sides."""
    panel, effects, group = form.panel, form.effects(term.name), form.design.group
    measurement = form.effect(
        tables.EffectRow(outcome=form.outcome, term=term.name, kind=term.kind)
    )
    measured = measurement.measured
    controls = {
        model: sum(addend.mean for addend in addends(panel, side(effect.quantity, -1)))
        for model, effect in (effects.items() if term.has_sides else ())
    }
    if term.is_against_number:
        controls = dict.fromkeys(effects, term.constant)

    def columns(_: str, models: Sequence[str]) -> dict[str, Any]:
        values: dict[str, Any] = (
            {"paired": all(effects[m].paired for m in models)} if models else {}
        )
        if models and controls:
            values["control"] = np.mean([controls[model] for model in models])
            values["treated"] = np.mean([controls[m] + measured[m].estimate for m in models])
        return values

    pair_row = tables.ComparisonRow(group=group, outcome=form.outcome, term=term.name)
    return replace(measurement, columns=columns, pair_row=pair_row)


def _mean(form: Form, key: Key) -> Measurement:
    panel = form.panel

    def columns(model: str, models: Sequence[str]) -> dict[str, Any]:
        counts = (
            panel.total(key) if model == ALL_MODELS else panel.counts.get((model, key), Counts())
        )
        # A cell with one valid item has a mean, and no estimate.
        return {k: v for k, v in asdict(counts).items() if k != "observed" or not models}

    row = tables.MeanRow(outcome=form.outcome, cell=key[0], against=key[1])
    measurement = form.mean(row, key)
    # With one cell these would be the comparisons of overall means again.
    compare = measurement.compare and len(panel.keys) > 1
    return replace(measurement, columns=columns, compare=compare)


def _effect_rows(answer: Answer, rope: float | None) -> Iterator[tables.EffectRow]:
    """With their verdicts, and the diagnostics of those that were sampled."""
    posterior = answer.posterior
    inside = (np.abs(posterior.draws()) <= rope).mean(axis=0) if posterior and rope else None
    for model, row in answer.rows.items():
        assert isinstance(row, tables.EffectRow)
        extra: dict[str, Any] = {}
        if posterior and posterior.pooling and model in posterior.evidence.pooled:
            extra |= {"ess": posterior.pooling.ess, "rhat": posterior.pooling.rhat}
        if posterior and inside is not None and rope and model in posterior.column:
            extra["verdict"] = _verdict(row, rope)
            extra["p_rope"] = None if row.widened else inside[posterior.column[model]]
        yield replace(row, **extra)


def _verdict(row: tables.EffectRow, rope: float) -> tables.Verdict:
    """The whole interval must lie outside the rope, or inside it (Kruschke 2018). Inside, the
    unpooled one must too: other models are no evidence that this one does not respond."""
    ends = [end or 0 for end in (row.lower, row.upper, row.observed_lower, row.observed_upper)]
    if ends[0] > rope or ends[1] < -rope:
        return "present"
    return "practically zero" if max(map(abs, ends)) <= rope else "undecided"


def _spread(answer: Answer) -> Iterator[tables.SpreadRow]:
    standing, row = answer.standing, answer.standing.measurement.row
    evidence = standing.evidence
    members = [m for m in evidence.members if m not in standing.widened] if evidence else []
    if evidence and len(members) > 1:
        keys = tables.SpreadRow(
            group=row.group, outcome=row.key("outcome"), term=row.key("term"), n_models=len(members)
        )
        yield with_spread(keys, [evidence.by_model[model] for model in members])


def _leaderboard(job: _Job, form: Form, overall: Answer, findings: Sequence[Finding]) -> list[Row]:
    """The ranked models from the highest down, their chances of each rank, and those withheld."""
    standing, study = overall.standing, job.design.trials.study
    rivals = {m: row for m, row in overall.rows.items() if m not in standing.reference}
    withheld = [row for row in rivals.values() if row.withheld]
    sound = [model for model, row in rivals.items() if row.estimate is not None]
    ranked = board(form, standing.measurement, sound, job.weigh or equally, overall.leads)
    if ranked is None:
        return [*withheld]
    [answer], _ = answer_together([ranked], study, findings, job.groups)
    chances = [
        tables.RankRow(
            group=job.design.group, outcome=job.outcome, model=model, rank=rank, probability=share
        )
        for model, shares in answer.rank_shares.items()
        for rank, share in enumerate(shares.tolist(), start=1)
    ]
    return [
        *sorted(answer.rows.values(), key=lambda row: -(row.observed or 0)),
        *withheld,
        *chances,
    ]
