"""Work is counted in units that a problem defines, never in seconds, so that searches repeat."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field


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
