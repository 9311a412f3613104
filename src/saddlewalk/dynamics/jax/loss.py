"""The simulation loss of a user's equations, and the constraints on their parameters."""

import os
from dataclasses import dataclass, field
from functools import cached_property, partial
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.dynamics import Dynamics
from saddlewalk.dynamics.jax.system import JaxSystem, Probe
from saddlewalk.dynamics.loss import Derivatives, Loss, Product
from saddlewalk.dynamics.samples import Samples
from saddlewalk.errors import SaddlewalkError

MOST_DENSE = 500  # parameters; above this the matrix costs more than a solve by products
LARGEST_JACOBIAN = 2**26  # entries
PROBE_STEPS = 32
_IMPORTED_BY = os.getpid()


@dataclass
class JaxLoss(Loss):
    dynamics: Dynamics
    samples: Samples
    state_scale: Array  # (states,): a record starts at dynamics.start + state_scale * its variables
    _made_by: int = field(default_factory=os.getpid)
    identifiable = True

    def __post_init__(self) -> None:
        self.parameters = len(self.dynamics.variables)
        self.tangents = self.parameters + self.dynamics.start_variables
        entries = self.tangents * self.lanes.y.size
        self.dense = self.tangents <= MOST_DENSE and entries <= LARGEST_JACOBIAN

    def __getstate__(self) -> dict[str, Any]:
        """Another process puts the records on a device of its own."""
        return {name: value for name, value in vars(self).items() if name != "_packed"}

    @cached_property
    def _packed(self) -> tuple[passes.Lanes, list[tuple[slice, int]]]:
        if os.getpid() != self._made_by == _IMPORTED_BY:  # JAX's threads did not survive the fork
            raise SaddlewalkError(
                "JAX cannot run in a forked process: give the executor "
                'mp_context=multiprocessing.get_context("spawn")'
            )
        return passes.lanes_of(self.samples, self.state_scale)

    @property
    def lanes(self) -> passes.Lanes:
        return self._packed[0]

    def by_record(self, signal: Any) -> list[Array]:
        """An array over (time, lanes, ...) as one for each record."""
        signal = np.asarray(signal)
        return [signal[place] for place in self._packed[1]]

    def split(self, x: Array) -> tuple[JaxSystem, Array]:
        x0 = np.tile(self.dynamics.start, (len(self.samples.lengths), 1))
        if self.dynamics.start_variables:
            x0 += self.state_scale * x[self.parameters :].reshape(x0.shape)
        # The probe starts amid the longest record, where the state has moved.
        longest, values = int(np.argmax(self.samples.lengths)), self.values(x)
        states, u = (
            self.samples.split(s)[longest] for s in (self.trajectory(x)[0], self.samples.u)
        )
        start, u = states[len(u) // 2].copy(), u[len(u) // 2 :][:PROBE_STEPS].copy()
        y = np.array(passes.run(self.dynamics, values, start, u)[1])
        return JaxSystem(self.dynamics, values, Probe(start, u, y)), x0

    def values(self, x: Array) -> Array:
        """The parameters in their own units."""
        return np.array(passes.parameter_values(self.dynamics, x[: self.parameters]))

    def trajectory(self, x: Array) -> tuple[Array, Array]:
        """The states and the outputs of all records, end to end."""
        states, y = map(self.by_record, passes.play(self.dynamics, self.lanes, x))
        return np.concatenate(states), np.concatenate(y)

    def simulate(self, x: Array) -> Array:
        return self.trajectory(x)[1]

    def value(self, x: Array) -> float:
        return float(passes.loss_and_residuals(self.dynamics, self.lanes, x)[0])

    def gradient(self, x: Array) -> Array:
        return np.asarray(passes.gradient(self.dynamics, self.lanes, x))

    def derivatives(self, x: Array, exact: bool) -> Derivatives:
        at = self.dynamics, self.lanes, x
        if exact:
            gradient, shared, cross, own = map(np.array, passes.hessian(*at))
            return Derivatives(gradient, shared, cross, own, np.zeros_like)
        r, jacobian = passes.jacobian(*at)
        gradient = np.asarray(passes.vjp(*at, jacobian, r))

        def residual_change(other: Array) -> Array:
            moved = passes.loss_and_residuals(self.dynamics, self.lanes, other)[1]
            return np.asarray(passes.vjp(*at, jacobian, moved)) - gradient

        shared, cross, own = map(np.array, passes.gauss_newton(*at, jacobian))
        return Derivatives(gradient, shared, cross, own, residual_change)

    def products(self, x: Array, exact: bool) -> tuple[Array, Product]:
        if exact:
            return self.gradient(x), partial(passes.hessian_times, self.dynamics, self.lanes, x)
        gradient, jvp = passes.gradient_and_jvp(self.dynamics, self.lanes, x)
        return np.asarray(gradient), partial(passes.gauss_newton_times, self.dynamics, jvp)


@dataclass(frozen=True)
class ParameterConstraints:
    """The user's constraints, which see the parameters and not the start states."""

    dynamics: Dynamics

    @cached_property
    def equal(self) -> Mask:
        return np.array(passes.constraints(self.dynamics, self.dynamics.variables.scale * 0)[1])

    def values(self, x: Array) -> Array:
        return np.array(passes.constraints(self.dynamics, x[: len(self.dynamics.variables)])[0])

    def jacobian(self, x: Array) -> Array:
        p = len(self.dynamics.variables)
        return np.pad(passes.constraint_jacobian(self.dynamics, x[:p]), ((0, 0), (0, len(x) - p)))

    def hessian_times(self, x: Array, multipliers: Array, directions: Array) -> Array:
        """The Hessian by theta of multipliers . values, times each row of `directions`."""
        z = x[: len(self.dynamics.variables)]
        return np.asarray(passes.constraint_hessian(self.dynamics, z, multipliers, directions))
