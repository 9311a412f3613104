"""The kernel checks no bounds, so every size must agree before it sees a loaded model."""

from math import prod

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.model.file import schema


def check(model: schema.Model) -> None:
    """Raise a ValueError that says what is wrong."""
    inputs, outputs, training = len(model.inputs), len(model.outputs), model.training
    for scaling, count in [(model.u_scaling, inputs), (model.y_scaling, outputs)]:
        _shaped((count,), "scaling", scaling.mean, scaling.spread)
        _shaped((count,), "range", np.nan_to_num(scaling.low), np.nan_to_num(scaling.high))
        _positive("a scale", scaling.spread)
    _shaped((outputs,), "band", model.band_floor)
    _positive("the band's variance", model.band_floor)
    held = training.held_out
    errors = [held.model, held.single, held.linear, held.mean] if held else []
    _shaped((outputs,), "scores", *map(np.array, [*errors, training.rmse or [0] * outputs]))
    ends = [end for saddle in training.saddles for end in saddle.ends]
    _require(all(end < len(training.minima) for end in ends), "a saddle has no minimum")
    for member in model.members + model.baseline:
        _check_member(member, inputs, outputs)
    first = model.members[0].system
    numbers = first.values.size if isinstance(first, schema.Dynamics) else 0
    _shaped((numbers,), "rivals", *(rival.values for rival in training.rivals))
    allowed = (numbers,) if training.rivals else (0, numbers)
    _require(len(training.estimates) in allowed, "its estimates do not match its parameters")


def _check_member(member: schema.Member, inputs: int, outputs: int) -> None:
    system, prior, noise, n = member.system, member.prior, member.noise, member.prior.mean.size
    if isinstance(system, schema.Network):
        _require(system.shape[:3] == (n, inputs, outputs), "a network does not match the channels")
        _require(system.limit is None or len(system.limit) == n, "a state has no limit")
        _shaped(Shape(*system.shape).matrix, "weights", system.weights)
    else:
        probe, steps = system.probe, max(system.probe.u.size // inputs, 1)
        _shaped((sum(prod(shape) for _, shape in system.shapes),), "parameters", system.values)
        _shaped((n,), "saved start", probe.start)
        _shaped((steps, inputs), "saved inputs", probe.u)
        _shaped((steps, outputs), "saved outputs", probe.y)
    _shaped((n,), "states", prior.mean)
    _shaped((*prior.typical.shape[:1], n), "typical states", prior.typical)
    _shaped((n, n), "covariance", prior.covariance, noise.process)
    _shaped((outputs,), "noise", noise.error, noise.measurement, noise.drift, noise.pole)
    _shaped((outputs,), "members' weights", member.weight)
    _require(len(member.delays) == inputs, "its delays do not match its inputs")
    shares = np.r_[member.weight, noise.pole]
    _require(bool(((shares >= 0) & (shares <= 1 + 1e-9)).all()), "a share lies outside 0 to 1")
    variances = prior.covariance.diagonal()
    _positive("a variance", np.r_[noise.error, noise.measurement, variances])
    _require(
        bool((np.r_[noise.process.diagonal(), noise.drift] >= 0).all()),
        "its process noise is negative",
    )
    correlation = prior.covariance / np.sqrt(variances) / np.sqrt(variances)[:, None]
    _positive("a state's variance", np.linalg.eigvalsh(correlation))


def _shaped(shape: tuple[int, ...], what: str, *arrays: Array) -> None:
    for array in arrays:
        _require(array.shape == shape, f"the shape of its {what} is {array.shape}, not {shape}")
        _require(bool(np.isfinite(array).all()), f"a number is missing from its {what}")


def _positive(what: str, values: Array) -> None:
    _require(bool(np.all(values > 0)), f"{what} is not positive")


def _require(holds: bool, otherwise: str) -> None:
    if not holds:
        raise ValueError(otherwise)
