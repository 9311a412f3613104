"""Models of every form that an exporter must handle."""

from dataclasses import replace

import numpy as np
from models import random_member, random_model

from saddlewalk.dynamics.network.parameterization import state_space
from saddlewalk.dynamics.network.shape import Shape

HOSTILE = ("a*/b", "/*c", "what??/", "line\nbreak\\", "°C θ", "<script>", "{{ 7 }}", "\u202e\0.")


def each_member(model, change):
    return replace(model, members=tuple(map(change, model.members)))


def mixed_ensemble():
    """Members of different sizes, settling times, delays, weights and drifts."""
    model = random_model(inputs=("a", "b", "c"), outputs=("p", "q"))
    rng, members = np.random.default_rng(1), []
    for states, hidden, settling, weight, delays, drift in [
        (3, 5, 200, [0.5, 0.1], (3, 0, 1), [0.5, 0]),
        (1, 2, 2, [0.2, 0.6], (1, 0, 1), [0.9, 0.2]),
        (0, 3, 20, [0.3, 0.0], (3, 0, 0), [0, 0]),
        (2, 0, 0, [0.0, 0.3], (0, 0, 0), [0, 0]),
    ]:
        member = random_member(Shape(states, 3, 2, hidden), rng, weight, delays)
        noise = replace(member.noise, drift=drift * member.noise.error, pole=np.array([0.9, 0.5]))
        members.append(replace(member, settling=settling, noise=noise))
    return replace(model, members=tuple(members))


def clipped():
    """Its state meets the limit at most steps."""

    def tighten(member):
        return replace(member, system=replace(member.network, limit=np.array([0.2, 1e100])))

    return each_member(random_model(members=2), tighten)


def integrating():
    """One state settles, and the other sums for ever."""

    def summing(member):
        weights = member.network.weights.copy()
        weights[:, 1], weights[1] = 0, 1e-3 * weights[1]
        weights[[1, 2], 1] = 1
        return replace(member, system=replace(member.network, weights=weights, limit=None))

    return each_member(random_model(members=2), summing)


def without_feedthrough():
    def thin(member):
        network = member.network
        free = state_space(network.shape, feedthrough=False).free
        return replace(member, system=replace(network, weights=network.weights * free))

    return each_member(random_model(3, 6, members=2), thin)


def saturated():
    """Its units' arguments run far beyond the point where tanh is 1."""

    def amplify(member):
        weights, s = member.network.weights.copy(), member.network.shape
        weights[s.a, s.u] *= 100
        return replace(member, system=replace(member.network, weights=weights))

    return each_member(random_model(), amplify)


CASES = {
    "single": random_model(dt=None),
    "mixed ensemble": mixed_ensemble(),
    "linear": random_model(delays=[2]).linear,
    "static": random_model(states=0),
    "gain behind a delay": random_model(states=0, hidden=0, delays=[1]),
    "clipped": clipped(),
    "integrating": integrating(),
    "without feedthrough": without_feedthrough(),
    "saturated": saturated(),
}
