"""What every fitted model does with the user's data: check them, run on them and score the run."""

from abc import ABC, abstractmethod
from typing import Any

from saddlewalk.arrays import Array
from saddlewalk.data.dataset import as_dataset, on_rows
from saddlewalk.data.records import Channel, Dataset, Record
from saddlewalk.data.runs import one_run
from saddlewalk.errors import SaddlewalkError, whole_number
from saddlewalk.model.scores import Score, require_scores, score_record

WARMUP = 50  # samples that set the start state of a scored record, unless it is short


class Simulator(ABC):
    """A model that takes and gives physical values."""

    inputs: tuple[Channel, ...]
    outputs: tuple[Channel, ...]
    dt: float | None
    delays: tuple[int, ...]

    @abstractmethod
    def run(self, record: Record) -> Array:
        """`simulate` for a record whose y holds just the rows that set the start state."""

    @abstractmethod
    def summary(self) -> str:
        """The model in plain words."""

    def simulate(self, u: Any, y_start: Any = None) -> Array:
        """A free run, (time, outputs), with a row for each row of u.

        The start state is estimated from `y_start`, the earliest outputs. Without it
        the model starts at rest under the first input, or your own `Dynamics` from its `state`.
        """
        record = self._record(u, y_start)
        return on_rows(record, self.run(record))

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

    def __repr__(self) -> str:
        return self.summary()

    def dataset(self, u: Any, y: Any = None, resample: bool = False) -> Dataset:
        """Data checked against the model's channels and sample time, and cut at its gaps."""
        return as_dataset(
            u, y, self.dt, inputs=self.inputs, outputs=self.outputs, resample=resample
        )

    def warmup(self, record: Record, given: int | None = None) -> int:
        """How many of a record's first outputs set its start state."""
        if given is not None:
            return whole_number(given, "warmup")
        return min(WARMUP + max(self.delays), len(record) // 4)

    def score_dataset(
        self, dataset: Dataset, warmup: int | None = None, horizon: int | None = None
    ) -> list[Score]:
        """`score` for what `dataset` gave."""
        scores: list[Score] = []
        for record in dataset.records:
            first = self.warmup(record, warmup)
            if horizon is None:
                y_hat = self.run(Record(record.u, record.y[:first]))
            else:
                y_hat = self._filter(record, horizon, bias=False)
                first = max(first, horizon)  # Earlier rows are predicted from no output at all.
            scores += score_record(
                record.name, self.outputs, record.y[first:], y_hat[first:], horizon
            )
        return require_scores(scores)

    def _record(self, u: Any, y: Any, whole: bool = False) -> Record:
        return one_run(u, y, self.dt, self.inputs, self.outputs, whole)

    def _filter(self, record: Record, horizon: int, bias: bool) -> Array:
        raise SaddlewalkError("this model has no filter, so no horizon: it scores free runs")
