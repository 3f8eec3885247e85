"""What the readers of evaluation logs share.

Each gives the columns `model`, `task`, `item`, `repetition` and `status`, then its scores, then
the log's metadata under the keys that its author chose.
"""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from matchlift.data.errors import listing
from matchlift.data.findings import Finding
from matchlift.data.readers.frames import Record, flatten
from matchlift.data.readers.table import Contents, Log, remark
from matchlift.data.study import Outcome, Study
from matchlift.data.trials.columns import header_key, match_column, named_columns

_PREFIXES = ("metadata.", "task_args.", "doc.", "vars.", "result.")


def add_fields(row: dict[str, Any], fields: Record | None, prefix: str, name: str) -> list[str]:
    """Add fields under their own names, or after `prefix` if the row has such a name already."""
    taken = set(map(header_key, row))
    added = {
        f"{prefix}.{key}" if header_key(key) in taken else key: value
        for key, value in flatten(fields or {}, name).items()
    }
    row |= added
    return list(added)


def short_hash(value: Any) -> str:
    """A name for something that a log gives no id, the same in every log."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:12]


def numeric(frame: pl.DataFrame, names: Iterable[str]) -> tuple[str, ...]:
    """The columns among these that can be outcomes."""
    kinds = {name: frame.schema.get(name, pl.String()) for name in names}
    return tuple(name for name, kind in kinds.items() if kind.is_numeric() or kind == pl.Boolean)


def without_retried(parts: Mapping[str, Contents]) -> tuple[dict[str, Contents], list[Finding]]:
    """A retry's log repeats the samples that the first try finished, so only the last counts."""
    logs = {name: part.log for name, part in parts.items() if part.log and part.log.run}
    last = {logs[name].run: name for name in sorted(logs, key=lambda name: logs[name].created)}
    earlier = [name for name, log in logs.items() if last[log.run] != name]
    note = (
        f"These logs are earlier tries or copies of another, and were left out: {listing(earlier)}."
    )
    kept = {name: part for name, part in parts.items() if name not in earlier}
    return kept, [remark(note)] if earlier else []


def with_log_roles(part: Contents, logs: Sequence[Log], study: Study) -> tuple[Contents, Study]:
    """Items that are apart across tasks, and the roles and outcomes that the study left open."""
    frame, named = part.frame, named_columns(study)
    for identity in {log.identity for log in logs if log.identity}:
        first = pl.struct("model", "task", identity).is_first_distinct()
        frame = frame.filter(first | pl.col(identity).is_null())
    for name in named:
        bare = name.partition(".")[2]
        if name.startswith(_PREFIXES) and name not in frame.columns and bare in frame.columns:
            frame = frame.with_columns(frame[bare].alias(name))
    findings = [*part.findings, *_pooled_settings(frame, logs, study)]
    frame = frame.with_columns(sample_id=frame["item"])
    # Tasks number their samples alike. They are the same items only if the task is the condition.
    varied = match_column([*study.factors, *(study.data.map or ())], "task")
    if frame["task"].n_unique() > 1 and not varied:
        frame = frame.with_columns(item=pl.format("{}/{}", "task", "item"))
    roles = study.columns
    roles = roles.model_copy(
        update={"status": roles.status or "status", "repetition": roles.repetition or "repetition"}
    )
    outcomes = study.outcomes
    if not outcomes and not roles.imply_followed:
        outcomes = {name: Outcome() for log in logs for name in log.scores if name not in named}
        if partial := [name for name in outcomes if any(name not in log.scores for log in logs)]:
            message = (
                f"Only some of the logs have the scores {listing(partial)}, and the others' trials "
                "count as invalid for them. Analyse one kind at a time, with --outcome and --where."
            )
            findings.append(remark(message, "warning"))
    study = study.model_copy(update={"columns": roles, "outcomes": outcomes})
    return replace(part, frame=frame, findings=tuple(findings)), study


def _pooled_settings(frame: pl.DataFrame, logs: Sequence[Log], study: Study) -> list[Finding]:
    """Runs of one model on one task that differ in a setting which the study never mentions."""
    named = [match_column(frame.columns, name) for name in named_columns(study)]
    keys = {"model", "task", *filter(None, named)} - set(study.outcomes)
    settings = dict.fromkeys(name for log in logs for name in log.settings)
    varying = [
        name
        for name in settings
        if name not in keys
        and name not in (study.data.where or "")
        and frame.select((pl.col(name).n_unique().over(sorted(keys)) > 1).any()).item()
    ]
    message = (
        f"Trials of one model on one item differ in {listing(varying)}, and were pooled as "
        "repetitions. If that is a condition, give it as --factor, or keep one value with --where."
    )
    return [remark(message, "warning")] if varying else []
