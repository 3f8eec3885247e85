"""Recorded conversations as chat messages that an OpenAI-style endpoint accepts."""

import json
from collections.abc import Iterable, Mapping
from typing import Any

from matchlift.data.errors import InputError, listing

type Message = dict[str, Any]

ROLES = ("system", "developer", "user", "assistant", "tool")
# Parts of a message that the chat format has, and that are sent on as they are.
CHAT_PARTS = ("text", "image_url", "input_audio", "file", "refusal")
# Keys that logs and fine-tuning files add, and that an endpoint may refuse.
LOG_KEYS = ("weight", "annotations", "providerOptions", "providerMetadata")
# Where a call keeps its signature until the request is made.
SIGNATURE = "matchlift:signature"


def chat_messages(recorded: Any) -> list[Message]:
    """Chat messages from those in the chat format or in that of the AI SDK (Vox Deorum's)."""
    if not isinstance(recorded, list):
        raise InputError('"messages" must be a list of messages, each with a role and content')
    messages = []
    for number, message in enumerate(recorded, 1):
        try:
            messages.extend(_converted(message))
        except InputError as error:
            raise InputError(f"message {number} {error}") from None
    return messages


def check_conversation(messages: Iterable[Message]) -> None:
    """Refuse what an endpoint would: a tool call with no result, or a result with no call."""
    waiting: list[str] = []
    for message in messages:
        if message["role"] == "tool":
            if (call := message.get("tool_call_id")) not in waiting:
                raise InputError(
                    f"a tool result answers the call {call!r}, which the message before it does "
                    "not make. Record the assistant's tool_calls with their ids"
                )
            waiting.remove(call)
        elif waiting:
            break
        else:
            waiting = [call["id"] for call in message.get("tool_calls", ())]
    if waiting:
        raise InputError(
            f"the tool call {listing(map(repr, waiting))} has no result. Record a message with "
            'the role "tool" and that tool_call_id after it'
        )


def chat_tools(recorded: Any) -> list[Message]:
    """Tools as `{"type": "function", "function": ...}`, from that or from bare functions."""
    if not isinstance(recorded, list):
        raise InputError('"tools" must be a list of function tools')
    tools = []
    for number, tool in enumerate(recorded, 1):
        function = tool.get("function", tool) if isinstance(tool, dict) else None
        if not isinstance(function, dict) or not isinstance(function.get("name"), str):
            raise InputError(
                f'tool {number} has no name. Write it as {{"type": "function", "function": '
                '{"name": ..., "description": ..., "parameters": ...}}'
            )
        renamed = {"input_schema": "parameters", "inputSchema": "parameters"}
        function = {renamed.get(key, key): function[key] for key in function if key != "type"}
        tools.append({"type": "function", "function": function})
    return tools


def text_of(message: Mapping[str, Any]) -> str:
    """The text of a message's content, whether that is a string or a list of parts."""
    content = message.get("content") or ""
    if isinstance(content, str):
        return content
    return "\n".join(part["text"] for part in content if part["type"] == "text")


def _converted(message: Any) -> list[Message]:
    role = message.get("role") if isinstance(message, dict) else None
    if role not in ROLES:
        raise InputError(f"has the role {role!r}; a message's role is one of {listing(ROLES)}")
    chat = {key: value for key, value in message.items() if key not in LOG_KEYS}
    chat = {key: value for key, value in chat.items() if value is not None}
    if not isinstance(calls := chat.pop("tool_calls", []), list):
        raise InputError("has tool_calls that are not a list")
    calls = [_chat_call(call) for call in calls]
    content = chat.get("content")
    if isinstance(content, list):
        parts = _parts(content)
        if role == "tool" and parts and all(part["type"] == "tool-result" for part in parts):
            return [_tool_result(part) for part in parts]
        if role == "assistant":
            parts = _lift(parts, chat, calls)
        chat["content"] = [_chat_part(part) for part in parts] or (None if calls else "")
    elif content is None and role == "assistant":
        chat["content"] = None if calls else ""
    elif role == "tool" and content is not None:
        chat["content"] = _as_text(content)
    elif not isinstance(content, str):
        raise InputError("has no content: it must be text, or a list of parts")
    return [chat | {"tool_calls": calls} if calls else chat]


def _parts(content: list[Any]) -> list[Message]:
    for part in content:
        if not isinstance(part, dict) or not isinstance(part.get("type"), str):
            raise InputError('has a part with no "type"')
        if part["type"] in ("text", "reasoning") and not isinstance(part.get("text"), str):
            raise InputError(f'has a {part["type"]} part with no "text"')
    return content


def _lift(parts: list[Message], chat: Message, calls: list[Message]) -> list[Message]:
    """Move an assistant's reasoning and calls to where the chat format has them; give the rest."""
    if reasoning := [part["text"] for part in parts if part["type"] == "reasoning"]:
        chat["reasoning_content"] = "\n".join(reasoning)
    calls.extend(
        _call(part.get("toolCallId"), part.get("toolName"), part.get("input", part.get("args")))
        | _signature(part)
        for part in parts
        if part["type"] == "tool-call"
    )
    return [part for part in parts if part["type"] not in ("reasoning", "tool-call")]


def _signature(part: Message) -> Message:
    """Gemini's signature of the reasoning behind a call, wherever the AI SDK has put it."""
    holders = [part.get(key) for key in ("providerOptions", "providerMetadata")]
    options = [value for holder in holders if isinstance(holder, dict) for value in holder.values()]
    signatures = [value.get("thoughtSignature") for value in options if isinstance(value, dict)]
    return next(({SIGNATURE: text} for text in signatures if isinstance(text, str)), {})


def take_signatures(messages: Iterable[Message]) -> dict[str, str]:
    """Remove the signatures from the messages' tool calls, and give them by the calls' ids."""
    calls = (call for message in messages for call in message.get("tool_calls", ()))
    return {call["id"]: call.pop(SIGNATURE) for call in calls if SIGNATURE in call}


def _chat_part(part: Message) -> Message:
    if part["type"] not in CHAT_PARTS:
        raise InputError(
            f"has a part of the type {part['type']!r}, which a chat message cannot hold. "
            "Convert the log to OpenAI-style chat messages"
        )
    return {key: value for key, value in part.items() if key not in LOG_KEYS}


def _chat_call(call: Any) -> Message:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict):
        raise InputError('has a tool call with no "function"')
    # Some endpoints want their own additions back, such as a signature of the reasoning.
    extra: Message = {key: value for key, value in call.items() if key != "index"}
    return extra | _call(call.get("id"), function.get("name"), function.get("arguments"))


def _call(identity: Any, name: Any, arguments: Any) -> Message:
    if not isinstance(name, str):
        raise InputError("has a tool call with no name")
    function = {"name": name, "arguments": "{}" if arguments is None else _as_text(arguments)}
    return {"id": identity, "type": "function", "function": function}


def _tool_result(part: Message) -> Message:
    output = part.get("output", part.get("result"))
    if isinstance(output, dict) and {"type", "value"} <= output.keys():
        output = output["value"]
    return {"role": "tool", "tool_call_id": part.get("toolCallId"), "content": _as_text(output)}


def _as_text(value: Any) -> str:
    if isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
