"""From a raw result to a status and values. The runner and `verify` score with the same code."""

import json
from typing import Any

from matchlift.data.runs.replies import split_reply
from matchlift.data.trials import OK
from matchlift.harness.interface import Json, Reply, Task, ToolCall, Trial, Value

_STOPPED = {
    **dict.fromkeys(("length", "max_tokens", "model_length"), "truncated"),
    "model_context_window_exceeded": "truncated",
    **dict.fromkeys(("content_filter", "refusal"), "refused"),
}


def stopped_short(finish_reason: object) -> str | None:
    """The status that a finish reason settles. Gemini adds detail: `content_filter: OTHER`."""
    return _STOPPED.get(str(finish_reason).partition(":")[0].lower())


def score_reply(task: Task, trial: Trial, raw: Json, allow_think: bool) -> dict[str, Value]:
    """`status`, and each of the task's outputs."""
    message = raw.get("message") or {}
    parts = split_reply(message)
    outputs = task.outputs()
    values: dict[str, Value] = dict.fromkeys(outputs)
    status: str
    if raw.get("failure"):
        status = raw["failure"]
    elif message.get("refusal"):
        status = "refused"
    elif stopped := stopped_short(raw.get("finish_reason")):
        status = stopped
    elif parts.broken or (parts.inline and not allow_think):
        status = "malformed"
    else:
        score = task.score(trial, Reply(parts.answer, parts.reasoning, _tool_calls(message)))
        status = score.status
        for name, kind in outputs.items():
            # Text may say why a reply is invalid, but no number comes from such a reply.
            if (status == OK or kind is str) and (value := score.values.get(name)) is not None:
                values[name] = kind(value)
    return {"status": status, **values, **({} if status == OK else task.forfeit())}


def _tool_calls(message: Json) -> tuple[ToolCall, ...]:
    calls = message.get("tool_calls")
    return tuple(map(_tool_call, calls)) if isinstance(calls, list) else ()


def _tool_call(call: Any) -> ToolCall:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return ToolCall("", "")
    arguments = function.get("arguments", "")
    # Some servers send the arguments as an object and not as text.
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(str(function.get("name") or ""), text)
