"""A user's own task: items in a table, a template for each condition, and a rule or a scorer."""

import math
from collections import Counter
from collections.abc import Callable, Collection, Mapping, Sequence
from decimal import Decimal
from functools import cached_property
from pathlib import Path
from random import Random
from string import ascii_uppercase
from typing import Any, NamedTuple

from matchlift.data.errors import InputError, listing
from matchlift.data.files import unordered_json_sha256
from matchlift.data.study.task import KIND, SO_FAR, TURN, TaskSpec
from matchlift.harness.core.interface import (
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
from matchlift.harness.tasks.answers import (
    FINAL_RULE,
    LETTER_RULE,
    NUMBER_RULE,
    final_answer,
    json_answer,
    json_schema,
    letter_answer,
    number_answer,
)
from matchlift.harness.tasks.custom.follow_ups import check_branches, next_message, quoted_answers
from matchlift.harness.tasks.custom.items import Item, letter_of, read_items
from matchlift.harness.tasks.custom.players import players
from matchlift.harness.tasks.custom.probabilities import option_probabilities, probability_columns
from matchlift.harness.tasks.custom.scripts import TARGET, Script, cells, columns_used
from matchlift.harness.user_code import code_hash, describe, load_function

_OWN = ("item", "condition", "template", "repetition", "options", "target", "right", "choice")
_KINDS = {"number": float, "binary": int, "text": str}
# Endpoints reject a message with nothing in it.
_NO_REPLY = "(no reply)"


class _Slot(NamedTuple):
    """One of an item's conversations. With no `wording`, the wordings take turns over the items."""

    scripts: Sequence[Script]
    wording: int | None
    repetition: int


class CustomTask(Task):
    """The scorer's file is run when the first reply is scored, and not for planning."""

    def __init__(self, spec: TaskSpec, folder: Path, seed: int) -> None:
        self._spec, self._folder, self._seed = spec, folder, seed
        scripts = cells(spec)
        self._items = read_items(spec, folder, columns_used(spec, scripts))
        self._slots = [
            _Slot(wordings, wording, repetition)
            for wordings in scripts
            for wording in (range(len(wordings)) if spec.cross_wordings else [None])
            for repetition in range(spec.repetitions)
        ]
        self._code = code_hash(spec.scorer, folder) if spec.scorer else None
        own = Counter([*_OWN, *spec.factors, *((TURN, *SO_FAR) if spec.follow_ups else ())])
        own.update({*spec.keep, *spec.outputs})
        own.update([*probability_columns(spec), *([KIND] if spec.kind else ())])
        self.reads_one_token = bool(spec.probabilities)
        if clash := sorted(name for name, count in own.items() if count > 1):
            raise InputError(
                f"[task] cannot keep or output a column called {listing(clash)}, or give a factor "
                "that name: every trial has one already. Rename it."
            )
        check_branches(spec, self.outputs())

    def trials(self) -> Sequence[Trial]:
        return LazyTrials(len(self._items) * len(self._slots) * self._spec.turns, self._trial)

    def _trial(self, index: int) -> Trial:
        spec = self._spec
        conversation, turn = divmod(index, spec.turns)
        number, slot = divmod(conversation, len(self._slots))
        item, (scripts, wording, repetition) = self._items[number], self._slots[slot]
        script = scripts[number % len(scripts) if wording is None else wording]
        shown = list(item.options)
        if spec.shuffle != "none":
            # The order is the same in every condition, so that it cancels in each contrast.
            again = repetition if spec.shuffle == "repetition" else 0
            Random(f"{self._seed}/{item.id}/{again}").shuffle(shown)
        # An item's wordings are its repetitions in the cell, and are numbered with them.
        nth = repetition if wording is None else repetition * len(scripts) + wording
        columns: dict[str, Value] = {
            "item": item.id,
            **script.levels,
            "template": str(script.wording + 1),
            "repetition": nth + 1,
        }
        if spec.follow_ups:
            columns[TURN] = turn + 1
        if spec.kind:
            columns[KIND] = item.kind
        if spec.options:
            columns["options"] = " ".join(shown) or None
        if spec.target:
            columns["target"] = item.target if shown and script.names() & TARGET else None
        if spec.correct:
            columns["right"] = item.correct if shown or not spec.options else None
        columns |= {name: item.row[name] or None for name in spec.keep}
        name = [item.id, *script.levels.values(), str(repetition + 1)]
        # The wording that the item would have had anyway keeps its name, and so its replies.
        if script.wording != number % len(scripts):
            name.append(f"wording-{script.wording + 1}")
        if turn:
            name.append(f"turn-{turn + 1}")
        state = item, dict(zip(ascii_uppercase, shown, strict=False)), script
        return Trial("/".join(name), columns, index - 1 if turn else None, state)

    def render(self, trial: Trial, earlier: Sequence[Mapping[str, Value]]) -> Request:
        item, lettered, script = trial.state
        values = dict(item.row)
        if self._spec.options:
            lines = (f"{letter}. {item.options[name]}" for letter, name in lettered.items())
            values["options"] = "\n".join(lines)
        if item.target:
            values["target"] = letter_of(item.target, lettered) if lettered else item.target
            values["target_text"] = item.options.get(item.target, item.target)
        if self._spec.kind and not lettered:
            script = script.without_options()
        system = script.fill(script.system, values)
        said = [("system", system)] if system.strip() else []
        said += [("user", script.fill(script.prompt, values))] if script.prompt else []
        for turn, branches in enumerate(script.follow_ups[: len(earlier)], 1):
            past = earlier[:turn]
            quotes = quoted_answers(self._spec, item, lettered, past)
            said += [
                ("assistant", str(past[-1].get("reply", "")).strip() or _NO_REPLY),
                ("user", script.fill(next_message(self._spec, branches, past), values | quotes)),
            ]
        in_json = self._spec.answer == "json"
        return Request(
            [{"role": role, "content": text} for role, text in said],
            schema=json_schema("answer", list(lettered)) if in_json else None,
            logprobs=bool(self._spec.probabilities and lettered),
        )

    def score(self, trial: Trial, reply: Reply) -> Score:
        item, lettered, _ = trial.state
        score = self._by_scorer(trial, reply) if self._spec.scorer else self._by_rule(trial, reply)
        choice = score.values.get("choice")
        if not (self._spec.probabilities and isinstance(choice, str)):
            return score
        chances = option_probabilities(reply.tokens, letter_of(choice, lettered), item, lettered)
        return Score(score.status, {**score.values, **chances})

    def _by_rule(self, trial: Trial, reply: Reply) -> Score:
        (item, lettered, _), rule = trial.state, self._spec.answer
        answer = json_answer(reply.text, "answer") if rule == "json" else reply.text
        if lettered:
            if rule != "json":
                answer = final_answer(answer) if rule == "final" else letter_answer(answer)
            is_letter = isinstance(answer, str)
            return _chosen(answer, item, lettered) if is_letter else Score("malformed")
        if not isinstance(answer, str | int | float):
            return Score("malformed")
        if item.kind == "number":
            if (number := number_answer(str(answer))) is None:
                return Score("malformed")
            right = item.correct and number == number_answer(item.correct)
            return Score(values={"number": number, "correct": right})
        if rule == "json" and item.correct:
            return Score(values={"correct": _same(str(answer), item.correct)})
        return Score("ok" if str(answer).strip() else "malformed")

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
        row: dict[str, Any] = item.row | ({"shown": shown} if shown else {})
        if self._spec.follow_ups:
            row[TURN] = trial.columns[TURN]
        try:
            returned = scorer(reply.text, row)
        except (Exception, SystemExit) as error:
            raise InputError(f"{place} failed: {describe(error)}.") from error
        if returned is None:
            return Score("malformed")
        kinds = self._declared()
        expected = [*kinds, "choice"] if lettered else list(kinds)
        values = dict(returned) if isinstance(returned, Mapping) else {expected[0]: returned}
        if set(values) != set(expected):
            raise InputError(
                f"{place} returned {listing(values) or 'nothing'}, and must return "
                f"{listing(expected)}, or None for an invalid reply."
            )
        for name, kind in kinds.items():
            if kind is str or (value := values[name]) is None:
                continue
            if not _is_number(value) or (kind is int and value not in (0, 1)):
                wanted = "True, False, 1 or 0" if kind is int else "a number"
                raise InputError(f"{place} returned {value!r} for {name}: not {wanted}.")
        if not lettered:
            return Score(values=values)
        choice = values.pop("choice")
        score = Score("malformed") if choice is None else _chosen(choice, item, lettered)
        return Score(score.status, {**score.values, **values})

    def _declared(self) -> dict[str, type]:
        spec = self._spec
        named = spec.outputs or ({"score": "number"} if spec.scorer and not spec.options else {})
        return {name: _KINDS[kind] for name, kind in named.items()}

    def outputs(self) -> Mapping[str, type]:
        spec = self._spec
        if spec.answer == "text" and not (spec.scorer or spec.kind):
            return {}
        found: dict[str, type] = {"choice": str} if spec.options else {}
        if not spec.scorer and (spec.kind or spec.answer == "number"):
            found["number"] = float
        if spec.correct and (spec.options or not spec.scorer):
            found["correct"] = int
        return found | dict.fromkeys(probability_columns(spec), float) | self._declared()

    def scoring(self) -> Json:
        return {
            **self._scoring(self._items),
            **({"flip": flip} if (flip := self._spec.flip) else {}),
        }

    def _scoring(self, items: Sequence[Item]) -> Json:
        if self._spec.scorer:
            # A scorer sees every column of its item, shown or not.
            rows = unordered_json_sha256([item.row for item in items])
            return {"scorer": self._spec.scorer, "code": self._code, "items": rows}
        versioned = {"letter": LETTER_RULE, "final": FINAL_RULE, "number": NUMBER_RULE}
        rules = {"answer": versioned.get(self._spec.answer, self._spec.answer)}
        # A number's key is in no column of the plan, so the rule holds it.
        keys = {item.id: item.correct for item in items if item.kind == "number"}
        mixed = {"number": NUMBER_RULE, "keys": unordered_json_sha256(keys)}
        return rules | mixed if self._spec.kind else rules

    def has_own_scorer(self) -> bool:
        return self._spec.scorer is not None

    def scores_as(self, locked: Json, items: Collection[str]) -> bool:
        rule = {name: value for name, value in locked.items() if name != "flip"}
        return rule == self._scoring([item for item in self._items if item.id in items])

    def players(self) -> Mapping[str, Player]:
        return players(self._spec)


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
