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
    frozen: Array | None = None  # (variables, count): directions along which not to move
    length: Array | float = 1.0  # what a step in each variable is long or short against
    blur: float = 0.0  # eigenvalues of the curvature are uncertain by this much
    noise: float = 0.0  # and values nearby, beyond their own rounding, by this much


class Problem(Protocol):
    """A smooth function of variables that are scaled to be of order one.

    A problem may also have any of these:

    - `region`, a `Region` of bounds and constraints. With constraints, the curvature is that
      of the Lagrangian.
    - `symmetries(x)`, columns that span the directions along which the solution stays the same.
    - `forget()`, which drops a cheap curvature that was learnt from earlier steps.
    - `costs`, the `Costs` of its methods in units of work; or `metered(meter)`, a copy of itself
      for one task, which charges the meter as it goes.
    """

    def value(self, x: Array) -> float:
        """The objective; inf or NaN where it is not defined."""

    def gradient(self, x: Array) -> Array:
        """The objective's gradient."""

    def expand(self, x: Array, exact: bool) -> Expansion:
        """The quadratic model: with the Hessian if `exact`, else with a cheap stand-in for it."""

    def same(self, a: Array, b: Array) -> bool:
        """Whether two points are the same solution, symmetries allowed for."""
