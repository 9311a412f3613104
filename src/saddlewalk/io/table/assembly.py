"""From the columns of any format to the table that users get."""

from collections import Counter
from itertools import pairwise

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from saddlewalk.data.clock import read_clock
from saddlewalk.data.signals import index_clock
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.io.table import missing
from saddlewalk.io.table.clocks import row_by_row, side_by_side
from saddlewalk.io.table.keys import series_of
from saddlewalk.io.table.labels import as_array, tidy_labels
from saddlewalk.io.table.merging import Timed, merged
from saddlewalk.io.table.stacked import unstacked
from saddlewalk.io.table.stamps import read_stamps
from saddlewalk.io.table.timeaxis import TimeAxis, find_time, stem
from saddlewalk.io.table.timeparts import join_time_parts
from saddlewalk.io.vendors.columns import apply_vendor_rules


@np.errstate(invalid="ignore", over="ignore")  # Any cell may be infinite or huge.
def as_table(
    raw: RawTable, day_first: bool | None, time: str | int | None, time_unit: str | None
) -> pd.DataFrame:
    notes = raw.notes
    apply_vendor_rules(raw)
    if raw.columns:
        read_stamps(raw.columns, day_first, notes)
        missing.drop_empty_rows(raw)
    if not raw.columns or not len(raw.columns[0].values):
        raise DataError("it holds no rows of numbers")
    _refuse_prose(raw.columns)
    flagged = missing.flagged_columns(raw.columns)
    _name(raw.columns, flagged)
    missing.mask_flagged(flagged, notes)
    for column in filter(lambda column: column.is_text, raw.columns):
        tidy_labels(column)
    join_time_parts(raw.columns, notes)
    missing.drop_event_rows(raw)
    columns = raw.columns
    axis = find_time(columns, raw.dt, time, time_unit, notes)
    timed = _separate_signals(columns, axis, time is not None, time_unit, notes)
    if axis.column and axis.column.is_clock and time is None:  # It stands for all the clocks.
        axis.column.name = next(column.name for column in columns if column.is_clock)
    if timed:
        columns = [column for column, _ in timed]
        _name([axis.column, *columns] if axis.column else columns, {})
    elif time is None:
        columns = _without_copies_of_the_clock(columns, axis)
    _take_units_from_columns(columns)
    missing.note_words(columns, notes)
    missing.mask_placeholders(columns, notes)
    table = merged(timed, axis, notes) if timed else _as_they_stand(columns, axis)
    clock = [axis.column] if axis.column else []
    table.attrs |= {
        "units": {column.name: column.unit for column in (*clock, *columns) if column.unit},
        "dt": _sample_time(table.index),
        "time": axis.column.name if axis.column else None,
        "notes": list(dict.fromkeys(notes)),
    }
    if axis.column and axis.column.zones:
        table.attrs["zones"] = axis.column.zones
    return table


def _refuse_prose(columns: list[Column]) -> None:
    """Sentences also split into columns, but most of their rows hold no number and no time."""
    rows = len(columns[0].values)
    has_value, has_text = np.zeros((2, rows), dtype=bool)
    for column in sorted(columns, key=lambda column: column.is_text):
        if not column.is_text:
            has_value |= column.filled
            if has_value.all():
                return
        has_text |= column.written
    if 2 * has_value.sum() < has_text.sum():
        raise DataError("it is not a table: most lines are text, with no number and no time")


def _separate_signals(
    columns: list[Column], axis: TimeAxis, is_chosen: bool, unit: str | None, notes: list[str]
) -> Timed | None:
    """The signals with their own times, unless each row is one sample of them all."""
    if axis.column is None or not axis.is_timed or any(column.is_run for column in columns):
        return None
    if any(column.is_clock for column in columns):
        return side_by_side(columns, axis, unit, notes)
    timed = None if is_chosen else side_by_side(columns, axis, unit, notes)
    return timed or unstacked(columns, axis, notes) or row_by_row(columns, axis, notes)


def _as_they_stand(columns: list[Column], axis: TimeAxis) -> pd.DataFrame:
    runs = [column for column in columns if column.is_run]
    table = pd.DataFrame({c.name: as_array(c) for c in columns if c not in runs}, copy=False)
    table.index = axis.index
    if runs:
        labels = as_array(runs[0]) if len(runs) == 1 else series_of(runs, len(table)) + 1
        name = runs[0].name if len(runs) == 1 else "run"
        table.index = pd.MultiIndex.from_arrays([labels, axis.index], names=[name, axis.index.name])
    return table


def _without_copies_of_the_clock(columns: list[Column], axis: TimeAxis) -> list[Column]:
    """Where a format gives each signal a clock and all are the same, the first is enough."""
    return [column for column in columns if not column.is_clock or column is axis.column]


def run_after_run(index: pd.Index) -> pd.Index:
    """The clock of a table from `read`, with the rows of each run together."""
    if index.nlevels == 1:
        return index
    return index[np.argsort(index.codes[0], kind="stable")].get_level_values(-1)


def _sample_time(index: pd.Index) -> float | None:
    seconds, counts = index_clock(run_after_run(index))
    return None if seconds is None or counts else read_clock(seconds).dt


def _name(columns: list[Column], flagged: dict[Column, Column]) -> None:
    """Give every column a name of its own. Flags of one name take that of their signal."""
    given = [column.name for column in columns]
    counts = Counter(given)
    taken: set[str] = set()
    for place, column in enumerate(columns):
        column.is_bare |= not column.name
        name = column.name or f"column{place + 1}"
        if counts[name] > 1 and column in flagged:
            name = f"{flagged[column].name} {name}"
        column.name, copy = name, 1
        while column.name in taken or (column.name != given[place] and column.name in counts):
            copy += 1
            column.name = f"{name}_{copy}"
        taken.add(column.name)


def _take_units_from_columns(columns: list[Column]) -> None:
    """Meters repeat a reading's unit in the next cell of every row."""
    for column, after in pairwise(columns):
        is_named = after.is_text and stem(after.name).casefold() in ("unit", "units")
        if column.is_numeric and not column.unit and is_named:
            units = set(pc.unique(after.values).to_pylist()) - {""}
            column.unit = units.pop() if len(units) == 1 else ""
