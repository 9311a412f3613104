"""One system of an ensemble, with what is needed to find its state. Signals are scaled."""

from dataclasses import dataclass, replace

import numpy as np
from scipy.linalg import block_diag

from saddlewalk.arrays import Array, Mask
from saddlewalk.dynamics.kalman import StateEstimate
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.system import System
from saddlewalk.errors import SaddlewalkError
from saddlewalk.model.start import StatePrior, most_likely_start

BIAS_DRIFT = 0.05  # the variance that a step adds to the output bias, per unit of error variance
BATCH = 2048  # predictions that run side by side


@dataclass(frozen=True)
class Noise:
    """How far a system is from the measurements."""

    error: Array  # (outputs,): the variance of its simulation error
    measurement: Array  # (outputs,): the white part of that
    process: Array  # (states, states): the covariance that the filter adds at each step


@dataclass(frozen=True)
class Member:
    system: System
    prior: StatePrior
    noise: Noise
    settling: int  # steps on a held input that bring it to rest; 0 if it has no rest

    @property
    def network(self) -> Network:
        if not isinstance(self.system, Network):
            raise SaddlewalkError(f"this needs a built-in network, not a {self.system.kind}")
        return self.system

    def at_rest(self, u: Array) -> Array:
        """The state after the input u, (inputs,), has been held for long. Integrators stay put."""
        x = self.system.trajectory(self.prior.mean, np.tile(u, (self.settling + 1, 1)))[0][-1]
        return np.where(self.system.integrators | ~np.isfinite(x), self.prior.mean, x)

    def start(self, u: Array, y: Array) -> Array:
        """The likeliest state at the first row, given the outputs y of the first rows."""
        if not (np.isnan(y).all() or self.system.start_is_known):
            return most_likely_start(self.system, self.prior, u[: len(y)], y, self.noise.error)
        usual = self.system.initial_state
        return self.at_rest(u[0]) if usual is None else usual

    def estimate(self, x: Array, bias_at: Array | None = None) -> StateEstimate:
        """The filter's knowledge before any measurement.

        With `bias_at`, a typical input, it also tracks a bias on each output.
        """
        covariance, process, error = self.prior.covariance, self.noise.process, self.noise.error
        if bias_at is not None:
            x, covariance = np.pad(x, (0, len(error))), block_diag(covariance, np.diag(error))
            drift = BIAS_DRIFT * (error + self._mimicked_drift(bias_at))
            process = block_diag(process, np.diag(drift))
        return StateEstimate.of(x, covariance, process, self.noise.measurement)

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
            bias = means[first:last, n:] if means.shape[1] > n else 0.0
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
