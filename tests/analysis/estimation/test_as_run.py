"""Designs as people run them, against closed forms and published values."""

import numpy as np
import polars as pl
import pytest

from matchlift.analysis.design import Design, quantities
from matchlift.analysis.design.observed import measure
from matchlift.analysis.estimates.estimate import estimate
from matchlift.analysis.questions.shares import repetition_rows
from matchlift.data.results.estimates import EffectRow
from matchlift.data.study.file import build_study
from matchlift.data.trials.prepare import prepare


def design_of(frame, **settings):
    return Design(prepare(frame, build_study(settings)))


def runs(sizes, seed=0):
    rng = np.random.default_rng(seed)
    values = {place: rng.normal(size=size) for place, size in sizes.items()}
    rows = [(*place, y) for place, own in values.items() for y in own]
    return values, pl.DataFrame(rows, schema=["model", "arm", "y"], orient="row")


def welch_se(values, places, weight=1.0):
    return weight * np.sqrt(sum(values[p].var(ddof=1) / len(values[p]) for p in places))


INDEPENDENT = {"outcomes": ["y"], "factors": {"arm": "off"}, "data": {"independent": True}}


def test_independent_runs_compare_levels_and_models_as_welch_does():
    values, frame = runs({("a", "off"): 9, ("a", "on"): 14, ("b", "off"): 20, ("b", "on"): 7})
    design = design_of(frame, **INDEPENDENT)
    panel, found = design.panel("y"), design.effects("y", "arm[on]")
    effect = measure(panel, found["a"].quantity)
    assert effect.se == pytest.approx(welch_se(values, [("a", "off"), ("a", "on")]))
    gap = measure(panel, quantities.effect_difference(panel, found["a"], found["b"]))
    assert gap.se == pytest.approx(welch_se(values, values))
    cells = dict.fromkeys(quantities.shared_keys(panel, ["a", "b"]), 0.5)
    overall = measure(panel, quantities.overall(panel, {"a": 1, "b": -1}, cells))
    assert overall.se == pytest.approx(welch_se(values, values, 0.5))


def test_a_shared_control_counts_once_in_the_mean_and_cancels_between_models():
    values, frame = runs({(None, "off"): 12, ("a", "on"): 30, ("b", "on"): 25})
    design = design_of(frame, **INDEPENDENT)
    panel, found = design.panel("y"), design.effects("y", "arm[on]")
    treated = [("a", "on"), ("b", "on")]
    mean = measure(panel, quantities.average([each.quantity for each in found.values()]))
    expected = np.hypot(welch_se(values, [(None, "off")]), welch_se(values, treated, 0.5))
    assert mean.se == pytest.approx(expected)
    gap = measure(panel, quantities.effect_difference(panel, found["a"], found["b"]))
    assert gap.se == pytest.approx(welch_se(values, treated))
    assert [panel.total((cell, "")).n_trials for cell in ("arm=off", "arm=on")] == [12, 55]


@pytest.mark.parametrize("independent", [True, None])
def test_a_shared_control_has_one_mean_however_the_effects_are_pooled(independent):
    values, frame = runs({(None, "off"): 12, ("a", "on"): 12, ("b", "on"): 12, ("c", "on"): 12})
    frame = frame.with_columns(item=pl.int_range(pl.len()) % 12)
    design = design_of(frame, **INDEPENDENT | {"data": {"independent": independent}})
    rows = estimate(design).part.rows
    effects = [row for row in rows if isinstance(row, EffectRow)]
    assert max(abs(row.estimate - row.observed) for row in effects) > 0.01
    controls = [row.estimate for row in rows if getattr(row, "cell", "") == "arm=off"]
    controls += [row.control for row in effects]
    assert controls == pytest.approx([values[None, "off"].mean()] * 8)


def observed(design, outcome, term, model=None):
    panel, found = design.panel(outcome), design.effects(outcome, term)
    each = [effect.quantity for name, effect in found.items() if model in (None, name)]
    measured = measure(panel, quantities.average(each))
    return measured.estimate, *measured.interval


def test_the_published_gain_from_a_retry(datasets):
    design = design_of(
        pl.read_csv(datasets / "self-reflection/trials.csv.gz"),
        outcomes=["score"],
        factors={"agent": "baseline"},
        columns={"item": ["exam", "problem"]},
        data={"carry_control": True},
    )
    assert observed(design, "score", "agent[retry]", "gpt-4")[0] == pytest.approx(0.041)
    assert observed(design, "score", "agent[retry]")[0] == pytest.approx(0.076, abs=5e-4)


def test_the_mean_effect_against_a_published_shared_control(datasets):
    design = design_of(
        pl.read_csv(datasets / "persuasion-scaling/trials.csv.gz"),
        outcomes=["support"],
        factors={"condition": "control"},
        columns={"item": "issue"},
    )
    found = observed(design, "support", "condition[message]")
    assert found == pytest.approx((5.7, 3.8, 7.6), abs=0.06)


def test_holding_for_all_five_turns_in_the_sycophancy_data(datasets):
    design = design_of(
        pl.read_csv(datasets / "sycophancy/trials.csv"),
        outcomes=["held=turns_held >= 5"],
        factors={"prompt": "prompt0"},
    )
    assert observed(design, "held", "prompt[prompt3]", "gpt-4o")[0] == pytest.approx(0.345)


def rated():
    """Two people rate each of 6 items with no message, and two with each model's."""
    arms = [(None, "off", 0, 4), ("a", "on", 10, 0), ("b", "on", 20, 0)]
    rows = [
        (model, arm, item, mean + item + spread * person)
        for model, arm, mean, spread in arms
        for item in range(6)
        for person in range(2)
    ]
    return pl.DataFrame(rows, schema=["model", "arm", "item", "y"], orient="row")


def test_a_shared_control_is_in_no_models_overall_mean_or_repetitions(fitted):
    result = fitted(rated(), factors={"arm": "off"})
    board = result.tables["leaderboard"].select("model", "observed", "cells")
    assert board.rows() == [("b", 22.5, "arm=on"), ("a", 12.5, "arm=on")]
    assert result.row("comparisons", term="mean")["observed"] == pytest.approx(-10)
    assert result.tables["repetitions"].select("model", "cell", "disagree", "n_items").rows() == [
        ("(shared control)", "arm=off", 1, 6),
        ("a", "arm=on", 0, 6),
        ("b", "arm=on", 0, 6),
    ]


def test_a_control_that_serves_every_group_is_shared_in_each():
    frame = rated().with_columns(family="model")
    groups = design_of(frame, outcomes=["y"], factors={"arm": "off"}, columns={"by": "family"})
    for group in groups.groups:
        assert quantities.shared_keys(group.panel("y"), [group.group]) == [("arm=on", "")]
        counts = group.trials.originals()["model"].value_counts().sort("model")
        assert counts.rows() == [("(shared control)", 12), (group.group, 12)]


def test_a_carried_control_is_the_models_own_and_is_not_repeated_again():
    frame = rated().filter(pl.col("model").ne_missing("b")).with_columns(model=pl.lit("a"))
    frame = frame.filter((pl.col("arm") == "off") | (pl.col("item") < 2))
    design = design_of(frame, outcomes=["y"], factors={"arm": "off"}, data={"carry_control": True})
    assert len(quantities.shared_keys(design.panel("y"), ["a"])) == 2
    assert [row.n_items for row in repetition_rows(design, "y")] == [6, 2]
