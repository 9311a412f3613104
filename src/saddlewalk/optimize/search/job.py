"""What one task of a search can do, and the plain record of what it found."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.descent import DescentOptions, Termination, descend
from saddlewalk.optimize.local.direct import nelder_mead
from saddlewalk.optimize.local.feasibility import approach, excess
from saddlewalk.optimize.local.saddle import LONGEST, WalkEnd, Walker
from saddlewalk.optimize.local.step import Step
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.search.landscape import Minimum
from saddlewalk.optimize.search.verification import Verifier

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
        # In one bowl, the cubic through both values and slopes gives the value half way.
        steepness = step.lagrangian_gradient @ away / height  # 2 for a parabola
        if not 1.2 < steepness < 3.2 or misses[nearest] > away @ away:
            return None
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
    saddles: list[tuple[WalkEnd, End, End]] = field(default_factory=list)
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

        self.problem.reset_curvature()
        end = descend(self.problem, x, options or self.options, self.stopped, None, heads_for_known)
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
        self, x: Array, heading: Array, stride: float, steer: bool, epsilon: float | None = None
    ) -> None:
        """Walk from x to a saddle, then descend from `epsilon` away on both of its sides."""
        walker = Walker(self.problem, self.options, self.stopped)
        if self.options.line_search:  # curvature is guessed because Hessians are dear
            top = walker.drag(x, heading, stride, steer)
        else:
            top = walker.follow(x, heading, stride, LONGEST * stride) or WalkEnd(x, np.inf, heading)
        self.findings.walks += 1  # One that the budget cuts short does not count.
        if top.curvature is None:
            if top.beyond:
                self.descend_from(top.x)
            return
        epsilon = epsilon or min(stride, 0.1 * float(np.linalg.norm(top.x - x)))
        # Long steps could leave the basin; a slow start must not pass for a stall.
        short = replace(
            self.options, radius=epsilon, max_radius=3 * stride, stall=1e-3 * self.options.stall
        )
        ends = [
            self.descend_from(top.x + side * top.heading, short) for side in (epsilon, -epsilon)
        ]
        self.findings.saddles.append((top, ends[0], ends[1]))

    def check(self, key: int, minimum: Minimum) -> None:
        """Polish a minimum with the exact Hessian and verify it, or go on down if it is none."""
        for verdict in Verifier(self.problem, self.options, self.rng, self.stopped).check(minimum):
            self.findings.checked[key] = verdict

    def refine(self, key: int, minimum: Minimum) -> None:
        """Go on down from a rough point by values alone."""
        for lower in nelder_mead(self.problem, minimum.x):
            self.findings.checked[key] = replace(minimum, x=lower[0], value=lower[1])
