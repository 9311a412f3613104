"""How a default fit scales with workers, samples, records and channels. Each runs in a process.

Memory is the peak resident size, less what the process held with the data and the kernel loaded.
"""

import argparse
import os
import resource
import signal
import threading
import time
from concurrent.futures import ProcessPoolExecutor
from multiprocessing import get_context

import numpy as np
import plants
from scipy.signal import lfilter
from timing import print_table

import saddlewalk as sw
from saddlewalk.dynamics.network.warmup import compile_kernel
from saddlewalk.parallel.runner import Runner

CASES = {  # records, samples in each, channels of each kind, and workers
    "1e4, one worker": (1, 10**4, 1, 1),
    "1e4": (1, 10**4, 1, 2),
    "1e5": (1, 10**5, 1, 2),
    "1e6": (1, 10**6, 1, 2),
    "1e7": (1, 10**7, 1, 2),
    "500 records of 100": (500, 100, 1, 2),
    "10 by 10 channels, 1e4": (1, 10**4, 10, 2),
}


def log(samples, channels, rng):
    """Mixed inputs through a soft saturation and second-order lags, with 1% of noise."""
    u = plants.steps(samples + 50, rng, hold=5, channels=channels)
    mix = np.eye(channels) + 0.3 * np.eye(channels, k=1)
    y = lfilter([0, 0.1], [1, -1.4, 0.5], np.tanh(u @ mix), axis=0)
    y += rng.normal(scale=0.005, size=y.shape)
    return u[50:], y[50:]


def measure(records, samples, channels, workers):
    rng, inside, rounds, run = np.random.default_rng(0), [], [], Runner.run

    def timed_run(runner, tasks):
        began = time.perf_counter()
        results = run(runner, tasks)
        inside.append(time.perf_counter() - began)
        rounds.append(len(tasks))
        return results

    Runner.run = timed_run
    us, ys = map(list, zip(*(log(samples, channels, rng) for _ in range(records)), strict=True))
    compile_kernel()
    with open("/proc/self/statm") as status:  # noqa: PTH123
        before = int(status.read().split()[1]) * resource.getpagesize()
    began = time.perf_counter()
    model = sw.fit(us, ys, workers=workers)
    seconds = time.perf_counter() - began
    extra = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss * 1024 - before
    errors = [score.rmse for score in model.score(*log(2000, channels, rng))]
    return {
        "seconds": seconds,
        "outside rounds": f"{1 - sum(inside) / seconds:.1%}",
        "tasks a round": float(np.average(rounds, weights=inside)),
        "data, MB": 16e-6 * records * samples * channels,
        "more memory, MB": extra / 1e6,
        "test RMSE / noise": float(np.mean(errors)) / 0.005,
    }


def lateness(name, after, by_signal):
    """The seconds from a SIGINT, or from the end of the time limit, until the fit returns."""
    records, samples, channels, workers = CASES[name]
    rng = np.random.default_rng(0)
    us, ys = map(list, zip(*(log(samples, channels, rng) for _ in range(records)), strict=True))
    compile_kernel()
    signal.signal(signal.SIGINT, signal.default_int_handler)  # A background job would ignore it.
    alarm = threading.Timer(after, os.kill, (os.getpid(), signal.SIGINT))
    began = time.perf_counter()
    if by_signal:
        alarm.start()
    sw.fit(us, ys, workers=workers, time_limit=None if by_signal else after)
    alarm.cancel()
    return time.perf_counter() - began - after


def stops(name):
    row = {"case": name}
    for kind, moments in [("SIGINT", (2, 9, 20)), ("limit", (1, 10))]:
        row |= {f"{kind} at {t} s": lateness(name, t, kind == "SIGINT") for t in moments}
    return row


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("cases", nargs="*", default=list(CASES))
    parser.add_argument("--stops", action="store_true", help="how late a stopped fit returns")
    rows, given = [], parser.parse_args()
    for name in given.cases:
        with ProcessPoolExecutor(1, get_context("spawn")) as process:
            task = (stops, name) if given.stops else (measure, *CASES[name])
            rows.append({"case": name} | process.submit(*task).result())
        print(rows[-1], flush=True)
    print_table(rows)


if __name__ == "__main__":
    main()
