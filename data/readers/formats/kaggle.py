"""Run files of Kaggle Benchmarks."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

from matchlift.data.numbers import counted
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.logs import add_fields, numeric, short_hash
from matchlift.data.readers.table import Contents, Log, remark
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.data.values import natural_key

_STATES = {"COMPLETED": OK, "QUEUED": NOT_COLLECTED, "RUNNING": NOT_COLLECTED}
_IDS = ("item", "item_id", "question_id", "sample_id", "id")


def _recognises(file: File) -> bool:
    return isinstance(file.document, dict) and {"taskVersion", "state"} <= file.document.keys()


def _read(file: File) -> Contents:
    """One row for each innermost run. The outer run's score is its author's own formula."""
    document, path = file.document, file.path
    rows, fields = [], dict[str, None]()
    places, repeats, by_order = Counter[tuple[str, str]](), Counter[tuple[str, str, str]](), 0
    for run, model in _innermost(document, path.name):
        task = run["taskVersion"]["name"]
        status = _STATES.get(run.get("state", "").rpartition("_")[2], "error")
        result = (run.get("results") or [{}])[0] if status == OK else {}
        returned = result.get("dictResult") or {}
        places[model, task] += 1
        item = _item(run, returned, path if run is document else None)
        by_order += item is None and run is not document
        item = item or f"run {places[model, task]}"
        repeats[model, task, item] += 1
        row = {"model": model, "task": task, "item": item, "repetition": repeats[model, task, item]}
        started = run.get("startTime")
        row |= {"status": status, "run_id": started and f"{run.get('pyRunId')} {started}"}
        if "booleanResult" in result:
            row["passed"] = result["booleanResult"]
        if "numericResult" in result:
            # Protocol buffers leave out a zero.
            row["score"] = float(result["numericResult"].get("value", 0))
        fields |= dict.fromkeys(add_fields(row, returned, "result", str(path)))
        rows.append(row)
    frame = from_records(rows, str(path))
    numbers = numeric(frame, (name for name in fields if not re.search(r"(^|[._])id$", name)))
    marks = [name for name in numbers if re.search("score|correct|pass|reward|payoff", name)]
    scores = (*numeric(frame, ["score"]), *(marks or numbers))
    findings = []
    if scores and (silent := sum("passed" in row for row in rows)):
        findings.append(
            remark(
                f"In {path.name}, {counted(silent, 'run')} of {len(rows):,} returned no scores, "
                "which Kaggle records as a pass or a fail. They count as invalid."
            )
        )
    if by_order:
        findings.append(
            remark(
                f"In {path.name}, {counted(by_order, 'run')} have no item id or prompt, so their "
                "order stands for the item. Pairing them across models assumes the same order; "
                "return an item_id from the task to be sure."
            )
        )
    scores = tuple(dict.fromkeys(scores)) or numeric(frame, ["passed"])
    return Contents(frame, tuple(findings), Log(scores, identity="run_id"))


def _innermost(run: Record, model: str) -> Iterator[tuple[Record, str]]:
    model = (run.get("modelVersion") or {}).get("slug") or model
    if not run.get("subruns"):
        yield run, model
    # Parallel runs are listed as they finish, and numbered as they start.
    for inner in sorted(run.get("subruns", ()), key=lambda r: natural_key(r.get("pyRunId", ""))):
        yield from _innermost(inner, model)


def _item(run: Record, returned: Record, path: Path | None) -> str | None:
    for key in _IDS:
        if (value := returned.get(key)) is not None:
            # Protocol buffers store every number as a float.
            return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    if path and (row := re.search(r"run_param_id_(\d+)", path.name)):
        return row[1]
    asked = (
        content.get("parts")
        for conversation in run.get("conversations", ())
        for request in conversation.get("requests", ())
        for content in request.get("contents", ())
        if content.get("role") == "CONTENT_ROLE_USER"
    )
    first = next(asked, None)
    return short_hash(first) if first else None


READER = Reader(("json",), _recognises, _read)
