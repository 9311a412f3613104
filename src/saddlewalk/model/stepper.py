"""A model in a loop: one sample at a time, with the extended Kalman filter."""

from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.faults.wrapping import Unwrapper
from saddlewalk.data.matching import one_sample
from saddlewalk.model.delays import shifted, taps
from saddlewalk.model.ensemble import Ensemble, typical_input, warn_outside


class Stepper:
    """At each sample call `update(y)` if there is a measurement, then `step(u)`.

    A dict, a Series or a row of a table is matched to the channels by name.
    Each member of an ensemble has a filter of its own, and their outputs are averaged by weight.
    """

    def __init__(self, model: Ensemble, u: Any, bias: bool) -> None:
        self._model, self._warned = model, False
        self._held = model.u_scaling.mean if u is None else self._input(u)
        self._pasts, self._shifted = np.repeat(self._held, model.delays), shifted(model.delays)
        self._taps = np.array([taps(model.delays, member.delays) for member in model.members])
        self._weights = np.array([member.weight for member in model.members])
        rest, typical = (
            model.u_scaling.to_scaled(self._held),
            typical_input(model) if bias else None,
        )
        self._estimates = [m.estimate(m.at_rest(rest), typical) for m in model.members]
        self._systems = [member.system for member in model.members]
        self._filters = [s.filter(e) for s, e in zip(self._systems, self._estimates, strict=True)]
        self._unmeasured = np.full(len(model.outputs), np.nan)
        self._unwrap = Unwrapper(model.outputs)

    @property
    def state(self) -> Array:
        """The members' states end to end, then each delayed input's past values, oldest first."""
        pairs = zip(self._systems, self._estimates, strict=True)
        return np.concatenate([*(e.mean[: system.states] for system, e in pairs), self._pasts])

    @property
    def bias(self) -> Array:
        """The estimated drift of each output, in its unit. `step` has already added it."""
        return self._model.y_scaling.scale * np.sum(self._weights * self._drifts(), axis=0)

    def update(self, y: Any, u: Any = None) -> None:
        """Correct the state with this sample's outputs; NaN is a missing one.

        A model with feedthrough reads this sample's `u`. The last one stands in if it is left out.
        """
        measured = self._unwrap(one_sample(y, self._model.outputs, "y", missing=True))
        now = self._held if u is None else self._input(u)
        self._filter(np.append(self._pasts, now), self._model.y_scaling.to_scaled(measured), False)

    def step(self, u: Any) -> Array:
        """Apply this sample's inputs. Gives this sample's outputs, and moves to the next sample."""
        self._held = self._input(u)
        line = np.append(self._pasts, self._held)
        self._pasts = line[self._shifted]
        y_hat = self._filter(line, self._unmeasured, True)
        return self._model.y_scaling.to_physical(np.sum(self._weights * y_hat, axis=0))

    def _filter(self, line: Array, y: Array, advance: bool) -> Array:
        """Each member's outputs, with the drift that it had before."""
        late, drifts = self._model.u_scaling.to_scaled(line[self._taps])[:, None], self._drifts()
        runs = [run(u, y[None], advance)[1] for run, u in zip(self._filters, late, strict=True)]
        return np.concatenate(runs) + drifts

    def _drifts(self) -> Array:
        drifts = np.zeros(self._weights.shape)
        for drift, system, estimate in zip(drifts, self._systems, self._estimates, strict=True):
            drift[: len(estimate.mean) - system.states] = estimate.mean[system.states :]
        return drifts

    def _input(self, u: Any) -> Array:
        scaling, sample = self._model.u_scaling, one_sample(u, self._model.inputs, "u")
        if not self._warned and ((sample < scaling.low) | (sample > scaling.high)).any():
            self._warned = warn_outside(self._model, sample[None])  # once, not at every step
        return sample.copy()
