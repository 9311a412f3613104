"""Signals that each have times of their own, as one table."""

from collections.abc import Iterator

import numpy as np
import pandas as pd

from saddlewalk.data.columns import listing
from saddlewalk.data.resampling import on_one_clock
from saddlewalk.io.limits import check_values
from saddlewalk.io.raw import Column
from saddlewalk.io.table.labels import as_array
from saddlewalk.io.table.timeaxis import SECONDS_INDEX, TimeAxis
from saddlewalk.io.table.timeparts import seconds_of

Timed = list[tuple[Column, pd.Index]]  # each signal with the times of its values


def note_left_out(columns: list[Column], used: list[Column], notes: list[str]) -> None:
    kept = set(used)
    if names := [column.name for column in columns if column not in kept and column.filled.any()]:
        notes.append(f"no signals, so left out: {listing(names)}")


def merged(timed: Timed, axis: TimeAxis, notes: list[str]) -> pd.DataFrame:
    """A column for the clock of `axis`, and one for each signal."""
    assert axis.column is not None
    is_dated = isinstance(axis.index, pd.DatetimeIndex)
    lead = max((index for _, index in timed), key=len)
    check_values(len(lead) * len(timed))
    if all(index.equals(lead) for _, index in timed):  # Repeated times then keep their rows.
        table = pd.DataFrame({column.name: as_array(column) for column, _ in timed}, lead)
    else:
        on_change = [column.name for column, _ in timed if column.is_on_change]
        pieces = []
        for signals in _stretches(timed):
            piece, more = on_one_clock(signals, on_change)
            pieces.append(piece)
            notes += more
        table = pd.concat(pieces)
        table.attrs["held"] = list(dict.fromkeys(n for p in pieces for n in p.attrs["held"]))
    table.index.name = None if is_dated else SECONDS_INDEX
    times = table.index if is_dated or axis.scale == 1 else np.round(table.index / axis.scale, 9)
    table.insert(0, axis.column.name, times)
    return table


def _stretches(timed: Timed) -> Iterator[dict[str, pd.Series]]:
    """The signals, cut where all their clocks are set back, as they are when summer time ends."""
    series, cuts = {}, {}
    for column, index in timed:
        seconds = seconds_of(index)
        series[column.name] = pd.Series(as_array(column), index.where(np.isfinite(seconds)))
        steps = np.diff(seconds)
        usual = np.median(steps[steps > 0]) if np.mean(np.r_[steps, 0] > 0) > 0.5 else np.inf
        cuts[column.name] = [0, *np.flatnonzero(steps < -2 * usual) + 1, len(index)]
    counts = {len(own) for own in cuts.values()}
    if len(counts) > 1:
        yield series
        return
    for i in range(counts.pop() - 1):
        yield {name: one.iloc[cuts[name][i] : cuts[name][i + 1]] for name, one in series.items()}
