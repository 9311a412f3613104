"""Samples of an input that no actuator gave, such as a logger's 9999."""

from collections.abc import Iterable, Sequence

import numpy as np
from numpy.lib.stride_tricks import sliding_window_view

from saddlewalk.arrays import Array, Indices
from saddlewalk.data.faults.values import PIECE, finite
from saddlewalk.statistics import cross_covariance

FAR = 10.0  # times further from the median than any ordinary value
FEW, RARE = 10, 0.01  # So many values may be wild, or this share.
AFTER = 256  # samples within which the outputs answer a real pulse
ORDER = 4  # of the autoregression that takes the ringing out of an output


def wild(signal: Array, outputs: Iterable[Array], inputs: Iterable[Array] = ()) -> Indices:
    """The rows that lie far beyond all others, and that the outputs take no notice of.

    `inputs` are the other inputs, whose own pulses may move the outputs too.
    """
    rows = np.zeros(0, np.int64)
    if not (groups := _far_rows(signal)):
        return rows
    outputs = list(outputs)
    busy = np.concatenate([rows, *(far[-1] for far in map(_far_rows, inputs) if far)])
    for far in groups:
        if any(_answers(y, np.setdiff1d(far, rows), busy) for y in outputs):
            break
        if _is_noise(signal, groups[-1], outputs):
            break
        rows = far
    return rows


def bridged(signal: Array, rows: Indices) -> Array:
    """For each of these rows, the last value before it that is in none of them; or the next."""
    others = np.setdiff1d(np.r_[rows - 1, rows + 1].clip(0, len(signal) - 1), rows)
    return signal[others[np.maximum(np.searchsorted(others, rows) - 1, 0)]]


def _far_rows(signal: Array) -> list[Indices]:
    """The rows beyond each wide gap in the signal's values, from the outermost gap inwards."""
    values = signal[np.isfinite(signal)]
    count = min(max(FEW, int(RARE * len(values))), len(values) // 10) + 1
    if count < 2:
        return []
    median = float(np.median(values[:: 1 + len(values) // PIECE]))
    np.abs(np.subtract(values, median, out=values), out=values)
    values.partition(len(values) - count)
    distances = np.sort(values[-count:])[::-1]
    # A valve that is otherwise shut has no ordinary range.
    groups = []
    for i in np.flatnonzero((distances[:-1] / FAR > distances[1:]) & (distances[1:] > 0)):
        outer, inner = distances[i : i + 2]
        rows = np.flatnonzero((signal > median + 2 * inner) | (signal < median - 2 * inner))
        # The answer to a step at the very end was not logged, so such a step must be absurd.
        if rows[0] < len(signal) - len(rows) or outer / FAR**2 > inner:
            groups.append(rows)
    return groups


def _answers(y: Array, rows: Indices, busy: Indices) -> bool:
    """Whether soon after these rows y is twice as surprising, or as far out, as at quiet times."""
    wait = min(AFTER, max(len(y) // (4 * (len(rows) + len(busy))), 2 * ORDER))
    after, quiet = np.zeros(len(y), bool), np.ones(len(y), bool)
    for row in rows:
        after[row : row + wait] = True
    for row in np.r_[rows, busy]:
        quiet[row : row + wait] = False
    known = np.isfinite(y)
    y, after, quiet = finite(y), after[known], quiet[known]
    if not after.any() or not quiet.any():
        return False
    errors = _innovations(y)
    np.abs(errors, out=errors)
    if errors.max(where=after, initial=0) > 2 * errors.max(where=quiet, initial=0):
        return True
    low, high = y.min(where=quiet, initial=np.inf), y.max(where=quiet, initial=-np.inf)
    beyond = max(y.max(where=after, initial=high) - high, low - y.min(where=after, initial=low))
    return bool(beyond > 2 * (high - low))


def _is_noise(signal: Array, rows: Indices, outputs: Sequence[Array]) -> bool:
    """Whether all but these rows is a noise floor: quick, and with no effect on any output."""
    start = max(min(rows[0] - PIECE // 2, len(signal) - PIECE), 0)
    piece = slice(start, start + PIECE)
    u = signal[piece].copy()
    u[rows[rows < piece.stop] - start] = np.nan
    u = _standardised(u)
    if u[1:] @ u[:-1] > 0.85:
        return False
    for y in outputs:
        errors, known = np.full(len(u), np.nan), np.isfinite(y[piece])
        errors[known] = _innovations(y[piece][known])
        correlation = cross_covariance(_standardised(errors), u, 2 * len(u))[:AFTER]
        # That of white noise with any independent signal has a deviation of 1 / sqrt(samples).
        if np.abs(correlation).max() > 5 / np.sqrt(len(u)):
            return False
    return True


def _innovations(y: Array) -> Array:
    """The errors of an autoregression of y; zero for the first values, which have no past."""
    errors = np.zeros(len(y))
    if len(y) > 5 * ORDER:
        windows, level = sliding_window_view(y, ORDER + 1), y.mean()
        some = windows[:: 1 + len(y) // PIECE] - level
        weights = np.r_[-np.linalg.lstsq(some[:, :-1], some[:, -1], rcond=None)[0], 1]
        np.einsum("tk,k->t", windows, weights, out=errors[ORDER:])
        errors[ORDER:] -= level * weights.sum()
    return errors


def _standardised(values: Array) -> Array:
    """With no mean and a norm of 1; zero where missing."""
    known = np.isfinite(values)
    centred = np.where(known, values - values[known].sum() / max(known.sum(), 1), 0.0)
    centred /= np.abs(centred).max() or 1.0  # Squares of huge values would overflow.
    return centred / (np.linalg.norm(centred) or 1.0)
