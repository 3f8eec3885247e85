"""Trails to quote, picked by a rule and not for what they say."""

from collections.abc import Iterator

import polars as pl

from matchlift.analysis.trails.tags import first_keyword
from matchlift.analysis.trails.texts import decisions, spec_of, text_column, trail
from matchlift.data.results.trails import QuoteRow
from matchlift.data.sheets import short_hash
from matchlift.data.study.trails import Tag
from matchlift.data.trials import Trials, outcome_column

BEFORE, AFTER = 120, 240


def quotes(trials: Trials, group: str) -> Iterator[QuoteRow]:
    """Of each model's tagged trails in order of outcome, those at evenly spaced quantiles.

    One quote is the median. Equal outcomes are in a random order that the study's seed fixes.
    """
    for name, tag in spec_of(trials.study).tags.items():
        yield from _picked(trials, group, name, tag)


def excerpt(text: str, tag: Tag) -> str:
    """The words around the first keyword, on one line."""
    text = " ".join(text.split())
    place = first_keyword(text, tag)
    start, end = max(place - BEFORE, 0), place + AFTER
    if start:
        start = text.find(" ", start, place) + 1 or start
    if end < len(text) and (space := text.rfind(" ", end - 30, end)) > 0:
        end = space
    return ("… " if start else "") + text[start:end] + (" …" if end < len(text) else "")


def _picked(trials: Trials, group: str, name: str, tag: Tag) -> Iterator[QuoteRow]:
    spec = spec_of(trials.study)
    outcome = (spec.failure and spec.failure.outcome) or next(iter(decisions(trials.study)), "")
    value = pl.col(outcome_column(outcome)) if outcome else pl.lit(0.0)
    tagged = trials.frame.filter(pl.col(outcome_column(name)) == 1)
    tagged = tagged.select("row", "model", "item", "cell", value=value).drop_nulls("value")
    column = text_column(trials.table, spec.column)
    for (model,), rows in tagged.sort("model").group_by("model", maintain_order=True):
        rows = rows.sort("value")
        count = min(spec.quotes, len(rows))
        for quantile in ((k + 0.5) / count for k in range(count)):
            rank = int(quantile * len(rows))
            equal = rows.filter(value=rows["value"][rank])
            texts = trials.table[column].gather(equal["row"]).to_frame().select(trail(column))
            order = sorted(
                (short_hash([str(trials.study.seed), item, cell, text[:200]]), text, item, cell)
                for (item, cell), text in zip(
                    equal["item", "cell"].rows(), texts[column], strict=True
                )
            )
            _, text, item, cell = order[rank - int((rows["value"] < rows["value"][rank]).sum())]
            yield QuoteRow(
                group=group,
                tag=name,
                model=model,
                cell=cell,
                item=item,
                outcome=outcome,
                text=excerpt(text, tag),
                value=rows["value"][rank] if outcome else None,
                quantile=quantile,
                n_tagged=len(rows),
            )
