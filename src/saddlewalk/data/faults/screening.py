"""All the detectors at work: mending the data of a fit, and naming the faults of a column."""

import re
from collections.abc import Sequence
from dataclasses import replace

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.data.columns import quoted
from saddlewalk.data.faults.clipping import clipping
from saddlewalk.data.faults.repeats import stale, stuck
from saddlewalk.data.faults.values import finite, joined
from saddlewalk.data.faults.wild import bridged, wild
from saddlewalk.data.faults.wrapping import centre_of, unwrapped, wrap_period
from saddlewalk.data.records import Dataset, Record

MOST_NAMED = 5  # stretches of rows in one note

Stretches = Sequence[tuple[int, int]]  # the first and the last sample of each


def screened(dataset: Dataset) -> Dataset:
    """The data with the sensors' faults mended, and notes on each. The argument stays as it is.

    Clipped outputs are only named: `clip_limits` gives their limits.
    """
    dataset = _without_wild_inputs(_with_whole_angles(dataset))
    records, notes = zip(*(_without_repeats(r, dataset) for r in dataset.records), strict=True)
    dataset = replace(dataset, records=records)
    clips = [
        f"{quoted(channel.name)} is {clip}"
        for i, channel in enumerate(dataset.outputs)
        for clip in clipping(finite(joined([record.y for record in records], i)))
    ]
    found = dict.fromkeys(note for own in notes for note in own)
    return replace(dataset, notes=(*dataset.notes, *found, *clips))


@np.errstate(all="ignore")  # Any cell of a file may be infinite or huge.
def faults(signal: Array, others: Sequence[Array]) -> list[str]:
    """A column's faults in a few words each. Any other column may be its input or its output."""
    turn, rows = wrap_period([signal]), wild(signal, others)
    if len(rows):
        signal = signal.copy()
        signal[rows] = bridged(signal, rows)
    repeats, period = stale(signal, others)
    fresh = np.where(repeats, np.nan, signal) if period else signal
    frozen = [(stretch.start, stretch.stop - 1) for stretch in stuck(fresh, others)]
    return [
        *([f"wraps around every {turn:g}"] if turn else []),
        *([f"wild in {_rows(_stretches(rows))}"] if len(rows) else []),
        *([f"updates every {period:.3g} rows"] if period else []),
        *([f"stuck in {_rows(frozen)}"] if frozen else []),
        *clipping(finite(fresh)),
    ]


def _with_whole_angles(dataset: Dataset) -> Dataset:
    outputs, notes = list(dataset.outputs), list(dataset.notes)
    for i, channel in enumerate(outputs):
        columns = [record.y[:, i] for record in dataset.records]
        if period := wrap_period(columns):
            outputs[i] = replace(channel, period=period, centre=centre_of(columns, period))
            notes.append(
                f"{quoted(channel.name)} wraps around every {period:g}: "
                "it is unwrapped, and so are the model's results"
            )
    records = tuple(replace(record, y=unwrapped(record.y, outputs)) for record in dataset.records)
    return replace(dataset, records=records, outputs=tuple(outputs), notes=tuple(notes))


def _without_wild_inputs(dataset: Dataset) -> Dataset:
    """Judged on all records together, as one of them may hold the only real move."""
    records, notes = list(dataset.records), list(dataset.notes)
    starts = np.cumsum([0, *map(len, records)])
    for i, channel in enumerate(dataset.inputs):
        us, ys = [record.u for record in records], [record.y for record in records]
        outputs = (joined(ys, j) for j in range(len(dataset.outputs)))
        others = (joined(us, j) for j in range(len(dataset.inputs)) if j != i)
        rows = wild(joined(us, i), outputs, others)
        for r, own in enumerate(np.split(rows, np.searchsorted(rows, starts[1:-1]))):
            record, own = records[r], own - starts[r]
            if 0 < len(own) < len(record):
                u = record.u.copy() if record is dataset.records[r] else record.u
                notes.append(
                    f"{_place(record)}{quoted(channel.name)} is wild ({u[own[0], i]:g}) in "
                    f"{_rows(_stretches(own), record)}: its neighbour's value is used"
                )
                u[own, i] = bridged(u[:, i], own)
                records[r] = replace(record, u=u)
    return replace(dataset, records=tuple(records), notes=tuple(notes))


def _without_repeats(record: Record, dataset: Dataset) -> tuple[Record, list[str]]:
    y, inputs, notes = record.y, list(record.u.T), []
    for i, channel in enumerate(dataset.outputs):
        name = _place(record) + quoted(channel.name)
        repeats, period = stale(y[:, i], inputs)
        if period:
            y = y.copy() if y is record.y else y
            y[repeats, i] = np.nan
            notes.append(f"{name} updates every {period:.3g} rows: its repeats count as missing")
        if frozen := stuck(y[:, i], inputs):
            y = y.copy() if y is record.y else y
            for stretch in frozen:
                y[stretch, i] = np.nan
            rows = _rows([(stretch.start, stretch.stop - 1) for stretch in frozen], record)
            notes.append(f"{name} is stuck in {rows}: those values count as missing")
    return replace(record, y=y), notes


def _place(record: Record) -> str:
    """The name of the record's table, whose rows are counted across its parts."""
    name = re.sub(r"(^|, )part \d+$", "", record.name)
    return f"{name}: " if name else ""


def _stretches(samples: Indices) -> Stretches:
    runs = np.split(samples, np.flatnonzero(np.diff(samples) > 1) + 1)
    return [(run[0], run[-1]) for run in runs]


def _rows(stretches: Stretches, record: Record | None = None) -> str:
    """'rows 5, 20-31': the user's rows of data, from 1."""
    ends = np.array(stretches[:MOST_NAMED])
    if origin := record and record.origin:
        if origin.positions is not None:
            ends = np.searchsorted(origin.positions, ends).clip(max=len(origin.positions) - 1)
        ends = ends + origin.rows.start if isinstance(origin.rows, slice) else origin.rows[ends]
    named = [f"{a}" if a == b else f"{a}-{b}" for a, b in np.sort(ends + 1).tolist()]
    more = f" and {len(stretches) - len(ends):,} more places" if len(stretches) > len(ends) else ""
    return f"{'row' if np.ptp(ends) == 0 else 'rows'} {', '.join(named)}{more}"
