"""A study in which only some trials were tried again. The others keep the outcome that they had.

`--retried` says which trials were meant, and `--attempts` which level follows which. What they
leave unsaid is taken from the file only where one rule explains it exactly. Elsewhere an item that
was not run keeps its control's outcome, and a `Doubt` says how far another reading would move that.
"""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from itertools import combinations
from typing import Any

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.study import Study
from matchlift.data.terms import Levels, Setting, cells_of
from matchlift.data.trials import Doubt, cell_name, level_column, outcome_column, value_column
from matchlift.data.trials.columns import Rows
from matchlift.data.trials.controls import check_size
from matchlift.data.trials.outcomes import is_stored
from matchlift.data.trials.retries.carry import ITEM, carry_items, carry_trials, is_blank
from matchlift.data.trials.retries.rules import Rule, best_rule
from matchlift.data.values import match_level

CARRIED = FindingKind(
    "carry-control",
    "qualify",
    "{n:#trial} that {n:was/were} not tried again {n:keeps its/keep their} latest outcome, so each "
    "effect is the gain over all items.",
    "{chain:?The attempts follow one another: {chain}. }"
    "{ignored:?Retries of trials that were not meant to have one are ignored: {ignored} of them.}",
    severity="note",
)
UNFINISHED = FindingKind(
    "carry-control",
    "qualify",
    "{model} lacks {n:#retry/retries} at {cells}.",
    "Its estimates there assume that those would have gone like the others, and use the same share "
    "of the items that needed no retry.",
    remedy="Collect them, or narrow --retried to the trials that were really meant.",
)
OTHER_RULE = FindingKind(
    "selected-on-outcome",
    "withhold",
    "The file does not show which trials were meant to be tried again at {cells}.",
    "Nearly those with {rule} at {source:cell} were: {missed} of them were not, and {strays} "
    "others were.",
    readings={"If just those were meant": "--retried {rule}"},
)
OTHER_ORDER = FindingKind(
    "selected-on-outcome",
    "withhold",
    "{cells} seems to follow {source:cell} and not the control, and the file leaves a doubt.",
    readings={"If the attempts follow one another": "--attempts {attempts}"},
)
OTHER_ORDER_AND_RULE = FindingKind(
    OTHER_ORDER.check,
    "withhold",
    OTHER_ORDER.reason,
    OTHER_RULE.meaning,
    readings={"If each attempt was meant for just those": "--attempts {attempts} --retried {rule}"},
)


def carry_forward(
    rows: Rows, frame: pl.DataFrame, levels: Levels
) -> tuple[pl.DataFrame, list[Doubt]]:
    """The trials with a copy, in each cell, of those that were not tried again there."""
    study = rows.study
    flag = "--retried" if study.retried else "--attempts" if study.attempts else "--carry-control"
    if not levels:
        raise InputError(f"{flag} needs a control to carry. Name it with --factor.")
    if not study.outcomes:
        raise InputError(f"{flag} needs an outcome to carry. Name it with --outcome.")
    if study.columns.imply_followed:
        raise InputError(
            f"{flag} cannot apply with --target: an item that was not run had no option pushed. "
            "Leave out one of the two."
        )
    frame = frame.with_columns(again=_meant(rows, frame), blank=is_blank(frame, study.outcomes))
    groups = [_Group(study, levels, part) for part in frame.partition_by("group")]
    doubts = [doubt for group in groups for doubt in group.complete()]
    if not any(group.is_paired for group in groups):
        raise InputError(
            f"{flag} cannot apply: no item was run both at the control and at another level. "
            f"Check --item, or leave out {flag}."
        )
    carried = pl.concat(cell for group in groups for cell in group.used.values())
    check_size(carried.height)
    _notice(rows, frame, carried, max((group.chain(group.follows) for group in groups), key=len))
    return carried.drop("again", "blank").sort("copy", "row", maintain_order=True), doubts


def _meant(rows: Rows, frame: pl.DataFrame) -> pl.Expr:
    """The value of `retried` for each trial. It may name an outcome that is no column."""
    study = rows.study
    if not study.retried:
        return pl.lit(None, pl.Boolean)
    from matchlift.data.trials.sql import Expression

    trials = frame.unique("row").sort("row")
    derived = [name for name, spec in study.outcomes.items() if not is_stored(rows, name, spec)]
    table = rows.table[trials["row"]].with_columns(
        trials[value_column(n)].alias(n) for n in derived
    )
    meant = Expression(study.retried, "--retried", condition=True).evaluate(
        table, study.data.decimal
    )
    if not meant.any():
        raise InputError(
            f"--retried {quoted(study.retried, 200)} is true of no trial. Give the condition under "
            'which a trial was to be tried again, as in --retried "correct = 0".'
        )
    return pl.col("row").replace_strict(trials["row"], meant)


def _notice(rows: Rows, before: pl.DataFrame, carried: pl.DataFrame, chain: list[str]) -> None:
    copies = carried.join(before, on=("row", "cell"), how="anti")
    ignored = before.filter(~pl.col("blank")).join(carried, on="row", how="anti").height
    n = copies.filter("collected")["row"].n_unique()
    rows.notice(CARRIED(n=n, ignored=ignored, chain=chain if len(chain) > 2 else []))
    lost = copies.filter(~pl.col("collected"), "again").group_by("group", "model", "cell").len()
    for group, model, cell, count in lost.sort(pl.all()).iter_rows():
        rows.notice(UNFINISHED(group=group, model=model, cells=[cell], n=count))


@dataclass
class _Group:
    """One group's cells as they are `used`, and as the `other` reading would complete them.

    `follows` and `might_follow` give each retried cell's source in those two readings.
    """

    study: Study
    levels: Levels
    frame: pl.DataFrame
    is_paired: bool = False
    used: dict[str, pl.DataFrame] = field(default_factory=dict)
    other: dict[str, pl.DataFrame] = field(default_factory=dict)
    follows: dict[str, str] = field(default_factory=dict)
    might_follow: dict[str, str] = field(default_factory=dict)

    def __post_init__(self) -> None:
        self.settings, self.order = cells_of(self.levels), _attempts(self.study, self.levels)
        self.rows = {part["cell"][0]: part for part in self.frame.partition_by("cell")}
        self.run = {name: part.filter(~pl.col("blank")) for name, part in self.rows.items()}

    def complete(self) -> list[Doubt]:
        """Fill `used`, each cell after those that it could follow."""
        sizes = {name: (run.n_unique(ITEM), run.height) for name, run in self.run.items()}
        # Sorted letters break a tie in the same way whatever the order of the factors.
        names = sorted(self.rows, key=lambda name: (sizes[name], sorted(name)), reverse=True)
        sources = {name: self._source(name, names) for name in names}
        doubted: dict[str, Rule | None] = {}
        while names:
            name = next(name for name in names if sources[name] not in names)
            names.remove(name)
            if source := sources[name]:
                self._complete(name, source, doubted)
            else:
                self.used[name] = self.other[name] = self.rows[name]
        return [doubt for name, rule in doubted.items() for doubt in self._doubts(name, rule)]

    def _complete(self, name: str, source: str, doubted: dict[str, Rule | None]) -> None:
        study, run = self.study, self.run[name]
        self.is_paired |= not self.rows[name].join(self.rows[source], ITEM, how="semi").is_empty()
        rivals = {source: self.other[source]}
        if not self.order:
            rivals = {cell: rows for cell, rows in self.other.items() if cell != source} | rivals
        rule = best_rule(rivals, run, study) if not (study.retried and self.order) else None
        again = pl.col("again") if study.retried else None
        reading = rule.source if rule else self._nest(name, rivals) or source
        if again is None and rule and rule.is_exact:
            source, again = rule.source, rule.again
        self.follows[name], self.might_follow[name] = source, reading
        self.used[name] = self.other[name] = self._filled(name, self.used[source], again)
        is_open = reading != source or (again is None and rule is not None)
        if is_open or source in doubted:
            doubted[name] = rule
            meant = rule.again if rule and not study.retried else again
            self.other[name] = self._filled(name, self.other[reading], meant)

    def _filled(self, name: str, earlier: pl.DataFrame, again: pl.Expr | None) -> pl.DataFrame:
        retries = self.rows[name]
        took_part = pl.col("model").is_in(retries["model"].unique().implode())
        if again is None:
            run = self.run[name]
            # Where a table has a row for every item, those with nothing in them were not run.
            absent = earlier.filter(took_part).join(retries, on=ITEM, how="anti").height
            if retries.height - run.height > 10 * absent:
                retries = retries.join(run, on=ITEM, how="semi", maintain_order="left")
            filled = carry_items(earlier.filter(took_part), retries)
        else:
            # A model with nothing left to retry has finished, and has not missed the level.
            earlier = earlier.with_columns(again=again)
            earlier = earlier.filter(took_part | ~pl.col("again").any().over("model"))
            filled = carry_trials(earlier, retries)
        place = {level_column(factor): pl.lit(at) for factor, at in self.settings[name].items()}
        return filled.with_columns(cell=pl.lit(name), **place)

    def _source(self, name: str, largest_first: list[str]) -> str | None:
        """The cell that this one follows by the study's word, or else its nearest control."""
        setting, levels = self.settings[name], self.levels
        moved = [factor for factor, level in setting.items() if level != levels[factor][0]]
        if self.order or self.study.retried:
            retried = [factor for factor in moved if self._is_retried(factor)]
            if not retried:
                return None
            chain = self.order.get(retried[0], [])
            level = setting[retried[0]]
            before = chain[: chain.index(level)] if level in chain else []
            changes = [{retried[0]: earlier} for earlier in reversed(before)]
            for change in (*changes, {factor: levels[factor][0] for factor in retried}):
                if (cell := cell_name({**setting, **change})) in self.rows:
                    return cell
        for size in range(1, len(moved) + 1):
            resets = ({f: levels[f][0] for f in some} for some in combinations(moved, size))
            controls = {cell_name({**setting, **reset}) for reset in resets}
            if nearest := [cell for cell in largest_first if cell in controls]:
                return nearest[0]
        return None

    def _is_retried(self, factor: str) -> bool:
        """Among several factors, whether this one's levels lack most items that needed no retry."""
        if self.order or len(self.levels) == 1:
            return not self.order or factor in self.order
        control: Setting = {name: names[0] for name, names in self.levels.items()}
        first = self.rows.get(cell_name(control), self.frame.clear())
        passed = first.filter(~pl.col("again").any().over(ITEM))

        def lacks_them(moved: str) -> bool:
            cells = (cell_name({**control, moved: level}) for level in self.levels[moved][1:])
            had = (passed.join(self.run[c], ITEM, how="semi") for c in cells if c in self.run)
            return any(part.height < passed.height / 2 for part in had)

        retried = [name for name in self.levels if lacks_them(name)]
        if not retried:
            raise InputError(
                f"--retried does not tell which of {listing(self.levels)} counts the attempts. "
                "Name its first try and its retry with --attempts."
            )
        return factor in retried

    def _nest(self, name: str, rivals: Mapping[str, pl.DataFrame]) -> str | None:
        """The smallest retried cell that has all of this one's items, and more."""
        items = self.run[name].select(ITEM).unique()
        for cell in reversed([cell for cell in rivals if cell in self.follows]):
            theirs = self.run[cell].select(ITEM).unique().join(items, on="model", how="semi")
            is_partial = self.used[cell]["copy"].any() and not self.study.retried
            if is_partial and items.height == items.join(theirs, ITEM).height < theirs.height:
                return cell
        return None

    def chain(self, follows: Mapping[str, str]) -> list[str]:
        """The levels of the longest run of cells that follow one another."""
        paths = [[name] for name in follows]
        for path in paths:
            while path[0] in follows:
                path.insert(0, follows[path[0]])
        path = max(paths, key=len, default=[])
        by_factor = ([self.settings[cell][factor] for cell in path] for factor in self.levels)
        return max((list(dict.fromkeys(steps)) for steps in by_factor), key=len)

    def _doubts(self, name: str, rule: Rule | None) -> Iterator[Doubt]:
        source = self.might_follow[name]
        seen: dict[str, Any] = {"source": source}
        seen["attempts"] = ",".join(self.chain(self.might_follow))
        kind = OTHER_ORDER
        if rule and not self.study.retried:
            kind = OTHER_ORDER_AND_RULE if source in self.follows and not self.order else OTHER_RULE
            seen |= {"rule": rule.sql, "missed": rule.cut.missed, "strays": rule.cut.strays}
        for outcome in self.study.outcomes:
            score = pl.col(outcome_column(outcome)).mean()
            used, other = (
                dict(cells[name].group_by(ITEM).agg(score).group_by("model").agg(score).rows())
                for cells in (self.used, self.other)
            )
            for model in sorted(used.keys() & other.keys()):
                if used[model] is not None and other[model] is not None:
                    place = {"group": self.frame["group"][0], "outcome": outcome, "model": model}
                    finding = kind(**place, cells=[name], **seen)
                    yield Doubt(finding, other[model] - used[model])


def _attempts(study: Study, levels: Levels) -> dict[str, list[str]]:
    """The factor whose levels `attempts` lists, with them as the trials spell them."""
    if not study.attempts:
        return {}
    matched = {f: [match_level(at, names) for at in study.attempts] for f, names in levels.items()}
    fitting = {f: [at for at in found if at] for f, found in matched.items() if None not in found}
    # Of factors with the same levels, such as 0 and 1, the likeliest has no others.
    whole = {
        factor: found for factor, found in fitting.items() if len(found) == len(levels[factor])
    }
    typed = f"--attempts {quoted(','.join(study.attempts), 200)}"
    if len(whole or fitting) != 1:
        known = "; ".join(f"{factor} has {listing(names)}" for factor, names in levels.items())
        raise InputError(f"{typed} must list levels that just one factor has: {known}.")
    [(factor, chain)] = (whole or fitting).items()
    if levels[factor][0] in chain[1:] or len(set(chain)) < len(chain):
        raise InputError(
            f"{typed} must name each level once, in the order in which they were run, and the "
            f"control, {quoted(levels[factor][0])}, can only be the first."
        )
    return {factor: chain}
