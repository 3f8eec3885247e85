"""The trial-level model on simulated trials that follow its own equation."""

import numpy as np
import pytest
from scipy import stats
from scipy.special import expit

from matchlift.data.cache import cache_folder
from matchlift.models.backend.sampling import Settings
from matchlift.models.trial_level import Inputs, Labelled, _student_t, cell_means, fit

LEVELS, EFFECTS = np.array([-0.5, 0, 0.3, 0.6]), np.array([0, 0.1, 0, 1.2])
SDS = {"item": 0.7, "item_effect": 0.3, "pair": 0.4}
CUTS, GRADES = np.array([-1.0, 0.2, 0.8]), (1, 2, 3, 5)
OUTCOMES = {
    "bernoulli": lambda eta, rng: 1.0 * (rng.random(eta.shape) < expit(eta)),
    "ordinal": lambda eta, rng: np.take(
        GRADES, np.digitize(eta + rng.logistic(size=eta.shape), CUTS)
    ),
    "count": lambda eta, rng: rng.poisson(4 * np.exp(eta) * rng.gamma(3, 1 / 3, eta.shape)),
    "continuous": lambda eta, rng: 50 + 10 * eta + 8 * rng.normal(size=eta.shape),
}


def labelled(index):
    return Labelled([str(each) for each in range(index.max() + 1)], index)


def simulated(family, items, rng):
    model, item, cell = np.indices((4, items, 2)).reshape(3, -1)
    places = {"item": item, "item_effect": item * 2 + cell, "pair": item * 4 + model}
    eta = LEVELS[model] + EFFECTS[model] * cell
    eta += sum(SDS[name] * rng.normal(size=at.max() + 1)[at] for name, at in places.items())
    y = OUTCOMES[family](eta, rng).astype(float)
    terms = {name: labelled(at) for name, at in places.items()}
    return Inputs(family, y, labelled(model), labelled(cell), terms, GRADES)


@pytest.mark.parametrize("family", OUTCOMES)
def test_known_parameters_and_effects_are_recovered(family):
    rng = np.random.default_rng(1)
    inputs = simulated(family, 60, rng)
    means = simulated(family, 30_000, rng).y.reshape(4, -1, 2).mean(axis=1)
    weights = np.einsum("me,c->mce", np.eye(4), [-1, 1])
    fitted = fit(inputs, Settings(cache_folder(), seed=1, tune=300, draws=700), weights)
    assert fitted.sample.passed

    def covers(draws, truth):
        # A right model passes all 70 of this test's comparisons 19 times in 20.
        most = stats.norm.isf(0.025 / 70) * draws.std(axis=(0, 1))
        return (np.abs(draws.mean(axis=(0, 1)) - truth) <= most).all()

    draws, unit = fitted.sample.values, 10 / inputs.unit if family == "continuous" else 1
    assert covers(fitted.means, means)
    effects = np.diff(fitted.means)[..., 0]
    assert covers(effects, np.diff(means)[:, 0])
    assert np.quantile(effects[..., 3], 0.025) > 0
    assert all(covers(draws[f"{name}_sd"], sd * unit) for name, sd in SDS.items())
    own = {
        "ordinal": ("gap", np.diff(CUTS)),
        "count": ("shape", 3),
        "continuous": ("noise", 0.8 * unit),
    }
    if family in own:
        assert covers(draws[own[family][0]], own[family][1])
    assert covers(fitted.simulated("posterior").mean(axis=1)[None], inputs.y.mean())
    assert fitted.simulated("prior").mean(axis=1).std() > inputs.y.std() / 4


def test_models_vary_as_students_t():
    levels = np.linspace(0.001, 0.999, 21)
    assert _student_t(stats.logistic.ppf(levels), np) == pytest.approx(stats.t.ppf(levels, 2))


def test_a_cells_mean_weighs_its_wordings_by_their_trials():
    zeros, cell, wording = (
        np.zeros(8, int),
        np.repeat([0, 1], 4),
        np.array([0, 0, 0, 0, 1, 2, 2, 2]),
    )
    y = np.tile([-1.0, 1.0], 4)
    inputs = Inputs(
        "continuous", y, labelled(zeros), labelled(cell), {"wording": labelled(wording)}
    )
    draws = {"level_mean": 1, "level_spread": 0, "level_x": [0]}
    draws |= {"effect_mean": [2], "effect_spread": [0], "effect_x": [[0]]}
    draws |= {"wording_sd": 2, "wording_z": [0.5, 4, -4]}
    means = cell_means(inputs, {name: np.array([[each]], float) for name, each in draws.items()})
    assert means.ravel() == pytest.approx([1 + 1, 3 + 8 / 4 - 8 * 3 / 4])
