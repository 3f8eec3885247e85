"""--pairwise, from a table to its results."""

import evalica
import numpy as np
import polars as pl
import pytest
from scipy.special import expit, logit

import matchlift

STRENGTH = {"ant": -1.0, "bee": -0.3, "cat": 0.3, "dog": 1.0}


def battles(side=0.0, count=1200, strength=STRENGTH):
    rng, names, size = np.random.default_rng(3), np.array(list(strength)), len(strength)
    left = rng.integers(size, size=count)
    right = (left + rng.integers(1, size, count)) % size
    values = np.array(list(strength.values()))
    lead = values[left] - values[right] + side + rng.logistic(size=count)
    winner = np.array(["right", "tie", "left"])[np.digitize(lead, [-0.3, 0.3])]
    prompt = np.arange(count) % 60
    return pl.DataFrame(
        {"prompt": prompt, "left": names[left], "right": names[right], "winner": winner}
    )


def rated(frame, pairwise=("left", "right"), **options):
    return matchlift.analyze(frame, pairwise=pairwise, winner="winner", **options)


def test_in_both_orders_the_ratings_are_evalicas():
    frame = battles()
    mirrored = frame.with_columns(
        left="right",
        right="left",
        winner=pl.col("winner").replace({"left": "right", "right": "left"}),
    )
    result = rated(pl.concat([frame, mirrored]))
    sides = {"left": evalica.Winner.X, "right": evalica.Winner.Y, "tie": evalica.Winner.Draw}
    winners = [sides[word] for word in frame["winner"]]
    scores = evalica.bradley_terry(list(frame["left"]), list(frame["right"]), winners).scores
    expected = np.log(scores) - np.log(scores).mean()
    ratings = result.tables["ratings"]
    assert dict(ratings["model", "observed"].rows()) == pytest.approx(expected.to_dict(), abs=1e-4)
    assert ratings["estimate"].sum() == pytest.approx(0, abs=0.01)
    assert ratings["rank_lower"].to_list() == ratings["rank_upper"].to_list() == [4, 3, 2, 1]
    chance = result.tables["win_chances"].filter(model="ant", other="dog")["observed"].item()
    assert logit(chance) == pytest.approx(expected["ant"] - expected["dog"], abs=1e-4)
    assert "position-bias" not in result.findings["check"]


def test_a_favoured_side_is_found_and_allowed_for():
    result = rated(battles(side=-1.0))
    side = result.tables["side_advantage"].row(0, named=True)
    assert side["lower"] < -1 < side["upper"]
    assert "favours the right side" in result.findings.filter(check="position-bias")["message"][0]
    ratings = result.tables["ratings"]
    assert ratings["estimate"].to_list() == pytest.approx(list(STRENGTH.values()), abs=0.2)


def test_every_spelling_of_the_winner_gives_the_same_ratings():
    frame = battles(count=300).rename({"left": "model_a", "right": "model_b"})
    spellings = [
        pl.col("winner"),
        pl.col("winner").replace({"left": "model_a", "right": "model_b", "tie": "tie (bothbad)"}),
        pl.col("winner").replace({"left": "A", "right": "B", "tie": "Draw"}),
        pl.when(winner="left")
        .then("model_a")
        .when(winner="right")
        .then("model_b")
        .otherwise("winner"),
    ]
    first, *rest = (
        rated(frame.with_columns(winner=winner), "model_a,model_b").tables["ratings"]
        for winner in spellings
    )
    assert all(first.equals(other) for other in rest)


def test_parts_that_never_met_are_not_compared():
    other = battles(count=300, strength={"eel": 0.0, "fox": 1.0})
    result = rated(pl.concat([battles(count=300), other]))
    assert result.tables["ratings"]["part"].to_list() == ["1"] * 4 + ["2"] * 2
    chances = result.tables["win_chances"]
    across = chances.filter(pl.col("model").is_in(list(STRENGTH)), pl.col("other") > "dog")
    assert across["withheld", "estimate"].rows() == [("disconnected", None)] * 8
    assert chances["estimate"].is_not_null().sum() == 7


def test_an_unbeaten_model_has_a_finite_rating_and_a_wide_interval():
    wins = pl.DataFrame({"prompt": range(6), "left": "new", "right": "ant", "winner": "left"})
    result = rated(pl.concat([battles(count=300), wins]))
    row = result.tables["ratings"].filter(model="new").row(0, named=True)
    assert 0 < row["observed"] < 3
    assert row["observed_upper"] - row["observed_lower"] > 4
    assert "separation" in result.findings["check"]


def test_a_baseline_that_is_always_on_the_left_withholds_the_ratings():
    frame = battles().filter(left="ant")
    assert set(rated(frame).tables["ratings"]["withheld"]) == {"side-confound"}
    assert rated(frame, accept="side-confound").tables["ratings"]["estimate"].null_count() == 0


def test_an_unknown_verdict_is_refused():
    frame = battles(count=50).with_columns(pl.col("winner").replace("tie", "unsure"))
    with pytest.raises(matchlift.InputError, match=r'names neither side .*"unsure"'):
        rated(frame)


@pytest.mark.parametrize("options", [{}, {"item": "pair"}])
def test_peoples_votes_give_the_known_ratings(datasets, options):
    tables = rated(datasets / "arena/people.csv", **options).tables
    ratings = dict(tables["ratings"]["model", "observed"].rows())
    known = [
        ratings["GPT 4"],
        ratings["Platypus-2 Instruct (70B)"],
        tables["side_advantage"]["observed"][0],
    ]
    assert known == pytest.approx([0.966, 0.659, 0.091], abs=1e-3)


def test_the_model_judge_favours_the_left_by_21_points(datasets):
    tables = rated(datasets / "arena/gpt-3.csv").tables
    assert tables["ratings"].filter(model="command")["observed"][0] == pytest.approx(1.31, abs=1e-3)
    assert expit(tables["side_advantage"]["estimate"][0]) - 0.5 == pytest.approx(0.21, abs=0.005)


def test_a_model_with_one_battle_moves_no_other():
    frame = battles(count=300)
    single = pl.DataFrame({"prompt": [1], "left": "ant", "right": "new", "winner": "left"})
    alone, beside = (rated(rows).tables for rows in (frame, pl.concat([frame, single])))
    assert beside["ratings"].filter(model="new")["withheld"].item() == "lone-cluster"
    assert beside["ratings"].filter(withheld="").equals(alone["ratings"])
    assert beside["side_advantage"].equals(alone["side_advantage"])


def test_two_models_named_like_the_sides_keep_their_own_ratings():
    frame = battles(count=200, strength={"A": -0.5, "B": 0.5})
    names = pl.when(winner="left").then("left").when(winner="right").then("right")
    by_side = rated(frame)
    ratings = rated(frame.with_columns(winner=names.otherwise("winner"))).tables["ratings"]
    assert ratings.equals(by_side.tables["ratings"])
    assert ratings["estimate"].to_list() == pytest.approx(ratings["observed"].to_list())
    assert ",," not in repr(by_side)
