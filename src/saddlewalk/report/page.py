"""The report: one HTML page that needs no other file, no network and no script."""

from importlib import resources
from pathlib import Path
from typing import Any

import jinja2
import numpy as np

from saddlewalk.files import FilePath, write_text
from saddlewalk.model import summary
from saddlewalk.model.model import Model
from saddlewalk.model.scores import Score
from saddlewalk.report import error_plots, response_plots, search_plot, time_plots, verdict
from saddlewalk.report.canvas import as_image
from saddlewalk.report.comparison import Comparison
from saddlewalk.report.landscape import plot_disconnectivity
from saddlewalk.words import counted

MARK = '<meta name="generator" content="saddlewalk report">'
MOST_ROWS, MOST_POLES, MOST_NOTES = 60, 8, 12


def write(comparison: Comparison, path: FilePath, title: str = "") -> None:
    """Write the report. An existing file is replaced only once the new one is whole."""
    model = comparison.model
    environment = jinja2.Environment(
        autoescape=True, undefined=jinja2.StrictUndefined, trim_blocks=True, lstrip_blocks=True
    )
    environment.filters |= {"quantity": verdict.quantity, "counted": counted, "percent": _percent}
    ranges = zip(model.inputs, model.u_scaling.low, model.u_scaling.high, strict=True)
    template = resources.files("saddlewalk.report").joinpath("page.html").read_text("utf-8")
    page = environment.from_string(template).render(
        mark=MARK,
        title=title,
        comparison=comparison,
        model=model,
        headline=verdict.headline(comparison),
        findings=verdict.findings(comparison),
        size=summary.size_in_words(model),
        input_ranges=[row for row in ranges if row[1] <= row[2]],
        parameters=summary.parameter_table(model.training),
        facts=summary.findings(model),
        records=_worst_records(comparison),
        poles=_poles(model),
        images=_images(comparison),
        most_pairs=response_plots.MOST_PAIRS,
        most_notes=MOST_NOTES,
    )
    write_text(path, page.encode(errors="replace").decode())  # File names need not be Unicode.


def is_report(path: Path) -> bool:
    """Whether `write` made this file."""
    if not path.is_file():
        return False
    with path.open("rb") as file:
        return MARK.encode() in file.read(256)


def _images(comparison: Comparison) -> dict[str, str]:
    model = comparison.model
    figures = {
        "simulation": time_plots.plot_simulation(comparison),
        "errors": time_plots.plot_errors(comparison),
        "correlations": error_plots.plot_correlations(comparison),
        "spectrum": error_plots.plot_spectrum(comparison),
        "steps": response_plots.plot_steps(model),
        "bode": response_plots.plot_bode(model),
    }
    if any(member.system.states for member in model.members):
        figures["poles"] = response_plots.plot_poles(model)
    if len(model.training.minima) > 1:
        figures["minima"] = search_plot.plot_minima(model)
    if model.training.saddles:
        figures["landscape"] = plot_disconnectivity(model.training)
    return {name: as_image(figure) for name, figure in figures.items()}


def _worst_records(comparison: Comparison) -> list[tuple[Score, Score]]:
    """Scores beside the linear model's: all in their order or, of many, the largest errors."""
    rows = list(zip(comparison.scores, comparison.linear_scores, strict=True))
    if len(rows) > MOST_ROWS:
        model = comparison.model
        scales = {c.name: s for c, s in zip(model.outputs, model.y_scaling.spread, strict=True)}
        rows.sort(key=lambda row: -np.nan_to_num(row[0].rmse / scales[row[0].output], nan=np.inf))
    return rows[:MOST_ROWS]


def _poles(model: Model) -> list[dict[str, Any]]:
    """The slowest poles z = exp(s dt), one of each complex pair."""
    poles, rows = response_plots.undelayed(model).poles.astype(complex), []
    for pole in poles[(poles.imag >= 0) & (np.abs(poles) > 1e-9)][:MOST_POLES]:
        s = np.log(pole) / (model.dt or 1.0)
        rows.append(
            {
                "z": f"{pole.real:.4f}" + (f" ± {pole.imag:.4f}i" if pole.imag else ""),
                "time": f"{-1 / s.real:.3g}" if s.real < 0 else "never fades",
                "frequency": f"{abs(s) / (2 * np.pi):.4g}" if pole.imag else "",
                "damping": f"{-s.real / abs(s):.3f}" if pole.imag else "",
            }
        )
    return rows


def _percent(value: float | None) -> str:
    if value is None or not np.isfinite(value):
        return "\N{EN DASH}"
    return f"{value:.1f}%" if abs(value) < 1e5 else f"{value:.2g}%"
