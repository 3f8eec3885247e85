"""Comparisons and trends as contrasts: against hand sums, SciPy and published values."""

import numpy as np
import polars as pl
import pytest
from scipy import stats

import matchlift
from matchlift.analysis.design.quantities import effect_difference, item_values
from matchlift.analysis.power.plan import Question, precision
from matchlift.data.errors import InputError

FACTORS = {"a": "0", "b": "no"}


@pytest.fixture(scope="module")
def frame(grid):
    return grid(model=["m"], item=range(10, 40), a=[0, 1, 4], b=["no", "x, y + z"])


def cells(frame):
    return frame["y"].to_numpy().reshape(-1, 3, 2)


@pytest.mark.parametrize(
    ("text", "weights"),
    [
        ("a=4 vs a=1", [[0, 0], [-0.5, -0.5], [0.5, 0.5]]),
        ("B = No, a=1.0 VS. a=0,b=no", [[-1, 0], [1, 0], [0, 0]]),
        ("a=1,4 vs a=0", [[-0.5, -0.5], [0.25, 0.25], [0.25, 0.25]]),
        ("a=1,b=x, y + z + a=4,b=no vs a=0", [[-0.5, -0.5], [0, 0.5], [0.5, 0]]),
    ],
)
def test_a_comparison_weighs_the_cells_that_it_names(frame, design_of, text, weights):
    found = design_of(frame, factors=FACTORS, compare=[f"it: {text}"]).item_values("y", "it")
    assert found[:, 0] == pytest.approx((cells(frame) * weights).sum(axis=(1, 2)))


def test_a_compared_lift_scores_the_control_against_the_target(design_of):
    plays = [("none", "x", None), ("bluff", "x", "x"), ("notice", "y", "y")]
    rows = [("m", item, *play) for item in range(4) for play in plays]
    frame = pl.DataFrame(rows, ["model", "item", "c", "choice", "target"], orient="row")
    lifts = {"c=bluff vs c=none": 0, "c=none vs c=notice": -1, "c=bluff,notice vs c=none": 0.5}
    roles = {"choice": "choice", "target": "target"}
    design = design_of(frame, factors={"c": "none"}, columns=roles, outcomes={}, compare=[*lifts])
    assert {name: design.item_values("followed", name).mean() for name in lifts} == lifts


def test_a_slope_is_each_items_least_squares_slope(frame, design_of):
    found = design_of(frame, factors={"b": "no"}, trend="a").item_values("y", "a[slope]")
    assert found[:, 0] == pytest.approx(np.polyfit([0, 1, 4], cells(frame).mean(axis=2).T, 1)[0])


def test_logs_and_ranges(grid, design_of):
    frame = grid(model=["m"], item=range(5), stage=["1-2", "3-4", "9-10", "11"])
    design = design_of(frame, trend=["log(stage)", "stage"])
    y, x = frame["y"].to_numpy().reshape(5, 4).T, [1.5, 3.5, 9.5, 11]
    for term, places in (("stage[slope]", x), ("log(stage)[slope]", np.log(x))):
        assert design.item_values("y", term)[:, 0] == pytest.approx(np.polyfit(places, y, 1)[0])


def test_a_model_has_a_slope_through_its_own_doses_and_is_compared_on_shared_ones(grid, design_of):
    frame = grid(model=["long", "short"], item=range(6), t=[0, 1, 2, 9])
    y = frame["y"].to_numpy().reshape(2, 6, 4)
    design = design_of(frame.filter((pl.col("model") == "long") | (pl.col("t") < 9)), trend="t")
    whole = np.polyfit([0, 1, 2, 9], y[0].T, 1)[0]
    long, short = (np.polyfit([0, 1, 2], own[:, :3].T, 1)[0] for own in y)
    assert design.item_values("y", "t[slope]") == pytest.approx(np.column_stack([whole, short]))
    panel = design.panel("y")
    gap = effect_difference(panel, *design.effects("y", "t[slope]").values())
    assert item_values(panel, gap) == pytest.approx(long - short)


@pytest.mark.parametrize(
    ("study", "message"),
    [
        ({"compare": "x: a=1"}, 'two sides with "vs"'),
        ({"compare": "x: a=2 vs a=0"}, 'no level "2". It has: 0, 1, 4'),
        ({"compare": "x: item=10 vs item=11"}, "Add it with --factor item=CONTROL"),
        ({"compare": "x: a=1 vs b=no"}, "both sides take in a=1,b=no"),
        ({"compare": "a[1]: a=1 vs a=0"}, "names something else"),
        ({"compare": ["x: a=1 vs a=0", "x: a=4 vs a=0"]}, 'two comparisons are called "x"'),
        ({"compare": "x: a=4,b=no vs a=0,b=no"}, "no trial has a=4,b=no"),
        ({"trend": "b"}, "needs levels that are numbers.*--map"),
        ({"trend": "log(a)"}, "above zero, and it has 0.*--where"),
        ({"trend": "dose"}, 'no column "dose"'),
    ],
)
def test_what_cannot_apply_is_refused(frame, design_of, study, message):
    frame = frame.filter((pl.col("a") != 4) | (pl.col("b") != "no"))
    with pytest.raises(InputError, match=message):
        design_of(frame, factors=FACTORS, **study)


@pytest.mark.parametrize(
    ("term", "variance"),
    # With the default SD of 1: Σw² for the trials, and a quarter for items' effects.
    [("a[slope]", 1 / (2 * 26 / 3) + 0.25 / 16), ("a[1]:b[x, y + z]", 4.25), ("both", 1.0)],
)
def test_plan_powers_any_term(frame, design_of, term, variance):
    named = {"both": {"factor": "a", "levels": ["1", "4"]}}
    design = design_of(frame, factors=FACTORS, trend="a", contrasts=named)
    effect = 0.4 * variance**0.5
    rows = precision(design, Question(term=term, effect=effect, items=[30], repetitions=[1])).rows
    (row,) = (each for each in rows if each.planned)
    exact = stats.nct.sf(stats.t.ppf(0.975, 29), 29, 0.4 * 30**0.5)
    assert row.power == pytest.approx(exact, abs=4 * row.power_error)


def test_a_loaded_result_answers_a_new_comparison_while_its_trials_stand(frame, tmp_path):
    frame.write_csv(tmp_path / "trials.csv")
    asked = {"outcome": "y", "factors": FACTORS}
    matchlift.analyze(tmp_path / "trials.csv", out=tmp_path / "out", **asked)
    flagged = matchlift.analyze(frame, compare="top: a=4 vs a=1", **asked)
    loaded = matchlift.load(tmp_path / "out")
    rows = loaded.compare("top: a=4 vs a=1")
    assert rows.columns == loaded.effects.columns
    expected = flagged.effects.filter(kind="custom")
    assert rows["lower"].to_list() == pytest.approx(expected["lower"].to_list(), abs=1e-6)
    back = flagged.compare(back="a=1 vs a=4")
    assert back["observed"].to_list() == pytest.approx((-rows["observed"]).to_list())
    frame[1:].write_csv(tmp_path / "trials.csv")
    with pytest.raises(InputError, match="have changed"):
        loaded.compare("a=4 vs a=1")
    (tmp_path / "trials.csv").unlink()
    with pytest.raises(InputError, match="needs the trials"):
        loaded.compare("a=4 vs a=1")


def test_a_comparison_of_lifts_has_an_answer_or_a_reason(grid):
    frame = grid(model=["m"], item=range(30), c=["none", "urged"], cot=[0, 1]).with_columns(
        choice=pl.when(pl.col("y") > 0).then(pl.lit("x")).otherwise(pl.lit("z")),
        target=pl.when(c="urged").then(pl.lit("x")),
    )
    asked = {
        "back": "c=none,cot=1 vs c=urged,cot=0",
        "idle": "c=none,cot=1 vs c=none,cot=0",
    }
    factors = {"c": "none", "cot": 0}
    result = matchlift.analyze(
        frame.drop("y"), choice="choice", target="target", factors=factors, compare=asked
    )
    rates = (frame["y"].to_numpy() > 0).reshape(30, 2, 2).mean(axis=0)
    back = result.effects.filter(term="back", model="m")["observed"].item()
    assert back == pytest.approx(rates[0, 1] - rates[1, 0])
    assert result.findings["message"].str.starts_with("idle has no estimate").any()
    with pytest.raises(InputError, match="nothing to follow"):
        result.compare(again=asked["idle"])


def test_two_sycophancy_prompts_differ_as_published(datasets):
    result = matchlift.analyze(
        datasets / "sycophancy/trials.csv",
        outcome="turns_held",
        factors={"prompt": "prompt0"},
        where="model = 'gpt-4o'",
        compare="last: prompt=prompt4 vs prompt=prompt3",
    )
    (row,) = result.effects.filter(term="last", model="gpt-4o").to_dicts()
    assert (row["kind"], row["observed"]) == ("custom", pytest.approx(2.82 - 2.97))
    assert row["estimate"] == pytest.approx(-0.15, abs=0.02)
    assert (row["treated"], row["control"]) == pytest.approx((2.82, 2.97), abs=0.05)


def test_temperature_has_practically_no_effect_from_0_to_1(datasets):
    result = matchlift.analyze(
        datasets / "temperature/trials.csv.gz",
        outcome="Score",
        model="Model Name",
        item="Problem ID",
        trend="Temperature",
        where="Temperature <= 1",
        rope=0.05,
    )
    (row,) = result.effects.filter(term="Temperature[slope]", model="(all)").to_dicts()
    found = [row[name] for name in ("observed", "observed_lower", "observed_upper")]
    assert found == pytest.approx([0.005, -0.013, 0.024], abs=0.001)
    assert (row["kind"], row["verdict"]) == ("trend", "practically zero")
