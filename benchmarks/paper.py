"""Rerun the three experiments of Khodabandehlou and Fadali, and set the results beside theirs.

    python benchmarks/paper.py [--seconds 1] [--sets 20] [--out results/paper]

It needs the `benchmarks` extra, and two idle cores: the methods are stopped by the clock. It writes
tables.md, sweep.md, a figure for each system, and every run's scores in runs.csv.
"""

import argparse
import time
from concurrent.futures import ProcessPoolExecutor
from dataclasses import replace
from functools import partial
from importlib import import_module
from multiprocessing import get_context
from pathlib import Path

import pandas as pd
import paper_results
from paper_experiments import EXPERIMENTS, KNOWN
from paper_methods import METHODS, Task, with_decay
from rich.progress import track
from threadpoolctl import threadpool_limits

from saddlewalk.dynamics.network.warmup import compile_kernel

PAPER = "q = 30, epsilon = 0.01, bounds 5 and 10"
SWEEP = {
    "q = 1": {"q": 1},
    "q = 3": {"q": 3},
    "epsilon = 0.001": {"epsilon": 0.001},
    "epsilon = 0.1": {"epsilon": 0.1},
    "bounds 0.5 and 1": {"bounds": (0.5, 1)},
    "bounds 50 and 100": {"bounds": (50, 100)},
    "no weight decay": {"decay": 0.0},
    "first weights of size 0.1": {"start_std": 0.1},
}
SWEEP_EVERY = 5  # the sweep runs on one data set in so many


def run_set(seconds, job):
    """Every run on one data set, as rows of a table."""
    experiment, seed = job
    inputs, targets = experiment.rows(seed)
    known = inputs[KNOWN], targets[KNOWN]
    task = with_decay(Task(experiment.units, *known, seed, seconds, experiment.start_std))

    def run(method, setting, task):
        began = time.perf_counter()
        predict, counts = METHODS[method](task)
        spent, outputs = time.perf_counter() - began, predict(inputs)
        label = {"experiment": experiment.name, "seed": seed, "method": method, "setting": setting}
        found = {"decay": task.decay, "seconds": spent, "outputs": outputs}
        return label | paper_results.scores(targets, outputs) | counts | found

    rows = [run(method, PAPER, task) for method in METHODS]
    if seed % SWEEP_EVERY == 0:
        rows += [run("trajectory", name, replace(task, **change)) for name, change in SWEEP.items()]
    return rows


def prepare_process():
    """Do before any clock starts what a first run would otherwise pay for."""
    import_module("scipy.optimize")
    compile_kernel()
    threadpool_limits(1)


def write(runs, seconds, folder):
    runs.drop(columns="outputs").to_csv(folder / "runs.csv", index=False)
    compared = runs[runs.setting == PAPER]
    swept = runs[(runs.method == "trajectory") & (runs.seed % SWEEP_EVERY == 0)]
    tables = paper_results.comparison(compared, seconds)
    (folder / "tables.md").write_text(tables)
    (folder / "sweep.md").write_text(paper_results.sweep(swept, seconds))
    for experiment in EXPERIMENTS:
        paper_results.figure(experiment, compared).savefig(folder / f"{experiment.name}.png")
    print(f"{tables}\nThe tables, the sweep and the figures are in {folder}")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--seconds", type=float, default=1, help="for each method and data set")
    parser.add_argument("--sets", type=int, default=20, help="data sets for each system")
    parser.add_argument("--out", type=Path, default=Path("results/paper"))
    options = parser.parse_args()
    if not options.seconds > 0 or options.sets < 1:
        parser.error("--seconds and --sets must be positive")
    options.out.mkdir(parents=True, exist_ok=True)
    jobs = [(experiment, seed) for seed in range(options.sets) for experiment in EXPERIMENTS]
    with ProcessPoolExecutor(2, get_context("spawn"), prepare_process) as pool:
        done = pool.map(partial(run_set, options.seconds), jobs)
        rows = [row for rows in track(done, "Data sets", len(jobs)) for row in rows]
    write(pd.DataFrame(rows), options.seconds, options.out)


if __name__ == "__main__":
    main()
