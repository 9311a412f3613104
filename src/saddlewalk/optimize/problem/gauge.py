"""A continuous symmetry is set aside by keeping to a plane that cuts across its orbits.

The plane through a minimum normal to its zero modes meets each orbit nearby once. A stationary
point within it is one of the whole problem, with the same index and no zero modes.
"""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import Constraints, Region


@dataclass(frozen=True)
class _Plane:
    """The plane's equations, then any other constraints."""

    origin: Array
    normals: Array  # (variables, count)
    others: Constraints | None

    @property
    def equal(self) -> Mask:
        own = np.ones(self.normals.shape[1], bool)
        return np.concatenate([own, self.others.equal]) if self.others else own

    def values(self, x: Array) -> Array:
        own = (x - self.origin) @ self.normals
        return np.concatenate([own, self.others.values(x)]) if self.others else own

    def jacobian(self, x: Array) -> Array:
        own = self.normals.T
        return np.vstack([own, self.others.jacobian(x)]) if self.others else own


class GaugeFixed(Problem):
    """A problem on the plane through x normal to its zero modes there."""

    def __init__(self, problem: Problem, x: Array, zero_modes: Array) -> None:
        self.problem, region = problem, problem.feasible_region(x)
        self.region = Region(region.lower, region.upper, _Plane(x, zero_modes, region.constraints))

    def value(self, x: Array) -> float:
        return self.problem.value(x)

    def expand(self, x: Array, exact: bool) -> Expansion:
        return self.problem.expand(x, exact)

    def reset_curvature(self) -> None:
        self.problem.reset_curvature()
