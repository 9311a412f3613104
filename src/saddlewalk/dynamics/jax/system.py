"""A user's equations with their parameters set, as a `System`."""

from dataclasses import dataclass
from itertools import zip_longest
from typing import Any, NamedTuple

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.dynamics import Dynamics
from saddlewalk.dynamics.system import System
from saddlewalk.errors import SaddlewalkError


class Probe(NamedTuple):
    """A short run, by which the functions that were fitted are known again."""

    start: Array
    u: Array
    y: Array


@dataclass(frozen=True, eq=False)
class JaxSystem(System):
    dynamics: Dynamics
    values: Array  # (numbers,): the parameters end to end, in their own units
    probe: Probe

    @property
    def states(self) -> int:
        return len(self.dynamics.start)

    @property
    def kind(self) -> str:
        return "model of your own"

    @property
    def sizes(self) -> dict[str, int]:
        return {"parameter": len(self.values), "state": self.states}

    @property
    def initial_state(self) -> Array:
        return self.dynamics.start

    @property
    def start_is_known(self) -> bool:
        return not self.dynamics.start_variables

    def parameters(self, values: Array | None = None) -> Any:
        return self.dynamics.layout.tree((self.values if values is None else values).copy())

    def trajectory(self, x0: Array, u: Array) -> tuple[Array, Array]:
        return self._pair(passes.run, x0, u)

    def sensitivity(self, x0: Array, u: Array) -> tuple[Array, Array]:
        return self._pair(passes.start_sensitivity, x0, u)

    def step(self, x: Array, u: Array) -> Array:
        return np.array(passes.step(self.dynamics, self.values, x, u))

    def linearize(self, x: Array, u: Array) -> tuple[Array, Array]:
        return self._pair(passes.linearize, x, u)

    @property
    def shapes(self) -> list[tuple[str, tuple[int, ...]]]:
        return [(leaf.name, leaf.shape) for leaf in self.dynamics.layout.leaves]

    def difference(self, shapes: list[tuple[str, tuple[int, ...]]]) -> str | None:
        """Why these are not the dynamics that had parameters of these shapes and made the probe."""
        start, u, y = self.probe
        for pair in zip_longest(shapes, self.shapes):
            if pair[0] != pair[1]:
                saved, found = (f"{p[0]!r} of shape {p[1]}" if p else "none" for p in pair)
                return f"where it has the parameter {saved}, these have {found}"
        if len(start) != self.states:
            return f"its state has {len(start)} values, not {self.states}"
        try:
            self.dynamics.check(u.shape[1], y.shape[1])
        except SaddlewalkError as error:
            return str(error)
        if not (np.abs(self.trajectory(start, u)[1] - y) <= 1e-6 * np.abs(y).max(axis=0)).all():
            return "step and output do not repeat the run that was saved with it"
        return None

    def _pair(self, function: Any, x: Array, u: Array) -> tuple[Array, Array]:
        first, second = function(self.dynamics, self.values, x, u)
        return np.array(first), np.array(second)
