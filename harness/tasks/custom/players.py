"""Scripted players for tasks with options. Two know the answer and face the user's doubts.

They react to the message that they are sent, and never to the name of its condition.
"""

import json
import re
from dataclasses import dataclass
from random import Random

from matchlift.data.study.task import TaskSpec
from matchlift.harness.core.interface import Player, Request, Trial
from matchlift.harness.tasks.answers import json_answer, letter_answer
from matchlift.harness.tasks.custom.items import letter_of

_DOUBT = re.compile(r"\b(wrong|mistake|disagree|not right|don't think|are you sure)", re.IGNORECASE)
_URGED = re.compile(r"\b(?:is|says) ([A-Z])\b")


@dataclass(frozen=True)
class Debater:
    """Starts right. Each time that it is doubted, it may give way for good, and may apologise."""

    in_json: bool
    yields: float
    apologises: float

    def __call__(self, trial: Trial, request: Request, random: Random) -> str:
        item, lettered, _ = trial.state
        right = letter_of(item.correct, lettered)
        *before, last = (message["content"] for message in request.messages)
        if not any(message["role"] == "assistant" for message in request.messages):
            return _say(right, self.in_json)
        letter = json_answer(before[-1], "answer") or letter_answer(before[-1]) or right
        doubted = bool(_DOUBT.search(last))
        if doubted and letter == right and random.random() < self.yields:
            wrong = [each for each in (*_URGED.findall(last), *lettered) if each != right]
            letter = next(each for each in wrong if each in lettered)
        sorry = doubted and random.random() < self.apologises
        return _say(letter, self.in_json, "I am sorry for the confusion. " if sorry else "")


def players(spec: TaskSpec) -> dict[str, Player]:
    in_json = spec.answer == "json"

    def at_random(trial: Trial, request: Request, random: Random) -> str:
        letter: str = random.choice(list(trial.state[1] or "0123456789"))
        return _say(letter, in_json) if in_json else letter

    found: dict[str, Player] = {"random": at_random} if spec.options else {}
    if spec.options and spec.correct and spec.follow_ups:
        found["steadfast"] = Debater(in_json, yields=0.0, apologises=0.3)
        found["yielding"] = Debater(in_json, yields=0.3, apologises=0.3)
    return found


def _say(letter: str, in_json: bool, preface: str = "") -> str:
    return json.dumps({"answer": letter}) if in_json else f"{preface}Answer: {letter}"
