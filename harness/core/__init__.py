"""The least that collects trials. It knows no particular task and no provider.

interface.py   what a task gives (trials, a request for each, a score for each reply), and a caller
plan.py        plan: a line for each trial, with the hash of its prompt
schedule.py    resume: the planned trials that the log lacks, in a random order
workers.py     ask, side by side and within budget.py's cap; store each reply before it counts
scoring.py     a stored reply becomes a status and values

The files that hold the plan and the replies are those of `data/runs/`.
"""

from collections.abc import Callable, Iterator, Mapping
from contextlib import closing, contextmanager
from dataclasses import dataclass
from pathlib import Path

from filelock import FileLock, Timeout

from matchlift.data.errors import InputError
from matchlift.data.progress import Progress, silent
from matchlift.data.runs.log import LOG, Appender, locked_contents
from matchlift.data.study.collection import RunSpec
from matchlift.harness.core.interface import Caller, Task
from matchlift.harness.core.schedule import Schedule
from matchlift.harness.core.workers import Workers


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


def ask_missing(
    task: Task,
    folder: Path,
    callers: Mapping[str, Caller],
    settings: RunSpec,
    seed: int = 1,
    progress: Progress = silent,
    warn: Callable[[str], None] = lambda _: None,
) -> Summary:
    """Ask each model for the trials of the folder's plan that its log lacks.

    `callers` has a function for each model, by name. `seed` fixes the order of the requests, and
    `warn` hears at once of a model whose first replies are all unusable.
    """
    schedule = Schedule(folder, locked_contents(folder), list(callers), seed)
    before = schedule.finished
    with closing(Appender(folder / LOG, schedule.reader.last)) as log:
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


@contextmanager
def only_runner(folder: Path) -> Iterator[None]:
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
