"""The quotient gradient system, x' = -Dh^T h (the paper's eq. 7), which finds the feasible set.

It is the gradient flow of |h|^2 / 2, so the one descent integrates it and the one walk crosses
its saddles. An inequality counts in h only where it is broken.
"""

from collections.abc import Callable
from dataclasses import dataclass, field

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.descent import DescentOptions, descend
from saddlewalk.optimize.local.saddle import Walker
from saddlewalk.optimize.problem.curvature import Dense
from saddlewalk.optimize.problem.differences import hessian_from_gradients
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import FEASIBLE, Constraints, Region, row_norms

APPROACH = DescentOptions(steps=100, tolerance=1e-8, stall=1e-3, radius=0.1)
NEAR = 1e-5  # from this distance Newton corrections finish the approach


@dataclass
class Violation(Problem):
    """|h|^2 / 2 within the bounds. The weights make rows in different units comparable."""

    constraints: Constraints
    weights: Array
    region: Region = field()

    @classmethod
    def around(cls, region: Region, x: Array) -> "Violation":
        assert region.constraints is not None
        norms = row_norms(region.constraints.jacobian(x))
        weights = np.where(norms > 1e-100, 1 / norms, 1.0)
        return cls(region.constraints, weights, Region(region.lower, region.upper))

    def value(self, x: Array) -> float:
        h = self.weights * excess(self.constraints, x)
        return 0.5 * float(h @ h)

    def expand(self, x: Array, exact: bool) -> Expansion:
        h = self.weights * excess(self.constraints, x)
        counted = self.weights * (self.constraints.equal | (h != 0))
        jacobian = counted[:, None] * self.constraints.jacobian(x)
        gradient, curvature = h @ jacobian, jacobian.T @ jacobian
        if exact:
            curvature = hessian_from_gradients(self.gradient, x, np.full(len(x), 1e-5), self.region)
        return Expansion(0.5 * float(h @ h), gradient, Dense(curvature))


def excess(constraints: Constraints, x: Array) -> Array:
    """By how much each row is broken."""
    values = constraints.values(x)
    return np.where(constraints.equal, values, np.maximum(values, 0.0))


def approach(region: Region, x: Array, stopped: Callable[[], bool]) -> tuple[Array, bool]:
    """Where the flow from x ends, and whether that is feasible: it can rest short of h = 0."""
    x = region.clip(x)
    if region.constraints is None or not excess(region.constraints, x).any():
        return x, True
    if not len(x):
        return x, bool(np.abs(excess(region.constraints, x)).max() <= FEASIBLE)
    if (restored := region.restore(x)) is not None:  # implicit steps with dt as long as can be
        return restored, True
    violation = Violation.around(region, x)
    end = descend(violation, x, APPROACH, stopped, watch=lambda _, here, __: here.value < NEAR**2)
    restored = region.restore(end.x)
    return (end.x, False) if restored is None else (restored, True)


def escape(
    region: Region, x: Array, heading: Array, stride: float, stopped: Callable[[], bool]
) -> Array:
    """Leave the component of a feasible x over a pass of |h|^2 / 2. Gives a point beyond it."""
    violation = Violation.around(region, x)
    outside = region.clip(x + stride * heading)
    for _ in range(int(2 / stride)):  # inside inequalities there is no slope to climb
        if violation.value(outside) != 0:
            break
        outside = region.clip(outside + stride * heading)
    uphill = violation.gradient(outside)
    if not uphill @ uphill > 0:
        return outside
    top = Walker(violation, APPROACH, stopped).drag(
        outside, uphill / np.linalg.norm(uphill), stride
    )
    return top.x + stride * top.heading
