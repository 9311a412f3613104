"""Columns of dates and times of day."""

import re
from datetime import date

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.arrays import Array
from saddlewalk.errors import DataError
from saddlewalk.io.raw import Column
from saddlewalk.io.text.cells import TIME_OF_DAY, Kind, kind
from saddlewalk.io.text.numerals import spread

DAY = 86400.0
_PARTS = rf"^(?P<date>.*?)[ T_,:-]*?(?:{TIME_OF_DAY})?$"


def read_stamps(columns: list[Column], day_first: bool | None, notes: list[str]) -> None:
    """Convert columns of stamps in place: dates to a DatetimeIndex, times of day to seconds.

    A column of dates gives its days to the first column of times of day.
    """
    stamped = [column for column in columns if _holds_stamps(column)]
    samples = [" ".join(spread(column.values)) for column in stamped]
    dates = [c for c, text in zip(stamped, samples, strict=True) if ":" not in text]
    times = [
        c
        for c, text in zip(stamped, samples, strict=True)
        if not re.search(r"\d[-/]|\.\d+\.|[a-z]{3}", text) and ":" in text
    ]
    if dates and times:
        times[0].values = pc.binary_join_element_wise(dates[0].values, times[0].values, " ")
        stamped = [column for column in stamped if column is not dates[0]]
    for column in stamped:
        try:
            column.values = _iso(column.values)
        except pa.ArrowInvalid:
            _convert(column, day_first, notes)


def _holds_stamps(column: Column) -> bool:
    if not isinstance(column.values, pa.ChunkedArray):
        return False
    kinds = [kind(cell) for cell in spread(column.values) if cell]
    return 2 * kinds.count(Kind.STAMP) > len(kinds)


def _iso(cells: pa.ChunkedArray) -> pd.DatetimeIndex:
    zone = "UTC" if re.search(r":\d\d.*(Z|[-+]\d\d:?\d\d)$", cells[0].as_py() or "") else None
    pc.cast(cells[:10], pa.timestamp("ns", zone))  # A failing cast is slow, so a few try it first.
    return pd.DatetimeIndex(pc.cast(cells, pa.timestamp("ns", zone)).to_numpy())


def _convert(column: Column, day_first: bool | None, notes: list[str]) -> None:
    parts = pc.extract_regex(pc.fill_null(column.values, ""), _PARTS).combine_chunks()
    hour, minute, second = (_field(parts, name) for name in ("hour", "minute", "second"))
    digits = pc.binary_join_element_wise("0.", pc.fill_null(parts.field("fraction"), ""), "0", "")
    fraction = pc.cast(digits, pa.float64()).to_numpy()
    half = pc.utf8_lower(pc.utf8_slice_codeunits(parts.field("half"), 0, 1))
    morning, afternoon = (pc.equal(half, letter).to_numpy(False) for letter in "ap")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    seconds = 3600 * hour + 60 * minute + np.nan_to_num(second) + fraction
    days = parts.field("date").dictionary_encode()
    texts, codes = days.dictionary.to_pylist(), days.indices.to_numpy()
    if not any(_day(text, first) for text in texts[:100] for first in (True, False)):
        if np.isnan(second).all() and (fraction.any() or (hour > 24).any()):
            seconds, period = 60 * hour + minute + fraction, 3600.0  # A spreadsheet's mm:ss.0
        else:
            period = DAY
        known = ~np.isnan(seconds)
        wraps = np.cumsum(np.diff(seconds[known], prepend=0) < -period / 2)
        seconds[known] += period * wraps
        column.values, column.unit = seconds, "s"
        return
    zones = parts.field("zone").dictionary_encode()
    offsets = np.array([_offset(zone) for zone in zones.dictionary.to_pylist()])
    seconds = np.nan_to_num(seconds) - offsets[zones.indices.to_numpy()]
    within = np.round(seconds * 1e9).astype("m8[ns]")
    day_then_month, month_then_day = (
        np.array([_day(text, first) for text in texts], "M8[ns]")[codes] + within
        for first in (True, False)
    )
    if day_first is None:
        day_first = _is_day_first(day_then_month, month_then_day, texts, notes)
    stamps = day_then_month if day_first else month_then_day
    lost = np.isnat(stamps) & ~np.isnat(month_then_day if day_first else day_then_month)
    if lost.any():
        order = "day" if day_first else "month"
        raise DataError(f"{texts[codes[lost.argmax()]]!r} is no date with the {order} first")
    column.values = pd.DatetimeIndex(stamps)


def _field(parts: pa.StructArray, name: str) -> Array:
    cells = parts.field(name)
    return pc.cast(pc.if_else(pc.equal(cells, ""), "nan", cells), pa.float64()).to_numpy()


def _offset(zone: str) -> float:
    """'+01:30' in seconds."""
    digits = zone[1:].replace(":", "").ljust(4, "0")
    return (3600 * int(digits[:2]) + 60 * int(digits[2:])) * (-1.0 if zone[:1] == "-" else 1.0)


def _day(text: str, day_first: bool) -> date | None:
    numbers = re.fullmatch(r"(\d{1,4})[-/.] ?(\d\d?)[-/.] ?(\d{1,4})", text)
    try:
        if not numbers:
            is_date = kind(text) == Kind.STAMP or re.fullmatch(r"\d{8}", text)
            day = pd.Timestamp(text).date() if is_date else None
        else:
            a, b, c = map(int, numbers.groups())
            year = c if c > 99 else c + (2000 if c < 70 else 1900)
            day = date(a, b, c) if a > 99 else date(year, *((b, a) if day_first else (a, b)))
    except ValueError:
        return None
    return day if day and 1700 < day.year < 2250 else None  # the range of nanosecond stamps


def _is_day_first(
    day_first: np.ndarray, month_first: np.ndarray, texts: list[str], notes: list[str]
) -> bool:
    """Choose the reading under which all dates exist, or else the one with a regular clock."""
    lost = [np.isnat(stamps).sum() for stamps in (day_first, month_first)]
    if lost[0] != lost[1]:
        return bool(lost[0] < lost[1])
    known = ~np.isnat(day_first) & ~np.isnat(month_first)
    readings = day_first[known], month_first[known]
    example = next((text for text in texts if _day(text, True) != _day(text, False)), None)
    if example is None or "." in example:  # No one writes the month first with dots.
        return True
    steps = [np.diff(stamps) / np.timedelta64(1, "s") for stamps in readings]
    if np.array_equal(*steps):
        notes.append(f"{example!r} is read with the day first; the clock is the same either way")
        return True
    # Across midnight, only the right reading takes a usual step.
    differ = steps[0] != steps[1]
    usual = [np.abs(step[differ]) <= 1.5 * np.median(np.abs(step[step != 0])) for step in steps]
    scores = [fits.sum() for fits in usual]
    if scores[0] == scores[1] and differ.mean() > 0.5:  # one row a day, or one a month
        scores = [-np.ptp(step) for step in steps]
    if scores[0] == scores[1]:
        raise DataError(
            f"the date {example!r} may have its day or its month first; "
            "say which with --day-first or --month-first (day_first=)"
        )
    order = "day" if scores[0] > scores[1] else "month"
    notes.append(f"{example!r} is read with the {order} first, as that gives a regular clock")
    return order == "day"
