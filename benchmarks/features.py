"""Every feature, through Python and the command line, on a small and a large input.

Each stands beside its peer, or beside a floor: work that it cannot avoid.
"""

import subprocess
import sys
import tempfile
import warnings
from pathlib import Path

import numpy as np
import pandas as pd
import plants
from scipy.optimize import minimize, rosen, rosen_der
from timing import best_time, print_table

import saddlewalk as sw
from saddlewalk.dynamics import loss

SIZES = {"small": 1000, "large": 1_000_000}


def command(*words):
    return lambda: subprocess.run(
        [sys.executable, *map(str, words)], check=True, capture_output=True
    )


def cli(*words):
    return command("-m", "saddlewalk", *words)


def per_size(model, saved, folder, samples):
    u, y = plants.saturation(samples, np.random.default_rng(1))
    log = folder / "log.csv"
    pd.DataFrame({"time": 0.1 * np.arange(samples), "u": u[:, 0], "y": y[:, 0]}).to_csv(
        log, index=False
    )
    members = model.members

    def kernel():
        return [loss.outputs(m.network, m.prior.mean, u) for m in members]

    bare = "the members' bare kernels", kernel
    imports = f"import numba, scipy.linalg, pandas; pandas.read_csv({str(log)!r})"
    reading = "imports and `read_csv`", command("-c", imports)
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
    stepper, nothing = model.stepper(), ("", None)
    yield "`saddlewalk --help`", cli("--help"), "a bare Python", command("-c", "pass")
    yield (
        "`import saddlewalk`",
        command("-c", "import saddlewalk"),
        "a bare Python",
        command("-c", "pass"),
    )
    yield "stepper: update and step", lambda: (stepper.update(0.1), stepper.step(0.1)), *nothing
    yield "start state from 50 samples", lambda: model.simulate(u, y), *nothing
    yield "`linearize`", model.linearize, *nothing
    yield "`save`", lambda: model.save(saved), *nothing
    yield "`load`", lambda: sw.load(saved), *nothing
    yield "`to_c`", lambda: sw.export.to_c(model, folder / "model.c"), *nothing
    yield "`to_casadi`", lambda: sw.export.to_casadi(model), *nothing
    yield "`to_control`", lambda: sw.export.to_control(model), *nothing
    for kind in ("c", "casadi"):
        run = cli("export", saved, "--to", kind, "-o", folder / f"model.{kind}")
        yield f"`saddlewalk export --to {kind}`", run, *nothing


def minimizing(variables):
    """A whole search, beside as many local solves as its least patience."""
    given = {"jac": rosen_der, "bounds": [(-2, 2)] * variables}
    starts = np.random.default_rng(0).uniform(-2, 2, (50, variables))

    def peer():
        return [minimize(rosen, x, method="L-BFGS-B", **given) for x in starts]

    return "`minimize`, Rosenbrock", lambda: sw.minimize(rosen, **given), "50 x L-BFGS-B", peer


def row(size, feature, call, other, rival):
    ours = best_time(call, least=1, seconds=0.3)
    ratio = ours / best_time(rival, least=1, seconds=0.3) if rival else ""
    print(feature, size, f"{ours:.3g} s", ratio, file=sys.stderr, flush=True)
    return {"feature": feature, "input": size, "ms": 1e3 * ours, "beside": other, "ratio": ratio}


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
    rows += [row(f"{n} variables", *minimizing(n)) for n in (2, 20, 200)]
    print_table(rows)


if __name__ == "__main__":
    main()
