"""Test error against seconds of training: saddlewalk beside jax-sysid, freq-statespace and a GRU.

    python benchmarks/peers.py --data FOLDER [--sets NAME...] [--peers NAME...] [--quick]
    python benchmarks/peers.py --plot-only

Each peer is installed in an environment of its own under .peers/, and set up in peer_scripts/.
Every fit is a new process with all cores to itself. Seconds are wall time from the loaded record
to the model, without imports. They include JAX's compilation, which every fit repeats, and the
loading of saddlewalk's machine code, which is compiled once for an installation.

saddlewalk runs once with no options, and once for each peer with a twelfth of that peer's time as
its `time_limit`, which leaves room to load the kernel within a tenth.
A run replaces its earlier result in results/peers.json and leaves the others.
"""

import argparse
import json
import os
import pickle
import subprocess
import sys
import tempfile
from dataclasses import dataclass, field
from pathlib import Path

import datasets
import numpy as np

from saddlewalk.dynamics.network.warmup import compile_kernel
from saddlewalk.files import write_text
from saddlewalk.report import canvas

ROOT = Path(__file__).resolve().parent.parent
TITLES = {
    "silverbox": "Silverbox, multisine",
    "wiener_hammerstein": "Wiener-Hammerstein",
    "bouc_wen": "Bouc-Wen, multisine",
}
OURS = "saddlewalk"
QUICK_LIMIT = 1.0  # seconds for each of our fits in a smoke test


@dataclass(frozen=True)
class Peer:
    label: str
    requirements: tuple[str, ...]
    color: str
    sets: tuple[str, ...] = tuple(TITLES)
    variables: dict[str, str] = field(default_factory=dict)


PEERS = {
    "jax-sysid": Peer(
        "jax-sysid, tuned",
        ("jax-sysid==1.1.0",),
        "#e8923a",
        variables={"OPENBLAS_NUM_THREADS": "1"},  # L-BFGS-B's matrices are too small to share out
    ),
    "freq-statespace": Peer(
        "freq-statespace",
        ("freq-statespace==0.1.2",),
        "#3a9d6e",
        sets=("silverbox", "bouc_wen"),  # it needs periodic data
        variables={"PYTHONHASHSEED": "0"},  # it derives its seeds from hashes of strings
    ),
    "gru": Peer("PyTorch GRU", ("torch==2.13.0", "numpy"), "#9467bd"),
}


def environment(peer):
    """The Python of the peer's environment, which is built unless an earlier run completed it."""
    folder, requirements = ROOT / ".peers" / peer, PEERS[peer].requirements
    python = folder / ("Scripts" if os.name == "nt" else "bin") / "python"
    receipt = folder / "installed.txt"
    if not receipt.exists() or tuple(receipt.read_text().split()) != requirements:
        print(f"installing {' '.join(requirements)}", file=sys.stderr)
        subprocess.run([sys.executable, "-m", "venv", folder], check=True)
        subprocess.run([python, "-m", "pip", "install", "--quiet", *requirements], check=True)
        write_text(receipt, "\n".join(requirements))
    return python


def measure(tool, name, records, quick, time_limit=None):
    """The seconds and test errors of each model that a training script kept, the final one last."""
    (train,), tests = records
    warmup = datasets.SETS[name].warmup
    job = {"name": name, "quick": quick, "time_limit": time_limit}
    job["train"] = [signal.tolist() for signal in train]
    job["tests"] = [(u.tolist(), y[:warmup].tolist()) for u, y in tests]
    python, variables = sys.executable, {}
    if tool != OURS:
        python, variables = environment(tool), PEERS[tool].variables
    script = ROOT / "benchmarks" / "peer_scripts" / f"train_{tool.replace('-', '_')}.py"
    with tempfile.TemporaryDirectory() as folder:
        given, found = Path(folder, "job"), Path(folder, "result")
        given.write_bytes(pickle.dumps(job))
        command = [python, script, given, found]
        subprocess.run(command, env=os.environ | variables, stdout=sys.stderr, check=True)
        kept = pickle.loads(found.read_bytes())
    points = []
    for seconds, runs in kept:
        pairs = zip(tests, runs, strict=False)  # earlier models ran on the first record alone
        errors = [datasets.rmse(name, y, np.reshape(run, y.shape)) for (_, y), run in pairs]
        points.append({"seconds": seconds, "errors": errors})
    print(f"{name}, {tool}: {described(name, points[-1])}", file=sys.stderr)
    return points


def compare(name, options, runs):
    """Fill one set's `runs`, and yield after each fit.

    They are keyed by tool, and "saddlewalk/PEER" is our fit in a tenth of that peer's time.
    """
    records = datasets.load(name, options.data)
    for peer in options.peers:
        if name in PEERS[peer].sets:
            runs[peer] = measure(peer, name, records, options.quick)
            runs.pop(f"{OURS}/{peer}", None)
            yield
    limits = {
        f"{OURS}/{p}": runs[p][-1]["seconds"] / 12 for p in options.peers or PEERS if p in runs
    }
    for key, limit in (limits | {OURS: None}).items():
        runs[key] = measure(
            OURS, name, records, options.quick, QUICK_LIMIT if options.quick else limit
        )
        yield


def figures(values):
    return " / ".join(f"{value:.3g}" for value in values)


def described(name, point):
    return f"{figures(point['errors'])} {datasets.SETS[name].unit} in {point['seconds']:.1f} s"


def verdict(theirs, ours):
    """Judged on every test record, and on the seconds taken rather than those allowed."""
    if not np.isfinite(theirs["errors"]).all():
        return "the peer diverged"
    if not np.less_equal(ours["errors"], theirs["errors"]).all():
        return "no"
    share = ours["seconds"] / theirs["seconds"]
    return "yes" if share <= 0.1 else f"no: in {share:.1%} of its time"


def table(results):
    lines = [
        "| Set | Peer | Its final error | Ours, given a tenth of its time | Reached in a tenth "
        "| Ours, no options | Our final error / its |",
        "|---" * 7 + "|",
    ]
    for name, runs in results.items():
        for peer in PEERS:
            keys = (peer, f"{OURS}/{peer}", OURS)
            if all(key in runs for key in keys):
                theirs, early, final = (runs[key][-1] for key in keys)
                cells = [name, PEERS[peer].label, described(name, theirs), described(name, early)]
                cells += [verdict(theirs, early), described(name, final)]
                cells.append(figures(np.divide(final["errors"], theirs["errors"])))
                lines.append(f"| {' | '.join(cells)} |")
    return "\n".join(lines)


def curve(axes, points, label, color):
    """The error on the first test record, with a larger mark on the last point."""
    if points:
        seconds, errors = zip(*((p["seconds"], p["errors"][0]) for p in points), strict=True)
        axes.plot(seconds, errors, "o-", color=color, label=label, markersize=3.5, linewidth=1.6)
        axes.plot(seconds[-1], errors[-1], "o", color=color, markersize=7)


def draw(results, path):
    names = [name for name in TITLES if results.get(name)]
    figure, grid = canvas.panels(1, len(names), height=2.7)
    for axes, name in zip(grid.flat, names, strict=True):
        runs = results[name]
        ours = [points[-1] for key, points in runs.items() if key.startswith(OURS)]
        ours.sort(key=lambda point: point["seconds"])
        curve(axes, ours, "saddlewalk, no tuning", canvas.MODEL)
        for key, peer in PEERS.items():
            curve(axes, runs.get(key), peer.label, peer.color)
        axes.set(xscale="log", yscale="log", xmargin=0.08, ymargin=0.08)
        for which in "xy":
            canvas.logarithmic(axes, which)
        unit = datasets.SETS[name].unit.replace("um", "µm")
        canvas.label(axes, TITLES[name], "training time [s]", f"test RMSE [{unit}]")
    canvas.legend(figure).savefig(path, dpi=160)


def parse():
    parser = argparse.ArgumentParser(
        description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter
    )
    add = parser.add_argument
    add("--data", type=Path, help="the folder that holds NAME/train.csv and NAME/test*.csv")
    add("--sets", nargs="+", choices=TITLES, default=list(TITLES))
    add("--peers", nargs="*", choices=PEERS, default=list(PEERS), help="none: rerun only ours")
    add("--quick", action="store_true", help="a smoke test, kept apart in results/peers_quick.*")
    add("--plot-only", action="store_true", help="the table and the plot of the saved results")
    options = parser.parse_args()
    if not options.plot_only and options.data is None and "bouc_wen" in options.sets:
        parser.error("bouc_wen needs --data")
    return options


def main():
    options = parse()
    saved = ROOT / "results" / ("peers_quick.json" if options.quick else "peers.json")
    image = saved.with_suffix(".png") if options.quick else ROOT / "docs" / "images" / "peers.png"
    results = json.loads(saved.read_text()) if saved.exists() else {}
    if not options.plot_only:
        saved.parent.mkdir(exist_ok=True)
        for peer in options.peers:
            environment(peer)
        compile_kernel()
        for name in options.sets:
            for _ in compare(name, options, results.setdefault(name, {})):
                write_text(saved, json.dumps(results, indent=1))
    if not results:
        raise SystemExit(f"there are no results in {saved}: run the benchmark first")
    print(table(results))
    draw(results, image)


if __name__ == "__main__":
    main()
