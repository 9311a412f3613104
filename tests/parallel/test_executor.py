"""Process pools run in a script of their own, whose process group stands for a terminal's."""

import os
import signal
import subprocess
import sys

import pytest

SCRIPT = """
import os, signal, sys, time
from concurrent.futures import ProcessPoolExecutor
from functools import partial
from multiprocessing import get_context

from threadpoolctl import threadpool_info, threadpool_limits

from saddlewalk.parallel.executor import blas
from saddlewalk.parallel.runner import Runner

start, number, target = sys.argv[1], signal.Signals[sys.argv[2]], sys.argv[3]
if __name__ != "__main__" and target == "starting":
    os.killpg(0, number)


def threads():
    return {library["num_threads"] for library in threadpool_info()}


def prepare():
    blas()
    threadpool_limits(2)


def until_stopped(stop):
    away = os.getpid() != stop.owner
    if away:
        os.kill(stop.owner if target == "parent" else 0, number)
    while not stop():
        time.sleep(0.01)
    return away


def meet(barrier):
    barrier.wait()
    return threads()


if __name__ == "__main__":
    signal.signal(signal.SIGINT, signal.default_int_handler)
    count = 1 if target == "starting" else 2
    with ProcessPoolExecutor(count, get_context(start), prepare) as pool:
        with Runner(executor=pool) as runner:
            if target != "starting":
                with get_context(start).Manager() as manager:
                    assert runner.run([partial(meet, manager.Barrier(2))] * 2) == [{1}, {1}]
            (away,) = runner.run([partial(until_stopped, runner.stop)])  # one worker is idle
            assert runner.stop.interrupted and runner.run([threads]) == [{1}]
        print("worker" if away else "owner", pool.submit(threads).result() if away else "")
"""


@pytest.mark.skipif(os.name != "posix", reason="needs process groups")
@pytest.mark.parametrize(
    ("start", "number", "target", "finisher"),
    [
        ("spawn", "SIGINT", "group", "worker {2}"),
        ("spawn", "SIGINT", "parent", "worker {2}"),
        ("spawn", "SIGINT", "starting", "owner"),
        ("fork", "SIGINT", "group", "worker {2}"),
        ("fork", "SIGTERM", "group", "owner"),
    ],
)
def test_a_signal_ends_a_round_in_a_process_pool(tmp_path, start, number, target, finisher):
    """Workers have one BLAS thread in a task, hand back their work, and are left as they were."""
    (tmp_path / "script.py").write_text(SCRIPT)
    command = [sys.executable, tmp_path / "script.py", start, number, target]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE, "text": True}
    with subprocess.Popen(command, start_new_session=True, **pipes) as process:
        try:
            output, errors = process.communicate(timeout=120)
        except subprocess.TimeoutExpired:
            os.killpg(process.pid, signal.SIGKILL)
            raise
    assert (output.strip(), process.returncode) == (finisher, 0), errors
    assert finisher == "owner" or "Traceback" not in errors
