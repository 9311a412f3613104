"""Pictures of a landscape: how its minima are joined, and for two variables where they lie."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from saddlewalk.arrays import Array, Indices
from saddlewalk.errors import SaddlewalkError
from saddlewalk.optimize.frontend.forms import Block, read_constraints, read_objective, read_space
from saddlewalk.report import canvas

BEST, SADDLE = "#d1342f", canvas.LINEAR
GRID = 161  # points along each side of a map
MOST_NUMBERED = 24


@dataclass(frozen=True)
class _Branch:
    """Minima that are joined below `level`, in the order in which they are drawn."""

    level: float
    minima: list[int]
    parts: tuple["_Branch", ...] = ()


def plot_disconnectivity(result: Any) -> Figure:
    """The disconnectivity graph of a result of `minimize`, or of a model's `training` record."""

    def height(point: Any) -> float:
        return point.fun if hasattr(point, "fun") else point.value

    saddles = [(height(saddle), saddle.ends) for saddle in result.saddles]
    return disconnectivity_graph([height(minimum) for minimum in result.minima], saddles)


def disconnectivity_graph(
    minima: Sequence[float], saddles: Sequence[tuple[float, Sequence[int]]]
) -> Figure:
    """Each minimum is a leaf at its value. Branches meet at the lowest saddle that joins them.

    A saddle is its value and the places of its two ends in `minima`. Branches that no known
    saddle joins run on to the top, dotted.
    """
    figure, grid = canvas.panels(1, 1, 3.4)
    axes = grid[0, 0]
    canvas.label(axes, "minima, and the lowest saddles between them", y="objective")
    axes.set_xticks([])
    axes.spines["bottom"].set_visible(False)
    if not len(minima):
        return figure
    trees = _merge(minima, saddles)
    order = [minimum for tree in trees for minimum in tree.minima]
    places = np.argsort(order)
    lowest, highest = min(minima), max(tree.level for tree in trees)
    top = highest + 0.08 * ((highest - lowest) or abs(highest) or 1.0)
    lines, joints = _branches(trees, places)
    axes.plot(*lines.T, color=canvas.MEASURED, lw=1.1 if len(minima) < 100 else 0.5)
    for tree in trees if len(trees) > 1 else ():
        axes.plot([_stem(tree, places)] * 2, [tree.level, top], ":", color=canvas.MUTED, lw=1)
    size, best = 6 if len(minima) < 100 else 3, int(np.argmin(minima))
    if len(joints):
        axes.plot(*joints.T, "D", color=SADDLE, ms=0.75 * size, mew=0, label="saddle")
    axes.plot(places, minima, "o", color=canvas.MODEL, ms=size, mew=0, label="minimum")
    axes.plot(places[best], minima[best], "*", color=BEST, ms=13, mew=0, label="best")
    _number(axes, np.column_stack([places, minima]), (0, -14))
    axes.set_xlim(-1, len(minima))
    axes.margins(y=0.1)
    return canvas.legend(figure)


def plot_map(
    result: Any, fun: Callable[..., Any], bounds: Any, constraints: Any = (), args: Any = ()
) -> Figure:
    """Contours of a function of two variables, with the feasible set, the minima and the saddles.

    The arguments after the result are those given to `minimize`; the bounds frame the map.
    """
    _, lower, upper = read_space(result.x if np.isfinite(result.x).all() else None, bounds)
    if len(lower) != 2 or not (np.isfinite(upper - lower) & (lower < upper)).all():
        raise SaddlewalkError("a map needs two variables, each with a finite range")
    mesh = np.stack(np.meshgrid(*np.linspace(lower, upper, GRID).T), axis=-1)
    figure = Figure((7.4, 6.4), facecolor="white", layout="constrained")
    axes = figure.subplots()
    objective = read_objective(fun, args, None, None).fun
    _contours(axes, mesh, _over(mesh, objective)[..., 0])
    _feasible_set(axes, mesh, read_constraints(constraints, mesh[GRID // 2, GRID // 2], False))
    points = np.reshape([minimum.x for minimum in result.minima], (-1, 2))
    passes = np.reshape([saddle.x for saddle in result.saddles], (-1, 2))
    for saddle in result.saddles:
        path = np.array([points[saddle.ends[0]], saddle.x, points[saddle.ends[1]]])
        axes.plot(*path.T, "--", color=SADDLE, lw=1.1, zorder=3)
    style: dict[str, Any] = {"mec": "white", "mew": 0.8, "clip_on": False, "zorder": 5}
    for kind, marks, mark, color, size in [
        ("saddle", passes, "D", SADDLE, 6),
        ("minimum", points[1:], "o", canvas.INK, 7),
        ("best", points[:1], "*", BEST, 15),
    ]:
        if len(marks):
            axes.plot(*marks.T, mark, color=color, ms=size, label=kind, **style)
    _number(axes, points, (9, 6))
    axes.set(xlim=(lower[0], upper[0]), ylim=(lower[1], upper[1]))
    canvas.label(axes, "", "x[0]", "x[1]")
    axes.tick_params(colors=canvas.MUTED, labelsize=8.5)
    if axes.get_legend_handles_labels()[0]:
        figure.legend(loc="outside upper center", ncols=5, frameon=False, fontsize=9)
    return figure


def _merge(
    minima: Sequence[float], saddles: Sequence[tuple[float, Sequence[int]]]
) -> list[_Branch]:
    """Kruskal's minimum spanning forest, as nested branches with the deepest first."""

    def depth(branch: _Branch) -> float:
        return minima[branch.minima[0]]

    owner = [_Branch(value, [i]) for i, value in enumerate(minima)]
    for level, ends in sorted(saddles, key=lambda saddle: saddle[0]):
        first, second = sorted((owner[end] for end in ends), key=depth)
        if first is not second:
            joined = _Branch(level, first.minima + second.minima, (first, second))
            for minimum in joined.minima:
                owner[minimum] = joined
    return sorted({id(branch): branch for branch in owner}.values(), key=depth)


def _stem(branch: _Branch, places: Indices) -> float:
    return 0.5 * (places[branch.minima[0]] + places[branch.minima[-1]])


def _branches(trees: list[_Branch], places: Indices) -> tuple[Array, Array]:
    """Points of the lines, with NaN between one line and the next; and the joints."""
    lines, joints, waiting = [], [], list(trees)
    for branch in waiting:
        if branch.parts:
            joints.append((_stem(branch, places), branch.level))
        for part in branch.parts:
            stem = _stem(part, places)
            lines += [(stem, part.level), (stem, branch.level), joints[-1], (np.nan, np.nan)]
        waiting += branch.parts
    return np.reshape(lines, (-1, 2)), np.reshape(joints, (-1, 2))


def _number(axes: Axes, points: Array, offset: tuple[int, int]) -> None:
    """Mark minima with their places in the list, while there is room."""
    for i, point in enumerate(points if len(points) <= MOST_NUMBERED else ()):
        style: dict[str, Any] = {"ha": "center", "size": 8, "color": canvas.INK, "zorder": 6}
        axes.annotate(str(i), point, offset, textcoords="offset points", **style)


def _over(mesh: Array, function: Callable[[Array], Any]) -> Array:
    """(rows, columns, values). With `jac=True` a function's value comes first in a pair."""
    with np.errstate(all="ignore"):
        results = [function(x.copy()) for x in mesh.reshape(-1, 2)]
    pairs = isinstance(results[0], tuple | list) and np.ndim(results[0][-1]) > np.ndim(
        results[0][0]
    )
    values = np.array([result[0] for result in results] if pairs else results, float)
    return values.reshape(*mesh.shape[:2], -1)


def _contours(axes: Axes, mesh: Array, values: Array) -> None:
    finite = values[np.isfinite(values)]
    # Levels by quantile, closest at the bottom: steep walls would otherwise take them all.
    levels = np.unique(np.quantile(finite, np.linspace(0, 1, 17) ** 1.5)) if finite.size else finite
    if len(levels) < 2:
        return
    colors = colormaps["Blues"](np.linspace(0.62, 0.03, len(levels) - 1))
    filled = axes.contourf(
        *mesh.transpose(2, 0, 1), np.ma.masked_invalid(values), levels, colors=colors
    )
    axes.contour(filled, colors="white", linewidths=0.4, linestyles="solid")
    bar = axes.figure.colorbar(filled, ax=axes, format="%.3g", shrink=0.85)
    bar.ax.tick_params(colors=canvas.MUTED, labelsize=8.5, length=0)
    bar.set_label("objective", size=8.5, color=canvas.MUTED)


def _feasible_set(axes: Axes, mesh: Array, blocks: list[Block]) -> None:
    """Grey out what the inequalities forbid, and draw each equality as a curve."""
    x, y = mesh.transpose(2, 0, 1)
    worst, curves = np.full(x.shape, -np.inf), []
    for block in blocks:
        for values, low, high in zip(
            _over(mesh, block.fun).transpose(2, 0, 1), block.lower, block.upper, strict=True
        ):
            if low == high:
                curves.append(values - low)
            else:
                worst = np.fmax(worst, np.maximum(low - values, values - high))
    worst = np.nan_to_num(worst, posinf=1e300, neginf=-1e300)
    if worst.max() > 0:
        axes.contourf(x, y, worst, [0, np.inf], colors="#d9dce0", alpha=0.85, zorder=2.1)
        axes.plot([], [], "s", color="#d9dce0", ms=9, label="infeasible")
    for values, width in [(worst, 0.8), *((curve, 1.6) for curve in curves)]:
        if (values < 0).any() and (values > 0).any():
            axes.contour(x, y, values, [0], colors=canvas.INK, linewidths=width, zorder=2.2)
    if curves:
        axes.plot([], [], color=canvas.INK, lw=1.6, label="equality")
