"""From a log to offset-free nonlinear MPC, beside MPC on the linear model of the same log.

    pip install ".[casadi]"
    python examples/mpc.py

The plant is two tanks in series. An equal-percentage valve feeds the upper one, and the level of
the lower one is measured. The controller knows it only through the log.
"""

import casadi
import numpy as np

import saddlewalk as sw

DT = 5.0  # seconds
VALVE = 20.0, 90.0  # its travel, in percent
NOISE = 0.05  # of the level sensor, in cm
HORIZON = 15  # samples
EFFORT = 0.02  # the cost of moving the valve, in cm^2 per percent^2

HOLD = 60  # samples on each set point
SET_POINTS = np.repeat([10.0, 30.0, 6.0, 20.0, 20.0], HOLD)  # cm
LEAK_FROM = 4 * HOLD  # The log never saw this leak.


class Tanks:
    """The true plant."""

    def __init__(self, seed: int) -> None:
        self.levels = np.array([10.0, 10.0])  # cm
        self._rng = np.random.default_rng(seed)

    def measure(self) -> float:
        return self.levels[1] + NOISE * self._rng.normal()

    def step(self, valve: float, leak: float = 0.0) -> None:
        inflow = 1.55 * 7.0 ** ((valve - 50) / 100)  # cm/s
        for _ in range(20):
            upper, lower = 0.5 * np.sqrt(self.levels)
            self.levels += DT / 20 * np.array([inflow - upper, upper - (1 + leak) * lower])


def log(samples: int = 400) -> tuple[np.ndarray, np.ndarray]:
    """Random steps of the valve over its whole travel, held for a short or a long time."""
    rng, plant = np.random.default_rng(0), Tanks(seed=1)
    openings = rng.uniform(*VALVE, samples)
    valve = np.repeat(openings, rng.integers(2, 20, samples))[:samples]
    level = np.empty(samples)
    for k in range(samples):
        level[k] = plant.measure()
        plant.step(valve[k])
    return valve, level


def planner(model: sw.Model) -> casadi.Function:
    """The solver for the next moves, given [state; bias; set point; the last move]."""
    step = sw.export.to_casadi(model)
    moves, start = casadi.SX.sym("moves", HORIZON), casadi.SX.sym("x", step.size1_in("x"))
    bias, target, last = casadi.SX.sym("given", 3).elements()
    x, before, cost = start, last, 0
    for move in moves.elements():
        x, y = step(x, move)
        cost += (y + bias - target) ** 2 + EFFORT * (move - before) ** 2
        before = move
    problem = {"x": moves, "p": casadi.vertcat(start, bias, target, last), "f": cost}
    quiet = {"print_time": False, "ipopt.print_level": 0, "ipopt.sb": "yes"}
    return casadi.nlpsol("mpc", "ipopt", problem, quiet)


def control(model: sw.Model) -> np.ndarray:
    """The true level's distance from the set point at each sample, under MPC on `model`."""
    plant, solve, valve = Tanks(seed=2), planner(model), 50.0
    tracker = model.stepper(valve, bias=True)
    plan, errors = np.full(HORIZON, valve), []
    for k, target in enumerate(SET_POINTS):
        errors.append(plant.levels[1] - target)
        tracker.update(plant.measure())
        given = [*tracker.state, *tracker.bias, target, valve]
        plan = solve(x0=plan, p=given, lbx=VALVE[0], ubx=VALVE[1])["x"].full().ravel()
        valve = plan[0]
        tracker.step(valve)
        plant.step(valve, leak=0.1 if k >= LEAK_FROM else 0.0)
    return np.array(errors)


def main() -> None:
    model = sw.fit(*log(), dt=DT, feedthrough=False, workers=1)
    print("| MPC on | RMS error, cm | worst offset, cm |\n|---|---|---|")
    for name, candidate in ("the fitted model", model), ("the linear model", model.linear):
        errors = control(candidate).reshape(-1, HOLD)
        # The first samples after a jump are set by the valve's travel, whatever the controller.
        rms = np.sqrt(np.mean(errors[:, 20:] ** 2))
        offset = np.abs(errors[:, -10:].mean(axis=1)).max()
        print(f"| {name} | {rms:.3f} | {offset:.3f} |")


if __name__ == "__main__":
    main()
