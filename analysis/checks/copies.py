"""Whole runs that are copies of each other, whatever their labels say, for `duplicate-trials`."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import polars as pl

from matchlift.analysis.checks import columns
from matchlift.analysis.checks.context import UNIT, Context
from matchlift.analysis.checks.verdict import CHANCE
from matchlift.data.trials import outcome_column
from matchlift.data.trials.columns import snake_case
from matchlift.data.values import as_text

MOST_SETS = 40
# Outcomes are fine-grained when two trials agree at most this often by chance.
FINE = 0.1
# Two models that agree on so many coarse outcomes need no third to compare them with.
MANY = 100


@dataclass(frozen=True)
class Copies:
    """Runs with the same results. `labels` has a row for each, and `differ` names the labels that
    tell them apart. They are `clear` unless a deterministic model could have made them."""

    labels: pl.DataFrame
    differ: tuple[str, ...]
    n_trials: int
    clear: bool


def equal_runs(context: Context) -> list[Copies]:
    """A run is a model's pass over the items of a cell, an item's repetitions, or a file."""
    frame = _results(context)
    scores = frame["result"].value_counts()["count"] / frame.height
    # Less the pair that each row makes with its own copy.
    agreement = max(float((scores**2).sum()) - 2 / frame.height, 1 / frame.height)
    known = [name for name in ("file", "repetition") if name in frame]
    families = [(["model", "cell", *known], "item"), ([*UNIT, *known[:-1]], "order")]
    if "repetition" not in frame:
        families[1] = ([*UNIT, *known], "order")
    if "file" in frame:
        families.append((["file"], "line"))
    for keys, along in families:
        if found := list(_equal(context, frame, keys, along, agreement)):
            return found
    return []


def contained_files(context: Context) -> list[tuple[str, str, int]]:
    """Each file whose every row is also in another as the same trial, that other, and the rows."""
    frame, table = context.originals, context.trials.table
    files = _files(context)
    if files is None:
        return []
    own = table.select(~pl.selectors.object()).drop(context.trials.added, strict=False)
    keys = [*UNIT, *(["repetition"] if context.has("repetition") else [])]
    rows = pl.DataFrame(
        {"trial": frame.select(keys).hash_rows(), "content": own[frame["row"]].hash_rows()}
    )
    rows = pl.DataFrame({"key": rows.hash_rows(), "file": files}).unique()
    rows = rows.with_columns(n=pl.len().over("file"), holders=pl.len().over("key"))
    rows = rows.filter(pl.col("holders") > 1)
    inner = rows.filter(pl.len().over("file") == pl.col("n"), pl.col("n") >= 5)
    # Many reruns agree with each other by chance, and to pair them all would take long.
    if inner.is_empty() or inner["holders"].sum() > 20 * frame.height:
        return []
    shared = inner.join(rows, on="key").group_by("file", "file_right", "n", "n_right").len()
    later = (pl.col("n") < pl.col("n_right")) | (pl.col("file") > pl.col("file_right"))
    inside = shared.filter(pl.col("len") == pl.col("n"), later).sort("file", "file_right")
    return (
        inside.unique("file", keep="first", maintain_order=True)
        .select("file", "file_right", "n")
        .rows()
    )


def _files(context: Context) -> pl.Series | None:
    if "file" not in context.trials.added:
        return None
    files = context.trials.table["file"].gather(context.originals["row"])
    return files if files.n_unique() > 1 else None


def _results(context: Context) -> pl.DataFrame:
    """Each trial's labels and a hash of its outcomes, and its place in its item and its file."""
    frame = context.originals
    scores = [outcome_column(name) for name in context.outcomes]
    labels = {"file": _files(context)}
    if context.has("repetition"):
        labels["repetition"] = frame["repetition"]
    else:
        for column in columns.other_columns(context):
            if columns.is_repetition(snake_case(column.name)):
                labels.setdefault("repetition", as_text(column.gather(frame["row"])))
    given = {name: values for name, values in labels.items() if values is not None}
    found = frame.select(*UNIT, "row", result=pl.struct(scores).hash(), **given)
    found = found.filter(frame.select(pl.any_horizontal(pl.col(scores).is_not_null())).to_series())
    place = pl.col("row").rank("ordinal")
    found = found.with_columns(order=place.over(*UNIT, *given.keys() & {"file"}))
    return found.with_columns(line=place.over("file")) if "file" in found else found


def _equal(
    context: Context, frame: pl.DataFrame, keys: Sequence[str], along: str, agreement: float
) -> Iterator[Copies]:
    fine = agreement <= FINE
    if along == "order" and not fine:
        return
    rows = frame.with_columns(run=pl.struct(keys).hash(), entry=pl.struct(along, "result").hash())
    runs = rows.group_by("run").agg(
        pl.col(frame.columns).exclude("row", "result").first(),
        # A sum, so that the order of the rows does not matter.
        content=(pl.col("entry") // 2**24).sum(),
        n=pl.len(),
        # Results that are mostly one value agree without being copied.
        evidence=pl.min_horizontal(
            pl.len(), 2 * (pl.len() - pl.col("result").unique_counts().max())
        ),
    )
    needed = np.log(CHANCE / context.groups / max(runs.height * (runs.height - 1) / 2, 1))
    twins = runs.filter(
        pl.len().over("content") > 1, pl.col("evidence") * np.log(agreement) / 2 < needed
    )
    if along == "order" and twins.height > max(4, runs.height / 2):
        # Games that are played the same way again and again.
        return
    sets = twins.sort("evidence", *keys, descending=[True, *[False] * len(keys)])
    for members in sets.partition_by("content", maintain_order=True)[:MOST_SETS]:
        first = members.row(0, named=True)
        differ = tuple(key for key in keys if members[key].n_unique() > 1)
        own = rows.filter(run=first["run"])
        others = runs.filter(pl.col("content") != first["content"])
        alike = rows.filter(pl.col("entry").is_in(own["entry"].implode())).join(
            others, on="run", how="semi"
        )
        nearest = alike.select("run", "entry").unique().group_by("run").len()["len"].to_numpy()
        # Real runs are taken to agree more than the nearest other run does: by the square root.
        rate = max(agreement, nearest.max(initial=0) / first["n"])
        if first["evidence"] * np.log(rate) / 2 >= needed or _rerun(context, rows, members, along):
            continue
        # A run that differs only as these do, and has other results, shows that they should too.
        siblings = others.filter(
            **{key: first[key] for key in keys if key not in (*differ, "file")} or {"n": first["n"]}
        )
        if set(differ) <= {"repetition", "file"} and along != "line":
            clear = not siblings.is_empty()
        else:
            unlike_others = siblings.height >= members.height - 1 or first["evidence"] >= MANY
            clear = fine or ("cell" not in differ and unlike_others)
        labels = members.select(
            name
            for name in (*UNIT, "file", "repetition")
            if name in keys or (name == "file" and _one_file(rows, members))
        )
        yield Copies(labels, differ, first["n"], clear)


def _one_file(rows: pl.DataFrame, members: pl.DataFrame) -> bool:
    """Whether each of these runs is a file of its own."""
    if "file" not in rows:
        return False
    own = rows.join(members, on="run", how="semi")
    return own["file"].n_unique() == own.select("run", "file").n_unique() == members.height


def _rerun(context: Context, rows: pl.DataFrame, members: pl.DataFrame, along: str) -> bool:
    """Whether another column, such as the reply or its latency, shows that two runs were made."""
    first, second = (rows.filter(run=run).sort(along, "row")["row"] for run in members["run"][:2])
    others = list(columns.other_columns(context))
    if choice := context.trials.study.columns.choice:
        others += [context.trials.table[choice]] if choice in context.trials.table else []
    for column in others:
        if columns.is_origin(snake_case(column.name)) or len(first) != len(second):
            continue
        one, other = column.gather(first), column.gather(second)
        if one.n_unique() > 1 and one.ne_missing(other).any():
            return True
    return False
