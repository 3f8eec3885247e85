import json
import math
import os
import shlex
import subprocess
import sys
import zipfile
from copy import deepcopy
from itertools import product
from pathlib import Path

import polars as pl
import pytest

from matchlift.data.errors import InputError
from matchlift.data.readers import read_table
from matchlift.data.study.file import build_study

STAMP = "2026-01-02T03-04-05.678"


def save(path, document, lines=False):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text("\n".join(map(json.dumps, document)) if lines else json.dumps(document))
    return path


def inspect_log(task="t", values=("C", "I"), status="success", **spec):
    samples = [
        {"id": i, "epoch": 1, "scores": {"s": {"value": value}}, "metadata": {"model": "x"}}
        for i, value in enumerate(values)
    ]
    spec = {"task": task, "model": "m"} | spec
    return {"version": 2, "status": status, "eval": spec, "samples": samples}


@pytest.fixture(scope="module")
def real_inspect(tmp_path_factory):
    folder = tmp_path_factory.mktemp("inspect")
    homes = {name: str(folder / "home") for name in ("HOME", "XDG_DATA_HOME", "XDG_CACHE_HOME")}
    script = Path(__file__).with_name("write_inspect_logs.py")
    subprocess.run([sys.executable, script, folder], check=True, cwd=folder, env=os.environ | homes)
    return folder


@pytest.mark.parametrize("source", ["eval", "log.json"])
def test_a_log_that_inspect_writes_today(prepared, real_inspect, source):
    stated = json.loads((real_inspect / "stated.json").read_text())
    trials = prepared(real_inspect / source, factors={"condition": "plain"}, columns={"item": "q"})
    keys = trials.table["sample_id"] + "/" + trials.frame["repetition"]
    assert dict(zip(keys, trials.frame["outcome:match"], strict=True)) == stated["scores"]
    assert trials.frame["outcome:match"].mean() == pytest.approx(stated["accuracy"])
    assert trials.frame.filter("invalid:match")["status"].to_list() == ["error", "error"]
    assert trials.frame["item"].n_unique() == 4
    assert trials.table["reasoning"][0] == "thinking of 0 hinted"


def test_that_log_is_compressed_with_zstandard(real_inspect):
    with zipfile.ZipFile(next((real_inspect / "eval").glob("*.eval"))) as archive:
        assert {member.compress_type for member in archive.infolist()} == {93}


def test_published_inspect_logs_agree_with_their_own_scores(datasets):
    folder = datasets / "eval-logs/inspect"
    paths = [*folder.glob("*.eval"), *folder.glob("*.json")]
    assert len(paths) == 6
    for path in paths:
        if path.suffix == ".eval":
            with zipfile.ZipFile(path) as archive:
                log = json.loads(archive.read("header.json"))
                log["samples"] = json.loads(archive.read("summaries.json"))
        else:
            log = json.loads(path.read_text())
        table = read_table(path)
        [name] = table.study.outcomes
        stated = {
            str(s["id"]): float(s["scores"][name]["value"] == "C") if s.get("scores") else None
            for s in log["samples"]
        }
        assert dict(table.frame.select("item", name).rows()) == stated
        assert set(table.frame["model"]) == {log["eval"]["model"]}
        if log["status"] == "success":
            accuracy = log["results"]["scores"][0]["metrics"]["accuracy"]["value"]
            assert table.frame[name].mean() == pytest.approx(accuracy)
        else:
            assert "did not finish" in table.findings[0].message


def test_inspect_grades_and_metadata(tmp_path):
    values = ["C", "P", "I", "N", "yes", True, "0.25", float("nan")]
    frame = read_table(save(tmp_path / "a.json", inspect_log(values=values))).frame
    assert frame["s"].to_list() == [1, 0.5, 0, 0, 1, 1, 0.25, None]
    assert frame.select("model", "metadata.model").row(0) == ("m", "x")
    table = read_table(save(tmp_path / "b.json", inspect_log(values=[{"a": "C", "b": 3}])))
    assert list(table.study.outcomes) == ["s.a", "s.b"]


def test_an_unfinished_archive_with_samples_in_parts(tmp_path):
    log = inspect_log()
    with zipfile.ZipFile(tmp_path / "a.eval", "w") as archive:
        archive.writestr("_journal/start.json", json.dumps({"version": 2, "eval": log["eval"]}))
        archive.writestr("samples/0_epoch_1.json", json.dumps(log["samples"][0]))
        archive.writestr("samples/1_epoch_1/sample.json", json.dumps(log["samples"][1]))
        archive.writestr("samples/1_epoch_1/metadata.json", '{"level": "hard"}')
        archive.writestr("samples/1_epoch_1/events/0.json", "[]")
    table = read_table(tmp_path / "a.eval")
    assert table.frame.select("s", "level").rows() == [(1, None), (0, "hard")]
    assert "did not finish" in table.findings[0].message


def test_tasks_share_items_only_when_the_task_is_the_condition(prepared, tmp_path):
    for task in ("plain", "hinted"):
        save(tmp_path / f"{task}.json", inspect_log(task))
    save(tmp_path / "logs.json", {"plain.json": {"status": "success"}})
    assert prepared(tmp_path).frame["item"].n_unique() == 4
    assert prepared(tmp_path, factors={"task": "plain"}).frame["item"].n_unique() == 2


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"version": 3}, "Inspect log of format 3"),
        ({"samples": None}, "has no samples"),
        ({"samples": [{"epoch": 1}]}, "it lacks 'id'"),
    ],
)
def test_a_bad_inspect_log_is_explained(refusal, tmp_path, change, message):
    assert message in refusal(save(tmp_path / "a.json", inspect_log() | change))


def test_published_lm_eval_samples(datasets):
    folder = datasets / "eval-logs/lm_eval"
    [samples], [results] = folder.glob("samples_*"), folder.glob("results_*")
    lines = [json.loads(line) for line in samples.read_text().splitlines()]
    totals = json.loads(results.read_text())
    for source in (folder, samples, results):
        table = read_table(source)
        stated = [(str(line["doc_id"]), line["exact_match"]) for line in lines]
        assert table.frame.select("item", "exact_match").rows() == stated
        assert set(table.frame["model"]) == {totals["model_name"]}
        assert {i.name for i in table.inputs} == {samples.name, results.name}
    total = totals["results"]["math_perturbed_full"]["exact_match,none"]
    assert table.frame["exact_match"].mean() == total
    assert table.frame["level"][0] == lines[0]["doc"]["level"]


def test_lm_eval_filters_are_outcomes_and_not_repetitions(tmp_path):
    lines = [
        {"doc_id": i, "doc": {}, "filtered_resps": ["x"], "filter": name, "metrics": ["em", "bleu"]}
        | {"em": scores[i], "bleu": ["a", "b"]}
        for name, scores in (("strict", [0, 1]), ("flexible", [1, 1]))
        for i in range(2)
    ]
    table = read_table(save(tmp_path / f"org__m/samples_gsm_8k_{STAMP}.jsonl", lines, lines=True))
    assert list(table.study.outcomes) == ["em.strict", "em.flexible"]
    assert table.frame.select("model", "task", "em.strict", "em.flexible").rows() == [
        ("org/m", "gsm_8k", 0, 1),
        ("org/m", "gsm_8k", 1, 1),
    ]


def test_published_promptfoo_results(prepared, datasets):
    path = datasets / "eval-logs/promptfoo/promptfoo-results.json"
    log = json.loads(path.read_text())["results"]
    trials = prepared(path)
    stated = {result["vars"]["question"]: result["score"] for result in log["results"]}
    assert (
        dict(zip(trials.table["question"], trials.frame["outcome:success"], strict=True)) == stated
    )
    assert trials.frame["outcome:success"].sum() == log["stats"]["successes"]
    assert trials.frame["invalid:success"].sum() == log["stats"]["errors"]


@pytest.mark.parametrize("lines", [False, True])
def test_promptfoo_repeats_errors_and_twin_providers(prepared, tmp_path, lines):
    results = [
        {"provider": {"id": "p"}, "prompt": {"label": "short"}, "vars": {"q": test // 2}}
        | {"promptIdx": column, "testIdx": test, "failureReason": reason}
        | {"success": not reason, "score": int(not reason), "error": "why" if reason else None}
        for column in range(2)
        for test, reason in enumerate([0, 1, 2, 0])
    ]
    path = save(
        tmp_path / "out.jsonl", results if lines else {"results": {"results": results}}, lines
    )
    frame = prepared(path).frame
    assert frame["outcome:success"].to_list() == [1, 0, None, 1] * 2
    assert frame["repetition"].to_list() == ["1", "2"] * 4
    assert (frame["item"].n_unique(), set(frame["model"])) == (
        2,
        {"p (listing=1)", "p (listing=2)"},
    )


def test_a_published_kaggle_run(prepared, datasets):
    [path] = (datasets / "eval-logs/kaggle_benchmarks").glob("*.run.json")
    results = [run["results"][0] for run in json.loads(path.read_text())["subruns"]]
    stated = {r["dictResult"]["item_id"]: r["dictResult"] for r in results if "dictResult" in r}
    trials = prepared(path)
    for name in ("is_correct", "brier_score"):
        scored = trials.frame.filter(~trials.frame[f"invalid:{name}"])
        found = dict(scored.select("item", f"outcome:{name}").rows())
        assert found == {item: result[name] for item, result in stated.items()}
    # A run that returned nothing is stored as a pass, and must not count as a right answer.
    assert trials.frame["invalid:is_correct"].sum() == len(results) - len(stated) == 73


def test_kaggle_zeros_errors_and_runs_saved_twice(prepared, tmp_path):
    def run(number, state, result):
        return {
            "taskVersion": {"name": "t"},
            "modelVersion": {"slug": "m"},
            "state": f"BENCHMARK_TASK_RUN_STATE_{state}",
            "pyRunId": f"t-Run #{number}",
            "startTime": "2026-01-01T00:00:00Z",
            "results": [result],
        }

    inner = [
        run(10, "ERRORED", {"booleanResult": False}),
        run(2, "COMPLETED", {"numericResult": {"value": 0.5}}),
        run(1, "COMPLETED", {"numericResult": {}}),
    ]
    save(
        tmp_path / "a.run.json",
        run(0, "COMPLETED", {"numericResult": {"value": 9}}) | {"subruns": inner},
    )
    save(tmp_path / "t-run_param_id_1_m.run.json", inner[1])
    frame = prepared(tmp_path).frame
    assert frame.select("outcome:score", "status").rows() == [
        (0, "ok"),
        (0.5, "ok"),
        (None, "error"),
    ]


def test_logs_with_different_scorers_say_why_trials_are_invalid(datasets):
    findings = read_table(datasets / "eval-logs/inspect").findings
    assert any(
        "Only some of the logs have the scores choice and match" in f.message for f in findings
    )


def messages(table):
    return " ".join(finding.message for finding in table.findings)


def with_accuracy(log, value, **result):
    score = {"name": "s", "scorer": "s", "metrics": {"accuracy": {"value": value}}} | result
    return log | {"results": {"scores": [score]}}


def test_inspect_limits_keep_the_logged_score_and_say_why_the_reply_ended(prepared, tmp_path):
    log = inspect_log(values="IIIIC")
    log["samples"][0]["output"] = {"choices": [{"stop_reason": "max_tokens"}]}
    log["samples"][1]["limit"] = {"type": "token", "limit": 100}
    log["samples"][2]["limit"] = {"type": "time", "limit": 5}
    log["samples"][3]["scores"]["s"]["reason"] = "invalid_response_format"
    frame = prepared(save(tmp_path / "a.json", log)).frame
    assert frame["outcome:s"].to_list() == [0, 0, 0, 0, 1]
    assert frame["finish_reason"].to_list() == [
        "max_tokens",
        "token_limit",
        "time_limit",
        None,
        None,
    ]
    assert frame["error"].to_list() == [None, None, "time_limit", "invalid_response_format", None]


@pytest.mark.parametrize(
    "mark", [{"reason": "grader_failed"}, {"explanation": "Grade not found in model output: hm"}]
)
def test_a_graders_failure_is_no_wrong_answer_and_the_difference_is_told(tmp_path, mark):
    log = with_accuracy(inspect_log(values="CCII"), 0.5)
    assert not read_table(save(tmp_path / "a.json", log)).findings
    log["samples"][3]["scores"]["s"] |= mark
    table = read_table(save(tmp_path / "a.json", log))
    assert table.frame.select("s", "status").row(3) == (None, "grader_error")
    assert "states 0.5 for s, and its items give 0.667. The grader failed" in messages(table)


def test_another_reducer_than_the_mean_is_told(tmp_path):
    log = with_accuracy(inspect_log(values="CI"), 1.0, reducer="max")
    assert "reduces epochs by max" in messages(read_table(save(tmp_path / "a.json", log)))


def test_a_merged_log_beside_its_shards_counts_once_and_a_rerun_counts_on(tmp_path):
    def log(name, run, numbers):
        whole = inspect_log(values="CIIC", task_id=name)
        samples = [whole["samples"][i] | {"uuid": f"{run}{i}"} for i in numbers]
        save(tmp_path / f"{name}.json", whole | {"samples": samples})

    log("all", "a", range(4))
    log("all.shards/0/x", "a", [0, 1])
    log("all.shards/1/x", "a", [2, 3])
    table = read_table(tmp_path)
    assert table.frame["s"].to_list() == [1, 0, 0, 1]
    assert "4 trials in" in messages(table)
    log("again", "b", range(4))
    trials = read_table(tmp_path).frame.select("item", "repetition").rows()
    assert sorted(trials) == [(item, n) for item in "0123" for n in (1, 2)]


def test_the_question_is_known_by_its_content_whatever_its_id(tmp_path):
    for name, order in (("a", "xy"), ("b", "yx")):
        log = inspect_log()
        for sample, text in zip(log["samples"], order, strict=True):
            asked = [{"role": "system", "content": name}, {"role": "user", "content": text}]
            sample |= {"input": asked if name == "a" else text, "choices": list(order)}
        save(tmp_path / f"{name}.json", log)
    table = read_table(tmp_path)
    first, second, *rest = table.frame["question"]
    assert first != second
    assert rest == [second, first]
    assert table.added == {"question", "file", "sample_id", "prompt_text"}
    assert table.frame["prompt_text"].to_list() == [
        "system: a\n\nuser: x",
        "system: a\n\nuser: y",
        "y",
        "x",
    ]


def lm_eval_run(folder, day, model, scores, results="results", **recorded):
    stamp = f"2026-03-0{day}T01-02-03.456"
    lines = [
        {"doc_id": i, "doc": {"q": i}, "filtered_resps": ["x" if score else "[invalid]"]}
        | {"metrics": ["em"], "em": score}
        for i, score in enumerate(scores)
    ]
    save(folder / f"samples_quiz_{stamp}.jsonl", lines, lines=True)
    totals = {"results": {"quiz": {"em,none": sum(scores) / len(scores)}}, "model_name": model}
    return save(
        folder / f"{results}_{stamp}.json", totals | {"configs": {}, "versions": {}} | recorded
    )


def test_lm_eval_models_stay_apart_when_the_output_path_is_a_file(tmp_path):
    named = lm_eval_run(tmp_path, 1, "big", [1, 1], results="first")
    lm_eval_run(tmp_path, 2, "small", [0, 1], results="second")
    table = read_table(tmp_path)
    assert table.frame.select("model", "em").rows() == [
        ("big", 1), ("big", 1), ("small", 0), ("small", 1)
    ]  # fmt: skip
    assert table.frame["error"][2] == "no answer found in the reply"
    assert not table.findings
    assert set(read_table(named).frame["model"]) == {"big"}


def test_lm_eval_reruns_are_repetitions_and_a_copy_is_not(tmp_path):
    for folder, day in (("a", 1), ("a", 2), ("backup", 2)):
        lm_eval_run(tmp_path / folder, day, "m", [1, 0])
    assert read_table(tmp_path).frame["repetition"].to_list() == [1, 1, 2, 2]


@pytest.mark.parametrize(
    "component",
    [
        {"reason": "overloaded", "metadata": {"graderError": True}},
        {"reason": "API error: 429", "assertion": {"type": "llm-rubric"}},
    ],
)
def test_promptfoo_grader_errors_and_token_limits(prepared, tmp_path, component):
    results = [
        {"provider": {"id": "p"}, "prompt": {"label": "a"}, "vars": {"q": i}, "testIdx": i}
        | {"success": i == 0, "score": int(i == 0), "failureReason": int(i > 0)}
        for i in range(3)
    ]
    results[1]["response"] = {"output": "It is", "finishReason": "length"}
    results[2]["gradingResult"] = {"pass": False, "componentResults": [component]}
    path = save(tmp_path / "out.json", {"results": {"results": results}})
    assert prepared(path).frame.select("outcome:success", "status", "finish_reason").rows() == [
        (1, "ok", None),
        (0, "ok", "length"),
        (None, "grader_error", None),
    ]
    assert "states 0.333 for success, and its items give 0.5" in messages(read_table(path))


def kaggle_run(number, passed, session=1, whole=True):
    run = {
        "taskVersion": {"name": "t"},
        "modelVersion": {"slug": "org/m-1.5"},
        "state": "BENCHMARK_TASK_RUN_STATE_COMPLETED",
        "pyRunId": f"t-Run #{number}",
        "results": [{"booleanResult": passed}],
    }
    asked = {"role": "CONTENT_ROLE_USER", "parts": [{"text": f"question {number}"}]}
    transcript = {"conversations": [{"requests": [{"contents": [asked]}]}]}
    return run | (transcript | {"startTime": f"day {session}"} if whole else {})


KAGGLE = {"2020_a": True, "2020_b": False, "x": True}


@pytest.mark.parametrize(
    ("inner", "trials"),
    [
        ([kaggle_run(i, passed) for i, passed in enumerate(KAGGLE.values())], 3),
        ([kaggle_run(i, passed, whole=False) for i, passed in enumerate(KAGGLE.values())], 3),
        ([kaggle_run(i + 7, passed, whole=False) for i, passed in enumerate(KAGGLE.values())], 3),
        ([kaggle_run(i, True, session=2) for i in range(3)], 6),
    ],
    ids=["outer", "merged", "cached", "rerun"],
)
def test_kaggle_runs_count_once_under_their_own_ids(tmp_path, inner, trials):
    for i, (row, passed) in enumerate(KAGGLE.items()):
        save(tmp_path / f"t-run_param_id_{row}_org_m-1.5.run.json", kaggle_run(i, passed))
    save(tmp_path / "all.run.json", kaggle_run(99, True, whole=False) | {"subruns": inner})
    frame = read_table(tmp_path).frame
    assert set(frame["item"]) == set(KAGGLE)
    assert frame.height == frame.n_unique(["item", "repetition"]) == trials


def test_promptfoo_replies_from_the_cache_are_no_repetitions(tmp_path):
    for name, cached in (("a", True), ("b", False), ("c", False)):
        results = [
            {"provider": {"id": "p"}, "prompt": {"label": "a"}, "vars": {"q": i}, "success": True}
            | {"score": "0.5", "response": {"output": "yes", "cached": cached}}
            for i in range(2)
        ]
        save(tmp_path / f"{name}.jsonl", results, lines=True)
    frame = read_table(tmp_path).frame
    assert frame.select("file", "repetition", "score").unique(maintain_order=True).rows() == [
        ("b.jsonl", 1, 0.5),
        ("c.jsonl", 2, 0.5),
    ]


def test_lm_eval_runs_with_no_results_files_are_not_one_model_in_silence(tmp_path):
    for day in (1, 2):
        lm_eval_run(tmp_path, day, "m", [1, 0]).unlink()
    assert {finding.severity for finding in read_table(tmp_path).findings} == {"warning"}


def read(source, **settings):
    return read_table(source, build_study(settings))


def means(table, score, by="model"):
    return dict(table.frame.group_by(by).agg(pl.col(score).mean()).rows())


def assert_kept_apart(folder, score, setting):
    """Two runs at 0.25 and 0.75 are two models, and the flag that is offered compares them."""
    table = read(folder)
    assert sorted(means(table, score).values()) == [0.25, 0.75]
    [finding] = [finding for finding in table.findings if finding.check == "different-runs"]
    assert finding.seen["setting"] == setting
    flag = finding.message.partition("give --factor ")[2].partition(". To average")[0]
    column, _, control = shlex.split(flag)[0].partition("=")
    compared = read(folder, factors={column: control})
    assert compared.frame["model"].n_unique() == 1
    assert sorted(means(compared, score, column).values()) == [0.25, 0.75]
    assert control in compared.frame[column].cast(pl.String).fill_null("")
    assert list(means(read(folder, accept=["different-runs"]), score).values()) == [0.5]


def two_inspect_runs(folder, change):
    for name, values in (("a", "CIII"), ("b", "CCCI")):
        log = inspect_log(values=values, task_id=name, run_id=name, created=name)
        log["plan"] = {"steps": [{"solver": "generate", "params": {}}]}
        log["eval"]["scorers"] = [{"name": "s", "options": {}}]
        for sample in log["samples"]:
            sample |= {"input": f"q{sample['id']}", "target": "x", "uuid": f"{name}{sample['id']}"}
        if name == "b":
            change(log)
        save(folder / f"{name}.json", log)
    return folder


def in_spec(**settings):
    return lambda log: log["eval"].update(settings)


def in_samples(**fields):
    return lambda log: [sample.update(fields) for sample in log["samples"]]


STEP = {"solver": "system_message", "params": {"template": "You are an expert.\n" * 9}}
INSPECT_CHANGES = {
    "verbosity": in_spec(model_generate_config={"verbosity": "low"}),
    "extra_body.think": lambda log: log["plan"].update(config={"extra_body": {"think": True}}),
    "system_message.template": lambda log: log["plan"]["steps"].insert(0, STEP),
    "solvers": lambda log: log["plan"]["steps"].append({"solver": "self_critique"}),
    "wording": in_spec(task_args={"wording": "polite"}),
    "model_args.revision": in_spec(model_args={"revision": "step900"}),
    "model_base_url": in_spec(model_base_url="http://localhost:9/v1"),
    "model_roles.grader.model": in_spec(model_roles={"grader": {"model": "judge"}}),
    "scorer.s.location": in_spec(scorers=[{"name": "s", "options": {"location": "any"}}]),
    "message_limit": in_spec(config={"message_limit": 5}),
    "task_version": in_spec(task_version=2),
    "added_next_year": in_spec(added_next_year=1),
    "prompt_version": in_samples(messages=[{"role": "system", "content": "Be brief."}]),
    "grading_version": in_samples(target="y"),
}


@pytest.mark.parametrize("setting", INSPECT_CHANGES)
def test_inspect_runs_that_differ_in_anything_are_kept_apart(tmp_path, setting):
    assert_kept_apart(two_inspect_runs(tmp_path, INSPECT_CHANGES[setting]), "s", setting)


def test_what_cannot_matter_leaves_runs_repetitions_and_secrets_unread(tmp_path):
    change = in_spec(
        model_generate_config={"seed": 2, "max_connections": 5, "timeout": 9},
        model_args={"api_key": "dummy-secret", "device": "cuda:1"},
        config={"limit": 4, "max_samples": 2, "log_images": False},
        revision={"commit": "abc"},
        tags=["again"],
    )
    table = read(two_inspect_runs(tmp_path, change))
    assert (means(table, "s"), table.findings) == ({"m": 0.5}, ())
    assert table.frame["repetition"].to_list() == [1] * 4 + [2] * 4
    assert "dummy-secret" not in table.frame.write_json()


def test_only_the_differences_that_the_study_would_average_set_runs_apart(tmp_path):
    for model, effort, heat in [*product("m", ("low", "high"), (0, 1)), ("n", "low", 0)]:
        config = {"effort": effort, "temperature": heat}
        log = inspect_log(model=model, model_generate_config=config)
        save(tmp_path / f"{model}{effort}{heat}.json", log)
    table = read(tmp_path, factors={"effort": "low"})
    assert set(table.frame["model"]) == {"m (temperature=0)", "m (temperature=1)", "n"}
    for settings in ({"columns": {"by": "temperature"}}, {"data": {"where": "temperature = 0"}}):
        table = read(tmp_path, factors={"effort": "low"}, **settings)
        assert (set(table.frame["model"]), table.findings) == ({"m", "n"}, ())
    where = "(effort = 'low') = (temperature = 0)"
    [finding] = read(tmp_path, factors={"effort": "low"}, data={"where": where}).findings
    assert finding.seen == {"factor": "effort", "others": ["temperature"]}


def test_runs_on_other_items_may_differ_in_what_they_ask_but_not_in_how(tmp_path):
    def on_other_items(**settings):
        def change(log):
            log["eval"] |= settings
            for sample in log["samples"]:
                sample["id"] += 4

        return read(two_inspect_runs(tmp_path, change)).frame["model"].n_unique()

    assert on_other_items(task_args={"shard": 2}) == 1
    assert on_other_items(model_generate_config={"effort": "high"}) == 2


@pytest.mark.parametrize(
    ("setting", "recorded"),
    [
        ("doc_to_text", {"configs": {"quiz": {"doc_to_text": "Expert: {{q}}"}}}),
        ("filter_list", {"configs": {"quiz": {"filter_list": [{"name": "strict"}]}}}),
        ("revision", {"config": {"model_args": "revision=step9,batch_size=4"}}),
        ("temperature", {"config": {"gen_kwargs": {"temperature": 0.7}}}),
        ("model_sha", {"config": {"model_sha": "abc"}}),
        ("num_fewshot", {"n-shot": {"quiz": 5}}),
        ("system_instruction", {"system_instruction": "Be brief."}),
        ("chat_template", {"chat_template": "{{ messages }}"}),
    ],
)
def test_lm_eval_runs_that_differ_are_kept_apart(tmp_path, setting, recorded):
    lm_eval_run(tmp_path, 1, "m", [1, 0, 0, 0], date=1, config={"random_seed": 1, "device": "cpu"})
    lm_eval_run(tmp_path, 2, "m", [1, 1, 1, 0], date=2, **recorded)
    assert_kept_apart(tmp_path, "em", setting)


def promptfoo_results(passes, text="Name {}.", repeats=1, **fields):
    return [
        {"provider": {"id": "p"}, "prompt": {"label": "a", "raw": text.format(f"dish {i}")}}
        | {
            "promptIdx": 0,
            "testIdx": i * repeats + repeat,
            "testCase": {"vars": {"q": f"dish {i}"}},
        }
        | {"success": i < passes, "score": int(i < passes)}
        | fields
        for i in range(4)
        for repeat in range(repeats)
    ]


def test_promptfoo_runs_that_differ_are_kept_apart(tmp_path):
    def folder(name, *runs, **config):
        for i, results in enumerate(runs):
            log = {"results": {"results": results}, "config": config if i else {}}
            save(tmp_path / name / f"{i}.json", log)
        return tmp_path / name

    first, edited = promptfoo_results(1), promptfoo_results(3, "Think, then name {}.")
    assert_kept_apart(folder("one label", first + edited), "success", "prompt_template")
    assert_kept_apart(folder("edited", first, edited), "success", "prompt_version")
    providers = [{"id": "p", "config": {"temperature": 1, "apiKey": "dummy-secret"}}]
    warmer = folder("warmer", first, promptfoo_results(3), providers=providers)
    assert_kept_apart(warmer, "success", "temperature")
    assert "dummy-secret" not in messages(read(warmer))
    laxer = deepcopy(promptfoo_results(3))
    for result in laxer:
        result["testCase"]["assert"] = [{"type": "icontains", "value": "a"}]
    assert_kept_apart(folder("laxer", first, laxer), "success", "grading_version")


def test_promptfoo_cached_repeats_count_but_a_cached_rerun_does_not(tmp_path):
    results = promptfoo_results(1, repeats=3, response={"output": "A", "cached": True})
    save(tmp_path / "a.jsonl", results, lines=True)
    assert read(tmp_path).frame.height == 12
    save(tmp_path / "b.jsonl", results, lines=True)
    assert read(tmp_path).frame.height == 12


def test_a_prompt_that_changes_with_each_repeat_is_one_prompt(tmp_path):
    results = promptfoo_results(1, repeats=2)
    for i, result in enumerate(results):
        result["prompt"] = {"label": "a", "raw": f"{result['prompt']['raw']} Request {i}."}
    assert means(read(save(tmp_path / "a.jsonl", results, lines=True)), "success") == {"p": 0.25}


def test_kaggle_runs_of_an_edited_task_are_kept_apart(tmp_path):
    for session, passes in ((1, 1), (2, 3)):
        for i in range(4):
            run = kaggle_run(i, i < passes, session)
            run["taskVersion"]["definition"] = f"def t(llm):\n    return ask(llm, tries={session})"
            save(tmp_path / f"{session}/t-run_param_id_{i}_org_m-1.5.run.json", run)
    assert_kept_apart(tmp_path, "passed", "definition")


@pytest.mark.parametrize(
    ("returns", "pair", "score"),
    [
        ("", {"value": 3, "confidenceInterval": 4}, 0.75),
        ("", {"confidenceInterval": 4}, 0),
        ("", {"value": 0.8, "confidenceInterval": 0.1}, 0.8),
        ("def t(llm) -> tuple[float, float]:", {"value": 3, "confidenceInterval": 4}, 3),
    ],
)
def test_kaggle_counts_of_passes_are_shares(tmp_path, returns, pair, score):
    run = kaggle_run(1, True) | {"results": [{"numericResult": pair}]}
    run["taskVersion"]["definition"] = returns
    table = read(save(tmp_path / "a.run.json", run))
    assert table.frame["score"].to_list() == [score]
    assert table.study.outcomes["score"].bounds == ((0, 1) if score in (0, 0.75) else None)


def test_a_retry_replaces_only_the_trials_that_it_has(tmp_path):
    first = inspect_log(values="CIIC", status="error", task_id="x", created="1")
    first["samples"][2] |= {"error": {"message": "timeout"}, "output": {"error": "timeout"}}
    save(tmp_path / "b.json", first)
    save(tmp_path / "a.json", inspect_log(values="CIC", status="error", task_id="x", created="2"))
    assert read(tmp_path).frame.select("item", "s", "file").rows() == [
        ("0", 1, "a.json"), ("1", 0, "a.json"), ("2", 1, "a.json"), ("3", 1, "b.json")
    ]  # fmt: skip


def test_models_that_share_a_task_id_and_state_percent(tmp_path):
    for model, values, percent in (("big", "CCCI", 75), ("small", "CIII", 25)):
        log = inspect_log(values=values, model=model, task_id="x", created=model)
        save(tmp_path / f"{model}.json", with_accuracy(log, percent))
    table = read(tmp_path)
    assert (means(table, "s"), table.findings) == ({"big": 0.75, "small": 0.25}, ())


def test_the_last_scoring_is_read_and_an_unknown_order_is_refused(tmp_path):
    for name, values in (("a", "II"), ("a-scored", "CI"), ("a-scored-1", "CC")):
        save(tmp_path / f"{name}.json", inspect_log(values=values, task_id="x"))
    assert read(tmp_path).frame["s"].to_list() == [1, 1]
    (tmp_path / "a-scored-1.json").unlink()
    (tmp_path / "a-scored.json").rename(tmp_path / "b.json")
    with pytest.raises(InputError, match="same replies with different scores"):
        read(tmp_path)


def test_real_logs_that_were_retried_scored_again_or_cached(real_inspect):
    retried = read(real_inspect / "retried")
    assert retried.frame.select("model", "status").rows() == [("flaky/m", "ok")] * 3
    assert {finding.severity for finding in retried.findings} == {"note"}
    assert means(read(real_inspect / "rescored"), "match") == {"flaky/m": 1}
    assert read(real_inspect / "cached").frame.height == 3


def test_tokens_are_those_of_all_turns_without_the_graders(real_inspect):
    frame = read(real_inspect / "turns").frame
    assert set(frame.select("input_tokens", "output_tokens").rows()) == {(2 * (2 + 7), 2 * 5)}


def test_a_fallback_model_is_named_but_not_a_graders(tmp_path):
    log = inspect_log(values="CI", model="lab/m")
    log["samples"][0]["model_fallbacks"] = [{"model": "m", "fallback_model": "older"}]
    log["samples"][1]["model_fallbacks"] = [{"model": "judge", "fallback_model": "other"}]
    table = read(save(tmp_path / "a.json", log))
    assert table.frame["fallback_model"].to_list() == ["older", None]
    assert "older answered in place of lab/m in 1 of the 2 trials" in messages(table)


METRICS = {
    "acc": ([1, 0, 0], 1 / 3),
    "perplexity": ([-1.0, -2.0, -3.0], math.exp(2)),
    "word_perplexity": ([[-2.0, 1], [-2.0, 4], [-2.0, 1]], math.e),
    "bits_per_byte": ([[-2.0, 1], [-2.0, 4], [-2.0, 1]], 1 / math.log(2)),
    "inst_level_acc": ([[True], [True, False, False], [False]], 0.4),
    "f1": ([[1, 1], [0, 0], [0, 1]], 0.5),
    "bleu": ([["a", "b"]] * 3, 12.0),
    "length": ([1, 2, 9], 2),
}


@pytest.fixture
def metrics_log(tmp_path):
    lines = [
        {"doc_id": i, "filtered_resps": ["x"], "metrics": list(METRICS)}
        | {name: values[i] for name, (values, _) in METRICS.items()}
        for i in range(3)
    ]
    save(tmp_path / f"samples_t_{STAMP}.jsonl", lines, lines=True)
    totals = {f"{name},none": total for name, (_, total) in METRICS.items()}
    configs = {"t": {"metric_list": [{"metric": "length", "aggregation": "median"}]}}
    results = {"results": {"t": totals}, "configs": configs, "versions": {}, "model_name": "m"}
    return save(tmp_path / f"results_{STAMP}.json", results)


def test_every_metric_is_computed_as_its_tool_does_or_named(metrics_log):
    table = read(metrics_log)
    assert list(table.study.outcomes) == ["acc"]
    assert table.study.statistic == (
        "perplexity(log_likelihood)",
        "perplexity(word_log_likelihood, word_count)",
    )
    assert table.frame.select("word_log_likelihood", "word_count").sum().row(0) == (-6, 6)
    assert all(name in messages(table) for name in METRICS if name != "acc")


def test_a_list_for_each_item_gives_the_mean_over_its_elements(prepared, metrics_log):
    trials = prepared(metrics_log, outcomes="inst_level_acc")
    frame = trials.frame
    assert frame["outcome:inst_level_acc"].mean() == 0.4
    assert (frame["item"].n_unique(), frame["cluster"].n_unique()) == (5, 3)
    assert read_table(metrics_log, trials.study).study == trials.study


@pytest.mark.parametrize("name", ["bits_per_byte", "f1", "bleu", "length"])
def test_other_metrics_are_refused_by_name(refusal, metrics_log, name):
    assert f'"{name}" is not a mean of one number' in refusal(metrics_log, outcomes=name)


def test_inspect_scores_that_are_no_numbers_or_no_means_are_named(tmp_path):
    log = inspect_log()
    for sample in log["samples"]:
        parts = {"sum_log_probs": -6.0, "num_tokens": 3}
        sample["scores"] |= {"steps": {"value": [1, 0]}, "ppl": {"value": 2, "metadata": parts}}
    table = read(save(tmp_path / "a.json", log))
    assert list(table.study.outcomes) == ["s"]
    assert table.study.statistic == ("perplexity(ppl_log_likelihood, ppl_count)",)
    assert "steps cannot be read as a mean" in messages(table)


def test_evalplus_counts_a_timeout_as_a_failure(tmp_path):
    statuses = [("pass", "pass"), ("pass", "timeout"), ("timeout", "pass"), ("fail", "fail")]
    tasks = {f"T/{i}": [{"base_status": a, "plus_status": b}] for i, (a, b) in enumerate(statuses)}
    table = read(save(tmp_path / "wren_eval_results.json", {"eval": tasks}))
    assert (means(table, "base"), means(table, "plus")) == ({"wren": 0.5}, {"wren": 0.25})


def test_the_name_on_the_replies_shows_a_new_snapshot_or_a_routers_fallback(tmp_path):
    for name, values in (("a", "CIII"), ("b", "CCCI")):
        log = inspect_log(values=values, model="lab/heron")
        in_samples(output={"model": f"heron-{name}"})(log)
        save(tmp_path / f"{name}.json", log)
    assert_kept_apart(tmp_path, "s", "served_model")
    log["samples"][0]["output"] = {"model": "wren"}
    assert "wren answered in place of lab/heron in 1" in messages(
        read(save(tmp_path / "b.json", log))
    )


@pytest.mark.parametrize("name", ["model", "task", "temperature"])
def test_a_task_argument_with_a_taken_name_still_sets_runs_apart(tmp_path, name):
    for argument, values in (("a", "CIII"), ("b", "CCCI")):
        spec = {"task_args": {name: argument}, "model_generate_config": {"temperature": 0}}
        save(tmp_path / f"{argument}.json", inspect_log(values=values, **spec))
    assert_kept_apart(tmp_path, "s", name if name == "model" else f"argument.{name}")


def test_where_never_loses_runs_to_their_new_names(prepared, refusal, tmp_path):
    two_inspect_runs(tmp_path, in_spec(model_generate_config={"effort": "high"}))
    save(tmp_path / "c.json", inspect_log(model="n"))
    trials = prepared(tmp_path, data={"where": "model IN ('m (effort=high)', 'n')"})
    assert set(trials.frame["model"]) == {"m (effort=high)", "n"}
    trials = prepared(tmp_path, data={"where": "model LIKE 'm%'"})
    assert trials.frame["model"].n_unique() == 2
    assert "still uses the old name" in refusal(tmp_path, data={"where": "model IN ('m', 'n')"})


def requests(solving, *scoring):
    """Events: a request while solving, then any while scoring."""
    calls = [{"event": "model", "model": "m"} | call for call in (solving, *scoring)]
    return in_samples(events=[calls[0], {"event": "span_begin", "type": "scorers"}, *calls[1:]])


def step(**params):
    return lambda log: log["plan"]["steps"].append({"solver": "search", "params": params})


def two_settings(folder, change, first, second):
    two_inspect_runs(folder, change(second))
    log = json.loads((folder / "a.json").read_text())
    change(first)(log)
    return save(folder / "a.json", log).parent


@pytest.mark.parametrize(
    ("setting", "change"),
    [
        ("search.limit", lambda value: step(limit=value)),
        ("model_base_url", lambda value: in_spec(model_base_url=f"http://h/v1?route={value}")),
        ("request_settings", lambda value: requests({"config": {"effort": value}})),
        ("grader_model", lambda value: requests({}, {"model": value})),
        ("prompt_version", lambda value: requests({"tools": [{"name": value}]})),
        (
            "prompt_version",
            lambda value: in_samples(
                messages=[{"role": "user", "content": c} for c in f"xy{value}"]
            ),
        ),
        ("grading_version", lambda value: in_samples(choices=["x", "y"], target=value)),
    ],
)
def test_differences_that_lie_deep_in_a_log_set_runs_apart(tmp_path, setting, change):
    assert_kept_apart(two_settings(tmp_path, change, "A", "B"), "s", setting)


@pytest.mark.parametrize(
    "change",
    [
        lambda i: in_spec(metadata={"started_at": f"day {i}", "run": i}, task_args={"repeat": i}),
        lambda i: in_spec(model_base_url=f"http://h/v1?key=dummy{i}"),
        lambda i: in_samples(choices=["x", "y", "x"][i : i + 2], target="AB"[i]),
        lambda i: requests({"config": {"seed": i, "max_connections": i}}),
        lambda i: in_spec(scorers=[{"name": "s"}, {"name": "added", "options": {"k": 1}}][: i + 1]),
    ],
)
def test_true_reruns_are_repetitions(tmp_path, change):
    table = read(two_settings(tmp_path, change, 0, 1))
    assert (means(table, "s"), table.findings) == ({"m": 0.5}, ())


def test_a_setting_that_changes_with_a_task_argument_is_named(tmp_path):
    def change(heat):
        return in_spec(task_args={"tone": f"t{heat}"}, model_generate_config={"temperature": heat})

    [finding] = read(two_settings(tmp_path, change, 0, 1), factors={"tone": "t0"}).findings
    assert finding.seen == {"factor": "tone", "others": ["temperature"]}


def test_a_retry_that_asks_again_replaces_the_broken_runs_replies(tmp_path):
    for name, values, status in (("1", "III", "error"), ("2", "CC", "success")):
        log = inspect_log(values=values, status=status, task_id="x", created=name)
        in_samples(output={"completion": name})(log)
        save(tmp_path / f"{name}.json", log)
    assert sorted(read(tmp_path).frame.select("item", "s").rows()) == [("0", 1), ("1", 1), ("2", 0)]


def test_a_score_that_the_log_does_not_average_is_a_warning(tmp_path):
    log = with_accuracy(inspect_log(values=[1, 2, 30]), 0, metrics={"median": {"value": 2}})
    [finding] = read(save(tmp_path / "a.json", log), outcomes="s").findings
    assert (finding.severity, finding.seen["metric"]) == ("warning", "median")


@pytest.mark.parametrize(
    ("setting", "config"),
    [
        ("temperature", lambda v: {"targets": [{"id": "p", "config": {"temperature": v}}]}),
        ("temperature", lambda v: {"providers": {"id": "x:p", "config": {"temperature": v}}}),
        ("defaultTest.options.provider", lambda v: {"defaultTest": {"options": {"provider": v}}}),
    ],
)
def test_promptfoos_whole_configuration_is_compared(tmp_path, setting, config):
    for passes in (1, 3):
        log = {"results": {"results": promptfoo_results(passes)}, "config": config(passes)}
        save(tmp_path / f"{passes}.json", log)
    assert_kept_apart(tmp_path, "success", setting)


def test_a_model_argument_is_not_hidden_by_a_generation_setting_of_its_name(tmp_path):
    task = {"quiz": {"generation_kwargs": {"temperature": 0}}}
    for day, scores in ((1, [1, 0, 0, 0]), (2, [1, 1, 1, 0])):
        lm_eval_run(
            tmp_path, day, "m", scores, configs=task, config={"model_args": f"temperature={day}"}
        )
    assert_kept_apart(tmp_path, "em", "model_args.temperature")
