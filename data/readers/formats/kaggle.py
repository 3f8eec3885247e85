"""Run files of Kaggle Benchmarks."""

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.logs.record import (
    BATCH,
    LOG,
    PROMPT,
    SETUP,
    TRIAL_ID,
    Log,
    Setup,
    Stated,
    add_fields,
    add_question,
    as_number,
    content_id,
    last_line,
    numeric,
    recorded,
)
from matchlift.data.readers.table import Contents, NoTrialsError
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.data.values import natural_key

_STATES = {"COMPLETED": OK, "QUEUED": NOT_COLLECTED, "RUNNING": NOT_COLLECTED}
# For `_combine`: the run's number, a hash of its result, whether it is only a record of that
# result, and whether its item is an id that its author gave.
_NUMBER, _RESULT, _STUB, _NAMED = "\0number", "\0result", "\0stub", "\0named"
_IDS = ("item", "item_id", "question_id", "sample_id", "id")
_NO_SCORES = FindingKind(
    "input",
    "repair",
    "In {file}, {n:#run} of {total} returned no scores, which Kaggle records as a pass or a fail. "
    "They count as invalid.",
)
_BY_ORDER = FindingKind(
    "input",
    "qualify",
    "{n:#run} had no item id or prompt, so their order stands for the item.",
    "Pairing them across models assumes the same order.",
    remedy="Return an item_id from the task to be sure.",
    severity="note",
)
_PASS_COUNT = FindingKind(
    "input",
    "repair",
    "The task {task} returns a count of passes and a total, so each run's score is the first "
    "divided by the second.",
)


def _recognises(file: File) -> bool:
    return isinstance(file.document, dict) and {"taskVersion", "state"} <= file.document.keys()


def _read(file: File) -> Contents:
    """One row for each innermost run. The outer run's score is its author's own formula."""
    document, path = file.document, file.path
    if not document.get("subruns") and re.search("(?i)aggregated$", document.get("pyRunId", "")):
        raise NoTrialsError(f"{path} has only a merged score. Name the folder of the runs.")
    rows, fields, added = [], dict[str, None](), {"run_id"}
    setups, findings = dict[str, Setup](), dict[Finding, None]()
    places, repeats = Counter[tuple[str, str]](), Counter[tuple[str, str, str]]()
    for run, model in _innermost(document, path.name):
        task = run["taskVersion"]["name"]
        status = _STATES.get(run.get("state", "").rpartition("_")[2], "error")
        result = (run.get("results") or [{}])[0] if status == OK else {}
        returned = result.get("dictResult") or {}
        places[model, task] += 1
        prompt = _prompt(run)
        named = _returned_id(returned) or (_row_id(path, model) if run is document else None)
        item = named or (content_id(prompt) if prompt else None)
        item = item or f"run {places[model, task]}"
        repeats[model, task, item] += 1
        row = {"model": model, "task": task, "item": item, "repetition": repeats[model, task, item]}
        started = run.get("startTime")
        row |= {"status": status, "run_id": started and f"{run.get('pyRunId')} {started}"}
        if "booleanResult" in result:
            row["passed"] = result["booleanResult"]
        if "numericResult" in result:
            row |= _score(run)
            findings |= {_PASS_COUNT(task=task): None} if "passes" in row else {}
        fields |= dict.fromkeys(add_fields(row, returned, "result"))
        if error := last_line(run.get("errorMessage")):
            add_fields(row, {"error": error}, "run")
            if re.search("LengthFinishReason|length limit was reached", error):
                row["status"] = "length"
        added.update(add_question(row, prompt))
        asked = "\n".join(part.get("text", "") for part in prompt or ())
        add_fields(row, {"prompt_text": asked or None}, "run")
        # A merged run keeps only the name of its task.
        if len(run["taskVersion"]) > 1 or prompt:
            setup = _setup(run)
            setups[row.setdefault(SETUP, setup.key)] = setup
        # Each item of one evaluation has a file of its own.
        row |= {TRIAL_ID: row["run_id"], BATCH: str(path.parent) if run is document else None}
        row[PROMPT] = prompt and content_id([_prompt(run, "SYSTEM"), prompt])
        row |= {_NUMBER: run.get("pyRunId"), _RESULT: content_id([model, task, status, result])}
        rows.append(row | {_STUB: run is not document and not prompt, _NAMED: named is not None})
    frame = from_records(rows, str(path))
    numbers = numeric(frame, (name for name in fields if not re.search(r"(^|[._])id$", name)))
    marks = [name for name in numbers if re.search("score|correct|pass|reward|payoff", name)]
    scores = (*numeric(frame, ["score"]), *(marks or numbers))
    if scores and (silent := sum("passed" in row for row in rows)):
        findings[_NO_SCORES(file=path.name, n=silent, total=len(rows))] = None
    scores = tuple(dict.fromkeys(scores)) or numeric(frame, ["passed"])
    stated = []
    if document.get("subruns") and "numericResult" in (document.get("results") or [{}])[0]:
        total = _score(document)["score"]
        if isinstance(total, float) and len(scores) == 1:
            stated.append(Stated(scores[0], total, {"outer": True}, rounding=0.005))
    shares = ("score",) if "passes" in frame.columns else ()
    log = Log(scores, (*setups.values(),), (), tuple(stated), tuple(added), _combine, shares)
    return Contents(frame, tuple(findings), log)


def _innermost(run: Record, model: str) -> Iterator[tuple[Record, str]]:
    model = (run.get("modelVersion") or {}).get("slug") or model
    if not run.get("subruns"):
        yield run, model
    # Parallel runs are listed as they finish, and numbered as they start.
    for inner in sorted(run.get("subruns", ()), key=lambda r: natural_key(r.get("pyRunId", ""))):
        yield from _innermost(inner, model)


def _returned_id(returned: Record) -> str | None:
    for key in _IDS:
        if (value := returned.get(key)) is not None:
            # Protocol buffers store every number as a float.
            return str(value).removesuffix(".0") if isinstance(value, float) else str(value)
    return None


def _row_id(path: Path, model: str) -> str | None:
    """The index of the evaluation data, any text, stands in the file's name before the model."""
    slug = r"[\W_]*".join(map(re.escape, re.findall(r"[^\W_]", model)))
    for form in (rf"(.+)_{slug}\W*\.run\.", r"(\d+)_", r"(.+?)\.run\."):
        if match := re.search(f"run_param_id_{form}", path.name, re.IGNORECASE):
            return match[1]
    return None


def _setup(run: Record) -> Setup:
    task = run["taskVersion"]
    record = {"task_version": task.get("versionNumber"), "definition": task.get("definition")}
    return Setup(recorded(record) | recorded(run.get("modelVersion"), "slug|id"))


def _score(run: Record) -> dict[str, Any]:
    """A task's pair is stored as a value and its interval, even if it is passes and a total."""
    result = run["results"][0]["numericResult"]
    # Protocol buffers leave out a zero.
    value, second = (as_number(result.get(key, 0)) for key in ("value", "confidenceInterval"))
    declared = re.search(r"->\s*[tT]uple\[\s*(\w+)", run["taskVersion"].get("definition", ""))
    if declared:
        is_count = declared[1] == "int" and (second or not value)
    else:
        is_count = value is not None and second and value % 1 == second % 1 == 0 <= value <= second
    if not is_count:
        return {"score": value}
    return {"score": value / second if second else None, "passes": value, "total": second}


def _prompt(run: Record, role: str = "USER") -> Any:
    asked = (
        content.get("parts")
        for conversation in run.get("conversations", ())
        for request in conversation.get("requests", ())
        for content in request.get("contents", ())
        if content.get("role") == f"CONTENT_ROLE_{role}"
    )
    return next(asked, None)


def _combine(frame: pl.DataFrame) -> tuple[pl.DataFrame, list[Finding]]:
    """Each run once, under the id that any of its records gives it."""
    if frame[LOG].n_unique() > 1:
        frame = _with_known_ids(frame.filter(~_repeats_a_run(frame)))
    by_order = frame.filter(pl.col(_STUB) & ~pl.col(_NAMED)).height
    return frame.drop(_NUMBER, _RESULT, _STUB, _NAMED), [_BY_ORDER(n=by_order)] if by_order else []


def _repeats_a_run(frame: pl.DataFrame) -> pl.Series:
    """A merged or cached run lists results with no transcript, and their runs may be beside it."""
    frame = frame.with_row_index("\0row")
    whole = frame.filter(~pl.col(_STUB).fill_null(False))
    # What shares its start time with another record is found by that.
    unknown = frame.filter(
        _STUB, ~pl.col("run_id").is_in(whole["run_id"].implode()).fill_null(False)
    )
    repeats = []
    for (file,), stubs in unknown.partition_by(LOG, as_dict=True).items():
        its_runs = frame.filter(pl.col(LOG) == file)["run_id"].implode()
        others = whole.filter(
            pl.col(LOG) != file, ~pl.col("run_id").is_in(its_runs).fill_null(False)
        )
        numbered = set(others.select("model", _NUMBER).iter_rows())
        known = set(others.select(_NUMBER, _RESULT).iter_rows())
        rows = stubs.select("\0row", "model", _NUMBER, _RESULT).rows()
        if Counter(stubs[_RESULT]) <= Counter(others[_RESULT]):
            repeats += [row for row, *_ in rows]
            continue
        # Only some are here. One number with two results would show another session's runs.
        same = {
            row: (n, result) in known for row, model, n, result in rows if (model, n) in numbered
        }
        repeats += list(same) if all(same.values()) else []
    return pl.int_range(frame.height, eager=True).is_in(repeats)


def _with_known_ids(frame: pl.DataFrame) -> pl.DataFrame:
    """An outer run does not keep the ids that its inner runs' own files have in their names."""
    named = pl.col("item").filter(_NAMED)
    for keys in (["model", "task", "run_id"], ["task", "question"]):
        if keys[-1] in frame.columns:
            has_one_id = (named.n_unique().over(keys) == 1) & pl.col(keys[-1]).is_not_null()
            takes = has_one_id & ~pl.col(_NAMED)
            frame = frame.with_columns(
                pl.when(takes).then(named.first().over(keys)).otherwise("item").alias("item"),
                (pl.col(_NAMED) | takes).alias(_NAMED),
            )
    return frame


READER = Reader(("json",), _recognises, _read)
