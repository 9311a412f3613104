"""Symmetric second-derivative matrices, seen through what the optimiser asks of them."""

from abc import ABC, abstractmethod
from collections.abc import Callable
from dataclasses import dataclass

import numpy as np
from scipy.linalg import eigh
from scipy.linalg.lapack import dpotrs

from saddlewalk.arrays import Array

Solver = Callable[[Array], Array]


class Curvature(ABC):
    """A symmetric matrix H."""

    iterative = False  # its solves are cut short, so they gain from being `preconditioned`

    @abstractmethod
    def solver(self, damping: float) -> Solver | None:
        """b -> (H + damping I)^-1 b, or None if that matrix is not positive definite."""

    @abstractmethod
    def times(self, v: Array) -> Array:
        """H v."""

    @abstractmethod
    def lowest_modes(self, count: int) -> tuple[Array, Array]:
        """The lowest eigenvalues, ascending, and their eigenvectors as columns."""

    @abstractmethod
    def size(self) -> float:
        """The order of magnitude of H's largest eigenvalue."""

    @abstractmethod
    def without(self, normals: Array) -> "Curvature":
        """P H P + c N N^T with P = I - N N^T, for orthonormal columns N and c above H's spectrum.

        This is H on the plane normal to N: the columns of N become its stiffest modes.
        """

    def preconditioned(self, activity: Array) -> "Curvature":
        """H, told each variable's recent share of the squared gradient (of mean one)."""
        return self


@dataclass(frozen=True)
class Dense(Curvature):
    """A matrix that is stored whole."""

    matrix: Array

    def solver(self, damping: float) -> Solver | None:
        damped = self.matrix.copy()
        damped.flat[:: len(damped) + 1] += damping
        try:
            upper = np.linalg.cholesky(damped).T  # NumPy's releases the GIL
        except np.linalg.LinAlgError:
            return None
        return lambda b: dpotrs(upper, b)[0]

    def times(self, v: Array) -> Array:
        return self.matrix @ v

    def lowest_modes(self, count: int) -> tuple[Array, Array]:
        return eigh(self.matrix, subset_by_index=(0, min(count, len(self.matrix)) - 1))

    def size(self) -> float:
        return float(np.abs(self.matrix.diagonal()).max())

    def without(self, normals: Array) -> "Dense":
        stiffness = 2 * np.abs(self.matrix).sum(axis=0).max() + np.finfo(float).tiny
        product = self.matrix @ normals
        half = (
            product - 0.5 * normals @ (normals.T @ product) - 0.5 * stiffness * normals
        ) @ normals.T
        return Dense(self.matrix - half - half.T)


@dataclass(frozen=True)
class Arrow(Curvature):
    """Shared variables first, then groups of variables that do not meet each other.

    The groups (the start states of many records) are eliminated by a Schur complement, so a
    solve costs time linear in their number.
    """

    shared: Array  # (shared, shared)
    cross: Array  # (groups, width, shared)
    own: Array  # (groups, width, width)

    def solver(self, damping: float) -> Solver | None:
        try:
            lower = np.linalg.cholesky(self.own + damping * np.eye(self.own.shape[1]))
        except np.linalg.LinAlgError:
            return None
        whiten = np.linalg.inv(lower)
        coupling = (whiten @ self.cross).reshape(-1, len(self.shared))
        solve_shared = Dense(self.shared - coupling.T @ coupling).solver(damping)
        if solve_shared is None:
            return None

        def solve(b: Array) -> Array:
            b_shared, b_own = self._split(b)
            whitened = np.einsum("gij,gj->gi", whiten, b_own)
            shared = solve_shared(b_shared - whitened.ravel() @ coupling)
            rest = whitened - (coupling @ shared).reshape(b_own.shape)
            return np.concatenate([shared, np.einsum("gji,gj->gi", whiten, rest).ravel()])

        return solve

    def times(self, v: Array) -> Array:
        shared, own = self._split(v)
        head = self.shared @ shared + np.tensordot(own, self.cross, 2)
        tail = self.cross @ shared + np.einsum("gij,gj->gi", self.own, own)
        return np.concatenate([head, tail.ravel()])

    def lowest_modes(self, count: int) -> tuple[Array, Array]:
        return self.dense().lowest_modes(count)

    def size(self) -> float:
        return max(Dense(self.shared).size(), float(np.abs(self.own).max(initial=0.0)))

    def without(self, normals: Array) -> Curvature:
        shared = normals[: len(self.shared)]
        if normals[len(shared) :].any():
            return self.dense().without(normals)
        cross = self.cross - self.cross @ shared @ shared.T
        return Arrow(Dense(self.shared).without(shared).matrix, cross, self.own)

    def dense(self) -> Dense:
        """The same matrix stored whole, which is quicker when there are few groups."""
        shared = len(self.shared)
        groups, width = self.own.shape[:2]
        matrix = np.zeros((shared + groups * width,) * 2)
        matrix[:shared, :shared] = self.shared
        for group, block in enumerate(self.own):
            place = slice(shared + group * width, shared + (group + 1) * width)
            matrix[place, place] = block
        matrix[shared:, :shared] = self.cross.reshape(-1, shared)
        matrix[:shared, shared:] = matrix[shared:, :shared].T
        return Dense(matrix)

    def _split(self, v: Array) -> tuple[Array, Array]:
        return v[: len(self.shared)], v[len(self.shared) :].reshape(self.own.shape[:2])
