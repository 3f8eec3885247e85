"""trials.jsonl: one line for each reply, only ever appended to, each chained to the one before."""

import json
import os
import time
from collections.abc import Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing
from matchlift.data.files import unordered_json_sha256
from matchlift.data.runs.lock import (
    FORMAT,
    RESTORE,
    TYPES,
    LockedProtocol,
    check_format,
    read_lock,
    read_plan,
    read_rescored,
)
from matchlift.data.runs.prices import cost
from matchlift.data.runs.replies import split_reply
from matchlift.data.trials import NOT_COLLECTED, OK

LOG = "trials.jsonl"
UNANSWERED = "unanswered.jsonl"
PILOT = "pilot-{}.jsonl"

TIMED_OUT = "timed_out"
INVALID = ("malformed", "illegal", "truncated", "refused", "context_overflow", TIMED_OUT)
STATUSES = (OK, *INVALID, NOT_COLLECTED)
# The scorer failed. The reply is kept for an amendment to score; till then it is not collected.
NOT_SCORED = "not_scored"

USAGE = {
    "input_tokens": pl.Int64,
    "output_tokens": pl.Int64,
    "cost": pl.Float64,
    "seconds": pl.Float64,
    "attempts": pl.Int64,
}
# How a reply came: the endpoint's name for its model, the field that held the token limit, why
# it ended, who served it, its tool calls as JSON, and the length of its prompt.
DELIVERY = {
    **dict.fromkeys(("raw:model", "raw:max_tokens_field", "raw:finish_reason"), pl.String),
    **dict.fromkeys(("raw:provider", "raw:tool_calls"), pl.String),
    "raw:chars": pl.Int64,
}
_FIELDS = frozenset({"format", "model", "trial", "status", "raw", "request", "sha256", *USAGE})
# True on a line whose cost is at a listed price, and neither the user's nor the endpoint's own.
LISTED = "listed_price"
RESERVED = _FIELDS | {"reply", "reasoning", "time", LISTED}

type Record = dict[str, Any]


class Appender:
    """Adds whole lines to a file. Each reaches the system at once, and the disk within a second."""

    def __init__(self, path: Path, previous: str = "") -> None:
        self._file = path.open("a+b", buffering=0)
        self._previous = previous
        self._synced = time.monotonic()
        self._mend_tail()

    def _mend_tail(self) -> None:
        """A last line that lacks only its end is completed; a torn one was never a trial."""
        end = start = self._file.seek(0, os.SEEK_END)
        tail = b""
        while start and b"\n" not in tail:
            start = max(0, start - 65536)
            self._file.seek(start)
            tail = self._file.read()
        tail = tail.rpartition(b"\n")[2]
        if _parsed(tail) is not None:
            self._file.write(b"\n")
        elif tail:
            self._file.truncate(end - len(tail))

    def append(self, record: Mapping[str, Any]) -> None:
        line = {"format": FORMAT, **record}
        sha256 = unordered_json_sha256([self._previous, line])
        data = memoryview(json.dumps(line | {"sha256": sha256}).encode() + b"\n")
        start = self._file.seek(0, os.SEEK_END)
        try:
            while data:
                data = data[self._file.write(data) :]
        except OSError:
            with suppress(OSError):
                self._file.truncate(start)
            raise
        self._previous = sha256
        if time.monotonic() - self._synced > 1:
            os.fsync(self._file.fileno())
            self._synced = time.monotonic()

    def close(self) -> None:
        with self._file:
            os.fsync(self._file.fileno())


def _parsed(line: bytes) -> Record | None:
    try:
        record = json.loads(line)
    except (ValueError, RecursionError):
        return None
    return record if isinstance(record, dict) else None


def read_lines(path: Path, fields: frozenset[str] = _FIELDS) -> Iterator[tuple[int, Record]]:
    """Numbered records. A torn last line, from a killed or a running writer, is passed over."""
    if not path.exists():
        return
    with path.open("rb") as file:
        for number, line in enumerate(file, 1):
            record = _parsed(line)
            if record is None and not (line.endswith(b"\n") and line.strip()):
                continue
            check_format((record or {}).get("format"), f"{path}, line {number},")
            if record is None or not fields <= record.keys():
                raise InputError(f"{path}: line {number} is damaged. {RESTORE}")
            yield number, record


def read_unanswered(folder: Path) -> Iterator[Record]:
    """A record for each time that a trial was given up."""
    fields = frozenset({"model", "trial", "attempts", "cause"})
    return (record for _, record in read_lines(folder / UNANSWERED, fields))


def request_key(prompt: str, setup: str) -> str:
    """Names a request: the planned prompt, the sampling settings and the model."""
    return unordered_json_sha256([prompt, setup])[:32]


@dataclass
class LogReader:
    """One pass over the log, against the protocol in force.

    A reply counts if it is the first to a request that is still planned. The rest were superseded
    by an amendment, or are doubles. The totals are complete once `counted` is exhausted.
    """

    folder: Path
    contents: LockedProtocol
    replies: int = 0
    superseded: int = 0
    cost: float = 0.0
    last: str = ""
    altered: list[int] = field(default_factory=list)
    doubled: list[int] = field(default_factory=list)

    def counted(self) -> Iterator[tuple[int, int, Record]]:
        """The line, the trial's index in the plan and the record, as amendments have scored it."""
        rescored = read_rescored(self.folder, self.contents)
        seen = {model: bytearray(self.contents.trials) for model in self.contents.models}
        indexes: dict[str, int] = {}
        prompts = bytearray()
        for number, record in read_lines(self.folder / LOG):
            if not indexes:
                for line in read_plan(self.folder, self.contents):
                    indexes[line["trial"]] = len(indexes)
                    prompts += bytes.fromhex(line["prompt"])
            self._tally(number, record)
            index = indexes.get(str(record["trial"]))
            model = self.contents.models.get(str(record["model"]))
            if (
                index is None
                or model is None
                or record["request"]
                != request_key(prompts[32 * index : 32 * index + 32].hex(), model.setup)
            ):
                self.superseded += 1
            elif seen[record["model"]][index]:
                self.doubled.append(number)
            else:
                seen[record["model"]][index] = 1
                yield number, index, record | rescored.get(record["sha256"], {})

    def _tally(self, number: int, record: Record) -> None:
        body = {name: value for name, value in record.items() if name != "sha256"}
        if record["sha256"] != unordered_json_sha256([self.last, body]):
            self.altered.append(number)
        numbers = all(isinstance(record[name], int | float | None) for name in USAGE)
        if not (numbers and isinstance(record["raw"], dict) and isinstance(record["sha256"], str)):
            raise InputError(f"{self.folder / LOG}: line {number} is damaged. {RESTORE}")
        self.last = record["sha256"]
        self.replies += 1
        if model := self.contents.models.get(str(record["model"])):
            # Prices given later hold for the replies that had none, or only a listed one.
            outdone = record.get(LISTED) and model.spec.input_price is not None
            if record["cost"] is None or outdone:
                tokens = record["input_tokens"], record["output_tokens"]
                record["cost"] = cost(record["model"], model.spec, *tokens)
        self.cost += record["cost"] or 0.0

    def problems(self) -> list[str]:
        """What shows that the log is not as the runner wrote it."""
        found = {
            "was edited, or a line before it was removed": self.altered,
            "repeats an earlier trial": self.doubled,
        }
        return [f"{LOG}: line {listing(lines)} {what}." for what, lines in found.items() if lines]


def locked_contents(folder: Path) -> LockedProtocol:
    if not (entries := read_lock(folder)):
        raise InputError(f"{folder} has no trials yet. Collect them with: matchlift run {folder}")
    return entries[-1].contents


def plan_frame(lines: Iterator[Mapping[str, Any]], columns: Mapping[str, str]) -> pl.DataFrame:
    """`trial`, the task's columns and `prompt_chars`, a row for each line of a plan."""
    rows = [(line["trial"], *map(line["columns"].get, columns), line["chars"]) for line in lines]
    kinds = {name: TYPES[kind] for name, kind in columns.items()}
    schema = {"trial": pl.String, **kinds, "prompt_chars": pl.Int64}
    return pl.DataFrame(rows, schema=schema, orient="row")


def read_trials(folder: Path) -> pl.DataFrame:
    """A row for each locked model and trial, whether or not it was collected."""
    return trials_frame(LogReader(folder, locked_contents(folder))).drop(*DELIVERY)


def trials_frame(reader: LogReader) -> pl.DataFrame:
    """As `read_trials`, with the columns of `DELIVERY`."""
    contents = reader.contents
    outputs = {name: TYPES[kind] for name, kind in contents.outputs.items()}
    texts = dict.fromkeys(("status", "reply", "reasoning"), pl.String)
    schema = {"model": pl.String, "trial": pl.String, **outputs, **USAGE, **texts, **DELIVERY}
    rows = []
    for _, _, record in reader.counted():
        message = record["raw"].get("message") or {}
        parts, calls = split_reply(message), message.get("tool_calls")
        record |= {"reply": parts.answer, "reasoning": parts.reasoning}
        record |= {name: record["raw"].get(name.removeprefix("raw:")) for name in DELIVERY}
        record["raw:finish_reason"] = str(record["raw:finish_reason"] or "")
        record["raw:tool_calls"] = json.dumps(calls) if calls else None
        rows.append(tuple(map(record.get, schema)))
    try:
        replies = pl.DataFrame(rows, schema=schema, orient="row")
    except (pl.exceptions.PolarsError, TypeError, OverflowError):
        raise InputError(
            f"{reader.folder / LOG} has a value of the wrong type. {RESTORE}"
        ) from None
    plan = plan_frame(read_plan(reader.folder, contents), contents.columns)
    return (
        pl.DataFrame({"model": list(contents.models)}, schema={"model": pl.String})
        .join(plan, how="cross", maintain_order="left_right")
        .join(replies, on=["model", "trial"], how="left", maintain_order="left")
        .with_columns(pl.col("status").replace(NOT_SCORED, NOT_COLLECTED).fill_null(NOT_COLLECTED))
        .with_columns(pl.col("raw:chars").fill_null(pl.col("prompt_chars")))
        .drop("prompt_chars")
    )
