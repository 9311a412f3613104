"""The one view that the optimiser has of a problem."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from saddlewalk.arrays import Array
from saddlewalk.optimize.curvature import Curvature


@dataclass(frozen=True)
class Expansion:
    """The quadratic model f(x + d) ~ value + gradient.d + d.curvature.d / 2."""

    value: float
    gradient: Array
    curvature: Curvature
    # Least squares only: d -> J^T r_dd, how the residuals r curve away from their tangent J d.
    bend: Callable[[Array], Array] | None = None


class Problem(Protocol):
    """A smooth function of variables that are scaled to be of order one."""

    def value(self, x: Array) -> float:
        """The objective; inf or NaN where it is not defined."""

    def gradient(self, x: Array) -> Array:
        """The objective's gradient."""

    def expand(self, x: Array, exact: bool) -> Expansion:
        """The quadratic model: with the Hessian if `exact`, else with a cheap stand-in for it."""

    def same(self, a: Array, b: Array) -> bool:
        """Whether two points are the same solution, symmetries allowed for."""
