"""The model's equations, once for every format.

A vector is a list of scalars: numbers, CasADi symbols, or pieces of C. A format supplies the three
operations that the network needs.
"""

from typing import Any, Protocol

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.network import UNLIMITED, Network
from saddlewalk.errors import SaddlewalkError
from saddlewalk.model.model import Model

Vector = list[Any]


class Algebra(Protocol):
    def affine(self, weights: Array, vector: Vector) -> Vector:
        """weights @ vector. The entry of the vector that takes the biases is the number 1."""

    def tanh(self, vector: Vector) -> Vector: ...

    def clip(self, scalar: Any, limit: float) -> Any:
        """The scalar, held within +-limit."""


def require_networks(model: object) -> None:
    """A user's own dynamics are code, whose equations are not known here."""
    if not isinstance(model, Model):
        raise SaddlewalkError(
            f"only a fitted network model can be exported, not a {type(model).__name__}"
        )


def network_step(network: Network, x: Vector, u: Vector, algebra: Algebra) -> tuple[Vector, Vector]:
    """x_next and y, in scaled units: f = [x; u; 1], h = tanh(M1 f), [x_next; y] = M2 [f; h]."""
    f = [*x, *u, 1]
    rows = algebra.affine(network.m2, f + algebra.tanh(algebra.affine(network.m1, f)))
    limits = zip(rows[network.shape.x], network.bounds.tolist(), strict=True)
    x_next = [algebra.clip(row, limit) if limit < UNLIMITED else row for row, limit in limits]
    return x_next, rows[network.shape.y]


def state_count(model: Model) -> int:
    """The length of `Stepper.state`."""
    return sum(member.network.shape.states for member in model.members) + sum(model.delays)


def model_step(model: Model, state: Vector, u: Vector, algebra: Algebra) -> tuple[Vector, Vector]:
    """The next state, laid out as `Stepper.state`, and this sample's y. u and y are physical."""
    first = len(state) - sum(model.delays)
    late, pasts = [], []
    for now, delay, offset, scale in zip(
        u,
        model.delays,
        model.u_scaling.offset.tolist(),
        model.u_scaling.scale.tolist(),
        strict=True,
    ):
        oldest, *rest = [*state[first : first + delay], now]
        late.append((oldest - offset) / scale)
        pasts += rest
        first += delay
    x_next: Vector = []
    total: Vector = [0] * len(model.outputs)
    for member in model.members:
        x = state[len(x_next) : len(x_next) + member.network.shape.states]
        x, y = network_step(member.network, x, late, algebra)
        x_next += x
        total = [so_far + value for so_far, value in zip(total, y, strict=True)]
    gains = (model.y_scaling.scale / len(model.members)).tolist()
    outputs = zip(model.y_scaling.offset.tolist(), gains, total, strict=True)
    return x_next + pasts, [offset + gain * value for offset, gain, value in outputs]
