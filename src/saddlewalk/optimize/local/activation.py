"""A quick walk to a saddle on one gradient a step, for landscapes that need thousands of walks.

As in the activation-relaxation technique, the point is pushed along a heading and relaxed across
it until a curvature turns negative. Then it climbs the lowest mode and falls along the others. The
Hessian is the minimum's, carried along by Bofill's update.
"""

from collections.abc import Callable

import numpy as np

from saddlewalk.arrays import Array

MAX_STEPS = 150
FARTHEST = 40  # strides from the minimum
ANHARMONIC = 0.25  # over a stride, the gradient departs from H s by about this share


def anharmonic_length(gradient: Callable[[Array], Array], curvatures: Array, step: Array) -> float:
    """The stride that suits a minimum at the origin, found by scaling a trial step."""
    for _ in range(4):
        linear = curvatures * step
        departure = np.linalg.norm(gradient(step) - linear) / np.linalg.norm(linear)
        step = step * np.clip(np.nan_to_num(ANHARMONIC / departure, nan=0.0), 0.25, 1.5)
    return float(np.linalg.norm(step))


def activate(
    gradient: Callable[[Array], Array], curvatures: Array, push: Array, stride: float
) -> tuple[Array, Array] | None:
    """A likely saddle and its unstable mode, in the coordinates of a minimum's normal modes.

    The minimum lies at the origin, with these `curvatures`. It is left by `push` or further.
    """
    hessian: Array = np.diag(curvatures)
    z: Array = np.zeros(len(push))
    slope: Array = np.zeros(len(push))
    distance, pushing = np.linalg.norm(push), True
    heading = push / distance
    for _ in range(MAX_STEPS):
        if not pushing or z @ heading > distance:
            values, modes = np.linalg.eigh(hessian)
            pushing &= bool(values[0] > 0 and z @ heading < 0.75 * FARTHEST * stride)
        if pushing:
            along = 0.5 * stride * heading
            step: Array = along + _across(hessian, slope + hessian @ along, heading, stride)
        else:
            # Rational-function steps: Newton's for a small slope, and never over two strides.
            slopes = slope @ modes
            shares = -2 * slopes / (np.abs(values) + np.hypot(values, slopes / stride))
            shares[0] *= -1
            step = _within(modes @ shares, stride)
            if step @ step < (1e-4 * stride) ** 2:
                return (z + step, modes[:, 0]) if values[0] < 0 else None
        z, before = z + step, slope
        slope = gradient(z)
        if not np.isfinite(slope.sum()) or z @ z > (FARTHEST * stride) ** 2:
            return None
        hessian = hessian + _bofill(step, slope - before - hessian @ step)
    return None


def _across(hessian: Array, slope: Array, heading: Array, stride: float) -> Array:
    """A step down in the plane normal to the heading."""
    plane = np.eye(len(heading)) - np.outer(heading, heading)
    stiff = np.abs(hessian).max() * np.outer(heading, heading)
    values, modes = np.linalg.eigh(plane @ hessian @ plane + stiff)
    slopes = slope @ plane @ modes
    return _within(-modes @ (slopes / (np.abs(values) + np.abs(slopes) / stride)), stride)


def _within(step: Array, length: float) -> Array:
    return step * (length / max(float(np.sqrt(step @ step)), length))


def _bofill(step: Array, miss: Array) -> Array:
    """The symmetric rank-one update and Powell's, weighted by cos^2 and sin^2 of the angle between
    the step and the gradient's `miss` of its prediction. Neither forces a curvature's sign."""
    ss, ms, mm = step @ step, miss @ step, miss @ miss + 1e-300
    half = np.outer(miss - 0.5 * ms / ss * step, step / ss)
    return ms / (ss * mm) * np.outer(miss, miss) + (1 - ms**2 / (ss * mm)) * (half + half.T)
