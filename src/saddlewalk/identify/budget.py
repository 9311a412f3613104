"""How much work a fit may do. Work is modelled, never timed, so that a fit repeats exactly."""

import time
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Protocol, TypeVar

from saddlewalk.identify.policy import POLICY
from saddlewalk.parallel.runner import Runner

Progress = Callable[[str, float], object]  # the stage, and the share of the work that is done

USABLE = 0.8  # the share of the workers' time that a plan under a time limit counts on


def usual_work(samples: int, channels: int, parts: int = 1) -> float:
    """Effort follows the data: a short record of few channels is fitted in a moment."""
    share = (samples / POLICY.full_work_at) ** 1.5 * channels / 2
    return max(POLICY.most_work * min(share, 1.0), POLICY.least_work) * max(parts / 3, 1) ** 0.5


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
    def of(cls, runner: Runner, work: float, progress: Progress | None) -> "Budget":
        """For `work`, or for less if that does not fit into the time left."""
        # With a checkpoint the plan may not depend on the clock: a time limit only pauses it.
        if runner.checkpoint or runner.time_limit is None:
            return cls(runner, work, progress=progress)
        now = time.time()
        seconds = max(runner.stop.deadline - now, 1e-3)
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

    def share_of(self, until: float, turns: int) -> float:
        """What is used after one of so many equal turns that together last until that share."""
        return self.used + max(until - self.used, 0) / turns

    def run(self, stage: str, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        self.charge(stage, 0.0)
        results = self.runner.run(tasks)
        self.charge(stage, sum(result.work for result in results))
        return results

    def charge(self, stage: str, work: float) -> None:
        self.spent += work
        if self.progress:
            self.progress(stage, min(self.used, 1.0))
