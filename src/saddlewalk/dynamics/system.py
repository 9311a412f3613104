"""What a model asks of its equations, x_next = f(x, u) and y = g(x, u), whatever their kind."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import Any, Protocol

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.dynamics.kalman import StateEstimate, filter_sample
from saddlewalk.errors import SaddlewalkError

Vector = list[Any]  # of scalars: CasADi symbols, or expressions of C
# (u, y, advance): for each row take in y, then step on u if `advance`. Gives the mean before each
# row, and the outputs where it was last linearised.
Filter = Callable[[Array, Array, bool], tuple[Array, Array]]


class Algebra(Protocol):
    """The operations in which an exporter spells a system's equations."""

    def affine(self, weights: Array, vector: Vector) -> Vector:
        """weights @ vector. The entry of the vector that takes the biases is the number 1."""

    def tanh(self, vector: Vector) -> Vector: ...

    def clip(self, scalar: Any, limit: float) -> Any:
        """The scalar, held within +-limit."""


class System(ABC):
    """Equations with their parameters set. Signals are (time, channels)."""

    @property
    @abstractmethod
    def states(self) -> int: ...

    @property
    @abstractmethod
    def kind(self) -> str:
        """A noun for the summary."""

    @property
    @abstractmethod
    def sizes(self) -> dict[str, int]:
        """What it has, and how many of each."""

    @abstractmethod
    def parameters(self, values: Array | None = None) -> Any:
        """Its parameters as a user sees them; or other `values` in that form."""

    @abstractmethod
    def trajectory(self, x0: Array, u: Array) -> tuple[Array, Array]:
        """The states and the outputs of a free run."""

    @abstractmethod
    def sensitivity(self, x0: Array, u: Array) -> tuple[Array, Array]:
        """That run's outputs, and their derivatives by x0: (time, outputs, states)."""

    @abstractmethod
    def step(self, x: Array, u: Array) -> Array:
        """[x_next; y] for each row of x and u."""

    @abstractmethod
    def linearize(self, x: Array, u: Array) -> tuple[Array, Array]:
        """`step`, and its Jacobians: (rows, states + outputs, states + inputs)."""

    def simulate(self, starts: Array, u: Array) -> Array:
        """The outputs of a free run from each row of `starts`: (runs, time, outputs)."""
        return np.array([self.trajectory(x0, u)[1] for x0 in starts])

    def filter(self, estimate: StateEstimate) -> Filter:
        """The extended Kalman filter that moves this estimate."""

        def run(u: Array, y: Array, advance: bool) -> tuple[Array, Array]:
            means, y_hat, n = np.empty((len(u), len(estimate.mean))), np.empty(y.shape), self.states
            for t in range(len(u)):
                means[t] = estimate.mean
                for phase in range(1 + advance):
                    (values,), (jacobian,) = self.linearize(estimate.mean[None, :n], u[t, None])
                    y_hat[t] = values[n:]
                    filter_sample(estimate, values, jacobian[:, :n].T.copy(), y[t], phase == 0)
            return means, y_hat

        return run

    @property
    def initial_state(self) -> Array | None:
        """Where a run starts if no output is known; None for at rest."""
        return None

    @property
    def start_is_known(self) -> bool:
        """Whether every run starts from `initial_state`, whatever its outputs."""
        return not self.states

    @property
    def integrators(self) -> Mask:
        """(states,): those that are known to keep their value for ever."""
        return np.zeros(self.states, dtype=bool)

    def equations(self, x: Vector, u: Vector, algebra: Algebra) -> tuple[Vector, Vector]:
        """x_next and y, spelt for an exporter."""
        raise SaddlewalkError(
            f"a {self.kind} is code, and has no export to C or CasADi; "
            "its `linear` model has, and python-control takes either"
        )
