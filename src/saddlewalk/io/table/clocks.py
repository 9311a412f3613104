"""Tables whose signals have separate clocks: side by side, or each in rows of its own."""

from itertools import pairwise

import numpy as np
import pandas as pd

from saddlewalk.arrays import Array, Mask
from saddlewalk.data.columns import listing
from saddlewalk.data.timenames import SECONDS, time_rank
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column
from saddlewalk.io.table.keys import is_signal
from saddlewalk.io.table.merging import Timed, note_left_out
from saddlewalk.io.table.timeaxis import (
    HEAD,
    TimeAxis,
    axis_of,
    clock_rank,
    is_even,
    stem,
    steps_of,
)

Groups = dict[Column, list[Column]]  # each clock with its signals
_UNIT_RATIOS = np.array([60, 1e3, 3600, 86400, 1e6, 1e9]) ** np.array([[1.0], [-1.0]])


def side_by_side(
    columns: list[Column], axis: TimeAxis, unit: str | None, notes: list[str]
) -> Timed | None:
    """The signals of a table in which groups of columns have clocks that differ."""
    assert axis.column is not None
    groups = _groups(columns, axis.column)
    if len(groups) < 2:
        return None
    indexes = {clock: _index(clock, axis, unit) for clock in groups}
    first = axis.column if axis.column in groups else next(iter(groups))
    if not any(_are_apart(first, other, indexes, groups) for other in groups if other is not first):
        return None
    names = listing(clock.name for clock in groups)
    if len({clock.is_dated for clock in groups}) > 1:
        raise DataError(
            f"it holds tables side by side, with the clocks {names}, of which only some have "
            "dates; save each table as a file of its own"
        )
    notes += [] if first.is_clock else [f"each of {names} is the clock of the columns beside it"]
    note_left_out(columns, [c for clock in groups for c in (clock, *groups[clock])], notes)
    timed = []
    for clock, signals in groups.items():
        for column in signals:
            rows = np.flatnonzero(clock.filled | column.filled)
            timed.append((column.take(rows), indexes[clock][rows]))
    return timed


def row_by_row(columns: list[Column], axis: TimeAxis, notes: list[str]) -> Timed | None:
    """The signals of a table in which each row is a message, and fills only its own cells."""
    assert axis.column is not None
    signals = [column for column in columns if column is not axis.column and is_signal(column)]
    filled: list[Mask] = []
    for column in (column for column in signals if column.is_numeric):
        filled.append(~np.isnan(column.values[:HEAD]))
        if filled[-1].all():
            return None
    densest = max(filled, key=np.count_nonzero, default=np.zeros(0, dtype=bool))
    has_own_rows = any(2 < np.sum(own & ~densest) > own.sum() / 2 for own in filled)
    if not has_own_rows or is_even(np.abs(steps_of(axis.column))):
        return None
    notes.append("each signal is filled in rows of its own")
    note_left_out(columns, [axis.column, *signals], notes)
    rows = {column: np.flatnonzero(column.written) for column in signals}
    return [(column.take(own), axis.index[own]) for column, own in rows.items() if len(own)]


def _groups(columns: list[Column], main: Column) -> Groups:
    """Each column that may be a clock, with the signals that follow it."""
    clocks = [column for column in columns if column.is_clock and column.filled.any()]
    clocks = clocks or [c for c in columns if c is main or _may_be_clock(c, main)]
    if len(clocks) < 2:
        return {}
    columns = [column for column in columns if not column.is_part and column.filled.any()]
    if columns[-1] in clocks and columns[0] not in clocks and is_signal(columns[0]):
        columns = columns[::-1]  # The clocks stand to the right.
    places = [place for place, column in enumerate(columns) if column in clocks]
    groups = {columns[a]: columns[a + 1 : b] for a, b in pairwise([*places, len(columns)])}
    groups = {
        clock: signals
        for clock, signals in groups.items()
        if any(column.is_numeric or clock.is_clock for column in signals)
    }
    if groups:  # Signals before the first clock go with the first group.
        next(iter(groups.values()))[:0] = filter(is_signal, columns[: places[0]])
    return groups


def _is_like(clock: Column, other: Column) -> bool:
    return stem(clock.name) == stem(other.name)


def _may_be_clock(column: Column, main: Column) -> bool:
    is_like = _is_like(column, main)
    if column.is_part or not (is_like or clock_rank(column) or time_rank(stem(column.name), "")):
        return False
    steps = steps_of(column)
    is_plain = clock_rank(column) == 2 or "time" in column.name.casefold()
    moves = max(np.sum(steps > 0), np.sum(steps < 0)) > 0.9 * np.count_nonzero(steps)
    return bool(moves and (is_plain or (is_like and not column.is_bare) or is_even(steps)))


def _index(clock: Column, axis: TimeAxis, unit: str | None) -> pd.Index:
    if clock is axis.column:
        return axis.index
    if axis.column and _is_like(clock, axis.column) and not clock.unit:  # It has the same unit.
        unit = next((word for word, seconds in SECONDS.items() if seconds == axis.scale), None)
    return axis_of(clock, unit, None, []).index


def _are_apart(a: Column, b: Column, indexes: dict[Column, pd.Index], groups: Groups) -> bool:
    """Whether these are the clocks of separate signals, and not two accounts of the same rows."""
    if a.is_clock:
        return not indexes[a].equals(indexes[b])
    differ_in_length = _ends_early(a, groups[a], b) or _ends_early(b, groups[b], a)
    both = a.filled & b.filled
    if a.is_dated != b.is_dated or both.sum() < 3:
        return differ_in_length
    first, second = (_seconds(indexes[clock], indexes[a])[both] for clock in (a, b))
    step, other_step = (np.median(np.abs(np.diff(time))) for time in (first, second))
    lag = second - first
    if not step or np.quantile(np.abs(lag), 0.9) <= step / 2:
        return False
    if differ_in_length or a.is_bare:  # With no names, the second may be a ramp.
        return differ_in_length
    if np.ptp(lag) <= step and np.median(lag) % 900 == 0:  # local time beside UTC
        return False
    if _is_like(a, b):
        return True
    # Under other names, both must advance in every row, as a timer that resets or pauses does not.
    if any(np.ptp(np.sign(np.diff(time))) for time in (first, second)):
        return False
    # They must also cover the same time, in like groups or each at a steady rate.
    overlap = min(first.max(), second.max()) - max(first.min(), second.min())
    is_other_unit = np.isclose(other_step / step, _UNIT_RATIOS, rtol=0.02).any()
    if is_other_unit or overlap < min(np.ptp(first), np.ptp(second)) / 2:
        return False
    is_steady = is_even(np.diff(first)) and is_even(np.diff(second))
    are_alike = len({len(signals) for signals in groups.values()}) == 1
    return are_alike or (is_steady and abs(other_step - step) > 0.2 * step)


def _ends_early(clock: Column, signals: list[Column], other: Column) -> bool:
    """Whether a clock and its signals end together, above the end of another clock."""
    end = np.flatnonzero(clock.filled)[-1] + 1
    goes_on = any(column.is_numeric and column.filled[end:].any() for column in signals)
    return other.filled[end:].sum() > 1 and not goes_on


def _seconds(index: pd.Index, origin: pd.Index) -> Array:
    if isinstance(index, pd.DatetimeIndex):
        return (index.values - origin.dropna().values[0]) / np.timedelta64(1, "s")
    return index.to_numpy()
