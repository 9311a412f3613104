"""The user's variables and the optimiser's, which are of order one."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array, Mask
from saddlewalk.optimize.problem.differences import EPSILON
from saddlewalk.optimize.problem.region import Region


@dataclass(frozen=True)
class Space:
    """x = scale * u for the variables that are free. Scales are powers of two, so this is exact."""

    free: Mask
    template: Array  # holds the fixed variables
    scale: Array
    magnitude: Array  # of each free variable where it is near zero, in the user's units
    box: Region  # the bounds on u
    window: Region  # where fresh starts are drawn: the box, or about x0 where that is no guide
    outskirts: Region | None = None  # a wider window, for some of them

    @classmethod
    def of(cls, x0: Array | None, lower: Array, upper: Array) -> "Space":
        free = lower < upper
        box, ones = Region(lower[free], upper[free]), np.ones(np.count_nonzero(free))
        plain = cls(free, np.array(lower), ones, ones, box, box)
        return plain._within(box.lower, box.upper) if x0 is None else plain.about(x0, ones)

    @property
    def boxed(self) -> Mask:
        """The variables whose window is their box."""
        return (self.window.lower == self.box.lower) & (self.window.upper == self.box.upper)

    def about(self, x: Array, magnitude: Array, vast: float = 1e6) -> "Space":
        """With the window about x, where the box is `vast` times wider than that would be."""
        u = self.from_user(x)
        span = 4 * np.maximum(np.abs(u), magnitude / self.scale)
        span[self.box.upper - self.box.lower <= vast * span] = np.inf
        return replace(self._within(u - span, u + span), magnitude=magnitude)

    def around(self, points: Array) -> "Space":
        """With a window twice as wide as these values of u, and the old one as its outskirts."""
        middle = 0.5 * (points.min(axis=0) + points.max(axis=0))
        width = self.window.upper - self.window.lower
        span = np.where(self.boxed, np.inf, np.clip(np.ptp(points, axis=0), width / 16, 2 * width))
        # Variables of about one size probably share their unit, and walks do best in that.
        sizes = span * self.scale
        usual = np.median(sizes[~self.boxed])
        span = np.where((sizes < 4 * usual) & (usual < 4 * sizes), usual, sizes) / self.scale
        space = self._within(middle - span, middle + span)
        ratio = self.scale / space.scale
        return replace(
            space, outskirts=Region(self.window.lower * ratio, self.window.upper * ratio)
        )

    def _within(self, low: Array, high: Array) -> "Space":
        """Scaled to a window, which is given in the present u."""
        low, high = self.box.clip(low), self.box.clip(high)
        ratio = 2.0 ** np.round(np.log2(high - low))
        box = Region(self.box.lower / ratio, self.box.upper / ratio)
        window = Region(low / ratio, high / ratio)
        return replace(self, scale=self.scale * ratio, box=box, window=window, outskirts=None)

    def to_user(self, u: Array) -> Array:
        if len(u) == len(self.free):
            return u * self.scale
        x = self.template.copy()
        x[self.free] = u * self.scale
        return x

    def from_user(self, x: Array) -> Array:
        return x[self.free] / self.scale

    def length(self, u: Array) -> Array:
        """The box's width; but in a generous box, features are taken to be the size of x itself."""
        return np.minimum(10 * np.maximum(np.abs(u), self.magnitude / self.scale), 1.0)

    def steps(self, u: Array, power: float) -> Array:
        """Steps for differences: a power of the relative rounding error, times the length."""
        return self.length(u) * (EPSILON * self.coarseness(u)) ** power

    def coarseness(self, u: Array) -> Array:
        """By what factor rounding grows where a variable lies many widths away from zero."""
        return np.maximum(np.abs(u) / self.length(u), 1.0)
