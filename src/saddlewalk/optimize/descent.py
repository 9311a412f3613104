"""Implicit integration of the gradient flow x' = -grad f.

A backward Euler step of length dt solves (I/dt + H) d = -g. The shift 1/dt falls while the
quadratic model holds, so the steps turn into Newton's; with the Gauss-Newton H this is
Levenberg-Marquardt.
"""

from collections.abc import Callable
from dataclasses import dataclass
from enum import Enum

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem import Expansion, Problem

MAX_RETRIES = 30
MAX_BEND = 0.75  # the largest correction, as a share of the step, that is still trusted


class Ending(Enum):
    """Why a descent ended."""

    CONVERGED = "no step lowers the objective"
    STALLED = "the objective falls too slowly to go on"
    OUT_OF_STEPS = "the steps ran out"
    STOPPED = "the run was stopped"
    UNDEFINED = "the objective or its derivatives are not finite"


@dataclass(frozen=True)
class Effort:
    """How far a descent goes."""

    steps: int = 500
    tolerance: float = 1e-12  # converged when a step gains less than this share of the value
    stall: float = 0.0  # stalled when `patience` steps together gain less than this share
    patience: int = 10
    exact_steps: int = 0  # further steps on the exact Hessian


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
) -> Descent:
    """Follow the flow down from x: on the cheap curvature, then on the exact one."""
    start = Descent(x, problem.value(x), Ending.OUT_OF_STEPS, 0, shift)
    reached = _integrate(problem, start, effort, stopped, exact=False)
    if effort.exact_steps:
        return _integrate(problem, reached, effort, stopped, exact=True)
    return reached


def _integrate(
    problem: Problem, start: Descent, effort: Effort, stopped: Callable[[], bool], exact: bool
) -> Descent:
    x, shift, values = start.x, start.shift, [start.value]

    def end(ending: Ending) -> Descent:
        return Descent(x, values[-1], ending, start.steps + len(values) - 1, shift)

    if not np.isfinite(start.value):
        return end(Ending.UNDEFINED)
    for _ in range(effort.exact_steps if exact else effort.steps):
        if stopped():
            return end(Ending.STOPPED)
        here = problem.expand(x, exact)
        size = here.curvature.size()
        if not np.isfinite(size + here.gradient.sum()):
            return end(Ending.UNDEFINED)
        shift = max(1e-4 * size if shift is None else shift, 1e-17 * size, 1e-300)
        step = _step(problem, x, here, shift, effort.tolerance)
        if step is None:
            return end(Ending.CONVERGED)
        x, value, shift = step
        values.append(value)
        if len(values) > effort.patience:
            gain = values[-1 - effort.patience] - value
            if gain < effort.stall * abs(value):
                return end(Ending.STALLED)
    return end(Ending.OUT_OF_STEPS)


def _step(
    problem: Problem, x: Array, here: Expansion, shift: float, tolerance: float
) -> tuple[Array, float, float] | None:
    """Shorten dt until a step goes down. Gives the point, its value and the next shift."""
    for retry in range(MAX_RETRIES):
        solve = here.curvature.solver(shift)
        if solve is not None:
            step = -solve(here.gradient)
            promised = 0.5 * (shift * step - here.gradient) @ step
            if promised <= tolerance * abs(here.value):
                return None
            # Geodesic acceleration (Transtrum & Sethna 2012) bends the step along the valley.
            bend = -0.5 * solve(here.bend(step)) if here.bend else np.zeros_like(step)
            if np.abs(bend).max() <= MAX_BEND * np.abs(step).max():
                trial = x + step + bend
                value = problem.value(trial)
                if value < here.value:
                    # Nielsen's rule: dt grows smoothly with the share of the promise kept.
                    kept = min((here.value - value) / promised, 1.0)
                    return trial, value, shift * max(1 / 3, 1 - (2 * kept - 1) ** 3)
        shift *= 2.0 ** (retry + 1)
    return None
