"""Outcomes from tool calls: whether an episode offers them, and reading them from a reply.

Nothing is repaired: a reply is scored as it came.
"""

import json
import math
import re
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Literal

import polars as pl

from matchlift.data.errors import InputError, listing, suggestion
from matchlift.data.findings import Finding
from matchlift.data.results import Part
from matchlift.data.results.replay import CallRow
from matchlift.data.study import Study
from matchlift.data.study.replay import CallOutcome
from matchlift.data.trials import NOT_COLLECTED, OK
from matchlift.harness.core.interface import Reply, Score, ToolCall, Value
from matchlift.harness.core.scoring import lost_call, stopped_short, tool_calls
from matchlift.harness.locking.delivery import WRONGLY_VALID
from matchlift.harness.tasks.replay.edits.passages import tool_names
from matchlift.harness.tasks.replay.episodes.episode import Episode

type How = Literal[
    "set", "clipped", "kept", "absent", "no_call", "bad_arguments", "out_of_range", "conflict"
]
ABSENT = object()
# How chat templates open a call.
_UNPARSED = re.compile(r"<[|｜]?tool[_▁]call|<function=|\[TOOL_CALLS\]|<\|python_tag\|>")


@dataclass(frozen=True, slots=True)
class Reading:
    """How a value came about; an invalid reply has none."""

    how: How
    value: float | None = None


def how_column(outcome: str) -> str:
    """The column that says how each trial's outcome was read."""
    return f"{outcome}_call"


@dataclass(frozen=True)
class Rule:
    """One outcome's rule, with the bounds and baseline that the study gives it."""

    spec: CallOutcome
    bounds: tuple[float, float] | None = None
    baseline: str | None = None

    def read(self, calls: Sequence[ToolCall], start: float | None) -> Reading:
        """The outcome of a reply that made these calls, where the value stood at `start`."""
        spec = self.spec
        setting = [call for call in calls if call.name == spec.tool]
        keeps = [call for call in calls if call.name in spec.unchanged]
        if _decision_is_broken(spec, calls):
            return Reading("bad_arguments")
        if spec.path is None:
            return Reading("set" if setting else "no_call", float(bool(setting)))
        readings = [given for given in map(self._argument, setting) if given.how != "absent"]
        if readings:
            return self._chosen(readings)
        if not all(map(_is_broken, keeps)):
            return Reading("kept", start)
        if setting:
            return Reading("absent", start if spec.absent == "unchanged" else None)
        return Reading("no_call", start if spec.no_call == "unchanged" else None)

    def _chosen(self, readings: Sequence[Reading]) -> Reading:
        if self.spec.several == "invalid" and len(set(readings)) > 1:
            return Reading("conflict")
        return readings[0 if self.spec.several == "first" else -1]

    def _argument(self, call: ToolCall) -> Reading:
        arguments = _arguments(call)
        try:
            value = _at(arguments, self.spec.path or "")
        except TypeError:
            return Reading("bad_arguments")
        if value is ABSENT:
            return Reading("absent")
        if self.spec.equals and not isinstance(value, dict | list):
            text = value if isinstance(value, str) else json.dumps(value)
            whole = text.removesuffix(".0") if isinstance(value, float) else text
            return Reading("set", float(text in self.spec.equals or whole in self.spec.equals))
        if not isinstance(value, int | float) or (isinstance(value, bool) and not self._binary):
            return Reading("bad_arguments")
        return self._bounded(value)

    @property
    def _binary(self) -> bool:
        return self.bounds in (None, (0, 1)) and self.baseline is None

    def _bounded(self, value: float) -> Reading:
        if abs(value) > 1e300 or math.isnan(value):
            return Reading("bad_arguments")
        if self.bounds is None or self.bounds[0] <= value <= self.bounds[1]:
            return Reading("set", float(value))
        if self.spec.out_of_range == "clip":
            return Reading("clipped", min(max(value, self.bounds[0]), self.bounds[1]))
        return Reading("out_of_range")


def score_calls(
    rules: Mapping[str, Rule], calls: Sequence[ToolCall], columns: Mapping[str, Any]
) -> Score:
    """Every outcome of a reply. One that cannot be read does not void the others."""
    values: dict[str, Value] = {}
    faults = []
    for name, rule in rules.items():
        reading = rule.read(calls, columns[rule.baseline] if rule.baseline else None)
        values |= {name: reading.value, how_column(name): reading.how}
        if reading.value is None:
            faults.append(reading.how)
    if len(faults) < len(rules):
        return Score("ok", values)
    return Score("illegal" if faults[0] == "out_of_range" else "malformed", values)


def call_counts(frame: pl.DataFrame, study: Study) -> Part:
    """The table `replay_calls`. A reply whose calls were never read goes under its status."""
    collected = frame.filter(pl.col("status") != NOT_COLLECTED)
    rows = [
        CallRow(outcome=name, **row)
        for name in (study.replay.outcomes if study.replay else ())
        if how_column(name) in frame.columns
        for row in collected.group_by("model", how=pl.coalesce(how_column(name), "status"))
        .len("n")
        .sort("model", "how")
        .iter_rows(named=True)
    ]
    return Part(rows=rows, always=(CallRow,))


def scored_broken_calls(replies: pl.DataFrame, study: Study) -> Iterator[Finding]:
    """Release 0.1.0 took some of these for no call. `replies` has the log's `DELIVERY` columns."""
    specs = study.replay.outcomes if study.replay else {}
    names = [name for name in specs if name in replies.columns]
    shown = ("model", "reply", "reasoning", "raw:finish_reason", "raw:tool_calls", *names)
    counts = Counter[str]()
    for model, text, thought, ended, sent, *values in replies.filter(status=OK)[shown].iter_rows():
        calls = tool_calls(sent and json.loads(sent))
        scored = (specs[n] for n, value in zip(names, values, strict=True) if value is not None)
        counts[model] += not stopped_short(ended) and (
            lost_call(ended, calls)
            or holds_no_decision(Reply(text, thought, calls))
            or any(_decision_is_broken(spec, calls) for spec in scored)
        )
    for model, count in (+counts).items():
        yield WRONGLY_VALID(model=model, n=count, reasons=[])


def holds_no_decision(reply: Reply) -> bool:
    """A reply with nothing in it, or with a call that the server left unparsed in its text."""
    if reply.tool_calls:
        return False
    return not (reply.text.strip() or reply.reasoning) or bool(_UNPARSED.search(reply.text))


def _decision_is_broken(spec: CallOutcome, calls: Sequence[ToolCall]) -> bool:
    """With no call for this outcome, any broken one may have been meant as the decision."""
    meant = [call for call in calls if call.name == spec.tool]
    meant = meant or [call for call in calls if call.name in spec.unchanged]
    return all(map(_is_broken, meant)) and any(map(_is_broken, meant or calls))


def _is_broken(call: ToolCall) -> bool:
    return _arguments(call) is None


def _arguments(call: ToolCall) -> dict[str, Any] | None:
    try:
        arguments = json.loads(call.arguments or "{}")
    except (ValueError, RecursionError):
        return None
    return arguments if isinstance(arguments, dict) else None


def _at(value: Any, path: str) -> Any:
    """The value at a dotted path. A null counts as absent, as strict schemas spell it so."""
    for key in path.split("."):
        if isinstance(value, list) and key.removeprefix("-").isdecimal():
            value = value[int(key)] if -len(value) <= int(key) < len(value) else None
        elif isinstance(value, dict):
            value = value.get(key)
        else:
            raise TypeError(key)
        if value is None:
            return ABSENT
    return value


def check_offered(episode: Episode, outcomes: Mapping[str, CallOutcome]) -> None:
    """Refuse an outcome whose tool or argument this episode does not offer."""
    offered = tool_names(episode.tools)
    for name, outcome in outcomes.items():
        if not offered:
            raise InputError(
                f"{episode.where} has no tools, and the outcome {name} is read from a call to "
                f'"{outcome.tool}". Write the tool schemas in a JSON file, and name it as `tools` '
                "under [replay]."
            )
        if outcome.tool not in offered:
            raise InputError(
                f'{episode.where} has no tool "{outcome.tool}", which [replay.outcomes.{name}] '
                f"reads. {_choices(outcome.tool, offered)}"
            )
        schema = episode.tools[offered.index(outcome.tool)]["function"].get("parameters")
        for key in outcome.path.split(".") if outcome.path else ():
            fields = _closed_fields(schema)
            if fields and key not in fields:
                raise InputError(
                    f'{episode.where}: the tool "{outcome.tool}" has no field "{key}", which is in '
                    f"the path of [replay.outcomes.{name}]. {_choices(key, list(fields))}"
                )
            schema = _inner(schema, key)
        allowed = _allowed(schema)
        if outcome.equals and allowed and set(outcome.equals).isdisjoint(allowed):
            raise InputError(
                f'{episode.where}: "{outcome.path}" can never be {listing(outcome.equals)}, so the '
                f"outcome {name} would always be 0. {_choices(outcome.equals[0], allowed)}"
            )


def check_unchanged(offered: Sequence[str], outcomes: Mapping[str, CallOutcome]) -> None:
    """Refuse an `unchanged` tool that no episode offers."""
    for name, outcome in outcomes.items():
        for tool in outcome.unchanged:
            if tool not in offered:
                raise InputError(
                    f'No episode has the tool "{tool}", which [replay.outcomes.{name}] lists as '
                    f"unchanged. {_choices(tool, offered)}"
                )


def _closed_fields(schema: Any) -> Mapping[str, Any]:
    """The fields of an object, unless its schema invites others."""
    if not isinstance(schema, dict) or not isinstance(schema.get("properties"), dict):
        return {}
    invites = schema.get("additionalProperties", False) is not False
    others = any(key in schema for key in ("patternProperties", "allOf", "anyOf", "oneOf", "$ref"))
    return {} if invites or others else schema["properties"]


def _allowed(schema: Any) -> list[str]:
    """The words that a field allows, if it lists them."""
    values = schema.get("enum") if isinstance(schema, dict) else None
    listed = isinstance(values, list) and all(isinstance(word, str) for word in values)
    return list(values or ()) if listed else []


def _inner(schema: Any, key: str) -> Any:
    if not isinstance(schema, dict):
        return None
    fields = schema.get("properties")
    return fields.get(key) if isinstance(fields, dict) else schema.get("items")


def _choices(word: str, known: Sequence[str]) -> str:
    return f"There are: {listing(known)}." + (suggestion(word, known) or " Name one of those.")
