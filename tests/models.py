"""Models with seeded random weights, for tests that need no fit."""

import numpy as np

from saddlewalk.data.records import Channel
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.model.member import Member, Noise
from saddlewalk.model.model import Model
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.start import StatePrior
from saddlewalk.model.training import HeldOut, Minimum, Saddle, Training


def random_member(shape, rng, weight=1.0, delays=None):
    """A contracting network."""
    weights = 0.3 * rng.normal(size=shape.matrix)
    weights[shape.a, shape.h] = 0
    weights[shape.x, shape.h] /= max(shape.hidden, 1)
    weights[shape.x, shape.x] = 0.7 * np.linalg.qr(rng.normal(size=(shape.states,) * 2))[0]
    limit = np.full(shape.states, 20.0) if shape.hidden else None
    prior = StatePrior.of(rng.normal(size=(200, shape.states)))
    errors = np.full(shape.outputs, 1e-4)
    noise = Noise(errors, errors / 2, 1e-5 * np.eye(shape.states), 0 * errors, 0 * errors)
    weight, delays = np.full(shape.outputs, weight), tuple(delays or [0] * shape.inputs)
    return Member(Network(shape, weights, limit), prior, noise, 200, weight, delays)


def random_scaling(count, rng):
    offset, scale = 10 * rng.normal(size=count), rng.uniform(0.5, 5, count)
    return Scaling(offset, scale, offset - 6 * scale, offset + 6 * scale)


def random_model(
    states=2, hidden=3, inputs=("u",), outputs=("y",), members=1, delays=None, dt=0.1, seed=0
):
    rng = np.random.default_rng(seed)
    shape = Shape(states, len(inputs), len(outputs), hidden)
    minima = tuple(Minimum(v, v, 1.1 * v, 1e-5, "fresh start") for v in (0.01, 0.02, 0.04))
    held_out = HeldOut(200, *((error,) * len(outputs) for error in (0.01, 0.02, 0.1, 1.0)))
    moves, saddles = (("fresh start", 3),), (Saddle(0.05, (0, 1)),)
    return Model(
        tuple(random_member(shape, rng, 1 / members, delays) for _ in range(members)),
        tuple(Channel(name, "V") for name in inputs),
        tuple(Channel(name, "mm") for name in outputs),
        dt,
        random_scaling(len(inputs), rng),
        random_scaling(len(outputs), rng),
        np.full(len(outputs), 1e-4),
        (random_member(shape._replace(hidden=0), rng, 1.0, delays),),
        Training(1000, 1, seed, "stable", 10.0, held_out, (), (), moves, minima, saddles),
    )


def random_inputs(model, samples, seed=0):
    """Inputs within the model's training range."""
    scaled = np.random.default_rng(seed).uniform(-2, 2, (samples, len(model.inputs)))
    return model.u_scaling.to_physical(scaled)
