"""For a study that does not say which trials were meant to be tried again: what the file shows."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.data.study import Study
from matchlift.data.trials import value_column
from matchlift.data.trials.retries.carry import ITEM
from matchlift.data.trials.selection import Cut, best_cut, over_repetitions, sql_name

# A cut that is not exact counts only if it is this unlikely by chance, and has few strays.
CHANCE = 0.01
MOST_STRAYS = 0.5


@dataclass(frozen=True)
class Rule:
    """The trials of the cell `source` whose `value` is within the cut went on. `sql` picks them."""

    source: str
    value: pl.Expr
    cut: Cut
    sql: str

    @property
    def again(self) -> pl.Expr:
        return self.cut.side * self.value <= self.cut.side * self.cut.limit

    @property
    def is_exact(self) -> bool:
        return not (self.cut.strays or self.cut.missed)


def best_rule(sources: Mapping[str, pl.DataFrame], run: pl.DataFrame, study: Study) -> Rule | None:
    """The cut on one source that best explains what was `run`; the last of equals."""
    tries = run.group_by(ITEM).agg(tries=pl.len())
    rules = [
        rule
        for name, earlier in sources.items()
        for rule in _rules(name, earlier.join(run, on="model", how="semi"), tries, study)
        if rule.is_exact or (rule.cut.stray_ratio <= MOST_STRAYS and rule.cut.chance < CHANCE)
    ]
    return max(reversed(rules), key=lambda rule: rule.cut.fit, default=None)


def _rules(source: str, earlier: pl.DataFrame, tries: pl.DataFrame, study: Study) -> Iterator[Rule]:
    earlier = earlier.join(tries, on=ITEM, how="left").with_columns(pl.col("tries").fill_null(0))
    first = pl.struct(ITEM).is_first_distinct()
    is_repeated = not earlier.select(first.all()).item()
    # Each failed trial may have been tried again several times.
    times = int(np.gcd.reduce(tries["tries"].to_numpy())) or 1

    def cut_of(value: pl.Expr, kept: pl.Expr, among: pl.Expr, side: int) -> Cut | None:
        parts = earlier.select(value=value, kept=kept, among=among).filter("among")
        return best_cut(parts["value"].to_numpy(), parts["kept"].to_numpy(), side)

    for name in study.outcomes:
        score = pl.col(value_column(name))
        for side, worst in ((1, "MIN"), (-1, "MAX")):
            summaries = {sql_name(name): score}
            if is_repeated:
                summaries = {
                    over_repetitions("AVG", name, study): score.mean().round(12).over(ITEM),
                    over_repetitions(worst, name, study): side * (side * score).min().over(ITEM),
                }
            for sql, value in summaries.items():
                if cut := cut_of(value, pl.col("tries") > 0, first, side):
                    yield Rule(source, value, cut, cut.sql(sql))
            # Single trials went on: an item's worst ones, with or without its invalid ones.
            for invalid in (np.inf, -np.inf) if is_repeated else ():
                turn = (side * score).fill_null(invalid).rank("ordinal").over(ITEM)
                cut = cut_of(score, turn * times <= pl.col("tries"), pl.lit(True), side)
                if cut and (cut.fit == 1 or tries["tries"].n_unique() > 1):
                    yield Rule(source, score, cut, cut.sql(sql_name(name)))
