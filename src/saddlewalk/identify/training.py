"""Training one network, with its weight decay set by the evidence (MacKay 1992).

Each group of weights has a Gaussian prior. Between descents, its precision moves to

    decay = gamma * noise / (|weights|^2 * independent samples),

where gamma counts the group's weights that the data determine. Simulation errors are correlated,
so the independent samples are fewer than the measured ones by the errors' correlation time.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network, Structure
from saddlewalk.identify.budget import step_cost
from saddlewalk.identify.design import CAUTION, Design
from saddlewalk.identify.objective import Objective, weight_bounds
from saddlewalk.identify.statistics import correlation_time
from saddlewalk.optimize.local.descent import Descent, DescentOptions, Termination, descend
from saddlewalk.optimize.problem.work import Halt

LEAST_DECAY, MOST_DECAY = 1e-13, 1e2
FASTEST_FALL, FASTEST_RISE = 100, 30  # of a decay, per round
WILD = 1e6
GAIN_RANGE = 10  # how far the outputs' weights may part, so that none is given up


@dataclass(frozen=True)
class Rules:
    """What holds for every network of one fit."""

    stop: Callable[[], bool]
    radius: float = 1.0  # within which a linear model keeps its poles; inf for an unstable plant
    bounds: tuple[float, float] | None = None  # on the weights into and out of the hidden layer
    mapper: loss.Mapper = map  # spreads a lone task's chunks over threads

    @property
    def stable(self) -> bool:
        return self.radius <= 1


@dataclass(frozen=True)
class Fit:
    """A network on its way, with its hyperparameters and its windows' start states."""

    design: Design
    network: Network
    x0: Array  # (windows, states)
    step: Array  # (states,): the scale of each state's update
    decay: Array  # (groups,)
    gain: Array  # (outputs,)
    errors: Array  # (outputs,): mean square, on the training samples
    work: float = 0.0
    damping: float | None = None

    def objective(self, samples: loss.Samples, rules: Rules) -> Objective:
        structure = self.design.structure(self.step)
        starts = self.x0.size
        return Objective(
            structure,
            replace(samples, gain=self.gain),
            self.decay[self.design.decay_groups()[structure.free]],
            start_decay=0.1 * self.decay[0] / len(self.x0),
            region=weight_bounds(structure, starts, *rules.bounds) if rules.bounds else None,
            rotating=0 if rules.bounds else self.design.states,
            damped=self.design.states if rules.stable and not self.design.hidden else 0,
            radius=rules.radius,
            mapper=rules.mapper,
            stopped=rules.stop,
        )

    def at(self, objective: Objective, x: Array) -> "Fit":
        """The fit moved to x. After a stop there may be no time to measure its errors anew."""
        (network, x0), errors = objective.split(x), self.errors
        with suppress(Halt):
            errors = objective.run(x).errors(objective.samples)
        return replace(self, network=network, x0=x0, errors=errors)

    def tape(self, samples: loss.Samples) -> Array:
        """[x; u; 1; h] at every sample."""
        pairs = zip(self.x0, samples.split(samples.u), strict=True)
        return np.vstack([loss.trajectory(self.network, x, u)[0] for x, u in pairs])

    def simulate(self, samples: loss.Samples) -> Array:
        """The outputs; those of a runaway are large, but safe to square."""
        y_hat = loss.simulate(self.network, self.x0, samples)
        return np.nan_to_num(y_hat, nan=WILD).clip(-WILD, WILD)

    def errors_on(self, samples: loss.Samples, y: Array) -> Array:
        """The mean square error per output against other targets for the same inputs."""
        samples = replace(samples, y=y)
        return loss.run(self.network, self.x0, samples).errors(samples)


def train(
    fit: Fit, samples: loss.Samples, rules: Rules, rounds: int, effort: DescentOptions
) -> Fit:
    """Descend `rounds` times, and revise the hyperparameters before each descent but the first."""
    cost = step_cost(fit.design.shape, fit.design.weights, len(samples.u))
    for round_ in range(rounds):
        if round_:
            with suppress(Halt):
                fit = replace(revise(fit, samples, rules), work=fit.work + 2 * cost)
        objective = fit.objective(samples, rules)
        end = _descend(objective, objective.join(fit.network, fit.x0), effort, fit.damping)
        work = fit.work + (end.steps + 1) * cost
        fit = replace(fit.at(objective, end.x), work=work, damping=end.damping)
        if rules.stop():
            break
    return fit


def _descend(
    objective: Objective, x: Array, effort: DescentOptions, damping: float | None
) -> Descent:
    with np.errstate(over="ignore", invalid="ignore"), suppress(Halt):  # Wild trials are refused.
        return descend(objective, x, effort, objective.stopped, damping)
    return Descent(x, np.inf, Termination.STOPPED, 0, damping)  # before even x had a value


def revise(fit: Fit, samples: loss.Samples, rules: Rules) -> Fit:
    """One update of the decays and of the outputs' weights."""
    objective = fit.objective(samples, rules)
    x, size = objective.join(fit.network, fit.x0), objective.structure.size
    with np.errstate(over="ignore", invalid="ignore"):
        marginal = objective.marginal_curvature(x)
    if not np.isfinite(marginal).all():
        return fit
    values, modes = np.linalg.eigh(marginal)
    variances = modes**2 @ (1 / np.maximum(values, objective.decay.min()))
    determined = np.clip(1 - objective.decay * variances, 1e-6, 1)

    independent = objective.count / correlation_time(fit.simulate(samples) - samples.y)
    noise = 2 * objective.run(x).loss / objective.count
    noise /= max(independent - determined.sum(), independent / 5)
    groups, count = fit.design.decay_groups()[objective.structure.free], fit.design.group_count
    gamma, length = (
        np.bincount(groups, determined, count),
        np.bincount(groups, x[:size] ** 2, count),
    )
    decay = (gamma + 1e-3) / (length + 1e-9) * noise * CAUTION**fit.design.caution
    decay = np.clip(decay, fit.decay / FASTEST_FALL, fit.decay * FASTEST_RISE)
    return replace(fit, decay=np.clip(decay, LEAST_DECAY, MOST_DECAY), gain=_gain(fit.errors))


def _gain(errors: Array) -> Array:
    """Each output counts by the inverse of its error, as under Gaussian noise."""
    spread = np.sqrt(np.nan_to_num(errors) + 1e-30)
    gain = 1 / np.maximum(spread, spread.max() / GAIN_RANGE)
    return gain / np.sqrt(np.mean(gain**2))


def restart(fit: Fit, samples: loss.Samples, rules: Rules, lead: int = 200) -> Fit:
    """The fit with start states for other windows, found from the first `lead` samples of each."""
    s = fit.network.shape
    us, ys = ([part[:lead] for part in samples.split(whole)] for whole in (samples.u, samples.y))
    # A problem needs a shared variable: an output's bias, which a scale of zero holds still.
    free = np.zeros(s.matrix, dtype=bool)
    free[s.y.start, s.one] = True
    frozen = Structure(s, free, fit.network.weights, np.zeros(s.matrix))
    noise = np.nanmean(fit.errors) / sum(map(len, us))
    heads = loss.Samples.of(us, ys, fit.gain)
    objective = Objective(frozen, heads, np.ones(1), 0.1 * noise, stopped=rules.stop)
    end = _descend(
        objective, np.zeros(1 + len(us) * s.states), DescentOptions(30, tolerance=1e-4), None
    )
    return replace(fit, x0=objective.split(end.x)[1], damping=None)
