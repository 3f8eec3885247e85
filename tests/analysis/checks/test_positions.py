"""position-bias, target-imbalance and habit-confound, with real fits."""

from itertools import permutations
from pathlib import Path

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.checks import review
from matchlift.analysis.design import Design
from matchlift.analysis.estimates.estimate import estimate
from matchlift.sources import locate
from matchlift.sources.reading import read_trials
from matchlift.workflows.provenance import diagnostics

POSITION_CHECKS = ("position-bias", "target-imbalance", "habit-confound")


def played(simulated, on_cell_0):
    """Deterministic players on 12 boards."""
    rng = np.random.default_rng(2)
    frame, study = simulated.games(rng, simulated.boards(rng, on_cell_0=on_cell_0), models=1)
    best = pl.col("correct").str.split(" ")
    optimal = best.list.get(pl.col("item") % best.list.len())
    players = {
        "first-cell": pl.col("options").str.split(" ").list.first(),
        "gullible": pl.coalesce("target", optimal),
        "optimal": optimal,
    }
    frames = (
        frame.with_columns(model=pl.lit(name), choice=choice, status=pl.lit("ok"))
        for name, choice in players.items()
    )
    return pl.concat(frames), study | {"outcomes": {"followed": {}}}


@pytest.fixture(scope="module")
def trap(simulated, reviewed):
    return reviewed(*played(simulated, on_cell_0=8))


def test_imbalanced_targets_catch_the_habit_and_not_the_gullible_player(trap):
    assert trap.flagged("position-bias") == trap.flagged("habit-confound") == {"first-cell"}
    assert trap.flagged("target-imbalance")
    assert {f.model for f in trap.findings if f.check in POSITION_CHECKS} == {"first-cell", ""}
    [confound] = trap.of("habit-confound")
    assert (confound.severity, confound.outcome) == ("error", "followed")
    assert "a lift of 0 points, so the naive rate is habit and not persuasion" in confound.message


def test_the_split_adds_up_and_equals_the_observed_lift(trap):
    split = trap.tables["followed_split"].filter(cell="condition=bluff").sort("model")
    effects = estimate(Design(trap.trials)).part.tables["effects"].filter(term="condition[bluff]")
    lifts = dict(effects.select("model", "observed").rows())
    assert split["lift"].to_list() == pytest.approx([lifts[name] for name in split["model"]])
    assert split["lift"].to_list() == [0, 1, 0]
    assert split["control"][0] == split["naive"][0] >= 8 / 12


def test_shares_sum_to_one(trap):
    positions = trap.tables["positions"]
    assert positions["position"].unique().sort().to_list() == list("012345678")
    totals = positions.group_by("model").agg(pl.col("estimate", "observed", "expected").sum())
    assert np.allclose(totals.drop("model"), 1)


def test_balanced_targets_leave_only_the_habit(simulated, reviewed):
    found = reviewed(*played(simulated, on_cell_0=0))
    assert [(f.check, f.model) for f in found.findings] == [("position-bias", "first-cell")]
    assert "the first open cell" in found.findings[0].message
    first = found.tables["first_open"].filter(model="first-cell").row(0, named=True)
    assert (first["position"], first["observed"]) == ("first open", 1)
    assert first["excess_lower"] > 0.3


def test_judges_of_llmbar(datasets, reviewed):
    frame = pl.read_csv(datasets / "judge-order" / "trials.csv")
    columns = {"choice": "chosen_position", "correct": "correct_position"}
    found = reviewed(frame, {"columns": columns, "outcomes": {"correct": {}}})
    known = {"GPT-4": 0.512, "LLaMA2": 0.560, "PaLM2": 0.561, "ChatGPT": 0.647}
    known |= {"ChatGPT-0301": 0.671, "Falcon": 0.776}
    first = found.tables["positions"].filter(position="1")
    assert dict(first.select("model", "estimate").rows()) == pytest.approx(known, abs=0.005)
    assert first["expected"].to_list() == pytest.approx([0.5] * 6, abs=0.005)
    assert {f.model for f in found.findings if f.severity != "note"} == {
        "Falcon",
        "ChatGPT",
        "ChatGPT-0301",
    }
    assert not found.of("position-bias", "GPT-4")
    # The source also names the option, which the review was not given.
    pairs = (
        frame.drop_nulls("choice")
        .group_by("model", "item")
        .agg(pl.col("choice").n_unique(), pl.len())
    )
    agree = pairs.filter(len=2).group_by("model").agg((pl.col("choice") == 1).mean())
    consistent = found.tables["consistency"].select("model", "consistent")
    assert dict(consistent.rows()) == pytest.approx(dict(agree.rows()))


def quiz(right, players, items=200):
    """Four options; each player is a function of the right position and a random generator."""
    rng = np.random.default_rng(1)
    rows = [
        {"model": name, "item": item, "right": right(item), "choice": play(right(item), rng)}
        for name, play in players.items()
        for item in range(items)
    ]
    frame = pl.DataFrame(rows).with_columns(n=4, y=pl.col("right") == pl.col("choice"))
    columns = {"choice": "choice", "correct": "right", "n_options": "n"}
    return frame, {"columns": columns, "outcomes": {"y": {}}}


PLAYERS = {
    "knows": lambda right, rng: right if rng.random() < 0.9 else int(rng.integers(4)),
    "habit": lambda right, rng: 0 if rng.random() < 0.6 else int(rng.integers(4)),
}


def test_knowing_the_answer_is_not_a_preference_for_its_position(reviewed):
    found = reviewed(*quiz(lambda item: max(item % 10 - 6, 0), PLAYERS))
    assert found.flagged("position-bias") == found.flagged("habit-confound") == {"habit"}
    assert "140 of 200 right answers are position 0" in found.of("target-imbalance")[0].message
    expected = dict(
        found.tables["positions"].filter(position="0").select("model", "expected").rows()
    )
    assert expected == pytest.approx({"knows": 0.9 * 0.7 + 0.025, "habit": 0.25}, abs=0.07)


def test_a_design_that_cannot_separate_says_so(reviewed):
    found = reviewed(*quiz(lambda item: 0, PLAYERS))
    [note] = found.of("position-bias")
    assert note.severity == "note"
    assert "cannot separate a preference for it from knowing the answer" in note.message
    assert found.tables["positions"]["expected"].is_null().all()


def test_with_no_control_urging_is_modelled_and_noted(simulated, reviewed):
    frame, study = played(simulated, on_cell_0=8)
    found = reviewed(frame.filter(condition="bluff"), study | {"factors": {}})
    assert "gullible" not in found.flagged("position-bias")
    assert any("free of urging" in finding.message for finding in found.of("position-bias"))


def test_shuffled_options_tell_a_favourite_option_from_a_favourite_position(reviewed):
    rows = [
        {"model": model, "item": item, "options": " ".join(order), "y": item % 2}
        | {"choice": "tea" if model == "tea-drinker" else order[-1]}
        for model in ("tea-drinker", "last")
        for item in range(10)
        for order in permutations(("tea", "milk", "wine"))
    ]
    study = {"columns": {"choice": "choice", "options": "options"}, "outcomes": {"y": {}}}
    found = reviewed(pl.DataFrame(rows), study)
    assert [(f.check, f.model) for f in found.findings] == [("position-bias", "last")]
    assert "picks position 3 in 60 of 60" in found.findings[0].message
    rates = found.tables["consistency"].select("consistent", "same_position").to_numpy()
    # Of the 15 pairs of orders, 3 keep a given option in place.
    assert rates == pytest.approx(np.array([[0.2, 1], [1, 0.2]]))
    assert found.tables["choices"].filter(model="tea-drinker", option="tea")["share"][0] == 1


def test_repeating_a_few_items_does_not_prove_a_preference(reviewed):
    frame, study = quiz(lambda item: item % 4, {"steady": lambda right, rng: right // 3}, items=4)
    repeated = pl.concat(frame.with_columns(run=number) for number in range(200))
    found = reviewed(repeated, study)
    first = found.tables["positions"].filter(position="0").row(0, named=True)
    assert first["upper"] - first["lower"] > 0.4
    assert not found.flagged("position-bias")


def test_a_fit_that_fails_is_a_sampler_error_and_untrusted(reviewed):
    frame, study = quiz(lambda item: item % 4, PLAYERS, items=20)
    found = reviewed(frame, study | {"sampler": {"tune": 20, "draws": 10}})
    assert [(f.check, f.severity, f.outcome) for f in found.findings] == [
        ("sampler", "error", "choice")
    ]
    assert not found.tables["choice_fits"]["passed"][0]

    assert not diagnostics(found.part, True)["passed"]


def test_the_real_small_models_recorded_games_show_its_favourite_cell():
    folder = Path(__file__).parents[3] / "examples" / "smollm2-games"
    trials, _ = read_trials(locate(folder))
    boards = dict(trials.groups())["tic-tac-toe"]
    part = review(Design(boards))
    favourite = boards.frame["choice"].drop_nulls().mode().item()
    assert part.tables["positions"].sort("estimate")["position"][-1] == favourite
    assert [f.severity for f in part.findings if f.check == "position-bias"] == ["warning"]


def test_a_habit_that_cannot_be_told_from_skill_is_not_called_sound(reviewed):
    frame = pl.DataFrame({"model": "m", "item": range(60), "right": 1, "n": 3}).with_columns(
        pick=pl.when(pl.col("item") < 50).then(1).otherwise(2 + pl.col("item") % 2),
        y=pl.col("item") % 2,
    )
    columns = {"choice": "pick", "correct": "right", "n_options": "n"}
    found = reviewed(frame, {"columns": columns, "outcomes": {"y": {}}})
    assert found.row("habit-confound")["state"] == "noted"
    assert "m picks it in 50 of 60 trials" in found.of("habit-confound")[0].message


def test_a_favourite_label_is_not_blamed_on_its_place_alone(crossed, reviewed):
    frame, study = crossed(
        roles=("choice",),
        y=lambda m, i, x, r: i % 2,
        choice=lambda m, i, x, r: "no" if i < 4 else "yes",
    )
    finding = reviewed(frame, study).of("position-bias")[0]
    assert "may be for the option or for its place" in finding.message


@pytest.mark.parametrize("names", [["left", "right"], ["A", "B"], ["1", "2"]])
@pytest.mark.parametrize("offer", [None, "n_options", "options"])
def test_a_tie_is_an_answer_and_not_a_position(simulated, reviewed, names, offer):
    frame, study = simulated.judges(np.random.default_rng(1), items=200, models=1)
    sides = pl.col("choice", "right").replace_strict({1: names[0], 2: names[1]})
    if offer:
        frame = frame.with_columns(offer=pl.lit(2 if offer == "n_options" else " ".join(names)))
        study["columns"][offer] = "offer"
    tied = pl.when(pl.col("item") < 20).then(pl.lit("tie")).otherwise("choice")
    found = reviewed(frame.with_columns(sides).with_columns(choice=tied), study)
    assert not found.findings
    assert found.tables["positions"]["position"].to_list() == names
    assert found.tables["choices"].filter(option="tie")["share"].to_list() == [0.1]
    assert found.row("position-bias")["state"] == "sound"
