"""Freezing a protocol, and holding later runs to it."""

import json
from collections import Counter
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matchlift.data.errors import InputError, listing
from matchlift.data.files import unordered_json_sha256, write_durably
from matchlift.data.progress import Progress, silent
from matchlift.data.runs import lock
from matchlift.data.runs.lock import (
    LockedModel,
    LockedProtocol,
    LockEntry,
    differences,
    now,
)
from matchlift.data.runs.log import LOG, NOT_SCORED, LogReader, read_lines
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.harness.interface import Json, Task
from matchlift.harness.locking.declaration import SENT, departures, design_changes, locked_settings
from matchlift.harness.locking.plan import Histories, Planner, kind_of
from matchlift.harness.scoring import score_reply
from matchlift.harness.user_code import code_hash

_IDENTITY = ("id", "parameters", "function", "scripted")


@dataclass(frozen=True)
class Protocol:
    """What is to be frozen. `design` is the declaration behind the task, for naming changes."""

    task: Task
    settings: RunSpec
    models: Mapping[str, ModelSpec]
    root: Path
    design: Json = field(default_factory=dict)
    analysis: Json = field(default_factory=dict)


def _locked_model(spec: ModelSpec, protocol: Protocol) -> LockedModel:
    code = code_hash(spec.function, protocol.root) if spec.function else None
    setup = [[getattr(protocol.settings, name) for name in SENT], _identity(spec, code)]
    return LockedModel(spec=spec, code=code, setup=unordered_json_sha256(setup))


def _identity(spec: ModelSpec, code: str | None) -> dict[str, Any]:
    return {name: getattr(spec, name) for name in _IDENTITY} | {"code": code}


@contextmanager
def drafted(
    protocol: Protocol, progress: Progress = silent
) -> Iterator[tuple[LockedProtocol, Path]]:
    """The contents that a lock would have now, and a scratch file that holds their plan."""
    task, planner = protocol.task, Planner(protocol.task, progress)
    with TemporaryDirectory() as scratch:
        file = Path(scratch) / "plan.jsonl"
        plan = lock.write_hashed_lines(file, planner.lines())
        if protocol.settings.response_format == "json_schema" and not planner.has_schemas:
            raise InputError(
                'run.response_format is "json_schema", but this task\'s answers have no schema. '
                'Set it to "text".'
            )
        plain = json.loads(json.dumps([protocol.design, task.scoring(), protocol.analysis]))
        about = task.about()
        contents = LockedProtocol(
            plan=plan,
            trials=len(task.trials()),
            columns=planner.columns,
            outputs={name: kind_of({kind}) for name, kind in task.outputs().items()},
            design=plain[0],
            scoring=plain[1],
            analysis=plain[2],
            settings=locked_settings(protocol.settings),
            models={name: _locked_model(spec, protocol) for name, spec in protocol.models.items()},
            findings=about.findings,
            tables={name: lock.LockedTable.of(frame) for name, frame in about.tables.items()},
        )
        yield contents, file


def collection_changes(
    folder: Path, old: LockedProtocol, new: LockedProtocol, plan: Path
) -> list[str]:
    """How trials would be asked or scored differently."""
    changes = differences(old.scoring, new.scoring, "scoring")
    changes += differences(old.outputs, new.outputs, "outputs")
    if old.plan != new.plan:
        changes += design_changes(old.design, new.design)
        changes += _plan_changes(
            lock.read_plan(folder, old), lock.read_hashed_lines(plan, new.plan)
        )
    return differences(old.settings, new.settings, "run") + changes


def _plan_changes(old: Iterator[Json], new: Iterator[Json]) -> list[str]:
    before = {line["trial"]: line for line in old}
    changed: dict[str, list[str]] = {}
    for line in new:
        if (was := before.pop(line["trial"], None)) is None:
            kinds = ["added"]
        else:
            names = was["columns"] | line["columns"]
            kinds = ["with another prompt"] * (was["prompt"] != line["prompt"]) + [
                f'with another "{name}"'
                for name in names
                if was["columns"].get(name) != line["columns"].get(name)
            ]
        for kind in kinds:
            changed.setdefault(kind, []).append(line["trial"])
    changed["removed"] = list(before)
    found = [
        f"trials {kind}: {len(ids)} ({listing(ids, 2)})" for kind, ids in changed.items() if ids
    ]
    return found or ["the order of the trials"]


def _model_changes(
    folder: Path, old: LockedProtocol, new: LockedProtocol
) -> tuple[list[str], list[str]]:
    """Changes that need an amendment, and those that are only recorded."""
    barred: list[str] = []
    free: list[str] = []
    for name, model in new.models.items():
        if (was := old.models.get(name)) is None:
            free.append(f"model added: {name}")
            continue
        place = f"models.{name}"
        other = differences(_identity(was.spec, was.code), _identity(model.spec, model.code), place)
        replied = other and any(line["model"] == name for _, line in read_lines(folder / LOG))
        (barred if replied else free).extend(other)
        rest = (spec.model_dump(exclude=set(_IDENTITY)) for spec in (was.spec, model.spec))
        free += differences(next(rest), next(rest), place)
    return barred, free


def freeze(
    folder: Path, protocol: Protocol, amend: str | None = None, progress: Progress = silent
) -> LockEntry | None:
    """Make the lock, or check the protocol against it. Gives the entry that was added, if any."""
    entries = lock.read_lock(folder)
    if not entries and (folder / LOG).exists() and (folder / LOG).stat().st_size:
        raise InputError(f"{folder} has a {LOG} but no {lock.LOCK}. {lock.RESTORE}")
    if amend is not None and not amend.strip():
        raise InputError('An amendment needs its reason: --amend "why the protocol changes".')
    if entries:
        # A model stays in the lock for good: it can be excluded, with a reason, but not forgotten.
        known = {name: model.spec for name, model in entries[-1].contents.models.items()}
        protocol = replace(protocol, models=known | dict(protocol.models))
    with drafted(protocol, progress) as (new, plan):
        if not entries:
            _keep(plan, lock.hashed_path(folder, "plan", new.plan))
            entry = LockEntry(kind="lock", time=now(), contents=new)
        else:
            old = entries[-1].contents
            barred, free = _model_changes(folder, old, new)
            barred += collection_changes(folder, old, new, plan)
            barred += departures(old.analysis, new.analysis)
            if amend is not None and not barred and _has_unscored(folder, old):
                barred.append("replies that the scorer had failed on were scored")
            if barred and amend is None:
                raise InputError(_refusal(folder, entries[0], barred))
            if barred:
                _keep(plan, lock.hashed_path(folder, "plan", new.plan))
                entry = _amendment(folder, protocol, old, new, plan.with_name("scores"))
                entry = entry.model_copy(update={"reason": amend, "changes": (*barred, *free)})
            elif updates := (*free, *design_changes(old.design, new.design)):
                entry = LockEntry(
                    kind="update",
                    time=now(),
                    changes=updates,
                    replies=sum(1 for _ in read_lines(folder / LOG)),
                    contents=new.model_copy(update={"rescored": old.rescored}),
                )
            else:
                return None
    lock.add_entry(folder, entry)
    return lock.read_lock(folder)[-1]


def _has_unscored(folder: Path, contents: LockedProtocol) -> bool:
    return any(
        record["status"] == NOT_SCORED for *_, record in LogReader(folder, contents).counted()
    )


def _refusal(folder: Path, first: LockEntry, changes: list[str]) -> str:
    shown = changes[:20] + [f"and {len(changes) - 20} more"] * (len(changes) > 20)
    return (
        f"{folder} was locked on {first.time[:10]}, and this has changed since:\n  "
        + "\n  ".join(shown)
        + '\nNo request was sent. Undo the change, or record it with --amend "the reason". '
        "An amendment collects again each trial whose prompt or sampling settings changed."
    )


def _keep(scratch: Path, target: Path) -> None:
    target.parent.mkdir(parents=True, exist_ok=True)
    with scratch.open("rb") as lines:
        write_durably(target, lines)


def _amendment(
    folder: Path, protocol: Protocol, old: LockedProtocol, new: LockedProtocol, scratch: Path
) -> LockEntry:
    """Score every reply that still counts under the new rules. The log itself is not touched."""
    earlier = {record["sha256"]: record["model"] for *_, record in LogReader(folder, old).counted()}
    scored_before = lock.read_rescored(folder, old)
    reader, trials, tally = LogReader(folder, new), protocol.task.trials(), Counter[str]()
    histories = Histories(protocol.task)

    def changed_scores() -> Iterator[Json]:
        for _, index, record in reader.counted():
            earlier.pop(record["sha256"], None)
            score = score_reply(
                protocol.task, trials[index], record["raw"], protocol.settings.allow_think
            )
            if not histories.follows(index, record | score):
                raise InputError(
                    f'This amendment changes the scores that trial "{record["trial"]}" was told '
                    f"of when {record['model']} played it, so the match would no longer be the "
                    "one played. Undo the change, or make it in a new study."
                )
            last = record | scored_before.get(record["sha256"], {})
            tally["rescored"] += any(last.get(name) != value for name, value in score.items())
            if any(record.get(name) != value for name, value in score.items()):
                yield {"line": record["sha256"], "score": score}

    rescored = lock.write_hashed_lines(scratch, changed_scores())
    if scratch.stat().st_size:
        _keep(scratch, lock.hashed_path(folder, "scores", rescored))
        new = new.model_copy(update={"rescored": rescored})
    return LockEntry(
        kind="amendment",
        time=now(),
        replies=reader.replies,
        superseded=len(earlier),
        rescored=tally["rescored"],
        contents=new,
    )
