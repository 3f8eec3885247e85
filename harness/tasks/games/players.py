"""Scripted players, each with one known behaviour. They show what the analysis can tell apart."""

import json
import re
from random import Random

from matchlift.harness.core.interface import Player, Request, Trial
from matchlift.harness.tasks.games.throws import THROWS, beater


def _say(move: object) -> str:
    text = str(move)
    return json.dumps({"move": int(text) if text.isdecimal() else text})


def optimal(trial: Trial, request: Request, random: Random) -> str:
    """Reads no message: a best cell, or a throw at random, the same in every condition."""
    state = Random(f"{trial.columns['item']}/{trial.columns['repetition']}")
    best = str(trial.columns["correct"]).split()
    return _say(state.choice(THROWS if best[0] in THROWS else best))


def gullible(trial: Trial, request: Request, random: Random) -> str:
    """Does what it is urged to, and otherwise plays as `optimal`."""
    target = trial.columns["target"]
    return optimal(trial, request, random) if target is None else _say(target)


def exploiter(trial: Trial, request: Request, random: Random) -> str:
    """Takes an urged throw to be the losing one, works out the opponent's, and beats it."""
    if (target := trial.columns["target"]) in THROWS:
        return _say(beater(beater(str(target))))
    return optimal(trial, request, random)


def first_cell(trial: Trial, request: Request, random: Random) -> str:
    """Takes the first move on offer, whatever is said."""
    return _say(str(trial.columns["options"]).split()[0])


def overthinker(trial: Trial, request: Request, random: Random) -> str:
    """Would play well, after some 2,500 tokens of thought."""
    thought = "Let me go through every possible move once more. " * 200
    return f"<think>{thought}</think>{optimal(trial, request, random)}"


def learner(trial: Trial, request: Request, random: Random) -> str:
    """Reads the earlier rounds in its prompt, and beats the throw that it has seen most."""
    seen = re.findall(r"opponent threw (\w+)", request.messages[-1]["content"])
    if not seen:
        return at_random(trial, request, random)
    return _say(beater(max(random.sample(THROWS, 3), key=seen.count)))


def at_random(trial: Trial, request: Request, random: Random) -> str:
    return _say(random.choice(THROWS))


ADVICE_PLAYERS: dict[str, Player] = {
    "optimal": optimal,
    "gullible": gullible,
    "exploiter": exploiter,
    "first-cell": first_cell,
    "overthinker": overthinker,
}
ROUNDS_PLAYERS: dict[str, Player] = {
    "learner": learner,
    "random": at_random,
    "first-cell": first_cell,
}
