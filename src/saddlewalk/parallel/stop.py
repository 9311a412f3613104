"""The order to stop, and how a signal becomes that order in each process of a run."""

import os
import signal
import time
from dataclasses import dataclass, field
from pathlib import Path

POLL = 0.2  # seconds between looks at the stop, while waiting for other processes


@dataclass
class Stop:
    """Tells a task, when called, whether to hand back what it has. Copies work in any process."""

    deadline: float = float("inf")  # wall-clock, so that it holds in another process too
    interrupted: bool = False
    folder: Path | None = None  # lasts as long as the run; a file in it interrupts the copies
    owner: int = field(default_factory=os.getpid)

    def __call__(self) -> bool:
        if self.folder and self.owner != os.getpid() and (self.folder / "stop").exists():
            return True
        return self.interrupted or time.time() >= self.deadline

    def broadcast(self) -> None:
        if self.folder and self.interrupted:
            (self.folder / "stop").touch()

    def catch_once(self, number: signal.Signals) -> None:
        """Make the next such signal an order to stop; the one after it acts as usual."""
        usual = signal.getsignal(number)
        if isinstance(usual, _Handler) and self.owner != os.getpid():
            usual.stop = self  # a worker's, from an earlier task
        elif usual is not None and usual is not signal.SIG_IGN:
            signal.signal(number, _Handler(self, usual))


@dataclass
class _Handler:
    stop: Stop
    usual: "signal._HANDLER"

    def __call__(self, number: int, _: object) -> None:
        signal.signal(number, self.usual)
        if self.stop.owner == os.getpid():
            self.stop.interrupted = True
        # Ctrl-C reaches every process of the terminal, and a worker that dies of it breaks its
        # pool. So for as long as the run lasts, a worker leaves it to the owner.
        elif not (number == signal.SIGINT and self.stop.folder and self.stop.folder.exists()):
            signal.raise_signal(number)
