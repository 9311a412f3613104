"""Columns of dates, times of day and durations."""

import re
import warnings

import numpy as np
import pandas as pd
import pyarrow as pa
import pyarrow.compute as pc

from saddlewalk.arrays import Array
from saddlewalk.errors import DataError
from saddlewalk.io.cells import DAYS, TIME_OF_DAY, Kind, kind
from saddlewalk.io.raw import Column
from saddlewalk.io.text.numerals import matching, spread
from saddlewalk.words import counted

DAY = 86400.0
_PARTS = rf"^(?:{DAYS}|(?P<date>.*?)[ T_,:-]*?)(?:{TIME_OF_DAY})?$"
_ZONE = r":\d\d.*?(Z|[-+][01]\d(?::?\d\d)?)$"
# Local ways to write a stamp, and how each is rewritten.
_REWRITES = {
    r"^(\d{4})[年년] ?(\d\d?)[月월] ?(\d\d?)[日일] ?": r"\1-\2-\3 ",
    r"(?:上午|午前|오전) ?([\d:.]+)$": r"\1 AM",
    r"(?:下午|午後|오후) ?([\d:.]+)$": r"\1 PM",
    r"(\d) (?:fm|vorm\.|a\. m\.)$": r"\1 AM",
    r"(\d) (?:em|nachm\.|p\. m\.)$": r"\1 PM",
    r"^(\d{4}/\d\d/\d\d)/(\d\d:)": r"\1 \2",
}
# How a date of three numbers is read, by what comes first. A year of four digits leaves no choice.
_ORDERS = {
    "day": ("%d/%m/%Y", "%d/%m/%y", "%Y/%m/%d"),
    "month": ("%m/%d/%Y", "%m/%d/%y", "%Y/%m/%d"),
    "year": ("%y/%m/%d",),
}


def read_stamps(columns: list[Column], day_first: bool | None, notes: list[str]) -> None:
    """Convert columns of stamps in place: dates to a DatetimeIndex, times of day to seconds.

    A column of dates gives its days to the nearest column of times of day.
    """
    for column in columns:
        _read_other_forms(column)
    samples = {c: " ".join(spread(c.values)) for c in columns if _holds_stamps(c)}
    dates = [c for c, text in samples.items() if ":" not in text]
    times = [
        c
        for c, text in samples.items()
        if ":" in text and not re.search(r"\d[-/]\d+[-/]|\.\d+\.|[a-z]{3}|\d ?d\b", text)
    ]
    pairs = {}
    for date in dates[: len(times)]:
        time = min(times, key=lambda c: abs(columns.index(c) - columns.index(date) - 0.1))
        time.values = pc.binary_join_element_wise(date.values, time.values, " ")
        pairs[date] = time
        times.remove(time)
    for column in [column for column in samples if column not in pairs]:
        zones = (re.search(_ZONE, cell) for cell in spread(column.values, 400))
        column.zones = tuple(sorted({zone[1] for zone in zones if zone}))
        try:
            column.values = _iso(column.values)
        except pa.ArrowInvalid:
            _convert(column, day_first, notes)
    for date, time in pairs.items():
        if isinstance(time.values, pd.DatetimeIndex):
            date.values, date.is_part = time.values.normalize(), True


def unwrapped(seconds: Array) -> Array:
    """Times of day, or minutes and seconds, counted on where they wrap round.

    A step back is a wrap if it then is a usual step. A timer that is reset makes no such step.
    """
    known = np.flatnonzero(~np.isnan(seconds))
    steps = np.diff(seconds[known])
    if not (steps < 0).any() or not (steps > 0).any() or seconds[known].max() > DAY:
        return seconds
    period = 3600.0 if seconds[known].max() < 3600 else DAY
    longest = max(np.abs(steps[np.abs(steps) < period / 2]), default=0.0)
    sign = 1 if np.sum(steps > 0) >= np.sum(steps < 0) else -1  # The newest row may come first.
    wraps = (sign * steps < -period / 2) & (sign * steps + period <= 2 * longest)
    counted_on = seconds.copy()
    counted_on[known[1:]] += sign * period * np.cumsum(wraps)
    return counted_on


def _read_other_forms(column: Column) -> None:
    """Rewrite local stamps, and leave to pandas those that are in no form that `kind` knows."""
    sample = spread(column.values, 5) if column.is_text else []
    if not any(re.search(r"\d:\d\d|\dT\d|\d[日일]", cell) for cell in sample):
        return
    sample = spread(column.values)
    if all(kind(cell) not in (Kind.TEXT, Kind.QUANTITY) for cell in sample):
        return
    for pattern, rewritten in _REWRITES.items():
        column.values = pc.replace_substring_regex(column.values, pattern, rewritten)
    example = max(spread(column.values), key=len)
    with warnings.catch_warnings(action="ignore"):  # It warns where the day comes first.
        form = pd.tseries.api.guess_datetime_format(example) or ""
    # With the year first or the month in letters, there is no order to settle.
    if kind(example) != Kind.STAMP and "%M" in form and re.search("^%Y|%[bB].*%Y", form):
        stamps = pd.to_datetime(column.values.to_numpy(), format=form, errors="coerce", utc=True)
        if np.array_equal(stamps.notna(), column.filled):
            column.values = stamps.tz_localize(None)


def _holds_stamps(column: Column) -> bool:
    if not column.is_text:
        return False
    sample = spread(column.values)
    sample = sample if all(sample) else spread(column.values.filter(column.filled))
    kinds = [kind(cell) for cell in sample]
    return 2 * kinds.count(Kind.STAMP) > len(kinds)


def _iso(cells: pa.ChunkedArray) -> pd.DatetimeIndex:
    zone = "UTC" if re.search(r":\d\d.*(Z|[-+]\d\d:?\d\d)$", cells[0].as_py() or "") else None
    pc.cast(cells[:10], pa.timestamp("ns", zone))  # A failing cast is slow, so a few try it first.
    return pd.DatetimeIndex(pc.cast(cells, pa.timestamp("ns", zone)).to_numpy())


def _convert(column: Column, day_first: bool | None, notes: list[str]) -> None:
    cells = column.values.combine_chunks()
    parts = pc.extract_regex(cells, _PARTS)
    days, hour, minute, second = (_field(parts, n) for n in ("days", "hour", "minute", "second"))
    digits = pc.binary_join_element_wise("0.", parts.field("fraction"), "0", "")
    fraction = pc.cast(digits, pa.float64()).to_numpy()
    half = pc.utf8_lower(pc.utf8_slice_codeunits(parts.field("half"), 0, 1))
    morning, afternoon = (pc.equal(half, letter).to_numpy(False) for letter in "ap")
    hour = np.where(morning | afternoon, hour % 12 + 12 * afternoon, hour)
    seconds = DAY * np.nan_to_num(days) + 3600 * hour + 60 * minute + np.nan_to_num(second)
    dates = parts.field("date").dictionary_encode()
    texts, codes = dates.dictionary.to_pylist(), dates.indices.to_numpy()
    readings = {order: _dates(texts, order) for order in _ORDERS}
    if all(np.isnat(reading).all() for reading in readings.values()):
        if np.isnan(second).all() and (fraction.any() or (hour > 24).any()):
            seconds = 60 * hour + minute  # a spreadsheet's mm:ss.0
        sign = np.where(matching(cells, "^-"), -1, 1)
        column.values, column.unit = sign * (seconds + fraction), "s"
        column.instants = unwrapped(column.values)
    else:
        zones = parts.field("zone").dictionary_encode()
        offsets = [pd.Timestamp(f"1970-01-01T00:00{z}").value for z in zones.dictionary.to_pylist()]
        within = np.round((np.nan_to_num(seconds) + fraction) * 1e9)
        within = (within + np.array(offsets)[zones.indices.to_numpy()]).astype("m8[ns]")
        stamps = {order: reading[codes] + within for order, reading in readings.items()}
        if day_first is None:
            order = _likeliest_order(stamps, texts, readings, notes)
        else:
            order, other = ("day", "month") if day_first else ("month", "day")
            if (lost := np.isnat(readings[order]) & ~np.isnat(readings[other])).any():
                raise DataError(f"{texts[lost.argmax()]!r} is no date with the {order} first")
        column.values = pd.DatetimeIndex(stamps[order])
    if len(lost := np.flatnonzero(~column.filled & matching(cells, r"\d"))):
        notes.append(
            f"{counted(len(lost), 'cell')} of column {column.name!r} held no time "
            f"(such as {cells[lost[0]].as_py()[:30]!r}): missing"
        )


def _field(parts: pa.StructArray, name: str) -> Array:
    cells = parts.field(name)
    return pc.cast(pc.if_else(pc.equal(cells, ""), "nan", cells), pa.float64()).to_numpy()


def _dates(texts: list[str], order: str) -> np.ndarray:
    """The days that these texts name, or NaT."""
    numbers = pd.Series(texts).str.replace("[-.] ?|/ ", "/", regex=True)
    # With the month in letters, or as 20240312, the order is plain.
    is_plain = [bool(re.search(r"(?i)\d.*[a-z]{3}|[a-z]{3}.*\d|^\d{8}$", text)) for text in texts]
    plain = pd.Series(texts).where(np.array(is_plain) & (order != "year"))
    tries = [pd.to_datetime(plain, format="mixed", errors="coerce", utc=True).dt.tz_localize(None)]
    tries += [pd.to_datetime(numbers, format=form, errors="coerce") for form in _ORDERS[order]]
    days = np.fmax.reduce([one.to_numpy("M8[s]") for one in tries])
    in_range = (days > np.datetime64("1700")) & (days < np.datetime64("2250"))  # of nanoseconds
    return np.where(in_range, days, np.datetime64("NaT", "s")).astype("M8[ns]")


def _likeliest_order(
    stamps: dict[str, np.ndarray], texts: list[str], days: dict[str, np.ndarray], notes: list[str]
) -> str:
    """The reading under which all dates exist, or else the one with a regular clock."""
    lost = {order: np.isnat(reading).sum() for order, reading in stamps.items()}
    orders = [order for order in stamps if lost[order] == min(lost.values())]
    differs = ~np.isnat(days[orders[0]]) & np.any([days[o] != days[orders[0]] for o in orders], 0)
    if not differs.any():
        return orders[0]
    example = texts[differs.argmax()]
    if "." in example and "day" in orders:  # No one writes the month first with dots.
        orders = [order for order in orders if order != "month"]
    known = ~np.any([np.isnat(stamps[order]) for order in orders], axis=0)
    steps = np.array([np.diff(stamps[o][known]) / np.timedelta64(1, "s") for o in orders])
    # Across midnight, only the right reading takes a usual step.
    differ = np.ptp(steps, axis=0) > 0
    scores = np.zeros(len(orders))
    if differ.any():
        usual = [1.5 * np.median(np.abs(step[step != 0])) for step in steps]
        scores = (usual >= np.abs(steps[:, differ]).T).sum(axis=0)
        if np.sum(scores == scores.max()) > 1 and differ.mean() > 0.5:  # a row a day, or a month
            scores = -np.ptp(steps, axis=1)
    # A year of two digits is seldom written first, so that reading must be better than the others.
    best = [o for o, score in zip(orders, scores, strict=True) if score == scores.max()]
    best = [order for order in best if order != "year"] or best
    if len(best) > 1 and not np.array_equal(steps[0], steps[1]):
        raise DataError(
            f"the date {example!r} may have its day or its month first; "
            "say which with --day-first or --month-first (day_first=)"
        )
    if len(best) > 1 and (days["day"] != days["month"])[~np.isnat(days["day"])].any():
        notes.append(f"{example!r} is read with the day first; the clock is the same either way")
    elif len(best) == 1 and (best == ["year"] or {"day", "month"} <= set(orders)):
        notes.append(f"{example!r} is read with the {best[0]} first, as that gives a regular clock")
    return best[0]
