"""From what the user passes to evenly sampled records, and from records back to the user's rows."""

from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import pairwise
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.data.clock import Clock, Run, read_clock, same_dt
from saddlewalk.data.faults.wrapping import logged_turns, rewrap, unwrapped
from saddlewalk.data.records import Channel, Dataset, Origin, Record
from saddlewalk.data.resampling import held_between, resampled
from saddlewalk.data.signals import (
    Signals,
    as_signals,
    checked_dt,
    take,
    training_channels,
)
from saddlewalk.data.tables import paired_tables
from saddlewalk.errors import DataError, warned
from saddlewalk.words import counted

__all__ = ["as_dataset", "as_signals", "by_row", "on_rows"]


def as_dataset(
    u: Any,
    y: Any = None,
    dt: float | None = None,
    *,
    inputs: Sequence[Channel] | None = None,
    outputs: Sequence[Channel] | None = None,
    resample: bool = False,
) -> Dataset:
    """Check arrays, Series or DataFrames (a list of each for several) and cut them into records.

    Records end at gaps, and an uneven clock is resampled; `notes` counts each such step. The data
    must match `inputs`, `outputs` and `dt` where those are given. Another sample time is refused,
    unless `resample` is set. The records may share memory with the arguments.
    """
    dt = checked_dt(dt)
    u_tables, y_tables, joinings = zip(*paired_tables(u, y, dt, inputs, outputs), strict=True)
    has_model = inputs is not None
    us, inputs, notes = _take_all(u_tables, inputs, "u")
    if not has_model:
        notes += [
            f"{c.name!r} is 1 where the text is {c.label!r}, and else 0" for c in inputs if c.label
        ]
    if y is None:
        outputs = tuple(outputs or ())
        ys = [Signals(np.full((len(table.values), len(outputs)), np.nan)) for table in us]
    else:
        ys, outputs, more = _take_all(y_tables, outputs, "y")
        notes += more
    names = _names(us)
    places = [f"{name}: " if name else "" for name in names]
    timed = [_timed(*table, dt) for table in zip(us, ys, places, strict=True)]
    dt = _shared_dt([clock for _, clock in timed], dt, resample, places)
    if not dt and any(table.dt for table in us + ys):
        notes.append("the index is not a clock, so attrs['dt'] may be out of date: pass dt=")
    records: list[Record] = []
    for table, (time, clock) in enumerate(timed):
        whole = Record(us[table].values, ys[table].values, names[table])
        whole, holds = _with_held_inputs(whole, clock, inputs)
        pieces, done = _cut(whole, table, time, clock, dt, inputs, outputs, us[table].excluded)
        # A fit's notes are in its summary. A fitted model has only warnings to say what it changed.
        for note in holds + (done if not clock.even and not resample else []) if has_model else []:
            warned(places[table] + note)
        done = joinings[table] + holds + done
        if y is not None:
            done += _missing(whole.y, outputs, "not measured")
        records += pieces
        notes += [places[table] + note for note in done]
    if not records:
        raise DataError("every usable row is excluded")
    return Dataset(tuple(records), inputs, outputs, dt, tuple(notes))


def by_row(dataset: Dataset, signals: Sequence[Array]) -> list[Array]:
    """Lay one (time, channels) array per record beside the rows that the user gave.

    Returns a (rows, channels) array per table. Rows in no record are NaN; the rows of a resampled
    record are interpolated.
    """
    tables: dict[int, Array] = {}
    for record, values in zip(dataset.records, signals, strict=True):
        origin = record.origin
        assert origin is not None, "only the records of as_dataset know their rows"
        if origin.table not in tables:
            tables[origin.table] = np.full((origin.table_rows, values.shape[1]), np.nan)
        if origin.positions is not None:
            samples = np.arange(len(values))
            values = np.column_stack([np.interp(origin.positions, samples, v) for v in values.T])
        tables[origin.table][origin.rows] = values
    return list(tables.values())


def on_rows(record: Record, values: Array) -> Array:
    """`by_row` for a table that is one record."""
    assert record.origin is not None
    if isinstance(record.origin.rows, slice) and record.origin.positions is None:
        return values
    return by_row(Dataset((record,), (), ()), [values])[0]


def _with_held_inputs(
    whole: Record, clock: Clock, inputs: tuple[Channel, ...]
) -> tuple[Record, list[str]]:
    """The table with each input that is logged more rarely than its rows holding its value."""
    if not np.isnan(whole.u).any():
        return whole, []
    u, names = whole.u.copy(), set()
    for run in clock.runs:
        for column, channel in enumerate(inputs):
            if (held := held_between(u[run.rows, column])) is not None:
                u[run.rows, column] = held
                names.add(channel.name)
    notes = [
        f"{name!r} is logged in only some rows, and held between them" for name in sorted(names)
    ]
    return replace(whole, u=u), notes


def _take_all(
    tables: Sequence[Any], channels: Sequence[Channel] | None, letter: str
) -> tuple[list[Signals], tuple[Channel, ...], list[str]]:
    """Check the records of one argument against `channels`, or else against the first of them."""
    labels = [f"{letter}[{i}]" if len(tables) > 1 else letter for i in range(len(tables))]
    owner = labels[0] if channels is None else "the model"
    channels = training_channels(tables, letter) if channels is None else channels
    pairs = zip(tables, labels, strict=True)
    taken = [take(table, channels, label, owner, letter == "y") for table, label in pairs]
    notes = [note for table in taken for note in table.notes]
    return taken, tuple(channels), list(dict.fromkeys(notes))


def _names(tables: list[Signals]) -> list[str]:
    if len(tables) == 1:
        return [""]
    files = [table.source for table in tables]
    if all(files) and len(set(files)) == len(files):
        return files
    return [f"record {i + 1}" for i in range(len(tables))]


def _timed(u: Signals, y: Signals, place: str, dt: float | None) -> tuple[Array | None, Clock]:
    """The times of one table's rows in seconds, if known, and its clock."""
    rows = len(u.values)
    if rows != len(y.values):
        raise DataError(
            f"{place}u and y differ in length: u has {counted(rows, 'row')} "
            f"and y has {len(y.values):,}"
        )
    stated = u.dt or y.dt
    lead = u if u.time is not None else y
    if lead.time is None:
        return None, Clock((Run(slice(0, rows)),), None)
    clock = read_clock(lead.time)
    if y.time is not None and y.counter == lead.counter and clock.dt:
        lag = y.time - lead.time
        if np.fmax.reduce(lag) - np.fmin.reduce(lag) > clock.dt:
            raise DataError(f"{place}u and y are on different clocks; join them in one table")
    if lead.counter:
        return None, _counted_clock(lead.time)
    # Numbers of blocks, as groupby(index // step) leaves them, look like a clock of 1 s. Where the
    # stated time is another, so does every n-th row, and only a third `dt` says which it is.
    known = [1.0, stated] if stated and not same_dt(stated, 1) else []
    may_count = known and clock.dt == 1 and not lead.dated and not (lead.time % 1).any()
    if may_count and not (dt and any(same_dt(dt, step) for step in known)):
        return None, replace(clock, dt=None, even=True)
    # The stated time is that of the whole file, of which these rows may be a part.
    if stated and clock.dt and same_dt(stated, clock.dt):
        clock = replace(clock, dt=stated)
    return lead.time, clock


def _counted_clock(counter: Array) -> Clock:
    edges = [0, *(np.flatnonzero(np.diff(counter) != 1) + 1).tolist(), len(counter)]
    runs = tuple(Run(slice(start, stop)) for start, stop in pairwise(edges))
    note = f"the row numbers have {counted(len(runs) - 1, 'gap')}; a record ends at each"
    return Clock(runs, None, notes=(note,))


def _shared_dt(
    clocks: list[Clock], dt: float | None, resample: bool, places: list[str]
) -> float | None:
    """The sample time of all records. An uneven clock is resampled anyway, so it may be further."""
    known = sorted((clock for clock in clocks if clock.dt), key=lambda clock: not clock.even)
    dt = dt or (known[0].dt if known else None)
    for clock, place in zip(clocks, places, strict=True):
        if resample or not dt or not clock.dt or same_dt(dt, clock.dt):
            continue
        if clock.even or not 2 / 3 < clock.dt / dt < 3 / 2:
            raise DataError(
                f"{place}the sample time is {clock.dt:g} s, but must be {dt:g} s; "
                "--resample (resample=True) converts it"
            )
    return dt


def _cut(
    whole: Record,
    table: int,
    time: Array | None,
    clock: Clock,
    dt: float | None,
    inputs: tuple[Channel, ...],
    outputs: tuple[Channel, ...],
    excluded: Mask | None,
) -> tuple[list[Record], list[str]]:
    """One table's records, and notes on what was done to make them."""
    notes = list(clock.notes)
    unknown = np.isnan(whole.u)
    usable = np.asarray(~unknown.any(axis=1)) if unknown.any() else None
    if usable is not None:
        notes += _missing(whole.u, inputs, "missing; a record ends at each such gap")
    left = usable
    if excluded is not None and excluded.any():
        left = ~excluded if usable is None else usable & ~excluded
    new_dt = dt if dt and clock.dt and not (clock.even and same_dt(dt, clock.dt)) else None
    records = []
    for run in (piece for long in clock.runs for piece in _usable_runs(long, left)):
        u, y, positions = whole.u[run.rows], unwrapped(whole.y[run.rows], outputs), None
        if run.kept is not None:
            u, y, positions = u[run.kept], y[run.kept], np.cumsum(run.kept) - 1.0 + ~run.kept
        if new_dt and clock.dt:
            stamps: Array = clock.dt * np.arange(len(u), dtype=np.float64)
            if time is not None and not clock.even:
                stamps = time[run.rows]
            turns = logged_turns(y)  # Halfway from 179 to -179 degrees is not 0.
            u, y, moved = resampled(stamps, u, unwrapped(y, turns), new_dt)
            rewrap(y, turns)
            positions = (
                moved if positions is None else np.interp(positions, range(len(moved)), moved)
            )
        records.append(Record(u, y, whole.name, Origin(table, len(whole), run.rows, positions)))
    if excluded is not None and excluded.any():
        notes.append(
            f"{counted(int(excluded.sum()), 'row')} excluded; a record ends at each such gap"
        )
    elif usable is not None and max(map(len, records), default=0) < min(2, len(whole)):
        raise DataError(f"no two rows in a row have every input: {notes[-1].partition(';')[0]}")
    if new_dt:
        samples = counted(sum(map(len, records)), "sample")
        notes.append(f"{counted(len(whole), 'row')} resampled to {samples} of {new_dt:g} s")
    if len(records) > 1:
        notes.append(f"split into {len(records):,} records")
        label = f"{whole.name}, part" if whole.name else "part"
        records = [replace(record, name=f"{label} {i + 1}") for i, record in enumerate(records)]
    return records, notes


def _usable_runs(run: Run, usable: Mask | None) -> Iterator[Run]:
    """The stretches of a run in which every input is known."""
    if usable is None:
        yield run
        return
    edges = np.flatnonzero(np.diff(np.r_[False, usable[run.rows], False])).tolist()
    for start, stop in zip(edges[::2], edges[1::2], strict=True):
        rows: slice | Indices
        if isinstance(run.rows, slice):
            rows = slice(run.rows.start + start, run.rows.start + stop)
        else:
            rows = run.rows[start:stop]
        if run.kept is None or run.kept[start:stop].any():
            yield Run(rows, None if run.kept is None else run.kept[start:stop])


def _missing(values: Array, channels: tuple[Channel, ...], what: str) -> list[str]:
    missing = np.isnan(values)
    counts = missing.sum(axis=0) if missing.any() else ()
    return [
        f"{count:,} of {len(values):,} values of {channel.name!r} {'is' if count == 1 else 'are'} "
        + what
        for count, channel in zip(counts, channels, strict=False)
        if count
    ]
