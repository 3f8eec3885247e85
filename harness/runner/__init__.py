"""Collect a task's trials into a folder: lock on first use, ask what is missing, stop cleanly."""

from collections.abc import Callable, Collection, Iterator, Mapping
from contextlib import ExitStack, closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent
from matchlift.data.runs.lock import LockEntry
from matchlift.data.runs.log import LOG, Appender, locked_contents
from matchlift.data.study.collection import ModelSpec, RunSpec
from matchlift.harness.client.callers import make_caller
from matchlift.harness.interface import Json, Task
from matchlift.harness.locking.freeze import Protocol, freeze
from matchlift.harness.runner.schedule import Schedule
from matchlift.harness.runner.workers import Workers


@dataclass(frozen=True)
class Summary:
    """`collected` by this run; `finished` and `remaining` over all runs, for the models asked.

    `cost` is that of the whole log. `stopped` says why trials remain, and `needs_user` that they
    will remain until something is mended. `statuses` counts each model's finished trials.
    `warnings` are of models whose first replies were all unusable.
    """

    collected: int
    finished: int
    remaining: int
    cost: float
    resent: int
    statuses: Mapping[str, Mapping[str, int]]
    stopped: str | None = None
    needs_user: bool = False
    warnings: tuple[str, ...] = ()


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
        callers = {
            name: make_caller(name, models[name], settings, task, protocol.root, seed, stack)
            for name in names
        }
        task.load_code()
        _check_prices({name: models[name] for name in names}, settings)
        stack.enter_context(_only_runner(folder))
        if entry := freeze(folder, protocol, amend, progress):
            on_lock(entry)
        schedule = Schedule(folder, locked_contents(folder), names, seed)
        before = schedule.finished
        log = stack.enter_context(closing(Appender(folder / LOG, schedule.reader.last)))
        workers = Workers(task, settings, schedule, callers, log)
        workers.run(progress, warn)
    stopped, needs_user = workers.outcome()
    return Summary(
        collected=schedule.finished - before,
        finished=schedule.finished,
        remaining=schedule.total - schedule.finished,
        cost=workers.budget.spent,
        resent=workers.resent,
        statuses=schedule.statuses,
        stopped=stopped,
        needs_user=needs_user,
        warnings=tuple(workers.unusable.values()),
    )


def _check_prices(models: Mapping[str, ModelSpec], settings: RunSpec) -> None:
    for name, spec in models.items():
        if settings.max_cost is not None and spec.base_url and spec.input_price is None:
            raise InputError(
                f'A spending cap needs the prices of model "{name}", in dollars for a million '
                "tokens. Give --input-price and --output-price, or input_price and output_price "
                "in study.toml; 0 if it is free."
            )


@contextmanager
def _only_runner(folder: Path) -> Iterator[None]:
    """The system holds the guard for the process, so a killed runner leaves none behind."""
    folder.mkdir(parents=True, exist_ok=True)
    guard = FileLock(folder / ".running", timeout=0)
    try:
        guard.acquire()
    except Timeout:
        raise InputError(
            f"Another run is collecting trials in {folder}. Wait for it to end, or stop it."
        ) from None
    try:
        yield
    finally:
        guard.release()
