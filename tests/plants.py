"""A small plant whose truth is known: x[k+1] = 0.8 x[k] + 0.5 tanh(u[k]), y = x."""

import numpy as np


def steps(samples=300, seed=0, hold=8):
    levels = np.random.default_rng(seed).uniform(-2, 2, samples // hold + 1)
    return np.repeat(levels, hold)[:samples]


def respond(u, x=0.0):
    y = np.empty(len(u))
    for k, value in enumerate(u):
        y[k] = x
        x = 0.8 * x + 0.5 * np.tanh(value)
    return y


def record(samples=300, seed=0, x=0.0, noise=0.01):
    u = steps(samples, seed)
    return u, respond(u, x) + noise * np.random.default_rng(seed + 100).normal(size=samples)


def error(model, u=None, y=None):
    """A free run's RMSE on a fresh record that begins mid-transient, over the output's spread."""
    if u is None:
        u, y = record(300, seed=99, x=1.5, noise=0)
    y_hat = model.simulate(u, y_start=y[:40])
    return np.sqrt(np.mean((y_hat - y.reshape(y_hat.shape))[40:] ** 2 / y.var(axis=0)))
