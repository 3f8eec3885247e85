"""Columns from file names: `nuke-{condition}-{model}-results.csv`."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from itertools import islice

from matchlift.data.errors import InputError, quoted
from matchlift.data.study import Study

_MOST_READINGS = 500
_MOST_STEPS = 300_000

type Reading = tuple[tuple[str, str], ...]


@dataclass(frozen=True)
class _Part:
    """Text to match, and the column that it fills, if any."""

    regex: re.Pattern[str]
    column: str | None = None
    values: tuple[str, ...] = ()


def match_names(names: Sequence[str], study: Study) -> tuple[dict[str, dict[str, str]], bool]:
    """The columns of each name that fits the pattern, and whether any name could be split two ways.

    `high-stakes-gpt-4o` has three readings as `{condition}-{model}`. The one taken is that which
    gives the whole folder the fewest distinct values, among them those that the study names.
    """
    pattern = (study.data.pattern or "").replace("\\", "/").removeprefix("./")
    parts = _parse(pattern)
    readings = {}
    for name in names:
        tail = "/".join(name.split("/")[-1 - pattern.count("/") :])
        if ways := _readings(tail, parts):
            readings[name] = [r for r in ways if _is_mapped(r, study)] or ways
    unsure = [name for name, ways in readings.items() if len(ways) > 1]
    known = set(study.factors.items())
    known |= {(column, key) for column, keys in (study.data.map or {}).items() for key in keys}
    known |= {(part.column, value) for part in parts if part.column for value in part.values}
    best = _simplest(readings, known) if unsure else [{n: r[0] for n, r in readings.items()}]
    if len(best) != 1:
        name = next((n for n in unsure if best and best[0][n] != best[1][n]), unsure[0])
        pair = [choice[name] for choice in best] or readings[name]
        first, second = (", ".join(f"{key}={value}" for key, value in r) for r in pair[:2])
        raise InputError(
            f"{quoted(name, 200)} fits the pattern in more than one way: {first}; or {second}. "
            f"List the values of one part in the pattern, as in "
            f"{{{pair[0][0][0]}:first|second}}."
        )
    return {name: dict(best[0][name]) for name in readings}, bool(unsure)


def _is_mapped(reading: Reading, study: Study) -> bool:
    known = study.data.map or {}
    return all(value in known[column] for column, value in reading if column in known)


def _parse(pattern: str) -> list[_Part]:
    parts = []
    for piece in filter(None, re.split(r"(\{[^{}]*\}|\*+)", pattern)):
        if piece.startswith("*"):
            parts.append(_Part(re.compile("[^/]*")))
        elif field := re.fullmatch(r"\{\s*([^{}:]*[^{}:\s])\s*(?::([^{}]+))?\}", piece):
            values = tuple(value.strip() for value in field[2].split("|")) if field[2] else ()
            listed = "|".join(map(re.escape, values))
            parts.append(_Part(re.compile(listed or "[^/]+"), field[1], values=values))
        elif set(piece) & set("{}"):
            raise InputError(
                f"The pattern {quoted(pattern, 200)} has a stray brace. Write each column as "
                "{name}, as in {condition}-{model}.csv."
            )
        else:
            parts.append(_Part(re.compile(re.escape(piece))))
    columns = [part.column for part in parts if part.column]
    if len(set(columns)) < len(columns) or len(re.findall(r"\{|\*+", pattern)) > 8:
        raise InputError(
            f"The pattern {quoted(pattern, 200)} names a column twice, or has more than 8 parts "
            "that vary. Name each column once, and write * for a part that does not matter."
        )
    return parts


def _readings(text: str, parts: Sequence[_Part]) -> list[Reading]:
    @cache
    def splits(i: int, start: int) -> list[Reading]:
        """The ways in which the parts from the ith on can match the text from `start` on."""
        if i == len(parts):
            return [()] if start == len(text) else []
        column = parts[i].column
        ways = (
            ((column, text[start:end]), *rest) if column else rest
            for end in range(start, len(text) + 1)
            if parts[i].regex.fullmatch(text, start, end)
            for rest in splits(i + 1, end)
        )
        return list(dict.fromkeys(islice(ways, _MOST_READINGS)))

    return splits(0, 0)


def _simplest(
    readings: Mapping[str, list[Reading]], known: set[tuple[str, str]]
) -> list[dict[str, Reading]]:
    """Up to two ways to read every name with the fewest values; none if the search is too long."""
    names = sorted(readings, key=lambda name: (len(readings[name]), name))
    possible = {pair for ways in readings.values() for reading in ways for pair in reading}
    needed = frozenset(known & possible)
    best: list[tuple[Reading, ...]] = []
    fewest, steps = len(possible), 0
    pending: list[tuple[tuple[Reading, ...], frozenset[tuple[str, str]]]] = [((), frozenset())]
    while pending:
        chosen, values = pending.pop()
        size = len(values | needed)
        if size > fewest or (size == fewest and len(best) > 1):
            continue
        if (steps := steps + 1) > _MOST_STEPS:
            return []
        if len(chosen) == len(names):
            if needed <= values:
                best, fewest = [*best, chosen] if size == fewest else [chosen], size
            continue
        options = readings[names[len(chosen)]]
        free = [reading for reading in options if values.issuperset(reading)]
        for reading in sorted(free or options, key=lambda r: -len(set(r) - values - needed)):
            pending.append(((*chosen, reading), values.union(reading)))
    return [dict(zip(names, chosen, strict=True)) for chosen in best]
