"""What the study does to a source's columns: constants, a new shape, a condition taken apart."""

import re
from collections.abc import Mapping

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.readers.reshape import reshaped
from matchlift.data.study import Study
from matchlift.data.trials.columns import find_column, match_column
from matchlift.data.values import labels, match_level, natural_key


def set_columns(frame: pl.DataFrame, columns: Mapping[str, str | pl.Series]) -> pl.DataFrame:
    """Add columns. One that the source has already is kept as `name (source)`."""
    for name, value in columns.items():
        if old := match_column(frame.columns, name):
            frame = frame.with_columns(frame[old].alias(f"{old} (source)")).drop(old)
        if isinstance(value, str):
            value = pl.repeat(value, frame.height, eager=True)
        frame = frame.with_columns(value.alias(name))
    return frame


def add_derived(frame: pl.DataFrame, study: Study, name: str) -> pl.DataFrame:
    # Polars would take these headers for patterns that select other columns.
    frame = frame.rename(lambda name: f"({name})" if re.fullmatch(r"\*|\^.*\$", name) else name)
    frame = set_columns(frame, study.data.constants or {})
    try:
        frame = reshaped(frame, study)
        for column, entries in (study.data.map or {}).items():
            text = labels(frame[find_column(frame.columns, column, "to be mapped")])
            frame = set_columns(frame, _mapped(text, entries, study))
    except InputError as error:
        raise InputError(f"{name}: {error}") from None
    return frame


def _mapped(
    text: pl.Series, entries: Mapping[str, Mapping[str, str]], study: Study
) -> dict[str, pl.Series]:
    values = sorted(text.drop_nulls().unique(), key=natural_key)
    keys = {value: match_level(value, list(entries)) for value in values[:1000]}
    unknown = [value for value in values if keys.get(value) is None]
    if unknown and not study.data.where:
        raise InputError(
            f"column {quoted(text.name)} has values that the map leaves out: {listing(unknown)}. "
            "Map each of them, or leave those rows out with --where."
        )
    columns = {}
    for column in dict.fromkeys(name for entry in entries.values() for name in entry):
        # An entry need only name the factors that it moves off their controls.
        control = study.factors.get(column)
        levels = {key: entry.get(column, control) for key, entry in entries.items()}
        if silent := [key for key, level in levels.items() if level is None]:
            raise InputError(
                f"the map of {quoted(text.name)} gives no {quoted(column)} for {listing(silent)}. "
                f"Give it, or make {quoted(column)} a factor, whose control is then meant."
            )
        known = {value: levels[key] for value, key in keys.items() if key is not None}
        columns[column] = text.replace_strict(known, default=None, return_dtype=pl.String)
    return columns
