import json
from pathlib import Path

import polars as pl
import pytest

import matchlift

OPTIONS = {"outcome": "followed", "factors": {"condition": "neutral"}}


@pytest.fixture(scope="module")
def result(analysed_once):
    return matchlift.analyze(pl.read_csv(analysed_once / "trials.csv").to_pandas(), **OPTIONS)


def test_the_public_names():
    public = ["FitWarning", "InputError", "Result", "StrictError", "analyze", "load"]
    assert matchlift.__all__ == public
    assert all(callable(getattr(matchlift, name)) for name in public)
    assert not hasattr(matchlift, "analyse")


def test_a_frame_gives_what_the_command_gives_for_its_file(result, analysed_once):
    stored = matchlift.load(analysed_once / "out")
    assert result.trusted
    assert result.tables.keys() == stored.tables.keys()
    for name in ("effects", "means", "comparisons", "positions", "findings"):
        assert getattr(result, name).equals(getattr(stored, name)), name


def test_the_posterior_holds_the_draws_behind_the_estimates(result):
    import arviz_stats

    summary = arviz_stats.summary(result.posterior, var_names="effect", round_to="none")
    assert summary["mean"].to_list() == pytest.approx(result.effects["estimate"].to_list())
    assert result.posterior["posterior"]["mean"].shape[-1] == result.means.height


def test_a_result_reads_well_in_a_shell_and_a_notebook(result):
    assert repr(result).startswith("1,440 trials, 40 items, 4 models.")
    assert result._repr_html_().count("sim-wary</td>") == 1


def test_every_chart_is_an_altair_chart(result):
    chart = json.dumps(result.plot_effects(term="condition[bluff]").to_dict())
    assert "sim-wary" in chart
    assert "notice" not in chart
    assert all("$schema" in chart.to_dict() for chart in result.charts.values())
    assert len(result.charts) >= 2


def test_a_saved_frame_can_be_verified_and_run_again(result, cli, tmp_path, no_fit):
    out = result.save(tmp_path / "out")
    assert cli("analyze", out).code == 0
    moved = matchlift.analyze(out, out=tmp_path / "moved")
    assert moved.effects.equals(result.effects)
    for place in ("out", "moved"):
        assert pl.read_parquet(tmp_path / place / "trials.parquet").height == 1440
        assert cli("verify", tmp_path / place).code == 0


def test_a_loaded_result_saved_elsewhere_still_finds_its_trials(project, cli, monkeypatch):
    loaded = matchlift.load("out")
    monkeypatch.chdir(project.parent)
    assert cli("verify", loaded.save("deep/er")).code == 0


def test_changing_a_table_cannot_change_what_is_saved(result):
    result.effects.drop_in_place("estimate")
    assert "estimate" in result.effects.columns


def test_load_refuses_a_table_that_was_changed(project):
    Path("out/effects.csv").write_text("group\n")
    with pytest.raises(matchlift.InputError, match=r"effects\.csv no longer matches its hash"):
        matchlift.load("out")
    with pytest.raises(matchlift.InputError, match="is not a results folder"):
        matchlift.load("nowhere")


def test_an_untrusted_fit_cannot_be_missed(project):
    Path("short.toml").write_text("[sampler]\ntune = 2\ndraws = 4\n")
    with pytest.warns(matchlift.FitWarning, match="Do not use these numbers") as caught:
        failed = matchlift.analyze("trials.csv", study="short.toml", out="out", **OPTIONS)
    assert caught.pop(matchlift.FitWarning).filename == __file__
    assert not failed.trusted
    assert repr(failed).startswith("Do not use these numbers")
    assert "Do not use these numbers" in failed._repr_html_()
    with pytest.warns(matchlift.FitWarning, match="sampler"):
        matchlift.load("out")
    with pytest.raises(matchlift.StrictError, match="error sampler") as raised:
        matchlift.analyze("out", strict=True)
    assert raised.value.result.effects.equals(failed.effects)


@pytest.mark.parametrize(
    ("options", "error", "message"),
    [
        ({}, matchlift.InputError, "outcome='COLUMN'"),
        ({"factor": "condition"}, TypeError, 'Did you mean "factors"'),
        ({"factors": "condition"}, matchlift.InputError, "must be a dict"),
        (OPTIONS | {"invalid": 0}, matchlift.InputError, "must be a dict"),
        (OPTIONS | {"rope": {"folowed": 0.1}}, matchlift.InputError, 'Did you mean "followed"'),
    ],
)
def test_a_bad_option_says_what_to_write(project, options, error, message):
    with pytest.raises(error, match=message):
        matchlift.analyze("trials.csv", **options)


def test_arviz_takes_the_posterior_as_it_comes(result):
    import arviz

    summary = arviz.summary(result.posterior, kind="stats")
    assert {name.split("[")[0] for name in summary.index} == {"effect", "mean", "centre", "spread"}
    effect = result.posterior["posterior"]["effect"]
    own = effect.sel(effect_id=effect["effect_model"] == "sim-wary").mean(["chain", "draw"])
    assert (
        own["effect_term"].values.tolist()
        == result.effects.filter(model="sim-wary")["term"].to_list()
    )
    replicated = result.posterior["posterior_predictive"]["observed_effect"]
    observed = result.posterior["observed_data"]["observed_effect"]
    assert observed.values.tolist() == pytest.approx(result.effects["observed"].to_list())
    below = (replicated < observed).mean(["chain", "draw"])
    assert 0.05 < below.min() < below.max() < 0.95
