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
        rows = [_regress(f, self.next_states[:, :states]), _regress(for_y, self.y)]
        return Network(shape, np.hstack(rows).T.copy())


def subspace(samples: Samples, horizon: int, stride: int = 1) -> Subspace | None:
    """From `horizon` past and future values, `stride` apart. None if the records are too short."""
    span, inputs = horizon * stride, samples.u.shape[1]
    now = _centres(samples, span)
    if len(now) < 2 * horizon * (inputs + samples.y.shape[1]):
        return None
    now = now[np.linspace(0, len(now) - 1, min(len(now), MOST_WINDOWS)).astype(int)]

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
    both -= known @ _regress(known, both)
    gram, p = both.T @ both / len(now), past.shape[1]
    white_past, white_future = _whitener(gram[:p, :p]), _whitener(gram[p:, p:])
    directions = np.linalg.svd(white_past @ gram[:p, p:] @ white_future, full_matrices=False)[0]
    to_state = white_past @ directions
    return Subspace(past @ to_state, later @ to_state, samples.u[now], signals[now, inputs:])


def _centres(samples: Samples, span: int) -> Indices:
    """The times with `span` samples of one record on each side, and no long gap in y among them."""
    broken = np.zeros(len(samples.y), dtype=bool)
    for missing in samples.missing.T:
        known = np.r_[-1, np.flatnonzero(~missing), len(missing)]
        gaps = np.diff(known)
        broken |= missing & np.repeat(gaps > 3 * np.median(gaps) + 2, gaps)[: len(missing)]
    counts = np.r_[0, np.cumsum(broken)]
    edges = np.cumsum([0, *samples.lengths])
    now = np.concatenate([np.arange(a + span, b - span) for a, b in pairwise(edges)])
    return now[counts[now + span + 1] == counts[now - span]]


def bridged(samples: Samples) -> Array:
    """y with straight lines over what was not measured. Only the start of a fit rests on them."""
    y, time = samples.y.copy(), np.arange(len(samples.y))
    for column, missing in zip(y.T, samples.missing.T, strict=True):
        known = ~missing
        column[missing] = np.interp(time[missing], time[known], column[known]) if known.any() else 0
    return y


def _regress(features: Array, targets: Array) -> Array:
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
