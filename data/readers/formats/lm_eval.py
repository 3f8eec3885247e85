"""Samples that lm-evaluation-harness writes with --log_samples."""

import re
from collections.abc import Sequence
from itertools import chain
from pathlib import Path
from statistics import fmean
from typing import Any

from matchlift.data.files import sha256
from matchlift.data.findings import FindingKind
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.json_text import parse_json
from matchlift.data.readers.logs.record import (
    CACHED,
    GRADING,
    PROMPT,
    REPLY_ID,
    SETUP,
    TRIAL_ID,
    Log,
    Metric,
    Setup,
    Stated,
    add_fields,
    add_perplexity,
    add_question,
    as_number,
    content_id,
    recorded,
    without_secrets,
)
from matchlift.data.readers.logs.scores import relative_gap
from matchlift.data.readers.table import Contents, Input, SamplesElsewhereError
from matchlift.data.text import decode, read_bytes
from matchlift.data.trials import OK

_NAME = re.compile(r"samples_(?P<task>.+)_(?P<stamp>\d{4}-\d\d-\d\dT[\d.-]*\d)\.jsonl?(\.\w+)?")
_NOT_METRICS = r"doc(_id)?|target|arguments|(filtered_)?resps|filter|metrics|\w+_hash"
# What a results file holds beside the set-up, or holds again in another form.
_NOT_SETUP = (
    r"results|groups|group_subtasks|configs?|versions|n-shot|n-samples|higher_is_better|task_hashes"
    r"|date|\w+_time(_seconds)?|\w+_version|(upper_)?git_hash|pretty_env_info|model_name\w*"
    r"|model_source|chat_template|use_cache|bootstrap_iters"
    r"|model_args|gen_kwargs|generation_kwargs|metadata|task|task_alias|tag|group|timeout"
)
# These follow from the model's arguments, unless a checkpoint changed under its name.
_CHECKPOINT = r"model_(sha|revision|dtype|num_parameters)|tokenizer_\w+|eot_token_id|max_length"
_NO_RESULTS = FindingKind(
    "input",
    "qualify",
    "{file} has no results file to say which model it was and how it was run, so its folder names "
    "the model.",
    remedy="If a folder has several models' runs, put back their results files.",
)
_FEWER = FindingKind(
    "input",
    "qualify",
    "{file} holds {n:#sample} of the {total} that were run, so its means can differ from those in "
    "the results file.",
    severity="note",
)


def _recognises(file: File) -> bool:
    first = file.first_record
    is_sample = isinstance(first, dict) and {"doc_id", "filtered_resps"} <= first.keys()
    return is_sample or _is_results(file.document)


def _is_results(document: Any) -> bool:
    return isinstance(document, dict) and {"results", "configs", "versions"} <= document.keys()


def _is_of(results: Path, samples: Path) -> bool:
    """One time stamp ties them: with `--output_path x.json` the results are in `x_STAMP.json`."""
    named = _NAME.fullmatch(samples.name)
    if not named or results.name.startswith("samples_"):
        return False
    return results.name.endswith(f"_{named['stamp']}.json")


def _results(samples: Path) -> tuple[Record, tuple[Input, ...]]:
    path = next((p for p in sorted(samples.parent.glob("*.json")) if _is_of(p, samples)), None)
    if path is None:
        return {}, ()
    data = read_bytes(path)
    return parse_json(decode(data, str(path)).utf8, str(path)), (Input(path.name, sha256(data)),)


def _read(file: File) -> Contents:
    """One row for each document, though the file has a line for each of its filters."""
    path = file.path
    if _is_results(file.document):
        raise SamplesElsewhereError(
            f"{path} has only totals, and no samples file is beside it. "
            "Run lm_eval with --log_samples.",
            [other.name for other in sorted(path.parent.glob("samples_*")) if _is_of(path, other)],
        )
    named = _NAME.fullmatch(path.name)
    task = named["task"] if named else path.name.partition(".json")[0].removeprefix("samples_")
    results, beside = _results(path)
    stem = beside[0].name.rpartition("_")[0] if beside else "results"
    folder = path.resolve().parent.name.replace("__", "/")
    model = results.get("model_name") or (folder if stem == "results" else stem)
    config, setup = results.get("config") or {}, _setup(results, task)
    run = {
        "model_args": _arguments_text(config.get("model_args")),
        "gen_kwargs": _arguments_text(config.get("gen_kwargs")),
        "num_fewshot": _of_task(results, "n-shot", task),
        "system_instruction": results.get("system_instruction"),
        "chat_template": bool(results.get("chat_template")) if results else None,
    }
    # The harness's cache does not serve sampled replies.
    cached = bool(config.get("use_cache")) and not setup.settings.get("do_sample")
    shared = {SETUP: setup.key, CACHED: cached}
    documents: dict[Any, list[Record]] = {}
    for record in file.records():
        documents.setdefault(record["doc_id"], []).append(record | {"arguments": _context(record)})
    rows = [
        {"model": model, "task": task, "item": str(item), "repetition": 1, "status": OK}
        for item in documents
    ]
    total = (_of_task(results, "n-samples", task) or {}).get("effective", 0)
    scores, metrics, stated = _add_metrics(rows, [*documents.values()], results, total > len(rows))
    added = set[str]()
    for row, lines in zip(rows, documents.values(), strict=True):
        line, errors = lines[0], [_error(line) for line in lines]
        add_fields(row, line.get("doc"), "doc")
        add_fields(row, run, "run")
        replies = line["filtered_resps"]
        reply = replies[0] if len(replies) == 1 and isinstance(replies[0], str) else None
        error = errors[0] if all(errors) else None
        add_fields(row, {"expected": line.get("target"), "reply": reply, "error": error}, "sample")
        add_fields(row, {"prompt_text": line["arguments"]}, "sample")
        added.update(add_question(row, line.get("doc")))
        row |= shared | {
            TRIAL_ID: named and f"{named['stamp']} {shared[SETUP]} {row['item']}",
            REPLY_ID: content_id(line.get("resps")),
            # Few-shot examples are drawn by the seed, and their recipe is in the set-up.
            PROMPT: None if run["num_fewshot"] else line.get("prompt_hash") or line["arguments"],
            GRADING: content_id([line.get("doc"), line.get("target")]),
        }
    findings = []
    if not results.get("model_name") and stem == "results":
        others = filter(None, (_NAME.fullmatch(other.name) for other in path.parent.iterdir()))
        several = sum(other["task"] == task for other in others) > 1
        findings.append(_NO_RESULTS(file=path.name, matters=several))
    if total > len(rows):
        findings.append(_FEWER(file=path.name, n=len(rows), total=total))
    log = Log(scores, (setup,), metrics, stated, tuple(added))
    return Contents(from_records(rows, file.name), tuple(findings), log, beside)


def _of_task(results: Record, key: str, task: str) -> Any:
    return (results.get(key) or {}).get(task)


def _arguments(given: Any) -> dict[str, Any]:
    """Arguments are logged as they were given: `a=1,b=2`, or a record."""
    if isinstance(given, str):
        pairs = (pair.partition("=") for pair in given.split(",") if pair.strip())
        given = {key.strip(): value for key, _, value in pairs}
    return dict(without_secrets(given or {}))


def _arguments_text(given: Any) -> str | None:
    return ",".join(f"{key}={value}" for key, value in _arguments(given).items()) or None


def _setup(results: Record, task: str) -> Setup:
    config, spec = results.get("config") or {}, _of_task(results, "configs", task) or {}
    arguments = _arguments(config.get("model_args"))
    # A task's metadata also has a copy of the model's arguments.
    metadata = {k: v for k, v in (spec.get("metadata") or {}).items() if k not in arguments}
    template = results.get("chat_template")
    generation = _arguments(config.get("gen_kwargs")) | (spec.get("generation_kwargs") or {})
    arguments = {f"model_args.{k}" if k in generation else k: v for k, v in arguments.items()}
    record = {
        **recorded(arguments, "timeout"),
        **recorded(generation),
        **recorded({"num_fewshot": _of_task(results, "n-shot", task), "chat_template": template}),
        **recorded({**spec, **results, **config}, f"{_NOT_SETUP}|model"),
        **recorded({"backend": config.get("model"), "metadata": metadata}),
        **recorded({"task_version": _of_task(results, "versions", task)}),
    }
    checkpoint = {key: record.pop(key) for key in list(record) if re.fullmatch(_CHECKPOINT, key)}
    return Setup(record, checkpoint)


def _context(line: Record) -> str | None:
    """The first request's prompt. Those for the other choices repeat it, and are not kept."""
    request = line.get("arguments")
    while isinstance(request, dict | list):
        request = next(iter(request.values() if isinstance(request, dict) else request), None)
    return None if request is None else str(request)


def _error(line: Record) -> str | None:
    """The harness scores an empty reply, or one in which its filter found no answer, as wrong."""
    if line.get("resps") in ([[""]], [[None]]):
        return "empty reply"
    return "no answer found in the reply" if line["filtered_resps"] == ["[invalid]"] else None


def _add_metrics(
    rows: list[dict[str, Any]], documents: Sequence[list[Record]], results: Record, partial: bool
) -> tuple[tuple[str, ...], tuple[Metric, ...], tuple[Stated, ...]]:
    """Add each metric to the rows in the form that its aggregation needs."""
    task, columns = rows[0]["task"], dict[tuple[str, str], list[Any]]()
    for i, lines in enumerate(documents):
        for number, line in enumerate(lines, 1):
            for name in line.get("metrics") or (
                k for k in line if not re.fullmatch(_NOT_METRICS, k)
            ):
                key = (name, str(line.get("filter", number if len(lines) > 1 else "none")))
                columns.setdefault(key, [None] * len(rows))[i] = as_number(line.get(name))
    listed = (_of_task(results, "configs", task) or {}).get("metric_list") or ()
    declared = {str(entry.get("metric")): entry.get("aggregation") for entry in listed}
    totals = {} if partial else _of_task(results, "results", task) or {}
    several = len({by_filter for _, by_filter in columns}) > 1
    scores, metrics, stated = dict[str, None](), dict[Metric, None](), []
    for (metric, by_filter), values in columns.items():
        name = f"{metric}.{by_filter}" if several else metric
        total = totals.get(f"{metric},{by_filter}", totals.get(metric))
        total = total if isinstance(total, int | float) else None
        present = [value for value in values if value is not None]
        kind = _aggregation(metric, declared.get(metric), present, total)
        metrics |= {Metric(name): None} if kind == "other" else {}
        for row, value in zip(rows, values, strict=True):
            if kind == "mean":
                scores |= dict.fromkeys(add_fields(row, {name: value}, "score"))
            elif kind == "perplexity" and value is not None:
                parts = value if isinstance(value, list) else [value]
                metrics[add_perplexity(row, name, *parts)] = None
            elif kind == "elements":
                row[name] = value
                metrics[Metric(name, of_lists=True)] = None
            elif kind == "numbers":
                row[f"{name}_per_item"] = value
                metrics[Metric(name, values=f"{name}_per_item")] = None
        if total is not None and name in scores:
            stated.append(Stated(name, total))
    return tuple(scores), tuple(metrics), tuple(stated)


def _aggregation(metric: str, declared: Any, values: list[Any], total: float | None) -> str:
    """How the tool made its `total` from the documents' values.

    It is their `mean`, a `perplexity`, the mean of the `elements` of their lists, some other
    function of `numbers`, such as a median, or any `other`, such as BLEU.
    """

    def gives_total(numbers: list[Any]) -> bool:
        return total is not None and relative_gap(fmean(numbers), total) < 0.0005

    if (declared or metric) in ("perplexity", "weighted_perplexity") or (
        not declared and metric in ("word_perplexity", "byte_perplexity")
    ):
        return "perplexity"
    if all(isinstance(value, float) for value in values):
        is_mean = declared in (None, "mean", "nanmean") or not values or gives_total(values)
        return "mean" if is_mean else "numbers"
    if not all(isinstance(value, list) for value in values):
        return "other"
    elements = [*map(as_number, chain.from_iterable(values))]
    # The pairs of truth and prediction behind an F1 could have its mean by chance.
    if metric in ("f1", "mcc") or {*map(type, elements)} != {float}:
        return "other"
    unstated = total is None and metric.startswith("inst_level")
    return "elements" if unstated or gives_total(elements) else "other"


READER = Reader(("jsonl", "json"), _recognises, _read)
