"""Trials as positions: which were open, which were right, which was urged and which was picked."""

from dataclasses import dataclass
from functools import cached_property
from string import ascii_uppercase

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.analysis.design.contrasts import urging
from matchlift.analysis.positions.options import (
    MOST_POSITIONS,
    Family,
    UnknownOptionsError,
    families,
    implied_options,
    in_order,
    is_number,
    unplaced_answers,
)
from matchlift.data.trials import Trials

type Array = NDArray[np.float64]
type Mask = NDArray[np.bool_]

FIRST_OPEN = "first open"
LIST = -1


def ordinal(number: int) -> str:
    ending = (
        "th" if 11 <= number % 100 <= 13 else {1: "st", 2: "nd", 3: "rd"}.get(number % 10, "th")
    )
    return f"{number}{ending}"


@dataclass(frozen=True)
class Layout:
    """Trials whose options share one set of positions.

    `open` and `correct` are (pattern, position). `frame` has each trial's `model`, `item`,
    `cluster`, `cell` and `pattern`; `picked` and `urged` as indices of positions (null for none);
    `choice` and `target` as options; `offer` and `order`, which tell apart sets and orders of them;
    and `silent`, true where nothing was urged. `kind` is what one position is called.
    `options` names the options if items share them, `shuffled` is true if they change places, and
    `assumed` if no column says which were open. `answers` are choices with no position: ties.
    """

    name: str
    kind: str
    positions: tuple[str, ...]
    open: Mask
    correct: Mask
    frame: pl.DataFrame
    options: tuple[str, ...]
    shuffled: bool
    assumed: bool
    answers: tuple[str, ...]

    @cached_property
    def rank(self) -> NDArray[np.int64]:
        """Each open position's rank among the open ones, from 0."""
        return np.cumsum(self.open, axis=1) - 1

    @cached_property
    def has_gaps(self) -> bool:
        """Whether closed positions make a rank differ from a position."""
        return bool((self.open & (self.rank != np.arange(len(self.positions)))).any())

    @cached_property
    def first(self) -> Mask:
        """The first open position; all false where that is always the first position."""
        return np.asarray(self.open & (self.rank == 0) & ~self.open[:, 0].all())

    @cached_property
    def blind(self) -> Array:
        """The chance of each position under a blind pick."""
        return np.asarray(self.open / self.open.sum(axis=1, keepdims=True))

    def valid(self, *columns: str) -> pl.DataFrame:
        """These columns and `picked`, for the trials that picked an option."""
        return self.frame.select(*columns, "picked").drop_nulls("picked")

    def answered(self, *columns: str) -> pl.DataFrame:
        """The same with ties and abstentions, for which `picked` is null."""
        answered = pl.col("picked").is_not_null() | pl.col("choice").is_in(self.answers)
        return self.frame.filter(answered).select(*columns, "picked")

    @cached_property
    def counterbalanced(self) -> bool:
        """Whether most items are shown in several orders."""
        if self.has_gaps:
            return False
        orders = self.frame.group_by("item").agg(
            pl.col("order" if self.shuffled else "pattern").n_unique()
        )
        return bool(2 * (orders[:, 1] > 1).sum() > orders.height)

    def spell(self, place: str) -> str:
        """`cell 0`, `the first open cell`."""
        if place not in self.positions:
            return f"the {place} {'option' if self.kind == 'position' else self.kind}"
        if self.kind == "position" and place[0].isdigit() and not is_number(place):
            return f"the {place} position"
        return f"{self.kind} {place}"


def layouts(trials: Trials) -> list[Layout]:
    """One layout for each set of options that keep their places, and one for all other lists."""
    roles = [role for role in ("options", "n_options", "correct") if role in trials.frame]
    frame = _with_roles(trials).with_columns(
        shown=pl.struct(roles).hash() if roles else pl.lit(0, dtype=pl.UInt64)
    )
    shown = frame.group_by("shown").agg(
        *(pl.col(role).first() for role in roles), items=pl.col("item").n_unique()
    )
    listed = "options" in roles and shown["options"].null_count() < shown.height
    answers = unplaced_answers(trials)
    if listed:
        placed = pl.col("options").list.filter(~pl.element().is_in(answers))
        offers = _offers(shown.with_columns(placed) if answers else shown)
        found = families(offers) if frame["item"].n_unique() > 1 else []
    else:
        labels = implied_options(trials, answers)
        size = pl.col("n_options").fill_null(len(labels)) if "n_options" in roles else len(labels)
        options = pl.lit(list(labels), dtype=pl.List(pl.String)).list.head(size)
        offers = _offers(shown.with_columns(options=options))
        found = [Family(labels, fixed=True)]

    fixed = [family for family in found if family.fixed]
    home = {label: index for index, one in enumerate(fixed) for label in one.labels}
    place = {label: index for one in fixed for index, label in enumerate(one.labels)}
    offers = offers.with_columns(
        home=pl.col("label").replace_strict(home, default=LIST, return_dtype=pl.Int64),
        position=pl.col("label").replace_strict(
            place, default=pl.col("rank"), return_dtype=pl.Int64
        ),
    )
    shared = {label for family in found for label in family.labels}
    assumed = not listed and "n_options" not in roles
    result = []
    for (index,), own in sorted(offers.partition_by("home", as_dict=True).items()):
        size = own.select(pl.col("position").max()).item() + 1
        if size > MOST_POSITIONS:
            raise UnknownOptionsError(f"Trials offer more than {MOST_POSITIONS} positions.")
        offered = set(own["label"].unique())
        named = tuple(in_order(offered)) if offered <= shared else ()
        if index == LIST:
            kind, positions = "position", _list_positions(trials, own, size, alone=not fixed)
        else:
            positions = fixed[index].labels
            kind = "position" if is_number(positions[0]) else "option"
        name = _name(named, positions) if offers["home"].n_unique() > 1 else ""
        is_open, right, rows = _patterns(frame, own, len(positions))
        if kind == "position" and (is_open[:, 1:] & ~is_open[:, :-1]).any():
            kind = "cell"
        result.append(
            Layout(
                name,
                kind,
                positions,
                is_open,
                right,
                rows,
                named,
                index == LIST,
                assumed,
                tuple(answers),
            )
        )
    return result


def _with_roles(trials: Trials) -> pl.DataFrame:
    frame = trials.originals()
    absent = [role for role in ("choice", "target") if role not in frame]
    frame = frame.with_columns(pl.lit(None, dtype=pl.String).alias(role) for role in absent)
    untargeted = pl.col("target").is_null()
    targeted = frame["cell"].filter(frame["target"].is_not_null())
    shown, _ = urging(trials.levels, set(frame["cell"].unique()), set(targeted.unique()))
    return frame.with_columns(silent=untargeted | ~pl.col("cell").is_in(shown))


def _offers(shown: pl.DataFrame) -> pl.DataFrame:
    """One row for each option of each list that offers a choice."""
    right = (
        pl.col("correct").list.contains(pl.col("label")) if "correct" in shown else pl.lit(False)
    )
    return (
        shown.filter(pl.col("options").list.len() > 1)
        .with_columns(
            rank=pl.int_ranges(pl.col("options").list.len()),
            label=pl.col("options"),
            order=pl.col("options").hash(),
            offer=pl.col("options").list.sort().hash(),
        )
        .explode("label", "rank")
        .select("shown", "items", "label", "rank", "order", "offer", right=right.fill_null(False))
    )


def _list_positions(
    trials: Trials, offers: pl.DataFrame, size: int, *, alone: bool
) -> tuple[str, ...]:
    """As the user's choices count them, else from 1; beside a board, as ordinals."""
    if not alone:
        return tuple(ordinal(number + 1) for number in range(size))
    coding = trials.study.coding.choice
    if coding == "letter" and size <= len(ascii_uppercase):
        return tuple(ascii_uppercase[:size])
    first = 0 if coding == "from0" or (coding != "from1" and "0" in offers["label"]) else 1
    return tuple(str(first + number) for number in range(size))


def _name(options: tuple[str, ...], positions: tuple[str, ...]) -> str:
    return "/".join(options) if 0 < len(options) <= 4 else f"{positions[0]} to {positions[-1]}"


def _patterns(
    frame: pl.DataFrame, offers: pl.DataFrame, size: int
) -> tuple[Mask, Mask, pl.DataFrame]:
    """A layout's `open`, `correct` and `frame`."""
    offers = offers.with_columns(index=pl.col("shown").rank("dense").cast(pl.Int64) - 1)
    lists = offers.unique("index").sort("index").select("shown", "order", "offer")
    # 0 is closed, 1 open and 2 right.
    states = np.zeros((lists.height, size), dtype=np.uint8)
    states[offers["index"].to_numpy(), offers["position"].to_numpy()] = (
        1 + offers["right"].to_numpy()
    )
    patterns, pattern = np.unique(states, axis=0, return_inverse=True)
    kept = ("model", "item", "cluster", "cell", "shown", "choice", "target", "silent", "position")
    own = frame.select(name for name in kept if name in frame)
    inside = own["shown"].is_in(lists["shown"].implode())
    own = own if inside.all() else own.filter(inside)
    own = _look_up(own, lists.with_columns(pattern=pattern.ravel().astype(np.int32)), ["shown"])
    where = offers.unique(["shown", "label"], keep="first")
    for role, column in (("choice", "picked"), ("target", "urged")):
        place = pl.col("position").cast(pl.Int16).alias(column)
        own = _look_up(own, where.select("shown", place, **{role: "label"}), ["shown", role])
    if offers["home"][0] == LIST and "position" in frame:
        # A list may show one label twice, and then only the position tells which was meant.
        own = own.with_columns(picked=pl.coalesce(pl.col("position").cast(pl.Int16), "picked"))
    return patterns > 0, patterns > 1, own.drop("shown", "position", strict=False)


def _look_up(trials: pl.DataFrame, values: pl.DataFrame, keys: list[str]) -> pl.DataFrame:
    """A left join that does not copy the trials' other columns."""
    found = trials.select(keys).join(values, on=keys, how="left", maintain_order="left")
    return trials.with_columns(found.drop(keys).get_columns())
