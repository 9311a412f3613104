"""How much work a fit may do. Work is modelled, never timed, so that a fit repeats exactly.

The unit is about a second of one core of a desktop processor.
"""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from saddlewalk.dynamics.network.network import Shape
from saddlewalk.optimize.problem.work import Costs
from saddlewalk.parallel.runner import Runner

Progress = Callable[[str, float], object]  # the stage, and the share of the work that is done

LEAST_WORK, MOST_WORK = 2.0, 80.0
USABLE = 0.8  # the share of the workers' time that a plan under a time limit counts on


def costs(shape: Shape, weights: int, samples: int) -> Costs:
    """The work in each call of a network's objective. `cheap` includes the step that follows."""
    n, outputs = shape.states, shape.outputs
    simulate = 1e-9 * samples * (40 + 0.15 * shape.matrix[0] * shape.matrix[1])
    carry = 1e-9 * samples * (60 + weights * (0.6 + 0.08 * (n + outputs) * (n + 2)))
    fold = 0.028e-9 * samples * weights**2
    solve = 2e-4 + 3e-11 * weights**3
    return Costs(
        value=simulate + 3e-5,
        gradient=2.5 * simulate + 5e-5,
        cheap=4.5 * simulate + carry + outputs * fold + solve,
        exact=6 * simulate + 5 * carry + (outputs + 3) * fold + 3 * solve,
    )


def step_cost(shape: Shape, weights: int, samples: int) -> float:
    """The work in a typical step of a descent."""
    each = costs(shape, weights, samples)
    return 1.3 * each.cheap + each.value


def usual_work(samples: int, channels: int) -> float:
    """Effort follows the data: a short record of few channels is fitted in a moment."""
    return min(max(2.5 * (samples / 300) ** 2.3 * channels / 2, LEAST_WORK), MOST_WORK)


class Charged(Protocol):
    @property
    def work(self) -> float: ...


Result = TypeVar("Result", bound=Charged)


@dataclass
class Budget:
    """The account of one fit, over the runner that does its rounds."""

    runner: Runner
    total: float
    seconds: float | None = None  # the time that the plan must fit into
    deadline: float = float("inf")  # when that time is up
    hurried: bool = False  # whether that time has cut the work
    progress: Progress | None = None
    spent: float = 0.0

    @classmethod
    def of(cls, runner: Runner, work: float, progress: Progress | None, turns: int = 1) -> "Budget":
        """For `work`, or for less if that does not fit into one of `turns` of the time left."""
        # With a checkpoint the plan may not depend on the clock: a time limit only pauses it.
        if runner.checkpoint or runner.time_limit is None:
            return cls(runner, work, progress=progress)
        now = time.time()
        seconds = max(runner.stop.deadline - now, 1e-3) / turns
        allowed = USABLE * seconds * runner.workers
        return cls(runner, min(work, allowed), seconds, now + seconds, allowed < work, progress)

    @property
    def used(self) -> float:
        """The share that is gone: of the work, or of the time limit if that is more."""
        waited = 1 - (self.deadline - time.time()) / self.seconds if self.seconds else 0.0
        return max(self.spent / self.total, waited, float(self.runner.stop()))

    @property
    def left(self) -> float:
        return max(1 - self.used, 0.0) * self.total

    def run(self, stage: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        self.charge(stage, 0.0)
        results = self.runner.run(tasks)
        self.charge(stage, sum(result.work for result in results))
        return results

    def charge(self, stage: str, work: float) -> None:
        self.spent += work
        if self.progress:
            self.progress(stage, min(self.used, 1.0))
