"""A few items of a task, for a pilot."""

from collections import Counter
from collections.abc import Collection, Mapping, Sequence
from dataclasses import replace
from itertools import zip_longest
from random import Random

from matchlift.harness.core.interface import Json, Player, Reply, Request, Score, Task, Trial, Value


class Sample(Task):
    """`items` items at random, taken in turn from each combination of the columns `strata`.

    Each is asked in every combination of the columns `cells`, with all its later turns, and twice
    if the task repeats it: only that tells the variation of items from that of repetitions.
    """

    def __init__(
        self, task: Task, items: int, strata: Collection[str], cells: Collection[str], seed: int
    ) -> None:
        self._task, self.reads_one_token = task, task.reads_one_token
        wanted = _draw(task.trials(), items, strata, seed)
        self._trials: list[Trial] = []
        places: dict[int, int] = {}
        asked = Counter[tuple[Value, ...]]()
        for index, trial in enumerate(task.trials()):
            if trial.after is None:
                cell = tuple(map(trial.columns.get, ("item", *cells)))
                if trial.columns["item"] not in wanted or asked[cell] == 2:
                    continue
                asked[cell] += 1
            elif trial.after in places:
                trial = replace(trial, after=places[trial.after])
            else:
                continue
            places[index] = len(self._trials)
            self._trials.append(trial)

    def trials(self) -> Sequence[Trial]:
        return self._trials

    def render(self, trial: Trial, earlier: Sequence[Mapping[str, Value]]) -> Request:
        return self._task.render(trial, earlier)

    def score(self, trial: Trial, reply: Reply) -> Score:
        return self._task.score(trial, reply)

    def outputs(self) -> Mapping[str, type]:
        return self._task.outputs()

    def scoring(self) -> Json:
        return self._task.scoring()

    def load_code(self) -> None:
        self._task.load_code()

    def forfeit(self) -> Mapping[str, Value]:
        return self._task.forfeit()

    def players(self) -> Mapping[str, Player]:
        return self._task.players()


def _draw(trials: Sequence[Trial], count: int, strata: Collection[str], seed: int) -> set[Value]:
    groups: dict[tuple[Value, ...], dict[Value, None]] = {}
    for trial in trials:
        groups.setdefault(tuple(map(trial.columns.get, strata)), {})[trial.columns["item"]] = None
    shuffled = [Random(seed).sample(list(items), len(items)) for items in groups.values()]
    in_turn = (item for turn in zip_longest(*shuffled) for item in turn if item is not None)
    return set(list(dict.fromkeys(in_turn))[:count])
