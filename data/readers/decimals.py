"""Decimal commas, which a file's columns tell together."""

from dataclasses import replace

import polars as pl

from matchlift.data.findings import Finding, FindingKind
from matchlift.data.readers.table import Contents
from matchlift.data.study import Study
from matchlift.data.trials.columns import match_column
from matchlift.data.values import decimal_mark, parse_numbers, per_value, trimmed, without_missing

_GUESSED = FindingKind(
    "input",
    "qualify",
    "The file seems to have decimal commas, so {text:quoted} in column {column:quoted} was read as "
    "{number}.",
    readings={"If that is right": "--decimal ,", "If it is not": "--decimal ."},
)


def with_points(part: Contents, separator: str, study: Study) -> Contents:
    """Decimal commas as points, where the study or the file as a whole says that they are."""
    frame, roles = part.frame, study.columns
    if study.data.decimal == "." or (study.data.decimal is None and separator == ","):
        return part
    # `0,5` is a list of options, and the id `1.100` is not `1100`.
    names = (roles.options, roles.correct, roles.model, roles.cluster, *roles.item)
    texts = {match_column(frame.columns, name) for name in names if name}
    numeric = {}
    for column in frame.drop(filter(None, texts)):
        marked = column.str.contains(r"^[\s\-+−\d]*\d[,.]\d").any()
        values = without_missing(trimmed(column.unique())).drop_nulls() if marked else None
        if values is not None and not parse_numbers(values, ",").has_nulls():
            numeric[column.name] = values
    marks = {decimal_mark(values) for values in numeric.values()} - {None}
    commas = any(values.str.contains(",").any() for values in numeric.values())
    # Spreadsheets separate with semicolons where the comma is taken for decimals.
    if not (study.data.decimal or marks == {","} or (not marks and commas and separator == ";")):
        return part
    frame = frame.with_columns(per_value(frame[name], _pointed) for name in numeric)
    guesses = [] if study.data.decimal else _guesses(numeric, bool(marks), study)
    return replace(part, frame=frame, findings=(*part.findings, *guesses))


def _guesses(numeric: dict[str, pl.Series], proved: bool, study: Study) -> list[Finding]:
    """Outcomes that would be a thousand times larger or smaller under the other mark."""
    measured = [*study.outcomes, *(spec.baseline for spec in study.outcomes.values())]
    findings = []
    for name in dict.fromkeys(match_column(list(numeric), name) for name in measured if name):
        if name is None or decimal_mark(numeric[name]):
            continue
        # Other columns' decimal commas speak for this one's commas, but may be lists like `1,2`.
        doubtful = numeric[name].filter(numeric[name].str.contains(r"\." if proved else "[,.]"))
        if not doubtful.is_empty():
            example = doubtful.sort().head(1)
            findings.append(_GUESSED(text=example[0], column=name, number=_pointed(example)[0]))
    return findings


def _pointed(text: pl.Series) -> pl.Series:
    grouped = text.str.contains(r"^\s*[-+−]?[1-9]\d{0,2}(\.\d{3})+(,\d+)?\s*%?\s*$")
    bare = text.str.replace_all(".", "", literal=True).zip_with(grouped, text)
    return bare.str.replace(",", ".", literal=True)
