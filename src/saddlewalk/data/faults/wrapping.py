"""Angles and counters that are logged within one turn."""

from collections.abc import Sequence

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.faults.values import PIECE, finite
from saddlewalk.data.records import Channel

PERIODS = (2 * np.pi, 360.0, 2.0**16, 2.0**32)
SEAM = 0.75  # A step of this share of a turn goes the other way round. No spike's is so long.


def wrap_period(records: Sequence[Array]) -> float:
    """The turn within which a signal is logged, if it crosses the seam; else 0."""
    low = np.fmin.reduce([np.fmin.reduce(record) for record in records])
    high = np.fmax.reduce([np.fmax.reduce(record) for record in records])
    for period in PERIODS:
        starts, rounding = (0.0, -period / 2), 1e-4 * period
        is_within = any(s - rounding <= low and high <= s + period + rounding for s in starts)
        if is_within and high - low > SEAM * period and _is_continuous(records, period):
            return period
    return 0.0


def _is_continuous(records: Sequence[Array], period: float) -> bool:
    """Whether, modulo a turn, the signal crosses the seam as smoothly as it moves elsewhere."""
    misses, bends, strides = [], [], []
    for values in map(finite, records):
        for start in range(0, len(values) - 1, PIECE):
            steps = np.diff(values[start : start + PIECE + 1])
            crosses = np.abs(steps) > period / 2
            steps -= period * np.round(steps / period)
            beside = np.convolve(np.pad(steps, 1, "reflect"), [0.5, 0, 0.5], "valid")
            bend, is_away = np.abs(steps - beside), np.convolve(crosses, [1, 1, 1])[1:-1] == 0
            misses.append((bend - np.abs(beside) / 4)[crosses])
            thinned = slice(None, None, 1 + len(values) // PIECE)
            bends.append(bend[is_away & (steps != 0)][thinned].copy())
            strides.append(np.abs(steps[~crosses & (steps != 0)][thinned]))
    miss, bend, stride = (np.concatenate([[], *each]) for each in (misses, bends, strides))
    if not len(miss) or len(stride) < 10 or np.quantile(stride, 0.95) > (1 - SEAM) * period:
        return False
    return bool(np.median(miss) <= 5 * np.median(np.r_[bend, 0]))


def centre_of(records: Sequence[Array], period: float) -> float:
    """The middle of the turn that the signal keeps to; of the logged turn, if it goes round."""
    some = np.concatenate([finite(record[:: 1 + len(record) // PIECE]) for record in records])
    logged = _logged_centre(some, period)
    mean = np.angle(np.exp(2j * np.pi / period * some).sum()) * period / (2 * np.pi)
    mean += period * np.round((logged - mean) / period)
    runs = (_unwrapped(record.copy(), period, mean) for record in records)
    ends = finite(np.array([[np.fmin.reduce(run), np.fmax.reduce(run)] for run in runs]))
    return float(ends.min() + ends.max()) / 2 if np.ptp(ends) < period else logged


def _logged_centre(signal: Array, period: float) -> float:
    return 0.0 if np.fmin.reduce(signal) < -1e-4 * period else period / 2


def logged_turns(y: Array) -> list[Channel]:
    """For each column of y, the turn within which it is logged. Others have no period."""
    periods = [wrap_period([signal]) for signal in y.T]
    pairs = zip(y.T, periods, strict=True)
    return [Channel("", period=period, centre=_logged_centre(s, period)) for s, period in pairs]


def rewrap(y: Array, turns: Sequence[Channel]) -> None:
    """Put each column back within its turn, in place."""
    for signal, turn in zip(y.T, turns, strict=True):
        if turn.period:
            signal -= turn.period * np.round((signal - turn.centre) / turn.period)


def unwrapped(y: Array, outputs: Sequence[Channel]) -> Array:
    """One run, (time, outputs), with each wrapped output starting within its channel's turn."""
    if not any(channel.period for channel in outputs):
        return y
    y = y.copy()
    for signal, channel in zip(y.T, outputs, strict=True):
        if channel.period:
            _unwrapped(signal, channel.period, channel.centre)
    return y


def _unwrapped(signal: Array, period: float, centre: float) -> Array:
    """In place. A run that starts beyond any logged turn is unwrapped already."""
    last, turns = np.nan, 0.0
    for start in range(0, len(signal), PIECE):
        piece = signal[start : start + PIECE]
        known = ~np.isnan(piece)
        if not known.any():
            continue
        own = np.round((piece[known] - centre) / period)
        values = piece[known] - period * own
        if np.isnan(last):
            is_logged = -0.51 * period <= piece[known][0] <= 1.01 * period
            last, turns = values[0], 0.0 if is_logged else own[0]
        steps = np.diff(values, prepend=last)
        counts = turns - np.cumsum(np.sign(steps) * (np.abs(steps) > SEAM * period))
        piece[known] += period * (counts - own)
        last, turns = values[-1], counts[-1]
    return signal


class Unwrapper:
    """`unwrapped` for a run that comes one sample, (outputs,), at a time."""

    def __init__(self, outputs: Sequence[Channel]) -> None:
        self._outputs = outputs
        self._given, self._unwrapped = np.full((2, len(outputs)), np.nan)  # the last measured

    def __call__(self, y: Array) -> Array:
        if not any(channel.period for channel in self._outputs):
            return y
        last, now = unwrapped(np.array([self._given, y]), self._outputs)
        now += np.nan_to_num(self._unwrapped - last)  # the turns so far
        known = ~np.isnan(y)
        self._given[known], self._unwrapped[known] = y[known], now[known]
        return now
