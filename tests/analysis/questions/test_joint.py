"""Joint intervals and p-values against Šidák, Tukey and the paired t; the cells behind means."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from matchlift.analysis.design.observed import measure_values
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.estimates.joint import tail


def reach(values, groups=1, pairs=False):
    measured = measure_values(values, np.arange(len(values)))
    return stats.norm.isf(tail([measured], groups, seed=1, pairs=pairs) / 2)


def test_independent_estimates_get_sidaks_level_and_copies_cost_nothing():
    values = np.random.default_rng(0).normal(size=(1500, 10))
    sidak = stats.norm.isf((1 - 0.95**0.1) / 2)
    assert reach(values) == pytest.approx(sidak, abs=0.05)
    assert reach(values[:, [0] * 10]) == pytest.approx(1.96, abs=0.05)
    assert reach(values[:, :1], groups=10) == pytest.approx(sidak)


def test_pairs_of_independent_models_get_tukeys_level():
    found = reach(np.random.default_rng(0).normal(size=(1500, 8)), pairs=True)
    assert found == pytest.approx(stats.studentized_range.isf(0.05, 8, np.inf) / 2**0.5, abs=0.06)


def test_rows_have_the_paired_p_value_a_wider_joint_interval_and_their_cells(grid, design_of):
    frame = grid(model=["a", "b", "short"], item=range(25), c=[0, 1, 2])
    y = frame["y"].to_numpy().reshape(3, 25, 3)
    frame = frame.filter((pl.col("model") != "short") | (pl.col("c") != 1))
    tables = estimate(design_of(frame, factors={"c": "0"})).part.tables
    effects, pairs = tables["effects"], tables["comparisons"]
    p = effects.filter(model="a", term="c[2]")["observed_p"].item()
    assert p == pytest.approx(stats.ttest_rel(y[0, :, 2], y[0, :, 0]).pvalue)
    p = pairs.filter(model="a", other="b", term="mean")["observed_p"].item()
    assert p == pytest.approx(stats.ttest_rel(*y[:2].mean(axis=2)).pvalue)
    for rows in (effects.drop_nulls("estimate"), pairs.drop_nulls("estimate")):
        wider = (rows["joint_upper"] - rows["joint_lower"]) / (rows["upper"] - rows["lower"])
        assert wider.is_between(1.2, 1.6).all()
    assert pairs.filter(term="mean")["cells"].to_list() == ["(all)", "c=0; c=2", "c=0; c=2"]
    assert set(tables["leaderboard"]["cells"]) == {"c=0; c=2"}
