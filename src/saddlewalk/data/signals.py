"""One array, Series or DataFrame as checked numbers, with the names and the clock that it holds."""

import re
import sys
from collections.abc import Sequence
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.columns import listing, named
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


def as_signals(values: Any, channels: Sequence[Channel], what: str) -> Array:
    """`values` as (time, channels), checked against a model's channels. NaN is let through.

    `what` is the argument's name, for messages.
    """
    return take(values, channels, what).values


def numbered(letter: str, count: int) -> tuple[Channel, ...]:
    """The channels of a bare array: u, or u1, u2..."""
    return tuple(Channel(f"{letter}{i + 1 if count > 1 else ''}") for i in range(count))


def take(
    values: Any, channels: Sequence[Channel] | None, what: str, owner: str = "the model"
) -> Signals:
    """Check one argument, and against the `channels` of `owner` if they are given."""
    pandas = sys.modules.get("pandas")  # Whoever holds a DataFrame has imported it.
    if pandas and isinstance(values, pandas.Series | pandas.DataFrame):
        signals = _from_pandas(values, channels, what)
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
    for found, wanted in zip(signals.channels or (), channels or (), strict=False):
        _check_unit(found, wanted)
    infinite = np.isinf(signals.values)
    if infinite.any():
        row, column = divmod(int(infinite.argmax()), columns)
        name = repr(signals.channels[column].name) if signals.channels else column + 1
        raise DataError(
            f"{what} is infinite (inf) in row {row + 1} of column {name}; "
            "a missing value is written NaN"
        )
    return signals


def _check_unit(found: Channel, wanted: Channel) -> None:
    """Refuse units that differ by a prefix: V and Volt are one unit, but V and mV are not."""
    prefixes = ("", *"pnu\u00b5\u03bcmchkMG")
    bare = [
        {unit[len(prefix) :] for prefix in prefixes if unit.startswith(prefix)} - {""}
        for unit in (found.unit, wanted.unit)
    ]
    if bare[0] & bare[1] and found.unit.casefold() != wanted.unit.casefold():
        raise DataError(f"{found.name!r} is in {found.unit!r}, but must be in {wanted.unit!r}")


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


def _from_pandas(table: Any, channels: Sequence[Channel] | None, what: str) -> Signals:
    attrs = table.attrs
    frame = table.to_frame() if table.ndim == 1 else table
    names = [str(name) for name in frame.columns]
    has_names = not all(isinstance(name, int) for name in frame.columns)
    places = _match(names, channels, what) if has_names and channels else range(len(names))
    values = np.empty((len(frame), len(places)))
    for column, place in enumerate(places):
        values[:, column] = _numbers(frame.iloc[:, place], f"column {names[place]!r} of {what}")
    units = attrs.get("units")
    units = units if isinstance(units, dict) else dict.fromkeys(names, units)
    found = tuple(Channel(names[i], str(units.get(names[i]) or "")) for i in places)
    signals = Signals(values, found if has_names else None, source=str(attrs.get("file", "")))
    time, counter = index_clock(frame.index)
    return replace(signals, time=time, counter=counter, dt=checked_dt(attrs.get("dt")))


def _numbers(column: Any, what: str) -> Array:
    if column.dtype.kind in "mMc":
        kind = "complex numbers" if column.dtype.kind == "c" else "times"
        raise DataError(f"{what} holds {kind}, not a signal")
    try:
        return column.to_numpy(dtype=np.float64, na_value=np.nan)
    except (TypeError, ValueError) as error:
        raise DataError(f"{what} does not hold numbers: {error}") from error


def _match(names: list[str], channels: Sequence[Channel], what: str) -> Sequence[int]:
    """The columns that hold a model's channels."""
    places = [named(names, channel.name) for channel in channels]
    if all(len(place) == 1 for place in places):
        return [place[0] for place in places]
    # One column cannot be out of order, and a model fitted to arrays has no real names.
    unnamed = all(re.fullmatch(r"[uy]\d*", channel.name) for channel in channels)
    if len(names) == 1 or (unnamed and not any(places)):
        return range(len(names))
    lost = [c.name for c, place in zip(channels, places, strict=True) if len(place) != 1]
    raise DataError(
        f"{what} needs one column named each of {listing(lost)}; its columns are {listing(names)}"
    )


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
    if time_rank(name, unit) or (is_unnamed_time and index.is_monotonic_increasing):
        scale = seconds_per_unit(name, unit, values)
        return (values if scale == 1 else values * scale), False
    # Row labels with holes are what dropna() and filters leave behind.
    steps = np.diff(values)
    if 0.5 < np.mean(steps == 1) < 1:
        return values, True
    return None, False
