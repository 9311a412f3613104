"""Rounds on a user's `concurrent.futures` executor, whose workers may be other processes."""

import os
import signal
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import BrokenExecutor, Executor, Future, wait
from functools import cache
from typing import Any

from threadpoolctl import ThreadpoolController

from saddlewalk.parallel.stop import POLL, Stop


def run_on(executor: Executor, tasks: Sequence[Callable[[], Any]], stop: Stop) -> list[Any]:
    """The tasks' results. A stopped task is quick, so one that no worker finishes is run here."""
    futures: list[Future[Any]] = []
    try:
        for task in tasks:
            futures += [] if stop() else [executor.submit(_work, task, stop)]
    except BrokenExecutor:
        if not stop():
            raise
    while wait(futures, POLL).not_done:
        stop.broadcast()

    def lost(future: Future[Any]) -> bool:
        return isinstance(future.exception(), BrokenExecutor | KeyboardInterrupt) and stop()

    return [
        futures[i].result() if i < len(futures) and not lost(futures[i]) else task()
        for i, task in enumerate(tasks)
    ]


def _work(task: Callable[[], Any], stop: Stop) -> Any:
    if stop.owner == os.getpid():
        return task()
    limit = blas().limit(limits=1)  # Sums must run in the order that they do locally.
    if threading.current_thread() is not threading.main_thread():
        return task()  # Tasks overlap in this worker, so the limit stays.
    stop.catch_once(signal.SIGINT)
    with limit:
        return task()


@cache
def blas() -> ThreadpoolController:
    """The BLAS libraries of NumPy and SciPy."""
    import scipy.linalg  # noqa: F401  (a library must be loaded to be found)

    return ThreadpoolController().select(user_api="blas")
