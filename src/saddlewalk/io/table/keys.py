"""Telling from a table's structure whether it stacks several series, and which columns name them.

A key and a state, such as AUTO and MAN, both take a few values. But the rows of one key cover
the same time as those of another, while states follow each other on one clock.
"""

import re
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pyarrow.compute as pc

from saddlewalk.arrays import Array, Indices
from saddlewalk.io.cells import is_unit
from saddlewalk.io.raw import Column
from saddlewalk.io.table.missing import counts_rows
from saddlewalk.io.table.timeaxis import HEAD, clock_rank, is_even
from saddlewalk.io.text.numerals import spread
from saddlewalk.io.vendors.columns import is_flag

# Names only settle what the structure leaves open.
_KEY = re.compile(r"(?i)(tag|channel|signal|sensor|var(iable)?|_field|entity).?(name|id)?|name")
_RUN = re.compile(r"(?i)(run|trial|exp(eriment)?|batch|test|episode)s?.?(id|no|nr|number|name)?")
_VALUE = re.compile(r"(?i)(var|tag)?.?(value|wert|reading)")
_IDENTIFIER = re.compile(
    r"(?i)(.*[\W_])?((tag|channel|sensor|device|node|station)(id)?|id|no|nr|table)"
)
_UNIT = re.compile(r"(?i)(eng\w*|val\w*)?.?(units?|einheit|uom)(.of.measure\w*)?")


@dataclass(frozen=True)
class _Rows:
    """What the tests below look at."""

    time: Array
    values: list[Array]  # the columns of numbers that may be signals
    is_named: bool  # whether one column is called the value


def value_column(columns: list[Column]) -> Column | None:
    """The column that is called the value, if there is one."""
    named = [column for column in columns if _VALUE.fullmatch(column.name)]
    if any(re.fullmatch(r"(?i)entity.?id", column.name) for column in columns):
        named += [column for column in columns if column.name.casefold() == "state"]
    return named[0] if named else None


def names_runs(key: Column) -> bool:
    return bool(_RUN.fullmatch(key.name))


def holds_units(column: Column) -> bool:
    if not column.is_text:
        return False
    sample = set(spread(column.values)) - {""}
    is_plain = any(len(cell) > 1 for cell in sample)  # A, B and C may be names.
    return bool(_UNIT.fullmatch(column.name) or (is_plain and all(map(is_unit, sample))))


def is_signal(column: Column) -> bool:
    """Whether a column is neither a clock, a part of one, a count of rows nor a flag."""
    is_time = column.is_part or clock_rank(column) == 2 or column.instants is not None
    may_count = column.is_bare or re.fullmatch(r"(?i)#|index|id|n[or]\.?|row", column.name)
    return not (is_time or is_flag(column) or (may_count and counts_rows(column)))


def series_of(keys: list[Column], rows: int) -> Indices:
    """The series that each row belongs to, numbered in the order in which they first appear."""
    series = np.zeros(rows, dtype=np.int64)
    for key in keys:
        codes = _codes(key)
        series = pd.factorize(series * (codes.max() + 1) + codes)[0]
    return series


def _codes(key: Column) -> Indices:
    if key.is_text:
        return pc.index_in(key.values, pc.unique(key.values)).to_numpy().astype(np.int64)
    return pd.factorize(key.values, use_na_sentinel=False)[0]


def find_keys(columns: list[Column], time: Array) -> list[Column]:
    """The columns whose values name a series; none if the table has a row for each time."""
    if len(time) > HEAD and not (time[1:] < time[:-1]).any():  # Then the head is like the rest.
        head = np.arange(HEAD)
        if not find_keys([column.take(head) for column in columns], time[head]):
            return []
    value = value_column(columns)
    signals = [column for column in columns if is_signal(column)]
    stalls = not (np.diff(time) > 0).all()
    keys = [c for c in signals if c is not value and _may_be_key(c, stalls)]
    # The least likely is tried first, so that of two keys that say the same, the likelier stays.
    for key in sorted(keys[::-1], key=_likelihood):
        others = [other for other in keys if other is not key]
        values = [
            c.values for c in ([value] if value else signals) if c.is_numeric and c not in keys
        ]
        rows = _Rows(time, values, value is not None)
        if not _separates(key, others, rows):
            keys = others
    return keys if any(key.filled.mean() > 0.9 for key in keys) else []


def _may_be_key(column: Column, stalls: bool) -> bool:
    if column.is_numeric:
        head = column.values[:1000]
        if not (stalls and np.isfinite(head).all() and (head % 1 == 0).all()):
            return False
    elif not column.is_text:
        return False
    return 1 < _codes(column).max() + 1 <= 0.7 * len(column.values)


def _likelihood(key: Column) -> tuple[bool, bool, float, bool]:
    is_named = bool(_KEY.fullmatch(key.name))
    return key.is_text, not holds_units(key), round(key.filled.mean(), 1), is_named


def _separates(key: Column, others: list[Column], rows: _Rows) -> bool:
    """Whether `key` parts the series of the other keys into series that cover the same time."""
    outer = series_of(others, len(rows.time))
    inner = series_of([*others, key], len(rows.time))
    if inner.max() == outer.max():
        return False
    if rows.is_named and key.is_text and _KEY.fullmatch(key.name):
        return True
    # Only the series that it splits can tell.
    pieces = np.bincount(outer[np.unique(inner, return_index=True)[1]])
    split = np.flatnonzero((pieces[outer] > 1) & np.isfinite(rows.time))
    if len(split) < 4:
        return False
    time, outer, inner = rows.time[split], outer[split], pd.factorize(inner[split])[0]
    values = [column[split] for column in rows.values]
    if _overlap(time, outer, inner, is_one_value=len(values) <= 1):
        is_plain = key.is_text or _IDENTIFIER.fullmatch(key.name) or names_runs(key)
        return bool(is_plain or _is_smoother(time, outer, inner, values))
    return key.is_text and _take_turns(time, outer, inner, values)


def _steps(values: np.ndarray, series: Indices) -> np.ndarray:
    """From each row to the next of its series."""
    order = np.argsort(series, kind="stable")
    return np.diff(values[order])[np.diff(series[order]) == 0]


def _overlap(time: Array, outer: Indices, inner: Indices, is_one_value: bool) -> bool:
    """Whether the clock repeats or goes back from one series to another, and not within them."""
    steps = _steps(time, inner)
    if np.sum(steps < 0) > np.sum(steps > 0):  # The newest row comes first.
        time, steps = -time, -steps
    rows = pd.DataFrame({"time": time, "outer": outer, "inner": inner})
    all_steps = _steps(time, outer)
    backs, own_backs = np.sum(all_steps < 0), np.sum(steps < 0)
    repeats, own_repeats = np.sum(all_steps == 0), np.sum(steps == 0)
    if 10 * own_backs >= len(time):  # The rows are shuffled.
        repeats, own_repeats = (rows.duplicated(["time", by]).sum() for by in ("outer", "inner"))
    if not (5 * own_repeats < repeats or (own_backs < backs and 10 * own_backs < len(time))):
        return False
    # A cycler repeats a time only where one step ends and the next begins.
    is_shared = rows.duplicated(["time", "outer"], keep=False)
    is_shared |= time < rows.groupby("outer")["time"].cummax()
    shares = is_shared.groupby(inner).mean()
    is_most = (shares > 0.5).sum() >= max(1, (len(shares) - rows["outer"].nunique()) / 2)
    return bool(is_most and (is_one_value or is_shared.mean() > 0.2))


def _take_turns(time: Array, outer: Indices, inner: Indices, values: list[Array]) -> bool:
    """Whether series with stamps of their own are mixed row by row, as a logger receives them."""
    stays = _steps(np.arange(len(time)), inner) == 1
    owners = np.sort(inner)[1:][np.diff(np.sort(inner)) == 0]
    is_brief = np.bincount(owners, stays, inner.max() + 1) <= np.bincount(inner) / 2
    if 2 * is_brief.sum() < len(is_brief) or not _is_smoother(time, outer, inner, values):
        return False
    # On one even clock, a state that changes at random can have the same effect on a signal.
    turns = _steps(np.arange(len(time)), inner)
    rotates = len(turns) and np.mean(turns == np.median(turns)) > 0.8 and np.median(turns) > 1
    return bool(rotates or not is_even(np.abs(_steps(time, outer))))


def _is_smoother(time: Array, outer: Indices, inner: Indices, values: list[Array]) -> bool:
    """Whether the values jump much more from one series to another than within each."""
    order = np.argsort(time, kind="stable")
    outer, inner = outer[order], inner[order]
    changes = _steps(inner, outer) != 0
    verdicts = []
    for column in values:
        within, across = np.abs(_steps(column[order], inner)), np.abs(_steps(column[order], outer))
        within, across = within[np.isfinite(within)], across[changes & np.isfinite(across)]
        if len(within) and len(across) > 3 and across.any():
            verdicts.append(np.median(across) > 2 * np.median(within))
    return 2 * sum(verdicts) >= len(verdicts) > 0
