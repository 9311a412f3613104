"""All that a model is made of, and its runs on one record, in physical units."""

from collections.abc import Iterator
from dataclasses import dataclass
from statistics import NormalDist

import numpy as np

from saddlewalk.arrays import Array, Indices, Mask
from saddlewalk.data.columns import quoted
from saddlewalk.data.records import Channel, Record
from saddlewalk.errors import ExtrapolationWarning, warned, whole_number
from saddlewalk.model.delays import delayed
from saddlewalk.model.member import Member
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.training import Training

RANGE_MARGIN = 0.1  # how far past its training range, as a share of it, an input goes unremarked
WARMUP = 50  # samples that set the start state of a scored record, unless it is short


@dataclass(frozen=True, repr=False, eq=False)
class Ensemble:
    """The weighted average of one or more systems, the best of them first."""

    members: tuple[Member, ...]
    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    dt: float | None
    u_scaling: Scaling
    y_scaling: Scaling
    band_floor: Array  # (outputs,): the scaled variance of the error that the spread leaves out
    baseline: tuple[Member, ...]  # the linear model, if one was fitted
    training: Training

    @property
    def delays(self) -> tuple[int, ...]:
        """Each input's dead time in samples: the longest, if the outputs have their own."""
        return tuple(map(max, zip(*(member.delays for member in self.members), strict=True)))

    def warmup(self, record: Record, given: int | None = None) -> int:
        """How many of a record's first outputs set its start state."""
        if given is not None:
            return whole_number(given, "warmup")
        return min(WARMUP + max(self.delays), len(record) // 4)

    def run(self, record: Record) -> Array:
        """`simulate` for a record whose y holds just the rows that set the start state."""
        total = np.zeros((len(record), len(self.outputs)))
        for member, y_hat in zip(self.members, self._member_runs(record), strict=True):
            total += member.weight * y_hat
        return self.y_scaling.to_physical(total)

    def run_band(self, record: Record, level: float = 0.95) -> tuple[Array, Array]:
        """`band` for such a record."""
        y_hat, width = self._run_with_width(record, level)
        return y_hat - width, y_hat + width

    def evaluate(
        self, record: Record, warmup: int | None = None, horizon: int | None = None
    ) -> tuple[Array, Array, Array | None]:
        """What is scored: y, with NaN in the warm-up; the model's y; a free run's 95% half-band."""
        first, y = self.warmup(record, warmup), record.y.copy()
        if horizon is None:
            y[:first] = np.nan
            return y, *self._run_with_width(Record(record.u, record.y[:first]), 0.95)
        y_hat = self._predict(record, horizon, bias=False)
        y[: max(first, horizon)] = y_hat[:horizon] = np.nan  # These had no output to start from.
        return y, y_hat, None

    def _run_with_width(self, record: Record, level: float) -> tuple[Array, Array]:
        mean = square = np.zeros(())
        floor, held = self.band_floor, self.training.held_out
        if self.training.plant == "integrating" and held and held.horizon:
            # The floor was measured on short runs, and a drift goes on growing after them.
            growth = np.arange(len(record))[:, None] / held.horizon
            floor = floor * (1 + growth * drifting(self)) ** 2
        with np.errstate(over="ignore", invalid="ignore"):
            for member, y_hat in zip(self.members, self._member_runs(record), strict=True):
                mean, square = mean + member.weight * y_hat, square + member.weight * y_hat**2
            deviation = self.y_scaling.scale * np.sqrt(np.maximum(square - mean**2, 0) + floor)
        return self.y_scaling.to_physical(mean), NormalDist().inv_cdf(0.5 + level / 2) * deviation

    def _predict(self, record: Record, horizon: int, bias: bool) -> Array:
        horizon = min(whole_number(horizon, "horizon", least=1), len(record))
        u, y = self._scaled(record)
        total = np.zeros(y.shape)
        for member in self.members:
            x = member.start(u, y)[0] if member.system.start_is_known else member.at_rest(u[0])
            estimate = member.estimate(x, typical_input(self) if bias else None)
            total += member.weight * member.predict(estimate, delayed(u, member.delays), y, horizon)
        return self.y_scaling.to_physical(total)

    def _scaled(self, record: Record) -> tuple[Array, Array]:
        warn_outside(self, record.u)
        return self.u_scaling.to_scaled(record.u), self.y_scaling.to_scaled(record.y)

    def _member_runs(self, record: Record, states: bool = False) -> Iterator[Array]:
        """Each member's scaled outputs, or its states."""
        if self.training.plant == "unstable":
            why = "the plant is unstable, so a free run diverges; predict(u, y, horizon) does not"
            warned(why, ExtrapolationWarning)
        u, y = self._scaled(record)

        def run(member: Member, u: Array, y: Array) -> Array:
            return (
                member.system.trajectory(member.start(u, y)[0], u)[0]
                if states
                else member.run(u, y)
            )

        for member in self.members:
            # The first outputs answer to inputs from before the record. If y goes on past them,
            # the run proper starts there.
            late, lag = delayed(u, member.delays), max(member.delays)
            lag *= not np.isnan(y[lag:]).all()
            proper = run(member, late[lag:], y[lag:])
            yield np.vstack([run(member, late[:lag], y[:lag]), proper]) if lag else proper


def typical_input(model: Ensemble) -> Array:
    """The training mean, scaled."""
    return model.u_scaling.to_scaled(model.u_scaling.mean)


def pair_delays(model: Ensemble) -> Indices:
    """(outputs, inputs): the dead times of each output's weightiest member."""
    weightiest = np.argmax([member.weight for member in model.members], axis=0)
    return np.array([model.members[i].delays for i in weightiest])


def drifting(model: Ensemble) -> Mask:
    """(outputs,): those that read an integrator."""
    each = [m.drifting(typical_input(model)) & (m.weight > 0) for m in model.members]
    return np.asarray(np.any(each, axis=0))


def outside_range(
    model: Ensemble, u: Array
) -> Iterator[tuple[Channel, float, float, float, float]]:
    """Each input that matters and leaves its training range, with its range here and there."""
    seen = zip(model.inputs, u.T, model.u_scaling.low, model.u_scaling.high, strict=True)
    for channel, values, low, high in seen:
        least, most = values.min(), values.max()
        outside = max(low - least, most - high) > RANGE_MARGIN * (high - low)
        if outside and (channel.name not in model.training.idle_inputs or low == high):
            yield channel, least, most, low, high


def warn_outside(model: Ensemble, u: Array) -> bool:
    """Warn of each input that leaves its training range, and say whether one does."""
    outside = list(outside_range(model, u))
    for channel, least, most, low, high in outside:
        span = f"is {least:.4g}" if least == most else f"runs from {least:.4g} to {most:.4g}"
        warned(
            f"{quoted(channel.name)} {span}, outside its training range of {low:.4g} to {high:.4g}",
            ExtrapolationWarning,
        )
    return bool(outside)
