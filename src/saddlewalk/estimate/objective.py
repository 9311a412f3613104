"""Training any family of systems, as a problem for the optimiser."""

from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any, Generic, TypeVar

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.loss import Derivatives, Loss
from saddlewalk.optimize.problem.curvature import Arrow
from saddlewalk.optimize.problem.matrix_free import MatrixFree
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Costs

DENSE_STARTS = 48  # up to this many start-state variables, a dense solve beats eliminating them
PROBE = 0.1  # the share of a step at which the residuals' second derivative is measured
CG_STEPS, CG_TOLERANCE = 20, 0.02  # of one Gauss-Newton step, which need not be exact
LANCZOS_STEPS = 100
UNFELT = 1e-11  # of the largest curvature: a direction that no output feels
SAME_PARAMETERS = 1e-3
SAME_OUTPUTS = 1e-4  # as a share of the squared error
SIGNATURE = 2048  # outputs by which two points are told apart

Kind = TypeVar("Kind", bound=Loss)


@dataclass
class Objective(Problem, Generic[Kind]):
    """A loss plus the Gaussian prior x . penalty x / 2."""

    loss: Kind
    penalty: Array  # (variables,)
    costs: Costs = field(default_factory=Costs)
    region: Region | None = None
    # (x, multipliers, directions of theta) -> the constraints' Hessian times each direction
    constraint_hessian: Callable[[Array, Array, Array], Array] | None = None

    def __post_init__(self) -> None:
        self._signatures: dict[bytes, tuple[Array, float]] = {}

    def __getstate__(self) -> dict[str, Any]:
        return vars(self) | {"_signatures": {}}

    def value(self, x: Array) -> float:
        return self.loss.value(x) + 0.5 * float(x @ (self.penalty * x))

    def gradient(self, x: Array) -> Array:
        return self.loss.gradient(x) + self.penalty * x

    def expand(self, x: Array, exact: bool) -> Expansion:
        if not self.loss.dense:
            return self._matrix_free(x, exact)
        found = self._derivatives(x, exact)
        if exact and self.constraint_hessian:
            found.shared[:] += self._lagrangian_term(x, found.gradient)(np.eye(len(found.shared)))
        arrow = Arrow(found.shared, found.cross, found.own)
        curvature = arrow.dense() if len(x) - self.loss.parameters <= DENSE_STARTS else arrow

        def residual_curvature(step: Array) -> Array:
            # r(x + h d) - r = h J d + h^2 r_dd / 2
            straight = curvature.times(step) - self.penalty * step
            return 2 / PROBE * (found.residual_change(x + PROBE * step) / PROBE - straight)

        bending = None if exact else residual_curvature
        return Expansion(self.value(x), found.gradient, curvature, bending)

    def marginal_curvature(self, x: Array) -> Array:
        """The Gauss-Newton matrix of theta, with the start states free to follow."""
        _, shared, cross, own, _ = self._derivatives(x, exact=False)
        if not np.isfinite(own).all():
            return np.full_like(shared, np.nan)
        followed = np.linalg.pinv(own, hermitian=True) @ cross
        return shared - np.tensordot(cross, followed, ((0, 1), (0, 1)))

    def symmetries(self, x: Array) -> Array:
        if (known := self.loss.symmetries(x)) is not None:
            return known
        if not self.loss.dense:
            return super().symmetries(x)
        curvature = self.expand(x, exact=False).curvature
        sizes, directions = curvature.lowest_modes(len(x))
        return directions[:, sizes <= UNFELT * curvature.size()]

    def same(self, a: Array, b: Array) -> bool:
        """Flipped, permuted and rotated copies of a network are told by their equal outputs."""
        if self.loss.identifiable:
            return bool(np.abs(a - b).max() <= SAME_PARAMETERS)
        (first, error), (second, _) = self._signature(a), self._signature(b)
        return float(np.mean((first - second) ** 2)) <= SAME_OUTPUTS * max(error, 1e-12)

    def _derivatives(self, x: Array, exact: bool) -> Derivatives:
        found, p = self.loss.derivatives(x, exact), self.loss.parameters
        found.shared.flat[:: p + 1] += self.penalty[:p]
        starts = self.penalty[p:].reshape(*found.own.shape[:2], 1)
        own = found.own + starts * np.eye(found.own.shape[1])
        return found._replace(gradient=found.gradient + self.penalty * x, own=own)

    def _matrix_free(self, x: Array, exact: bool) -> Expansion:
        (gradient, times), p = self.loss.products(x, exact), self.loss.parameters
        gradient = gradient + self.penalty * x
        term = self._lagrangian_term(x, gradient) if exact and self.constraint_hessian else None

        def product(v: Array) -> Array:
            total = np.asarray(times(v)) + self.penalty * v
            if term:
                total[:p] += term(v[None, :p])[0]
            return total

        if exact:
            return Expansion(self.value(x), gradient, MatrixFree(product, len(x), LANCZOS_STEPS))
        curvature = MatrixFree(product, len(x), CG_STEPS, CG_TOLERANCE, semidefinite=True)
        return Expansion(self.value(x), gradient, curvature)

    def _lagrangian_term(self, x: Array, gradient: Array) -> Callable[[Array], Array]:
        """What the constraints add to the Hessian, as a product."""
        hessian = self.constraint_hessian
        assert self.region and hessian
        multipliers = self.region.active_set(x, np.nan_to_num(gradient)).multipliers
        return lambda directions: hessian(x, multipliers, directions)

    def _signature(self, x: Array) -> tuple[Array, float]:
        """Weighted outputs from all along the records, and the loss.

        They are kept, since the driver compares each new minimum with many, on its one thread.
        """
        if (key := x.tobytes()) not in self._signatures:
            y_hat, samples = self.loss.simulate(x), self.loss.samples
            error = 0.5 * np.nansum((samples.weight * (y_hat - samples.y)) ** 2) / self.loss.count
            some = samples.weight * y_hat[:: y_hat.size // SIGNATURE + 1]
            self._signatures[key] = some, float(error)
        return self._signatures[key]


def output_weights(errors: Array, widest: float) -> Array:
    """Each output counts by the inverse of its RMS error, as under Gaussian noise.

    `errors` are mean squares. No two weights differ by more than the factor `widest`.
    """
    spread = np.sqrt(np.nan_to_num(errors) + 1e-30)
    weights = 1 / np.maximum(spread, spread.max() / widest)
    return weights / np.sqrt(np.mean(weights**2))
