"""Two cascaded tanks that overflow: a pump fills the upper one, which drains into the lower.

    python examples/tanks.py [FOLDER]

FOLDER holds train.csv and test.csv of the Cascaded Tanks benchmark, with columns u and y in volts.
Without it the records are simulated.
"""

import sys
from pathlib import Path

import jax.numpy as jnp
import numpy as np

import saddlewalk as sw

DT = 4.0
FULL = 10.0  # both levels are scaled to overflow here, where the sensor reads 10 V too
MARKS = np.array([0.4, 0.6, 0.8, 1.0]) * FULL
CUBIC = np.linalg.inv(np.vander(MARKS))  # from the readings at the marks to a cubic through them


def flows(x, u, p):
    """Torricelli's law. The floor keeps the root from zero, where it has no slope."""
    upper, lower = jnp.sqrt(jnp.clip(x[0], 1e-9, FULL)), jnp.sqrt(jnp.maximum(x[1], 1e-9))
    return p["pump"] * u[0] - p["drain"] * upper, p["feed"] * upper - p["outlet"] * lower


def step(x, u, p):
    """Some of what the upper tank spills lands in the lower one."""
    upper, lower = sw.rk4(flows, DT)(x, u, p)
    spilt = jnp.maximum(upper - FULL, 0.0)
    return upper - spilt, jnp.minimum(lower + p["spill"] * spilt, FULL)


def sensor(x, u, p):
    """The sensor is not calibrated, so its curve is fitted too: a cubic with one steep stretch."""
    height, level, width = p["steep"]
    smooth = jnp.polyval(CUBIC @ jnp.append(p["reads"], FULL), x[1])
    return smooth + height * (jnp.tanh((x[1] - level) / width) - 1)


RATES = ["pump", "drain", "feed", "outlet"]
TANKS = sw.Dynamics(
    step,
    sensor,
    parameters={
        **dict.fromkeys(RATES, 0.05),
        "spill": 0.5,
        "reads": MARKS[:-1],
        "steep": np.array([0.0, 6.5, 0.5]),
    },
    state=[5.0, 5.0],
    bounds={
        **dict.fromkeys(RATES, (0.005, 0.5)),
        "spill": (0, 3),
        "reads": (0, FULL),
        "steep": ([0, 5, 0.03], [1, 8, 1]),
    },
    inequalities=lambda p: jnp.diff(p["reads"]),  # a higher level reads higher
)


def simulated(samples, seed):
    """A record of plain tanks, by Euler's method."""
    rng = np.random.default_rng(seed)
    u = np.repeat(rng.uniform(1, 5, samples // 25 + 1), 25)[:samples]
    upper, lower, y = 4.0, 6.0, []
    for volts in u:
        y.append(lower)
        for _ in range(40):
            between = 0.045 * upper**0.5
            upper += DT / 40 * (0.04 * volts - between)
            lower += DT / 40 * (1.4 * between - 0.06 * lower**0.5) + 0.6 * max(upper - FULL, 0)
            upper, lower = min(upper, FULL), min(lower, FULL)
    return u, y + 0.02 * rng.normal(size=samples)


def main(folder=None, samples=1024, **options):
    if folder:
        tables = [sw.read(Path(folder, name)) for name in ("train.csv", "test.csv")]
        train, test = ((table["u"], table["y"]) for table in tables)
    else:
        train, test = simulated(samples, 0), simulated(samples, 1)
    model = sw.fit(*train, dt=DT, dynamics=TANKS, **options)
    (score,) = model.score(*test, warmup=50)
    print(f"{model}\nRMSE on the test record: {score.rmse:.3f} V")
    return score


if __name__ == "__main__":
    main(*sys.argv[1:2])
