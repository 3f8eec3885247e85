"""Logs of Inspect, as .eval archives or JSON."""

import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, quoted
from matchlift.data.numbers import counted
from matchlift.data.readers.archives import Archive, check_unpacked
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, flatten, from_records
from matchlift.data.readers.json_text import parse_json
from matchlift.data.readers.logs import (
    TRIAL_ID,
    add_fields,
    add_question,
    as_number,
    last_line,
    numeric,
)
from matchlift.data.readers.table import Contents, Log, NoTrialsError, Stated, remark
from matchlift.data.trials import OK

_VERSION = 2
_HEADERS = ("header.json", "_journal/start.json")
# A sample is one member, or a folder of parts.
_SAMPLE = r"samples/.*_epoch_\d+(/sample)?\.json"
# Inspect's own mapping: correct, partial, incorrect, no answer.
_GRADES = {"C": 1.0, "P": 0.5, "I": 0.0, "N": 0.0}
# A score's `reason` when it says nothing about the model, and when the model gave no usable reply.
_UNGRADED = ("grader_failed", "scoring_failed")
_UNUSABLE = ("invalid_response_format", "no_response")
_SAMPLING = (
    "temperature",
    "top_p",
    "max_tokens",
    "reasoning_effort",
    "system_message",
    "top_k",
    "reasoning_tokens",
)


def _recognises(file: File) -> bool:
    if file.archive:
        return any(header in file.archive.sizes for header in _HEADERS)
    spec = file.document.get("eval") if isinstance(file.document, dict) else None
    return isinstance(spec, dict) and "task" in spec and "model" in spec


def _read(file: File) -> Contents:
    if not (archive := file.archive):
        return _contents(file.document, file.document.get("samples") or (), file.path)
    # A run that was cut short has only the journal's header.
    header = next(name for name in _HEADERS if name in archive.sizes)
    return _contents(parse_json(archive.read(header), file.name), _samples(archive), file.path)


def _samples(archive: Archive) -> Iterator[Record]:
    """One at a time: the summaries beside them shorten metadata, and transcripts are large."""
    members = [name for name in archive.sizes if re.fullmatch(_SAMPLE, name)]
    check_unpacked(sum(map(archive.sizes.__getitem__, members)), archive.name, limits.LOG_BYTES)
    for member in members:
        sample = parse_json(archive.read(member), archive.name)
        metadata = member.removesuffix("sample.json") + "metadata.json"
        if metadata in archive.sizes:
            sample["metadata"] = parse_json(archive.read(metadata), archive.name)
        yield sample


def _contents(header: Record, samples: Iterable[Record], path: Path) -> Contents:
    if header.get("version", _VERSION) > _VERSION:
        raise InputError(
            f"{path} is an Inspect log of format {header['version']}, and this matchlift reads up "
            f"to format {_VERSION}. Upgrade matchlift."
        )
    spec = header["eval"]
    config = spec.get("model_generate_config") or {}
    config |= (header.get("plan") or {}).get("config") or {}
    run = {key: config[key] for key in _SAMPLING if key in config} | (spec.get("task_args") or {})
    run |= {"solver": spec["solver"]} if spec.get("solver") else {}
    run |= spec.get("solver_args") or {}
    # Two local checkpoints have one name, and differ only here.
    run |= {"model_args": str(spec["model_args"])} if spec.get("model_args") else {}
    rows, scores = [], dict[str, None]()
    added, ungraded = set[str](), 0
    for sample in samples:
        row = {
            "model": spec["model"],
            "task": spec["task"],
            "item": str(sample["id"]),
            "repetition": sample.get("epoch", 1),
            "status": _status(sample),
        }
        scores |= dict.fromkeys(add_fields(row, _scores(sample, str(path)), "score", str(path)))
        add_fields(row, sample.get("metadata"), "metadata", str(path))
        add_fields(row, run, "task_args", str(path))
        add_fields(row, spec.get("metadata"), "eval", str(path))
        add_fields(row, _reply(sample), "sample", str(path))
        added.update(add_question(row, _question(sample)))
        ungraded += any(_is_ungraded(score) for score in _scored(sample).values())
        rows.append(row | {TRIAL_ID: sample.get("uuid")})
    if not rows:
        raise NoTrialsError(f"{path} has no samples. Run the evaluation with samples logged.")
    frame = from_records(rows, str(path)).sort("item", "repetition")
    log = Log(
        numeric(frame, scores),
        run=spec.get("task_id"),
        created=spec.get("created", ""),
        identity=TRIAL_ID,
        stated=tuple(_stated(header, frame, list(scores), ungraded)),
        added=tuple(added),
    )
    if (status := header.get("status", "started")) == "success":
        return Contents(frame, log=log)
    message = (
        f"The run in {path.name} did not finish (its status is {quoted(status)}), so the results "
        f"rest on the {counted(len(rows), 'sample')} that it logged. Finish it with eval-retry."
    )
    return Contents(frame, (remark(message, "warning"),), log)


def _stated(
    header: Record, frame: pl.DataFrame, scores: list[str], ungraded: int
) -> Iterator[Stated]:
    reasons = []
    if ungraded:
        reasons.append(f"the grader failed on {counted(ungraded, 'sample')}, which are left out")
    if failed := frame["status"].is_in(["error", "invalidated"]).sum():
        reasons.append(f"{counted(int(failed), 'sample')} errored or were invalidated")
    for result in (header.get("results") or {}).get("scores") or ():
        names = (f"{result.get('scorer')}.{result.get('name')}", result.get("name"))
        name = next((name for name in names if name in scores), None)
        metrics = result.get("metrics") or {}
        value = (metrics.get("accuracy") or metrics.get("mean") or {}).get("value")
        if name is None or not isinstance(value, int | float):
            continue
        reducer = result.get("reducer") or "mean"
        epochs = [f"the log reduces epochs by {reducer}, and matchlift averages them"]
        yield Stated(name, value, (*reasons, *(epochs if reducer != "mean" else ())))


def _question(sample: Record) -> list[Any] | None:
    """The input before any solver, without a system message or the order of the choices."""
    asked = sample.get("input")
    if isinstance(asked, list):
        asked = [message.get("content") for message in asked if message.get("role") != "system"]
        asked = asked[0] if len(asked) == 1 else asked
    return [asked, sorted(sample.get("choices") or ())] if asked else None


def _is_ungraded(score: Record) -> bool:
    """Before scores had a reason, a grader that gave no grade was logged as a wrong answer."""
    lost = str(score.get("explanation")).startswith("Grade not found in model output")
    return lost or score.get("reason") in _UNGRADED


def _status(sample: Record) -> str:
    if sample.get("error"):
        return "error"
    if (scores := _scored(sample).values()) and all(map(_is_ungraded, scores)):
        return "grader_error"
    return "invalidated" if sample.get("invalidation") else OK


def _scored(sample: Record) -> Record:
    """Early logs have one `score`."""
    return sample.get("scores") or ({"score": sample["score"]} if sample.get("score") else {})


def _scores(sample: Record, name: str) -> Record:
    scored = _scored(sample).items()
    values = {scorer: None if _is_ungraded(each) else each.get("value") for scorer, each in scored}
    return {key: _number(value) for key, value in flatten(values, name).items()}


def _number(value: Any) -> Any:
    """What Inspect would average. A grade that it does not know stays text, where it takes 0."""
    return _GRADES[value] if isinstance(value, str) and value in _GRADES else as_number(value)


def _reply(sample: Record) -> Record:
    output = sample.get("output") or {}
    choice = (output.get("choices") or [{}])[0]
    content = (choice.get("message") or {}).get("content") or []
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content
    attachments = sample.get("attachments") or {}

    def joined(kind: str) -> str | None:
        texts = [
            part.get("summary") if part.get("redacted") else part.get(kind)
            for part in parts
            if part.get("type") == kind
        ]
        whole = [
            attachments.get(text.removeprefix("attachment://"), text) for text in texts if text
        ]
        return "\n".join(whole) or None

    usage = output.get("usage") or {}
    limit = (sample.get("limit") or {}).get("type")
    # That a reply which was cut off has no answer is the same failure again.
    whole = not limit and choice.get("stop_reason") not in ("max_tokens", "model_length")
    reasons = [score.get("reason") for score in _scored(sample).values() if whole]
    error = (sample.get("error") or {}).get("message") or output.get("error")
    return {
        "answer": next((score.get("answer") for score in _scored(sample).values()), None),
        "expected": sample.get("target"),
        "n_choices": len(sample.get("choices") or ()) or None,
        "reply": joined("text"),
        "reasoning": joined("reasoning"),
        "stop_reason": f"{limit}_limit" if limit else choice.get("stop_reason"),
        "error": last_line(error) or next((each for each in reasons if each in _UNUSABLE), None),
        "input_tokens": usage.get("input_tokens"),
        "output_tokens": usage.get("output_tokens"),
    }


READER = Reader(("eval", "json"), _recognises, _read)
