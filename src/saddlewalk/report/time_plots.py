"""Measurements, simulations and errors over time."""

from collections.abc import Sequence
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from saddlewalk.arrays import Array
from saddlewalk.errors import DataError
from saddlewalk.report import canvas
from saddlewalk.report.comparison import Comparison, is_linear, quietly

CLOSE_UP = 120  # measurements around the largest error
MOST_JOINS = 40  # between records, that are marked

Names = str | Sequence[str] | None


def plot_simulation(comparison: Comparison, outputs: Names = None) -> Figure:
    """Measured against simulated, with the 95% band. A long run also gets a close-up."""
    shown, long = outputs_to_plot(comparison, outputs), len(comparison.y) > 3 * CLOSE_UP
    figure, grid = canvas.panels(len(shown), 1 + long, 2.2, (3, 2) if long else None)
    for i, row in zip(shown, grid, strict=True):
        _draw_run(row[0], comparison, i, slice(0, len(comparison.y)))
        _finish(row[0], comparison, canvas.named(comparison.model.outputs[i]))
        if long:
            rows = _around_largest_error(comparison, i)
            _draw_run(row[1], comparison, i, rows)
            row[1].locator_params(nbins=4, axis="x")
            unit = canvas.time_axis(comparison.model.dt)[1]
            canvas.label(row[1], "close-up of the largest error", unit)
    return canvas.legend(figure)


def plot_errors(comparison: Comparison, outputs: Names = None) -> Figure:
    """Measured minus simulated, with the band, and beside the linear model's error."""
    shown, step = outputs_to_plot(comparison, outputs), canvas.time_axis(comparison.model.dt)[0]
    runs, everything = rivals(comparison), slice(0, len(comparison.y))
    figure, grid = canvas.panels(len(shown), len(runs), widths=(3, 2)[: len(runs)])
    for i, row in zip(shown, grid, strict=True):
        for axes, drawn in zip(row, (runs[-1:], runs), strict=False):
            for y_hat, style in drawn:
                _trace(axes, comparison.y[:, i] - y_hat[:, i], 0, step, **style)
        _draw_band(row[0], comparison, i, everything, 0.0)
        _finish(row[0], comparison, f"error of {canvas.named(comparison.model.outputs[i])}")
        for axes in row[1:]:
            axes.locator_params(nbins=4, axis="x")
            _finish(axes, comparison, "beside the linear model's")
    return canvas.legend(figure)


def outputs_to_plot(comparison: Comparison, names: Names) -> list[int]:
    if names is None:
        return comparison.shown
    shown = canvas.chosen(comparison.model.outputs, names)
    for i in set(shown) - {outcome.output for outcome in comparison.outcomes}:
        raise DataError(f"{comparison.model.outputs[i].name!r} is not measured in these data")
    return shown


def rivals(comparison: Comparison) -> list[tuple[Array, dict[str, Any]]]:
    """The runs to draw and how, the linear one first so that it lies behind."""
    ours = comparison.y_hat, {"color": canvas.MODEL, "label": "model"}
    linear = comparison.y_linear, {"color": canvas.LINEAR, "label": "linear model"}
    return [ours] if is_linear(comparison.model) else [linear, ours]


def _draw_run(axes: Axes, comparison: Comparison, i: int, rows: slice) -> None:
    step = canvas.time_axis(comparison.model.dt)[0]
    y, y_hat = comparison.y[rows, i], comparison.y_hat[rows, i]
    if np.count_nonzero(known := ~np.isnan(y)) <= 3 * CLOSE_UP:
        time = step * (rows.start + np.flatnonzero(known))
        axes.plot(time, y[known], ".", color=canvas.MEASURED, ms=4, zorder=3, label="measured")
    else:
        _trace(axes, y, rows.start, step, color=canvas.MEASURED, label="measured")
    name = f"predicted {comparison.horizon} ahead" if comparison.horizon else "simulated"
    _trace(axes, y_hat, rows.start, step, color=canvas.MODEL, label=name)
    _draw_band(axes, comparison, i, rows, y_hat)


def _draw_band(
    axes: Axes, comparison: Comparison, i: int, rows: slice, centre: Array | float
) -> None:
    if comparison.width is None:
        return
    with quietly():
        middle, low, _ = canvas.envelope(centre - comparison.width[rows, i])
        high = canvas.envelope(centre + comparison.width[rows, i])[2]
    time = canvas.time_axis(comparison.model.dt)[0] * (rows.start + middle)
    axes.fill_between(time, low, high, color=canvas.BAND, lw=0, label="95% band")


def _trace(axes: Axes, values: Array, first: int, step: float, **style: Any) -> None:
    """A line through the known values. A long one keeps each stretch's extremes, so every spike."""
    if dense := len(values) > 2 * canvas.BINS:
        middle, low, high = canvas.envelope(values)
        rows, values = np.repeat(middle, 2), np.column_stack([low, high]).ravel()
    else:
        rows, values = np.arange(len(values), dtype=float), canvas.drawable(values)
    known = ~np.isnan(values)
    if np.count_nonzero(known[1:] & known[:-1]) < 0.8 * known.sum():  # mostly lone values
        rows, values = rows[known], values[known]
    style |= {"linewidth": 0.7, "alpha": 0.8} if dense else {"linewidth": 1.2}
    axes.plot(step * (first + rows), values, **style)


def _finish(axes: Axes, comparison: Comparison, title: str) -> None:
    step, unit = canvas.time_axis(comparison.model.dt)
    joins = comparison.edges[1:-1]
    for join in joins if len(joins) <= MOST_JOINS else ():
        axes.axvline(step * (join - 0.5), color=canvas.MUTED, linewidth=0.7, linestyle=":")
    axes.set_xlim(0, step * comparison.edges[-1])
    canvas.label(axes, title, f"{unit}, records end to end" if len(joins) else unit)


def _around_largest_error(comparison: Comparison, i: int) -> slice:
    known = np.flatnonzero(~np.isnan(comparison.y[:, i]))
    worst = known[np.argmax(np.abs(comparison.y[known, i] - comparison.y_hat[known, i]))]
    record = comparison.spans[np.searchsorted(comparison.edges, worst, side="right") - 1]
    known = known[(known >= record.start) & (known < record.stop)]
    first = max(min(int(np.searchsorted(known, worst)) - CLOSE_UP // 2, len(known) - CLOSE_UP), 0)
    near = known[first : first + CLOSE_UP]
    return slice(near[0], near[-1] + 1)
