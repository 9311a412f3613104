"""The walk from a minimum to a decomposition point, a saddle of index one.

The reflected gradient (the paper's eq. 12) climbs along one direction and falls along all the
others. Newton steps on it leave a narrow, curved valley at once, so its two parts are taken in
turn: a stride along the heading, then a descent in the plane normal to it.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.descent import Effort, descend
from saddlewalk.optimize.problem import Expansion, Problem
from saddlewalk.optimize.region import region_of
from saddlewalk.optimize.stationary import Survey, survey
from saddlewalk.optimize.step import Step

MAX_STRIDES = 60
MAX_NEWTON_STEPS = 30
MAX_CONVEX_STEPS = 5  # of those, with no negative curvature in sight
RELAXATION_STEPS = 10
SLACK = 0.01  # a relaxation ends when it would gain less than this share of a stride's climb
LONGEST = 8.0  # the longest stride, in units of the first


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
    """A problem confined to the plane normal to a heading."""

    problem: Problem
    heading: Array

    def expand(self, x: Array, exact: bool) -> Expansion:
        return replace(self.problem.expand(x, exact), frozen=self.heading[:, None])

    def __getattr__(self, name: str) -> Any:
        return getattr(self.problem, name)


@dataclass(frozen=True)
class Walker:
    """Walks over one problem. `effort` says how its descents step, not how far they go."""

    problem: Problem
    effort: Effort
    stopped: Callable[[], bool]

    def walk(self, x: Array, heading: Array, stride: float, steer: bool = True) -> Top:
        """Climb from x along a unit heading, and settle on the first pass.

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
            elif next_slope < 0 or lower:
                share = slope / (slope - next_slope) if slope > 0 > next_slope else 0.5
                floor = self.relax(at.x + share * moved, at.heading, distance / 2)[0]
                top = self._settle(floor.x, moved / distance, distance / 2)
                return top or replace(ahead, beyond=True)
            else:
                at = replace(ahead, heading=moved / distance) if steer and not sharp else ahead
                slope, doubts = next_slope, 0
                if advance > (0.9 if steer else 0.25) * distance and not falls:
                    limit = min(1.6 * limit, (LONGEST if steer else 2.5) * stride)
        return at

    def relax(self, x: Array, heading: Array, stride: float) -> tuple[Top, float]:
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
            return not step.cut and step.promised < SLACK * abs(slope) * stride

        effort = replace(
            self.effort, steps=RELAXATION_STEPS, exact_steps=0, stall=0.0, reach=stride
        )
        plane: Any = _Slice(self.problem, heading)
        floor = descend(plane, start, effort, self.stopped, 0.0, low_enough)
        return Top(floor.x, floor.value, heading), slope

    def _settle(self, x: Array, heading: Array, limit: float) -> Top | None:
        """Newton's method from near a pass. None unless it ends on a saddle of index one."""
        region, last, longest = region_of(self.problem, x), 0.0, 2 * limit
        convex = 0
        point: Array | None = x
        for _ in range(MAX_NEWTON_STEPS):
            if point is None or self.stopped():
                return None
            local = survey(self.problem, point, 4, heading)
            if local is None or not local.eigenvalues.size:
                return None
            heading, curvature = _track(local, heading)
            convex += curvature >= -local.blur
            if convex > MAX_CONVEX_STEPS:
                return None
            slope = local.here.gradient @ heading
            along = -slope / curvature if curvature < -local.blur else np.copysign(np.inf, slope)
            across = local.newton(beside=heading)
            if across is not None and abs(along) < limit:
                step = along * heading + across
                if local.negligible(along * heading) and local.negligible(across):
                    return self._verified(local, point + step, heading)
                if np.linalg.norm(step) < 0.1 * limit:
                    point = region.restore(point + step, local.face.held, local.face.pinned)
                    continue
            limit = limit / 2 if np.sign(along) * last < 0 else min(1.2 * limit, longest)
            if limit < 1e-3 * longest:
                return None
            last = float(np.clip(along, -limit, limit))
            point = point + last * heading
            if across is None and abs(along) < 0.1 * limit:  # on a summit, with no slope to follow
                point += limit * local.modes[:, np.abs(heading @ local.modes[:, :2]).argmin()]
            floor = self.relax(point, heading, max(abs(last), 0.1 * limit))[0]
            point = floor.x if np.isfinite(floor.value) else None
        return None

    def _verified(self, local: Survey, x: Array, heading: Array) -> Top | None:
        if (local.eigenvalues[1:] <= local.blur).any():
            return None  # of a higher index, or one of a continuum
        region = region_of(self.problem, x)
        point = region.restore(x, local.face.held, local.face.pinned)
        if point is None:
            return None
        return Top(point, self.problem.value(point), heading, float(local.eigenvalues[0]))


def _track(local: Survey, heading: Array) -> tuple[Array, float]:
    """The unstable mode if there is one, or else the mode most like the heading."""
    overlaps = heading @ local.modes
    unstable = np.count_nonzero(local.eigenvalues < -local.blur)
    mode = int(np.abs(overlaps[: unstable or None]).argmax())
    return np.copysign(1.0, overlaps[mode]) * local.modes[:, mode], float(local.eigenvalues[mode])
