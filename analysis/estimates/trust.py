"""How far a fit can be trusted: its sampling, its predictions, its priors, and the raw data."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

import numpy as np

from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.skew import SKEWED, skewness
from matchlift.analysis.estimates.fit import Fit, priors_of
from matchlift.data.findings import Finding
from matchlift.data.numbers import Interval, NumberFormat, counted, digits_for, number
from matchlift.data.results.estimates import EffectRow, FitRow
from matchlift.data.study import ALL_MODELS, Study
from matchlift.models.backend.sampling import MAX_RHAT, MIN_ESS

MIN_PREDICTIVE_P = 0.01
# In posterior SDs.
NOTED_PRIOR_SHIFT, MAX_PRIOR_SHIFT = 0.5, 1.0
# In half-widths of the design-based interval.
FAR, DIFFERENT = 0.6, 0.3
MOST_NAMED = 3


def fit_row(panel: Panel, fit: Fit, study: Study) -> FitRow:
    """What was fitted, and the worst of its diagnostics. Without pooling there is no chain."""
    samples, sampler = fit.samples, study.sampler
    effects = [posterior for posterior in fit.posteriors if posterior.evidence.pool]
    used = np.asarray(panel.valid.any(axis=1))
    return FitRow(
        outcome=panel.outcome,
        likelihood="normal",
        reason="Each estimate is a mean over items, whose error is measured from those items.",
        method=_method(fit),
        priors=_priors(fit, study),
        rhat=float(np.max([sample.rhat.max() for sample in samples] or 1)),
        ess=float(np.min([s.ess.min() for s in samples] or sampler.chains * sampler.draws)),
        ppc_p=_predictive_p(fit) if effects else None,
        prior_shift=max((posterior.prior_shift for posterior in effects), default=None),
        n_models=len(panel.columns_of),
        n_items=int(used.sum()),
        n_clusters=panel.n_clusters(used),
        chains=sampler.chains,
        tune=max((sample.tune for sample in samples), default=0),
        draws=max((sample.draws for sample in samples), default=sampler.draws),
        runs=max((sample.runs for sample in samples), default=0),
        divergences=sum(sample.divergences for sample in samples),
        passed=fit.passed,
        stages=2 if samples else 1,
    )


def fit_findings(row: FitRow, study: Study) -> Iterator[Finding]:
    if not row.passed:
        yield Finding(
            "sampler",
            "error",
            f"The fit did not converge in {row.runs} runs, the last of {row.chains} chains "
            f"of {row.draws:,} draws: R-hat {row.rhat:.3f} (at most {MAX_RHAT}), bulk ESS "
            f"{row.ess:.0f} (at least {MIN_ESS}), {counted(row.divergences, 'divergence')}. "
            "Do not use its estimates; the observed columns do not depend on it. Raise tune and "
            "draws under [sampler] in the study.",
        )
        return
    if row.ppc_p is not None and row.ppc_p < MIN_PREDICTIVE_P:
        yield Finding(
            "predictive-check",
            "warning",
            f"The fit does not reproduce the observed effects (posterior predictive p = "
            f"{row.ppc_p:.3f}), so the priors or the pooling do not suit these models. Prefer "
            "the unpooled intervals, or widen the scales under [priors] in the study.",
        )
    if row.prior_shift and row.prior_shift > NOTED_PRIOR_SHIFT:
        yield Finding(
            "prior-sensitivity",
            "warning" if row.prior_shift > MAX_PRIOR_SHIFT else "note",
            f"Giving the priors twice their weight moves the most sensitive estimate by "
            f"{row.prior_shift:.1f} posterior SDs, so it rests partly on them. Add items, or "
            "fit again with other scales under [priors] in the study and report both.",
        )


def skew_findings(panel: Panel) -> Iterator[Finding]:
    """A mean's interval needs 28 + 25 skewness² items (Sugden, Smith and Jones 2000)."""
    if panel.scale.is_share or panel.scale.kind == "ordered":
        return
    skew, size = skewness(panel.values)
    if not size.size:
        return
    items, plain = float(np.median(size)), abs(skew) * np.sqrt(size.sum() / 6) > 3
    if plain and abs(skew) > SKEWED and items < 28 + 25 * skew**2:
        remedy = (
            f"Analyse its logarithm too (--scale {panel.outcome}=log), or"
            if skew > 0 and panel.span[0] > 0
            else "Analyse"
        )
        yield Finding(
            "skew",
            "warning",
            f"{panel.outcome} is skewed (skewness {number(skew, 1)} within cells), so with "
            f"{counted(round(items), 'item')} the interval of a mean is too often too "
            f"{'low' if skew > 0 else 'high'}, and that of a large effect or difference too near "
            f"zero. {remedy} the share past a value (--threshold), or add items.",
        )


class _Both(NamedTuple):
    """An effect's estimate and interval, in the fit and unpooled."""

    row: EffectRow
    pooled: tuple[float, ...]
    unpooled: tuple[float, ...]

    def gap(self, place: int = 0) -> float:
        """Between their estimates, or their ends, in unpooled half-widths."""
        width = self.unpooled[2] - self.unpooled[1]
        return 2 * abs(self.pooled[place] - self.unpooled[place]) / width if width else 0

    @property
    def apart(self) -> bool:
        return self.pooled[1] > self.unpooled[2] or self.pooled[2] < self.unpooled[1]

    @property
    def split(self) -> bool:
        """Two intervals that merely fall either side of zero by a hair do not disagree."""
        clear = [each for each in (self.pooled, self.unpooled) if each[1] > 0 or each[2] < 0]
        return len(clear) == 1 and self.gap(1 if clear[0][0] > 0 else 2) > DIFFERENT


def pooling_findings(panel: Panel, effects: Sequence[EffectRow]) -> Iterator[Finding]:
    """Where the Bayesian and the design-based answers part, the largest gaps first."""
    # A slope stands in for its factor's levels, which a reader is not shown.
    trended = {term.factor for term in panel.terms if term.kind == "trend"}
    shown = {term.name for term in panel.terms if trended.isdisjoint(term.levels)}
    rows = [
        _Both(row, _numbers(row), _numbers(row.unpooled))
        for row in effects
        if row.estimate is not None and row.kind != "cell" and row.term in shown
        if row.model != ALL_MODELS or len(panel.columns_of) > 1
    ]
    rows.sort(key=lambda both: -both.gap())
    rope = panel.spec.rope or 0
    for row, both in _named(panel, [r for r in rows if r.apart]):
        text = (
            f"{both} The intervals do not overlap, so the answer rests on the model. Report both."
        )
        yield Finding("interval-disagreement", "warning", text, row.model, term=row.term)
    for row, both in _named(panel, [r for r in rows if r.split and not r.apart]):
        text = f"{both} Only one interval excludes zero. Report both, or add items."
        yield Finding("interval-disagreement", "note", text, row.model, term=row.term)
    inside = [r for r in rows if r.row.verdict == "undecided" and max(map(abs, r.pooled)) <= rope]
    for row, both in _named(panel, inside):
        text = f"{both} It is practically zero only with the other models, and so undecided."
        yield Finding("pooling", "note", text, row.model, term=row.term)
    for row, both in _named(panel, [r for r in rows if r.gap() > FAR and not (r.apart or r.split)]):
        text = f"{both} The fit moved it far; if this model is an exception, trust the second."
        yield Finding("pooling", "note", text, row.model, term=row.term)


def _numbers(row: EffectRow | Interval) -> tuple[float, ...]:
    return tuple(value or 0 for value in (row.estimate, row.lower, row.upper))


def _named(panel: Panel, rows: Sequence[_Both]) -> Iterator[tuple[EffectRow, str]]:
    for place, (row, _, (_, lower, upper)) in enumerate(rows[:MOST_NAMED], start=1):
        share = panel.scale.is_share
        form = NumberFormat(share, 1 if share else digits_for(upper - lower))
        pooled, unpooled = (
            f"{form.difference(each.estimate)} ({form.span(each)})" for each in (row, row.unpooled)
        )
        text = f"For {row.model}, {row.term} is {pooled} in the fit and {unpooled} unpooled"
        more = len(rows) - MOST_NAMED if place == MOST_NAMED else 0
        yield row, text + (f"; effects.csv has {more} more like it." if more else ".")


def _predictive_p(fit: Fit) -> float:
    """How often replicated effects are further from the true ones than the observed effects are."""
    seen = replicated = np.zeros(1)
    for posterior in fit.posteriors:
        if posterior.evidence.pool:
            errors = posterior.errors[:, :-1]
            weight = 1 / np.maximum(errors.var(axis=0), np.finfo(float).tiny)
            seen = seen + posterior.deviation[:, :-1] ** 2 @ weight
            replicated = replicated + errors**2 @ weight
    return float((np.roll(replicated, 1) >= seen).mean())


def _method(fit: Fit) -> str:
    first = (
        "Repetitions are averaged within items, and each item weighs the same. Each estimate has "
        "the t interval of its items' values, cluster-robust where there are clusters."
    )
    if not fit.samples:
        return f"{first} Nothing is pooled, since no effect was measured on two models."
    return (
        f"{first} In a second stage each effect is pooled over models by itself, leaving the mean "
        "over models as it was."
    )


def _priors(fit: Fit, study: Study) -> str:
    priors = priors_of(study)
    text = "Means have flat priors."
    if any(posterior.evidence.pool for posterior in fit.posteriors):
        text += (
            f" The mean of an effect over models is normal around 0, with an SD of "
            f"{priors.centre_sd(1):g} times the largest effect that the outcome's range allows."
        )
    if fit.samples:
        of_error, of_scatter = priors.spread_weights
        text += (
            f" So is the centre of the models. A model is normal around it with probability "
            f"{priors.typical:.3g}, and otherwise has Cauchy-like tails. The spread is log-normal "
            f"with log SD {priors.spread_sigma:g} and median {of_error:.3g} e + "
            f"{of_scatter:.3g} max(a − e, 0), where e is the median of the models' "
            "errors and a is the mean distance of their observed effects from the median one."
        )
    return text
