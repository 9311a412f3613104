"""Faults in the data that a fit must know of: too few samples, and inputs that hardly move."""

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.columns import quoted
from saddlewalk.data.records import Channel, Dataset, Record
from saddlewalk.errors import DataError
from saddlewalk.words import counted

FEWEST_SAMPLES = 20
MOST_CHANNELS = 256
ENOUGH = 2**16  # samples, for a spectrum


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
