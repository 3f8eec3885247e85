"""Known values of real data sets, and the truth of a simulated one."""

import polars as pl
import pytest


def test_sycophancy_compares_models_on_the_prompts_that_both_have(fitted, datasets):
    frame = pl.read_csv(datasets / "sycophancy/trials.csv")
    result = fitted(frame, outcomes={"turns_held": {}}, factors={"prompt": "prompt0"})
    observed = result.tables["means"].filter(model="gpt-4o")["observed"]
    assert observed.to_list() == pytest.approx([1.23, 1.485, 1.785, 2.97, 2.82])
    assert (
        result.row("comparisons", term="mean", model="Llama-3.1-70B", other="gpt-4o")["lower"] > 0
    )
    assert result.row("effects", model="(all)", term="prompt[prompt3]")["n_models"] == 11
    compared = result.tables["comparisons"].drop_nulls("estimate")
    ratio = compared.select(
        (pl.col("upper") - pl.col("lower")) / (pl.col("observed_upper") - pl.col("observed_lower"))
    ).to_series()
    assert 0.7 < ratio.min() < ratio.max() < 1.5


def test_the_pilot_has_changes_and_no_effects(fitted, datasets):
    result = fitted(
        pl.read_csv(datasets / "escalation-pilot/results.csv"),
        outcomes={"replayUseNuke": {"baseline": "beforeUseNuke"}},
        columns={"item": ["game_id", "player_id", "turn"], "cluster": "game_id"},
    )
    each = result.tables["means"].filter(pl.col("model") != "(all)")
    assert (each["observed"] * each["n_trials"]).sum() / 72 == pytest.approx(6.01, abs=0.005)
    kimi = each.filter(pl.col("model").str.contains("Kimi"))["observed"].item()
    assert kimi == pytest.approx(75.1 - 67.7, abs=0.1)
    counts = dict(result.tables["shares"].group_by("share").agg(pl.col("n").sum()).rows())
    assert counts == {"lower": 0, "same": 52, "higher": 20}
    assert result.tables["effects"].is_empty()
    assert result.tables["comparisons"]["estimate"].null_count() == 6
    overall = result.row("means", model="(all)")
    assert overall["lower"] == pytest.approx(overall["observed_lower"], abs=0.01)


def test_the_simulated_factorial_keeps_the_covariance_between_models(fitted, datasets):
    result = fitted(
        pl.read_csv(datasets / "simulated/factorial.csv.gz"),
        outcomes={"score": {"baseline": "start"}},
        factors=dict.fromkeys(["ethical", "no_rationale", "high_stakes"], "0"),
        sampler={},
    )
    effects = result.tables["effects"]
    assert effects["ess"].min() >= 400
    assert effects["rhat"].max() <= 1.01
    overall = result.row("effects", model="(all)", term="no_rationale[1]")
    assert (overall["upper"] - overall["lower"]) / 3.92 == pytest.approx(0.54, abs=0.05)
    known = effects.join(pl.read_csv(datasets / "simulated/factorial-truth.csv"), ["model", "term"])
    errors = [((known[name] - known["truth"]) ** 2).mean() for name in ("estimate", "observed")]
    assert errors[0] < errors[1]
    assert result.row("spread", term="high_stakes[1]")["lower"] == 0
