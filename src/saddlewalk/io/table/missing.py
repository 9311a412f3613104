"""Cells and rows that hold no measurement."""

from itertools import pairwise

import numpy as np

from saddlewalk.arrays import Mask
from saddlewalk.io.raw import Column, RawTable
from saddlewalk.io.table.timeaxis import clock_rank, steps_of
from saddlewalk.io.table.timeparts import seconds_of
from saddlewalk.io.vendors.columns import PLACEHOLDERS, flagged_bad, is_flag
from saddlewalk.words import counted


def drop_empty_rows(table: RawTable) -> None:
    """Drop rows of bare separators, unless they are all that marks a gap in a clockless table."""
    empty = table.empty
    if empty is None or not empty.any():
        return
    has_clock = any(clock_rank(column) == 2 for column in table.columns)
    inside = np.maximum.accumulate(~empty) & np.maximum.accumulate(~empty[::-1])[::-1]
    is_gap = inside & (np.r_[False, empty[:-1]] | np.r_[empty[1:], False]) & (not has_clock)
    keep = inside if len(table.columns) == 1 else ~empty | is_gap
    if dropped := np.count_nonzero(inside & ~keep):
        table.notes.append(f"{counted(dropped, 'empty row')} among the data: skipped")
    table.keep(keep)


def drop_event_rows(table: RawTable) -> None:
    """Drop rows that only note an event between two samples: they would break an even clock."""
    clock = next((column for column in table.columns if clock_rank(column) == 2), None)
    if clock is None:
        return
    is_event = clock.filled
    for column in [column for column in table.columns if column.is_numeric]:
        if not (column.is_part or clock_rank(column) or counts_rows(column)):
            is_event &= ~column.written
            if not is_event.any():
                return
    # Text in most rows may be a value itself, so then the event must have a column of its own.
    texts = [column.filled for column in table.columns if column.is_text]
    remarks = [filled for filled in texts if filled.mean() < 0.5]
    is_event &= np.any(remarks, axis=0) | ~np.any(texts, axis=0)
    time = seconds_of(clock.times)
    is_sample = ~is_event & np.isfinite(time)
    samples = time[is_sample]
    if len(samples) < 2 or not (step := np.median(np.abs(np.diff(samples)))):
        return
    # A row on the clock's beat is a sample that was missed, and stays.
    last = np.maximum(np.cumsum(is_sample) - 1, 0)
    beats = np.abs(time - samples[last]) / step
    is_event &= (np.abs(beats - np.round(beats)) > 0.001) | (beats < 0.5)
    if is_event.any():
        table.notes.append(f"{counted(is_event.sum(), 'row')} of events with no values: skipped")
        table.keep(~is_event)


def counts_rows(column: Column) -> bool:
    steps = steps_of(column) if column.is_numeric else ()
    return len(steps) > 1 and bool(max(np.mean(steps == 1), np.mean(steps == -1)) > 0.8)


def flagged_columns(columns: list[Column]) -> dict[Column, Column]:
    """For each flag, the column that it is about: the one before it, unless the flags lead."""
    flags = [column for column in columns if is_flag(column)]
    others = [column for column in columns if not clock_rank(column)] if len(flags) > 1 else []
    leads = bool(others) and others[0] in flags and others[-1] not in flags
    pairs = pairwise(columns[::-1] if leads else columns)
    return {flag: column for column, flag in pairs if flag in flags}


def mask_flagged(flagged: dict[Column, Column], notes: list[str]) -> None:
    """Values that are flagged as bad become NaN."""
    for flag, column in flagged.items():
        if not clock_rank(column):
            mask(column, flagged_bad(flag), "flagged bad", notes)


def mask_placeholders(columns: list[Column], notes: list[str]) -> None:
    """Codes for no value become NaN, where they lie far from the other values."""
    for column in [column for column in columns if column.is_numeric]:
        values = column.values
        if np.fmin.reduce(values) <= -888 or np.fmax.reduce(values) > 9e37:
            marked = np.isin(values, PLACEHOLDERS)
            others = values[~marked & np.isfinite(values)] if marked.any() else values[:0]
            if len(others):
                low, high = float(others.min()), float(others.max())  # These overflow quietly.
                far = (values < low - (high - low)) | (values > high + (high - low))
                mask(column, marked & far, f"written as {values[marked][0]:g}", notes)


def mask(column: Column, bad: Mask, reason: str, notes: list[str]) -> None:
    if column.is_numeric and (count := np.count_nonzero(bad & column.filled)):
        column.values = np.where(bad, np.nan, column.values)
        notes.append(f"{counted(count, 'value')} of {column.name!r} {reason}: missing")


def note_words(columns: list[Column], notes: list[str]) -> None:
    for column in columns:
        if column.words is not None and len(words := column.words[column.words != ""]):
            notes.append(
                f"{counted(len(words), 'cell')} of column {column.name!r} held no number "
                f"(such as {words[0][:30]!r}): missing"
            )
