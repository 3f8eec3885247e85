"""Is the log what the locked protocol would have made of these replies?"""

from collections import deque
from collections.abc import Mapping
from pathlib import Path

from matchlift.data.errors import InputError, listing
from matchlift.data.runs.lock import LockedProtocol, read_lock, read_plan
from matchlift.data.runs.log import LOG, NOT_SCORED, LogReader, Record
from matchlift.data.study.collection import RunSpec
from matchlift.harness.core.interface import Json, Task, Value
from matchlift.harness.core.plan import Histories
from matchlift.harness.core.scoring import score_reply
from matchlift.harness.locking.freeze import Protocol, collection_changes, drafted


def log_problems(
    folder: Path,
    task: Task | None,
    *,
    design: Json | None = None,
    run: RunSpec | None = None,
    rescore: bool = True,
) -> list[str]:
    """The problems found. With no task, only the hashes are checked."""
    try:
        entries = read_lock(folder)
        if not entries:
            return [f"{LOG} has no lock."] if (folder / LOG).exists() else []
        contents = entries[-1].contents
        for entry in entries:
            next(read_plan(folder, entry.contents), None)
        changes = [] if task is None else _changes(folder, contents, task, design, run)
        reader = LogReader(folder, contents)
        wrong = _rescore(reader, task if rescore and not changes else None)
    except InputError as error:
        return [str(error)]
    problems = [f"Changed since the lock: {change}" for change in changes] + reader.problems()
    if reader.replies < (least := max(entry.replies for entry in entries)):
        problems.append(f"{LOG} has {reader.replies} lines, but the lock has seen {least}.")
    if wrong:
        problems.append(
            f"{LOG}: scoring the raw reply again gives another result on line {listing(wrong, 5)}. "
            "If a newer matchlift mended the rule, `matchlift run --amend` records the new scores."
        )
    return problems


def _changes(
    folder: Path, contents: LockedProtocol, task: Task, design: Json | None, run: RunSpec | None
) -> list[str]:
    settings = run or RunSpec.model_validate(contents.settings)
    protocol = Protocol(task, settings, {}, folder, contents.design if design is None else design)
    with drafted(protocol) as (now, plan):
        return collection_changes(folder, contents, now, plan)


def _rescore(reader: LogReader, task: Task | None) -> list[str]:
    """Read the log through; name each line whose score or prompt the task does not reproduce."""
    if task is None:
        deque(reader.counted(), maxlen=0)
        return []
    wrong = []
    trials, histories = task.trials(), Histories(task)
    for number, index, record in reader.counted():
        if record["status"] == NOT_SCORED:
            continue
        score = score_reply(
            task, trials[index], record["raw"], reader.contents.settings["allow_think"]
        )
        if other := _disagreement(record, score):
            wrong.append(f"{number} ({other})")
        if not histories.follows(index, record):
            wrong.append(f"{number} (its prompt does not follow from the earlier replies)")
    return wrong


def _disagreement(record: Record, score: Mapping[str, Value]) -> str:
    return "; ".join(
        f"{name} is {record.get(name)} in the log, and should be {value}"
        for name, value in score.items()
        if record.get(name) != value
    )
