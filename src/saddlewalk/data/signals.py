"""One array, Series or DataFrame as checked numbers, with the names and the clock that it holds."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.clock import is_one_run
from saddlewalk.data.columns import listing
from saddlewalk.data.matching import channels_of, convert, places_of
from saddlewalk.data.records import Channel
from saddlewalk.data.timenames import seconds_per_unit, split_unit, time_rank
from saddlewalk.errors import DataError
from saddlewalk.words import counted


@dataclass(frozen=True)
class Signals:
    """What one argument holds."""

    values: Array  # (time, channels), C order, no inf
    channels: tuple[Channel, ...] | None = None  # None if they have no names
    time: Array | None = None  # seconds, or sample numbers if `counter`
    counter: bool = False
    dt: float | None = None  # as stated in attrs
    source: str = ""  # the file's name
    notes: tuple[str, ...] = ()


def as_signals(values: Any, channels: Sequence[Channel], what: str) -> Array:
    """Outputs as (time, channels), checked against a model's channels. NaN is let through.

    `what` is the argument's name, for messages.
    """
    return take(values, channels, what, is_output=True).values


def numbered(letter: str, count: int) -> tuple[Channel, ...]:
    """The channels of a bare array: u, or u1, u2..."""
    return tuple(Channel(f"{letter}{i + 1 if count > 1 else ''}") for i in range(count))


def take(
    values: Any,
    channels: Sequence[Channel] | None,
    what: str,
    owner: str = "the model",
    is_output: bool = False,
) -> Signals:
    """Check one argument, and against the `channels` of `owner` if they are given."""
    pandas = sys.modules.get("pandas")  # Whoever holds a DataFrame has imported it.
    if pandas and isinstance(values, pandas.Series | pandas.DataFrame):
        signals = _from_pandas(values, channels, what, is_output)
    else:
        signals = Signals(_from_array(values, what))
    rows, columns = signals.values.shape
    if rows == 0 or columns == 0:
        raise DataError(f"{what} is empty")
    if channels is not None and columns != len(channels):
        if rows == len(channels):
            raise transposed(what, signals.values)
        raise DataError(
            f"{what} has {counted(columns, 'column')}, but {owner} has {len(channels)}: "
            + listing(channel.name for channel in channels)
        )
    infinite = np.isinf(signals.values)
    if infinite.any():
        row, column = divmod(int(infinite.argmax()), columns)
        name = repr(signals.channels[column].name) if signals.channels else column + 1
        raise DataError(
            f"{what} is infinite (inf) in row {row + 1} of column {name}; "
            "a missing value is written NaN"
        )
    if signals.channels and channels:
        return replace(signals, notes=tuple(convert(signals.values, signals.channels, channels)))
    return signals


def transposed(what: str, values: Array) -> DataError:
    return DataError(
        f"{what} looks transposed: its shape is {values.shape}, and time must be the first axis"
    )


def _from_array(values: Any, what: str) -> Array:
    try:
        array = np.asarray(values)
        if array.dtype.kind not in "biufO" or values is None:
            kinds = {"c": "complex numbers", "U": "text", "S": "text", "M": "dates"}
            raise TypeError(f"it holds {kinds.get(array.dtype.kind, type(values).__name__)}")
        array = np.asarray(array, dtype=np.float64, order="C")
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} is not an array of real numbers: {error}") from error
    if hasattr(values, "filled"):  # a masked array
        array = np.ascontiguousarray(np.where(values.mask, np.nan, array))
    if array.ndim not in (1, 2):
        raise DataError(
            f"{what} has shape {array.shape}, but must be (time,) or (time, channels); "
            "several records go in a list"
        )
    return array[:, None] if array.ndim == 1 else array


def _from_pandas(
    table: Any, channels: Sequence[Channel] | None, what: str, is_output: bool
) -> Signals:
    attrs = table.attrs
    frame = table.to_frame() if table.ndim == 1 else table
    every = channels_of(frame.columns, attrs)
    has_names = not all(isinstance(name, int) for name in frame.columns)
    places = places_of(every, channels, what) if has_names and channels else range(len(every))
    found = tuple(every[place] for place in places)
    time, counter = index_clock(frame.index)
    values = np.empty((len(frame), len(places)))
    for column, place, channel in zip(values.T, places, found, strict=True):
        column[:] = _numbers(frame.iloc[:, place], f"column {channel.name!r} of {what}")
        if is_output and channel.name in attrs.get("held", ()):
            rows = np.arange(len(frame)) if time is None else np.argsort(time, kind="stable")
            column[rows[1:][np.diff(column[rows]) == 0]] = np.nan  # Only changes were measured.
    signals = Signals(values, found if has_names else None, source=str(attrs.get("file", "")))
    return replace(signals, time=time, counter=counter, dt=checked_dt(attrs.get("dt")))


def _numbers(column: Any, what: str) -> Array:
    if column.dtype.kind in "mMc":
        kind = "complex numbers" if column.dtype.kind == "c" else "times"
        raise DataError(f"{what} holds {kind}, not a signal")
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} does not hold numbers: {error}") from error


def checked_dt(dt: Any) -> float | None:
    """A sample time in seconds, from a number or a timedelta."""
    if dt is None:
        return None
    try:
        seconds = dt.total_seconds() if hasattr(dt, "total_seconds") else float(dt)
    except (TypeError, ValueError):
        seconds = np.nan
    if not 0 < seconds < np.inf:
        raise DataError(f"the sample time dt must be a positive number of seconds, not {dt!r}")
    return seconds


def index_clock(index: Any) -> tuple[Array | None, bool]:
    """The times in a pandas index, and whether they only count samples."""
    if hasattr(index, "to_timestamp"):
        index = index.to_timestamp()
    if index.nlevels > 1 or len(index) < 2:
        return None, False
    if index.dtype.kind in "mM":
        return (index - index.min()).to_numpy() / np.timedelta64(1, "s"), False
    if index.dtype.kind not in "iuf":
        return None, False
    values = index.to_numpy(dtype=np.float64, na_value=np.nan)
    name, unit = split_unit(str(index.name))
    is_unnamed_time = index.name is None and index.dtype.kind == "f"
    if time_rank(name, unit) or (is_unnamed_time and _is_clock(values)):
        scale = seconds_per_unit(name, unit, values)
        return (values if scale == 1 else values * scale), False
    # Row labels with holes are what dropna() and filters leave behind.
    steps = np.diff(values)
    if 0.5 < np.mean(steps == 1) < 1:
        return values, True
    return None, False


def _is_clock(values: Array) -> bool:
    """Whether these numbers run one way, or are evenly spaced in some other order."""
    steps = np.diff(values)
    return bool((steps >= 0).all() or (steps <= 0).all()) or is_one_run(values)
