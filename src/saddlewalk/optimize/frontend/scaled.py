"""A user's functions as a problem: scaled, counted, and given the derivatives that they lack."""

import math
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.errors import SaddlewalkError
from saddlewalk.optimize.frontend.bfgs import Bfgs
from saddlewalk.optimize.frontend.forms import Block, Function, Objective, dense
from saddlewalk.optimize.frontend.space import Space
from saddlewalk.optimize.problem import differences
from saddlewalk.optimize.problem.curvature import Dense
from saddlewalk.optimize.problem.differences import EPSILON, jacobian_by_differences
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import Region, rounding_at
from saddlewalk.optimize.problem.work import Halt, Meter

SAME = 1e-4  # points this close, against the local length, are one
COARSE = 100  # beyond this, steps are so long that a parabola's slope is not enough


@dataclass
class ScaledConstraints:
    """Blocks as rows c(u) = 0 or c(u) <= 0. Their calls are counted but cost no work."""

    blocks: list[Block]
    space: Space
    meter: Meter
    _values: tuple[bytes, Array] | None = None
    _jacobian: tuple[bytes, Array] | None = None

    def __post_init__(self) -> None:
        lower = np.concatenate([block.lower for block in self.blocks])
        upper = np.concatenate([block.upper for block in self.blocks])
        above = np.flatnonzero(upper < np.inf)
        below = np.flatnonzero((lower > -np.inf) & (lower < upper))
        self._source = np.concatenate([above, below])
        self._sign = np.concatenate([np.ones(len(above)), -np.ones(len(below))])
        self._limit = np.concatenate([upper[above], lower[below]])
        self.equal: Mask = (lower == upper)[self._source]

    def values(self, u: Array) -> Array:
        return self._sign * (self._raw(u)[self._source] - self._limit)

    def jacobian(self, u: Array) -> Array:
        if self._jacobian is None or self._jacobian[0] != u.tobytes():
            self._jacobian = u.tobytes(), self._differentiate(u, central=False)
        return self._jacobian[1]

    def curvature(self, u: Array, multipliers: Array) -> Array:
        """sum lambda_i Hess c_i."""
        if all(block.linear for block in self.blocks) or not multipliers.any():
            return np.zeros((len(u), len(u)))
        if all(block.jac for block in self.blocks):
            return differences.hessian_from_gradients(
                lambda v: multipliers @ self._differentiate(v, central=False),
                u,
                self.space.steps(u, 0.45),
                self.space.box,
            )

        def weighed(v: Array) -> float:
            return float(multipliers @ self.values(v))

        value = weighed(u)
        fits = differences.axis_fits(weighed, u, value, self.space.steps(u, 0.25), self.space.box)
        return differences.hessian_from_values(weighed, u, value, *fits)

    def sharpen(self, u: Array) -> None:
        """Make the Jacobian at u accurate to second order."""
        self._jacobian = u.tobytes(), self._differentiate(u, central=True)

    def _raw(self, u: Array) -> Array:
        if self._values is None or self._values[0] != u.tobytes():
            values = [self._evaluate(block, u) for block in self.blocks]
            self._values = u.tobytes(), np.concatenate(values)
        return self._values[1]

    def _evaluate(self, block: Block, u: Array) -> Array:
        values = _call(block.fun, self.space.to_user(u), self.meter, "constraint", 0.0)
        return np.asarray(values, float).ravel()

    def _differentiate(self, u: Array, central: bool) -> Array:
        parts: list[Array] = []
        space, row = self.space, 0
        steps = space.steps(u, 0.36 if central else 0.5)
        for block in self.blocks:
            rows = len(block.lower)
            if block.jac:
                given = _call(block.jac, space.to_user(u), self.meter, "constraint jacobian", 0.0)
                part = _shaped(given, (rows, len(space.free)), "a constraint's jac")
                parts.append(part[:, space.free] * space.scale)
            else:
                fun, values = partial(self._evaluate, block), self._raw(u)[row : row + rows]
                part = jacobian_by_differences(fun, u, values, steps, space.box)
                if central:  # Richardson's rule, which works beside a bound too
                    part = 2 * part - jacobian_by_differences(fun, u, values, steps, space.box, 2)
                parts.append(part)
            row += rows
        return self._sign[:, None] * np.concatenate(parts)[self._source]


@dataclass
class ScaledProblem(Problem):
    """Each task has a copy of its own, which remembers that task's steps."""

    objective: Objective
    blocks: list[Block]
    space: Space
    derivative_cost: float = 0.0  # the work in a call of `jac`; a call of `fun` is one unit
    precise: bool = False  # slopes by differences are worth twice the calls
    invariants: Function | None = None  # the user's fingerprint
    meter: Meter = field(default_factory=Meter)

    def __post_init__(self) -> None:
        self.constraints = None
        if any(np.isfinite([block.lower, block.upper]).any() for block in self.blocks):
            self.constraints = ScaledConstraints(self.blocks, self.space, self.meter)
        box = self.space.box
        if self.constraints or np.isfinite([box.lower, box.upper]).any():
            self.region = Region(box.lower, box.upper, self.constraints)
        self._values: dict[bytes, float] = {}
        self._gradients: dict[bytes, Array] = {}
        self._exact: tuple[bytes, Expansion] | None = None
        self._bfgs = Bfgs()

    def metered(self, meter: Meter) -> "ScaledProblem":
        return replace(self, meter=meter)

    def reset_curvature(self) -> None:
        self._bfgs = Bfgs()

    def value(self, u: Array) -> float:
        if (key := u.tobytes()) not in self._values:
            self._values[key] = self._evaluate(u)
        return self._values[key]

    def gradient(self, u: Array) -> Array:
        if self.objective.paired:
            self.value(u)
        if (key := u.tobytes()) not in self._gradients:
            space = self.space
            if self.objective.jac:
                x, cost = space.to_user(u), self.derivative_cost
                self._keep_gradient(u, _call(self.objective.jac, x, self.meter, "jac", cost))
            else:
                self._gradients[key] = jacobian_by_differences(
                    self._evaluate, u, self.value(u), space.steps(u, 0.5), space.box
                )
        return self._gradients[key]

    def expand(self, u: Array, exact: bool) -> Expansion:
        if self._exact and self._exact[0] == u.tobytes() and exact:
            return self._exact[1]
        value, length = self.value(u), self.space.length(u)
        if not exact:
            gradient = self.gradient(u)
            curvature = self._bfgs.update(u, gradient, self.region)
            return Expansion(value, gradient, Dense(curvature), length=length)
        gradient, hessian, eigenvalue_error = self._second_order(u)
        # A point is placed, and held to the constraints, only so well; its value follows the slope.
        noise = float(np.abs(gradient).sum()) * rounding_at(u)
        if self.region and self.constraints and np.isfinite(gradient).all():
            self.constraints.sharpen(u)
            bending = self.constraints.curvature(u, self.region.active_set(u, gradient).multipliers)
            hessian, eigenvalue_error = (
                hessian + bending,
                eigenvalue_error + 10 * self._truncation(u, bending),
            )
        self._gradients[u.tobytes()] = gradient
        self._bfgs = Bfgs(known=hessian)
        self._exact = (
            u.tobytes(),
            Expansion(
                value,
                gradient,
                Dense(hessian),
                length=length,
                eigenvalue_error=eigenvalue_error,
                value_error=noise,
                resolution=10 * self.space.steps(u, 0.28),
            ),
        )
        return self._exact[1]

    def same(self, a: Array, b: Array) -> bool:
        if known := self.fingerprint(a):
            return bool((np.abs(self._invariants(b) - known[0]) <= known[1]).all())
        return bool((np.abs(a - b) <= SAME * self.space.length(a)).all())

    def fingerprint(self, u: Array) -> tuple[Array, Array] | None:
        """Its units are unknown, so the tolerance is what a move too short to count does to it."""
        if self.invariants is None:
            return None
        shifts = SAME * self.space.length(u) * np.random.default_rng(0).normal(size=(4, len(u)))
        own, *near = (self._invariants(v) for v in (u, *self.space.box.clip(u + shifts)))
        if any(other.shape != own.shape for other in near):
            raise SaddlewalkError("fingerprint must always return as many numbers")
        return own, np.abs(near - own).max(axis=0) + 1e-12 * np.abs(own)

    def _invariants(self, u: Array) -> Array:
        assert self.invariants is not None
        given = np.ravel(self.invariants(self.space.to_user(u)))
        if not (given.size and given.dtype.kind in "biuf" and np.isfinite(given).all()):
            raise SaddlewalkError("fingerprint must return finite numbers")
        return given.astype(float)

    def _second_order(self, u: Array) -> tuple[Array, Array, float]:
        """The objective's gradient and Hessian, and the error of the Hessian's eigenvalues."""
        space, objective, value = self.space, self.objective, self.value(u)
        if objective.jac or objective.paired:
            gradient = self.gradient(u)
            if not objective.hess:
                steps = space.steps(u, 0.5)
                hessian = differences.hessian_from_gradients(self.gradient, u, steps, space.box)
                rounding = 10 * EPSILON * np.abs(gradient).max() / steps.min()
                return gradient, hessian, self._truncation(u, hessian) + rounding
        else:
            fit = partial(differences.axis_fits, self._evaluate, u, value, box=space.box)
            fits = fit(space.steps(u, 0.28))
            gradient = differences.slopes(*fits)
            if self.precise or space.coarseness(u).max() > COARSE:
                gradient = differences.extrapolated_slopes(fits, fit(space.steps(u, 0.28) / 2))
            if not objective.hess:
                hessian = differences.hessian_from_values(self._evaluate, u, value, *fits)
                rounding = 10 * EPSILON * abs(value) / np.abs(fits[0]).min() ** 2
                return gradient, hessian, self._truncation(u, hessian) + rounding
        cost = self.derivative_cost * len(u)
        x = space.to_user(u)
        if objective.by_products:
            products = (partial(objective.hess, p=axis) for axis in np.eye(len(x)))
            given = [_call(each, x.copy(), self.meter, "hess", cost / len(x)) for each in products]
        else:
            given = _call(objective.hess, x, self.meter, "hess", cost)
        hessian = _shaped(given, (len(space.free),) * 2, "hess")[np.ix_(space.free, space.free)]
        hessian = 0.5 * (hessian + hessian.T) * np.outer(space.scale, space.scale)
        return gradient, hessian, 1e-10 * np.abs(hessian).max()

    def _truncation(self, u: Array, hessian: Array) -> float:
        """The error that the length of the steps leaves in a Hessian by differences."""
        return 1e-7 * float(np.sqrt(self.space.coarseness(u).max()) * np.abs(hessian).max())

    def _evaluate(self, u: Array) -> float:
        cost = max(self.derivative_cost, 1.0) if self.objective.paired else 1.0
        result = _call(self.objective.fun, self.space.to_user(u), self.meter, "fun", cost)
        if self.objective.paired:
            if not isinstance(result, tuple | list) or len(result) != 2:
                raise SaddlewalkError("with jac=True, fun must return a value and a gradient")
            self._keep_gradient(u, result[1])
            result = result[0]
        if not isinstance(result, float):
            if result is None or np.size(result) != 1:
                raise SaddlewalkError("fun must return one number")
            result = np.asarray(result, float).item()
        return float(result) if math.isfinite(result) else math.inf

    def _keep_gradient(self, u: Array, given: Any) -> None:
        gradient = _shaped(given, self.space.free.shape, "jac")
        self._gradients[u.tobytes()] = gradient[self.space.free] * self.space.scale


def _call(function: Function, x: Array, meter: Meter, kind: str, cost: float) -> Any:
    """Every call of a user's function goes through here."""
    if meter.calls["fun"] + meter.calls["constraint"] and meter.stopped():
        raise Halt
    meter.charge(kind, cost)
    try:
        return function(x)
    except KeyboardInterrupt:
        meter.interrupted = True
        raise Halt from None


def _shaped(given: Any, shape: tuple[int, ...], name: str) -> Array:
    array = dense(given)
    if array.size != math.prod(shape):
        raise SaddlewalkError(f"{name} returned shape {array.shape}, not {shape}")
    return array.reshape(shape)
