"""What the core asks of a task (plan, render, score), and of whatever reaches a model."""

import json
from abc import ABC, abstractmethod
from collections.abc import Callable, Collection, Mapping, Sequence
from dataclasses import dataclass, field
from random import Random
from typing import Any, Literal, overload

from matchlift.data.files import unordered_json_sha256
from matchlift.data.results import Part

type Value = str | int | float | bool | None
type Json = Mapping[str, Any]

# For estimates only. What a reply used is always the endpoint's own count.
CHARS_PER_TOKEN = 4


@dataclass(frozen=True, slots=True)
class Trial:
    """One planned request, the same for every model.

    `id` is unique in the task, tells repetitions apart and does not change when trials are added.
    `columns` become the trial's row: item, factor levels, repetition, target and so on.
    `after` is the index of the earlier trial whose score this one's prompt depends on.
    `state` is the task's own, for `render` and `score`; it is never stored.
    """

    id: str
    columns: Mapping[str, Value]
    after: int | None = None
    state: Any = None


class LazyTrials(Sequence[Trial]):
    """Trials made on demand, so that a large study takes no more memory than a small one."""

    def __init__(self, count: int, make: Callable[[int], Trial]) -> None:
        self._indexes, self._make = range(count), make

    def __len__(self) -> int:
        return len(self._indexes)

    @overload
    def __getitem__(self, index: int) -> Trial: ...
    @overload
    def __getitem__(self, index: slice) -> list[Trial]: ...
    def __getitem__(self, index: int | slice) -> Trial | list[Trial]:
        if isinstance(index, slice):
            return list(map(self._make, self._indexes[index]))
        return self._make(self._indexes[index])


@dataclass(frozen=True, slots=True)
class Request:
    """OpenAI-style messages and tools. `schema` is sent only if the study asks for that.

    `logprobs` asks for the probabilities of the reply's tokens. `signatures` are those that Gemini
    gave to the messages' tool calls, by id; no other model is sent them.
    """

    messages: Sequence[Json]
    tools: Sequence[Json] = ()
    schema: Json | None = None
    logprobs: bool = False
    signatures: Mapping[str, str] = field(default_factory=dict)

    def sha256(self) -> str:
        parts = [list(self.messages), list(self.tools), self.schema]
        return unordered_json_sha256([*parts, "logprobs"] if self.logprobs else parts)

    def size(self) -> int:
        """Characters of text, tool calls and tool definitions."""
        parts = [message.get(key) for message in self.messages for key in ("content", "tool_calls")]
        return sum(
            len(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False))
            for part in (*parts, *self.tools)
            if part
        )


@dataclass(frozen=True, slots=True)
class ToolCall:
    """`arguments` is the text as it came, which need not be JSON."""

    name: str
    arguments: str


@dataclass(frozen=True, slots=True)
class Reply:
    """A whole reply, with the reasoning taken out of `text`.

    `tokens` has each `token` with its `logprob` and `top_logprobs`, if those were asked for.
    """

    text: str = ""
    reasoning: str | None = None
    tool_calls: tuple[ToolCall, ...] = ()
    tokens: Sequence[Json] = ()


@dataclass(frozen=True, slots=True)
class Score:
    """A task's verdict on a reply. An output that `values` lacks is empty in the trial's row."""

    status: Literal["ok", "malformed", "illegal"] = "ok"
    values: Mapping[str, Value] = field(default_factory=dict)


# Asks one model, and gives the raw result: `message`, `finish_reason` and `usage`, or a `failure`.
type Caller = Callable[[Trial, Request], Json]


class NoReply(Exception):
    """The request brought no reply. It is sent again if `passing`, after at least `wait`."""

    def __init__(self, cause: str, *, passing: bool = True, wait: float | None = None) -> None:
        super().__init__(cause)
        self.passing, self.wait = passing, wait


class Halt(Exception):
    """Nothing will work until the user acts. The message gives the cause and the remedy."""


# A scripted stand-in for a model. It returns the reply's text, or an OpenAI-style assistant message
# (`content`, `reasoning_content`, `tool_calls`). The generator is seeded by player and trial.
type Player = Callable[[Trial, Request, Random], str | Json]


class Task(ABC):
    """A source of trials. Every method gives the same answer each time that it is called."""

    # Whether trials may come and go with no amendment, as the texts that a grader reads do.
    open_ended = False
    # Whether one token is a whole answer, so that a reply which was cut off after it is scored.
    reads_one_token = False

    @abstractmethod
    def trials(self) -> Sequence[Trial]:
        """Every trial, repetitions included. A list will do; prompts do not belong in it."""

    @abstractmethod
    def render(self, trial: Trial, earlier: Sequence[Mapping[str, Value]]) -> Request:
        """The request, built when it is needed and then dropped.

        `earlier` holds this model's scored values and `reply` along the chain of `after`, oldest
        first. For the lock, which is made before any reply, each of them is empty, and the request
        must show all that could be sent.
        """

    @abstractmethod
    def score(self, trial: Trial, reply: Reply) -> Score:
        """Score a reply. Truncated and refused replies and context overflows never get here."""

    @abstractmethod
    def outputs(self) -> Mapping[str, type]:
        """The columns that `score` fills, each with its type: str, int, float or bool."""

    @abstractmethod
    def scoring(self) -> Json:
        """The scoring rule as JSON, for the lock: its settings, and a hash of any user's code."""

    def has_own_scorer(self) -> bool:
        """Whether a study's own code scores the replies."""
        return False

    def scores_as(self, locked: Json, items: Collection[str]) -> bool:
        """Whether these items are still scored as the `locked` rule scored them."""
        return locked == self.scoring()

    def load_code(self) -> None:  # noqa: B027
        """Called before a run, so that a scorer which cannot load costs no request."""

    def forfeit(self) -> Mapping[str, Value]:
        """The values that every invalid reply gets."""
        return {}

    def players(self) -> Mapping[str, Player]:
        """The built-in scripted players that a model can name."""
        return {}

    def about(self) -> Part:
        """The findings and small tables that every analysis needs; kept in the lock."""
        return Part()
