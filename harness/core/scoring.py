"""From a raw result to a status and values. The runner and `verify` score with the same code."""

import json
from collections.abc import Mapping
from typing import Any

from matchlift.data.numbers import counted
from matchlift.data.runs.log import LOG, TIMED_OUT
from matchlift.data.runs.replies import split_reply
from matchlift.data.trials import OK
from matchlift.harness.core.interface import Json, Reply, Task, ToolCall, Trial, Value

# What servers call a reply that the model itself ended. Some give no reason at all.
_CALLED = {"tool_calls", "tool_call", "tool_use", "function_call"}
_ENDED = {"", "stop", "end_turn", "stop_sequence", "eos", "eos_token", "complete", "completed"}
_STOPPED = {
    **dict.fromkeys(("length", "max_tokens", "max_output_tokens", "model_length"), "truncated"),
    "model_context_window_exceeded": "truncated",
    **dict.fromkeys(("content_filter", "refusal", "sensitive", "guardrail_intervened"), "refused"),
    **dict.fromkeys(("safety", "recitation", "prohibited_content", "blocklist"), "refused"),
    **dict.fromkeys(("content_filtered", "spii"), "refused"),
}


def stopped_short(finish_reason: object) -> str | None:
    """The status that a finish reason settles. An unknown one may hide any fault: `malformed`.

    Gemini adds detail: `content_filter: OTHER`, `function_call_filter: MALFORMED_FUNCTION_CALL`.
    """
    reason = str(finish_reason or "").lower().replace("-", "_")
    if reason in _ENDED or reason in _CALLED:
        return None
    known = _STOPPED.get(reason.partition(":")[0]) if "malformed" not in reason else None
    return known or "malformed"


def score_reply(task: Task, trial: Trial, raw: Json, allow_think: bool) -> dict[str, Value]:
    """`status`, and each of the task's outputs."""
    message = raw.get("message") or {}
    parts, calls = split_reply(message), tool_calls(message.get("tool_calls"))
    outputs = task.outputs()
    values: dict[str, Value] = dict.fromkeys(outputs)
    status: str
    ended, tokens = raw.get("finish_reason"), tokens_of(raw)
    stopped = stopped_short(ended)
    one_token = stopped == "truncated" and task.reads_one_token and len(tokens) == 1
    if raw.get("failure"):
        status = raw["failure"]
    elif message.get("refusal"):
        status = "refused"
    elif stopped and not one_token:
        status = stopped
    elif parts.broken or (parts.inline and not allow_think) or lost_call(ended, calls):
        status = "malformed"
    else:
        score = task.score(trial, Reply(parts.answer, parts.reasoning, calls, tokens))
        status = "truncated" if one_token and score.status != OK else score.status
        for name, kind in outputs.items():
            # Text may say why a reply is invalid, but no number comes from such a reply.
            if (status == OK or kind is str) and (value := score.values.get(name)) is not None:
                values[name] = kind(value)
    return {"status": status, **values, **({} if status == OK else task.forfeit())}


def tokens_of(raw: Json) -> list[Json]:
    """The reply's tokens with their log probabilities; none if the endpoint gave none."""
    logprobs = raw.get("logprobs")
    tokens = logprobs.get("content") if isinstance(logprobs, dict) else None
    if not isinstance(tokens, list):
        return []
    return [token for token in tokens if isinstance(token, dict)]


def lost_call(finish_reason: object, calls: tuple[ToolCall, ...]) -> bool:
    """The model called a tool, and the reply does not say which."""
    said = str(finish_reason).lower() in _CALLED
    return not all(call.name for call in calls) if calls else said


def tool_calls(calls: object) -> tuple[ToolCall, ...]:
    """From a message's field of that name."""
    return tuple(map(_tool_call, calls)) if isinstance(calls, list) else ()


def _tool_call(call: Any) -> ToolCall:
    function = call.get("function") if isinstance(call, dict) else None
    if not isinstance(function, dict):
        return ToolCall("", "")
    arguments = function.get("arguments", "")
    # Some servers send the arguments as an object and not as text.
    text = arguments if isinstance(arguments, str) else json.dumps(arguments)
    return ToolCall(str(function.get("name") or ""), text)


def all_unusable(model: str, statuses: Mapping[str, int], least: int) -> str | None:
    """What to tell a user once a model has so many replies, and none can be used."""
    cut, malformed = statuses.get("truncated", 0), statuses.get("malformed", 0)
    overflowed, total = statuses.get("context_overflow", 0), sum(statuses.values())
    if overflowed >= max(least, total):
        return (
            f'The first {counted(overflowed, "prompt")} overflowed the context of model "{model}". '
            "Some servers count max_tokens toward it: lower that, or serve a longer context."
        )
    if statuses.get(TIMED_OUT, 0) >= max(least, total):
        return (
            f'The first {counted(total, "request")} to model "{model}" timed out. They count as '
            "its invalid trials and are not asked again. Check the server, or raise timeout under "
            "[run]; to start afresh, run the model under another name."
        )
    if cut + malformed < max(least, total):
        return None
    replies = f'The first {counted(cut + malformed, "reply", "replies")} of model "{model}"'
    if cut >= malformed:
        return (
            f"{replies} were cut off{' or malformed' if malformed else ''}. Thinking counts toward "
            "the limit: raise max_tokens under [run], or for this model alone with "
            "parameters = { max_tokens = 8000 }, and run again with --amend."
        )
    return (
        f"{replies} were malformed{' or cut off' if cut else ''}. Read some in {LOG}. A plainer "
        'instruction may help, or response_format = "json_schema" under [run], which not every '
        "endpoint enforces; or a higher max_tokens, if they end early."
    )
