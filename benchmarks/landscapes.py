"""Problems whose minima and saddles follow from formulas or from roots in one variable."""

from itertools import product

import numpy as np
from scipy.optimize import brentq


def turning_points(slope, low, high):
    """The minima and the maxima of a function of one variable, from its slope."""
    grid = np.linspace(low, high, 20_001) + 1e-7
    signs = np.sign(slope(grid))
    roots = [
        (brentq(slope, grid[i], grid[i + 1]), signs[i]) for i in np.flatnonzero(np.diff(signs))
    ]
    return [x for x, sign in roots if sign < 0], [x for x, sign in roots if sign > 0]


def separable(axes):
    """Minima and saddles of a sum of functions, given each one's minima and maxima."""
    lows = [low for low, _ in axes]
    saddles = [
        point
        for i, (_, high) in enumerate(axes)
        for point in product(*lows[:i], high, *lows[i + 1 :])
    ]
    return np.array(list(product(*lows))), np.array(saddles)


def problem(name, bounds, objective, points, equalities=(), inequalities=(), components=1):
    minima, saddles = ([{"x": list(x)} for x in kind] for kind in points)
    return {
        "name": name,
        "bounds": bounds,
        "objective": objective,
        "equalities": equalities,
        "inequalities": inequalities,
        "components": components,
        "minima": minima,
        "saddles": saddles,
    }


def rastrigin():
    axis = turning_points(lambda t: 2 * t + 20 * np.pi * np.sin(2 * np.pi * t), -3.3, 3.3)
    text = "+".join(f"x[{i}]**2-10*cos(2*pi*x[{i}])" for i in range(2))
    return problem("rastrigin_2", [[-3.3, 3.3]] * 2, text, separable([axis] * 2))


def rotated_wells():
    """Tilted double wells along the axes of a random rotation."""
    rotation = np.linalg.qr(np.random.default_rng(0).normal(size=(4, 4)))[0]
    tilts = [0.1, 0.4, 0.7, 1.0]
    axes = [turning_points(lambda t, tilt=tilt: 4 * t**3 - 4 * t + tilt, -2, 2) for tilt in tilts]
    mixes = [f"(x@{row})" for row in rotation.tolist()]
    text = "+".join(f"({z}**2-1)**2+{tilt}*{z}" for z, tilt in zip(mixes, tilts, strict=True))
    return problem("rotated_wells_4", [[-3, 3]] * 4, text, [z @ rotation for z in separable(axes)])


def winding_valley():
    """Wells along a narrow valley that follows a sine."""
    along = turning_points(lambda t: 0.2 * t - 3 * np.sin(3 * t), -4, 4)
    points = [[(t, np.sin(2 * t)) for t in kind] for kind in along]
    text = "cos(3*x[0])+0.1*x[0]**2+50*(x[1]-sin(2*x[0]))**2"
    return problem("winding_valley", [[-4, 4], [-2, 2]], text, points)


def concave_box():
    """Every corner is a minimum, and every edge has a saddle."""
    peaks = [0.3, 0.45, 0.6, 0.8]
    text = "".join(f"-(x[{i}]-{peak})**2" for i, peak in enumerate(peaks))
    return problem("concave_box_4", [[0, 1]] * 4, text, separable([([0, 1], [p]) for p in peaks]))


def rayleigh():
    """A quadratic form on the sphere is stationary at its eigenvectors."""
    root = np.random.default_rng(1).normal(size=(5, 5))
    modes = np.linalg.eigh(root + root.T)[1].T
    points = [[mode, -mode] for mode in modes[:2]]
    text = f"x@{(root + root.T).tolist()}@x"
    return problem("rayleigh_5", [[-1.2, 1.2]] * 5, text, points, equalities=["x@x-1"])


def islands():
    """A plane over three discs of very different sizes, the largest with a hole in it."""
    discs = [(-2.0, -1.0, 1.5), (2.0, 2.0, 0.5), (2.5, -2.5, 0.15)]
    inside = "*".join(f"((x[0]-({a}))**2+(x[1]-({b}))**2-{r}**2)" for a, b, r in discs)
    minima = [(a - 0.6 * r, b - 0.8 * r) for a, b, r in discs]
    points = minima, [(-2 + 0.6 * 0.5, -1 + 0.8 * 0.5)]
    rows = [inside, "0.25-(x[0]+2)**2-(x[1]+1)**2"]
    return problem("islands", [[-4, 4]] * 2, "3*x[0]+4*x[1]", points, (), rows, components=3)


def own_problems():
    return [rastrigin(), rotated_wells(), winding_valley(), concave_box(), rayleigh(), islands()]
