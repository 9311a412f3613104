"""The runs that `simulate`, `band` and `predict` work on, whatever the order of their rows."""

from collections.abc import Callable, Sequence
from dataclasses import replace
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.data.clock import read_clock
from saddlewalk.data.dataset import as_dataset, on_rows
from saddlewalk.data.faults.wrapping import unwrapped
from saddlewalk.data.records import Channel, Record
from saddlewalk.data.resampling import nearest
from saddlewalk.data.signals import as_signals, index_clock, is_pandas
from saddlewalk.data.tables import common_times, one_table, overlap, paired_by_place, runs_of
from saddlewalk.errors import DataError, warned


def each_run(
    run: Callable[[Record], Array],
    u: Any,
    y: Any,
    dt: float | None,
    inputs: Sequence[Channel],
    outputs: Sequence[Channel],
    whole: bool = False,
) -> Array:
    """What `run` gives for the one run in u, or for each in a MultiIndex, beside the rows of u."""
    places, results = [], []
    for rows, own_u, own_y in runs_of(u, y, whole):
        record = _one_run(own_u, own_y, dt, inputs, outputs, whole)
        places.append(rows)
        results.append(on_rows(record, run(record)))
    if len(results) == 1:
        return results[0]
    return np.concatenate(results)[np.argsort(np.concatenate(places))]


def _one_run(
    u: Any,
    y: Any,
    dt: float | None,
    inputs: Sequence[Channel],
    outputs: Sequence[Channel],
    whole: bool,
) -> Record:
    """u in the order of time, with y: for all of it if `whole`, and else for its first samples."""
    u, y = one_table(u, inputs, dt), one_table(y, outputs, dt)
    dataset = as_dataset(u, None, dt, inputs=inputs, outputs=outputs)
    record, origin = dataset.records[0], dataset.records[0].origin
    assert origin is not None
    if len(dataset.records) > 1 or len(record) != origin.table_rows:
        cause = "; ".join(dataset.notes) or "it holds several"
        raise DataError(f"u must be one unbroken, evenly sampled record ({cause})")
    if not whole and (y is None or not np.size(y)):
        return replace(record, y=record.y[:0])
    values = as_signals(y, outputs, "y" if whole else "y_start")
    order = np.arange(len(record))[origin.rows]  # the row of each sample
    samples = _samples(u, y, order, len(values), whole)
    known = samples >= 0
    if not known.any():
        raise DataError("the outputs lie outside the times of u")
    if not known.all():
        warned(f"{np.count_nonzero(~known):,} of the outputs lie outside the times of u: left out")
    timed = np.full((len(record) if whole else samples.max() + 1, len(outputs)), np.nan)
    timed[samples[known]] = values[known]
    if not whole and samples[known].min() >= len(values):
        warned("y_start lacks the earliest rows of u, so it says little of the start state")
    return replace(record, y=unwrapped(timed, outputs))


def _samples(u: Any, y: Any, order: Indices, count: int, whole: bool) -> Indices:
    """The sample of the run that each of the `count` rows of y belongs to, or -1."""
    rows, sample_of = len(order), np.argsort(order)
    time = index_clock(y.index)[0] if is_pandas(y) else None
    has_clock = time is not None
    if is_pandas(u) and is_pandas(y):
        # Stamps may repeat, so rows that are cut from an end of the table are known by place.
        for end in (slice(None, count), slice(-count, None))[: 1 + has_clock]:
            if y.index.equals(u.index[end]) and (has_clock or count == rows):
                return sample_of[end]
        if (times := common_times([u.index, y.index])) and overlap(times):
            return _sample_at(times[0][order], times[1])
        paired_by_place([u.index, y.index])
    if count > rows or (whole and count != rows):
        raise DataError(f"u has {rows:,} rows, but y has {count:,}")
    if count == rows:
        return sample_of
    if (np.diff(order) != 1).any():
        raise DataError(
            "the rows of u are not in the order of time, so y_start must be a Series or "
            "DataFrame on the same clock, or have a row for each row of u"
        )
    if time is not None:
        runs = read_clock(time).runs
        if len(runs) == 1 and len(own := np.arange(count)[runs[0].rows]) == count:
            return np.argsort(own)
    return np.arange(count)


def _sample_at(clock: Array, times: Array) -> Indices:
    """The sample within half a step of each time, or -1."""
    step = (clock[-1] - clock[0]) / (len(clock) - 1)
    inside = (times >= clock[0] - step / 2) & (times <= clock[-1] + step / 2)
    return np.where(inside, nearest(clock, times), -1)
