"""Read and write study.toml."""

import copy
import re
import tomllib
from collections.abc import Callable, Iterator, Mapping, Sequence
from datetime import date
from pathlib import Path
from typing import Any, get_args, get_origin

import tomli_w
from pydantic import BaseModel, ValidationError
from pydantic_core import ErrorDetails

from matchlift.data import limits, upgrade
from matchlift.data.errors import InputError, listing, nearest, quoted
from matchlift.data.study import FORMAT, Study
from matchlift.data.study.secrets import may_hold_secret
from matchlift.data.text import decode, read_bytes

STUDY_FILE = "study.toml"


def load_study(path: Path | str) -> Study:
    """The study in a file, or in a folder's study.toml."""
    path = Path(path)
    if path.is_dir():
        path /= STUDY_FILE
    text = decode(read_bytes(path, limits.STUDY_BYTES), str(path)).utf8.decode()
    return parse_study(text, str(path))


def parse_study(text: str, name: str = STUDY_FILE) -> Study:
    """The study in a piece of TOML; `name` starts each message."""
    text = re.sub(r"\r\n?", "\n", text.lstrip("\ufeff"))
    try:
        return build_study(_loads(text), name)
    except tomllib.TOMLDecodeError as error:
        raise InputError(f"{name} is not valid TOML: {error}.{_syntax_hint(text, error)}") from None
    except RecursionError:
        raise InputError(f"{name} is nested too deeply to be a study. Flatten it.") from None


def dotted_key(keys: Sequence[int | str]) -> str:
    """A setting as a study file would name it."""
    return ".".join(map(str, keys))


def build_study(
    settings: Mapping[str, Any],
    name: str = "The study",
    spell: Callable[[Sequence[int | str]], str] = dotted_key,
) -> Study:
    """A study from nested settings, forgiving what has one meaning, such as `item = "id"`.

    `spell` gives the user's name for a setting at fault.
    """
    version = settings.get("format", FORMAT)
    if str(version).isdecimal() and int(version) > FORMAT:
        raise InputError(
            f"{name} has format {version}, and this matchlift reads up to format {FORMAT}. "
            "Upgrade matchlift."
        )
    settings = copy.deepcopy(dict(settings))
    upgrade.study(settings)
    while True:
        try:
            return Study.model_validate(settings)
        except ValidationError as error:
            faults = error.errors()
        if not [fault for fault in faults if _mend(settings, fault)]:
            break
    messages = list(dict.fromkeys(_explain(settings, fault, spell) for fault in faults))
    more = [f"And {len(messages) - 8} more."] if len(messages) > 8 else []
    raise InputError(f"{name}: " + "\n  ".join(messages[:8] + more))


def dump_study(study: Study) -> str:
    """TOML that `load_study` reads back as the same study, with the defaults that results use."""
    settings = study.model_dump(mode="json", exclude_none=True, by_alias=True)
    settings["report"] = study.report.model_dump(
        mode="json", exclude_none=True, exclude_defaults=True, by_alias=True
    )
    for key in ("coding", "factors", "outcomes", "contrasts", "models", "graders", "report"):
        if not settings[key]:
            del settings[key]
    return tomli_w.dumps(settings)


def _loads(text: str) -> dict[str, Any]:
    try:
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError:
        # Text copied from a web page has no-break spaces around its keys.
        around_keys = r"(?m)^[\w.\- \t\u00a0]*=[ \t\u00a0]*|^\u00a0+$"
        return tomllib.loads(re.sub(around_keys, lambda m: m[0].replace("\u00a0", " "), text))


def _syntax_hint(text: str, error: Exception) -> str:
    found = re.search(r"at line (\d+)", str(error))
    if not found:
        return " Look for a quote or bracket that is never closed."
    line = text.split("\n")[int(found[1]) - 1].strip()
    hints = (
        (r"[“”‘’]", "Use straight quotes."),
        (r"\u00a0", "It has a no-break space; type an ordinary one."),
        (r'"[^"]*\\', "Put text with a backslash in single quotes, or use / in a path."),
        (r"=\s*(True|False|TRUE|FALSE)\b", "Write true and false in lower case."),
        (r"=\s*-?\d+,\d+\s*$", "Write decimals with a point."),
        (r"^[\w.-]+\s*:", "Write key = value."),
        (r"=\s*\[?\s*(?!true|false)[^\W\d]", "Put text in quotes."),
    )
    hint = next((hint for pattern, hint in hints if re.search(pattern, line)), "Correct it.")
    if "overwrite" in str(error) or "twice" in str(error):
        hint = "Give each key and each table once."
    if may_hold_secret(line):
        return f" {hint}"
    return f" The line is {quoted(line, 120)}. {hint}"


def _path(settings: Any, location: Sequence[int | str]) -> list[int | str]:
    """The keys in an error's location, without the names that pydantic adds for unions."""
    keys: list[int | str] = []
    for key in location:
        in_list = isinstance(settings, list) and isinstance(key, int) and key < len(settings)
        if in_list or (isinstance(settings, dict) and key in settings):
            keys.append(key)
            settings = settings[key]
    return keys


def _mend(settings: dict[str, Any], fault: ErrorDetails) -> bool:
    keys = _path(settings, fault["loc"])
    if not keys:
        return False
    parent: Any = settings
    for key in keys[:-1]:
        parent = parent[key]
    key, kind = keys[-1], fault["type"]
    value = parent[key]
    if kind in ("tuple_type", "list_type") and isinstance(value, str | int | float):
        parent[key] = [value]
    elif kind == "string_type" and isinstance(value, bool | date):
        parent[key] = str(value).lower()
    elif kind == "dict_type" and keys == ["outcomes"] and isinstance(value, str | list):
        parent[key] = {str(name): {} for name in ([value] if isinstance(value, str) else value)}
    elif kind == "extra_forbidden" and isinstance(key, str):
        plain = re.sub(r"[\s-]+", "_", key.strip().lower())
        if plain in parent or plain not in _keys_at(keys[:-1]):
            return False
        # Rebuilt in place, since the order of some tables carries meaning.
        entries = [(plain if name == key else name, item) for name, item in parent.items()]
        parent.clear()
        parent.update(entries)
    elif kind == "literal_error" and isinstance(value, str) and value != value.strip().lower():
        parent[key] = value.strip().lower()
    else:
        return False
    return True


def _alternatives(annotation: Any) -> Iterator[Any]:
    """An annotation's members, through unions, aliases and `Annotated`."""
    annotation = getattr(annotation, "__value__", annotation)
    if get_origin(annotation) in (None, dict, list, tuple):
        yield annotation
    else:
        for member in get_args(annotation):
            yield from _alternatives(member)


def _children(annotation: Any) -> Iterator[tuple[str | None, Any]]:
    """What can stand inside a value of this type, under its key or, for None, under any."""
    for member in _alternatives(annotation):
        if isinstance(member, type) and issubclass(member, BaseModel):
            for name, field in member.model_fields.items():
                yield field.alias or name, field.annotation
        elif arguments := get_args(member):
            yield None, arguments[-1 if get_origin(member) is dict else 0]


def _keys_at(keys: Sequence[int | str]) -> list[str]:
    types: list[Any] = [Study]
    for key in keys:
        types = [
            inner for outer in types for name, inner in _children(outer) if name in (None, key)
        ]
    return list(dict.fromkeys(name for outer in types for name, _ in _children(outer) if name))


def _homes(key: str) -> list[str]:
    """The top-level tables that take this key."""
    named = [name for name in Study.model_fields if key in _keys_at([name])]
    each = [f"{name}.NAME" for name in Study.model_fields if key in _keys_at([name, "NAME"])]
    top = ["the top of the file, above every table"] if key in Study.model_fields else []
    return top + [f"[{name}]" for name in named + each]


def _explain(
    settings: dict[str, Any], fault: ErrorDetails, spell: Callable[[Sequence[int | str]], str]
) -> str:
    keys = _path(settings, fault["loc"])
    dotted = spell(keys)
    if fault["type"] == "extra_forbidden":
        known, key = _keys_at(keys[:-1]), str(keys[-1])
        table = f" in [{'.'.join(map(str, keys[:-1]))}]" if keys[:-1] else ""
        near, homes = nearest(key, known), _homes(key)
        hints = [f"Did you mean {quoted(near)}?"] if near else []
        hints += [f"It belongs in {' or '.join(homes[:3])}."] if homes else []
        return f"unknown key {quoted(key)}{table}. " + (
            " ".join(hints) or f"The keys are: {listing(known, 30)}."
        )
    if fault["type"] == "missing":
        last = fault["loc"][-1]
        if isinstance(last, int):
            return f"{dotted} needs more values, as in [0, 100]."
        return f"[{dotted}] needs the key {quoted(last)}. Add it."
    if fault["type"] in ("model_type", "dict_type"):
        return f"{dotted} must be a table: a line [{dotted}] with its keys below it."
    cause = re.sub(r"^(Value|Assertion) error, ", "", fault["msg"]).rstrip(".")
    cause = cause.replace("Input should", "it should").replace("valid tuple", "list")
    value = fault["input"]
    may_hold_key = not {"key_env", "base_url", "parameters"}.isdisjoint(keys)
    given = "" if isinstance(value, dict) or may_hold_key else f" is {quoted(value)}"
    return f"{dotted}{given}: {cause}." if dotted else f"{cause}."
