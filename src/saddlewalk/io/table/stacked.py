"""Tables in long format: a row for each time and series, turned into a column for each series."""

from dataclasses import replace

import numpy as np
import pandas as pd

from saddlewalk.arrays import Array
from saddlewalk.data.columns import listing
from saddlewalk.data.timenames import split_unit
from saddlewalk.io.cells import is_unit
from saddlewalk.io.limits import check_columns
from saddlewalk.io.raw import Column, as_text
from saddlewalk.io.table.keys import (
    find_keys,
    holds_units,
    is_signal,
    names_runs,
    series_of,
    value_column,
)
from saddlewalk.io.table.merging import Timed, note_left_out
from saddlewalk.io.table.missing import mask
from saddlewalk.io.table.stamps import DAY, unwrapped
from saddlewalk.io.table.timeaxis import TimeAxis
from saddlewalk.io.table.timeparts import seconds_of
from saddlewalk.io.text.numerals import settle
from saddlewalk.io.vendors.columns import flagged_bad, is_flag
from saddlewalk.words import counted


def unstacked(columns: list[Column], axis: TimeAxis, notes: list[str]) -> Timed | None:
    """The series of a table in long format. Keys that tell runs apart are marked instead."""
    clock = axis.column
    assert clock is not None
    # Times of day are counted on over midnight within each series, not from one to the next.
    wraps = clock.instants is not None and not clock.is_dated
    wraps = wraps and not np.any((clock.instants - clock.values) % 3600 > 1e-6)
    time = _from_longest_pause(clock.values) if wraps else seconds_of(axis.index)
    others = [column for column in columns if column is not clock]
    if not (keys := find_keys(others, time)):
        return None
    series = series_of(keys, len(time))
    count = series.max() + 1
    check_columns(count)
    rest = [column for column in others if column not in keys]
    value = value_column(others)
    values = _value_columns(rest, value, keys, count)
    in_blocks = np.count_nonzero(np.diff(series)) < count
    # Each run restarts its clock, and has its own inputs and outputs.
    are_runs = in_blocks and not clock.is_dated and len(values) > 1 and value is None
    if are_runs or all(map(names_runs, keys)):
        for key in () if in_blocks else keys:
            key.is_run = True
        return None
    flags = [column for column in rest if is_flag(column) and column not in values]
    for column in values if len(flags) == 1 else ():
        mask(column, flagged_bad(flags[0]), "flagged bad", notes)
    units = next((column for column in rest if column not in values and holds_units(column)), None)
    timed = []
    for rows in np.split(np.argsort(series, kind="stable"), np.cumsum(np.bincount(series))[:-1]):
        name, unit = _name_and_unit(keys, rows[0])
        unit = (units.values[rows[0]].as_py() if units else "") or unit
        index = pd.Index(unwrapped(clock.values[rows])) if wraps else axis.index[rows]
        for column in values:
            part = _settled(column.take(rows))
            if column is value or len(values) == 1:
                timed.append((replace(part, name=name, unit=unit or part.unit), index))
            elif part.filled.any():
                timed.append((replace(part, name=f"{name} {column.name}".strip()), index))
    step = _usual_step(max((index for _, index in timed), key=len))
    for column, index in timed:
        column.is_on_change = _usual_step(index) > 1.5 * step and _jumps(column)
    notes.append(
        f"{counted(len(time), 'row')} stacked by {listing(key.name for key in keys)}: "
        f"turned into {counted(len(timed), 'column')}"
    )
    note_left_out(rest, [*values, *filter(None, [units])], notes)
    return timed


def _from_longest_pause(seconds: Array) -> Array:
    """Times of day, counted from where a log of under a day must have begun."""
    times = np.unique(seconds[np.isfinite(seconds)])
    if not len(times) or times[-1] > DAY:
        return seconds
    return (seconds - times[np.diff(times, prepend=times[-1] - DAY).argmax()]) % DAY


def _usual_step(index: pd.Index) -> float:
    steps = np.diff(np.unique(seconds_of(index.dropna())))
    return float(np.median(steps)) if len(steps) else np.inf


def _jumps(column: Column) -> bool:
    """A signal that is set at a steady beat looks sampled, but each of its rows is a jump."""
    values = column.values[np.isfinite(column.values)] if column.is_numeric else np.empty(0)
    jumps = np.abs(np.diff(values))
    return bool(len(jumps) and jumps.all() and np.median(jumps) > np.ptp(values) / 3)


def _value_columns(
    columns: list[Column], value: Column | None, keys: list[Column], count: int
) -> list[Column]:
    """The columns that vary within a series. The others only describe it."""
    rows = len(keys[0].values)
    signals = [column for column in columns if is_signal(column)]
    varying = [c for c in signals if c is value or series_of([*keys, c], rows).max() >= count]
    return varying or [column for column in columns if column.is_numeric] or columns


def _name_and_unit(keys: list[Column], row: int) -> tuple[str, str]:
    labels = [
        key.values[row].as_py() if key.is_text else f"{key.name} {key.values[row]:.15g}"
        for key in keys
    ]
    name, unit = split_unit(label := " ".join(filter(None, labels)))
    return (name, unit) if unit and is_unit(unit) else (label, "")


def _settled(part: Column) -> Column:
    """One series may be numbers, and the next in the same column on and off, or names of modes."""
    if part.words is not None and np.sum(part.words != "") > part.filled.sum():
        numbers = np.where(part.filled, part.values.astype(str), "")
        part = replace(part, values=as_text(part.words + numbers), words=None, decimal=".")
    if part.is_text:
        settle(part)
    return part
