"""Map the landscapes of Lennard-Jones clusters, given the gradient and a fingerprint.

    python benchmarks/clusters.py score ENERGIES.json
    python benchmarks/clusters.py growth [--topsearch PYTHON]

`score` checks against a file of {"7": {"minima": [...], "saddles": [...]}, ...}. `growth` counts
the finds for 13 atoms against gradient calls; PYTHON is that of an environment with topsearch.
"""

import argparse
import json
import runpy
import subprocess
import tempfile
import time
from pathlib import Path

import numpy as np
from scipy.optimize import basinhopping

HERE = Path(__file__).parent
EXAMPLE = runpy.run_path(HERE.parent / "examples" / "lennard_jones.py")
energy, gradient, landscape = (EXAMPLE[name] for name in ("energy", "gradient", "landscape"))
MARKS = (30_000, 100_000, 300_000)  # gradient calls
MATCH = 3e-6  # the energies in the file have six decimals


def tally(points, energies):
    near = np.abs(np.subtract.outer([point.fun for point in points], energies)) < MATCH
    return f"{near.any(axis=0).sum()} of {len(energies)} | {len(points) - near.any(axis=0).sum()}"


def score(truth, seeds):
    print("| atoms | seed | minima | others | saddles | others | gradients | CPU s |")
    for atoms, known in truth.items():
        for seed in range(seeds):
            began = time.process_time()
            result = landscape(int(atoms), seed)
            seconds = time.process_time() - began
            finds = tally(result.minima, known["minima"]), tally(result.saddles, known["saddles"])
            print("", atoms, seed, *finds, result.njev, f"{seconds:.0f} |", sep=" | ", flush=True)


def hop_basins():
    """SciPy's basin hopping. Its minima are told apart by their energies."""
    marks, began, calls, energies = list(MARKS), time.process_time(), 0, set()

    def counted(x):
        nonlocal calls
        calls += 1
        return gradient(x)

    def watch(x, value, _):
        if np.abs(gradient(x)).max() < 1e-3 and value < -30:  # converged, and in one piece
            energies.update([] if any(abs(value - e) < MATCH for e in energies) else [value])
        if calls >= marks[0]:
            finds = len(energies), 0, f"{min(energies):.6f}"
            seconds = f"{time.process_time() - began:.0f} |"
            print("| basinhopping", calls, *finds, seconds, sep=" | ", flush=True)
            marks.pop(0)
        return not marks

    local = {"method": "L-BFGS-B", "jac": counted, "options": {"ftol": 0, "gtol": 1e-4}}
    start = np.random.default_rng(0).uniform(-1, 1, 39)
    basinhopping(energy, start, 10**6, minimizer_kwargs=local, callback=watch, rng=0)


def growth(topsearch):
    print("| | gradients | minima | saddles | lowest | CPU s |")
    marks, began = list(MARKS), time.process_time()

    def watch(_, state):
        if state.njev >= marks[0]:
            finds = len(state.minima), len(state.saddles), f"{state.fun:.6f}"
            seconds = f"{time.process_time() - began:.0f} |"
            print("| saddlewalk", state.njev, *finds, seconds, sep=" | ", flush=True)
            marks.pop(0)
        return not marks

    landscape(13, callback=watch)
    hop_basins()
    if topsearch:  # which takes minutes to reach the first mark
        script = (HERE / "peer_scripts" / "map_topsearch.py").resolve()
        with tempfile.TemporaryDirectory() as folder:  # for its log
            subprocess.run([topsearch, script, str(MARKS[0])], cwd=folder, check=True)


if __name__ == "__main__":
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawTextHelpFormatter
    )
    parser.add_argument("task", choices=["score", "growth"])
    parser.add_argument("energies", type=Path, nargs="?")
    parser.add_argument("--seeds", type=int, default=1)
    parser.add_argument("--topsearch")
    args = parser.parse_args()
    if args.task == "score":
        score(json.loads(args.energies.read_text()), args.seeds)
    else:
        growth(args.topsearch)
