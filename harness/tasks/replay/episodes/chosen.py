"""The episodes that a study asks for, with the fields that it needs."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from pathlib import Path

from matchlift.data.errors import InputError
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.replay import SelectionRow
from matchlift.data.study import Study
from matchlift.data.study.replay import ReplaySpec, Selection
from matchlift.harness.core.interface import ToolCall, Value
from matchlift.harness.tasks.replay.calls import Rule, how_column
from matchlift.harness.tasks.replay.episodes.episode import (
    Episode,
    before_last_turn,
    field_of,
    label,
    last_turn,
    number,
    read_episodes,
    storable,
    with_fields,
)
from matchlift.harness.tasks.replay.episodes.messages import Message
from matchlift.harness.tasks.replay.episodes.selection import (
    Key,
    Point,
    Selected,
    key_of,
    select,
    table_points,
)

# Columns that the runner and the log fill.
TAKEN = (
    *("model", "trial", "item", "repetition", "status", "reply", "reasoning", "input_tokens"),
    *("output_tokens", "cost", "seconds", "attempts", "prompt_chars", "prompt_tokens"),
)
# A longer field is prose, and would be stored again with every trial.
LONGEST_FIELD = 120

SELECTED = FindingKind(
    "selected-on-outcome",
    "qualify",
    "The episodes were chosen for an extreme outcome.",
    "Replayed with no edit at all, such episodes drift back by themselves (regression to the "
    "mean). {recorded:?No control was replayed here, so a change from the starting value describes "
    "these replies and is not an effect.}{recorded:!Every effect is therefore measured against a "
    "freshly replayed control, never against the recording, and holds for episodes that are chosen "
    "in this way.}",
    remedy="{recorded:?Run the study to get one.}",
    severity="note",
)
UNRECORDED = FindingKind(
    "missing-episodes",
    "qualify",
    "{n} of the {total} selected peaks {n:has/have} no recorded prompt (such as {examples}).",
    "The results do not cover them.",
    remedy="Add their recordings to the episodes.",
)
DECIDED = FindingKind(
    "decision-in-prompt",
    "qualify",
    "In {n:#recording} (such as {examples}), the call that decides comes after the user's last "
    "message and is taken as part of the prompt.",
    "So the reply is what the agent does once it has decided.",
    remedy='If these are whole transcripts, set reply = "turn" under [replay].',
)


class ChosenEpisodes:
    """Reads episodes one at a time. The counts and findings are whole once all have been read."""

    def __init__(self, study: Study, folder: Path) -> None:
        if study.replay is None:
            raise InputError(
                "This study has no [replay] section. `matchlift init replay DIR --episodes PATH` "
                "writes one."
            )
        self.spec: ReplaySpec = study.replay
        self.folder = folder
        self.path = self.resolved(self.spec.episodes)
        self.rules = _rules(study, self.spec)
        self.n_records = 0
        self._needed = _needed(study, self.spec)
        self._taken = {*TAKEN, *self.spec.edits, *self.rules, *map(how_column, self.rules)}
        self._selected: Selected | None = None
        self._recorded: set[Key] = set()
        self._decided: list[str] = []

    def resolved(self, path: str) -> Path:
        """A path from the study file, which is relative to that file."""
        return self.folder / Path(path).expanduser()

    def episodes(self) -> Iterator[Episode]:
        """The selected episodes. A field that has a column's name is renamed `recorded_<name>`."""
        rule = self.spec.select
        if rule is not None:
            self._selected = select(self._points(rule), rule)
        for episode in self._read():
            self.n_records += 1
            if rule is None or self._selected is None:
                yield self._finished(episode)
            elif (key := key_of(self._point(episode, rule), rule)) in self._selected.peaks:
                self._recorded.add(key)
                fields = {**self._selected.peaks[key].fields, **episode.fields}
                yield self._finished(replace(episode, fields=fields))
        if self._selected is not None and not self._recorded:
            counts = "; ".join(f"{row.description}: {row.n}" for row in self.counts())
            raise InputError(
                f"[replay.select] keeps no episode. {counts}. Lower `level` or `step`, and check "
                "that `by` and `order` have the same values in the trajectories and the episodes."
            )

    def counts(self) -> list[SelectionRow]:
        """How many each rule of the selection kept."""
        if self._selected is None:
            return []
        counts = [*self._selected.counts, ("recorded", "Kept, and recorded", len(self._recorded))]
        return [SelectionRow(rule=rule, description=words, n=n) for rule, words, n in counts]

    def findings(self) -> list[Finding]:
        """What the selection does to the claims."""
        findings = []
        if self._selected is not None or self.spec.selected_on_outcome:
            findings.append(SELECTED(recorded=self.spec.recorded))
        peaks = self._selected.peaks if self._selected else {}
        if lost := [key for key in peaks if key not in self._recorded]:
            examples = ["/".join(key) for key in lost[:3]]
            findings.append(UNRECORDED(n=len(lost), total=len(peaks), examples=examples))
        if self._decided:
            findings.append(DECIDED(n=len(self._decided), examples=self._decided[:3]))
        return findings

    def columns(self, rows: Sequence[Mapping[str, Value]]) -> list[dict[str, Value]]:
        """Episodes' fields as columns: each of one type, and without those that hold prose."""
        table: list[dict[str, Value]] = [{} for _ in rows]
        for name in dict.fromkeys(name for row in rows for name in row):
            values = _one_type([row.get(name) for row in rows])
            lengths = [len(str(value)) for value in values if value is not None]
            if name in self._needed or 0 < max(lengths, default=0) <= LONGEST_FIELD:
                for row, value in zip(table, values, strict=True):
                    row[name] = value
        return table

    def is_needed(self, name: str) -> bool:
        """Whether the study gives this field a role."""
        return name in self._needed

    def _read(self) -> Iterator[Episode]:
        episodes = read_episodes(self.path)
        return map(before_last_turn, episodes) if self.spec.reply == "turn" else episodes

    def _decides(self, messages: Sequence[Message]) -> bool:
        specs = self.spec.outcomes.values()
        tools = {tool for spec in specs for tool in (spec.tool, *spec.unchanged)}
        return any(call.name in tools for call in calls_of(messages))

    def _points(self, rule: Selection) -> Iterator[Point]:
        if rule.trajectories is not None:
            yield from table_points(self.resolved(rule.trajectories), rule)
            return
        for episode in self._read():
            point = self._point(episode, rule)
            if rule.value not in point.fields and rule.value in self.rules and episode.answer:
                value = self.rules[rule.value].read(calls_of(episode.answer.messages), None).value
                point = replace(point, fields={**point.fields, rule.value: value})
            wanted = (*rule.by, rule.order, rule.value)
            if all(name in point.fields for name in wanted):
                point = replace(point, fields={name: point.fields[name] for name in wanted})
            yield point

    def _point(self, episode: Episode, rule: Selection) -> Point:
        used = (*rule.by, rule.order, *(() if rule.trajectories else (rule.value,)))
        patterns = {name: self.spec.fields[name] for name in self.spec.fields if name in used}
        return Point(with_fields(episode, patterns).fields, episode.where)

    def _finished(self, episode: Episode) -> Episode:
        episode = with_fields(episode, self.spec.fields)
        parts = [label(field_of(episode, name, "part of its id")) for name in self.spec.id]
        taken = {name.casefold() for name in self._taken}
        fields = {
            f"recorded_{name}" if name.strip().casefold() in taken else name: value
            for name, value in episode.fields.items()
        }
        episode = replace(episode, id="-".join(parts) or episode.id, fields=fields)
        for name, purpose in self._needed.items():
            field_of(episode, name, purpose)
        for outcome, rule in self.rules.items():
            if rule.baseline is not None:
                fields[rule.baseline] = _start(episode, outcome, rule.baseline, rule.bounds)
        answered = episode.answer is not None and self._decides(episode.answer.messages)
        if not answered and self._decides(last_turn(episode)):
            self._decided.append(episode.id)
        return episode


def calls_of(messages: Sequence[Message]) -> list[ToolCall]:
    """The tool calls of recorded messages, in order."""
    return [
        ToolCall(call["function"]["name"], call["function"]["arguments"])
        for message in messages
        for call in message.get("tool_calls", ())
    ]


def _rules(study: Study, spec: ReplaySpec) -> dict[str, Rule]:
    rules = {}
    for name, call in spec.outcomes.items():
        if name in TAKEN or name in study.factors:
            raise InputError(f'[replay.outcomes.{name}]: "{name}" is another column. Rename it.')
        if (outcome := study.outcomes.get(name)) is None:
            raise InputError(
                f"[replay.outcomes.{name}] is read from each reply and never analysed. Add the "
                f"table [outcomes.{name}] to study.toml."
            )
        if call.can_stay and outcome.baseline is None:
            raise InputError(
                f'[replay.outcomes.{name}] scores some replies as "unchanged", which needs the '
                f"starting value. Name its field as `baseline` under [outcomes.{name}]."
            )
        rules[name] = Rule(call, outcome.bounds, outcome.baseline)
    return rules


def _needed(study: Study, spec: ReplaySpec) -> dict[str, str]:
    """The fields that every episode must have, and why, so that a run cannot end unanalysable."""
    columns = study.columns
    needed = dict.fromkeys(columns.item, "part of the item")
    needed |= dict.fromkeys(study.factors, "a factor with no edits under [replay.edits]")
    needed |= {columns.cluster or "": "the cluster"}
    needed |= dict.fromkeys(columns.by_columns, "the column `by`")
    for name, outcome in study.outcomes.items():
        needed[outcome.baseline or ""] = f"the baseline of {name}"
    for name, rule in (study.subgroup or {}).items():
        needed[rule.column or ""] = f"the column of [subgroup.{name}]"
    given = {"", *TAKEN, *spec.edits, *spec.outcomes}
    return {name: purpose for name, purpose in needed.items() if name not in given}


def _start(episode: Episode, outcome: str, name: str, bounds: tuple[float, float] | None) -> float:
    text = field_of(episode, name, f"the baseline of {outcome}")
    start = number(text)
    if start is None or (bounds is not None and not bounds[0] <= start <= bounds[1]):
        within = f" from {bounds[0]:g} to {bounds[1]:g}" if bounds else ""
        raise InputError(
            f'{episode.where}: "{name}", the baseline of {outcome}, is {text!r} and not a number'
            f"{within}. Mend the episode, or `baseline` and `bounds` under [outcomes.{outcome}]."
        )
    return start


def _one_type(values: list[Value]) -> list[Value]:
    kinds = {type(value) for value in values if value is not None}
    if len(kinds) == 1 and kinds <= {str, bool, float}:
        return [storable(value) if isinstance(value, str) else value for value in values]
    exact = all(abs(value) < 2**53 for value in values if isinstance(value, int))
    if kinds <= {int, float} and exact:
        return values if float not in kinds else [number(value) for value in values]
    return [None if value is None else label(value) for value in values]
