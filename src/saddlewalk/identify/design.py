"""A design: the choices that fix a network's structure, and their neighbours."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array, Indices
from saddlewalk.dynamics.network.network import Shape, Structure, state_space

STATES = (0, 1, 2, 3, 4, 6, 8, 12, 16)
HIDDEN = (4, 8, 16, 32)
CAUTION = 30.0
EXTRA = 0.3  # what feedthrough, a delay or less caution adds to a design's complexity


@dataclass(frozen=True)
class Design:
    """`states` leaves out the integrators: one more state for each output in `integrating`."""

    states: int
    hidden: int
    outputs: int
    feedthrough: bool
    delays: tuple[int, ...]  # per input
    idle: tuple[int, ...] = ()  # inputs that the network does not read
    integrating: tuple[int, ...] = ()
    caution: int = 0  # the decay that the evidence asks for is scaled by CAUTION to this power

    @property
    def shape(self) -> Shape:
        states = self.states + len(self.integrating)
        return Shape(states, len(self.delays), self.outputs, self.hidden)

    @property
    def linear(self) -> "Design":
        return replace(self, hidden=0, caution=int(bool(self.integrating)))

    @property
    def weights(self) -> int:
        return self.structure(1.0).size

    @property
    def complexity(self) -> float:
        return float(np.log(self.weights)) + EXTRA * (
            self.feedthrough + any(self.delays) + (self.caution < 0)
        )

    def structure(self, step: float | Array) -> Structure:
        s = self.shape
        structure = state_space(s, step, self.feedthrough)
        structure.free[:, s.u.start + np.array(self.idle, dtype=int)] = False
        # An integrator is its output, and nothing else reads it: its pole stays at exactly 1.
        for state, output in enumerate(self.integrating, self.states):
            structure.free[:, state] = structure.free[s.y.start + output] = False
            structure.base[s.y.start + output, state] = 1.0
        return structure

    def decay_groups(self) -> Indices:
        """The group of each entry of the weight matrix. A group's weights share one decay."""
        s = self.shape
        groups = np.zeros(s.matrix, dtype=np.int64)  # the linear part, inputs aside
        groups[s.a, s.x], groups[s.a, s.one], groups[s.x, s.h], groups[s.y, s.h] = 1, 2, 3, 4
        groups[s.a, s.u] = 5 + np.arange(s.inputs)
        groups[: s.a.start, s.u] = 5 + s.inputs + np.arange(s.inputs)
        return groups

    @property
    def group_count(self) -> int:
        return 5 + 2 * len(self.delays)


@dataclass(frozen=True)
class Wishes:
    """What the user has fixed; None is left to the data."""

    states: int | None = None
    hidden: int | None = None
    feedthrough: bool | None = None
    delays: tuple[int, ...] | None = None

    def allow(self, design: Design) -> bool:
        has = design.shape.states, design.hidden, design.feedthrough, design.delays
        wanted = self.states, self.hidden, self.feedthrough, self.delays
        reads_inputs = design.feedthrough or design.shape.states > 0
        return reads_inputs and all(w in (None, h) for w, h in zip(wanted, has, strict=True))


def neighbours(design: Design, delays: tuple[int, ...], overfits: bool) -> Iterator[Design]:
    """Designs that differ in one choice, the likeliest gain first. `delays` are those detected."""

    def with_states(rungs: int) -> Iterator[Design]:
        for states in _along(STATES, design.states, rungs):
            yield replace(design, states=states, feedthrough=design.feedthrough or not states)

    def with_hidden(rungs: int) -> Iterator[Design]:
        if design.hidden:
            yield from (replace(design, hidden=h) for h in _along(HIDDEN, design.hidden, rungs))

    way = -1 if overfits else 1
    yield from with_hidden(way)
    yield from with_states(way)
    yield from with_states(-way)
    yield replace(design, feedthrough=not design.feedthrough)
    if design.hidden and not design.integrating and not overfits:
        yield replace(design, caution=-1)
    yield from with_hidden(-way)
    yield from with_states(2 * way)
    yield replace(design, delays=delays)
    for i, delay in enumerate(design.delays):
        for other in (delay - 1, 0, delay + 1) if delay else ():
            yield replace(design, delays=(*design.delays[:i], other, *design.delays[i + 1 :]))


def _along(ladder: tuple[int, ...], value: int, rungs: int) -> list[int]:
    """The value so many rungs up or down, if the ladder reaches that far."""
    beyond = (
        [v for v in ladder if v > value] if rungs > 0 else [v for v in ladder[::-1] if v < value]
    )
    return beyond[abs(rungs) - 1 : abs(rungs)]
