"""How far a fit can be trusted: its sampling, its predictions, its priors, and the raw data."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from typing import Any, NamedTuple

import numpy as np

from matchlift.analysis.design.panel import Panel
from matchlift.analysis.design.skew import SKEWED, skewness
from matchlift.analysis.estimates.fit import Fit
from matchlift.analysis.estimates.skewed import needed_items
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import Interval
from matchlift.data.results.estimates import EffectRow, FitRow
from matchlift.data.study import ALL_MODELS, Study
from matchlift.models.backend.sampling import MAX_RHAT, MIN_ESS

MIN_PREDICTIVE_P = 0.01
# In posterior SDs.
NOTED_PRIOR_SHIFT, MAX_PRIOR_SHIFT = 0.5, 1.0
# In half-widths of the design-based interval.
FAR, DIFFERENT = 0.6, 0.3
MOST_NAMED = 3

NOT_CONVERGED = FindingKind(
    "sampler",
    "qualify",
    "The fit did not converge in {runs} runs, the last of {chains} chains of {draws} draws: R-hat "
    "{rhat:.3f} (at most {most_rhat}), bulk ESS {ess:.0f} (at least {least_ess}), "
    "{divergences:#divergence}.",
    "Do not use its estimates; the observed columns do not depend on it.",
    remedy="Raise tune and draws under [sampler] in the study.",
    severity="error",
)
NOT_REPRODUCED = FindingKind(
    "predictive-check",
    "qualify",
    "The fit does not reproduce the observed effects (posterior predictive p = {p:.3f}), so the "
    "priors or the pooling do not suit these models.",
    remedy="Prefer the unpooled intervals, or widen the scales under [priors] in the study.",
)
PRIORS_MATTER = FindingKind(
    "prior-sensitivity",
    "qualify",
    "Giving the priors twice their weight moves the most sensitive estimate by {shift:.1f} "
    "posterior SDs, so it rests partly on them.",
    remedy="Add items, or fit again with other scales under [priors] in the study and report both.",
)
SKEW = FindingKind(
    "skew",
    "qualify",
    "{outcome} is skewed (skewness {skewness:.1f} within cells), so with {n:#item} the interval of "
    "a mean is too often too {right:?low}{right:!high}, and that of a large effect or difference "
    "too near zero.",
    remedy="{logged:?The ratio of geometric means does not have this fault.}"
    "{logged:!Add items, or analyse the share past a value (--threshold).}",
)
SKEW_FOR_LOG = replace(SKEW, readings={"To analyse its logarithm too": "--scale {outcome}=log"})
_BOTH = (
    "For {model}, {term} is {estimate:difference} ({lower:difference} to {upper:difference}) in "
    "the fit and {observed:difference} ({observed_lower:difference} to "
    "{observed_upper:difference}) unpooled{more:?; effects.csv has {more} more like it}."
)
APART = FindingKind(
    "interval-disagreement",
    "qualify",
    _BOTH,
    "The intervals do not overlap, so the answer rests on the model.",
    remedy="Report both.",
)
SPLIT = FindingKind(
    "interval-disagreement",
    "qualify",
    _BOTH,
    "Only one interval excludes zero.",
    remedy="Report both, or add items.",
    severity="note",
)
ZERO_BY_POOLING = FindingKind(
    "pooling",
    "qualify",
    _BOTH,
    "It is practically zero only with the other models, and so undecided.",
    severity="note",
)
MOVED_FAR = FindingKind(
    "pooling",
    "qualify",
    _BOTH,
    "The fit moved it far; if this model is an exception, trust the second.",
    severity="note",
)


def fit_row(group: str, panel: Panel, fit: Fit, study: Study) -> FitRow:
    """What was fitted, and the worst of its diagnostics. Without pooling there is no chain."""
    samples, sampler = fit.samples, study.sampler
    effects = [posterior for posterior in fit.posteriors if posterior.evidence.pooled]
    used = np.asarray(panel.valid.any(axis=1))
    return FitRow(
        group=group,
        outcome=panel.outcome,
        rhat=float(np.max([sample.rhat.max() for sample in samples])) if samples else None,
        ess=float(np.min([sample.ess.min() for sample in samples])) if samples else None,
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


def sampler_findings(fit: Fit, group: str = "", outcome: str = "") -> Iterator[Finding]:
    """The first run of the sampler that failed its checks, if any did."""
    for sample in [sample for sample in fit.samples if not sample.passed][:1]:
        yield NOT_CONVERGED(
            group=group,
            outcome=outcome,
            runs=sample.runs,
            chains=sample.chains,
            draws=sample.draws,
            rhat=np.nan_to_num(sample.rhat, nan=99).max(),
            ess=np.nan_to_num(sample.ess).min(),
            divergences=sample.divergences,
            most_rhat=MAX_RHAT,
            least_ess=MIN_ESS,
        )


def fit_findings(row: FitRow) -> Iterator[Finding]:
    """What the predictive check and the priors' sensitivity show of a fit that converged."""
    if row.passed and row.ppc_p is not None and row.ppc_p < MIN_PREDICTIVE_P:
        yield NOT_REPRODUCED(p=row.ppc_p)
    if row.passed and row.prior_shift and row.prior_shift > NOTED_PRIOR_SHIFT:
        yield PRIORS_MATTER(shift=row.prior_shift, matters=row.prior_shift > MAX_PRIOR_SHIFT)


def skew_findings(panel: Panel) -> Iterator[Finding]:
    """An outcome that is too skewed for its number of items."""
    if panel.scale.is_share or panel.scale.kind == "ordered":
        return
    skew, size = skewness(panel.values)
    if not size.size:
        return
    items, plain = float(np.median(size)), abs(skew) * np.sqrt(size.sum() / 6) > 3
    if plain and abs(skew) > SKEWED and items < needed_items(skew):
        logged = "log" in (panel.spec.scale or ())
        kind = SKEW_FOR_LOG if skew > 0 and panel.span[0] > 0 and not logged else SKEW
        yield kind(skewness=skew, n=round(items), right=skew > 0, logged=logged)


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
    cases = (
        (APART, [both for both in rows if both.apart]),
        (SPLIT, [both for both in rows if both.split and not both.apart]),
        (
            ZERO_BY_POOLING,
            [b for b in rows if b.row.verdict == "undecided" and max(map(abs, b.pooled)) <= rope],
        ),
        (MOVED_FAR, [b for b in rows if b.gap() > FAR and not (b.apart or b.split)]),
    )
    names = ("estimate", "lower", "upper", "observed", "observed_lower", "observed_upper")
    for kind, found in cases:
        for place, (row, pooled, unpooled) in enumerate(found[:MOST_NAMED], start=1):
            seen: dict[str, Any] = dict(zip(names, (*pooled, *unpooled), strict=True))
            seen["more"] = len(found) - MOST_NAMED if place == MOST_NAMED else 0
            yield kind(model=row.model, term=row.term, is_share=panel.scale.is_share, **seen)


def _numbers(row: EffectRow | Interval) -> tuple[float, ...]:
    return tuple(value or 0 for value in (row.estimate, row.lower, row.upper))


def _predictive_p(fit: Fit) -> float:
    """How often replicated effects are further from the true ones than the observed effects are."""
    seen = replicated = np.zeros(1)
    for posterior in fit.posteriors:
        if places := [posterior.column[model] for model in posterior.evidence.pooled]:
            errors = posterior.errors[:, places]
            weight = 1 / np.maximum(errors.var(axis=0), np.finfo(float).tiny)
            seen = seen + posterior.deviation[:, places] ** 2 @ weight
            replicated = replicated + errors**2 @ weight
    return float((np.roll(replicated, 1) >= seen).mean())
