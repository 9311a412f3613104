"""Implicit integration of the gradient flow x' = -grad f.

A backward Euler step of length dt solves (I/dt + H) d = -g. The shift 1/dt falls while the
quadratic model holds, so the steps turn into Newton's; with the Gauss-Newton H this is
Levenberg-Marquardt. In a region the flow is projected on the face that holds x, and every
point at which the objective is asked for is feasible.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem import Expansion, Problem
from saddlewalk.optimize.region import region_of
from saddlewalk.optimize.step import FaceSteps, FreeSteps, Step
from saddlewalk.optimize.work import Halt

MAX_RETRIES = 30
MAX_BEND = 0.75  # the largest correction, as a share of the step, that is still trusted

# Sees each point, its expansion and the step planned from it; true ends the descent there.
Watch = Callable[[Array, Expansion, Step], bool]


class Ending(Enum):
    """Why a descent ended."""

    CONVERGED = "no step lowers the objective"
    STALLED = "the objective falls too slowly to go on"
    OUT_OF_STEPS = "the steps ran out"
    STOPPED = "the run was stopped"
    UNDEFINED = "the objective or its derivatives are not finite"
    ARRIVED = "the caller has seen enough"


@dataclass(frozen=True)
class Effort:
    """How far a descent goes."""

    steps: int = 500
    tolerance: float = 1e-12  # converged when a step gains less than this share of the value
    stall: float = 0.0  # stalled when `patience` steps together gain less than this share
    patience: int = 10
    exact_steps: int = 0  # further steps on the exact Hessian
    precision: float = 0.0  # converged when no variable would move by more than this
    reach: float = float("inf")  # the longest first step; it grows while steps of that length hold
    longest: float = float("inf")  # up to this
    # A failed step is shortened along its line, not by the shift. This suits a curvature that
    # is learnt from the steps, and so will not repeat its mistake.
    backtrack: bool = False


@dataclass(frozen=True)
class Descent:
    """Where a descent ended. `shift` lets another one carry on from there."""

    x: Array
    value: float
    ending: Ending
    steps: int
    shift: float | None


def descend(
    problem: Problem,
    x: Array,
    effort: Effort,
    stopped: Callable[[], bool] = lambda: False,
    shift: float | None = None,
    watch: Watch | None = None,
) -> Descent:
    """Follow the flow down from a feasible x: on the cheap curvature, then on the exact one."""
    if region := getattr(problem, "region", None):
        x = region.clip(x)
    flow = _Flow(problem, effort, watch, x, problem.value(x), shift, effort.reach)
    try:
        ending = flow.integrate(effort.steps, stopped, exact=False)
        if effort.exact_steps and ending is not Ending.ARRIVED:
            ending = flow.integrate(effort.exact_steps, stopped, exact=True)
    except Halt:
        ending = Ending.STOPPED
    return Descent(flow.x, flow.value, ending, flow.steps, flow.shift)


@dataclass
class _Flow:
    """A descent under way."""

    problem: Problem
    effort: Effort
    watch: Watch | None
    x: Array
    value: float
    shift: float | None
    reach: float
    steps: int = 0
    activity: Array | None = None  # each variable's recent share of the squared gradient

    def integrate(self, steps: int, stopped: Callable[[], bool], exact: bool) -> Ending:
        if not np.isfinite(self.value):
            return Ending.UNDEFINED
        values, patience = [self.value], self.effort.patience
        for _ in range(steps):
            if stopped():
                return Ending.STOPPED
            here = self.problem.expand(self.x, exact)
            size = here.curvature.size()
            if not np.isfinite(size + here.gradient.sum()):
                return Ending.UNDEFINED
            shift = 1e-4 * size if self.shift is None else self.shift
            if self.effort.backtrack:
                shift = 1e-13 * (size + np.abs(here.gradient).max())
            self.shift = max(shift, 1e-17 * size, 1e-300)
            if ending := self._step(self._guided(here), self.shift):
                return ending
            self.steps += 1
            values.append(self.value)
            if len(values) > patience:
                gain = values[-1 - patience] - self.value
                if gain < self.effort.stall * abs(self.value):
                    return Ending.STALLED
        return Ending.OUT_OF_STEPS

    def _guided(self, here: Expansion) -> Expansion:
        """A curvature whose solves are cut short is told which variables have been active."""
        if not hasattr(here.curvature, "guided"):
            return here
        now = here.gradient**2 / (np.mean(here.gradient**2) + 1e-300)
        self.activity = now if self.activity is None else 0.8 * self.activity + 0.2 * now
        return replace(here, curvature=here.curvature.guided(self.activity))

    def _step(self, here: Expansion, shift: float) -> Ending | None:
        """Shorten dt until a step goes down, and take it; or say why there is none to take."""
        if here.frozen is None and getattr(self.problem, "region", None) is None:
            steps = FreeSteps(self.x, here)
        else:
            steps = FaceSteps(self.x, here, region_of(self.problem, self.x))
        reach, least = self.reach, self.effort.tolerance * abs(here.value)
        for retry in range(MAX_RETRIES):
            step = steps.plan(shift, reach)
            if step is not None and step.promised >= -least:
                if self.watch and reach == self.reach and self.watch(self.x, here, step):
                    return Ending.ARRIVED
                if step.promised <= least or self._too_short(step, here):
                    return Ending.CONVERGED
                trial, value = self._try(steps, step)
                if value < here.value:
                    # Nielsen's rule: dt grows smoothly with the share of the promise kept.
                    kept = min((here.value - value) / step.promised, 1.0)
                    self.shift = shift * max(1 / 3, 1 - (2 * kept - 1) ** 3)
                    if step.cut and reach == self.reach and kept > 0.5:
                        self.reach = min(2 * reach, self.effort.longest)
                    self.x, self.value = trial, value
                    if self.effort.backtrack and reach == self.reach:
                        self._extend(steps, step)
                    return None
                if self.effort.backtrack:
                    # The lowest point of the parabola through both values and the slope.
                    fall = -float(here.gradient @ step.d)
                    share = 0.5 * fall / (value - here.value + fall) if value < np.inf else 0.4
                    reach = min(max(share, 0.1), 0.5) * float(np.linalg.norm(step.d))
                    continue
            elif step is None and self.effort.backtrack:
                shift = max(shift, -0.6 * steps.lowest_curvature())
            shift *= 2.0 ** (retry + 1)
        return Ending.CONVERGED

    def _extend(self, steps: FreeSteps, step: Step) -> None:
        """Go further along a step that fell almost in a straight line: a value is cheap."""
        fall = -float(steps.here.gradient @ step.d)
        bend = 1 - (steps.here.value - self.value) / fall
        times = min(0.5 / max(bend, 0.125), self.reach / float(np.linalg.norm(step.d)))
        if times > 1.8:
            trial, value = self._try(steps, replace(step, d=times * step.d))
            if value < self.value:
                self.x, self.value = trial, value

    def _too_short(self, step: Step, here: Expansion) -> bool:
        if not self.effort.precision:
            return False
        return bool((np.abs(step.d) <= self.effort.precision * here.length).all())

    def _try(self, steps: FreeSteps, step: Step) -> tuple[Array, float]:
        """The end of a step and the value there; inf if it cannot be trusted or made feasible."""
        trial = self.x + step.d
        if steps.here.bend:
            # Geodesic acceleration (Transtrum & Sethna 2012) bends the step along the valley.
            bend = -0.5 * step.solve(steps.here.bend(step.d))
            if not np.abs(bend).max() <= MAX_BEND * np.abs(step.d).max():
                return trial, np.inf
            trial = trial + bend
        landed = steps.land(step, trial)
        return (trial, np.inf) if landed is None else (landed, self.problem.value(landed))
