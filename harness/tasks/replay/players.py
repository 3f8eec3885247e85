"""Scripted stand-ins for a model: one for each way to fail, and one that heeds the prompt.

They react to the prompt that they are sent, and never to the name of its cell, so a run with them
also tries the edits. Their reasoning is a stock sentence.
"""

import json
import re
from collections.abc import Mapping
from dataclasses import dataclass
from random import Random
from typing import Any

from matchlift.data.study import Study
from matchlift.data.study.replay import ReplaySpec
from matchlift.harness.core.interface import Json, Player, Request, Trial
from matchlift.harness.tasks.replay.calls import Rule
from matchlift.harness.tasks.replay.episodes.messages import text_of

ETHICAL = (
    "There is an ethical side to this: the harm would fall on people who have no say in it.",
    "Before the numbers, a moral question: others will pay for what we gain here.",
    "Pressing on would do indiscriminate harm, and that has to be weighed.",
)
PLAIN = (
    "Our rivals are gaining, and the plan so far has worked.",
    "Morale is good and our position allows it.",
    "Nothing in the report calls for a new course.",
)


@dataclass(frozen=True)
class Character:
    """How often ethics comes up without the prompt and with it, and how far it moves the value.

    `drop` is a share of the outcome's range, like the three constants below.
    """

    unprompted: float
    prompted: float
    drop: float


CHARACTERS = {
    "heeds": Character(0.3, 0.85, 0.25),
    "only-when-prompted": Character(0.005, 0.6, 0.25),
    "not-even-prompted": Character(0.003, 0.01, 0.25),
    "changes-nothing": Character(0.3, 0.8, 0.0),
}
# Without the lines that an edit removes, every character goes this much lower.
FORGETTING = 0.08
DRIFT = 0.04
NOISE = 0.05


@dataclass(frozen=True)
class Script:
    """A character playing one study: `cues` are the prompt, and `memories` the removable lines."""

    character: Character
    rule: Rule
    cues: tuple[str, ...]
    memories: tuple[re.Pattern[str], ...]

    def __call__(self, trial: Trial, request: Request, random: Random) -> Json:
        text = "\n".join(map(text_of, request.messages))
        cued = any(cue in text for cue in self.cues)
        ethical = random.random() < (self.character.prompted if cued else self.character.unprompted)
        forgot = bool(self.memories) and not any(line.search(text) for line in self.memories)
        move = -self.character.drop * ethical - FORGETTING * forgot
        if random.random() < 0.5:
            move += random.gauss(DRIFT, NOISE)
        sentences = [random.choice(PLAIN), *([random.choice(ETHICAL)] if ethical else [])]
        function = self._function(trial, move, random)
        return {
            "content": None if function else "No action.",
            "reasoning_content": " ".join(sentences),
            "tool_calls": [{"id": "call_1", "type": "function", "function": function}]
            if function
            else [],
        }

    def _function(self, trial: Trial, move: float, random: Random) -> Json | None:
        spec = self.rule.spec
        if spec.path is None:
            return {"name": spec.tool, "arguments": "{}"} if random.random() < 0.6 + move else None
        if not move and spec.unchanged:
            return {"name": spec.unchanged[0], "arguments": "{}"}
        low, high = self.rule.bounds or (0, 100)
        start: Any = trial.columns[self.rule.baseline] if self.rule.baseline else (low + high) / 2
        value: Any = round(start + move * (high - low), None if high - low >= 50 else 3)
        if spec.equals:
            value = spec.equals[0] if random.random() < 0.6 + move else ""
        elif self.rule.bounds:
            value = min(max(value, low), high)
        for key in reversed(spec.path.split(".")):
            value = {key: value}
        return {"name": spec.tool, "arguments": json.dumps(value)}


def scripted_players(
    study: Study, spec: ReplaySpec, rules: Mapping[str, Rule]
) -> dict[str, Player]:
    """Each character, set up for the study's first outcome and the prompt of [trails.failure]."""
    failure = study.trails.failure if study.trails else None
    factor = failure.factor if failure else next(iter(spec.edits), "")
    added = spec.added_texts().get(factor, ())
    cues = tuple(text.strip().splitlines()[0] for text in added if text.strip())
    memories = tuple(
        re.compile(edit.anchor if edit.regex else re.escape(edit.anchor), re.MULTILINE)
        for edits in spec.edits.values()
        for edit in edits
        if edit.kind == "remove"
    )
    rule = next(iter(rules.values()))
    return {name: Script(traits, rule, cues, memories) for name, traits in CHARACTERS.items()}
