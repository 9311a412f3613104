"""`fit` with no options on a folder of data sets, each beside its reference error.

A set is a folder with train*.csv and test*.csv (columns u... and y...) and a meta.json that gives
`warm_up` and `reference`. Its error is the free-run RMSE over the test output's standard deviation,
averaged over outputs and test records. The score is the geometric mean of error / reference.

Each fit runs on one thread and its work is counted, so errors do not depend on the machine's load.
Results are kept under results/corpus/NAME, and a fit that is there is not run again.
"""

import argparse
import json
import subprocess
import sys
import time
import warnings
from concurrent.futures import ProcessPoolExecutor
from itertools import product
from pathlib import Path

import numpy as np
from datasets import read_record
from timing import print_table

import saddlewalk as sw
from saddlewalk.dynamics.network.warmup import compile_kernel

KEPT = Path("results", "corpus")
LEVEL = 0.95


def measure(folder, seed):
    """One fit's figures."""
    meta = json.loads((folder / "meta.json").read_text())
    train, tests = (
        [*map(read_record, sorted(folder.glob(f"{k}*.csv")))] for k in ("train", "test")
    )
    compile_kernel()
    began = time.process_time()
    model = sw.fit(*map(list, zip(*train, strict=True)), seed=seed, workers=1)
    seconds, first, rows = time.process_time() - began, meta["warm_up"], []
    for u, y in tests:
        low, high = (edge[first:] for edge in model.band(u, y[:first], LEVEL))
        best, y = model.best.simulate(u, y[:first])[first:], y[first:]
        missed = np.maximum(np.maximum(low - y, y - high), 0)
        rmse, single = (np.sqrt(np.nanmean((run - y) ** 2, 0)) for run in ((low + high) / 2, best))
        # The interval score of Gneiting and Raftery (2007), which no width can game.
        interval = np.nanmean(high - low + 2 / (1 - LEVEL) * missed, axis=0)
        inside = np.sum(missed == 0, axis=0) / np.sum(~np.isnan(y), axis=0)
        rows.append([rmse, single, interval, inside, np.nanstd(y, axis=0)])
    rmse, single, interval, inside, spread = np.moveaxis(np.array(rows), 1, 0)
    return {
        "error": np.mean(rmse / spread),
        "over reference": np.mean(rmse / spread) / meta["reference"],
        "best / ensemble": np.mean(single / spread) / np.mean(rmse / spread),
        "in the band": np.mean(inside),
        # A Gaussian band of the right width scores 4.68 times the RMSE.
        "interval score": np.mean(interval / spread) / np.mean(4.68 * rmse / spread),
        "headline / test": np.mean(model.training.held_out.model / spread) / np.mean(rmse / spread),
        "CPU s": seconds,
        "rmse": rmse.tolist(),
        "summary": model.summary(),
    }


def kept(name, folder, seed):
    return KEPT / name / f"{folder.name}-{seed}.json"


def run(job):
    _, folder, seed = job
    if not (path := kept(*job)).exists():
        with warnings.catch_warnings(action="ignore", category=sw.ExtrapolationWarning):
            figures = measure(folder, seed)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(json.dumps(figures, indent=1))
        print(f"{folder.name}, seed {seed}: {figures['over reference']:.3g}", file=sys.stderr)


def medians(name, folder, seeds):
    """Over the seeds that were kept under this name."""
    runs = [json.loads(p.read_text()) for s in seeds if (p := kept(name, folder, s)).exists()]
    numbers = [key for key, value in runs[0].items() if isinstance(value, float)] if runs else []
    row = {key: float(np.median([figures[key] for figures in runs])) for key in numbers}
    return row | {
        "worst seed": max((figures["over reference"] for figures in runs), default=np.nan)
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("data", type=Path, help="the folder of sets")
    parser.add_argument("sets", nargs="*", help="only these")
    parser.add_argument("--without", nargs="+", default=[], metavar="SET")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--jobs", type=int, default=1, help="fits that run at once")
    parser.add_argument("--name", help="to keep the results under; by default the commit's")
    parser.add_argument("--against", metavar="NAME", help="show the kept results of another run")
    given = parser.parse_args()
    describe = ["git", "describe", "--always", "--dirty"]
    name = given.name or subprocess.check_output(describe, text=True).strip()
    found = sorted(path.parent.name for path in given.data.glob("*/meta.json"))
    folders = [given.data / each for each in given.sets or found if each not in given.without]
    seeds = range(given.seeds)
    with ProcessPoolExecutor(given.jobs) as processes:
        list(processes.map(run, [(name, f, seed) for seed, f in product(seeds, folders)]))
    rows = [{"set": folder.name} | medians(name, folder, seeds) for folder in folders]
    for row, folder in zip(rows, folders if given.against else [], strict=False):
        row[given.against] = medians(given.against, folder, seeds).get("over reference", np.nan)
    print_table(rows)
    for column in filter(None, ["over reference", given.against]):
        score = np.exp(np.mean([np.log(row.get(column, np.nan)) for row in rows]))
        print(f"Score, {column}: {score:.3f}")
    print(f"CPU seconds a seed: {sum(row['CPU s'] for row in rows):.0f}")


if __name__ == "__main__":
    main()
