"""How well the data pin down a user's parameters."""

from dataclasses import dataclass

import numpy as np
from scipy.linalg import null_space
from scipy.sparse.csgraph import connected_components

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.loss import JaxLoss
from saddlewalk.estimate.objective import Objective
from saddlewalk.statistics import correlation_time, cross_covariance

WINDOW = 8  # the longest lag at which the noise counts as correlated, in correlation times
BLIND = 1e-7  # a direction's effect on the outputs, relative to its parts', that counts as none
VAGUE = 1.0  # a scaled standard error that spans the bounds, or the parameter's own size
INVOLVED = 1e-4  # the squared share of an unknown direction that draws a parameter into it


@dataclass(frozen=True)
class Precision:
    """Per scaled variable."""

    errors: Array  # inf if it cannot be told from others
    pinned: Mask  # held on a bound
    groups: list[Indices]  # of those that can change together at no cost


def precision(objective: Objective[JaxLoss], x: Array) -> Precision:
    """The sandwich H^-1 cov(J^T r) H^-1 with H = J^T J, with the active constraints held."""
    loss = objective.loss
    p, decay = loss.parameters, loss.dynamics.decay
    raw, jacobian, r = _marginal_jacobian(loss, x)
    active = objective.feasible_region(x).active_set(x, objective.expand(x, exact=False).gradient)
    # Columns of one length make the rank independent of how the variables are scaled.
    length = np.sqrt(raw**2 + decay)
    length[length == 0] = 1.0
    normals = active.normals()[:p] / length[:, None]
    free = null_space((normals / np.linalg.norm(normals, axis=0)).T) if normals.size else np.eye(p)
    stacked = np.vstack([jacobian.reshape(-1, p), np.sqrt(decay) * np.eye(p)]) / length
    _, sizes, turns = np.linalg.svd(stacked @ free, full_matrices=False)
    directions = free @ turns.T  # (p, count), in the units of `length`
    moves = directions / length[:, None]
    # A unit of noise along a direction moves the estimate by its column of `moves` / size^2.
    noise = _score_covariance(jacobian @ moves, r, loss.samples.counts)
    inverse = np.where(sizes > BLIND, np.maximum(sizes, BLIND) ** -2.0, 0.0)
    covariance = inverse[:, None] * noise * inverse
    errors = np.sqrt(np.maximum(np.sum(moves @ covariance * moves, axis=1), 0.0))
    spans = np.sqrt(np.abs(covariance.diagonal())) * np.abs(moves)
    blind = directions[:, sizes <= BLIND]
    tied = np.abs(blind @ blind.T) > INVOLVED
    errors[tied.diagonal()] = np.inf
    tied |= (spans > VAGUE) @ (spans > VAGUE).T
    labels = connected_components(tied, directed=False)[1]
    groups = [np.flatnonzero(labels == label) for label in np.unique(labels[tied.diagonal()])]
    return Precision(errors, active.at_bound[:p], groups)


def _marginal_jacobian(loss: JaxLoss, x: Array) -> tuple[Array, Array, Array]:
    """The length of each parameter's column of J; J less what the start states can mimic; r.

    J is (samples, outputs, parameters) and r is (samples, outputs), with the records end to end.
    """
    p = loss.parameters
    r, jacobian = passes.jacobian(loss.dynamics, loss.lanes, x)
    parts, squares = [], np.zeros(p)
    for record in loss.by_record(np.moveaxis(np.asarray(jacobian), 0, -1)):
        flat = record.reshape(-1, record.shape[-1])
        own, starts = flat[:, :p], flat[:, p:]
        squares += np.sum(own**2, axis=0)
        starts = starts / np.maximum(np.linalg.norm(starts, axis=0), 1e-300)
        left = own - starts @ np.linalg.lstsq(starts, own, rcond=BLIND)[0]
        parts.append(left.reshape(*record.shape[:2], p))
    return np.sqrt(squares), np.concatenate(parts), np.concatenate(loss.by_record(r))


def _score_covariance(jacobian: Array, r: Array, measured: Indices) -> Array:
    """The covariance of J^T r, for residuals of any colour that are alike at all times.

    It is the sum over frequencies of J's power times the noise's. The fit has taken the noise out
    of just those frequencies where J is strongest, so the spectrum is smoothed across the holes.
    """
    n = len(r)
    lasting = correlation_time(np.where(r == 0, np.nan, r)) * n / measured.min()  # 0 is unknown
    lags = np.minimum(np.arange(n), n - np.arange(n))
    window = np.maximum(1 - lags / min(WINDOW * lasting, n / 4), 0.0)  # Bartlett's
    noise, j = r / np.sqrt(measured), np.fft.fft(jacobian, axis=0)
    covariances = cross_covariance(noise[:, None], noise[:, :, None], n)
    spectrum = np.fft.fft(window[:, None, None] * covariances, axis=0)  # (n, outputs, outputs)
    return np.tensordot(j, spectrum @ j.conj(), ((0, 1), (0, 1))).real / n
