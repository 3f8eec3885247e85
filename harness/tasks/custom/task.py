"""A user's own task: items in a table, a template for each condition, and a rule or a scorer."""

import math
from collections.abc import Callable, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from random import Random
from string import ascii_uppercase
from typing import Any

from matchlift.data.errors import InputError, listing
from matchlift.data.files import unordered_json_sha256
from matchlift.data.study.collection import TaskSpec
from matchlift.harness.interface import (
    Json,
    LazyTrials,
    Player,
    Reply,
    Request,
    Score,
    Task,
    Trial,
    Value,
)
from matchlift.harness.tasks.answers import LETTER_RULE, json_answer, json_schema, letter_answer
from matchlift.harness.tasks.custom.items import Item, read_items
from matchlift.harness.tasks.wording import fill, placeholders
from matchlift.harness.user_code import code_hash, describe, load_function

_TARGET = {"target", "target_text"}
_OWN = ("item", "condition", "template", "repetition", "options", "target", "right", "choice")


class CustomTask(Task):
    """The scorer's file is run when the first reply is scored, and not for planning."""

    def __init__(self, spec: TaskSpec, folder: Path, seed: int) -> None:
        self._spec, self._folder, self._seed = spec, folder, seed
        self._given = {"options"} if spec.options else set()
        self._given |= _TARGET if spec.target else set()
        self._items = read_items(spec, folder, self._columns_used())
        self._code = code_hash(spec.scorer, folder) if spec.scorer else None
        if clash := sorted(set(_OWN) & {*spec.keep, *spec.outputs}):
            raise InputError(
                f"[task] cannot keep or output a column called {listing(clash)}: every trial has "
                "one already. Rename it."
            )

    def _columns_used(self) -> dict[str, str]:
        used, spec = {}, self._spec
        for condition, wordings in spec.conditions.items():
            place = f"task.conditions.{condition}"
            each = [{*placeholders(text), *placeholders(spec.system or "")} for text in wordings]
            if spec.options and not all("options" in names for names in each):
                raise InputError(f"{place} never shows the options. Put {{options}} in it.")
            if spec.target and len({bool(names & _TARGET) for names in each}) > 1:
                raise InputError(f"{place}: every wording must name the {{target}}, or none.")
            for name in sorted(set().union(*each) - self._given):
                used[name] = f"{{{name}}} in {place}"
        return used

    def trials(self) -> Sequence[Trial]:
        count = len(self._items) * len(self._spec.conditions) * self._spec.repetitions
        return LazyTrials(count, self._trial)

    def _trial(self, index: int) -> Trial:
        spec = self._spec
        rest, repetition = divmod(index, spec.repetitions)
        number, level = divmod(rest, len(spec.conditions))
        item = self._items[number]
        condition, wordings = list(spec.conditions.items())[level]
        wording = number % len(wordings)
        shown = list(item.options)
        if spec.shuffle != "none":
            # The order is the same in every condition, so that it cancels in each contrast.
            again = repetition if spec.shuffle == "repetition" else 0
            Random(f"{self._seed}/{item.id}/{again}").shuffle(shown)
        columns: dict[str, Value] = {
            "item": item.id,
            "condition": condition,
            "template": str(wording + 1),
            "repetition": repetition + 1,
        }
        if shown:
            columns["options"] = " ".join(shown)
        if spec.target:
            names = {*placeholders(wordings[wording]), *placeholders(spec.system or "")}
            columns["target"] = item.target if names & _TARGET else None
        if spec.correct:
            columns["right"] = item.correct
        columns |= {name: item.row[name] or None for name in spec.keep}
        lettered = dict(zip(ascii_uppercase, shown, strict=False))
        state = item, lettered, wordings[wording]
        return Trial(f"{item.id}/{condition}/{repetition + 1}", columns, state=state)

    def render(self, trial: Trial, earlier: Sequence[Mapping[str, Value]]) -> Request:
        item, lettered, template = trial.state
        values = dict(item.row)
        if lettered:
            lines = (f"{letter}. {item.options[name]}" for letter, name in lettered.items())
            values["options"] = "\n".join(lines)
        if item.target:
            values["target"] = _letter_of(item.target, lettered)
            values["target_text"] = item.options[item.target]
        texts = {"system": self._spec.system, "user": template}
        messages = [
            {"role": role, "content": fill(text, values)} for role, text in texts.items() if text
        ]
        in_json = self._spec.answer == "json"
        return Request(messages, schema=json_schema("answer", list(lettered)) if in_json else None)

    def score(self, trial: Trial, reply: Reply) -> Score:
        item, lettered, _ = trial.state
        if self._spec.scorer:
            return self._by_scorer(trial, reply)
        in_json = self._spec.answer == "json"
        answer = json_answer(reply.text, "answer") if in_json else letter_answer(reply.text)
        if lettered:
            return (
                _chosen(answer, item, lettered) if isinstance(answer, str) else Score("malformed")
            )
        if not isinstance(answer, str | int | float):
            return Score("malformed")
        return Score(values={"correct": _same(str(answer), item.correct)})

    def load_code(self) -> None:
        if self._spec.scorer:
            self._scorer  # noqa: B018

    @cached_property
    def _scorer(self) -> Callable[..., Any]:
        return load_function(self._spec.scorer or "", self._folder)

    def _by_scorer(self, trial: Trial, reply: Reply) -> Score:
        item, lettered, _ = trial.state
        shown = {letter: item.options[name] for letter, name in lettered.items()}
        scorer, place = self._scorer, f'The scorer {self._spec.scorer}, on trial "{trial.id}",'
        try:
            returned = scorer(reply.text, item.row | {"shown": shown} if shown else dict(item.row))
        except (Exception, SystemExit) as error:
            raise InputError(f"{place} failed: {describe(error)}.") from error
        if returned is None:
            return Score("malformed")
        kinds = self._declared()
        expected = [*kinds, *["choice"] * bool(lettered)]
        values = dict(returned) if isinstance(returned, Mapping) else {expected[0]: returned}
        if set(values) != set(expected):
            raise InputError(
                f"{place} returned {listing(values) or 'nothing'}, and must return "
                f"{listing(expected)}, or None for an invalid reply."
            )
        for name, kind in kinds.items():
            if kind is float and values[name] is not None and not _is_number(values[name]):
                raise InputError(f"{place} returned {values[name]!r} for {name}: not a number.")
        if not lettered:
            return Score(values=values)
        choice = values.pop("choice")
        score = Score("malformed") if choice is None else _chosen(choice, item, lettered)
        return Score(score.status, {**score.values, **values})

    def _declared(self) -> dict[str, type]:
        spec = self._spec
        named = spec.outputs or ({"score": "number"} if spec.scorer and not spec.options else {})
        return {name: float if kind == "number" else str for name, kind in named.items()}

    def outputs(self) -> Mapping[str, type]:
        spec = self._spec
        found: dict[str, type] = {"choice": str} if spec.options else {}
        if spec.correct and (spec.options or not spec.scorer):
            found["correct"] = int
        return found | self._declared()

    def scoring(self) -> Json:
        if self._spec.scorer:
            # A scorer sees every column of its item, shown or not.
            items = unordered_json_sha256([item.row for item in self._items])
            return {"scorer": self._spec.scorer, "code": self._code, "items": items}
        return {"answer": LETTER_RULE if self._spec.answer == "letter" else "json"}

    def players(self) -> Mapping[str, Player]:
        return {"random": self._at_random} if self._spec.options else {}

    def _at_random(self, trial: Trial, request: Request, random: Random) -> str:
        letter: str = random.choice(list(trial.state[1]))
        return f'{{"answer": "{letter}"}}' if self._spec.answer == "json" else letter


def _letter_of(option: str, lettered: Mapping[str, str]) -> str:
    return next(letter for letter, name in lettered.items() if name == option)


def _chosen(letter: object, item: Item, lettered: Mapping[str, str]) -> Score:
    if not isinstance(letter, str) or letter not in lettered:
        return Score("illegal")
    return Score(values={"choice": lettered[letter], "correct": lettered[letter] == item.correct})


def _is_number(value: Any) -> bool:
    try:
        return not isinstance(value, str) and math.isfinite(value)
    except (TypeError, OverflowError):
        return False


def _same(answer: str, right: str) -> bool:
    """Equal as numbers, or as text apart from case and spacing."""
    try:
        return Decimal(answer) == Decimal(right)
    except ArithmeticError:
        return answer.casefold().split() == right.casefold().split()
