"""Choosing episodes from trajectories: the last peak, if it is high or was reached in a jump."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from math import isclose
from pathlib import Path
from typing import Any
from unicodedata import normalize

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.numbers import counted
from matchlift.data.readers import read_frame
from matchlift.data.study.replay import Selection
from matchlift.data.trials.columns import find_column
from matchlift.data.values import as_text, parse_numbers, trimmed, without_missing
from matchlift.harness.tasks.replay.episodes.episode import label, number

type Key = tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Point:
    """One row of a trajectory. `where` is for messages."""

    fields: Mapping[str, Any]
    where: str


@dataclass(frozen=True)
class Selected:
    """The peaks that were kept, by key, and for each rule its name, wording and count."""

    peaks: Mapping[Key, Point]
    counts: Sequence[tuple[str, str, int]]


def key_of(point: Point, rule: Selection) -> Key:
    """The trajectory and the place in it, by which a point and its episode find each other."""
    for name in (*rule.by, rule.order):
        if point.fields.get(name) in (None, ""):
            raise InputError(
                f'{point.where} has no "{name}", which [replay.select] uses to place it in a '
                f"trajectory. It has: {listing(point.fields, 20) or 'no fields'}."
            )
    place = label(point.fields[rule.order])
    if not place.isdecimal() and (at := number(place)) is not None:
        place = label(at)
    return *(label(point.fields[name]) for name in rule.by), place


def select(points: Iterable[Point], rule: Selection) -> Selected:
    """Apply the rule to each trajectory. A point with no value left the value as it was."""
    trajectories: dict[Key, dict[str, tuple[float, Point]]] = defaultdict(dict)
    spellings: dict[Key, Key] = {}
    for point in points:
        key = key_of(point, rule)
        if key[:-1] not in trajectories:
            _check_spelling(key[:-1], spellings, point)
        trajectory = trajectories[key[:-1]]
        if (value := _value(point, rule)) is None:
            continue
        known, earlier = trajectory.setdefault(key[-1], (value, point))
        if known != value:
            raise InputError(
                f"{point.where} and {earlier.where} give one trajectory two values at "
                f"{rule.order} {key[-1]}. Add what tells them apart to `by` under [replay.select]."
            )
    peaks, reached, rose = {}, 0, 0
    for name, trajectory in trajectories.items():
        if not trajectory:
            continue
        places = _ordered(trajectory, rule)
        at, peak, rise = last_peak([trajectory[place][0] for place in places], rule)
        high = rule.level is not None and peak >= rule.level
        jump = rule.step is not None and (rise >= rule.step or isclose(rise, rule.step))
        reached, rose = reached + high, rose + jump
        if high or jump or (rule.level is None and rule.step is None):
            peaks[*name, places[at]] = trajectory[places[at]][1]
    return Selected(peaks, list(_counts(rule, len(trajectories), reached, rose, len(peaks))))


def last_peak(values: Sequence[float], rule: Selection) -> tuple[int, float, float]:
    """The index and value of the last peak, and how far the value rose to reach it."""
    peak = max(values)
    last = first = len(values) - 1 - values[::-1].index(peak)
    while first and values[first - 1] == peak:
        first -= 1
    before = values[first - 1] if first else rule.initial
    return first if rule.plateau == "first" else last, peak, 0 if before is None else peak - before


def table_points(path: Path, rule: Selection) -> Iterator[Point]:
    """The rows of a table of trajectories, in any form that a table of trials may take."""
    frame = read_frame(path)
    try:
        for name in (*rule.by, rule.order, rule.value):
            header = find_column(frame.columns, name, "used by [replay.select]")
            frame = frame.rename({header: name})
        frame = frame.with_columns(_numbers(frame[rule.value]))
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    for row, fields in enumerate(frame.iter_rows(named=True), 1):
        yield Point(fields, f"{path}, row {row}")


def _check_spelling(name: Key, spellings: dict[Key, Key], point: Point) -> None:
    """A slip in a name would split a trajectory, and give it a second peak."""
    plain = tuple("".join(normalize("NFKC", part).casefold().split()).rstrip(".") for part in name)
    if (first := spellings.setdefault(plain, name)) != name:
        raise InputError(
            f"{point.where}: the trajectory {quoted('/'.join(name))} differs from "
            f"{quoted('/'.join(first))} only in case, spaces or a full stop. Spell them alike, or "
            "rename one if they are two."
        )


def _numbers(column: pl.Series) -> pl.Series:
    text = without_missing(trimmed(as_text(column)))
    values = parse_numbers(text)
    if len(rows := (values.is_null() & text.is_not_null()).arg_true()):
        raise InputError(
            f'"{column.name}" is not a plain number in {counted(len(rows), "row")}, such as '
            f"{quoted(text[rows[0]])} in row {rows[0] + 1}. Make it a number, or empty."
        )
    return values.alias(column.name)


def _value(point: Point, rule: Selection) -> float | None:
    if rule.value not in point.fields:
        raise InputError(
            f'{point.where} has no "{rule.value}", the value whose peak [replay.select] looks '
            f"for. It has: {listing(point.fields, 20)}. Write null where the value did not change."
        )
    text = point.fields[rule.value]
    if (value := number(text)) is None and text not in (None, ""):
        raise InputError(f'{point.where}: "{rule.value}" is {text!r}. Make it a number, or empty.')
    return value


def _ordered(trajectory: Mapping[str, tuple[float, Point]], rule: Selection) -> list[str]:
    """By number, or by text where that is the order of time, as in 2026-03-01T09:00."""
    if all(number(place) is not None for place in trajectory):
        return sorted(trajectory, key=float)
    try:
        return sorted(trajectory, key=datetime.fromisoformat)
    except (TypeError, ValueError):
        odd = next((place for place in trajectory if number(place) is None), "")
        raise InputError(
            f'{trajectory[odd][1].where}: "{rule.order}" holds {odd!r}, and the points of this '
            "trajectory cannot be put in order. Use only numbers, or only ISO dates and times."
        ) from None


def _counts(
    rule: Selection, total: int, reached: int, rose: int, kept: int
) -> Iterator[tuple[str, str, int]]:
    yield "trajectories", f"Trajectories of {rule.value}", total
    if rule.level is not None:
        yield "level", f"The last peak reached {rule.level:g}", reached
    if rule.step is not None:
        yield "step", f"The last peak was a rise of {rule.step:g} or more", rose
    if rule.level is not None and rule.step is not None:
        yield "both", "Both of these", reached + rose - kept
        yield "kept", "Kept: either of these", kept
    else:
        yield "kept", "Kept", kept
