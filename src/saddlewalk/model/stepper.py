"""A model in a loop: one sample at a time, with the extended Kalman filter."""

from collections import deque
from typing import TYPE_CHECKING, Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.matching import one_sample
from saddlewalk.dynamics.kalman import track
from saddlewalk.dynamics.network.kernel.step import pack

if TYPE_CHECKING:
    from saddlewalk.model.model import Model


class Stepper:
    """At each sample call `update(y)` if there is a measurement, then `step(u)`.

    A dict, a Series or a row of a table is matched to the channels by name.
    Each member of a pool has a filter of its own, and their outputs are averaged.
    """

    def __init__(self, model: "Model", u: Any, bias: bool) -> None:
        self._model, self._warned = model, False
        self._held = np.zeros(len(model.inputs)) if u is None else self._scaled_input(u)
        self._lines = [deque([v] * d, d) for v, d in zip(self._held, model.delays, strict=True)]
        self._filters = [
            (pack(member.network), member.belief(member.at_rest(self._held), bias))
            for member in model.members
        ]
        self._unmeasured = np.full(len(model.outputs), np.nan)

    @property
    def state(self) -> Array:
        """The members' states end to end, then each delayed input's past values, oldest first."""
        scaling = self._model.u_scaling
        states = [belief.mean[: net.states] for net, belief in self._filters]
        pasts = zip(scaling.offset, scaling.scale, self._lines, strict=True)
        return np.concatenate(states + [at + by * np.array(line) for at, by, line in pasts])

    @property
    def bias(self) -> Array:
        """The estimated offset of each output, in its unit. `step` has already added it."""
        biases = [belief.mean[net.states :] for net, belief in self._filters]
        return self._model.y_scaling.scale * np.mean(biases, axis=0)

    def update(self, y: Any, u: Any = None) -> None:
        """Correct the state with this sample's outputs; NaN is a missing one.

        A model with feedthrough reads this sample's `u`. The last one stands in if it is left out.
        """
        measured = one_sample(y, self._model.outputs, "y", missing=True)
        now = self._held if u is None else self._scaled_input(u)
        self._track(now, self._model.y_scaling.to_scaled(measured), move=False)

    def step(self, u: Any) -> Array:
        """Apply this sample's inputs. Gives this sample's outputs, and moves to the next sample."""
        self._held = self._scaled_input(u)
        y_hat = self._track(self._held, self._unmeasured, move=True)
        for line, value in zip(self._lines, self._held, strict=True):
            line.append(value)
        return self._model.y_scaling.to_physical(y_hat)

    def _track(self, u: Array, y: Array, move: bool) -> Array:
        late = np.array([[line[0] if line else v for line, v in zip(self._lines, u, strict=True)]])
        y_hat = np.zeros((len(self._filters), 1, len(y)))
        for (net, belief), out in zip(self._filters, y_hat, strict=True):
            track(net, belief, late, y[None], 0, out, move)
        return y_hat.sum(axis=0)[0] / len(y_hat)

    def _scaled_input(self, u: Any) -> Array:
        scaling, sample = self._model.u_scaling, one_sample(u, self._model.inputs, "u")
        if not self._warned and ((sample < scaling.low) | (sample > scaling.high)).any():
            self._warned = self._model._warn_outside(sample[None])  # once, not at every step
        return scaling.to_scaled(sample)
