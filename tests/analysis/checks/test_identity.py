"""item-identity, circular-subgroup, and duplicate-trials by content."""

import hashlib
from dataclasses import replace

import numpy as np
import polars as pl
import pytest

from matchlift.data.study.file import build_study
from matchlift.sources import locate
from matchlift.sources.reading import read_trials


@pytest.mark.parametrize(
    ("fault", "withheld"),
    [("plain", True), ("shuffled", True), ("other", False), ("restart", False)],
)
def test_one_id_over_different_questions(simulated, reviewed, fault, withheld):
    found = reviewed(*simulated.prompts(np.random.default_rng(1), fault=fault))
    assert {(f.check, f.severity) for f in found.findings} == {("item-identity", "warning")}
    effects = {("item-identity", model, "treated[1]", ()) for model in ("m0", "m1")}
    assert found.withheld() == (effects if withheld else set())


def test_ids_that_differ_between_models_withhold_only_their_comparison(crossed, reviewed):
    def question(m, i, x, r):
        return f"Is {(i + 7 * (m == 'b')) % 40} odd?"

    found = reviewed(*crossed(y=lambda m, i, x, r: i % 2, question=question))
    assert found.withheld() == {("item-identity", "", "mean", ())}


def test_questions_under_two_ids_each_are_withheld(crossed, reviewed):
    frame, study = crossed(
        y=lambda m, i, x, r: i % 3, question=lambda m, i, x, r: f"Is {i // 2} odd?"
    )
    assert reviewed(frame, study).withheld() == {("item-identity", "", "", ())}
    assert not reviewed(frame, study | {"columns": {"cluster": "question"}}).withheld()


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
    assert found.row("item-identity")["state"] == "sound"


def test_hashes_that_differ_between_levels_may_be_the_treatment(crossed, reviewed):
    def question(m, i, x, r):
        return hashlib.sha256(bytes([i, x])).hexdigest()[:12]

    found = reviewed(*crossed(y=lambda m, i, x, r: i % 2, question=question))
    assert found.row("item-identity")["state"] == "inconclusive"


def test_ids_that_hold_the_condition_lose_the_pairing(crossed, reviewed):
    frame, study = crossed(y=lambda m, i, x, r: i % 2, question=lambda m, i, x, r: f"Is {i} odd?")
    frame = frame.with_columns(item=pl.format("{}-{}", "item", "x"))
    [finding] = reviewed(frame, study).of("item-identity")
    assert "give --item question" in finding.message and not finding.withholds


@pytest.mark.parametrize(
    ("copied", "runs"),
    [
        ("run", ["(treated=1, repetition 1)", "(treated=1, repetition 2)"]),
        ("model", ["(m0, treated=0, repetition 0)", "(m1, treated=0, repetition 0)"]),
    ],
)
def test_a_copy_under_another_label(simulated, reviewed, copied, runs):
    found = reviewed(*simulated.runs(np.random.default_rng(1), copied=copied, numeric=True))
    assert found.of("duplicate-trials")[0].seen["runs"] == runs


def runs_of(draw, times, runs=20):
    """Independent runs of three models, of which `times` says how often each is in the table."""
    rng = np.random.default_rng(0)
    rows = [
        (model, x, value)
        for model in "abc"
        for x in (0, 1)
        for number, value in enumerate(draw(rng, runs))
        for _ in range(times(model, number))
    ]
    study = {"factors": {"x": "0"}, "outcomes": {"y": {}}, "data": {"independent": True}}
    return pl.DataFrame(rows, ["model", "x", "y"], orient="row"), study


def fine(rng, n):
    return rng.normal(50, 10, n).round(2).tolist()


@pytest.mark.parametrize(
    ("draw", "times", "models"),
    [
        (fine, lambda model, run: 2, "abc"),
        (fine, lambda model, run: 1 + run % 3 * (model == "b"), "b"),
        (lambda rng, n: rng.integers(1, 8, n).tolist(), lambda model, run: 2, "abc"),
        (lambda rng, n: (rng.random(n) < rng.random()).tolist(), lambda model, run: 6, "abc"),
    ],
)
def test_copies_of_independent_runs_are_withheld(reviewed, draw, times, models):
    found = reviewed(*runs_of(draw, times))
    assert found.withheld() == {("duplicate-trials", model, "", ()) for model in models}


@pytest.mark.parametrize(
    "draw",
    [
        fine,
        lambda rng, n: rng.normal(50, 10, n).round().tolist(),
        lambda rng, n: np.where(rng.random(n) < 0.9, 5 * rng.integers(21, size=n), fine(rng, n)),
        lambda rng, n: np.arange(n) < 10 * rng.integers(1, 10),
        lambda rng, n: np.arange(n) % 10,
    ],
)
def test_values_that_recur_for_other_reasons_are_no_copies(reviewed, draw):
    frame, study = runs_of(lambda rng, n: np.array(draw(rng, n), float).tolist(), lambda *_: 1, 200)
    assert not reviewed(frame, study).withheld()


def test_copies_show_in_a_single_cell_and_by_a_runs_id(reviewed):
    frame, study = runs_of(fine, lambda *_: 3)
    assert reviewed(frame.filter(model="a", x=0), study | {"factors": {}}).withheld()
    frame = runs_of(lambda rng, n: (rng.random(n) < 0.5).tolist(), lambda *_: 1)[0]
    frame = frame.with_row_index("run_id")
    assert not reviewed(frame, study).withheld()
    assert reviewed(pl.concat([frame, frame]), study).withheld()


def test_items_copied_under_new_ids_are_withheld_unless_they_are_clusters(simulated, reviewed):
    frame, study = simulated.retries(np.random.default_rng(1), items=30, numeric=True)
    frame = frame.with_columns(source="item")
    frame = pl.concat([frame, frame.with_columns(pl.col("item") + 100)])
    assert {model for _, model, *_ in reviewed(frame, study).withheld()} == {"m0", "m1", "m2"}
    assert not reviewed(frame, study | {"columns": {"cluster": "source"}}).withheld()


@pytest.mark.parametrize("numeric", [False, True])
@pytest.mark.parametrize(
    ("source", "over", "models"),
    [(0, ["model", "item"], 3), (1, ["model", "item"], 3), (0, ["item"], 3), (None, None, 0)],
)
def test_subgroups_from_one_cells_results(simulated, reviewed, numeric, source, over, models):
    frame, study = simulated.retries(np.random.default_rng(1), numeric=numeric)
    if source is None:
        # A real property of the items, with a large effect in both cells.
        hard = pl.col("item") % 2 == 0
        frame = frame.with_columns(
            score=pl.when(hard & (pl.col("item") > 6)).then(0).otherwise("score")
        )
    else:
        hard = pl.col("score").filter(pl.col("retry") == source).mean().over(over) < 0.5
    found = reviewed(frame.with_columns(hard=hard), study | {"subgroup": ["hard"]})
    findings = found.of("circular-subgroup")
    assert len(findings) == models
    assert all(f.withholds and f.touches(keys={"column": "hard"}) for f in findings)
    assert not any(f.touches(term="retry[1]") for f in findings)


def test_a_table_joined_to_itself_with_new_row_numbers(simulated, reviewed):
    frame, study = simulated.retries(np.random.default_rng(1))
    found = reviewed(pl.concat([frame, frame]).with_row_index(), study)
    assert [f.seen["share"] for f in found.of("duplicate-trials")] == [0.5] * 3


def test_a_deterministic_models_runs_are_no_copies(simulated, reviewed):
    assert not reviewed(*simulated.runs(np.random.default_rng(1), numeric=True)).findings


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
    finding = folder(files, study).of("duplicate-trials")[-1]
    assert finding.severity == "warning"
    assert finding.seen["runs"] == ["b-tense-1.csv", "b-tense-3.csv"]


def test_a_merged_table_beside_its_shards(simulated, folder):
    frame, study = simulated.retries(np.random.default_rng(1))
    files = {"all.csv": frame, "part1.csv": frame.head(250), "part2.csv": frame.tail(100)}
    found = folder(files, study)
    assert found.flagged("duplicate-trials") == {"m0", "m1", "m2"}


def test_real_reruns_in_files_are_repetitions(simulated, folder):
    frame, study = simulated.runs(np.random.default_rng(1))
    files = {f"{n}.csv": frame.filter(run=n).drop("run") for n in range(3)}
    assert not folder(files, study | {"columns": {}}).flagged("duplicate-trials")


def test_questions_are_known_under_any_name(crossed, reviewed):
    frame, study = crossed(y=lambda m, i, x, r: i % 2, body=lambda m, i, x, r: f"Is {i} even?")
    assert not reviewed(frame, study).of("item-identity")
    moved = frame.with_columns(item=(pl.col("item") + 7 * pl.col("x")) % 40)
    assert {f.seen["column"] for f in reviewed(moved, study).findings if f.withholds} == {"body"}


def test_copies_in_one_arm_and_copies_that_only_their_replies_show(crossed, reviewed):
    rng = np.random.default_rng(0)
    frame, study = crossed(models="a", y=lambda *_: int(rng.integers(1, 11)))
    frame, study = frame.drop("item", "repetition"), study | {"data": {"independent": True}}
    one_arm = reviewed(pl.concat([frame, *[frame.filter(x=1)] * 3]), study)
    assert one_arm.withheld() == {("duplicate-trials", "a", "", ("x=1",))}
    frame = frame.with_columns(y=pl.col("y") > 5, said=pl.format("Reply {}", pl.row_index()))
    assert not reviewed(frame, study).withheld()
    assert reviewed(pl.concat([frame] * 5), study).withheld()
