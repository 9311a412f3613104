"""A model run once on measured data. The verdict and every plot read from that one run."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.data.records import Dataset
from saddlewalk.errors import ExtrapolationWarning, SaddlewalkError, whole_number
from saddlewalk.model.model import Model
from saddlewalk.model.scores import Score, require_scores, score_record
from saddlewalk.report.residuals import Correlation, correlations

MOST_OUTPUTS = 10  # that are plotted unless others are asked for
LONGEST_HORIZON = 50  # by default: predictions cost as much as this many free runs


@dataclass(frozen=True)
class Outcome:
    """How one output was followed over all records. Errors are RMS, in its unit."""

    output: int
    score: Score
    linear: Score
    naive: float  # the error of the mean or, for predictions, of holding the last measurement
    coverage: float | None  # the share of the measurements inside the band

    @property
    def share(self) -> float:
        """The model's error as a share of the naive one; inf if it diverged, or that one is 0."""
        usable = self.naive > 0 and np.isfinite(self.score.rmse)
        return self.score.rmse / self.naive if usable else np.inf


@dataclass(frozen=True, eq=False, repr=False)
class Comparison:
    """Signals are (time, channels) in physical units, with the records end to end."""

    model: Model
    dataset: Dataset
    horizon: int | None  # of the predictions; None for a free run
    training: bool | None  # whether the fit saw these data; None if that is not known
    edges: Indices  # (records + 1,): where each record starts, and where the last one ends
    u: Array
    y: Array  # NaN where not measured, and in each record's warm-up
    y_hat: Array
    y_linear: Array
    width: Array | None  # half the width of the 95% band; predictions have none

    @property
    def spans(self) -> list[slice]:
        """The rows of each record."""
        return list(map(slice, self.edges[:-1], self.edges[1:]))

    @cached_property
    def outcomes(self) -> list[Outcome]:
        """One for each output that was measured."""
        measured = np.flatnonzero(~np.isnan(self.y).all(axis=0)).tolist()
        with quietly():
            return [self._outcome(output) for output in measured]

    @cached_property
    def shown(self) -> list[int]:
        """The outputs to plot: all that were measured or, of many, those followed worst."""
        worst = sorted(self.outcomes, key=lambda outcome: -outcome.share)[:MOST_OUTPUTS]
        return sorted(outcome.output for outcome in worst)

    @cached_property
    def correlations(self) -> list[Correlation]:
        """One for each output of the model."""
        with quietly():
            return correlations(self.y - self.y_hat, self.u, self.spans)

    @cached_property
    def scores(self) -> list[Score]:
        """Per record and output."""
        return self._scores(self.y_hat)

    @cached_property
    def linear_scores(self) -> list[Score]:
        return self._scores(self.y_linear)

    def _scores(self, y_hat: Array) -> list[Score]:
        outputs = self.model.outputs
        with quietly():
            return [
                score
                for record, rows in zip(self.dataset.records, self.spans, strict=True)
                for score in score_record(
                    record.name, outputs, self.y[rows], y_hat[rows], self.horizon
                )
            ]

    def _outcome(self, i: int) -> Outcome:
        y, known = self.y[:, [i]], ~np.isnan(self.y[:, i])

        def score(y_hat: Array) -> Score:
            return next(score_record("", self.model.outputs[i : i + 1], y, y_hat, self.horizon))

        if self.horizon is None:
            naive = np.full_like(y, np.nanmean(y) if np.ptp(y[known]) else y[known][0])
        else:
            naive = np.concatenate([_held(r.y[:, i], self.horizon) for r in self.dataset.records])
        coverage = None
        if self.width is not None:
            coverage = float(
                np.mean((np.abs(y[:, 0] - self.y_hat[:, i]) <= self.width[:, i])[known])
            )
        ours, linear = score(self.y_hat[:, [i]]), score(self.y_linear[:, [i]])
        return Outcome(i, ours, linear, score(naive.reshape(y.shape)).rmse, coverage)


def compare(
    model: Model,
    u: Any,
    y: Any,
    *,
    warmup: int | None = None,
    horizon: int | None = None,
    resample: bool = False,
    training: bool | None = None,
) -> Comparison:
    """Run the model and its linear model on measured data, given as for `Model.score`.

    Args:
        warmup: How many of each record's first outputs set its start state, and are not judged.
        horizon: Judge predictions this many samples ahead. That is the default where the plant
            integrates or is unstable; otherwise it is a free run.
        training: Whether the fit saw these data. The whole training set is recognised anyway.
    """
    if not isinstance(model, Model):
        raise SaddlewalkError(f"a report needs a Model, not a {type(model).__name__}")
    return compare_dataset(model, model.dataset(u, y, resample), warmup, horizon, training)


def compare_dataset(
    model: Model,
    dataset: Dataset,
    warmup: int | None = None,
    horizon: int | None = None,
    training: bool | None = None,
) -> Comparison:
    """`compare` for what `Model.dataset` gave."""
    records, linear = dataset.records, model.linear
    longest = max(map(len, records))
    if horizon is not None:
        horizon = whole_number(horizon, "horizon", least=1, most=longest - 1)
    elif horizon := usual_horizon(model):
        horizon = min(horizon, max(longest // 4, 1))
    edges = np.cumsum([0, *map(len, records)])
    u, y = np.concatenate([r.u for r in records]), np.concatenate([r.y for r in records])
    training = _is_training_set(model, u, y) or training
    with quietly():
        judged, runs, widths = zip(
            *(model.evaluate(r, warmup, horizon) for r in records), strict=True
        )
        y_linear = np.concatenate([linear.evaluate(r, warmup, horizon)[1] for r in records])
    y, y_hat, band = (
        np.concatenate(judged),
        np.concatenate(runs),
        None if horizon else np.concatenate(widths),
    )
    result = Comparison(model, dataset, horizon, training, edges, u, y, y_hat, y_linear, band)
    require_scores([outcome.score for outcome in result.outcomes])
    return result


def is_linear(model: Model) -> bool:
    return not any(member.system.kind != "linear model" for member in model.members)


def usual_horizon(model: Model) -> int | None:
    """None for a free run. An unstable plant is judged at the horizon at which it is scored."""
    horizon, plant = model.training.horizon, model.training.plant
    return {"unstable": horizon, "integrating": min(horizon, LONGEST_HORIZON)}.get(plant)


@contextmanager
def quietly() -> Iterator[None]:
    """Extrapolation and overflow are told in the verdict, not as warnings."""
    with warnings.catch_warnings(), np.errstate(all="ignore"):
        warnings.simplefilter("ignore", ExtrapolationWarning)
        yield


def _held(y: Array, horizon: int) -> Array:
    """For each row, the latest measurement at least `horizon` rows before it, or else the first."""
    known = np.flatnonzero(~np.isnan(y))
    if not len(known):
        return y
    latest = np.searchsorted(known, np.arange(len(y)) - horizon, side="right") - 1
    return y[known[np.maximum(latest, 0)]]


def _is_training_set(model: Model, u: Array, y: Array) -> bool:
    """Whether the data have the length, the mean input and the extreme values that the fit saw."""
    inputs, outputs = model.u_scaling, model.y_scaling
    return (
        len(u) == model.training.samples
        and np.allclose((u.mean(axis=0) - inputs.mean) / inputs.spread, 0, atol=1e-6)
        and all(
            (signal == extreme).any(axis=0).all()
            for signal, seen in ((u, inputs), (y, outputs))
            for extreme in (seen.low, seen.high)
        )
    )
