"""Trials in JSON or JSON Lines, laid out as their author chose."""

import re
from collections.abc import Collection, Iterable, Mapping, Sequence
from itertools import chain
from typing import Any

from matchlift.data.errors import InputError, listing
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.table import Contents, NoTrialsError
from matchlift.data.study import Study
from matchlift.data.trials.columns import header_key, match_column, named_columns


def _read(file: File) -> Contents:
    if not file.json_head:
        raise InputError(f"{file.name} is empty. It needs one record for each trial.")
    if len(file.json_head) > 1:
        return Contents(from_records(file.records(), file.name))
    return Contents(from_records(_as_records(file.document, file.name, file.study), file.name))


def _as_records(document: Any, name: str, study: Study) -> Iterable[Any]:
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
    if any(match_column(list(document), name) for name in study.data.each or ()):
        return [document]
    wanted = {header_key(column) for column in named_columns(study)}
    named = len(wanted & set(map(header_key, document)))
    if all(isinstance(value, dict) for value in values) and (named or _is_numbered(values)):
        index = dict.fromkeys(chain.from_iterable(values))
        return [{key: column.get(row) for key, column in document.items()} for row in index]
    if not named and (keyed := _keyed(document)):
        return keyed
    # A field that the study reads as `usage.tokens` is part of one trial.
    inner = {column.partition(".")[0] for column in named_columns(study) if "." in column}
    parts = {k: v if _is_records(v) else _keyed(v) for k, v in document.items() if k not in inner}
    if any(parts.values()) and not (named >= 2 and _has(document, study.columns.item)):
        return _unwrapped(document, {k: part for k, part in parts.items() if part}, wanted, name)
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise NoTrialsError(f"{name} has columns of different lengths. Make them equal.")
        return _under_header(list(document), list(zip(*values, strict=True)), name)
    if all(isinstance(value, dict) for value in values):
        return [{"key": key} | record for key, record in document.items()]
    return [document]


def _has(record: Record, names: Iterable[str]) -> bool:
    return set(map(header_key, names)) <= set(map(header_key, record))


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _is_numbered(columns: list[Record]) -> bool:
    """Whether these are columns as pandas writes them, each a record from row numbers to values."""
    cells = chain.from_iterable(column.items() for column in columns)
    return all(key.isdigit() and not isinstance(cell, dict) for key, cell in cells)


def _are_ids(keys: Collection[str]) -> bool:
    """Ids differ in a number, or are very many. The names of fields are a few words."""
    return len({re.sub(r"\d+", "0", key) for key in keys}) <= len(keys) / 3 or len(keys) > 50


def _keyed(value: Any) -> list[Record]:
    """The rows of a mapping from each item to its result, or to a list of results; else none.

    The item is the field `key`, and a result that is a bare number or truth is the field `value`.
    Where each model or condition has such a mapping, its name is the field `group`.
    """
    if not isinstance(value, dict) or len(value) < 2:
        return []
    pairs = [(k, part) for k, v in value.items() for part in (v if isinstance(v, list) else [v])]
    if not all(isinstance(part, dict) for _, part in pairs):
        bare = all(part is None or isinstance(part, int | float) for _, part in pairs)
        return [{"key": k, "value": part} for k, part in pairs] if bare and _are_ids(value) else []
    if all(_are_ids(part) for _, part in pairs):
        return [{"group": key, **row} for key, part in pairs for row in _keyed(part)]
    # Entries with other fields are sections of one file, such as its settings and its totals.
    alike = _are_ids(value) or len({frozenset(part) for _, part in pairs}) == 1
    return [{"key": key} | part for key, part in pairs] if alike else []


def _unwrapped(
    document: Record, lists: Mapping[str, list[Record]], wanted: set[str], name: str
) -> list[Record]:
    """The one list of trials, each with the fields that stand beside the list."""
    matches = {key: len(wanted & set(map(header_key, part[0]))) for key, part in lists.items()}
    if not any(matches.values()) and any(isinstance(document[key], list) for key in lists):
        matches = {key: isinstance(document[key], list) for key in lists}
    best = [key for key in lists if matches[key] == max(matches.values())]
    if len(best) > 1:
        raise NoTrialsError(
            f"{name} has several lists that could be the trials: {listing(best)}. "
            "Save one list, with a field that tells its parts apart."
        )
    shared = {key: value for key, value in document.items() if key not in lists}
    shared = {key: value for key, value in shared.items() if not isinstance(value, list)}
    return [{**shared, **record} for record in lists[best[0]]]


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


READER = Reader(("json", "jsonl", "ndjson"), lambda file: file.is_json, _read)
