"""`duplicate-trials`: a trial or a whole run is in the table more than once.

Copies of a row within its item and cell are averaged, and change no interval. Copies under another
item, as every independent run is, pass for new evidence.
"""

import math
import re
from collections.abc import Iterator

import numpy as np
import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import Context
from matchlift.analysis.checks.hidden_factor import averaged_over
from matchlift.analysis.checks.verdict import CHANCE, Verdict
from matchlift.analysis.design.panel import Array, Panel
from matchlift.data.findings import Finding, FindingKind
from matchlift.data.trials import names, outcome_column
from matchlift.data.trials.columns import snake_case

NAME = "duplicate-trials"
COPIED_RUNS = FindingKind(
    NAME,
    "withhold",
    "{n:#result} of {outcome} {n:looks/look} like copies of only {distinct}.",
    "Copies pass for new evidence, and make an interval too narrow.",
    remedy="Remove them from the table, or give --cluster a column that names each real run.",
)
COPIED_IDS = FindingKind(
    NAME,
    "withhold",
    "{n:#row} have only {distinct:#value} of {column} in their cells, each with one result.",
    COPIED_RUNS.meaning,
    readings={"If it names each real run": "--cluster {column}"},
)
COPIED_ROWS = FindingKind(
    NAME,
    "qualify",
    "{share:percent} of the rows of {model} repeat another in item, cell and "
    "{numbered:?repetition}{numbered:!every other column}, as for item {item}.",
    "They change no mean, but inflate the counts and make repetitions seem to agree.",
    remedy="If they are different trials, name what tells them apart with --item, --factor or "
    "--repetition.",
)
EQUAL_RUNS = FindingKind(
    NAME,
    "qualify",
    "{runs} have the same result in each of {n:#trial}.",
    "Deterministic replies can do that, and so can a cache or a copy, which hides a difference.",
    remedy="Check that each was really run, and leave a copy out with --where.",
)
SIZE = 0.01
# Copies matter once they make a variance this many times too small.
INFLATION = 1.25
# A copy gets a new one of these when tables are joined.
ROW_NUMBER = re.compile(r"_?|unnamed.*|index|row(_(id|index|n[or]|num|number))?")


def check(context: Context) -> Verdict:
    """Withhold what rests on copies that pass for new runs, and warn of any others."""
    if context.from_harness:
        return Verdict("The study's own plan has each trial once.")
    findings = [
        finding
        for outcome in context.outcomes
        for finding in _copied_runs(context.design.panel(outcome), context.groups)
    ]
    if not context.trials.study.data.independent:
        findings += _copied_rows(context)
    elif context.outcomes and not (findings or context.trials.study.columns.cluster):
        findings += _copied_ids(context)
    if context.outcomes:
        findings += list(_equal_files(context)) or _equal_runs(context)
    return Verdict("Rows were compared whole, and items and runs by their results.", findings)


def _copied_runs(panel: Panel, groups: int) -> Iterator[Finding]:
    """Cells in which equal values are too many, or come in multiples too regularly, for chance."""
    tallies = [_tally(panel, column) for column in range(len(panel.mean))]
    if not tallies:
        return
    every, holders = np.unique(
        np.concatenate([values for values, _ in tallies]), return_counts=True
    )
    shared = every[holders > 1]
    if len(tallies) == 1 and (tallies[0][1] > 1).mean() < 0.8:
        # With no other cell to show which values replies favour, nearly all must recur.
        return
    copied = {at for at, tally in enumerate(tallies) if _has_twins(*tally, shared)}
    every_place = range(len(tallies))
    parties = (every_place, *panel.columns_of.values(), *([at] for at in every_place))
    for places in parties if panel.independent else ():
        tries = groups * (len(tallies) if len(places) == 1 else 1)
        if _are_multiples([tallies[at][1] for at in places], CHANCE / 20 / tries):
            copied.update(places)
    n, distinct = (sum(count(tallies[at][1]) for at in copied) for count in (np.sum, len))
    for model, places in panel.columns_of.items():
        cells = [
            key[0] for (name, key), at in panel.column.items() if name == model and at in copied
        ]
        if cells:
            every_cell = copied.issuperset(places)
            yield COPIED_RUNS(
                outcome=panel.outcome,
                model=model,
                cells=() if every_cell else cells,
                n=n,
                distinct=distinct,
            )


def _tally(panel: Panel, column: int) -> tuple[Array, Array]:
    """A column's distinct values in order, and how many clusters have each."""
    valid = panel.valid[:, column]
    values = panel.recorded[valid, column].round(12)
    if len(panel.clusters) < len(panel.items):
        values = np.unique(np.column_stack([values, panel.cluster[valid]]), axis=0)[:, 0]
    distinct, counts = np.unique(values, return_counts=True)
    return distinct, counts.astype(float)


def _has_twins(values: Array, counts: Array, shared: Array) -> bool:
    """Whether fine-grained values recur. By chance, about as many would be one step apart; and a
    value that replies favour, such as 50, would be `shared` with other cells."""
    repeated = values[counts > 1]
    if len(repeated) < 5 or counts @ counts < INFLATION * counts.sum():
        return False
    # The step is the commonest gap between values.
    neighbours = np.unique(np.diff(values).round(9), return_counts=True)[1].max()
    return bool(len(repeated) >= 3 + 3 * neighbours and np.isin(repeated, shared).mean() < 0.5)


def _are_multiples(tallies: list[Array], chance: float) -> bool:
    """Whether the counts of all values have a common divisor, beyond this `chance`."""
    divisor = math.gcd(*(int(count) for counts in tallies for count in counts))
    # Rates of yes and no are often round, and equal counts are what a balanced design gives.
    if divisor % 5 == 0 and all(len(counts) <= 2 for counts in tallies):
        return False
    patterns = {tuple(np.sort(counts)) for counts in tallies if np.ptp(counts)}
    return sum(len(pattern) - 1 for pattern in patterns) * math.log(divisor) > -math.log(chance)


def _copied_ids(context: Context) -> list[Finding]:
    """Independent runs whose own name recurs, always with the same result.

    Any column names a run, as a reply or a time does, if no two cells share one of its values.
    """
    frame = context.replies
    scores = [outcome_column(name) for name in context.outcomes]
    for column in columns.other_columns(context):
        runs = frame.select("model", "cell", *scores, name=column.gather(frame["row"]))
        runs = runs.drop_nulls("name")
        distinct, cells = runs.drop(scores).n_unique(), runs.select("model", "cell").n_unique()
        if not 0 < 10 * cells <= distinct <= runs.height / INFLATION or distinct < runs.n_unique():
            continue
        # A model may well give some of its replies twice, but not nearly all of them.
        is_own = (
            runs["name"].n_unique() == distinct and runs["name"].is_unique().sum() < distinct / 5
        )
        if is_own or columns.is_named(column.name, f"{names.REPETITION}|(.*_)?(id|uuid)"):
            return [COPIED_IDS(column=column.name, n=runs.height, distinct=distinct)]
    return []


def _copied_rows(context: Context) -> Iterator[Finding]:
    """Without repetition numbers, equal rows may be equal replies, unless all rows have twins."""
    frame, numbered = context.sample, context.has("repetition")
    if numbered:
        shown = [role for role in ("template", "target", "options", "correct") if context.has(role)]
        labels = frame.select("unit", "repetition", *shown)
        hidden = context.once(averaged_over).values()
        labels = labels.hstack([values.alias(f"hidden:{values.name}") for values in hidden])
        frame = frame.with_columns(content=labels.hash_rows()).drop_nulls("repetition")
    else:
        source = [
            column.gather(frame["row"])
            for column in context.trials.table.drop(context.trials.added & {"file"})
            if not (column.dtype.is_object() or ROW_NUMBER.fullmatch(snake_case(column.name)))
        ]
        frame = frame.with_columns(content=pl.DataFrame(source).hash_rows())
    rows = frame.group_by("model", "item", "unit", "content").len()
    for (model,), trials in sorted(rows.partition_by("model", as_dict=True).items()):
        twins = trials.filter(pl.col("len") > 1)
        repeated = trials.filter(pl.col("len").sum().over("unit") > 1)
        if twins.is_empty() or not (numbered or twins.height >= max(5, 0.99 * repeated.height)):
            continue
        # Repetitions that agree are no copies, so only the common multiple counts.
        times = pl.col("len") if numbered else pl.min_horizontal("len", math.gcd(*twins["len"]))
        share = 1 - trials.select((pl.col("len") / times).sum() / pl.col("len").sum()).item()
        # A model that always repeats itself has only twins too, but then as many as all have.
        sizes = rows.group_by("unit").agg(pl.col("len").sum())["len"]
        is_clear = numbered or twins["unit"].is_duplicated().any() or sizes.n_unique() > 1
        yield COPIED_ROWS(
            model=model,
            matters=is_clear and share > SIZE,
            share=share,
            numbered=numbered,
            item=twins["item"].min(),
        )


def _runs(context: Context, keys: list[str], place: pl.Expr, frame: pl.DataFrame) -> pl.DataFrame:
    """Each run with a hash of its results by `place`, and whether an equal one is `telling`."""
    scores = [outcome_column(name) for name in context.outcomes]
    rows = frame.select(
        *keys, result=pl.struct(scores).hash(), entry=pl.struct(place, *scores).hash()
    )
    is_fine = pl.col("result").n_unique() >= 8
    return (
        rows.unique()
        .group_by(keys)
        .agg(
            # A sum, so that the order of the rows does not matter.
            content=(pl.col("entry") // 2**24).sum(),
            n=pl.len(),
            is_fine=is_fine,
            # Results that are mostly one value agree without being copied.
            telling=is_fine | (pl.len() - pl.col("result").unique_counts().max() >= 30),
        )
    )


def _twins(runs: pl.DataFrame, keys: list[str]) -> list[pl.DataFrame]:
    twins = runs.filter("telling").filter(pl.len().over("content") > 1)
    return twins.sort(keys).partition_by("content", maintain_order=True)


def _equal_files(context: Context) -> Iterator[Finding]:
    if "file" in context.trials.added:
        frame = context.originals
        frame = frame.with_columns(file=context.trials.table["file"].gather(frame["row"]))
        runs = _runs(context, ["file"], pl.col("row").rank().over("file"), frame)
        for members in _twins(runs, ["file"]):
            yield EQUAL_RUNS(matters=members["is_fine"][0], runs=members["file"], n=members["n"][0])


def _equal_runs(context: Context) -> Iterator[Finding]:
    """A run is one pass of a model over the items of a cell."""
    keys = ["model", "cell", *(["repetition"] if context.has("repetition") else [])]
    runs = _runs(context, keys, pl.col("item"), context.sample)
    for members in _twins(runs, keys):
        places = members.select("model", "cell").unique()
        fellows = runs.join(places, on=["model", "cell"], how="semi")
        models = members["model"].unique()
        # A deterministic model repeats all its runs, and on a coarse scale may ignore a treatment.
        deterministic = fellows["content"].n_unique() == 1 and len(models) == 1
        if deterministic and (places.height == 1 or not members["is_fine"][0]):
            continue
        labels = [
            ", ".join(
                filter(
                    None,
                    (model if len(models) > 1 else "", cell, *(f"repetition {n}" for n in number)),
                )
            )
            for model, cell, *number in members.select(keys).rows()
        ]
        yield EQUAL_RUNS(
            model=models[0] if len(models) == 1 else "",
            runs=[f"({name})" if "," in name else name for name in labels],
            n=members["n"][0],
        )
