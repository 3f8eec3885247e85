import numpy as np
import pytest
import statsmodels.api as sm
from scipy.special import expit

from matchlift.analysis.design.regression import FAMILIES, Regression

PEERS = {
    "gaussian": sm.families.Gaussian(),
    "binomial": sm.families.Binomial(),
    "poisson": sm.families.Poisson(),
}


def simulated(family, seed, rows=90):
    rng = np.random.default_rng(seed)
    matrix = np.column_stack([np.ones(rows), rng.normal(50, 9, rows), rng.integers(0, 2, rows)])
    linear = matrix @ [-2, 0.04, 0.5]
    outcome = {
        "gaussian": linear + rng.normal(size=rows),
        "binomial": rng.binomial(1, expit(linear)),
        "poisson": rng.poisson(np.exp(linear)),
    }[family]
    cluster = np.unique(rng.integers(0, 14, rows) ** 2 // 9, return_inverse=True)[1]
    return matrix, outcome.astype(float), cluster


def by_the_book(matrix, residual, cluster, contrast):
    """Bell and McCaffrey's error and degrees of freedom, with every n by n matrix written out."""
    bread = np.linalg.inv(matrix.T @ matrix)
    rest = np.eye(len(matrix)) - matrix @ bread @ matrix.T
    parts, columns = [], []
    for rows in (np.flatnonzero(cluster == g) for g in np.unique(cluster)):
        values, vectors = np.linalg.eigh(rest[np.ix_(rows, rows)])
        pull = vectors / np.sqrt(values) @ vectors.T @ matrix[rows] @ bread @ contrast
        parts.append(pull @ residual[rows])
        columns.append(rest[:, rows] @ pull)
    eigenvalues = np.linalg.eigvalsh(np.array(columns) @ np.array(columns).T)
    return np.linalg.norm(parts), eigenvalues.sum() ** 2 / (eigenvalues**2).sum()


@pytest.mark.parametrize("family", FAMILIES)
@pytest.mark.parametrize("seed", range(3))
def test_it_agrees_with_statsmodels_and_the_textbook_error(family, seed):
    matrix, outcome, cluster = simulated(family, seed)
    fit = Regression(matrix, outcome, FAMILIES[family], cluster, cluster.max() + 1)
    peer = sm.GLM(outcome, matrix, PEERS[family]).fit(tol=1e-12)
    assert fit.coefficients == pytest.approx(peer.params, rel=1e-7)

    errors = fit.errors(np.eye(3))
    weighted = matrix * np.sqrt(PEERS[family].variance(peer.mu))[:, None]
    for contrast, influence, df in zip(np.eye(3), errors.influence, errors.df, strict=True):
        expected = by_the_book(weighted, peer.resid_pearson, cluster, contrast)
        assert (np.linalg.norm(influence), df) == pytest.approx(expected, rel=1e-6)


def test_without_clusters_the_error_is_hc2():
    matrix, outcome, _ = simulated("gaussian", 0)
    fit = Regression(matrix, outcome, FAMILIES["gaussian"], np.arange(90), 90)
    errors = np.linalg.norm(fit.errors(np.eye(3)).influence, axis=1)
    assert errors == pytest.approx(sm.OLS(outcome, matrix).fit(cov_type="HC2").bse)


@pytest.mark.parametrize("family", ["binomial", "poisson"])
def test_separation_leaves_the_other_coefficients_as_they_are_without_those_rows(family):
    matrix, outcome, cluster = simulated(family, 1)
    outcome[matrix[:, 2] == 1] = 0
    fit = Regression(matrix, outcome, FAMILIES[family], cluster, cluster.max() + 1)
    assert fit.identified(np.eye(3)).all()
    assert fit.finite(np.eye(3)).tolist() == [True, True, False]
    rest = matrix[:, 2] == 0
    peer = sm.GLM(outcome[rest], matrix[rest, :2], PEERS[family]).fit(tol=1e-12)
    assert fit.coefficients[:2] == pytest.approx(peer.params, rel=1e-5)


@pytest.mark.parametrize("outcome", [lambda x: x > 50, lambda x: x > 0, lambda x: x < 0])
def test_complete_separation_leaves_nothing_finite(outcome):
    matrix, _, cluster = simulated("binomial", 2)
    fit = Regression(matrix, outcome(matrix[:, 1]) * 1.0, FAMILIES["binomial"], cluster, 14)
    assert not fit.finite(np.eye(3)).any()


def test_collinear_columns_are_not_identified_but_their_sum_is():
    matrix, outcome, cluster = simulated("gaussian", 3)
    twice = np.column_stack([matrix, matrix[:, 1]])
    fit = Regression(twice, outcome, FAMILIES["gaussian"], cluster, 14)
    assert fit.identified(np.eye(4)).tolist() == [True, False, True, False]
    assert fit.coefficients @ [0, 1, 0, 1] == pytest.approx(sm.OLS(outcome, matrix).fit().params[1])


def test_a_column_that_one_cluster_has_is_marked():
    matrix, outcome, cluster = simulated("gaussian", 4)
    matrix = np.column_stack([matrix, cluster == 3])
    errors = Regression(matrix, outcome, FAMILIES["gaussian"], cluster, 14).errors(np.eye(4))
    assert errors.lone.tolist() == [False, False, False, True]
