"""A model judged against measurements: as Matplotlib figures, and as one HTML page."""

from saddlewalk.report.comparison import Comparison, compare
from saddlewalk.report.error_plots import plot_correlations, plot_spectrum
from saddlewalk.report.landscape import plot_disconnectivity, plot_map
from saddlewalk.report.page import write
from saddlewalk.report.response_plots import plot_bode, plot_poles, plot_steps
from saddlewalk.report.search_plot import plot_minima
from saddlewalk.report.time_plots import plot_errors, plot_simulation

__all__ = [
    "Comparison",
    "compare",
    "plot_bode",
    "plot_correlations",
    "plot_disconnectivity",
    "plot_errors",
    "plot_map",
    "plot_minima",
    "plot_poles",
    "plot_simulation",
    "plot_spectrum",
    "plot_steps",
    "write",
]
