"""A model as an object of CasADi or of python-control."""

from importlib import import_module
from types import ModuleType
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from saddlewalk.arrays import Array
from saddlewalk.data.records import Channel
from saddlewalk.dynamics.system import System, Vector
from saddlewalk.errors import SaddlewalkError
from saddlewalk.export.equations import model_step, require_model, state_count
from saddlewalk.files import FilePath, write_text
from saddlewalk.model.model import Model

if TYPE_CHECKING:
    import casadi
    import control


def to_casadi(model: Model, path: FilePath | None = None) -> "casadi.Function":
    """The differentiable function (x, u) -> (x_next, y) of one sample, with u and y physical.

    x is laid out as `Stepper.state`. With a `path`, it is also saved for `casadi.Function.load`.
    """
    require_model(model)
    ca = _extra("casadi")
    x, u = ca.SX.sym("x", state_count(model)), ca.SX.sym("u", len(model.inputs))
    results = model_step(model, x.elements(), u.elements(), _Symbols(ca).step)
    columns = [ca.vertcat(ca.SX(0, 1), *result) for result in results]
    step = ca.Function("step", [x, u], columns, ["x", "u"], ["x_next", "y"])
    if path is not None:
        # `Function.save` writes the same text, but does not notice a full disk.
        serializer = ca.StringSerializer()
        serializer.pack(step)
        write_text(path, serializer.encode())
    return step


def to_control(model: Model) -> "control.NonlinearIOSystem":
    """The model as a discrete-time system of python-control, whose state is `Stepper.state`."""
    require_model(model)

    def step(x: Array, u: Array) -> tuple[Vector, Vector]:
        return model_step(model, list(x), list(u), _numeric_step)

    return _extra("control").nlsys(
        lambda t, x, u, params: np.array(step(x, u)[0]),
        lambda t, x, u, params: np.array(step(x, u)[1]),
        states=state_count(model),
        **_signals(model),
    )


def to_state_space(
    model: Model, u: ArrayLike | None = None, x: ArrayLike | None = None, order: int | None = None
) -> "control.StateSpace":
    """`model.linearize(u, x, order)` for python-control. Its signals are deviations from there."""
    require_model(model)
    linear = model.linearize(u, x, order)
    return _extra("control").ss(linear.A, linear.B, linear.C, linear.D, **_signals(model))


def _numeric_step(system: System, x: Vector, u: Vector) -> tuple[Vector, Vector]:
    values = system.step(np.array([x], dtype=float), np.array([u], dtype=float))[0].tolist()
    return values[: len(x)], values[len(x) :]


class _Symbols:
    def __init__(self, ca: ModuleType) -> None:
        self._ca = ca

    def step(self, system: System, x: Vector, u: Vector) -> tuple[Vector, Vector]:
        return system.equations(x, u, self)

    def affine(self, weights: Array, vector: Vector) -> Vector:
        # CasADi drops a product with zero from the expression.
        return self._ca.mtimes(self._ca.SX(weights), self._ca.vertcat(*vector)).elements()

    def tanh(self, vector: Vector) -> Vector:
        return [self._ca.tanh(scalar) for scalar in vector]

    def clip(self, scalar: Any, limit: float) -> Any:
        return self._ca.fmin(self._ca.fmax(scalar, -limit), limit)


def _signals(model: Model) -> dict[str, Any]:
    """The names and the sample time. To python-control, True is a sample time that is unknown."""
    return {
        "inputs": _labels(model.inputs),
        "outputs": _labels(model.outputs),
        "dt": model.dt or True,
    }


def _labels(channels: tuple[Channel, ...]) -> list[str]:
    """python-control allows no dot in a name, and loses a signal whose name is taken."""
    labels: list[str] = []
    for channel in channels:
        label = channel.name.replace(".", "_")
        while label in labels:
            label += "_"
        labels.append(label)
    return labels


def _extra(name: str) -> ModuleType:
    try:
        return import_module(name)
    except ImportError:
        raise SaddlewalkError(
            f'this export needs the package {name}: pip install ".[{name}]"'
        ) from None
