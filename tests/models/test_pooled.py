"""The pooled model against its equations, worked out by brute force."""

import numpy as np
import pytest
from scipy import stats

from matchlift.data.cache import cache_folder
from matchlift.models import pooled
from matchlift.models.backend.sampling import Settings

PRIORS = pooled.Priors()
CONTRAST = pooled.Contrast(np.array([0.0, 0.3, -0.4, 2.5]), np.array([0.5, 0.8, 0.4, 0.7]), 0.3)


def from_the_prior(count):
    """Every model's effect, with nothing integrated out."""
    rng, error = np.random.default_rng(0), CONTRAST.error
    centre = rng.normal(0, PRIORS.centre_sd(CONTRAST.reach), (count, 1))
    median = PRIORS.spread_median(CONTRAST.observed, error)
    spread = rng.lognormal(np.log(median), PRIORS.spread_sigma, (count, 1))
    precision = np.where(rng.random((count, 4)) < PRIORS.typical, 1, rng.beta(0.5, 1, (count, 4)))
    return rng.normal(centre, np.sqrt((error**2 + spread**2) / precision - error**2))


def test_the_draws_are_those_of_the_prior_weighted_by_the_likelihood():
    effects = from_the_prior(1_000_000)
    weights = stats.norm.pdf(CONTRAST.observed, effects, CONTRAST.error).prod(axis=1)
    mean = np.average(effects, axis=0, weights=weights)
    sd = np.sqrt(np.average((effects - mean) ** 2, axis=0, weights=weights))

    unrelated = pooled.Contrast(np.array([1e6, 3e6]), np.array([1e5, 1e6]), 1e7)
    settings = Settings(cache_folder(), seed=1, draws=6000)
    (_, posterior), _ = pooled.fit([unrelated, CONTRAST], PRIORS, settings)
    rng = np.random.default_rng(1)
    shrinkage = posterior.shrinkage(rng.random((12_000, 4)))
    centres = CONTRAST.observed - shrinkage * (CONTRAST.observed - posterior.centre[:, None])
    draws = rng.normal(centres, CONTRAST.error * np.sqrt(1 - shrinkage))
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 0.05
    assert draws.std(axis=0) == pytest.approx(sd, rel=0.04)


def test_pymc_simulates_the_observed_effects_of_those_equations():
    import pymc as pm

    inputs, origin, unit = pooled.inputs_of([CONTRAST], PRIORS)
    (observed,) = pooled.pooled(inputs).observed_RVs
    draws = origin + unit * pm.draw(observed, 2000, random_seed=1, mode="FAST_COMPILE")
    expected = np.random.default_rng(2).normal(from_the_prior(20_000), CONTRAST.error)
    # The difference cancels the centre, and so shows the tails.
    assert stats.ks_2samp(draws[:, 0], expected[:, 0]).pvalue > 0.001
    assert stats.ks_2samp(np.diff(draws)[:, 0], np.diff(expected)[:, 0]).pvalue > 0.001


@pytest.mark.parametrize(("camps", "apart"), [((1, 1), 100), ((4, 3), 12), ((11, 10), 12)])
def test_two_camps_of_models_are_sampled_in_one_run(camps, apart):
    observed = np.repeat([0.0, apart], camps) + 0.3 * np.random.default_rng(0).normal(
        size=sum(camps)
    )
    contrast = pooled.Contrast(observed, np.ones(sum(camps)), 100)
    _, sample = pooled.fit([contrast], PRIORS, Settings(cache_folder(), seed=1))
    assert (sample.passed, sample.runs) == (True, 1)
