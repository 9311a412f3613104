"""The equations of a whole model, once for every format.

A vector is a list of scalars: numbers or CasADi symbols. A format says how one system steps.
"""

from collections.abc import Callable

from saddlewalk.dynamics.system import System, Vector
from saddlewalk.errors import SaddlewalkError
from saddlewalk.model.delays import delay_line
from saddlewalk.model.model import Model

Step = Callable[[System, Vector, Vector], tuple[Vector, Vector]]  # x and u to x_next and y


def require_model(model: object) -> None:
    if not isinstance(model, Model):
        raise SaddlewalkError(f"only a fitted model can be exported, not a {type(model).__name__}")


def state_count(model: Model) -> int:
    """The length of `Stepper.state`."""
    return sum(member.system.states for member in model.members) + sum(model.delays)


def model_step(model: Model, state: Vector, u: Vector, step: Step) -> tuple[Vector, Vector]:
    """The next state, laid out as `Stepper.state`, and this sample's y. u and y are physical."""
    line = state[len(state) - sum(model.delays) :] + u
    late, pasts = ([line[i] for i in places] for places in delay_line(model.delays))
    inputs = zip(late, model.u_scaling.offset.tolist(), model.u_scaling.scale.tolist(), strict=True)
    late = [(value - offset) / scale for value, offset, scale in inputs]
    x_next: Vector = []
    total: Vector = [0] * len(model.outputs)
    for member in model.members:
        x, y = step(member.system, state[len(x_next) : len(x_next) + member.system.states], late)
        x_next += x
        total = [so_far + value for so_far, value in zip(total, y, strict=True)]
    gains = (model.y_scaling.scale / len(model.members)).tolist()
    outputs = zip(model.y_scaling.offset.tolist(), gains, total, strict=True)
    return x_next + pasts, [offset + gain * value for offset, gain, value in outputs]
