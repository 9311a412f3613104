"""Passes that need the Jacobian of each step by its state, in compiled code."""

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jit import inner, kernel, part
from saddlewalk.dynamics.kalman import StateEstimate, update
from saddlewalk.dynamics.network.kernel.step import Packed, row_slopes, step_forward, step_jacobian

Scratch = tuple[Array, Array, Array, Array]


@part
def scratch_for(net: Packed) -> Scratch:
    """[x_next; y], its transposed Jacobian by x, the rows' slopes and one row of a tape."""
    width = net.by_column.shape[1]
    tape = np.empty((1, net.by_row.shape[1]))
    return np.zeros(width), np.empty((net.states, width)), np.ones(width), tape


@inner
def linearize(net: Packed, x: Array, u: Array, t: int, scratch: Scratch) -> None:
    values, by_state, slopes, tape = scratch
    for i in range(net.states):
        values[i] = x[i]
    step_forward(net, values, u, t, tape, 0)
    row_slopes(net, tape, 0, slopes)
    step_jacobian(net, slopes, by_state)


@kernel
def run_filter(
    net: Packed, estimate: StateEstimate, u: Array, y: Array, advance: bool
) -> tuple[Array, Array]:
    """`System.filter`, with its loop compiled."""
    scratch = scratch_for(net)
    means, y_hat = np.empty((len(u), len(estimate.mean))), np.empty(y.shape)
    for t in range(len(u)):
        for i in range(len(estimate.mean)):
            means[t, i] = estimate.mean[i]
        for phase in range(1 + advance):
            linearize(net, estimate.mean, u, t, scratch)
            update(estimate, scratch[0], scratch[1], y[t], phase == 0)
        for i in range(net.outputs):
            y_hat[t, i] = scratch[0][net.states + i]
    return means, y_hat


@kernel
def start_sensitivity(net: Packed, x0: Array, u: Array, y: Array, by_start: Array) -> None:
    """Fill in a free run's y and dy/dx0, by carrying dx/dx0 forward."""
    n, scratch = net.states, scratch_for(net)
    values, by_state = scratch[0], scratch[1]
    carried, moved = np.zeros((n, n)), np.empty(net.first_unit_row)
    for i in range(n):
        values[i], carried[i, i] = x0[i], 1.0
    for t in range(len(u)):
        linearize(net, values, u, t, scratch)
        for j in range(n):
            for row in range(len(moved)):
                moved[row] = 0.0
                for i in range(n):
                    moved[row] += by_state[i, row] * carried[j, i]
            for i in range(n):
                carried[j, i] = moved[i]
            for i in range(net.outputs):
                by_start[t, i, j] = moved[n + i]
        for i in range(net.outputs):
            y[t, i] = values[n + i]
