"""The minima that the search found, and how well each of them carries over to other data."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure

from saddlewalk.model.model import Model
from saddlewalk.report import canvas

MARKS = [(canvas.MODEL, "o"), (canvas.LINEAR, "s"), ("#2a9d78", "^"), ("#9a68c9", "D")]
WIDE_RANGE = 8  # errors that differ by this factor get a logarithmic axis


def plot_minima(model: Model) -> Figure:
    """Each minimum's training error, by rank and against its validation error, by its move."""
    minima = model.training.minima
    validated = any(minimum.validation_error is not None for minimum in minima)
    figure, grid = canvas.panels(1, 1 + validated, 2.4)
    table = [(k + 1, m.training_error, m.validation_error) for k, m in enumerate(minima)]
    rank, training, validation = canvas.drawable(np.array(table, dtype=float).reshape(-1, 3)).T
    plots = [
        (rank, training, "all minima", "rank by training loss", "training error"),
        (training, validation, "on held-out samples", "training error", "validation error"),
    ]
    moves = sorted({minimum.move for minimum in minima})
    for axes, (x, y, *labels) in zip(grid.flat, plots, strict=False):
        for move, (color, mark) in zip(moves, cycle(MARKS)):
            own = np.array([minimum.move == move for minimum in minima])
            axes.plot(x[own], y[own], mark, color=color, ms=5.5, alpha=0.8, mew=0, label=move)
        axes.locator_params(nbins=4, axis="x")
        for axis, values in (("x", x), ("y", y)):
            known = values[~np.isnan(values)]
            if values is not rank and len(known) and 0 < WIDE_RANGE * known.min() < known.max():
                canvas.logarithmic(axes, axis)
        axes.margins(0.08)
        canvas.label(axes, *labels)
    grid[0, 0].locator_params(axis="x", integer=True, min_n_ticks=1)
    return canvas.legend(figure)
