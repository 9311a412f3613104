"""Score `sw.minimize` on problems whose minima and saddles are known, and race it against SciPy.

    python benchmarks/minimize.py score PROBLEMS.json [--distort | --tiny]
    python benchmarks/minimize.py race PROBLEMS.json

Without a file, the problems are those of `landscapes.py`. A file is a list of objects with `name`,
`bounds`, `objective`, `equalities`, `inequalities` (Python expressions in x, which are evaluated;
inequalities are <= 0), `components`, and `minima` and `saddles` as lists of {"x": [...]}.
"""

import argparse
import json
import math
import time
import warnings
from contextlib import suppress
from pathlib import Path

import numpy as np
from landscapes import own_problems
from scipy import optimize

import saddlewalk as sw

MATCH = 1e-4  # a reported point is a true one within this share of the box
REACHED = 1e-3  # in a race, a minimum is found when the objective is first called this close to it
RACE_CALLS = 200_000
NAMES = {name: getattr(np, name) for name in ("sin", "cos", "exp", "sqrt", "log", "pi")}


class Case:
    """A problem, optionally in shifted and unevenly scaled variables and with f scaled."""

    def __init__(self, spec, distortion=None, tiny=False):
        self.spec = spec
        self.lower, self.upper = np.array(spec["bounds"], float).T
        self.scale, self.shift, self.factor = 1e-9 if tiny else 1.0, 0.0, 1.0
        if distortion is not None:
            rng, size = np.random.default_rng(distortion), len(self.lower)
            self.scale = 10.0 ** rng.permutation([-3, 3, *rng.uniform(-3, 3, size)][:size])
            self.shift, self.factor = rng.uniform(-100, 100, size), 10 ** rng.uniform(-6, 6)
        self.bounds = np.column_stack([self.lower, self.upper])
        self.bounds = (self.bounds.T * self.scale + self.shift).T
        self.constraint_calls = 0
        self._objective = self._compile(spec["objective"])
        self.constraints = [
            {"type": kind, "fun": self._constraint(self._compile(text))}
            for kind, key in (("eq", "equalities"), ("ineq", "inequalities"))
            for text in spec[key]
        ]

    def without_box(self, seed):
        """A start in the box, in place of the box. Where the box cuts off other feasible points,
        which is in the problems with inequalities, it stays as one more inequality function."""
        lower, upper = self.bounds.T
        inside = [{"type": "ineq", "fun": lambda y: np.r_[y - lower, upper - y]}]
        return {
            "x0": np.random.default_rng(seed).uniform(lower, upper),
            "constraints": self.constraints + (inside if self.spec["inequalities"] else []),
        }

    def objective(self, y):
        return self.factor * self._objective(y)

    def unit(self, y):
        """A solver's points as shares of the original box."""
        return ((y - self.shift) / self.scale - self.lower) / (self.upper - self.lower)

    def truth(self, points):
        points = np.reshape(
            [p["x"] if isinstance(p, dict) else p for p in points], (-1, len(self.lower))
        )
        return (points - self.lower) / (self.upper - self.lower)

    def _compile(self, text):
        function = eval(f"lambda x: {text}", dict(NAMES))
        return lambda y: function((y - self.shift) / self.scale)

    def _constraint(self, function):
        def counted(y):
            self.constraint_calls += 1
            return -function(y)

        return counted


def tally(case, reported, true, excused=()):
    """How many true points were found, and how many reports are false or repeated."""
    known, found, wrong = case.truth([*true, *excused]), set(), 0
    for point in reported:
        near = np.flatnonzero(np.abs(known - case.unit(point.x)).max(axis=1) < MATCH)
        wrong += not near.size or near[0] in found
        found.update(near[:1])
    return sum(i < len(true) for i in found), wrong


def score(specs, seeds, distort, tiny, method):
    print("| problem | minima | false | saddles | false | components | calls | seconds |")
    print("|---|---|---|---|---|---|---|---|")
    for spec in specs:
        rows = []
        for seed in range(seeds):
            case, began = Case(spec, seed if distort else None, tiny), time.perf_counter()
            given = {"bounds": case.bounds, "constraints": case.constraints}
            given = case.without_box(seed) if tiny else given
            result = sw.minimize(case.objective, **given, seed=seed, method=method)
            seconds = time.perf_counter() - began
            minima = tally(case, result.minima, spec["minima"], spec.get("isolated_points", ()))
            saddles = tally(case, result.saddles, spec["saddles"])
            rows.append((*minima, *saddles, result.n_components, result.nfev, seconds))
        low, high, middle = np.min(rows, axis=0), np.max(rows, axis=0), np.median(rows, axis=0)
        span = [f"{a:g}" if a == b else f"{a:g}-{b:g}" for a, b in zip(low, high, strict=True)]
        print(
            f"| {spec['name']} | {span[0]} of {len(spec['minima'])} | {span[1]} "
            f"| {span[2]} of {len(spec['saddles'])} | {span[3]} "
            f"| {span[4]} of {spec['components']} | {middle[5]:.0f} | {middle[6]:.1f} |",
            flush=True,
        )


class Finished(Exception):
    """Every minimum has been reached, or the calls have run out."""


def run_saddlewalk(fun, case, seed):
    sw.minimize(fun, bounds=case.bounds, constraints=case.constraints, seed=seed)


def run_slsqp(fun, case, seed):
    rng = np.random.default_rng(seed)
    while True:
        start = rng.uniform(*case.bounds.T)
        optimize.minimize(
            fun, start, method="SLSQP", bounds=case.bounds, constraints=case.constraints
        )


def run_shgo(fun, case, _):
    constraints = case.constraints or None
    optimize.shgo(fun, case.bounds, constraints=constraints, n=256, sampling_method="sobol")


def run_basinhopping(fun, case, seed):
    rng = np.random.default_rng(seed)
    local = {"method": "SLSQP", "bounds": case.bounds, "constraints": case.constraints}
    step = 0.25 * np.ptp(case.bounds, axis=1).mean()
    start = rng.uniform(*case.bounds.T)
    optimize.basinhopping(fun, start, 2000, stepsize=step, minimizer_kwargs=local, rng=rng)


SOLVERS = {
    "saddlewalk": run_saddlewalk,
    "SLSQP": run_slsqp,
    "shgo": run_shgo,
    "basinhopping": run_basinhopping,
}


def lap(solver, spec, seed):
    """Objective calls, constraint calls and seconds until the last minimum; and minima reached."""
    case, calls, began = Case(spec), 0, time.perf_counter()
    missing = case.truth(spec["minima"])

    def watched(y):
        nonlocal calls, missing
        calls += 1
        missing = missing[np.abs(missing - case.unit(y)).max(axis=1) > REACHED]
        if not len(missing) or calls >= RACE_CALLS:
            raise Finished
        return case.objective(y)

    with suppress(Finished), warnings.catch_warnings(action="ignore"):
        solver(watched, case, seed)
    costs = [calls, case.constraint_calls, time.perf_counter() - began]
    return *([math.inf] * 3 if len(missing) else costs), len(spec["minima"]) - len(missing)


def race(specs, seeds, names):
    print("Medians until the last minimum: objective calls + constraint calls, seconds.\n")
    print("| problem | " + " | ".join(names) + " |\n" + "|---" * (len(names) + 1) + "|")
    medians = {name: [] for name in names}
    for spec in specs:
        cells = []
        for name in names:
            laps = [
                lap(SOLVERS[name], spec, seed) for seed in range(1 if name == "shgo" else seeds)
            ]
            calls, checks, seconds, reached = median = np.median(laps, axis=0)
            medians[name].append(median[:3])
            cell = f"{calls:.0f}" + (f" + {checks:.0f}" if checks else "") + f", {seconds:.2f} s"
            cells.append(cell if calls < math.inf else f"{reached:g} of {len(spec['minima'])} only")
        print(f"| {spec['name']} | " + " | ".join(cells) + " |", flush=True)
    ours = np.array(medians[names[0]])
    for name in names[1:]:
        theirs = np.array(medians[name])
        both = np.isfinite(ours[:, 0] + theirs[:, 0])
        if not both.any():
            continue
        costs = [
            np.column_stack([t[:, 0], t[:, 0] + t[:, 1], t[:, 2]])
            for t in (ours[both], theirs[both])
        ]
        calls, every, seconds = np.exp(np.log(costs[0] / costs[1]).mean(axis=0))
        print(
            f"\nAgainst {name}, geometric mean over the {both.sum()} problems that both finish: "
            f"{calls:.2f} of the objective calls, {every:.2f} of all calls, "
            f"{seconds:.2f} of the time."
        )


def main():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=["score", "race"])
    parser.add_argument("problems", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=5)
    parser.add_argument("--only", default="", help="problems whose name contains this")
    parser.add_argument("--distort", action="store_true", help="shift and scale x and f")
    parser.add_argument("--tiny", action="store_true", help="x scaled by 1e-9, and no bounds")
    parser.add_argument("--method")
    parser.add_argument(
        "--against", nargs="*", choices=list(SOLVERS)[1:], default=list(SOLVERS)[1:]
    )
    args = parser.parse_args()
    specs = json.loads(args.problems.read_text()) if args.problems else own_problems()
    specs = [spec for spec in specs if args.only in spec["name"]]
    if args.task == "score":
        score(specs, args.seeds, args.distort, args.tiny, args.method)
    else:
        race(specs, args.seeds, ["saddlewalk", *args.against])


if __name__ == "__main__":
    main()
