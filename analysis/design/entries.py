"""Trials numbered once by item and column, so that any sum over them is one pass."""

from dataclasses import dataclass

import numpy as np
import polars as pl
from numpy.typing import NDArray

from matchlift.data.errors import InputError

type Array = NDArray[np.float64]

MAX_ENTRIES = 100_000_000
MAX_COLUMNS = 8192


@dataclass(frozen=True)
class Entries:
    """An entry is one item in one column, and a column is one model in one cell.

    `columns` has the values of the keys for each, and `items` has `cluster` and `item`, both
    sorted. `index` gives each trial's entry, counted down the items of one column after another.
    """

    columns: pl.DataFrame
    items: pl.DataFrame
    index: NDArray[np.int32]

    @classmethod
    def of(cls, frame: pl.DataFrame, keys: tuple[str, ...] = ("model", "cell")) -> "Entries":
        """Of trials that have an `item`, a `cluster` and these keys."""
        column, item = np.zeros(frame.height, np.int64), _codes(frame["item"])
        for key in keys:
            codes = _codes(frame[key])
            column = column * (codes.max(initial=0) + 1) + codes
        column = _codes(pl.Series(column))
        columns = frame.select(keys)[_examples(column)]
        items = frame.select("cluster", "item")[_examples(item)].with_row_index()
        items = items.sort("cluster", "item")
        if columns.height > MAX_COLUMNS or items.height * columns.height > MAX_ENTRIES:
            raise InputError(
                f"One analysis has {items.height:,} items and {columns.height:,} pairs of a model "
                f"and a cell; the limits are {MAX_COLUMNS:,} pairs and {MAX_ENTRIES:,} items times "
                "pairs. Split it with --by or --where."
            )
        index = column * items.height + np.argsort(items["index"].to_numpy())[item]
        return cls(columns, items.drop("index"), index.astype(np.int32))

    def sums(self, values: pl.Series | Array | None = None) -> Array:
        """As (item, column). Null counts as 0, and with no values the trials are counted."""
        index, weights = self.index, None
        if values is not None:
            weights = np.nan_to_num(values if isinstance(values, np.ndarray) else numbers(values))
            if (weights != weights.round()).any():
                # Sorted, so that the order of the rows cannot change a sum's last digit.
                order = np.argsort(weights)
                index, weights = index[order], weights[order]
        shape = (self.columns.height, self.items.height)
        return np.bincount(index, weights, shape[0] * shape[1]).astype(float).reshape(shape).T

    def means(self, values: pl.Series) -> Array:
        """Of the values that are not null; NaN where an entry has none."""
        with np.errstate(invalid="ignore"):
            return self.sums(values) / self.sums(values.is_not_null())

    def of_trials(self, by_entry: Array) -> Array:
        """Each trial's value, from an array of (item, column)."""
        return np.asarray(by_entry.ravel(order="F")[self.index])


def numbers(values: pl.Series) -> Array:
    """With NaN for null."""
    return np.asarray(values.cast(pl.Float64).to_numpy())


def _codes(values: pl.Series) -> NDArray[np.int64]:
    """Each value's place among the sorted values."""
    distinct = values.unique().sort()
    if values.dtype == pl.String:
        return values.cast(pl.Enum(distinct)).to_physical().to_numpy().astype(np.int64)
    return np.searchsorted(distinct.to_numpy(), values.to_numpy()).astype(np.int64)


def _examples(codes: NDArray[np.int64]) -> NDArray[np.int64]:
    """A row that has each code."""
    rows = np.zeros(codes.max(initial=-1) + 1, np.int64)
    rows[codes] = np.arange(len(codes))
    return rows
