"""The model structures that a climb may step to."""

from collections.abc import Iterator
from dataclasses import dataclass, replace

from saddlewalk.estimate.structure import ModelStructure

STATES = (0, 1, 2, 3, 4, 6, 8, 12, 16)
HIDDEN = (4, 8, 16, 32)


@dataclass(frozen=True)
class FixedOptions:
    """What the user has fixed; None is left to the data."""

    states: int | None = None
    hidden: int | None = None
    feedthrough: bool | None = None
    delays: tuple[int, ...] | None = None

    def allow(self, design: ModelStructure) -> bool:
        has = design.shape.states, design.hidden, design.feedthrough, design.delays
        wanted = self.states, self.hidden, self.feedthrough, self.delays
        reads_inputs = design.feedthrough or design.shape.states > 0
        return reads_inputs and all(w in (None, h) for w, h in zip(wanted, has, strict=True))


def neighbours(
    design: ModelStructure, delays: tuple[int, ...], overfits: bool
) -> Iterator[ModelStructure]:
    """Those that differ in one choice, the likeliest gain first. `delays` are those detected."""

    def with_states(rungs: int) -> Iterator[ModelStructure]:
        for states in _along(STATES, design.states, rungs):
            yield replace(design, states=states, feedthrough=design.feedthrough or not states)

    def with_hidden(rungs: int) -> Iterator[ModelStructure]:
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
