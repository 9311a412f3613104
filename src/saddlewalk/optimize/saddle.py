"""The walk from a minimum to a decomposition point, a saddle of index one.

The reflected gradient (the paper's eq. 12) climbs along one direction and falls along all the
others. Newton steps on it leave a narrow, curved valley at once, so each step is split: a stride
within a few soft directions, then a descent in the plane normal to them, back to the floor.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.descent import Descent, Effort, Watch, descend
from saddlewalk.optimize.problem import Expansion, Problem
from saddlewalk.optimize.region import project, region_of
from saddlewalk.optimize.stationary import Survey, survey
from saddlewalk.optimize.step import Step

MAX_STRIDES = 100
SOFT = 6  # the modes in which a stride is taken; the stiffer ones are relaxed
RELAXATION_STEPS = 10
SLACK = 0.01  # a relaxation ends when it would gain less than this share of a stride's climb
RESIDUE = 0.03  # or, after a stride in the soft modes, leaves this share of their gradient
LONGEST = 8.0  # the longest stride, in units of the first
STEEP = 5.0  # in a bowl, the slope grows by less than this from one stride to the next


@dataclass(frozen=True)
class Top:
    """Where a walk ended. It is a verified saddle if it has an unstable `curvature`."""

    x: Array
    value: float
    heading: Array
    curvature: float | None = None
    beyond: bool = False  # it crossed a ridge, but found no saddle on it


@dataclass(frozen=True)
class _Slice:
    """A problem confined to the plane normal to some columns."""

    problem: Problem
    frozen: Array

    def expand(self, x: Array, exact: bool) -> Expansion:
        return replace(self.problem.expand(x, exact), frozen=self.frozen)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.problem, name)


@dataclass(frozen=True)
class Walker:
    """Walks over one problem. `effort` says how its descents step, not how far they go."""

    problem: Problem
    effort: Effort
    stopped: Callable[[], bool]

    def drag(self, x: Array, heading: Array, stride: float, steer: bool = True) -> Top:
        """Climb from x along a unit heading on gradients alone, then `follow` to the first pass.

        To `steer` is to turn the heading along the valley; otherwise it stays as it is.
        """
        at, slope, limit = Top(x, self.problem.value(x), heading), 0.0, stride
        doubts = falls = 0
        for _ in range(MAX_STRIDES):
            if self.stopped() or doubts > 2:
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
    ) -> tuple[Top, float]:
        """The floor of the valley in the plane through x, and its slope along the heading."""
        region = region_of(self.problem, x)
        start = region.restore(x, frozen=heading[:, None])
        if start is None or not np.abs(start - x).max() < 4 * stride:
            start = region.restore(x)
        if start is None:
            return Top(x, np.inf, heading), 0.0
        slope = 0.0

        def low_enough(x: Array, here: Expansion, step: Step) -> bool:
            nonlocal slope
            slope = float(step.pull @ heading)
            return not step.cut and step.promised < slack * abs(slope) * stride

        floor = self._descend_beside(start, heading[:, None], stride, 0.0, low_enough)
        return Top(floor.x, floor.value, heading), slope

    def follow(
        self, x: Array, heading: Array, stride: float, longest: float, convex: int = MAX_STRIDES
    ) -> Top | None:
        """Climb one mode of the exact Hessian, tracked by overlap. None unless it ends on a saddle.

        It gives up after `convex` strides without a negative curvature.
        """
        region, last = region_of(self.problem, x), 0.0
        for _ in range(min(6 * convex, MAX_STRIDES)):
            local = None if self.stopped() else survey(self.problem, x, SOFT, heading)
            if local is None or not local.eigenvalues.size:
                return None
            mode, heading = _track(local, heading)
            curvature, slope = local.eigenvalues[mode], float(local.here.gradient @ heading)
            if curvature < -local.blur:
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
                    x + along * heading + across, local.face.held, local.face.pinned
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

    def _settle(self, x: Array, heading: Array, stride: float) -> Top | None:
        return self.follow(x, heading, stride, 2 * stride, convex=3)

    def _to_floor(self, local: Survey, x: Array, stride: float) -> Array | None:
        """Relax the stiff modes after a stride in the soft ones."""
        start = region_of(self.problem, x).restore(x, local.face.held, local.face.pinned)
        if start is None or local.modes.shape[1] + local.normals.shape[1] == len(x):
            return start
        # Away from the floor, the stiff gradient would bend the soft eigenvalues out of shape.
        enough = RESIDUE * np.linalg.norm(local.here.gradient @ local.modes)

        def level(x: Array, here: Expansion, step: Step) -> bool:
            return bool(np.linalg.norm(project(step.pull, local.modes)) < enough)

        reach = stride if self.effort.backtrack else np.inf
        shift = float(np.abs(local.eigenvalues).max())
        floor = self._descend_beside(start, local.modes, reach, shift, level)
        return floor.x if np.isfinite(floor.value) else None

    def _descend_beside(
        self, x: Array, frozen: Array, reach: float, shift: float, watch: Watch
    ) -> Descent:
        effort = Effort(
            RELAXATION_STEPS,
            tolerance=1e-15,
            precision=self.effort.precision,
            reach=reach,
            backtrack=self.effort.backtrack,
        )
        plane: Any = _Slice(self.problem, frozen)
        return descend(plane, x, effort, self.stopped, shift, watch)

    def _verified(self, local: Survey, x: Array, heading: Array) -> Top | None:
        if (local.eigenvalues[1:] <= 30 * local.blur).any():
            return None  # of a higher index, or one of a continuum
        region = region_of(self.problem, x)
        point = region.restore(x, local.face.held, local.face.pinned)
        if point is None:
            return None
        return Top(point, self.problem.value(point), heading, float(local.eigenvalues[0]))


def _track(local: Survey, heading: Array) -> tuple[int, Array]:
    """The mode most like the heading, among the unstable ones if there are any; and its vector."""
    overlaps = heading @ local.modes
    unstable = np.count_nonzero(local.eigenvalues < -local.blur)
    mode = int(np.abs(overlaps[: unstable or None]).argmax())
    return mode, np.copysign(1.0, overlaps[mode]) * local.modes[:, mode]


def _fall(local: Survey, mode: int, radius: float) -> Array:
    """A trust-region step down the soft modes other than the one that is climbed."""
    modes, curvatures = np.delete(local.modes, mode, axis=1), np.delete(local.eigenvalues, mode)
    slopes, lowest = local.here.gradient @ modes, curvatures.min(initial=np.inf)
    shift = max(-1.01 * lowest, 0.0) + max(1e-3 * np.abs(local.eigenvalues).min(), local.blur)
    while np.linalg.norm(slopes / (curvatures + shift)) > radius:
        shift *= 2
    step = -slopes / (curvatures + shift)
    if lowest < -local.blur and abs(step[0]) < 0.1 * radius:  # on a crest, with no slope to follow
        step[0] = np.copysign(0.5 * radius, step[0])
    return modes @ step
