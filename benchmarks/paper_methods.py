"""The methods that are compared. None of them is ever handed a test row.

The paper's three lower one loss on one compiled kernel, for the same time. Each gives the points
that it reached, and the validation rows choose among those.
"""

import time
import warnings
from dataclasses import dataclass, replace
from functools import cached_property

import numpy as np
from paper_experiments import TRAINING, VALIDATION
from pymoo.algorithms.soo.nonconvex.ga import GA
from pymoo.core.problem import Problem
from pymoo.core.termination import NoTermination

import saddlewalk as sw
from saddlewalk.dynamics.network.parameterization import fully_recurrent
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.training import Rules, network_objective
from saddlewalk.optimize.local.descent import DescentOptions, Termination, descend
from saddlewalk.optimize.search.driver import Plan, search
from saddlewalk.optimize.search.moves import FreshStart, SaddleWalk, choose_moves
from saddlewalk.parallel.runner import Runner

DECAYS = (1e-2, 1e-3, 1e-4, 1e-5, 1e-6)
START_DECAY = 1.0  # so heavy that the start state stays all but zero
POPULATION = 100
RATES = (3e-2, 1e-2, 3e-3)
EPOCHS_PER_POINT = 50


@dataclass(frozen=True)
class Task:
    """One data set without its test rows, and the settings: by default, the paper's."""

    units: int
    inputs: np.ndarray
    targets: np.ndarray
    seed: int
    seconds: float
    start_std: float
    decay: float = 0.0
    bounds: tuple[float, float] = (5, 10)  # on W and B, and on V
    q: int = 30
    epsilon: float = 0.01
    spread: float = 0.01

    @cached_property
    def objective(self):
        """Over x = [the weights of equation 13; the start state]."""
        structure = fully_recurrent(self.inputs.shape[1], 1, self.units)
        samples = Samples.of([self.inputs[TRAINING]], [self.targets[TRAINING]])
        decay, rules = np.full(structure.size, self.decay), Rules(bool, bounds=self.bounds)
        return network_objective(structure, samples, decay, START_DECAY, rules)

    def point(self, weights):
        """The x of some weights, starting from rest."""
        return np.concatenate([weights, np.zeros(self.units)])

    def draw(self, rng):
        weights = rng.normal(0, self.start_std, self.objective.loss.parameters)
        return self.objective.region.clip(self.point(weights))

    def outputs(self, x, inputs):
        network, start = self.objective.loss.split(x)
        return network.simulate(start, inputs)[0]

    def validation_error(self, x):
        return np.mean((self.outputs(x, self.inputs) - self.targets)[VALIDATION] ** 2)

    def predictor(self, points):
        """From inputs to outputs, for the point that is best on the validation rows."""
        best = min(points, key=self.validation_error)
        return lambda inputs: self.outputs(best, inputs)


def with_decay(task):
    """The task with the weight decay that does best on the validation rows, for all methods.

    With more weights than rows, the plain squared error has no isolated minima to walk between.
    One descent follows the decays down, from weights too small to make the network chaotic.
    """
    x, errors = replace(task, start_std=0.1).draw(np.random.default_rng(task.seed)), {}
    for decay in DECAYS:
        with np.errstate(all="ignore"):
            x = descend(replace(task, decay=decay).objective, x, DescentOptions(60, stall=1e-2)).x
        errors[decay] = task.validation_error(x)
    return replace(task, decay=min(errors, key=errors.get))


def trajectory(task):
    """Walk from q points around each minimum; start anew when no minimum is left to walk from."""
    walk = SaddleWalk(q=task.q, spread=task.spread, epsilon=task.epsilon)
    moves, mix = choose_moves("trajectory", FreshStart(task.draw), walk, [])
    effort = DescentOptions(300, tolerance=1e-15, stall=1e-3, exact_steps=100)
    plan = Plan(moves, mix, descent=effort, patience=np.inf, round_size=1, seed=task.seed)
    with Runner(time_limit=task.seconds) as runner:
        state = search(task.objective, plan, runner)
    ends = state.landscape.minima.values()
    minima, saddles = state.landscape.listing(
        lambda end: end.verified if end.checked else end.termination is Termination.CONVERGED
    )
    counts = {
        "minima": len(minima),
        "ends": len(ends),
        "saddles": len(saddles),
        "walks": state.accounts[walk.name].walks,
        "starts": state.accounts[FreshStart.name].attempts,
    }
    return task.predictor([end.x for end in ends]), counts


class Population(Problem):
    """The loss as pymoo asks for it: of many weight vectors at once."""

    def __init__(self, task):
        size, region = task.objective.loss.parameters, task.objective.region
        super().__init__(n_var=size, n_obj=1, xl=region.lower[:size], xu=region.upper[:size])
        self.task = task

    def _evaluate(self, x, out, *args, **kwargs):
        out["F"] = np.array([self.task.objective.value(self.task.point(weights)) for weights in x])


def genetic(task):
    """pymoo's genetic algorithm with its usual operators. It offers each generation's best."""
    deadline, rng = time.time() + task.seconds, np.random.default_rng(task.seed)
    problem = Population(task)
    first = np.array([task.draw(rng)[: problem.n_var] for _ in range(POPULATION)])
    algorithm = GA(pop_size=POPULATION, sampling=first, eliminate_duplicates=False)
    algorithm.setup(problem, termination=NoTermination(), seed=task.seed)
    points = []
    while not points or time.time() < deadline:
        algorithm.next()
        points.append(task.point(algorithm.opt[0].X))
    return task.predictor(points), {}


def backpropagation(task):
    """Backpropagation through time with Adam's steps, at each of three learning rates in turn."""
    rng, points = np.random.default_rng(task.seed), []
    for rate in RATES:
        deadline = time.time() + task.seconds / len(RATES)
        for x in _adam(task.objective, task.draw(rng), rate):
            points.append(x)
            if time.time() >= deadline:
                break
    return task.predictor(points), {}


def _adam(objective, x, rate):
    """Points along an endless descent within the bounds (Kingma and Ba 2015)."""
    mean, square, epoch = 0.0, 0.0, 0
    while True:
        epoch += 1
        gradient = objective.gradient(x)
        gradient[objective.loss.parameters :] = 0
        mean, square = 0.9 * mean + 0.1 * gradient, 0.999 * square + 0.001 * gradient**2
        step = mean / (1 - 0.9**epoch) / (np.sqrt(square / (1 - 0.999**epoch)) + 1e-8)
        x = objective.region.clip(x - rate * step)
        if epoch % EPOCHS_PER_POINT == 0:
            yield x


def least_squares(task):
    """A linear map of the regressors plus a constant. With nothing to choose, it fits all rows."""

    def with_ones(inputs):
        return np.column_stack([inputs, np.ones(len(inputs))])

    weights = np.linalg.lstsq(with_ones(task.inputs), task.targets)[0]
    return lambda inputs: with_ones(inputs) @ weights, {}


def default_fit(task):
    """`sw.fit` takes the time that it wants, and holds out its own validation rows."""
    model = sw.fit(task.inputs, task.targets, seed=task.seed, workers=1)

    def predict(inputs):
        with warnings.catch_warnings(action="ignore", category=sw.ExtrapolationWarning):
            return model.simulate(inputs, task.targets)

    return predict, {}


METHODS = {
    "trajectory": trajectory,
    "genetic": genetic,
    "backpropagation": backpropagation,
    "least squares": least_squares,
    "sw.fit": default_fit,
}
