"""Test errors of `fit` on the public benchmarks: with no options, or with `--sized` networks.

Records come from the `--data` folder, or else from the nonlinear_benchmarks package.
"""

import argparse
import sys
import time
import warnings

import datasets
import numpy as np
import plants
from timing import print_table

import saddlewalk as sw

SIZES = {"silverbox": (2, 10), "wiener_hammerstein": (6, 8), "bouc_wen": (3, 12)}


def timed_fit(u, y, **options):
    began = time.perf_counter()
    return sw.fit(u, y, **options), time.perf_counter() - began


def covered(model, tests, warmup):
    """The share of test samples inside the 95% band."""
    inside = []
    for u, y in tests:
        low, high = model.band(u, y[:warmup])
        inside.append(((low <= y) & (y <= high))[warmup:].ravel())
    return np.concatenate(inside).mean()


def public_set(name, folder, seed, sized):
    train, tests = datasets.load(name, folder)
    options = dict(zip(("states", "hidden"), SIZES[name], strict=True)) if sized else {}
    model, seconds = timed_fit(*map(list, zip(*train, strict=True)), seed=seed, **options)
    errors = [datasets.test_errors(name, m, tests) for m in (model, model.best, model.linear)]
    return errors, covered(model, tests, datasets.SETS[name].warmup), seconds, model


def narma(seed):
    """The paper's task: 15 regressors, 100 samples to train on and 50 to test; MSE."""
    u, y = sw.systems.narma_regressors(*sw.systems.narma(160, seed=seed, printed=True))
    model, seconds = timed_fit(u[:100], y[:100], seed=seed)
    u, y = u[100:150], y[100:150, None]
    errors = [[np.mean((m.simulate(u) - y) ** 2)] for m in (model, model.best, model.linear)]
    return errors, covered(model, [(u, y)], 0), seconds, model


def own_plant(name, seed):
    """RMSE against the noise-free output, over its spread."""
    train, (u, y) = plants.records(name, seed)
    model, seconds = timed_fit(*train, seed=seed)
    runs = (m.simulate(u, y[:50]) for m in (model, model.best, model.linear))
    errors = [[np.sqrt(np.mean(((run - y)[50:] / y.std(axis=0)) ** 2))] for run in runs]
    return errors, np.nan, seconds, model


def row(name, runs):
    def listed(values):
        return " / ".join(f"{value:.3g}" for value in values)

    errors = np.array([run[0] for run in runs])  # (seeds, three models, test records)
    median = np.median(errors, axis=0)
    shapes = [run[3].members[0].network.shape for run in runs]
    return {
        "set": name,
        "median": listed(median[0]),
        "worst seed": listed(errors[:, 0].max(axis=0)),
        "one network": listed(median[1]),
        "linear": listed(median[2]),
        "in the 95% band": f"{np.median([run[1] for run in runs]):.1%}",
        "states, hidden": " ".join(dict.fromkeys(f"({s.states}, {s.hidden})" for s in shapes)),
        "seconds": float(np.median([run[2] for run in runs])),
    }


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("sets", nargs="*", help="public sets, 'narma', or plants of plants.py")
    parser.add_argument("--data", help="a folder with NAME/train*.csv and NAME/test*.csv")
    parser.add_argument("--sized", action="store_true", help="give states and hidden")
    parser.add_argument("--plants", action="store_true", help="the simulated plants instead")
    parser.add_argument("--seeds", type=int, default=5)
    given = parser.parse_args()
    public = [n for n, s in datasets.SETS.items() if given.data or s.package_name]
    usual = [n for n in public if n in SIZES] if given.sized else [*public, "narma"]
    warnings.simplefilter("ignore", sw.ExtrapolationWarning)
    rows = []
    for name in given.sets or (plants.PLANTS if given.plants else usual):
        runs = []
        for seed in range(8 if name == "narma" else given.seeds):
            if name in datasets.SETS:
                runs.append(public_set(name, given.data, seed, given.sized))
            else:
                runs.append(narma(seed) if name == "narma" else own_plant(name, seed))
            print(seed, *row(name, runs[-1:]).values(), sep=" | ", file=sys.stderr, flush=True)
        rows.append(row(name, runs))
    print_table(rows)


if __name__ == "__main__":
    main()
