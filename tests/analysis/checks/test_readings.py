"""From the command line: a fault withholds the effect, and the flags offered give the truth."""

import runpy
import shlex
from pathlib import Path

import numpy as np
import polars as pl
import pytest

import matchlift
from matchlift.data.findings import Finding
from matchlift.data.messages import word
from matchlift.data.results import folder

FAULTS = runpy.run_path(str(Path(__file__).parents[3] / "benchmarks" / "faults.py"))


@pytest.mark.parametrize(
    ("fault", "size", "check"),
    [
        ("code", 0.25, "special-value"),
        ("percent", 1, "mixed-units"),
        ("cut_replies", 0.4, "truncation"),
        ("hidden_factor", 6, "hidden-factor"),
        ("shuffled_ids", 1, "item-identity"),
        ("tiny_overlap", 0.03, "item-overlap"),
    ],
)
def test_the_first_reading_gives_the_true_effect(cli, tmp_path, fault, size, check):
    case = FAULTS[fault](np.random.default_rng(0), 200, size)
    case.trials.write_csv(tmp_path / "trials.csv")

    def analysed(*flags):
        outcome = [] if "--outcome" in flags else ["--outcome", "y"]
        options = [*outcome, "--factor", "condition=control", *flags, "--out", tmp_path / "out"]
        ran = cli("analyze", tmp_path / "trials.csv", *options)
        assert ran.code == 0, ran.err
        results = folder.read(tmp_path / "out")[0]
        return results.tables["effects"].filter(model="a"), results.rows_of(Finding)

    effects, findings = analysed()
    assert effects.select("withheld", "estimate").rows() == [(check, None)]
    assert "skew" not in {finding.check for finding in findings}
    finding = next(finding for finding in findings if finding.withholds)
    effects, _ = analysed(*shlex.split(word(finding).readings[0][1]))
    assert effects.select(pl.lit(case.truth).is_between("lower", "upper").all()).item()
    assert not effects["estimate"].has_nulls()


def test_a_model_whose_wrong_answers_were_lost_is_not_called_the_best():
    item = pl.col("item")
    frame = pl.DataFrame({"model": np.repeat(["good", "mute"], 200), "item": [*range(200)] * 2})
    mute = pl.when(item % 2 == 0).then(1).when(item % 20 == 1).then(0)
    y = pl.when(model="good").then((item % 4 > 0) * 1).otherwise(mute)
    result = matchlift.analyze(frame.with_columns(y=y), outcome="y")
    for table in (result.means, result.tables["leaderboard"]):
        row = table.row(by_predicate=pl.col("model") == "mute", named=True)
        assert row["widened"] and row["lower"] < 0.5 < row["upper"]
        assert not table.filter(model="good")["widened"].item()
    assert result.tables["leaderboard"]["p_best"].max() < 0.95


def test_the_mean_of_a_cell_that_lost_replies_covers_the_truth():
    case = FAULTS["lost_replies"](np.random.default_rng(0), 300, 0.6)
    means = matchlift.analyze(case.trials, **case.keywords).means
    assert means.filter(cell="condition=treated")["lower"].max() < 0.6
    assert not any(means.filter(cell="condition=control")["widened"])


def test_means_against_different_opponents_are_not_read_as_an_order():
    games = [("ace", "king", 55), ("king", "jack", 80), ("jack", "two", 95), ("jack", "two", 95)]
    rows = [
        (model, 100 * match + game, int((game < wins) == (model == first)))
        for match, (first, second, wins) in enumerate(games)
        for game in range(100)
        for model in (first, second)
    ]
    frame = pl.DataFrame(rows, ["model", "item", "won"], orient="row")
    result = matchlift.analyze(frame, outcome="won")
    assert result.means.sort("estimate")["model"][-1] == "jack"
    assert list(result.tables["leaderboard"]["model"]) == ["ace", "king", "jack", "two"]
    text = " ".join(repr(result).split())
    assert "do not rank the models" in text and "on the leaderboard" in text
