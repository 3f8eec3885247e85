"""The lock: what was fixed before the first request, and every change since."""

import copy
import hashlib
import json
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime
from itertools import takewhile
from pathlib import Path
from typing import Annotated, Any, Literal

import polars as pl
from pydantic import Field, PlainSerializer, PlainValidator, ValidationError

from matchlift.data import upgrade
from matchlift.data.errors import InputError
from matchlift.data.files import unordered_json_sha256, write_durably
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.replay import EditRow, EpisodesRow, PhraseRow, SelectionRow
from matchlift.data.rows import Row
from matchlift.data.study.collection import ModelSpec
from matchlift.data.study.secrets import secrets_in, without_secrets
from matchlift.data.study.section import Section

FORMAT = 2
LOCK = "lock.json"
LOCK_FOLDER = "lock"
RESTORE = "Restore the file from a copy or from version control."

type Kind = Literal["str", "int", "float", "bool"]
TYPES = {"str": pl.String, "int": pl.Int64, "float": pl.Float64, "bool": pl.Boolean}
_LOCKED_ROWS: tuple[type[Row], ...] = (EpisodesRow, SelectionRow, EditRow, PhraseRow)


def now() -> str:
    """The time as the lock and the log write it."""
    return datetime.now(UTC).isoformat(timespec="seconds")


def check_format(found: object, place: object) -> None:
    if isinstance(found, int) and found > FORMAT:
        raise InputError(
            f"{place} has format {found}, and this matchlift reads up to {FORMAT}. "
            "Upgrade matchlift."
        )


class LockedModel(Section):
    """`code` is the SHA-256 of a function's file; `setup` that of all that shapes a reply."""

    spec: ModelSpec
    code: str | None = None
    setup: str


class LockedTable(Section):
    """A small table about the task, which reports need when its sources are not at hand."""

    columns: dict[str, Kind]
    rows: list[list[Any]]

    @classmethod
    def of(cls, frame: pl.DataFrame) -> "LockedTable":
        kinds = {name: kind.to_python().__name__ for name, kind in frame.schema.items()}
        return cls.model_validate({"columns": kinds, "rows": frame.rows()})

    def frame(self) -> pl.DataFrame:
        schema = {name: TYPES[kind] for name, kind in self.columns.items()}
        return pl.DataFrame(self.rows, schema=schema, orient="row")


def _finding(stored: Any) -> Finding:
    return stored if isinstance(stored, Finding) else Finding.from_record(dict(stored))


LockedFinding = Annotated[Finding, PlainValidator(_finding), PlainSerializer(Finding.to_record)]


class LockedProtocol(Section):
    """The protocol at one moment.

    `plan` and `rescored` are the hashes of files in lock/: a line for each trial, and a line for
    each reply whose score an amendment changed. `design` is the declaration behind the plan.
    """

    plan: str = Field(pattern="^[0-9a-f]{64}$")
    rescored: str | None = Field(default=None, pattern="^[0-9a-f]{64}$")
    trials: int
    columns: dict[str, Kind]
    outputs: dict[str, Kind]
    design: dict[str, Any]
    scoring: dict[str, Any]
    settings: dict[str, Any]
    analysis: dict[str, Any]
    models: dict[str, LockedModel]
    findings: tuple[LockedFinding, ...] = ()
    tables: dict[str, LockedTable] = Field(default_factory=dict)

    def about(self) -> Part:
        """What the task had to tell every analysis."""
        kinds = tuple(kind for kind in _LOCKED_ROWS if kind.TABLE in self.tables)
        rows = [row for kind in kinds for row in kind.from_frame(self.tables[kind.TABLE].frame())]
        return Part(rows=rows, findings=self.findings, always=kinds)


class LockEntry(Section):
    """The lock itself, an amendment, or an update (of models, prices or URLs), with no reason.

    `replies` were in the log by then. Of those, `superseded` no longer answer a planned request
    and `rescored` changed their score. `sha256` covers the rest of the entry.
    """

    kind: Literal["lock", "amendment", "update"]
    time: str
    reason: str = ""
    changes: tuple[str, ...] = ()
    replies: int = 0
    superseded: int = 0
    rescored: int = 0
    contents: LockedProtocol
    previous: str = ""
    sha256: str = ""


def read_lock(folder: Path) -> list[LockEntry]:
    """The entries, oldest first, each checked against its hash; none if there is no lock."""
    return [_read_entry(entry) for entry in _stored(folder / LOCK)]


def _read_entry(entry: dict[str, Any]) -> LockEntry:
    """A secret that got into a lock goes no further. Models hide their own."""
    entry = copy.deepcopy(upgrade.lock_entry(entry))
    entry["contents"]["settings"] = without_secrets(entry["contents"]["settings"])
    entry["changes"] = list(map(_without_secret_values, entry.get("changes", ())))
    return LockEntry.model_validate(entry)


def _without_secret_values(change: str) -> str:
    setting, _, values = change.partition(": ")
    keys = setting.split(".")
    if "parameters" in keys and secrets_in(values, keys[-1]):
        return f"{setting}: changed"
    return without_secrets(change) if "base_url" in keys else change


def _stored(path: Path) -> list[dict[str, Any]]:
    if not path.exists():
        return []
    try:
        stored = json.loads(path.read_bytes())
        check_format(stored["format"], path)
        entries: list[dict[str, Any]] = stored["entries"]
        previous = ""
        for number, entry in enumerate(entries, 1):
            if entry["previous"] != previous or entry["sha256"] != unordered_json_sha256(
                entry | {"sha256": ""}
            ):
                raise InputError(f"{path}: entry {number} no longer matches its hash. {RESTORE}")
            previous = _read_entry(entry).sha256
        if not entries:
            raise InputError(f"{path} has no entry. {RESTORE}")
    except InputError:
        raise
    except (ValueError, LookupError, TypeError, AttributeError, RecursionError, ValidationError):
        raise InputError(f"{path} is damaged, or is not a matchlift lock. {RESTORE}") from None
    return entries


def add_entry(folder: Path, entry: LockEntry) -> None:
    """Chain an entry to the lock. The file is replaced in one step."""
    entries = _stored(folder / LOCK)
    added = entry.model_dump(mode="json") | {"previous": entries[-1]["sha256"] if entries else ""}
    entries.append(added | {"sha256": unordered_json_sha256(added)})
    text = json.dumps({"format": FORMAT, "entries": entries}, indent=1) + "\n"
    write_durably(folder / LOCK, text.encode())


def hashed_path(folder: Path, name: str, sha256: str) -> Path:
    return folder / LOCK_FOLDER / f"{name}-{sha256[:12]}.jsonl"


def write_hashed_lines(file: Path, lines: Iterator[Mapping[str, Any]]) -> str:
    """Write JSON lines and give their SHA-256."""
    texts = (json.dumps(line, separators=(",", ":")) + "\n" for line in lines)
    return write_durably(file, map(str.encode, texts))


def keep(scratch: Path, target: Path) -> None:
    """Put a file that was drafted elsewhere into lock/."""
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch.open("rb") as lines:
        write_durably(target, lines)


def read_hashed_lines(path: Path, sha256: str) -> Iterator[dict[str, Any]]:
    """The lines of a file in lock/, once it is known to match its hash."""
    if not path.is_file():
        raise InputError(f"{path} is missing, though the lock names it. {RESTORE}")
    running = hashlib.sha256()
    with path.open("rb") as file:
        for line in file:
            running.update(line.rstrip(b"\r\n") + b"\n")  # Git on Windows changes line ends.
        if running.hexdigest() != sha256:
            raise InputError(f"{path} no longer matches its hash in the lock. {RESTORE}")
        file.seek(0)
        yield from map(json.loads, file)


def read_plan(folder: Path, contents: LockedProtocol) -> Iterator[dict[str, Any]]:
    """For each trial: `trial`, `columns`, the hash of its `prompt`, `chars` and perhaps `after`."""
    return read_hashed_lines(hashed_path(folder, "plan", contents.plan), contents.plan)


def read_rescored(folder: Path, contents: LockedProtocol) -> dict[str, dict[str, Any]]:
    """The `status` and outputs that replace those of a line of the log, by that line's hash."""
    if contents.rescored is None:
        return {}
    lines = read_hashed_lines(hashed_path(folder, "scores", contents.rescored), contents.rescored)
    return {line["line"]: line["score"] for line in lines}


def changed_settings(old: Any, new: Any) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    """The keys that lead to each setting in which two JSON values differ, and its two values."""
    if old == new:
        return
    if isinstance(old, dict | None) and isinstance(new, dict | None) and (old or new):
        before, after = old or {}, new or {}
        for key in before | after:
            for keys, was, now in changed_settings(before.get(key), after.get(key)):
                yield (key, *keys), was, now
    else:
        yield (), old, new


def differences(old: Any, new: Any, name: str = "") -> list[str]:
    """Each setting that differs between two JSON values, as `run.max_tokens: 256 → 512`."""
    return [
        f"{'.'.join(filter(None, (name, *keys)))}: {_change(was, now)}"
        for keys, was, now in changed_settings(old, new)
    ]


def _change(old: Any, new: Any) -> str:
    if old is None and new == {}:
        return "added"
    if new is None and old == {}:
        return "removed"
    was, now = ("not set" if v is None else json.dumps(v, ensure_ascii=False) for v in (old, new))
    # Of long texts, show the place where they part.
    same = sum(1 for _ in takewhile(bool, map(str.__eq__, was, now)))
    start = max(0, same - 15) if max(len(was), len(now)) > 60 else 0
    return f"{_excerpt(was, start)} → {_excerpt(now, start)}"


def _excerpt(text: str, start: int) -> str:
    end = start + 60
    return ("…" if start else "") + text[start:end] + ("…" if len(text) > end else "")
