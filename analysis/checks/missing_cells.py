"""`missing-cells`: cells, items or trials that a model should have and does not."""

import polars as pl

from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.selected_on_outcome import selected_cells
from matchlift.analysis.checks.verdict import Verdict
from matchlift.data.errors import listing
from matchlift.data.findings import Finding, Severity
from matchlift.data.numbers import counted, rough_percent
from matchlift.data.terms import cells_of

NAME = "missing-cells"
SIZE = 0.10


def check(context: Context) -> Verdict:
    """Warn for any empty cell, and when over `SIZE` of a model's items or trials are missing."""
    present = context.frame if context.planned else context.collected
    pairs = context.frame.select("model", "item", "cell").unique()
    have: dict[str, set[str]] = {model: set() for model in sorted(pairs["model"].unique())}
    for model, cell in present.select("model", "cell").unique().iter_rows():
        have[model].add(cell)
    crossed = cells_of(context.levels)
    planned = set(pairs["cell"].unique())
    findings = _never_run(context, [cell for cell in crossed if cell not in planned])

    holes, waiting = _holes(_due(context, pairs)), _uncollected(context)
    for model, own in have.items():
        empty = [cell for cell in crossed if cell in planned and cell not in own]
        if finding := _model(model, empty if own else None, holes.get(model), waiting.get(model)):
            findings.append(finding)
    filled = sum(map(len, have.values()))
    detail = (
        f"{filled:,} of {len(have) * len(crossed):,} pairs of a model and a cell have trials. The "
        f"practical size is one cell, or {rough_percent(SIZE)} of a model's items or trials."
    )
    if selected_cells(context):
        return Verdict(f"Some levels have their own items. {detail}", findings, sure=False)
    return Verdict(detail, findings)


def _spell(names: list[str]) -> str:
    return listing(names, 3) if all("," not in name for name in names) else _long(names)


def _long(names: list[str]) -> str:
    return names[0] + (f" and {counted(len(names) - 1, 'other cell')}" if names[1:] else "")


def _never_run(context: Context, empty: list[str]) -> list[Finding]:
    findings = []
    if empty:
        message = (
            f"No model has trials in {_spell(empty)}. Main effects average over the cells that "
            "exist, and some interactions cannot be estimated. Run the full factorial."
        )
        findings.append(Finding(NAME, "warning", message))
    absent = [
        f"{factor}={level}"
        for factor, levels in context.trials.levels.items()
        for level in levels
        if level not in context.levels[factor]
    ]
    if absent:
        controls = {f"{factor}={levels[0]}" for factor, levels in context.trials.levels.items()}
        severity: Severity = "warning" if controls & set(absent) else "note"
        message = f"This group has no trials at {listing(absent, 4)}, and so no effect for that."
        findings.append(Finding(NAME, severity, message))
    return findings


def _due(context: Context, pairs: pl.DataFrame) -> pl.DataFrame:
    """Without the cells in which each model has its own items by design."""
    if context.trials.study.data.independent:
        return pairs.clear()
    return pairs.filter(~pl.col("cell").is_in(selected_cells(context)))


def _holes(pairs: pl.DataFrame) -> dict[str, tuple[int, int]]:
    """For each model, among its own cells: the pairs that only others have, of all.

    A model is due its own items and, if it has one of them, those of half the other models.
    """
    every, models = pairs.select("item", "cell").unique(), pairs["model"].n_unique()
    if pairs.height == every.height * models:
        return {}
    takers = pairs.group_by("item").agg(n=pl.col("model").n_unique())
    holes = {}
    for (model,), own in pairs.partition_by("model", as_dict=True).items():
        has = pl.col("item").is_in(own["item"].implode())
        common = 2 * (pl.col("n") - has) >= models - 1
        due = takers.filter(has | (common & (common & has).any()))
        wanted = every.join(due, on="item", how="semi").join(own, on="cell", how="semi").height
        if wanted > own.height:
            holes[model] = (wanted - own.height, wanted)
    return holes


def _uncollected(context: Context) -> dict[str, tuple[int, int]]:
    if context.planned or context.collected.height == context.frame.height:
        return {}
    counts = context.frame.group_by("model").agg((~pl.col("collected")).sum(), pl.len())
    return {model: (missing, total) for model, missing, total in counts.iter_rows() if missing}


def _model(
    model: str,
    empty: list[str] | None,
    holes: tuple[int, int] | None,
    waiting: tuple[int, int] | None,
) -> Finding | None:
    """`empty` is None for a model with no collected trial at all."""
    seen = []
    if empty:
        seen.append(f"has no trials in {_spell(empty)}")
    if holes:
        seen.append(f"lacks {holes[0]:,} of {holes[1]:,} pairs of an item and a cell")
    if waiting:
        seen.append(f"has {waiting[0]:,} of {waiting[1]:,} planned trials not collected")
    if not seen:
        return None
    message = f"{model} {', and '.join(seen)}."
    if empty == [] and all(part[0] <= SIZE * part[1] for part in (holes, waiting) if part):
        return Finding(NAME, "note", f"{message} Its results use the rest.", model)
    if empty is None:
        message += " It has no results."
    elif empty:
        message += " It is compared with other models only on the cells that both have."
    else:
        message += " Its results use the rest, which may not be typical."
    remedy = (
        "Resume with `matchlift run`."
        if waiting
        else "Collect the missing trials, or keep what all models have with --where."
    )
    return Finding(NAME, "warning", f"{message} {remedy}", model)
