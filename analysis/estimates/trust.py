"""How far a fit can be trusted: its sampling, its predictions and its priors."""

from collections.abc import Iterator

import numpy as np

from matchlift.analysis.design.panel import Panel
from matchlift.analysis.estimates.fit import Fit
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.estimates import FitRow
from matchlift.data.study import Study
from matchlift.models.backend.sampling import MAX_RHAT, MIN_ESS

MIN_PREDICTIVE_P = 0.01
# In posterior SDs.
NOTED_PRIOR_SHIFT, MAX_PRIOR_SHIFT = 0.5, 1.0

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
