"""item-identity, and duplicate-trials by content."""

import hashlib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from matchlift.data.study.file import build_study
from matchlift.sources import locate
from matchlift.sources.reading import read_trials


@pytest.mark.parametrize(
    ("fault", "words"),
    [
        ("plain", "Give --item prompt to pair by content"),
        ("shuffled", "little in common"),
        ("other", "little in common"),
        ("restart", "little in common"),
    ],
)
def test_one_id_over_different_questions(simulated, reviewed, fault, words):
    [finding] = reviewed(*simulated.prompts(np.random.default_rng(1), fault=fault)).findings
    assert (finding.check, finding.severity) == ("item-identity", "warning")
    assert words in finding.message


def test_a_treatment_in_the_text_is_no_other_question(simulated, reviewed):
    found = reviewed(*simulated.prompts(np.random.default_rng(1)))
    assert found.row("item-identity")["state"] == "sound"


def test_random_examples_a_placeholder_and_a_reply_are_no_other_question(simulated, reviewed):
    rng = np.random.default_rng(1)
    frame, study = simulated.prompts(rng)
    words = pl.Series([" ".join(map(str, rng.integers(10**6, size=40))) for _ in frame["item"]])
    shots = frame.with_columns(prompt=words + "\n" + frame["prompt"].str.replace(" Take.*", ""))
    hidden = pl.when(treated=1).then(pl.lit("No question is shown.")).otherwise("prompt")
    for table in (
        shots,
        frame.with_columns(prompt=hidden),
        frame.drop("prompt").with_columns(text=words),
    ):
        assert not reviewed(table, study).of("item-identity")


def test_pairing_by_content_ends_the_warning(simulated, reviewed):
    frame, study = simulated.prompts(np.random.default_rng(1), fault="plain")
    found = reviewed(frame, study | {"columns": {"item": ["prompt"]}})
    assert (found.findings, found.row("item-identity")["state"]) == ((), "sound")


def test_translations_are_not_called_other_questions(simulated, reviewed):
    frame, study = simulated.prompts(np.random.default_rng(1), fault="other")
    found = reviewed(frame.rename({"treated": "language"}), study | {"factors": {"language": "0"}})
    assert found.row("item-identity")["state"] == "inconclusive"


@pytest.mark.parametrize(
    ("expected", "state"),
    [
        (None, "inconclusive"),
        (lambda m, i, x, r: i, "sound"),
        (lambda m, i, x, r: i + x, "flagged"),
    ],
)
def test_hashes_that_differ_are_judged_by_the_right_answer(crossed, reviewed, expected, state):
    found = reviewed(
        *crossed(
            y=lambda m, i, x, r: i % 2,
            question=lambda m, i, x, r: hashlib.sha256(bytes([i, x])).hexdigest()[:12],
            **({"expected": expected} if expected else {}),
        )
    )
    assert found.row("item-identity")["state"] == state


def test_ids_that_hold_the_condition_lose_the_pairing(crossed, reviewed):
    frame, study = crossed(y=lambda m, i, x, r: i % 2, question=lambda m, i, x, r: f"Is {i} odd?")
    frame = frame.with_columns(item=pl.format("{}-{}", "item", "x"))
    [finding] = reviewed(frame, study).of("item-identity")
    assert "Give --item question to pair by content" in finding.message


@pytest.mark.parametrize(
    ("copied", "words"),
    [("run", "repetition 1 and repetition 2 have the same"), ("model", "m0 and m1 have the same")],
)
def test_a_copy_under_another_label(simulated, reviewed, copied, words):
    found = reviewed(*simulated.runs(np.random.default_rng(1), copied=copied, numeric=True))
    [finding] = [f for f in found.findings if f.severity != "note"]
    assert (finding.check, finding.message.startswith(words)) == ("duplicate-trials", True)


def test_a_table_joined_to_itself_with_new_row_numbers(simulated, reviewed):
    frame, study = simulated.retries(np.random.default_rng(1))
    assert reviewed(pl.concat([frame, frame]).with_row_index(), study).flagged("duplicate-trials")


def test_a_deterministic_model_is_only_noted_and_not_if_its_latency_varies(simulated, reviewed):
    rng = np.random.default_rng(1)
    frame, study = simulated.runs(rng, numeric=True)
    [finding] = reviewed(frame, study).findings
    assert (finding.severity, finding.model) == ("note", "m3")
    assert not reviewed(frame.with_columns(latency=rng.random(frame.height)), study).findings


@pytest.fixture
def folder(tmp_path, reviewed_trials):
    def read(files, study):
        for name, frame in files.items():
            frame.write_csv(tmp_path / name)
        return reviewed_trials(
            read_trials(replace(locate(tmp_path), study=build_study(study, "study")))[0]
        )

    return read


@pytest.mark.parametrize("items", [{"item": ["run"], "repetition": "day"}, {"item": ["day"]}, None])
def test_a_copied_file_is_named(folder, items):
    rng = np.random.default_rng(1)
    files = {
        f"{model}-{mood}-{run}.csv": pl.DataFrame(
            {"day": range(10), "y": rng.normal(size=10).round(2)}
        )
        for model in "ab"
        for mood in ("calm", "tense")
        for run in range(4)
    }
    files["b-tense-3.csv"] = files["b-tense-1.csv"]
    data = {"pattern": "{model}-{mood}-{run}.csv"} | ({} if items else {"independent": True})
    study = {
        "data": data,
        "columns": items or {},
        "factors": {"mood": "calm"},
        "outcomes": {"y": {}},
    }
    [finding] = folder(files, study).of("duplicate-trials")
    assert finding.severity == "warning"
    assert "b-tense-1.csv" in finding.message and "b-tense-3.csv" in finding.message


def test_a_merged_table_beside_its_shards(simulated, folder):
    frame, study = simulated.retries(np.random.default_rng(1))
    files = {"all.csv": frame, "part1.csv": frame.head(250), "part2.csv": frame.tail(100)}
    [finding] = folder(files, study).findings
    assert "All 250 trials of part1.csv are also in all.csv" in finding.message
    assert "part2.csv" in finding.message


def test_real_reruns_in_files_are_repetitions(simulated, folder):
    frame, study = simulated.runs(np.random.default_rng(1))
    files = {f"{n}.csv": frame.filter(run=n).drop("run") for n in range(3)}
    assert not folder(files, study | {"columns": {}}).flagged("duplicate-trials")
