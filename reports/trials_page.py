"""trials.html: each item's trials with the arms side by side, in one file that needs no server.

It holds what the analysis used, with the prompt and the reply, and no other column of the source.
"""

import gzip
import json
from base64 import b64encode
from collections.abc import Iterator
from dataclasses import replace
from string import Template
from typing import Any

import polars as pl

from matchlift.data.terms import Setting, Term, cells_of, terms_of
from matchlift.data.trials import Trials, label_column, value_column
from matchlift.data.values import natural_key
from matchlift.reports.assets import asset

# Of a larger study the page has a sample of whole items.
MOST_TRIALS = 100_000
# Beyond this many characters in all, the longest prompts and replies lose their middles.
MOST_TEXT = 100_000_000
# Texts are compressed in runs of this many, which the page unpacks only as it shows them.
TEXTS_IN_A_RUN = 500

WITHOUT_TRIALS = (
    b'<!DOCTYPE html>\n<html lang="en">\n<title>Trials</title>\n<p>These results were saved '
    b"without reading their trials. For this page, run <code>matchlift analyze</code> on this "
    b"folder, with the trials in their place.</p>\n</html>\n"
)

_FILTERS = ("group", "model", "status")
_ROLES = ("repetition", "template", "choice", "target")


def within_limit(trials: Trials) -> Trials:
    """The trials of as many items as the page holds, chosen by a hash of their names."""
    frame = trials.frame
    if frame.height > MOST_TRIALS:
        sizes = frame.group_by("item").len().sort(pl.col("item").hash(), "item")
        items = sizes.filter(pl.col("len").cum_sum() <= MOST_TRIALS)
        chosen = (items if items.height else sizes.head(1))["item"].implode()
        frame = frame.filter(pl.col("item").is_in(chosen)).head(MOST_TRIALS)
    # Without the source's other rows, which would stay in memory until the page is written.
    table = trials.table[frame["row"].unique().sort()]
    return replace(trials, frame=frame.with_columns(pl.col("row").rank("dense") - 1), table=table)


def page(trials: Trials, table: pl.DataFrame, n_trials: int) -> bytes:
    """The page for these trials, out of the study's `n_trials`. `table` is their `trial_table`."""
    study, frame = trials.study, _with_exchanges(trials, table)
    texts = pl.concat([frame["prompt"], frame["reply"]]).drop_nulls().unique(maintain_order=True)
    numbers = pl.Series(range(len(texts)), dtype=pl.Int64)
    # A formula's predictors and a statistic's columns are named after the last colon.
    details = [name for name in frame.columns if name in _ROLES or name.startswith("variable:")]
    kept, longest = _shortened(texts)
    cells = cells_of(trials.levels)
    contents = {
        "title": study.report.title,
        "total": n_trials,
        "longest": longest,
        "run": TEXTS_IN_A_RUN,
        "columns": {key: _coded(frame[key]) for key in (*_FILTERS, "item", "cell")},
        "details": list({key.rpartition(":")[2]: _coded(frame[key]) for key in details}.items()),
        "copy": frame["copy"].cast(pl.Int8).to_list(),
        "texts": {
            name: frame[name].replace_strict(texts, numbers, default=None).to_list()
            for name in ("prompt", "reply")
        },
        "outcomes": list(_outcomes(trials, frame)),
        "cells": list(cells),
        "terms": [
            [name, _arms(trials, term, cells)]
            for name, term in terms_of(study, trials.levels).items()
        ],
        "labels": list(study.report.labels.models.items()),
    }
    runs = (kept.slice(start, TEXTS_IN_A_RUN) for start in range(0, len(kept), TEXTS_IN_A_RUN))
    return (
        Template(asset("trials.html").decode())
        .substitute(
            style=asset("plain.css").decode(),
            script=asset("trials.js").decode(),
            contents=_packed(contents),
            texts="\n".join(
                f'<script type="text/plain" class="texts">{_packed(run.to_list())}</script>'
                for run in runs
            ),
        )
        .encode()
    )


def _with_exchanges(trials: Trials, table: pl.DataFrame) -> pl.DataFrame:
    """The trials as they were analysed, so that a shared control stands beside each model."""
    taken = {*trials.study.factors, *trials.study.outcomes}
    exchanges = table.select(
        row=trials.originals()["row"],
        status=pl.col("status").cast(pl.String),
        **{
            name: pl.col(f"{name}_text" if name in taken else name).cast(pl.String)
            for name in ("prompt", "reply")
        },
    ).unique("row", keep="first")
    joined = trials.frame.drop("status", strict=False).join(exchanges, "row", maintain_order="left")
    # The texts of one item then lie in one run.
    return joined.sort("group", "model", "item", maintain_order=True)


def _coded(column: pl.Series) -> dict[str, list[Any]]:
    """A column as its values in order, and each row's place among them."""
    text = (column.round_sig_figs(6) if column.dtype.is_float() else column).cast(pl.String)
    text = text.fill_null("")
    distinct = text.unique().sort()
    if column.name in _FILTERS:
        names = sorted(distinct, key=natural_key)
    else:
        # Far quicker for many items: whole numbers sort as text once they have one width.
        padded = distinct.str.replace_all("[0-9]+", "000000000000$0")
        padded = padded.str.replace_all("0*([0-9]{12})", "$1")
        names = distinct.gather(padded.arg_sort()).to_list()
    return {"names": names, "codes": text.cast(pl.Enum(names)).to_physical().to_list()}


def _outcomes(trials: Trials, frame: pl.DataFrame) -> Iterator[dict[str, Any]]:
    for name in trials.study.outcomes:
        value = pl.col(value_column(name))
        if trials.scale(name).is_matched:
            # Where nothing was pushed, a trial is scored against the item's target, as in a lift.
            targets = pl.col("target").drop_nulls()
            target = pl.when(targets.n_unique() == 1).then(targets.first())
            followed = pl.col("choice") == target.over("group", "model", "item")
            value = value.fill_null(followed.cast(pl.Float64))
        labels = frame[label_column(name)].to_list() if name in trials.labelled else None
        values = frame.select(value.fill_nan(None)).to_series().to_list()
        yield {"name": name, "values": values, "labels": labels}


def _arms(trials: Trials, term: Term, cells: dict[str, Setting]) -> list[int]:
    """The places of the cells that a term compares; all of them where it could be any."""
    treated = {factor: [level] for factor, level in term.levels.items()}
    if term.kind == "named":
        contrast = trials.study.contrasts[term.name]
        treated = {contrast.factor: list(contrast.levels)}
    if term.kind == "cell":
        return [0, list(cells).index(term.name)]
    return [
        place
        for place, setting in enumerate(cells.values())
        if all(
            setting[factor] in (trials.levels[factor][0], *levels)
            for factor, levels in treated.items()
        )
    ]


def _shortened(texts: pl.Series) -> tuple[pl.Series, int | None]:
    """The texts within `MOST_TEXT`, and the length that they were cut to, if they were."""
    lengths = texts.str.len_chars().cast(pl.Int64)
    if lengths.sum() <= MOST_TEXT:
        return texts, None
    longest = 2**20
    while lengths.clip(upper_bound=longest).sum() > MOST_TEXT:
        longest //= 2
    ends = texts.str.head(longest // 2) + "\n[…]\n" + texts.str.tail(longest // 2)
    return ends.zip_with(lengths > longest, texts), longest


def _packed(value: object) -> str:
    """Compressed JSON in base 64, in which no text can be taken for part of the page."""
    text = json.dumps(value, separators=(",", ":"), ensure_ascii=False)
    return b64encode(gzip.compress(text.encode(), compresslevel=1, mtime=0)).decode()
