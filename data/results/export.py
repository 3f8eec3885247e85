"""Tables as CSV that a spreadsheet never runs and that loads back exactly.

A spreadsheet runs a cell that starts with `=`, `+`, `-` or `@`, so such text gets an apostrophe in
front (OWASP's advice on CSV injection). Text that already starts with apostrophes before one of
those gets one more, which makes the step reversible. Numbers are left alone.
"""

import io
from collections.abc import Mapping

import polars as pl

_FORMULA = r"^'*(?:[\t\r\n]|\s*[=+\-@＝＋－＠])"
_NUMBER = r"^[+-]?(?:[0-9]+\.?[0-9]*|\.[0-9]+)(?:[eE][+-]?[0-9]+)?$"


def _risky(text: pl.Expr) -> pl.Expr:
    return text.str.contains(_FORMULA) & ~text.str.contains(_NUMBER)


def _guarded(text: pl.Expr) -> pl.Expr:
    return pl.when(_risky(text)).then("'" + text).otherwise(text)


def _restored(text: pl.Expr) -> pl.Expr:
    guarded = text.str.starts_with("'") & _risky(text.str.slice(1))
    return pl.when(guarded).then(text.str.slice(1)).otherwise(text)


def to_csv(frame: pl.DataFrame) -> bytes:
    """The table as UTF-8 CSV, in which no text, header included, is a formula.

    Empty text and null are both an empty field.
    """
    frame = frame.cast({pl.Categorical: pl.String, pl.Enum: pl.String})
    texts = [name for name, kind in frame.schema.items() if kind == pl.String]
    header = pl.Series("name", frame.columns).to_frame().select(_guarded(pl.col("name")))
    guarded = frame.with_columns(
        _guarded(pl.nth(frame.get_column_index(name))).replace("", None).alias(name)
        for name in texts
    )
    guarded.columns = header.to_series().to_list()
    return guarded.write_csv().encode()


def from_csv(content: bytes, columns: Mapping[str, pl.DataType]) -> pl.DataFrame:
    """The table that `to_csv` wrote, given its columns' types. An empty field of text is `""`."""
    frame = pl.read_csv(io.BytesIO(content), infer_schema=False)
    frame.columns = list(columns)
    return frame.with_columns(
        _typed(pl.nth(index), kind).alias(name)
        for index, (name, kind) in enumerate(columns.items())
    )


def _typed(text: pl.Expr, kind: pl.DataType) -> pl.Expr:
    if kind == pl.String:
        return _restored(text).fill_null("")
    return text == "true" if kind == pl.Boolean else text.cast(kind)
