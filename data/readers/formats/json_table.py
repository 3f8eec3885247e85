"""Trials in JSON or JSON Lines, laid out as their author chose."""

from collections.abc import Iterable, Sequence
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


READER = Reader(("json", "jsonl", "ndjson"), lambda file: file.is_json, _read)
