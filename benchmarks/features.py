"""Every feature, through Python and the command line, on a small and a large input.

Each stands beside its peer, or beside a floor: work that it cannot avoid.
"""

import json
import subprocess
import sys
import tempfile
import time
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import plants
from scipy.linalg import solve_discrete_lyapunov
from scipy.optimize import minimize, rosen, rosen_der
from timing import best_time, print_table

import saddlewalk as sw

SIZES = {"small": 1000, "large": 1_000_000}


def command(*words):
    return lambda: subprocess.run(
        [sys.executable, *map(str, words)], check=True, capture_output=True
    )


def cli(*words):
    return command("-m", "saddlewalk", *words)


def imports(*more):
    code = "; ".join(["import numba, scipy.linalg", *more])
    return "the imports" + " and `read_csv`" * bool(more), command("-c", code)


def write_log(folder, samples):
    u, y = plants.saturation(samples, rng := np.random.default_rng(1))
    y += 0.02 * y.std() * rng.normal(size=y.shape)
    table = pd.DataFrame({"time": 0.1 * np.arange(samples), "u": u[:, 0], "y": y[:, 0]})
    table.to_csv(folder / "log.csv", index=False)
    return u, y, folder / "log.csv"


def per_size(model, saved, folder, samples):
    u, y, log = write_log(folder, samples)
    members = model.members

    def kernel():
        return [m.system.simulate(m.prior.mean[None], u) for m in members]

    bare = "the members' bare kernels", kernel
    reading = imports("import pandas", f"pandas.read_csv({str(log)!r})")
    yield "`read`", lambda: sw.read(log), "`read_csv`", lambda: pd.read_csv(log)
    yield "`simulate`", lambda: model.simulate(u, y[:50]), *bare
    yield "`score`", lambda: model.score(u, y), *bare
    yield "`predict`", lambda: model.predict(u, y), *bare
    page = folder / "report.html"
    yield "report", lambda: sw.report.write(sw.report.compare(model, u, y), page), *bare
    yield "`saddlewalk inspect`", cli("inspect", log), *reading
    yield "`saddlewalk simulate`", cli("simulate", saved, log, "-o", folder / "out.csv"), *reading
    yield "`saddlewalk score`", cli("score", saved, log), *reading
    yield "`saddlewalk report`", cli("report", saved, log, "-o", page), *reading


def once(model, saved, folder):
    u, y = plants.saturation(50, np.random.default_rng(1))
    python, stepper, text = (
        ("a bare Python", command("-c", "pass")),
        model.stepper(),
        saved.read_text(),
    )

    def kernels(samples):
        return "the members' bare kernels", lambda: [
            m.system.simulate(m.prior.mean[None], u[:samples]) for m in model.members
        ]

    def gramians():
        size = model.network.shape.states
        return [solve_discrete_lyapunov(0.5 * np.eye(size), np.eye(size)) for _ in range(2)]

    content = json.loads(text)
    writing = "`json.dumps`", lambda: json.dumps(content)
    yield "`saddlewalk --help`", cli("--help"), *python
    yield "`import saddlewalk`", command("-c", "import saddlewalk"), *python
    yield "stepper: update and step", lambda: (stepper.update(0.1), stepper.step(0.1)), *kernels(2)
    yield "start state from 50 samples", lambda: model.simulate(u, y), *kernels(50)
    yield "`linearize`", model.linearize, "two Gramians", gramians
    yield "`save`", lambda: model.save(saved), *writing
    yield "`load`", lambda: sw.load(saved), "`json.loads`", lambda: json.loads(text)
    yield "`to_c`", lambda: sw.export.to_c(model, folder / "model.c"), *writing
    yield "`to_casadi`", lambda: sw.export.to_casadi(model), *writing
    state = stepper.state
    yield (
        "`to_control` and one step",
        lambda: sw.export.to_control(model).dynamics(0, state, [0.1]),
        *kernels(1),
    )
    for kind in ("c", "casadi"):
        run = cli("export", saved, "--to", kind, "-o", folder / f"model.{kind}")
        yield f"`saddlewalk export --to {kind}`", run, *imports()


def fitting(folder, samples):
    """One run each. `peers.py` sets a fit beside other programs."""
    u, y, log = write_log(folder, samples)
    shell = cli("fit", log, "-u", "u", "-y", "y", "-o", folder / "fitted.json")
    marks = [time.perf_counter()]
    for call in (lambda: sw.fit(u, y), shell):
        call()
        marks.append(time.perf_counter())
    python, whole = np.diff(marks).tolist()
    size = f"{samples:,} rows"
    yield cells("`fit`", size, python, "[the peers](#beside-the-peers)", "")
    yield cells("`saddlewalk fit`", size, whole, "`fit`", whole / python)


def minimizing(variables):
    """A whole search with its saddles, beside one local solve for each of its attempts."""
    given = {"jac": rosen_der, "bounds": [(-2, 2)] * variables}
    count = sw.minimize(rosen, **given).nit
    starts = np.random.default_rng(0).uniform(-2, 2, (count, variables))

    def peer():
        return [minimize(rosen, x, method="L-BFGS-B", **given) for x in starts]

    return (
        "`minimize`, Rosenbrock",
        lambda: sw.minimize(rosen, **given),
        f"{count} x L-BFGS-B",
        peer,
    )


def cells(feature, size, seconds, other, ratio):
    print(feature, size, f"{seconds:.3g} s", ratio, file=sys.stderr, flush=True)
    return {"feature": feature, "input": size, "ms": 1e3 * seconds, "beside": other, "ratio": ratio}


def row(size, feature, call, other, rival):
    ours, theirs = (best_time(each, least=2, seconds=0.3) for each in (call, rival))
    return cells(feature, size, ours, other, ours / theirs)


def main():
    warnings.simplefilter("ignore", sw.ExtrapolationWarning)
    model = sw.fit(*plants.records("saturation", 0)[0], dt=0.1)
    print(model.summary().splitlines()[0])
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        model.save(saved := folder / "model.json")
        rows = [row("", *case) for case in once(model, saved, folder)]
        for samples in SIZES.values():
            rows += [row(f"{samples:,} rows", *c) for c in per_size(model, saved, folder, samples)]
            rows += fitting(folder, samples)
    rows += [row(f"{n} variables", *minimizing(n)) for n in (2, 20, 200)]
    print_table(rows)


if __name__ == "__main__":
    main()
