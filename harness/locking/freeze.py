"""Freezing a protocol, and holding later runs to it."""

import json
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field, replace
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any

from matchlift.data.errors import InputError, listing
from matchlift.data.files import unordered_json_sha256
from matchlift.data.progress import Progress, silent
from matchlift.data.runs import lock
from matchlift.data.runs.lock import (
    LockedModel,
    LockedProtocol,
    LockEntry,
    differences,
    now,
)
from matchlift.data.runs.log import LOG, read_lines
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.harness.core.interface import Json, Task
from matchlift.harness.core.plan import Planner, kind_of
from matchlift.harness.locking.declaration import SENT, departures, design_changes, locked_settings
from matchlift.harness.locking.rescoring import rescore
from matchlift.harness.user_code import code_hash

_IDENTITY = ("id", "parameters", "function", "scripted", "omit")
_RESIZED = ("trials added", "trials removed", "the order of the trials")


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
    identity = spec.model_dump(mode="json", include=set(_IDENTITY)) | {"code": code}
    if not spec.omit:
        del identity["omit"]  # The hashes of older locks have no such key.
    return identity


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
            kinds = ["with another prompt"] if was["prompt"] != line["prompt"] else []
            kinds += [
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
            lock.keep(plan, lock.hashed_path(folder, "plan", new.plan))
            entry: LockEntry | None = LockEntry(kind="lock", time=now(), contents=new)
        else:
            entry = _change(folder, protocol, entries, new, plan, amend)
    if entry is None:
        return None
    lock.add_entry(folder, entry)
    return lock.read_lock(folder)[-1]


def _change(
    folder: Path,
    protocol: Protocol,
    entries: list[LockEntry],
    new: LockedProtocol,
    plan: Path,
    amend: str | None,
) -> LockEntry | None:
    """The amendment or update that takes the lock to `new`, if it needs one."""
    old = entries[-1].contents
    new = _with_earlier_setups(old, new)
    barred, free = _model_changes(folder, old, new)
    collection = collection_changes(folder, old, new, plan)
    if protocol.task.open_ended and all(change.startswith(_RESIZED) for change in collection):
        free += collection
    else:
        barred += collection
    barred += departures(old.analysis, new.analysis)
    if barred and amend is None:
        raise InputError(_refusal(folder, entries[0], barred))
    if amend is not None:
        entry = rescore(folder, protocol.task, old, new, plan)
        if barred or entry.rescored:
            changes = (*(barred or ["replies that had no sound score were scored again"]), *free)
            return entry.model_copy(update={"reason": amend, "changes": changes})
    if not (updates := (*free, *design_changes(old.design, new.design))):
        return None
    lock.keep(plan, lock.hashed_path(folder, "plan", new.plan))
    return LockEntry(
        kind="update",
        time=now(),
        changes=updates,
        replies=sum(1 for _ in read_lines(folder / LOG)),
        contents=new.model_copy(update={"rescored": old.rescored}),
    )


def _with_earlier_setups(old: LockedProtocol, new: LockedProtocol) -> LockedProtocol:
    """A model that is asked as before keeps its hash, which in an older lock covers its secrets."""
    models = dict(new.models)
    if all(old.settings[name] == new.settings[name] for name in SENT):
        for name, was in old.models.items():
            if _identity(was.spec, was.code) == _identity(models[name].spec, models[name].code):
                models[name] = models[name].model_copy(update={"setup": was.setup})
    return new.model_copy(update={"models": models})


def _refusal(folder: Path, first: LockEntry, changes: list[str]) -> str:
    shown = [*changes[:20], f"and {len(changes) - 20} more"] if len(changes) > 20 else changes
    return (
        f"{folder} was locked on {first.time[:10]}, and this has changed since:\n  "
        + "\n  ".join(shown)
        + '\nNo request was sent. Undo the change, or record it with --amend "the reason". '
        "An amendment collects again each trial whose prompt or sampling settings changed."
    )
