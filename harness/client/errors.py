"""What an endpoint's error means: try again, stop the run, or a result in its own right."""

import json
import math
import re
from collections.abc import Iterator, Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from matchlift.harness.core.interface import Halt, Json, NoReply

LONGEST_WAIT = 600.0  # seconds; a longer Retry-After is a spent quota by another name

_QUOTA = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit balance is too low|billing.hard.limit"
    r"|reached your specified.{0,30}usage limit|spend.limit.reached|quotaid.{4}[\w-]*perday"
)
# Gemini uses these words for limits by the minute too, and then says when to come back.
_QUOTA_UNLESS_TIMED = re.compile(r"exceeded your current quota")
_KEY = re.compile(r"api.key.(not.valid|invalid|expired)|(invalid|incorrect).api.key")
_OVERFLOW = re.compile(
    r"context.length.exceeded|exceed.context.size|maximum (context|prompt|model) length"
    r"|(exceeds?|exceeded|longer than|larger than).{0,40}context.(length|size|window|limit)"
    r"|context.(length|size|window).{0,20}exceeded|(prompt|input) is too long"
    r"|input token count.{0,30}exceeds|inputs. tokens \+ .max_new_tokens. must be"
    r"|loaded with (a )?context length of only"
    r"|maximum context limit|input tokens exceed the configured limit"
    r"|exceeds the maximum number of tokens allowed|current length is \d+ while limit is"
    r"|(?<!'user': )string too long\. expected a string with maximum length"
)
_FILTERED = re.compile(
    r"content.filter|content.policy|content management policy|requires moderation|_moderat"
    r"|(cyber|bio)_policy|flagged as potentially|content violates|prohibited.content"
    r"|safety system|for safety reasons"
    r"|content exists risk|data.?inspection.?failed|inappropriate content|considered high risk"
    r'|"(error_type|type|code)": "(refusal|1301)"|broke off \((safety|recitation|blocklist)'
)
# A filter that is out of order has judged nothing.
_OUTAGE = re.compile(r"unavailable|timed? ?out|overloaded")
# The model replied, and the server could not parse what it wrote: llama.cpp, Ollama, Gemini
# and OpenAI.
_UNPARSED = re.compile(
    r"does not match the expected .{0,40}format|failed to parse input at pos"
    r"|error parsing tool call|tool call parsing failed|xml syntax error|malformed_function_call"
    r"|model (produced|generated) invalid|invalid_model_output"
)
_OVERRUN = re.compile(r"model output limit was reached|max_tokens_exceeded")
# OpenRouter's 402 for credit that other requests have set aside.
_IN_FLIGHT = "in_flight_budget_exhausted"
_REJECTED = re.compile(r"unsupported|not support|deprecated|not allowed|not permitted|unrecognized")
_SETTING = re.compile(r"\b(temperature|top_p|response_format|logprobs)\b")
# Gemini's field, or words such as "try again in 1m26.4s".
_WAIT = re.compile(r'(?:retrydelay": "|(?:retry|try again) in )((?:[\d.]+(?:ms|h|m|s))+)\b')
_UNITS = {"ms": 0.001, "s": 1, "m": 60, "h": 3600}
_QUOTED = ("input", "body", "messages", "flagged_input")
_QUOTED_IN_TEXT = re.compile(r"'input': .*|input_value=.*", re.DOTALL)


class OlderLimit(NoReply):
    """The model wants `max_completion_tokens` in place of `max_tokens`."""


class Unsigned(NoReply):
    """Gemini wants a signature on each tool call of the current turn."""


class WrongKey(Halt):
    """The endpoint turned the key down."""


def outcome_of_error(status: int, body: Any, headers: Mapping[str, str]) -> Json:
    """The raw result if the error is the model's answer to this trial; otherwise it is raised."""
    error = body[0] if isinstance(body, list) and body else body
    error = error.get("error", error) if isinstance(error, dict) else error
    detail = error.get("message", error) if isinstance(error, dict) else error
    said = f"HTTP {status}: {' '.join(str(detail or 'no message').split())[:300].rstrip('.')}"
    text = json.dumps(_own_words(error)).lower()
    waits = [wait for wait in (retry_after(headers), *_waits_in(text)) if wait is not None]
    wait = max(waits, default=None)
    if isinstance(error, dict) and isinstance(error.get("failed_generation"), str):
        # The model did reply, and the endpoint could not parse it.
        message = {"content": error["failed_generation"]}
        return {"failure": "malformed", "error": said, "message": message}
    if status >= 500 and _UNPARSED.search(text):
        # Before all else, since the error quotes the model, which may have written anything.
        return {"failure": "malformed", "error": said}
    if status == 401 or (status == 400 and _KEY.search(text)):
        # The body is left out: it often quotes part of the key.
        raise WrongKey(f"the endpoint did not accept the key (HTTP {status})")
    untimed = wait is None and "retry" not in text
    busy = status in (408, 409, 425, 429) or _IN_FLIGHT in text
    spent = status == 402 or _QUOTA.search(text) or (untimed and _QUOTA_UNLESS_TIMED.search(text))
    if spent and _IN_FLIGHT not in text:
        raise Halt(f"the quota is spent ({said}). Add credit")
    if _FILTERED.search(text) and not (busy or (status >= 500 and _OUTAGE.search(text))):
        return {"failure": "refused", "error": said}
    if busy or status >= 500:
        if wait is not None and wait > LONGEST_WAIT:
            raise Halt(f"the endpoint asks for a wait of {wait / 60:.0f} minutes ({said})")
        raise NoReply(said, wait=wait)
    if _OVERFLOW.search(text):
        return {"failure": "context_overflow", "error": said}
    if _OVERRUN.search(text):
        return {"failure": "truncated", "error": said}
    if status == 403:
        raise WrongKey(f"the endpoint did not accept the key, or denies it this model ({said})")
    if status in (404, 405) or status < 400:
        raise Halt(
            f"the endpoint has no such model or path ({said}). Check the model's name and the "
            "URL, which usually ends in /v1"
        )
    raise _rejection(said, text)


def _rejection(said: str, text: str) -> NoReply:
    """With the remedy, where the endpoint turns down one of the settings."""
    if re.search("missing.{0,5}thought.?signature", text):
        return Unsigned(said, passing=False)
    remedy = ""
    if _REJECTED.search(text):
        # Only the name may be at fault: a server that does not know the newer one ignores it.
        if "max_tokens" in text and re.search("max_completion_tokens|unsupported.parameter", text):
            return OlderLimit(said, passing=False)
        if "tools" in text and "reasoning_effort" in text:
            remedy = 'To turn its reasoning off, give it parameters = { reasoning_effort = "none" }'
        elif setting := _SETTING.search(text):
            remedy = f'To leave the setting out for this model, give it omit = ["{setting[1]}"]'
    return NoReply(f"{said}. {remedy} under [models.NAME]" if remedy else said, passing=False)


def _waits_in(text: str) -> Iterator[float]:
    for duration in _WAIT.findall(text):
        with suppress(ValueError):
            parts = re.findall(r"([\d.]+)([a-z]+)", duration)
            yield sum(float(amount) * _UNITS[unit] for amount, unit in parts)


def _own_words(error: Any) -> Any:
    """Without the request, which validation errors quote: a prompt may hold any of these words."""
    if isinstance(error, list):
        return list(map(_own_words, error))
    if isinstance(error, dict):
        return {name: _own_words(part) for name, part in error.items() if name not in _QUOTED}
    return _QUOTED_IN_TEXT.sub("", error) if isinstance(error, str) else error


def retry_after(headers: Mapping[str, str]) -> float | None:
    """Seconds, from a number or a date (RFC 9110, section 10.2.3), or OpenAI's milliseconds."""
    for name, unit in (("retry-after-ms", 0.001), ("retry-after", 1.0)):
        with suppress(KeyError, ValueError):
            if math.isfinite(seconds := float(headers[name]) * unit):
                return max(0.0, seconds)
    try:
        when = parsedate_to_datetime(headers["retry-after"])
    except (KeyError, ValueError):
        return None
    return max(0.0, (when.replace(tzinfo=when.tzinfo or UTC) - datetime.now(UTC)).total_seconds())
