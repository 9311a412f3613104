"""Nanoseconds a step of the exported C, with the size of its code and of its state.

    python benchmarks/export_c.py [MODEL...] [--flags="-O3 -march=native"]

Without model files it fits the Bouc-Wen example. Each model is timed as its best network and, if
it has several, as the ensemble. A time is the least of five runs.
"""

import argparse
import shlex
import subprocess
import tempfile
from pathlib import Path

import numpy as np

import saddlewalk as sw

# The inputs come from a file, so that the compiler cannot work the outputs out beforehand.
TIMER = r"""
#include "model.h"
#include <stdio.h>
#include <stdlib.h>
#include <time.h>

enum { ROWS = 1024 };
static model_real u[ROWS][MODEL_INPUTS], measured[ROWS][MODEL_OUTPUTS], y[MODEL_OUTPUTS];
static model_filter filter;

static double nanoseconds(long steps, int filtered)
{
    double least = 1e30;
    for (int run = 0; run < 5; run++) {
        model_filter_reset(&filter, u[0], 1);
        clock_t start = clock();
        for (long k = 0; k < steps; k++) {
            if (filtered) {
                model_filter_update(&filter, measured[k % ROWS], u[k % ROWS]);
                model_filter_step(&filter, u[k % ROWS], y);
            } else {
                model_step(&filter.state, u[k % ROWS], y);
            }
        }
        double each = 1e9 * (clock() - start) / CLOCKS_PER_SEC / steps;
        least = each < least ? each : least;
    }
    return least;
}

int main(int count, char **arguments)
{
    if (count != 2 || !fread(u, sizeof u, 1, stdin) || !fread(measured, sizeof measured, 1, stdin))
        return 1;
    long steps = atol(arguments[1]);
    double plain = nanoseconds(steps, 0), filtered = nanoseconds(steps, 1);
    printf("%.0f %.0f %zu %zu", plain, filtered, sizeof filter.state, sizeof filter);
    return y[0] != y[0];
}
"""


def measure(model: sw.Model, precision: str, flags: list[str], steps: int) -> list[str]:
    scaled = np.random.default_rng(0).uniform(-1, 1, (1024, len(model.inputs)))
    u = model.u_scaling.to_physical(scaled)
    dtype = np.float32 if precision == "float" else np.float64
    signals = b"".join(signal.astype(dtype).tobytes() for signal in (u, model.simulate(u)))
    with tempfile.TemporaryDirectory() as folder:
        sw.export.to_c(model, folder, precision)
        Path(folder, "timer.c").write_text(TIMER)
        for command in ["-c", "model.c"], ["timer.c", "model.o", "-lm", "-o", "timer"]:
            subprocess.run(["cc", "-std=c99", *flags, *command], cwd=folder, check=True)
        figures = subprocess.check_output([Path(folder, "timer"), str(steps)], input=signals)
        sizes = subprocess.check_output(["size", "model.o"], cwd=folder, text=True)
    text, data = map(int, sizes.splitlines()[1].split()[:2])
    return [*figures.decode().split(), f"{(text + data) / 1000:.1f}"]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("models", nargs="*", type=Path, metavar="MODEL")
    parser.add_argument("--flags", default="-O2")
    parser.add_argument("--steps", type=int, default=100_000)
    options = parser.parse_args()
    models = {path.stem: sw.load(path) for path in options.models}
    models = models or {"Bouc-Wen": sw.fit(*sw.systems.bouc_wen(), dt=sw.systems.BOUC_WEN_DT)}
    print(
        "| model | networks | states | hidden | type | step, ns | update and step, ns "
        "| state, bytes | filter, bytes | code, kB |\n" + "|---" * 10 + "|"
    )
    for name, ensemble in models.items():
        for model in [ensemble.best, ensemble][: len(ensemble.members)]:
            shape = model.network.shape
            for precision in "double", "float":
                figures = measure(model, precision, shlex.split(options.flags), options.steps)
                cells = [name, len(model.members), shape.states, shape.hidden, precision, *figures]
                print("| " + " | ".join(map(str, cells)) + " |", flush=True)


if __name__ == "__main__":
    main()
