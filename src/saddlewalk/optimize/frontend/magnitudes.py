"""How large each variable is, where no box says so: nanofarads, gigahertz, or about one.

A small x0 does not tell, since it may be a guess near zero for a variable of order one. So the
functions are sampled along each axis, at distances that grow fourfold, for the distance at which
they stop following a parabola, and the one at which they have fallen furthest.
"""

from contextlib import suppress

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.optimize.frontend.scaled import ScaledProblem
from saddlewalk.optimize.local.feasibility import excess
from saddlewalk.optimize.problem.differences import EPSILON
from saddlewalk.optimize.problem.work import Halt

SMALL, LARGE = 1 / 32, 1000  # between these multiples of the assumed magnitude, that one serves
RUNGS = 50  # 4^50 = 1e30, each way


def measure(problem: ScaledProblem, u: Array, asked: Mask, feasible: bool = False) -> Array:
    """The magnitudes of the `asked` variables about u, in the user's units; NaN if none shows.

    The objective is called only at feasible points, of which u is one if `feasible`.
    """
    space = problem.space
    found = np.full(len(u), np.nan)
    with suppress(Halt), np.errstate(all="ignore"):
        slack = excess(problem.constraints, u) if feasible and problem.constraints else 0.0
        for i in np.flatnonzero(asked).tolist():
            assumed = min(max(space.magnitude[i] / space.scale[i], abs(u[i])), 1.0)
            small = SMALL * assumed
            distance = _distance(problem, u, i, assumed / 4**6, 4 * assumed, slack)
            if abs(u[i]) < small and not distance >= small:
                first = assumed / 4.0 ** min(np.ceil(np.log2(assumed / abs(u[i])) / 2) + 9, RUNGS)
                distance = _distance(problem, u, i, first, 4 * assumed, slack)
            size = np.maximum(distance, abs(u[i]))
            usual = small <= size <= LARGE * max(assumed, abs(u[i]))
            found[i] = space.magnitude[i] if usual else size * space.scale[i]
    return found


def _distance(
    problem: ScaledProblem, u: Array, i: int, first: float, last: float, slack: Array | float
) -> float:
    """The farthest feature along axis i, of the objective or else of the constraints."""
    box, origin, sides = problem.space.box, _sample(problem, u, slack), []
    for side in (1, -1):
        rungs, moved = [origin], u.copy()
        for t in first * 4.0 ** np.arange(2 * RUNGS):
            moved[i] = u[i] + side * t
            falling = len(rungs) > 1 and rungs[-1][0] <= rungs[-2][0] and t < last * 4.0**RUNGS
            if not box.lower[i] <= moved[i] <= box.upper[i] or (t > last and not falling):
                break
            rungs.append(_sample(problem, moved, slack))
        sides.append([_features(column) for column in np.transpose(rungs)])
    bend, fall, smooth = np.fmax.reduce(np.array(sides, float)).T
    fall[1:][np.isfinite(bend[1:])] = np.nan  # A constraint's first surface is the one that tells.
    distances = np.where(smooth, first * 4.0 ** np.fmax(bend, fall), np.nan)
    # A far constraint says nothing against a nearer feature, unless that is only a wall at zero.
    nearest = np.fmin.reduce(distances[distances > 8 * abs(u[i])], initial=np.nan)
    known = nearest if np.isnan(distances[0]) else distances[0]
    return np.fmax.reduce(distances[~(distances > LARGE * known)])


def _sample(problem: ScaledProblem, u: Array, slack: Array | float) -> Array:
    """The objective, then each constraint's |c|, which has a kink where c changes sign."""
    values = np.full(1 + (len(problem.constraints.equal) if problem.constraints else 0), np.nan)
    with suppress(OverflowError):  # which `math` raises where NumPy gives inf
        if problem.constraints:
            values[1:] = np.abs(problem.constraints.values(u))
        if not problem.constraints or (excess(problem.constraints, u) <= slack).all():
            values[0] = problem.value(u)
    return values


def _features(values: Array) -> tuple[float, float, bool]:
    """Given a function at the origin and on each rung: the rung where it leaves its parabola,
    the one where it has fallen half as far as it will, and whether it is more than noise."""
    change = values[1:] - values[0]
    change[np.abs(change) < 1e4 * EPSILON * abs(values[0])] = 0.0
    predicted = 20 * change[1:-1] - 64 * change[:-2]  # exact for a t + b t^2
    error = np.abs(change[2:] - predicted) / np.maximum(np.abs(change[2:]), np.abs(predicted))
    smooth = next((k for k in range(len(error) - 2) if error[k : k + 3].max() < 0.02), None)
    bend = fall = np.nan
    if smooth is not None:
        error[:smooth] = 0.0
        last = np.flatnonzero(np.isfinite(error))[-1]
        if (error > 0.25).any():
            bend = 2 + int(np.argmax(error > 0.25))
        elif error[last] > max(1e-6, error[last - 1]):  # on its way there
            bend = 2 + int(last)
    if (lowest := np.fmin.reduce(change, initial=0.0)) < 0:
        endless = len(change) > RUNGS and change[-1] < 2 * change[-2] < 0 and change[-1] == lowest
        fall = np.nan if endless else int(np.argmax(change < 0.5 * lowest))
    return bend, fall, smooth is not None
