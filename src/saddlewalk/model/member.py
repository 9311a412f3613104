"""One network of a pool, with what is needed to find its state. Everything is in scaled units."""

from dataclasses import dataclass
from functools import cache

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.kalman import Belief
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network, Structure
from saddlewalk.dynamics.stability import jacobians
from saddlewalk.model.start import StatePrior, most_likely_start

BIAS_DRIFT = 0.05  # the variance that a step adds to the output bias, per unit of error variance


@dataclass(frozen=True)
class Noise:
    """How far a network is from the measurements."""

    error: Array  # (outputs,): the variance of its simulation error
    measurement: Array  # (outputs,): the white part of that
    process: Array  # (states, states): the covariance that the filter adds at each step


@dataclass(frozen=True)
class Member:
    network: Network
    prior: StatePrior
    noise: Noise
    settling: int  # steps on a held input that bring it to rest; 0 if it has no rest

    def simulate(self, x0: Array, u: Array) -> Array:
        return loss.outputs(self.network, x0, u)

    def at_rest(self, u: Array) -> Array:
        """The state after the input u, (inputs,), has been held for long. Integrators stay put."""
        held = np.tile(u, (self.settling + 1, 1))
        x = loss.trajectory(self.network, self.prior.mean, held)[0][-1, self.network.shape.x]
        return np.where(self.network.integrators, self.prior.mean, x)

    def start(self, u: Array, y: Array) -> Array:
        """The likeliest state at the first row, given the outputs y of the first rows."""
        if np.isnan(y).all() or not self.network.shape.states:
            return self.at_rest(u[0])
        network, gain = self.network, self.noise.error**-0.5
        fixed = np.zeros(network.shape.matrix, dtype=bool)
        structure = Structure(network.shape, fixed, network.weights, network.weights)

        @cache
        def copies(count: int) -> loss.Samples:
            return loss.Samples.of([u[: len(y)]] * count, [y] * count, gain)

        def misfit(x: Array) -> Array:
            return 0.5 * loss.run(network, x, copies(len(x))).squares @ gain**2

        def slopes(x: Array) -> tuple[Array, Array]:
            at = loss.run(network, x, copies(len(x)))
            found = loss.derivatives(structure, at, copies(len(x)), exact=False)
            return found.by_start, found.own

        return most_likely_start(self.prior, misfit, slopes)

    def belief(self, x: Array, bias: bool) -> Belief:
        """The filter's knowledge before any measurement, with or without a bias on the outputs."""
        s = self.network.shape
        covariance, process = np.zeros((2, s.y.stop, s.y.stop))
        covariance[s.x, s.x], process[s.x, s.x] = self.prior.covariance, self.noise.process
        if bias:
            covariance[s.y, s.y] = np.diag(self.noise.error)
            process[s.y, s.y] = np.diag(BIAS_DRIFT * self.noise.error + self._mimicked_drift())
        mean = np.concatenate([x, np.zeros(s.outputs)])
        return Belief(mean, covariance, process, self.noise.measurement)

    def _mimicked_drift(self) -> Array:
        """The drift of the outputs that the process noise explains. The bias must outpace it, or
        the state would absorb an offset and lose it again in every prediction."""
        s = self.network.shape
        tape = loss.trajectory(self.network, self.prior.mean, np.zeros((1, s.inputs)))[0]
        slopes = jacobians(self.network, tape)[0, :, s.x]
        reach = sum(slopes[s.y] @ np.linalg.matrix_power(slopes[s.x], k) for k in range(20))
        return BIAS_DRIFT * np.sum(reach @ self.noise.process * reach, axis=1)

    def equilibrium(self, u: Array) -> Array:
        """A state that the input u holds still, integrators aside; it may be unstable."""
        x, states, free = self.at_rest(u), self.network.shape.x, ~self.network.integrators
        for _ in range(20):
            tape = loss.trajectory(self.network, x, np.tile(u, (2, 1)))[0]
            slope = jacobians(self.network, tape)[0, states, states] - np.eye(len(x))
            step = np.linalg.lstsq(slope[free], (x - tape[1, states])[free], rcond=1e-10)[0]
            x = x + step / max(1.0, length := float(np.linalg.norm(step)))
            if length < 1e-12:
                break
        return x
