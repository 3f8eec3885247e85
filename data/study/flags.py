"""How a field of the study becomes a flag, and the forms in which a flag's words are written.

A field declared by `flag` is a key of study.toml, a flag of the commands that analyse, a keyword
of `analyze`, and a line of --help and of the manual. Nothing else lists the settings.
"""

import csv
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Any, get_args, get_origin

from pydantic import BaseModel, Field

from matchlift.data.errors import InputError, quoted

# In a setting by name, the key of the value for all that are not named.
EVERY = ""
# In a setting's key, the place of any outcome's name.
ANY_NAME = "NAME"


class Topic(StrEnum):
    """The headings of --help, in order."""

    COMMON = "Common flags"
    DESIGN = "More about the design"
    QUESTIONS = "Further questions"
    OTHER_ANALYSES = "Regressions, statistics and ratings"
    OUTCOMES = "How an outcome is read"
    CHOICES = "Choices among options"
    READING = "Reading the source"
    REPORT = "Checks and the report"


type Reader = Callable[[list[str]], object]


def once(words: list[str]) -> str:
    if len(set(words)) > 1:
        raise ValueError("can be given only once")
    return words[0]


@dataclass(frozen=True)
class Flag:
    """What `flag` was told."""

    topic: Topic
    form: str | None
    help: str
    read: Reader
    name: str | None
    keyword: str | None


def flag(
    topic: Topic,
    form: str | None,
    help: str,
    read: Reader = once,
    *,
    default: object = None,
    name: str | None = None,
    keyword: str | None = None,
) -> Any:
    """Declare a field of the study that is also a flag and a keyword.

    `form` shows how a value is written; a flag without one is a switch. `read` turns the words of
    every use of the flag into the keyword's value, or raises a ValueError that continues "this …".
    `name` and `keyword` are for the few that differ from the field's name.
    """
    field: Any = Field(default=default, description=help)
    field.metadata.append(Flag(topic, form, help, read, name, keyword))
    return field


@dataclass(frozen=True)
class Setting:
    """A flag, with its `key`: the tables of study.toml that lead to its field, then the name."""

    key: tuple[str, ...]
    declared: Flag

    @property
    def keyword(self) -> str:
        return self.declared.keyword or self.key[-1]

    @property
    def flag(self) -> str:
        return "--" + (self.declared.name or self.keyword).replace("_", "-")

    def words(self, given: list[str] | bool) -> list[str]:
        """The flag as it was typed."""
        if isinstance(given, bool):
            return [self.flag]
        return [word for value in given for word in (self.flag, value)]

    def read(self, given: list[str] | bool) -> object:
        """The keyword's value for what was typed."""
        if isinstance(given, bool):
            return given
        try:
            return self.declared.read(given)
        except ValueError as error:
            typed = " ".join(self.words(given))
            raise InputError(
                f"{typed}: this {error}. Write {self.flag} {self.declared.form}."
            ) from None


def settings_in(section: type[BaseModel], key: tuple[str, ...] = ()) -> Iterator[Setting]:
    """Every field with a flag, in this section and the sections within it."""
    for name, field in section.model_fields.items():
        yield from (Setting((*key, name), it) for it in field.metadata if isinstance(it, Flag))
        by_name = (ANY_NAME,) if get_origin(field.annotation) is dict else ()
        for inner in get_args(field.annotation) or [field.annotation]:
            if isinstance(inner, type) and issubclass(inner, BaseModel):
                yield from settings_in(inner, (*key, name, *by_name))


def all_of(words: list[str]) -> str:
    """SQL conditions that must all hold."""
    return words[0] if len(words) == 1 else " AND ".join(f"({word})" for word in words)


def number(word: str) -> float:
    try:
        value = float(word)
    except ValueError:
        value = math.nan
    if not math.isfinite(value):
        raise ValueError(f"has {quoted(word)} where a number, such as 0.5, is needed")
    return value


def two_numbers(word: str) -> tuple[float, float]:
    if word.count(",") != 1:
        raise ValueError("needs two numbers, such as 0,100")
    low, high = map(number, word.split(","))
    return low, high


def between_commas(text: str) -> list[str]:
    """A name that holds a comma goes in double quotes."""
    return [name.strip() for name in next(csv.reader([text], skipinitialspace=True))]


def pairs(words: list[str]) -> dict[str, str]:
    """`NAME=VALUE`."""
    return _unique([_split(word) for word in words])


def lists(words: list[str]) -> dict[str, list[str]]:
    """`NAME=A,B`."""
    return {name: between_commas(text) for name, text in pairs(words).items()}


def repeated_pairs(words: list[str]) -> dict[str, list[str]]:
    """`NAME=A` and `NAME=B`."""
    given = [_split(word) for word in words]
    return {column: [value for name, value in given if name == column] for column, _ in given}


def controls(words: list[str]) -> dict[str, str]:
    """`COL=CONTROL`. `COL=` makes the empty cells the control."""
    for word in words:
        if "=" not in word:
            raise ValueError(f"names no control, the level of {quoted(word)} to compare with")
    return _unique([(word[:-1], "") if word.endswith("=") else _split(word) for word in words])


def by_name(read: Callable[[str], object], *, needs_name: bool = False) -> Reader:
    """`NAME=VALUE`, or a value alone for every name."""

    def read_all(words: list[str]) -> object:
        return _unique([(name, read(value)) for name, value in _named(words, needs_name)])

    return read_all


def lists_by_name(words: list[str]) -> dict[str, list[str]]:
    """`a=1,2`, `a=3` and, for every name, `4`."""
    values: dict[str, list[str]] = {}
    for name, text in _named(words):
        values.setdefault(name, []).extend(between_commas(text))
    return values


def levels_of_factors(words: list[str]) -> object:
    """`NAME=FACTOR:A,B`."""
    parts = {name: _split(rest, ":") for name, rest in pairs(words).items()}
    return {name: {factor: between_commas(levels)} for name, (factor, levels) in parts.items()}


def columns_for_values(words: list[str]) -> object:
    """`COL=VALUE:A=1,B=0`."""
    columns: dict[str, list[tuple[str, dict[str, str]]]] = {}
    for column, rest in map(_split, words):
        value, levels = _split(rest, ":", last=True)
        columns.setdefault(column, []).append((value, pairs(levels.split(","))))
    return {column: _unique(values) for column, values in columns.items()}


def _named(words: list[str], needs_name: bool = False) -> list[tuple[str, str]]:
    return [
        _split(word, last=True) if needs_name or "=" in word else (EVERY, word) for word in words
    ]


def _split(word: str, mark: str = "=", *, last: bool = False) -> tuple[str, str]:
    before, _, after = word.rpartition(mark) if last else word.partition(mark)
    if not (before.strip() and after.strip()):
        raise ValueError(f"needs something on each side of {quoted(mark)}")
    return before.strip(), after.strip()


def _unique[T](named: list[tuple[str, T]]) -> dict[str, T]:
    values: dict[str, T] = {}
    for name, value in named:
        if values.setdefault(name, value) != value:
            raise ValueError(f"gives {quoted(name) if name else 'all of them'} two values")
    return values
