import json
import os
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from matchlift.analysis.checks import hidden_factor
from matchlift.analysis.checks.context import Context
from matchlift.analysis.design import Design
from matchlift.data.readers import read_table
from matchlift.sources import locate
from matchlift.sources.options import with_options
from matchlift.sources.reading import read_trials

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


def test_a_retry_replaces_the_first_try(tmp_path):
    save(tmp_path / "b.json", inspect_log(values="I", status="error", task_id="x", created="1"))
    save(tmp_path / "a.json", inspect_log(values="IC", task_id="x", created="2"))
    table = read_table(tmp_path)
    assert table.frame["s"].to_list() == [0, 1]
    assert "left out: b.json" in table.findings[0].message


def test_runs_that_differ_in_a_setting_are_not_pooled_in_silence(tmp_path):
    for wording in ("terse", "polite"):
        save(tmp_path / f"{wording}.json", inspect_log(task_args={"wording": wording}))

    def warnings(**options):
        trials, _ = read_trials(with_options(locate(tmp_path), options))
        return [each.message for each in hidden_factor.check(Context(Design(trials))).findings]

    assert "differ in wording" in warnings()[0]
    assert not warnings(factors={"task_args.wording": "terse"})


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
    assert (frame["item"].n_unique(), set(frame["model"])) == (2, {"p", "p #2"})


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
    assert any("Only some of the logs have the scores choice, match" in f.message for f in findings)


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
    assert "states 0.5 for s, and its items give 0.667, because the grader failed" in messages(
        table
    )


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
    assert table.added == {"question", "file", "sample_id"}


def lm_eval_run(folder, day, model, scores, results="results"):
    stamp = f"2026-03-0{day}T01-02-03.456"
    lines = [
        {"doc_id": i, "doc": {"q": i}, "filtered_resps": ["x" if score else "[invalid]"]}
        | {"metrics": ["em"], "em": score}
        for i, score in enumerate(scores)
    ]
    save(folder / f"samples_quiz_{stamp}.jsonl", lines, lines=True)
    totals = {"results": {"quiz": {"em,none": sum(scores) / len(scores)}}, "model_name": model}
    return save(folder / f"{results}_{stamp}.json", totals | {"configs": {}, "versions": {}})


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
