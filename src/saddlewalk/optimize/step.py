"""One implicit step of the projected gradient system, x' = -P grad f (the paper's eq. 6)."""

from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.optimize.curvature import Solver
from saddlewalk.optimize.problem import Expansion
from saddlewalk.optimize.region import Region, orthonormal, project

MAX_LEGS = 8  # each costs a factorisation


@dataclass(frozen=True)
class Step:
    """A step that the quadratic model proposes."""

    d: Array
    promised: float  # the fall of the model
    pull: Array  # the gradient of the Lagrangian where the step starts
    solve: Solver  # with the shifted curvature, on the face where the step ends
    cut: bool = False  # whether it was cut short of the model's minimum
    pinned: Mask | None = None
    held: Mask | None = None


class FreeSteps:
    """Steps from a point that nothing holds back."""

    def __init__(self, x: Array, here: Expansion) -> None:
        self.x, self.here = x, here

    def plan(self, shift: float, reach: float) -> Step | None:
        """The model's minimum within `reach`; None if the shift is too small for it to have one."""
        solve = self.here.curvature.solver(shift)
        if solve is None:
            return None
        d = -solve(self.here.gradient)
        if cut := bool(d @ d > reach**2):
            d *= reach / np.sqrt(d @ d)
        return Step(d, self._promise(d), self.here.gradient, solve, cut)

    def land(self, step: Step, trial: Array) -> Array | None:
        """The feasible point that stands for the end of a step."""
        return trial

    def lowest_curvature(self) -> float:
        return float(self.here.curvature.lowest_modes(1)[0][0])

    def _promise(self, d: Array) -> float:
        return -float((self.here.gradient + 0.5 * self.here.curvature.times(d)) @ d)


class FaceSteps(FreeSteps):
    """Steps along the face that holds a point, which turn along each wall that they meet."""

    def __init__(self, x: Array, here: Expansion, region: Region) -> None:
        super().__init__(x, here)
        self.region = region
        self.face = region.face(x, here.gradient, here.frozen)
        self.normals = self.face.normals()
        self.distances, self.rows, self.norms, _ = region.linearised(x)

    def plan(self, shift: float, reach: float) -> Step | None:
        normals, pinned, held = self.normals, self.face.pinned.copy(), self.face.held.copy()
        d: Array = np.zeros(len(self.x))
        residual, cut = self.here.gradient, False
        for _ in range(MAX_LEGS):
            solve = self._solver(normals, shift)
            if solve is None:
                return None
            leg = -solve(residual)
            leg[pinned] = 0.0
            room, length = max(reach - np.sqrt(d @ d), 0.0), np.sqrt(leg @ leg)
            if cut := bool(length > room):
                leg *= room / length
            d, walls = self._advance(d, leg, pinned, held)
            if not walls.size:
                break
            apart = not normals.T.dot(walls).any() and not held.size
            normals = np.hstack([normals, walls])
            normals = normals if apart else orthonormal(normals)
            residual = self.here.gradient + self.here.curvature.times(d) + shift * d
        assert solve is not None
        return Step(d, self._promise(d), self.face.pull, solve, cut, pinned, held)

    def land(self, step: Step, trial: Array) -> Array | None:
        lower, upper = self.region.lower, self.region.upper
        if step.pinned is not None and step.pinned.any():  # on the bound to the last digit
            trial = np.where(
                step.pinned, np.where(trial - lower < upper - trial, lower, upper), trial
            )
        jacobian = self.rows * self.norms[:, None]
        landed = self.region.restore(trial, step.held, step.pinned, self.here.frozen, jacobian)
        # A correction about as long as the step has left for some other part of the feasible set.
        if landed is None or np.linalg.norm(landed - trial) > 0.7 * np.linalg.norm(step.d) + 1e-9:
            return None
        return landed

    def lowest_curvature(self) -> float:
        return float(self.here.curvature.without(self.normals).lowest_modes(1)[0][0])

    def _solver(self, normals: Array, shift: float) -> Solver | None:
        if not normals.size:
            return self.here.curvature.solver(shift)
        if normals.shape[1] >= len(self.x):
            return np.zeros_like
        solve = self.here.curvature.without(normals).solver(shift)
        return None if solve is None else lambda b: project(solve(project(b, normals)), normals)

    def _advance(self, d: Array, leg: Array, pinned: Mask, held: Mask) -> tuple[Array, Array]:
        """Go along a leg as far as the walls allow. Marks those met, and gives their normals."""
        end = self.x + d + leg
        inside = self.region.clip(end)
        crossed = np.flatnonzero((inside != end) & ~pinned)
        rates = self.rows @ leg
        gaps = np.maximum(-self.distances - self.rows @ d, 0.0)
        rows = np.flatnonzero(~held & (rates > gaps + 1e-14))
        if not crossed.size and not rows.size:
            return d + leg, np.zeros(0)
        if held.size or self.here.frozen is not None:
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
        pinned[crossed] = True
        walls = np.zeros((len(d), len(crossed)))
        walls[crossed, np.arange(len(crossed))] = 1.0
        return d, walls
