"""Ratios, grades and pass rates against closed forms. One model needs no sampler."""

from itertools import combinations

import numpy as np
import polars as pl
import pytest
from scipy import stats

from matchlift.analysis.design import Design
from matchlift.analysis.questions import answer
from matchlift.data.errors import InputError
from matchlift.data.results.questions import (
    DistributionRow,
    GradeRow,
    PassEffectRow,
    PassRow,
    RatioRow,
)


@pytest.fixture(scope="module")
def answered(trials, long):
    """`values[item, model, cell]`, with the outcome's settings."""
    return lambda values, **spec: answer(Design(trials(long(values), outcomes={"y": spec})))


def pairs(both, treated_only, control_only, neither):
    counts = {(1, 1): both, (0, 1): treated_only, (1, 0): control_only, (0, 0): neither}
    return np.array([pair for pair, n in counts.items() for _ in range(n)])[:, None, :]


def test_a_ratio_of_paired_rates_has_the_textbook_interval(answered):
    a, b, c = 120, 80, 30
    row = answered(pairs(a, b, c, 170), scale="ratio").rows_of(RatioRow)[0]
    ratio, se = (a + b) / (a + c), np.sqrt((b + c) / ((a + b) * (a + c)))
    assert row.observed == pytest.approx(ratio)
    expected = ratio * np.exp(np.array([0, -1.96, 1.96]) * se)
    assert (row.estimate, row.lower, row.upper) == pytest.approx(expected, rel=1e-3)


def test_an_odds_ratio_of_independent_runs_has_woolfs_interval(trials):
    counts = {("c0", 1): 60, ("c0", 0): 240, ("c1", 1): 110, ("c1", 0): 140}
    rows = [("m", *key) for key, n in counts.items() for _ in range(n)]
    frame = pl.DataFrame(rows, schema=["model", "condition", "y"], orient="row")
    prepared = trials(frame, outcomes={"y": {"scale": "odds"}}, data={"independent": True})
    row = answer(Design(prepared)).rows_of(RatioRow)[0]
    odds, se = 110 * 240 / (140 * 60), np.sqrt(sum(1 / n for n in counts.values()))
    expected = odds * np.exp(np.array([0, -1.96, 1.96]) * se)
    assert (row.observed, row.lower, row.upper) == pytest.approx(expected, rel=3e-3)


SKEWED = np.exp(np.random.default_rng(0).normal(size=(40, 1, 2)) + np.array([3, 3.4]))


def test_a_ratio_of_geometric_means_is_the_paired_t_interval_of_the_logs(answered):
    row = answered(SKEWED, scale="log").rows_of(RatioRow)[0]
    logs = np.log(SKEWED[:, 0])
    assert row.observed == pytest.approx(np.divide(*stats.gmean(SKEWED[:, 0])[::-1]))
    expected = np.exp(stats.ttest_rel(logs[:, 1], logs[:, 0]).confidence_interval())
    assert (row.lower, row.upper) == pytest.approx(expected, rel=1e-3)


def test_a_ratio_that_one_item_carries_has_the_jackknifes_interval(answered):
    values = SKEWED[:12].copy()
    values[0, 0, 1] = 300
    row = answered(values, scale="ratio").rows_of(RatioRow)[0]
    control, treated = (values.sum(axis=0) - values)[:, 0].T
    se = np.sqrt(11 * np.mean(np.log(treated / control / row.observed) ** 2))
    assert np.log(row.upper / row.observed) == pytest.approx(stats.t.ppf(0.975, 11) * se, rel=1e-3)


@pytest.mark.parametrize("scale", ["ratio", "log"])
def test_a_ratio_has_no_unit_and_turns_over_with_the_control(answered, scale):
    plain, scaled, turned = (
        answered(values, scale=scale).rows_of(RatioRow)[0]
        for values in (SKEWED, SKEWED * 1000, SKEWED[..., ::-1])
    )
    assert (scaled.lower, scaled.upper) == pytest.approx((plain.lower, plain.upper))
    assert (1 / turned.upper, 1 / turned.lower) == pytest.approx((plain.lower, plain.upper))


def test_a_control_of_zero_gives_a_bound_and_two_zeros_give_nothing(answered):
    part = answered(pairs(0, 40, 0, 60), scale="ratio")
    row = part.rows_of(RatioRow)[0]
    assert np.isnan(row.observed)
    assert (row.estimate, 8 < row.lower < 12) == (pytest.approx(80, rel=0.01), True)
    assert row.upper == np.inf
    assert "half an event" in part.findings[0].message
    part = answered(pairs(0, 0, 0, 30), scale="odds")
    assert [row.estimate for row in part.rows_of(RatioRow)] == [None, None]
    assert "no estimate" in part.findings[0].message


def test_items_that_all_tie_do_not_make_a_ratio_certain(answered):
    row = answered(pairs(10, 0, 0, 10), scale="ratio").rows_of(RatioRow)[0]
    assert row.lower < 0.85 < 1.15 < row.upper


def test_all_models_is_the_ratio_of_the_means_over_models(answered):
    values = np.random.default_rng(1).poisson([[0.2, 2], [9, 10], [5, 5]], size=(60, 3, 2))
    rows = {row.model: row for row in answered(values, scale="ratio").rows_of(RatioRow)}
    control, treated = values.mean(axis=(0, 1))
    assert rows["(all)"].estimate == pytest.approx(treated / control, rel=1e-3)
    assert rows["m0"].lower > 3 > rows["m1"].upper


def test_the_effects_on_reaching_each_grade_add_up_to_the_effect_on_the_mean(answered):
    values = np.random.default_rng(2).binomial(4, [0.4, 0.6], size=(50, 1, 2))
    part = answered(values, grades=True)
    effects = [row for row in part.rows_of(GradeRow) if row.model == "m0"]
    assert [row.grade for row in effects] == [1, 2, 3, 4]
    assert sum(row.observed for row in effects) == pytest.approx(np.diff(values.mean(axis=0))[0, 0])
    rows = part.rows_of(DistributionRow)
    shares = [row.estimate for row in rows if (row.model, row.cell) == ("m0", "condition=c1")]
    assert shares == pytest.approx(np.bincount(values[:, 0, 1], minlength=5) / 50)


def test_pass_rates_are_the_share_of_all_subsets_of_the_valid_repetitions(answered):
    values = np.random.default_rng(3).binomial(1, 0.6, size=(15, 1, 2, 5)).astype(float)
    values[0, 0, 1, 0], values[1, 0, 1, :3] = np.nan, np.nan
    part = answered(values, pass_k=3)

    def by_item(rule, cell):
        subsets = [list(combinations(own[~np.isnan(own)], 3)) for own in values[:, 0, cell]]
        return np.array([np.mean(list(map(rule, each))) if each else np.nan for each in subsets])

    rates = {(r.metric, r.cell): r.observed for r in part.rows_of(PassRow) if r.k == 3}
    effects = {r.metric: r.observed for r in part.rows_of(PassEffectRow) if r.k == 3}
    for metric, rule in (("pass@k", any), ("pass^k", all)):
        assert rates[metric, "condition=c1"] == pytest.approx(np.nanmean(by_item(rule, 1)))
        assert effects[metric] == pytest.approx(np.nanmean(by_item(rule, 1) - by_item(rule, 0)))
    assert part.findings[0].message.startswith("1 item of 30")


@pytest.mark.parametrize(
    ("values", "spec", "said"),
    [
        ([-1, 2, 3, 4], {"scale": "ratio"}, "negative in 1 row"),
        ([0, 2, 3, 4], {"scale": "log"}, "0 has no logarithm. Give --scale ratio"),
        ([0, 2, 3, 4], {"scale": "odds"}, "odds need an outcome from 0 to 1"),
        ([0, 2, 3, 4], {"scale": "ratio", "baseline": "item"}, "change from a baseline"),
        ([0, 2, 3, 4], {"scale": "percent"}, "'ratio', 'odds' or 'log'"),
        ([0, 1, 1, 0], {"grades": True}, "no more than two values"),
        ([0, 2, 3, 4] * 9, {"grades": True, "label": "y + 0"}, "corrects only its mean"),
        (range(24), {"grades": True}, "24 different values"),
        ([0, 2, 3, 4], {"pass_k": 2}, "must pass or fail"),
        ([0, 1, 1, 0], {"pass_k": 2}, "no item has more than 1 valid repetition"),
    ],
)
def test_what_cannot_apply_is_refused(answered, values, spec, said):
    with pytest.raises(InputError, match=said):
        answered(np.reshape(values, (-1, 1, 2)), **spec)
