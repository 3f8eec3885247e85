"""Several studies as one source: their trials end to end, under the settings that they agree on."""

import json
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from itertools import combinations
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.files import file_sha256
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.derived import add_derived, set_columns
from matchlift.data.readers.frames import stack
from matchlift.data.runs.lock import LockedProtocol, differences, read_lock, read_plan
from matchlift.data.study import SETTINGS, Study
from matchlift.data.study.file import build_study
from matchlift.data.study.resolve import all_outcomes
from matchlift.data.trials import OK
from matchlift.data.values import labels
from matchlift.sources import Source
from matchlift.sources.options import apply_options

# The columns that say which study a trial is from, and which study first had its item.
STUDY, ITEM_SET = "study", "item_set"
# These say how one study's trials were collected or read, and are used before they are joined.
_PER_STUDY: dict[str, Any] = {
    **dict.fromkeys(("format", "seed", "report", "run", "models", "games", "task", "replay"), True),
    "data": {"path", "simulated", "pattern", "sheet", "encoding", "decimal", "constants", "map"}
    | {"each", "wide", "label_sheet"},
    "graders": {"__all__": {"model", "run", "folder"}},
}
# Where only some of the studies have one of these, the joint analysis goes without it.
_OPTIONAL_ROLES = ("repetition", "template", "choice", "target", "correct", "options", "n_options")

NOT_IN_ALL = FindingKind(
    "several-studies",
    "qualify",
    "Only some of the studies have {setting}, so the joint analysis goes without it.",
    remedy="Analyse those studies alone to have it.",
    severity="note",
)
ITEMS_APART = FindingKind(
    "several-studies",
    "repair",
    "The studies use the same names for items whose prompts differ, such as {item:quoted}.",
    "They were counted as different items.",
    readings={"If they are the same items": "--item {column}"},
)


@dataclass(frozen=True)
class Member:
    """One of the studies, with its rows and its `study` as read, and its files' `hashes`."""

    name: str
    source: Source
    frame: pl.DataFrame
    study: Study
    hashes: frozenset[str]

    @cached_property
    def locked(self) -> LockedProtocol | None:
        entries = read_lock(self.source.study_folder) if self.source.study_folder else []
        return entries[-1].contents if entries else None

    @cached_property
    def prompts(self) -> dict[str, dict[str, str]]:
        """By item and trial, the hash of each planned prompt. A table's are not known."""
        prompts: dict[str, dict[str, str]] = {}
        if self.locked and self.source.study_folder:
            for line in read_plan(self.source.study_folder, self.locked):
                item = str(line["columns"].get("item"))
                prompts.setdefault(item, {})[line["trial"]] = line["prompt"]
        return prompts

    @cached_property
    def items_hash(self) -> str | None:
        """The hash of a task's file of items."""
        task = self.study.task
        path = self.source.base / task.items if task else None
        return file_sha256(path) if path and path.is_file() else None

    def shares(self, item: str, other: "Member") -> bool:
        """Whether both studies mean the same item by this name."""
        if item not in self.prompts or item not in other.prompts:
            return False
        if self.items_hash and self.items_hash == other.items_hash:
            return True
        return not set(self.prompts[item].values()).isdisjoint(other.prompts[item].values())


def join(source: Source, members: list[Member]) -> tuple[pl.DataFrame, Study, list[Finding]]:
    """The members' rows, and the study for all of them: the source's own file's, or theirs."""
    study = source.study
    findings: list[Finding] = []
    if source.study_file is None:
        study, findings = _agreed(members, source)
    item_sets = [_item_sets(member, members) for member in members]
    renumbered = _first_renumbered(item_sets)
    if renumbered and "item" not in source.study.columns.model_fields_set:
        findings.append(ITEMS_APART(item=renumbered, column=study.columns.item[0]))
        roles = study.columns.model_copy(update={"item": (ITEM_SET, *study.columns.item)})
        study = study.model_copy(update={"columns": roles})
    for first, second in combinations(members, 2):
        if first.hashes == second.hashes:
            raise InputError(
                f"{first.name} and {second.name} hold the same trials, which would count twice. "
                "Name only one of them."
            )
        if STUDY not in (*study.factors, *study.columns.by_columns):
            _refuse_other_requests(first, second)
    frame = stack([_named(*pair, study) for pair in zip(members, item_sets, strict=True)])
    simulated = study.data.simulated or any(member.study.data.simulated for member in members)
    study = study.with_data(path=None, simulated=simulated)
    return add_derived(frame, study, "The studies"), study, findings


def _agreed(members: list[Member], source: Source) -> tuple[Study, list[Finding]]:
    declared = [
        member.study.model_dump(mode="json", exclude=_PER_STUDY, exclude_defaults=True)
        for member in members
    ]
    findings = [NOT_IN_ALL(setting=key) for key in _drop_unshared(declared)]
    if any("status" in settings["columns"] for settings in declared):
        for settings in declared:
            settings["columns"]["status"] = "status"
    settled = [SETTINGS[keyword].key for keyword in source.options if keyword != "outcome"]
    if "outcome" in source.options:
        chosen = source.study.outcomes
        settled += [("outcomes", name) for name in declared[0]["outcomes"] if name not in chosen]
    for member, settings in zip(members[1:], declared[1:], strict=True):
        for key, first, second in _unequal(declared[0], settings):
            if not any(_is_under(key, setting) for setting in settled):
                raise _clash(key, (members[0], first), (member, second))
    sheets = [
        str((member.source.base / sheet).absolute())
        for member in members
        for sheet in member.study.data.label_sheets
    ]
    study = apply_options(build_study(declared[0]), source.options)
    if study.needs_outcome and not all_outcomes(study.with_overrides({})):
        outcomes = "; ".join(
            f"{member.name} has {listing(all_outcomes(member.study)) or 'none'}"
            for member in members
        )
        raise InputError(
            f"The studies have no outcome in common: {outcomes}. Name one with --outcome, which "
            'can join two columns, as in --outcome "score=COALESCE(correct, passed)".'
        )
    given = source.study.data
    sheet = given.label_sheet or tuple(sheets) or None
    return study.with_data(studies=given.studies, label_sheet=sheet), findings


def _drop_unshared(declared: list[dict[str, Any]]) -> Iterator[str]:
    """Take out the outcomes and roles that some study lacks, and name them."""
    for table in ("outcomes", "graders", "columns"):
        entries = [settings.setdefault(table, {}) for settings in declared]
        for name in dict.fromkeys(name for entry in entries for name in entry):
            optional = table != "columns" or name in _OPTIONAL_ROLES
            if optional and not all(name in entry for entry in entries):
                for settings in declared:
                    settings[table].pop(name, None)
                    if table == "columns":
                        settings.get("coding", {}).pop(name, None)
                if table != "graders":
                    yield f"{table}.{name}"


def _unequal(
    first: Any, second: Any, key: tuple[str, ...] = ()
) -> Iterator[tuple[tuple[str, ...], Any, Any]]:
    if isinstance(first, dict | None) and isinstance(second, dict | None):
        first, second = first or {}, second or {}
        for name in first | second:
            yield from _unequal(first.get(name), second.get(name), (*key, name))
    elif first != second:
        yield key, first, second


def _is_under(key: tuple[str, ...], table: tuple[str, ...]) -> bool:
    """`NAME` in the key of a setting stands for any outcome."""
    return all(part in (name, "NAME") for name, part in zip(key, table, strict=False))


def _clash(key: tuple[str, ...], *sides: tuple[Member, object]) -> InputError:
    dotted = ".".join(key)
    first, second = (
        f"{member.source.study_file} "
        + (f"does not set {dotted}" if value is None else f"has {dotted} = {json.dumps(value)}")
        for member, value in sides
    )
    flags = [setting.flag for setting in SETTINGS.values() if _is_under(key, setting.key)]
    by_flag = f"Settle it with {flags[-1]}, or describe" if flags else "Describe"
    return InputError(
        f"{first}, and {second}. Studies that are analysed together must agree. {by_flag} the "
        "joint analysis in a study file of its own, and give that with --study."
    )


def _item_sets(member: Member, members: list[Member]) -> dict[str, str]:
    """For each of a collected study's items, the first study that has it."""
    return {
        item: next(other.name for other in members if member.shares(item, other))
        for item in member.prompts
    }


def _first_renumbered(item_sets: list[dict[str, str]]) -> str | None:
    """A name that stands for different items in two studies."""
    seen: dict[str, str] = {}
    pairs = (pair for sets in item_sets for pair in sets.items())
    return next((item for item, name in pairs if seen.setdefault(item, name) != name), None)


def _refuse_other_requests(first: Member, second: Member) -> None:
    """One model's replies to one item are repetitions only if it was asked in the same way."""
    items = [item for item in first.prompts if first.shares(item, second)]
    if not (items and first.locked and second.locked):
        return
    reworded = first.study.seed == second.study.seed and any(
        second.prompts[item].get(trial, prompt) != prompt
        for item in items
        for trial, prompt in first.prompts[item].items()
    )
    models = set(first.frame["model"].unique()) & set(second.frame["model"].unique())
    for model in sorted(models):
        if reworded or first.locked.models[model].setup != second.locked.models[model].setup:
            changes = differences(_asking(first.locked, model), _asking(second.locked, model))
            raise InputError(
                f"{first.source.study_file} and {second.source.study_file} asked {quoted(model)} "
                f"the same items in different ways ({listing(changes, 3) or 'its code differs'}), "
                f"so the replies are not repetitions. To compare the studies, add --factor "
                f"{STUDY}={first.name} to your factors; to keep them apart, add --by {STUDY}."
            )


def _asking(locked: LockedProtocol, model: str) -> dict[str, Any]:
    spec = locked.models[model].spec.model_dump(mode="json")
    return {**locked.design, "run": locked.settings, "models": {model: spec}}


def _named(member: Member, item_sets: Mapping[str, str], study: Study) -> pl.DataFrame:
    """The member's rows, with the columns that tell them from the others'."""
    frame, roles = member.frame, member.study.columns
    columns: dict[str, str | pl.Series] = {STUDY: member.name, ITEM_SET: member.name}
    if item_sets and "item" in frame.columns:
        columns[ITEM_SET] = labels(frame["item"]).replace_strict(item_sets, default=member.name)
    if study.columns.status and roles.status != study.columns.status:
        columns[study.columns.status] = frame[roles.status] if roles.status else OK
    repetition = study.columns.repetition
    if repetition and repetition in frame.columns:
        frame = frame.with_columns(
            (f"{member.name}:" + labels(frame[repetition])).alias(repetition)
        )
    return set_columns(frame, columns)
