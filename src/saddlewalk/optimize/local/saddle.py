"""The walk from a minimum to a decomposition point, a saddle of index one.

The reflected gradient (the paper's eq. 12) climbs along one direction and falls along all the
others. Newton steps on it leave a narrow, curved valley at once, so each step is split: a stride
within a few soft directions, then a descent in the plane normal to them, back to the floor.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.descent import Descent, DescentOptions, Watch, descend
from saddlewalk.optimize.local.stationary import ReducedHessian, reduced_hessian
from saddlewalk.optimize.local.step import Step
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import project

MAX_STRIDES = 100
FARTHEST = 1.0  # without bounds, a slope may rise for ever
SOFT = 6  # the modes in which a stride is taken; the stiffer ones are relaxed
RELAXATION_STEPS = 10
SLACK = 0.01  # a relaxation ends when it would gain less than this share of a stride's climb
RESIDUE = 0.03  # or, after a stride in the soft modes, leaves this share of their gradient
LONGEST = 8.0  # the longest stride, in units of the first
STEEP = 5.0  # in a bowl, the slope grows by less than this from one stride to the next


@dataclass(frozen=True)
class WalkEnd:
    """Where a walk ended. It is a verified saddle if it has an unstable `curvature`."""

    x: Array
    value: float
    heading: Array
    curvature: float | None = None
    beyond: bool = False  # it crossed a ridge, but found no saddle on it


@dataclass(frozen=True)
class Walker:
    """Walks over one problem. `options` says how its descents step, not how far they go."""

    problem: Problem
    options: DescentOptions
    stopped: Callable[[], bool]

    def drag(self, x: Array, heading: Array, stride: float, steer: bool = True) -> WalkEnd:
        """Climb from x along a unit heading on gradients alone, then `follow` to the first pass.

        To `steer` is to turn the heading along the valley; otherwise it stays as it is.
        """
        at, slope, limit = WalkEnd(x, self.problem.value(x), heading), 0.0, stride
        doubts = falls = 0
        for _ in range(MAX_STRIDES):
            if self.stopped() or doubts > 2 or (steer and np.abs(at.x - x).max() > FARTHEST):
                break
            ahead, next_slope = self.relax(at.x + limit * at.heading, at.heading, limit)
            moved = ahead.x - at.x
            distance, advance = float(np.linalg.norm(moved)), float(moved @ at.heading)
            # The first stride may turn freely, since it only finds the floor of the valley.
            sharp = bool(slope) and advance < (0.7 if steer else 0.25) * distance
            lower = bool(slope) and ahead.value < at.value
            if not np.isfinite(ahead.value) or advance < (0.01 if lower else 0.1) * limit:
                limit, doubts = limit / 3, doubts + 1 + (distance < 1e-3 * limit)  # at a wall
            elif sharp and lower:  # the floor ends here and falls away sideways, near a pass
                limit, falls = limit / 3, falls + 1
                if falls > 1 and (top := self._settle(at.x, moved / distance, max(limit, stride))):
                    return top
                if falls > 1:
                    return replace(ahead, beyond=True)
            elif sharp and not doubts:
                limit, doubts = limit / 3, 1
            elif steer and next_slope > STEEP * slope > 0 and limit > stride / 3:
                limit /= 3  # The valley has turned, and this stride ran up its side.
            elif next_slope < 0 or lower:
                share = slope / (slope - next_slope) if slope > 0 > next_slope else 0.5
                floor = self.relax(at.x + share * moved, at.heading, distance / 2)[0]
                tops = (self._settle(floor.x, moved / distance, distance / n) for n in (2, 10))
                return next(filter(None, tops), replace(ahead, beyond=True))
            else:
                at = replace(ahead, heading=moved / distance) if steer and not sharp else ahead
                slope, doubts = next_slope, 0
                if advance > (0.9 if steer else 0.25) * distance and not falls:
                    limit = min(1.6 * limit, (LONGEST if steer else 2.5) * stride)
        return at

    def relax(
        self, x: Array, heading: Array, stride: float, slack: float = SLACK
    ) -> tuple[WalkEnd, float]:
        """The floor of the valley in the plane through x, and its slope along the heading."""
        region = self.problem.feasible_region(x)
        start = region.restore(x, frozen=heading[:, None])
        if start is None or not np.abs(start - x).max() < 4 * stride:
            start = region.restore(x)
        if start is None:
            return WalkEnd(x, np.inf, heading), 0.0
        slope = 0.0

        def low_enough(x: Array, here: Expansion, step: Step) -> bool:
            nonlocal slope
            slope = float(step.lagrangian_gradient @ heading)
            return not step.cut and step.predicted < slack * abs(slope) * stride

        floor = self._descend_beside(start, heading[:, None], stride, 0.0, low_enough)
        return WalkEnd(floor.x, floor.value, heading), slope

    def follow(
        self, x: Array, heading: Array, stride: float, longest: float, convex: int = MAX_STRIDES
    ) -> WalkEnd | None:
        """Climb one mode of the exact Hessian, tracked by overlap. None unless it ends on a saddle.

        It gives up after `convex` strides without a negative curvature.
        """
        region, last = self.problem.feasible_region(x), 0.0
        for _ in range(min(6 * convex, MAX_STRIDES)):
            local = None if self.stopped() else reduced_hessian(self.problem, x, SOFT, heading)
            if local is None or not local.eigenvalues.size:
                return None
            mode, heading = _track(local, heading)
            curvature, slope = local.eigenvalues[mode], float(local.here.gradient @ heading)
            if curvature < -local.eigenvalue_error:
                along = -slope / curvature
            elif (convex := convex - 1) < 0:
                return None
            else:
                along = np.copysign(np.inf, slope) if last else np.inf
            across = local.newton(beside=heading) if abs(along) < stride else None
            if (
                across is not None
                and local.negligible(along * heading)
                and local.negligible(across)
            ):
                return self._verified(local, x + along * heading + across, heading)
            if across is not None and np.hypot(along, np.linalg.norm(across)) < min(
                0.1 * stride, 3e-3
            ):
                point = region.restore(
                    x + along * heading + across, local.active_set.held, local.active_set.at_bound
                )
            else:
                overshot = np.sign(along) * last < 0 and abs(along) > stride / 2
                stride = stride / 2 if overshot else min(1.3 * stride, longest)
                last = float(np.clip(along, -stride, stride))
                point = self._to_floor(
                    local, x + last * heading + _fall(local, mode, stride), stride
                )
            if point is None or stride < 1e-4 * longest:
                return None
            x = point
        return None

    def _settle(self, x: Array, heading: Array, stride: float) -> WalkEnd | None:
        return self.follow(x, heading, stride, 2 * stride, convex=3)

    def _to_floor(self, local: ReducedHessian, x: Array, stride: float) -> Array | None:
        """Relax the stiff modes after a stride in the soft ones."""
        start = self.problem.feasible_region(x).restore(
            x, local.active_set.held, local.active_set.at_bound
        )
        if start is None or local.modes.shape[1] + local.normals.shape[1] == len(x):
            return start
        # Away from the floor, the stiff gradient would bend the soft eigenvalues out of shape.
        enough = RESIDUE * np.linalg.norm(local.here.gradient @ local.modes)

        def level(x: Array, here: Expansion, step: Step) -> bool:
            return bool(np.linalg.norm(project(step.lagrangian_gradient, local.modes)) < enough)

        radius = stride if self.options.line_search else np.inf
        damping = float(np.abs(local.eigenvalues).max())
        floor = self._descend_beside(start, local.modes, radius, damping, level)
        return floor.x if np.isfinite(floor.value) else None

    def _descend_beside(
        self, x: Array, frozen: Array, radius: float, damping: float, watch: Watch
    ) -> Descent:
        options = DescentOptions(
            RELAXATION_STEPS,
            tolerance=1e-15,
            step_tolerance=self.options.step_tolerance,
            radius=radius,
            line_search=self.options.line_search,
        )
        return descend(self.problem, x, options, self.stopped, damping, watch, frozen)

    def _verified(self, local: ReducedHessian, x: Array, heading: Array) -> WalkEnd | None:
        if (local.eigenvalues[1:] <= 30 * local.eigenvalue_error).any():
            return None  # of a higher index, or one of a continuum
        region = self.problem.feasible_region(x)
        point = region.restore(x, local.active_set.held, local.active_set.at_bound)
        if point is None:
            return None
        return WalkEnd(point, self.problem.value(point), heading, float(local.eigenvalues[0]))


def _track(local: ReducedHessian, heading: Array) -> tuple[int, Array]:
    """The mode most like the heading, among the unstable ones if there are any; and its vector."""
    overlaps = heading @ local.modes
    unstable = np.count_nonzero(local.eigenvalues < -local.eigenvalue_error)
    mode = int(np.abs(overlaps[: unstable or None]).argmax())
    return mode, np.copysign(1.0, overlaps[mode]) * local.modes[:, mode]


def _fall(local: ReducedHessian, mode: int, radius: float) -> Array:
    """A trust-region step down the soft modes other than the one that is climbed."""
    modes, curvatures = np.delete(local.modes, mode, axis=1), np.delete(local.eigenvalues, mode)
    slopes, lowest = local.here.gradient @ modes, curvatures.min(initial=np.inf)
    damping = max(-1.01 * lowest, 0.0) + max(
        1e-3 * np.abs(local.eigenvalues).min(), local.eigenvalue_error
    )
    while np.linalg.norm(slopes / (curvatures + damping)) > radius:
        damping *= 2
    step = -slopes / (curvatures + damping)
    if (
        lowest < -local.eigenvalue_error and abs(step[0]) < 0.1 * radius
    ):  # on a crest, with no slope to follow
        step[0] = np.copysign(0.5 * radius, step[0])
    return modes @ step
