"""Names for trails that outlast a change of row order, and samples drawn by name."""

import hashlib
from collections.abc import Iterable

import polars as pl

from matchlift.analysis.trails.keywords import trail
from matchlift.analysis.trails.tags import text_column
from matchlift.data.errors import InputError
from matchlift.data.study import Study
from matchlift.data.study.trails import TrailsSpec
from matchlift.data.trials import OK, Trials, level_column, outcome_column


def spec_of(study: Study) -> TrailsSpec:
    if study.trails is None:
        raise InputError(
            "The study has no [trails] table. Add one that names the reasoning's column and a "
            'tag, such as [trails.tags.ethics] with stems = ["ethic"]. For a table, name the '
            "study with --study."
        )
    return study.trails


def texts(trials: Trials) -> pl.Series:
    """Each trial's reasoning, or null."""
    column = text_column(trials.table, spec_of(trials.study).column)
    return trials.table.select(trail(column)).to_series().gather(trials.frame["row"])


def is_valid(trials: Trials) -> pl.Expr:
    """Whether the trial's status lets it have outcomes."""
    return pl.col("status") == OK if "status" in trials.frame.columns else pl.col("collected")


def named_trails(trials: Trials) -> pl.DataFrame:
    """The valid trials that have reasoning, with its `text` and an `id` from model, item and text.

    Line endings do not count, and trails that are equal in all three are numbered.
    """
    order = [*map(level_column, sorted(trials.levels)), "group"]
    order += ["repetition"] if "repetition" in trials.frame.columns else []
    frame = trials.frame.with_columns(text=texts(trials))
    frame = frame.filter(pl.col("text").is_not_null(), is_valid(trials)).sort(*order, "row")
    frame = frame.drop_nulls([outcome_column(tag) for tag in spec_of(trials.study).tags])
    seen: dict[str, int] = {}
    ids = []
    for model, item, text in frame.select("model", "item", "text").iter_rows():
        name = digest([model, item, text.replace("\r\n", "\n").strip()])
        seen[name] = seen.get(name, 0) + 1
        ids.append(name if seen[name] == 1 else digest([name, str(seen[name])]))
    return frame.with_columns(id=pl.Series(ids, dtype=pl.String))


def digest(parts: Iterable[str], length: int = 16) -> str:
    return hashlib.sha256("\x00".join(parts).encode()).hexdigest()[:length]


def shuffled(trails: pl.DataFrame, *seed: str) -> pl.DataFrame:
    """In a random order that depends only on the seed and the ids."""
    keys = pl.Series([digest([*seed, name]) for name in trails["id"]], dtype=pl.String)
    return trails[keys.arg_sort()]
