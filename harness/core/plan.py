"""The plan: a line for each trial, with the hash of its prompt in place of the prompt."""

from collections.abc import Iterable, Iterator, Mapping
from typing import Any, cast

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent
from matchlift.data.runs.lock import Kind
from matchlift.data.runs.log import RESERVED, Record, plan_frame
from matchlift.data.runs.replies import split_reply
from matchlift.harness.core.interface import CHARS_PER_TOKEN, Task, Value


def scored_values(record: Record, outputs: Iterable[str]) -> dict[str, Value]:
    """What a later turn may be told of this one."""
    values = {name: record[name] for name in outputs if record.get(name) is not None}
    return values | {"reply": split_reply(record["raw"].get("message") or {}).answer}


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
        return not earlier or sent == self._task.render(trial, earlier).sha256()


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
                last, prompt, chars = request, request.sha256(), request.size()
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
