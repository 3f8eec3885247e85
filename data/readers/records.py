"""JSON and JSON Lines, and records of any origin as a frame."""

import io
import json
import re
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import batched, chain
from typing import Any

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.readers.grid import check_shape
from matchlift.data.readers.table import NoTrialsError
from matchlift.data.study import Study
from matchlift.data.trials.columns import header_key, named_columns

type Record = Mapping[str, Any]

_DECODER = json.JSONDecoder(strict=False)


def parse_json(data: bytes, name: str) -> Any:
    """One JSON document."""
    return next(_whole(data, name), None)


def documents(data: bytes, name: str) -> Iterator[Any]:
    """The documents in UTF-8 bytes: one, or one after another as in JSON Lines."""
    lines = ((n, line) for n, line in enumerate(io.BytesIO(data), 1) if line.strip())
    for count, (number, line) in enumerate(lines):
        try:
            yield _DECODER.decode(line.decode())
        except (ValueError, RecursionError) as error:
            if count:
                raise _unreadable(name, error, number) from None
            yield from _whole(data, name)
            return


def _whole(data: bytes, name: str) -> Iterator[Any]:
    text, end, space = data.decode(errors="replace"), 0, re.compile(r"\s*")
    try:
        while (gap := space.match(text, end)) and gap.end() < len(text):
            document, end = _DECODER.raw_decode(text, gap.end())
            yield document
    except (ValueError, RecursionError) as error:
        raise _unreadable(name, error, getattr(error, "lineno", 1)) from None


def _unreadable(name: str, error: Exception, line: int) -> InputError:
    if isinstance(error, RecursionError):
        return _too_deep(name)
    cause = getattr(error, "msg", str(error))[:80].removesuffix(" at")
    column = f", column {error.colno}" if isinstance(error, json.JSONDecodeError) else ""
    return InputError(
        f"{name}, line {line}{column}: this is not valid JSON ({cause}). "
        "Correct it; if the file was cut short, copy it again or delete its last line."
    )


def _too_deep(name: str) -> InputError:
    return InputError(
        f"{name} is nested more than the limit of {limits.NESTING} levels deep. "
        "Save the trials as flat records."
    )


def flatten(record: Record, name: str, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """Inner records' fields under dotted names: `usage.tokens`."""
    if depth > limits.NESTING:
        raise _too_deep(name)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flatten(value, name, f"{prefix}{key}.", depth + 1)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def as_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Values of one type keep it. Mixed ones become text, and lists JSON."""
    name = _text(name) or ""
    kinds = set(map(type, values)) - {type(None)}
    types = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String}
    kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else None
    if kind in types:
        try:
            return pl.Series(name, values, dtype=types[kind])
        except (TypeError, OverflowError, UnicodeError):
            pass  # Huge integers, or half a surrogate pair in a reply that was cut off.
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, bool | list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return str(value).encode(errors="replace").decode()


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end. A column whose types differ, other than as numbers do, becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for column in chain.from_iterable(frames):
        if column.null_count() < len(column):
            types.setdefault(column.name, set()).add(column.dtype)

    def alike(column: pl.Series) -> pl.Series:
        kinds = types.get(column.name, {pl.String()})
        if column.null_count() == len(column):
            return pl.repeat(None, len(column), eager=True).alias(column.name)
        if len(kinds) == 1 or all(kind.is_numeric() for kind in kinds):
            return column
        if column.dtype.is_nested():
            return as_column(column.name, column.to_list())
        return column.cast(pl.String)

    parts = [pl.DataFrame([alike(column) for column in frame]) for frame in frames if frame.width]
    if not parts:
        return pl.DataFrame()
    return pl.concat(parts, how="diagonal_relaxed").cast({pl.Null: pl.String})


def from_records(records: Iterable[Any], name: str) -> pl.DataFrame:
    """One row for each record, a column for each field that any has."""
    parts, count = [], 0
    for batch in batched(records, 20_000):
        for number, record in enumerate(batch, count + 1):
            if not isinstance(record, dict):
                raise NoTrialsError(
                    f"{name}: entry {number} is {quoted(record)}, not a record. Each trial "
                    'must be an object such as {"model": "a", "item": 1, "score": 0}.'
                )
        rows = [flatten(row, name) if dict in map(type, row.values()) else row for row in batch]
        keys = dict.fromkeys(chain.from_iterable(rows))
        count += len(rows)
        check_shape(name, count, len(keys))
        parts.append(pl.DataFrame([as_column(key, [row.get(key) for row in rows]) for key in keys]))
    frame = stack(parts)
    check_shape(name, columns=frame.width)
    return frame


def as_records(document: Any, name: str, study: Study) -> Iterable[Any]:
    """The trials in one document: a list of them, wrapped or not, or any layout of pandas."""
    if isinstance(document, list):
        if document and all(isinstance(row, list) for row in document):
            return _under_header(document[0], document[1:], name)
        return document
    if not isinstance(document, dict) or not document:
        raise NoTrialsError(f"{name} holds no trials. It needs one record for each trial.")
    values = list(document.values())
    if isinstance(document.get("columns"), list) and isinstance(document.get("data"), list):
        if all(isinstance(row, list) for row in document["data"]):
            return _under_header(document["columns"], document["data"], name)
        return list(document["data"])
    wanted = {header_key(column) for column in named_columns(study)}
    named = len(wanted & set(map(header_key, document)))
    lists = [key for key, value in document.items() if _is_records(value)]
    if lists and not (named >= 2 and _has(document, study.columns.item)):
        return _unwrapped(document, lists, wanted, name)
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise NoTrialsError(f"{name} has columns of different lengths. Make them equal.")
        return _under_header(list(document), list(zip(*values, strict=True)), name)
    if all(isinstance(value, dict) for value in values):
        if named or all(key.isdigit() for key in values[0]):
            index = dict.fromkeys(chain.from_iterable(values))
            return [{key: column.get(row) for key, column in document.items()} for row in index]
        return [{"key": key} | record for key, record in document.items()]
    return [document]


def _has(record: Record, names: Iterable[str]) -> bool:
    return set(map(header_key, names)) <= set(map(header_key, record))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _unwrapped(document: Record, lists: list[str], wanted: set[str], name: str) -> list[Record]:
    """The one list of trials, each with the fields that stand beside the list."""
    matches = {key: len(wanted & set(map(header_key, document[key][0]))) for key in lists}
    best = [key for key in lists if matches[key] == max(matches.values())]
    if len(best) > 1:
        raise NoTrialsError(
            f"{name} has several lists that could be the trials: {listing(best)}. "
            "Save one list, with a field that tells its parts apart."
        )
    shared = {key: value for key, value in document.items() if not isinstance(value, list)}
    return [shared | record for record in document[best[0]]]


def _under_header(header: Sequence[Any], rows: Sequence[Sequence[Any]], name: str) -> list[Record]:
    titles = list(map(str, header))
    if len(set(titles)) < len(titles):
        raise NoTrialsError(f"{name} has no header of distinct names. Give each column its own.")
    for number, row in enumerate(rows, 1):
        if len(row) != len(titles):
            raise NoTrialsError(
                f"{name}: the header has {len(titles)} names and row {number} has {len(row)} "
                "values. Complete the row, or delete it."
            )
    return [dict(zip(titles, row, strict=True)) for row in rows]
