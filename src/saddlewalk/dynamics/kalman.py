"""The extended Kalman filter of one network, in compiled code.

Its state is [x; b], where the bias b is added to the outputs and follows a random walk. With no
variance on b it is the plain filter.
"""

from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jit import inner, kernel
from saddlewalk.dynamics.network.kernel.passes import play
from saddlewalk.dynamics.network.kernel.simd import LANES
from saddlewalk.dynamics.network.kernel.step import Packed, row_slopes, step_forward, step_jacobian


class Belief(NamedTuple):
    """What the filter knows. `mean` and `covariance` change in place."""

    mean: Array  # (states + outputs,)
    covariance: Array
    process: Array  # the covariance that each step adds
    noise: Array  # (outputs,): the variance of a measurement


class Scratch(NamedTuple):
    """Room for one step's work, so that no step allocates."""

    given: Array  # [x_next; y + b] at the mean
    jacobian: Array  # its transpose by [x; b]: (states + outputs, padded)
    slopes: Array
    tape: Array
    gain: Array  # P c
    moved: Array  # what this sample's outputs have added to the mean
    product: Array  # F P


@inner
def linearise(net: Packed, mean: Array, u: Array, t: int, room: Scratch) -> None:
    """Fill in `given` and `jacobian`, whose rows for the bias never change."""
    for i in range(net.states):
        room.given[i] = mean[i]
    step_forward(net, room.given, u, t, room.tape, 0)
    row_slopes(net, room.tape, 0, room.slopes)
    step_jacobian(net, room.slopes, room.jacobian[: net.states])
    for i in range(net.states, len(mean)):
        room.given[i] += mean[i]


@inner
def correct(net: Packed, belief: Belief, y: Array, t: int, room: Scratch) -> None:
    """Take in y[t], one output after another, all about the linearisation in `room`."""
    mean, p, pc, c = belief.mean, belief.covariance, room.gain, room.jacobian
    size = len(mean)
    for i in range(size):
        room.moved[i] = 0.0
    for row in range(net.states, size):
        if np.isnan(y[t, row - net.states]):
            continue
        surprise, variance = (
            y[t, row - net.states] - room.given[row],
            belief.noise[row - net.states],
        )
        for i in range(size):
            total = 0.0
            for j in range(size):
                total += p[i, j] * c[j, row]
            pc[i] = total
            surprise -= c[i, row] * room.moved[i]
            variance += c[i, row] * total
        for i in range(size):
            share = pc[i] / variance
            mean[i] += share * surprise
            room.moved[i] += share * surprise
            for j in range(size):
                p[i, j] -= share * pc[j]


@inner
def advance(net: Packed, belief: Belief, room: Scratch) -> None:
    """One step about the linearisation in `room`: P becomes F P F^T + Q. F carries the bias on."""
    p, f, fp, n = belief.covariance, room.jacobian, room.product, net.states
    for i in range(n):
        belief.mean[i] = room.given[i]
        for j in range(len(p)):
            fp[i, j] = 0.0
        for k in range(n):
            for j in range(len(p)):
                fp[i, j] += f[k, i] * p[k, j]
    for i in range(len(p)):
        for j in range(i + 1):
            total = belief.process[i, j]
            if i < n:
                for k in range(n):
                    total += fp[i, k] * f[k, j]
            else:
                total += fp[j, i] if j < n else p[i, j]
            p[i, j] = p[j, i] = total


@kernel
def track(
    net: Packed, belief: Belief, u: Array, y: Array, horizon: int, y_hat: Array, move: bool
) -> None:
    """For each row, take in y, then step on u if `move`.

    y_hat[t] is the prediction from y up to t - horizon. A horizon of 0 gives the filtered output.
    """
    n, size, width = net.states, len(belief.mean), net.by_column.shape[1]
    tape, ahead = np.empty((1, net.by_row.shape[1])), np.empty((max(horizon, 1), net.outputs))
    room = Scratch(
        np.zeros(width),
        np.eye(size, size + LANES),
        np.ones(width),
        tape,
        np.empty(size),
        np.empty(size),
        np.empty((n, size)),
    )
    for t in range(len(u)):
        if horizon > 1 and (t == 0 or t + horizon <= len(u)):
            count = min(horizon, len(u))
            play(net, belief.mean[:n].copy(), u[t : t + count], tape, ahead)
            for k in range(0 if t == 0 else count - 1, count):
                for i in range(net.outputs):
                    y_hat[t + k, i] = ahead[k, i] + belief.mean[n + i]
        # The step is linearised before the correction and again after it.
        for corrected in range(1 + move):
            linearise(net, belief.mean, u, t, room)
            if horizon == 1 - corrected:
                for i in range(net.outputs):
                    y_hat[t, i] = room.given[n + i]
            if corrected:
                advance(net, belief, room)
            else:
                correct(net, belief, y, t, room)
