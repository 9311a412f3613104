"""What the model does by itself: step responses, and its linearisation."""

from dataclasses import replace

import numpy as np
from matplotlib.figure import Figure

from saddlewalk.arrays import Array
from saddlewalk.data.records import Record
from saddlewalk.model.ensemble import pair_delays
from saddlewalk.model.linear import Linearization
from saddlewalk.model.model import Model
from saddlewalk.report import canvas
from saddlewalk.report.comparison import is_linear, quietly, usual_horizon
from saddlewalk.report.time_plots import Names

MOST_PAIRS = 6  # of an input and an output, unless others are asked for
LONGEST_STEP = 5000
# Shares of the way from an input's training mean to the edge of its range, and their colours.
STEPS = {
    0.9: "#0b4a8f",
    0.5: "#3d8fe0",
    0.1: "#93c2f0",
    -0.1: "#c9b0e3",
    -0.5: "#9a68c9",
    -0.9: "#5b2a8c",
}


def plot_steps(model: Model, inputs: Names = None, outputs: Names = None) -> Figure:
    """Responses to steps of several sizes, per unit of step: a linear plant's would coincide."""
    pairs, (step, unit) = pairs_to_plot(model, inputs, outputs), canvas.time_axis(model.dt)
    columns = min(len(pairs), 2)
    figure, grid = canvas.panels(-(-len(pairs) // columns), columns, 2.3)
    responses = {j: step_responses(model, j, list(STEPS)) for j in {j for j, _ in pairs}}
    for (j, i), axes in zip(pairs, grid.flat, strict=False):
        time = step * np.arange(responses[j].shape[1])
        for (share, color), y in zip(STEPS.items(), responses[j], strict=True):
            axes.plot(time, y[:, i], color=color, linewidth=1.2, label=f"step of {share:+.0%}")
        if not is_linear(model):
            y = step_responses(model.linear, j, [0.5], len(time))[0]
            axes.plot(time, y[:, i], "--", color=canvas.LINEAR, lw=1.2, label="linear model")
        canvas.label(axes, _pair_name(model, j, i), unit)
    for axes in grid.flat[len(pairs) :]:
        axes.remove()
    return canvas.legend(figure)


def plot_bode(model: Model, inputs: Names = None, outputs: Names = None) -> Figure:
    """Gain and phase of the linearisation at the training mean, and of the linear model."""
    pairs, (rate, unit) = pairs_to_plot(model, inputs, outputs), canvas.frequency_axis(model.dt)
    figure, grid = canvas.panels(len(pairs), 2)
    systems = linearisations(model)
    # From well below the slowest pole, as far as the data could tell, in cycles a sample.
    slowest = min(abs(1 - pole) for system, _, _ in systems for pole in [0, *system.poles])
    lowest = min(max(slowest / 60, 1 / max(model.training.samples, 1)), 0.01)
    frequency = np.geomspace(lowest, 0.499, 400)
    for system, color, name in systems:
        response = system.response(rate * frequency)
        for (j, i), (left, right) in zip(pairs, grid, strict=True):
            with quietly():
                gain = canvas.drawable(20 * np.log10(np.abs(response[:, i, j])))
            phase = np.degrees(np.unwrap(np.angle(response[:, i, j])))
            # A negative gain starts at -180 degrees, on whichever side rounding left it.
            phase -= 360 * (frequency * pair_delays(model)[i, j] + (phase[0] > 135))
            for axes, values in ((left, gain), (right, phase)):
                axes.plot(rate * frequency, values, color=color, linewidth=1.3, label=name)
    for (j, i), row in zip(pairs, grid, strict=True):
        for axes, quantity in zip(row, ("gain [dB]", "phase [°]"), strict=True):
            axes.set_xlim(rate * lowest, rate / 2)
            canvas.logarithmic(axes)
            canvas.label(axes, _pair_name(model, j, i), unit, quantity)
    return canvas.legend(figure)


def plot_poles(model: Model) -> Figure:
    """The poles of the linearisation and of the linear model, without those of the delays."""
    figure, grid = canvas.panels(1, height=3.0)
    figure.set_figwidth(4.4)
    figure.subplots_adjust(left=0.17)
    axes, circle = grid[0, 0], np.exp(1j * np.linspace(0, 2 * np.pi, 200))
    axes.plot(circle.real, circle.imag, color=canvas.MUTED, linewidth=0.8)
    for system, color, name in linearisations(model):
        poles, marker = system.poles, "x" if color == canvas.MODEL else "o"
        axes.plot(poles.real, poles.imag, marker, color=color, mfc="none", mew=1.5, label=name)
    axes.set(aspect="equal", xmargin=0.05)
    canvas.label(axes, "poles, stable inside the circle", "real part", "imaginary part")
    return canvas.legend(figure)


def undelayed(model: Model) -> Linearization:
    """The linearisation without the delays, each sample of which would be a state."""
    members = tuple(replace(member, delays=(0,) * len(model.inputs)) for member in model.members)
    return replace(model, members=members).linearize()


def linearisations(model: Model) -> list[tuple[Linearization, str, str]]:
    """The systems to draw, each with its colour and its name."""
    if is_linear(model):
        return [(undelayed(model), canvas.MODEL, "model")]
    linear = undelayed(model.linear), canvas.LINEAR, "linear model"
    return [linear, (undelayed(model), canvas.MODEL, "model, linearised")]


def step_responses(model: Model, j: int, shares: list[float], length: int | None = None) -> Array:
    """(steps, time, outputs): what a step of input j at sample 1 changes, per unit of step."""
    span = 1.5 * (model.training.memory or 40)
    if horizon := usual_horizon(model):
        span = 4 * horizon
    length = length or int(np.clip(span, 12, LONGEST_STEP)) + model.delays[j]
    u, y = np.tile(model.u_scaling.mean, (length, 1)), np.empty((0, len(model.outputs)))
    responses = []
    with quietly():
        still = model.run(Record(u, y))
        for share in shares:
            stepped, size = u.copy(), share * _way_to_edge(model, j, share > 0)
            stepped[1:, j] += size
            responses.append((model.run(Record(stepped, y)) - still) / size)
    return canvas.drawable(np.array(responses))


def pairs_to_plot(model: Model, inputs: Names, outputs: Names) -> list[tuple[int, int]]:
    """(input, output) places: all that are asked for, or else the most strongly related."""
    js, is_ = (
        list(range(len(channels))) if names is None else canvas.chosen(channels, names)
        for channels, names in ((model.inputs, inputs), (model.outputs, outputs))
    )
    pairs = [(j, i) for j in js for i in is_]
    if inputs is None and outputs is None and len(pairs) > MOST_PAIRS:
        effects = [
            np.abs(np.nan_to_num(step_responses(model, j, [-0.9, 0.9]))).max(axis=(0, 1))
            * (model.u_scaling.spread[j] / model.y_scaling.spread)
            for j in js
        ]
        pairs = sorted(sorted(pairs, key=lambda pair: -effects[pair[0]][pair[1]])[:MOST_PAIRS])
    return pairs


def _way_to_edge(model: Model, j: int, up: bool) -> float:
    """From an input's training mean to one edge of its range, if it has one."""
    seen = model.u_scaling
    way = abs((seen.high if up else seen.low)[j] - seen.mean[j])
    return float(way if way > 0 else seen.spread[j])


def _pair_name(model: Model, j: int, i: int) -> str:
    return f"{canvas.named(model.inputs[j])} → {canvas.named(model.outputs[i])}"
