"""pass@k and pass^k: the chance that any, or all, of k repetitions of an item pass.

Drawing the k from an item's n valid repetitions without replacement makes both unbiased.
"""

from collections.abc import Iterator
from math import comb

import polars as pl

from matchlift.analysis.design import Design
from matchlift.analysis.questions.answers import pool
from matchlift.analysis.questions.derived import (
    cell_columns,
    effect_columns,
    effect_evidence,
    recoded,
)
from matchlift.data.findings import Finding
from matchlift.data.numbers import counted
from matchlift.data.results import Part
from matchlift.data.results.questions import Metric, PassEffectRow, PassRow
from matchlift.data.rows import Row
from matchlift.data.trials import outcome_column

METRICS: tuple[Metric, ...] = ("pass@k", "pass^k")
_REPEATED = ("model", "cell", "item")


def passes(design: Design) -> Part:
    """For one group, at each k that the study asks for and at 1."""
    return Part.join(
        _of(design, name, sorted({1, *spec.pass_k}))
        for name, spec in design.trials.study.outcomes.items()
        if spec.pass_k
    )


def chance(outcome: str, metric: Metric, k: int) -> pl.Expr:
    """On each trial, its item's value in that cell; null with fewer than k valid repetitions."""
    passed = pl.col(outcome_column(outcome))
    n, hits = passed.count().cast(pl.Float64).over(_REPEATED), passed.sum().over(_REPEATED)
    alike = pl.when(n >= k).then(hits if metric == "pass^k" else n - hits)
    # C(alike, k) / C(n, k), worked out once for each pair of counts.
    all_alike = pl.struct(alike=alike, n=n).map_batches(
        lambda counts: _all_from(counts.struct.unnest(), k), return_dtype=pl.Float64
    )
    return all_alike if metric == "pass^k" else 1 - all_alike


def _all_from(counts: pl.DataFrame, k: int) -> pl.Series:
    pairs = counts.drop_nulls().unique()
    chances = [comb(round(alike), k) / comb(round(n), k) for alike, n in pairs.iter_rows()]
    pairs = pairs.with_columns(chance=pl.Series(chances, dtype=pl.Float64))
    return counts.join(pairs, on=counts.columns, how="left", maintain_order="left")["chance"]


def _of(design: Design, outcome: str, ks: list[int]) -> Part:
    asked = [(metric, k) for metric in METRICS for k in ks]
    rows: list[Row] = []
    evidence, group = [], design.group
    for metric, k in asked:
        one = recoded(design, outcome, chance(outcome, metric, k))
        evidence.append(effect_evidence(one, outcome))
        rows += [
            PassRow(group=group, outcome=outcome, cell=cell, metric=metric, k=k, **found)
            for cell, found in cell_columns(one, outcome)
        ]
    pooled, faults = pool(design, outcome, evidence)
    rows += [
        PassEffectRow(group=group, outcome=outcome, term=term, metric=metric, k=k, **found)
        for (metric, k), posteriors in zip(asked, pooled, strict=True)
        for term, posterior in posteriors.items()
        for found in effect_columns(posterior)
    ]
    return Part(rows=rows, findings=(*faults, *_too_few(design, outcome, ks[-1])))


def _too_few(design: Design, outcome: str, k: int) -> Iterator[Finding]:
    valid = design.trials.frame.group_by(_REPEATED).agg(n=pl.col(outcome_column(outcome)).count())
    if short := int(valid["n"].is_between(1, k - 1).sum()):
        yield Finding(
            "pass-k",
            "warning",
            f"{counted(short, 'item')} of {valid.height:,}, counted in each model and cell, had "
            f"fewer than {k} valid repetitions. They are left out of pass@{k} and pass^{k}, which "
            f"then rest on other items than pass@1. If an invalid trial is a failure, give "
            f"--invalid {outcome}=0.",
            outcome=outcome,
            group=design.group,
        )
