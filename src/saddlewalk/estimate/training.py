"""Training one network, with its weight decay set by the evidence (MacKay 1992).

Each group of weights has a Gaussian prior. Between descents, its precision moves to

    decay = gamma * noise / (|weights|^2 * independent samples),

where gamma counts the group's weights that the data determine. Simulation errors are correlated,
so the independent samples are fewer than the measured ones by the errors' correlation time.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.parameterization import Parameterization
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.costs import costs, step_cost
from saddlewalk.estimate.objective import Objective, output_weights
from saddlewalk.estimate.structure import CAUTION, ModelStructure
from saddlewalk.optimize.local.descent import Descent, DescentOptions, Termination, descend
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Halt
from saddlewalk.statistics import correlation_time

LEAST_DECAY, MOST_DECAY = 1e-13, 1e2
FASTEST_FALL, FASTEST_RISE = 100, 30  # of a decay, per round
WILD = 1e6
BRIEF = 0.1  # the work in an expansion that a stop can wait for
NetworkObjective = Objective[loss.NetworkLoss]
WIDEST_WEIGHTS = 10  # how far the outputs' weights may part, so that none is given up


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

    structure: ModelStructure
    network: Network
    x0: Array  # (windows, states)
    step: Array  # (states,): the scale of each state's update
    decay: Array  # (groups,)
    output_weights: Array  # (outputs,)
    errors: Array  # (outputs,): mean square, on the training samples
    work: float = 0.0
    damping: float | None = None

    def objective(self, samples: Samples, rules: Rules) -> NetworkObjective:
        family, n = self.structure.family(self.step), self.structure.states
        decay = self.decay[self.structure.decay_groups()[family.free]]
        objective = network_objective(
            family,
            replace(samples, weight=self.output_weights),
            decay,
            0.1 * self.decay[0] / len(self.x0),
            rules,
        )
        objective.loss.rotating = 0 if rules.bounds else n
        objective.loss.damped = n if rules.stable and not self.structure.hidden else 0
        return objective

    def at(self, objective: NetworkObjective, x: Array) -> "Fit":
        """The fit moved to x. After a stop there may be no time to measure its errors anew."""
        (network, x0), errors = objective.loss.split(x), self.errors
        with suppress(Halt):
            errors = objective.loss.run(x).errors(objective.loss.samples)
        return replace(self, network=network, x0=x0, errors=errors)

    def tape(self, samples: Samples) -> Array:
        """[x; u; 1; h] at every sample."""
        return np.vstack(list(map(self.network.tape, self.x0, samples.split(samples.u))))

    def simulate(self, samples: Samples) -> Array:
        """The outputs; those of a runaway are large, but safe to square."""
        y_hat = loss.simulate(self.network, self.x0, samples)
        return np.nan_to_num(y_hat, nan=WILD).clip(-WILD, WILD)

    def errors_on(self, samples: Samples, y: Array) -> Array:
        """The mean square error per output against other targets for the same inputs."""
        samples = replace(samples, y=y)
        return loss.run(self.network, self.x0, samples).errors(samples)


def network_objective(
    family: Parameterization, samples: Samples, decay: Array, start_decay: float, rules: Rules
) -> NetworkObjective:
    starts = len(samples.lengths) * family.shape.states
    each = costs(family.shape, family.size, len(samples.u))
    between = partial(_halt_if, rules.stop) if each.cheap > BRIEF else bool
    return Objective(
        loss.NetworkLoss(
            family, samples, radius=rules.radius, mapper=rules.mapper, between=between
        ),
        np.concatenate([decay, np.full(starts, start_decay)]),
        each,
        _weight_bounds(family, starts, *rules.bounds) if rules.bounds else None,
    )


def _halt_if(stopped: Callable[[], bool]) -> None:
    if stopped():
        raise Halt


def _weight_bounds(family: Parameterization, starts: int, inward: float, outward: float) -> Region:
    """The paper's bounds (equation 17): `inward` on M1, `outward` on M2, none on start states."""
    limit = np.full(family.shape.matrix, float(outward))
    limit[family.shape.a] = inward
    lower, upper = (((side * limit - family.base) / family.scale)[family.free] for side in (-1, 1))
    return Region(np.r_[lower, [-np.inf] * starts], np.r_[upper, [np.inf] * starts])


def train(fit: Fit, samples: Samples, rules: Rules, rounds: int, effort: DescentOptions) -> Fit:
    """Descend `rounds` times, and revise the hyperparameters before each descent but the first."""
    cost = step_cost(fit.structure.shape, fit.structure.weights, len(samples.u))
    for round_ in range(rounds):
        if round_:
            with suppress(Halt):
                fit = replace(revise(fit, samples, rules), work=fit.work + 2 * cost)
        objective = fit.objective(samples, rules)
        end = _descend(
            objective, objective.loss.join(fit.network, fit.x0), effort, rules, fit.damping
        )
        work = fit.work + (end.steps + 1) * cost
        fit = replace(fit.at(objective, end.x), work=work, damping=end.damping)
        if rules.stop():
            break
    return fit


def _descend(
    objective: Objective, x: Array, effort: DescentOptions, rules: Rules, damping: float | None
) -> Descent:
    with np.errstate(over="ignore", invalid="ignore"), suppress(Halt):  # Wild trials are refused.
        return descend(objective, x, effort, rules.stop, damping)
    return Descent(x, np.inf, Termination.STOPPED, 0, damping)  # before even x had a value


def revise(fit: Fit, samples: Samples, rules: Rules) -> Fit:
    """One update of the decays and of the outputs' weights."""
    objective = fit.objective(samples, rules)
    x, size = objective.loss.join(fit.network, fit.x0), objective.loss.parameters
    with np.errstate(over="ignore", invalid="ignore"):
        marginal = objective.marginal_curvature(x)
    if not np.isfinite(marginal).all():
        return fit
    (values, modes), penalty = np.linalg.eigh(marginal), objective.penalty[:size]
    variances = modes**2 @ (1 / np.maximum(values, penalty.min()))
    determined = np.clip(1 - penalty * variances, 1e-6, 1)

    independent = objective.loss.count / correlation_time(fit.simulate(samples) - samples.y)
    noise = 2 * objective.loss.run(x).loss / objective.loss.count
    noise /= max(independent - determined.sum(), independent / 5)
    groups, count = (
        fit.structure.decay_groups()[objective.loss.family.free],
        fit.structure.group_count,
    )
    gamma, length = (
        np.bincount(groups, determined, count),
        np.bincount(groups, x[:size] ** 2, count),
    )
    decay = (gamma + 1e-3) / (length + 1e-9) * noise * CAUTION**fit.structure.caution
    decay = np.clip(decay, fit.decay / FASTEST_FALL, fit.decay * FASTEST_RISE)
    weights = output_weights(fit.errors, WIDEST_WEIGHTS)
    return replace(fit, decay=np.clip(decay, LEAST_DECAY, MOST_DECAY), output_weights=weights)


def restart(fit: Fit, samples: Samples, rules: Rules, lead: int = 200) -> Fit:
    """The fit with start states for other windows, found from the first `lead` samples of each."""
    s = fit.network.shape
    us, ys = ([part[:lead] for part in samples.split(whole)] for whole in (samples.u, samples.y))
    # A problem needs a shared variable: an output's bias, which a scale of zero holds still.
    free = np.zeros(s.matrix, dtype=bool)
    free[s.y.start, s.one] = True
    frozen = Parameterization(s, free, fit.network.weights, np.zeros(s.matrix))
    noise = np.nanmean(fit.errors) / sum(map(len, us))
    heads = Samples.of(us, ys, fit.output_weights)
    objective = network_objective(frozen, heads, np.ones(1), 0.1 * noise, Rules(rules.stop))
    end = _descend(
        objective, np.zeros(1 + len(us) * s.states), DescentOptions(30, tolerance=1e-4), rules, None
    )
    return replace(fit, x0=objective.loss.split(end.x)[1], damping=None)
