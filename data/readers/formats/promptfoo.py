"""Results that promptfoo writes as JSON or JSON Lines."""

import re
from collections import Counter
from collections.abc import Iterator
from typing import Any

import polars as pl

from matchlift.data.findings import Finding
from matchlift.data.numbers import counted
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.logs import (
    TRIAL_ID,
    add_fields,
    as_number,
    content_id,
    last_line,
    numeric,
)
from matchlift.data.readers.table import Contents, Log, Stated
from matchlift.data.trials import OK

# Values of `failureReason`. Both kinds of failure fill the field `error`.
_ASSERTION, _ERROR = 1, 2
_CACHED = "\0cached"
# How a grader's failure began its reason before such results were marked `graderError`.
_GRADER_FAILED = re.compile(
    r"API (call )?error|Could not (extract|parse) |Error parsing |\S+ produced malformed response"
)


def _recognises(file: File) -> bool:
    return _is_result(file.first_record) or _results(file.document) is not None


def _is_result(record: Any) -> bool:
    if not isinstance(record, dict):
        return False
    return "success" in record and all(
        isinstance(record.get(key), dict) for key in ("provider", "prompt")
    )


def _results(document: Any) -> list[Record] | None:
    """The results in a whole output file, if that is what the document is."""
    while isinstance(document, dict):
        document = document.get("results")
    found = isinstance(document, list) and document and _is_result(document[0])
    return document if found else None


def _read(file: File) -> Contents:
    """An item is a test case. `testIdx` is not: it counts each repeat as a new test."""
    results, path = _results(file.document) or file.records(), file.path
    ordered = sorted(results, key=lambda r: (r.get("promptIdx", 0), r.get("testIdx", 0)))
    rows = []
    repeats = Counter[tuple[str, ...]]()
    columns: dict[tuple[str, str], list[Any]] = {}
    for result in ordered:
        test, response = result.get("testCase") or {}, result.get("response") or {}
        model = result["provider"].get("label") or result["provider"]["id"]
        prompt = result["prompt"].get("label") or result["prompt"].get("raw") or "prompt"
        # One provider listed twice with different settings has one name and two columns.
        seen = columns.setdefault((model, prompt), [])
        if result.get("promptIdx") not in seen:
            seen.append(result.get("promptIdx"))
        model += f" #{len(seen)}" if len(seen) > 1 else ""
        variables = test.get("vars") or result.get("vars") or {}
        item = content_id([variables, test.get("description")])
        repeats[model, prompt, item] += 1
        ungraded = next(_grader_errors(result.get("gradingResult") or {}), None)
        status = "error" if _errored(result) else "grader_error" if ungraded else OK
        failed = status != OK
        row = {
            "model": model,
            "task": "promptfoo",
            "item": item,
            "repetition": repeats[model, prompt, item],
            "status": status,
            "success": None if failed else float(result["success"]),
            "score": None if failed else as_number(result.get("score")),
            "prompt": prompt,
            "prompt_id": content_id(prompt)[:6],
        }
        add_fields(row, None if failed else result.get("namedScores"), "score", str(path))
        add_fields(row, variables, "vars", str(path))
        add_fields(row, test.get("metadata"), "metadata", str(path))
        extra = {"description": test.get("description"), "cost": result.get("cost")}
        extra["reply"] = (
            [response["output"]]
            if isinstance(response.get("output"), dict)
            else response.get("output")
        )
        extra["finish_reason"] = response.get("finishReason")
        extra["error"] = last_line(ungraded or result.get("error")) if failed else None
        add_fields(row, extra, "test", str(path))
        rows.append(row | {TRIAL_ID: result.get("id"), _CACHED: bool(response.get("cached"))})
    frame = from_records(rows, str(path))
    graded = ["score"] if any(row["score"] != row["success"] for row in rows) else []
    failures = sum(row["status"] != OK for row in rows)
    reason = f"it counts {counted(failures, 'error')} of a provider or a grader as failed tests"
    passed = sum(bool(result["success"]) for result in ordered) / len(ordered)
    log = Log(
        ("success", *numeric(frame, graded)),
        identity=TRIAL_ID,
        stated=(Stated("success", passed, (reason,)),) if failures else (),
        added=("prompt_id",),
        combine=_without_cached,
    )
    return Contents(frame, log=log)


def _without_cached(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[Finding]]:
    """A reply from the cache is no further repetition of the one that filled it."""
    reply = "test.reply" if "test.reply" in frame.columns else "reply"
    same, cached = pl.struct("model", "prompt_id", "item", reply, "score"), pl.col(_CACHED)
    again = cached & (~same.is_first_distinct() | (~cached).any().over(same))
    return frame.filter(~again.fill_null(False)).drop(_CACHED), []


def _grader_errors(grading: Record) -> Iterator[str]:
    """A model grader that gave no verdict is logged as a failed assertion."""
    reason = str(grading.get("reason") or "the grader failed")
    by_model = re.search(
        "rubric|graded|factuality|g-eval|relevance|context|select-best",
        str((grading.get("assertion") or {}).get("type")),
    )
    unmarked = by_model and not grading.get("pass") and _GRADER_FAILED.match(reason)
    if unmarked or (grading.get("metadata") or {}).get("graderError"):
        yield reason
    for component in grading.get("componentResults") or ():
        yield from _grader_errors(component or {})


def _errored(result: Record) -> bool:
    reason = result.get("failureReason")
    if reason in (_ASSERTION, _ERROR):
        return bool(reason == _ERROR)
    return bool(result.get("error")) and not result.get("gradingResult")


READER = Reader(("json", "jsonl"), _recognises, _read)
