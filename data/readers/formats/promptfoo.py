"""Results that promptfoo writes as JSON or JSON Lines."""

from collections import Counter
from typing import Any

from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.logs import add_fields, numeric, short_hash
from matchlift.data.readers.table import Contents, Log
from matchlift.data.trials import OK

# Values of `failureReason`. Both kinds of failure fill the field `error`.
_ASSERTION, _ERROR = 1, 2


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
        item = short_hash([variables, test.get("description")])
        repeats[model, prompt, item] += 1
        failed = _errored(result)
        row = {
            "model": model,
            "task": "promptfoo",
            "item": item,
            "repetition": repeats[model, prompt, item],
            "status": "error" if failed else OK,
            "success": None if failed else float(result["success"]),
            "score": None if failed else result.get("score"),
            "prompt": prompt,
            "prompt_id": short_hash(prompt)[:6],
        }
        add_fields(row, result.get("namedScores"), "score", str(path))
        add_fields(row, variables, "vars", str(path))
        add_fields(row, test.get("metadata"), "metadata", str(path))
        extra = {"description": test.get("description"), "cost": result.get("cost")}
        extra["reply"] = (
            [response["output"]]
            if isinstance(response.get("output"), dict)
            else response.get("output")
        )
        add_fields(row, extra, "test", str(path))
        rows.append(row)
    frame = from_records(rows, str(path))
    graded = ["score"] if any(row["score"] != row["success"] for row in rows) else []
    return Contents(frame, log=Log(("success", *numeric(frame, graded)), ("prompt",)))


def _errored(result: Record) -> bool:
    reason = result.get("failureReason")
    if reason in (_ASSERTION, _ERROR):
        return bool(reason == _ERROR)
    return bool(result.get("error")) and not result.get("gradingResult")


READER = Reader(("json", "jsonl"), _recognises, _read)
