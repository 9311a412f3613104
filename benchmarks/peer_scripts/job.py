"""What the training scripts share. Each runs as `python SCRIPT JOB RESULT` in its own environment.

A job holds a set's name, its training record and, of each test record, the inputs and the first
outputs. So no script sees the outputs that it is scored on.
"""

import pickle
import sys
import time
from pathlib import Path

import numpy as np


class Job:
    def __init__(self):
        given = pickle.loads(Path(sys.argv[1]).read_bytes())  # lists, which suit every NumPy
        self.name, self.quick, self.time_limit = given["name"], given["quick"], given["time_limit"]
        self.u, self.y = map(np.array, given["train"])
        self.tests = [(np.array(u), np.array(y_start)) for u, y_start in given["tests"]]
        self.models = []
        self.began = time.perf_counter()

    def steps(self, count):
        return min(count, 8) if self.quick else count

    def keep(self, simulate):
        """Note the time of a model, `simulate(u, y_start)`. It is run only after the training."""
        self.models.append((time.perf_counter() - self.began, simulate))

    def finish(self):
        """Simulate every test record with the last model, and the first with the earlier ones."""
        *earlier, (seconds, last) = self.models
        points = [(at, [simulate(*self.tests[0]).tolist()]) for at, simulate in earlier]
        points.append((seconds, [last(*test).tolist() for test in self.tests]))
        Path(sys.argv[2]).write_bytes(pickle.dumps(points))


class Scale:
    """To and from the mean 0 and deviation 1 of a training signal."""

    def __init__(self, signal):
        self.mean, self.deviation = signal.mean(axis=0), signal.std(axis=0)

    def __call__(self, signal):
        return (signal - self.mean) / self.deviation

    def undo(self, signal):
        return np.asarray(signal) * self.deviation + self.mean


def milestones(steps):
    """The steps at which to keep a model on the way, evenly spaced on a logarithmic axis."""
    return {steps // share for share in (27, 9, 3)}


def free_run(run, states, u, y_start):
    """`run(x0, u)` from the start state that fits the first outputs best."""
    from scipy.optimize import least_squares

    def misfit(x0):
        error = (np.asarray(run(x0, u[: len(y_start)])) - y_start) / y_start.std()
        return np.append(np.nan_to_num(error, nan=1e6).clip(-1e6, 1e6), 1e-3 * x0)

    return run(least_squares(misfit, np.zeros(states), max_nfev=30).x, u)
