"""Runs rounds of pure tasks: the one home of workers, the deadline, interrupts and checkpoints."""

import signal
import threading
import time
from collections.abc import Callable, Sequence
from concurrent.futures import Executor, ThreadPoolExecutor
from contextlib import ExitStack
from dataclasses import dataclass, field
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import Any, Self, TypeVar

from threadpoolctl import threadpool_limits

from saddlewalk.errors import SaddlewalkError
from saddlewalk.parallel.checkpoint import Checkpoint
from saddlewalk.parallel.cluster import Cluster, is_client
from saddlewalk.parallel.executor import run_on
from saddlewalk.parallel.stop import Stop

Result = TypeVar("Result")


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
        if self.executor and not self._cluster:
            folder = TemporaryDirectory(prefix="saddlewalk-", ignore_cleanup_errors=True)
            self.stop.folder = Path(self._exit.enter_context(folder))
        if threading.current_thread() is threading.main_thread():
            for number in (signal.SIGINT, signal.SIGTERM):
                if (usual := signal.getsignal(number)) is not None:
                    self._exit.callback(signal.signal, number, usual)
                    self.stop.catch_once(number)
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
        if self.executor:
            return run_on(self.executor, tasks, self.stop)
        if self.threads is None or len(tasks) < 2:
            return [task() for task in tasks]
        return [future.result() for future in [self.threads.submit(task) for task in tasks]]
