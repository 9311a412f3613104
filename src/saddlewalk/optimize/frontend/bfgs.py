"""Curvature learnt from gradients, for problems whose Hessian costs too many calls."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.region import Region, project

FIRST_STEP = 0.1  # the length of a step that knows no curvature yet
SHRINK = 0.7


@dataclass
class Bfgs:
    """A BFGS estimate of the Lagrangian's Hessian, from the gradients along one path."""

    known: Array | None = None  # an exact Hessian to begin from
    _matrix: Array | None = None
    _last: tuple[Array, Array, Array | None] | None = None  # point, gradient, constraint Jacobian
    _guessed: bool = False

    def update(self, u: Array, gradient: Array, region: Region | None) -> Array:
        if not np.isfinite(gradient).all():
            return np.eye(len(u))
        jacobian = region.constraints.jacobian(u) if region and region.constraints else None
        if self._matrix is None:
            self._matrix = self._first(u, gradient, region)
        elif self._last is not None and (step := u - self._last[0]).any():
            change = gradient - self._last[1]
            if region and jacobian is not None and self._last[2] is not None:
                change += region.active_set(u, gradient).multipliers @ (jacobian - self._last[2])
            if np.isfinite(change).all():
                self._matrix = self._learn(self._matrix, step, change)
        self._last = u, gradient, jacobian
        return self._matrix

    def _first(self, u: Array, gradient: Array, region: Region | None) -> Array:
        free = project(gradient, region.active_set(u, gradient).normals()) if region else gradient
        guess = (np.linalg.norm(free) + 1e-3 * np.linalg.norm(gradient)) / FIRST_STEP + 1e-150
        if self.known is not None and np.isfinite(self.known).all() and self.known.any():
            sizes, modes = np.linalg.eigh(self.known)
            return (modes * np.maximum(np.abs(sizes), 1e-6 * np.abs(sizes).max())) @ modes.T
        self._guessed = True
        return guess * np.eye(len(u))

    def _learn(self, matrix: Array, step: Array, change: Array) -> Array:
        product = matrix @ step
        expected, seen = float(step @ product), float(step @ change)
        if not expected > 0:
            return matrix
        # BFGS is slow to unlearn too much curvature, so part of an excess is taken off the whole.
        factor = (
            max(seen / expected, 0.3) if self._guessed else min(max(seen / expected, SHRINK), 1.0)
        )
        matrix, product, expected = factor * matrix, factor * product, factor * expected
        self._guessed = False
        if seen < 0.1 * expected:  # to stay positive definite, learn only that the way is flat
            change, seen = 0.3 * product, 0.3 * expected
        return matrix + np.outer(change, change / seen) - np.outer(product, product / expected)
