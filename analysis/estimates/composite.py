"""A weighted score over outcomes and tasks, as an outcome of its own.

Weighting trial by trial keeps the covariance between outcomes, and fitting the tasks together
keeps that between tasks which share items.
"""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import replace

import polars as pl

from matchlift.analysis.design.scores import Key
from matchlift.analysis.estimates.leaderboard import Weighing, equally
from matchlift.data.study import COMPOSITE, Composite, Outcome
from matchlift.data.terms import cells_of
from matchlift.data.trials import (
    Trials,
    drawn_column,
    invalid_column,
    label_column,
    outcome_column,
    value_column,
)


def composites(trials: Trials, spec: Composite) -> Iterator[tuple[str, Trials, Weighing]]:
    """Each group that has a composite, its trials with that outcome, and the cells' weights."""
    scored = _scored(trials, spec)
    across_groups = spec.task is not None and spec.task == trials.study.columns.by
    for group, part in [("", scored)] if across_groups else scored.groups():
        yield (group, part, equally) if spec.task is None else (group, *_by_task(part, spec))


def _scored(trials: Trials, spec: Composite) -> Trials:
    total = sum(abs(weight) for weight in spec.outcomes.values())
    weights = {name: weight / total for name, weight in spec.outcomes.items() if weight}

    def summed(labelled: Collection[str] = ()) -> pl.Expr:
        columns = [(label_column if name in labelled else outcome_column)(name) for name in weights]
        parts = (pl.col(name) * w for name, w in zip(columns, weights.values(), strict=True))
        return pl.sum_horizontal(parts, ignore_nulls=False)

    score = summed()
    frame = trials.frame.with_columns(
        score.alias(outcome_column(COMPOSITE)),
        score.alias(value_column(COMPOSITE)),
        pl.any_horizontal(map(invalid_column, weights)).alias(invalid_column(COMPOSITE)),
    )
    if labelled := set(trials.labelled) & set(weights):
        label = summed(labelled)
        drawn = pl.any_horizontal(map(drawn_column, labelled)) & label.is_not_null()
        frame = frame.with_columns(
            label.alias(label_column(COMPOSITE)), drawn.alias(drawn_column(COMPOSITE))
        )
    ends = [
        sorted(end * weight for end in bounds)
        for name, weight in weights.items()
        if (bounds := trials.scale(name).bounds) is not None
    ]
    bounds = None
    if len(ends) == len(weights):
        bounds = (sum(low for low, _ in ends), sum(high for _, high in ends))
    outcomes = {COMPOSITE: Outcome(kind="numeric", bounds=bounds)}
    study = trials.study.model_copy(
        update={"outcomes": outcomes, "contrasts": {}, "compare": None, "trend": None}
    )
    return replace(trials, frame=frame, study=study)


def _by_task(trials: Trials, spec: Composite) -> tuple[Trials, Weighing]:
    """Every cell of every task becomes a level of one factor."""
    tasks = sorted(trials.frame["task"].unique())
    weights = {task: spec.tasks.get(task, 1.0) for task in tasks}
    present = set(trials.frame.select("task", "cell").unique().iter_rows())
    places = [(t, c) for t in tasks for c in cells_of(trials.levels) if (t, c) in present]
    levels = {"part": tuple(map(str, range(len(places))))}
    names = list(cells_of(levels))
    task_of = {name: task for name, (task, _) in zip(names, places, strict=True)}
    renamed = pl.DataFrame(places, schema=["task", "cell"], orient="row").with_columns(
        part=pl.Series(names)
    )
    frame = trials.frame.join(renamed, on=["task", "cell"]).with_columns(cell="part")
    # Tasks that are separate groups may put items of one name in different clusters.
    frame = frame.with_columns(item=pl.concat_str("cluster", "item", separator="\x1f"))

    def weigh(keys: Sequence[Key]) -> dict[Key, float]:
        cells = Counter(task_of[cell] for cell, _ in keys)
        if cells.keys() != weights.keys():
            return {}
        total = sum(weights.values())
        return {key: weights[task_of[key[0]]] / total / cells[task_of[key[0]]] for key in keys}

    return replace(trials, frame=frame, levels=levels), weigh
