"""`missing-cells`: cells, items or trials that a model should have and does not."""

from collections.abc import Iterator

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import Verdict
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.numbers import rough_percent
from matchlift.data.terms import cells_of

NAME = "missing-cells"
_COLLECT = "Collect the missing trials, or keep what all models have with --where."
NEVER_RUN = FindingKind(
    NAME,
    "qualify",
    "No model has trials in {empty:cell}.",
    "Main effects average over the cells that exist, and some interactions cannot be estimated.",
    remedy="Run the full factorial.",
)
NO_LEVEL = FindingKind(
    NAME, "qualify", "There are no trials at {levels}, and so no effect for that."
)
NO_CELL = FindingKind(
    NAME,
    "qualify",
    "{model} has no trials in {empty:cell}.",
    "It is compared with other models only on the cells that both have.",
    remedy=_COLLECT,
)
NO_ITEM = FindingKind(
    NAME,
    "qualify",
    "{model} lacks {n} of {total} pairs of an item and a cell.",
    "Its results use the rest, which may not be typical.",
    remedy=_COLLECT,
)
NOT_COLLECTED = FindingKind(
    NAME,
    "qualify",
    "{model} has {n} of {total} planned trials not collected.",
    "{rest:?Its results use the rest, which may not be typical.}{rest:!It has no results.}",
    remedy="Resume with `matchlift run`.",
)
SIZE = 0.10


def check(context: Context) -> Verdict:
    """Warn for any empty cell, and when over `SIZE` of a model's items or trials are missing."""
    counts, crossed = context.cell_counts, cells_of(context.levels)
    planned = set(counts["cell"])
    findings = list(_never_run(context, [cell for cell in crossed if cell not in planned]))
    filled = 0
    for (model,), cells in counts.group_by("model", maintain_order=True):
        has = set((cells if context.planned else cells.filter(pl.col("n_trials") > 0))["cell"])
        filled += len(has)
        empty = [cell for cell in crossed if cell in planned - has]
        if has and empty:
            findings.append(NO_CELL(model=model, empty=empty))
        waiting, done = int(cells["n_uncollected"].sum()), int(cells["n_trials"].sum())
        if waiting and not (context.planned or context.trials.study.carries):
            large = waiting > SIZE * (waiting + done)
            findings.append(
                NOT_COLLECTED(
                    model=model, matters=large, n=waiting, total=waiting + done, rest=done
                )
            )
    findings += _missing_items(context)
    detail = (
        f"{filled:,} of {counts['model'].n_unique() * len(crossed):,} pairs of a model and a cell "
        f"have trials. The practical size is one cell, or {rough_percent(SIZE)} of a model's items "
        "or trials."
    )
    return Verdict(detail, findings)


def _never_run(context: Context, empty: list[str]) -> Iterator[Finding]:
    if empty:
        yield NEVER_RUN(empty=empty)
    for factor, levels in context.trials.levels.items():
        if absent := [level for level in levels if level not in context.levels[factor]]:
            named = [f"{factor}={level}" for level in absent]
            yield NO_LEVEL(matters=levels[0] in absent, levels=named)


def _missing_items(context: Context) -> Iterator[Finding]:
    """A model is due its own items and, if it has one of them, those of half the other models."""
    study = context.trials.study
    if study.data.independent or study.carries or context.is_complete:
        return
    # At a level that was run on a model's failures, each model has its own items by design.
    due = context.frame.filter(~pl.col("cell").is_in(selected_cells(context)))
    pairs = due.select("model", "item", "cell").unique()
    every, models = pairs.select("item", "cell").unique(), pairs["model"].n_unique()
    takers = pairs.group_by("item").agg(n=pl.col("model").n_unique())
    for (model,), rows in sorted(pairs.partition_by("model", as_dict=True).items()):
        has = pl.col("item").is_in(rows["item"].implode())
        common = 2 * (pl.col("n") - has) >= models - 1
        items = takers.filter(has | (common & (common & has).any()))
        total = every.join(items, on="item", how="semi").join(rows, on="cell", how="semi").height
        if lacking := total - rows.height:
            yield NO_ITEM(model=model, matters=lacking > SIZE * total, n=lacking, total=total)
