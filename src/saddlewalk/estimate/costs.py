"""The work in training, modelled and never timed. Its unit is about a second of one core."""

from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.optimize.problem.work import Costs


def costs(shape: Shape, weights: int, samples: int) -> Costs:
    """The work in each call of a network's objective. `cheap` includes the step that follows."""
    n, outputs = shape.states, shape.outputs
    simulate = 1e-9 * samples * (40 + 0.15 * shape.matrix[0] * shape.matrix[1])
    carry = 1e-9 * samples * (60 + weights * (0.6 + 0.08 * (n + outputs) * (n + 2)))
    fold = 0.028e-9 * samples * weights**2
    solve = 2e-4 + 3e-11 * weights**3
    return Costs(
        value=simulate + 3e-5,
        gradient=2.5 * simulate + 5e-5,
        cheap=4.5 * simulate + carry + outputs * fold + solve,
        exact=6 * simulate + 5 * carry + (outputs + 3) * fold + 3 * solve,
    )


def step_cost(shape: Shape, weights: int, samples: int) -> float:
    """The work in a typical step of a descent."""
    each = costs(shape, weights, samples)
    return 1.3 * each.cheap + each.value
