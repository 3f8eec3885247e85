"""pass@k and pass^k: the chance that any, or all, of k repetitions of an item pass.

Drawing the k from an item's n valid repetitions without replacement makes both unbiased.
"""

from collections.abc import Iterator
from functools import partial
from itertools import product
from math import comb

import polars as pl
from scipy.special import ndtr

from matchlift.analysis.checks.mending import moves
from matchlift.analysis.design import Design
from matchlift.analysis.design.observed import measure_values
from matchlift.analysis.estimates.forms import Form
from matchlift.analysis.estimates.measurement import Asked
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.results.questions import Metric, PassEffectRow, PassRow
from matchlift.data.trials import outcome_column

METRICS: tuple[Metric, ...] = ("pass@k", "pass^k")
# The items that have k repetitions are a selection if a random part of the items would differ as
# much from the whole less often than this, in any model and cell.
SELECTED_P = 0.01
_REPEATED = ("model", "cell", "item")
_TABLES = (PassRow.TABLE, PassEffectRow.TABLE)
_AS_FAILURE = {"If an invalid trial is a failure": "--invalid {outcome}=0"}

TOO_FEW = FindingKind(
    "pass-k",
    "qualify",
    "{n:#item} of {total}, counted in each model and cell, had fewer than {k} valid repetitions.",
    "They are left out of pass@{k} and pass^{k}, which then rest on other items than pass@1.",
    readings=_AS_FAILURE,
    tables=_TABLES,
)
SURVIVORS = FindingKind(
    "pass-k",
    "withhold",
    "Only {n} of the {total} items of {model} have {k} valid repetitions, and they are unlike the "
    "rest: {kept:percent} of their trials pass, against {whole:percent} over all items.",
    "pass@{k} and pass^{k} would describe only those items.",
    remedy="Collect the missing repetitions, or ask for a smaller k.",
    readings=_AS_FAILURE,
    tables=_TABLES,
)


def ask(design: Design) -> Iterator[Asked]:
    """At each k that the study asks for, and at 1."""
    for group, (outcome, spec) in product(design.groups, design.trials.study.outcomes.items()):
        ks = sorted({1, *spec.pass_k}) if spec.pass_k else []
        for metric, k in product(METRICS, ks):
            form = Form.recoded(group, outcome, chance(outcome, metric, k))
            yield from form.every_mean(partial(PassRow, metric=metric, k=k))
            yield from form.every_effect(partial(PassEffectRow, metric=metric, k=k))
        for k in ks[1:]:
            yield from _left_out(group, outcome, k)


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


def _left_out(design: Design, outcome: str, k: int) -> Iterator[Finding]:
    """Items with too few valid repetitions, which matter if they pass at another rate."""
    passed = pl.col(outcome_column(outcome))
    items = design.trials.frame.group_by(*_REPEATED, "cluster").agg(
        n=passed.count(), rate=passed.mean()
    )
    short = int(items["n"].is_between(1, k - 1).sum())
    if not short:
        return
    yield TOO_FEW(group=design.group, outcome=outcome, n=short, total=items.height, k=k)
    items = items.drop_nulls("rate").sort("model", "cell", "cluster")
    chances, moved = [], []
    for (model, cell), in_cell in items.group_by("model", "cell", maintain_order=True):
        enough = in_cell.filter(pl.col("n") >= k)
        if enough.height == in_cell.height or enough["cluster"].n_unique() < 2:
            continue
        rates = in_cell.select("rate", kept=pl.when(pl.col("n") >= k).then("rate")).to_numpy()
        whole, kept = measure_values(rates, in_cell["cluster"].rle_id().cast(pl.Int64).to_numpy())
        shift = kept.estimate - whole.estimate
        if moves(shift, whole):
            chances.append(
                2 * ndtr(-abs(shift) / whole.error / (in_cell.height / enough.height - 1) ** 0.5)
            )
            moved.append(
                SURVIVORS(
                    group=design.group,
                    outcome=outcome,
                    model=model,
                    cells=[cell] if cell else [],
                    keys={"k": str(k)},
                    n=enough.height,
                    total=in_cell.height,
                    kept=kept.estimate,
                    whole=whole.estimate,
                )
            )
    # A selection that is plain in one model also explains the smaller signs of the others.
    if min(chances, default=1) * items.select("model", "cell").n_unique() < SELECTED_P:
        yield from moved
