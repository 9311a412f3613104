"""The lightest motor pedestal that is stiff, strong, and clear of the motor's resonances.

A steel tube carries a 250 kg motor at its top. Its first bending frequency must stay 20% away
from the running speed and from twice that, which cuts the allowed designs into separate pieces:
a soft pedestal, a stiff one, and one in between. A local solver returns whichever it starts near.
"""

import numpy as np
from scipy.optimize import NonlinearConstraint

import saddlewalk as sw

HEIGHT, MOTOR, SIDE_LOAD = 1.2, 250.0, 4000.0  # m, kg, N
YOUNG, DENSITY, ALLOWED_STRESS = 210e9, 7850.0, 140e6  # Pa, kg/m^3, Pa
RUNNING, MARGIN = 24.5, 0.2  # Hz, share
BOUNDS = [(0.08, 0.45), (0.003, 0.02)]  # diameter and wall, m


def mass(design):
    diameter, wall = design
    return DENSITY * HEIGHT * np.pi * wall * (diameter - wall)


def second_moment(design):
    diameter, wall = design
    return np.pi / 64 * (diameter**4 - (diameter - 2 * wall) ** 4)


def stiffness(design):
    return 3 * YOUNG * second_moment(design) / HEIGHT**3


def frequency(design):
    return np.sqrt(stiffness(design) / (MOTOR + 0.24 * mass(design))) / (2 * np.pi)


def stress(design):
    return SIDE_LOAD * HEIGHT * design[0] / 2 / second_moment(design)


def detuning(design):
    """The squared relative distance of the frequency from each harmonic."""
    return (frequency(design) / (RUNNING * np.array([1, 2])) - 1) ** 2


CONSTRAINTS = [
    NonlinearConstraint(stress, 0, ALLOWED_STRESS),
    NonlinearConstraint(lambda design: SIDE_LOAD / stiffness(design), 0, 0.002),  # sway, m
    NonlinearConstraint(lambda design: design[0] / design[1], 0, 50),  # against local buckling
    NonlinearConstraint(detuning, MARGIN**2, np.inf),
]


def main():
    result = sw.minimize(mass, bounds=BOUNDS, constraints=CONSTRAINTS)
    print(result.message)
    print(f"The allowed designs form {result.n_components} separate pieces.\n")
    print("piece  diameter [mm]  wall [mm]  mass [kg]  frequency [Hz]")
    for minimum in result.minima:
        diameter, wall = 1000 * minimum.x
        print(
            f"{minimum.component:5}  {diameter:13.1f}  {wall:9.2f}  {minimum.fun:9.1f}"
            f"  {frequency(minimum.x):14.1f}"
        )
    return result


if __name__ == "__main__":
    main()
