"""Loading a user's model: numbers from the file, functions from the caller."""

from itertools import zip_longest
from math import prod

import numpy as np

from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.dynamics import Dynamics
from saddlewalk.errors import ModelFileError, SaddlewalkError
from saddlewalk.files import FilePath
from saddlewalk.model.custom import CustomModel, Fitted, require_dynamics
from saddlewalk.model.storage import OWN, read


def load_custom(path: FilePath, given: object) -> CustomModel:
    dynamics, fitted = require_dynamics(given), read(path, Fitted, OWN)
    if not _is_whole(fitted):
        raise ModelFileError(f"{path} is damaged: its arrays do not match each other")
    if difference := _difference(fitted, dynamics):
        raise ModelFileError(f"{path} was fitted with other dynamics: {difference}")
    return CustomModel(dynamics, fitted)


def _is_whole(fitted: Fitted) -> bool:
    prior, probe = fitted.prior, fitted.probe
    n, numbers = fitted.state_scale.size, sum(prod(shape) for _, shape in fitted.shapes)
    inputs, outputs, steps = len(fitted.inputs), len(fitted.outputs), probe.u.shape[:1]
    expected = [
        *((values, (numbers,)) for values in [fitted.values, *(r.values for r in fitted.rivals)]),
        *((vector, (n,)) for vector in [fitted.state_scale, prior.mean, probe.start]),
        (prior.covariance, (n, n)),
        (prior.typical, (*prior.typical.shape[:1], n)),
        (fitted.rmse, (outputs,)),
        (probe.u, (*steps, inputs)),
        (probe.y, (*steps, outputs)),
    ]
    return (
        all(array.shape == shape for array, shape in expected)
        and probe.y.size > 0
        and len(fitted.estimates) in ((numbers,) if fitted.rivals else (0, numbers))
        and (fitted.dt is None or fitted.dt > 0)
        and (np.r_[fitted.rmse, fitted.state_scale, np.linalg.eigvalsh(prior.covariance)] > 0).all()
    )


def _difference(fitted: Fitted, dynamics: Dynamics) -> str | None:
    shapes = [(leaf.name, leaf.shape) for leaf in dynamics.layout.leaves]
    for pair in zip_longest(fitted.shapes, shapes):
        if pair[0] != pair[1]:
            saved, found = (f"{leaf[0]!r} of shape {leaf[1]}" if leaf else "none" for leaf in pair)
            return f"where it has the parameter {saved}, these have {found}"
    if len(fitted.state_scale) != len(dynamics.start):
        return f"its state has {len(fitted.state_scale)} values, not {len(dynamics.start)}"
    try:
        dynamics.check(len(fitted.inputs), len(fitted.outputs))
    except SaddlewalkError as error:
        return str(error)
    probe = fitted.probe
    y = np.asarray(passes.run(dynamics, fitted.values, probe.start, probe.u)[1])
    if not (np.abs(y - probe.y) <= 1e-6 * np.abs(probe.y).max(axis=0)).all():
        return "step and output do not repeat the run that was saved with it"
    return None
