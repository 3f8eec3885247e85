"""Each statistic under weights, against a reference library on the rows repeated so often."""

import numpy as np
import pytest
from scipy import stats
from sklearn import calibration, metrics

from matchlift.analysis.statistics import functions


def calibration_error(confidence, correct):
    accuracy, mean = calibration.calibration_curve(
        correct, confidence, n_bins=10, strategy="uniform"
    )
    sizes = np.bincount(np.searchsorted(np.linspace(0, 1, 11)[1:-1], confidence))
    return np.average(np.abs(accuracy - mean), weights=sizes[sizes > 0])


def total_variation(answer, side):
    first, second = (np.bincount(answer[side == s].astype(int), minlength=3) for s in (0, 1))
    return np.abs(first / first.sum() - second / second.sum()).sum() / 2


CASES = [
    (functions.quantile, np.median, "x"),
    (lambda w, x: functions.quantile(w, x, 0.9), lambda x: np.quantile(x, 0.9), "x"),
    (functions.sd, lambda x: np.std(x, ddof=1), "x"),
    (functions.auroc, lambda x, y: metrics.roc_auc_score(y, x), "xa"),
    (functions.ece, calibration_error, "pa"),
    (functions.f1, metrics.f1_score, "ab"),
    (functions.macro_f1, lambda c, d: metrics.f1_score(c, d, average="macro"), "cd"),
    (functions.mcc, metrics.matthews_corrcoef, "ab"),
    (functions.mcc, metrics.matthews_corrcoef, "cd"),
    (functions.kappa, metrics.cohen_kappa_score, "cd"),
    (functions.pearson, lambda x, y: stats.pearsonr(x, y)[0], "xp"),
    (functions.spearman, lambda x, y: stats.spearmanr(x, y)[0], "xc"),
    (functions.log_perplexity, lambda x: -x.mean(), "x"),
    (functions.log_perplexity, lambda x, n: -x.sum() / n.sum(), "xc"),
    (functions.total_variation, total_variation, "ca"),
    (functions.wasserstein, lambda x, a: stats.wasserstein_distance(x[a == 0], x[a == 1]), "xa"),
]


@pytest.mark.parametrize(("ours", "peer", "names"), CASES)
def test_it_agrees_with_its_reference(ours, peer, names):
    rng = np.random.default_rng(5)
    data = {"x": rng.normal(size=60).round(1), "p": rng.random(60)}
    data |= {name: rng.integers(0, 2 if name in "ab" else 3, 60) * 1.0 for name in "abcd"}
    weights = np.vstack([np.ones(60, dtype=int), rng.poisson(1, (4, 60))])
    columns = [data[name] for name in names]
    expected = [peer(*(np.repeat(column, times) for column in columns)) for times in weights]
    assert ours(weights * 1.0, *columns) == pytest.approx(expected)
