import krippendorff
import numpy as np
import pytest

from matchlift.analysis.trails.ratings import MISSING, alpha, vote


def reference(ratings):
    data = np.where(ratings == MISSING, np.nan, ratings).T
    return krippendorff.alpha(data, level_of_measurement="nominal")


@pytest.mark.parametrize("seed", range(20))
def test_alpha_and_its_jackknife_equal_the_reference_librarys(seed):
    rng = np.random.default_rng(seed)
    coders, answers = rng.integers(2, 6), rng.integers(2, 5)
    truth = rng.integers(answers, size=(60, 1))
    ratings = np.where(
        rng.random((60, coders)) < 0.3, rng.integers(answers, size=(60, coders)), truth
    )
    ratings[rng.random(ratings.shape) < 0.15] = MISSING
    cluster = np.arange(60) // 10
    value, spread = alpha(ratings, cluster)
    assert value == pytest.approx(reference(ratings), abs=1e-12)
    without = [reference(ratings[cluster != one]) for one in range(6)]
    assert spread.se**2 == pytest.approx(5 * np.var(without), rel=0.15)


def test_perfect_agreement_is_not_certain_and_no_variation_has_no_alpha():
    value, spread = alpha(np.array([[0, 0], [1, 1]] * 10), np.arange(20))
    assert value == 1 and spread.interval[0] < 0.9
    assert np.isnan(alpha(np.zeros((5, 3), int), np.arange(5))[0])
    assert np.isnan(alpha(np.array([[0], [1]]), np.arange(2))[0])


def test_the_vote_is_by_weight_among_those_who_answered():
    ratings = np.array([[1, 0, 0], [0, 1, 1], [MISSING, 2, 1], [MISSING, MISSING, 1], [2, 1, 0]])
    voted, tied = vote(ratings, np.array([3.0, 1.0, 1.0]))
    assert voted.tolist() == [1, 0, 0, 1, 2]
    assert tied.tolist() == [False, False, True, False, False]
    assert vote(np.array([[1, 1, 0]]), np.array([0.1, 0.2, 0.3]))[1].all()
