"""Descent by values alone, for where noise or kinks make derivatives meaningless."""

from collections.abc import Iterator

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem.protocol import Problem

RESTARTS = 12
SIMPLEX = 0.05  # the first edge


def nelder_mead(problem: Problem, x: Array) -> Iterator[tuple[Array, float]]:
    """Ever lower feasible points, with values. A simplex collapses on a kink, so it restarts."""
    from scipy.optimize import minimize

    region, value, failures = problem.feasible_region(x), problem.value(x), 0

    def value_nearby(trial: Array) -> float:
        feasible = region.restore(trial)
        return np.inf if feasible is None else problem.value(feasible)

    for turn in range(RESTARTS):
        axes = np.linalg.qr(np.random.default_rng(turn).normal(size=(len(x), len(x))))[0]
        simplex = np.vstack([x, x + (-1) ** turn * SIMPLEX * axes])
        options = {
            "initial_simplex": simplex,
            "xatol": 1e-13,
            "fatol": np.inf,
            "adaptive": len(x) > 2,
        }
        end = minimize(value_nearby, x, method="Nelder-Mead", options=options)
        failures += not end.fun < value - 1e-9 * abs(value)
        if end.fun < value and (feasible := region.restore(end.x)) is not None:
            x, value = feasible, float(end.fun)
            yield x, value
        if failures == 2:
            return
