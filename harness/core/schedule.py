"""Which trials are still to be asked, and in what order. A trial takes a few dozen bytes here."""

from array import array
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path
from random import Random

from matchlift.data.runs.lock import LockedProtocol, read_plan
from matchlift.data.runs.log import LogReader, Record, read_unanswered
from matchlift.harness.core.interface import Value
from matchlift.harness.core.plan import scored_values


class Schedule:
    """The state of a study's log, for the models that are to be asked."""

    def __init__(
        self, folder: Path, contents: LockedProtocol, models: Sequence[str], seed: int
    ) -> None:
        self.folder, self.contents, self._seed = folder, contents, seed
        self.total = contents.trials * len(models)
        self.statuses: dict[str, Counter[str]] = {model: Counter() for model in models}
        self.dearest: dict[str, float] = {}
        self.followers: dict[int, list[int]] = {}
        self._firsts = array("Q")
        self._prompts = bytearray()
        self._done = {model: bytearray(contents.trials) for model in models}
        self._values: dict[tuple[str, int], Mapping[str, Value]] = {}
        self._doubtful: set[tuple[str, int]] = set()
        given_up: dict[str, set[str]] = {}
        self._tries = 0
        for line in read_unanswered(folder):
            self._tries += 1
            given_up.setdefault(line["trial"], set()).add(line["model"])
        origins: dict[int, int] = {}
        for index, line in enumerate(read_plan(folder, contents)):
            self._prompts += bytes.fromhex(line["prompt"])
            if "after" in line:
                after: int = line["after"]
                self.followers.setdefault(after, []).append(index)
                origins[index] = origins.get(after, after)
            else:
                self._firsts.append(index)
            for model in given_up.get(line["trial"], ()):
                self._doubtful.add((model, origins.get(index, index)))
        self.finished = 0
        self.reader = LogReader(folder, contents)
        for _, index, record in self.reader.counted():
            if (model := record["model"]) in self._done:
                self.finish(index, record)
                if record["cost"] is not None:
                    self.dearest[model] = max(self.dearest.get(model, 0.0), record["cost"])

    def order(self) -> Iterator[tuple[str, int]]:
        """Models and trials shuffled together, so that drift in time favours no cell.

        A trial that depends on another is not listed: it is asked when that one is finished.
        Those that brought no reply before come last, or they could hold up the rest for ever.
        """
        models = sorted(self._done)
        slots = array("Q", range(len(models) * len(self._firsts)))
        Random(self._seed).shuffle(slots)
        last = []
        for slot in slots:
            first, model = divmod(slot, len(models))
            if (job := (models[model], self._firsts[first])) in self._doubtful:
                last.append(job)
            else:
                yield job
        Random(self._tries).shuffle(last)
        yield from last

    def prompt(self, index: int) -> str:
        return self._prompts[32 * index : 32 * index + 32].hex()

    def is_done(self, model: str, index: int) -> bool:
        return bool(self._done[model][index])

    def take_values(self, model: str, index: int) -> Mapping[str, Value]:
        """The reply and scores of a finished trial that others depend on, which are not kept."""
        return self._values.pop((model, index))

    def finish(self, index: int, record: Record) -> None:
        model = record["model"]
        self._done[model][index] = 1
        self.finished += 1
        self.statuses[model][record["status"]] += 1
        if index in self.followers:
            self._values[model, index] = scored_values(record, self.contents.outputs)
