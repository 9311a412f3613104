"""Work is counted in units that a problem defines, never in seconds, so that searches repeat."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from typing import Any

from saddlewalk.arrays import Array
from saddlewalk.optimize.problem import Expansion, Problem


class Halt(Exception):
    """A task may not go on: its allowance is spent, or the run was stopped."""


@dataclass(frozen=True)
class Costs:
    """The work in one call of each of a problem's methods."""

    value: float = 1.0
    gradient: float = 3.0
    cheap: float = 8.0  # expand(x, exact=False)
    exact: float = 32.0


@dataclass
class Meter:
    """One task's account."""

    allowance: float = float("inf")
    stopped: Callable[[], bool] = bool
    spent: float = 0.0
    calls: Counter[str] = field(default_factory=Counter)
    refused: bool = False
    interrupted: bool = False  # the problem itself raised KeyboardInterrupt

    def charge(self, kind: str, cost: float) -> None:
        """Count a call that is about to be made, or forbid it."""
        if self.spent + cost > self.allowance:
            self.refused = True
            raise Halt
        self.spent += cost
        self.calls[kind] += 1


@dataclass(frozen=True)
class _Charged:
    problem: Problem
    costs: Costs
    meter: Meter

    def value(self, x: Array) -> float:
        self.meter.charge("value", self.costs.value)
        return self.problem.value(x)

    def gradient(self, x: Array) -> Array:
        self.meter.charge("gradient", self.costs.gradient)
        return self.problem.gradient(x)

    def expand(self, x: Array, exact: bool) -> Expansion:
        kind = "exact" if exact else "cheap"
        self.meter.charge(kind, getattr(self.costs, kind))
        return self.problem.expand(x, exact)

    def same(self, a: Array, b: Array) -> bool:
        return self.problem.same(a, b)

    def __getattr__(self, name: str) -> Any:
        return getattr(self.problem, name)


def metered(problem: Problem, meter: Meter) -> Problem:
    """The problem as one task sees it: every call is charged to the meter."""
    if hasattr(problem, "metered"):
        return problem.metered(meter)
    return _Charged(problem, getattr(problem, "costs", Costs()), meter)
