"""From a trained system to a member of a model: its state prior, settling time and noise."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.disturbance import Disturbance, likeliest
from saddlewalk.dynamics.network.network import UNLIMITED
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.stability import settling_time, transitions
from saddlewalk.dynamics.system import System
from saddlewalk.estimate.likelihood import Likelihood, first_edges, without_wild
from saddlewalk.estimate.training import WILD, Fit
from saddlewalk.model.member import Member, Noise
from saddlewalk.model.start import StatePrior
from saddlewalk.statistics import WHITE, core_variance, correlation_time, log_error, mean_square

HEADROOM = 8.0  # a network's state is held within this many times its range in training
LEAST_NOISE = 1e-14
UNIT_ROOT = 8.0  # the likelihood ratio that rejects a random walk at 5% (Dickey and Fuller 1979)
MOST_SETTLING = 20_000
DRIFTS = 10.0 ** np.arange(-10, 3)  # the process noises that the filter tries, per unit of error
EXCERPT, TUNING_STATES = 1500, 24  # With more states, fewer: a step costs their cube.


class Excerpt(NamedTuple):
    """The beginning of the longest run of training, and that run's length."""

    states: Array
    u: Array
    y: Array
    length: int


def member_of(
    system: System,
    states: Array,
    samples: Samples,
    delays: tuple[int, ...],
    state_scale: Array | float = 1.0,
    spread: Array | float = 1.0,
) -> Member:
    """A member that can run freely. `states` are those along all the samples.

    `state_scale` and `spread` are the sizes of the states and the outputs, if they are not one.
    """
    n, prior = system.states, StatePrior.of(states, state_scale)
    prior.covariance[:] += 1e4 * np.diag(system.integrators)  # It may start anywhere.
    values = system.step(states, samples.u)
    errors, changes = (values[:, n:] - samples.y) / spread, values[:, :n] - states
    error = np.nan_to_num(core_variance(errors), nan=1.0) + LEAST_NOISE
    (pole, white), total = _disturbance(without_wild(errors), samples)
    process = changes.T @ changes / len(changes)
    process *= error.mean() / (np.sum(process.diagonal() / state_scale**2) / max(n, 1) + 1e-30)
    error = error * spread**2
    noise = Noise(error, white * total * spread**2, process, (1 - white) * total * spread**2, pole)
    return Member(system, prior, noise, 0, np.ones(len(error)), delays)


def _disturbance(errors: Array, samples: Samples) -> tuple[Disturbance, Array]:
    """Of these errors, and its variance.

    A record makes a slow drift look faster than it is. So the slowest that the record allows is
    taken, if that whitens the errors. If not, they are the model's own, and should not last.
    """
    edges, ones = first_edges(samples), np.ones(errors.shape[1])
    slow, usual = (likeliest(errors, edges, 0.0, slack) for slack in (UNIT_ROOT, 0))
    noisy = Likelihood(slow, ones, 1.0).on(samples, errors)
    residuals = np.where(noisy.missing, np.nan, noisy.residuals(errors))
    right = np.array([correlation_time(column[:, None]) < WHITE for column in residuals.T])
    total = np.where(right, mean_square(residuals), mean_square(errors))
    return Disturbance(*np.where(right, slow, usual)), np.nan_to_num(total, nan=1.0) + LEAST_NOISE


def network_member(fit: Fit, samples: Samples) -> tuple[Member, Array]:
    """`member_of` a network, and its states. Those of a stable plant get limits."""
    structure, network = fit.structure, fit.structure.simulator(fit.network)
    plain = replace(samples, u=samples.u[:, : network.shape.inputs].copy())
    if structure.predicts and structure.plant == "stable":  # Its errors are those of a free run.
        states = replace(fit, network=network).tape(plain)[:, network.shape.x]
    else:
        states = fit.tape(samples)[:, network.shape.x]
    states = np.nan_to_num(states, nan=WILD).clip(-WILD, WILD)
    if structure.hidden and structure.plant != "unstable":
        mean = states.mean(axis=0)
        extent = np.abs(states - mean).max(axis=0)
        limit = np.abs(mean) + HEADROOM * np.maximum(extent, 1e-3 * extent.max(initial=0) + 1e-9)
        network = replace(network, limit=np.where(network.integrators, UNLIMITED, limit))
    if structure.clips:
        errors = network.step(states, plain.u)[:, network.shape.y] - plain.y
        plain = replace(plain, y=plain.y + 0 * structure.censored(errors, plain.y))
    return member_of(network, states, plain, structure.delays), states


def excerpt(states: Array, samples: Samples) -> Excerpt:
    longest = int(np.argmax(samples.lengths))
    x, u, y = (
        samples.split(signal)[longest][:EXCERPT].copy() for signal in (states, samples.u, samples.y)
    )
    return Excerpt(x, u, y, samples.lengths[longest])


def finished(member: Member, run: Excerpt, spread: Array | float = 1.0) -> tuple[Member, float]:
    """The member with its way to rest and its filter tuned, and its settling time in samples."""
    (states, u, y, length), n = run, member.system.states
    u, deviation = np.ascontiguousarray(u[:, : len(member.delays)]), member.prior.deviation
    time = settling_time(transitions(member.system, states, u) * deviation / deviation[:, None])
    rests = time < np.inf and not member.system.integrators.any()
    settling = int(min(4 * time + 20, 2 * length, MOST_SETTLING)) if rests else 0
    count = max(int(EXCERPT * min(TUNING_STATES / max(n, 1), 1) ** 3), 20)
    member = replace(member, settling=settling)
    return _with_tuned_filter(member, states[0], u[:count], y[:count], spread), time


def _with_tuned_filter(
    member: Member, x0: Array, u: Array, y: Array, spread: Array | float
) -> Member:
    """Scale the process noise for the best predictions one step ahead."""

    def error(candidate: Member) -> float:
        with np.errstate(over="ignore", invalid="ignore"):
            y_hat = candidate.predict(candidate.estimate(x0), u, y, 1)
        settled = (y_hat - y)[len(y) // 10 :] / spread
        return log_error(core_variance(settled)) if np.isfinite(y_hat).all() else np.inf

    noise = member.noise
    candidates = [replace(member, noise=replace(noise, process=d * noise.process)) for d in DRIFTS]
    errors = np.array([error(candidate) for candidate in candidates])
    # Of those that predict about equally well, the most alert recovers best from a surprise.
    return candidates[np.flatnonzero(errors <= errors.min() + 0.01).max()]
