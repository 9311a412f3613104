"""The model structures that a race may try."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from typing import get_args

import numpy as np

from saddlewalk.arrays import Mask
from saddlewalk.estimate.structure import ModelStructure, NoiseModel
from saddlewalk.identify.policy import POLICY


@dataclass(frozen=True)
class FixedOptions:
    """What the user has fixed; None is left to the data."""

    states: int | None = None
    hidden: int | None = None
    feedthrough: bool | None = None
    delays: tuple[int, ...] | None = None

    def allow(self, s: ModelStructure) -> bool:
        deaf = len(s.idle) == len(s.delays)  # The mean has no feedthrough to speak of.
        has = s.shape.states, s.hidden, s.feedthrough and not deaf, s.delays
        wanted = self.states, self.hidden, self.feedthrough, self.delays
        return all(w in (None, h) for w, h in zip(wanted, has, strict=True))


def makes_sense(s: ModelStructure) -> bool:
    """An unstable plant needs a predictor, and an integrator's errors add up like a drift."""
    noises = {"stable": get_args(NoiseModel), "unstable": ["innovation"], "integrating": ["drift"]}
    if s.clips and s.predicts:  # A predictor would read the clipped values.
        return False
    acts = s.feedthrough or s.shape.states > 0
    return acts and s.noise in noises[s.plant] and s.states >= s.predicts


def facts(s: ModelStructure) -> int:
    """How many things the summary would state of it, each of which must be beyond chance."""
    responds = len(s.idle) < len(s.delays)
    return (
        responds * (1 + (s.feedthrough and s.states > 0))
        + any(s.delays)
        + (s.plant != "stable")
        + bool(s.clips)
    )


def agrees(s: ModelStructure, leader: ModelStructure) -> bool:
    """Whether all that the summary says of the leader is true of this one too."""
    same = (s.plant, s.delays, s.clips) == (leader.plant, leader.delays, leader.clips)
    # Averaging does not remove a spare state of a linear or static model; its pole would mislead.
    spare = not (leader.hidden and leader.shape.states) and s.states > leader.states
    return (
        same
        and not spare
        and s.feedthrough <= leader.feedthrough
        and set(s.idle) >= set(leader.idle)
    )


def neighbours(
    s: ModelStructure, delays: tuple[int, ...], idle: Mask
) -> Iterator[tuple[str, ModelStructure]]:
    """Those that differ in one choice, the likeliest gain first, each with the name of that change.

    `delays` are those detected, and `idle` marks the inputs that seem to have no effect.
    """

    def resized(states: int, hidden: int) -> ModelStructure:
        n, units = _along(POLICY.states, s.states, states), _along(POLICY.hidden, s.hidden, hidden)
        return replace(
            s, states=n, hidden=units, feedthrough=s.feedthrough or not n + s.integrators
        )

    if len(s.idle) == len(s.delays):
        return
    if not idle.all():
        kept = tuple(0 if drop else delay for drop, delay in zip(idle, s.delays, strict=True))
        yield "fewer inputs", replace(s, idle=tuple(np.flatnonzero(idle).tolist()), delays=kept)
    yield "more states", resized(1, 0)
    yield "more units", resized(0, 1)
    yield "feedthrough", replace(s, feedthrough=not s.feedthrough)
    yield "fewer states", resized(-1, 0)
    yield "no delays", replace(s, delays=(0,) * len(delays))
    yield "delays", replace(s, delays=tuple(0 if i in s.idle else d for i, d in enumerate(delays)))
    yield from ((noise, replace(s, noise=noise)) for noise in get_args(NoiseModel))
    yield "fewer units", resized(0, -1)
    yield "no clip", replace(s, clips=())
    order = s.shape.states
    yield "stable", replace(s, plant="stable", states=order)
    yield (
        "integrating",
        replace(s, plant="integrating", noise="drift", states=order - len(s.outputs)),
    )
    for i, delay in enumerate(s.delays):
        for other in (0, delay - 1, delay + 1) if delay == delays[i] > 0 else (delays[i], 0):
            if i not in s.idle:
                yield (
                    f"delay {i} of {other}",
                    replace(s, delays=(*s.delays[:i], other, *s.delays[i + 1 :])),
                )


def _along(ladder: tuple[int, ...], value: int, rungs: int) -> int:
    """The value so many rungs up or down, or as far as the ladder goes."""
    beyond = (
        [v for v in ladder if v > value] if rungs > 0 else [v for v in ladder[::-1] if v < value]
    )
    return [value, *beyond][min(abs(rungs), len(beyond))]


def linear_openings(
    plain: ModelStructure, delays: tuple[int, ...], fixed: FixedOptions
) -> list[ModelStructure]:
    """A few orders, with and without the delays; then the mean, and each other kind of plant."""
    base = replace(plain, noise="mild drift", feedthrough=fixed.feedthrough is not False)
    orders = [2, 4, 1] if fixed.states is None else [fixed.states]
    stable = [replace(base, states=n, delays=d) for n in orders for d in (plain.delays, delays)]
    strict = [replace(s, feedthrough=False) for s in stable if s.states == orders[0]]
    drifting = [replace(s, noise="drift") for s in stable if s.states == min(orders)]
    deaf = replace(plain, noise="drift", idle=tuple(range(len(delays))))
    late = [replace(base, states=n, delays=fixed.delays or plain.delays) for n in orders[:2]]
    summing = [
        replace(
            s,
            plant="integrating",
            noise="drift",
            states=s.states - (len(s.outputs) if fixed.states else 1),
        )
        for s in late[:1]
    ]
    growing = [
        replace(
            s, plant="unstable", noise="innovation", feedthrough=bool(fixed.feedthrough), clips=()
        )
        for s in late
    ]
    openings = dict.fromkeys([*stable[:4], *drifting, *strict, *stable, deaf, *summing, *growing])
    return [s for s in openings if makes_sense(s) and fixed.allow(s)]


def network_openings(
    linear: ModelStructure, fixed: FixedOptions, samples: int
) -> list[ModelStructure]:
    """A linear model can miss the order, and take a nonlinearity for a delay or an integrator."""
    hidden = fixed.hidden or POLICY.hidden[1 + (samples > POLICY.few_samples)]
    idle = () if len(linear.idle) == len(linear.delays) else linear.idle
    base = replace(linear, hidden=hidden, idle=idle, feedthrough=fixed.feedthrough is not False)
    plain = replace(base, plant="stable", clips=(), delays=fixed.delays or (0,) * len(base.delays))
    orders = [2, 4] if fixed.states is None else [fixed.states]
    noises: list[NoiseModel] = ["white", "mild drift"]
    grid = [replace(plain, states=n, noise=noise) for n in orders for noise in noises]
    openings = dict.fromkeys([*grid[:1], base, *grid])
    return [s for s in openings if makes_sense(s) and fixed.allow(s)]
