"""selected-on-outcome."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

from matchlift.data.trials.selection import Cut

NAME = "selected-on-outcome"


@pytest.fixture
def retried(simulated):
    return lambda **settings: simulated.retries(np.random.default_rng(1), **settings)


def withheld(review):
    return {(f.model, *f.cells) for f in review.of(NAME) if f.withholds}


RETRIES = {(f"m{n}", "retry=1") for n in range(3)}


@pytest.mark.parametrize(
    ("rule", "numeric", "sql"),
    [
        ("failed", False, "score = 0"),
        ("passed", False, "score = 1"),
        ("some", False, "score = 0"),
        ("failed", True, "score <= "),
    ],
)
def test_a_level_that_a_rule_selected_is_withheld(retried, reviewed, rule, numeric, sql):
    found = reviewed(*retried(rule=rule, numeric=numeric))
    assert withheld(found) == RETRIES
    assert found.of(NAME)[0].seen["rule"].startswith(sql)
    assert {f.check for f in found.findings if f.severity != "note"} == {NAME}


def test_the_offered_flag_ends_the_error_and_brings_no_other(retried, reviewed):
    frame, study = retried(rule="failed")
    assert not reviewed(frame, study | {"retried": "score = 0"}).findings


def test_rows_that_are_empty_where_nothing_was_retried(retried, reviewed):
    frame, study = retried()
    passed = (pl.col("retry") == 1) & (pl.col("score").first().over("model", "item") == 1)
    found = reviewed(frame.with_columns(score=pl.when(~passed).then("score")), study)
    assert withheld(found) == RETRIES
    assert {f.check for f in found.findings} == {NAME}


@pytest.mark.parametrize("invalid", [None, 0])
def test_empty_rows_with_some_invalid_retries_scored_or_not(retried, reviewed, invalid):
    frame, study = retried()
    passed = pl.col("score").first().over("model", "item") == 1
    empty = (pl.col("retry") == 1) & (passed | (pl.col("item") % 5 == 0))
    study |= {"outcomes": {"score": {"invalid": invalid}}}
    assert (
        withheld(reviewed(frame.with_columns(score=pl.when(~empty).then("score")), study))
        == RETRIES
    )


def test_the_selected_level_named_as_the_control(retried, reviewed):
    frame, study = retried(rule="failed")
    finding = reviewed(frame, study | {"factors": {"retry": "1"}}).of(NAME)[0]
    assert "--factor retry=0 --retried 'score = 0'" in finding.message


def test_only_the_model_that_was_selected_is_named(retried, reviewed):
    (whole, study), (part, _) = retried(), retried(rule="failed")
    frame = pl.concat([part.filter(model="m0"), whole.filter(pl.col("model") != "m0")])
    assert reviewed(frame, study).flagged(NAME) == {"m0"}


def test_a_table_that_kept_only_each_models_failures(retried, reviewed):
    frame, study = retried(rule="failed")
    [finding] = reviewed(frame.filter(pl.len().over("model", "item") == 2), study).of(NAME)
    assert (finding.withholds, finding.term) == (True, "retry[1]")


def test_items_chosen_by_a_looser_rule_are_untypical(crossed, reviewed):
    rng = np.random.default_rng(1)
    frame, study = crossed(
        200, "a", y=lambda m, i, x, r: int(rng.random() < 0.35 + 0.55 * (i >= 100))
    )
    [finding] = reviewed(frame.filter((pl.col("x") == 0) | (pl.col("item") < 100)), study).of(NAME)
    assert (finding.consequence, finding.seen["n"]) == ("qualify", 100)


def test_a_random_part_of_the_items_is_no_selection(retried, reviewed):
    assert not reviewed(*retried(rule="random")).of(NAME)


def test_the_tail_is_fishers():
    assert Cut(1, 0, True, kept=25, strays=2, rest=55, missed=27).chance == pytest.approx(
        hypergeom.cdf(2, 80, 30, 25)
    )


def test_the_self_reflection_data(datasets, reviewed):
    frame = pl.read_csv(datasets / "self-reflection" / "trials.csv.gz")
    study = {"columns": {"item": ["exam", "problem"]}, "factors": {"agent": "baseline"}}
    found = reviewed(frame, study | {"outcomes": {"score": {}}})
    assert len(withheld(found)) == 9 * 3
    assert {finding.check for finding in found.findings} == {NAME}


def sampled(stop, seed=0):
    """Up to five tries at each item, which go on until `stop`."""
    item, attempt = np.indices((60, 5)).reshape(2, -1)
    rng = np.random.default_rng(seed)
    y = rng.random(300) < rng.beta(2, 2, 60)[item]
    frame = pl.DataFrame({"model": "m", "item": item, "try": attempt, "y": y * 1})
    frame = frame.with_columns(lot=rng.random(300))
    return frame.filter(~stop.cum_max().shift(fill_value=False).over("item")).drop("lot")


@pytest.mark.parametrize("stop", [0, 1])
@pytest.mark.parametrize("header", ["sample", "try"])
def test_sampling_that_stopped_on_an_outcome_is_withheld(reviewed, stop, header):
    frame = sampled(pl.col("y") == stop).rename({"try": header})
    frame = frame.reverse() if header == "sample" else frame
    [finding] = reviewed(frame, {"outcomes": ["y"]}).of(NAME)
    assert (finding.withholds, finding.seen["rule"]) == (True, f"y = {1 - stop}")
    if header == "sample":
        first = reviewed(frame, {"outcomes": ["y"], "data": {"where": finding.seen["first"]}})
        assert first.trials.frame["outcome:y"].mean() == frame.filter(sample=0)["y"].mean()
        assert not first.of(NAME)


def test_uneven_repetitions_alone_are_no_selection(reviewed):
    for seed in range(10):
        assert not reviewed(sampled(pl.col("lot") < 0.4, seed), {"outcomes": ["y"]}).of(NAME)


def test_stale_rows_that_nothing_marks_are_withheld(reviewed):
    real = pl.DataFrame({"model": "m", "item": range(40), "y": [1, 1, 1, 0] * 10})
    frame = pl.concat([real.head(25).with_columns(y=pl.lit(0, pl.Int64)), real])
    frame = frame.with_columns(time=pl.format("2026-01-01T09:00:{}", pl.int_range(10, 75)))
    [finding] = reviewed(frame, {"outcomes": ["y"]}).of(NAME)
    last = reviewed(frame, {"outcomes": ["y"], "data": {"where": finding.seen["last"]}})
    assert (finding.withholds, last.trials.frame["outcome:y"].mean()) == (True, 0.75)


def test_each_models_own_leaning_to_its_failures_is_withheld(retried, reviewed):
    frame, study = retried(items=300)
    passed = pl.col("score").first().over("model", "item") == 1
    lot = pl.Series(np.random.default_rng(0).random(frame.height) < 0.5)
    assert withheld(reviewed(frame.remove(passed, lot, retry=1), study)) == RETRIES


@pytest.mark.parametrize("numbered", [True, False])
def test_sampling_that_stopped_is_seen_in_shuffled_rows(reviewed, numbered):
    frame = sampled(pl.col("y") == 1).sample(fraction=1, shuffle=True, seed=0)
    [finding] = reviewed(frame if numbered else frame.drop("try"), {"outcomes": ["y"]}).of(NAME)
    assert (finding.withholds, finding.seen["rule"]) == (True, "y = 0")
    assert finding.seen["column"] == ("try" if numbered else "")
