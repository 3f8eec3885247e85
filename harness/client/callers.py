"""The three kinds of model behind one call: an endpoint, a Python function, a scripted player."""

import asyncio
import inspect
import json
import math
from collections.abc import Callable, Mapping
from contextlib import ExitStack
from pathlib import Path
from random import Random
from typing import Any

from matchlift.data.errors import InputError, listing, quoted, suggestion
from matchlift.data.runs.log import TIMED_OUT
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.study.secrets import environment_secrets
from matchlift.harness.client.endpoint import Endpoint, redacted, written_secrets
from matchlift.harness.client.providers import NEWER_LIMIT, with_newer_limit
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
from matchlift.harness.core.scoring import stopped_short, tokens_of
from matchlift.harness.user_code import describe, load_function

# The most alternatives for a token that OpenAI gives.
_MOST_LOGPROBS = 20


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
    if request.logprobs and "logprobs" not in spec.omit:
        body |= {"logprobs": True, "top_logprobs": _MOST_LOGPROBS}
    if settings.response_format == "json_object":
        body["response_format"] = {"type": "json_object"}
    elif settings.response_format == "json_schema":
        schema = {"name": "answer", "strict": True, "schema": request.schema}
        body["response_format"] = {"type": "json_schema", "json_schema": schema}
    given = {name: value for name, value in body.items() if value is not None}
    shared = given | settings.as_written("parameters")
    body = {name: value for name, value in shared.items() if name not in spec.omit}
    body |= spec.as_written("parameters")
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
    optional = ["max_tokens", "temperature", "top_p", "response_format", "logprobs"]
    optional += settings.parameters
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
    send: Callable[[Request, Json], Json]
    if spec.function is not None:
        keys = [*environment_secrets(), *written_secrets(model, spec, settings)]
        send = _function(load_function(spec.function, root), spec.function, keys)
    elif spec.base_url is not None:
        send = Endpoint(model, spec, settings)
        stack.callback(send.close)
    else:
        raise InputError(
            f'Model "{model}" has no URL and no function, and there is no default endpoint. '
            "Give --base-url URL, or base_url or function under [models] in study.toml."
        )

    def call(trial: Trial, request: Request) -> Json:
        body = request_body(model, spec, settings, request)
        raw = send(request, body)
        if request.logprobs and "logprobs" in body:
            _require_logprobs(raw)
        return raw

    return call


def _require_logprobs(raw: Json) -> None:
    """Of a reply that could be scored: a run without them would be paid for in vain."""
    has_text = (raw.get("message") or {}).get("content") and not raw.get("failure")
    is_refusal = stopped_short(raw.get("finish_reason")) == "refused"
    if has_text and not is_refusal and not tokens_of(raw):
        raise NoReply(
            "its reply has no log probabilities, which `probabilities` under [task] needs. Use an "
            'endpoint that gives them, or give the model omit = ["logprobs"] to have its choices '
            "alone",
            passing=False,
        )


def _raw(returned: object) -> dict[str, Any]:
    """Text, or an assistant message that may also carry `finish_reason`, `usage`, `logprobs`."""
    if isinstance(returned, str):
        returned = {"content": returned}
    fields = {"content", "tool_calls", "refusal", "reasoning", "reasoning_content"}
    if not isinstance(returned, Mapping) or not fields & returned.keys():
        raise TypeError(
            f'it returned a {type(returned).__name__}, and not text or a dict with "content"'
        )
    message = json.loads(json.dumps(dict(returned), allow_nan=False))
    usage = message.pop("usage", None)
    logprobs = {"logprobs": message.pop("logprobs")} if "logprobs" in message else {}
    return {
        **logprobs,
        "finish_reason": message.pop("finish_reason", "stop"),
        "usage": usage if isinstance(usage, dict) else None,
        "message": message,
    }


def _function(
    function: Callable[..., Any], reference: str, keys: list[str]
) -> Callable[[Request, Json], Json]:
    def send(request: Request, body: Json) -> Json:
        try:
            # A copy, so that the function cannot change what later trials are asked.
            returned = function(json.loads(json.dumps(body)))
            return _raw(asyncio.run(returned) if inspect.iscoroutine(returned) else returned)
        except TimeoutError:
            # Asking again until a reply comes in time would keep only the short ones.
            return {"failure": TIMED_OUT, "error": f"{reference} raised TimeoutError"}
        except ConnectionError as error:
            # The cause is stored, and an exception's text may hold a key.
            raise NoReply(f"{reference} raised {type(error).__name__}") from None
        except (Exception, SystemExit) as error:
            # A function finds its own key, so any variable that is named like one is blanked out.
            cause = redacted(describe(error), keys)
            raise Halt(f"{reference} failed: {cause}. Mend it") from None

    return send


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
