"""The one `Model`: what a user does with a fit. It takes and gives physical values."""

from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING, Any

import numpy as np
from numpy.typing import ArrayLike

from saddlewalk.arrays import Array
from saddlewalk.data.dataset import as_dataset
from saddlewalk.data.matching import finite_vector, one_sample
from saddlewalk.data.records import Dataset, Record
from saddlewalk.data.runs import each_run
from saddlewalk.dynamics.network.network import Network, average
from saddlewalk.errors import SaddlewalkError, whole_number
from saddlewalk.files import FilePath
from saddlewalk.model import summary
from saddlewalk.model.ensemble import Ensemble, typical_input, warn_outside
from saddlewalk.model.file import storage
from saddlewalk.model.linear import Linearization, linearization
from saddlewalk.model.member import Member, weightiest
from saddlewalk.model.scores import Score, require_scores, score_record
from saddlewalk.model.stepper import Stepper
from saddlewalk.model.training import Estimate

if TYPE_CHECKING:
    from saddlewalk.dynamics.jax.dynamics import Dynamics


class Model(Ensemble):
    """What `fit` and `load` give, for the built-in network and for your own equations alike."""

    def simulate(self, u: Any, y_start: Any = None) -> Array:
        """A free run, (time, outputs), with a row for each row of u.

        The start state is estimated from `y_start`, the earliest outputs. Without it
        the model starts at rest under the first input, or your own `Dynamics` from its `state`.
        """
        return self._each_run(self.run, u, y_start)

    def states(self, u: Any, y_start: Any = None) -> Array:
        """The states along `simulate`, (time, states), with those of the members side by side."""
        return self._each_run(lambda r: np.hstack([*self._member_runs(r, states=True)]), u, y_start)

    def band(self, u: Any, y_start: Any = None, level: float = 0.95) -> tuple[Array, Array]:
        """The lower and upper edge of a band about the free run that should hold `level` of y."""
        if not 0 < level < 1:
            raise SaddlewalkError(f"level must lie between 0 and 1, not {level}")
        edges = self._each_run(lambda r: np.hstack(self.run_band(r, level)), u, y_start)
        low, high = np.hsplit(edges, 2)
        return low, high

    def predict(self, u: Any, y: Any, horizon: int = 1, bias: bool = False) -> Array:
        """Each output predicted from all of u and from y up to `horizon` samples before it."""
        return self._each_run(lambda r: self._predict(r, horizon, bias), u, y, whole=True)

    def score(
        self,
        u: Any,
        y: Any,
        warmup: int | None = None,
        horizon: int | None = None,
        resample: bool = False,
    ) -> list[Score]:
        """RMSE and fit per record and output: of a free run, or of predictions `horizon` ahead.

        The first `warmup` samples of each record set the start state, and are not scored. A free
        run of an unstable plant diverges, so there the default is a short horizon.
        """
        return self.score_dataset(self.dataset(u, y, resample), warmup, horizon)

    def dataset(self, u: Any, y: Any = None, resample: bool = False) -> Dataset:
        """Data checked against the model's channels and sample time, and cut at its gaps."""
        return as_dataset(
            u, y, self.dt, inputs=self.inputs, outputs=self.outputs, resample=resample
        )

    def score_dataset(
        self, dataset: Dataset, warmup: int | None = None, horizon: int | None = None
    ) -> list[Score]:
        """`score` for what `dataset` gave."""
        if horizon is None and self.training.plant == "unstable" and self.training.held_out:
            horizon = self.training.horizon
        scores: list[Score] = []
        for record in dataset.records:
            y, y_hat, _ = self.evaluate(record, warmup, horizon)
            scores += score_record(record.name, self.outputs, y, y_hat, horizon)
        return require_scores(scores)

    def stepper(self, u: Any = None, bias: bool = False) -> Stepper:
        """The model for use in a loop, at rest under `u` (default: the training mean).

        With `bias` the filter also tracks an offset on each output, as offset-free control needs.
        """
        return Stepper(self, u, bias)

    def linearize(
        self, u: Any = None, x: ArrayLike | None = None, order: int | None = None
    ) -> Linearization:
        """The linear system about the input u (default: the training mean) and its equilibrium.

        `x`, such as a stepper's `state`, takes the equilibrium's place. An ensemble is reduced to
        `order` states, by default to as few as keep its response. Delays add states to those.
        """
        held = self.u_scaling.mean if u is None else one_sample(u, self.inputs, "u")
        warn_outside(self, held[None])
        size = sum(member.system.states for member in self.members) + sum(self.delays)
        state = None if x is None else finite_vector(x, size, "x")
        return linearization(self, held, state, order and whole_number(order, "order"))

    @property
    def best(self) -> "Model":
        """The weightiest member alone, for a small processor; or each output's, if they differ."""
        held = self.training.held_out
        return self._only(weightiest(self.members), held.single if held else None)

    @property
    def linear(self) -> "Model":
        """The best linear model of the same data; of your own model, its tangent at the mean."""
        held = self.training.held_out
        members = self.baseline or (self.members[0].linearized(typical_input(self)),)
        model = self._only(members, held.linear if held else None)
        training = replace(model.training, rmse=(), estimates=(), inseparable=(), rivals=())
        return replace(model, training=training)

    @property
    def network(self) -> Network:
        """All members as one block-diagonal network, from scaled, delayed u to scaled y."""
        if any(member.delays != self.delays for member in self.members):
            raise SaddlewalkError("the outputs have delays of their own, so use `members`")
        return average(
            [m.network for m in self.members], np.array([m.weight for m in self.members])
        )

    @property
    def parameters(self) -> Any:
        """Yours, as the same kind of tree as the first guess; or the best network's weights."""
        return self.members[0].system.parameters()

    @property
    def estimates(self) -> dict[str, Estimate]:
        """Each of your parameters with its standard error; empty for a network or a large model."""
        return {estimate.name: estimate for estimate in self.training.estimates}

    @property
    def inseparable(self) -> tuple[tuple[str, ...], ...]:
        """Groups of parameters that can change together with no effect that the data show."""
        return self.training.inseparable

    @property
    def rivals(self) -> list[Any]:
        """The parameters of other minima that fit equally well."""
        return [self.members[0].system.parameters(rival.values) for rival in self.training.rivals]

    def summary(self) -> str:
        """What the model is, how well it did, and what to know about it."""
        return summary.describe(self)

    def save(self, path: FilePath) -> None:
        """Write the model as JSON. An existing file is replaced only once the new one is whole.

        Your own functions are not saved: `load` asks for them.
        """
        storage.save(self, path)

    def __repr__(self) -> str:
        return self.summary()

    def _repr_html_(self) -> str:
        return summary.as_html(self)

    def _each_run(
        self, run: Callable[[Record], Array], u: Any, y: Any, whole: bool = False
    ) -> Array:
        return each_run(run, u, y, self.dt, self.inputs, self.outputs, whole)

    def _only(self, members: tuple[Member, ...], errors: tuple[float, ...] | None) -> "Model":
        """A model of these members, with their own held-out errors."""
        held, floor = (
            self.training.held_out,
            np.sum([m.weight * m.noise.error for m in members], axis=0),
        )
        if held and errors:
            held = replace(held, model=errors, single=errors)
            floor = np.maximum(floor, (np.array(errors) / self.y_scaling.scale) ** 2)
        training = replace(self.training, held_out=held)
        return replace(self, members=members, band_floor=floor, training=training)


def load(path: FilePath, dynamics: "Dynamics | None" = None) -> Model:
    """Read a saved model; one of your own needs its `dynamics`. Nothing in the file is run."""
    return Model(**vars(storage.load(path, dynamics)))
