"""What the reader of an evaluation log gives, and helpers to build its rows.

Each row has `model`, `task`, `item`, `repetition` and `status`, then its scores, then the log's
metadata under the keys that its author chose. Where the log tells, `question` stands for the item's
content, `prompt_text` is what was sent, and `error` and `finish_reason` (Inspect's `stop_reason`)
say what went wrong. The private columns below are for joining logs, and are dropped afterwards.
"""

import json
import math
import re
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import polars as pl

from matchlift.data.files import sha256
from matchlift.data.findings import Finding
from matchlift.data.readers.frames import Record, flatten
from matchlift.data.study import secrets
from matchlift.data.trials.columns import header_key, snake_case
from matchlift.data.values import MISSING

# The row's file; the key of its `Setup`; and which trials were run together, if not its file's.
LOG, SETUP, BATCH = "\0log", "\0setup", "\0batch"
# The same in every copy of a trial. Of copies, that with the last `REVISION` has the newest scores.
TRIAL_ID, REVISION = "\0trial", "\0revision"
# The same in a run and in its retries; and whether a retry that holds the trial replaces this row.
RETRY_ID, FAILED = "\0retry", "\0failed"
# A hash of the reply as a cache would know it, and whether it came from one.
REPLY_ID, CACHED = "\0reply", "\0cached"
# Hashes of what was sent, and of what the reply was graded against.
PROMPT, GRADING = "\0prompt", "\0grading"
# What a trial's requests show of its run: the provider's name for the model that replied, which may
# be an alias's snapshot; the models that graded it; and the settings that a solver sent.
SERVED, GRADER, REQUEST = "\0served", "\0grader", "\0request"

# Every row of a log has the same few names.
_key = lru_cache(maxsize=4096)(header_key)
_TRUTHS = {"yes": 1.0, "true": 1.0, "no": 0.0, "false": 0.0}
# A bare `secret`, `password` or `token` may be what an experiment varies.
_SECRET = re.compile(
    r"(\w+_)?((api|access|secret|private)_?key(_id)?|client_secret|auth(orization)?|credentials?"
    r"|cookie|(hf|api|auth|access|session|bearer)_token)"
)
# In any tool, these only say which random draw a run was, or how the work was divided up.
_CANNOT_MATTER = re.compile(
    r"(\w+_)?seed|(max_)?batch_sizes?|device(_map)?|parallelize|\w+_parallel_size|cache_dir"
    r"|gpu_memory_utilization|max_connections|num_concurrent|max_retries|trust_remote_code"
)
# These label a run. As an argument of a solver or a grader, `limit` or `repeat` is a setting.
_LABEL = re.compile(
    r"((metadata|options)_)?((run|rep|repeat|repetition|replicate|trial)(_(id|index|number))?"
    r"|limit)|metadata_(date|time|timestamp|(start|end)_time|started|\w+_at|config_source)"
)


@dataclass(frozen=True)
class Setup:
    """All that a log records of how a run was made, flat, as `recorded` gives it.

    Runs of one task that differ in `settings` are different experiments. `content` says what was
    asked, so runs that differ there are different experiments only if they share an item.
    """

    settings: Record
    content: Record = field(default_factory=dict)

    @property
    def key(self) -> str:
        return content_id([self.settings, self.content])


@dataclass(frozen=True)
class Stated:
    """The mean of a score as a log states it, and what could make its samples give another."""

    score: str
    value: float
    causes: Record = field(default_factory=dict)
    rounding: float = 0.0005


@dataclass(frozen=True)
class Metric:
    """A metric that is not the mean of one number for each item.

    `statistic` computes it, as --statistic would. With `of_lists` it is the mean over all elements
    of the items' lists. With neither it cannot be computed, and `values` may name a column with the
    number that each item has.
    """

    name: str
    statistic: str | None = None
    of_lists: bool = False
    values: str | None = None


@dataclass(frozen=True)
class Log:
    """What an evaluation log says of its rows.

    `scores` are the columns that are the outcomes unless the study names some. `added` names the
    columns that the reader made up. `combine` does what else the tool's logs need once they are in
    one frame. `shares` are the scores that can only run from 0 to 1.
    """

    scores: tuple[str, ...]
    setups: tuple[Setup, ...] = ()
    metrics: tuple[Metric, ...] = ()
    stated: tuple[Stated, ...] = ()
    added: tuple[str, ...] = ()
    combine: Callable[[pl.DataFrame], tuple[pl.DataFrame, list[Finding]]] | None = None
    shares: tuple[str, ...] = ()


def with_private_columns(frame: pl.DataFrame) -> pl.DataFrame:
    """The rows with every private column, though a reader gives only those that its tool tells."""
    texts = (SETUP, BATCH, TRIAL_ID, REVISION, RETRY_ID, REPLY_ID, PROMPT, GRADING)
    blanks = dict.fromkeys((*texts, SERVED, GRADER, REQUEST), pl.lit(None, pl.String))
    blanks |= dict.fromkeys((CACHED, FAILED), pl.lit(False))
    return frame.with_columns(
        pl.coalesce(pl.selectors.by_name(name, require_all=False), blank).alias(name)
        for name, blank in blanks.items()
    )


def recorded(record: Record | None, ignored: str = "") -> dict[str, Any]:
    """A log's settings under dotted names, less the empty, the secret and those that cannot matter.

    `ignored` is a pattern for the tool's own top-level keys that cannot matter.
    """
    kept = {key: value for key, value in (record or {}).items() if not re.fullmatch(ignored, key)}
    return {
        key: value
        for key, value in flatten(without_secrets(kept), "A log").items()
        if value not in (None, "", [])
        and not _LABEL.fullmatch(snake_case(key))
        and not _CANNOT_MATTER.fullmatch(snake_case(key.rpartition(".")[2]))
    }


def without_secrets(value: Any) -> Any:
    """Without keys and access tokens, a URL's user, or the address of a Python object."""
    if isinstance(value, Mapping):
        return {
            key: without_secrets(inner)
            for key, inner in value.items()
            if not _SECRET.fullmatch(snake_case(key))
            and not re.match(r"(hf_|sk-)\S{20}", str(inner))
        }
    if isinstance(value, list):
        return [without_secrets(inner) for inner in value]
    if not isinstance(value, str):
        return value
    url = re.fullmatch(r"(\w+://)(?:[^/\s]*@)?(\S*)", value)
    if url:
        return secrets.without_secrets(url[1] + url[2])
    return re.sub(r" at 0x[\da-fA-F]+>", ">", value)


def add_fields(row: dict[str, Any], fields: Record | None, prefix: str) -> list[str]:
    """Add fields under their own names, or after `prefix` if the row has such a name already."""
    if not fields:
        return []
    taken = set(map(_key, row))
    added = {
        f"{prefix}.{key}" if _key(key) in taken else key: value
        for key, value in flatten(fields, "A log").items()
    }
    row |= added
    return list(added)


def add_question(row: dict[str, Any], content: Any) -> tuple[str, ...]:
    """Add a hash of what was asked, unless the log has a field `question` of its own."""
    if not content or "question" in map(_key, row):
        return ()
    row["question"] = content_id(content)
    return ("question",)


def prompt_text(messages: Sequence[tuple[str, str | None]]) -> str | None:
    """What was asked, from each message's role and text, for people to read."""
    if [role for role, _ in messages] == ["user"]:
        return messages[0][1]
    return "\n\n".join(f"{role}: {text}" for role, text in messages if text) or None


def add_perplexity(
    row: dict[str, Any], name: str, log_likelihood: float, count: float | None = None
) -> Metric:
    """Add what the perplexity `name` is made of: for each item, or for each of `count` tokens."""
    words = [word for word in snake_case(name).split("_") if word != "perplexity"]
    parts = {"log_likelihood": log_likelihood} | ({} if count is None else {"count": count})
    columns = {"_".join([*words, part]): float(value) for part, value in parts.items()}
    row |= columns
    return Metric(name, statistic=f"perplexity({', '.join(columns)})")


def content_id(value: Any) -> str:
    """A name for something that a log gives no id, the same in every log."""
    return sha256(json.dumps(value, sort_keys=True).encode())[:12]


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
