"""Samples that lm-evaluation-harness writes with --log_samples."""

import glob
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from matchlift.data.files import sha256
from matchlift.data.numbers import counted
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.json_text import parse_json
from matchlift.data.readers.logs import TRIAL_ID, add_fields, add_question, as_number, numeric
from matchlift.data.readers.table import Contents, Input, Log, SamplesElsewhereError, Stated, remark
from matchlift.data.text import decode, read_bytes
from matchlift.data.trials import OK

_NAME = re.compile(r"samples_(?P<task>.+)_(?P<stamp>\d{4}-\d\d-\d\dT[\d.-]*\d)\.jsonl?(\.\w+)?")
_NOT_METRICS = ("doc_id", "target", "doc_hash", "prompt_hash", "target_hash")


def _recognises(file: File) -> bool:
    first = file.first_record
    is_sample = isinstance(first, dict) and {"doc_id", "filtered_resps"} <= first.keys()
    return is_sample or _is_results(file.document)


def _is_results(document: Any) -> bool:
    return isinstance(document, dict) and {"results", "configs", "versions"} <= document.keys()


def _is_of(results: Path, samples: Path) -> bool:
    """One time stamp ties them: with `--output_path x.json` the results are in `x_STAMP.json`."""
    found = _NAME.fullmatch(samples.name)
    if not found or results.name.startswith("samples_"):
        return False
    return results.name.endswith(f"_{found['stamp']}.json")


def _results_of(samples: Path) -> Path | None:
    return next((p for p in sorted(samples.parent.glob("*.json")) if _is_of(p, samples)), None)


def _read(file: File) -> Contents:
    """One row for each document, though the file has a line for each of its filters."""
    path = file.path
    if _is_results(file.document):
        raise SamplesElsewhereError(
            f"{path} has only totals, and no samples file is beside it. "
            "Run lm_eval with --log_samples.",
            [each.name for each in sorted(path.parent.glob("samples_*")) if _is_of(path, each)],
        )
    found = _NAME.fullmatch(path.name)
    task = found["task"] if found else path.name.partition(".json")[0].removeprefix("samples_")
    results, beside = _results(path)
    stem = beside[0].name.rpartition("_")[0] if beside else "results"
    folder = path.resolve().parent.name.replace("__", "/")
    model = results.get("model_name") or (folder if stem == "results" else stem)
    config = results.get("config") or {}
    run = {key: config.get(key) for key in ("model_args", "gen_kwargs")}
    run = {key: None if value is None else str(value) for key, value in run.items()}
    run["num_fewshot"] = (results.get("n-shot") or {}).get(task)
    run["system_instruction"] = results.get("system_instruction")
    run["chat_template"] = bool(results.get("chat_template")) if results else None
    documents: dict[Any, list[Record]] = {}
    for record in file.records():
        # The prompts are most of a file, and are not needed.
        lean = {key: value for key, value in record.items() if key not in ("arguments", "resps")}
        lean["error"] = _error(record)
        documents.setdefault(record["doc_id"], []).append(lean)
    added = set[str]()
    rows, scores = [], dict[str, None]()
    for item, lines in documents.items():
        row = {"model": model, "task": task, "item": str(item), "repetition": 1, "status": OK}
        scores |= dict.fromkeys(add_fields(row, _metrics(lines), "score", str(path)))
        add_fields(row, lines[0].get("doc"), "doc", str(path))
        add_fields(row, run, "run", str(path))
        replies = lines[0]["filtered_resps"]
        reply = replies[0] if len(replies) == 1 and isinstance(replies[0], str) else None
        error = lines[0]["error"] if all(line["error"] for line in lines) else None
        extra = {"expected": lines[0].get("target"), "reply": reply, "error": error}
        add_fields(row, extra, "sample", str(path))
        added.update(add_question(row, lines[0].get("doc")))
        rows.append(row | {TRIAL_ID: found and f"{found['stamp']} {item}"})
    frame = from_records(rows, str(path))
    notes = []
    if not results.get("model_name") and stem == "results":
        runs = len(list(path.parent.glob(f"samples_{glob.escape(task)}_[0-9][0-9][0-9][0-9]-*")))
        note = f"{path.name} has no results file to name its model, so its folder does."
        if runs > 1:
            note += (
                f" The folder has {runs} runs of this task, which are taken for one model's. If "
                "they are not, put back their results files, or give each model a folder."
            )
        notes.append(remark(note, "warning" if runs > 1 else "note"))
    total = ((results.get("n-samples") or {}).get(task) or {}).get("effective", 0)
    if total > len(rows):
        note = (
            f"{path.name} holds {counted(len(rows), 'sample')} of the {total:,} that were run, "
            "so its means can differ from those in the results file."
        )
        notes.append(remark(note))
    # Under "perplexity" each sample has a log-likelihood, whose mean is not that score.
    means = numeric(frame, (name for name in scores if "perplexity" not in name))
    # A file that lacks samples has had its note.
    totals = {} if total > len(rows) else (results.get("results") or {}).get(task) or {}
    stated = tuple(_stated(totals, means))
    log = Log(means, identity=TRIAL_ID, stated=stated, added=tuple(added))
    return Contents(frame, tuple(notes), log, beside)


def _error(record: Record) -> str | None:
    """The harness scores an empty reply, or one in which its filter found no answer, as wrong."""
    if record.get("resps") in ([[""]], [[None]]):
        return "empty reply"
    return "no answer found in the reply" if record["filtered_resps"] == ["[invalid]"] else None


def _stated(totals: Record, scores: tuple[str, ...]) -> Iterator[Stated]:
    for key, value in totals.items():
        metric, _, by_filter = key.partition(",")
        name = next((each for each in (f"{metric}.{by_filter}", metric) if each in scores), None)
        if name and isinstance(value, int | float):
            yield Stated(name, value)


def _results(samples: Path) -> tuple[Record, tuple[Input, ...]]:
    path = _results_of(samples)
    if path is None:
        return {}, ()
    data = read_bytes(path)
    document = parse_json(decode(data, str(path)).utf8, str(path))
    return document, (Input(path.name, sha256(data)),)


def _metrics(lines: list[Record]) -> Record:
    """Scores that are one number for each sample. BLEU and its like exist only for a corpus."""
    metrics = {}
    for number, line in enumerate(lines, 1):
        suffix = f".{line.get('filter', number)}" if len(lines) > 1 else ""
        for name in line.get("metrics") or line:
            value = as_number(line.get(name)) if line.get("metrics") else line[name]
            if name not in _NOT_METRICS and isinstance(value, int | float):
                metrics[name + suffix] = float(value)
    return metrics


READER = Reader(("jsonl", "json"), _recognises, _read)
