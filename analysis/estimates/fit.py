"""From any measured contrasts to joint draws for each model and for `(all)`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matchlift.analysis.design.observed import Measured, t_quantile
from matchlift.analysis.design.panel import Array
from matchlift.analysis.design.shares import wilson
from matchlift.analysis.estimates import sharing
from matchlift.analysis.estimates.errors import Errors, error_sd
from matchlift.analysis.sampler import sampler_settings
from matchlift.data.progress import Progress, silent
from matchlift.data.study import ALL_MODELS, Study
from matchlift.models import pooled
from matchlift.models.backend.program import is_cached
from matchlift.models.backend.sampling import Sample

# Contrasts in one run of the sampler. More would lengthen each of its steps.
BATCH = 32


@dataclass(frozen=True)
class Evidence:
    """One quantity as measured `by_model`, and `overall` for the mean of the `members`.

    Only the `pooled` models have a prior, which moves them with this `strength`. The draws of the
    others are those of their own intervals, which for a `level` are Wilson's.
    """

    by_model: Mapping[str, Measured]
    overall: Measured | None = None
    members: tuple[str, ...] = ()
    pooled: tuple[str, ...] = ()
    level: bool = False
    strength: float = 1.0

    @cached_property
    def measured(self) -> dict[str, Measured]:
        """Each model's, and then that of `(all)`."""
        return {**self.by_model, **({ALL_MODELS: self.overall} if self.overall else {})}


@dataclass(frozen=True)
class Posterior:
    """One quantity's draws.

    The arrays are (draw, column), with the chains end to end and a column for each of
    `evidence.measured`. The observed values plus `deviation` are the draws before they are held to
    the scale, and plus `errors` they are the unpooled draws. `pooling` is None if there was none.
    """

    evidence: Evidence
    errors: Array
    deviation: Array
    pooling: pooled.Posterior | None = None
    prior_shift: float = 0.0

    @cached_property
    def column(self) -> dict[str, int]:
        return {model: place for place, model in enumerate(self.evidence.measured)}

    @cached_property
    def observed(self) -> Array:
        return np.array([value.estimate for value in self.evidence.measured.values()])

    @cached_property
    def pull(self) -> Array:
        """How far the fit moved each estimate."""
        moved = self.deviation is not self.errors and (self.deviation != self.errors).any(axis=0)
        return np.where(moved, self.deviation.mean(axis=0), 0)

    @cached_property
    def estimates(self) -> Array:
        return np.asarray(np.clip(self.observed + self.pull, *self._limits))

    def interval(self, stretch: Array | float = 1.0) -> Array:
        """The lower and the upper ends, at so many times the 95% interval's distances."""
        ends = self._on_scale(self.pull + stretch * (self._ends - self.pull))
        return np.asarray(np.clip(ends + self._slack, *self._limits))

    def draws(self) -> Array:
        """On the scale."""
        return np.asarray(np.clip(self._on_scale(self.deviation) + self._anywhere, *self._limits))

    def free_draws(self) -> Array:
        """Not held to the scale, so that none tie at its ends."""
        return self.observed + self.deviation + self._anywhere

    @cached_property
    def _limits(self) -> Array:
        return np.array([value.limits for value in self.evidence.measured.values()]).T

    @cached_property
    def _slack(self) -> Array:
        return np.array([(-q.slack[0], q.slack[1]) for q in self.evidence.measured.values()]).T

    @cached_property
    def _ends(self) -> Array:
        return np.asarray(np.quantile(self.deviation, [0.025, 0.975], axis=0))

    @property
    def _anywhere(self) -> Array | float:
        """The data do not say where in its slack a value lies."""
        if not self._slack.any():
            return 0.0
        down, up = self._slack
        return np.asarray(
            down + (up - down) * np.random.default_rng(0).random(self.deviation.shape)
        )

    def _on_scale(self, deviation: Array) -> Array:
        """A level's error is bent as a score interval's is, on the effective number of trials
        (Korn and Graubard 1998)."""
        low, high = self._limits
        width = high - low
        if not (self.evidence.level and np.isfinite(width).all()):
            return self.observed + deviation
        share = (self.estimates - low) / width
        halves = [t_quantile(value.df) * value.error for value in self.evidence.measured.values()]
        # At an end, the binomial variance is that at the far end of the interval.
        half = np.clip(halves / width, 1e-12, 0.5)
        reach = deviation / width / np.sqrt(np.maximum(share * (1 - share), half * (1 - half)))
        return np.asarray(low + width * wilson(share, reach))


@dataclass(frozen=True)
class Fit:
    """A posterior for each contrast, and the runs of the sampler behind them."""

    posteriors: list[Posterior]
    samples: list[Sample]

    @property
    def passed(self) -> bool:
        return all(sample.passed for sample in self.samples)


def fit(contrasts: Sequence[Evidence], study: Study, progress: Progress = silent) -> Fit:
    """Each contrast is pooled by itself. Draws are joint over all, which share one set of clusters.

    The study gives the seed, `[sampler]` and `[priors]`.
    """
    if not contrasts:
        return Fit([], [])
    settings, priors = sampler_settings(study), priors_of(study)
    measured = [_with_typical_move(evidence) for evidence in contrasts]
    chosen = [n for n, evidence in enumerate(contrasts) if len(evidence.pooled) > 1]
    pooling: dict[int, pooled.Posterior] = {}
    samples = []
    for start in range(0, len(chosen), BATCH):
        ready = is_cached(pooled.PROGRAM, settings.cache)
        progress("pooling" if ready else "compiling the model, once", start, len(chosen))
        batch = chosen[start : start + BATCH]
        stage_one = [_contrast([measured[n][m] for m in contrasts[n].pooled]) for n in batch]
        pooled_batch, sample = pooled.fit(stage_one, priors, settings)
        pooling |= zip(batch, pooled_batch, strict=True)
        samples.append(sample)

    every = [value for columns in measured for value in columns.values()]
    source, start = Errors(every, settings.chains * settings.draws, study.seed), 0
    posteriors = []
    for number, (evidence, columns) in enumerate(zip(contrasts, measured, strict=True)):
        errors, uniform = source.draw(start, list(columns.values()), bool(evidence.pooled))
        start += len(columns)
        posterior = Posterior(evidence, errors, errors, pooling.get(number))
        if evidence.pooled:
            posterior = _pooled(posterior, columns, uniform, priors)
        posteriors.append(posterior)
    return Fit(posteriors, samples)


def priors_of(study: Study) -> pooled.Priors:
    return pooled.Priors(spread=study.priors.spread, effect=study.priors.effect)


def _with_typical_move(evidence: Evidence) -> dict[str, Measured]:
    typical = float(np.median([value.move for value in evidence.by_model.values()]))
    return {model: value.moving(typical) for model, value in evidence.measured.items()}


def _contrast(models: Sequence[Measured]) -> pooled.Contrast:
    error = np.array([max(error_sd(value), 1e-9 * _reach(value)) for value in models])
    return pooled.Contrast(np.array([m.estimate for m in models]), error, max(map(_reach, models)))


def _reach(value: Measured) -> float:
    return (value.span[1] - value.span[0]) / 2 or 1


def _pooled(
    unpooled: Posterior, columns: Mapping[str, Measured], uniform: Array, priors: pooled.Priors
) -> Posterior:
    """Each model's draws under the pooled model, and those of `(all)` under the centre's prior."""
    evidence, pooling = unpooled.evidence, unpooled.pooling
    places = [unpooled.column[model] for model in evidence.pooled]
    models, errors = [columns[model] for model in evidence.pooled], unpooled.errors[:, places]
    member = np.array([model in evidence.members for model in evidence.pooled])
    member |= not member.any()
    moved, share = errors, np.ones(1)
    if pooling:
        shrinkage = evidence.strength * pooling.shrinkage(uniform[:, places])
        gap = pooling.contrast.observed - pooling.centre[:, None]
        moves = (np.sqrt(1 - shrinkage) - 1) * errors - shrinkage * gap
        moved = errors + sharing.among_twins(moves, models)
        share = sharing.benchmark_shares(models, member)

    deviation, weight, pull = unpooled.errors.copy(), 0.0, 0.0
    if overall := columns.get(ALL_MODELS):
        # The prior of the mean over models weighs next to nothing unless the study narrows it.
        weight = overall.error**2 / (overall.error**2 + priors.centre_sd(_reach(overall)) ** 2)
        pull = -weight * overall.estimate
        deviation[:, -1] = pull + math.sqrt(1 - weight) * deviation[:, -1]
    kept = math.sqrt(1 - weight) * errors
    missing = pull + (kept - moved)[:, member].mean(axis=1, keepdims=True)
    deviation[:, places] = moved + share * missing

    # Doubling the priors' weight moves a mean by its covariance with the log prior, times log 2
    # (Kallioinen et al. 2024).
    shift = np.full(len(columns), pull * (1 - weight) / (1 + weight))
    if pooling:
        log_prior = pooling.log_prior()
        shift += np.log(2) * (log_prior - log_prior.mean()) @ deviation / len(deviation)
    sd = deviation.std(axis=0)
    most = float(np.max(np.abs(shift) / np.where(sd > 0, sd, 1)))
    return replace(unpooled, deviation=deviation, prior_shift=most)
