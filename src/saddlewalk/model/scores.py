"""Errors of a simulation against measurements, per record and output."""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.records import Channel
from saddlewalk.errors import DataError


@dataclass(frozen=True)
class Score:
    """`fit` is 100 (1 - rmse / the output's standard deviation); None for a constant output."""

    record: str
    output: str
    unit: str
    samples: int
    rmse: float
    fit: float | None
    horizon: int | None  # of the predictions; None for a free run


def score_record(
    record: str, outputs: tuple[Channel, ...], y: Array, y_hat: Array, horizon: int | None
) -> Iterator[Score]:
    """A score for each output that was measured at all."""
    for channel, measured, simulated in zip(outputs, y.T, y_hat.T, strict=True):
        known = ~np.isnan(measured)
        if known.any():
            measured = measured[known]
            rmse, spread = _rms(simulated[known] - measured), _rms(measured - measured.mean())
            fit = 100 * (1 - rmse / spread) if np.ptp(measured) > 0 else None
            yield Score(record, channel.name, channel.unit, len(measured), rmse, fit, horizon)


def _rms(values: Array) -> float:
    size = np.abs(values).max()
    return float(size * np.sqrt(np.mean((values / size) ** 2)) if 0 < size < np.inf else size)


def require_scores(scores: list[Score]) -> list[Score]:
    if not scores:
        raise DataError("nothing to score: no output is measured after the warm-up")
    return scores
