"""Faults in the data that a fit must know of: spikes, and inputs that hardly move."""

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from saddlewalk.arrays import Array, Indices
from saddlewalk.data.columns import quoted
from saddlewalk.data.records import Channel, Dataset, Record
from saddlewalk.errors import DataError
from saddlewalk.words import counted

FEWEST_SAMPLES = 20
MOST_CHANNELS = 256
SPIKE = 4.0  # times the 90th percentile of an output's steps
MOST_SPIKES = 0.05  # a larger share of spikes is taken for the signal's nature
LAGS = 30  # within which a jump of an input may explain a spike
ENOUGH = 2**16  # samples, for a spectrum or a percentile


def require_usable(dataset: Dataset) -> None:
    for kind, channels in [("inputs", dataset.inputs), ("outputs", dataset.outputs)]:
        if len(channels) > MOST_CHANNELS:
            raise DataError(f"{len(channels):,} {kind} are too many: the limit is {MOST_CHANNELS}")
    for i, channel in enumerate(dataset.outputs):
        columns = [record.y[:, i] for record in dataset.records]
        measured = sum(int(np.sum(~np.isnan(column))) for column in columns)
        if measured < FEWEST_SAMPLES:
            raise DataError(
                f"too few rows: {quoted(channel.name)} has {counted(measured, 'value')}, "
                f"and a fit needs at least {FEWEST_SAMPLES}"
            )
        low = np.fmin.reduce([np.fmin.reduce(column) for column in columns])
        if low == np.fmax.reduce([np.fmax.reduce(column) for column in columns]):
            raise DataError(
                f"the output {quoted(channel.name)} is constant ({low:g}): nothing to fit"
            )


def without_spikes(dataset: Dataset) -> Dataset:
    """The data with lone wild outputs marked as not measured, and a note that counts them."""
    records, notes = list(dataset.records), list(dataset.notes)
    for i, channel in enumerate(dataset.outputs):
        found = _spikes(dataset.records, i)
        for r, rows in enumerate(found):
            if len(rows):
                y = records[r].y.copy()
                y[rows, i] = np.nan
                records[r] = Record(records[r].u, y, records[r].name)
        if count := sum(map(len, found)):
            notes.append(f"{counted(count, 'spike')} in {quoted(channel.name)} left out of the fit")
    return Dataset(tuple(records), dataset.inputs, dataset.outputs, dataset.dt, tuple(notes))


def _spikes(records: tuple[Record, ...], output: int) -> list[Indices]:
    """Per record, the rows that stand far from the median of five, where no input explains it."""
    rows = [np.flatnonzero(~np.isnan(record.y[:, output])) for record in records]
    values = [record.y[known, output] for record, known in zip(records, rows, strict=True)]
    steps = np.concatenate([np.abs(_some(np.diff(v))) for v in values])
    nothing = [known[:0] for known in rows]
    if not steps.any():
        return nothing
    spread = np.subtract(*np.percentile(np.concatenate([_some(v) for v in values]), [95, 5]))
    threshold = max(SPIKE * np.percentile(steps, 90), 0.1 * spread)
    suspects = [_standing_out(v, threshold) for v in values]
    count = sum(map(len, suspects))
    if not 0 < count <= MOST_SPIKES * sum(map(len, values)) + 1 or not spread:
        return nothing
    found = [known[at] for known, at in zip(rows, suspects, strict=True)]
    return nothing if _follow_inputs(records, found) else found


def _some(values: Array) -> Array:
    """Enough rows for a percentile, from all along the record and in step with no period."""
    if len(values) <= ENOUGH:
        return values
    return values[np.random.default_rng(0).integers(len(values), size=ENOUGH)]


def _standing_out(values: Array, threshold: float) -> Indices:
    jumps = np.flatnonzero(np.abs(np.diff(values)) > threshold / 2)
    near = np.unique(np.r_[jumps, jumps + 1])
    if len(values) < 5 or not len(near):
        return near[:0]
    medians = np.median(
        sliding_window_view(values, 5)[np.clip(near - 2, 0, len(values) - 5)], axis=1
    )
    # At a record's ends the median lags a quick transient, so more is asked there.
    ends = (near < 2) | (near >= len(values) - 2)
    return near[np.abs(values[near] - medians) > threshold * np.where(ends, 10, 1)]


def _follow_inputs(records: tuple[Record, ...], rows: list[Indices]) -> bool:
    """Whether most of these rows come one fixed time after a rare jump of an input."""
    hits = np.zeros((LAGS, records[0].u.shape[1]))
    for record, at in zip(records, rows, strict=True):
        if len(at):
            jumps = np.abs(np.diff(record.u, axis=0, prepend=record.u[:1]))
            rare = jumps > np.percentile(_some(jumps), 90, axis=0)
            hits += rare[np.maximum(at[:, None] - np.arange(LAGS), 0)].sum(axis=0)
    count = sum(map(len, rows))
    return bool(count >= 4 and hits.max() > 0.8 * count)


def excitation_notes(records: tuple[Record, ...], inputs: tuple[Channel, ...]) -> list[str]:
    """A note for each input that moves too little to show how the machine answers it."""
    notes = []
    first, last = records[0].u[:ENOUGH], records[0].u[-ENOUGH:]
    for i, channel in enumerate(inputs):
        changes = sum(int(np.count_nonzero(np.diff(record.u[:, i]))) for record in records)
        if not changes and len({record.u[0, i] for record in records}) == 1:
            fault = "it is constant, so its effect is unknown"
        elif changes <= 2:
            fault = f"it changes {counted(changes, 'time')}, so other levels and rates are unknown"
        elif len(records) == 1 and _is_one_sine(first[:, i]) and _is_one_sine(last[:, i]):
            fault = "it is a single sine or ramp, so other frequencies are unknown"
        else:
            continue
        notes.append(f"the input {quoted(channel.name)} is poorly excited: {fault}")
    return notes


def _is_one_sine(u: Array) -> bool:
    """Whether the power lies in one peak, of the width that the window gives a sine."""
    window = np.hanning(len(u))
    power = np.abs(np.fft.rfft((u - np.average(u, weights=window)) * window)) ** 2
    peak = int(power.argmax())
    return bool(power[max(peak - 2, 0) : peak + 3].sum() > 0.995 * power.sum())
