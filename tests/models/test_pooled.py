"""The sampler against posteriors that can be worked out another way."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit, xlogy

from matchlift.data.cache import cache_folder
from matchlift.models.backend.program import Program
from matchlift.models.backend.sampling import Settings, sample

NORMAL = Program("matchlift.models.pooled", "normal")
BINOMIAL = Program("matchlift.models.pooled", "binomial")


def fit(program, observed, *, tune=400, draws=5000, **data):
    n = len(observed)
    defaults = {
        **dict.fromkeys(["design", "whiten", "mix"], np.eye(n)),
        **dict.fromkeys(["noisiness", "rough_error"], np.ones(n)),
        **dict.fromkeys(["term_of", "rough", "centred"], np.zeros(n)),
        "observed": observed,
        "centre_scale": [2.0],
        "spread_median": [0.5],
        "spread_sigma": 0.6,
        "tails": 1.0,
        "slab": 4.0,
    }
    lengths = {"cell": n, "coefficient": n, "term": 1}
    settings = Settings(cache_folder(), seed=1, tune=tune, draws=draws)
    return sample(program, defaults | data, lengths, settings, watch=lambda v: v["mean"])


def prior(n, draws=400_000):
    rng = np.random.default_rng(0)
    spread = 0.5 * np.exp(0.6 * rng.normal(size=(draws, 1)))
    variance = 1 / (rng.chisquare(1, (draws, n)) / spread**2 + 1 / 4**2)
    return 2 * rng.normal(size=(draws, 1)) + np.sqrt(variance) * rng.normal(size=(draws, n))


def check(result, values, likelihood):
    """Against draws from the prior, weighted by the likelihood."""
    draws = result.values["mean"].reshape(-1, values.shape[1])
    mean = np.average(values, axis=0, weights=likelihood)
    sd = np.sqrt(np.average((values - mean) ** 2, axis=0, weights=likelihood))
    assert np.abs((draws.mean(axis=0) - mean) / sd).max() < 0.07
    assert draws.std(axis=0) == pytest.approx(sd, rel=0.07)


@pytest.mark.parametrize(
    "coordinates", [{}, {"rough": [-1.0, 0.5, 3.0], "mix": np.tri(3), "centred": [0, 1, 1]}]
)
def test_the_normal_posterior_is_right_in_any_coordinates(coordinates):
    observed, error = np.array([0.0, 0.3, 2.5]), np.array([0.5, 0.8, 0.7])
    correlation = np.array([[1, 0.5, 0], [0.5, 1, 0], [0, 0, 1]])
    whiten = np.linalg.inv(np.linalg.cholesky(correlation))
    values = prior(3)
    likelihood = stats.multivariate_normal(observed, correlation * np.outer(error, error))
    result = fit(NORMAL, observed, error=error, whiten=whiten, **coordinates)
    check(result, values, likelihood.pdf(values))


def test_the_binomial_likelihood_is_exact_at_zero_too():
    hits, share = np.array([0, 5]), np.array([0, 5]) / 12
    entropy = -xlogy(share, share) - xlogy(1 - share, 1 - share)
    values = expit(prior(2))
    result = fit(BINOMIAL, share, size=[12, 12], entropy=entropy)
    check(result, values, stats.binom.pmf(hits, 12, values).prod(axis=1))
