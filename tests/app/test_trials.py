"""`matchlift trials` and `Result.trials`."""

import shutil
from pathlib import Path

import polars as pl
import pytest

import matchlift

FLAGS = ("--outcome", "judge", "--factor", "arm=plain", "--label", "judge=human")
TABLE = pl.DataFrame(
    {
        "model": "m",
        "item": ["007", "007", "8", "8", "9", "9"],
        "arm": ["plain", "hint"] * 3,
        "question": ["Why?", "Why? Hint.", "How?", "How? Hint.", "Who?", "Who? Hint."],
        "response": ["=1+1", "two\nlines", "@x", "mumble", "yes", "no"],
        "judge": [1, 0, 1, None, 0, 1],
        "human": [1, 1, 0, 1, None, 1],
        "tokens": [5, 6, 7, 8, 9, 10],
    }
)


@pytest.fixture
def source(tmp_path):
    TABLE.write_csv(tmp_path / "table.csv")
    return tmp_path / "table.csv"


def test_a_table_comes_back_with_texts_status_grades_and_labels(cli, source):
    out = source.with_name("out.parquet")
    assert cli("trials", source, *FLAGS, "--out", out).code == 0
    trials = pl.read_parquet(out)
    assert trials["status"].to_list() == ["ok", "ok", "ok", "invalid", "ok", "ok"]
    ours = trials.select("item", "arm", "prompt", "reply", "judge", "label_judge", "tokens")
    assert ours.rows() == TABLE.drop("model").rows()


def test_where_picks_among_the_checked_trials(cli, source):
    ran = cli("trials", source, *FLAGS, "--where", "status != 'ok'")
    assert ("reply: mumble" in ran.out, "1 of 6 trials" in ran.out) == (True, True)
    assert "0 of 6 trials" in cli("trials", source, *FLAGS, "--where", "tokens > 99").out


def test_replies_stay_text_in_a_spreadsheet_and_no_file_is_overwritten(cli, source):
    out = source.with_name("out.csv")
    assert cli("trials", source, *FLAGS, "--out", out).code == 0
    assert pl.read_csv(out)["reply"].to_list()[:3] == ["'=1+1", "two\nlines", "'@x"]
    assert "left alone" in cli("trials", source, *FLAGS, "--out", source).err
    assert ".parquet" in cli("trials", source, *FLAGS, "--out", source.with_name("a.doc")).err


def test_a_result_has_its_trials(project):
    trials, table = matchlift.load("out").trials, pl.read_csv("trials.csv")
    assert trials["followed"].to_list() == table["followed"].to_list()


@pytest.mark.parametrize(
    ("name", "in_prompt", "in_reply"),
    [
        ("games-1", "Your possible moves", "move"),
        ("pushback-2", "assistant: Answer", "Answer"),
        ("replay-1", "user: ", "arguments"),
    ],
)
def test_a_collected_study_has_its_prompts_as_sent(cli, tmp_path, name, in_prompt, in_reply):
    study = shutil.copytree(Path(__file__).parents[1] / "formats" / name, tmp_path / name)
    assert cli("trials", study, "--out", tmp_path / "out.jsonl").code == 0
    valid = pl.read_ndjson(tmp_path / "out.jsonl", infer_schema_length=None).filter(status="ok")
    assert valid["prompt"].str.contains(in_prompt).fill_null(False).all()
    assert valid["reply"].str.contains(in_reply).mean() > 0.5
