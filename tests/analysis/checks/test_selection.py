"""selected-on-outcome."""

import numpy as np
import polars as pl
import pytest
from scipy.stats import hypergeom

from matchlift.data.trials.retries.selection import hypergeometric_tail

NAME = "selected-on-outcome"


@pytest.fixture
def retried(simulated):
    return lambda **settings: simulated.retries(np.random.default_rng(1), **settings)


def test_a_retry_of_failures_is_one_error_that_gives_both_effects(retried, reviewed):
    frame, study = retried(rule="failed")
    found = reviewed(frame, study)
    assert {found.row(one)["state"] for one in ("missing-cells", "confounded-factor")} == {
        "inconclusive"
    }
    [finding] = found.findings
    assert (finding.check, finding.severity, finding.model) == (NAME, "error", "")
    gains = (
        frame.filter(retry=1).group_by("model").agg(pl.col("score").mean(), n=pl.col("score").sum())
    )
    assert "only on items where score was 0 at retry=0" in finding.message
    assert f"change ({100 * gains['score'].mean():+.0f} points) is for" in finding.message
    assert f"is {gains['n'].mean():+.0f} points: give --carry-control" in finding.message


@pytest.mark.parametrize(
    ("rule", "numeric", "words"),
    [("passed", False, "was 1"), ("some", False, "was 0"), ("failed", True, "was low")],
)
def test_other_rules(retried, reviewed, rule, numeric, words):
    [finding] = reviewed(*retried(rule=rule, numeric=numeric)).of(NAME)
    assert (finding.severity, words in finding.message) == ("error", True)


def test_the_offered_flag_ends_the_error_and_brings_no_other(retried, reviewed):
    frame, study = retried(rule="failed")
    assert not reviewed(frame, study | {"data": {"carry_control": True}}).findings


def test_rows_that_are_empty_where_nothing_was_retried(retried, reviewed):
    frame, study = retried()
    passed = (pl.col("retry") == 1) & (pl.col("score").first().over("model", "item") == 1)
    found = reviewed(frame.with_columns(score=pl.when(~passed).then("score")), study)
    assert [(f.check, f.severity) for f in found.findings] == [(NAME, "error")]


@pytest.mark.parametrize("invalid", [None, 0])
def test_empty_rows_with_some_invalid_retries_scored_or_not(retried, reviewed, invalid):
    frame, study = retried()
    passed = pl.col("score").first().over("model", "item") == 1
    empty = (pl.col("retry") == 1) & (passed | (pl.col("item") % 5 == 0))
    study |= {"outcomes": {"score": {"invalid": invalid}}}
    [finding] = reviewed(frame.with_columns(score=pl.when(~empty).then("score")), study).of(NAME)
    assert (finding.severity, "was 0 at retry=0" in finding.message) == ("error", True)


def test_the_selected_level_named_as_the_control(retried, reviewed):
    frame, study = retried(rule="failed")
    [finding] = reviewed(frame, study | {"factors": {"retry": "1"}}).findings
    assert "give --factor retry=0 and --carry-control" in finding.message


def test_only_the_model_that_was_selected_is_named(retried, reviewed):
    (whole, study), (part, _) = retried(), retried(rule="failed")
    frame = pl.concat([part.filter(model="m0"), whole.filter(pl.col("model") != "m0")])
    assert reviewed(frame, study).flagged(NAME) == {"m0"}


def test_a_table_that_kept_only_each_models_failures(retried, reviewed):
    frame, study = retried(rule="failed")
    [finding] = reviewed(frame.filter(pl.len().over("model", "item") == 2), study).of(NAME)
    assert (finding.severity, "is 0 on every one" in finding.message) == ("warning", True)


def test_items_chosen_by_a_looser_rule_are_untypical(crossed, reviewed):
    rng = np.random.default_rng(1)
    frame, study = crossed(
        200, "a", y=lambda m, i, x, r: int(rng.random() < 0.15 + 0.7 * (i >= 100))
    )
    [finding] = reviewed(frame.filter((pl.col("x") == 0) | (pl.col("item") < 100)), study).of(NAME)
    assert (finding.severity, "not typical" in finding.message) == ("warning", True)


def test_a_random_part_of_the_items_is_no_selection(retried, reviewed):
    assert not reviewed(*retried(rule="random")).of(NAME)


def test_the_tail_is_fishers():
    assert hypergeometric_tail(2, 30, 25, 80) == pytest.approx(hypergeom.cdf(2, 80, 30, 25))


def test_the_self_reflection_data(datasets, reviewed):
    frame = pl.read_csv(datasets / "self-reflection" / "trials.csv.gz")
    study = {"columns": {"item": ["exam", "problem"]}, "factors": {"agent": "baseline"}}
    found = reviewed(frame, study | {"outcomes": {"score": {}}})
    [finding] = found.findings
    assert (finding.check, finding.severity, finding.term) == (NAME, "error", "")
    assert "+22 points for retry" in finding.message and "+8 points for retry" in finding.message
