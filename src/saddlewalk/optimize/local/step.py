"""One implicit step of the projected gradient system, x' = -P grad f (the paper's eq. 6)."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.optimize.problem.curvature import Solver
from saddlewalk.optimize.problem.protocol import Expansion
from saddlewalk.optimize.problem.region import Region, orthonormal, project

MAX_LEGS = 8  # each costs a factorisation


@dataclass(frozen=True)
class Step:
    """A step that the quadratic model proposes."""

    d: Array
    predicted: float  # the fall of the model
    lagrangian_gradient: Array  # where the step starts
    solve: Solver  # with the damped curvature, on the face where the step ends
    cut: bool = False  # whether it was cut short of the model's minimum
    at_bound: Mask | None = None
    held: Mask | None = None


class FreeSteps:
    """Steps from a point that nothing holds back."""

    def __init__(self, x: Array, here: Expansion) -> None:
        self.x, self.here = x, here

    def plan(self, damping: float, radius: float) -> Step | None:
        """The minimum within `radius`; None if the damping is too small for there to be one."""
        solve = self.here.curvature.solver(damping)
        if solve is None:
            return None
        d = -solve(self.here.gradient)
        if cut := bool(d @ d > radius**2):
            d *= radius / np.sqrt(d @ d)
        return Step(d, self._predicted_reduction(d), self.here.gradient, solve, cut)

    def land(self, step: Step, trial: Array) -> Array | None:
        """The feasible point that stands for the end of a step."""
        return trial

    def lowest_curvature(self) -> float:
        return float(self.here.curvature.lowest_modes(1)[0][0])

    def _predicted_reduction(self, d: Array) -> float:
        return -float((self.here.gradient + 0.5 * self.here.curvature.times(d)) @ d)


class ActiveSetSteps(FreeSteps):
    """Steps along the face that holds a point, which turn along each wall that they meet."""

    def __init__(self, x: Array, here: Expansion, region: Region, frozen: Array | None) -> None:
        super().__init__(x, here)
        self.region, self.frozen = region, frozen
        self.active_set = region.active_set(x, here.gradient, frozen)
        self.normals = self.active_set.normals()
        self.distances, self.rows, self.norms, _ = region.linearised(x)

    def plan(self, damping: float, radius: float) -> Step | None:
        normals, at_bound, held = (
            self.normals,
            self.active_set.at_bound.copy(),
            self.active_set.held.copy(),
        )
        d: Array = np.zeros(len(self.x))
        residual, cut = self.here.gradient, False
        for _ in range(MAX_LEGS):
            solve = self._solver(normals, damping)
            if solve is None:
                return None
            leg = -solve(residual)
            leg[at_bound] = 0.0
            room, length = max(radius - np.sqrt(d @ d), 0.0), np.sqrt(leg @ leg)
            if cut := bool(length > room):
                leg *= room / length
            d, walls = self._advance(d, leg, at_bound, held)
            if not walls.size:
                break
            apart = not normals.T.dot(walls).any() and not held.size
            normals = np.hstack([normals, walls])
            normals = normals if apart else orthonormal(normals)
            residual = self.here.gradient + self.here.curvature.times(d) + damping * d
        assert solve is not None
        return Step(
            d,
            self._predicted_reduction(d),
            self.active_set.lagrangian_gradient,
            solve,
            cut,
            at_bound,
            held,
        )

    def land(self, step: Step, trial: Array) -> Array | None:
        lower, upper = self.region.lower, self.region.upper
        if step.at_bound is not None and step.at_bound.any():  # on the bound to the last digit
            trial = np.where(
                step.at_bound, np.where(trial - lower < upper - trial, lower, upper), trial
            )
        jacobian = self.rows * self.norms[:, None]
        landed = self.region.restore(trial, step.held, step.at_bound, self.frozen, jacobian)
        # A correction about as long as the step has left for some other part of the feasible set.
        if landed is None or np.linalg.norm(landed - trial) > 0.7 * np.linalg.norm(step.d) + 1e-9:
            return None
        return landed

    def lowest_curvature(self) -> float:
        return float(self.here.curvature.without(self.normals).lowest_modes(1)[0][0])

    def _solver(self, normals: Array, damping: float) -> Solver | None:
        if not normals.size:
            return self.here.curvature.solver(damping)
        if normals.shape[1] >= len(self.x):
            return np.zeros_like
        solve = self.here.curvature.without(normals).solver(damping)
        return None if solve is None else lambda b: project(solve(project(b, normals)), normals)

    def _advance(self, d: Array, leg: Array, at_bound: Mask, held: Mask) -> tuple[Array, Array]:
        """Go along a leg as far as the walls allow. Marks those met, and gives their normals."""
        end = self.x + d + leg
        inside = self.region.clip(end)
        crossed = np.flatnonzero((inside != end) & ~at_bound)
        rates = self.rows @ leg
        gaps = np.maximum(-self.distances - self.rows @ d, 0.0)
        rows = np.flatnonzero(~held & (rates > gaps + 1e-14))
        if not crossed.size and not rows.size:
            return d + leg, np.zeros(0)
        if held.size or self.frozen is not None:
            with np.errstate(divide="ignore"):
                shares = np.append(
                    (inside - self.x - d)[crossed] / leg[crossed], gaps[rows] / rates[rows]
                )
            first = int(shares.argmin())
            d = d + max(shares[first], 0.0) * leg
            if first >= len(crossed):
                row = rows[first - len(crossed)]
                held[row] = True
                return d, self.rows[row][:, None]
            crossed = crossed[first : first + 1]
        else:  # bounds alone do not disturb each other, so any number are met at once
            d = inside - self.x
        at_bound[crossed] = True
        walls = np.zeros((len(d), len(crossed)))
        walls[crossed, np.arange(len(crossed))] = 1.0
        return d, walls
