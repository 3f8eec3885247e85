"""The client for OpenAI-compatible endpoints. It alters no reply.

It posts with httpx2 itself: the OpenAI SDK adds headers from OPENAI_* variables to any URL, and
costs half as much CPU again for each request.
"""

import json
import os
import re
import ssl
import time
from contextlib import suppress
from typing import Any

import httpx2

from matchlift.data.errors import InputError
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.harness.client.errors import OlderLimit, WrongKey, outcome_of_error
from matchlift.harness.core.interface import Halt, Json, NoReply
from matchlift.harness.core.scoring import stopped_short

_LOCAL = ("localhost", "127.0.0.1", "::1")
# The provider broke off; the model did not end its reply.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "network_error")
# Shorter keys are stand-ins such as "none", which an honest reply may contain.
SHORTEST_SECRET = 8
# The name that OpenAI's reasoning models want for `max_tokens`.
NEWER_LIMIT = "max_completion_tokens"


def with_newer_limit(body: Json) -> dict[str, Any]:
    """The request with its token limit under the newer name only."""
    rest = {name: value for name, value in body.items() if name != "max_tokens"}
    return {NEWER_LIMIT: body["max_tokens"]} | rest if "max_tokens" in body else rest


def read_key(model: str, spec: ModelSpec) -> str | None:
    if spec.key_env is None:
        return None
    key = os.environ.get(spec.key_env, "").strip()
    if not key:
        raise InputError(
            f'Model "{model}" takes its key from the environment variable {spec.key_env}, which '
            "is not set. Set it and run again."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{spec.key_env} holds a character that no key has. Copy the key again.")
    return key


def redacted(value: Any, key: str | None) -> Any:
    """A JSON value with the key blanked out. A short one, such as "x", only as a whole word."""
    if key and isinstance(value, str):
        if len(key) >= SHORTEST_SECRET:
            return value.replace(key, "[key]")
        return re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", value)
    if key and isinstance(value, list):
        return [redacted(part, key) for part in value]
    if key and isinstance(value, dict):
        return {redacted(name, key): redacted(part, key) for name, part in value.items()}
    return value


def _first_choice(body: Any) -> dict[str, Any]:
    choices = body.get("choices") if isinstance(body, dict) else None
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}


class Endpoint:
    """Called with the body of a request, from any thread; gives the raw result."""

    def __init__(self, model: str, spec: ModelSpec, settings: RunSpec) -> None:
        self._spec, self._timeout = spec, settings.timeout
        self._key = read_key(model, spec)
        self._wants_newer_limit = False
        try:
            self._url = httpx2.URL(f"{spec.base_url}/chat/completions")
        except httpx2.InvalidURL as error:
            raise InputError(f'Model "{model}": {error} Correct its URL.') from None
        plain = self._url.scheme == "http"
        self._client = httpx2.Client(
            headers={"content-type": "application/json", "user-agent": "matchlift"}
            | ({"authorization": f"Bearer {self._key}"} if self._key else {}),
            timeout=settings.timeout,
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            follow_redirects=False,
            # Plain HTTP needs no certificates loaded, and a local server no proxy.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,
            trust_env=not (plain and self._url.host in _LOCAL),
        )

    def __call__(self, body: Json) -> Json:
        body = with_newer_limit(body) if self._wants_newer_limit else body
        try:
            raw = self._result(*self._post(body))
        except WrongKey as halt:
            raise Halt(f"{halt}. {self._key_advice()}") from None
        except OlderLimit:
            if "max_tokens" not in body:
                raise
            self._wants_newer_limit = True
            return self(body)
        limit = next((name for name in ("max_tokens", NEWER_LIMIT) if name in body), None)
        return {**raw, "max_tokens_field": limit} if limit else raw

    def _post(self, body: Json) -> tuple[httpx2.Response, bytes]:
        """Gateways send blank lines while they wait, which the client's own time-out would miss."""
        deadline, content = time.monotonic() + self._timeout, bytearray()
        late = NoReply(f"no reply within {self._timeout:g} s, the `timeout` under [run]")
        try:
            with self._client.stream("POST", self._url, content=json.dumps(body).encode()) as sent:
                for chunk in sent.iter_bytes():
                    if time.monotonic() > deadline:
                        raise late
                    content += chunk
        except httpx2.TimeoutException:
            raise late from None
        except httpx2.RequestError as error:
            cause = redacted(str(error), self._key)
            raise NoReply(f"no connection to {self._spec.base_url} ({cause})") from None
        return sent, bytes(content)

    def _key_advice(self) -> str:
        if self._spec.key_env:
            return f"Check the key in {self._spec.key_env}"
        return (
            "None was sent, since none is declared for this URL. Name the environment variable "
            "that holds it with --key-env, or with key_env in study.toml"
        )

    def _result(self, response: httpx2.Response, content: bytes) -> Json:
        # A reply cut within a character, or with a raw control character, is still a reply.
        body: Any = content.decode("utf-8-sig", errors="replace")
        with suppress(ValueError, RecursionError):
            body = json.loads(body, strict=False, parse_constant=lambda _: None)
        choice = _first_choice(body)
        # Gemini sends no message if it filters a reply, drops a broken call or only thinks.
        has_reply = isinstance(choice.get("message"), dict) or stopped_short(
            choice.get("finish_reason")
        )
        replied = response.is_success and has_reply and not choice.get("error")
        if self._key and (len(self._key) >= SHORTEST_SECRET or not replied):
            body = redacted(body, self._key)
            choice = _first_choice(body)
        if not response.is_success:
            return outcome_of_error(response.status_code, body, response.headers)
        if choice.get("error") or choice.get("finish_reason") in _BROKEN_OFF:
            cause = choice.get("error") or choice["finish_reason"]
            raise NoReply(f"the provider broke off ({str(cause)[:300]})")
        if not replied:
            error = body.get("error") if isinstance(body, dict) else None
            if not isinstance(error, dict):
                raise NoReply("the answer was not a chat completion, so check the URL")
            # Gateways report a provider's error under HTTP 200.
            code = str(error.get("code"))
            status = int(code) if re.fullmatch("[45][0-9][0-9]", code) else 400
            return outcome_of_error(status, body, response.headers)
        return {
            "message": choice["message"] if isinstance(choice.get("message"), dict) else {},
            "finish_reason": choice.get("finish_reason"),
            "model": body["model"] if isinstance(body.get("model"), str) else None,
            "usage": body["usage"] if isinstance(body.get("usage"), dict) else None,
        }

    def close(self) -> None:
        self._client.close()
