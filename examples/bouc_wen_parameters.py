"""Recover the physical parameters of a hysteretic oscillator from its noisy displacement.

python examples/bouc_wen_parameters.py
"""

import numpy as np
from scipy.signal import resample

import saddlewalk as sw

MASS = 2.0  # kg, given
# beta only appears in products, so those are the parameters.
TRUE = {"stiffness": 5e4, "damping": 10.0, "alpha": 5e4, "beta_gamma": 800.0, "beta_delta": -1100.0}


def slope(x, force, p):
    y, v, z = x
    hysteresis = p["alpha"] * v - p["beta_gamma"] * abs(v) * z - p["beta_delta"] * v * abs(z)
    return v, (force - p["stiffness"] * y - p["damping"] * v - z) / MASS, hysteresis


def parabola(u, share):
    """The force within a step, from its values at the start, the middle and the end."""
    start, middle, end = u
    return start + share * (end - start) + 4 * share * (1 - share) * (middle - (start + end) / 2)


def oscillator(seed=0):
    """The model, within bounds that span a factor of 100 and lie at random about the truth."""
    rng = np.random.default_rng(seed)
    centres = {name: value * 10 ** rng.uniform(-0.9, 0.9) for name, value in TRUE.items()}
    return sw.Dynamics(
        step=sw.rk4(slope, sw.systems.BOUC_WEN_DT, substeps=3, between=parabola),
        output=lambda x, u, p: x[0],
        parameters=centres,
        state=3,
        bounds={name: sorted([centre / 10, centre * 10]) for name, centre in centres.items()},
    )


def experiment(samples, seed=0, noise=0.01):
    """One period of a multisine, and the displacement with `noise` times its RMS added."""
    force, y = sw.systems.bouc_wen(samples, seed=seed)
    # The force is smooth, and to hold it over a step would pass half a step's delay for damping.
    u = np.column_stack([force, resample(force, 2 * samples)[1::2], np.roll(force, -1)])
    return u, y + noise * y.std() * np.random.default_rng([seed, 1]).normal(size=samples)


def main(samples=2048, seed=0, **options):
    model = sw.fit(*experiment(samples, seed), dynamics=oscillator(seed), seed=seed, **options)
    print(model)
    for name, true in TRUE.items():
        print(f"{name} is off by {model.parameters[name] / true - 1:+.2%}")
    return model


if __name__ == "__main__":
    main()
