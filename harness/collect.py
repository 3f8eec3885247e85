"""Collect a task's trials into a folder: reach the models, lock on first use, and ask."""

from collections.abc import Callable, Collection, Mapping
from contextlib import ExitStack
from pathlib import Path

from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent
from matchlift.data.runs.lock import LockEntry, read_lock, read_plan
from matchlift.data.runs.log import LOG, LogReader
from matchlift.data.runs.prices import has_price
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.harness.client.callers import make_caller
from matchlift.harness.core import Summary, ask_missing, only_runner
from matchlift.harness.core.interface import Caller, Halt, Json, Request, Task, Trial
from matchlift.harness.locking.freeze import Protocol, freeze


def collect(
    task: Task,
    folder: Path,
    models: Mapping[str, ModelSpec],
    settings: RunSpec,
    *,
    seed: int = 1,
    only: Collection[str] | None = None,
    design: Json | None = None,
    analysis: Json | None = None,
    root: Path | None = None,
    amend: str | None = None,
    progress: Progress = silent,
    on_lock: Callable[[LockEntry], None] = lambda _: None,
    warn: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Lock every model, and ask those in `only` (by default all that are not excluded).

    `root` is where a model's function is looked up. `on_lock` hears of a new entry in the lock
    before any request is sent, and `warn` of a warning as soon as there is one.
    """
    names = [name for name in models if not models[name].excluded] if only is None else list(only)
    protocol = Protocol(task, settings, models, root or folder, design or {}, analysis or {})
    with ExitStack() as stack:
        callers: dict[str, Caller] = dict.fromkeys(names, _unexpected)
        # A finished collection runs none of the study's code and reads no key.
        if amend is not None or not is_finished(task, folder, names):
            callers = {
                name: make_caller(name, models[name], settings, task, protocol.root, seed, stack)
                for name in names
            }
            task.load_code()
        _check_prices({name: models[name] for name in names}, settings)
        stack.enter_context(only_runner(folder))
        if entry := freeze(folder, protocol, amend, progress):
            on_lock(entry)
        return ask_missing(task, folder, callers, settings, seed, progress, warn)


def is_finished(task: Task, folder: Path, models: Collection[str]) -> bool:
    """Whether the folder's log has these models' replies to all of the task's trials."""
    if not (entries := read_lock(folder)) or not (folder / LOG).exists():
        return False
    contents, trials = entries[-1].contents, task.trials()
    wanted = len(trials) * len(models)
    with (folder / LOG).open("rb") as log:
        if contents.trials != len(trials) or sum(1 for _ in log) < wanted:
            return False
    planned = zip(read_plan(folder, contents), trials, strict=True)
    replies = (record["model"] in models for *_, record in LogReader(folder, contents).counted())
    return all(line["trial"] == trial.id for line, trial in planned) and sum(replies) == wanted


def _unexpected(trial: Trial, request: Request) -> Json:
    raise Halt("the log changed after the run had started. Run the command again")


def _check_prices(models: Mapping[str, ModelSpec], settings: RunSpec) -> None:
    for name, spec in models.items():
        if settings.max_cost is not None and spec.base_url and not has_price(name, spec):
            raise InputError(
                f'A spending cap needs the prices of model "{name}", in dollars for a million '
                "tokens. Give --input-price and --output-price, or input_price and output_price "
                "in study.toml; 0 if it is free."
            )
