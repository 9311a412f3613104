"""Whether the inputs carry the outputs' disturbance, as they do under a controller."""

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.subspace import last_measured, regress
from saddlewalk.estimate.training import WILD
from saddlewalk.identify.policy import POLICY
from saddlewalk.statistics import EXACT, correlation_time, trust_in

LAGS, HORIZON = 8, 200


def has_feedback(samples: Samples) -> bool:
    """Whether the outputs' past innovations predict an input, beyond its own past (Granger 1969).

    That biases a model only if the innovations are of some size. And a controller is sampled much
    faster than its plant moves; a faster loop is the coupling of a shaker or an amplifier.
    """
    u, y = samples.u, last_measured(samples)
    since_start = np.concatenate([np.arange(length) for length in samples.lengths])
    early, rows = (np.flatnonzero(since_start >= lags) for lags in (LAGS, 2 * LAGS))
    if len(rows) < 4 * LAGS * (u.shape[1] + y.shape[1]) or correlation_time(y) < LAGS:
        return False
    innovations = np.zeros_like(y)
    innovations[early] = _left(y[early], _past(y, early, LAGS), u[early], _past(u, early, LAGS))
    sizeable = innovations.std(axis=0) > POLICY.least_disturbance
    own, news = _past(u, rows, 2 * LAGS), _past(innovations[:, sizeable], rows, LAGS // 2)
    for target in u[rows].T[:, :, None] if sizeable.any() else ():
        # The steps of a set point would drown the controller's small moves.
        trust = trust_in(_left(target, own))
        calm = np.ones(len(rows), bool) if trust is None else trust[:, 0] == 1
        without, with_news = (
            np.sum(_left(target[calm], *f) ** 2) + 1e-9
            for f in ([own[calm]], [own[calm], news[calm]])
        )
        share = max(float(1 - with_news / without), 0.0)
        sigmas = np.sqrt(2 * calm.sum() * share) - np.sqrt(2 * news.shape[1] - 1)  # of chi squared
        if sigmas > POLICY.sigmas and share > POLICY.feedback_share:
            return True
    return False


def loop_gain(samples: Samples) -> float:
    """A rough one. Read as the plant's, a controller C looks like a direct gain of 1 / C or less.

    So this is the plant's step response, over the largest effect within the same sample.
    """
    u, y = samples.u, last_measured(samples)
    rows = np.flatnonzero(np.concatenate([np.arange(n) for n in samples.lengths]) >= LAGS)
    past = np.column_stack([_past(y, rows, LAGS), _past(u, rows, LAGS), np.ones(len(rows))])
    direct = np.abs(regress(np.hstack([u[rows], past]), y[rows])[: u.shape[1]])  # (inputs, outputs)
    i, j = np.unravel_index(direct.argmax(), direct.shape)
    arx, response = regress(past, y[rows])[:-1], np.zeros((LAGS + HORIZON, y.shape[1]))
    step = np.outer(np.arange(len(response)) >= LAGS - 1, np.arange(u.shape[1]) == i)
    for now in np.arange(LAGS, len(response))[:, None]:
        known = np.c_[_past(response, now, LAGS), _past(step, now, LAGS)]
        response[now] = np.clip(known @ arx, -WILD, WILD)
    return float(abs(response[-1, j]) / (direct[i, j] + EXACT))


def _past(signal: Array, at: Indices, lags: int) -> Array:
    return signal[at[:, None] - np.arange(1, lags + 1)].reshape(len(at), lags * signal.shape[1])


def _left(targets: Array, *features: Array) -> Array:
    """What a linear regression leaves."""
    known = np.column_stack([*features, np.ones(len(targets))])
    return targets - known @ regress(known, targets)
