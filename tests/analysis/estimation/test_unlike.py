"""Models that met other items or cells, and rates that rest on few events or on survivors."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
import statsmodels.api as sm
from scipy import stats
from scipy.special import expit


def board(result):
    return dict(result.tables["leaderboard"].select("model", "estimate").rows())


def test_a_model_with_a_few_items_does_not_set_the_leaderboard(fitted, long):
    values = np.zeros((200, 3, 1))
    values[50:190, 0] = values[:20, 0] = values[:50, 1] = values[50:90, 1] = values[:35, 2] = 1
    values[50:, 2] = np.nan
    result = fitted(long(values).drop("condition"))
    assert board(result) == pytest.approx({"m0": 0.8, "m1": 0.45})
    assert [finding.model for finding in result.findings("no-data")] == ["m2"]


def test_the_leaderboard_has_the_least_squares_means_where_items_differ(fitted, long):
    rng = np.random.default_rng(0)
    values = np.sort(3 * rng.normal(size=120))[:, None] + rng.normal(size=(120, 3)) + [0, 1, 2]
    values[:50, 0] = values[80:, 2] = np.nan
    result = fitted(long(values[..., None]).drop("condition"))
    item, model = np.nonzero(~np.isnan(values))
    matrix = np.hstack([np.eye(120)[item], np.eye(3)[model][:, 1:]])
    fit = sm.OLS(values[item, model], matrix).fit()
    expected = fit.params[:120].mean() + np.append(0, fit.params[120:])
    assert board(result) == pytest.approx(dict(zip(("m0", "m1", "m2"), expected, strict=True)))
    assert list(board(result)) == ["m2", "m1", "m0"]
    assert np.nanmean(values[:, 0]) > np.nanmean(values[:, 2])
    row = result.row("leaderboard", model="m0")
    assert (row["observed_upper"] - row["observed"]) / 2 == pytest.approx(0.32, abs=0.05)


def test_models_that_met_different_opponents_are_ranked_by_strength(fitted):
    rng, strength = np.random.default_rng(1), {"big": 3, "large": 2, "mid": 0.5, "tiny": -2.5}
    met = [("big", "large")] * 300 + [("large", "mid")] * 60 + [("mid", "tiny")] * 300
    rows = []
    for battle, (left, right) in enumerate(met):
        won = int(rng.random() < expit(strength[left] - strength[right]))
        rows += [(left, battle, won), (right, battle, 1 - won)]
    result = fitted(pl.DataFrame(rows, ["model", "item", "y"], orient="row"))
    assert result.tables["means"].sort("estimate")["model"][-1] == "mid"
    assert list(board(result)) == list(strength)


@pytest.mark.parametrize("seed", range(4))
def test_no_ranking_contradicts_a_clear_paired_comparison(fitted, long, seed):
    rng = np.random.default_rng(seed)
    block = np.repeat(np.arange(4), 30)
    values = rng.normal(size=(4, 4, 2))[block] + 0.3 * rng.normal(size=(120, 4, 2))
    values[(rng.random((4, 4)) < 0.3)[block]] = np.nan
    tables = fitted(long(values)).tables
    for term, rows in (("mean", tables["leaderboard"]), ("condition[c1]", tables["effects"])):
        ranked = dict(rows.drop_nulls("p_best").select("model", "estimate").rows())
        assert len(ranked) > 1
        for model, other in combinations(sorted(ranked), 2):
            pair = tables["comparisons"].filter(term=term, model=model, other=other)
            against = pair["upper"] < 0 if ranked[model] > ranked[other] else pair["lower"] > 0
            assert not against.any()


@pytest.mark.parametrize(("interaction", "withheld"), [(20, "missing-cells"), (0, "")])
def test_an_effect_on_fewer_cells_is_withheld_where_that_changes_it(fitted, interaction, withheld):
    item, model, a, b = np.indices((40, 3, 2, 2)).reshape(4, -1)
    y = np.random.default_rng(2).normal(size=len(item)) - 5 * b + interaction * a * b
    frame = pl.DataFrame({"item": item, "model": model, "a": a, "b": b, "y": y})
    result = fitted(frame.remove(model=2, a=1, b=1), factors={"a": "0", "b": "0"})
    assert result.row("effects", model="2", term="b[1]")["withheld"] == withheld
    overall = result.row("effects", model="(all)", term="b[1]")
    assert overall["estimate"] == pytest.approx(interaction / 2 - 5, abs=0.3)
    assert result.row("effects", model="2", term="a=0,b=1")["estimate"] < -4


@pytest.mark.parametrize(("hits", "runs"), [(30, 150), (150, 150), (0, 40), (6, 25)])
def test_odds_with_few_events_are_near_the_conditional_exact_interval(fitted, hits, runs):
    y = [1] + [0] * 139 + [1] * hits + [0] * (runs - hits)
    frame = pl.DataFrame({"model": "m", "condition": ["c0"] * 140 + ["c1"] * runs, "y": y})
    result = fitted(frame, outcomes={"y": {"scale": "odds"}}, data={"independent": True})
    exact = stats.contingency.odds_ratio([[hits, runs - hits], [1, 139]]).confidence_interval()
    for model in ("m", "(all)"):
        row = result.row("ratios", model=model)
        assert (row["lower"], row["upper"]) == pytest.approx(tuple(exact), rel=0.25)
        assert (row["observed_lower"], row["observed_upper"]) == pytest.approx(
            (row["lower"], row["upper"]), rel=1e-3
        )


def test_a_ratio_of_rare_counts_is_near_the_exact_poisson_interval(fitted):
    y = [1] + [0] * 199 + [2, 2] + [1] * 20 + [0] * 178
    frame = pl.DataFrame({"model": "m", "condition": ["c0"] * 200 + ["c1"] * 200, "y": y})
    result = fitted(frame, outcomes={"y": {"scale": "ratio"}}, data={"independent": True})
    share = np.array(stats.binomtest(24, 25).proportion_ci())
    row = result.row("ratios", model="m")
    assert (row["lower"], row["upper"]) == pytest.approx(share / (1 - share), rel=0.15)


@pytest.mark.parametrize("selected", [True, False])
def test_a_pass_rate_over_survivors_is_withheld(fitted, long, selected):
    rng = np.random.default_rng(3)
    values = 1.0 * (rng.random((200, 1, 1, 5)) < rng.choice([0.1, 0.95], (200, 1, 1, 1)))
    values[(rng.random(values.shape) < 0.2) & ((values == 0) | (not selected))] = np.nan
    rows = fitted(long(values).drop("condition"), outcomes={"y": {"pass_k": 5}}).tables["passes"]
    assert set(rows.filter(k=5)["withheld"]) == {"pass-k" if selected else ""}
    assert rows.filter(k=1)["estimate"].null_count() == 0


def test_the_line_of_a_probability_stays_a_probability(fitted):
    item, x = np.indices((200, 9)).reshape(2, -1)
    y = np.random.default_rng(4).random(len(x)) < expit(1.5 * (x - 3))
    frame = pl.DataFrame({"model": "m", "item": item, "x": x, "y": y.astype(int)})
    line = fitted(frame, trend="x").tables["curves"].filter(model="m")["line"].to_list()
    logistic = sm.Logit(y, sm.add_constant(x)).fit(disp=False)
    assert line == pytest.approx(logistic.predict(sm.add_constant(np.arange(9))), abs=1e-4)


@pytest.mark.parametrize("trend", ["length", "log(length)"])
def test_a_trend_along_a_property_of_the_items_is_the_regression_on_it(fitted, trend):
    rng = np.random.default_rng(5)
    length = rng.lognormal(5, 0.5, 600)
    x = np.log(length) if "log" in trend else length
    y = x / x.std() + rng.normal(size=600)
    frame = pl.DataFrame({"model": "m", "item": range(600), "length": length, "y": y})
    result = fitted(frame, trend=trend)
    row = result.row("effects", model="m", term="length[slope]")
    low, high = sm.OLS(y, sm.add_constant(x)).fit().conf_int()[1]
    assert (row["lower"], row["upper"]) == pytest.approx((low, high), abs=0.35 * (high - low))
    assert (row["n_items"], result.tables["curves"].filter(model="m").height) == (600, 10)


def test_a_ratio_to_a_stated_share_has_the_shares_own_interval(fitted, long):
    values = np.zeros((200, 1, 2))
    values[:15, 0, 1] = values[:40, 0, 0] = 1
    asked = {"compare": "fair: condition=c1 vs 0.125", "outcomes": {"y": {"scale": "ratio"}}}
    row = fitted(long(values), **asked).row("ratios", model="m0", term="fair")
    wilson = np.array(stats.binomtest(15, 200).proportion_ci(method="wilson")) / 0.125
    assert (row["estimate"], row["lower"], row["upper"]) == pytest.approx((0.6, *wilson), rel=0.01)


def test_models_with_every_cell_stay_ranked_when_one_with_fewer_would_reverse_them(fitted, long):
    values = np.random.default_rng(0).normal(size=(60, 3, 2)) + np.array([[1, 0], [0, 5], [0, 0]])
    frame = long(values).filter((pl.col("model") != "m2") | (pl.col("condition") == "c0"))
    board = fitted(frame).tables["leaderboard"]
    assert board["model", "n_cells"].rows() == [("m1", 2), ("m0", 2)]
