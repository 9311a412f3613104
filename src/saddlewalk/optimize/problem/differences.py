"""Derivatives by finite differences that never step outside the bounds."""

from collections.abc import Callable
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.region import Region

EPSILON = float(np.finfo(float).eps)


def jacobian_by_differences(
    function: Callable[[Array], Any],
    x: Array,
    value: Any,
    steps: Array,
    box: Region,
    times: int = 1,
) -> Array:
    """One call a variable: forwards, or backwards at a bound or where the function is undefined."""
    columns = []
    for i, step in enumerate(steps.tolist()):
        column = value * np.nan
        for offset in (step, -step):
            if box.lower[i] <= x[i] + 2 * offset <= box.upper[i]:
                moved = x.copy()
                moved[i] += times * offset
                column = (function(moved) - value) / (moved[i] - x[i])
                if np.isfinite(column).all():
                    break
        columns.append(column)
    return np.array(columns).T


def hessian_from_gradients(
    gradient: Callable[[Array], Array], x: Array, steps: Array, box: Region
) -> Array:
    change = jacobian_by_differences(gradient, x, gradient(x), steps, box)
    return 0.5 * (change + change.T)


def axis_fits(
    function: Callable[[Array], float], x: Array, value: float, steps: Array, box: Region
) -> tuple[Array, Array]:
    """Two offsets along each axis and the function's rises there, both (2, variables).

    They lie on either side of x where the bounds allow. A step grows while the bend that it
    sees is lost in rounding.
    """
    offsets, rises = np.zeros((2, len(x))), np.zeros((2, len(x)))
    for i, step in enumerate(steps.tolist()):
        while True:
            ends = [x[i] + step, x[i] - step]
            if ends[0] > box.upper[i]:
                ends[0] = x[i] - 2 * step
            elif ends[1] < box.lower[i]:
                ends[1] = x[i] + 2 * step
            for side, end in enumerate(ends):
                moved = x.copy()
                moved[i] = end
                offsets[side, i], rises[side, i] = end - x[i], function(moved) - value
            bend = step * (rises[0, i] / offsets[0, i] - rises[1, i] / offsets[1, i])
            if step > 2e-4 or not abs(bend) < 1e5 * EPSILON * abs(value):
                break
            step *= 10
    return offsets, rises


def slopes(offsets: Array, rises: Array) -> Array:
    """The gradient, to second order, from the parabolas along the axes."""
    (a, b), (chord_a, chord_b) = offsets, rises / offsets
    return (a * chord_b - b * chord_a) / (a - b)


def extrapolated_slopes(wide: tuple[Array, Array], narrow: tuple[Array, Array]) -> Array:
    """The gradient from two axis fits. Each errs in proportion to the product of its offsets."""
    p, q = wide[0].prod(axis=0), narrow[0].prod(axis=0)
    return (p * slopes(*narrow) - q * slopes(*wide)) / (p - q)


def hessian_from_values(
    function: Callable[[Array], float], x: Array, value: float, offsets: Array, rises: Array
) -> Array:
    """The Hessian, given the axis fits. Two corners a pair cancel the third-order error."""
    chords = rises / offsets
    hessian = np.diag(2 * (chords[0] - chords[1]) / (offsets[0] - offsets[1]))
    ends, rise, offset = (x + offsets).tolist(), rises.tolist(), offsets.tolist()
    for i in range(len(x)):
        for j in range(i):
            mixed = []
            for side in (0, 1):
                corner = x.copy()
                corner[i], corner[j] = ends[side][i], ends[side][j]
                twist = function(corner) - value - rise[side][i] - rise[side][j]
                mixed.append(twist / (offset[side][i] * offset[side][j]))
            hessian[i, j] = hessian[j, i] = 0.5 * (mixed[0] + mixed[1])
    return hessian
