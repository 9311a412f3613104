"""The ways of finding another minimum: parts that are handed to the search."""

from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import Protocol

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.errors import SaddlewalkError
from saddlewalk.optimize.local.feasibility import escape
from saddlewalk.optimize.problem.region import Region, row_norms
from saddlewalk.optimize.search.job import Job
from saddlewalk.optimize.search.landscape import Landscape, Minimum

Rng = np.random.Generator
Attempt = Callable[[Job], object]  # pure and picklable: a partial of a module's function
Way = tuple[Array, float, bool]  # a walk's heading, its first stride, and whether it steers
MAX_FRUITLESS_WALKS = 100
BATCH = 10  # quick walks that share one Hessian
WALKS_PER_SADDLE = 18
METHODS = ("default", "trajectory", "multistart")


class Move(Protocol):
    """Plans attempts between rounds. It may keep notes, so each search needs its own."""

    name: str
    prior_credit: float  # the credit that it starts with; a fresh start has 1
    finite: bool  # it has a list to get through, which a map of the landscape waits for

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt | None:
        """The next attempt, or None if there is none for now."""


@dataclass
class FreshStart:
    """Descend from a point that `sample` draws, inside the task."""

    sample: Callable[[Rng], Array]
    name: str = "fresh start"
    prior_credit: float = 1.0
    finite: bool = False

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt:
        return partial(_start_anew, self.sample)


@dataclass
class SpreadStart:
    """Descend from the emptiest part of a box: of some draws, the farthest from what is known."""

    box: Region
    name: str = "fresh start"
    prior_credit: float = 1.0
    finite: bool = False
    _starts: list[Array] = field(default_factory=list)

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt:
        from scipy.spatial.distance import cdist

        seen = self._starts[-500:] + [minimum.x for minimum in landscape.minima.values()][-500:]
        draws = rng.uniform(self.box.lower, self.box.upper, (32, len(self.box.lower)))
        self._starts.append(draws[cdist(draws, seen).min(axis=1).argmax() if seen else 0])
        return partial(Job.descend_from, x=self._starts[-1])


@dataclass
class Perturb:
    """Descend from a good minimum that `change` has altered, inside the task."""

    change: Callable[[Array, Rng], Array]
    name: str = "hop"
    prior_credit: float = 0.5
    finite: bool = False
    best_chance: float = (
        0.7  # the chance of choosing the best minimum, then the next best, and so on
    )

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt | None:
        ranked = landscape.ranked()
        if not ranked:
            return None
        key = ranked[(rng.geometric(self.best_chance) - 1) % len(ranked)]
        return partial(_start_nearby, self.change, landscape.minima[key].x)


def hop(x: Array, rng: Rng, size: float = 0.5) -> Array:
    """Shake a few variables or many, by up to about `size` each."""
    count = int((len(x) + 1) ** rng.random() ** 2)
    moved = x.copy()
    moved[rng.choice(len(x), count, replace=False)] += (
        size * 10 ** -rng.random() * rng.normal(size=count)
    )
    return moved


@dataclass
class SaddleWalk:
    """Leave each minimum, best first, by its soft modes, its walls and toward its neighbours.

    With `q`, leave it as the paper does instead: from q points scattered around it by `spread`.
    """

    stride: float = 0.05
    q: int | None = None
    spread: float = 0.01
    epsilon: float | None = None  # how far from a saddle the descents on its sides begin
    neighbours: bool = False  # of no use where symmetries make distances meaningless
    continua: bool = False  # whether to leave minima with zero modes too
    name: str = "saddle walk"
    prior_credit: float = 0.2
    finite: bool = True
    _tried: dict[int, list[Array]] = field(default_factory=dict)  # headings from each minimum
    _pairs: set[frozenset[int]] = field(default_factory=set)  # neighbours already walked between
    _done: dict[int, int] = field(default_factory=dict)  # how many minima were known at the time
    _finds: int = 0
    _fruitless: int = 0

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt | None:
        count, keys = len(landscape.minima), landscape.ranked()
        if self._finds != count + len(landscape.saddles):
            self._finds, self._fruitless = count + len(landscape.saddles), 0
        if self.neighbours and not self.q:  # a map needs every minimum's likeliest walks first
            keys.sort(key=lambda key: len(self._tried.get(key, ())))
        for key in keys:
            minimum = landscape.minima[key]
            if not minimum.checked and key not in self._tried:
                self._tried[key] = []
                return partial(Job.check, key=key, minimum=minimum)
            if minimum.curvature is None or count <= 1.2 * self._done.get(key, 0):
                continue
            if minimum.dimension and (minimum.zero_modes is None or not (self.q or self.continua)):
                continue
            tried = self._tried.setdefault(key, [])
            way = self._scatter(minimum.x, tried, rng) if self.q else self._untried(landscape, key)
            if way is not None:
                heading, stride, steer = way
                tried += [heading] if steer else []
                self._fruitless += 1
                return partial(_cross, minimum, heading, stride, steer, self.epsilon)
            self._done[key] = count
        return None

    def _scatter(self, x: Array, tried: list[Array], rng: Rng) -> Way | None:
        if len(tried) >= (self.q or 0):
            return None
        offset = self.spread * rng.normal(size=len(x))
        distance = float(np.linalg.norm(offset))
        return offset / distance, max(distance, self.spread), True

    def _untried(self, landscape: Landscape, key: int) -> Way | None:
        """Straight to a neighbour not yet linked; or else by an exit unlike those already taken."""
        x, exits, stride = landscape.minima[key].x, landscape.minima[key].exits, self.stride
        assert exits is not None
        taken, linked = list(self._tried[key]), {key}
        for saddle in landscape.saddles:
            if key in (ends := [landscape.resolve(end) for end in saddle.ends]):
                taken.append((saddle.x - x) / np.linalg.norm(saddle.x - x))
                linked.update(ends)
        if self.neighbours and len(landscape.minima) > 1 and not landscape.minima[key].dimension:
            keys, offsets = _neighbours(landscape, key)
            distances = row_norms(offsets)
            for other, offset, distance in zip(keys, offsets, distances, strict=True):
                if other not in linked and (pair := frozenset((key, other))) not in self._pairs:
                    self._pairs.add(pair)
                    return offset / distance, min(2 * stride, distance / 8), False
            stride = min(stride, distances.min(initial=np.inf) / 8)
            if self._fruitless > MAX_FRUITLESS_WALKS:
                return None
        for heading in exits:
            if not taken or (np.array(taken) @ heading).max() < 0.99:
                return heading, stride, True
        return None


@dataclass
class RandomWalks:
    """Leave each minimum that has zero modes by quick walks, more of them the more they find.

    Such landscapes are those of particles, where a minimum has far more saddles than soft modes.
    """

    stride: float
    least: float  # walks from each minimum
    name: str = "random walks"
    prior_credit: float = 1.0
    finite: bool = True
    _walked: Counter[int] = field(default_factory=Counter)
    _saddles: Counter[int] = field(default_factory=Counter)  # of each minimum
    _known: tuple[Array, Array] | None = None  # the saddles' values and points

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt | None:
        minima, saddles = landscape.minima, landscape.saddles
        keys = [key for key, m in minima.items() if m.verified and m.zero_modes is not None]
        if not keys:
            return None
        if self._known is None or len(self._known[0]) < len(saddles):
            points = np.reshape([saddle.x for saddle in saddles], (-1, len(minima[keys[0]].x)))
            self._known = np.array([saddle.value for saddle in saddles]), points
            self._saddles = Counter(k for s in saddles for k in set(map(landscape.resolve, s.ends)))

        def share_done(key: int) -> float:
            return self._walked[key] / (self.least + WALKS_PER_SADDLE * self._saddles[key])

        key = min(keys, key=lambda key: (share_done(key), minima[key].value))
        if share_done(key) >= 1:
            return None
        self._walked[key] += BATCH
        return partial(_explore, minima[key], self.stride, self._known)


@dataclass
class Escape:
    """Leave a minimum's feasible component over a pass of the violation, and descend beyond."""

    stride: float = 0.02
    tries: int = 2  # from each minimum
    name: str = "escape"
    prior_credit: float = 0.2
    finite: bool = True
    _tried: dict[int, int] = field(default_factory=dict)

    def propose(self, landscape: Landscape, rng: Rng) -> Attempt | None:
        for key in landscape.ranked():
            if (tried := self._tried.get(key, 0)) < self.tries:
                self._tried[key] = tried + 1
                x = landscape.minima[key].x
                # Tries come in opposite pairs, so that both sides of an equality are seen.
                heading = np.random.default_rng([key, tried // 2]).normal(size=len(x))
                heading *= (-1) ** tried / np.linalg.norm(heading)
                return partial(_start_beyond, x, heading, self.stride)
        return None


def choose_moves(
    method: str | None, fresh: Move, walk: SaddleWalk, others: list[Move], q: int = 30
) -> tuple[list[Move], bool]:
    """A method's moves, and whether they share the budget by merit or else take turns in order.

    The paper's method walks until a component is exhausted, then escapes from it or starts anew.
    """
    require_method(method)
    if method in (None, "default"):
        return [fresh, *others, walk], True
    if method == "multistart":
        return [fresh], True
    walk.q = walk.q or q
    return [walk, *(move for move in others if isinstance(move, Escape)), fresh], False


def require_method(method: str | None) -> None:
    if method not in (None, *METHODS):
        raise SaddlewalkError(f"method must be one of {', '.join(METHODS)}, not {method!r}")


def _neighbours(landscape: Landscape, key: int) -> tuple[list[int], Array]:
    """Minima with no third one between (Gabriel's graph), nearest first, and their offsets."""
    from scipy.spatial.distance import cdist

    keys = [other for other in landscape.minima if other != key]
    offsets = np.array([landscape.minima[other].x for other in keys]) - landscape.minima[key].x
    nearest = np.argsort(row_norms(offsets))[:32]
    offsets, distances = offsets[nearest], row_norms(offsets[nearest])
    detours = cdist(offsets, offsets, "sqeuclidean") + distances**2 + np.diag(distances**2)
    direct = detours.min(axis=1) > 1.1 * distances**2
    return [keys[i] for i in nearest[direct]], offsets[direct]


def _cross(
    start: Minimum, heading: Array, stride: float, steer: bool, epsilon: float | None, job: Job
) -> None:
    job.cross(start, heading, stride, steer, epsilon)


def _explore(start: Minimum, stride: float, known: tuple[Array, Array], job: Job) -> None:
    job.explore(start, BATCH, stride, known)


def _start_anew(sample: Callable[[Rng], Array], job: Job) -> None:
    job.descend_from(sample(job.rng))


def _start_nearby(change: Callable[[Array, Rng], Array], x: Array, job: Job) -> None:
    job.descend_from(change(x, job.rng))


def _start_beyond(x: Array, heading: Array, stride: float, job: Job) -> None:
    job.descend_from(escape(job.problem.feasible_region(x), x, heading, stride, job.stopped))
