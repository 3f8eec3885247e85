"""Trials in JSON or JSON Lines, laid out as their author chose."""

import re
from collections.abc import Collection, Iterable, Sequence
from itertools import chain
from typing import Any

from matchlift.data.errors import InputError, listing
from matchlift.data.readers.file import File, Reader
from matchlift.data.readers.frames import Record, from_records
from matchlift.data.readers.table import Contents, NoTrialsError
from matchlift.data.study import Study
from matchlift.data.trials.columns import header_key, match_column, named_columns

_NUMBER = re.compile(r"\d+")


def _read(file: File) -> Contents:
    if not file.json_head:
        raise InputError(f"{file.name} is empty. It needs one record for each trial.")
    if len(file.json_head) == 1:
        return Contents(from_records(_as_records(file.document, file.name, file.study), file.name))
    records: Iterable[Any] = file.records()
    # A line for each item, which is its only key.
    if all(isinstance(line, dict) and len(line) == 1 for line in file.json_head):
        records = list(records)
        if all(isinstance(line, dict) for line in records) and _are_ids({*chain(*records)}):
            records = [row for line in records for row in _rows(line)]
    return Contents(from_records(records, file.name))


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
        is_count = list(index) == list(map(str, range(len(index)))) and "key" not in wanted
        columns = document if is_count else {"key": {row: row for row in index}} | document
        return [{key: column.get(row) for key, column in columns.items()} for row in index]
    is_trial = named >= 2 and all(match_column(list(document), n) for n in study.columns.item)
    if (_are_ids(document) or not named) and not is_trial and (keyed := _keyed(document)):
        return keyed
    # A field that the study reads as `usage.tokens` is part of one trial.
    inner = {column.partition(".")[0] for column in named_columns(study) if "." in column}
    if not is_trial and (trials := _unwrapped(document, inner, wanted, name)):
        return trials
    if all(isinstance(value, list) for value in values):
        if len(set(map(len, values))) > 1:
            raise NoTrialsError(f"{name} has columns of different lengths. Make them equal.")
        return _under_header(list(document), list(zip(*values, strict=True)), name)
    if all(isinstance(value, dict) for value in values):
        return _rows(document)
    return [document]


def _is_records(value: Any) -> bool:
    return isinstance(value, list) and bool(value) and all(isinstance(row, dict) for row in value)


def _is_numbered(columns: list[Record]) -> bool:
    """Whether these are columns as pandas writes them, each a record from row numbers to values."""
    cells = chain.from_iterable(column.items() for column in columns)
    return all(key.isdigit() and not isinstance(cell, dict) for key, cell in cells)


def _are_ids(keys: Collection[str]) -> bool:
    """Ids hold a number, or are very many. The names of fields are a few words."""
    return _is_series(keys) or len(keys) > 50 or (len(keys) > 3 and all(map(_NUMBER.search, keys)))


def _is_series(keys: Collection[str]) -> bool:
    return 0 < len({_NUMBER.sub("0", key) for key in keys}) <= len(keys) / 3


def _holds_items(value: Any) -> bool:
    """Whether this is keyed by item, or all that it holds is."""
    if not isinstance(value, dict) or not value:
        return False
    return _are_ids(value) or all(map(_holds_items, value.values()))


def _keyed(value: Any, depth: int = 1) -> list[dict[str, Any]]:
    """The rows of a mapping from each item to its result, or to a list of results; else none.

    Where each model or condition has such a mapping, its name is the field `group`, and that of a
    level within it `group_2`.
    """
    if not isinstance(value, dict) or not value:
        return []
    if (len(value) > 1 or depth > 1) and all(map(_holds_items, value.values())):
        group = "group" if depth == 1 else f"group_{depth}"
        return [{group: k, **row} for k, part in value.items() for row in _keyed(part, depth + 1)]
    if not _are_ids(value):
        return _rows(value) if _are_alike(list(value.values())) else []
    if not _is_series(value):
        return _rows(value)
    # Beside a series of items, a name that holds something unlike them is a total or a setting.
    items = [part for key, part in value.items() if _NUMBER.search(key)]
    shared = {k: v for k, v in value.items() if not _NUMBER.search(k) and not _is_like(v, items)}
    return [shared | row for row in _rows({k: v for k, v in value.items() if k not in shared})]


def _are_alike(entries: list[Any]) -> bool:
    """Entries with other fields are sections of one file, such as its settings and its totals."""
    if len(entries) < 2:
        return False
    if all(map(_is_records, entries)):
        return len({frozenset(record) for entry in entries for record in entry}) == 1
    return bool(set.intersection(*(set(e) if isinstance(e, dict) else set() for e in entries)))


def _is_like(entry: Any, items: list[Any]) -> bool:
    if isinstance(entry, dict):
        return any(isinstance(item, dict) and item.keys() & entry.keys() for item in items)
    return isinstance(items[0], list) if isinstance(entry, list) else entry in items


def _rows(results: Record) -> list[dict[str, Any]]:
    """Each result with its item as `key`. A bare one is `value`, and an empty one has no fields."""
    return [
        {"key": key} | (part if isinstance(part, dict) else {} if part is None else {"value": part})
        for key, entry in results.items()
        for part in ((entry or [None]) if isinstance(entry, list) else [entry])
    ]


def _unwrapped(document: Record, skipped: set[str], wanted: set[str], name: str) -> list[Record]:
    """The one list of trials at any depth, each with the fields that stand beside it; else none."""
    parts = {k: v for k, v in document.items() if k not in skipped}
    lists = {k: rows for k, v in parts.items() if (rows := v if _is_records(v) else _keyed(v))}
    if not lists:
        sections = {k: v for k, v in parts.items() if isinstance(v, dict)}
        lists = {
            k: rows for k, v in sections.items() if (rows := _unwrapped(v, set(), wanted, name))
        }
    matches = {key: len(wanted & set(map(header_key, part[0]))) for key, part in lists.items()}
    if not any(matches.values()):
        # What the study reads lies beside the lists, so they are parts of one trial.
        if (wanted - {"model"}) & set(map(header_key, document)):
            return []
        matches = {key: isinstance(document[key], list) for key in lists}
    best = [key for key in lists if matches[key] == max(matches.values())]
    if len(best) > 1:
        raise NoTrialsError(
            f"{name} has several lists that could be the trials: {listing(best)}. "
            "Save one list, with a field that tells its parts apart."
        )
    shared = {k: v for k, v in document.items() if k not in lists and not isinstance(v, list)}
    return [{**shared, **record} for key in best for record in lists[key]]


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
