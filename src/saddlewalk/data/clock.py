"""What a column of times says: the sample time, the gaps, and whether the clock is even."""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.errors import DataError
from saddlewalk.words import counted

JITTER = 0.2  # A step within this share of the usual one is a regular step.
RARE = 0.02  # A clock with a larger share of irregular steps is uneven.
HOLE = 1.5  # On an even clock, a step this many times the usual one is a gap;
LONG_HOLE = 5.0  # on an uneven clock, shorter steps than this are bridged.
SAME_DT = 0.01  # Sample times closer than this share are the same.


@dataclass(frozen=True)
class Run:
    """Rows between two gaps, in the order of time."""

    rows: slice | Indices
    # On an even clock, the rows that are samples; None if all are.
    kept: Mask | None = None


@dataclass(frozen=True)
class Clock:
    """The unbroken runs of a table and their sample time."""

    runs: tuple[Run, ...]
    dt: float | None
    even: bool = True
    notes: tuple[str, ...] = ()


def same_dt(first: float, second: float) -> bool:
    return abs(first - second) <= SAME_DT * max(first, second)


def read_clock(time: Array) -> Clock:
    """Find the runs and the sample time of rows stamped `time` (NaN where there is no stamp)."""
    order, notes = _in_order(time)
    if order is not None:
        time = time[order]
    steps = np.diff(time)
    if not (steps > 0).any():
        if len(time) == 1:
            return Clock((Run(slice(0, 1) if order is None else order),), None, notes=tuple(notes))
        raise DataError("the time never advances")
    if steps.max() <= (1 + JITTER) * steps.min():  # the usual case, in few passes
        whole = Run(slice(0, len(time)) if order is None else order)
        return Clock((whole,), _mean_step(steps, 1), notes=tuple(notes))
    ratio = _in_usual_steps(steps)
    bridged = (ratio > 0) & (ratio < LONG_HOLE)
    regular = np.abs(ratio - 1) <= JITTER
    irregular = np.count_nonzero(bridged & ~regular)
    even = bool(irregular <= max(2, RARE * len(steps)))
    breaks = (ratio < 0) | (ratio >= (HOLE if even else LONG_HOLE))
    stretches = 1 + int(np.count_nonzero(regular[1:] & ~regular[:-1]))
    dt = (
        _mean_step(steps[regular], stretches) if even else float(f"{np.median(steps[bridged]):.3g}")
    )
    # Of rows with one stamp the last counts. At the start of a run the first is kept too, as the
    # sample before: step tests log the rest state and the step at the same instant.
    repeated = (ratio >= 0) & (ratio < 0.5) & even
    starts = np.r_[True, breaks[:-1]]
    kept = np.r_[~repeated | starts, True]
    runs = tuple(
        Run(
            slice(start, stop) if order is None else order[start:stop],
            None if kept[start:stop].all() else kept[start:stop],
        )
        for start, stop in pairwise([0, *(np.flatnonzero(breaks) + 1).tolist(), len(time)])
    )
    events = [
        (breaks & (ratio > 0), "the clock has {}; a record ends at each", "gap"),
        (ratio < 0, "the clock goes back {}; a record ends there", "time"),
        (
            repeated & starts,
            "{} at the start with (nearly) the time of the next: kept as a sample",
            "row",
        ),
        (repeated & ~starts, "{} with (nearly) the time of the next: left out", "row"),
    ]
    notes += [text.format(counted(int(at.sum()), noun)) for at, text, noun in events if at.any()]
    if (steps[regular] == 0).sum() > max(2, RARE * len(steps)):
        notes.append("several rows share each time stamp; they are taken to be evenly spaced")
    if not even:
        low, high = steps[~breaks].min(), steps[~breaks].max()
        notes.append(f"the clock is uneven, with steps from {low:.3g} to {high:.3g} s")
    return Clock(runs, dt, even, tuple(notes))


def _in_order(time: Array) -> tuple[Indices | None, list[str]]:
    """The stamped rows in the order of time; None if that is all rows as they stand."""
    order, notes = None, []
    stamped = np.isfinite(time)
    if not stamped.all():
        order = np.flatnonzero(stamped)
        notes.append(f"{counted(len(time) - len(order), 'row')} without a time: left out")
        time = time[order]
    # A few steps back are restarts. Many mean that the table is sorted some other way.
    back, forward = (time[1:] < time[:-1]).sum(), (time[1:] > time[:-1]).sum()
    if back > 9 * forward:
        order = np.flatnonzero(stamped)[::-1]
        notes.append("the newest row comes first; the rows are used in the order of time")
    elif (2 * back > forward and back > 2) or (back and is_one_run(time)):
        order = np.flatnonzero(stamped)[np.argsort(time, kind="stable")]
        notes.append("the rows are out of order; they are used in the order of time")
    return order, notes


def is_one_run(time: Array) -> bool:
    """Whether the rows, once sorted, are one even run, and not two whose stamps interleave."""
    steps, jumps = np.diff(np.sort(time)), np.abs(np.diff(time))
    usual = np.median(steps)
    interleaved = np.median(jumps) > 1.5 * usual and np.mean(np.diff(time) > 0) > 0.9
    return bool(usual > 0 and (np.abs(steps - usual) <= JITTER * usual).all() and not interleaved)


def _in_usual_steps(steps: Array) -> Array:
    """Each step over the usual step, with 1 wherever only the stamp was off, not the sample."""
    forward = steps[steps > 0]
    usual = float(np.quantile(forward, 0.5, method="lower"))
    ratio = steps / usual
    odd = np.abs(ratio - 1) > JITTER
    if not odd.any():
        return ratio
    long = (ratio < 0) | (ratio >= LONG_HOLE)
    for start, stop in pairwise([-1, *np.flatnonzero(long).tolist(), len(steps)]):
        span = slice(start + 1, stop)
        if odd[span].sum() >= 4 and _is_rounded(steps[span]):
            ratio[span], odd[span] = 1.0, False
    # One late stamp makes a long step and a short one that add up to two.
    pair = np.abs(ratio[:-1] + ratio[1:] - 2) <= JITTER
    late = np.flatnonzero(odd[:-1] & odd[1:] & pair & (ratio[:-1] >= 0) & (ratio[1:] >= 0))
    if len(late) <= max(2, RARE * len(steps)):
        ratio[late] = ratio[late + 1] = 1.0
    return ratio


def _is_rounded(steps: Array) -> bool:
    """Whether these are the steps of an even clock written with too few digits.

    Its steps take two values one last digit apart, and each comes at its regular turn.
    """
    low, high = steps.min(), steps.max()
    digit = high - low
    if digit <= 0 or (np.minimum(steps - low, high - steps) > 0.01 * digit).any():
        return False
    longer = steps > low + digit / 2
    turns = np.diff(np.flatnonzero(longer if longer.mean() < 0.5 else ~longer))
    whole = abs(low / digit - round(low / digit)) < 0.01
    return bool(whole and len(turns) >= 3 and np.ptp(turns) <= 1)


def _mean_step(steps: Array, stretches: int) -> float:
    """The mean step, in as few digits as the scatter of the stamps leaves open."""
    mean = float(steps.mean())
    # Jitter cancels in the sum, but for the two ends of each stretch of steps.
    doubt = max(2 * float(steps.std()) * np.sqrt(stretches) / len(steps), 1e-13 * mean)
    candidates = (float(f"{mean:.{digits}g}") for digits in range(1, 18))
    return next(dt for dt in candidates if abs(dt - mean) <= doubt)
