"""What training asks of a family of systems, whatever their kind: a loss and its derivatives."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from typing import NamedTuple

from saddlewalk.arrays import Array
from saddlewalk.dynamics.samples import Samples
from saddlewalk.dynamics.system import System

Product = Callable[[Array], Array]


class Derivatives(NamedTuple):
    """The gradient, and the blocks of the Hessian or of J^T J. Records share only theta."""

    gradient: Array
    shared: Array  # (parameters, parameters)
    cross: Array  # (records, start variables, parameters)
    own: Array  # (records, start variables, start variables)
    residual_change: Product  # another point -> J^T (r(that point) - r)


class Loss(ABC):
    """|r|^2 / 2 over x = [theta; each record's start state], in variables of order one.

    r holds the weighted errors of a simulation, over the root of their count.
    """

    samples: Samples
    parameters: int  # the length of theta
    dense: bool = True  # whether `derivatives` is affordable; otherwise `products` serves
    identifiable: bool = False  # whether theta means something, or only its outputs do

    @property
    def count(self) -> int:
        return max(self.samples.measured, 1)

    @abstractmethod
    def split(self, x: Array) -> tuple[System, Array]:
        """The system at x, and its start states, (records, states)."""

    @abstractmethod
    def simulate(self, x: Array) -> Array:
        """The outputs of all records, end to end."""

    @abstractmethod
    def value(self, x: Array) -> float: ...

    @abstractmethod
    def gradient(self, x: Array) -> Array: ...

    @abstractmethod
    def derivatives(self, x: Array, exact: bool) -> Derivatives:
        """With the Hessian if `exact`, else with the Gauss-Newton matrix."""

    def products(self, x: Array, exact: bool) -> tuple[Array, Product]:
        """The gradient, and that matrix as its product with a vector."""
        raise NotImplementedError

    def symmetries(self, x: Array) -> Array | None:
        """Columns along which the loss cannot change; None if only its curvature can tell."""
        return None
