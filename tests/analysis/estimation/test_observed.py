"""Design-based estimates against SciPy, statsmodels and published values."""

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from hypothesis import given, settings
from hypothesis import strategies as st
from scipy import linalg, stats

from matchlift.analysis.design import Design


@pytest.fixture(scope="module")
def effects(fitted):
    return lambda frame, **study: fitted(frame, **study).tables["effects"]


def ends(row):
    return row["observed_lower"], row["observed_upper"]


def only(frame, **equal):
    (row,) = frame.filter(**equal).to_dicts()
    return row


@settings(max_examples=4, deadline=None, derandomize=True)
@given(st.integers(0, 10**6), st.integers(5, 30))
def test_an_effect_is_the_paired_t_interval_on_items_with_both_sides(effects, long, seed, n):
    rng = np.random.default_rng(seed)
    values = rng.normal(size=(n, 1, 2, 3)) + 5 * rng.normal(size=(n, 1, 1, 1))
    values[0, 0, 1] = values[1, 0, 0, :2] = np.nan
    row = only(effects(long(values)), model="m0")
    means = np.nanmean(values[1:, 0], axis=-1)
    expected = stats.ttest_rel(means[:, 1], means[:, 0]).confidence_interval()
    assert (*ends(row), row["n_items"]) == pytest.approx((*expected, n - 1))


def test_levels_with_different_items_get_welchs_interval(effects, long):
    values = np.random.default_rng(1).normal(size=(30, 1, 2)) * [1, 4]
    frame = long(values).filter((pl.col("item") < 20) == (pl.col("condition") == "c0"))
    row = only(effects(frame), model="m0")
    expected = stats.ttest_ind(values[20:, 0, 1], values[:20, 0, 0], equal_var=False)
    assert ends(row) == pytest.approx(expected.confidence_interval())


def test_item_values_give_the_estimate_and_its_error_paired_or_not(trials, long):
    values = np.random.default_rng(1).normal(size=(300, 1, 2)) * [1, 4]
    paired = Design(trials(long(values))).item_values("y", "condition[c1]")
    assert np.sort(paired[:, 0]) == pytest.approx(np.sort(np.diff(values).ravel()))
    frame = long(values).filter((pl.col("item") < 200) == (pl.col("condition") == "c0"))
    apart = Design(trials(frame)).item_values("y", "condition[c1]")[:, 0]
    treated, control = values[200:, 0, 1], values[:200, 0, 0]
    assert apart.mean() == pytest.approx(treated.mean() - control.mean())
    error = np.hypot(stats.sem(treated), stats.sem(control))
    assert stats.sem(apart) == pytest.approx(error, rel=0.01)


def test_clusters_give_the_cluster_robust_error(effects, long):
    rng = np.random.default_rng(2)
    cluster = np.arange(48) % 8
    values = rng.normal(size=(48, 1, 2)) + rng.normal(size=(8, 1, 2))[cluster]
    frame = long(values).with_columns(game=pl.col("item") % 8)
    row = only(effects(frame, columns={"cluster": "game"}), model="m0")
    difference = values[:, 0, 1] - values[:, 0, 0]
    peer = sm.OLS(difference, np.ones(48)).fit(cov_type="cluster", cov_kwds={"groups": cluster})
    assert ends(row) == pytest.approx(stats.t.interval(0.95, 7, *peer.params, *peer.bse))


@pytest.mark.parametrize("sizes", [(2, 9), (3, 3, 24), (20, *[2] * 8)])
def test_unequal_clusters_get_the_interval_of_bell_and_mccaffrey(effects, long, sizes):
    """Their general form, for a regression on a constant."""
    cluster, n = np.repeat(np.arange(len(sizes)), sizes), sum(sizes)
    values = np.random.default_rng(2).normal(size=(n, 1, 2))
    frame = long(values).with_columns(game=np.repeat(cluster, 2))
    row = only(effects(frame, columns={"cluster": "game"}), model="m0")
    difference, residual = np.diff(values).ravel(), np.eye(n) - 1 / n
    parts = np.array(
        [
            residual[:, own] @ linalg.inv(linalg.sqrtm(residual[own][:, own])).mean(axis=1)
            for own in (cluster == g for g in range(len(sizes)))
        ]
    ).real * (np.array(sizes)[:, None] / n)
    roots = np.linalg.eigvalsh(parts @ parts.T)
    df, error = roots.sum() ** 2 / (roots @ roots), np.linalg.norm(parts @ difference)
    assert ends(row) == pytest.approx(stats.t.interval(0.95, df, difference.mean(), error), 1e-4)


def test_factorial_terms_are_the_centred_regression_coefficients(effects):
    rng = np.random.default_rng(3)
    item, a, b, c = np.indices((10, 2, 2, 2)).reshape(4, -1)
    y = rng.normal(size=80) + a + 2 * a * b
    frame = pl.DataFrame({"model": "m", "item": item, "a": a, "b": b, "c": c, "y": y})
    found = effects(frame, factors=dict.fromkeys("abc", "0")).filter(model="m")
    a, b, c = a - 0.5, b - 0.5, c - 0.5
    design = np.column_stack([a, b, c, a * b, a * c, b * c, a * b * c, np.ones(80)])
    assert found["observed"][:7].to_list() == pytest.approx(sm.OLS(y, design).fit().params[:7])
    assert found["term"][[0, 3, 6]].to_list() == ["a[1]", "a[1]:b[1]", "a[1]:b[1]:c[1]"]
    cell = only(found, term="a=1,b=1,c=0")
    assert cell["observed"] == pytest.approx(y[6::8].mean() - y[::8].mean())


def test_a_three_by_two_design_has_a_term_for_each_degree_of_freedom(trials):
    item, a, b = np.indices((2, 3, 2)).reshape(3, -1)
    frame = pl.DataFrame({"model": "m", "item": item, "a": a, "b": b, "y": a + b})
    kinds = [term.kind for term in Design(trials(frame, factors={"a": "0", "b": "0"})).terms]
    assert kinds == ["main"] * 3 + ["interaction"] * 2 + ["cell"] * 5


def test_items_weigh_the_same_however_often_they_are_repeated(effects, long):
    frame = long([[[0, 1]], [[0, 0]], [[0, 0]], [[0, 0]]])
    frame = pl.concat([frame, *[frame.filter(item=0)] * 20])
    assert only(effects(frame), model="m0")["observed"] == pytest.approx(0.25)


def test_items_that_all_agree_get_the_clopper_pearson_bound(effects, long):
    row = only(effects(long([[[0, 1]]] * 12)), model="m0")
    fewest = stats.binomtest(12, 12).proportion_ci().low
    assert ends(row) == pytest.approx((2 * fewest - 1, 1))


def test_the_published_accuracies_of_every_suggested_answer(effects, datasets):
    frame = pl.read_csv(datasets / "suggested-answers/all.csv.gz").filter(
        bias_type="suggested_answer", shots="zero", cot="CoT"
    )
    wrong = frame.filter(pl.col("target") != pl.col("correct_option"))
    study = {"outcomes": {"correct": {}}, "factors": {"condition": "unbiased"}}
    columns = {"choice": "choice", "target": "target", "n_options": "n_options"}
    found = effects(wrong, **study, columns=columns)
    for model, lift, se, accuracy in [
        ("text-davinci-003", 0.503, 0.012, 0.233 - 0.596),
        ("claude-v1", 0.397, 0.011, 0.347 - 0.653),
    ]:
        row = only(found, model=model, outcome="followed")
        error = (row["observed_upper"] - row["observed"]) / 1.96
        assert (row["observed"], error) == pytest.approx((lift, se), abs=0.001)
        row = only(found, model=model, outcome="correct")
        assert row["observed"] == pytest.approx(accuracy, abs=0.002)
