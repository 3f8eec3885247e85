"""The three kinds of model behind one call: an endpoint, a Python function, a scripted player."""

import asyncio
import inspect
import json
import math
import os
import re
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.harness.client.endpoint import (
    NEWER_LIMIT,
    SHORTEST_SECRET,
    Endpoint,
    redacted,
    with_newer_limit,
)
from matchlift.harness.core.interface import (
    CHARS_PER_TOKEN,
    Caller,
    Halt,
    Json,
    NoReply,
    Player,
    Request,
    Task,
    Trial,
)
from matchlift.harness.user_code import describe, load_function


def request_body(model: str, spec: ModelSpec, settings: RunSpec, request: Request) -> Json:
    """The chat completion request. A model's own parameters come last; the lock records them."""
    body: dict[str, Any] = {
        "model": spec.id or model,
        "messages": list(request.messages),
        "tools": list(request.tools) or None,
        "max_tokens": settings.max_tokens,
        "temperature": settings.temperature,
        "top_p": settings.top_p,
    }
    if settings.response_format == "json_object":
        body["response_format"] = {"type": "json_object"}
    elif settings.response_format == "json_schema":
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    given = {name: value for name, value in body.items() if value is not None}
    shared = given | settings.parameters
    body = {name: value for name, value in shared.items() if name not in spec.omit}
    body |= spec.parameters
    renamed = spec.max_tokens_field == NEWER_LIMIT or NEWER_LIMIT in body
    return with_newer_limit(body) if renamed else body


def make_caller(
    model: str,
    spec: ModelSpec,
    settings: RunSpec,
    task: Task,
    root: Path,
    seed: int,
    stack: ExitStack,
) -> Caller:
    """Everything that can be found wrong with a model is found here, before the lock is made."""
    optional = ["max_tokens", "temperature", "top_p", "response_format", *settings.parameters]
    if unknown := [name for name in spec.omit if name not in optional]:
        raise InputError(
            f'Model "{model}" omits {quoted(unknown[0])}, which is no setting that [run] sends. '
            f"Those are: {listing(optional)}.{suggestion(unknown[0], optional)}"
        )
    if spec.scripted is not None:
        players = task.players()
        if spec.scripted not in players:
            raise InputError(
                f'Model "{model}": there is no scripted player "{spec.scripted}". '
                f"This task has: {listing(players) or 'none'}."
            )
        return _scripted(players[spec.scripted], settings.max_tokens, f"{seed}/{model}")
    send: Callable[[Json], Json]
    if spec.function is not None:
        send = _function(load_function(spec.function, root), spec.function)
    elif spec.base_url is not None:
        send = Endpoint(model, spec, settings)
        stack.callback(send.close)
    else:
        raise InputError(
            f'Model "{model}" has no URL and no function, and there is no default endpoint. '
            "Give --base-url URL, or base_url or function under [models] in study.toml."
        )
    return lambda _, request: send(request_body(model, spec, settings, request))


def _raw(returned: object) -> dict[str, Any]:
    """Text, or an assistant message that may also carry `finish_reason` and `usage`."""
    if isinstance(returned, str):
        returned = {"content": returned}
    fields = {"content", "tool_calls", "refusal", "reasoning", "reasoning_content"}
    if not isinstance(returned, Mapping) or not fields & returned.keys():
        raise TypeError(
            f'it returned a {type(returned).__name__}, and not text or a dict with "content"'
        )
    message = json.loads(json.dumps(dict(returned), allow_nan=False))
    usage = message.pop("usage", None)
    return {
        "finish_reason": message.pop("finish_reason", "stop"),
        "usage": usage if isinstance(usage, dict) else None,
        "message": message,
    }


def _function(function: Callable[..., Any], reference: str) -> Callable[[Json], Json]:
    def send(body: Json) -> Json:
        try:
            # A copy, so that the function cannot change what later trials are asked.
            returned = function(json.loads(json.dumps(body)))
            return _raw(asyncio.run(returned) if inspect.iscoroutine(returned) else returned)
        except (ConnectionError, TimeoutError) as error:
            # The cause is stored, and an exception's text may hold a key.
            raise NoReply(f"{reference} raised {type(error).__name__}") from None
        except (Exception, SystemExit) as error:
            raise Halt(f"{reference} failed: {_without_keys(describe(error))}. Mend it") from None

    return send


def _without_keys(text: str) -> str:
    """A function finds its own key, so any variable that is named like one is blanked out."""
    for name, value in os.environ.items():
        if re.search("KEY|TOKEN|SECRET|PASSWORD", name) and len(value.strip()) >= SHORTEST_SECRET:
            text = redacted(text, value.strip())
    return text


def _scripted(player: Player, max_tokens: int | None, seed: str) -> Caller:
    """A player is held to the token limit as a model is, with tokens counted from characters."""

    def call(trial: Trial, request: Request) -> Json:
        raw = _raw(player(trial, request, Random(f"{seed}/{trial.id}")))
        message = raw["message"]
        size = sum(len(str(part)) for part in message.values() if part)
        if max_tokens is not None and size > max_tokens * CHARS_PER_TOKEN:
            size = max_tokens * CHARS_PER_TOKEN
            message["content"] = (message.get("content") or "")[:size]
            raw["finish_reason"] = "length"
        raw["usage"] = raw["usage"] or {
            "prompt_tokens": math.ceil(request.size() / CHARS_PER_TOKEN),
            "completion_tokens": math.ceil(size / CHARS_PER_TOKEN),
        }
        return raw

    return call
