"""What the exact curvature says of a point: is it stationary, and of which index?"""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.curvature import Curvature
from saddlewalk.optimize.problem import Expansion, Problem
from saddlewalk.optimize.region import Face, orthonormal, project, region_of, row_norms

SETTLED = 1e-5  # a point whose Newton step is shorter than this is stationary


@dataclass(frozen=True)
class Survey:
    """The curvature of the Lagrangian on the face that holds a point, symmetries removed."""

    here: Expansion
    face: Face
    normals: Array  # (variables, count): of the face and of the symmetries
    curvature: Curvature
    eigenvalues: Array  # the lowest, ascending; none at a vertex
    modes: Array  # (variables, eigenvalues)

    @property
    def blur(self) -> float:
        """Eigenvalues closer to zero than this have no known sign."""
        rounding = 1e-13 * (self.here.curvature.size() + np.abs(self.here.gradient).max())
        return max(self.here.blur, rounding, 1e-150)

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
        solve = curvature.solver(self.blur)
        if solve is None:
            return None
        return -project(solve(project(self.here.gradient, normals)), normals)

    def negligible(self, step: Array) -> bool:
        """Whether a Newton step is too short, or gains too little, to tell from none."""
        if (np.abs(step) <= SETTLED * self.here.length).all():
            return True
        unseen = 1e-13 * abs(self.here.value) + 4 * self.here.noise
        return bool(abs(step @ self.here.gradient) <= unseen + SETTLED**2 * self.here.blur)

    def pinch(self) -> Array | None:
        """The direction along which two walls that hold the point run together, if they do."""
        normals = np.hstack([self.face.fixed, self.face.walls])
        if normals.shape[1] < 2 or not self.face.held.any():
            return None
        directions, sizes, _ = np.linalg.svd(normals, full_matrices=False)
        return directions[:, -1] if sizes[-1] < 2e-3 else None

    def exits(self) -> Array:
        """Ways out of a minimum, as rows: both ways along each soft mode, then off each wall."""
        soft = np.stack([self.modes.T, -self.modes.T], axis=1).reshape(-1, len(self.modes))
        edges: Array = -np.linalg.pinv(project(self.face.walls, self.face.fixed))
        return np.vstack([soft, edges / row_norms(edges)[:, None]])


def survey(problem: Problem, x: Array, count: int, heading: Array | None = None) -> Survey | None:
    """The `count` softest modes at x; None if the derivatives are not finite there.

    The slope along a `heading` is left out in deciding which constraints hold.
    """
    here = problem.expand(x, exact=True)
    if not np.isfinite(here.curvature.times(np.ones(len(x))).sum() + here.gradient.sum()):
        return None
    region = region_of(problem, x)
    face = region.face(x, here.gradient, least=10 * here.blur * float(np.min(here.length)))
    if heading is not None:
        sliding = region.face(x, here.gradient, heading[:, None])
        if sliding.walls.size > face.walls.size:
            face = replace(sliding, fixed=face.fixed)
    normals = face.normals()
    if hasattr(problem, "symmetries"):
        # A symmetry that would move a variable off its bound is none.
        zero_modes = orthonormal(problem.symmetries(x))
        if normals.size and zero_modes.size:
            _, sizes, mixes = np.linalg.svd(normals.T @ zero_modes)
            zero_modes = zero_modes @ mixes[np.count_nonzero(sizes > 1e-8) :].T
        normals = np.hstack([normals, zero_modes])
    curvature = here.curvature.without(normals) if normals.size else here.curvature
    count = min(count, len(x) - normals.shape[1])
    if count < 1:
        return Survey(here, face, normals, curvature, np.zeros(0), np.zeros((len(x), 0)))
    return Survey(here, face, normals, curvature, *curvature.lowest_modes(count))
