"""Samples that lm-evaluation-harness writes with --log_samples."""

import hashlib
import re
from pathlib import Path
from typing import Any

from matchlift.data.numbers import counted
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.json_text import parse_json
from matchlift.data.readers.logs import add_fields, numeric
from matchlift.data.readers.table import Contents, Input, Log, SamplesElsewhereError, remark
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


def _results_of(samples: Path) -> Path | None:
    found = _NAME.fullmatch(samples.name)
    return samples.with_name(f"results_{found['stamp']}.json") if found else None


def _read(file: File) -> Contents:
    """One row for each document, though the file has a line for each of its filters."""
    path = file.path
    if _is_results(file.document):
        raise SamplesElsewhereError(
            f"{path} has only totals, and no samples file is beside it. "
            "Run lm_eval with --log_samples.",
            [other.name for other in sorted(path.parent.iterdir()) if _results_of(other) == path],
        )
    found = _NAME.fullmatch(path.name)
    task = found["task"] if found else path.name.partition(".json")[0].removeprefix("samples_")
    results, beside = _results(path)
    model = results.get("model_name") or path.resolve().parent.name.replace("__", "/")
    config = results.get("config") or {}
    run = {key: config.get(key) for key in ("model_args", "gen_kwargs")}
    run = {key: None if value is None else str(value) for key, value in run.items()}
    run["num_fewshot"] = (results.get("n-shot") or {}).get(task)
    run["system_instruction"] = results.get("system_instruction")
    documents: dict[Any, list[Record]] = {}
    for record in file.records():
        # The prompts are most of a file, and are not needed.
        lean = {key: value for key, value in record.items() if key not in ("arguments", "resps")}
        documents.setdefault(record["doc_id"], []).append(lean)
    rows, scores, settings = [], dict[str, None](), dict[str, None]()
    for item, lines in documents.items():
        row = {"model": model, "task": task, "item": str(item), "repetition": 1, "status": OK}
        scores |= dict.fromkeys(add_fields(row, _metrics(lines), "score", str(path)))
        add_fields(row, lines[0].get("doc"), "doc", str(path))
        settings |= dict.fromkeys(add_fields(row, run, "run", str(path)))
        replies = lines[0]["filtered_resps"]
        reply = replies[0] if len(replies) == 1 and isinstance(replies[0], str) else None
        add_fields(row, {"expected": lines[0].get("target"), "reply": reply}, "sample", str(path))
        rows.append(row)
    frame = from_records(rows, str(path))
    notes = []
    if not results.get("model_name"):
        notes.append(f"{path.name} has no results file to name its model, so its folder does.")
    total = ((results.get("n-samples") or {}).get(task) or {}).get("effective", 0)
    if total > len(rows):
        notes.append(
            f"{path.name} holds {counted(len(rows), 'sample')} of the {total:,} that were run, "
            "so its means can differ from those in the results file."
        )
    # Under "perplexity" each sample has a log-likelihood, whose mean is not that score.
    means = numeric(frame, (name for name in scores if "perplexity" not in name))
    return Contents(frame, tuple(map(remark, notes)), Log(means, tuple(settings)), beside)


def _results(samples: Path) -> tuple[Record, tuple[Input, ...]]:
    path = _results_of(samples)
    if path is None or not path.is_file():
        return {}, ()
    data = read_bytes(path)
    document = parse_json(decode(data, str(path)).utf8, str(path))
    return document, (Input(path.name, hashlib.sha256(data).hexdigest()),)


def _metrics(lines: list[Record]) -> Record:
    """Scores that are one number for each sample. BLEU and its like exist only for a corpus."""
    metrics = {}
    for number, line in enumerate(lines, 1):
        suffix = f".{line.get('filter', number)}" if len(lines) > 1 else ""
        for name in line.get("metrics") or line:
            if name not in _NOT_METRICS and isinstance(line.get(name), int | float):
                metrics[name + suffix] = float(line[name])
    return metrics


READER = Reader(("jsonl", "json"), _recognises, _read)
