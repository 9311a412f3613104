"""Dead time: how long each input takes to show in the outputs."""

from collections.abc import Callable
from dataclasses import replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.likelihood import without_wild
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.subspace import bridged
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.windows import Windows
from saddlewalk.statistics import correlation_time

OWN_LAGS = 4  # of the outputs, which take out the slow response
WIDTH = 5  # lags of an input that are looked at together
SIGNIFICANT = POLICY.sigmas**2  # as a likelihood-ratio statistic


def detected_delays(
    windows: Windows, plain: ModelStructure, feedback: bool, stopped: Callable[[], bool]
) -> tuple[int, ...]:
    """A state takes one sample to pass an input on; the rest of the wait is dead time.

    Under feedback, what seems an effect within the same sample is the controller's.
    """
    samples = windows.samples(replace(plain, delays=(int(feedback),) * len(plain.delays)))
    effects = first_effects(replace(samples, y=without_wild(samples.y)), stopped)
    return tuple(max((lag or 0) + feedback - 1, 0) for lag in effects)


def first_effects(samples: Samples, stopped: Callable[[], bool]) -> list[int | None]:
    """Per input, the lag of its first significant effect; None if it has none.

    Each output is regressed on its own past and on a few lags of each input. Those lags slide to
    where they explain the most, and the leading ones that explain nothing are then dropped.
    """
    inputs = samples.u.shape[1]
    longest = min(max(samples.lengths) // 4, POLICY.longest_delay)
    since_start = np.concatenate([np.arange(length) for length in samples.lengths])
    rows = np.flatnonzero((since_start >= longest + WIDTH) & ~samples.missing.all(axis=1))
    if len(rows) < 4 * (WIDTH * inputs + OWN_LAGS * samples.y.shape[1]) or longest < WIDTH:
        return [0] * inputs  # too few rows to tell
    y, rows = (
        bridged(samples),
        np.sort(np.random.default_rng(0).permutation(rows)[: POLICY.study // 2]),
    )
    own = [y[rows - lag] for lag in range(1, OWN_LAGS + 1)] + [np.ones((len(rows), 1))]
    firsts: list[int | None] = [None] * inputs
    for i in [*range(inputs)] * min(inputs, 2):
        if stopped():
            return [0] * inputs
        others = [
            samples.u[rows[:, None] - (first or 0) - np.arange(WIDTH), j]
            for j, first in enumerate(firsts)
            if j != i
        ]
        lagged = samples.u[rows[:, None] - np.arange(longest + WIDTH), i]
        firsts[i] = _first_effect(np.hstack(own + others), lagged, y[rows])
    return firsts


def _inflation(features: Array, y: Array) -> float:
    """How much more chance explains where errors last, or are largest where an input moves.

    The second is the largest eigenvalue of the sandwich covariance (White 1980) over the plain one.
    """
    basis = np.linalg.qr(features)[0]
    left = y - basis @ (basis.T @ y)
    sizes = np.mean(left**2 / (np.mean(left**2, axis=0) + 1e-30), axis=1)
    uneven = np.linalg.eigvalsh(basis.T * sizes @ basis)[-1]
    return max(float(uneven), 1.0) * correlation_time(left)


def _first_effect(known: Array, lagged: Array, y: Array) -> int | None:
    both = np.hstack([lagged, y])
    both -= known @ np.linalg.lstsq(known, both, rcond=1e-10)[0]
    gram, lags = both.T @ both, lagged.shape[1]

    def misfit(first: int, last: int) -> float:
        """-2 log likelihood with the lags from first up to last."""
        part, cross = gram[first:last, first:last], gram[first:last, lags:]
        weights = np.linalg.solve(part + 1e-9 * len(y) * np.eye(len(part)), cross)
        left = gram[lags:, lags:].diagonal() - np.sum(cross * weights, axis=0)
        return len(y) * float(np.log(np.maximum(left, 0) + 1e-8 * len(y)).sum())

    misfits = [misfit(first, first + WIDTH) for first in range(lags - WIDTH + 1)]
    last = int(np.argmin(misfits)) + WIDTH
    inflation = _inflation(both[:, last - WIDTH : last], both[:, lags:])
    if misfit(0, 0) - min(misfits) < 2 * SIGNIFICANT * inflation * y.shape[1]:
        return None
    # An effect that builds up slowly begins before the lags that explain the most.
    first = last - 1
    while (
        first
        and min(
            misfit(earlier, last) + 3 * y.shape[1] * (first - earlier)
            for earlier in range(max(first - 2 * WIDTH, 0), first)
        )
        < misfit(first, last) - SIGNIFICANT / 2
    ):
        first -= 1
    return first
