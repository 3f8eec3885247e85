"""Joint intervals and p-values against Šidák, Tukey and the paired t; the cells behind means."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

from matchlift.analysis.design.observed import measure_values
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.estimates.fit import Evidence
from matchlift.analysis.estimates.joint import tails


def evidence(values):
    names = map(str, range(values.shape[1]))
    return Evidence.of_measured(
        dict(zip(names, measure_values(values, np.arange(len(values))), strict=True))
    )


def reach(tail):
    return stats.norm.isf(tail / 2)


def test_independent_estimates_get_sidaks_level_and_copies_cost_nothing():
    values = np.random.default_rng(0).normal(size=(1500, 10))
    apart = tails([evidence(values[:, [k]]) for k in range(10)], 1, 1, seed=1)
    assert reach(apart.effects) == pytest.approx(reach(1 - 0.95**0.1), abs=0.05)
    copies = tails([evidence(values[:, :1])] * 10, 1, 1, seed=1)
    assert reach(copies.effects) == pytest.approx(1.96, abs=0.05)
    assert tails([evidence(values[:, :1])], 1, 10, seed=1).effects == pytest.approx(1 - 0.95**0.1)


def test_pairs_of_independent_models_get_tukeys_level():
    found = tails([evidence(np.random.default_rng(0).normal(size=(1500, 8)))], 0, 1, seed=1)
    tukey = stats.studentized_range.isf(0.05, 8, np.inf) / 2**0.5
    assert reach(found.pairs) == pytest.approx(tukey, abs=0.06)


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
