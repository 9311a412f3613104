"""The extended Kalman filter of one network, in compiled code.

Its state is [x; b], where the bias b is added to the outputs and follows a random walk. With no
variance on b it is the plain filter.
"""

from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jit import kernel, part
from saddlewalk.dynamics.passes import play
from saddlewalk.dynamics.simd import LANES
from saddlewalk.dynamics.step import Packed, row_slopes, step_forward, step_jacobian


class Belief(NamedTuple):
    """What the filter knows. `mean` and `covariance` change in place."""

    mean: Array  # (states + outputs,)
    covariance: Array
    process: Array  # the covariance that each step adds
    noise: Array  # (outputs,): the variance of a measurement


@part
def linearise(net: Packed, mean: Array, u: Array, t: int) -> tuple[Array, Array]:
    """[x_next; y + b] at the mean, and its Jacobian by [x; b]."""
    n, size = net.states, len(mean)
    given, slopes = np.zeros(net.by_column.shape[1]), np.ones(net.by_column.shape[1])
    tape, by_state = np.empty((1, net.by_row.shape[1])), np.empty((n, size + LANES))
    for i in range(n):
        given[i] = mean[i]
    step_forward(net, given, u, t, tape, 0)
    row_slopes(net, tape, 0, slopes)
    step_jacobian(net, slopes, by_state)
    jacobian = np.zeros((size, size))
    for i in range(size):
        for j in range(n):
            jacobian[i, j] = by_state[j, i]
        if i >= n:
            given[i] += mean[i]
            jacobian[i, i] = 1.0
    return given, jacobian


@part
def correct(net: Packed, belief: Belief, u: Array, y: Array, t: int) -> None:
    """Take in y[t], one output after another, all about the same linearisation."""
    mean, p, n = belief.mean, belief.covariance, net.states
    given, jacobian = linearise(net, mean, u, t)
    before, size = mean.copy(), len(mean)
    for output in range(net.outputs):
        if np.isnan(y[t, output]):
            continue
        c, pc = jacobian[n + output], np.zeros(size)
        surprise, variance = y[t, output] - given[n + output], belief.noise[output]
        for i in range(size):
            for j in range(size):
                pc[i] += p[i, j] * c[j]
            surprise -= c[i] * (mean[i] - before[i])
            variance += c[i] * pc[i]
        for i in range(size):
            mean[i] += pc[i] * surprise / variance
            for j in range(size):
                p[i, j] -= pc[i] * pc[j] / variance


@part
def advance(net: Packed, belief: Belief, u: Array, t: int, y_hat: Array) -> None:
    """One step on u[t]: P becomes F P F^T + Q. The step's output goes to y_hat[t]."""
    mean, p, n, size = belief.mean, belief.covariance, net.states, len(belief.mean)
    given, f = linearise(net, mean, u, t)
    for i in range(n):
        mean[i] = given[i]
    for i in range(n, size):
        y_hat[t, i - n] = given[i]
        for j in range(n):
            f[i, j] = 0.0  # These rows now carry the bias on.
    fp = np.zeros((size, size))
    for i in range(size):
        for k in range(size):
            for j in range(size):
                fp[i, j] += f[i, k] * p[k, j]
    for i in range(size):
        for j in range(i + 1):
            total = belief.process[i, j]
            for k in range(size):
                total += fp[i, k] * f[j, k]
            p[i, j] = p[j, i] = total


@kernel
def track(
    net: Packed, belief: Belief, u: Array, y: Array, horizon: int, y_hat: Array, move: bool
) -> None:
    """For each row, take in y, then step on u if `move`.

    y_hat[t] is the prediction from y up to t - horizon. A horizon of 0 gives the filtered output.
    """
    n, tape = net.states, np.empty((1, net.by_row.shape[1]))
    ahead, filtered = np.empty((max(horizon, 1), net.outputs)), np.empty(y.shape)
    for t in range(len(u)):
        if horizon and (t == 0 or t + horizon <= len(u)):
            count = min(horizon, len(u))
            play(net, belief.mean[:n].copy(), u[t : t + count], tape, ahead)
            for k in range(0 if t == 0 else count - 1, count):
                for i in range(net.outputs):
                    y_hat[t + k, i] = ahead[k, i] + belief.mean[n + i]
        correct(net, belief, u, y, t)
        if move:
            advance(net, belief, u, t, filtered if horizon else y_hat)
