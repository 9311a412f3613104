"""Search methods on the same landscapes of networks, at equal work; and how often walks succeed.

Each task is one fixed network, decay and training set. A method's result is the lowest training
loss that it finds. Work is counted by the kernel's cost model, so no clock enters.
"""

import argparse
from concurrent.futures import ProcessPoolExecutor
from functools import cache, partial
from itertools import product

import datasets
import numpy as np
from timing import print_table

import saddlewalk as sw
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.starts import grown, linear_starts
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.training import Rules, train
from saddlewalk.identify.policy import POLICY
from saddlewalk.identify.selection.landscape import DESCENT, Terrain
from saddlewalk.model.scaling import Scaling
from saddlewalk.optimize.search.driver import Aim, Plan, search
from saddlewalk.optimize.search.moves import SaddleWalk
from saddlewalk.parallel.runner import Runner

TASKS = {"cascaded_tanks": (2, 4), "ced": (4, 4), "narma": (0, 4)}  # states and hidden units
METHODS = ("one descent", "multistart", "trajectory", "default")


@cache
def terrain_of(task, folder):
    """The landscape, with the decay that the evidence gives one training run."""
    if task == "narma":
        u, y = sw.systems.narma_regressors(*sw.systems.narma(110, printed=True))
        records = [(u, y[:, None])]
    else:
        records = datasets.load(task, folder)[0]
    us, ys = map(list, zip(*records, strict=True))
    samples = Samples.of(*([Scaling.of(part).to_scaled(r) for r in part] for part in (us, ys)))
    design, rules = ModelStructure(*TASKS[task], (0,), True, (0,) * us[0].shape[1]), Rules(bool)
    starts = linear_starts(design, samples, rules)
    first = grown(starts.plain, design, np.random.default_rng(1000))
    fit = train(first, samples, rules, POLICY.rounds, POLICY.round)
    return Terrain(
        fit, starts, fit.objective(fit.likelihood.on(samples, fit.errors(samples)), rules)
    )


def run(folder, steps, task, method, seed):
    """The history of (share of the work, best loss), and the walks with their verified saddles."""
    with Runner() as runner:
        terrain = terrain_of(task, folder)
        moves, mix = [], True
        if method == "walks":
            moves = [SaddleWalk()]
        elif method != "one descent":
            moves, mix = terrain.moves(method, walks=True)
        work = steps * terrain.objective.costs.cheap
        start = [terrain.fresh(np.random.default_rng(seed))]
        plan = Plan(moves, mix, start, DESCENT, Aim.LOWER, work, np.inf, 1, seed)
        state = search(terrain.objective, plan, runner)
    accounts = state.accounts.values()
    walks = sum(a.walks for a in accounts), sum(a.saddles for a in accounts)
    return np.array(state.history) / [work, 1], walks


def share_to_reach(history, value):
    reached = history[history[:, 1] <= value * (1 + 1e-4), 0]
    return reached[0] if len(reached) else np.inf


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("tasks", nargs="*", default=list(TASKS))
    parser.add_argument("--data", help="a folder with NAME/train*.csv")
    parser.add_argument("--seeds", type=int, default=10)
    parser.add_argument("--steps", type=int, default=3000, help="the work, in Gauss-Newton steps")
    parser.add_argument("--methods", nargs="*", default=[*METHODS, "walks"])
    given = parser.parse_args()
    rows = []
    with ProcessPoolExecutor() as processes:
        for task in given.tasks:
            cases = list(product(given.methods, range(given.seeds)))
            work = partial(run, given.data, given.steps, task)
            results = dict(zip(cases, processes.map(work, *zip(*cases, strict=True)), strict=True))
            rows.append({"task": task} | summary(results, given.methods, range(given.seeds)))
    print_table(rows)


def summary(results, methods, seeds):
    finals = {m: np.median([results[m, s][0][-1, 1] for s in seeds]) for m in methods}
    row = {method: f"{finals[method]:.4g}" for method in methods if method != "walks"}
    if {"default", "multistart"} <= set(methods):
        shares = [share_to_reach(results["default", s][0], finals["multistart"]) for s in seeds]
        row["default's work to multistart's loss"] = float(np.median(shares))
    if "walks" in methods:
        walks, saddles = np.sum([results["walks", s][1] for s in seeds], axis=0)
        row["walks that end on a verified saddle"] = f"{saddles} of {walks}"
    return row


if __name__ == "__main__":
    main()
