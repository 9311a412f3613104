"""A user's model once fitted: their `Dynamics`, and plain data about its parameters."""

from dataclasses import dataclass
from typing import Any, ClassVar, Literal

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.dataset import on_rows
from saddlewalk.data.records import Channel, Record
from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.dynamics import Dynamics
from saddlewalk.errors import SaddlewalkError
from saddlewalk.files import FilePath
from saddlewalk.model.simulator import Simulator
from saddlewalk.model.start import StatePrior, most_likely_start
from saddlewalk.words import counted

MOST_LISTED = 40  # the summary lists no parameters of a model with more


@dataclass(frozen=True)
class Estimate:
    """One number of the parameters. It has a standard `error` only if it is "estimated"."""

    name: str
    value: float
    error: float | None
    status: Literal["estimated", "inseparable", "at a bound", "fixed"]


@dataclass(frozen=True)
class Rival:
    """Other parameters that fit as well as the best, as far as the noise can tell."""

    values: Array  # (numbers,)
    rmse: Array  # (outputs,)


@dataclass(frozen=True)
class Probe:
    """A short run, by which the functions that were fitted are known again on loading."""

    LENGTH: ClassVar[int] = 32
    start: Array
    u: Array
    y: Array


@dataclass(frozen=True)
class Fitted:
    """All that the model's file holds."""

    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    dt: float | None
    shapes: tuple[tuple[str, tuple[int, ...]], ...]  # of the named parameters
    values: Array  # (numbers,): those parameters end to end
    state_scale: Array  # (states,)
    prior: StatePrior  # of the state over `state_scale`
    rmse: Array  # (outputs,): on the training records
    probe: Probe
    estimates: tuple[Estimate, ...]
    inseparable: tuple[tuple[str, ...], ...]
    rivals: tuple[Rival, ...]
    samples: int
    records: int
    minima: int
    moves: tuple[tuple[str, int], ...]
    ending: str
    notes: tuple[str, ...]


class CustomModel(Simulator):
    """What `fit` returns for `dynamics`."""

    def __init__(self, dynamics: Dynamics, fitted: Fitted) -> None:
        self.dynamics, self.fitted = dynamics, fitted
        self.inputs, self.outputs, self.dt = fitted.inputs, fitted.outputs, fitted.dt
        self.delays = (0,) * len(fitted.inputs)

    @property
    def parameters(self) -> Any:
        """The fitted parameters, as the same kind of tree as the first guess."""
        return self.dynamics.layout.tree(self.fitted.values.copy())

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Each number with its standard error; empty if the model is too large for that."""
        return {estimate.name: estimate for estimate in self.fitted.estimates}

    @property
    def inseparable(self) -> tuple[tuple[str, ...], ...]:
        """Groups of parameters that can change together with no effect that the data show."""
        return self.fitted.inseparable

    @property
    def rivals(self) -> list[Any]:
        """The parameters of other minima that fit equally well."""
        return [self.dynamics.layout.tree(rival.values.copy()) for rival in self.fitted.rivals]

    def states(self, u: Any, y_start: Any = None) -> Array:
        """The states along `simulate`, (time, states)."""
        record = self._record(u, y_start)
        return on_rows(record, self._play(self._start(record), record.u)[0])

    def run(self, record: Record) -> Array:
        return self._play(self._start(record), record.u)[1]

    def save(self, path: FilePath) -> None:
        """Write the parameters as JSON. The functions are not saved: `load` asks for them."""
        from saddlewalk.model.storage import OWN, save

        save(self.fitted, path, OWN)

    def summary(self) -> str:
        """The parameters, how well the data fix them, and what the search did."""
        fitted = self.fitted
        errors = (
            f"{channel.name} {error:.4g} {channel.unit}".strip()
            for channel, error in zip(fitted.outputs, fitted.rmse, strict=True)
        )
        moves = ", ".join(f"{name} x{count}" for name, count in fitted.moves)
        minima = counted(fitted.minima, "minimum", "minima")
        lines = [
            f"Your model, with {counted(len(fitted.values), 'parameter')} and "
            f"{counted(len(fitted.state_scale), 'state')}, fitted to "
            f"{counted(fitted.samples, 'sample')} in {counted(fitted.records, 'record')}.",
            f"RMSE on those samples, none held out: {', '.join(errors)}",
            *(_parameter_lines(fitted) if len(fitted.values) <= MOST_LISTED else ()),
            f"Search: {moves}; {minima}; {fitted.ending}.",
            *(f"Note: {note}." for note in fitted.notes),
        ]
        return "\n".join(lines)

    def _play(self, start: Array, u: Array) -> tuple[Array, Array]:
        states, y = passes.run(self.dynamics, self.fitted.values, start, u)
        return np.array(states), np.array(y)

    def _start(self, record: Record) -> Array:
        """The likeliest state at the first row, given the record's y."""
        if np.isnan(record.y).all() or not self.dynamics.start_variables:
            return self.dynamics.start
        fitted, u, y = self.fitted, record.u[: len(record.y)], np.nan_to_num(record.y)
        scale, gain = fitted.state_scale, ~np.isnan(record.y) / fitted.rmse

        def residuals(tries: Array) -> Array:
            return np.array([(gain * (self._play(scale * x, u)[1] - y)).ravel() for x in tries])

        def slopes(tries: Array) -> tuple[Array, Array]:
            raw = [passes.start_slopes(self.dynamics, fitted.values, scale * x, u) for x in tries]
            j = (gain[..., None] * np.array(raw) * scale).reshape(len(tries), -1, len(scale))
            j = np.nan_to_num(j, posinf=0.0, neginf=0.0)  # one lost try must not end the others
            return np.einsum("tk,tki->ti", np.nan_to_num(residuals(tries)), j), j.mT @ j

        def misfit(tries: Array) -> Array:
            return 0.5 * np.sum(residuals(tries) ** 2, axis=1)

        return scale * most_likely_start(fitted.prior, misfit, slopes)


def _parameter_lines(fitted: Fitted) -> list[str]:
    width = max((len(estimate.name) for estimate in fitted.estimates), default=0)
    lines = [
        f"  {e.name:{width}}  {e.value:<12.6g}"
        + (f"({e.status})" if e.error is None else f"+- {e.error:.2g}")
        for e in fitted.estimates
    ]
    lines += [
        f"The data cannot separate {', '.join(group)}."
        if len(group) > 1
        else f"The data do not determine {group[0]}."
        for group in fitted.inseparable
    ]
    for rival in fitted.rivals:
        pairs = zip(fitted.estimates, rival.values, strict=True)
        values = ", ".join(f"{e.name} = {value:.4g}" for e, value in pairs if e.status != "fixed")
        lines.append(f"A rival minimum fits equally well: {values}.")
    return lines


def require_dynamics(given: object) -> Dynamics:
    if not isinstance(given, Dynamics):
        raise SaddlewalkError(f"dynamics must be a saddlewalk.Dynamics, not {type(given).__name__}")
    return given
