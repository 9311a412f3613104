"""Putting signals on an even clock."""

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.errors import DataError

MOST_GROWTH = 1000  # More new samples than this for each old one means a mistaken unit of time.


def resampled(time: Array, u: Array, y: Array, dt: float) -> tuple[Array, Array, Array]:
    """u and y at steps of `dt` from time[0], and where each old row falls among the new ones.

    Inputs that move in steps are held and the others interpolated. An output counts as measured
    only within half a step of a measurement, so a finer clock adds no measurements.
    """
    positions = (time - time[0]) / dt
    nearest = np.round(positions)
    positions = np.where(np.abs(positions - nearest) < 1e-6, nearest, positions)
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
            near = np.minimum(nearest[measured], grid[-1]).astype(np.int64)
            new[near] = np.interp(near, positions[measured], old[measured])
    return new_u, new_y, positions


def _input(grid: Array, positions: Array, values: Array) -> Array:
    if 2 * np.count_nonzero(np.diff(values)) < len(values):
        return values[np.searchsorted(positions, grid, side="right") - 1]
    return np.interp(grid, positions, values)
