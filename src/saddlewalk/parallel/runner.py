"""Runs rounds of pure tasks: the one home of workers, the deadline, interrupts and checkpoints."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from saddlewalk.errors import SaddlewalkError
from saddlewalk.parallel.checkpoint import Checkpoint
from saddlewalk.parallel.cluster import Cluster, is_client

Result = TypeVar("Result")


@dataclass
class Stop:
    """Tells a task, when called, whether to hand back what it has."""

    deadline: float = float("inf")  # wall-clock, so that it holds in another process too
    interrupted: bool = False

    def __call__(self) -> bool:
        return self.interrupted or time.time() >= self.deadline


@dataclass
class Runner:
    """A context in which rounds run. Results never depend on `workers` or `executor`.

    Inside it BLAS has one thread, and Ctrl-C or SIGTERM sets `stop` instead of raising; a
    second signal acts as usual.
    """

    workers: int = 1
    time_limit: float | None = None
    executor: Any = None  # a `concurrent.futures.Executor`, or a Dask client
    checkpoint: Checkpoint | None = None
    stop: Stop = field(default_factory=Stop)

    def __enter__(self) -> Self:
        if self.workers < 1:
            raise SaddlewalkError(f"workers must be at least 1, not {self.workers}")
        if self.time_limit is not None:
            if not self.time_limit > 0:
                raise SaddlewalkError(f"time_limit must be positive, not {self.time_limit}")
            self.stop.deadline = time.time() + self.time_limit
        self._exit = ExitStack()
        self._exit.enter_context(threadpool_limits(1, user_api="blas"))
        self.threads: Executor | None = None
        if self.workers > 1:
            self.threads = self._exit.enter_context(ThreadPoolExecutor(self.workers))
        self._cluster = Cluster(self.executor, self.stop) if is_client(self.executor) else None
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                self._catch_once(number)
        return self

    def __exit__(self, error_type: type[BaseException] | None, *_: object) -> None:
        if error_type is not None:
            self.stop.interrupted = True  # so that running tasks end and the threads can join
        self._exit.close()

    def run(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        """One round: the tasks' results, in the tasks' order."""
        # After a stop the caller takes short cuts, so the recorded rounds are no longer its own.
        journal = None if self.stop() else self.checkpoint
        if journal and (recorded := journal.replay()) is not None:
            return recorded
        results = self._compute(tasks)
        if journal and not self.stop():  # A round that was cut short is done again.
            journal.record(results)
        return results

    def _compute(self, tasks: Sequence[Callable[[], Result]]) -> list[Result]:
        if self._cluster:
            return self._cluster.run(tasks)
        pool = self.executor or (self.threads if len(tasks) > 1 else None)
        if pool is None:
            return [task() for task in tasks]
        return [future.result() for future in [pool.submit(task) for task in tasks]]

    def _catch_once(self, number: signal.Signals) -> None:
        usual = signal.getsignal(number)
        if usual is None or usual is signal.SIG_IGN:
            return

        def interrupt(*_: object) -> None:
            self.stop.interrupted = True
            signal.signal(number, usual)

        signal.signal(number, interrupt)
        self._exit.callback(signal.signal, number, usual)
