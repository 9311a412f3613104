"""Time and peak memory of saddlewalk.read beside pandas.read_csv on a large CSV file.

    python benchmarks/read.py --megabytes 1000

Each reader runs in a process of its own, on a file that is written to a temporary folder.
"""

import argparse
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np
import pandas as pd

ROWS = 50_000
READERS = {"pandas": "pandas.read_csv", "saddlewalk": "saddlewalk.read"}
# VmHWM is this process's own peak; ru_maxrss would start from its parent's.
MEASURE = """
import sys, time, pandas, saddlewalk
start = time.{clock}()
table = {reader}(sys.argv[1])
seconds = time.{clock}() - start
peak = next(line for line in open("/proc/self/status") if line.startswith("VmHWM"))
print(seconds, int(peak.split()[1]) / 1000, len(table))
"""


def write_log(path: Path, shape: str, megabytes: float) -> None:
    """A clock and five channels. Only the clock changes from block to block, which is quicker."""
    rng = np.random.default_rng(0)
    values = pd.DataFrame(rng.normal(0, 10, (ROWS, 5)))
    if shape != "full precision":
        values = values.round(3)
    if shape == "empty cells":
        values = values.mask(rng.random(values.shape) < 0.05)
    tails = values.to_csv(index=False, header=False).splitlines()
    with path.open("w") as file:
        file.write("time,u1,u2,u3,y1,y2\n")
        start = 0
        while file.tell() < megabytes * 1e6:
            ticks = np.arange(start, start + ROWS)
            if shape == "date stamps":
                clock = np.datetime_as_string(np.datetime64("2024-01-01T00:00:00") + ticks)
            else:
                clock = ticks / 1000
            file.writelines(f"{t},{tail}\n" for t, tail in zip(clock.tolist(), tails, strict=True))
            start += ROWS


def measure(module: str, path: Path, clock: str) -> list[float]:
    script = MEASURE.format(reader=READERS[module], clock=clock)
    output = subprocess.check_output([sys.executable, "-c", script, path], text=True)
    return [float(word) for word in output.split()]


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--megabytes", type=float, default=1000)
    parser.add_argument("--cpu", action="store_true", help="CPU time of all threads, not wall time")
    options = parser.parse_args()
    megabytes, clock = options.megabytes, "process_time" if options.cpu else "perf_counter"
    print("| file | rows | pandas s | saddlewalk s | ratio | pandas MB | saddlewalk MB | ratio |")
    print("|---|---|---|---|---|---|---|---|")
    for shape in ("full precision", "three decimals", "empty cells", "date stamps"):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder) / "log.csv"
            write_log(path, shape, megabytes)
            theirs, ours = (measure(module, path, clock) for module in READERS)
        if theirs[2] != ours[2]:
            raise SystemExit(f"{shape}: {ours[2]:.0f} rows read of {theirs[2]:.0f}")
        print(
            f"| {shape} | {ours[2]:,.0f} | {theirs[0]:.1f} | {ours[0]:.1f} "
            f"| {ours[0] / theirs[0]:.2f} | {theirs[1]:.0f} | {ours[1]:.0f} "
            f"| {ours[1] / theirs[1]:.2f} |",
            flush=True,
        )


if __name__ == "__main__":
    main()
