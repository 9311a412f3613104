"""From a trained system to a member of a model: its state prior, settling time and noise."""

from dataclasses import replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.network import UNLIMITED
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.stability import settling_time, transitions
from saddlewalk.dynamics.system import System
from saddlewalk.estimate.training import Fit
from saddlewalk.model.member import Member, Noise
from saddlewalk.model.start import StatePrior
from saddlewalk.statistics import log_error, mean_square

HEADROOM = 8.0  # a network's state is held within this many times its range in training
LEAST_NOISE = 1e-14
MOST_SETTLING = 20_000
DRIFTS = 10.0 ** np.arange(-7, 3)  # the process noises that the filter tries, per unit of error
TUNING_SAMPLES, TUNING_STATES = 1500, 24  # With more states, fewer: a step costs their cube.


def member_of(
    system: System,
    x0: Array,
    states: Array,
    samples: Samples,
    state_scale: Array | float = 1.0,
    spread: Array | float = 1.0,
) -> tuple[Member, float]:
    """The member, and its settling time in samples. `states` are those along all the samples.

    `state_scale` and `spread` are the sizes of the states and the outputs, if they are not one.
    """
    n, longest = system.states, int(np.argmax(samples.lengths))
    u, y = (samples.split(signal)[longest] for signal in (samples.u, samples.y))
    prior = StatePrior.of(states, state_scale)
    prior.covariance[:] += 1e4 * np.diag(system.integrators)  # It may start anywhere.
    ratios = state_scale / np.reshape(state_scale, (-1, 1))
    time = settling_time(transitions(system, x0[longest], u) * ratios)
    settling = int(min(4 * time + 20, len(u), MOST_SETTLING))

    values = system.step(states, samples.u)
    residuals, changes = (values[:, n:] - samples.y) / spread, values[:, :n] - states
    error = np.nan_to_num(mean_square(residuals), nan=1.0) + LEAST_NOISE
    # Of an error that is white noise plus something slow, differences keep the white part.
    white = np.fmin(mean_square(np.diff(residuals, axis=0)) / 2, error) + LEAST_NOISE
    process = changes.T @ changes / len(changes)
    process *= error.mean() / (np.sum(process.diagonal() / state_scale**2) / max(n, 1) + 1e-30)
    member = Member(system, prior, Noise(error * spread**2, white * spread**2, process), settling)
    count = max(int(TUNING_SAMPLES * min(TUNING_STATES / max(n, 1), 1) ** 3), 20)
    return _with_tuned_filter(member, x0[longest], u[:count], y[:count], spread), time


def network_member(fit: Fit, samples: Samples, stable: bool) -> tuple[Member, float]:
    """`member_of` a network, whose states get limits if the plant is stable."""
    network, states = fit.network, fit.tape(samples)[:, fit.network.shape.x]
    if network.shape.hidden and stable:
        mean = states.mean(axis=0)
        extent = np.abs(states - mean).max(axis=0)
        limit = np.abs(mean) + HEADROOM * np.maximum(extent, 1e-3 * extent.max(initial=0) + 1e-9)
        network = replace(network, limit=np.where(network.integrators, UNLIMITED, limit))
    member, time = member_of(network, fit.x0, states, samples)
    return member if stable and not fit.structure.integrating else replace(member, settling=0), time


def _with_tuned_filter(
    member: Member, x0: Array, u: Array, y: Array, spread: Array | float
) -> Member:
    """Scale the process noise for the best predictions one step ahead."""

    def error(candidate: Member) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            y_hat = candidate.predict(candidate.estimate(x0), u, y, 1)
        settled = (y_hat - y)[len(y) // 10 :] / spread
        return log_error(mean_square(settled)) if np.isfinite(y_hat).all() else np.inf

    noise = member.noise
    candidates = [replace(member, noise=replace(noise, process=d * noise.process)) for d in DRIFTS]
    errors = np.array([error(candidate) for candidate in candidates])
    # Of those that predict about equally well, the most alert recovers best from a surprise.
    return candidates[np.flatnonzero(errors <= errors.min() + 0.01).max()]
