"""Linear models without a search: canonical variate analysis (Larimore 1990).

The state is the part of the past that best predicts the future outputs, once the future inputs
are allowed for. With the states known, the matrices follow by least squares.
"""

from dataclasses import dataclass
from itertools import pairwise

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples

MOST_WINDOWS = 6000


@dataclass(frozen=True)
class Subspace:
    """Canonical states, most informative first, at some times and one step later."""

    states: Array  # (windows, most states)
    next_states: Array
    u: Array
    y: Array

    def network(self, states: int, feedthrough: bool = True) -> Network:
        """The linear model on the first `states` of them."""
        shape = Shape(states, self.u.shape[1], self.y.shape[1], 0)
        f = np.column_stack([self.states[:, :states], self.u, np.ones(len(self.u))])
        for_y = f.copy()
        for_y[:, shape.u] *= feedthrough
        rows = [regress(f, self.next_states[:, :states]), regress(for_y, self.y)]
        return Network(shape, np.hstack(rows).T.copy())

    def predictor(self, states: int, feedthrough: bool) -> Network:
        """The same in innovation form, where the states read y as further inputs."""
        plant = self.network(states, feedthrough)
        f = np.column_stack([self.states[:, :states], self.u, self.y, np.ones(len(self.u))])
        for_y = np.insert(plant.weights[plant.shape.y], [plant.shape.one] * self.y.shape[1], 0.0, 1)
        weights = np.vstack([regress(f, self.next_states[:, :states]).T, for_y])
        return Network(plant.shape._replace(inputs=f.shape[1] - states - 1), weights)


def arx_subspace(samples: Samples, lags: int) -> Subspace | None:
    """Predictor-based subspace identification (Chiuso 2007), which feedback does not bias.

    An ARX model says how the past enters each coming output. The state is what those share.
    """
    now, signals = _centres(samples, lags, 1), np.hstack([samples.u, bridged(samples)])
    width, inputs = signals.shape[1], samples.u.shape[1]
    if len(now) < 3 * lags * width:
        return arx_subspace(samples, lags // 2) if lags > 1 else None
    past, later = (
        signals[t[:, None] - np.arange(1, lags + 1)].reshape(len(t), -1) for t in (now, now + 1)
    )
    arx = regress(np.column_stack([past, np.ones(len(now))]), signals[now, inputs:])[:-1]
    coming = np.hstack([np.pad(arx[k * width :], ((0, k * width), (0, 0))) for k in range(lags)])
    to_state = coming @ np.linalg.eigh(np.atleast_2d(np.cov((past @ coming).T)))[1][:, ::-1]
    return Subspace(past @ to_state, later @ to_state, samples.u[now], signals[now, inputs:])


def subspace(samples: Samples, horizon: int, stride: int = 1) -> Subspace | None:
    """From `horizon` past and future values, `stride` apart. None if the records are too short."""
    span, inputs = horizon * stride, samples.u.shape[1]
    now = _centres(samples, span, span)
    if len(now) < 2 * horizon * (inputs + samples.y.shape[1]):
        return None

    signals = np.hstack([samples.u, bridged(samples)])
    # Each value is the mean of its stride, so that nothing between two of them is lost.
    sums = np.vstack([np.zeros(signals.shape[1]), np.cumsum(signals, axis=0)])

    def window(first: Indices) -> Array:
        return np.diff(sums[first[:, None] + stride * np.arange(horizon + 1)], axis=1) / stride

    past, later = (window(now - span + shift).reshape(len(now), -1) for shift in (0, 1))
    future = window(now)
    known = np.column_stack([future[:, :, :inputs].reshape(len(now), -1), np.ones(len(now))])
    future_y = future[:, :, inputs:].reshape(len(now), -1)
    both = np.hstack([past, future_y])
    both -= known @ regress(known, both)
    gram, p = both.T @ both / len(now), past.shape[1]
    white_past, white_future = _whitener(gram[:p, :p]), _whitener(gram[p:, p:])
    directions = np.linalg.svd(white_past @ gram[:p, p:] @ white_future, full_matrices=False)[0]
    to_state = white_past @ directions
    return Subspace(past @ to_state, later @ to_state, samples.u[now], signals[now, inputs:])


def _centres(samples: Samples, before: int, after: int) -> Indices:
    """Times with so many samples of one record around them, and no long gap in y among those."""
    broken = np.zeros(len(samples.y), dtype=bool)
    for missing in samples.missing.T:
        known = np.r_[-1, np.flatnonzero(~missing), len(missing)]
        gaps = np.diff(known)
        broken |= missing & np.repeat(gaps > 3 * np.median(gaps) + 2, gaps)[: len(missing)]
    counts = np.r_[0, np.cumsum(broken)]
    edges = np.cumsum([0, *samples.lengths])
    now = np.concatenate([np.arange(a + before, b - after) for a, b in pairwise(edges)])
    now = now[counts[now + after + 1] == counts[now - before]]
    return now[np.linspace(0, len(now) - 1, min(len(now), MOST_WINDOWS)).astype(int)]


def bridged(samples: Samples) -> Array:
    """y with straight lines over what was not measured. Only the start of a fit rests on them."""
    y, time = samples.y.copy(), np.arange(len(samples.y))
    for column, missing in zip(y.T, samples.missing.T, strict=True):
        known = ~missing
        column[missing] = np.interp(time[missing], time[known], column[known]) if known.any() else 0
    return y


def last_measured(samples: Samples) -> Array:
    """y held over what was not measured. Unlike a straight line, that reveals no future value."""
    time = np.arange(len(samples.y))[:, None]
    last = np.maximum.accumulate(np.where(samples.missing, 0, time), axis=0)
    return np.nan_to_num(np.take_along_axis(samples.y, last, axis=0), copy=False)


def regress(features: Array, targets: Array) -> Array:
    gram = features.T @ features
    ridge = 1e-12 * gram.diagonal() + 1e-12
    return np.linalg.solve(gram + np.diag(ridge), features.T @ targets)


def _whitener(covariance: Array) -> Array:
    """The inverse square root, softened where the signals have no power."""
    values, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(np.abs(values) + 1e-10 * values[-1] + 1e-30) @ vectors.T


def damped(network: Network, radius: float) -> Network:
    """The same linear part with every pole outside `radius` moved onto it."""
    s, weights = network.shape, network.weights.copy()
    poles, modes = np.linalg.eig(weights[s.x, s.x])
    if np.any(np.abs(poles) > radius):
        poles = poles * radius / np.maximum(np.abs(poles), radius)
        weights[s.x, s.x] = (modes * poles @ np.linalg.pinv(modes)).real
    return Network(s, weights)
