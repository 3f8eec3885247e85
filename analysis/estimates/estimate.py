"""From trials to every estimate: one fit for each group and outcome."""

from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field, replace

import numpy as np

from matchlift.analysis.design import Design
from matchlift.analysis.design.panel import Array, Panel
from matchlift.analysis.design.quantities import weights
from matchlift.analysis.estimates import gaps, trust
from matchlift.analysis.estimates.comparisons import (
    Weighing,
    effect_comparisons,
    equally,
    mean_comparisons,
)
from matchlift.analysis.estimates.composite import composites
from matchlift.analysis.estimates.draws import Draws
from matchlift.analysis.estimates.effects import Row, effect_rows
from matchlift.analysis.estimates.fit import fit, program
from matchlift.analysis.estimates.leaderboard import leaderboard
from matchlift.analysis.estimates.means import mean_rows
from matchlift.analysis.estimates.posterior import Posterior
from matchlift.analysis.estimates.shares import repetition_rows, share_rows
from matchlift.analysis.estimates.spread import spread_rows
from matchlift.data import rows as typed
from matchlift.data.cache import cache_folder
from matchlift.data.findings import Finding
from matchlift.data.progress import Progress, silent
from matchlift.data.results import Part
from matchlift.data.results.estimates import (
    ComparisonRow,
    EffectRow,
    FitRow,
    LeaderboardRow,
    MeanRow,
    RankRow,
    RepetitionRow,
    ShareRow,
    SpreadRow,
)
from matchlift.data.study import ALL_MODELS, COMPOSITE, Study
from matchlift.models.backend.program import is_cached

TABLES = (
    EffectRow,
    MeanRow,
    ComparisonRow,
    LeaderboardRow,
    RankRow,
    SpreadRow,
    ShareRow,
    RepetitionRow,
    FitRow,
)


@dataclass(frozen=True)
class Estimates:
    """`passed` is false if any fit cannot be trusted."""

    part: Part
    draws: Draws
    passed: bool


@dataclass(frozen=True)
class _Ledger:
    """Collects rows, findings and draws. Copies for each group and outcome share the stores."""

    study: Study
    group: str = ""
    outcome: str = ""
    rows: list[typed.Row] = field(default_factory=list)
    findings: list[Finding] = field(default_factory=list)
    draws: Draws = field(default_factory=Draws)

    def add(self, kind: type[typed.Row], rows: Iterable[Row]) -> None:
        about = {"group": self.group, "outcome": self.outcome}
        self.rows.extend(kind(**row | about) for row in rows)

    def note(self, findings: Iterable[Finding]) -> None:
        self.findings.extend(replace(f, group=self.group, outcome=self.outcome) for f in findings)

    def keep(
        self, store: dict[tuple[str, ...], Array], draws: Mapping[str, Array], *key: str
    ) -> None:
        for model, values in draws.items():
            by_chain = values.reshape(self.study.sampler.chains, -1)
            store[self.group, self.outcome, model, *key] = by_chain


def estimate(design: Design, progress: Progress = silent) -> Estimates:
    """Effects, means, comparisons and ranks, with the findings on each fit."""
    study = design.trials.study
    jobs: list[tuple[Design, str, Weighing | None]] = [
        (one, outcome, None) for one in design.groups for outcome in study.outcomes
    ]
    if study.composite is not None:
        scored = composites(design.trials, study.composite)
        jobs += [(Design(part, group), COMPOSITE, weigh) for group, part, weigh in scored]
    whole = _Ledger(study)
    for done, (one, outcome, weigh) in enumerate(jobs):
        data = one.panel(outcome)
        ready = is_cached(program(data), cache_folder())
        verb = "Fitting" if ready else "Compiling the model, once, for"
        progress(f"{verb} {outcome}" + (f" ({one.group})" if one.group else ""), done, len(jobs))
        ledger = replace(whole, group=one.group, outcome=outcome)
        if weigh is None:
            _outcome(ledger, one, data)
            ledger.add(ShareRow, share_rows(one.trials, outcome))
            ledger.add(RepetitionRow, repetition_rows(one.trials, outcome))
        elif posterior := _fitted(ledger, data, {})[0]:
            _overall(ledger, posterior, weigh)
    progress("Fitted", len(jobs), len(jobs))
    part = Part(rows=whole.rows, findings=tuple(whole.findings), always=TABLES)
    return Estimates(part, whole.draws, all(row.passed for row in part.rows_of(FitRow)))


def _outcome(ledger: _Ledger, design: Design, data: Panel) -> None:
    terms = design.terms_of(data.outcome)
    found = {term.name: design.effects(data.outcome, term.name) for term in terms}
    posterior, diagnostics = _fitted(ledger, data, found)
    ledger.note(data.findings)
    for key in data.keys:
        rows, draws = mean_rows(data, posterior, key)
        ledger.add(MeanRow, rows)
        ledger.keep(ledger.draws.mean, draws, *key)
    if posterior:
        _overall(ledger, posterior, equally)
        ledger.note([*gaps.few_items(data), *gaps.effect_findings(data, found)])
    every = []
    for term in terms:
        rows, draws = effect_rows(data, posterior, term, found[term.name])
        every += [row | diagnostics.get((term.name, row["model"]), {}) for row in rows]
        ledger.keep(ledger.draws.effect, draws, term.name)
        if posterior:
            ledger.add(SpreadRow, spread_rows(posterior, term.name, found[term.name]))
            ledger.add(ComparisonRow, effect_comparisons(posterior, term.name, found[term.name]))
    ledger.add(EffectRow, every)
    if posterior and posterior.fit.sample.passed:
        ledger.note(trust.pooling_findings(data, every))


def _overall(ledger: _Ledger, posterior: Posterior, weigh: Weighing) -> None:
    comparisons = mean_comparisons(posterior, weigh)
    board, ranks = leaderboard(posterior, weigh)
    ledger.add(ComparisonRow, comparisons)
    ledger.add(LeaderboardRow, board)
    ledger.add(RankRow, ranks)
    ledger.note(gaps.comparison_findings(posterior.fit.panel, comparisons, board))


def _fitted(
    ledger: _Ledger, data: Panel, found: gaps.Effects
) -> tuple[Posterior | None, dict[tuple[str, str], Row]]:
    """The fit, watched on every effect and cell mean, and each effect's R-hat and ESS."""
    if not data.column or data.span[0] == data.span[1]:
        ledger.note([gaps.unfitted(data)])
        return None, {}
    sums: dict[tuple[str, str], Array] = {}
    for term, by_model in found.items():
        each = {(term, model): weights(data, effect.quantity) for model, effect in by_model.items()}
        if each:
            sums |= each | {(term, ALL_MODELS): np.mean(list(each.values()), axis=0)}
    watched = np.column_stack([*sums.values(), np.eye(len(data.mean))])
    rng = np.random.default_rng(ledger.study.seed)
    result = fit(data, ledger.study, watched, rng)
    row = trust.fit_row(result, watched)
    ledger.add(FitRow, [row])
    ledger.note(trust.fit_findings(row))
    diagnostics = {
        key: {"rhat": float(result.sample.rhat[index]), "ess": float(result.sample.ess[index])}
        for index, key in enumerate(sums)
    }
    return Posterior(result, rng), diagnostics
