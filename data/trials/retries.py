"""`--carry-control`: what was not tried again at a level keeps the outcome that it had.

That is its control's, unless the level took up another level's failures. The unit is the item,
unless single trials were tried again.
"""

from collections.abc import Collection, Iterator
from dataclasses import dataclass, field
from itertools import combinations, product

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.numbers import counted, exact, series
from matchlift.data.terms import Levels, Setting, cells_of
from matchlift.data.trials import OK, cell_name, invalid_column, level_column, outcome_column
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.controls import check_size
from matchlift.data.trials.selection import STRAYS, Split

MODEL = ("group", "model")
ITEM = (*MODEL, "item")
# A rule that is not exact must be this unlikely by chance, and leave out so many.
CHANCE = 0.01
FEWEST = 5
# The share of its level's wordings that a retried item has, if wordings are crossed with items.
CROSSED = 0.9


@dataclass
class Carried:
    """The trials that were `run`, and the `copies` that each cell gets.

    `follows` names the treated cell whose failures a cell took up. In the cells of `by_trial`,
    an item's trials were tried again one by one.
    """

    run: pl.DataFrame
    copies: dict[str, pl.DataFrame] = field(default_factory=dict)
    follows: dict[str, str] = field(default_factory=dict)
    by_trial: set[str] = field(default_factory=set)

    @property
    def added(self) -> pl.DataFrame:
        return pl.concat([self.run.clear(), *self.copies.values()])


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
    rows.notice("carry-control", "note", _what_was_carried(found, rows.study.outcomes))
    return pl.concat([found.run, added])


def carried(frame: pl.DataFrame, levels: Levels, outcomes: Collection[str]) -> Carried:
    """A table with a row for every item in every cell shows what was not run by empty outcomes."""
    found = _carried(frame, levels, outcomes)
    if not found.added.is_empty():
        return found
    at_control = pl.all_horizontal(pl.col(level_column(f)) == own[0] for f, own in levels.items())
    empty = pl.all_horizontal(map(invalid_column, outcomes))
    if "status" in frame.columns:
        empty = empty & (pl.col("status") == OK) | ~pl.col("collected")
    run = ~empty | at_control
    found = _carried(frame.filter(run), levels, outcomes)
    if found.by_trial:
        return found
    return _carried(frame.filter(run.any().over(*ITEM, "cell")), levels, outcomes)


def _carried(frame: pl.DataFrame, levels: Levels, outcomes: Collection[str]) -> Carried:
    cells = {str(key[0]): part for key, part in frame.partition_by("cell", as_dict=True).items()}
    size = {cell: (part.n_unique(ITEM), part.height) for cell, part in cells.items()}
    settings, found, paired = cells_of(levels), Carried(frame), False
    # The largest first, so that a cell is filled before those that follow it.
    for cell in sorted(cells, key=lambda cell: (size[cell], cell), reverse=True):
        own, setting = cells[cell], settings[cell]
        controls = [
            control
            for equally_near in _controls(setting, levels)
            for control in sorted(equally_near & size.keys(), key=lambda c: (-size[c][0], c))
        ]
        paired = paired or any(own.join(cells[c], on=ITEM, how="semi").height for c in controls)
        copies = [own.clear()]
        for source in _earlier(cell, levels, size, controls):
            if (left := _not_retried(cells[source], own, outcomes)) is None:
                continue
            if source not in controls:
                found.follows[cell] = source
                left = pl.concat([left, found.copies[source]])
            only_here = own.join(cells[source], on=ITEM, how="anti")
            left = _of_models(left, own).join(only_here, on=ITEM, how="anti", maintain_order="left")
            if left.join(own, on=ITEM, how="semi").height:
                found.by_trial.add(cell)
            copies.append(left)
            break
        for control in controls:
            had = pl.concat(part.select(ITEM) for part in (own, *copies))
            left = _of_models(cells[control], own)
            copies.append(left.join(had, on=ITEM, how="anti", maintain_order="left"))
        place = {level_column(factor): pl.lit(level) for factor, level in setting.items()}
        found.copies[cell] = pl.concat(copies).with_columns(cell=pl.lit(cell), copy=True, **place)
    if not paired:
        raise InputError(
            "--carry-control cannot apply: no item was run both at the control and at another "
            "level. Check --item, or leave out --carry-control."
        )
    found.copies = {cell: found.copies[cell] for cell in settings if cell in cells}
    return found


def _controls(setting: Setting, levels: Levels) -> Iterator[set[str]]:
    """The cells that put one of this one's factors back to its control, then two, and so on."""
    moved = [factor for factor, level in setting.items() if level != levels[factor][0]]
    for size in range(1, len(moved) + 1):
        yield {
            cell_name({**setting, **{factor: levels[factor][0] for factor in factors}})
            for factors in combinations(moved, size)
        }


def _earlier(
    cell: str, levels: Levels, size: dict[str, tuple[int, int]], controls: list[str]
) -> Iterator[str]:
    """The larger cells that this one may follow. Along each factor, the smallest comes first."""
    if not (larger := [control for control in controls if size[control] > size[cell]]):
        return
    setting = cells_of(levels)[cell]
    along = [[cell_name({**setting, f: level}) for level in own] for f, own in levels.items()]
    lines = {line[0]: line for line in along}
    for control in filter(lines.__contains__, larger):
        between = [c for c in lines[control] if size[cell] < size.get(c, (0, 0)) < size[control]]
        yield from sorted(between, key=lambda c: (size[c], c))
        yield control


def _of_models(trials: pl.DataFrame, cell: pl.DataFrame) -> pl.DataFrame:
    return trials.join(cell, on=MODEL, how="semi", maintain_order="left")


def _not_retried(
    source: pl.DataFrame, cell: pl.DataFrame, outcomes: Collection[str]
) -> pl.DataFrame | None:
    """The source's trials that did not go on to the cell, if one of its outcomes says which did."""
    tries = cell.group_by(ITEM).agg(tries=pl.len())
    earlier = _of_models(source, cell).join(tries, on=ITEM, how="left", maintain_order="left")
    went_on = pl.col("tries").is_not_null()
    if earlier.filter(went_on).n_unique(ITEM) < (1 - STRAYS) * tries.height:
        return None
    partly = earlier.filter(pl.col("tries") < pl.len().over(ITEM)).n_unique(ITEM)
    values = [side * pl.col(outcome_column(name)) for name in outcomes for side in (1, -1)]
    # An invalid trial may have counted as a failure, or not.
    for value, invalid in product(values, (-1, 1)) if partly else ():
        rank = value.fill_null(invalid * float("inf")).rank("ordinal").over(ITEM)
        marked = earlier.with_columns(value=value, kept=rank <= pl.col("tries").fill_null(0))
        # Items that went on whole or not at all say nothing of single trials.
        split = _split(marked.filter(went_on))
        if split.parted and _decides(split, enough=partly >= FEWEST):
            return marked.filter(~pl.col("kept")).select(source.columns)
    for value in values:
        means = earlier.group_by(ITEM).agg(value=value.mean(), kept=went_on.any())
        if _decides(_split(means)):
            return earlier.filter(~went_on).select(source.columns)
    return None


def _split(units: pl.DataFrame) -> Split:
    units = units.drop_nulls("value")
    kept, rest = (units.filter(kept=side)["value"].to_numpy() for side in (True, False))
    return Split(kept, rest) if len(kept) else Split(kept, kept)


def _decides(split: Split, enough: bool = True) -> bool:
    if (chance := split.chance()) == 1:
        return False
    return (split.alike and split.parted and not split.strays) or (enough and chance < CHANCE)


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
    steps = [
        f"{cell} follows {found.follows[cell]}" for cell in found.copies if cell in found.follows
    ]
    return (
        f"{'A trial' if found.by_trial else 'An item'} that was not run at a level keeps its "
        f"{'latest' if steps else 'control'} outcome, so each effect is the gain over all items. "
        + f"By which items went on, {series(steps, 4)}. " * bool(steps)
        + f"That applies to {counted(trials.height, 'trial' if steps else 'control trial')}"
        + f" (mean {', '.join(said)})" * bool(said)
        + "."
    )
