"""The feasible set, handled by active sets.

The paper turns inequalities into equalities with slack variables. Those copy every minimum,
add false saddles and trap a variable on its bound, so here an inequality is simply held as an
equality for as long as its multiplier is positive.
"""

from dataclasses import dataclass
from typing import Protocol

import numpy as np

from saddlewalk.arrays import Array, Mask

# Distances from a constraint's surface, |c| / |grad c|:
ON_SURFACE = 1e-12  # what a correction aims for
FEASIBLE = 1e-9  # what is accepted when rounding allows no better
TOUCHING = 1e-8
CUSP = 1e-6  # from the corner where several surfaces meet
MAX_CORRECTIONS = 20


class Constraints(Protocol):
    """c(x) = 0 in the rows marked `equal`, and c(x) <= 0 in the others."""

    @property
    def equal(self) -> Mask:
        """Which rows are equalities."""

    def values(self, x: Array) -> Array:
        """c(x)."""

    def jacobian(self, x: Array) -> Array:
        """(rows, variables)."""


@dataclass(frozen=True)
class ActiveSet:
    """The constraints that hold a point back against a gradient."""

    at_bound: Mask  # variables held on a bound
    held: Mask  # rows held at zero
    multipliers: Array  # one a row
    fixed: Array  # (variables, count): orthonormal normals of equalities and frozen directions
    walls: Array  # (variables, count): outward unit normals of the bounds and inequalities held
    lagrangian_gradient: Array  # the gradient of the Lagrangian

    def normals(self) -> Array:
        """An orthonormal basis of the directions that leave the face."""
        if not self.walls.size:
            return self.fixed
        if not self.fixed.size and not self.held.any():
            return self.walls
        return orthonormal(np.hstack([self.fixed, self.walls]))


@dataclass(frozen=True)
class Region:
    """Bounds, which may be infinite, and any further constraints."""

    lower: Array
    upper: Array
    constraints: Constraints | None = None

    def clip(self, x: Array) -> Array:
        return np.minimum(np.maximum(x, self.lower), self.upper)

    def linearised(self, x: Array) -> tuple[Array, Array, Array, Mask]:
        """Each row's signed distance from its surface, unit normal, gradient norm and kind."""
        if self.constraints is None:
            return np.zeros(0), np.zeros((0, len(x))), np.zeros(0), np.zeros(0, bool)
        jacobian = np.nan_to_num(self.constraints.jacobian(x), posinf=0.0, neginf=0.0)
        norms = row_norms(jacobian)
        distances = self.constraints.values(x) / norms
        return distances, jacobian / norms[:, None], norms, self.constraints.equal

    def active_set(
        self, x: Array, gradient: Array, frozen: Array | None = None, least: float = 0.0
    ) -> ActiveSet:
        """Split the gradient into what the constraints bear and what is left to move x.

        A wall that bears no more than `least` does not hold the point.
        """
        distances, normals, norms, equal = self.linearised(x)
        side = (x >= self.upper).astype(float) - (x <= self.lower)
        bounds, rows = np.flatnonzero(side), np.flatnonzero(~equal & (distances > -TOUCHING))
        walls = np.zeros((len(x), len(bounds) + len(rows)))
        walls[bounds, np.arange(len(bounds))] = side[bounds]
        walls[:, len(bounds) :] = normals[rows].T
        level = normals[equal].T if frozen is None else np.hstack([normals[equal].T, frozen])
        fixed = orthonormal(level)
        if not walls.size or not (fixed.size or rows.size):
            forces = np.maximum(-gradient @ walls, 0.0)
        else:
            from scipy.optimize import nnls

            forces = nnls(project(walls, fixed), -project(gradient, fixed), maxiter=50 * len(x))[0]
        forces[forces <= least] = 0.0
        lagrangian_gradient = gradient + walls @ forces
        multipliers = np.zeros(len(equal))
        multipliers[rows] = forces[len(bounds) :]
        if equal.any():
            multipliers[equal] = np.linalg.lstsq(level, -lagrangian_gradient)[0][: equal.sum()]
            lagrangian_gradient = lagrangian_gradient + multipliers[equal] @ normals[equal]
        at_bound = np.zeros(len(x), bool)
        at_bound[bounds] = forces[: len(bounds)] > 0
        held = equal | (multipliers > 0)
        return ActiveSet(
            at_bound, held, multipliers / norms, fixed, walls[:, forces > 0], lagrangian_gradient
        )

    def restore(
        self,
        x: Array,
        held: Mask | None = None,
        at_bound: Mask | None = None,
        frozen: Array | None = None,
        jacobian: Array | None = None,
    ) -> Array | None:
        """A feasible point close to x, by least-norm Newton corrections; None if they fail.

        Rows that are `held` end at zero. A `jacobian` from a point nearby saves computing one.
        """
        x = self.clip(x)
        if self.constraints is None:
            return x
        held = self.constraints.equal if held is None else held
        free = np.ones(len(x), bool) if at_bound is None else ~at_bound
        rows, last, failures = held.copy(), np.inf, 0
        rounding = rounding_at(x)
        values = self.constraints.values(x)
        for _ in range(MAX_CORRECTIONS):
            excess = np.where(held, np.abs(values), np.maximum(values, 0.0))
            if not excess.any():
                return x
            jacobian = self.constraints.jacobian(x) if jacobian is None else jacobian
            norms = row_norms(jacobian)
            error = (excess / norms).max()
            slow = error > 0.3 * last
            if error <= rounding + (FEASIBLE if slow else ON_SURFACE):
                return None if self._beyond_cusp(x, values, held, jacobian) else x
            failures += error >= last
            if failures > 2 or not np.isfinite(error + norms.sum()):
                return None
            if slow:
                jacobian = self.constraints.jacobian(x)
                norms = row_norms(jacobian)
            if (excess / norms)[held].max(initial=0.0) < 0.1 * error:
                rows |= values > 0  # only now, since meeting the held rows may mend the others
            moved = self._correct(
                x, (values / norms)[rows], (jacobian.T / norms).T[rows], free, frozen
            )
            step, before = moved - x, values
            if not step @ step > 0:
                close = error <= rounding + FEASIBLE
                return x if close and not self._beyond_cusp(x, values, held, jacobian) else None
            x, values, last = moved, self.constraints.values(moved), error
            if error > FEASIBLE:  # Broyden's update; closer in, it would learn only rounding
                jacobian = jacobian + np.outer(
                    values - before - jacobian @ step, step / (step @ step)
                )
        return None

    def _beyond_cusp(self, x: Array, values: Array, held: Mask, jacobian: Array) -> bool:
        """Where surfaces meet tangentially, a point close to each can be far from their corner."""
        near = held | (values > -FEASIBLE * row_norms(jacobian))
        gaps, free = np.where(held, values, np.maximum(values, 0.0)), np.ones(len(x), bool)
        if near.sum() + np.count_nonzero((x <= self.lower) | (x >= self.upper)) < 2:
            return False

        def distance(rows: Array) -> float:
            norms = row_norms(rows)
            corner = self._correct(x, gaps[near] / norms, rows / norms[:, None], free, None)
            return float(np.abs(corner - x).max()) - rounding_at(x)

        assert self.constraints is not None
        suspect = distance(jacobian[near]) > 100 * ON_SURFACE  # by a Jacobian from nearby
        return suspect and distance(self.constraints.jacobian(x)[near]) > CUSP

    def _correct(
        self, x: Array, distances: Array, normals: Array, free: Mask, frozen: Array | None
    ) -> Array:
        """The nearest point of the linearised surfaces that keeps within the bounds."""
        if frozen is not None:
            normals = np.vstack([normals, frozen.T])
            distances = np.concatenate([distances, np.zeros(frozen.shape[1])])
        moved = x.copy()
        while free.any() and np.isfinite(normals).all():
            moved[free] -= np.linalg.lstsq(normals[:, free], distances + normals @ (moved - x))[0]
            inside = self.clip(moved)
            if not (np.abs(inside - moved) > 0).any():
                break
            moved, free = inside, free & (inside == moved)
        return moved


def rounding_at(x: Array) -> float:
    """The distance from a surface that the spacing of floats near x may leave."""
    return float(4 * np.finfo(float).eps * np.abs(x).max())


def row_norms(matrix: Array) -> Array:
    """Never zero, so that they can be divided by."""
    return np.sqrt(np.einsum("ij,ij->i", matrix, matrix)) + 1e-150


def orthonormal(columns: Array) -> Array:
    """A basis of the span of columns that are of order one; they may depend on each other."""
    if not columns.size:
        return columns
    if columns.shape[1] == 1 and (norm := np.sqrt(np.vdot(columns, columns))) > 0:
        return columns / norm
    basis, sizes, _ = np.linalg.svd(columns, full_matrices=False)
    return basis[:, sizes > 1e-7 * sizes[0]]


def project(vectors: Array, normals: Array) -> Array:
    """What is left of the vectors in the plane normal to orthonormal columns."""
    return vectors - normals @ (normals.T @ vectors) if normals.size else vectors
