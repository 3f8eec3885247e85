"""Keep the rows that a SQL expression picks."""

import polars as pl

from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.trials.columns import Rows, match_column
from matchlift.data.values import folded


def keep_rows(rows: Rows) -> pl.Series:
    """The indices of the rows for which the study's `where` is true."""
    where = rows.study.data.where
    if not where or not where.strip():
        return rows.index
    from matchlift.data.trials.sql import Expression

    source, height = rows.study.data, rows.table.height
    expression = Expression(where, "--where", condition=True)
    columns = expression.columns(rows.table, source.decimal)
    keep = expression.apply(columns, height)
    for name in dict.fromkeys(column.name for column in columns):
        compared = [
            i for i, one in enumerate(expression.mentions) if one.name == name and one.texts
        ]
        if not compared or match_column(source.distinct_labels or (), name):
            continue
        texts = {text for i in compared for text in expression.mentions[i].texts}
        if not (twins := _other_spellings(columns[compared[0]], texts)):
            continue
        alike = [c.replace(twins) if i in compared else c for i, c in enumerate(columns)]
        other = expression.apply(alike, height)
        if match_column(source.merge_labels or (), name):
            keep, columns = other, alike
        elif not other.equals(keep):
            pairs = listing(f"{quoted(one)} is not {quoted(typed)}" for one, typed in twins.items())
            rows.notice(
                "where",
                "warning",
                f"--where minds case and spaces, so in column {quoted(name)} {pairs}, which "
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
    if column.dtype != pl.String:
        return {}
    typed = pl.Series(sorted(texts))
    values = column.drop_nulls().unique()
    values = values.filter(~values.is_in(texts) & folded(values).is_in(folded(typed).implode()))
    spelling = dict(zip(folded(typed), typed, strict=True))
    return dict(sorted(zip(values, map(spelling.__getitem__, folded(values)), strict=True)))
