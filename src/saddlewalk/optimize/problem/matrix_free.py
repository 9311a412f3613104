"""A curvature known only by its products with vectors, in memory linear in its order."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import cached_property, partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.curvature import Curvature, Solver
from saddlewalk.optimize.problem.region import project


@dataclass(frozen=True)
class MatrixFree(Curvature):
    """Solves by conjugate gradients, and finds modes by Lanczos's method.

    Both are cut off after `iterations` products. A solve cut short still minimises the quadratic
    model over a subspace, so it leads down, and by as much as the descent expects.
    """

    iterative = True

    product: Callable[[Array], Array]
    order: int
    iterations: int = 100
    tolerance: float = 1e-8  # a solve ends when its residual has shrunk by this factor
    semidefinite: bool = False  # known to be, as a Gauss-Newton matrix is
    metric: Array | float = 1.0  # a diagonal D: solves are with H + damping D, preconditioned by D

    def preconditioned(self, activity: Array) -> "MatrixFree":
        """With the metric of RMSprop.

        A few steps of CG otherwise reach only the stiffest weights of a deep network.
        """
        if not self.semidefinite:
            return self  # whose damping must be comparable with its eigenvalues
        scale = (activity + 0.01) ** -0.25
        return replace(self, metric=(scale.mean() / scale) ** 2)

    def solver(self, damping: float) -> Solver | None:
        if not self.semidefinite and not self._ritz[0][0] + damping > 0:
            return None
        return partial(self._solve, damping)

    def times(self, v: Array) -> Array:
        return self.product(v)

    def lowest_modes(self, count: int) -> tuple[Array, Array]:
        values, mixes, basis = self._ritz
        return values[:count], basis.T @ mixes[:, :count]

    def size(self) -> float:
        return self._power(2)

    def without(self, normals: Array) -> "MatrixFree":
        stiffness = self._ceiling

        def product(v: Array) -> Array:
            within = project(v, normals)
            return project(self.product(within), normals) + stiffness * (v - within)

        return replace(self, product=product)

    @cached_property
    def _ceiling(self) -> float:
        return 3 * self._power(8) + float(np.finfo(float).tiny)

    def _power(self, steps: int) -> float:
        """The largest eigenvalue's magnitude from below, by power iteration."""
        v: Array = np.random.default_rng(0).normal(size=self.order)
        for _ in range(steps):
            v = self.product(v / (np.linalg.norm(v) or 1.0))
        return float(np.linalg.norm(v))

    def _solve(self, damping: float, b: Array) -> Array:
        x, residual, direction = np.zeros(self.order), b, b / self.metric
        square = b @ direction
        enough = self.tolerance**2 * square
        for _ in range(self.iterations):
            if not square > enough:
                break
            product = self.product(direction) + damping * self.metric * direction
            if not (curvature := direction @ product) > 0:  # a mode that Lanczos missed
                break
            x = x + square / curvature * direction
            residual = residual - square / curvature * product
            square, before = residual @ (residual / self.metric), square
            direction = residual / self.metric + square / before * direction
        return x

    @cached_property
    def _ritz(self) -> tuple[Array, Array, Array]:
        """The eigenvalues and eigenvectors of H in a Krylov basis, and that basis as rows."""
        count, rng = min(self.iterations, self.order), np.random.default_rng(0)
        basis, small = np.zeros((count, self.order)), np.zeros((count, count))
        product: Array = np.zeros(self.order)
        for i in range(count):
            known = basis[:i].T
            v = project(product, known)
            if not np.linalg.norm(v) > 1e-8 * np.linalg.norm(product):  # the subspace is closed
                v = project(rng.normal(size=self.order), known)
            v = project(v, known)  # a second time, for what rounding left
            basis[i] = v / np.linalg.norm(v)
            product = self.product(basis[i])
            small[i, : i + 1] = basis[: i + 1] @ product
        values, mixes = np.linalg.eigh(small)
        return values, mixes, basis
