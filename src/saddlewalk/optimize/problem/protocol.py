"""The one view that the optimiser has of a problem."""

from collections.abc import Callable
from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.curvature import Curvature
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Costs, Meter


@dataclass(frozen=True)
class Expansion:
    """The quadratic model f(x + d) ~ value + gradient.d + d.curvature.d / 2."""

    value: float
    gradient: Array
    curvature: Curvature
    # For geodesic acceleration: d -> J^T r_dd, how the residuals r curve away from J d.
    residual_curvature: Callable[[Array], Array] | None = None
    length: Array | float = 1.0  # what a step in each variable is long or short against
    eigenvalue_error: float = 0.0  # of the curvature
    value_error: float = 0.0  # of values nearby, beyond their own rounding
    # If the function may not be smooth: how far out, in each variable, values must confirm this.
    resolution: Array | None = None


class Problem:
    """A smooth function of variables of order one. Only `value` and `expand` lack a default."""

    region: Region | None = None  # bounds and constraints; the curvature is then the Lagrangian's
    costs: Costs = Costs()

    def value(self, x: Array) -> float:
        """The objective; inf or NaN where it is not defined."""
        raise NotImplementedError

    def expand(self, x: Array, exact: bool) -> Expansion:
        """The quadratic model: with the Hessian if `exact`, else with a cheap stand-in for it."""
        raise NotImplementedError

    def gradient(self, x: Array) -> Array:
        return self.expand(x, exact=False).gradient

    def same(self, a: Array, b: Array) -> bool:
        """Whether two points are the same solution, symmetries allowed for."""
        return bool(np.allclose(a, b))

    def fingerprint(self, x: Array) -> tuple[Array, Array] | None:
        """Numbers that are equal for symmetric copies of x, and by how much each may differ."""
        return None

    def symmetries(self, x: Array) -> Array:
        """(variables, count): the directions along which the solution stays the same."""
        return np.zeros((len(x), 0))

    def reset_curvature(self) -> None:
        """Drop a cheap curvature that was learnt from earlier steps."""

    def metered(self, meter: Meter) -> "Problem":
        """The problem as one task sees it: every call is charged to the meter."""
        return _Metered(self, meter)

    def feasible_region(self, x: Array) -> Region:
        """The region, or the whole space that x lies in."""
        return self.region or Region(np.full(len(x), -np.inf), np.full(len(x), np.inf))


class _Metered(Problem):
    def __init__(self, problem: Problem, meter: Meter) -> None:
        self.problem, self.meter = problem, meter
        self.region, self.costs = problem.region, problem.costs

    def value(self, x: Array) -> float:
        self.meter.charge("value", self.costs.value)
        return self.problem.value(x)

    def expand(self, x: Array, exact: bool) -> Expansion:
        kind, cost = ("exact", self.costs.exact) if exact else ("cheap", self.costs.cheap)
        self.meter.charge(kind, cost)
        return self.problem.expand(x, exact)

    def gradient(self, x: Array) -> Array:
        self.meter.charge("gradient", self.costs.gradient)
        return self.problem.gradient(x)

    def same(self, a: Array, b: Array) -> bool:
        return self.problem.same(a, b)

    def symmetries(self, x: Array) -> Array:
        return self.problem.symmetries(x)

    def reset_curvature(self) -> None:
        self.problem.reset_curvature()
