"""From the columns of any format to the table that users get."""

import re

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.data.clock import read_clock
from saddlewalk.data.signals import index_clock
from saddlewalk.data.timenames import time_rank
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.io.settings import settings_dt, stated_dt
from saddlewalk.io.table.stamps import read_stamps
from saddlewalk.io.table.timeaxis import find_time
from saddlewalk.words import counted

# What loggers, and instruments that speak SCPI, write for "no value".
PLACEHOLDERS = (-999.0, -999.25, -9999.0, -99999.0, -999999.0, 9.9e37, -9.9e37, 9.91e37)


def as_table(
    raw: RawTable, day_first: bool | None, time: str | int | None, time_unit: str | None
) -> pd.DataFrame:
    notes = raw.notes
    columns, dt = _without_settings(raw.columns)
    if not columns or not len(columns[0].values):
        raise DataError("it holds no rows of numbers")
    read_stamps(columns, day_first, notes)
    if raw.empty is not None and raw.empty.any():
        _drop_empty_rows(columns, raw.empty, notes)
    _name(columns)
    _mask_bad_values(columns, notes)
    columns = _widened(columns, notes)
    axis = find_time(columns, raw.dt or dt, time, time_unit, notes)
    table = pd.DataFrame({column.name: _array(column) for column in columns}, copy=False)
    table.index = axis.index
    seconds, counts = index_clock(table.index)
    table.attrs = {
        "units": {column.name: column.unit for column in columns if column.unit},
        "dt": None if seconds is None or counts else read_clock(seconds).dt,
        "time": axis.column.name if axis.column else None,
        "notes": notes,
    }
    return table


def _is_text(column: Column) -> bool:
    return isinstance(column.values, pa.ChunkedArray)


def _array(column: Column) -> object:
    return column.values.to_pandas().array if _is_text(column) else column.values


def _without_settings(columns: list[Column]) -> tuple[list[Column], float | None]:
    """Drop columns that are padding or hold settings; also returns a sample time among those."""
    kept, dt = [], None
    # Tektronix writes its settings down the first columns, beside the data.
    if len(columns) > 3 and _is_text(columns[0]) and not any(column.name for column in columns):
        labels = columns[0].values[:100].to_pylist()
        if "Record Length" in labels:
            values = [str(value) for value in np.asarray(columns[1].values[:100])]
            return columns[3:5], settings_dt(list(zip(labels, values, strict=True)))
    for column in columns:
        if isinstance(column.values, np.ndarray):
            is_sparse = len(column.values) > 2 and np.isnan(column.values[1:100]).all()
            if is_sparse and np.isnan(column.values[1:]).all():
                stated = stated_dt(column.name, column.values[0], column.unit)
                dt = dt or stated
                is_padding = column.name in ("", "Comment", "Start", "Increment", "X_Value")
                if stated or (is_padding and np.isnan(column.values[0])):
                    continue
        kept.append(column)
    return kept, dt


def _drop_empty_rows(columns: list[Column], empty: np.ndarray, notes: list[str]) -> None:
    """Drop rows of bare separators, unless they are all that marks a gap in a clockless table."""
    has_clock = any(
        isinstance(column.values, pd.DatetimeIndex) or time_rank(column.name, column.unit) == 2
        for column in columns
    )
    inside = np.maximum.accumulate(~empty) & np.maximum.accumulate(~empty[::-1])[::-1]
    is_gap = inside & (np.r_[False, empty[:-1]] | np.r_[empty[1:], False]) & (not has_clock)
    keep = inside if len(columns) == 1 else ~empty | is_gap
    if dropped := np.count_nonzero(inside & ~keep):
        notes.append(f"{counted(dropped, 'empty row')} among the data: skipped")
    for column in columns:
        column.values = column.values.filter(keep) if _is_text(column) else column.values[keep]


def _is_flag(column: Column) -> bool:
    return bool(re.search(r"(?i)(^|[\W_])(quality|qual|status|flag)$", column.name))


def _name(columns: list[Column]) -> None:
    """Give every column a name of its own."""
    given = [column.name for column in columns]
    taken: set[str] = set()
    for place, column in enumerate(columns):
        column.is_bare |= not column.name
        name = column.name or f"column{place + 1}"
        if place and given.count(name) > 1 and _is_flag(column):
            name = f"{columns[place - 1].name} {name}"
        column.name, copy = name, 1
        while column.name in taken or (column.name != given[place] and column.name in given):
            copy += 1
            column.name = f"{name}_{copy}"
        taken.add(column.name)


def _mask_bad_values(columns: list[Column], notes: list[str]) -> None:
    """Values that the next column flags as bad, and far-off placeholders, become NaN."""
    for column, after in zip(columns, [*columns[1:], None], strict=True):
        values = column.values
        if not isinstance(values, np.ndarray):
            continue
        masks = []
        if after is not None and _is_flag(after) and _is_text(after):
            bad = pc.match_substring_regex(pc.fill_null(after.values, ""), r"(?i)^(b$|bad)")
            masks.append((bad.to_numpy(), "flagged bad"))
        if np.fmin.reduce(values) <= -999 or np.fmax.reduce(values) > 9e37:
            marked = np.isin(values, PLACEHOLDERS)
            others = values[~marked & np.isfinite(values)] if marked.any() else values[:0]
            if len(others):
                low, high = float(others.min()), float(others.max())  # These overflow quietly.
                far = (values < low - (high - low)) | (values > high + (high - low))
                masks.append((marked & far, f"written as {values[marked][0]:g}"))
        for mask, reason in masks:
            if count := np.count_nonzero(mask & ~np.isnan(column.values)):
                column.values = np.where(mask, np.nan, column.values)
                notes.append(f"{counted(count, 'value')} of {column.name!r} {reason}: missing")


def _widened(columns: list[Column], notes: list[str]) -> list[Column]:
    """A historian's list of (time, tag, value) as one column for each tag."""
    times = [
        c
        for c in columns
        if isinstance(c.values, pd.DatetimeIndex) or time_rank(c.name, c.unit) > 1
    ]
    values = [c for c in columns if c.name.casefold() in ("value", "_value", "wert")]
    tag = r"(?i)tag.?(name)?|name|channel|signal|sensor|variable|_field"
    tags = [c for c in columns if _is_text(c) and re.fullmatch(tag, c.name)]
    if not (times and values and tags) or _is_text(values[0]) or _is_text(times[0]):
        return columns
    long = pd.DataFrame({"time": times[0].values, "tag": _array(tags[0]), "v": values[0].values})
    count = long["tag"].nunique()
    if count < 2 or count * long["time"].nunique() > 100 * len(long):
        return columns
    wide = long.groupby(["time", "tag"], sort=False)["v"].last().unstack().sort_index()
    notes.append(f"one row for each time and {tags[0].name!r}: turned into a column for each")
    is_stamp = isinstance(wide.index, pd.DatetimeIndex)
    clock = wide.index.rename(None) if is_stamp else wide.index.to_numpy()
    widened = [Column(times[0].name, clock, times[0].unit)]
    widened += [Column(str(name), wide[name].to_numpy()) for name in wide]
    _name(widened)
    return widened
