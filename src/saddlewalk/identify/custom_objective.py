"""Fitting a user's model, as a problem for the optimiser."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cached_property, partial

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.data.records import Record
from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.dynamics import Dynamics
from saddlewalk.identify.objective import DENSE_STARTS, PROBE
from saddlewalk.optimize.problem.curvature import Arrow, Curvature
from saddlewalk.optimize.problem.matrix_free import MatrixFree
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Costs

MOST_DENSE = 500  # parameters; above this the matrix costs more than a solve by products
MOST_SLOPES = 2**26  # nor if the Jacobian would have more entries than this
CG_STEPS, CG_TOLERANCE = 20, 0.02  # of one Gauss-Newton step, which need not be exact
LANCZOS_STEPS = 100
UNFELT = 1e-11  # of the largest curvature
SAME = 1e-3  # in the scaled variables


@dataclass(frozen=True)
class Rules:
    """The user's constraints, which see the parameters and not the start states."""

    dynamics: Dynamics

    @cached_property
    def equal(self) -> Mask:
        return np.array(passes.rules(self.dynamics, np.zeros(len(self.dynamics.variables)))[1])

    def values(self, x: Array) -> Array:
        return np.array(passes.rules(self.dynamics, x[: len(self.dynamics.variables)])[0])

    def jacobian(self, x: Array) -> Array:
        p = len(self.dynamics.variables)
        return np.pad(passes.rule_slopes(self.dynamics, x[:p]), ((0, 0), (0, len(x) - p)))


@dataclass
class CustomObjective(Problem):
    """Half the mean of (gain * error)^2, plus the decay, over x = [parameters; start states]."""

    dynamics: Dynamics
    records: tuple[Record, ...]
    gain: Array  # (outputs,)
    state_scale: Array  # (states,)
    region: Region = field(init=False)

    def __post_init__(self) -> None:
        dynamics, variables = self.dynamics, self.dynamics.variables
        us, ys = [r.u for r in self.records], [r.y for r in self.records]
        self.measured = np.sum(~np.isnan(np.concatenate(ys)), axis=0)  # (outputs,)
        self.weight = self.gain / np.sqrt(np.sum(self.measured))
        self.lanes, self.places = passes.lanes_of(us, ys, self.weight, self.state_scale)
        self.parameters = len(variables)
        unbounded = np.full(len(us) * dynamics.start_variables, np.inf)
        rules = Rules(dynamics)
        self.region = Region(
            np.r_[variables.lower, -unbounded],
            np.r_[variables.upper, unbounded],
            rules if (dynamics.equalities or dynamics.inequalities) and rules.equal.size else None,
        )
        tangents = self.parameters + dynamics.start_variables
        self.dense = tangents <= MOST_DENSE and tangents * self.lanes.y.size <= MOST_SLOPES
        self.costs = self._costs(tangents)

    def _costs(self, tangents: int) -> Costs:
        """In the unit of `budget`. A step of the model is taken to cost more with more weights."""
        simulate = 1e-4 + self.lanes.record.size * (5e-7 + 2e-10 * self.parameters)
        if self.dense:
            cheap = simulate * (3 + tangents / 2)
            return Costs(simulate, 4 * simulate, cheap, 6 * cheap)
        return Costs(simulate, 4 * simulate, CG_STEPS * simulate, 12 * LANCZOS_STEPS * simulate)

    def values(self, x: Array) -> Array:
        """The parameters in their own units."""
        return np.array(passes.parameter_values(self.dynamics, x[: self.parameters]))

    def by_record(self, signal: Array) -> list[Array]:
        """An array over (time, lanes, ...) as one for each record."""
        signal = np.asarray(signal)
        return [signal[place] for place in self.places]

    def play(self, x: Array) -> tuple[Array, Array]:
        """The states and the errors of all records end to end; errors are NaN where y is."""
        states, r = (
            np.concatenate(self.by_record(signal))
            for signal in passes.play(self.dynamics, self.lanes, x)
        )
        missing = np.concatenate([np.isnan(record.y) for record in self.records])
        return states, np.where(missing, np.nan, r / self.weight)

    def value(self, x: Array) -> float:
        penalty = 0.5 * self.dynamics.decay * float(x @ x)
        return float(passes.loss_and_residuals(self.dynamics, self.lanes, x)[0]) + penalty

    def gradient(self, x: Array) -> Array:
        return np.asarray(passes.gradient(self.dynamics, self.lanes, x)) + self.dynamics.decay * x

    def expand(self, x: Array, exact: bool) -> Expansion:
        if not self.dense:
            return Expansion(self.value(x), *self._by_products(x, exact))
        return self._hessian(x) if exact else self._gauss_newton(x)

    def same(self, a: Array, b: Array) -> bool:
        """Parameters have a meaning here, so equal outputs do not make two solutions one."""
        return bool(np.abs(a - b).max() <= SAME)

    def symmetries(self, x: Array) -> Array:
        """The directions that no output feels, such as those of parameters in a product."""
        if not self.dense:
            return np.zeros((len(x), 0))
        curvature = self._gauss_newton(x).curvature
        sizes, directions = curvature.lowest_modes(len(x))
        return directions[:, sizes <= UNFELT * curvature.size()]

    def _gauss_newton(self, x: Array) -> Expansion:
        at, decay = (self.dynamics, self.lanes, x), self.dynamics.decay
        r, slopes = passes.jacobian(*at)
        pull = np.asarray(passes.pull(*at, slopes, r))
        curvature = self._assemble(*passes.gauss_newton(*at, slopes))

        def residual_curvature(step: Array) -> Array:
            # r(x + h d) - r = h J d + h^2 r_dd / 2
            moved = passes.loss_and_residuals(self.dynamics, self.lanes, x + PROBE * step)[1]
            change = np.asarray(passes.pull(*at, slopes, moved)) - pull
            straight = curvature.times(step) - decay * step
            return 2 / PROBE * (change / PROBE - straight)

        return Expansion(self.value(x), pull + decay * x, curvature, residual_curvature)

    def _hessian(self, x: Array) -> Expansion:
        gradient, shared, cross, own = map(np.array, passes.hessian(self.dynamics, self.lanes, x))
        gradient += self.dynamics.decay * x
        if self.region.constraints:
            shared += self._rule_bends(x, gradient)(np.eye(len(shared)))
        return Expansion(self.value(x), gradient, self._assemble(shared, cross, own))

    def _assemble(self, shared: Array, cross: Array, own: Array) -> Curvature:
        shared, own = (
            np.asarray(block) + self.dynamics.decay * np.eye(block.shape[-1])
            for block in (shared, own)
        )
        arrow = Arrow(shared, np.asarray(cross), own)
        return arrow.dense() if len(own) * own.shape[1] <= DENSE_STARTS else arrow

    def _by_products(self, x: Array, exact: bool) -> tuple[Array, Curvature]:
        at, decay, p = (self.dynamics, self.lanes, x), self.dynamics.decay, self.parameters
        if not exact:
            pull, push = passes.linearised(*at)

            def gauss_newton(v: Array) -> Array:
                return np.asarray(passes.gauss_newton_times(self.dynamics, push, v)) + decay * v

            curvature = MatrixFree(gauss_newton, len(x), CG_STEPS, CG_TOLERANCE, semidefinite=True)
            return np.asarray(pull) + decay * x, curvature
        gradient = self.gradient(x)
        bends = self._rule_bends(x, gradient) if self.region.constraints else None

        def hessian(v: Array) -> Array:
            product = np.asarray(passes.hessian_times(*at, v)) + decay * v
            if bends:
                product[:p] += bends(v[None, :p])[0]
            return product

        return gradient, MatrixFree(hessian, len(x), LANCZOS_STEPS)

    def _rule_bends(self, x: Array, gradient: Array) -> Callable[[Array], Array]:
        """What the constraints add to the Hessian of the Lagrangian, as a product."""
        multipliers = self.region.active_set(x, np.nan_to_num(gradient)).multipliers
        bends = partial(passes.rule_bends, self.dynamics, x[: self.parameters], multipliers)
        return lambda directions: np.asarray(bends(directions))
