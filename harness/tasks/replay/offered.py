"""Checking, before any request, that a model could give the outcome that the study reads."""

from collections.abc import Mapping, Sequence
from typing import Any

from matchlift.data.errors import InputError, listing, suggestion
from matchlift.data.study.replay import CallOutcome
from matchlift.harness.tasks.replay.episodes import Episode
from matchlift.harness.tasks.replay.passages import tool_names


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
    listed = isinstance(values, list) and all(isinstance(one, str) for one in values)
    return list(values or ()) if listed else []


def _inner(schema: Any, key: str) -> Any:
    if not isinstance(schema, dict):
        return None
    fields = schema.get("properties")
    return fields.get(key) if isinstance(fields, dict) else schema.get("items")


def _choices(word: str, known: Sequence[str]) -> str:
    return f"There are: {listing(known)}." + (suggestion(word, known) or " Name one of those.")
