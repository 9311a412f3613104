"""Signals that each have times of their own, as one table."""

import numpy as np
import pandas as pd

from saddlewalk.data.columns import listing
from saddlewalk.data.resampling import on_one_clock
from saddlewalk.io.limits import check_values
from saddlewalk.io.raw import Column
from saddlewalk.io.table.labels import as_array
from saddlewalk.io.table.timeaxis import SECONDS_INDEX, TimeAxis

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
        signals = {
            column.name: pd.Series(
                as_array(column), index if is_dated else index.where(np.isfinite(index))
            )
            for column, index in timed
        }
        table, more = on_one_clock(signals, [c.name for c, _ in timed if c.is_on_change])
        notes += more
    table.index.name = None if is_dated else SECONDS_INDEX
    times = table.index if is_dated or axis.scale == 1 else np.round(table.index / axis.scale, 9)
    table.insert(0, axis.column.name, times)
    return table
