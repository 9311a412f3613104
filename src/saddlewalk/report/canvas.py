"""What the plots share: the layout, the colours, users' text, and thinning long signals."""

import base64
import io
import re
from collections.abc import Sequence
from functools import cache
from typing import Any

import matplotlib
import numpy as np
from matplotlib import font_manager
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ft2font import FT2Font
from matplotlib.ticker import LogLocator, NullLocator

from saddlewalk.arrays import Array
from saddlewalk.data.columns import listing
from saddlewalk.data.records import Channel
from saddlewalk.errors import SaddlewalkError

INK, MUTED, RULE = "#1d2733", "#5d6b7a", "#e3e8ee"
MEASURED, MODEL, LINEAR, BAND = "#39434f", "#1f77d0", "#e8923a", "#bcd9f5"
FONT = "DejaVu Sans"  # comes with Matplotlib

# In inches. Margins are fixed, as fitting them to the labels would double the time to draw.
WIDTH, LEFT, RIGHT, TOP, BOTTOM, ACROSS, DOWN = 10.0, 0.75, 0.2, 0.62, 0.5, 0.75, 0.72
BINS = 600  # stretches of a long signal, each drawn by its lowest and highest value
HUGE = 1e150  # values of a diverging run beyond this would overflow the axes


def panels(
    rows: int, columns: int = 1, height: float = 1.9, widths: Sequence[float] | None = None
) -> tuple[Figure, np.ndarray]:
    """A figure with a (rows, columns) array of axes, which get flatter if there are many rows."""
    height *= 1 if rows <= 2 else 0.65
    tall = TOP + BOTTOM + rows * height + (rows - 1) * DOWN
    wide = (WIDTH - LEFT - RIGHT - (columns - 1) * ACROSS) / columns
    figure = Figure((WIDTH, tall), facecolor="white")
    margins = {"left": LEFT / WIDTH, "right": 1 - RIGHT / WIDTH, "wspace": ACROSS / wide}
    margins |= {"bottom": BOTTOM / tall, "top": 1 - TOP / tall, "hspace": DOWN / height}
    grid = figure.subplots(rows, columns, squeeze=False, width_ratios=widths, gridspec_kw=margins)
    for axes in grid.flat:
        axes.set(facecolor="white", axisbelow=True, xmargin=0)
        axes.spines[["top", "right"]].set_visible(False)
        axes.spines[["left", "bottom"]].set_color("#b5bfca")
        axes.grid(True, color=RULE, linewidth=0.6)
        axes.tick_params(which="both", length=0, colors=MUTED, labelsize=8.5)
        axes.locator_params(nbins=6, axis="x")
        axes.locator_params(nbins=5 if rows <= 2 else 4, axis="y")
        axes.ticklabel_format(scilimits=(-4, 6))
    return figure, grid


def label(axes: Axes, title: str, x: str = "", y: str = "") -> None:
    """The title may hold the user's text, which is never read as a formula."""
    room = int(13 * WIDTH * axes.get_position().width)
    title = "".join(c if c.isprintable() else " " for c in title)
    if len(title) > room:
        title = f"{title[: room // 2]}…{title[-(room // 2) :]}"
    style: dict[str, Any] = {"parse_math": False, "usetex": False, "family": _families(title)}
    axes.set_title(title, y=1.0, size=9.5, color=INK, **style)
    axes.set_xlabel(x, size=8.5, color=MUTED)
    axes.set_ylabel(y, size=8.5, color=MUTED)


def logarithmic(axes: Axes, which: str = "x") -> None:
    """A logarithmic axis with plain numbers, which need no typesetting."""
    axes.set(**{f"{which}scale": "log"})
    axis = axes.xaxis if which == "x" else axes.yaxis
    low, high = axis.get_view_interval()
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if high < 300 * low else (1,)))
    axis.set_major_formatter("{x:g}")
    axis.set_minor_locator(NullLocator())


def legend(figure: Figure) -> Figure:
    """One row at the top, with each label once."""
    found = {
        text: handle
        for axes in figure.axes
        for handle, text in zip(*axes.get_legend_handles_labels(), strict=True)
    }
    if found:
        style: dict[str, Any] = {"frameon": False, "fontsize": 8.5, "labelcolor": INK}
        box = figure.legend(found.values(), found, loc="upper right", ncols=len(found), **style)
        for line in box.get_lines():
            line.set_linewidth(1.8)
    return figure


def named(channel: Channel) -> str:
    return f"{channel.name} [{channel.unit}]" if channel.unit else channel.name


def time_axis(dt: float | None) -> tuple[float, str]:
    """The length of a sample on a time axis, and that axis's label."""
    return (dt, "time [s]") if dt else (1.0, "sample")


def frequency_axis(dt: float | None) -> tuple[float, str]:
    """What one cycle a sample is on a frequency axis, and that axis's label."""
    return (1 / dt, "frequency [Hz]") if dt else (1.0, "frequency [cycles per sample]")


def chosen(channels: Sequence[Channel], names: str | Sequence[str]) -> list[int]:
    """The places of the named channels."""
    known, names = [c.name for c in channels], [names] if isinstance(names, str) else names
    if not names or not set(names) <= set(known):
        raise SaddlewalkError(f"choose from {listing(known)}, not {list(names)}")
    return [known.index(name) for name in names]


def drawable(values: Array) -> Array:
    return np.where(np.abs(values) < HUGE, values, np.nan)


def envelope(values: Array) -> tuple[Array, Array, Array]:
    """The middle row of each of at most BINS stretches, and its lowest and highest value."""
    edges = np.linspace(0, len(values), min(len(values), BINS) + 1).astype(int)
    low, high = (pick.reduceat(drawable(values), edges[:-1]) for pick in (np.fmin, np.fmax))
    return (edges[:-1] + edges[1:] - 1) / 2, low, high


def as_image(figure: Figure) -> str:
    """A data address that holds the figure as SVG. Its text stays text, in the reader's fonts."""
    file = io.StringIO()
    with matplotlib.rc_context({"svg.fonttype": "none", "svg.hashsalt": "saddlewalk"}):
        figure.savefig(file, format="svg", metadata={"Date": None}, bbox_inches=figure.bbox_inches)
    # A tenth of a point is fine enough for a path, and halves its size.
    text = re.sub(
        r'<path d="[^"]*"', lambda path: re.sub(r"(\.\d)\d+", r"\1", path[0]), file.getvalue()
    )
    return f"data:image/svg+xml;base64,{base64.b64encode(text.encode()).decode()}"


def _families(text: str) -> list[str]:
    """Installed fonts that cover the text between them."""
    return list(dict.fromkeys([FONT, "sans-serif", *map(_family_with, sorted(set(text)))]))


@cache
def _family_with(character: str) -> str:
    # Matplotlib's font of last resort has a placeholder for everything, so it is asked last.
    fonts = sorted(
        font_manager.fontManager.ttflist, key=lambda f: (f.name != FONT, "Last Resort" in f.name)
    )
    upright = (f for f in fonts if f.style == "normal" and f.weight == 400)
    return next((f.name for f in upright if FT2Font(f.fname).get_char_index(ord(character))), FONT)
