"""Each trial's reasoning, a name for it that outlasts a change of row order, and samples."""

import polars as pl

from matchlift.data.errors import InputError
from matchlift.data.sheets import short_hash
from matchlift.data.study import Study
from matchlift.data.study.trails import TrailsSpec
from matchlift.data.trials import OK, Trials, level_column, outcome_column
from matchlift.data.trials.columns import find_column

# What tables and providers write where there is no reasoning.
_NOTHING = r"(?i)^\s*(?:na|n/a|nan|null|none|\[redacted\]|\[\])?\s*$"


def spec_of(study: Study) -> TrailsSpec:
    if study.trails is None:
        raise InputError(
            "The study has no [trails] table. Add one that names the reasoning's column and a "
            'tag, such as [trails.tags.ethics] with stems = ["ethic"]. For a table, name the '
            "study with --study."
        )
    return study.trails


def decisions(study: Study) -> list[str]:
    """The outcomes that are neither tags nor codes."""
    return [name for name in study.outcomes if name not in (*study.tags, *study.codes)]


def trail(column: str) -> pl.Expr:
    """The reasoning in a column, or null where a reply has none."""
    text = pl.col(column).cast(pl.String)
    return pl.when(~text.str.contains(_NOTHING)).then(text)


def text_column(frame: pl.DataFrame, name: str) -> str:
    """The table's spelling of the column that holds the reasoning."""
    column = named_column(frame, name, "trails.column")
    if frame.schema[column].is_nested():
        raise InputError(
            f'Column "{column}" holds lists or records, and trails.column needs text. '
            "Join each reply's reasoning into one text."
        )
    return column


def named_column(frame: pl.DataFrame, name: str, key: str) -> str:
    """The table's spelling of the column that the study's `key` names."""
    try:
        return find_column(frame.columns, name, key, "Name the right one in the study.")
    except InputError as error:
        raise InputError(f"In the trials, {error}") from None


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
        name = short_hash([model, item, text.replace("\r\n", "\n").strip()])
        seen[name] = seen.get(name, 0) + 1
        ids.append(name if seen[name] == 1 else short_hash([name, str(seen[name])]))
    return frame.with_columns(id=pl.Series(ids, dtype=pl.String))
