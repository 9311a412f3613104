"""The forms that data come in: lists of runs, dicts of Series, runs in a MultiIndex."""

from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.data.clock import same_dt
from saddlewalk.data.columns import listing
from saddlewalk.data.matching import candidates, channels_of, columns_of
from saddlewalk.data.records import Channel
from saddlewalk.data.resampling import on_one_clock
from saddlewalk.data.signals import index_clock, is_pandas
from saddlewalk.data.timenames import SECONDS, split_unit, stated_seconds, time_rank
from saddlewalk.errors import DataError, warned
from saddlewalk.words import counted


def paired_tables(
    u: Any,
    y: Any,
    dt: float | None,
    inputs: Sequence[Channel] | None,
    outputs: Sequence[Channel] | None,
) -> Iterator[tuple[Any, Any, list[str]]]:
    """For each run, u and y as arrays or pandas objects on one clock, and notes on how."""
    # Two lists of one length are runs. Otherwise a list of Series can only be channels.
    lengths = {len(side) if isinstance(side, list | tuple) else 1 for side in (u, y)}
    is_one_run = y is not None and len(lengths) > 1 and all(map(_has_distinct_names, (u, y)))
    us, ys = (
        _listed(_as_columns(u, inputs, is_one_run)),
        _listed(_as_columns(y, outputs, is_one_run)),
    )
    ys = [None] * len(us) if y is None else ys
    if len(us) != len(ys):
        raise DataError(f"u holds {counted(len(us), 'record')}, but y holds {len(ys)}")
    for pair in zip(us, ys, strict=True):
        for run_u, run_y in _runs(*pair):
            yield _joined(_clocked(run_u, inputs, dt), _clocked(run_y, outputs, dt))


def one_table(values: Any, channels: Sequence[Channel], dt: float | None) -> Any:
    """An argument that holds one run, as an array or as a pandas object with its clock."""
    values = _as_columns(values, channels, is_one_run=False)
    if isinstance(values, list | tuple) and len(values) == 1 and is_pandas(values[0]):
        values = values[0]
    (run, _), *others = _runs(_as_frame(values), None)
    if others:
        raise DataError(f"the index holds {len(others) + 1:,} runs: pass one at a time")
    return _clocked(run, channels, dt)


def runs_of(u: Any, y: Any, whole: bool) -> list[tuple[Indices, Any, Any]]:
    """The rows, u and y of each run in u's MultiIndex. Unless `whole`, y may lack some runs."""
    frame = _as_frame(u) if any(one.index.nlevels > 1 for one in _series(u).values()) else None
    if frame is None or len(runs := _rows_by_run(frame.index)) == 1:
        return [(np.zeros(0, np.int64), u, y)]
    y = _as_frame(y) if y is not None and np.size(y) else None
    own = _rows_by_run(y.index) if is_pandas(y) and y.index.nlevels > 1 else None
    if own and (own.keys() - runs.keys() or (whole and own.keys() != runs.keys())):
        raise DataError(f"u holds the runs {listing(runs)}, but y holds {listing(own)}")
    if not own and y is not None and len(y) != len(frame):
        raise DataError(
            f"u holds {len(runs):,} runs, so the outputs need the same kind of index, "
            "or a row for each row of u"
        )
    ys = {name: _cut(y, rows, name) for name, rows in (own or runs).items()}
    return [(rows, _cut(frame, rows, name), ys.get(name)) for name, rows in runs.items()]


def _listed(values: Any) -> Sequence[Any]:
    """The runs in one argument."""
    if not isinstance(values, list | tuple) or not values or not hasattr(values[0], "__len__"):
        return [values]
    # A long list of equally short lists is one table, written row by row.
    is_rows = all(isinstance(row, list | tuple) and len(row) == len(values[0]) for row in values)
    is_one = isinstance(values[0], str) or (is_rows and len(values) > len(values[0]))
    return [values] if is_one else values


def _runs(u: Any, y: Any) -> list[tuple[Any, Any]]:
    """u and y of each run in a MultiIndex. One level is the clock, and the others name the run."""
    if not any(one.index.nlevels > 1 for side in (u, y) for one in _series(side).values()):
        return [(u, y)]
    sides = [_as_frame(side) for side in (u, y)]
    own = [_rows_by_run(s.index) if is_pandas(s) and s.index.nlevels > 1 else None for s in sides]
    runs = own[0] or own[1] or {}
    if own[0] and own[1] and own[0].keys() != own[1].keys():
        raise DataError(f"u holds the runs {listing(own[0])}, but y holds {listing(own[1])}")
    if y is not None and not all(own) and len(sides[0]) != len(sides[1]):
        raise DataError(f"u has {len(sides[0]):,} rows, but y has {len(sides[1]):,}")
    pairs = [
        [_cut(side, (rows or runs)[name], name) for side, rows in zip(sides, own, strict=True)]
        for name in runs
    ]
    return [(run_u, run_y) for run_u, run_y in pairs]


def _cut(side: Any, rows: Indices, name: str) -> Any:
    if not is_pandas(side):
        return None if side is None else np.asanyarray(side)[rows]
    run = side.iloc[rows]
    if run.index.nlevels > 1:
        run = run.set_axis(run.index.get_level_values(_clock_level(side.index)))
    run.attrs = side.attrs | {"file": name}
    return run


def _clock_level(index: Any) -> int:
    """The level that is a clock by its type or its name, or else the last."""

    def rank(level: int) -> tuple[bool, int]:
        values = index.levels[level]
        is_named = values.dtype.kind in "iuf" and time_rank(*split_unit(str(values.name))) > 0
        # A date with many rows, and one level within it, names a run.
        is_clock = (values.dtype.kind in "mM" or is_named) and len(values) ** 2 >= len(index)
        return is_clock, level

    return max(range(index.nlevels), key=rank)


def _rows_by_run(index: Any) -> dict[str, Indices]:
    keys = index.droplevel(_clock_level(index))
    codes, values = keys.factorize(use_na_sentinel=False)
    rows = np.split(np.argsort(codes, kind="stable"), np.cumsum(np.bincount(codes))[:-1])
    names = (", ".join(map(str, key)) if isinstance(key, tuple) else key for key in values)
    return {f"{keys.name or 'run'} {name}": own for name, own in zip(names, rows, strict=True)}


def _clocked(table: Any, channels: Sequence[Channel] | None, dt: float | None) -> Any:
    """A whole table for a model, indexed by its column of times if its index is no clock."""
    if not channels or not is_pandas(table) or table.ndim == 1 or len(table) < 2:
        return table
    time, counts = index_clock(table.index)
    if time is not None and not counts:
        return table
    found = channels_of(table.columns, table.attrs)
    used = {place for column in columns_of(channels) for place in candidates(found, column)}
    for place, channel in enumerate(found):
        name, unit = (channel.name, channel.unit) if channel.unit else split_unit(channel.name)
        column = table.iloc[:, place]
        is_timed = column.dtype.kind in "iuf" and time_rank(name, unit) > 1
        if place in used or not used or not (is_timed or column.dtype.kind in "mM"):
            continue
        if not column.is_unique and not (column.is_monotonic_decreasing and column.nunique() > 1):
            continue
        if column.dtype.kind in "mM":
            return table.set_axis(column.array)
        values = column.to_numpy(dtype=float, na_value=np.nan)
        step = np.nanmedian(np.diff(np.sort(values)))
        # A clock with no unit is in whichever gives the model's sample time, or counts samples.
        fits = (s for s in (*SECONDS.values(), dt) if s and dt and same_dt(s * step, dt))
        scale = stated_seconds(name, unit) or next(fits, 1.0)
        return table.set_axis(scale * values).rename_axis("time in s")
    return table


def _has_distinct_names(values: Any) -> bool:
    """Whether a list holds Series with different names, or is no list of several things."""
    if not isinstance(values, list | tuple) or len(values) < 2:
        return True
    names = {one.name for one in values if is_pandas(one) and one.ndim == 1} - {None}
    return len(names) == len(values)


def _as_columns(values: Any, channels: Sequence[Channel] | None, is_one_run: bool) -> Any:
    """A list of Series as a dict, if they are one run's channels and not several runs."""
    if not isinstance(values, list | tuple) or len(values) < 2 or not _has_distinct_names(values):
        return values
    by_name = {one.name: one for one in values}
    found, columns = channels_of(list(by_name), {}), columns_of(channels or ())
    are_channels = len(columns) > 1 and all(candidates(found, c) for c in columns)
    return by_name if is_one_run or are_channels else values


def _as_frame(values: Any) -> Any:
    """A dict of columns with one clock as a DataFrame. Anything else stays as it is."""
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


def _joined(u: Any, y: Any) -> tuple[Any, Any, list[str]]:
    """One record's u and y, on one clock if they came on several, with notes on how."""
    sides = [_series(u), _series(y)]
    every = [one for side in sides for one in side.values()]
    counts = [len(side) if isinstance(side, Mapping) else 1 for side in (u, y) if side is not None]
    if _share_an_index(every) or any(len(s) < n for s, n in zip(sides, counts, strict=False)):
        return _as_frame(u), _as_frame(y), []
    indexes = [one.index for one in every]
    times = common_times(indexes)
    if times is None or (len(set(map(len, times))) == 1 and not overlap(times)):
        return _as_frame(u), _as_frame(y), paired_by_place(indexes)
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


def common_times(indexes: Sequence[Any]) -> list[Array] | None:
    """The indexes in seconds from one origin, if all are clocks of one kind."""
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
    return times if all(np.isfinite(time).any() for time in times) else None


def overlap(times: Sequence[Array]) -> bool:
    return bool(max(map(np.nanmin, times)) <= min(map(np.nanmax, times)))


def paired_by_place(indexes: Sequence[Any]) -> list[str]:
    """Warn if rows are paired in their order although each has a time. Returns the notes."""
    clocks = [index_clock(index) for index in indexes]
    if any(time is None or counts for time, counts in clocks):
        return []
    return [warned("u and y share no time, so their rows are paired in order")]


def _series(values: Any) -> dict[Any, Any]:
    """The pandas columns in one argument."""
    if is_pandas(values) and values.ndim == 1:
        return {0 if values.name is None else values.name: values}
    if is_pandas(values) and not values.columns.is_unique:
        return {}
    if is_pandas(values) or isinstance(values, Mapping):
        return {name: one for name, one in values.items() if is_pandas(one)}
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
