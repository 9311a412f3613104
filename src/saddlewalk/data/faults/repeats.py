"""Values that repeat because the sensor gave no new one: it is stuck, or slower than the log."""

from collections.abc import Sequence

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.data.faults.values import PIECE, finite

CHANCE = 1e-3  # that a sound signal has so long a plateau anywhere
NEAR = 20  # steps on each side of a plateau that show how the signal moves there
AROUND = 500  # values on each side that show the sensor's resolution
FEW = 5  # More plateaus of a like length than this are the signal's nature.
MOST_JUDGED = 1000
LONGEST_DELAY = 256  # within which the changes of an input may explain those of an output


def stuck(signal: Array, inputs: Sequence[Array]) -> list[slice]:
    """The stretches in which the signal is frozen."""
    values = finite(signal)
    edges = np.flatnonzero(np.diff(values[1:] == values[:-1], prepend=False, append=False))
    firsts, lasts = edges[::2], edges[1::2]
    if not len(firsts):
        return []
    levels = values[firsts]
    lengths = (lasts - firsts + 1) * ((values.min() < levels) & (levels < values.max()))
    longest = np.argsort(lengths)[::-1][:MOST_JUDGED]
    usual = lengths[longest[FEW]] if len(longest) > FEW else 1
    rows = range(len(signal)) if values is signal else np.flatnonzero(np.isfinite(signal))
    found: list[slice] = []
    thinned = slice(None, None, 1 + len(signal) // PIECE)
    for i in np.sort(longest[lengths[longest] > 4]):
        first, last, length = firsts[i], lasts[i], lengths[i]
        before = np.diff(values[max(first - NEAR, 0) : first + 1])
        after = np.diff(values[last : last + NEAR + 2])
        # The chance of one more repeat, by Laplace's rule of succession.
        steps = np.r_[before, after]
        near = (np.count_nonzero(steps == 0) + 1) / (len(steps) + 2)
        if near ** (length - 1) * len(values) > CHANCE:
            continue
        stretch = slice(int(rows[first]), int(rows[last]) + 1)
        # The later half is left out, since the answer to a move there may only be delayed.
        early = slice(stretch.start, (stretch.start + stretch.stop) // 2)
        is_driven = any(_span(u[early]) > 0.1 * _span(u[thinned]) for u in inputs)
        resolution = _resolution(
            np.r_[values[max(first - AROUND, 0) : first], values[last : last + AROUND]]
        )
        # Of a plateau that stands out from all others, two signs are enough.
        if _signs(before, after, resolution, is_driven) < (2 if length > 3 * usual else 3):
            continue
        # A dead band, or a state of rest, brings the signal back to the same level.
        others = np.delete(lengths, i)[np.delete(levels, i) == levels[i]]
        again = (others - 1).sum() / (others.sum() + 1)
        if again ** (length - 1) * len(values) <= CHANCE:
            found.append(stretch)
    return found


def _signs(before: Array, after: Array, resolution: float, is_driven: bool) -> int:
    """How many signs of a fault a plateau shows, from the steps before and after it.

    Noise stops; the inputs move; and it ends in a jump, to where the plant has gone meanwhile.
    """
    # Differences of a high order leave only noise, or rounding of up to four levels.
    noise = np.diff(before, 3)
    is_noisy = (
        len(noise) > NEAR / 2
        and np.mean(np.sign(noise[1:]) * np.sign(noise[:-1]) < 0) > 0.5  # Kinks give fewer.
        and np.quantile(np.abs(noise), 0.25) > 0.5 * resolution
        and np.median(np.abs(noise[-NEAR // 2 :])) > 4.5 * resolution
        and np.abs(before[-3:]).max() > 1.5 * resolution
    )
    is_one_way = len(before) > 2 and ((before >= 0).all() or (before <= 0).all())
    if is_one_way and np.abs(before[-3:]).max() < 1.5 * resolution:
        return 0  # It crept to rest.
    beside = np.abs(np.r_[before[-4:], after[1:5]])
    jumps = len(after) > 0 and abs(after[0]) > 3.5 * beside.max(initial=resolution)
    return int(is_noisy) + int(is_driven) + int(jumps)


def _resolution(values: Array) -> float:
    """The least gap between two values. Digits finer than a sensor's are not counted."""
    levels = np.unique(values)
    return float(max(np.diff(levels).min(), 1e-5 * np.ptp(levels)))


def _span(values: Array) -> float:
    return float(np.fmax.reduce(values)) - float(np.fmin.reduce(values))


def stale(signal: Array, inputs: Sequence[Array]) -> tuple[Mask, float]:
    """The rows that only repeat the last reading, and the rows per reading; 0 if none do."""
    repeats, periods = np.zeros(len(signal), bool), []
    size = -(-len(signal) // -(-len(signal) // PIECE))
    for start in range(0, len(signal), size):
        piece = slice(start, start + size)
        rows = np.flatnonzero(np.isfinite(signal[piece]))
        steps = np.diff(signal[piece][rows])
        changes = np.flatnonzero(steps) + 1
        period = _update_period(np.diff(changes), steps[changes[1:] - 1])
        if not period or _follows(rows[changes], period, [u[piece] for u in inputs]):
            continue
        # A stretch of several periods holds several readings that were equal.
        starts = np.r_[0, changes]
        lengths = np.diff(starts, append=len(rows))
        age = np.arange(len(rows)) - np.repeat(starts, lengths)
        is_due = age // period > (age - 1) // period
        is_new = (age == 0) | (is_due & (np.repeat(lengths, lengths) - age > 0.75 * period))
        repeats[piece][rows[~is_new]] = True
        periods.append(period)
    return repeats, float(np.median(periods)) if periods else 0.0


def _update_period(waits: Indices, steps: Array) -> float:
    """The rows per reading, from the wait before each change and its size; 0 for every row.

    Rounding makes repeats too, but ends them with a step of one level, and after waits that are
    geometric or still more uneven.
    """
    after_repeat = np.abs(steps[waits > 1])
    if len(after_repeat) < 10:
        return 0.0
    level = np.quantile(np.abs(steps), 0.05)
    beat = int(np.quantile(waits, 0.1, method="lower"))
    turns = np.mean(np.sign(steps[1:]) != np.sign(steps[:-1]))
    if beat > 1 and len(waits) >= 20 and np.mean(waits % beat == 0) > 0.95 and 0.1 < turns < 0.9:
        return float(beat)
    if np.mean(after_repeat < 1.5 * level) > 0.7:
        return 0.0
    usual = np.quantile(waits, 0.5, method="lower")
    if usual > 2:
        is_regular = np.mean(np.abs(waits / usual - 1) < 0.4) > 0.6 > 6 * np.mean(waits < usual / 2)
    else:
        # By chance a second repeat follows a first as often as a first follows a change.
        expected = len(after_repeat) ** 2 / len(waits)
        lacking = expected - np.count_nonzero(waits > 2)
        is_regular = lacking > max(0.4 * expected, 3.5 * np.sqrt(expected))
    return float(waits[waits <= max(2, 1.6 * usual)].mean()) if is_regular else 0.0


def _follows(changes: Indices, period: float, inputs: Sequence[Array]) -> bool:
    """Whether the changes come one fixed time after those of held inputs, as a static map's do."""
    moves = [np.r_[False, u[1:] != u[:-1]] for u in inputs]
    held = [moved for moved in moves if moved.mean() < 1.25 / period]
    if not held:
        return False
    some = changes[:: 1 + len(changes) // 256, None]
    hits = np.any(held, axis=0)[np.maximum(some - np.arange(LONGEST_DELAY), 0)]
    return bool(hits.mean(axis=0).max() > 0.9)
