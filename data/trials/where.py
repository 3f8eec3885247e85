"""What the study's SQL does to the table: `column` adds columns, and `where` keeps rows."""

from collections.abc import Mapping

import polars as pl

from matchlift.data.errors import InputError, quoted
from matchlift.data.findings import FindingKind
from matchlift.data.study import Study
from matchlift.data.trials.columns import Rows, columns_in, match_column
from matchlift.data.trials.missing import emptied, without_codes
from matchlift.data.values import folded, scattered

SPELLING_DECIDED = FindingKind(
    "where",
    "qualify",
    "--where minds case and spaces, so in column {column:quoted} {stored:quoted} is not "
    "{typed:quoted}, which decided {n:#row}, such as row {row}.",
    remedy="Spell them alike, or list the column in merge_labels or distinct_labels under [data] "
    "in the study.",
)
EMPTY_LEFT_OUT = FindingKind(
    "where",
    "qualify",
    "--where also left out {n:#row} in which a column that it tests is empty, such as row {row}.",
    remedy="To keep them, add OR <column> IS NULL.",
    severity="note",
)


def kept_rows(table: pl.DataFrame, study: Study) -> Rows:
    """The rows that the study keeps, with its codes emptied and its derived columns added.

    A derived column that `where` does not need is worked out on the kept rows only, so that what
    the others hold does not matter.
    """
    rows = Rows(table, pl.int_range(table.height, dtype=pl.UInt32, eager=True), study)
    rows.table = without_codes(rows)
    rows.index = keep_rows(rows)
    _derive(rows, _definitions(study)[1])
    return rows


def keep_rows(rows: Rows) -> pl.Series:
    """The indices of the rows for which the study's `where` is true."""
    _derive(rows, _definitions(rows.study)[0])
    return _where(rows)


def _definitions(study: Study) -> tuple[dict[str, str], dict[str, str]]:
    """The derived columns up to the last one that `where` tests, and those after it."""
    derived = list((study.column or {}).items())
    tested = columns_in(study.data.where) if derived else []
    needed = [at for at, (name, _) in enumerate(derived, 1) if match_column(tested, name)]
    early = max(needed, default=0)
    return dict(derived[:early]), dict(derived[early:])


def _derive(rows: Rows, definitions: Mapping[str, str]) -> None:
    for name, sql in definitions.items():
        kept = pl.zeros(rows.table.height, pl.Boolean, eager=True).scatter(rows.index, True)
        values = scattered(rows.sql(sql, f"--column {name}", rows.constant(True)), kept)
        replaced = match_column(rows.table.columns, name)
        if replaced is None:
            values = emptied(rows, name, values)
        rows.table = rows.table.with_columns(values.alias(replaced or name))


def _where(rows: Rows) -> pl.Series:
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
            stored, typed = next(iter(twins.items()))
            decided = rows.first(other.ne_missing(keep))
            rows.notice(SPELLING_DECIDED(column=name, stored=stored, typed=typed, **decided))
    if not keep.any():
        raise InputError(
            f"--where {quoted(where, 200)} keeps none of the {len(keep):,} rows. "
            "Check the spelling and case of its values."
        )
    if keep.has_nulls():
        rows.notice(EMPTY_LEFT_OUT(**rows.first(keep.is_null())))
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
