"""A model structure: the choices that fix a family of networks and its noise model."""

from dataclasses import dataclass, replace
from functools import cached_property
from typing import Literal

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.parameterization import Parameterization, state_space
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.model.training import Plant

# "white" is the output-error model. The next two add a drift to it: one that leaves a share of the
# error white, and any. With "innovation" the noise enters the state: x_next = f + K (y - g).
NoiseModel = Literal["white", "mild drift", "drift", "innovation"]
LEAST_WHITE: dict[NoiseModel, float] = {"white": 1, "mild drift": 0.05, "drift": 0, "innovation": 1}


@dataclass(frozen=True)
class ModelStructure:
    """`states` leaves out the integrators: an integrating plant has one more for each output.

    With an innovation gain, the network that is trained is the predictor. It reads y as further
    inputs of its states, and K is their weights.
    """

    states: int
    hidden: int
    outputs: tuple[int, ...]  # which of the log's
    feedthrough: bool
    delays: tuple[int, ...]  # per input
    idle: tuple[int, ...] = ()  # inputs that the network does not read
    noise: NoiseModel = "white"
    plant: Plant = "stable"
    # Each output's lower and upper limit, scaled, if a reading there only says "at least so much".
    clips: tuple[tuple[float, float], ...] = ()

    @property
    def predicts(self) -> bool:
        return self.noise == "innovation"

    @property
    def integrators(self) -> int:
        return len(self.outputs) * (self.plant == "integrating")

    @property
    def shape(self) -> Shape:
        inputs = len(self.delays) + len(self.outputs) * self.predicts
        return Shape(self.states + self.integrators, inputs, len(self.outputs), self.hidden)

    @property
    def gain_columns(self) -> slice:
        """Those of the weight matrix that take y."""
        return slice(self.shape.u.start + len(self.delays), self.shape.one)

    @property
    def linear(self) -> "ModelStructure":
        return replace(self, hidden=0)

    @cached_property
    def weights(self) -> int:
        return self.family(1.0).size

    def family(self, step: float | Array) -> Parameterization:
        s = self.shape
        family = state_space(s, step, self.feedthrough)
        family.free[:, s.u.start + np.array(self.idle, dtype=int)] = False
        family.free[s.y.start :, self.gain_columns] = False
        # An integrator is its output, and nothing else reads it: its pole stays at exactly 1.
        for output, state in enumerate(range(self.states, s.states)):
            family.free[:, state] = family.free[s.y.start + output] = False
            family.base[[state, s.y.start + output], state] = 1.0
        return family

    def censored(self, errors: Array, y: Array, value: float = np.nan) -> Array:
        """Errors y_hat - y, with `value` where the sensor is at a limit that y_hat lies beyond."""
        if not self.clips:
            return errors
        low, high = np.transpose(self.clips)
        return np.where(((y <= low) & (errors < 0)) | ((y >= high) & (errors > 0)), value, errors)

    def simulator(self, network: Network) -> Network:
        """The plant of a predictor, whose y is its own output."""
        if not self.predicts:
            return network
        s, weights = network.shape, network.weights.copy()
        weights[s.x] += weights[s.x, self.gain_columns] @ weights[s.y]
        return Network(
            s._replace(inputs=len(self.delays)), np.delete(weights, self.gain_columns, 1)
        )

    def prior_groups(self) -> Indices:
        """The group of each entry of the weight matrix. A group's weights share one prior."""
        s = self.shape
        groups = np.zeros(s.matrix, dtype=np.int64)  # the linear part, inputs aside
        groups[s.a, s.x], groups[s.a, s.one], groups[s.x, s.h], groups[s.y, s.h] = 1, 2, 3, 4
        groups[s.a, s.u] = 5 + np.arange(s.inputs)
        groups[: s.a.start, s.u] = 5 + s.inputs + np.arange(s.inputs)
        return groups

    @property
    def group_count(self) -> int:
        return 5 + 2 * self.shape.inputs
