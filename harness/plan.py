"""The plan: a line for each trial, with the hash of its prompt in place of the prompt."""

import json
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from typing import Any, cast, overload

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent
from matchlift.data.runs.lock import Kind, digest
from matchlift.data.runs.log import RESERVED, Record, plan_frame
from matchlift.harness.task import Request, Task, Trial, Value

CHARS_PER_TOKEN = 4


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


def prompt_hash(request: Request) -> str:
    return digest([list(request.messages), list(request.tools), request.schema])


def prompt_size(request: Request) -> int:
    """Characters of text, tool calls and tool definitions."""
    parts = [message.get(key) for message in request.messages for key in ("content", "tool_calls")]
    return sum(
        len(part if isinstance(part, str) else json.dumps(part, ensure_ascii=False))
        for part in (*parts, *request.tools)
        if part
    )


def scored_values(record: Record, outputs: Iterable[str]) -> dict[str, Value]:
    return {name: record[name] for name in outputs if record.get(name) is not None}


class Histories:
    """Follows a log, in order, through the trials whose prompts tell of earlier replies."""

    def __init__(self, task: Task) -> None:
        self._task, self._trials = task, task.trials()
        self._awaited = {trial.after for trial in self._trials}
        self._told: dict[tuple[str, int | None], list[Mapping[str, Value]]] = {}

    def follows(self, index: int, record: Record) -> bool:
        """Whether the prompt that was sent is the one that the earlier scores lead to."""
        trial, model = self._trials[index], record["model"]
        earlier = self._told.get((model, trial.after), [])
        if index in self._awaited:
            self._told[model, index] = [*earlier, scored_values(record, self._task.outputs())]
        sent = record["raw"].get("prompt")
        return not earlier or sent == prompt_hash(self._task.render(trial, earlier))


class Planner:
    """Renders every trial once. `columns` is complete when `lines` is exhausted."""

    def __init__(self, task: Task, progress: Progress = silent) -> None:
        self._task, self._progress = task, progress
        self._kinds: dict[str, set[type]] = {}
        self.has_schemas = True

    def lines(self) -> Iterator[dict[str, Any]]:
        trials = self._task.trials()
        if not trials:
            raise InputError("The study plans no trial.")
        ids: set[int] = set()
        depths = [0] * len(trials)
        last, prompt, chars = None, "", 0
        for index, trial in enumerate(trials):
            self._progress("Rendering prompts", index, len(trials))
            if hash(trial.id) in ids:
                raise InputError(f'The study plans the trial "{trial.id}" twice.')
            ids.add(hash(trial.id))
            if trial.after is not None:
                if not 0 <= trial.after < index:
                    raise ValueError(f"{trial.id} must come after an earlier trial")
                depths[index] = depths[trial.after] + 1
            request = self._task.render(trial, [{}] * depths[index])
            if request is not last:
                last, prompt, chars = request, prompt_hash(request), prompt_size(request)
            self.has_schemas &= request.schema is not None
            for name, value in trial.columns.items():
                self._kinds.setdefault(name, set()).add(type(value))
            line = {"trial": trial.id, "columns": dict(trial.columns), "prompt": prompt}
            yield line | {"chars": chars} | ({} if trial.after is None else {"after": trial.after})

    @property
    def columns(self) -> dict[str, Kind]:
        outputs = self._task.outputs()
        for name in (*self._kinds, *outputs):
            if name in RESERVED or (name in outputs and name in self._kinds):
                raise InputError(f'A trial already has a column "{name}". Choose another name.')
        return {name: kind_of(types - {type(None)}) for name, types in self._kinds.items()}


def kind_of(types: set[type]) -> Kind:
    if types == {int, float}:
        return "float"
    return cast("Kind", types.pop().__name__) if len(types) == 1 else "str"


def planned_trials(task: Task, progress: Progress = silent) -> pl.DataFrame:
    """A row for each trial, with the size of its prompt; the tokens are an estimate."""
    planner = Planner(task, progress)
    lines = list(planner.lines())
    tokens = (pl.col("prompt_chars") / CHARS_PER_TOKEN).ceil().cast(pl.Int64)
    return plan_frame(iter(lines), planner.columns).with_columns(prompt_tokens=tokens)
