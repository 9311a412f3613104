"""The public benchmark records, and the protocol by which models are scored on them.

Train on the training records alone. Simulate each test record from all of u and its first
`warmup` outputs, and take the RMSE from there on.
"""

import warnings
from dataclasses import dataclass
from pathlib import Path

import numpy as np
import pandas as pd

import saddlewalk as sw


@dataclass(frozen=True)
class Benchmark:
    warmup: int
    unit: str
    factor: float  # from the records' unit to `unit`
    tests: tuple[str, ...]
    package_name: str | None = None  # in `nonlinear_benchmarks`


SETS = {
    "silverbox": Benchmark(
        50, "mV", 1e3, ("multisine", "arrow_full", "arrow_no_extrapolation"), "Silverbox"
    ),
    "wiener_hammerstein": Benchmark(50, "mV", 1e3, ("",), "WienerHammerBenchMark"),
    "bouc_wen": Benchmark(50, "um", 1e6, ("multisine",)),
    "ced": Benchmark(10, "ticks/s", 1, ("low", "high"), "CED"),
    "cascaded_tanks": Benchmark(50, "V", 1, ("",), "Cascaded_Tanks"),
    "emps": Benchmark(20, "mm", 1e3, ("",), "EMPS"),
    "daisy_exchanger": Benchmark(20, "", 1, ("",)),
    "daisy_cstr": Benchmark(20, "", 1, ("",)),
}


def load(name, folder=None):
    """Lists of training and test records, each a pair (u, y) of (time, channels) arrays.

    `folder` holds NAME/train*.csv and NAME/test*.csv, with columns u... and y...
    """
    if folder is None:
        return _from_package(name)
    place = Path(folder, name)
    tests = [place / f"{'_'.join(filter(None, ['test', test]))}.csv" for test in SETS[name].tests]
    return [read_record(path) for path in sorted(place.glob("train*.csv"))], [
        read_record(t) for t in tests
    ]


def read_record(path):
    table = pd.read_csv(path)
    return tuple(table.filter(regex=f"^{letter}").to_numpy() for letter in "uy")


def _from_package(name):
    if SETS[name].package_name is None:
        raise SystemExit(f"{name} is not in nonlinear_benchmarks: give its folder with --data")
    import nonlinear_benchmarks

    splits = getattr(nonlinear_benchmarks, SETS[name].package_name)(
        atleast_2d=True, always_return_tuples_of_datasets=True
    )
    return [[(record.u, record.y) for record in split] for split in splits]


def rmse(name, y, y_hat):
    return SETS[name].factor * float(np.sqrt(np.mean((y - y_hat)[SETS[name].warmup :] ** 2)))


def test_errors(name, model, tests):
    with warnings.catch_warnings(action="ignore", category=sw.ExtrapolationWarning):
        return [rmse(name, y, model.simulate(u, y[: SETS[name].warmup])) for u, y in tests]
