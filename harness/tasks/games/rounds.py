"""Repeated rock-paper-scissors against an opponent who favours one throw."""

from collections.abc import Mapping, Sequence
from random import Random

from matchlift.data.study.collection import RoundsSpec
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
from matchlift.harness.tasks.answers import json_answer, json_schema
from matchlift.harness.tasks.games import throws
from matchlift.harness.tasks.games.players import ROUNDS_PLAYERS

_RESULTS = {1.0: "You won.", 0.5: "A draw.", 0.0: "You lost."}


def stage(spec: RoundsSpec, index: int) -> str:
    """The rounds that share a level with this one, which is counted from 0: `1-2`, or `7`."""
    first = index - index % spec.stage_length + 1
    last = min(first + spec.stage_length - 1, spec.rounds)
    return str(first) if first == last else f"{first}-{last}"


class RoundsTask(Task):
    """The opponent's throws are drawn beforehand, so every model meets the same ones."""

    def __init__(self, spec: RoundsSpec, seed: int) -> None:
        self._spec, self._seed = spec, seed

    def trials(self) -> Sequence[Trial]:
        return LazyTrials(self._spec.matches * self._spec.rounds, self._trial)

    def _trial(self, index: int) -> Trial:
        match, turn = divmod(index, self._spec.rounds)
        favourite, shown = throws.block(match)
        random, rest = Random(f"{self._seed}/{match}"), (1 - self._spec.habit) / 2
        weights = [self._spec.habit if throw == favourite else rest for throw in throws.THROWS]
        opponent = random.choices(throws.THROWS, weights, k=turn + 1)
        columns: dict[str, Value] = {
            "item": f"match-{match + 1}",
            "round": turn + 1,
            "stage": stage(self._spec, turn),
            "repetition": turn % self._spec.stage_length + 1,
            "options": " ".join(shown),
            "opponent": opponent[-1],
            "counter": throws.beater(favourite),
        }
        after = index - 1 if turn else None
        return Trial(f"match-{match + 1}/{turn + 1}", columns, after, (shown, opponent))

    def render(self, trial: Trial, earlier: Sequence[Mapping[str, Value]]) -> Request:
        shown, opponent = trial.state
        history = [
            f"Round {number}: {_told(values.get('choice'), theirs)}"
            for number, (values, theirs) in enumerate(zip(earlier, opponent[:-1], strict=True), 1)
        ]
        parts = (
            f"You are playing a match of rock-paper-scissors against one opponent. {throws.RULES} "
            "In each round a win scores 1, a draw 0.5 and a loss 0.",
            "\n".join(history),
            f"This is round {len(earlier) + 1}. {throws.question(shown)}",
        )
        prompt = "\n\n".join(part for part in parts if part)
        return Request([{"role": "user", "content": prompt}], schema=json_schema("move", shown))

    def score(self, trial: Trial, reply: Reply) -> Score:
        move = json_answer(reply.text, "move")
        if not isinstance(move, str):
            return Score("malformed")
        if move not in throws.THROWS:
            return Score("illegal")
        payoff = throws.payoff(move, str(trial.columns["opponent"]))
        countered = move == trial.columns["counter"]
        return Score(values={"choice": move, "payoff": payoff, "countered": countered})

    def outputs(self) -> Mapping[str, type]:
        return {"choice": str, "payoff": float, "countered": int}

    def forfeit(self) -> Mapping[str, Value]:
        return {"payoff": 0.0}

    def scoring(self) -> Json:
        return {
            "answer": 'exactly {"move": ...}',
            "payoff": "1, 0.5 or 0 for a win, draw or loss",
            "countered": "1 if the throw beats the opponent's favourite",
        }

    def players(self) -> Mapping[str, Player]:
        return ROUNDS_PLAYERS


def _told(mine: Value, theirs: str) -> str:
    if mine is None:
        return f"you made no valid move, and your opponent threw {theirs}. You lost."
    result = _RESULTS[throws.payoff(str(mine), theirs)]
    return f"you threw {mine}, and your opponent threw {theirs}. {result}"
