"""Secrets in a study's settings, which are sent to the endpoint but never stored or printed."""

import os
import re
from collections.abc import Callable
from typing import Any
from urllib.parse import urlsplit

# Shorter keys are stand-ins such as "none", which an honest reply may contain.
SHORTEST_SECRET = 8
HIDDEN = "***"

_VARIABLE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")
_ONLY_A_VARIABLE = re.compile(rf"((Bearer|Basic) )?{_VARIABLE.pattern}")
_SECRET_NAME = re.compile(
    r"(key|(api|access|secret)[_-]?keys|token|secret|password)$|connection_?string"
    r"|(^|[_-])(auth|authorization|pass(word|wd|phrase)|secrets?|credentials?|cookie|jwt)($|[_-])",
    re.IGNORECASE,
)
_PLAIN_NAME = re.compile(r"(cache_key|(stop|start|end|eos|bos|pad|think|thinking)_token)$")
_SECRET_TEXT = re.compile(
    r"\b(sk|pk|gsk|xai|hf|ghp|pplx|nvapi)[-_](?=[\w-]*\d)[\w-]{12,}|\b(AIza|AKIA|eyJ)[\w.-]{16,}"
    r"|(?<=\bBearer )(?!\$)\S{8,}"
    # In a URL: a password, or a query's key.
    r"|(?<=://)[^/\s@:]*:(?!\$)[^/\s@]+(?=@)|(?<=[?&])\w*(key|token|secret|sig)=(?!\$)[^&\s]+"
    # A long run in which small letters, capitals and digits are mixed at random.
    r"|\b(?=([a-zA-Z]*\d+[a-zA-Z]){3})(?=[A-Z\d]*[a-z])(?=[a-z\d]*[A-Z])[a-zA-Z\d]{24,}\b"
)
# A part of a path that nobody would have chosen as a name.
_RANDOM_PART = re.compile(r"(?=[a-z]*\d)[a-z\d]{16}|[\da-f]{8}(-[\da-f]{4}){3}", re.IGNORECASE)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?($|_)")


def secrets_in(value: Any, name: str = "") -> list[str]:
    """The texts in a JSON value that look like secrets, by their name or their form."""
    if isinstance(value, dict):
        return [secret for key, part in value.items() for secret in secrets_in(part, key)]
    if isinstance(value, list):
        return [secret for part in value for secret in secrets_in(part, name)]
    if not isinstance(value, str) or _ONLY_A_VARIABLE.fullmatch(value):
        return []
    if name == "base_url":
        return [secret for secret in _secrets_of_url(value) if not variables_in(secret)]
    if value and _is_secret_name(name):
        return [value, value.removeprefix("Bearer ")]
    # A stand-in such as "lm-studio" is no secret, and may be part of an honest setting.
    known = [key for key in environment_secrets() if len(key) >= 2 * SHORTEST_SECRET]
    formed = [match[0] for match in _SECRET_TEXT.finditer(value)]
    return [key for key in known if key in value] + formed


def _is_secret_name(name: str) -> bool:
    return bool(_SECRET_NAME.search(name)) and not _PLAIN_NAME.search(name)


def _secrets_of_url(url: str) -> list[str]:
    """Its login, each value of its query, and each part of its path that could be a key."""
    parts = urlsplit(url)
    login = parts.netloc.rpartition("@")[0]
    values = [field.split("=", 1)[-1] for field in parts.query.split("&")]
    path = [part for part in parts.path.split("/") if _RANDOM_PART.search(part) or secrets_in(part)]
    return list(filter(None, [*login.split(":", 1), *values, *path]))


def without_secrets(value: Any, name: str = "") -> Any:
    """A JSON value with `HIDDEN` in place of each of its secrets."""
    if isinstance(value, dict):
        return {key: without_secrets(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [without_secrets(part, name) for part in value]
    secrets = sorted(secrets_in(value, name), key=len, reverse=True)
    if secrets and name == "base_url":
        return _hidden_url(value, secrets)
    for secret in secrets:
        value = value.replace(secret, HIDDEN)
    return value


def _hidden_url(url: str, secrets: list[str]) -> str:
    parts = urlsplit(url)
    login, _, host = parts.netloc.rpartition("@")
    path = [HIDDEN if part in secrets else part for part in parts.path.split("/")]
    fields = [field.split("=", 1) for field in parts.query.split("&")]
    query = ["=".join([*name, HIDDEN if value in secrets else value]) for *name, value in fields]
    netloc = f"{HIDDEN}@{host}" if login else host
    return parts._replace(netloc=netloc, path="/".join(path), query="&".join(query)).geturl()


def may_hold_secret(line: str) -> bool:
    """Whether a line of a study file that could not be parsed is unsafe to print."""
    names = re.findall(r"""([\w-]+)["']?\s*[=:]""", line)
    return bool(secrets_in(line)) or "base_url" in names or any(map(_is_secret_name, names))


def environment_secrets() -> list[str]:
    """The values of the environment variables that are named like keys."""
    values = (os.environ[name].strip() for name in os.environ if _SECRET_VARIABLE.search(name))
    return [value for value in values if len(value) >= SHORTEST_SECRET]


def variables_in(value: Any) -> list[str]:
    """The NAME of each `${NAME}` in a JSON value."""
    return list(dict.fromkeys(_VARIABLE.findall(repr(value))))


def filled_in(value: Any, read: Callable[[str], str]) -> Any:
    """A JSON value with each `${NAME}` replaced by `read(NAME)`."""
    if isinstance(value, dict):
        return {key: filled_in(part, read) for key, part in value.items()}
    if isinstance(value, list):
        return [filled_in(part, read) for part in value]
    return _VARIABLE.sub(lambda match: read(match[1]), value) if isinstance(value, str) else value
