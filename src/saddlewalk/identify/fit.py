"""`fit`: from what the user logged to a model."""

import hashlib
import os
from collections.abc import Callable, Sequence
from functools import wraps
from inspect import signature
from numbers import Real
from pathlib import Path
from typing import TYPE_CHECKING, Any, ParamSpec

import numpy as np

from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.faults.screening import screened
from saddlewalk.data.records import Dataset
from saddlewalk.dynamics.network.warmup import compile_kernel
from saddlewalk.errors import OptionError, SaddlewalkError, whole_number
from saddlewalk.files import FilePath
from saddlewalk.identify.budget import Progress
from saddlewalk.identify.diagnosis.screening import require_usable
from saddlewalk.identify.pipeline import Settings, identify
from saddlewalk.identify.selection.structures import FixedOptions
from saddlewalk.model.file.schema import LONGEST_WAIT
from saddlewalk.model.model import Model
from saddlewalk.optimize.search.moves import require_method
from saddlewalk.parallel.checkpoint import Checkpoint
from saddlewalk.parallel.runner import Runner

if TYPE_CHECKING:
    from saddlewalk.dynamics.jax.dynamics import Dynamics

THREADED = 500  # samples, below which threads lose more to the GIL than they gain
MOST_STATES, MOST_HIDDEN, MOST_WEIGHTS = 64, 256, 5000


Arguments = ParamSpec("Arguments")


def _listing_options(function: Callable[Arguments, Model]) -> Callable[Arguments, Model]:
    """Answer a misspelt keyword with the choices."""

    @wraps(function)
    def checked(*args: Arguments.args, **options: Arguments.kwargs) -> Model:
        known = list(signature(function).parameters)
        if unknown := [name for name in options if name not in known]:
            raise OptionError(
                f"there is no option {unknown[0]!r}; choose from {', '.join(known[2:])}"
            )
        return function(*args, **options)

    return checked


@_listing_options
def fit(
    u: Any,
    y: Any,
    *,
    dt: float | None = None,
    dynamics: "Dynamics | None" = None,
    states: int | None = None,
    hidden: int | None = None,
    delays: int | Sequence[int] | None = None,
    feedthrough: bool | None = None,
    method: str | None = None,
    weight_bounds: tuple[float, float] | None = None,
    resample: bool = False,
    seed: int = 0,
    time_limit: float | None = None,
    workers: int | None = None,
    executor: Any = None,
    checkpoint: FilePath | None = None,
    progress: Progress | None = None,
) -> Model:
    """Fit a state-space model that simulates y from u.

    u and y are arrays, Series or DataFrames with time as the first axis, or a list of each for
    several records. NaN in y means not measured. Whatever is left at None is chosen from the data.

    Args:
        dt: The sample time in seconds, if the data carry none.
        dynamics: Your own model, to be fitted in place of the built-in network.
        states, hidden: The size of each network. `hidden=0` gives a linear model.
        delays: Dead time in samples, for all inputs or for each.
        feedthrough: Whether y may depend on the u of the same sample.
        method: The search: "default", "multistart", or the paper's "trajectory".
        weight_bounds: Limits on the size of the weights into and out of the hidden layer.
        resample: Convert records with another sample time, instead of refusing them.
        seed: Without `time_limit`, one seed gives one model, with any number of workers.
        time_limit: Seconds after which the best model so far is returned. So it is on Ctrl-C.
        workers: Threads; by default one for each core, up to 8.
        executor: A `concurrent.futures` executor or a Dask client, in place of those threads.
        checkpoint: A file that records the work done. The same call resumes from it.
        progress: Called with the name of the stage and the share of the work that is done.
    """
    dataset = as_dataset(u, y, dt, resample=resample)
    require_usable(dataset)
    require_usable(dataset := screened(dataset))
    require_method(method)
    workers = min(_cores(), 8) if workers is None else whole_number(workers, "workers", 1)
    seed = whole_number(seed, "seed")
    if dynamics is not None:
        from saddlewalk.dynamics.jax.dynamics import require_dynamics
        from saddlewalk.identify.own import fit_dynamics

        sizes = {"states": states, "hidden": hidden, "delays": delays, "feedthrough": feedthrough}
        _refuse(**sizes, weight_bounds=weight_bounds)
        require_dynamics(dynamics).check(inputs := len(dataset.inputs), len(dataset.outputs))
        stated = checkpoint and (dynamics.fingerprint(inputs), method, seed)
        with Runner(workers, time_limit, executor, _journal(checkpoint, dataset, stated)) as runner:
            return fit_dynamics(dataset, dynamics, method, seed, runner, progress)
    settings = Settings(
        _fixed_options(dataset, states, hidden, delays, feedthrough),
        method,
        _checked_bounds(weight_bounds),
        seed,
    )
    if sum(map(len, dataset.records)) < THREADED:
        workers = 1
    compile_kernel()  # before the clock starts
    with Runner(workers, time_limit, executor, _journal(checkpoint, dataset, settings)) as runner:
        return identify(dataset, settings, runner, progress)


def _refuse(**options: Any) -> None:
    for name, value in options.items():
        if value is not None:
            raise SaddlewalkError(f"{name} applies to the built-in network, not to dynamics")


def _journal(path: FilePath | None, dataset: Dataset, settings: object) -> Checkpoint | None:
    """Keyed on all that the rounds depend on: the data, the settings and the package's source."""
    if path is None:
        return None
    digest = hashlib.sha256(repr(settings).encode())
    for source in sorted(Path(__file__).parents[1].rglob("*.py")):
        digest.update(source.read_bytes())
    for record in dataset.records:
        for signal in (record.u, record.y):
            digest.update(repr(signal.shape).encode())
            digest.update(np.ascontiguousarray(signal).data)
    return Checkpoint(path, digest.hexdigest())


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _fixed_options(
    dataset: Dataset,
    states: int | None,
    hidden: int | None,
    delays: int | Sequence[int] | None,
    feedthrough: bool | None,
) -> FixedOptions:
    inputs, outputs = len(dataset.inputs), len(dataset.outputs)
    if states is not None:
        states = whole_number(states, "states", most=MOST_STATES)
    if hidden is not None:
        hidden = whole_number(hidden, "hidden", most=MOST_HIDDEN)
    n, h = states or 0, hidden or 0
    weights = (n + outputs + h) * (n + inputs + 1) + (n + outputs) * h
    if weights > MOST_WEIGHTS and (states is not None or hidden):  # Else the fit is made in parts.
        raise SaddlewalkError(
            f"that network has {weights:,} weights; the limit is {MOST_WEIGHTS:,}. "
            "Ask for fewer states or hidden units, or leave both to the fit"
        )
    if feedthrough not in (None, True, False):
        raise SaddlewalkError(f"feedthrough must be True, False or None, not {feedthrough!r}")
    if states == 0 and feedthrough is False:
        raise SaddlewalkError("with no states and no feedthrough, y cannot depend on u")
    if delays is None:
        return FixedOptions(states, hidden, feedthrough)
    each: Any = delays if hasattr(delays, "__len__") else [delays] * inputs
    if len(each) != inputs:
        raise SaddlewalkError(
            f"delays needs one value, or one per input ({inputs}), not {len(each)}"
        )
    most = min(max(map(len, dataset.records)) // 2, LONGEST_WAIT)
    return FixedOptions(
        states, hidden, feedthrough, tuple(whole_number(d, "a delay", 0, most) for d in each)
    )


def _checked_bounds(bounds: Any) -> tuple[float, float] | None:
    match bounds:
        case None:
            return None
        case (Real() as inward, Real() as outward) if float(inward) > 0 and float(outward) >= 1:
            return float(inward), float(outward)
    raise SaddlewalkError(
        f"weight_bounds must be two limits, one above 0 and one of 1 or more, not {bounds!r}"
    )
