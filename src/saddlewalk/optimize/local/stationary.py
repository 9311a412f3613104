"""What the exact curvature says of a point: is it stationary, and of which index?"""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.curvature import Curvature
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import ActiveSet, orthonormal, project, row_norms

SETTLED = 1e-5  # a point whose Newton step is shorter than this is stationary


@dataclass(frozen=True)
class ReducedHessian:
    """The curvature of the Lagrangian on the face that holds a point, symmetries removed."""

    here: Expansion
    active_set: ActiveSet
    normals: Array  # (variables, count): of the face and of the symmetries
    curvature: Curvature
    eigenvalues: Array  # the lowest, ascending; none at a vertex
    modes: Array  # (variables, eigenvalues)

    @property
    def eigenvalue_error(self) -> float:
        """Eigenvalues closer to zero than this have no known sign."""
        rounding = 1e-13 * (self.here.curvature.size() + np.abs(self.here.gradient).max())
        return max(self.here.eigenvalue_error, rounding, 1e-150)

    def newton(self, beside: Array | None = None) -> Array | None:
        """Newton's step down on the face, normal to `beside`; None if it would not be a minimum."""
        normals, curvature = self.normals, self.curvature
        if beside is not None:
            normals, curvature = (
                np.column_stack([normals, beside]),
                curvature.without(beside[:, None]),
            )
        if normals.shape[1] >= len(normals):
            return np.zeros(len(normals))
        solve = curvature.solver(self.eigenvalue_error)
        if solve is None:
            return None
        return -project(solve(project(self.here.gradient, normals)), normals)

    def negligible(self, step: Array) -> bool:
        """Whether a Newton step is too short, or gains too little, to tell from none."""
        if (np.abs(step) <= SETTLED * self.here.length).all():
            return True
        unseen = 1e-13 * abs(self.here.value) + 4 * self.here.value_error
        return bool(
            abs(step @ self.here.gradient) <= unseen + SETTLED**2 * self.here.eigenvalue_error
        )

    def pinch(self) -> Array | None:
        """The direction along which two walls that hold the point run together, if they do."""
        normals = np.hstack([self.active_set.fixed, self.active_set.walls])
        if normals.shape[1] < 2 or not self.active_set.held.any():
            return None
        directions, sizes, _ = np.linalg.svd(normals, full_matrices=False)
        return directions[:, -1] if sizes[-1] < 2e-3 else None

    def exits(self) -> Array:
        """Ways out of a minimum, as rows: both ways along each soft mode, then off each wall."""
        soft = np.stack([self.modes.T, -self.modes.T], axis=1).reshape(-1, len(self.modes))
        edges: Array = -np.linalg.pinv(project(self.active_set.walls, self.active_set.fixed))
        return np.vstack([soft, edges / row_norms(edges)[:, None]])


def reduced_hessian(
    problem: Problem, x: Array, count: int, heading: Array | None = None
) -> ReducedHessian | None:
    """The `count` softest modes at x; None if the derivatives are not finite there.

    The slope along a `heading` is left out in deciding which constraints hold.
    """
    here = problem.expand(x, exact=True)
    if not np.isfinite(here.curvature.times(np.ones(len(x))).sum() + here.gradient.sum()):
        return None
    region = problem.feasible_region(x)
    active_set = region.active_set(
        x, here.gradient, least=10 * here.eigenvalue_error * float(np.min(here.length))
    )
    if heading is not None:
        sliding = region.active_set(x, here.gradient, heading[:, None])
        if sliding.walls.size > active_set.walls.size:
            active_set = replace(sliding, fixed=active_set.fixed)
    normals = active_set.normals()
    zero_modes = orthonormal(problem.symmetries(x))
    if normals.size and zero_modes.size:  # A symmetry that would leave a bound is none.
        _, sizes, mixes = np.linalg.svd(normals.T @ zero_modes)
        zero_modes = zero_modes @ mixes[np.count_nonzero(sizes > 1e-8) :].T
    normals = np.hstack([normals, zero_modes])
    curvature = here.curvature.without(normals) if normals.size else here.curvature
    count = min(count, len(x) - normals.shape[1])
    if count < 1:
        return ReducedHessian(
            here, active_set, normals, curvature, np.zeros(0), np.zeros((len(x), 0))
        )
    return ReducedHessian(here, active_set, normals, curvature, *curvature.lowest_modes(count))
