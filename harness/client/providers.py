"""What particular providers want of a request, and which settings they accept but ignore."""

from collections.abc import Iterable, Mapping
from typing import Any
from urllib.parse import urlsplit

from matchlift.data.study.collection import ModelSpec
from matchlift.harness.core.interface import Json

# The name that OpenAI's reasoning models want for `max_tokens`.
NEWER_LIMIT = "max_completion_tokens"
# What Google says to send with a tool call that Gemini did not make.
_UNSIGNED = "skip_thought_signature_validator"

# By host, from each provider's documentation. A gateway to the same model may honour them.
_PENALTIES = ("presence_penalty", "frequency_penalty")
IGNORED = {
    "api.anthropic.com": {
        *("reasoning_effort", "seed", "response_format", "logprobs", "top_logprobs", "logit_bias"),
        *("service_tier", "prediction", *_PENALTIES),
    }
}
IGNORED_WHILE_THINKING = {"api.deepseek.com": {"temperature", *_PENALTIES}}


def ignored_settings(spec: ModelSpec, sent: Iterable[str], thinks: bool) -> list[str]:
    """Those of the settings `sent` that have no effect at this model's endpoint."""
    host = urlsplit(spec.base_url or "").hostname or ""
    tables = (IGNORED, IGNORED_WHILE_THINKING) if thinks else (IGNORED,)
    return [name for name in sent if any(name in table.get(host, ()) for table in tables)]


def with_newer_limit(body: Json) -> dict[str, Any]:
    """The request with its token limit under the newer name only."""
    rest = {name: value for name, value in body.items() if name != "max_tokens"}
    return {NEWER_LIMIT: body["max_tokens"]} | rest if "max_tokens" in body else rest


def with_signatures(body: Json, signatures: Mapping[str, str], every: bool) -> Json:
    """The request with Gemini's recorded signatures on its tool calls, or one on `every` call."""

    def signed(call: Json) -> Json:
        signature = signatures.get(call["id"], _UNSIGNED if every else None)
        extra = {"extra_content": {"google": {"thought_signature": signature}}} if signature else {}
        return {**extra, **call}

    messages = [
        {**message, "tool_calls": list(map(signed, message["tool_calls"]))}
        if message.get("tool_calls")
        else message
        for message in body["messages"]
    ]
    return {**body, "messages": messages}
