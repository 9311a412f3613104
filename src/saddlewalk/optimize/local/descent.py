"""Implicit integration of the gradient flow x' = -grad f.

A backward Euler step of length dt solves (I/dt + H) d = -g. The damping 1/dt falls while the
quadratic model holds, so the steps turn into Newton's; with the Gauss-Newton H this is
Levenberg-Marquardt. In a region the flow is projected on the face that holds x, and every
point at which the objective is asked for is feasible.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from enum import Enum

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.step import ActiveSetSteps, FreeSteps, Step
from saddlewalk.optimize.problem.protocol import Expansion, Problem
from saddlewalk.optimize.problem.work import Halt

MAX_RETRIES = 30
MAX_ACCELERATION = 0.75  # the largest correction, as a share of the step, that is still trusted

# Sees each point, its expansion and the step planned from it; true ends the descent there.
Watch = Callable[[Array, Expansion, Step], bool]


class Termination(Enum):
    """Why a descent ended."""

    CONVERGED = "no step lowers the objective"
    STALLED = "the objective falls too slowly to go on"
    OUT_OF_STEPS = "the steps ran out"
    STOPPED = "the run was stopped"
    UNDEFINED = "the objective or its derivatives are not finite"
    ARRIVED = "the caller has seen enough"


@dataclass(frozen=True)
class DescentOptions:
    """How far a descent goes."""

    steps: int = 500
    tolerance: float = 1e-12  # converged when a step gains less than this share of the value
    stall: float = 0.0  # stalled when `patience` steps together gain less than this share
    patience: int = 10
    exact_steps: int = 0  # further steps on the exact Hessian
    step_tolerance: float = 0.0  # converged when no variable would move by more than this
    radius: float = float("inf")  # of the trust region; it grows while steps of that length hold
    max_radius: float = float("inf")  # up to this
    # A failed step is shortened along its line, not by the damping. This suits a curvature that
    # is learnt from the steps, and so will not repeat its mistake.
    line_search: bool = False
    limited_memory: bool = False  # a search begins its long descents with L-BFGS-B


@dataclass(frozen=True)
class Descent:
    """Where a descent ended. `damping` lets another one carry on from there."""

    x: Array
    value: float
    termination: Termination
    steps: int
    damping: float | None


def descend(
    problem: Problem,
    x: Array,
    options: DescentOptions,
    stopped: Callable[[], bool] = lambda: False,
    damping: float | None = None,
    watch: Watch | None = None,
    frozen: Array | None = None,
) -> Descent:
    """Follow the flow down from a feasible x: on the cheap curvature, then on the exact one.

    It does not move along the columns of `frozen`, (variables, count).
    """
    if problem.region:
        x = problem.region.clip(x)
    flow = _Flow(problem, options, watch, frozen, x, problem.value(x), damping, options.radius)
    try:
        termination = flow.integrate(options.steps, stopped, exact=False)
        if options.exact_steps and termination is not Termination.ARRIVED:
            termination = flow.integrate(options.exact_steps, stopped, exact=True)
    except Halt:
        termination = Termination.STOPPED
    return Descent(flow.x, flow.value, termination, flow.steps, flow.damping)


@dataclass
class _Flow:
    """A descent under way."""

    problem: Problem
    options: DescentOptions
    watch: Watch | None
    frozen: Array | None
    x: Array
    value: float
    damping: float | None
    radius: float
    steps: int = 0
    activity: Array | None = None  # each variable's recent share of the squared gradient

    def integrate(self, steps: int, stopped: Callable[[], bool], exact: bool) -> Termination:
        if not np.isfinite(self.value):
            return Termination.UNDEFINED
        values, patience = [self.value], self.options.patience
        for _ in range(steps):
            if stopped():
                return Termination.STOPPED
            here = self.problem.expand(self.x, exact)
            size = here.curvature.size()
            if not np.isfinite(size + here.gradient.sum()):
                return Termination.UNDEFINED
            damping = 1e-4 * size if self.damping is None else self.damping
            if self.options.line_search:
                damping = 1e-13 * (size + np.abs(here.gradient).max())
            self.damping = max(damping, 1e-17 * size, 1e-300)
            if termination := self._step(self._preconditioned(here), self.damping):
                return termination
            self.steps += 1
            values.append(self.value)
            if len(values) > patience:
                gain = values[-1 - patience] - self.value
                if gain < self.options.stall * abs(self.value):
                    return Termination.STALLED
        return Termination.OUT_OF_STEPS

    def _preconditioned(self, here: Expansion) -> Expansion:
        """A curvature whose solves are cut short is told which variables have been active."""
        if not here.curvature.iterative:
            return here
        now = here.gradient**2 / (np.mean(here.gradient**2) + 1e-300)
        self.activity = now if self.activity is None else 0.8 * self.activity + 0.2 * now
        return replace(here, curvature=here.curvature.preconditioned(self.activity))

    def _step(self, here: Expansion, damping: float) -> Termination | None:
        """Shorten dt until a step goes down, and take it; or say why there is none to take."""
        if self.frozen is None and self.problem.region is None:
            steps = FreeSteps(self.x, here)
        else:
            steps = ActiveSetSteps(self.x, here, self.problem.feasible_region(self.x), self.frozen)
        radius, least = self.radius, self.options.tolerance * abs(here.value)
        for retry in range(MAX_RETRIES):
            step = steps.plan(damping, radius)
            if step is not None and step.predicted >= -least:
                if self.watch and radius == self.radius and self.watch(self.x, here, step):
                    return Termination.ARRIVED
                if step.predicted <= least or self._too_short(step, here):
                    return Termination.CONVERGED
                trial, value = self._try(steps, step)
                if value < here.value:
                    # Nielsen's rule: dt grows smoothly with the gain ratio, actual over predicted.
                    gain_ratio = min((here.value - value) / step.predicted, 1.0)
                    self.damping = damping * max(1 / 3, 1 - (2 * gain_ratio - 1) ** 3)
                    if step.cut and radius == self.radius and gain_ratio > 0.5:
                        self.radius = min(2 * radius, self.options.max_radius)
                    self.x, self.value = trial, value
                    if self.options.line_search and radius == self.radius:
                        self._extend(steps, step)
                    return None
                if self.options.line_search:
                    # The lowest point of the parabola through both values and the slope.
                    fall = -float(here.gradient @ step.d)
                    share = 0.5 * fall / (value - here.value + fall) if value < np.inf else 0.4
                    radius = min(max(share, 0.1), 0.5) * float(np.linalg.norm(step.d))
                    continue
            elif step is None and self.options.line_search:
                damping = max(damping, -0.6 * steps.lowest_curvature())
            damping *= 2.0 ** (retry + 1)
        return Termination.CONVERGED

    def _extend(self, steps: FreeSteps, step: Step) -> None:
        """Go further along a step that fell almost in a straight line: a value is cheap."""
        fall = -float(steps.here.gradient @ step.d)
        convexity = 1 - (steps.here.value - self.value) / fall
        times = min(0.5 / max(convexity, 0.125), self.radius / float(np.linalg.norm(step.d)))
        if times > 1.8:
            trial, value = self._try(steps, replace(step, d=times * step.d))
            if value < self.value:
                self.x, self.value = trial, value

    def _too_short(self, step: Step, here: Expansion) -> bool:
        if not self.options.step_tolerance:
            return False
        return bool((np.abs(step.d) <= self.options.step_tolerance * here.length).all())

    def _try(self, steps: FreeSteps, step: Step) -> tuple[Array, float]:
        """The end of a step and the value there; inf if it cannot be trusted or made feasible."""
        trial = self.x + step.d
        if steps.here.residual_curvature:
            # Geodesic acceleration (Transtrum & Sethna 2012) bends the step along the valley.
            correction = -0.5 * step.solve(steps.here.residual_curvature(step.d))
            if not np.abs(correction).max() <= MAX_ACCELERATION * np.abs(step.d).max():
                return trial, np.inf
            trial = trial + correction
        landed = steps.land(step, trial)
        return (trial, np.inf) if landed is None else (landed, self.problem.value(landed))
