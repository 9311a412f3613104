"""The graph that a search builds: distinct minima, joined by saddles."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.errors import SaddlewalkError
from saddlewalk.optimize.local.descent import Termination
from saddlewalk.optimize.problem.protocol import Problem

CLOSE = 1e-3  # only points this close, in value or in place, are asked whether they are the same


@dataclass(frozen=True)
class Minimum:
    """Where a descent ended."""

    x: Array
    value: float
    termination: Termination
    move: str = ""  # the move that found it first
    work: float = 0.0  # spent by the search until then
    verified: bool = False  # stationary, with the right multiplier signs and no way down
    rough: bool = False  # the values about it show noise or a kink
    curvature: float | None = None  # the lowest, if computed; inf at a vertex
    flat: float = 0.0  # on a continuum that only its level identifies: how far values may differ
    zero_modes: Array | None = None  # (variables, count): the directions along its continuum
    exits: Array | None = None  # (count, variables): headings for walks; None until it is checked

    @property
    def checked(self) -> bool:
        return self.exits is not None

    @property
    def dimension(self) -> int:
        """Of the continuum that it stands for; 0 if it is isolated."""
        return int(bool(self.flat)) if self.zero_modes is None else self.zero_modes.shape[1]


@dataclass(frozen=True)
class Saddle:
    """A verified saddle of index one, and the minima that the flow reaches on its two sides."""

    x: Array
    value: float
    ends: tuple[int, int]
    flat: float = 0.0  # if it stands for a continuum of saddles: how far their values may differ


@dataclass
class _Fingerprints:
    """A table of points' fingerprints, sifted by one column first, so thousands stay cheap."""

    keys: list[int] = field(default_factory=list)
    rows: Array = field(default_factory=lambda: np.zeros((0, 0)))  # with room to grow

    def add(self, key: int, numbers: Array) -> None:
        if len(self.keys) == len(self.rows):
            self.rows = np.resize(self.rows, (2 * len(self.rows) + 1, len(numbers)))
        self.rows[len(self.keys)] = numbers
        self.keys.append(key)

    def matches(self, numbers: Array, tolerance: Array) -> list[int]:
        if self.keys and len(numbers) != self.rows.shape[1]:
            raise SaddlewalkError("fingerprint must always return as many numbers")
        if not self.keys:
            return []
        near = np.flatnonzero(
            np.abs(self.rows[: len(self.keys), -1] - numbers[-1]) <= tolerance[-1]
        )
        return [self.keys[i] for i in near[(np.abs(self.rows[near] - numbers) <= tolerance).all(1)]]


@dataclass
class Landscape:
    """Minima are keyed by numbers that stay valid while the search runs."""

    problem: Problem
    minima: dict[int, Minimum] = field(default_factory=dict)
    saddles: list[Saddle] = field(default_factory=list)
    starts: list[Array] = field(default_factory=list)  # feasible points where descents began
    _merged: dict[int, int] = field(default_factory=dict)
    _minima: _Fingerprints = field(default_factory=_Fingerprints)
    _saddles: _Fingerprints = field(default_factory=_Fingerprints)

    def ranked(self) -> list[int]:
        """The minima's keys, best first."""
        return sorted(self.minima, key=lambda key: self.minima[key].value)

    def best(self) -> Minimum | None:
        return min(self.minima.values(), key=lambda minimum: minimum.value, default=None)

    def add_minimum(self, found: Minimum) -> tuple[int, bool]:
        """The minimum's key, and whether it is new."""
        key = self._match(found)
        if key is None:
            key = len(self.minima) + len(self._merged)
            self._put(key, found)
            return key, True
        self._keep_better(key, found)
        return key, False

    def revise(self, key: int, checked: Minimum) -> None:
        """Put a minimum's checked form in its place. It may turn out to be one already known."""
        key = self.resolve(key)
        old = self.minima.pop(key)
        self._put(key, checked := replace(checked, move=old.move, work=old.work))
        while (twin := self._match(checked, skip=key)) is not None:
            key, later = sorted((key, twin))
            self._keep_better(key, self.minima.pop(later))
            self._merged[later] = key
        if checked.dimension:
            self._refute_plateaus()

    def lower_to(self, point: Minimum) -> None:
        """Make a point the best: in the place of a minimum that is the same one, or beside it."""
        key = self.add_minimum(point)[0]
        self.minima[key] = replace(self.minima[key], x=point.x, value=point.value)

    def add_saddle(self, found: Saddle) -> None:
        if known_as := self.problem.fingerprint(found.x):
            if not self._saddles.matches(*known_as):
                self._saddles.add(len(self.saddles), known_as[0])
                self.saddles.append(found)
            return
        if found.flat and any(_level(found, known) for known in self.saddles):
            return
        ends = {self.resolve(end) for end in found.ends}
        apart = min(np.linalg.norm(found.x - self.minima[end].x) for end in ends)
        for known in (self.saddles[i] for i in _close(found, self.saddles)):
            if np.linalg.norm(found.x - known.x) < CLOSE * apart or self.problem.same(
                found.x, known.x
            ):
                return
        self.saddles.append(found)

    def resolve(self, key: int) -> int:
        """The key that a minimum has now."""
        while key in self._merged:
            key = self._merged[key]
        return key

    def listing(
        self, keep: Callable[[Minimum], bool] = lambda _: True
    ) -> tuple[list[Minimum], list[Saddle]]:
        """The minima and saddles, lowest first, with the saddles' ends as places in that list."""
        places = {key: i for i, key in enumerate(k for k in self.ranked() if keep(self.minima[k]))}
        saddles = []
        for saddle in sorted(self.saddles, key=lambda saddle: saddle.value):
            a, b = sorted(places.get(self.resolve(end), -1) for end in saddle.ends)
            if a >= 0:
                saddles.append(replace(saddle, ends=(a, b)))
        return [self.minima[key] for key in places], saddles

    def _refute_plateaus(self) -> None:
        """Far out, a faint slope is lost in rounding, as on an atom that has left its cluster.

        That shows as more zero modes than the symmetries give the best minimum.
        """
        verified = {key: minimum for key, minimum in self.minima.items() if minimum.verified}
        best = min(verified.values(), key=lambda minimum: minimum.value, default=None)
        for key, minimum in verified.items():
            if (
                best
                and 0 < best.dimension < minimum.dimension
                and np.abs(minimum.x - best.x).max() > 1
            ):
                self.minima[key] = replace(minimum, verified=False, curvature=None)

    def _put(self, key: int, minimum: Minimum) -> None:
        self.minima[key] = minimum
        if known_as := self.problem.fingerprint(minimum.x):
            self._minima.add(key, known_as[0])

    def _match(self, found: Minimum, skip: int | None = None) -> int | None:
        if known_as := self.problem.fingerprint(found.x):
            matches = map(self.resolve, self._minima.matches(*known_as))
            if (key := next((key for key in matches if key != skip), None)) is not None:
                return key
        keys = [key for key in self.minima if key != skip]
        known = [self.minima[key] for key in keys]
        for i in [] if known_as else _close(found, known):
            if self.problem.same(found.x, known[i].x):
                return keys[i]
        if found.flat or any(minimum.flat for minimum in known):
            return next((k for k, m in zip(keys, known, strict=True) if _level(found, m)), None)
        return None

    def _keep_better(self, key: int, other: Minimum) -> None:
        pair = self.minima[key], other
        better = min(pair, key=lambda m: (not m.verified, not m.flat, not m.checked, m.value))
        first = min(pair, key=lambda m: m.work)
        self.minima[key] = replace(better, move=first.move, work=first.work)


def _close(found: Minimum | Saddle, known: Sequence[Minimum | Saddle]) -> list[int]:
    if not known:
        return []
    gaps = np.abs(np.array([point.value for point in known]) - found.value)
    distances = np.abs(np.array([point.x for point in known]) - found.x).max(axis=1)
    close = np.flatnonzero((gaps <= CLOSE * abs(found.value)) | (distances <= CLOSE))
    return close[np.argsort(distances[close])].tolist()


def _level(a: Minimum | Saddle, b: Minimum | Saddle) -> bool:
    """Whether one of the two stands for a continuum, and the other lies at its level."""
    return any(abs(a.value - b.value) <= m.flat for m in (a, b) if m.flat)
