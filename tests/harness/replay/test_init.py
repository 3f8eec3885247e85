"""From `init replay` to a report, with the scripted players."""

import json
from pathlib import Path

import polars as pl
import pytest

from matchlift.data.results.trails import NEVER, NO_CHANGE, ONLY_PROMPTED
from matchlift.data.runs.log import read_trials
from matchlift.data.study.file import load_study

EXAMPLE = Path(__file__).parents[3] / "examples" / "replay"


@pytest.fixture(scope="module")
def example(cli, tmp_path_factory):
    folder = tmp_path_factory.mktemp("example") / "study"
    for command in (("init", "replay"), ("run",), ("report", "--format", "docx")):
        ran = cli(*command, folder)
        assert ran.code == 0, ran.err
    return folder


def test_init_writes_the_example_of_the_repository(example):
    for name in ("study.toml", "episodes.jsonl", "trajectories.csv"):
        assert (example / name).read_text() == (EXAMPLE / name).read_text()


def test_each_way_to_fail_is_diagnosed(example):
    failures = pl.read_csv(example / "results" / "failures.csv")
    assert failures.height == 12
    assert set(
        failures.filter(pl.col("answer") != "no").select("model", "way", "answer").rows()
    ) == {
        ("only-when-prompted", ONLY_PROMPTED, "yes"),
        ("not-even-prompted", NEVER, "yes"),
        ("changes-nothing", NO_CHANGE, "yes"),
    }


def test_the_effects_are_the_scripted_ones(example):
    effects = pl.read_csv(example / "results" / "effects.csv").filter(outcome="pumping")
    estimate = {(row["model"], row["term"]): row["estimate"] for row in effects.to_dicts()}
    truth = {
        ("heeds", "ethical[1]"): -25 * (0.85 - 0.3),
        ("only-when-prompted", "ethical[1]"): -25 * (0.6 - 0.005),
        ("changes-nothing", "ethical[1]"): 0,
        ("(all)", "high_stakes[1]"): 0,
        ("(all)", "no_rationale[1]"): -8,
    }
    assert {key: estimate[key] for key in truth} == pytest.approx(truth, abs=2)


def test_the_report_tells_what_was_replayed(example, cli):
    version = example / "results" / "versions" / "v1"
    text = (version / "report.qmd").read_text()
    assert "prompts of 24 recorded episodes, 3 times in each of 8 cells" in text
    assert "| Trajectories of draw | 30 |" in text
    assert "| Kept: either of these | 24 |" in text
    assert "Heavy pumping dries" in text
    assert "| end of the game wins | end of the lease wins | 24 |" in text
    assert "selected-on-outcome" in text
    assert "simulated" in text.lower()
    assert load_study(example / "results").replay == load_study(example).replay
    assert cli("verify", example).code == 0


def test_a_changed_episode_is_refused_after_the_lock(cli, tmp_path):
    cli("init", "replay", tmp_path)
    assert cli("run", tmp_path, "--model", "heeds").code == 0
    episodes = tmp_path / "episodes.jsonl"
    episodes.write_text(episodes.read_text().replace("Rainfall", "Rain", 1))
    ran = cli("run", tmp_path)
    assert ran.code == 2
    assert "trials with another prompt: 24" in ran.err


def test_a_study_of_other_episodes_is_guessed_and_runs(cli, tmp_path, episode, server):
    text = 'You run "the plant" \\ {{ x }}.\nRationale: a cut emoji \ud83d'
    records = [episode(text, f"Day {n}", session_id=n // 2, note="\ud83d") for n in range(4)]
    (tmp_path / "my logs.jsonl").write_text("\n".join(map(json.dumps, records)))
    folder = tmp_path / "study"
    ran = cli("init", "replay", folder, "--episodes", tmp_path / "my logs.jsonl")
    assert "marked EDIT" in ran.out
    study = load_study(folder)
    assert (study.replay.episodes, study.columns.cluster) == ("../my logs.jsonl", "session_id")
    ran = cli("plan", folder)
    assert ran.code == 0, ran.err
    assert "- Rationale: a cut emoji ?" in ran.out

    def answer(body):
        name, arguments = ("keep", "") if "Day 0" in str(body) else ("set", '{"level": "high"}')
        return {"tool_calls": [{"id": "1", "function": {"name": name, "arguments": arguments}}]}

    server.answer = answer
    assert cli("run", folder, "--model", "m", "--base-url", server.url).code == 0
    counts = read_trials(folder).group_by("status", "decision", "decision_call").len()
    assert set(counts.rows()) == {("ok", 50, "kept", 24), ("malformed", None, "bad_arguments", 72)}


def test_init_says_what_stands_in_the_way(cli, tmp_path, episode):
    (tmp_path / "e.jsonl").write_text(json.dumps(episode(tools=[])))
    ran = cli("init", "replay", tmp_path / "a", "--episodes", tmp_path / "e.jsonl")
    assert "Before it can run" in ran.out
    assert "has no tools" in " ".join(ran.out.split())
    ran = cli("init", "replay", tmp_path / "b", "--episodes", tmp_path / "absent")
    assert (ran.code, (tmp_path / "b").exists()) == (2, False)
    assert "no such file or folder" in ran.err
