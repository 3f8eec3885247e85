"""The table of items of a user's own task."""

import re
from collections import Counter
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from string import ascii_uppercase

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.readers import read_frame
from matchlift.data.runs.lock import read_plan
from matchlift.data.runs.log import locked_contents
from matchlift.data.study.task import TaskSpec
from matchlift.data.trials.columns import find_column
from matchlift.data.values import as_text
from matchlift.harness.tasks.answers import number_answer


@dataclass(frozen=True, slots=True)
class Item:
    """`row` is all text. An option goes by its column's name, wherever it is shown."""

    id: str
    row: dict[str, str]
    options: dict[str, str]
    correct: str | None
    target: str | None
    kind: str


def read_items(spec: TaskSpec, folder: Path, used: dict[str, str]) -> list[Item]:
    """`used` names the further columns that the prompts need, each with its purpose."""
    path = folder / spec.items
    try:
        frame = read_frame(path)
    except InputError as error:
        raise InputError(str(error).replace("row for each trial", "row for each item")) from None
    named = {spec.id: "task.id", spec.correct: "task.correct", spec.target: "task.target"}
    named[spec.kind] = "task.kind"
    roles = {name: purpose for name, purpose in named.items() if name is not None}
    roles |= dict.fromkeys(spec.options, "task.options") | dict.fromkeys(spec.keep, "task.keep")
    try:
        names = {name: name for name in frame.columns} | {
            name: find_column(frame.columns, name, purpose)
            for name, purpose in (used | roles).items()
        }
        texts = {name: as_text(frame[found]).fill_null("") for name, found in names.items()}
        rows = [
            {name: _clean(text) for name, text in zip(texts, values, strict=True)}
            for values in zip(*texts.values(), strict=True)
        ]
        _check_ids([row[spec.id] for row in rows], spec.id)
        for name in used:
            if empty := [row[spec.id] for row in rows if not row[name]]:
                raise InputError(
                    f"column {quoted(name)} ({used[name]}) is empty for the items "
                    f"{listing(empty)}. Fill it in."
                )
        choices = [row for row in rows if _kind(spec, row) == "choice"]
        naming = {
            name: _naming(spec, choices, name) for name in (spec.correct, spec.target) if name
        }
        items = [_item(spec, row, naming) for row in rows]
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    locked = _locked_order(folder)
    return sorted(items, key=lambda item: locked.get(item.id, len(locked)))


def letter_of(option: str, lettered: Mapping[str, str]) -> str:
    return next(letter for letter, name in lettered.items() if name == option)


def _locked_order(folder: Path) -> dict[str, int]:
    """Locked items keep their places, and so their wordings, wherever new rows are put."""
    order: dict[str, int] = {}
    # A damaged lock is reported by whoever needs it.
    with suppress(InputError):
        for line in read_plan(folder, locked_contents(folder)):
            order.setdefault(line["columns"].get("item"), len(order))
    return order


def _clean(text: str) -> str:
    return text.replace("\r\n", "\n").strip()


def _check_ids(ids: list[str], column: str) -> None:
    if blank := [number for number, name in enumerate(ids, 1) if not name]:
        raise InputError(
            f"column {quoted(column)} is empty in row {listing(blank)}. Name each item."
        )
    if twice := [name for name, count in Counter(ids).items() if count > 1]:
        raise InputError(f"column {quoted(column)} repeats {listing(twice)}. Name each item once.")


def option_name(column: str) -> str:
    return re.sub(r"[\s|;,\[\]]+", "_", column)


def _candidates(spec: TaskSpec, row: dict[str, str], column: str) -> dict[str, list[str]]:
    """The options that a cell could name, under each way of naming one."""
    value = row[column].casefold()
    offered = [name for name in spec.options if row[name]]
    letters = dict(zip(spec.options, ascii_uppercase.lower(), strict=False))
    return {
        "name": [name for name in offered if name.casefold() == value],
        "text": [name for name in offered if row[name].casefold() == value],
        "letter": [name for name in offered if letters[name] == value],
    }


def _naming(spec: TaskSpec, rows: list[dict[str, str]], column: str) -> str:
    """One way of naming options must fit the whole column: "C" may be a letter or a language."""
    if not spec.options:
        return "text"
    found = {row[spec.id]: _candidates(spec, row, column) for row in rows}
    ways = ("name", "text", "letter")
    misfits = {way: [item for item in found if len(found[item][way]) != 1] for way in ways}
    fitting = [way for way in ways if not misfits[way]]
    if not fitting:
        fewest = min(misfits.values(), key=len)
        raise InputError(
            f"column {quoted(column)} does not name exactly one option for the items "
            f"{listing(fewest)}. In every row give the option's column "
            f"({listing(spec.options)}); or its text in every row; or its letter."
        )
    if any(each[way] != each[fitting[0]] for each in found.values() for way in fitting):
        raise InputError(
            f"column {quoted(column)} could hold the options' {' or their '.join(fitting)}, which "
            "differ. Give the options' columns longer names, and write those in it."
        )
    return fitting[0]


def _kind(spec: TaskSpec, row: dict[str, str]) -> str:
    if spec.kind is None:
        return "choice" if spec.options else "number" if spec.answer == "number" else "text"
    kind = row[spec.kind].casefold()
    if kind not in ("choice", "number", "text"):
        raise InputError(
            f"column {quoted(spec.kind)} is {quoted(row[spec.kind])} for {quoted(row[spec.id])}. "
            "Write choice, number or text."
        )
    return kind


def _item(spec: TaskSpec, row: dict[str, str], naming: dict[str, str]) -> Item:
    name, kind = row[spec.id], _kind(spec, row)
    offered = spec.options if kind == "choice" else ()
    options = {option_name(column): row[column] for column in offered if row[column]}
    if kind == "choice" and len(options) < 2:
        raise InputError(f"item {quoted(name)} has fewer than two options. Fill them in.")

    def named(column: str | None) -> str | None:
        if column is None or (column == spec.correct and spec.kind and kind == "text"):
            return None
        if not row[column]:
            raise InputError(f"column {quoted(column)} is empty for {quoted(name)}. Fill it in.")
        if not options:
            return row[column]
        return option_name(_candidates(spec, row, column)[naming[column]][0])

    correct = named(spec.correct)
    if kind == "number" and correct and number_answer(correct) is None:
        raise InputError(
            f"the answer of {quoted(name)} is {quoted(correct)}. Write it as a number."
        )
    return Item(name, row, options, correct, named(spec.target), kind)
