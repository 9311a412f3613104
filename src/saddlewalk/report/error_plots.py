"""The errors against themselves, against the inputs, and over frequency."""

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from saddlewalk.arrays import Array, Indices
from saddlewalk.report import canvas
from saddlewalk.report.comparison import Comparison, quietly
from saddlewalk.report.residuals import spectrum
from saddlewalk.report.time_plots import Names, outputs_to_plot, rivals

SPECTRUM_POINTS = 400


def plot_correlations(comparison: Comparison, outputs: Names = None) -> Figure:
    """Each error's autocorrelation, and its correlation with the input that is most related."""
    shown, model = outputs_to_plot(comparison, outputs), comparison.model
    figure, grid = canvas.panels(len(shown), 2)
    for i, (left, right) in zip(shown, grid, strict=True):
        found, name = comparison.correlations[i], model.outputs[i].name
        _draw_correlation(left, found.lags[found.lags >= 0], found.own, found.own_bound)
        canvas.label(left, f"error of {name} with itself", "lag [samples]")
        _draw_correlation(right, found.lags, found.cross, found.cross_bound)
        title = f"error of {name} with {model.inputs[found.input].name}"
        canvas.label(right, title, "lag [samples]; positive: the input comes first")
    return canvas.legend(figure)


def plot_spectrum(comparison: Comparison, outputs: Names = None) -> Figure:
    """The power density of each output, and of the errors of the model and the linear model."""
    shown = outputs_to_plot(comparison, outputs)
    rate, unit = canvas.frequency_axis(comparison.model.dt)
    figure, grid = canvas.panels(len(shown), height=2.2)
    for i, axes in zip(shown, grid.flat, strict=True):
        y = comparison.y[:, i]
        curves = [(y, canvas.MEASURED, "measured output")]
        curves += [
            (y - y_hat[:, i], style["color"], f"error of the {style['label']}")
            for y_hat, style in rivals(comparison)
        ]
        for signal, color, name in curves:
            with quietly():
                frequency, power = map(_merged, spectrum(signal, y, comparison.spans))
                decibels = canvas.drawable(10 * np.log10(power / rate))
            axes.plot(rate * frequency, decibels, color=color, linewidth=1.1, label=name)
        axes.set_xlim(rate * (frequency[[0, -1]] if len(frequency) > 1 else np.array([0.05, 0.5])))
        canvas.logarithmic(axes)
        canvas.label(axes, canvas.named(comparison.model.outputs[i]), unit, "power density [dB]")
    return canvas.legend(figure)


def _draw_correlation(axes: Axes, lags: Indices, values: Array, bound: Array | float) -> None:
    axes.fill_between(lags, -bound, bound, color=canvas.BAND, lw=0, label="within chance")
    axes.plot(lags, values, color=canvas.MODEL, linewidth=1.3, label="correlation")
    low, high = axes.get_ylim()
    axes.set_ylim(max(min(low, -0.2), -1.05), min(max(high, 0.2), 1.05))


def _merged(values: Array) -> Array:
    """Means over neighbours that a logarithmic axis would draw on top of each other."""
    if not len(values):
        return values
    starts = np.unique(np.geomspace(1, len(values), SPECTRUM_POINTS).astype(int)) - 1
    return np.add.reduceat(values, starts) / np.diff(starts, append=len(values))
