"""Finding the column that is a table's clock."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from saddlewalk.arrays import Array
from saddlewalk.data.columns import find
from saddlewalk.data.timenames import SECONDS, seconds_per_unit, stated_seconds, time_rank
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column

SECONDS_INDEX = "time in s"
COUNTER_INDEX = "sample number"
_COUNTER = re.compile(
    r"(sample|scan|record|row|frame|step|seq(uence)?|index|idx)s?[ _]?(n[or]\.?|num(ber)?|#|id)?"
    r"|[knix#]|n[or]\.?|unnamed: \d+|x_value"
)
_SPANS = np.array(
    [0.1, 0.2, 0.25, 0.5, 1, 2, 5, 10, 15, 20, 30, 60, 120, 300, 600, 900, 1800, 3600]
)


@dataclass(frozen=True)
class TimeAxis:
    """A table's index, and the column that it comes from."""

    index: pd.Index
    column: Column | None = None


def find_time(
    columns: list[Column],
    dt: float | None,
    key: str | int | None,
    unit: str | None,
    notes: list[str],
) -> TimeAxis:
    """The clock in the column `key`, or in the likeliest one, or else from a stated `dt`."""
    if unit is not None and unit.casefold() not in SECONDS:
        raise DataError(f"unknown unit of time {unit!r}; choose from ns, us, ms, s, min, h, d")
    rows = len(columns[0].values)
    counter = None
    if key is None:
        counter = next((c for c in columns if _is_counter(c)), None)
        clock = _likeliest(columns, counter)
        clock = clock or (counter if unit else None)
    elif str(key).casefold() == "none":
        clock = None
    else:
        clock = columns[find([column.name for column in columns], key)]
    if clock is not None:
        if not isinstance(clock.values, np.ndarray | pd.DatetimeIndex):
            raise DataError(f"the column {clock.name!r} holds text, not times")
        return TimeAxis(_index(clock, unit, dt, notes), clock)
    samples = np.arange(rows) if counter is None else counter.values
    if dt:
        return TimeAxis(pd.Index((samples - np.nanmin(samples)) * dt, name=SECONDS_INDEX), counter)
    if counter is None:
        return TimeAxis(pd.RangeIndex(rows))
    return TimeAxis(pd.Index(samples, name=COUNTER_INDEX), counter)


def _steps(column: Column) -> Array:
    """The first steps of a column, which are enough to tell a clock."""
    values = column.values[:100_000]
    if isinstance(values, pd.DatetimeIndex):
        values = (values - values.min()).to_numpy() / np.timedelta64(1, "s")
    if not isinstance(values, np.ndarray):
        return np.empty(0)
    return np.diff(values[np.isfinite(values)])


def _is_counter(column: Column) -> bool:
    is_named = _COUNTER.fullmatch(column.name.casefold()) or column.is_bare
    if (
        not is_named
        or column.unit.casefold() in SECONDS
        or not isinstance(column.values, np.ndarray)
    ):
        return False
    steps = _steps(column)
    return len(steps) > 1 and np.mean(steps == 1) > 0.8 and bool((steps % 1 == 0).all())


def _likeliest(columns: list[Column], counter: Column | None) -> Column | None:
    ranked = []
    for place, column in enumerate(columns):
        is_stamp = isinstance(column.values, pd.DatetimeIndex)
        rank = 2 if is_stamp else time_rank(column.name, column.unit)
        is_bare = column.is_bare or re.fullmatch(r"[xX]|t\d", column.name)
        if column is counter or not (rank or (is_bare and len(columns) > 1)):
            continue
        steps = _steps(column)
        forward, back = np.count_nonzero(steps > 0), np.count_nonzero(steps < 0)
        if not forward + back or 2 * len(steps) < min(len(column.values), 100_000) - 2:
            continue
        if rank == 2:
            shuffled = min(forward, back) > (forward + back) / 4
            is_clock = not shuffled or is_stamp or _is_even(np.diff(np.sort(np.cumsum(steps))))
        elif column.name == "t" or column.unit == "s" or "time" in column.name.casefold():
            is_clock = bool(forward > 0.9 * len(steps))
        else:
            is_clock = _is_even(steps)
        if is_clock:
            # Of two clocks, the one that ticks in every row; then the one whose unit is sure.
            is_sure = is_stamp or stated_seconds(column.name, column.unit) is not None
            ranked.append(
                ((round((forward + back) / len(steps), 1), rank, is_sure, -place), column)
            )
    return max(ranked, key=lambda pair: pair[0])[1] if ranked else None


def _is_even(steps: Array) -> bool:
    if len(steps) < 2 or np.mean(steps > 0) < 0.95:
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.2) > 0.9)


def _index(clock: Column, unit: str | None, dt: float | None, notes: list[str]) -> pd.Index:
    if isinstance(clock.values, pd.DatetimeIndex):
        return clock.values
    if unit is None and stated_seconds(clock.name, clock.unit) is None:
        if (stamps := _serial_dates(clock)) is not None:
            clock.values = stamps
            notes.append(f"{clock.name!r} holds dates as serial numbers")
            return stamps
        scale = seconds_per_unit(clock.name, clock.unit, clock.values)
        step = float(np.median(_steps(clock))) if dt else 0.0
        if dt and step > 0:  # A stated sample time shows the unit, or that the column counts.
            fits = (s for s in (*SECONDS.values(), dt) if abs(step * s / dt - 1) < 0.05)
            scale = next(fits, scale)
        word = next((word for word, seconds in SECONDS.items() if seconds == scale), "samples")
        notes.append(f"{clock.name!r} has no unit and is taken to be in {word} (see --time-unit)")
    else:
        scale = (
            SECONDS[unit.casefold()]
            if unit
            else seconds_per_unit(clock.name, clock.unit, clock.values)
        )
    return pd.Index(
        clock.values if scale == 1 else clock.values * scale, name=SECONDS_INDEX, copy=False
    )


def _serial_dates(clock: Column) -> pd.DatetimeIndex | None:
    """Days since 1900 (spreadsheets) or year 0 (MATLAB), known by a round step in seconds."""
    first, step = np.nanmedian(clock.values[:1000]), np.median(_steps(clock)) * 86400
    if "date" not in clock.name.casefold() and np.abs(step / _SPANS - 1).min() > 0.01:
        return None
    for year_1970 in (25569, 719529):
        if 5000 < first - year_1970 < 30000:
            days = np.where(np.abs(clock.values - first) < 30000, clock.values - year_1970, np.nan)
            return pd.to_datetime(np.round(days * 86400e3), unit="ms")
    return None
