"""What an endpoint's error means: try again, stop the run, or a result in its own right."""

import json
import math
import re
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from email.utils import parsedate_to_datetime
from typing import Any

from matchlift.harness.interface import Json

LONGEST_WAIT = 600.0  # seconds; a longer Retry-After is a spent quota by another name

_QUOTA = re.compile(
    r"insufficient.(quota|credit|balance|funds)|credit balance is too low|billing.hard.limit"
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
)
_FILTERED = re.compile(
    r"content.filter|content.policy|content management policy|invalid_prompt|requires moderation"
)
_QUOTED = ("input", "body", "messages", "flagged_input")
_QUOTED_IN_TEXT = re.compile(r"'input': .*|input_value=.*", re.DOTALL)


class NoReply(Exception):
    """The request brought no reply. It is sent again if `passing`, after at least `wait`."""

    def __init__(self, cause: str, *, passing: bool = True, wait: float | None = None) -> None:
        super().__init__(cause)
        self.passing, self.wait = passing, wait


class Halt(Exception):
    """Nothing will work until the user acts. The message gives the cause and the remedy."""


class WrongKey(Halt):
    """The endpoint turned the key down."""


def outcome_of_error(status: int, body: Any, headers: Mapping[str, str]) -> Json:
    """The raw result if the error is the model's answer to this trial; otherwise it is raised."""
    error = body[0] if isinstance(body, list) and body else body
    error = error.get("error", error) if isinstance(error, dict) else error
    detail = error.get("message", error) if isinstance(error, dict) else error
    said = f"HTTP {status}: {' '.join(str(detail or 'no message').split())[:300].rstrip('.')}"
    text, wait = json.dumps(_own_words(error)).lower(), retry_after(headers)
    if isinstance(error, dict) and isinstance(error.get("failed_generation"), str):
        # The model did reply, and the endpoint could not parse it.
        message = {"content": error["failed_generation"]}
        return {"failure": "malformed", "error": said, "message": message}
    if status == 401 or (status == 400 and _KEY.search(text)):
        # The body is left out: it often quotes part of the key.
        raise WrongKey(f"the endpoint did not accept the key (HTTP {status})")
    untimed = wait is None and "retry" not in text
    if status == 402 or _QUOTA.search(text) or (untimed and _QUOTA_UNLESS_TIMED.search(text)):
        raise Halt(f"the quota is spent ({said}). Add credit")
    if status in (408, 409, 425, 429) or status >= 500:
        if wait is not None and wait > LONGEST_WAIT:
            raise Halt(f"the endpoint asks for a wait of {wait / 60:.0f} minutes ({said})")
        raise NoReply(said, wait=wait)
    if _OVERFLOW.search(text):
        return {"failure": "context_overflow", "error": said}
    if _FILTERED.search(text):
        return {"failure": "refused", "error": said}
    if status == 403:
        raise WrongKey(f"the endpoint did not accept the key, or denies it this model ({said})")
    if status in (404, 405) or status < 400:
        raise Halt(
            f"the endpoint has no such model or path ({said}). Check the model's name and the "
            "URL, which usually ends in /v1"
        )
    raise NoReply(said, passing=False)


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
