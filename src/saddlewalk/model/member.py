"""One system of an ensemble, with what is needed to find its state. Signals are scaled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from saddlewalk.arrays import Array, Mask
from saddlewalk.dynamics.disturbance import Disturbance
from saddlewalk.dynamics.kalman import StateEstimate
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.system import System
from saddlewalk.errors import SaddlewalkError
from saddlewalk.model.start import StatePrior, most_likely_start

BIAS_DRIFT = 0.05  # the variance that a step adds to the output bias, per unit of error variance
LEAST_WHITE = 1e-3  # of the error, so that a start state does not rest on a model's finest detail
UNMODELLED = 1e12  # the variance of an output that a member does not model
SPIKE = 8.0  # times the median miss of the first rows, or the usual error
BATCH = 2048  # predictions that run side by side


@dataclass(frozen=True)
class Noise:
    """How far a system is from the measurements."""

    error: Array  # (outputs,): the variance of its simulation error
    measurement: Array  # (outputs,): the white part of that
    process: Array  # (states, states): the covariance that the filter adds at each step
    drift: Array  # (outputs,): the variance of the slow part
    pole: Array  # (outputs,): of that drift

    def on(self, u: Array, y: Array) -> Samples:
        """One record, with residuals that are white and of unit variance under this noise."""
        total = np.where(self.drift > 0, self.drift + self.measurement, self.error)
        white = np.maximum(1 - self.drift / total, LEAST_WHITE)
        samples = Samples.of([u], [y], total**-0.5)
        return replace(samples, disturbance=Disturbance(self.pole, white))


@dataclass(frozen=True)
class Member:
    system: System
    prior: StatePrior
    noise: Noise
    settling: int  # steps on a held input that bring it to rest; 0 if it has no rest
    weight: Array  # (outputs,): its share of the ensemble's outputs
    delays: tuple[int, ...]  # per input, in samples

    @property
    def network(self) -> Network:
        if not isinstance(self.system, Network):
            raise SaddlewalkError(f"this needs a built-in network, not a {self.system.kind}")
        return self.system

    def at_rest(self, u: Array) -> Array:
        """The state after the input u, (inputs,), has been held for long. Integrators stay put."""
        x = self.system.trajectory(self.prior.mean, np.tile(u, (self.settling + 1, 1)))[0][-1]
        return np.where(self.system.integrators | ~np.isfinite(x), self.prior.mean, x)

    def start(self, u: Array, y: Array) -> tuple[Array, Array]:
        """The likeliest state at the first row, given the outputs y of the first rows.

        Also gives y without any spike, which that state does not heed.
        """
        if np.isnan(y).all() or self.system.start_is_known:
            usual = self.system.initial_state
            return self.at_rest(u[0]) if usual is None else usual, y
        u = u[: len(y)]
        x = most_likely_start(self.system, self.prior, self.noise.on(u, y))
        with np.errstate(all="ignore"):
            misses = np.abs(self.system.simulate(x[None], u)[0] - y) / np.sqrt(self.noise.error)
            spikes = misses > SPIKE * max(np.median(misses[~np.isnan(y)]), 1)
        if spikes.any():
            y = np.where(spikes, np.nan, y)
            x = most_likely_start(self.system, self.prior, self.noise.on(u, y))
        return x, y

    def run(self, u: Array, y: Array) -> Array:
        """A free run from that state. The drift that the first rows show fades at its own pace."""
        x, y = self.start(u, y)
        y_hat = self.system.simulate(x[None], u)[0]
        if len(y) and self.noise.drift.any():
            count = min(len(y) + 1, len(u))
            y = np.pad(y, ((0, count - len(y)), (0, 0)), constant_values=np.nan)
            drift = self.noise.on(u[:count], y).drift(y - y_hat[:count])
            y_hat[:count] += drift
            y_hat[count:] += (
                drift[-1] * self.noise.pole ** np.arange(1, len(u) - count + 1)[:, None]
            )
        return y_hat

    def estimate(self, x: Array, bias_at: Array | None = None) -> StateEstimate:
        """The filter's knowledge before any measurement. See `drift_model` for `bias_at`."""
        covariance, process = self.prior.covariance, self.noise.process
        variance, added, pole = self.drift_model(bias_at)
        if variance.any():
            x, covariance = np.pad(x, (0, len(pole))), block_diag(covariance, np.diag(variance))
            process = block_diag(process, np.diag(added))
        return StateEstimate.of(x, covariance, process, self.noise.measurement, pole)

    def drift_model(self, bias_at: Array | None) -> tuple[Array, Array, Array]:
        """Per output: the drift's first variance, what a step adds to it, and its pole.

        With `bias_at`, a typical input, the drift lasts for ever, as an offset does.
        """
        noise = self.noise
        added = noise.drift * (1 - noise.pole**2)
        if bias_at is None:
            return noise.drift, added, noise.pole
        added += BIAS_DRIFT * (
            np.where(noise.drift > 0, noise.measurement, noise.error)
            + self._mimicked_drift(bias_at)
        )
        return np.maximum(noise.error, noise.drift), added, np.ones_like(added)

    def among(self, outputs: tuple[int, ...], weight: Array) -> "Member":
        """A network of some outputs as a member for all. The filter makes nothing of the others."""
        network, s, noise = self.network, self.network.shape, self.noise

        def spread(values: Array, others: float = 0.0) -> Array:
            whole = np.full((len(weight), *values.shape[1:]), others)
            whole[list(outputs)] = values
            return whole

        rows = network.weights[s.x], spread(network.weights[s.y]), network.weights[s.a]
        network = Network(s._replace(outputs=len(weight)), np.vstack(rows), network.limit)
        error, white = (
            spread(variance, UNMODELLED) for variance in (noise.error, noise.measurement)
        )
        noise = Noise(error, white, noise.process, spread(noise.drift), spread(noise.pole))
        return replace(self, system=network, noise=noise, weight=weight)

    def predict(self, estimate: StateEstimate, u: Array, y: Array, horizon: int) -> Array:
        """Each output from y up to `horizon` samples before it; the first from no y at all."""
        n, lead = self.system.states, horizon - 1
        means, y_hat = self.system.filter(estimate)(u, y, True)[0], np.empty(y.shape)
        if lead:
            y_hat[:lead] = self.system.simulate(means[:1, :n], u[:lead])[0]
        for first in range(0, len(u) - lead, BATCH):
            last = min(first + BATCH, len(u) - lead)
            values = means[first:last]
            for k in range(horizon):
                values = self.system.step(values[:, :n], u[first + k : last + k])
            bias = means[first:last, n:] * estimate.pole**lead if means.shape[1] > n else 0.0
            y_hat[first + lead : last + lead] = values[:, n:] + bias
        return y_hat

    def equilibrium(self, u: Array) -> Array:
        """A state that the input u holds still, integrators aside; it may be unstable."""
        x, n, deviation = self.at_rest(u), self.system.states, self.prior.deviation
        free = ~self.system.integrators
        for _ in range(20):  # Newton's method, in units of the states' deviations
            (values,), (jacobian,) = self.system.linearize(x[None], u[None])
            matrix = (jacobian[:n, :n] - np.eye(n)) * deviation / deviation[:, None]
            if not np.isfinite(matrix.sum() + values.sum()):
                break
            gap = (x - values[:n]) / deviation
            step = np.linalg.lstsq(matrix[free], gap[free], rcond=1e-10)[0]
            x = x + deviation * step / max(1.0, length := float(np.linalg.norm(step)))
            if length < 1e-12:
                break
        return x

    def linearized(self, u: Array) -> "Member":
        """The linear model that touches this one at its mean state and the input u."""
        x = self.prior.mean
        (values,), (jacobian,) = self.system.linearize(x[None], u[None])
        weights = np.column_stack([jacobian, values - jacobian @ np.r_[x, u]])
        return replace(
            self, system=Network(Shape(len(x), len(u), len(values) - len(x), 0), weights)
        )

    def drifting(self, u: Array) -> Mask:
        """(outputs,): those that read an integrator, at a typical input."""
        return (self._jacobians(u)[1] != 0) @ self.system.integrators

    def _jacobians(self, u: Array) -> list[Array]:
        """A and C at the mean state."""
        n = self.system.states
        return np.vsplit(self.system.linearize(self.prior.mean[None], u[None])[1][0, :, :n], [n])

    def _mimicked_drift(self, u: Array) -> Array:
        """The drift of the outputs that the process noise explains. The bias must outpace it, or
        the state would absorb an offset and lose it again in every prediction."""
        a, c = self._jacobians(u)
        response = sum(c @ np.linalg.matrix_power(a, k) for k in range(20))
        return np.sum(response @ self.noise.process * response, axis=1)


def weightiest(members: tuple[Member, ...]) -> tuple[Member, ...]:
    """One member for each output; a shared one, where that has at least half the top weight."""
    weights = np.array([member.weight for member in members])
    near = weights >= weights.max(axis=0) / 2
    first = np.argmax(near * weights.sum(axis=1, keepdims=True), axis=0)
    return tuple(replace(members[i], weight=1.0 * (first == i)) for i in np.unique(first))
