"""`--carry-control`: what was not tried again at a level keeps the outcome that it had.

That is its control's, unless the level took up another level's failures. The unit is the item,
unless single trials were tried again.
"""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted, exact, series
from matchlift.data.terms import Levels, Setting, cells_of
from matchlift.data.trials import OK, cell_name, invalid_column, level_column, outcome_column
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.controls import check_size
from matchlift.data.trials.retries.rule import Cell, Rule, find_rule
from matchlift.data.values import natural_key

MODEL = ("group", "model")
ITEM = (*MODEL, "item")
# The share of its level's wordings that a retried item has, if wordings are crossed with items.
CROSSED = 0.9
# A table with so many empty rows for each absent one marks what was not run by leaving it empty.
PADDED = 10


@dataclass
class Carried:
    """The trials that were `run`, and the `copies` that the cells get.

    `follows` has each cell that took up a treated cell's failures, and that cell. `by_trial` is
    true if some item's trials were tried again one by one.
    """

    run: pl.DataFrame
    copies: list[pl.DataFrame] = field(default_factory=list)
    follows: set[tuple[str, str]] = field(default_factory=set)
    by_trial: bool = False

    @property
    def added(self) -> pl.DataFrame:
        return pl.concat([self.run.clear(), *self.copies])


def carry_control(rows: Rows, frame: pl.DataFrame, levels: Levels) -> pl.DataFrame:
    """The trials, with a copy in each cell of those that were not tried again there."""
    if not levels:
        raise InputError("--carry-control needs a control to carry. Name it with --factor.")
    if rows.study.columns.imply_followed:
        raise InputError(
            "--carry-control cannot apply with --target: an item that was not run had no option "
            "pushed. Leave out one of the two."
        )
    found = carried(frame, levels, rows.study.outcomes)
    added = _in_every_wording(found.run, found.added) if "template" in frame else found.added
    check_size(found.run.height + added.height)
    rows.notice(Finding("carry-control", "note", _what_was_carried(found, rows.study.outcomes)))
    return pl.concat([found.run, added])


def carried(frame: pl.DataFrame, levels: Levels, outcomes: Collection[str]) -> Carried:
    """A table with a row for every item in every cell shows what was not run by empty outcomes."""
    at_control = pl.all_horizontal(pl.col(level_column(f)) == own[0] for f, own in levels.items())
    empty = pl.all_horizontal(map(invalid_column, outcomes))
    if "status" in frame.columns:
        empty = empty & (pl.col("status") == OK) | ~pl.col("collected")
    run = ~empty | at_control
    found, filled = _carried(frame, levels, outcomes), frame.filter(run)
    if frame.height - filled.height <= PADDED * found.added.height:
        return found
    found = _carried(filled, levels, outcomes)
    if found.by_trial:
        return found
    return _carried(frame.filter(run.any().over(*ITEM, "cell")), levels, outcomes)


def _carried(frame: pl.DataFrame, levels: Levels, outcomes: Collection[str]) -> Carried:
    found, settings, paired = Carried(frame), cells_of(levels), False
    for group in frame.partition_by("group"):
        cells = Cell.all_of(group)
        controls = {name: _controls(settings[name], levels, cells) for name in cells}
        pairs = [(cells[control], cells[name]) for name, own in controls.items() for control in own]
        paired = paired or any((a.has & b.has).any() for a, b in pairs)
        _fill(found, cells, controls, settings, find_rule(pairs, outcomes))
    if not paired:
        raise InputError(
            "--carry-control cannot apply: no item was run both at the control and at another "
            "level. Check --item, or leave out --carry-control."
        )
    return found


def _controls(setting: Setting, levels: Levels, cells: Mapping[str, Cell]) -> list[str]:
    """The cells that put some of its factors back to their controls: nearest, then largest."""
    moved = [factor for factor, level in setting.items() if level != levels[factor][0]]
    steps = {
        cell_name({**setting, **{factor: levels[factor][0] for factor in factors}}): size
        for size in range(1, len(moved) + 1)
        for factors in combinations(moved, size)
    }
    order = list(cells)
    return sorted(steps.keys() & cells.keys(), key=lambda name: (steps[name], order.index(name)))


def _fill(
    found: Carried,
    cells: Mapping[str, Cell],
    controls: Mapping[str, list[str]],
    settings: Mapping[str, Setting],
    rule: Rule | None,
) -> None:
    """The largest cell comes first, so each is filled before those that follow it."""
    copies: dict[str, pl.DataFrame] = {}
    by_trial: set[str] = set()
    for name, cell in cells.items():
        parts = [cell.trials.clear()]
        larger = (other for other in cells if cells[other].size > cell.size and controls[name])
        earlier = [cells[other] for other in dict.fromkeys([*controls[name], *larger])]
        # Of two that fit equally well, the smaller came later.
        earlier.sort(key=lambda other: other.size[0])
        if rule and (source := rule.source_of(cell, earlier)):
            before = copies.get(source.name, parts[0])
            times = rule.tries_for_each_failure(source, cell, source.name in by_trial)
            parts.append(_not_retried(rule, source, before, cell, times))
            by_trial |= {name} if times else set()
            if source.name not in controls[name]:
                found.follows.add((name, source.name))
        for control in controls[name]:
            had = pl.concat(part["unit"] for part in (cell.trials, *parts))
            own = pl.col("model").is_in(cell.trials["model"].unique().implode())
            parts.append(cells[control].trials.filter(own, ~pl.col("unit").is_in(had.implode())))
        place = {level_column(factor): pl.lit(level) for factor, level in settings[name].items()}
        copies[name] = pl.concat(parts).with_columns(cell=pl.lit(name), copy=True, **place)
    found.by_trial |= bool(by_trial)
    found.copies += (copies[name].drop("unit") for name in settings if name in copies)


def _not_retried(
    rule: Rule, source: Cell, before: pl.DataFrame, cell: Cell, times: int
) -> pl.DataFrame:
    """Of the source's trials and those carried to it `before`, the ones that did not go on.

    If each failed trial was tried `times` times, the others count as often. 0 means whole items.
    """
    failing = source.trials.filter(rule.failed(source)[source.trials["unit"]])["model"]
    unfinished = pl.col("model").is_in(failing.unique().implode())
    # A model with no failure left has finished, and has not missed the level.
    wanted = pl.col("model").is_in(cell.trials["model"].unique().implode()) | ~unfinished
    trials = pl.concat([source.trials, before]).with_columns(
        own=pl.int_range(pl.len()) < source.trials.height
    )
    trials = trials.filter(wanted)
    if not times:
        return trials.filter(~cell.has[trials["unit"]]).drop("own")
    trials = pl.concat(_repeated(trials, cell, times))
    # An invalid trial is a failure only if the item has more retries than failures.
    failed = (rule.value < rule.limit).cast(pl.Float64).fill_null(0.5)
    turn = (
        pl.struct(~pl.col("own"), -failed, rule.value.alias("value")).rank("ordinal").over("unit")
    )
    return trials.filter(turn > pl.Series(cell.tries[trials["unit"]])).drop("own")


def _repeated(trials: pl.DataFrame, cell: Cell, times: int) -> Iterator[pl.DataFrame]:
    """Once for each wording of the retry, if that is why there are several tries."""
    wordings = sorted(set(cell.trials.get_column("template", default=pl.Series()).drop_nulls()))
    for nth in range(times):
        worded = len(wordings) == times > 1
        yield trials.with_columns(template=pl.lit(wordings[nth])) if worded else trials


def _in_every_wording(run: pl.DataFrame, added: pl.DataFrame) -> pl.DataFrame:
    """A copy whose wording is none of its cell's has none: it stands beside each of them."""
    worded = run.drop_nulls("template")
    used = worded.select(pl.struct("cell", "template").unique()).to_series()
    foreign = ~pl.struct("cell", "template").is_in(used.implode())
    share = pl.col("template").n_unique().over(*ITEM, "cell") / pl.col("template").n_unique().over(
        *MODEL, "cell"
    )
    crossed = (
        worded.join(added.filter(foreign), on="cell", how="semi")
        .with_columns(share=share)
        .group_by("cell")
        .agg(pl.col("share").mean())
    )
    if rotated := sorted(crossed.filter(pl.col("share") < CROSSED)["cell"]):
        raise InputError(
            f"--carry-control cannot apply with --template: at {rotated[0]} each wording has only "
            "some of the retried items, so none has a gain over all items. Leave out --template."
        )
    return added.with_columns(template=pl.when(~foreign).then("template"))


def _what_was_carried(found: Carried, outcomes: Collection[str]) -> str:
    if (trials := found.added.unique("row")).is_empty():
        return "--carry-control changed nothing: every item was run at every level."
    means = {name: trials[outcome_column(name)].drop_nulls().to_numpy() for name in outcomes}
    said = [f"{name} {exact(round(own.mean(), 3))}" for name, own in means.items() if len(own)]
    steps = sorted((f"{cell} follows {source}" for cell, source in found.follows), key=natural_key)
    return (
        f"{'A trial' if found.by_trial else 'An item'} that was not run at a level keeps its "
        f"{'latest' if steps else 'control'} outcome, so each effect is the gain over all items. "
        + f"By which items went on, {series(steps, 4)}. " * bool(steps)
        + f"That applies to {counted(trials.height, 'trial' if steps else 'control trial')}"
        + f" (mean {', '.join(said)})" * bool(said)
        + "."
    )
