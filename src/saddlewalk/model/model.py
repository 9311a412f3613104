"""The fitted model. It is plain data, and it takes and gives physical values."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from statistics import NormalDist
from typing import Any

import numpy as np
from numpy.typing import ArrayLike

from saddlewalk.arrays import Array
from saddlewalk.data.columns import quoted
from saddlewalk.data.dataset import on_rows
from saddlewalk.data.matching import finite_vector, one_sample
from saddlewalk.data.records import Channel, Dataset, Record
from saddlewalk.dynamics.kalman import track
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.kernel.step import pack
from saddlewalk.dynamics.network.network import Network, average
from saddlewalk.dynamics.stability import jacobians
from saddlewalk.errors import ExtrapolationWarning, SaddlewalkError, warned, whole_number
from saddlewalk.files import FilePath
from saddlewalk.model.linear import Linearization, behind_delays, reduced
from saddlewalk.model.member import Member
from saddlewalk.model.notebook import as_html
from saddlewalk.model.scaling import Scaling, delayed
from saddlewalk.model.scores import Score
from saddlewalk.model.simulator import Simulator
from saddlewalk.model.stepper import Stepper
from saddlewalk.model.summary import describe
from saddlewalk.model.training import Training

RANGE_MARGIN = 0.1  # how far past its training range, as a share of it, an input goes unremarked


@dataclass(frozen=True, repr=False, eq=False)
class Model(Simulator):
    """The average of one or more small state-space networks, the best of them first."""

    members: tuple[Member, ...]
    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    dt: float | None
    delays: tuple[int, ...]  # per input, in samples
    u_scaling: Scaling
    y_scaling: Scaling
    band_floor: Array  # (outputs,): the scaled variance of the error that the spread leaves out
    baseline: Member  # the linear model
    training: Training

    @property
    def best(self) -> "Model":
        """The best single network, for a small processor."""
        return self._only(self.members[0], "single")

    @property
    def linear(self) -> "Model":
        """The best linear model of the same data."""
        return self._only(self.baseline, "linear")

    @property
    def network(self) -> Network:
        """The whole pool as one block-diagonal network, from scaled, delayed u to scaled y."""
        return average([member.network for member in self.members])

    def band(self, u: Any, y_start: Any = None, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper edge of a band about the free run that should hold `level` of y."""
        if not 0 < level < 1:
            raise SaddlewalkError(f"level must lie between 0 and 1, not {level}")
        record = self._record(u, y_start)
        low, high = self.run_band(record, level)
        return on_rows(record, low), on_rows(record, high)

    def predict(self, u: Any, y: Any, horizon: int = 1, bias: bool = False) -> Array:
        """Each output predicted from all of u and from y up to `horizon` samples before it."""
        record = self._record(u, y, whole=True)
        return on_rows(record, self._filter(record, horizon, bias))

    def stepper(self, u: Any = None, bias: bool = False) -> Stepper:
        """The model for use in a loop, at rest under `u` (default: the training mean).

        With `bias` the filter also tracks an offset on each output, as offset-free control needs.
        """
        return Stepper(self, u, bias)

    def linearize(
        self, u: Any = None, x: ArrayLike | None = None, order: int | None = None
    ) -> Linearization:
        """The linear system about the input u (default: the training mean) and its equilibrium.

        `x`, such as a stepper's `state`, takes the equilibrium's place. A pool is reduced to
        `order` states, by default to as few as keep its response. Delays add states to those.
        """
        network = self.network
        s, scale_u, scale_y = network.shape, self.u_scaling.scale, self.y_scaling.scale[:, None]
        held = self.u_scaling.offset if u is None else one_sample(u, self.inputs, "u")
        self._warn_outside(held[None])
        scaled = self.u_scaling.to_scaled(held)
        if x is None:
            state = np.concatenate([member.equilibrium(scaled) for member in self.members])
        else:
            state = finite_vector(x, s.states + sum(self.delays), "x")[s.x]
        tape, y = loss.trajectory(network, state, scaled[None])
        slopes = jacobians(network, tape)[0]
        a, b, c = slopes[s.x, s.x], slopes[s.x, s.u], slopes[s.y, s.x]
        if order is not None or len(self.members) > 1:
            most = 2 * max(member.network.shape.states for member in self.members)
            a, b, c = reduced((a, b, c), order and whole_number(order, "order"), most)
        d = scale_y * slopes[s.y, s.u] / scale_u
        matrices = behind_delays(a, b / scale_u, scale_y * c, d, self.delays)
        return Linearization(*matrices, held, self.y_scaling.to_physical(y[0]), self.dt)

    def summary(self) -> str:
        """What the model is, how well it did on held-out data, and what to know about it."""
        return describe(self)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON. An existing file is replaced only once the new one is whole."""
        from saddlewalk.model.storage import save

        save(self, path)

    def _repr_html_(self) -> str:
        return as_html(self)

    def run(self, record: Record) -> Array:
        """`simulate` for a record whose y holds just the rows that set the start state."""
        total = np.zeros((len(record), len(self.outputs)))
        for y_hat in self._member_runs(record):
            total += y_hat
        return self.y_scaling.to_physical(total / len(self.members))

    def run_band(self, record: Record, level: float = 0.95) -> tuple[Array, Array]:
        """`band` for such a record."""
        mean = square = np.zeros(())
        for y_hat in self._member_runs(record):
            mean, square = mean + y_hat / len(self.members), square + y_hat**2 / len(self.members)
        floor, held = self.band_floor, self.training.held_out
        if self.training.plant == "integrating" and held and held.horizon:
            # The floor was measured on short runs, and a drift goes on growing after them.
            growth = np.arange(len(record))[:, None] / held.horizon
            floor = floor * (1 + growth * self.members[0].network.drifting) ** 2
        variance = np.maximum(square - mean**2, 0) + floor
        width = NormalDist().inv_cdf(0.5 + level / 2) * np.sqrt(variance)
        return self.y_scaling.to_physical(mean - width), self.y_scaling.to_physical(mean + width)

    def score_dataset(
        self, dataset: Dataset, warmup: int | None = None, horizon: int | None = None
    ) -> list[Score]:
        """`score` for what `dataset` gave."""
        if horizon is None and self.training.plant == "unstable" and self.training.held_out:
            horizon = self.training.horizon
        return super().score_dataset(dataset, warmup, horizon)

    def _warn_outside(self, u: Array) -> bool:
        """Warn of each input that leaves its training range, and say whether one does."""
        outside = list(outside_range(self, u))
        for channel, least, most, low, high in outside:
            span = f"is {least:.4g}" if least == most else f"runs from {least:.4g} to {most:.4g}"
            _warn(
                f"{quoted(channel.name)} {span}, outside "
                f"its training range of {low:.4g} to {high:.4g}"
            )
        return bool(outside)

    def _scaled(self, record: Record) -> tuple[Array, Array]:
        self._warn_outside(record.u)
        u = delayed(self.u_scaling.to_scaled(record.u), self.delays)
        return u, self.y_scaling.to_scaled(record.y)

    def _member_runs(self, record: Record) -> Iterator[Array]:
        if self.training.plant == "unstable":
            _warn("the plant is unstable, so a free run diverges; predict(u, y, horizon) does not")
        u, y = self._scaled(record)
        # The first outputs answer to inputs from before the record. If y goes on past them,
        # the run proper starts there.
        lag = max(self.delays) if not np.isnan(y[max(self.delays) :]).all() else 0
        for member in self.members:
            y_hat = member.simulate(member.start(u[lag:], y[lag:]), u[lag:])
            if lag:
                y_hat = np.vstack([member.simulate(member.start(u, y[:lag]), u[:lag]), y_hat])
            yield y_hat

    def _filter(self, record: Record, horizon: int, bias: bool) -> Array:
        horizon = min(whole_number(horizon, "horizon", least=1), len(record))
        u, y = self._scaled(record)
        total, y_hat = np.zeros(y.shape), np.empty(y.shape)
        for member in self.members:
            belief = member.belief(member.at_rest(u[0]), bias)
            track(pack(member.network), belief, u, y, horizon, y_hat, True)
            total += y_hat
        return self.y_scaling.to_physical(total / len(self.members))

    def _only(self, member: Member, kind: str) -> "Model":
        """A model of one network, with that network's own held-out error."""
        held = self.training.held_out
        floor = member.noise.error
        if held is not None:
            held = replace(held, model=getattr(held, kind), single=getattr(held, kind))
            floor = np.maximum(floor, (np.array(held.model) / self.y_scaling.scale) ** 2)
        training = replace(self.training, held_out=held)
        return replace(self, members=(member,), band_floor=floor, training=training)


def outside_range(model: Model, u: Array) -> Iterator[tuple[Channel, float, float, float, float]]:
    """Each input that matters and leaves its training range, with its range here and there."""
    seen = zip(model.inputs, u.T, model.u_scaling.low, model.u_scaling.high, strict=True)
    for channel, values, low, high in seen:
        least, most = values.min(), values.max()
        outside = max(low - least, most - high) > RANGE_MARGIN * (high - low)
        if outside and (channel.name not in model.training.idle_inputs or low == high):
            yield channel, least, most, low, high


def _warn(message: str) -> None:
    warned(message, ExtrapolationWarning)
