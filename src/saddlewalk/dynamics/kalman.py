"""The extended Kalman filter's two updates, in compiled code. The exported C follows them.

The state is x, or [x; d] with a drift d that is added to the outputs: d_next = pole d + noise.
The filter keeps a square root S of the covariance, P = S S^T, which no rounding makes indefinite.
Both updates take `values` = [x_next; y] at the mean, and `by_state`, their Jacobian transposed.
"""

from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jit import inner, kernel


class StateEstimate(NamedTuple):
    """What the filter knows. `mean` and `root` change in place."""

    mean: Array  # (size,)
    root: Array  # (size, size): S
    process_root: Array  # of the covariance that each step adds
    noise: Array  # (outputs,): the variance of a measurement
    pole: Array  # (outputs,): of the drift
    scratch: Array  # (size + 2, 2 size), so that no update allocates

    @classmethod
    def of(
        cls, mean: Array, covariance: Array, process: Array, noise: Array, pole: Array
    ) -> "StateEstimate":
        scratch = np.empty((len(mean) + 2, 2 * len(mean)))
        return cls(mean.copy(), square_root(covariance), square_root(process), noise, pole, scratch)


def square_root(covariance: Array) -> Array:
    """S with S S^T = covariance, which may be singular and whose variances differ widely."""
    deviation = np.sqrt(np.diag(covariance))
    divisor = np.where(deviation > 0, deviation, 1.0)
    values, vectors = np.linalg.eigh(covariance / np.outer(divisor, divisor))
    return np.ascontiguousarray(deviation[:, None] * vectors * np.sqrt(np.maximum(values, 0)))


@inner
def dot(a: Array, i: int, b: Array, j: int, count: int) -> float:
    """Of the first entries of row i of a and row j of b."""
    total = 0.0
    for k in range(count):
        total += a[i, k] * b[j, k]
    return total


@inner
def times_root(by_state: Array, row: int, root: Array, out: Array, into: int) -> None:
    """out[into] = [one row of the Jacobian, 0] S."""
    for k in range(len(root)):
        out[into, k] = 0.0
    for i in range(len(by_state)):
        for k in range(len(root)):
            out[into, k] += by_state[i, row] * root[i, k]


@inner
def measurement_update(estimate: StateEstimate, values: Array, by_state: Array, y: Array) -> None:
    """Potter's update: one output after another, all about the same linearisation."""
    mean, root, _, noise, _, scratch = estimate
    n, size = len(by_state), len(mean)
    seen, moved = size, size + 1  # the rows of `scratch` for c S, and for what y has added to x
    for i in range(size):
        scratch[moved, i] = 0.0
    for output in range(len(y)):
        if np.isnan(y[output]):
            continue
        row = n + output
        times_root(by_state, row, root, scratch, seen)
        innovation = y[output] - values[row]
        for i in range(n):
            innovation -= by_state[i, row] * scratch[moved, i]
        if size > n:
            innovation -= mean[row]
            for k in range(size):
                scratch[seen, k] += root[row, k]
        variance = noise[output] + dot(scratch, seen, scratch, seen, size)
        shrink = 1 / (1 + np.sqrt(noise[output] / variance))
        for i in range(size):
            gain = dot(root, i, scratch, seen, size) / variance
            mean[i] += gain * innovation
            scratch[moved, i] += gain * innovation
            for k in range(size):
                root[i, k] -= shrink * gain * scratch[seen, k]


@inner
def time_update(estimate: StateEstimate, values: Array, by_state: Array) -> None:
    """P becomes F P F^T + Q = W W^T, with W = [F S, root of Q].

    Gram-Schmidt makes the rows of W orthogonal, and its factors are the new S.
    """
    mean, root, process_root, _, pole, w = estimate
    n, size = len(by_state), len(mean)
    for i in range(size):
        kept = 1.0 if i < n else pole[i - n]
        mean[i] = values[i] if i < n else kept * mean[i]
        for k in range(size):
            w[i, k], w[i, size + k] = kept * root[i, k], process_root[i, k]
        if i < n:
            times_root(by_state, i, root, w, i)
    for i in range(size):
        square = dot(w, i, w, i, 2 * size)
        root[i, i] = np.sqrt(square)
        for j in range(i + 1, size):
            share = dot(w, j, w, i, 2 * size) / square if square > 0 else 0.0
            root[j, i], root[i, j] = share * root[i, i], 0.0
            for k in range(2 * size):
                w[j, k] -= share * w[i, k]


@inner
def update(
    estimate: StateEstimate, values: Array, by_state: Array, y: Array, correcting: bool
) -> None:
    if correcting:
        measurement_update(estimate, values, by_state, y)
    else:
        time_update(estimate, values, by_state)


@kernel
def filter_sample(
    estimate: StateEstimate, values: Array, by_state: Array, y: Array, correcting: bool
) -> None:
    """Either update, for a system whose loop over time is in Python."""
    update(estimate, values, by_state, y, correcting)
