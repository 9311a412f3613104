"""Signals that are cut off at the end of a sensor's range."""

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.faults.values import PIECE, finite, joined
from saddlewalk.data.records import Dataset


def clip_limits(dataset: Dataset) -> tuple[Array, Array]:
    """The values at which the outputs are clipped, (outputs,) each; -inf and inf for none."""
    ys = [record.y for record in dataset.records]
    limits = [clipped_at(finite(joined(ys, i))) for i in range(len(dataset.outputs))]
    low, high = np.array(limits).T
    return low, high


def clipped_at(values: Array) -> tuple[float, float]:
    """The least and the greatest value, if the signal is clipped there; else -inf and inf."""
    low, high = (float(values.min()), float(values.max())) if len(values) else (0.0, 0.0)
    return (
        low if _piles_up(values, low, high) else -np.inf,
        high if _piles_up(values, high, low) else np.inf,
    )


def clipping(values: Array) -> list[str]:
    """Each clip in words, with the share of the values that are on it."""
    limits = filter(np.isfinite, clipped_at(values))
    return [f"clipped at {limit:g} ({np.mean(values == limit):.1%})" for limit in limits]


def _piles_up(values: Array, limit: float, other: float) -> bool:
    """Whether a signal that otherwise moves freely runs into this limit, and stays there."""
    on = values == limit
    count, arrivals = np.count_nonzero(on), np.flatnonzero(on[1:] & ~on[:-1])
    if count < max(4, 0.005 * len(values)) or not len(arrivals) or not (on[1:] & on[:-1]).any():
        return False
    # Steps also rest on a limit, but they seldom move while away from it.
    free = ~on
    if 2 * np.count_nonzero((values[1:] != values[:-1]) & free[1:] & free[:-1]) < free.sum():
        return False
    nearest = (np.min if limit < other else np.max)(values, where=free, initial=other)
    gap = abs(nearest - limit)
    pieces = (values[start : start + PIECE + 1] for start in range(0, len(values), PIECE))
    mean_step = sum(np.abs(np.diff(piece)).sum() for piece in pieces) / free.sum()
    return bool(
        # Rounding alone puts about as many samples on the limit as on the next level.
        count > 4 * np.count_nonzero(values == nearest)
        # A drop-out lies apart from the other values.
        and gap < 0.2 * abs(other - nearest)
        # A response that settles there creeps in from the next level.
        and np.abs(values[arrivals] - limit).max() > min(0.1 * mean_step, 5 * gap)
    )
