"""What counted as a failure in a study of retries, and whose failures each cell took up.

A procedure has one rule. It is read once, from the largest retry, and then explains the small ones.
"""

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from statistics import mode
from typing import NamedTuple

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.data.trials import outcome_column
from matchlift.data.trials.retries.selection import STRAYS, Split

# A rule that is not exact must be this unlikely by chance.
CHANCE = 0.01
# A cell that lacks fewer trials than this may have lost them, so it is asked last.
FEWEST = 5
# If whole items went on, at least this share of them have the usual number of retries.
EQUAL = 0.8


@dataclass(frozen=True, eq=False)
class Cell:
    """One group's trials in a cell. A `unit` is a model's item, and `models` has each one's."""

    name: str
    trials: pl.DataFrame
    models: NDArray[np.uint32]

    @staticmethod
    def all_of(group: pl.DataFrame) -> dict[str, "Cell"]:
        """By name, the largest first."""
        group = group.with_columns(unit=pl.struct("model", "item").rank("dense") - 1)
        models = group.unique("unit").sort("unit")["model"].rank("dense").to_numpy()
        cells = [Cell(part["cell"][0], part, models) for part in group.partition_by("cell")]
        # Sorted letters break a tie in the same way whatever the order of the factors.
        cells.sort(key=lambda cell: (cell.size, sorted(cell.name)), reverse=True)
        return {cell.name: cell for cell in cells}

    @cached_property
    def tries(self) -> NDArray[np.intp]:
        """Trials of each unit."""
        return np.bincount(self.trials["unit"], minlength=len(self.models))

    @cached_property
    def has(self) -> NDArray[np.bool_]:
        return self.tries > 0

    @cached_property
    def size(self) -> tuple[int, int]:
        return int(self.has.sum()), self.trials.height

    @cached_property
    def within(self) -> NDArray[np.bool_]:
        """The units of the models that ran this cell."""
        return np.isin(self.models, self.models[self.has])

    def each(self, summary: pl.Expr) -> NDArray[np.float64]:
        """A summary of each unit's trials; NaN where there is none."""
        found = self.trials.group_by("unit").agg(summary.cast(pl.Float64).alias("summary"))
        values = np.full(len(self.models), np.nan)
        values[found["unit"]] = found["summary"]
        return values


class Tally(NamedTuple):
    """For each unit of a cell: the score that is judged, and its failed and invalid trials."""

    score: NDArray[np.float64]
    failures: NDArray[np.float64]
    invalid: NDArray[np.float64]


@dataclass(frozen=True, eq=False)
class Rule:
    """A failure has a `value` under the `limit`: a trial's if `by_trial`, or an item's mean."""

    value: pl.Expr
    limit: float
    by_trial: bool
    _tallies: dict[Cell, Tally] = field(default_factory=dict, init=False)

    def tally(self, cell: Cell) -> Tally:
        if cell not in self._tallies:
            score = self.value.min() if self.by_trial else self.value.mean()
            summaries = score, (self.value < self.limit).sum(), self.value.null_count()
            self._tallies[cell] = Tally(*map(cell.each, summaries))
        return self._tallies[cell]

    def failed(self, cell: Cell) -> NDArray[np.bool_]:
        return self.tally(cell).score < self.limit

    def source_of(self, cell: Cell, earlier: Sequence[Cell]) -> Cell | None:
        """The one whose failures are most nearly this cell's items, if they include them."""
        fits = {}
        for source in earlier:
            # An invalid trial may have counted as a failure.
            tally = self.tally(source)
            invalid = tally.invalid > 0 if self.by_trial else source.has & np.isnan(tally.score)
            failed = self.failed(source) & cell.within | invalid & cell.has
            if (both := (failed & cell.has).sum()) >= (1 - STRAYS) * cell.has.sum():
                fits[source] = both / (failed | cell.has).sum()
                if self.by_trial:
                    fits[source] += self.proportional(source, cell)[1] / cell.has.sum()
        return max(fits, key=fits.__getitem__, default=None)

    def tries_for_each_failure(self, source: Cell, cell: Cell, as_before: bool = False) -> int:
        """How often each failed trial was tried again; 0 if whole items were.

        Items that go on whole have equally many retries, however many of their trials failed.
        """
        if not self.by_trial:
            return 0
        times, fitting = self.proportional(source, cell)
        tries = cell.tries[cell.has]
        equal = (tries == mode(tries)).sum()
        fits = fitting >= len(tries) / 2 and (fitting > equal or (fitting == equal and times == 1))
        # Where many retries were lost, their numbers still vary and never pass the failures.
        tally = self.tally(source)
        within = tries <= (tally.failures + tally.invalid)[cell.has]
        if within.mean() >= 1 - STRAYS and equal < EQUAL * len(tries):
            return 1
        return times if fits or as_before else 0

    def proportional(self, source: Cell, cell: Cell) -> tuple[int, int]:
        """The usual number of retries for each failed trial, and how many items have just that."""
        tally, tries = self.tally(source), cell.tries[cell.has]
        failures, invalid = tally.failures[cell.has], tally.invalid[cell.has]
        ratios = np.ceil(tries[failures > 0] / (failures + invalid)[failures > 0])
        times = int(mode(ratios)) if len(ratios) else 1
        fitting = (tries == times * failures) | (tries == times * (failures + invalid))
        return times, int(fitting.sum())


def find_rule(pairs: Sequence[tuple[Cell, Cell]], outcomes: Collection[str]) -> Rule | None:
    """From the first pair of a control and a treated cell that shows one."""

    def lacking(pair: tuple[Cell, Cell]) -> int:
        control, cell = pair
        return int((control.tries != cell.tries)[cell.within & control.has].sum())

    values = [side * pl.col(outcome_column(name)) for name in outcomes for side in (1, -1)]
    for control, cell in sorted(filter(lacking, pairs), key=lambda pair: lacking(pair) < FEWEST):
        rules = [rule for value in values for rule in _of_trials(control, cell, value)]
        if rules:
            return max(rules, key=lambda rule: rule.proportional(control, cell)[1])
        splits = [_split(control.each(value.mean()), cell) for value in values]
        value, split = min(zip(values, splits, strict=True), key=lambda each: each[1].chance())
        chance = split.chance()
        exact = chance < 1 and split.alike and split.parted and not split.strays
        if exact or chance < CHANCE:
            return Rule(value, split.limit, by_trial=False)
    return None


def _split(values: NDArray[np.float64], cell: Cell) -> Split:
    known = cell.within & ~np.isnan(values)
    return Split(values[known & cell.has], values[known & ~cell.has])


def _of_trials(control: Cell, cell: Cell, value: pl.Expr) -> Iterator[Rule]:
    """The limits under which an item's retries are in proportion to its failed trials."""
    if control.tries.max() < 2:
        return
    trials = control.trials.select("unit", value=value, rank=value.rank("ordinal").over("unit"))
    units, values, ranks = (column.to_numpy() for column in trials.drop_nulls())
    usual = int(mode(cell.tries[cell.has]))
    for times in (times for times in range(1, usual + 1) if usual % times == 0):
        kept = ranks <= np.ceil(cell.tries[units] / times)
        rest = ~kept & cell.within[units]
        if kept.any() and rest.any():
            rule = Rule(value, Split(values[kept], values[rest]).limit, by_trial=True)
            # Only a retried item that also had a success can tell trials from items.
            mixed = (values[rest & cell.has[units]] >= rule.limit).any()
            if mixed and rule.tries_for_each_failure(control, cell):
                yield rule
