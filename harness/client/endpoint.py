"""The client for OpenAI-compatible endpoints. It alters no reply.

It posts with httpx2 itself: the OpenAI SDK adds headers from OPENAI_* variables to any URL, and
costs half as much CPU again for each request.
"""

import json
import os
import re
import ssl
import time
from collections.abc import Iterable
from contextlib import suppress
from typing import Any

import httpx2

from matchlift.data import limits
from matchlift.data.errors import InputError
from matchlift.data.runs.log import TIMED_OUT
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.data.study.secrets import (
    HIDDEN,
    SHORTEST_SECRET,
    filled_in,
    secrets_in,
    variables_in,
)
from matchlift.harness.client.errors import OlderLimit, Unsigned, WrongKey, outcome_of_error
from matchlift.harness.client.providers import NEWER_LIMIT, with_newer_limit, with_signatures
from matchlift.harness.core.interface import Halt, Json, NoReply, Request
from matchlift.harness.core.scoring import stopped_short

_LOCAL = ("localhost", "127.0.0.1", "::1")
# The provider broke off; the model did not end its reply.
_BROKEN_OFF = ("error", "abort", "insufficient_system_resource", "network_error")
_LONGEST_CONNECT = 30.0
# A gateway that gives one of these after so many seconds gave up on a reply that was being written.
_GATEWAY_TIMEOUTS, _SHORTEST_GATEWAY_LIMIT = (408, 504, 524), 25.0


def read_variable(model: str, name: str) -> str:
    """The key in the environment variable of this name."""
    key = os.environ.get(name, "").strip()
    if not key:
        raise InputError(
            f'Model "{model}" takes its key from the environment variable {name}, which '
            "is not set. Set it and run again."
        )
    if not (key.isascii() and key.isprintable()):
        raise InputError(f"{name} holds a character that no key has. Copy the key again.")
    return key


def written_secrets(model: str, spec: ModelSpec, settings: RunSpec) -> list[str]:
    """The secrets that stand in a model's URL and parameters."""
    written = {field: spec.as_written(field) for field in ("base_url", "parameters")}
    keys = secrets_in([written, settings.as_written("parameters")])
    if HIDDEN in keys or HIDDEN in (written["base_url"] or ""):
        raise InputError(
            f'Model "{model}" has {HIDDEN} in place of a secret, which is never stored. Give its '
            "URL again with --base-url, or its URL and parameters under [models] in study.toml."
        )
    return keys


def redacted(value: Any, keys: Iterable[str]) -> Any:
    """A JSON value with the keys blanked out. A short one, such as "x", only as a whole word."""
    if isinstance(value, list):
        return [redacted(part, keys) for part in value]
    if isinstance(value, dict):
        return {redacted(name, keys): redacted(part, keys) for name, part in value.items()}
    for key in keys if isinstance(value, str) else ():
        if len(key) >= SHORTEST_SECRET:
            value = value.replace(key, "[key]")
        else:
            value = re.sub(rf"(?<!\w){re.escape(key)}(?!\w)", "[key]", value)
    return value


def _first_choice(body: Any) -> dict[str, Any]:
    choices = body.get("choices") if isinstance(body, dict) else None
    first = choices[0] if isinstance(choices, list) and choices else None
    return first if isinstance(first, dict) else {}


class Endpoint:
    """Called with a request and its body, from any thread; gives the raw result."""

    def __init__(self, model: str, spec: ModelSpec, settings: RunSpec) -> None:
        self._spec, self._timeout = spec, settings.timeout
        self._variables = {name: read_variable(model, name) for name in spec.variables(settings)}
        self._keys = [*self._variables.values(), *written_secrets(model, spec, settings)]
        parameters = settings.as_written("parameters") | spec.as_written("parameters")
        self._secret_parameters = [name for name in parameters if variables_in(parameters[name])]
        self._wants_newer_limit = self._wants_signatures = False
        try:
            base = filled_in(spec.as_written("base_url"), self._variables.__getitem__)
            address, mark, query = base.partition("?")
            self._url = httpx2.URL(f"{address}/chat/completions{mark}{query}")
        except httpx2.InvalidURL as error:
            cause = redacted(str(error), self._keys)
            raise InputError(f'Model "{model}": {cause} Correct its URL.') from None
        headers = {"content-type": "application/json", "user-agent": "matchlift"}
        if spec.key_env:
            headers["authorization"] = f"Bearer {self._variables[spec.key_env]}"
        plain = self._url.scheme == "http"
        self._client = httpx2.Client(
            headers=headers,
            timeout=httpx2.Timeout(self._timeout, connect=min(self._timeout, _LONGEST_CONNECT)),
            limits=httpx2.Limits(max_connections=None, max_keepalive_connections=None),
            follow_redirects=False,
            # Plain HTTP needs no certificates loaded, and a local server no proxy.
            verify=ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT) if plain else True,
            trust_env=not (plain and self._url.host in _LOCAL),
        )

    def __call__(self, request: Request, body: Json) -> Json:
        sent, started = self._as_wanted(request, body), time.monotonic()
        try:
            raw = self._result(*self._post(sent), time.monotonic() - started)
        except TimeoutError:
            # Asking again until a reply comes in time would keep only the short ones.
            raw = {"failure": TIMED_OUT, "error": f"no reply within {self._timeout:g} s"}
        except WrongKey as halt:
            raise Halt(f"{halt}. {self._key_advice()}") from None
        except (OlderLimit, Unsigned) as rejection:
            self._wants_newer_limit |= isinstance(rejection, OlderLimit)
            self._wants_signatures |= isinstance(rejection, Unsigned)
            if self._as_wanted(request, body) == sent:
                raise
            return self(request, body)
        limit = next((name for name in ("max_tokens", NEWER_LIMIT) if name in sent), None)
        return {**raw, "max_tokens_field": limit} if limit else raw

    def _as_wanted(self, request: Request, body: Json) -> Json:
        """The body with its secrets filled in, and in the form that the endpoint has asked for."""
        if self._wants_newer_limit:
            body = with_newer_limit(body)
        # Other providers may reject the field that holds a signature.
        if self._wants_signatures or (request.signatures and "gemini" in body["model"].lower()):
            body = with_signatures(body, request.signatures, every=self._wants_signatures)
        secrets = {name: body[name] for name in self._secret_parameters if name in body}
        return {**body, **filled_in(secrets, self._variables.__getitem__)}

    def _post(self, body: Json) -> tuple[httpx2.Response, bytearray]:
        """Gateways send blank lines while they wait, which the client's own time-out would miss."""
        deadline, content = time.monotonic() + self._timeout, bytearray()
        try:
            with self._client.stream("POST", self._url, content=json.dumps(body).encode()) as sent:
                for chunk in sent.iter_bytes():
                    content += chunk
                    if len(content) > limits.REPLY_BYTES:
                        content.clear()  # The fault is kept, and its traceback would keep this.
                        raise NoReply(
                            f"the reply is larger than the limit of {limits.REPLY_BYTES >> 20} MB. "
                            "Check the URL, or lower max_tokens",
                            passing=False,
                        )
                    if time.monotonic() > deadline:
                        raise TimeoutError
        except httpx2.ReadTimeout:
            raise TimeoutError from None
        except httpx2.RequestError as error:
            cause = redacted(str(error), self._keys)
            raise NoReply(f"no connection to {self._spec.base_url} ({cause})") from None
        return sent, content

    def _key_advice(self) -> str:
        if self._spec.key_env:
            return f"Check the key in {self._spec.key_env}"
        return (
            "None was sent, since none is declared for this URL. Name the environment variable "
            "that holds it with --key-env, or with key_env in study.toml"
        )

    def _result(self, response: httpx2.Response, content: bytearray, seconds: float) -> Json:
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
        if keys := [key for key in self._keys if len(key) >= SHORTEST_SECRET or not replied]:
            body = redacted(body, keys)
            choice = _first_choice(body)
        if replied and choice.get("finish_reason") not in _BROKEN_OFF:
            return _whole(body)
        status, error = response.status_code, body
        if response.is_success:
            status, error = _error_under_200(body, choice)
        if status in _GATEWAY_TIMEOUTS and seconds >= _SHORTEST_GATEWAY_LIMIT:
            return {"failure": TIMED_OUT, "error": f"HTTP {status} after {seconds:.0f} s"}
        return {**_whole(body), **outcome_of_error(status, error, response.headers)}

    def close(self) -> None:
        self._client.close()


def _error_under_200(body: Any, choice: Json) -> tuple[int, Json]:
    """The status and body that a gateway's report of a provider's error stands for."""
    beside = body.get("error") if isinstance(body, dict) else None
    if choice and (error := choice.get("error") or beside):
        usual = 502
    elif choice.get("finish_reason") in _BROKEN_OFF:
        reason = choice.get("native_finish_reason") or choice["finish_reason"]
        usual, error = 502, f"the provider broke off ({reason})"
    elif beside:
        usual, error = 400 if isinstance(beside, dict) else 502, beside
    else:
        raise NoReply("the answer was not a chat completion, so check the URL")
    code = str(error.get("code")) if isinstance(error, dict) else ""
    return int(code) if re.fullmatch("[45][0-9][0-9]", code) else usual, {"error": error}


def _whole(body: Any) -> dict[str, Any]:
    """All of a reply. What matchlift reads is at the top, and `other` has the rest as it came."""
    if not isinstance(body, dict):
        return {"other": body}
    rest, choice = dict(body), dict(_first_choice(body))

    def taken(fields: dict[str, Any], name: str, kind: type) -> Any:
        return fields.pop(name) if isinstance(fields.get(name), kind) else None

    raw = {
        "message": taken(choice, "message", dict) or {},
        "finish_reason": choice.pop("finish_reason", None),
        "model": taken(rest, "model", str),
        "usage": taken(rest, "usage", dict),
    }
    optional = {
        "logprobs": taken(choice, "logprobs", dict),
        "provider": taken(rest, "provider", str),
        "system_fingerprint": taken(rest, "system_fingerprint", str),
    }
    if _first_choice(body):
        rest["choices"] = [choice, *body["choices"][1:]]
    return raw | {name: value for name, value in optional.items() if value} | {"other": rest}
