"""An episode: a recorded prompt, what is known about it, and the reply that it got, if any."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field, replace
from itertools import takewhile
from pathlib import Path
from typing import Any
from unicodedata import normalize

from matchlift.data.errors import InputError, listing
from matchlift.harness.core.interface import Value
from matchlift.harness.tasks.replay.episodes.json_files import JsonObject, json_values, read_objects
from matchlift.harness.tasks.replay.episodes.messages import (
    Message,
    chat_messages,
    chat_tools,
    check_conversation,
    text_of,
)

# Keys of a record that are the request or its reply, and so no field of the episode.
NOT_FIELDS = ("messages", "tools", "functions", "system", "model", "error")
IDS = ("id", "custom_id", "episode", "episode_id", "item")
AGENT = ("assistant", "tool")
VOX_ID = ("game_id", "player_id", "turn")


@dataclass(frozen=True, slots=True)
class RecordedReply:
    """A recorded reply: the assistant's messages, of which a loop of several steps leaves several.

    `edited` says that it answered a prompt which its own harness had changed.
    """

    model: str | None
    messages: list[Message]
    finish_reason: str | None = None
    input_tokens: Any = None
    output_tokens: Any = None
    edited: bool = False


@dataclass(frozen=True, slots=True)
class Episode:
    """`fields` are the record's own values; `original_model` among them played the episode."""

    id: str
    where: str
    messages: list[Message]
    tools: list[Message] = field(default_factory=list)
    fields: Mapping[str, Value] = field(default_factory=dict)
    answer: RecordedReply | None = None


def read_episodes(path: Path) -> Iterator[Episode]:
    """The episodes of a file or folder, one at a time."""
    for record in read_objects(path):
        try:
            vox = isinstance(record.content.get("row"), dict) and "originalModel" in record.content
            episode = _vox(record) if vox else _chat(record)
            if not episode.messages:
                raise InputError("there is no prompt: no message comes before the reply")
            check_conversation(episode.messages)
        except InputError as error:
            raise InputError(f"{record.where}: {error}.") from None
        yield episode


def read_tools(path: Path) -> list[Message]:
    """A file of tool schemas: a list, or an object with the list under `tools`."""
    if not path.is_file():
        raise InputError(
            f"{path}: no such file. `tools` under [replay] names a JSON file of tools."
        )
    values = [value for _, value in json_values(path)]
    if len(values) == 1 and isinstance(values[0], dict) and "tools" in values[0]:
        values = values[0]["tools"]
    try:
        return chat_tools(values)
    except InputError as error:
        raise InputError(f"{path}: {error}.") from None


def with_fields(episode: Episode, patterns: Mapping[str, str]) -> Episode:
    """The episode with the values that `patterns` find in its recorded prompt."""
    fields: dict[str, Value] = {}
    text = "\n".join(map(text_of, episode.messages)).replace("\r\n", "\n") if patterns else ""
    for name, pattern in patterns.items():
        values = list(dict.fromkeys(re.findall(pattern, text, re.MULTILINE)))
        if len(values) != 1:
            seen = f"several values ({listing(values, 4)})" if values else "nothing"
            raise InputError(
                f"{episode.where}: the pattern {pattern!r} of the field {name} finds {seen} in "
                "the prompt. Change it under [replay.fields] so that it finds exactly one value."
            )
        fields[name] = values[0]
    return replace(episode, fields={**episode.fields, **fields})


def last_turn(episode: Episode) -> list[Message]:
    """What the prompt holds after the user last spoke: the agent's steps and their results."""
    steps = takewhile(lambda message: message["role"] in AGENT, reversed(episode.messages))
    return list(steps)[::-1]


def before_last_turn(episode: Episode) -> Episode:
    """The episode with those steps as part of its reply, and no longer of its prompt."""
    if not (steps := last_turn(episode)):
        return episode
    if len(steps) == len(episode.messages):
        raise InputError(f"{episode.where}: no message of the user comes before the reply.")
    model = episode.fields.get("original_model")
    answer = episode.answer or RecordedReply(model if isinstance(model, str) else None, [])
    replies = [step for step in steps if step["role"] == "assistant"]
    return replace(
        episode,
        messages=episode.messages[: -len(steps)],
        answer=replace(answer, messages=replies + answer.messages),
    )


def field_of(episode: Episode, name: str, purpose: str) -> Value:
    """A field that the study needs."""
    value = episode.fields.get(name)
    if value is None or value == "":
        known = listing((key for key, value in episode.fields.items() if value is not None), 20)
        raise InputError(
            f'{episode.where} has no field "{name}", which is {purpose}. It has: {known or "none"}.'
            " Name one of those, or read it from the prompt under [replay.fields]."
        )
    return value


def number(value: Any) -> float | None:
    """A field as a finite number, if it is one."""
    try:
        parsed = float(value)
    except (TypeError, ValueError, OverflowError):
        return None
    return parsed if math.isfinite(parsed) and not isinstance(value, bool) else None


def label(value: Any) -> str:
    """A field as text, the same for 4, 4.0 and "4"."""
    return re.sub(r"^(-?\d+)\.0+$", r"\1", normalize("NFC", storable(str(value)).strip()))


def storable(text: str) -> str:
    """Text for a table or a file. A logger that cuts an emoji in two leaves half a character."""
    return text.encode(errors="replace").decode()


def _chat(record: JsonObject) -> Episode:
    """A chat request, bare or under `body` (a batch file) or `request` (a log of calls)."""
    content = record.content
    places = (content, content.get("body"), content.get("request"))
    request = next((place for place in places if "messages" in _object(place)), None)
    if request is None:
        raise InputError(
            f'there is no "messages", only {listing(content) or "an empty object"}. An episode is '
            'a chat request, {"messages": [...], "tools": [...]}, or a Vox Deorum trail'
        )
    messages = _system(request.get("system")) + chat_messages(request["messages"])
    answer = _completion(content.get("response"), request.get("model"))
    last: list[Message] = []
    while answer is None and messages and messages[-1]["role"] == "assistant":
        last.insert(0, messages.pop())
    fields = _scalars(content, but=NOT_FIELDS)
    fields |= _scalars(request.get("metadata")) | _scalars(content.get("metadata"))
    named = (request.get("model"), answer and answer.model, fields.get("model"))
    model = next((name for name in named if isinstance(name, str)), None)
    if model is not None:
        fields.setdefault("original_model", model)
    identity = next((label(fields[key]) for key in IDS if fields.get(key) not in (None, "")), None)
    return Episode(
        identity or record.name,
        record.where,
        messages,
        chat_tools(request.get("tools") or request.get("functions") or []),
        fields,
        RecordedReply(model, last) if last else answer and replace(answer, model=model),
    )


def _completion(response: Any, model: Any) -> RecordedReply | None:
    """The reply in a chat completion, or in an assistant's message."""
    if isinstance(response, str):
        response = {"role": "assistant", "content": response}
    response = _object(response)
    response = _object(response.get("body")) or response
    if "role" in response:
        return RecordedReply(model, chat_messages([response]))
    choices = response.get("choices")
    choice = _object(choices[0]) if isinstance(choices, list) and choices else {}
    if not _object(choice.get("message")):
        return None
    usage = _object(response.get("usage"))
    return RecordedReply(
        response.get("model"),
        chat_messages([{"role": "assistant"} | choice["message"]]),
        choice.get("finish_reason"),
        usage.get("prompt_tokens"),
        usage.get("completion_tokens"),
    )


def _vox(record: JsonObject) -> Episode:
    """A trail (`original` and `replay`), or a retrieved prompt that has not been replayed."""
    content = record.content
    prompt = _object(content.get("original")) or content
    fields = _scalars(content["row"]) | _scalars(content.get("extractedColumns"))
    # After the @ comes the reasoning effort, which is no part of the model's name.
    fields["original_model"] = re.sub(r"@[a-z]+$", "", str(content["originalModel"]))
    known = all(fields.get(key) is not None for key in VOX_ID)
    return Episode(
        "{}-p{}-t{}".format(*(label(fields[key]) for key in VOX_ID)) if known else record.name,
        record.where,
        _system(prompt.get("system")) + chat_messages(prompt.get("messages")),
        fields=fields,
        answer=_vox_answer(content),
    )


def _vox_answer(content: dict[str, Any]) -> RecordedReply | None:
    replay = _object(content.get("replay"))
    steps = chat_messages(replay.get("messages") or [])
    replies = [step for step in steps if step["role"] != "tool"]
    if not replies:
        return None
    tokens = _object(replay.get("tokens"))
    # Vox Deorum counts the reasoning apart from the output; the chat format counts it in.
    output = [number(tokens.get(key)) for key in ("outputTokens", "reasoningTokens")]
    return RecordedReply(
        content["model"] if isinstance(content.get("model"), str) else None,
        replies,
        input_tokens=tokens.get("inputTokens"),
        output_tokens=None if output[0] is None else output[0] + (output[1] or 0),
        edited=any(value is True for value in _object(content.get("modifications")).values()),
    )


def _system(system: Any) -> list[Message]:
    """A system prompt kept apart. Vox Deorum replays its parts as one, joined by a line break."""
    if isinstance(system, list) and all(isinstance(part, str) for part in system):
        system = "\n".join(system)
    return chat_messages([{"role": "system", "content": system}]) if system else []


def _object(value: Any) -> dict[str, Any]:
    return value if isinstance(value, dict) else {}


def _scalars(values: Any, but: tuple[str, ...] = ()) -> dict[str, Value]:
    return {
        key: None if isinstance(value, float) and not math.isfinite(value) else value
        for key, value in _object(values).items()
        if key not in but and not isinstance(value, dict | list)
    }


def prompt_json(episode: Episode) -> bytes:
    """The messages and tools, in the form in which they are kept and compared."""
    return json.dumps([episode.messages, episode.tools]).encode()
