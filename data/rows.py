"""Typed rows. A result table is a frozen dataclass, from which its file and columns follow."""

from collections.abc import Iterable
from dataclasses import dataclass, fields
from operator import attrgetter
from types import NoneType, UnionType
from typing import Any, ClassVar, Literal, Self, TypeAliasType, Union, get_args, get_origin

import polars as pl

_TYPES = {str: pl.String(), float: pl.Float64(), int: pl.Int64(), bool: pl.Boolean()}
_PLAIN = {*_TYPES, NoneType}


@dataclass(frozen=True, kw_only=True)
class Row:
    """One row of `<TABLE>.csv`. The fields are its columns, in order.

    Text that does not apply is empty, and a number that does not is None. A field added after a
    release goes last, so that the documented columns keep their places.
    """

    TABLE: ClassVar[str]
    # Columns to put straight after `group`, where the constructor takes them in another order.
    FIRST: ClassVar[tuple[str, ...]] = ()

    group: str = ""

    @classmethod
    def columns(cls) -> dict[str, pl.DataType]:
        """Each column's type."""
        types = {field.name: _TYPES[_plain_type(field.type)] for field in fields(cls)}
        return {name: types[name] for name in ("group", *cls.FIRST, *types)}

    @classmethod
    def to_frame(cls, rows: Iterable[Self] = ()) -> pl.DataFrame:
        """The table of these rows. NaN becomes null."""
        held = list(rows)
        if strays := {type(row).__name__ for row in held if not isinstance(row, cls)}:
            raise TypeError(f"{cls.__name__} expected, not {', '.join(sorted(strays))}")
        return pl.DataFrame(
            _series(name, list(map(attrgetter(name), held)), kind)
            for name, kind in cls.columns().items()
        ).fill_nan(None)

    @classmethod
    def from_frame(cls, frame: pl.DataFrame, **constants: Any) -> list[Self]:
        """A row for each line of a frame, whose columns must all be fields."""
        return [cls(**line, **constants) for line in frame.iter_rows(named=True)]


def _series(name: str, values: list[Any], kind: pl.DataType) -> pl.Series:
    # NumPy's scalars are taken for what they stand for.
    if not _PLAIN.issuperset(map(type, values)):
        values = [value.item() if hasattr(value, "item") else value for value in values]
    return pl.Series(name, values, kind)


def _plain_type(hint: Any) -> Any:
    """`float` for `float | None`, and `str` for a choice of words."""
    if isinstance(hint, TypeAliasType):
        return _plain_type(hint.__value__)
    if get_origin(hint) is Literal:
        return type(get_args(hint)[0])
    if get_origin(hint) in (Union, UnionType):
        return _plain_type(next(member for member in get_args(hint) if member is not NoneType))
    return hint
