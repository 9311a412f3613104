"""Columns as a file holds them."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from typing import Any

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.arrays import Indices, Mask
from saddlewalk.io.limits import check_values


@dataclass(eq=False)
class Column:
    """One column of a file."""

    name: str  # '' if the file gives none
    values: Any  # a float array, a pandas DatetimeIndex, or Arrow strings
    unit: str = ""
    is_bare: bool = False  # Its name is made up, so only its values say what it is.
    is_clock: bool = False  # The format says that it times the columns after it.
    is_run: bool = False  # The format says that it tells separate runs apart.
    is_part: bool = False  # It holds a part of another column's times: the date, or a fraction.
    is_on_change: bool = False  # It has a row only where its value changes.
    instants: Any = None  # the times that it stands for, where its cells hold only a part
    zones: tuple[str, ...] = ()  # the offsets that its stamps had, before they were put in UTC
    words: np.ndarray | None = None  # among numbers, the cells that held text; '' elsewhere
    decimal: str | None = "."  # the decimal mark of numbers among text

    @property
    def is_text(self) -> bool:
        return isinstance(self.values, pa.ChunkedArray)

    @property
    def is_numeric(self) -> bool:
        return isinstance(self.values, np.ndarray)

    @property
    def is_dated(self) -> bool:
        return isinstance(self.times, pd.DatetimeIndex)

    @property
    def times(self) -> Any:
        """What the column says as a clock."""
        return self.values if self.instants is None else self.instants

    @property
    def filled(self) -> Mask:
        if self.is_text:
            return pc.binary_length(self.values).to_numpy() > 0
        return ~pd.isna(self.values)

    @property
    def written(self) -> Mask:
        """The cells that hold a value, or a word in place of one."""
        return self.filled if self.words is None else self.filled | (self.words != "")

    def take(self, rows: Indices) -> "Column":
        arrays = {name: getattr(self, name) for name in ("values", "instants", "words")}
        return replace(self, **{n: a.take(rows) for n, a in arrays.items() if a is not None})


@dataclass
class RawTable:
    """What the reader of one format hands on: columns of one length, with no clock yet."""

    columns: list[Column]
    dt: float | None = None  # a sample time that the file states, in seconds
    notes: list[str] = field(default_factory=list)
    empty: Mask | None = None  # rows of nothing but separators

    def keep(self, rows: Mask) -> None:
        self.columns = [column.take(np.flatnonzero(rows)) for column in self.columns]
        self.empty = None if self.empty is None else self.empty[rows]


def as_text(cells: Iterable[str]) -> pa.ChunkedArray:
    return pa.chunked_array([pa.array(cells, pa.string())])


def typed_column(name: str, values: Any, unit: str = "") -> Column | None:
    """A vector of any type as a column; None if it holds neither real numbers, times nor text."""
    if isinstance(values, np.ndarray):
        if values.ndim != 1 or values.dtype.kind in "Vc":
            return None
        if values.dtype.kind == "S":
            values = np.char.decode(values, errors="replace")
        values = values.astype(values.dtype.newbyteorder("="), copy=False)
    series = pd.Series(values)
    if isinstance(series.dtype, pd.CategoricalDtype):
        series = series.astype(object).infer_objects()
    if series.dtype.kind == "M":
        return Column(name, pd.DatetimeIndex(series).rename(None))
    if series.dtype.kind == "m":
        return Column(name, series.to_numpy() / np.timedelta64(1, "s"), "s")
    held = pd.api.types.infer_dtype(series)
    if series.dtype.kind in "biuf" or held in ("decimal", "boolean", "floating", "integer"):
        return Column(name, series.to_numpy(np.float64, na_value=np.nan, copy=True), unit)
    if held in ("string", "date", "time", "datetime", "empty"):
        return Column(name, as_text(series.astype("string").fillna("").tolist()), unit)
    return None


def side_by_side(columns: list[Column]) -> list[Column]:
    """Columns of any lengths, padded to the longest."""
    rows = max(len(column.values) for column in columns)
    check_values(rows * len(columns))
    for column in columns:
        if column.is_text:
            padding = pa.repeat("", rows - len(column.values))
            column.values = pa.chunked_array([*column.values.chunks, padding])
        elif len(column.values) < rows:
            padded = pd.Series(column.values).reindex(range(rows))
            column.values = pd.DatetimeIndex(padded) if column.is_dated else padded.to_numpy()
    return columns
