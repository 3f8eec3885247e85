"""The threads that ask: one reply a trial, written down before it is counted."""

import math
import random
import time
from collections import Counter
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing
from threading import Event, Lock, Thread

from matchlift.data.errors import InputError, listing
from matchlift.data.numbers import counted, dollars
from matchlift.data.progress import Progress
from matchlift.data.runs import prices
from matchlift.data.runs.lock import now
from matchlift.data.runs.log import (
    LISTED,
    LOG,
    NOT_SCORED,
    UNANSWERED,
    Appender,
    Record,
    request_key,
)
from matchlift.data.study.collection import RunSpec
from matchlift.harness.core.budget import Budget
from matchlift.harness.core.interface import (
    CHARS_PER_TOKEN,
    Caller,
    Halt,
    Json,
    NoReply,
    Request,
    Task,
    Trial,
    Value,
)
from matchlift.harness.core.schedule import Schedule
from matchlift.harness.core.scoring import all_unusable, score_reply

# A model is left for this run when so many of its trials in a row bring no reply.
PATIENCE = 8
# So many unusable replies, and no other, show that a setting does not suit a model.
FIRST_REPLIES = 8
LONGEST_BACKOFF = 60.0
_KEPT = "No reply is lost: mend the scorer, and --amend scores them."


class Workers:
    """Requests run side by side. The task, the schedule and the log see one thread at a time."""

    def __init__(
        self,
        task: Task,
        settings: RunSpec,
        schedule: Schedule,
        callers: Mapping[str, Caller],
        log: Appender,
    ) -> None:
        self._task, self._settings, self._schedule = task, settings, schedule
        self._callers, self._log = callers, log
        self._trials, self._order = task.trials(), schedule.order()
        self._mutex, self._stop, self._ended = Lock(), Event(), Event()
        self._running = min(settings.concurrency, schedule.total - schedule.finished)
        self._trouble = ""
        self._reason: tuple[str, bool] | None = None
        self._crash: BaseException | None = None
        self._writable = True
        self._not_before = dict.fromkeys(callers, 0.0)
        self._failing: Counter[str] = Counter()
        self._faults: dict[str, NoReply] = {}
        self.budget = Budget(settings.max_cost, schedule.reader.cost, schedule.dearest)
        self.resent = 0
        self.unusable: dict[str, str] = {}
        for model in callers:
            self._check_usable(model)

    def run(self, progress: Progress, warn: Callable[[str], None]) -> None:
        """Ctrl-C waits for the replies in flight, which are paid for; a second one does not."""
        schedule, warned = self._schedule, set[str]()
        for _ in range(self._running):
            Thread(target=self._work, daemon=True).start()
        try:
            while self._running:
                try:
                    progress(self._doing(), schedule.finished, schedule.total)
                    self._ended.wait(0.2)
                    for model in self.unusable.copy().keys() - warned:
                        warned.add(model)
                        warn(self.unusable[model])
                except KeyboardInterrupt as interrupt:
                    if self._crash is not None:
                        raise
                    self._crash = interrupt
                    self._stop.set()
        finally:
            self._stop.set()
            with self._mutex:
                self._writable = False
        if self._crash is not None:
            raise self._crash

    def _doing(self) -> str:
        doing = "Waiting for the last replies" if self._stop.is_set() else "Collecting"
        spent = f", {dollars(self.budget.spent, 4)} spent" if self.budget.spent else ""
        return doing + spent + (f" ({self._trouble[:50]})" if self._trouble else "")

    def outcome(self) -> tuple[str | None, bool]:
        """Why the run fell short, if it did, and whether the user must mend something."""
        if self._reason is not None:
            return self._reason
        if unscored := sum(counts[NOT_SCORED] for counts in self._schedule.statuses.values()):
            return (
                f"The scorer failed on {counted(unscored, 'trial')}. {_KEPT}",
                True,
            )
        causes = [f'Model "{model}": {fault}.' for model, fault in sorted(self._faults.items())]
        if left := self._left_unusable():
            said = f"The study has stop_if_unusable, so {listing(left)} was asked no further."
            return " ".join([said, *causes]), True
        if not causes:
            return None, False
        never_replied = any(not self._schedule.statuses[model] for model in self._faults)
        return "Some requests brought no reply. " + " ".join(causes), never_replied

    def _check_usable(self, model: str) -> None:
        least = min(FIRST_REPLIES, self._schedule.contents.trials)
        if model not in self.unusable and (
            advice := all_unusable(model, self._schedule.statuses[model], least)
        ):
            self.unusable[model] = advice

    def _left_unusable(self) -> list[str]:
        planned, statuses = self._schedule.contents.trials, self._schedule.statuses
        unfinished = [model for model in self.unusable if statuses[model].total() < planned]
        return unfinished if self._settings.stop_if_unusable else []

    def _may_ask(self, model: str) -> bool:
        left = self._settings.stop_if_unusable and model in self.unusable
        return not (self._stop.is_set() or left or self._failing[model] >= PATIENCE)

    def _halt(self, reason: str, needs_user: bool = True) -> None:
        self._reason = self._reason or (reason, needs_user)
        self._stop.set()

    def _work(self) -> None:
        try:
            while not self._stop.is_set():
                with self._mutex:
                    job = next(self._order, None)
                if job is None:
                    return
                self._follow(*job)
        except BaseException as error:
            self._crash = self._crash or error
            self._stop.set()
        finally:
            with self._mutex:
                self._running -= 1
                if not self._running:
                    self._ended.set()

    def _follow(self, model: str, first: int) -> None:
        """A trial, and then those whose prompts depend on it."""
        schedule = self._schedule
        waiting: list[tuple[int, list[Mapping[str, Value]]]] = [(first, [])]
        while waiting and self._may_ask(model):
            index, earlier = waiting.pop()
            if not schedule.is_done(model, index):
                self._ask(model, index, earlier)
            if index in schedule.followers and schedule.is_done(model, index):
                history = [*earlier, schedule.take_values(model, index)]
                waiting += [(follower, history) for follower in schedule.followers[index]]

    def _ask(self, model: str, index: int, earlier: Sequence[Mapping[str, Value]]) -> None:
        with self._mutex:
            trial = self._trials[index]
            request = self._task.render(trial, earlier)
        sent, planned = request.sha256(), self._schedule.prompt(index)
        if not earlier and sent != planned:
            self._halt(f'The prompt of trial "{trial.id}" changed during the run. Undo the change.')
            return
        locked = self._schedule.contents.models[model]
        least = prices.cost(model, locked.spec, request.size() / CHARS_PER_TOKEN, 0) or 0.0
        held, cost = self.budget.reserve(model, least), None
        if held is None:
            self._halt(
                f"The spending cap of ${self.budget.cap:,g} leaves no room for another request. "
                "Raise it with --max-cost.",
                needs_user=False,
            )
            return
        try:
            if (answered := self._send(model, trial, request)) is None:
                return
            record: Record = {"model": model, "trial": trial.id, **trial.columns, **answered}
            record |= self._usage(model, answered["raw"])
            record["request"] = request_key(planned, locked.setup)
            if earlier:
                record["raw"] = {**record["raw"], "prompt": sent, "chars": request.size()}
            # A rejected prompt is free, and says nothing of what a reply costs.
            cost = record["cost"] or (None if answered["raw"].get("failure") else 0.0)
            self._write(index, trial, record)
        finally:
            self.budget.settle(model, held, cost)

    def _send(self, model: str, trial: Trial, request: Request) -> Record | None:
        """The first reply. Only a request that brought none is sent again."""
        attempts, fault, pause = 0, None, 0.0
        while self._wait(model, pause):
            attempts += 1
            started = time.monotonic()
            try:
                raw = self._callers[model](trial, request)
            except Halt as halt:
                self._halt(f'Model "{model}": {halt}.')
                # The cause is stored and reported, and a function's exception may hold anything.
                function = self._schedule.contents.models[model].spec.function
                fault = NoReply(f"{function} failed" if function else str(halt), passing=False)
            except NoReply as error:
                fault, self._trouble = error, str(error)
            else:
                seconds = round(time.monotonic() - started, 3)
                return {"raw": raw, "time": now(), "seconds": seconds, "attempts": attempts}
            if fault.wait is not None:
                # The limit is the endpoint's, so every thread keeps to it.
                resume = time.monotonic() + fault.wait
                self._not_before[model] = max(self._not_before[model], resume)
            if not fault.passing or attempts > self._settings.retries:
                break
            pause = min(LONGEST_BACKOFF, self._settings.backoff * 2 ** (attempts - 1))
            pause *= random.uniform(0.75, 1.0)
        if fault is not None:
            self._give_up(model, trial, fault, attempts)
        return None

    def _wait(self, model: str, pause: float) -> bool:
        """False if the run stopped, or the model was left, meanwhile."""
        end = time.monotonic() + pause
        while (left := max(end, self._not_before[model]) - time.monotonic()) > 0:
            if self._stop.wait(left):
                break
        return self._may_ask(model)

    def _usage(self, model: str, raw: Json) -> Record:
        """Tokens as the endpoint counted them, never a guess."""
        usage = raw.get("usage") or {}
        read, written = (_amount(usage.get(f"{kind}_tokens")) for kind in ("prompt", "completion"))
        if read is not None and written is not None:
            # Some providers bill reasoning as output, but count it only in the total.
            written = max(written, (_amount(usage.get("total_tokens")) or 0) - read)
        spec = self._schedule.contents.models[model].spec
        details = usage.get("prompt_tokens_details")
        cached = _amount(details.get("cached_tokens")) if isinstance(details, dict) else None
        cost, reported = prices.cost(model, spec, read, written, cached or 0), _reported_cost(usage)
        # The user's price comes first, then the endpoint's own figure, and then the list.
        if reported is not None and (cost is None or spec.input_price is None):
            cost = reported
        listed = cost is not None and reported is None and spec.input_price is None
        capped = self.budget.cap is not None and not raw.get("failure")
        if cost is None and capped and prices.cost(model, spec, 1e6, 1e6):
            self._halt(
                f'Model "{model}" does not report its tokens, so the spending cap cannot be '
                "held. Run it without a cap."
            )
        return {
            "input_tokens": None if read is None else int(read),
            "output_tokens": None if written is None else int(written),
            "cost": cost,
            **({LISTED: True} if listed else {}),
        }

    def _write(self, index: int, trial: Trial, record: Record) -> None:
        with self._mutex:
            try:
                score = score_reply(self._task, trial, record["raw"], self._settings.allow_think)
            except InputError as error:
                score = {"status": NOT_SCORED}
                self._halt(f"{error} {_KEPT}")
            line = {"model": record["model"], "trial": trial.id, **trial.columns, **score} | record
            if not self._writable:
                return
            try:
                self._log.append(line)
            except OSError as error:
                self._cannot_write(LOG, error)
                return
            self._schedule.finish(index, line)
            self._check_usable(line["model"])
            self._failing[line["model"]], self._trouble = 0, ""
            self.resent += line["attempts"] - 1

    def _give_up(self, model: str, trial: Trial, fault: NoReply, attempts: int) -> None:
        line = {"model": model, "trial": trial.id, "attempts": attempts, "cause": str(fault)}
        with self._mutex:
            self._failing[model] += 1
            self._faults[model] = fault
            self.resent += attempts - 1
            if self._writable:
                try:
                    with closing(Appender(self._schedule.folder / UNANSWERED)) as unanswered:
                        unanswered.append(line | {"time": now()})
                except OSError as error:
                    self._cannot_write(UNANSWERED, error)

    def _cannot_write(self, name: str, error: OSError) -> None:
        self._writable = False
        path = self._schedule.folder / name
        self._halt(f"{path} cannot be written ({error.strerror}). Make room on the disk.")


def _reported_cost(usage: Json) -> float | None:
    """With the user's own key, OpenRouter's `cost` is its fee. Otherwise the details repeat it."""
    cost, details = _amount(usage.get("cost")), usage.get("cost_details")
    upstream = (
        _amount(details.get("upstream_inference_cost")) if isinstance(details, dict) else None
    )
    if cost is None or upstream is None:
        return cost
    return cost + upstream if usage.get("is_byok", upstream > cost) else cost


def _amount(value: object) -> float | None:
    if isinstance(value, bool) or not isinstance(value, int | float):
        return None
    return value if 0 <= value < 2**53 and math.isfinite(value) else None
