"""The search, with the stages before and after it that find the scales of the user's variables."""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.optimize.frontend.magnitudes import SMALL, measure
from saddlewalk.optimize.frontend.scaled import ScaledProblem
from saddlewalk.optimize.frontend.space import Space
from saddlewalk.optimize.local.descent import Termination
from saddlewalk.optimize.local.feasibility import excess
from saddlewalk.optimize.problem.work import Halt, Meter
from saddlewalk.optimize.search.driver import GIVEN, Outcome, Plan, Search, search
from saddlewalk.optimize.search.landscape import Minimum
from saddlewalk.optimize.search.moves import SpreadStart
from saddlewalk.parallel.runner import Runner

MEASURING = 0.1  # the share of the budget that measuring magnitudes may take
NEAR_ZERO = 1e-2  # as a share of the window
PILOT = 16  # descents


@dataclass
class Stages:
    """`problem` changes its scales as they are learnt; results are in its latest ones."""

    problem: ScaledProblem
    start: Array | None
    plan: Callable[[Space], Plan]
    runner: Runner
    callback: Callable[[Search], bool]
    hard_budget: bool

    def run(self) -> Search:
        meter = Meter(self.plan(self.problem.space).budget, self.runner.stop)
        value = self._about_start(meter)
        self.runner.stop.interrupted |= meter.interrupted
        state = Search.begin(self.problem, self.plan(self.problem.space), meter)
        if (self.problem.space.magnitude != 1)[~self.problem.space.boxed].any():
            for _ in range(3):  # A pilot in a window that was far too wide has seen little.
                before, state = self.problem.space.scale, self._after_pilot(state)
                if (before < 8 * self.problem.space.scale).all():
                    break
        state.run(self.runner, self.callback)
        if state.outcome in (Outcome.DRIED_UP, Outcome.BUDGET):
            self._zoom(state)
        best = state.landscape.best()
        if self.start is not None and value < (best.value if best else np.inf):
            u = self.problem.space.from_user(self.start)
            state.landscape.lower_to(Minimum(u, value, Termination.STOPPED, GIVEN))
        return state

    def _about_start(self, meter: Meter) -> float:
        """Take the scales that the problem shows about x0. Gives the value there, if feasible."""
        space, problem, value = self.problem.space, self.problem.metered(meter), np.inf
        if self.start is None or not len(space.scale):
            return value
        u, sizes = space.from_user(self.start), np.abs(self.start[space.free])
        with suppress(Halt), np.errstate(all="ignore"):
            if not (problem.constraints and excess(problem.constraints, u).any()):
                value = problem.value(u)
        meter.allowance *= MEASURING
        asked = ~space.boxed | ((sizes > 0) & (sizes < SMALL) & (np.abs(u) < NEAR_ZERO))
        found = np.where(asked, measure(problem, u, asked), 1.0)
        # A variable that shows no scale is like the others. If none was sought, x0 must tell.
        like = min(np.fmax(found, sizes).max(), 1.0) or 1.0
        guess = np.where(meter.refused & (sizes > 0) & (sizes < SMALL), sizes, like)
        guess[guess > SMALL] = 1.0
        magnitude = np.where(np.isnan(found), guess, found)
        self.problem = replace(self.problem, space=space.about(self.start, magnitude))
        return value

    def _after_pilot(self, state: Search) -> Search:
        """A measured magnitude is right to a factor of ten. The first minima found say more."""
        space, plan, enough = self.problem.space, state.plan, state.attempts + PILOT
        state.plan = replace(plan, moves=[m for m in plan.moves if isinstance(m, SpreadStart)])

        def after_round(state: Search) -> bool:
            if state.attempts >= enough:
                state.plan = replace(plan, moves=[])  # so that it verifies its finds, and ends
            return self.callback(state)

        state.run(self.runner, after_round)
        if state.outcome is not Outcome.DRIED_UP:
            return state
        points = [m.x for m in state.landscape.minima.values() if m.verified and not m.flat]
        fitted = space.around(np.array([*plan.starts, *points]))
        self.problem = replace(self.problem, space=fitted)
        return state.continued(self.problem, self.plan(fitted), space.scale / fitted.scale)

    def _zoom(self, state: Search) -> None:
        """Descend again from the best point, in finer scales, if it is too near zero for these."""
        best, space, budget = state.landscape.best(), self.problem.space, state.plan.budget
        if best is None or not (asked := np.abs(best.x) < NEAR_ZERO).any():
            return
        left = budget - state.work if self.hard_budget else MEASURING * budget
        meter = Meter(left, self.runner.stop)
        found = measure(self.problem.metered(meter), best.x, asked, feasible=True)
        magnitude, x = np.fmin(found, space.magnitude), space.to_user(best.x)
        state.calls += meter.calls
        if not (magnitude < NEAR_ZERO * space.scale)[asked & (magnitude < 1)].any():
            return
        fine = space.about(x, magnitude, vast=4)
        plan = replace(state.plan, moves=[], starts=[fine.from_user(x)], budget=left - meter.spent)
        local = search(replace(self.problem, space=fine), plan, self.runner)
        state.calls += local.calls
        if (end := local.landscape.best()) and end.verified and not end.dimension:
            if end.value < best.value:
                x = fine.to_user(end.x)
            end = replace(end, x=space.from_user(x), value=min(end.value, best.value))
            state.landscape.revise(state.landscape.ranked()[0], end)
