"""What one task of a search can do, and the plain record of what it found."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.activation import activate, anharmonic_length
from saddlewalk.optimize.local.descent import DescentOptions, Termination, descend
from saddlewalk.optimize.local.direct import nelder_mead
from saddlewalk.optimize.local.feasibility import approach, excess
from saddlewalk.optimize.local.lbfgs import descend_lbfgs
from saddlewalk.optimize.local.saddle import LONGEST, WalkEnd, Walker
from saddlewalk.optimize.local.stationary import reduced_hessian
from saddlewalk.optimize.local.step import Step
from saddlewalk.optimize.problem.gauge import GaugeFixed
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.region import row_norms
from saddlewalk.optimize.search.landscape import Minimum, Saddle
from saddlewalk.optimize.search.verification import Verifier

LEVEL = 1e-7  # copies of a saddle differ in value by less than this share of its barrier
RUNAWAY = 1e10  # out here a descent is ended by rounding, not by a minimum


@dataclass(frozen=True)
class Known:
    """Minima that a descent need not reach again."""

    keys: list[int]
    points: Array  # (minima, variables)
    values: Array

    def ahead(self, problem: Problem, x: Array, here: Expansion, step: Step) -> int | None:
        """The known minimum that a descent is plainly running into, if there is one."""
        misses = np.square(self.points - (x + step.d)).sum(axis=1)
        nearest = int(misses.argmin())
        away, height = x - self.points[nearest], here.value - self.values[nearest]
        if not height > 0:
            return None
        if misses[nearest] < 0.3**2 * (away @ away) and 0.6 < step.predicted / height < 1.5:
            return self.keys[nearest]  # the model points at it, both in place and in value
        if misses[nearest] > away @ away:
            return None
        return self.in_bowl(problem, x, here.value, step.lagrangian_gradient, nearest)

    def in_bowl(
        self, problem: Problem, x: Array, value: float, gradient: Array, nearest: int | None = None
    ) -> int | None:
        """In one bowl, the cubic through both values and slopes gives the value half way."""
        if nearest is None:
            nearest = int(np.square(self.points - x).sum(axis=1).argmin())
        away, height = x - self.points[nearest], value - self.values[nearest]
        if not (height > 0 and 1.2 < (steepness := gradient @ away / height) < 3.2):
            return None  # It is 2 for a parabola.
        middle = problem.feasible_region(x).restore(x - 0.5 * away)
        if middle is None:
            return None
        rise = (problem.value(middle) - self.values[nearest]) / height
        return self.keys[nearest] if abs(rise - (0.5 - steepness / 8)) < 0.04 else None


# A descent ends at a minimum, at the key of a known one, or nowhere.
End = Minimum | int | None


@dataclass
class Findings:
    """What a task hands back."""

    minima: list[Minimum] = field(default_factory=list)
    saddles: list[tuple[Saddle, End, End]] = field(default_factory=list)
    checked: dict[int, Minimum] = field(default_factory=dict)
    starts: list[Array] = field(default_factory=list)
    infeasible: list[tuple[float, Array]] = field(default_factory=list)  # violation and point
    walks: int = 0
    work: float = 0.0
    calls: Counter[str] = field(default_factory=Counter)
    refused: bool = False  # it asked for more work than it was allowed
    interrupted: bool = False


@dataclass
class Job:
    """A task's tools. Whatever they find is recorded at once, so a halt loses nothing."""

    problem: Problem
    options: DescentOptions
    rng: np.random.Generator
    stopped: Callable[[], bool]
    known: Known | None = None
    findings: Findings = field(default_factory=Findings)

    def descend_from(self, x: Array, options: DescentOptions | None = None) -> End:
        """Reach the feasible set from any x, then descend."""
        region = self.problem.feasible_region(x)
        x, feasible = approach(region, x, self.stopped)
        if not feasible and region.constraints:
            self.findings.infeasible.append((float(np.abs(excess(region.constraints, x)).max()), x))
            return None
        if not len(x):  # every variable is fixed
            only = Minimum(x, self.problem.value(x), Termination.CONVERGED, verified=True, exits=x)
            self.findings.minima += [only] if np.isfinite(only.value) else []
            return None
        key = None

        def heads_for_known(x: Array, here: Expansion, step: Step) -> bool:
            nonlocal key
            key = self.known.ahead(self.problem, x, here, step) if self.known else None
            return key is not None

        def in_known_bowl(x: Array, value: float, gradient: Array) -> bool:
            nonlocal key
            key = self.known.in_bowl(self.problem, x, value, gradient) if self.known else None
            return key is not None

        self.problem.reset_curvature()
        end = None
        if options is None and self.options.limited_memory:
            end = descend_lbfgs(self.problem, x, self.options, in_known_bowl)
        if end is None or end.termination not in (Termination.ARRIVED, Termination.STOPPED):
            start, options = end.x if end else x, options or self.options
            end = descend(self.problem, start, options, self.stopped, None, heads_for_known)
        if not np.isfinite(end.value):
            return None
        self.findings.starts.append(x)
        if key is not None:
            return key
        found = Minimum(end.x, end.value, end.termination)
        if np.abs(end.x).max() > RUNAWAY:
            found = replace(
                found, termination=Termination.OUT_OF_STEPS, exits=np.zeros((0, len(x)))
            )
        self.findings.minima.append(found)
        return self.findings.minima[-1]

    def cross(
        self, start: Minimum, heading: Array, stride: float, steer: bool, epsilon: float | None
    ) -> None:
        """Walk from a minimum to a saddle, then descend from `epsilon` away on both its sides."""
        walker, x = self._walker(start), start.x
        if self.options.line_search:  # curvature is guessed because Hessians are dear
            top = walker.drag(x, heading, stride, steer)
        else:
            top = walker.follow(x, heading, stride, LONGEST * stride) or WalkEnd(x, np.inf, heading)
        self.findings.walks += 1  # One that the budget cuts short does not count.
        if top.curvature is None:
            if top.beyond:
                self.descend_from(top.x)
            return
        self._connect(start, top, stride, epsilon)

    def explore(
        self, start: Minimum, walks: int, stride: float, known: tuple[Array, Array]
    ) -> None:
        """Quick walks from a minimum that no constraint holds, each on a random heading.

        Only a saddle that is not among the `known` (values and points) is verified and connected.
        """
        walker, region = self._walker(start), self.problem.feasible_region(start.x)
        local = reduced_hessian(walker.problem, start.x, len(start.x))
        if local is None or not local.eigenvalues.size:
            return
        modes, curvatures = local.modes, local.eigenvalues

        def gradient(z: Array) -> Array:
            x = start.x + modes @ z
            inside = self.problem.region is None or (region.clip(x) == x).all()
            return self.problem.gradient(x) @ modes if inside else z * np.nan

        headings = self.rng.normal(size=(walks, len(curvatures)))
        headings /= row_norms(headings)[:, None]
        stride = anharmonic_length(gradient, curvatures, stride * headings[0])
        for heading in headings:
            end = activate(gradient, curvatures, self.rng.uniform(1, 8) * stride * heading, stride)
            self.findings.walks += 1
            if end is None:
                continue
            x = region.clip(start.x + modes @ end[0])
            if self._is_known(x, start, known):
                continue
            if top := walker.follow(x, modes @ end[1], stride, stride, convex=1):
                known = np.append(known[0], top.value), np.vstack([known[1], top.x])
                self._connect(start, top, stride, None)

    def _is_known(self, x: Array, start: Minimum, known: tuple[Array, Array]) -> bool:
        value = self.problem.value(x)
        level = known[1][np.abs(known[0] - value) <= LEVEL * abs(value - start.value)]
        return any(self.problem.same(x, y) or self.problem.fingerprint(y) is None for y in level)

    def _walker(self, start: Minimum) -> Walker:
        problem, zero_modes = self.problem, start.zero_modes
        gauged = problem if zero_modes is None else GaugeFixed(problem, start.x, zero_modes)
        return Walker(gauged, self.options, self.stopped)

    def _connect(self, start: Minimum, top: WalkEnd, stride: float, epsilon: float | None) -> None:
        if start.zero_modes is not None:
            # Where an orbit shrinks to a point, the plane hides the other ways down from a summit.
            whole = reduced_hessian(self.problem, top.x, 2)
            if whole is None or (whole.eigenvalues[1:] < -100 * whole.eigenvalue_error).any():
                return
        epsilon = epsilon or min(stride, 0.1 * float(np.linalg.norm(top.x - start.x)))
        # Long steps could leave the basin; a slow start must not pass for a stall.
        short = replace(
            self.options, radius=epsilon, max_radius=3 * stride, stall=1e-3 * self.options.stall
        )
        ends = [
            self.descend_from(top.x + side * top.heading, short) for side in (epsilon, -epsilon)
        ]
        flat = LEVEL * abs(top.value - start.value) if start.flat else 0.0
        self.findings.saddles.append((Saddle(top.x, top.value, (-1, -1), flat), ends[0], ends[1]))

    def check(self, key: int, minimum: Minimum) -> None:
        """Polish a minimum with the exact Hessian and verify it, or go on down if it is none."""
        for verdict in Verifier(self.problem, self.options, self.rng, self.stopped).check(minimum):
            self.findings.checked[key] = verdict

    def refine(self, key: int, minimum: Minimum) -> None:
        """Go on down from a rough point by values alone."""
        for lower in nelder_mead(self.problem, minimum.x):
            self.findings.checked[key] = replace(minimum, x=lower[0], value=lower[1])
