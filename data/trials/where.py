"""Keep the rows that a SQL expression picks, whatever types the file gave its columns."""

import re
from itertools import islice, product

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.trials.columns import Rows, find_column, match_column
from matchlift.data.values import (
    as_text,
    folded,
    labels,
    parse_numbers,
    parse_truths,
    per_value,
    without_missing,
)

_QUOTED = re.compile(r"""'((?:[^']|'')*)'|"(?:[^"]|"")*"|`[^`]*`""")
# A query is the only way from an expression to a file, and every query has one of these words.
_QUERY = re.compile(r"(?<![a-z_])(select|from|table|values|with)(?![a-z_0-9])", re.IGNORECASE)
_READER = re.compile(r"\b(read|scan)_\w+\W*\(", re.IGNORECASE)
_MOST_TERMS = 2000


def keep_rows(rows: Rows) -> pl.Series:
    """The indices of the rows for which the study's `where` is true."""
    where = rows.study.data.where
    if not where or not where.strip():
        return rows.index
    expression = _parse(where)
    texts = {found[1].replace("''", "'") for found in _QUOTED.finditer(where) if found[1]}
    readings = []
    for name in dict.fromkeys(expression.meta.root_names()):
        remedy = "Text goes in single quotes, and a column's name in double quotes or none."
        header = find_column(rows.table.columns, name, "--where", remedy)
        readings.append(_readings(rows.table[header].alias(name), texts, rows.study.data.decimal))
    keep = _evaluate(where, expression, readings, rows.table.height)
    source = rows.study.data
    for i, (column, *_) in enumerate(readings):
        twins = _other_spellings(column, texts)
        if not twins or match_column(source.distinct_labels or (), column.name):
            continue
        alike = [*readings[:i], [column.replace(twins)], *readings[i + 1 :]]
        other = _evaluate(where, expression, alike, rows.table.height)
        if match_column(source.merge_labels or (), column.name):
            keep, readings[i] = other, alike[i]
        elif not other.equals(keep):
            pairs = listing(f"{quoted(one)} is not {quoted(typed)}" for one, typed in twins.items())
            rows.notice(
                "where",
                "warning",
                f"--where minds case and spaces, so in column {quoted(column.name)} {pairs}, which "
                f"decided {rows.place(other.ne_missing(keep))}. Spell them alike, or list the "
                "column in merge_labels or distinct_labels under [data] in the study.",
            )
    if not keep.any():
        raise InputError(
            f"--where {quoted(where, 200)} keeps none of the {len(keep):,} rows. "
            "Check the spelling and case of its values."
        )
    if keep.has_nulls():
        rows.notice(
            "where",
            "note",
            f"--where also left out {rows.place(keep.is_null())} in which a column that it tests "
            "is empty. To keep them, add OR <column> IS NULL.",
        )
    return keep.arg_true()


def _other_spellings(column: pl.Series, texts: set[str]) -> dict[str, str]:
    """Labels that the condition names only in another case or spacing, and how it spells them."""
    if column.dtype != pl.String or not texts:
        return {}
    typed = pl.Series(sorted(texts))
    values = column.drop_nulls().unique()
    values = values.filter(~values.is_in(texts) & folded(values).is_in(folded(typed).implode()))
    spelling = dict(zip(folded(typed), typed, strict=True))
    return dict(sorted(zip(values, map(spelling.__getitem__, folded(values)), strict=True)))


def _parse(where: str) -> pl.Expr:
    bare = _QUOTED.sub(" ", where)
    # Comments, escapes and other ways of quoting could hide a query from the search above.
    unusual = re.search(r"--|/\*|[$#'\"`\\]|\\['\"]", bare) or re.search(r"\\['\"]|'''", where)
    words = re.sub(r"(?i)\bdistinct\s+from\b", " ", where if unusual else bare)
    if _QUERY.search(words) or _READER.search(words):
        raise InputError(
            f"--where {quoted(where, 200)} holds a query, and may only test this table's columns. "
            "Give a condition such as shots = 'zero' AND round > 1; put a column called "
            "select, from, table, values or with in double quotes."
        )
    terms = len(re.findall(r"(?i)[-+*/%|&^=<>:]|\b(?:and|or|not|is)\b", bare))
    if terms > _MOST_TERMS or bare.count("(") > 10 * limits.NESTING:
        raise InputError("--where is too long to read. Use IN (…) for a list of values.")
    try:
        return pl.sql_expr(where)
    except pl.exceptions.PolarsError as error:
        raise _failed(where, error) from None


def _readings(column: pl.Series, texts: set[str], decimal: str | None) -> list[pl.Series]:
    """The types that a column could be tested as, the likeliest first."""
    if column.dtype.is_nested():
        return [column]
    text = labels(column)
    if column.dtype.is_temporal():
        return [column, text]
    known = without_missing(text.unique()).drop_nulls()
    truths = parse_truths(known)
    typed = []
    if column.dtype.is_numeric():
        typed.append(column.fill_nan(None) if column.dtype.is_float() else column)
    elif not known.cast(pl.Int64, strict=False).has_nulls():
        typed.append(text.cast(pl.Int64, strict=False))
    elif not parse_numbers(known, decimal).has_nulls():
        typed.append(per_value(text, lambda v: parse_numbers(v, decimal).fill_nan(None)))
    elif not truths.has_nulls():
        typed.append(per_value(text, parse_truths).cast(pl.Int64))
    if not truths.has_nulls():
        typed.append(per_value(text, parse_truths).cast(pl.Boolean))
        if not text.is_in(texts).any():
            # 'yes' in the condition means TRUE in the file.
            words = pl.Series(sorted(texts), dtype=pl.String)
            spelled = dict(zip(parse_truths(words), words, strict=True))
            text = text.replace({v: spelled.get(t, v) for v, t in zip(known, truths, strict=True)})
    raw = as_text(column)
    if raw.is_in(texts).any() and not text.is_in(texts).any():
        return [raw, *typed]
    if text.is_in(texts).any() or not typed:
        return [text, *typed]
    return [typed[0], text, *typed[1:]]


def _evaluate(
    where: str, expression: pl.Expr, readings: list[list[pl.Series]], height: int
) -> pl.Series:
    failure: Exception | None = None
    for columns in islice(product(*readings), 512):
        frame = pl.DataFrame(list(columns) or [pl.repeat(0, height, eager=True)])
        try:
            keep = frame.with_columns(expression.alias("\0keep"))["\0keep"]
        except pl.exceptions.PolarsError as error:
            failure = failure or error
            continue
        if keep.dtype == pl.Boolean:
            return keep
        failure = failure or ValueError("it is not true or false")
    raise _failed(where, failure or ValueError())


def _failed(where: str, error: Exception) -> InputError:
    cause = str(error).strip().splitlines()[0].rstrip(".")
    return InputError(
        f"--where {quoted(where, 200)} cannot be applied: {cause}. Give a SQL condition such as "
        "shots = 'zero' AND round > 1, and compare numbers only with columns that hold no text."
    )
