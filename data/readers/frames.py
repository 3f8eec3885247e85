"""A flat frame from what is in memory: records, or a frame of Polars, pandas or Arrow."""

import hashlib
import json
from collections.abc import Iterable, Mapping, Sequence
from itertools import batched, chain
from typing import Any

import polars as pl

from matchlift.data import limits
from matchlift.data.errors import InputError, listing, quoted
from matchlift.data.readers.table import NoTrialsError, check_shape

type Record = Mapping[str, Any]

FRAME = "data frame"


def as_frame(source: Any) -> pl.DataFrame:
    """A Polars or pandas frame, an Arrow table, or a list of records."""
    if isinstance(source, pl.LazyFrame):
        source = source.collect()
    elif hasattr(source, "iloc") and hasattr(source, "columns"):
        source = _from_pandas(source)
    elif isinstance(source, list | tuple):
        source = from_records(source, "The list")
    elif not isinstance(source, pl.DataFrame | pl.Series) and hasattr(source, "column_names"):
        source = pl.DataFrame(source) if hasattr(source, "__arrow_c_stream__") else source
    if not isinstance(source, pl.DataFrame):
        raise InputError(
            f"A {type(source).__name__} is not a table of trials. "
            "Give a path, a Polars or pandas frame, or a list of records."
        )
    check_shape("The frame", source.height, source.width)
    return flat_frame(source, "The frame")


def frame_hash(frame: pl.DataFrame) -> str:
    """The SHA-256 of a frame's values, whatever its layout in memory."""
    running = hashlib.sha256()
    for part in frame.iter_slices(100_000):
        running.update(part.write_ndjson().encode())
    return running.hexdigest()


def _from_pandas(frame: Any) -> pl.DataFrame:
    named = [name for name in frame.index.names if name is not None and name not in frame.columns]
    if named:
        frame = frame.reset_index(named)
    names = [".".join(filter(None, map(str, n))) if isinstance(n, tuple) else str(n) for n in frame]
    if twice := sorted({name for name in names if names.count(name) > 1}):
        raise InputError(f"The frame has several columns called {listing(twice)}. Rename them.")
    return pl.DataFrame([_from_series(name, frame.iloc[:, i]) for i, name in enumerate(names)])


def _from_series(name: str, column: Any) -> pl.Series:
    try:
        return pl.Series(pl.from_pandas(column.rename(name)))
    except (TypeError, ValueError, OverflowError, ImportError, pl.exceptions.PolarsError):
        # A column of objects may hold anything.
        return as_column(name, column.astype(object).where(column.notna(), None).tolist())


def flat_frame(frame: pl.DataFrame, name: str) -> pl.DataFrame:
    """Records' fields under dotted names, as JSON gives them, and no row that is wholly empty."""
    columns: dict[str, pl.Series] = {}
    pending = [(column, 0) for column in reversed(frame.get_columns())]
    while pending:
        column, depth = pending.pop()
        if depth > limits.NESTING:
            raise too_deep(name)
        if column.dtype == pl.Struct:
            fields = reversed(column.struct.unnest().get_columns())
            pending += [(field.alias(f"{column.name}.{field.name}"), depth + 1) for field in fields]
        elif column.dtype == pl.Object or "Binary" in str(column.dtype):
            values = [_decoded(value) for value in column.to_list()]
            columns.setdefault(column.name, as_column(column.name, values))
        else:
            columns.setdefault(column.name, column)
    flat = pl.DataFrame(columns)
    if flat.width and all(column.has_nulls() for column in flat):
        return flat.filter(~pl.all_horizontal(pl.all().is_null()))
    return flat


def _decoded(value: Any) -> Any:
    return value.decode(errors="replace") if isinstance(value, bytes) else value


def too_deep(name: str) -> InputError:
    return InputError(
        f"{name} is nested more than the limit of {limits.NESTING} levels deep. "
        "Save the trials as flat records."
    )


def flatten(record: Record, name: str, prefix: str = "", depth: int = 0) -> dict[str, Any]:
    """Inner records' fields under dotted names: `usage.tokens`."""
    if depth > limits.NESTING:
        raise too_deep(name)
    flat: dict[str, Any] = {}
    for key, value in record.items():
        if isinstance(value, dict):
            flat |= flatten(value, name, f"{prefix}{key}.", depth + 1)
        else:
            flat[f"{prefix}{key}"] = value
    return flat


def as_column(name: str, values: Sequence[Any]) -> pl.Series:
    """Values of one type keep it. Mixed ones become text, and lists JSON."""
    name = _text(name) or ""
    kinds = set(map(type, values)) - {type(None)}
    types = {bool: pl.Boolean, int: pl.Int64, float: pl.Float64, str: pl.String}
    kind = float if kinds == {int, float} else kinds.pop() if len(kinds) == 1 else None
    if kind in types:
        try:
            return pl.Series(name, values, dtype=types[kind])
        except (TypeError, OverflowError, UnicodeError):
            pass  # Huge integers, or half a surrogate pair in a reply that was cut off.
    return pl.Series(name, [_text(value) for value in values], dtype=pl.String)


def _text(value: Any) -> str | None:
    if hasattr(value, "tolist"):
        value = value.tolist()
    if value is None or (isinstance(value, float) and value != value):
        return None
    if isinstance(value, bool | list | tuple | dict):
        value = json.dumps(value, ensure_ascii=False, default=str)
    return str(value).encode(errors="replace").decode()


def stack(frames: Sequence[pl.DataFrame]) -> pl.DataFrame:
    """Frames end to end. A column whose types differ, other than as numbers do, becomes text."""
    types: dict[str, set[pl.DataType]] = {}
    for column in chain.from_iterable(frames):
        if column.null_count() < len(column):
            types.setdefault(column.name, set()).add(column.dtype)

    def alike(column: pl.Series) -> pl.Series:
        kinds = types.get(column.name, {pl.String()})
        if column.null_count() == len(column):
            return pl.repeat(None, len(column), eager=True).alias(column.name)
        if len(kinds) == 1 or all(kind.is_numeric() for kind in kinds):
            return column
        if column.dtype.is_nested():
            return as_column(column.name, column.to_list())
        return column.cast(pl.String)

    parts = [pl.DataFrame([alike(column) for column in frame]) for frame in frames if frame.width]
    if not parts:
        return pl.DataFrame()
    return pl.concat(parts, how="diagonal_relaxed").cast({pl.Null: pl.String})


def from_records(records: Iterable[Any], name: str) -> pl.DataFrame:
    """One row for each record, a column for each field that any has."""
    parts, count = [], 0
    for batch in batched(records, 20_000):
        for number, record in enumerate(batch, count + 1):
            if not isinstance(record, dict):
                raise NoTrialsError(
                    f"{name}: entry {number} is {quoted(record)}, not a record. Each trial "
                    'must be an object such as {"model": "a", "item": 1, "score": 0}.'
                )
        rows = [flatten(row, name) if dict in map(type, row.values()) else row for row in batch]
        keys = dict.fromkeys(chain.from_iterable(rows))
        count += len(rows)
        check_shape(name, count, len(keys))
        parts.append(pl.DataFrame([as_column(key, [row.get(key) for row in rows]) for key in keys]))
    frame = stack(parts)
    check_shape(name, columns=frame.width)
    return frame
