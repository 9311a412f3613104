"""Simulated plants with the faults of real ones, on which the defaults are developed.

Each function takes a length and a generator, and gives u and the noise-free y, (time, channels).
"""

import numpy as np
from scipy.signal import butter, lfilter


def steps(samples, rng, hold=10, channels=1):
    levels = rng.uniform(-2, 2, (samples // hold + 1, channels))
    return np.repeat(levels, hold, axis=0)[:samples]


def smooth(samples, rng, cutoff=0.2):
    signal = lfilter(*butter(3, cutoff), rng.normal(size=(samples, 1)), axis=0)
    return signal / signal.std()


def _lag(signal, *poles):
    denominator = np.poly(poles).real
    return lfilter([0, denominator.sum()], denominator, signal, axis=0)


def saturation(samples, rng):
    u = steps(samples, rng)
    return u, _lag(np.clip(u, -1, 0.6), 0.85, 0.6)


def dead_time(samples, rng):
    u = steps(samples, rng, hold=7)
    late = np.r_[np.zeros((14, 1)), u[:-14]]
    return u, _lag(late + 0.25 * late**2, 0.9)


def backlash(samples, rng):
    u = smooth(samples, rng, 0.1)
    gear = np.zeros_like(u)
    for k in range(1, samples):
        gear[k] = np.clip(gear[k - 1], u[k] - 0.4, u[k] + 0.4)
    return u, _lag(gear, 0.7)


def resonance(samples, rng):
    """A lightly damped, hardening spring."""
    u, y, x, v = smooth(samples, rng, 0.3), np.zeros((samples, 1)), 0.0, 0.0
    for k in range(samples):
        y[k] = x
        for _ in range(4):
            v += 0.1 * (0.3 * u[k, 0] - 0.08 * v - x - 0.3 * x**3)
            x += 0.1 * v
    return u, y


def friction(samples, rng):
    """The speed of a mass with Coulomb and viscous friction."""
    u, y, v = smooth(samples, rng, 0.05), np.zeros((samples, 1)), 0.0
    for k in range(samples):
        y[k] = v
        free = 0.95 * v + 0.05 * u[k, 0]
        v = np.sign(free) * max(abs(free) - 0.05 * 0.4, 0)
    return u, y


def servo(samples, rng):
    """The position of that mass: an integrating plant."""
    u, speed = friction(samples, rng)
    return u, np.cumsum(speed, axis=0) / 50


def drift(samples, rng):
    """A static nonlinearity behind a lag, with a disturbance that wanders."""
    u = steps(samples, rng)
    wander = _lag(rng.normal(size=(samples, 1)), 0.995)
    return u, np.tanh(_lag(u, 0.8)) + 2 * wander


def linear(samples, rng):
    u = smooth(samples, rng, 0.5)
    return u, _lag(u, 0.8 + 0.4j, 0.8 - 0.4j, 0.5)


def coupled(samples, rng):
    """Three inputs, of which one is idle, and two outputs."""
    u = steps(samples, rng, hold=6, channels=3)
    first = _lag(np.tanh(u[:, 0]) + 0.3 * u[:, 1], 0.8)
    return u, np.c_[first, 50 * _lag(first * u[:, 1], 0.6)]


# Each plant, the length of its training record, and its noise as a share of the output's spread.
PLANTS = {
    "saturation": (saturation, 600, 0.02),
    "heavy noise": (saturation, 1000, 0.5),
    "dead time": (dead_time, 600, 0.05),
    "backlash": (backlash, 1000, 0.02),
    "resonance": (resonance, 1000, 0.02),
    "friction": (friction, 1000, 0.02),
    "servo": (servo, 2000, 0.002),
    "drift": (drift, 800, 0.02),
    "linear": (linear, 500, 0.1),
    "coupled": (coupled, 700, 0.02),
}


def records(name, seed):
    """A noisy training record, and a noise-free test record of 1,000 samples."""
    plant, samples, noise = PLANTS[name]
    rng = np.random.default_rng(seed)
    u, y = plant(samples, rng)
    return (u, y + noise * y.std(axis=0) * rng.normal(size=y.shape)), plant(1000, rng)
