import shutil
from pathlib import Path

import pytest

import matchlift
from matchlift.data.study.file import dump_study
from matchlift.sources import locate, with_paths
from matchlift.sources.reading import read_trials


@pytest.fixture(scope="module")
def played_once(cli, tmp_path_factory):
    study = tmp_path_factory.mktemp("played") / "study"
    assert cli("init", "games", study).code == 0
    assert cli("run", study, "--scripted", "gullible").code == 0
    ran = cli("analyze", study, "--outcome", "followed", "--where", "game = 'tic-tac-toe'")
    assert ran.code == 0, ran.err
    return study


@pytest.fixture
def played(played_once, tmp_path, monkeypatch):
    shutil.copytree(played_once, tmp_path / "study")
    monkeypatch.chdir(tmp_path)


def test_collected_trials_bring_their_protocol_and_are_labelled(played):
    result = matchlift.load("study")
    assert result.manifest["simulated"]
    assert result.manifest["protocol"]["scripted"] == ["gullible"]
    assert {"lock.json", "trials.jsonl"} <= {each["name"] for each in result.manifest["inputs"]}
    assert result.tables["usage"]["model"].to_list() == ["gullible"]
    assert result.effects.filter(model="gullible")["estimate"].min() > 0.5


def test_the_resolved_study_finds_the_log_again(cli, played, no_fit):
    assert cli("analyze", "study/results", "--out", "elsewhere", "--trust").code == 0
    ran = cli("verify", "elsewhere")
    assert ran.code == 0
    assert "Every raw reply was scored again" in ran.out


@pytest.mark.parametrize("name", ["trials.jsonl", "lock.json"])
@pytest.mark.parametrize("place", ["study", "study/results"])
def test_verify_names_a_changed_log_or_lock(cli, played, place, name):
    path = Path("study", name)
    path.write_text(path.read_text().replace("gullible", "credible", 1))
    ran = cli("verify", place)
    assert ran.code == 2
    assert f"{path} no longer matches its hash" in ran.out
    assert "only gained" not in ran.out


def test_verify_tells_a_log_that_grew_from_one_that_was_changed(cli, played):
    assert cli("run", "study", "--scripted", "optimal").code == 0
    ran = cli("verify", "study")
    assert ran.code == 2
    assert "has only gained trials since the analysis" in ran.out


def test_a_resolved_study_with_tags_still_follows_its_plan(cli, tmp_path):
    assert cli("init", "replay", tmp_path).code == 0
    assert cli("run", tmp_path).code == 0
    trials, rows = read_trials(locate(tmp_path))
    (tmp_path / "resolved.toml").write_text(
        dump_study(with_paths(trials.study, ".", lambda _: "trails"))
    )
    trials_again, rows_again = read_trials(locate(tmp_path / "resolved.toml"))
    assert rows_again.protocol["unplanned"] == []
    assert rows_again.part.findings == rows.part.findings
    assert trials_again.frame.equals(trials.frame)


def test_recorded_replies_have_their_own_results_and_can_be_verified(cli, datasets, tmp_path):
    episodes = shutil.copytree(datasets / "escalation-pilot/episodes", tmp_path / "logs")
    assert cli("init", "replay", tmp_path / "study", "--episodes", episodes).code == 0
    assert cli("analyze", tmp_path / "study", "--recorded").code == 0
    assert matchlift.load(tmp_path / "study/results-recorded").manifest["n_items"] == 72
    assert cli("verify", tmp_path / "study").code == 0
    first = min(episodes.iterdir())
    episodes.chmod(0o700)
    first.unlink()
    assert f"{first.name} is missing" in cli("verify", tmp_path / "study").out
