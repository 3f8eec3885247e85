"""What the readers of evaluation logs share.

Each gives the columns `model`, `task`, `item`, `repetition` and `status`, then its scores, then
the log's metadata under the keys that its author chose. Where the log tells, `question` stands for
the item's content, and `error` and `finish_reason` (Inspect's `stop_reason`) say what went wrong.
"""

import json
import math
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from typing import Any

import polars as pl

from matchlift.data.errors import listing
from matchlift.data.files import sha256
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, series
from matchlift.data.readers.frames import Record, flatten
from matchlift.data.readers.table import Contents, Log, remark
from matchlift.data.study import Outcome, Study
from matchlift.data.trials import OK
from matchlift.data.trials.columns import header_key, match_column, named_columns
from matchlift.data.values import MISSING

# What a reader calls the column by which a trial is known again in another log.
TRIAL_ID = "\0trial"
_TRUTHS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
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


def content_id(value: Any) -> str:
    """A name for something that a log gives no id, the same in every log."""
    return sha256(json.dumps(value, sort_keys=True).encode())[:12]


def add_question(row: dict[str, Any], content: Any) -> tuple[str, ...]:
    """Add a hash of what was asked, unless the log has a field `question` of its own."""
    if not content or match_column(list(row), "question"):
        return ()
    row["question"] = content_id(content)
    return ("question",)


def as_number(value: Any) -> Any:
    """A score that was saved as text, as NumPy's numbers may be. Other values stay as they are."""
    if isinstance(value, str) and value.strip().lower() in MISSING:
        return None
    try:
        number = float(_TRUTHS.get(value.lower(), value) if isinstance(value, str) else value)
    except (TypeError, ValueError):
        return value
    return None if math.isnan(number) else number


def last_line(error: Any) -> str | None:
    """An error's own words, without the traceback above them."""
    return str(error).strip().splitlines()[-1][:300] if error and str(error).strip() else None


def numeric(frame: pl.DataFrame, names: Iterable[str]) -> tuple[str, ...]:
    """The columns among these that can be outcomes."""
    kinds = {name: frame.schema.get(name, pl.String()) for name in names}
    return tuple(name for name, kind in kinds.items() if kind.is_numeric() or kind == pl.Boolean)


def without_retried(parts: Mapping[str, Contents]) -> tuple[dict[str, Contents], list[Finding]]:
    """A retry's log repeats the samples that the first try finished, so only the last counts."""
    logs = {name: part.log for name, part in parts.items() if part.log and part.log.run}
    last = {logs[name].run: name for name in sorted(logs, key=lambda name: logs[name].created)}
    # Logs of one run that share no sample are its shards.
    earlier = [
        name
        for name, log in logs.items()
        if last[log.run] != name
        and parts[name].frame["item"].is_in(parts[last[log.run]].frame["item"].implode()).any()
    ]
    note = (
        f"These logs are earlier tries or copies of another, and were left out: {listing(earlier)}."
    )
    kept = {name: part for name, part in parts.items() if name not in earlier}
    return kept, [remark(note)] if earlier else []


def stated_differently(parts: Mapping[str, Contents]) -> list[Finding]:
    """Where the mean over a log's items is not the figure that its tool reported."""
    gaps = []
    for name, part in parts.items():
        for stated in part.log.stated if part.log else ():
            if not numeric(part.frame, [stated.score]):
                continue
            valid = part.frame.filter(status=OK).drop_nulls(stated.score)
            units = [each for each in ("model", "item", "prompt_id") if each in valid.columns]
            means = valid.group_by(units).agg(pl.col(stated.score).mean())
            ours = means.select(pl.col(stated.score).mean()).item()
            gap = 0 if ours is None else abs(ours - stated.value) / max(1, abs(stated.value))
            if gap > stated.rounding:
                why = series(stated.reasons) or "the log's figure is not the mean of its samples"
                text = f"{name} states {stated.value:.3g} for {stated.score}, and its items give"
                gaps.append((gap, f"{text} {ours:.3g}, because {why}."))
    if not gaps:
        return []
    gaps.sort(reverse=True)
    more = f" There are {len(gaps) - 2} smaller differences like these." if len(gaps) > 3 else ""
    message = " ".join(text for _, text in gaps[: 2 if more else 3]) + more
    return [remark(message, "warning" if gaps[0][0] > 0.02 else "note")]


def with_log_roles(part: Contents, logs: Sequence[Log], study: Study) -> tuple[Contents, Study]:
    """Items that are apart across tasks, and the roles and outcomes that the study left open."""
    named = named_columns(study)
    frame, copies = _without_copies(part.frame, logs)
    for name in named:
        bare = name.partition(".")[2]
        if name.startswith(_PREFIXES) and name not in frame.columns and bare in frame.columns:
            frame = frame.with_columns(frame[bare].alias(name))
    findings = [*part.findings, *copies]
    frame = frame.with_columns(sample_id=frame["item"])
    # Tasks number their samples alike. They are the same items only if the task is the condition.
    varied = match_column([*study.factors, *(study.data.map or ())], "task")
    if frame["task"].n_unique() > 1 and not varied:
        frame = frame.with_columns(item=pl.format("{}/{}", "task", "item"))
    roles = study.columns
    roles = roles.model_copy(
        update={"status": roles.status or "status", "repetition": roles.repetition or "repetition"}
    )
    if "file" in frame.columns:
        frame = _numbered_across_logs(frame, study)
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


def _without_copies(frame: pl.DataFrame, logs: Sequence[Log]) -> tuple[pl.DataFrame, list[Finding]]:
    """A merged, converted or cached log holds trials that another log holds too."""
    before, findings = frame, []
    for combine in dict.fromkeys(log.combine for log in logs if log.combine):
        frame, more = combine(frame)
        findings += more
    for identity in sorted({log.identity for log in logs if log.identity}):
        first = pl.struct("model", "task", identity).is_first_distinct()
        frame = frame.filter(first | pl.col(identity).is_null())
    frame = frame.drop(TRIAL_ID, strict=False)
    if frame.height == before.height:
        return frame, findings
    place = ""
    if "file" in frame.columns:
        kept = dict(frame.group_by("file").len().iter_rows())
        sizes = before.group_by("file", maintain_order=True).len().iter_rows()
        place = f" in {listing((file for file, size in sizes if size > kept.get(file, 0)), 3)}"
    message = (
        f"{counted(before.height - frame.height, 'trial')}{place} only repeated the record of "
        "another, as after a merge, a copy or a cached run. Each was counted once."
    )
    return frame, [*findings, remark(message)]


def _numbered_across_logs(frame: pl.DataFrame, study: Study) -> pl.DataFrame:
    """Every log counts repetitions from 1, so a second run of the same trials must count on."""
    names = (study.columns.model, *study.columns.item, *study.factors, *(study.data.map or ()))
    unit = list(dict.fromkeys(filter(None, (match_column(frame.columns, name) for name in names))))
    if not unit or "repetition" in unit:
        return frame
    rerun = pl.col("file").n_unique().over(*unit, "repetition") > 1
    number = pl.struct("file", "repetition").rank("dense").over(unit).cast(pl.Int64)
    return frame.with_columns(repetition=number) if frame.select(rerun.any()).item() else frame
