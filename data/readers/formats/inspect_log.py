"""Logs of Inspect, as .eval archives or JSON."""

import json
import re
from collections.abc import Iterable, Iterator
from itertools import takewhile
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.archives import Archive, check_unpacked
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, flatten, from_records
from matchlift.data.readers.json_text import parse_json
from matchlift.data.readers.logs.record import (
    CACHED,
    FAILED,
    GRADER,
    GRADING,
    PROMPT,
    REPLY_ID,
    REQUEST,
    RETRY_ID,
    REVISION,
    SERVED,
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
    last_line,
    prompt_text,
    recorded,
    without_secrets,
)
from matchlift.data.readers.table import Contents, NoTrialsError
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
# Inspect's own list of the generation settings that do not change a reply.
_TRANSPORT = r"(attempt_|stream_idle_)?timeout|adaptive_connections|batch|cache(_prompt)?"
_SCHEDULING = (
    r"sample_(id|shuffle)|epochs(_reducer)?|\w+_on_(error|fail)|log_\w+|score_display|acp_server"
    r"|max_(samples|tasks|subprocesses|sandboxes|dataset_memory)|sandbox_\w+|notification"
)
# What names a run or its software, and what `_setup` reads in another form.
_NOT_SETUP = (
    r"\w+_id|created|tags|revision|packages|viewer|shards|(headline_)?metrics?|\w+_passed|dataset"
    r"|task(_(file|args|attribs|display_name|description|registry_name))?|model(_generate_config)?"
    r"|config|scorers"
)
_MEANS = ("accuracy", "mean")
_ERRORS_OF_MEAN = r"(bootstrap_)?(std|stderr|var)|ci\w*|(\w+_)?(lower|upper)|\w+_stderr"
_FALLBACK_MODEL = "\0fallback"
_UNFINISHED = FindingKind(
    "input",
    "qualify",
    "The run in {file} did not finish (its status is {status:quoted}), so it gives only the "
    "{n:#sample} that it logged.",
    remedy="Finish it with inspect eval-retry.",
)
_FALLBACK = FindingKind(
    "fallback-model",
    "qualify",
    "{fallback} answered in place of {name} in {n} of the {total:#trial} in {file}.",
    "The scores are those of the two together, as in the log. The column fallback_model marks "
    "those trials.",
    readings={"For the other trials alone": "--where 'fallback_model IS NULL'"},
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
    spec, setup = header["eval"], _setup(header)
    run = recorded(_generation(header), _TRANSPORT) | without_secrets(spec.get("task_args") or {})
    run |= without_secrets({"solver": spec.get("solver"), **(spec.get("solver_args") or {})})
    run["model_args"] = str(without_secrets(spec["model_args"])) if spec.get("model_args") else None
    run = {key: value for key, value in run.items() if value is not None}
    shared = {SETUP: setup.key, RETRY_ID: spec.get("task_id")}
    rows, scores, metrics = [], dict[str, None](), dict[Metric, None]()
    added, ungraded, status = set[str](), 0, header.get("status", "started")
    for sample in samples:
        row = {
            "model": spec["model"],
            "task": spec["task"],
            "item": str(sample["id"]),
            "repetition": sample.get("epoch", 1),
            "status": _status(sample),
        }
        values = {}
        for scorer, score in _scored(sample).items():
            parts = score.get("metadata") or {}
            if "sum_log_probs" in parts and "num_tokens" in parts:
                metric = add_perplexity(row, scorer, parts["sum_log_probs"], parts["num_tokens"])
                metrics[metric] = None
            else:
                values[scorer] = None if _is_ungraded(score) else score.get("value")
        values = {key: _number(value) for key, value in flatten(values, str(path)).items()}
        scores |= dict.fromkeys(add_fields(row, values, "score"))
        add_fields(row, sample.get("metadata"), "metadata")
        add_fields(row, run, "task_args")
        add_fields(row, without_secrets(spec.get("metadata")), "eval")
        add_fields(row, {**_reply(sample), **_usage(sample, spec["model"])}, "sample")
        add_fields(row, _exchange(sample), "sample")
        added.update(add_question(row, _question(sample)))
        ungraded += any(_is_ungraded(score) for score in _scored(sample).values())
        row[FAILED] = row["status"] != OK or status != "success"
        rows.append({**row, **shared, **_identity(sample, spec, setup, path)})
    if not rows:
        raise NoTrialsError(f"{path} has no samples. Run the evaluation with samples logged.")
    frame = from_records(rows, str(path)).sort("item", "repetition")
    frame, findings = _with_fallbacks(frame, spec["model"], path)
    errored = frame["status"].is_in(["error", "invalidated"]).sum()
    stated, others = _stated(header, scores, {"ungraded": ungraded, "errored": errored})
    metrics |= {Metric(name): None for name in others if not (metrics and "perplexity" in name)}
    if status != "success":
        findings.append(_UNFINISHED(file=path.name, status=status, n=len(rows)))
    log = Log(tuple(scores), (setup,), tuple(metrics), tuple(stated), tuple(added))
    return Contents(frame, tuple(findings), log)


def _identity(sample: Record, spec: Record, setup: Setup, path: Path) -> Record:
    """How the trial is known in another log, and how late this record of it is."""
    trial = sample.get("uuid")
    if not trial and spec.get("task_id"):
        # A new scoring changes the graders, and nothing else.
        asking = {k: v for k, v in setup.settings.items() if not k.startswith("scorer.")}
        place = [spec["task_id"], sample["id"], sample.get("epoch")]
        trial = content_id([place, asking, setup.content, sample.get("output")])
    events = [e for e in sample.get("events") or () if e.get("event") in ("score", "score_edit")]
    events.append(sample.get("invalidation") or {})
    scored = max(str(event.get("timestamp") or "") for event in events)
    # `inspect score` calls its logs NAME-scored, then NAME-scored-1.
    scorings = sum(int(n or 0) + 1 for n in re.findall(r"-scored-?(\d*)", path.name))
    return {TRIAL_ID: trial, REVISION: f"{spec.get('created')} {scored} {scorings:04}"}


def _with_fallbacks(
    frame: pl.DataFrame, model: str, path: Path
) -> tuple[pl.DataFrame, list[Finding]]:
    """A router's fallback shows only as a second name on the replies."""
    served = frame[SERVED].drop_nulls().unique()
    others = [name for name in served if model.rpartition("/")[2] not in name]
    if 1 < len(served) > len(others):
        routed = pl.when(pl.col(SERVED).is_in(others)).then(SERVED)
        frame = frame.with_columns(
            pl.coalesce(_FALLBACK_MODEL, routed), pl.when(routed.is_null()).then(SERVED)
        )
    counts = frame[_FALLBACK_MODEL].drop_nulls().value_counts().sort(_FALLBACK_MODEL).rows()
    findings = [
        _FALLBACK(fallback=other, name=model, n=n, total=frame.height, file=path.name)
        for other, n in counts
    ]
    frame = (
        frame.rename({_FALLBACK_MODEL: "fallback_model"}) if counts else frame.drop(_FALLBACK_MODEL)
    )
    return frame, findings


def _generation(header: Record) -> Record:
    plan = header.get("plan") or {}
    return {**(header["eval"].get("model_generate_config") or {}), **(plan.get("config") or {})}


def _setup(header: Record) -> Setup:
    spec, plan = header["eval"], header.get("plan") or {}
    steps = [*(plan.get("steps") or ()), *filter(None, [plan.get("finish")])]
    solvers = [str(step.get("solver")).rpartition("/")[2] for step in steps]
    # Early logs list their scorers only with the results.
    scorers = spec.get("scorers") or (header.get("results") or {}).get("scores") or ()
    settings = {
        **recorded(_generation(header), _TRANSPORT),
        **recorded(spec, _NOT_SETUP),
        **recorded(_numbered(solvers, [step.get("params") for step in steps])),
        **recorded({"solvers": ", ".join(solvers)}),
        **recorded(spec.get("config"), _SCHEDULING),
        **recorded({"scorer": {s["name"]: s.get("options") or s.get("params") for s in scorers}}),
    }
    settings |= {f"scorer.{scorer['name']}": "used" for scorer in scorers}
    dataset = (spec.get("dataset") or {}).get("name")
    return Setup(settings, recorded(spec.get("task_args")) | recorded({"dataset_name": dataset}))


def _numbered(names: list[str], values: list[Any]) -> Record:
    """Each value under its name, and a name's second use under `name_2`."""
    uses = [names[: i + 1].count(name) for i, name in enumerate(names)]
    keys = [name if use == 1 else f"{name}_{use}" for name, use in zip(names, uses, strict=True)]
    return dict(zip(keys, values, strict=True))


def _stated(
    header: Record, scores: Iterable[str], causes: Record
) -> tuple[list[Stated], list[str]]:
    """The figure that the log states for each score, and the metrics that are no means."""
    stated, others = [], []
    for result in (header.get("results") or {}).get("scores") or ():
        names = (f"{result.get('scorer')}.{result.get('name')}", result.get("name"))
        score = next((name for name in names if name in scores), None)
        figures = {
            name: metric.get("value")
            for name, metric in (result.get("metrics") or {}).items()
            if not re.fullmatch(_ERRORS_OF_MEAN, name)
        }
        others += [name for name in figures if name not in _MEANS]
        # With no mean among its metrics, the first is what a reader of the log has seen.
        name = next((name for name in (*_MEANS, *figures) if name in figures), "")
        if score and isinstance(figures.get(name), int | float):
            reducer = None if result.get("reducer") == "mean" else result.get("reducer")
            why = {**causes, "reducer": reducer, "metric": None if name in _MEANS else name}
            stated.append(Stated(score, figures[name], why))
    return stated, [name for name in others if name not in scores]


def _exchange(sample: Record) -> Record:
    """What the model was sent, what it was graded against, and whether a cache gave its reply."""
    calls, grading = _calls(sample)
    messages, asked = sample.get("messages") or (), sample.get("input") or ""
    given = [{"role": "user", "content": asked}] if isinstance(asked, str) else asked
    # Few-shot examples in the input have replies too.
    opening = takewhile(
        lambda m: m.get("role") != "assistant" or m.get("source") == "input", messages
    )
    sent = [
        (str(m.get("role")), _text(sample, m.get("content"), "text")) for m in [*opening] or given
    ]
    # An agent may shorten its history, but keeps the first two messages.
    replies = sum(message.get("role") == "assistant" for message in messages)
    is_whole = replies >= sum(not call.get("error") for call in calls)
    prompt = [text or "" for _, text in (sent if is_whole else sent[:2])]
    prompt += [_text(sample, message.get("content"), "text") or "" for message in given]
    first, question = next(iter(calls), {}), _question(sample)
    tools = sorted(map(content_id, first.get("tools") or ()))
    # Choices may be shuffled for each trial.
    words = sorted(" ".join(prompt).split()) if sample.get("choices") else prompt
    return {
        "prompt_text": prompt_text(sent),
        PROMPT: content_id([words, tools]) if any(prompt) and not sample.get("error") else None,
        GRADING: content_id([question, _answer_key(sample)]) if question else None,
        GRADER: ", ".join(sorted({str(call.get("model")) for call in grading})) or None,
        REQUEST: json.dumps(recorded(first.get("config"), _TRANSPORT)) if first else None,
        CACHED: bool(calls) and all(call.get("cache") == "read" for call in calls),
        REPLY_ID: content_id(_choice(sample).get("message")),
    }


def _answer_key(sample: Record) -> list[str]:
    """The targets, with a choice's text for its letter, which moves when choices are shuffled."""
    texts = {chr(ord("A") + i): text for i, text in enumerate(sample.get("choices") or ())}
    target = sample.get("target")
    targets = map(str, target if isinstance(target, list) else [target])
    return sorted(texts.get(letter.strip(), letter) for letter in targets)


def _calls(sample: Record) -> tuple[list[Record], list[Record]]:
    """The requests to models that were made while solving, and while scoring."""
    events = sample.get("events") or ()
    starts = (i for i, event in enumerate(events) if event.get("type") in ("scorers", "scorer"))
    start = next(starts, len(events))
    solving, scoring = (
        [event for event in part if event.get("event") == "model"]
        for part in (events[:start], events[start:])
    )
    return solving, scoring


def _usage(sample: Record, model: str) -> Record:
    """Who answered, and the tokens of all its turns, with cached input and without a grader's."""
    output = sample.get("output") or {}
    records = [*(sample.get("model_fallbacks") or ()), output.get("fallback")]
    fallbacks = sorted({r["fallback_model"] for r in records if r and model.endswith(r["model"])})
    solving, scoring = _calls(sample)
    by_model = sample.get("model_usage") or {}
    if any(call.get("model") == model for call in scoring):
        outputs = [call.get("output") or {} for call in solving if call.get("model") == model]
        usages = [reply.get("usage") or {} for reply in outputs]
    else:
        served = [model, *(name for name in by_model if name.endswith(tuple(fallbacks)))]
        usages = [usage for name, usage in by_model.items() if name in served]
    usages = usages or [output.get("usage") or {}]
    parts = {
        "input_tokens": ("input_tokens", "input_tokens_cache_read", "input_tokens_cache_write"),
        "output_tokens": ("output_tokens",),
    }
    tokens = {
        name: sum(usage.get(key) or 0 for usage in usages for key in keys) if any(usages) else None
        for name, keys in parts.items()
    }
    # An output that Inspect made up for a failed request bears the name that was asked for.
    answered = not (fallbacks or sample.get("error") or output.get("error"))
    name = (output.get("model") or None) if answered else None
    return {**tokens, _FALLBACK_MODEL: ", ".join(fallbacks) or None, SERVED: name}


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


def _number(value: Any) -> Any:
    """What Inspect would average. A grade that it does not know stays text, where it takes 0."""
    return _GRADES[value] if isinstance(value, str) and value in _GRADES else as_number(value)


def _choice(sample: Record) -> Record:
    return next(iter((sample.get("output") or {}).get("choices") or ()), {})


def _text(sample: Record, content: Any, kind: str) -> str | None:
    """A message's `text` or `reasoning`. Long texts are stored beside it, as attachments."""
    parts = [{"type": "text", "text": content}] if isinstance(content, str) else content or ()
    attachments = sample.get("attachments") or {}
    texts = [
        part.get("summary") if part.get("redacted") else part.get(kind)
        for part in parts
        if part.get("type") == kind
    ]
    whole = [attachments.get(text.removeprefix("attachment://"), text) for text in texts if text]
    return "\n".join(whole) or None


def _reply(sample: Record) -> dict[str, Any]:
    output, choice = sample.get("output") or {}, _choice(sample)
    content = (choice.get("message") or {}).get("content")
    limit = (sample.get("limit") or {}).get("type")
    # That a reply which was cut off has no answer is the same failure again.
    whole = not limit and choice.get("stop_reason") not in ("max_tokens", "model_length")
    reasons = [score.get("reason") for score in _scored(sample).values() if whole]
    error = (sample.get("error") or {}).get("message") or output.get("error")
    return {
        "answer": next((score.get("answer") for score in _scored(sample).values()), None),
        "expected": sample.get("target"),
        "n_choices": len(sample.get("choices") or ()) or None,
        "reply": _text(sample, content, "text"),
        "reasoning": _text(sample, content, "reasoning"),
        "stop_reason": f"{limit}_limit" if limit else choice.get("stop_reason"),
        "error": last_line(error) or next((why for why in reasons if why in _UNUSABLE), None),
    }


READER = Reader(("eval", "json"), _recognises, _read)
