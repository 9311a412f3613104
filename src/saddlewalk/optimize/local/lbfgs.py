"""SciPy's L-BFGS-B, for the long descents of many variables within bounds.

There a step on a dense curvature costs far more than a cheap gradient does.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.local.descent import Descent, DescentOptions, Termination
from saddlewalk.optimize.problem.protocol import Problem
from saddlewalk.optimize.problem.work import Halt

FIRST_STEP = 0.1
INTERVAL = 8  # steps between calls of `watch`
FINE = 0.01  # its steps are shorter than Newton's, so they must get this far below the tolerance

Watch = Callable[[Array, float, Array], bool]  # sees a point, its value and its gradient


def descend_lbfgs(problem: Problem, x: Array, options: DescentOptions, watch: Watch) -> Descent:
    """Descend until the steps stall, or `watch` is true."""
    from scipy.optimize import Bounds, minimize

    run = _Run(problem, FINE * options.step_tolerance, watch, x, problem.value(x), 0 * x)
    bounds = Bounds(problem.region.lower, problem.region.upper) if problem.region else None
    limits = {"ftol": 0, "gtol": 0, "maxiter": options.steps}
    with suppress(Halt):
        minimize(
            run.at, x, jac=lambda _: run.slope, method="L-BFGS-B", bounds=bounds, options=limits
        )
        run.termination = Termination.STALLED
    return Descent(run.x, run.value, run.termination or Termination.STOPPED, run.steps, None)


@dataclass
class _Run:
    """The objective as SciPy sees it, which keeps the lowest point and halts the descent."""

    problem: Problem
    tolerance: float
    watch: Watch
    x: Array
    value: float
    slope: Array  # at the last point, where SciPy asks for it next
    factor: float = 0.0  # SciPy's first step is the gradient itself, so the objective is scaled
    steps: int = 0
    termination: Termination | None = None

    def at(self, trial: Array) -> float:
        trial = self.problem.region.clip(trial) if self.problem.region else trial.copy()
        if (value := self.problem.value(trial)) < self.value:
            moved = np.abs(trial - self.x).max()
            self.x, self.value, self.steps = trial, value, self.steps + 1
            if not self.steps % INTERVAL and self.watch(trial, value, self.problem.gradient(trial)):
                self._halt(Termination.ARRIVED)
            if moved < self.tolerance:
                self._halt(Termination.STALLED)
        gradient = self.problem.gradient(trial) if value < np.inf else 0 * trial
        if not 0 < (square := float(gradient @ gradient)) < np.inf:
            self._halt(Termination.STALLED)  # The implicit descent copes with undefined points.
        self.factor = self.factor or FIRST_STEP / square**0.5
        self.slope = self.factor * gradient
        return self.factor * value

    def _halt(self, termination: Termination) -> None:
        self.termination = termination
        raise Halt
