"""Scores, Markdown tables and figures for the paper's experiments."""

import numpy as np
from matplotlib.figure import Figure
from paper_experiments import EXPERIMENTS, KNOWN, TEST, TRAINING

NEAR_ZERO = 0.1  # targets below this share of their RMS have no percentage error
COUNTS = ["minima", "ends", "saddles", "walks", "starts"]
OTHER_COUNTS = ["Distinct ends", "Saddles", "Walks", "Fresh starts"]


def percent_errors(targets, outputs):
    """On the test rows. Like the paper, it leaves out (as NaN) targets that are close to zero."""
    size = np.abs(targets[TEST])
    size[size < NEAR_ZERO * np.sqrt(np.mean(size**2))] = np.nan
    return 100 * np.abs(outputs - targets)[TEST] / size


def scores(targets, outputs):
    squares = (outputs - targets) ** 2
    return {
        "training": squares[TRAINING].mean(),
        "test": squares[TEST].mean(),
        "percent": np.nanmax(percent_errors(targets, outputs)),
    }


def table(head, rows):
    def cell(value):
        if isinstance(value, str):
            return value
        return "-" if value is None else f"{float(f'{value:.3g}'):g}"

    lines = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(map(cell, line))} |" for line in lines)


def comparison(runs, seconds):
    """The page that sets the methods beside each other and beside the paper."""
    parts = [
        "# The paper's experiments",
        f"Medians over {runs.seed.nunique()} data sets, each of 80 training, 20 validation and 50 "
        f"test rows. Errors are one step ahead. The first three methods have {seconds:g} s of one "
        "core each, and share a weight decay chosen on the validation rows. The paper chose its "
        "networks on the test rows; nothing here does. Percentage errors leave out targets below "
        f"{NEAR_ZERO:.0%} of their RMS.",
    ]
    for experiment in EXPERIMENTS:
        own = runs[runs.experiment == experiment.name]
        parts += [f"## {experiment.title}", experiment.note, _errors(experiment, own)]
    parts += [
        "## What the trajectory method found",
        "Flipped and permuted copies of a network count once. A descent's end is a minimum only if "
        "it converged, and the exact Hessian did not refute it. The bounds make one connected set, "
        "so fresh starts stand for the paper's components. The paper gives no running times.",
        _finds(runs),
    ]
    return "\n\n".join(parts) + "\n"


def _errors(experiment, runs):
    rows = [
        [
            method,
            own.test.median(),
            experiment.paper_mse.get(method),
            "{:.3g} to {:.3g}".format(*own.test.quantile([0.25, 0.75])),
            own.percent.median(),
            experiment.paper_percent.get(method),
            own.training.median(),
            f"{own.seconds.median():.2f}",
        ]
        for method, own in runs.groupby("method", sort=False)
    ]
    head = ["Method", "Test MSE", "Paper", "Quartiles", "Largest error, %", "Paper"]
    return table([*head, "Training MSE", "Seconds"], rows)


def _finds(runs):
    rows = []
    for experiment in EXPERIMENTS:
        own = runs[(runs.experiment == experiment.name) & (runs.method == "trajectory")]
        minima, *others = own[COUNTS].median()
        found = [minima, experiment.paper_minima, *others]
        rows.append([experiment.title, *found, experiment.paper_components, own.decay.median()])
    head = ["System", "Minima", "Paper", *OTHER_COUNTS, "Paper's components", "Weight decay"]
    return table(head, rows)


def sweep(runs, seconds):
    """The page on how the trajectory method depends on its settings."""
    parts = [
        "# The trajectory method's settings",
        f"One setting changed at a time. Medians over {runs.seed.nunique()} data sets, at "
        f"{seconds:g} s a run. q has no effect until a run has time for more than q walks.",
    ]
    head = ["Setting", "Test MSE", "Training MSE", "Minima", *OTHER_COUNTS]
    for experiment in EXPERIMENTS:
        own = runs[runs.experiment == experiment.name].groupby("setting", sort=False)
        rows = own[["test", "training", *COUNTS]].median().itertuples()
        parts += [f"## {experiment.title}", table(head, rows)]
    return "\n\n".join(parts) + "\n"


def figure(experiment, runs):
    """The outputs and the test errors on the first data set."""
    targets, rows = experiment.rows(0)[1], np.arange(TEST.stop)
    drawing = Figure(figsize=(10, 9), layout="constrained")
    known, test, error = drawing.subplots(3)
    for axes, part in [(known, KNOWN), (test, TEST)]:
        axes.plot(rows[part], targets[part], "k", linewidth=2.5, label="system")
    for run in runs[(runs.experiment == experiment.name) & (runs.seed == 0)].itertuples():
        known.plot(rows[KNOWN], run.outputs[KNOWN], linewidth=1, label=run.method)
        test.plot(rows[TEST], run.outputs[TEST], linewidth=1)
        error.semilogy(rows[TEST], percent_errors(targets, run.outputs), ".-", linewidth=1)
    known.axvspan(TRAINING.stop, KNOWN.stop, color="0.92")
    known.set(title="Training rows, then validation rows (shaded)", ylabel="output")
    test.set(title="Test rows", ylabel="output")
    error.set(title="Test error", xlabel="row", ylabel="% of the output")
    drawing.suptitle(experiment.title)
    drawing.legend(handles=known.lines, loc="outside lower center", ncols=6)
    return drawing
