"""A search's landscape in the user's variables, as SciPy's result."""

from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain

import numpy as np
from scipy.optimize import OptimizeResult

from saddlewalk.arrays import Array
from saddlewalk.optimize.frontend.scaled import ScaledProblem
from saddlewalk.optimize.local.descent import Termination
from saddlewalk.optimize.local.feasibility import approach, excess
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Halt, Meter
from saddlewalk.optimize.search.components import MAX_WAYPOINTS, label_components
from saddlewalk.optimize.search.driver import Outcome, Search
from saddlewalk.optimize.search.landscape import Minimum
from saddlewalk.words import counted


@dataclass(frozen=True)
class LocalMinimum:
    """A local minimum of the user's problem."""

    x: Array
    fun: float
    component: int | None  # the connected piece of the feasible set; None if not worked out
    verified: (
        bool  # by derivatives and values; false if the budget ended first, or in noise or at a kink
    )
    isolated: bool  # false if it stands for a continuum of minima
    move: str  # the move that found it


@dataclass(frozen=True)
class SaddlePoint:
    """A saddle of index one, and the places in `minima` of the two minima that it joins."""

    x: Array
    fun: float
    ends: tuple[int, int]


def summarise(state: Search, stop: Callable[[], bool] | None) -> OptimizeResult:
    """The result so far. Components are told apart only at the end, which `stop` marks."""
    problem = state.problem
    assert isinstance(problem, ScaledProblem)
    best, to_user, meter = (
        state.landscape.best(),
        problem.space.to_user,
        Meter(stopped=stop or bool),
    )

    def counts(minimum: Minimum) -> bool:
        unrefuted = minimum is best or not (minimum.checked or state.cautious)
        return minimum.verified or (minimum.termination is Termination.CONVERGED and unrefuted)

    minima, saddles = state.landscape.listing(counts)
    region = problem.metered(meter).region
    labels: Sequence[int | None] = [0] * len(minima)
    if region and len(minima) > 1 and not all(block.linear for block in problem.blocks):
        labels = [None] * len(minima)
        with suppress(Halt), np.errstate(all="ignore"):
            if stop:
                known = [saddle.x for saddle in saddles] + state.landscape.starts
                waypoints = chain(known, _feasible_draws(region, problem.space.window))
                labels = label_components(region, [minimum.x for minimum in minima], waypoints)
    result = _best_point(state, problem) if stop or best else OptimizeResult(fun=np.nan)
    if stop and best and region and region.constraints:
        meter.stopped = bool
        result.maxcv = float(np.abs(excess(region.constraints, best.x)).max())
    calls = state.calls + meter.calls
    result.update(
        minima=[
            LocalMinimum(to_user(m.x), m.value, label, m.verified, not m.dimension, m.move)
            for m, label in zip(minima, labels, strict=True)
        ],
        saddles=[SaddlePoint(to_user(s.x), s.value, s.ends) for s in saddles],
        n_components=None if None in labels else max(len(set(labels)), int(best is not None)),
        nit=state.attempts,
        nfev=calls["fun"],
        njev=calls["jac"],
        nhev=calls["hess"],
        ncev=calls["constraint"] + len(problem.blocks),
    )
    if stop:
        result.status, result.message = _verdict(state, result)
        result.success = result.status == 0
    return result


def _feasible_draws(region: Region, window: Region) -> Iterator[Array]:
    """Waypoints for a search that was too short to leave enough of its own."""
    rng = np.random.default_rng(0)
    for _ in range(MAX_WAYPOINTS):
        u, feasible = approach(region, rng.uniform(window.lower, window.upper), bool)
        if feasible:
            yield u


def _best_point(state: Search, problem: ScaledProblem) -> OptimizeResult:
    """The lowest feasible point; failing that, the one that breaks the constraints least."""
    space = problem.space
    if best := state.landscape.best():
        return OptimizeResult(x=space.to_user(best.x), fun=best.value, maxcv=0.0)
    if state.least_violation is None:
        return OptimizeResult(x=np.full(len(space.free), np.nan), fun=np.nan, maxcv=np.nan)
    violation, u = state.least_violation
    meter, value = Meter(state.plan.budget - state.work), np.nan
    with suppress(Halt), np.errstate(all="ignore"):
        value = problem.metered(meter).value(u)
    state.calls += meter.calls
    return OptimizeResult(x=space.to_user(u), fun=value, maxcv=violation)


def _verdict(state: Search, result: OptimizeResult) -> tuple[int, str]:
    assert state.outcome is not None
    best, why = state.landscape.best(), state.outcome.value
    if best is None and state.least_violation:
        return 2, f"No feasible point was found ({why}); the least violation is {result.maxcv:.6g}."
    if best is None:
        return 3, f"No feasible point with a finite objective was found ({why})."
    if not result.minima or result.minima[0].fun > best.value:
        if state.outcome is not Outcome.DRIED_UP and best.termination is Termination.STOPPED:
            return 1, f"The best point is not yet a minimum: {why}."
        return 4, "The objective was still falling at the best point; it may have no lower bound."
    minima = counted(len(result.minima), "minimum", "minima")
    saddles = counted(len(result.saddles), "saddle")
    notes = [f"Found {minima} and {saddles}; {why}. There may be others."]
    if best.rough:
        notes.append(
            "The objective has noise or a kink at the best point, so that is not verified."
        )
    elif any(minimum.rough for minimum in state.landscape.minima.values()):
        notes.append("Points where the objective has noise or a kink are left out.")
    if result.n_components is None:
        notes.append("There was no time to count the components.")
    elif result.n_components > 1 and state.outcome is not Outcome.DRIED_UP:
        notes.append("The count of components is provisional, as the search was cut short.")
    return 0, " ".join(notes)
