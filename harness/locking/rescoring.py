"""What an amendment does to the replies in the log. The log itself is not touched."""

from collections import Counter
from collections.abc import Callable, Iterator
from pathlib import Path

from matchlift.data.errors import InputError
from matchlift.data.runs import lock
from matchlift.data.runs.lock import LockedProtocol, LockEntry, now
from matchlift.data.runs.log import NOT_SCORED, LogReader, Record
from matchlift.harness.core.interface import Json, Task, Trial
from matchlift.harness.core.plan import Histories
from matchlift.harness.core.scoring import score_reply, stopped_short


def rescore(
    folder: Path, task: Task, old: LockedProtocol, new: LockedProtocol, plan: Path
) -> LockEntry:
    """The amendment from `old` to `new`, whose drafted plan is `plan`, with its changed scores."""
    earlier = {record["sha256"] for *_, record in LogReader(folder, old).counted()}
    scored_before = lock.read_rescored(folder, old)
    is_stale = _staleness(folder, task, old, new)
    lock.keep(plan, lock.hashed_path(folder, "plan", new.plan))
    reader, trials, histories = LogReader(folder, new), task.trials(), Histories(task)
    counts = Counter[str]()

    def changed_scores() -> Iterator[Json]:
        for _, index, record in reader.counted():
            last = record | scored_before.get(record["sha256"], {})
            # One that counts again was scored under rules that may have changed meanwhile.
            if record["sha256"] not in earlier or is_stale(trials[index], last):
                score = score_reply(task, trials[index], record["raw"], new.settings["allow_think"])
            else:
                score = {name: last.get(name) for name in ("status", *new.outputs)}
            earlier.discard(record["sha256"])
            if not histories.follows(index, record | score):
                raise InputError(
                    f'This amendment changes the scores that trial "{record["trial"]}" was told '
                    f"of when {record['model']} played it, so the exchange would no longer be the "
                    "one played. Undo the change, or make it in a new study."
                )
            counts["rescored"] += any(last.get(name) != value for name, value in score.items())
            if any(record.get(name) != value for name, value in score.items()):
                yield {"line": record["sha256"], "score": score}

    scratch = plan.with_name("scores")
    rescored = lock.write_hashed_lines(scratch, changed_scores())
    if scratch.stat().st_size:
        lock.keep(scratch, lock.hashed_path(folder, "scores", rescored))
        new = new.model_copy(update={"rescored": rescored})
    return LockEntry(
        kind="amendment",
        time=now(),
        replies=reader.replies,
        superseded=len(earlier),
        rescored=counts["rescored"],
        contents=new,
    )


def _staleness(
    folder: Path, task: Task, old: LockedProtocol, new: LockedProtocol
) -> Callable[[Trial, Record], bool]:
    """Whether a reply is to be scored again.

    A built-in rule always may be. A study's own scorer need not give one answer twice, so it is
    run again only where something that it sees has changed.
    """
    if not task.has_own_scorer():
        return lambda *_: True
    columns = {line["trial"]: line["columns"] for line in lock.read_plan(folder, old)}
    same_rules = (
        task.scores_as(old.scoring, {str(each.get("item")) for each in columns.values()})
        and old.outputs == new.outputs
        and old.settings["allow_think"] == new.settings["allow_think"]
    )
    return lambda trial, record: (
        not same_rules
        or record["status"] == NOT_SCORED
        or bool(stopped_short(record["raw"].get("finish_reason")))
        or trial.columns.get("right") != columns[trial.id].get("right")
    )
