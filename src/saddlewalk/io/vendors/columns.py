"""Programs that put settings, markers or codes among the data."""

import re

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from saddlewalk.arrays import Mask
from saddlewalk.data.columns import listing
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.io.settings import settings_dt, stated_dt
from saddlewalk.words import counted

# What loggers, and instruments that speak SCPI, write for "no value".
PLACEHOLDERS = (-888.88, -999.0, -999.25, -9999.0, -99999.0, -999999.0, 9.9e37, -9.9e37, 9.91e37)
# The year 1970 in the serial dates of spreadsheets and of MATLAB, in days.
SERIAL_EPOCHS = (25569, 719529)
_PADDING = ("", "Comment", "Start", "Increment", "X_Value")  # LabVIEW, Rigol
_FILETIME_EPOCH = 116444736e9  # the year 1970 in Windows' ticks of 100 ns


def apply_vendor_rules(table: RawTable) -> None:
    for rule in (_tektronix, _settings_columns, _wincc, _twincat):
        rule(table)


def is_flag(column: Column) -> bool:
    """Whether a column says how far the values beside it can be trusted."""
    return bool(re.search(r"(?i)(^|[\W_])(quality|qual|status|flag)$|^validity$", column.name))


def flagged_bad(flag: Column) -> Mask:
    """Historians write B or Bad; OPC writes 192 for good and less than 64 for bad."""
    if flag.is_text:
        return pc.match_substring_regex(flag.values, r"(?i)^(b$|bad)").to_numpy()
    if flag.is_numeric and "qual" in flag.name.casefold() and np.mean(flag.values == 192) > 0.5:
        return flag.values < 64
    return np.zeros(len(flag.values), dtype=bool)


def _tektronix(table: RawTable) -> None:
    """Each channel has three columns of settings, then its clock and its values."""
    columns = table.columns
    starts = [
        place
        for place, column in enumerate(columns[:-4])
        if column.is_text and "Record Length" in column.values[:100].to_pylist()
    ]
    if not starts or any(column.name for column in columns):
        return
    labels, values = (map(str, np.asarray(c.values[:100])) for c in columns[starts[0] :][:2])
    table.dt = table.dt or settings_dt(list(zip(labels, values, strict=True)))
    table.columns = [column for start in starts for column in columns[start + 3 : start + 5]]
    for clock in table.columns[::2]:
        clock.is_clock, clock.unit = True, "s"
    table.notes.append(f"{counted(3 * len(starts), 'column')} of settings: skipped")


def _settings_columns(table: RawTable) -> None:
    """Drop columns that are padding, or hold nothing but a sample time in their first row."""
    for column in [column for column in table.columns if column.is_numeric]:
        values = column.values
        if len(values) > 2 and np.isnan(values[1:100]).all() and np.isnan(values[1:]).all():
            if stated := stated_dt(column.name, values[0], column.unit):
                table.dt = table.dt or stated
                table.notes.append(f"the one value of {column.name!r} gives the sample time")
            if stated or (column.name in _PADDING and np.isnan(values[0])):
                table.columns.remove(column)


def _wincc(table: RawTable) -> None:
    """WinCC marks invalid values with Validity 0, and logs its own starts and stops as tags."""
    named = {re.sub(r"[\W_]", "", column.name).casefold(): column for column in table.columns}
    tag, value, validity = (named.get(name) for name in ("varname", "varvalue", "validity"))
    if not (tag and value and tag.is_text):
        return
    is_marker = pc.match_substring_regex(tag.values, r"^\$RT_\w+\$$").to_numpy()
    if validity and validity.is_numeric and value.is_numeric:
        invalid = (validity.values == 0) & ~is_marker
        if count := np.count_nonzero(invalid):
            value.values = np.where(invalid, np.nan, value.values)
            table.notes.append(f"{counted(count, 'value')} with {validity.name!r} 0: missing")
    stamp, serial = named.get("timestring"), named.get("timems")
    if stamp and stamp.is_text and serial and serial.is_numeric:
        # Despite its name, Time_ms counts millionths of a day. It is needed only within a second.
        pairs = pd.DataFrame({"tag": tag.values.to_numpy(), "stamp": stamp.values.to_numpy()})
        serial.is_part = bool(pairs.duplicated().mean() < 0.1)
        serial.instants = None if serial.is_part else serial_dates(serial.values / 1e6, 25569)
    if is_marker.any():
        markers = listing(pc.unique(tag.values.filter(is_marker)).to_pylist())
        table.notes.append(f"{counted(is_marker.sum(), 'row')} of markers ({markers}): skipped")
        table.keep(~is_marker)


def _twincat(table: RawTable) -> None:
    """With full time stamps, the clocks count Windows' ticks and not milliseconds."""
    for clock in (c for c in table.columns if c.is_clock and c.is_numeric and c.unit == "ms"):
        is_tick = (clock.values > _FILETIME_EPOCH) & (clock.values < 1.5 * _FILETIME_EPOCH)
        if is_tick[:1].any():
            ticks = np.where(is_tick, clock.values - _FILETIME_EPOCH, np.nan)
            clock.instants, clock.unit = pd.to_datetime(np.round(ticks, -2) / 10, unit="us"), ""


def serial_dates(days: np.ndarray, epoch: int) -> pd.DatetimeIndex:
    days = np.where(np.abs(days - epoch) < 60000, days - epoch, np.nan)
    return pd.to_datetime(np.round(days * 86400e3), unit="ms")
