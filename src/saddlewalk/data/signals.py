"""One array, Series or DataFrame as checked numbers, with the names and the clock that it holds."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.data.clock import is_one_run
from saddlewalk.data.columns import listing
from saddlewalk.data.matching import (
    as_channels,
    channels_of,
    columns_of,
    convert,
    label_number,
    labelled,
    places_of,
    switched,
)
from saddlewalk.data.records import Channel
from saddlewalk.data.timenames import seconds_per_unit, split_unit, time_rank
from saddlewalk.errors import DataError
from saddlewalk.words import counted


@dataclass(frozen=True)
class Signals:
    """What one argument holds."""

    values: Array  # (time, channels), C order, no inf
    time: Array | None = None  # seconds, or sample numbers if `counter`
    counter: bool = False
    dt: float | None = None  # as stated in attrs, which outlive the rows that it was true of
    source: str = ""  # the file's name
    notes: tuple[str, ...] = ()
    excluded: Mask | None = None  # the rows that the user leaves out
    dated: bool = False  # whether the index holds dates or durations, and not bare numbers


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
    channels: Sequence[Channel],
    what: str,
    owner: str = "the model",
    is_output: bool = False,
) -> Signals:
    """Check one argument against the `channels` of `owner`."""
    if is_pandas(values):
        signals = _from_pandas(values, channels, what, is_output)
    else:
        signals = Signals(_from_array(values, what))
    rows, columns = signals.values.shape
    if rows == 0 or columns == 0:
        raise DataError(f"{what} is empty")
    if columns != len(channels):
        if rows == len(channels):
            raise transposed(what, signals.values.shape)
        raise DataError(
            f"{what} has {counted(columns, 'column')}, but {owner} has {len(channels)}: "
            + listing(channel.name for channel in channels)
        )
    infinite = np.isinf(signals.values)
    if infinite.any():
        row, column = divmod(int(infinite.argmax()), columns)
        name = repr(channels[column].name) if is_pandas(values) else column + 1
        raise DataError(
            f"{what} is infinite (inf) in row {row + 1} of column {name}; "
            "a missing value is written NaN"
        )
    return signals


def is_pandas(values: Any) -> bool:
    pandas = sys.modules.get("pandas")  # Whoever holds a DataFrame has imported it.
    return pandas is not None and isinstance(values, pandas.Series | pandas.DataFrame)


def training_channels(tables: Sequence[Any], letter: str) -> tuple[Channel, ...]:
    """The channels of the first table, with the first unit that any gives, and all their labels."""
    if not is_pandas(tables[0]):
        shape = _from_array(tables[0], f"{letter}[0]" if len(tables) > 1 else letter).shape
        columns = numbered(letter, shape[1])
    else:
        first = _frame(tables[0])
        shape, columns = first.shape, channels_of(first.columns, first.attrs)
        columns = columns if _has_names(first) else numbered(letter, shape[1])
    is_named = is_pandas(tables[0]) and _has_names(_frame(tables[0]))
    if not is_named and 0 < shape[0] < shape[1] and all(len(t) < shape[1] for t in tables):
        raise transposed(letter, shape)
    if len({column.name for column in columns}) < len(columns):
        raise DataError(f"{letter} repeats a name: {listing(c.name for c in columns)}")
    units = [column.unit for column in columns]
    texts: list[set[str]] = [set() for _ in columns]
    for i, frame in ((i, _frame(table)) for i, table in enumerate(tables) if is_pandas(table)):
        found = channels_of(frame.columns, frame.attrs)
        for j, place in enumerate(_places(frame, columns, f"{letter}[{i}]")[: len(columns)]):
            units[j] = units[j] or (
                found[place].unit if found[place].name == columns[j].name else ""
            )
            texts[j] |= _texts(frame.iloc[:, place]) if letter == "u" else set()
    groups = (
        labelled(column, own) if own else (Channel(column.name, unit),)
        for column, unit, own in zip(columns, units, texts, strict=True)
    )
    return tuple(channel for group in groups for channel in group)


def _has_names(frame: Any) -> bool:
    return not all(isinstance(name, int) for name in frame.columns)


def _texts(column: Any) -> set[str]:
    """The labels in a column. It has none if it holds a number: the rest are then faults."""
    if column.dtype.kind not in "OSUT":
        return set()
    values = column.dropna().unique()
    if not all(isinstance(value, str) for value in values):
        return set()
    numbers = sys.modules["pandas"].to_numeric(np.asarray(values, object), errors="coerce")
    return {value for value in values if value.strip()} if np.isnan(numbers).all() else set()


def transposed(what: str, shape: tuple[int, ...]) -> DataError:
    return DataError(
        f"{what} looks transposed: its shape is {shape}, and time must be the first axis"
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


def _frame(table: Any) -> Any:
    return table.to_frame() if table.ndim == 1 else table


def _places(frame: Any, columns: Sequence[Channel], what: str) -> Sequence[int]:
    if not _has_names(frame):
        return range(frame.shape[1])
    return places_of(channels_of(frame.columns, frame.attrs), columns, what)


def _from_pandas(table: Any, channels: Sequence[Channel], what: str, is_output: bool) -> Signals:
    frame, attrs, columns = _frame(table), table.attrs, columns_of(channels)
    places, every = _places(frame, columns, what), channels_of(frame.columns, attrs)
    found = tuple(every[place] for place in places)
    is_matched = len(columns) == len(found)
    time, counter = index_clock(frame.index)
    values: Array = np.empty((len(frame), len(places)))
    for i, (signal, place) in enumerate(zip(values.T, places, strict=True)):
        if is_matched and columns[i].labels:
            codes, texts = frame.iloc[:, place].factorize()  # A missing value has the code -1.
            signal[:] = np.array([*(label_number(t, columns[i]) for t in texts), np.nan])[codes]
        else:
            signal[:] = _numbers(frame.iloc[:, place], f"column {found[i].name!r} of {what}")
        if is_output and found[i].name in attrs.get("held", ()):
            rows = np.arange(len(frame)) if time is None else np.argsort(time, kind="stable")
            signal[rows[1:][np.diff(signal[rows]) == 0]] = np.nan  # Only changes were measured.
    notes = convert(values, found, columns) if _has_names(frame) and is_matched else []
    values = as_channels(values, channels) if is_matched else values
    dt, source = checked_dt(attrs.get("dt")), str(attrs.get("file", ""))
    spans, dated = excluded_rows(frame.index, attrs), frame.index.dtype.kind not in "iuf"
    excluded = np.any(spans, axis=0) if spans else None
    return Signals(values, time, counter, dt, source, tuple(notes), excluded, dated)


def excluded_rows(index: Any, attrs: dict[Any, Any]) -> list[Mask]:
    """The rows of each stretch in attrs["excluded"], which holds its first and last label."""
    labels = index.get_level_values(-1)
    return [(labels >= first) & (labels <= last) for first, last in attrs.get("excluded", ())]


def _numbers(column: Any, what: str) -> Array:
    if column.dtype.kind in "mMc":
        kind = "complex numbers" if column.dtype.kind == "c" else "times"
        raise DataError(f"{what} holds {kind}, not a signal")
    if _texts(column):
        column = column.astype(object).map(switched)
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
