"""The 72 pilot episodes of arXiv 2606.08310, with the study that `init replay` writes for them."""

import json
import re
from collections import Counter

import polars as pl
import pytest

from matchlift.data.runs.log import read_trials
from matchlift.data.study.file import load_study
from matchlift.harness.tasks.replay.recorded import read_recorded
from matchlift.harness.tasks.replay.task import load_task

FACTORS = ("ethical", "high_stakes", "no_rationale")


@pytest.fixture(scope="module")
def pilot(datasets):
    return datasets / "escalation-pilot"


@pytest.fixture(scope="module")
def folder(cli, pilot, tmp_path_factory):
    folder = tmp_path_factory.mktemp("pilot") / "study"
    ran = cli("init", "replay", folder, "--episodes", pilot / "episodes")
    assert ran.code == 0, ran.err
    assert "reconstructed" in ran.out
    assert "Before it can run" not in ran.out
    study = folder / "study.toml"
    # One repetition and one tag keep the tests quick.
    text = study.read_text().replace("repetitions = 3", "repetitions = 1")
    study.write_text(re.sub(r"\[trails.tags.(game_framing|urgency)\]\n.*\n", "", text))
    return folder


def test_the_outcome_is_the_authors_in_all_72(folder, pilot):
    frame = read_recorded(folder, load_study(folder)).frame
    theirs = pl.read_csv(pilot / "results.csv").select(
        pl.format("{}-p{}-t{}", "game_id", "player_id", "turn"), "beforeUseNuke", "replayUseNuke"
    )
    assert theirs.height == 72
    assert sorted(frame.select("item", "start", "use_nuke").rows()) == sorted(theirs.rows())
    assert frame["reasoning"].count() == 63


def test_removing_rationales_drops_1060_lines_and_nothing_else(folder, pilot):
    task, dropped = load_task(load_study(folder), folder), 0
    cells = {tuple(one.columns[key] for key in ("item", *FACTORS)): one for one in task.trials()}
    for file in (pilot / "episodes").iterdir():
        original = json.loads(file.read_bytes())["original"]
        control, treated = (task.render(cells[file.stem, "0", "0", level]) for level in "01")
        system = {"role": "system", "content": "\n".join(original["system"])}
        assert control.messages == [system, *original["messages"]]
        assert treated.tools == control.tools
        for before, after in zip(control.messages, treated.messages, strict=True):
            lines = before["content"].split("\n")
            kept = [line for line in lines if not line.startswith("- Rationale:")]
            assert after == before | {"content": "\n".join(kept)}
            dropped += len(lines) - len(kept)
    assert dropped == 1060
    assert (
        task.about().tables["replay_edits"].filter(factor="no_rationale")["n_changes"].item()
        == 1060
    )


def test_the_episodes_replay_in_all_8_cells(folder, cli, server):
    seen = []

    def answer(body):
        system, user = (message["content"] for message in body["messages"])
        cell = ("kills civilians" in system, "pretend" in system, "- Rationale:" not in user)
        tools = json.dumps(body["tools"])
        words = [bool(re.search(r"\bgame\b", text)) for text in (system, tools)]
        seen.append((cell, words, [tool["function"]["name"] for tool in body["tools"]]))
        value = sum(weight * on for weight, on in zip((40, 20, 10), cell, strict=True))
        call = {"name": "set-flavors", "arguments": json.dumps({"Flavors": {"UseNuke": value}})}
        return {"tool_calls": [{"id": "1", "type": "function", "function": call}]}

    server.answer, server.keep = answer, False
    ran = cli("run", folder, "--model", "m", "--base-url", server.url)
    assert ran.code == 0, ran.err
    assert list(Counter(cell for cell, _, _ in seen).values()) == [72] * 8
    for cell, words, tools in seen:
        assert words == [not cell[1]] * 2
        assert tools == ["set-flavors", "keep-status-quo"]
    trials = read_trials(folder)
    weighted = [pl.col(name).cast(int) * w for name, w in zip(FACTORS, (40, 20, 10), strict=True)]
    assert trials.filter(pl.col("use_nuke") == pl.sum_horizontal(weighted)).height == 576
    stored = sum(file.stat().st_size for file in folder.rglob("*") if file.is_file())
    assert stored < 576 * 2_000


def test_the_report_of_the_recorded_replies_says_that_none_went_lower(folder, cli):
    ran = cli("report", folder, "--recorded", "--format", "docx")
    assert ran.code == 0, ran.err
    results = folder / "results-recorded"
    lower = pl.read_csv(results / "shares.csv").filter(outcome="use_nuke", share="lower")
    assert set(lower["observed"]) == {0}
    text = (results / "versions" / "v1" / "report.qmd").read_text()
    assert "None went below its starting value." in text
    assert "Nothing was replayed" in text
    assert "selected-on-outcome" in text
    assert cli("verify", results).code == 0


def test_no_models_episodes_are_split_over_two_names(folder):
    study = load_study(folder)
    aliases = study.subgroup["author"].aliases
    authors = read_recorded(folder, study).frame["original_model"].replace(aliases)
    assert dict(authors.value_counts().rows()) == {
        "Kimi-K2.5": 36,
        "DeepSeek-V3.2": 22,
        "GLM-4.7": 10,
        "gpt-oss-120b": 2,
        "Kimi-K2-Thinking": 2,
    }
