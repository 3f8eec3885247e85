"""From any measured contrasts to joint draws for each model and for `(all)`."""

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np

from matchlift.analysis.design.observed import (
    Measured,
    combine,
    measure,
    measure_all,
    measure_values,
)
from matchlift.analysis.design.panel import Array, Index, Panel
from matchlift.analysis.design.quantities import Quantity, average
from matchlift.analysis.estimates import sharing
from matchlift.analysis.estimates.errors import Errors, error_sd
from matchlift.analysis.sampler import sampler_settings
from matchlift.data.progress import Progress, silent
from matchlift.data.scale import Range
from matchlift.data.study import ALL_MODELS, Study
from matchlift.models import pooled
from matchlift.models.backend.program import is_cached
from matchlift.models.backend.sampling import Sample

# Fewer items, or clusters, than this say little of the spread between them.
FEW = 5
# Contrasts in one run of the sampler. More would lengthen each of its steps.
BATCH = 32


@dataclass(frozen=True)
class Evidence:
    """One contrast as measured for `each` model, and `overall` for the mean of the `members`.

    With `pool` false the draws are those of the unpooled intervals.
    """

    each: Mapping[str, Measured]
    overall: Measured
    members: tuple[str, ...]
    pool: bool = True

    @classmethod
    def of(cls, panel: Panel, quantities: Mapping[str, Quantity], pool: bool = True) -> "Evidence":
        """From each model's quantity."""
        each = dict(zip(quantities, measure_all(panel, list(quantities.values())), strict=True))
        members = _members(each)
        return cls(each, measure(panel, average([quantities[m] for m in members])), members, pool)

    @classmethod
    def of_measured(cls, each: Mapping[str, Measured], pool: bool = True) -> "Evidence":
        """From each model's measurement, such as a `combine` of others."""
        members = _members(each)
        return cls(each, combine([(1 / len(members), each[m]) for m in members]), members, pool)

    @classmethod
    def of_items(
        cls,
        models: Sequence[str],
        values: Array,
        cluster: Index,
        limits: Range | None = None,
        pool: bool = True,
    ) -> "Evidence":
        """From `values[item, model]`, as `measure_values` takes them. `limits` bound their mean."""
        span = (float(np.nanmin(values)), float(np.nanmax(values)))
        if limits:
            span = (min(span[0], limits[0]), max(span[1], limits[1]))

        def measured(columns: Array) -> list[Measured]:
            count = columns.shape[1]
            return measure_values(columns, cluster, [span] * count, limits and [limits] * count)

        found = cls.of_measured(dict(zip(models, measured(values), strict=True)), pool)
        kept = values[:, [model in found.members for model in models]]
        if (np.isnan(kept) != np.isnan(kept[:, :1])).any():
            return found
        return replace(found, overall=measured(kept.mean(axis=1, keepdims=True))[0])

    @cached_property
    def measured(self) -> dict[str, Measured]:
        """Each model's, and then that of `(all)`."""
        return {**self.each, ALL_MODELS: self.overall}


@dataclass(frozen=True)
class Estimate:
    """A point estimate, the central 95% of its draws, and their share above zero."""

    estimate: float
    lower: float
    upper: float
    p_positive: float
    draws: Array


@dataclass(frozen=True)
class Posterior:
    """One contrast's draws. `posterior[model]` and `posterior["(all)"]` give an `Estimate`.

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
    def observed(self) -> Array:
        return np.array([one.estimate for one in self.evidence.measured.values()])

    @cached_property
    def pull(self) -> Array:
        """How far the fit moved each estimate."""
        moved = self.deviation is not self.errors
        return np.asarray(self.deviation.mean(axis=0)) if moved else np.zeros(len(self.observed))

    @cached_property
    def estimates(self) -> dict[str, Estimate]:
        low, high = np.array([one.limits for one in self.evidence.measured.values()]).T
        centres = np.clip(self.observed + self.pull, low, high)
        found = summarised(centres, np.clip(self.observed + self.deviation, low, high))
        return dict(zip(self.evidence.measured, found, strict=True))

    def __getitem__(self, model: str) -> Estimate:
        return self.estimates[model]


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
    measured = [_with_typical_move(each) for each in contrasts]
    chosen = [n for n, each in enumerate(contrasts) if each.pool and len(each.each) > 1]
    pooling: dict[int, pooled.Posterior] = {}
    samples = []
    for start in range(0, len(chosen), BATCH):
        ready = is_cached(pooled.PROGRAM, settings.cache)
        progress("pooling" if ready else "compiling the model, once", start, len(chosen))
        batch = chosen[start : start + BATCH]
        found, sample = pooled.fit([_contrast(measured[n][:-1]) for n in batch], priors, settings)
        pooling |= zip(batch, found, strict=True)
        samples.append(sample)

    every = [one for columns in measured for one in columns]
    source, start = Errors(every, settings.chains * settings.draws, study.seed), 0
    posteriors = []
    for number, (evidence, columns) in enumerate(zip(contrasts, measured, strict=True)):
        errors, uniform = source.draw(start, columns)
        start += len(columns)
        posterior = Posterior(evidence, errors, errors, pooling.get(number))
        if evidence.pool:
            posterior = _pooled(posterior, columns, uniform[:, :-1], priors)
        posteriors.append(posterior)
    return Fit(posteriors, samples)


def priors_of(study: Study) -> pooled.Priors:
    return pooled.Priors(spread=study.priors.spread, effect=study.priors.effect)


def summarised(centres: Array, draws: Array) -> list[Estimate]:
    """An estimate for each column of (draw, quantity)."""
    rows = np.ascontiguousarray(draws.T)
    numbers = np.array([centres, *np.quantile(rows, [0.025, 0.975], axis=1), (rows > 0).mean(1)])
    return [
        Estimate(centre, lower, upper, positive, row)
        for (centre, lower, upper, positive), row in zip(numbers.T.tolist(), rows, strict=True)
    ]


def _members(each: Mapping[str, Measured]) -> tuple[str, ...]:
    """A model with a few items beside others with many would be all the error of their mean."""
    counts = {
        model: np.count_nonzero(np.bincount(one.cluster, one.items)) for model, one in each.items()
    }
    least = min(FEW, max(counts.values()) / 2)
    return tuple(model for model, count in counts.items() if count >= least)


def _with_typical_move(evidence: Evidence) -> list[Measured]:
    typical = float(np.median([one.move for one in evidence.each.values()]))
    return [one.moving(typical) for one in evidence.measured.values()]


def _contrast(models: Sequence[Measured]) -> pooled.Contrast:
    error = np.array([max(error_sd(one), 1e-9 * _reach(one)) for one in models])
    return pooled.Contrast(np.array([m.estimate for m in models]), error, max(map(_reach, models)))


def _reach(one: Measured) -> float:
    return (one.span[1] - one.span[0]) / 2 or 1


def _pooled(
    unpooled: Posterior, columns: Sequence[Measured], uniform: Array, priors: pooled.Priors
) -> Posterior:
    """Each model's draws under the pooled model, and those of `(all)` under the centre's prior."""
    evidence, pooling, errors = unpooled.evidence, unpooled.pooling, unpooled.errors[:, :-1]
    *models, overall = columns
    member = np.array([model in evidence.members for model in evidence.each])
    deviation, share = errors, np.ones(1)
    if pooling:
        shrinkage = pooling.shrinkage(uniform)
        gap = pooling.contrast.observed - pooling.centre[:, None]
        moves = (np.sqrt(1 - shrinkage) - 1) * errors - shrinkage * gap
        deviation = errors + sharing.among_twins(moves, models)
        share = sharing.benchmark_shares(models, member)

    # The prior of the mean over models, which weighs next to nothing unless the study narrows it.
    weight = overall.error**2 / (overall.error**2 + priors.centre_sd(_reach(overall)) ** 2)
    pull, kept = -weight * overall.estimate, math.sqrt(1 - weight)
    missing = pull + (kept * errors - deviation)[:, member].mean(axis=1, keepdims=True)
    deviation = np.hstack([deviation + share * missing, pull + kept * unpooled.errors[:, -1:]])

    # Doubling the priors' weight moves a mean by its covariance with the log prior, times log 2
    # (Kallioinen et al. 2024).
    shift = np.full(len(columns), pull * (1 - weight) / (1 + weight))
    if pooling:
        log_prior = pooling.log_prior()
        shift += np.log(2) * (log_prior - log_prior.mean()) @ deviation / len(deviation)
    sd = deviation.std(axis=0)
    most = float(np.max(np.abs(shift) / np.where(sd > 0, sd, 1)))
    return replace(unpooled, deviation=deviation, prior_shift=most)
