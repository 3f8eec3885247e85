"""Secrets in a study's settings. Settings are stored and printed, so they may only name one."""

import os
import re
from collections.abc import Callable
from typing import Any

# Shorter keys are stand-ins such as "none", which an honest reply may contain.
SHORTEST_SECRET = 8
REMEDY = (
    "put the key in the environment variable that key_env names, or write ${NAME} in its place "
    "to have it filled in from the variable NAME when a request is sent"
)

_VARIABLE = re.compile(r"\$\{([A-Z_][A-Z0-9_]*)\}")
_ONLY_A_VARIABLE = re.compile(rf"((Bearer|Basic) )?{_VARIABLE.pattern}")
_SECRET_NAME = re.compile(
    r"(^|api|access|secret|subscription|private|auth|virtual|licen[cs]e)[_-]?keys?$"
    r"|(^|api|access|auth|bearer|session|security|refresh|hf|user)[_-]?token$"
    r"|(^|[_-])(auth|authorization|pass(word|wd|phrase)|secrets?|credentials?|cookie|jwt)($|[_-])"
    r"|[a-z](secret|password)$|connection_?string",
    re.IGNORECASE,
)
_SECRET_TEXT = re.compile(
    r"\b(sk|pk|gsk|xai|hf|ghp|pplx|nvapi)[-_](?=[\w-]*\d)[\w-]{12,}|\b(AIza|AKIA|eyJ)[\w.-]{16,}"
    r"|\bBearer (?!\$)\S{8,}"
    # In a URL: a password, or a query's key.
    r"|(?<=://)[^/\s@:]*:(?!\$)[^/\s@]+(?=@)|(?<=[?&])\w*(key|token|secret|sig)=(?!\$)[^&\s]+"
    # A long run in which small letters, capitals and digits are mixed at random.
    r"|\b(?=([a-zA-Z]*\d+[a-zA-Z]){3})(?=[A-Z\d]*[a-z])(?=[a-z\d]*[A-Z])[a-zA-Z\d]{24,}\b"
)
_SECRET_VARIABLE = re.compile(r"(KEY|TOKEN|SECRET|PASSWORD)S?($|_)")
_HIDDEN = "${SECRET}"


def without_secrets(value: Any, name: str = "") -> Any:
    """A JSON value with `${SECRET}` in place of what looks like a secret by its name or form."""
    if isinstance(value, dict):
        return {key: without_secrets(part, key) for key, part in value.items()}
    if isinstance(value, list):
        return [without_secrets(part, name) for part in value]
    if not isinstance(value, str) or _ONLY_A_VARIABLE.fullmatch(value):
        return value
    if value and _SECRET_NAME.search(name):
        return _HIDDEN
    for secret in environment_secrets():
        # A stand-in such as "lm-studio" is no secret, and may be part of an honest setting.
        if len(secret) >= 2 * SHORTEST_SECRET:
            value = value.replace(secret, _HIDDEN)
    return _SECRET_TEXT.sub(lambda _: _HIDDEN, value)


def may_hold_secret(line: str) -> bool:
    """Whether a line of a study file that could not be parsed is unsafe to print."""
    names = re.findall(r"""([\w-]+)["']?\s*[=:]""", line)
    return without_secrets(line) != line or any(map(_SECRET_NAME.search, names))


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
