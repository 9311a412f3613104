"""Putting signals on an even clock, and signals on separate clocks onto one."""

from collections.abc import Collection, Mapping
from typing import TYPE_CHECKING

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.clock import JITTER, LONG_HOLE
from saddlewalk.data.columns import listing
from saddlewalk.errors import DataError
from saddlewalk.words import counted

if TYPE_CHECKING:
    import pandas as pd

MOST_GROWTH = 1000  # More new samples than this for each old one means a mistaken unit of time.
SIMULTANEOUS = 0.02  # Stamps closer than this share of a step are of one scan.


def resampled(time: Array, u: Array, y: Array, dt: float) -> tuple[Array, Array, Array]:
    """u and y at steps of `dt` from time[0], and where each old row falls among the new ones.

    Inputs that move in steps are held and the others interpolated. An output counts as measured
    only within half a step of a measurement, so a finer clock adds no measurements.
    """
    positions = (time - time[0]) / dt
    whole = np.round(positions)
    positions = np.where(np.abs(positions - whole) < 1e-6, whole, positions)
    if positions[-1] > MOST_GROWTH * len(time):
        raise DataError(
            f"resampling to {dt:g} s would turn {len(time):,} rows into {positions[-1]:,.0f}; "
            "check the unit of time"
        )
    grid = np.arange(int(positions[-1]) + 1.0)
    new_u = np.column_stack([_input(grid, positions, column) for column in u.T])
    new_y = np.full((len(grid), y.shape[1]), np.nan)
    for old, new in zip(y.T, new_y.T, strict=True):
        measured = ~np.isnan(old)
        if measured.any():
            near = np.minimum(whole[measured], grid[-1]).astype(np.int64)
            new[near] = np.interp(near, positions[measured], old[measured])
    return new_u, new_y, positions


def _input(grid: Array, positions: Array, values: Array) -> Array:
    if 2 * np.count_nonzero(np.diff(values)) < len(values):
        return values[np.searchsorted(positions, grid, side="right") - 1]
    return np.interp(grid, positions, values)


def on_one_clock(
    signals: Mapping[str, "pd.Series"], on_change: Collection[str] = ()
) -> tuple["pd.DataFrame", list[str]]:
    """Series of numbers or text, each indexed by its own dates or seconds, as one table, and notes.

    The clock is that of the signal with the most values. A signal that is sampled at a steady rate
    goes to the nearest rows, and is NaN in the others. Any other is taken to be stored on change,
    and holds its value. `attrs["held"]` names those: as outputs, only their changes are measured.
    `on_change` names signals that are held even though their changes come at a steady rate.
    """
    import pandas as pd

    stamped = {name: one[one.index.notna()] for name, one in signals.items()}
    stamped = {name: one.sort_index(kind="stable") for name, one in stamped.items()}
    series = {name: one[~one.index.duplicated(keep="last")] for name, one in stamped.items()}
    lead = max(series.values(), key=len).index
    held: list[str] = []
    if len(lead) < 2 or all(one.index.equals(lead) for one in series.values()):
        table, notes = pd.DataFrame(series), []
        used = {name: len(one) for name, one in series.items()}
    else:
        is_dated = lead.dtype.kind in "mM"
        times = {
            name: np.asarray(
                (one.index - lead[0]) / pd.Timedelta(1, "s") if is_dated else one.index, float
            )
            for name, one in series.items()
        }
        held = [
            name
            for name, time in times.items()
            if name in on_change or series[name].dtype.kind not in "fiub" or _period(time) is None
        ]
        clock, step = _common_clock(times, held)
        rows = {name: _rows(time, clock, step, name in held) for name, time in times.items()}
        table = pd.DataFrame(
            {
                name: series[name].reset_index(drop=True).reindex(at).array
                for name, at in rows.items()
            },
            lead[0] + pd.to_timedelta(clock, unit="s").round("ns") if is_dated else clock,
        ).rename_axis(lead.name)
        used = {name: len(np.unique(at[at >= 0])) for name, at in rows.items()}
        notes = [f"signals on separate clocks are put on one, of {counted(len(clock), 'row')}"]
        notes += [f"taken to be stored on change, and held: {listing(held)}"] if held else []
    notes += [
        f"{counted(lost, 'value')} of {name!r} with no row of its own on the clock: left out"
        for name, one in signals.items()
        if (lost := len(one) - used[name])
    ]
    table.attrs = {"held": held}
    return table, notes


def held_between(values: Array) -> Array | None:
    """An input that is logged more rarely than the rows, holding its value; None if it is not.

    Such an input has so many holes that cutting a record at each would leave nothing to fit.
    """
    known = np.flatnonzero(~np.isnan(values))
    holes = np.count_nonzero(np.diff(np.r_[known, len(values)]) > 1)
    if 5 * holes <= len(known) or len(values) - len(known) < 10:
        return None
    rows = np.arange(len(values))
    last = np.maximum(np.searchsorted(known, rows, side="right") - 1, 0)
    is_known = rows >= known[0]
    if period := _period(known.astype(float)):  # A long silence of a steady signal is an outage.
        span = np.diff(np.r_[known, len(values)])[last]
        is_known &= (span < LONG_HOLE * period) | (rows - known[last] < period)
    return np.where(is_known, values[known[last]], np.nan)


def _period(time: Array) -> float | None:
    """The step of a signal that is sampled at a steady rate: one that most of its steps have."""
    steps = np.diff(time)
    if len(steps) < 3:
        return None
    usual = float(np.quantile(steps, 0.5, method="lower"))
    regular = np.abs(steps / usual - 1) <= JITTER
    # A few irregular steps can agree by chance, so a short signal needs a larger majority.
    is_steady = regular.sum() >= min(len(steps), len(steps) / 2 + np.sqrt(len(steps)))
    return float(np.median(steps[regular])) if is_steady else None


def _common_clock(times: dict[str, Array], held: list[str]) -> tuple[Array, float]:
    """The times of the rows, and their usual step."""
    lead = max(times.values(), key=len)
    step = _period(lead)
    if step is None:
        every = np.unique(np.concatenate(list(times.values())))
        # Changes are found by a scan, whose step shows unless the stamps are much finer.
        step, scan = float(np.quantile(np.diff(lead), 0.25, method="lower")), np.diff(every).min()
        scans = np.diff(every) / scan
        if step < 100 * scan and np.abs(scans - np.round(scans)).max() < SIMULTANEOUS:
            step = float(scan)
        count = np.ceil((every[-1] - every[0]) / step - SIMULTANEOUS) + 1
        if count > MOST_GROWTH * len(every):
            raise DataError(f"one clock for {listing(times)} would need {count:,.0f} rows")
        return every[0] + step * np.arange(count), step
    # Rows are added in the lead's short holes, and wherever else another signal was sampled.
    skipped = np.round(np.diff(lead) / step)
    added = [
        lead[:-1][(k < skipped) & (skipped < LONG_HOLE)] + k * step
        for k in range(1, int(LONG_HOLE))
    ]
    for time in (time for name, time in times.items() if name not in held):
        before = lead[np.maximum(np.searchsorted(lead, time) - 1, 0)]
        added.append(before + step * np.round((time - before) / step))
    extra = np.unique(np.concatenate(added))
    extra = extra[np.abs(extra - lead[nearest(lead, extra)]) > step / 2]
    return np.union1d(lead, extra), step


def nearest(clock: Array, times: Array) -> np.ndarray:
    """The place on a rising clock that is nearest to each time."""
    return np.searchsorted((clock[1:] + clock[:-1]) / 2, times)


def _rows(time: Array, clock: Array, step: float, holds: bool) -> np.ndarray:
    """Which of a signal's values each row takes, or -1."""
    if holds:
        return np.searchsorted(time, clock + SIMULTANEOUS * step, side="right") - 1
    rows = np.full(len(clock), -1)
    rows[nearest(clock, time)] = np.arange(len(time))
    return rows
