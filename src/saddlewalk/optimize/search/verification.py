"""Is the end of a descent a minimum? Derivatives say so, and values must bear them out."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.descent import DescentOptions, Termination, descend
from saddlewalk.optimize.local.saddle import WalkEnd, Walker
from saddlewalk.optimize.local.stationary import ReducedHessian, reduced_hessian
from saddlewalk.optimize.problem.gauge import GaugeFixed
from saddlewalk.optimize.problem.protocol import Problem
from saddlewalk.optimize.problem.region import FEASIBLE, project
from saddlewalk.optimize.problem.work import Halt
from saddlewalk.optimize.search.landscape import Minimum

SOFT_MODES = 8  # how many of a minimum's modes are walked along
POLISH_STEPS = 30
SLIDES = 8
PROBE = 0.02  # the stride that tests a direction whose curvature is not positive


@dataclass(frozen=True)
class Verifier:
    problem: Problem
    options: DescentOptions
    rng: np.random.Generator
    stopped: Callable[[], bool]

    def check(self, minimum: Minimum) -> Iterator[Minimum]:
        """Polish and judge a point, and go on from any lower one. The last verdict stands."""
        steps = self.options.exact_steps or POLISH_STEPS
        polish = replace(self.options, steps=0, exact_steps=steps, stall=0.0)
        polish = replace(polish, step_tolerance=1e-3 * polish.step_tolerance)
        for options in (None, self.options, self.options):
            x = minimum.x
            if options:
                self.problem.reset_curvature()
                x = descend(self.problem, x, options, self.stopped).x
            end = descend(self.problem, x, polish, self.stopped, damping=0.0)
            if end.termination is Termination.STOPPED:
                raise Halt
            minimum = Minimum(end.x, end.value, end.termination, exits=np.zeros((0, len(x))))
            local = reduced_hessian(self.problem, end.x, SOFT_MODES)
            if local is None:
                yield minimum
                return
            smooth, lowest = self._compare_values(end.x, local)
            if not smooth:
                yield replace(minimum, rough=True, termination=Termination.CONVERGED)
                return
            minimum, lower = self._judge(minimum, local)
            lower = lowest if lower is None and minimum.x is end.x else lower
            if lower is None:
                if local.here.resolution is not None:  # even if the polish could not tell
                    minimum = replace(minimum, termination=Termination.CONVERGED)
                yield minimum
                return
            yield replace(minimum, verified=False, termination=Termination.OUT_OF_STEPS)
            minimum = replace(minimum, x=lower)

    def _compare_values(self, x: Array, local: ReducedHessian) -> tuple[bool, Array | None]:
        """Whether the values about x are those of a smooth function; and a lower point, if seen.

        Over a distance h, the second difference of a smooth function grows as h^2 or faster,
        that of a kink as h, and that of noise not at all. Differences mistake both for curvature.
        """
        here, active, region = local.here, local.active_set, self.problem.feasible_region(x)
        if here.resolution is None:
            return True, None
        level = 1e-12 * abs(here.value) + 4 * here.value_error
        level += FEASIBLE * np.abs(here.gradient).sum() if active.held.any() else 0.0
        lower: list[tuple[float, Array]] = []

        def rise(step: Array, along_walls: bool) -> float:
            """NaN where the step is hindered, or the function is not defined."""
            walls = (active.held, active.at_bound) if along_walls else (None, None)
            point = region.restore(x + step, *walls)
            if point is None or np.abs(point - x - step).max() > 0.05 * np.abs(step).max():
                return np.nan
            if (change := self.problem.value(point) - here.value) < -level:
                lower.append((change, point))
            return change if change < np.inf else np.nan

        random = project(
            here.resolution[:, None] * self.rng.normal(size=(len(x), 2)), local.normals
        )
        lines = [(way, True) for way in (*local.modes.T[:1], *random.T) if local.modes.size]
        if len(edges := local.exits()[2 * len(local.eigenvalues) :]):
            lines.append((edges.sum(axis=0), False))
        for way, along_walls in lines:
            step = self.rng.uniform(0.7, 1.4) * way / np.abs(way / here.resolution).max()
            for _ in range(4):  # further out, while rounding hides the rise
                wide = np.array([rise(step, along_walls), rise(-step, along_walls)])
                if not np.fmax.reduce(np.abs(wide)) <= 16 * level:
                    break
                step = 4 * step
            else:
                continue
            sides = np.array([1, -1])[np.isfinite(wide)]
            narrow = sum(rise(side * step / 4, along_walls) for side in sides)
            if len(sides) == 2 and abs(narrow) > level and wide.sum() / narrow < 8:
                return False, None
            if narrow == 0 and any(wide[np.isfinite(wide)]):  # a staircase, from rounded values?
                side = 1 - 2 * int(np.nanargmax(np.abs(wide)))
                if rise(0.99 * side * step, along_walls) in wide:
                    return False, None
            if len(sides) == 1:  # Beside a wall only noise shows: it does not shrink with the step.
                rises = np.abs([np.nansum(wide), narrow, rise(sides[0] * step / 16, along_walls)])
                if (rises[1:] > 0.6 * rises[:-1] + level).any():
                    return False, None
        return True, min(lower, key=lambda pair: pair[0])[1] if lower else None

    def _judge(self, minimum: Minimum, local: ReducedHessian) -> tuple[Minimum, Array | None]:
        """The verdict on a polished point, and a lower point if one lies along a doubtful mode."""
        lowest, resolution = float(local.eigenvalues.min(initial=np.inf)), local.here.resolution
        newton = local.newton()
        verified = newton is not None and local.negligible(newton)
        if newton is not None and resolution is not None:
            # At the bottom of x^4, differences keep Newton's step from vanishing; values vouch.
            verified |= bool((np.abs(newton) < 0.2 * resolution).all())
        minimum = replace(minimum, curvature=lowest, exits=local.exits())
        length = float(np.min(local.here.length))
        if (pinch := local.pinch()) is not None:
            return self._into_cusp(minimum, pinch, 0.05 * PROBE * length)
        lower = None
        if lowest <= 100 * local.eigenvalue_error:
            minimum, lower = self._along_doubtful_modes(minimum, local, length)
        return replace(minimum, verified=lower is None and (verified or minimum.verified)), lower

    def _along_doubtful_modes(
        self, minimum: Minimum, local: ReducedHessian, length: float
    ) -> tuple[Minimum, Array | None]:
        """Curvature cannot tell a continuum from an inflection or from x^4, but a stride can."""
        x, error, stride = minimum.x, local.eigenvalue_error, PROBE * length
        level = 1e-12 * abs(minimum.value) + 1e-3 * error * stride**2 + local.here.value_error
        ways, doubtful = [local.modes[:, 0]], local.modes[:, :0]
        # A problem that is known to be smooth declares its symmetries; in others they are sought.
        if local.here.resolution is not None and (
            whole := reduced_hessian(self.problem, x, len(x))
        ):
            doubtful = whole.modes[:, np.abs(whole.eigenvalues) <= 100 * error]
        downhill = -doubtful @ (local.here.gradient @ doubtful)  # where a faint slope would show
        if several := doubtful.shape[1] > 1 and downhill.any():
            ways = ways if local.eigenvalues[0] < -100 * error else []
            ways.append(downhill / np.linalg.norm(downhill))
        symmetric = self.problem.fingerprint(x) is not None
        for floor in (floor for way in ways for floor in self._probe(x, way, stride)):
            if floor.value < minimum.value - level:
                return minimum, self._run_down(x, floor) if several else floor.x
            if floor.value <= minimum.value + level:
                symmetric = symmetric and self.problem.same(x, floor.x)
                below = minimum.value - 1e3 * level
                beyond = (
                    None if symmetric else self._slide(floor, below, 5 * PROBE, doubtful.size > 0)
                )
                if beyond is not None:
                    return minimum, beyond
                unpolished = 1e-8 * local.here.curvature.size() * length**2
                minimum = replace(minimum, flat=1e3 * level + unpolished)
        if minimum.flat and doubtful.size:
            minimum = replace(
                self._across(minimum, doubtful), flat=0.0 if symmetric else minimum.flat
            )
        return minimum, None

    def _across(self, minimum: Minimum, zero_modes: Array) -> Minimum:
        """A point of a continuum, judged and left by its other modes."""
        x = minimum.x
        local = reduced_hessian(GaugeFixed(self.problem, x, zero_modes), x, SOFT_MODES)
        assert local is not None
        newton = local.newton()
        verified = newton is not None and local.negligible(newton)
        return replace(minimum, verified=verified, zero_modes=zero_modes, exits=local.exits())

    def _run_down(self, x: Array, floor: WalkEnd) -> Array:
        """Double a stride that went down, for as long as that goes on: the slope is a faint one."""
        for _ in range(SLIDES):
            stride = float(np.linalg.norm(floor.x - x))
            heading = (floor.x - x) / stride
            further = Walker(self.problem, self.options, self.stopped).relax(
                floor.x + stride * heading, heading, PROBE
            )[0]
            if not further.value < floor.value:
                break
            floor = further
        return floor.x

    def _into_cusp(self, at: Minimum, way: Array, stride: float) -> tuple[Minimum, Array | None]:
        """Walls that touch have no meaningful multipliers, so values decide, in ever shorter
        strides. Either the point is at the tip, or the way down leads through and beyond."""
        origin, first, at = at.x, stride, replace(at, verified=False)
        while stride > 1e-3 * first:
            floors = self._probe(at.x, way, stride)
            floor = min(floors, key=lambda floor: floor.value, default=None)
            if floor is None or floor.value >= at.value:
                at, stride = replace(at, verified=at.verified or bool(floors)), stride / 4
            elif np.linalg.norm(floor.x - origin) > 4 * first:
                return at, floor.x
            else:
                at = replace(at, x=floor.x, value=floor.value)
        return at, None

    def _slide(self, at: WalkEnd, below: float, stride: float, confirm: bool) -> Array | None:
        """Follow a level valley some way. If it leads down in the end, it is no minimum."""
        walker = Walker(self.problem, self.options, self.stopped)
        for _ in range(SLIDES):
            shaken = at.x + stride * (at.heading + self.rng.normal(size=len(at.x)) / 20)
            self.problem.reset_curvature()
            floor = walker.relax(shaken, at.heading, stride, slack=0.0)[0]
            distance = np.linalg.norm(floor.x - at.x)
            if floor.value < below:  # A long stride may have fallen off a ring, over its rim.
                return self._slide(at, below, stride / 5, False) if confirm else floor.x
            if not np.isfinite(floor.value) or distance < stride / 5:
                break
            at = replace(floor, heading=(floor.x - at.x) / distance)
        return None

    def _probe(self, x: Array, direction: Array, stride: float) -> list[WalkEnd]:
        """The valley's floor a stride away on each side where there is one."""
        options = replace(self.options, step_tolerance=1e-3 * self.options.step_tolerance)
        walker = Walker(self.problem, options, self.stopped)
        floors = [
            walker.relax(x + stride * way, way, stride, slack=0.0)[0]
            for way in (direction, -direction)
        ]
        return [f for f in floors if f.value < np.inf and (f.x - x) @ f.heading > stride / 2]
