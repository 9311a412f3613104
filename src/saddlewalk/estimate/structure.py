"""A model structure: the choices that fix a family of networks."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.network.parameterization import Parameterization, state_space
from saddlewalk.dynamics.network.shape import Shape

CAUTION = 30.0
EXTRA = 0.3  # what feedthrough, a delay or less caution adds to a structure's complexity


@dataclass(frozen=True)
class ModelStructure:
    """`states` leaves out the integrators: one more state for each output in `integrating`."""

    states: int
    hidden: int
    outputs: int
    feedthrough: bool
    delays: tuple[int, ...]  # per input
    idle: tuple[int, ...] = ()  # inputs that the network does not read
    integrating: tuple[int, ...] = ()
    caution: int = 0  # the decay that the evidence asks for is scaled by CAUTION to this power

    @property
    def shape(self) -> Shape:
        states = self.states + len(self.integrating)
        return Shape(states, len(self.delays), self.outputs, self.hidden)

    @property
    def linear(self) -> "ModelStructure":
        return replace(self, hidden=0, caution=int(bool(self.integrating)))

    @property
    def weights(self) -> int:
        return self.family(1.0).size

    @property
    def complexity(self) -> float:
        return float(np.log(self.weights)) + EXTRA * (
            self.feedthrough + any(self.delays) + (self.caution < 0)
        )

    def family(self, step: float | Array) -> Parameterization:
        s = self.shape
        family = state_space(s, step, self.feedthrough)
        family.free[:, s.u.start + np.array(self.idle, dtype=int)] = False
        # An integrator is its output, and nothing else reads it: its pole stays at exactly 1.
        for state, output in enumerate(self.integrating, self.states):
            family.free[:, state] = family.free[s.y.start + output] = False
            family.base[s.y.start + output, state] = 1.0
        return family

    def decay_groups(self) -> Indices:
        """The group of each entry of the weight matrix. A group's weights share one decay."""
        s = self.shape
        groups = np.zeros(s.matrix, dtype=np.int64)  # the linear part, inputs aside
        groups[s.a, s.x], groups[s.a, s.one], groups[s.x, s.h], groups[s.y, s.h] = 1, 2, 3, 4
        groups[s.a, s.u] = 5 + np.arange(s.inputs)
        groups[: s.a.start, s.u] = 5 + s.inputs + np.arange(s.inputs)
        return groups

    @property
    def group_count(self) -> int:
        return 5 + 2 * len(self.delays)
