"""Signals that come apart, as Series on clocks of their own, joined into tables."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.columns import listing
from saddlewalk.data.matching import candidates, channels_of
from saddlewalk.data.records import Channel
from saddlewalk.data.resampling import on_one_clock
from saddlewalk.data.signals import index_clock
from saddlewalk.errors import DataError


def as_columns(values: Any, channels: Sequence[Channel] | None, is_one_record: bool) -> Any:
    """A list of Series as a dict, if they are one record's channels and not several records."""
    if not isinstance(values, list | tuple) or len(values) < 2:
        return values
    if not all(hasattr(one, "iloc") and one.ndim == 1 and one.name is not None for one in values):
        return values
    by_name = {one.name: one for one in values}
    found = channels_of(list(by_name), {})
    are_channels = len(channels or ()) > 1 and all(candidates(found, c) for c in channels or ())
    return by_name if len(by_name) == len(values) and (is_one_record or are_channels) else values


def as_frame(values: Any, channels: Sequence[Channel] | None = None) -> Any:
    """A dict of columns with one clock as a DataFrame. Anything else stays as it is."""
    values = as_columns(values, channels, is_one_record=False)
    if not isinstance(values, Mapping):
        return values
    import pandas as pd

    series = _series(values)
    if not _share_an_index(series.values()):
        raise DataError(f"{listing(series)} are on different clocks; join them in one table")
    try:
        frame = pd.DataFrame({name: getattr(v, "array", v) for name, v in values.items()})
    except (TypeError, ValueError) as error:
        raise DataError(f"{listing(values)} are not columns of one length: {error}") from error
    if series:
        frame.index = next(iter(series.values())).index
        frame.attrs = _attrs(series)
    return frame


def joined(u: Any, y: Any) -> tuple[Any, Any, list[str]]:
    """One record's u and y, on one clock if they came on several, with notes on how."""
    sides = [_series(u), _series(y)]
    every = [one for side in sides for one in side.values()]
    times = None if _share_an_index(every) else overlapping_times([one.index for one in every])
    counts = [len(side) if isinstance(side, Mapping) else 1 for side in (u, y) if side is not None]
    if times is None or any(len(side) < n for side, n in zip(sides, counts, strict=False)):
        return as_frame(u), as_frame(y), []
    import pandas as pd

    # An input and an output may have one name, so the clock's columns are made unique.
    names = [str(name) for name in sides[0]]
    names += [str(name) + " (output)" * (str(name) in names) for name in sides[1]]
    signals = {n: pd.Series(one.array, t) for n, one, t in zip(names, every, times, strict=True)}
    for name, signal in signals.items():
        if signal.index.duplicated().mean() > 0.1:
            raise DataError(f"the signals are on different clocks, and that of {name!r} repeats")
    table, notes = on_one_clock(signals)
    table.index.name = "time in s"
    frames, first = [], 0
    for side in sides:
        frame = table.iloc[:, first : first + len(side)]
        held = [str(n) for n, key in zip(side, frame, strict=True) if key in table.attrs["held"]]
        frame = frame.set_axis(list(side), axis=1)
        frame.attrs = _attrs(side) | {"dt": None, "held": held}
        frames.append(frame if side else None)
        first += len(side)
    return frames[0], frames[1], notes


def overlapping_times(indexes: Sequence[Any]) -> list[Array] | None:
    """The indexes in seconds from one origin, if all are clocks of one kind that overlap."""
    kinds = {(index.dtype.kind == "M", getattr(index, "tz", None) is None) for index in indexes}
    if len(kinds) > 1 or any(index.nlevels > 1 for index in indexes):
        return None
    times = []
    for index in indexes:
        if index.dtype.kind in "mM":
            time = (index - indexes[0].min()).to_numpy() / np.timedelta64(1, "s")
        else:
            time, counts = index_clock(index.repeat(2) if len(index) == 1 else index)
            if time is None or counts:
                return None
        times.append(time[: len(index)])
    if not all(np.isfinite(time).any() for time in times):
        return None
    # A signal that is stored on change may have made its last change before the others begin.
    longest = max(times, key=len)
    start, end = np.nanmin(longest), np.nanmax(longest)
    meet = (np.nanmin(t) <= end and (np.nanmax(t) >= start or len(t) == 1) for t in times)
    return times if all(meet) else None


def _series(values: Any) -> dict[Any, Any]:
    """The pandas columns in one argument."""
    if hasattr(values, "iloc") and values.ndim == 1:
        return {0 if values.name is None else values.name: values}
    if hasattr(values, "iloc") and not values.columns.is_unique:
        return {}
    if hasattr(values, "iloc") or isinstance(values, Mapping):
        return {name: one for name, one in values.items() if hasattr(one, "iloc")}
    return {}


def _share_an_index(series: Any) -> bool:
    indexes = [one.index for one in series]
    return all(index.equals(indexes[0]) for index in indexes[1:])


def _attrs(series: dict[Any, Any]) -> dict[str, Any]:
    """The first Series' attrs, with what each says of itself under the name that it now has."""
    attrs = dict(next(iter(series.values())).attrs) if series else {}
    units = {str(name): channels_of([one.name], one.attrs)[0].unit for name, one in series.items()}
    held = [str(name) for name, one in series.items() if one.name in one.attrs.get("held", ())]
    return attrs | {"units": units, "held": held}
