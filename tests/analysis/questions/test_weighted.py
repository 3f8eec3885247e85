"""Comparisons with numbers, signs and weights, against one-sample t intervals."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import matchlift


@pytest.fixture(scope="module")
def frame(grid):
    return grid(model=["a", "b"], item=range(25), dose=[0, 1, 2], cot=[0, 1])


ASKED = {
    "dose=1 vs 0.25": (lambda y: y[:, 1].mean(axis=1) - 0.25),
    "1/8 vs dose=1,2": (lambda y: 1 / 8 - y[:, 1:].mean(axis=(1, 2))),
    "dose=1 + dose=2 vs -1/2": (lambda y: y[:, 1:].mean(axis=(1, 2)) + 0.5),
    "mean vs 0": (lambda y: y.mean(axis=(1, 2))),
    "dose=0 + dose=2 - 2*dose=1 vs 0": (lambda y: y.mean(axis=2) @ [1, -2, 1]),
    "-1/2 dose=0 vs 0.5*dose=2": (lambda y: y.mean(axis=2) @ [-0.5, 0, -0.5]),
    "dose=2,cot=1 - dose=2,cot=0 vs dose=1,cot=1 - dose=1,cot=0": (
        lambda y: np.diff(y, axis=2)[:, :, 0] @ [0, -1, 1]
    ),
}


@pytest.fixture(scope="module")
def effects(frame):
    factors = {"dose": 0, "cot": 0}
    return matchlift.analyze(frame, outcome="y", factors=factors, compare=list(ASKED)).effects


@pytest.mark.parametrize("text", ASKED)
@pytest.mark.parametrize("model", ["a", "(all)"])
def test_it_is_the_t_interval_of_each_items_sum(frame, effects, text, model):
    y = frame["y"].to_numpy().reshape(2, 25, 3, 2)
    values = ASKED[text](y[0] if model == "a" else y.mean(axis=0))
    row = effects.filter(model=model, term=text).row(0, named=True)
    assert row["observed"] == pytest.approx(values.mean())
    expected = stats.ttest_1samp(values, 0).confidence_interval()
    assert (row["observed_lower"], row["observed_upper"]) == pytest.approx(expected, abs=0.02)


def test_a_number_is_the_control(effects):
    row = effects.filter(model="a", term="dose=1 vs 0.25").row(0, named=True)
    assert (row["control"], row["treated"]) == pytest.approx((0.25, row["observed"] + 0.25))


def test_a_study_without_factors_is_set_against_chance(frame):
    result = matchlift.analyze(frame, outcome="y", compare="chance: mean vs 1/4")
    observed = result.effects.filter(model="b", term="chance")["observed"].item()
    assert observed == pytest.approx(frame.filter(model="b")["y"].mean() - 0.25)


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("1 vs 2", "both sides are numbers"),
        ("dose=1 vs 50%", "own scale"),
        ("dose=2 vs 1", "dose=1 for the level, or 1.0"),
        ("2*dose=1 vs 2*dose=1", "cancel"),
    ],
)
def test_an_empty_or_ambiguous_comparison_is_refused(frame, text, cause):
    with pytest.raises(matchlift.InputError, match=cause):
        matchlift.analyze(frame, outcome="y", factors={"dose": 0}, compare=text)


def test_a_percentage_is_a_share(frame):
    asked = {"outcome": "up=y > 0", "compare": "chance: mean vs 25%"}
    observed = matchlift.analyze(frame, **asked).effects.filter(model="(all)")["observed"]
    assert observed.item() == pytest.approx((frame["y"] > 0).mean() - 0.25)


def test_weights_that_do_not_cancel_give_no_ratio_of_geometric_means(frame):
    compare = ["level: 2*dose=1 - dose=0 vs 0", "bend: dose=0 + dose=2 - 2*dose=1 vs 0"]
    positive = frame.with_columns(pl.col("y").exp())
    result = matchlift.analyze(
        positive, outcome="y", factors={"dose": 0}, compare=compare, scale="log"
    )
    assert set(result.tables["ratios"]["term"]) & {"level", "bend"} == {"bend"}
