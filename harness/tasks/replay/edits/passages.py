"""The stretches of a prompt that edits may change, and the names that they may not."""

import json
import re
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from matchlift.data.study.replay import Place
from matchlift.harness.tasks.replay.episodes.messages import Message

JSON_STRING = re.compile(r'("(?:[^"\\]|\\.)*")(\s*:)?')
# In a schema, these hold values that the model must send, and these map names to schemas.
LITERALS = ("enum", "const", "default", "examples")
NAMED = ("properties", "patternProperties", "$defs", "definitions")


@dataclass(frozen=True, slots=True)
class Passage:
    """`encoded` says that the text is a value inside JSON: a tool's arguments or its result."""

    place: Place
    text: str
    encoded: bool = False


type Rewrite = Callable[[Passage], str]


def rewritten(
    messages: Sequence[Message], tools: Sequence[Message], rewrite: Rewrite
) -> tuple[list[Message], list[Message]]:
    """A copy of the prompt with each passage rewritten, always in the same order."""
    return (
        [_message(message, rewrite) for message in messages],
        [_schema(tool, rewrite) for tool in tools],
    )


def passages(messages: Sequence[Message], tools: Sequence[Message]) -> list[Passage]:
    """The prompt's passages, in the order in which `rewritten` visits them."""
    visited: list[Passage] = []

    def note(passage: Passage) -> str:
        visited.append(passage)
        return passage.text

    rewritten(messages, tools, note)
    return visited


def tool_names(tools: Sequence[Message]) -> list[str]:
    """The name of each tool."""
    return [tool["function"]["name"] for tool in tools]


def names(messages: Sequence[Message], tools: Sequence[Message]) -> frozenset[str]:
    """What a model has to spell exactly: tools, their fields and the values that these allow."""
    called = [call for message in messages for call in message.get("tool_calls", ())]
    return frozenset(filter(None, (*tool_names(tools), *tool_names(called), *_fields(tools))))


def _fields(schema: Any) -> Iterator[str]:
    if isinstance(schema, list | tuple):
        for inner in schema:
            yield from _fields(inner)
    elif isinstance(schema, dict):
        for key, value in schema.items():
            if key in NAMED and isinstance(value, dict):
                yield from value if key == "properties" else ()
                yield from _fields(list(value.values()))
            elif key in ("enum", "const"):
                allowed = value if isinstance(value, list) else [value]
                yield from (word for word in allowed if isinstance(word, str))
            elif key not in LITERALS:
                yield from _fields(value)


def _message(message: Message, rewrite: Rewrite) -> Message:
    place: Place = "system" if message["role"] == "developer" else message["role"]

    def text(value: str) -> str:
        return _json(value, place, rewrite) if place == "tool" else rewrite(Passage(place, value))

    copy = dict(message)
    for key in ("reasoning_content", "reasoning", "content"):
        if isinstance(value := copy.get(key), str):
            copy[key] = text(value)
    if isinstance(parts := copy.get("content"), list):
        copy["content"] = [
            part | {"text": text(part["text"])} if part["type"] == "text" else part
            for part in parts
        ]
    if "tool_calls" in copy:
        copy["tool_calls"] = [_call(call, rewrite) for call in copy["tool_calls"]]
    return copy


def _call(call: Message, rewrite: Rewrite) -> Message:
    arguments = _json(call["function"]["arguments"], "assistant", rewrite)
    return call | {"function": call["function"] | {"arguments": arguments}}


def _json(text: str, place: Place, rewrite: Rewrite) -> str:
    """Rewrite only the string values of JSON, so that it stays JSON and keeps keys and layout."""
    try:
        structured = isinstance(json.loads(text), dict | list | str)
    except (ValueError, RecursionError):
        structured = False
    if not structured:
        return rewrite(Passage(place, text))

    def value(match: re.Match[str]) -> str:
        if match[2]:
            return match[0]
        old = json.loads(match[1])
        new = rewrite(Passage(place, old, encoded=True))
        return match[0] if new == old else json.dumps(new, ensure_ascii=match[1].isascii())

    return JSON_STRING.sub(value, text)


def _schema(schema: Any, rewrite: Rewrite) -> Any:
    if isinstance(schema, list):
        return [_schema(inner, rewrite) for inner in schema]
    if not isinstance(schema, dict):
        return schema
    copy = dict(schema)
    for key, value in schema.items():
        if key == "description" and isinstance(value, str):
            copy[key] = rewrite(Passage("descriptions", value))
        elif key in NAMED and isinstance(value, dict):
            copy[key] = {name: _schema(inner, rewrite) for name, inner in value.items()}
        elif key not in LITERALS:
            copy[key] = _schema(value, rewrite)
    return copy
