"""Which way a change score moves, how often a value is past a threshold, and how much repetitions
disagree. These are each model's own, with no pooling."""

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from functools import partial
from itertools import product
from typing import Any

import numpy as np
import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.design.entries import Entries, numbers
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Asked
from matchlift.data.results.estimates import DIRECTIONS, RepetitionRow, ShareRow
from matchlift.data.trials import Trials, outcome_column, value_column

_CELL = ("model", "cell")


def ask(design: Design) -> Iterator[Asked]:
    for group, outcome in product(design.groups, design.trials.study.outcomes):
        yield from _shares(group, outcome)
        yield from repetition_rows(group, outcome)


def _events(trials: Trials, outcome: str) -> dict[str, pl.Expr]:
    change, value = pl.col(outcome_column(outcome)), pl.col(value_column(outcome))
    events: dict[str, pl.Expr] = {}
    if trials.scale(outcome).is_change:
        events |= dict(zip(DIRECTIONS, (change < 0, change == 0, change > 0), strict=True))
    if (threshold := trials.study.outcomes[outcome].threshold) is not None:
        events["past"] = pl.when(change.is_not_null()).then(value >= threshold)
    return events


def _shares(design: Design, outcome: str) -> Iterator[Asked]:
    for name, event in _events(design.trials, outcome).items():
        form = Form.recoded(design, outcome, event)
        totals = design.trials.frame.group_by(_CELL).agg(n=event.sum(), n_trials=event.count())
        counts = totals.filter(pl.col("n_trials") > 0).rows_by_key(_CELL, named=True, unique=True)
        for (cell, _), share in zip(
            form.panel.keys, form.every_mean(partial(ShareRow, share=name)), strict=True
        ):
            by_model = {
                model: value for model, value in share.by_model.items() if (model, cell) in counts
            }
            columns = partial(_counted, form, counts, cell)
            # The pairs would outnumber all other rows, and are wanted only against a reference.
            compare = share.compare and bool(design.trials.study.reference)
            yield replace(share, by_model=by_model, overall=False, compare=compare, columns=columns)


def _counted(
    form: Form, counts: Mapping[Any, Any], cell: str, model: str, _: Sequence[str]
) -> dict[str, Any]:
    return {**counts[model, cell], "observed": form.panel.counts[model, (cell, "")].observed}


def repetition_rows(design: Design, outcome: str) -> list[RepetitionRow]:
    """Among items with several valid repetitions: the share that differ, and the pooled SD."""
    frame = design.trials.originals()
    entries = design.entries if frame is design.trials.frame else Entries.of(frame)
    score = frame[outcome_column(outcome)]
    n = entries.sums(score.is_not_null())
    if not (n > 1).any():
        return []
    distance = numbers(score) - entries.of_trials(entries.means(score))
    variance = entries.sums(distance**2) / np.maximum(n - 1, 1)
    # The mean of equal values may differ from them in its last digit.
    differ = variance > 1e-28 * np.nanmax(numbers(score) ** 2)
    variance *= differ
    return [
        RepetitionRow(
            group=design.group,
            outcome=outcome,
            model=model,
            cell=cell,
            disagree=differ[repeated, at].mean(),
            sd=np.sqrt(variance[repeated, at].mean()),
            n_items=int(repeated.sum()),
        )
        for at, (model, cell) in enumerate(entries.columns.iter_rows())
        if (repeated := n[:, at] > 1).any()
    ]
