"""The disturbance on each output, e = d + w: a slow drift d(k+1) = pole d(k) + noise, and white w.

A scalar Kalman filter turns errors of unit variance into white ones:

    v = e - d        r = scale * v        d_next = pole * (d + gain * v)

Its `scale` and `gain` do not depend on the errors, so the same map whitens a Jacobian's rows.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.jit import kernel, part

SCALE, GAIN = 0, 1
TIME_CONSTANTS = 3.0 ** np.arange(10)  # of the drifts that are tried, in samples
# And their steps, as variances over the white noise's. The likelihood is far more exact about this.
STEP_RATIOS = np.r_[2.0 ** np.arange(-10, 4), 4.0 ** np.arange(2, 7)]


class Disturbance(NamedTuple):
    pole: Array  # (outputs,)
    white: Array  # (outputs,): the share of the variance that is w

    @classmethod
    def none(cls, outputs: int) -> "Disturbance":
        return cls(np.zeros(outputs), np.ones(outputs))


class Whitening(NamedTuple):
    """The filter along some samples. With no rows of `gains`, it only weights each output."""

    weight: Array  # (outputs,)
    pole: Array
    gains: NDArray[np.float32]  # (time, outputs, 2); any values make a valid loss, so few digits do


@kernel
def kalman_gains(
    disturbance: Disturbance, trust: NDArray[np.float32], edges: Indices
) -> NDArray[np.float32]:
    """The filter starts anew at each edge. `trust` divides a sample's variance; 0 is missing."""
    gains = np.empty((len(trust), trust.shape[1], 2), np.float32)
    for i in range(trust.shape[1]):
        pole, white = disturbance.pole[i], disturbance.white[i]
        for piece in range(len(edges) - 1):
            variance = 1 - white  # of d, given the past
            for t in range(edges[piece], edges[piece + 1]):
                precision = trust[t, i] / (variance + white)
                gains[t, i, SCALE], gains[t, i, GAIN] = np.sqrt(precision), variance * precision
                left = variance * (1 - variance * precision)
                variance = pole**2 * left + (1 - white) * (1 - pole**2)
    return gains


@part
def stretch(whitening: Whitening, first: int, last: int) -> Whitening:
    return Whitening(whitening.weight, whitening.pole, whitening.gains[first:last])


@part
def whiten(errors: Array, whitening: Whitening) -> None:
    """Errors, (time, outputs), become residuals in place. NaN stays."""
    weight, pole, gains = whitening
    for i in range(errors.shape[1]):
        drift = 0.0
        for t in range(len(errors)):
            if len(gains):
                innovation = errors[t, i] - drift
                errors[t, i] = gains[t, i, SCALE] * innovation
                drift = pole[i] * (
                    drift + (0.0 if np.isnan(innovation) else gains[t, i, GAIN] * innovation)
                )
            errors[t, i] *= weight[i]


@part
def error_gradient(residuals: Array, whitening: Whitening) -> Array:
    """The derivative of |r|^2 / 2 by the errors: `whiten` transposed."""
    (weight, pole, gains), by_error = whitening, np.empty(residuals.shape)
    for i in range(residuals.shape[1]):
        by_drift = 0.0
        for t in range(len(residuals) - 1, -1, -1):
            by_error[t, i] = 0.0 if np.isnan(residuals[t, i]) else weight[i] * residuals[t, i]
            if len(gains):
                by_drift *= pole[i]
                by_error[t, i] = gains[t, i, SCALE] * by_error[t, i] + gains[t, i, GAIN] * by_drift
                by_drift -= by_error[t, i]
    return by_error


@kernel
def drifts(errors: Array, whitening: Whitening, edges: Indices) -> Array:
    """d at each sample, from the errors before it: (time, outputs, columns) of both."""
    found = np.zeros(errors.shape)
    for piece in range(len(edges) - 1 if len(whitening.gains) else 0):
        for t in range(edges[piece], edges[piece + 1] - 1):
            for i in range(errors.shape[1]):
                gain = whitening.gains[t, i, GAIN]
                for c in range(errors.shape[2]):
                    news = gain * (errors[t, i, c] - found[t, i, c]) if gain else 0.0
                    found[t + 1, i, c] = whitening.pole[i] * (found[t, i, c] + news)
    return found


@kernel
def _deviances(errors: Array, edges: Indices, poles: Array, whites: Array) -> Array:
    """-2 log likelihood of one output's errors, under each of many disturbances."""
    squares, logs, product = np.zeros(len(poles)), np.zeros(len(poles)), np.ones(len(poles))
    drift, variance, count = np.empty(len(poles)), np.empty(len(poles)), 0
    for piece in range(len(edges) - 1):
        for j in range(len(poles)):
            drift[j], variance[j] = 0.0, 1 - whites[j]
        for t in range(edges[piece], edges[piece + 1]):
            known = 0.0 if np.isnan(errors[t]) else 1.0
            error = errors[t] if known else 0.0
            for j in range(len(poles)):
                total, innovation, pole = variance[j] + whites[j], error - drift[j], poles[j]
                precision = known / total
                squares[j] += precision * innovation**2
                product[j] *= known * total + (1 - known)
                drift[j] = pole * (drift[j] + variance[j] * precision * innovation)
                left = variance[j] * (1 - variance[j] * precision)
                variance[j] = pole**2 * left + (1 - whites[j]) * (1 - pole**2)
            count += int(known)
            if t % 32 == 0 or t == edges[piece + 1] - 1:  # One logarithm serves many samples.
                for j in range(len(poles)):
                    logs[j], product[j] = logs[j] + np.log(product[j]), 1.0
    for j in range(len(poles)):
        charge = 2 * np.log(count + 1) * (whites[j] < 1)  # for its two numbers, as in the BIC
        logs[j] = count * np.log(squares[j] + 1e-300) + logs[j] + charge
    return logs


def likeliest(errors: Array, edges: Indices, least_white: float, slack: float = 0) -> Disturbance:
    """The disturbance under which errors, (time, outputs), are likeliest. None is one choice.

    With `slack`, the slowest whose -2 log likelihood is within so much of that one's.
    """
    poles, ratios = np.meshgrid(
        np.exp(-1 / TIME_CONSTANTS[3 * edges[-1] > TIME_CONSTANTS]), STEP_RATIOS
    )
    whites = 1 / (1 + ratios / (1 - poles**2))
    poles, whites = (
        np.append(0.0, poles[whites >= least_white]),
        np.append(1.0, whites[whites >= least_white]),
    )
    if len(poles) == 1:
        return Disturbance.none(errors.shape[1])
    best = []
    for column in errors.T:
        deviances = _deviances(column.copy(), edges, poles, whites)
        near = np.flatnonzero(deviances <= deviances.min() + slack * (deviances.argmin() > 0))
        best.append(int(min(near, key=lambda i: (-poles[i], deviances[i]), default=0)))
    return Disturbance(poles[best], whites[best])
