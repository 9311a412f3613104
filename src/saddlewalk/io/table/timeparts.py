"""Times that are spread over columns of numbers: year, month and day, or seconds and a fraction."""

import re

import numpy as np
import pandas as pd

from saddlewalk.arrays import Array
from saddlewalk.data.timenames import SECONDS, name_words, stated_seconds
from saddlewalk.io.raw import Column

_CALENDAR = {
    "year": "year|yr|yyyy|jahr",
    "month": "month|mo|mon|monat",
    "day": "day|dy|dd|tag",
    "hour": "hour|hr|hh|stunde",
    "minute": "minute|min|mn|mi",
    "second": "seconds?|sec|ss|sekunde",
}
_LENGTHS = {"hour": (3600.0, 24), "minute": (60.0, 60), "second": (1.0, 60)}  # seconds; most
_FRACTION = re.compile(
    r"((header )?(time|stamp|timestamp) )*(frac\w*|sub|[mun]s(ecs?)?|(milli|micro|nano)\w*)"
    r"( sec\w*)?|sub ?sec\w*"
)


def join_time_parts(columns: list[Column], notes: list[str]) -> None:
    """Give a column the instants that it stands for together with others. No cell is changed."""
    _join_calendar(columns, notes)
    wholes = [column for column in columns if _has_whole_seconds(column)]
    for place, part in enumerate(columns):
        if not wholes or not part.is_numeric or part.is_part or part in wholes:
            continue
        whole = min(wholes, key=lambda column: abs(columns.index(column) - place + 0.1))
        # A date may stand between a time and its fraction.
        low, high = sorted((place, columns.index(whole)))
        is_beside = all(column.is_part for column in columns[low + 1 : high])
        if (fraction := _fraction(part, whole, is_beside)) is not None:
            _add(whole, part, fraction)
            wholes.remove(whole)
            notes.append(f"{part.name!r} holds the fractions of a second of {whole.name!r}")


def seconds_of(times: Array | pd.Index) -> Array:
    if isinstance(times, pd.DatetimeIndex):
        return (times - times.min()).to_numpy() / np.timedelta64(1, "s")
    return np.asarray(times)


def is_unix_time(column: Column) -> bool:
    """Whether numbers are seconds, ms, us or ns since 1970, within a few years and in order."""
    head = column.values[:1000] if column.is_numeric else np.empty(0)
    if len(head) < 3 or not any(1e9 < head[0] / 1000**power < 2.2e9 for power in range(4)):
        return False
    steps = np.diff(head)
    return bool(
        np.ptp(head) < 0.05 * head[0] and max(np.mean(steps >= 0), np.mean(steps <= 0)) > 0.9
    )


def _add(whole: Column, part: Column, seconds: Array) -> None:
    added = pd.to_timedelta(np.round(seconds * 1e9), unit="ns") if whole.is_dated else seconds
    whole.instants, part.is_part = whole.times + added, True


def _join_calendar(columns: list[Column], notes: list[str]) -> None:
    parts = {
        field: column
        for field, spellings in _CALENDAR.items()
        for column in columns
        if column.is_numeric and re.fullmatch(spellings, column.name.casefold())
    }
    whole = next((c for c in columns if c.is_dated and not c.is_part), None)
    used = []
    if whole is None and {"year", "month", "day"} <= set(parts):
        used = [parts[field] for field in ("year", "month", "day")]
        year, month, day = (column.values for column in used)
        fields = {"year": np.where(year < 100, year + 2000, year), "month": month, "day": day}
        whole = used[-1]
        whole.instants = pd.DatetimeIndex(pd.to_datetime(pd.DataFrame(fields), errors="coerce"))
        used[0].is_part = used[1].is_part = True
    elif whole is None and {"hour", "minute", "second"} <= set(parts):
        whole = parts.pop("hour")
        whole.instants, used = 3600 * whole.values, [whole]
    elif whole is None or "hour" not in parts or (whole.times != whole.times.normalize()).any():
        return
    for field, (length, most) in _LENGTHS.items():
        if (part := parts.get(field)) and not (part.values > most).any():
            _add(whole, part, length * part.values)
            used.append(part)
    if used:
        notes.append("the time is put together from " + ", ".join(repr(c.name) for c in used))


def _has_whole_seconds(column: Column) -> bool:
    if column.is_part or column.is_text:
        return False
    head = column.times[:1000]
    if column.is_dated:
        return bool((head.dropna() == head.dropna().floor("s")).all())
    is_timed = column.instants is not None or stated_seconds(column.name, column.unit) == 1
    is_timed |= is_unix_time(column) and head[0] < 3e9
    return is_timed and bool((head[np.isfinite(head)] % 1 == 0).all())


def _fraction(part: Column, whole: Column, is_beside: bool) -> Array | None:
    """The seconds that `part` adds to `whole`, if its name or its behaviour says that it does."""
    words = name_words(part.name)
    # Beside its seconds, only the end of a name need say so: header.stamp.nanosec.
    is_twin = is_beside and words[:-1] == name_words(whole.name)[:-1]
    is_named = _FRACTION.fullmatch(" ".join(words[-1:] if is_twin else words))
    if not (is_named or is_beside) or not part.filled.any():
        return None
    values, unit = part.values, stated_seconds(part.name, part.unit)
    low, high = np.nanmin(values), np.nanmax(values)
    unit = unit if unit and unit < 1 else None
    scale = unit or next((s for s in (1.0, 1e-3, 1e-6, 1e-9) if high * s < 1), None)
    if (
        scale is None
        or low < 0
        or high * scale >= 1
        or (part.unit and part.unit.casefold() not in SECONDS)
    ):
        return None
    seconds = seconds_of(whole.times[:100_000])
    ticks, rises = np.diff(seconds), np.diff(values[:100_000]) * scale
    if is_named:
        # A clock of its own also has such a name, but goes on rising when the second is over.
        is_clock = (rises > 0).all() and np.count_nonzero(ticks) > 1 and (ticks == 0).any()
        return None if is_clock or (high == low and high) else values * scale
    within, across = rises[ticks == 0], rises[ticks > 0]
    if len(within) < 5 or len(across) < 2 or not (within > 0).all() or not (across < 0).all():
        return None
    # It must fill the second: with it, the step across a tick is like the others.
    is_even = np.median(ticks[ticks > 0] + across) < 2 * np.median(within)
    return values * scale if is_even else None
