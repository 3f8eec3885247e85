import numpy as np
import pytest

from matchlift.analysis.estimates.spread import spread


@pytest.mark.parametrize("models", [3, 13])
@pytest.mark.parametrize("apart", [0, 1, 5, 1e5])
def test_the_interval_covers_the_true_spread_zero_included(models, apart):
    rng = np.random.default_rng(0)
    covariance = 4 + np.diag(np.geomspace(0.5, 2, models) ** 2)
    covered = []
    for _ in range(100):
        truth = apart * rng.normal(size=models)
        _, lower, upper = spread(rng.multivariate_normal(truth, covariance), covariance)
        covered.append(lower <= truth.std(ddof=1) <= upper)
    assert np.mean(covered) >= 0.9


def test_two_models_far_apart_give_their_difference_over_root_two():
    row = spread(np.array([0.0, 20.0]), np.eye(2) / 2)
    expected = np.array([20, 20 - 1.96, 20 + 1.96]) / np.sqrt(2)
    assert row == pytest.approx(expected, abs=0.01)
