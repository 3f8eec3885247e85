"""Results that promptfoo writes as JSON or JSON Lines."""

import json
import re
from collections import Counter
from collections.abc import Iterator, Sequence
from typing import Any

from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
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
    as_number,
    content_id,
    last_line,
    recorded,
)
from matchlift.data.readers.table import Contents
from matchlift.data.trials import OK

# Values of `failureReason`. Both kinds of failure fill the field `error`.
_ASSERTION, _ERROR = 1, 2
# How a grader's failure began its reason before such results were marked `graderError`.
_GRADER_FAILED = re.compile(
    r"API (call )?error|Could not (extract|parse) |Error parsing |\S+ produced malformed response"
)
# What names a run, says how it is run or chooses its tests, and what the results hold again.
_NOT_SETUP = (
    r"description|tags|metadata|sharing|outputPath|writeLatestResults|tracing|env|derivedMetrics"
    r"|\w+Options|tests|scenarios|redteam|prompts|providers|targets|basePath"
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
    return document if isinstance(document, list) and any(map(_is_result, document[:1])) else None


def _read(file: File) -> Contents:
    """An item is a test case. `testIdx` is not: it counts each repeat as a new test."""
    results = _results(file.document) or file.records()
    results = sorted(results, key=lambda r: (r.get("promptIdx", 0), r.get("testIdx", 0)))
    items = _items(results)
    document = file.document if isinstance(file.document, dict) else {}
    setups = _setups(results, items, document)
    rows, repeats = [], Counter[tuple[str, ...]]()
    for result, item, setup in zip(results, items, setups, strict=True):
        test, response = result.get("testCase") or {}, result.get("response") or {}
        run = (_model(result), setup.key, item)
        repeats[run] += 1
        ungraded = next(_grader_errors(result.get("gradingResult") or {}), None)
        status = "error" if _errored(result) else "grader_error" if ungraded else OK
        failed = status != OK
        row = {
            "model": _model(result),
            "task": "promptfoo",
            "item": item,
            "repetition": repeats[run],
            "status": status,
            "success": None if failed else float(result["success"]),
            "score": None if failed else as_number(result.get("score")),
            "prompt": _label(result),
            "prompt_id": content_id(_label(result))[:6],
        }
        add_fields(row, None if failed else result.get("namedScores"), "score")
        add_fields(row, _variables(result), "vars")
        add_fields(row, test.get("metadata"), "metadata")
        output, usage = response.get("output"), response.get("tokenUsage") or {}
        extra = {
            "description": test.get("description"),
            "prompt_text": result["prompt"].get("raw"),
            "cost": result.get("cost"),
            "reply": [output] if isinstance(output, dict) else output,
            "finish_reason": response.get("finishReason"),
            "error": last_line(ungraded or result.get("error")) if failed else None,
            # A reply from the cache is logged as using none.
            "input_tokens": usage.get("prompt") or None,
            "output_tokens": usage.get("completion") or None,
        }
        add_fields(row, extra, "test")
        raw = result["prompt"].get("raw")
        row |= {SETUP: run[1], TRIAL_ID: result.get("id"), CACHED: bool(response.get("cached"))}
        row |= {PROMPT: content_id(raw) if raw and not failed else None}
        # Each repeat has an entry of its own in the cache.
        row |= {REPLY_ID: content_id([repeats[run], raw, output])}
        rows.append(row | {GRADING: content_id([item, _grading(result)])})
    graded = ["score"] if any(row["score"] != row["success"] for row in rows) else []
    failures = sum(row["status"] != OK for row in rows)
    passed = sum(bool(result["success"]) for result in results) / len(results)
    derived = (document.get("config") or {}).get("derivedMetrics") or ()
    log = Log(
        ("success", *graded),
        tuple({setup.key: setup for setup in setups}.values()),
        tuple(Metric(metric["name"]) for metric in derived),
        stated=(Stated("success", passed, {"errored": failures}),) if failures else (),
        added=("prompt_id",),
    )
    return Contents(from_records(rows, file.name), log=log)


def _model(result: Record) -> str:
    return str(result["provider"].get("label") or result["provider"]["id"])


def _label(result: Record) -> str:
    return str(result["prompt"].get("label") or result["prompt"].get("raw") or "prompt")


def _variables(result: Record) -> Record:
    return (result.get("testCase") or {}).get("vars") or result.get("vars") or {}


def _grading(result: Record) -> Record:
    return recorded(result.get("testCase"), "vars|description|metadata")


def _items(results: Sequence[Record]) -> list[str]:
    """Tests are known by their variables and description, and if those tie by their assertions."""
    tests = [[_variables(r), (r.get("testCase") or {}).get("description")] for r in results]
    pairs = [(content_id(t), content_id(_grading(r))) for t, r in zip(tests, results, strict=True)]
    gradings = Counter(test for test, _ in set(pairs))
    return [test if gradings[test] == 1 else content_id([test, grading]) for test, grading in pairs]


def _setups(results: Sequence[Record], items: Sequence[str], document: Record) -> list[Setup]:
    """The set-up of each result: one provider with its settings, and one prompt."""
    summary = document.get("results")
    prompts = dict(enumerate(summary.get("prompts") or ())) if isinstance(summary, dict) else {}
    config = document.get("config") or {}
    providers = config.get("providers") or config.get("targets") or []
    providers = providers if isinstance(providers, list) else [providers]
    shared = recorded(config, _NOT_SETUP)
    listed = [entry for entry in providers if isinstance(entry, dict)]
    # An entry may also be written as {id: options}.
    listed += [
        {"id": name, **options}
        for entry in listed
        if "id" not in entry
        for name, options in entry.items()
        if isinstance(options, dict)
    ]
    wordings = _wordings(results, items)
    columns: dict[tuple[str, str], list[Any]] = {}
    setups = []
    for result, wording in zip(results, wordings, strict=True):
        # One provider listed twice has one name, and two columns of results.
        model, column = _model(result), result.get("promptIdx", 0)
        twins = columns.setdefault((model, _label(result)), [])
        twins += [] if column in twins else [column]
        place = twins.index(column)
        entries = [entry for entry in listed if (entry.get("label") or entry.get("id")) == model]
        entries = entries or (listed[-1:] if len(providers) == 1 else [])
        provider = {**(entries[place] if place < len(entries) else {}), **result["provider"]}
        settings = {
            **recorded(
                {**(provider.get("config") or {}), **(result["prompt"].get("config") or {})}
            ),
            **recorded(provider, "id|label|config|delay|prompts|env"),
            "provider_id": provider.get("id"),
            **shared,
        }
        template = wording or prompts.get(column, {}).get("raw")
        content = recorded({"prompt": _label(result), "prompt_template": template})
        setups.append(Setup(settings | {"listing": place + 1}, content))
    return setups


def _wordings(results: Sequence[Record], items: Sequence[str]) -> list[str | None]:
    """Each result's template, where prompts with one label share a column of results.

    They show as different texts for one test. Its variables are put back as names, and the other
    tests' texts go with the most similar. A text that changes with each repeat is one prompt.
    """
    templates = [_template(result) for result in results]
    columns = [(_model(r), _label(r), r.get("promptIdx")) for r in results]
    of_test: dict[tuple[Any, ...], dict[str, None]] = {}
    for column, item, template in zip(columns, items, templates, strict=True):
        of_test.setdefault((column, item), {})[template] = None
    uses = Counter(zip(columns, templates, strict=True))
    slots = Counter(zip(columns, (r.get("testIdx") for r in results), strict=True))
    crowded = {column for (column, test), count in slots.items() if count > 1 and test is not None}
    known: dict[Any, list[str]] = {}
    for (column, _), texts in of_test.items():
        recurs = column in crowded or all(uses[column, text] > len(texts) for text in texts)
        if recurs and len(texts) > len(known.get(column, [""])):
            known[column] = list(texts)

    def nearest(template: str, candidates: list[str]) -> str:
        words = set(template.split())
        return min(candidates, key=lambda text: (text != template, len(words ^ set(text.split()))))

    pairs = zip(columns, templates, strict=True)
    return [nearest(text, known[column]) if column in known else None for column, text in pairs]


def _template(result: Record) -> str:
    text = str(result["prompt"].get("raw"))
    for name, value in sorted(_variables(result).items(), key=lambda pair: -len(str(pair[1]))):
        for form in filter(None, (str(value), json.dumps(str(value))[1:-1])):
            text = text.replace(form, f"{{{{{name}}}}}")
    return text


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
