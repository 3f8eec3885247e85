"""What every check is given: one group's trials, and the work that checks share."""

from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, cast

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.positions.balance import Balance, balances
from matchlift.analysis.positions.layout import Layout, layouts
from matchlift.analysis.positions.options import UnknownOptionsError
from matchlift.analysis.positions.preference import ChoiceFit, fit_preferences
from matchlift.analysis.questions.properties import Subgroups
from matchlift.data.findings import Finding
from matchlift.data.results.estimates import EffectRow, MeanRow
from matchlift.data.terms import cells_of
from matchlift.data.trials import Trials, cell_name, invalid_column, outcome_column

# Rows that share these are repetitions.
UNIT = ("model", "item", "cell")
MOST_ROWS = 200_000
# The smallest change in an outcome that matters, where the study states no rope.
SHARE_SIZE = 0.05
SD_SIZE = 0.2
PRACTICAL_SIZES = "The practical size is the rope, or else 5 points of a share or 0.2 SD."


@dataclass(frozen=True)
class Context:
    """One group's design. `groups` counts all of them, since each adds comparisons.

    `planned` is true before any trial of the study is collected. `subgroups` are those that the
    study asks about. `withholding` has what the checks that have run so far withhold.
    """

    design: Design
    groups: int = 1
    planned: bool = False
    subgroups: Sequence[Subgroups] = ()
    withholding: list[Finding] = field(default_factory=list, init=False, repr=False)
    _done: dict[Callable[..., Any], Any] = field(default_factory=dict, init=False, repr=False)

    def once[T](self, work: Callable[["Context"], T]) -> T:
        """One check's result that another needs too, so that a fault is reported by one of them."""
        if work not in self._done:
            self._done[work] = work(self)
        return cast(T, self._done[work])

    def is_withheld(
        self, outcome: str, model: str, term: str = "", cells: Collection[str] = ()
    ) -> bool:
        """Whether the model's effect is, or with no term its mean, so that no finding quotes it."""
        table = EffectRow.TABLE if term else MeanRow.TABLE
        return any(
            finding.touches(outcome=outcome, models=[model], cells=cells, term=term, table=table)
            for finding in self.withholding
        )

    @property
    def from_harness(self) -> bool:
        study = self.trials.study
        return bool(study.games or study.task or study.replay)

    @property
    def trials(self) -> Trials:
        return self.design.trials

    @property
    def group(self) -> str:
        return self.design.group

    @property
    def frame(self) -> pl.DataFrame:
        return self.trials.frame

    def has(self, role: str) -> bool:
        """Whether any trial of this group fills the role."""
        return role in self.frame.columns and self.frame[role].null_count() < self.frame.height

    @cached_property
    def collected(self) -> pl.DataFrame:
        if self.frame["collected"].all():
            return self.frame
        return self.frame.filter("collected")

    @cached_property
    def originals(self) -> pl.DataFrame:
        """Each row of the table once, though a shared or carried control stands in more places."""
        return self.trials.originals()

    @cached_property
    def replies(self) -> pl.DataFrame:
        """Those of the `originals` that were collected."""
        frame = self.originals
        return frame if frame["collected"].all() else frame.filter("collected")

    @cached_property
    def sample(self) -> pl.DataFrame:
        """The `originals` on enough items to judge a table's layout by, each with its `unit`.

        The trials of a unit are averaged. Independent runs are all averaged within their cell.
        """
        frame = self.originals
        if frame.height > MOST_ROWS:
            kept = frame.filter(pl.col("item").hash() % (frame.height // MOST_ROWS + 1) == 0)
            frame = kept if kept["item"].n_unique() >= 20 else frame
        keys = ("model", "cell") if self.trials.study.data.independent else UNIT
        return frame.with_columns(unit=pl.struct(keys).hash())

    @cached_property
    def cell_counts(self) -> pl.DataFrame:
        """Each model's trials in each cell: collected, not collected, and invalid by outcome."""
        counts = self.frame.group_by("model", "cell").agg(
            *(pl.col(invalid_column(name)).sum() for name in self.outcomes),
            n_trials=pl.col("collected").sum(),
            n_uncollected=(~pl.col("collected")).sum(),
        )
        return counts.sort("model", "cell")

    @property
    def is_complete(self) -> bool:
        """True only if every model has every item in each of its cells."""
        if not self.outcomes or self.trials.scale(self.outcomes[0]).is_matched:
            return False
        planned = self.design.panel(self.outcomes[0]).planned
        return planned.shape[1] == self.cell_counts.height and bool(planned.all())

    @cached_property
    def records_failures(self) -> bool:
        """Whether a failed reply would show. Without that it may have been scored as wrong."""
        return "error" in self.frame or any(map(self.has, ("status", "finish_reason", "choice")))

    @cached_property
    def outcomes(self) -> tuple[str, ...]:
        """The outcomes that have replies. Keyword tags have checks of their own."""
        study = self.trials.study
        if self.collected.is_empty():
            return ()
        present = [name for name in study.outcomes if outcome_column(name) in self.frame.columns]
        if study.task and study.task.kind:
            # A group of one kind of item lacks the outcomes of the others.
            present = [
                name
                for name in present
                if self.frame[outcome_column(name)].count()
                or self.frame[invalid_column(name)].any()
            ]
        return tuple(name for name in present if name not in study.tags)

    @cached_property
    def levels(self) -> dict[str, tuple[str, ...]]:
        """The levels that occur in this group, in the study's order."""
        cells = cells_of(self.trials.levels)
        found = {pair for cell in set(self.cell_counts["cell"]) for pair in cells[cell].items()}
        return {
            name: tuple(level for level in levels if (name, level) in found)
            for name, levels in self.trials.levels.items()
        }

    @cached_property
    def varied(self) -> tuple[str, ...]:
        """The factors that have two levels or more here."""
        return tuple(name for name, levels in self.levels.items() if len(levels) > 1)

    @property
    def control(self) -> str:
        """The all-control cell."""
        return cell_name({name: levels[0] for name, levels in self.trials.levels.items()})

    @cached_property
    def invalid_sets(self) -> list[tuple[str, ...]]:
        """Outcomes that have invalid trials; those that lose the same trials come together."""
        sets: list[list[str]] = []
        for name in self.outcomes:
            flags = self.collected[invalid_column(name)]
            if not flags.any():
                continue
            same = [s for s in sets if flags.equals(self.collected[invalid_column(s[0])])]
            if same:
                same[0].append(name)
            else:
                sets.append([name])
        return [tuple(names) for names in sets]

    @cached_property
    def _layouts(self) -> tuple[list[Layout], str]:
        if not any(self.has(role) for role in ("choice", "target", "correct")):
            return [], ""
        try:
            return layouts(self.trials), ""
        except UnknownOptionsError as reason:
            return [], str(reason)

    @property
    def layouts(self) -> list[Layout]:
        return self._layouts[0]

    @property
    def unknown_options(self) -> str:
        """Why there is no layout, if a flag would give one."""
        return self._layouts[1]

    @cached_property
    def balances(self) -> dict[str, list[Balance]]:
        """By the layout's name."""
        return {layout.name: balances(layout) for layout in self.layouts}

    @cached_property
    def choice_fits(self) -> list[ChoiceFit]:
        """The choice model's fit for each layout that has valid choices."""
        fits = (fit_preferences(layout, self.trials.study) for layout in self.layouts)
        return [fitted for fitted in fits if fitted]

    def practical_size(self, outcome: str, spread: float) -> float:
        """The outcome's rope if it has one; `spread` is its standard deviation."""
        rope = self.trials.study.outcomes[outcome].rope
        return rope or (SHARE_SIZE if self.trials.scale(outcome).is_share else SD_SIZE * spread)
