"""From a trained network to a member of a model: its state prior, limits and noise."""

from dataclasses import replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.kalman import track
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.kernel.step import pack
from saddlewalk.dynamics.network.network import UNLIMITED
from saddlewalk.dynamics.stability import memory
from saddlewalk.identify.statistics import log_error, mean_square
from saddlewalk.identify.training import Fit
from saddlewalk.model.member import Member, Noise
from saddlewalk.model.start import StatePrior

HEADROOM = 8.0  # a network's state is held within this many times its reach in training
LEAST_NOISE = 1e-14
MOST_SETTLING = 20_000
DRIFTS = 10.0 ** np.arange(-7, 3)  # the process noises that the filter tries, per unit of error
TUNING_SAMPLES = 1500


def member_of(fit: Fit, samples: loss.Samples, stable: bool) -> tuple[Member, float]:
    """The member, and its memory in samples."""
    s, n = fit.network.shape, fit.design.states
    longest = int(np.argmax(samples.lengths))
    tape = fit.tape(samples)
    states, network = tape[:, s.x], fit.network
    prior = StatePrior.of(states)
    prior.covariance[n:, n:] += 1e4 * np.eye(s.states - n)  # An integrator may start anywhere.
    if s.hidden and stable:
        reach = np.abs(states - prior.mean).max(axis=0)
        limit = np.abs(prior.mean) + HEADROOM * np.maximum(
            reach, 1e-3 * reach.max(initial=0) + 1e-9
        )
        limit[n:] = UNLIMITED
        network = replace(network, limit=limit)
    steps = memory(network, samples.split(tape)[longest][:4096])
    rests = stable and not fit.design.integrating
    settling = int(min(4 * steps + 20, max(samples.lengths), MOST_SETTLING)) if rests else 0

    residuals = tape @ network.m2[s.y].T - samples.y
    error = np.nan_to_num(mean_square(residuals), nan=1.0) + LEAST_NOISE
    # Of an error that is white noise plus something slow, differences keep the white part.
    white = np.fmin(mean_square(np.diff(residuals, axis=0)) / 2, error) + LEAST_NOISE
    changes = tape @ network.m2[s.x].T - states
    process = changes.T @ changes / len(changes)
    process *= error.mean() / (np.trace(process) / max(s.states, 1) + 1e-30)
    member = Member(network, prior, Noise(error, white, process), settling)
    u, y = (samples.split(part)[longest][:TUNING_SAMPLES] for part in (samples.u, samples.y))
    return _with_tuned_filter(member, fit.x0[longest], u, y), steps


def _with_tuned_filter(member: Member, x0: Array, u: Array, y: Array) -> Member:
    """Scale the process noise for the best predictions one step ahead."""
    net, y_hat, noise = pack(member.network), np.empty(y.shape), member.noise

    def error(candidate: Member) -> float:
        track(net, candidate.belief(x0, bias=False), u, y, 1, y_hat, True)
        settled = (y_hat - y)[len(y) // 10 :]
        return log_error(mean_square(settled)) if np.isfinite(y_hat).all() else np.inf

    candidates = [replace(member, noise=replace(noise, process=d * noise.process)) for d in DRIFTS]
    errors = np.array([error(candidate) for candidate in candidates])
    # Of those that predict about equally well, the most alert recovers best from a surprise.
    return candidates[np.flatnonzero(errors <= errors.min() + 0.01).max()]
