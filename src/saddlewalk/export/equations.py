"""The equations of a whole model, once for every format.

A vector is a list of scalars: numbers or CasADi symbols. A format says how one system steps.
"""

from collections.abc import Callable

from saddlewalk.dynamics.system import System, Vector
from saddlewalk.errors import SaddlewalkError
from saddlewalk.model.delays import shifted, taps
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
    offsets, scales = model.u_scaling.offset.tolist(), model.u_scaling.scale.tolist()
    x_next: Vector = []
    y: Vector = model.y_scaling.offset.tolist()
    for member in model.members:
        inputs = zip(taps(model.delays, member.delays), offsets, scales, strict=True)
        late = [(line[tap] - offset) / scale for tap, offset, scale in inputs]
        x, own = step(member.system, state[len(x_next) : len(x_next) + member.system.states], late)
        x_next += x
        gains = (model.y_scaling.scale * member.weight).tolist()
        y = [so_far + gain * value for so_far, gain, value in zip(y, gains, own, strict=True)]
    return x_next + [line[i] for i in shifted(model.delays)], y
