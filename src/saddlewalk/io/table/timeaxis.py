"""Finding the column that is a table's clock, and the index that it gives."""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd

from saddlewalk.arrays import Array
from saddlewalk.data.columns import find
from saddlewalk.data.timenames import SECONDS, seconds_per_unit, stated_seconds, time_rank
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column
from saddlewalk.io.table.timeparts import is_unix_time, seconds_of
from saddlewalk.io.vendors.columns import SERIAL_EPOCHS, serial_dates

SECONDS_INDEX = "time in s"
COUNTER_INDEX = "sample number"
HEAD = 100_000  # So many rows are enough to tell how a column behaves.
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
    scale: float = 1.0  # seconds for each of the column's own units

    @property
    def is_timed(self) -> bool:
        return self.index.name == SECONDS_INDEX or isinstance(self.index, pd.DatetimeIndex)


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
        clock = _likeliest(columns, counter) or (counter if unit else None)
    elif str(key).casefold() == "none":
        clock = None
    else:
        clock = columns[find([column.name for column in columns], key)]
    if clock is not None:
        if clock.is_text:
            raise DataError(f"the column {clock.name!r} holds text, not times")
        return axis_of(clock, unit, dt or _step_by_stamps(clock, columns), notes)
    for column in columns if key is None else ():
        if column.is_text and time_rank(column.name, column.unit) and column.filled.any():
            example = column.values[column.filled.argmax()].as_py()
            notes.append(
                f"{column.name!r} is no clock, as {example[:40]!r} is no known form of time"
            )
    samples = np.arange(rows) if counter is None else counter.values
    if dt:
        index = pd.Index((samples - np.nanmin(samples)) * dt, name=SECONDS_INDEX)
        return TimeAxis(index, counter, dt)
    if counter is None:
        return TimeAxis(pd.RangeIndex(rows))
    return TimeAxis(pd.Index(samples, name=COUNTER_INDEX), counter)


def steps_of(column: Column, rows: int | None = HEAD) -> Array:
    if column.is_text:
        return np.empty(0)
    values = seconds_of(column.times[:rows])
    return np.diff(values[np.isfinite(values)])


def stem(name: str) -> str:
    """A name without the number that tells it from its like: time_2, t1."""
    return re.sub(r"(?<=\D)[ _.]*\d+$", "", name)


def clock_rank(column: Column) -> int:
    """2 if a column's type or name says that it is a clock, 1 if it may be one, and 0 if not."""
    if column.is_part or column.is_text:
        return 0
    if column.is_dated or column.is_clock:
        return 2
    return max(
        time_rank(column.name, column.unit),
        int(column.instants is not None or is_unix_time(column)),
    )


def is_even(steps: Array) -> bool:
    if len(steps) < 2 or np.mean(steps > 0) < 0.95:
        return False
    return bool(np.mean(np.abs(steps / np.median(steps) - 1) < 0.2) > 0.9)


def _is_counter(column: Column) -> bool:
    is_named = _COUNTER.fullmatch(column.name.casefold()) or column.is_bare
    if not is_named or column.unit.casefold() in SECONDS or not column.is_numeric:
        return False
    steps = np.empty(0) if is_unix_time(column) else steps_of(column)
    return len(steps) > 1 and np.mean(steps == 1) > 0.8 and bool((steps % 1 == 0).all())


def _likeliest(columns: list[Column], counter: Column | None) -> Column | None:
    """Of the columns that may be clocks, the one that varies, and goes back the least."""
    if stated := [column for column in columns if column.is_clock]:
        return max(stated, key=lambda column: column.filled.sum())
    ticks = {c: _ticks(c, len(columns)) for c in columns if c is not counter}
    clocks = [column for column, share in ticks.items() if share]
    if len(clocks) < 2:
        return clocks[0] if clocks else None

    def merit(column: Column) -> tuple:
        steps, rank = steps_of(column, None), clock_rank(column)
        reversals = min(np.count_nonzero(steps > 0), np.count_nonzero(steps < 0))
        is_fine = 2 * ticks[column] >= max(ticks.values())
        is_sure = column.is_dated or stated_seconds(column.name, column.unit) is not None
        return is_fine, rank > 0, -reversals, round(ticks[column], 1), rank, is_sure

    return max(clocks, key=merit)


def _ticks(column: Column, width: int) -> float:
    """The share of rows in which a column advances; 0 if it does not behave as a clock."""
    rank = clock_rank(column)
    is_bare = column.is_bare or re.fullmatch(r"[xX]|t\d", column.name)
    if column.is_part or not (rank or (is_bare and width > 1)):
        return 0.0
    steps = steps_of(column)
    forward, back = int(np.sum(steps > 0)), int(np.sum(steps < 0))
    if not forward + back:
        return 0.0
    if rank == 2:
        shuffled = min(forward, back) > (forward + back) / 4
        is_clock = not shuffled or column.is_dated or is_even(np.diff(np.unique(np.cumsum(steps))))
    elif column.instants is not None:
        is_clock = 10 * back <= forward
    elif column.name == "t" or column.unit == "s" or re.search("(?i)time|stamp", column.name):
        # In a list of tags, each of a few signals has the same time.
        is_clock = forward > 0.9 * len(steps) or (not back and is_even(steps[steps > 0]))
    else:
        is_clock = is_even(steps)
    rows = min(len(column.values), HEAD)
    is_filled = 2 * len(steps) >= rows - 2
    return (forward + back) / (rows - 1) if is_clock and is_filled else 0.0


def _step_by_stamps(clock: Column, columns: list[Column]) -> float | None:
    """The usual step of a clock of numbers in seconds, as coarser date stamps beside it show."""
    if clock.is_dated or stated_seconds(clock.name, clock.unit):
        return None
    own = steps_of(clock)
    for steps in (steps_of(column) for column in columns if column.is_dated):
        if len(steps) == len(own) and np.count_nonzero(steps) > 30 and own.min() >= 0 < own.sum():
            return float(np.median(own[own > 0]) * steps.sum() / own.sum())
    return None


def axis_of(clock: Column, unit: str | None, dt: float | None, notes: list[str]) -> TimeAxis:
    if clock.is_dated:
        return TimeAxis(clock.times, clock)
    if clock.instants is not None:
        return TimeAxis(pd.Index(clock.instants, name=SECONDS_INDEX), clock)
    scale = SECONDS[unit.casefold()] if unit else stated_seconds(clock.name, clock.unit)
    if scale is None:
        head = np.unique(clock.values[:HEAD][np.isfinite(clock.values[:HEAD])])
        steps = np.abs(steps_of(clock))
        step = float(np.median(steps[steps > 0])) if steps.any() else 0.0
        if step and (stamps := _dates_in_numbers(clock, head, step)) is not None:
            clock.values = stamps
            notes.append(f"{clock.name!r} holds dates as numbers")
            return TimeAxis(stamps, clock)
        scale = seconds_per_unit(clock.name, clock.unit, head)
        if dt and step:  # A stated sample time shows the unit, or that the column counts.
            fits = (s for s in (*SECONDS.values(), dt) if abs(step * s / dt - 1) < 0.05)
            scale = next(fits, scale)
        word = next((word for word, seconds in SECONDS.items() if seconds == scale), "samples")
        notes.append(f"{clock.name!r} has no unit and is taken to be in {word} (see --time-unit)")
    seconds = clock.values if scale == 1 else clock.values * scale
    return TimeAxis(pd.Index(seconds, name=SECONDS_INDEX, copy=False), clock, scale)


def _dates_in_numbers(clock: Column, head: Array, step: float) -> pd.DatetimeIndex | None:
    """Digits as in 202403121015, or days since 1900 (spreadsheets) or the year 0 (MATLAB).

    `head` holds the first values in order. Days are known by a round step in seconds.
    """
    middle = head[len(head) // 2]
    digits = len(f"{middle:.0f}")
    # Ten digits may be Unix time, but that soon reaches an hour that no day has.
    if digits in (8, 10, 12, 14) and (digits > 10 or len(head) > 31) and not (head % 1).any():
        form = "%Y%m%d%H%M%S"[: digits - 2]
        stamps = pd.to_datetime(np.char.mod("%.0f", head[:1000]), format=form, errors="coerce")
        if ((stamps.year > 1900) & (stamps.year < 2100)).all():
            return pd.to_datetime(np.char.mod("%.0f", clock.values), format=form, errors="coerce")
    if "date" not in clock.name.casefold() and np.abs(step * 86400 / _SPANS - 1).min() > 0.01:
        return None
    epoch = next((epoch for epoch in SERIAL_EPOCHS if 5000 < middle - epoch < 30000), None)
    return None if epoch is None else serial_dates(clock.values, epoch)
