"""Training one network, with its priors set by the evidence (MacKay 1992).

Each group of weights has a Gaussian prior. Between descents the noise model is fitted anew, and a
group's precision moves to gamma / |weights|^2, where gamma counts its weights that the data
determine.
"""

from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from scipy.linalg.lapack import dgeev

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.parameterization import Parameterization
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.costs import costs, step_cost
from saddlewalk.estimate.likelihood import Likelihood
from saddlewalk.estimate.objective import Objective
from saddlewalk.estimate.structure import LEAST_WHITE, ModelStructure
from saddlewalk.optimize.local.descent import Descent, DescentOptions, Termination, descend
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Halt

LEAST_PRECISION, MOST_PRECISION, FASTEST_CHANGE = 1e-3, 1e7, 30  # of a prior; the last per round
START_PRECISION = 0.1  # of a start state, as the states have unit variance
LEAST_DECAY = 1e-13
WIDEST_WEIGHTS = 10  # how far the outputs' weights may part, so that none is given up
WILD = 1e6
BRIEF = 0.1  # the work in an expansion that a stop can wait for

NetworkObjective = Objective[loss.NetworkLoss]


@dataclass(frozen=True)
class Rules:
    """What holds for every network of one fit."""

    stop: Callable[[], bool]
    radius: float = 1.0  # within which the linear part of a stable model keeps its poles
    bounds: tuple[float, float] | None = None  # on the weights into and out of the hidden layer
    mapper: loss.Mapper = map  # spreads a lone task's chunks over threads

    def halt_if_stopped(self) -> None:
        if self.stop():
            raise Halt


@dataclass(frozen=True)
class Fit:
    """A network on its way, with its hyperparameters and its windows' start states."""

    structure: ModelStructure
    network: Network
    x0: Array  # (windows, states)
    step: Array  # (states,): the scale of each state's update
    precision: Array  # (groups,): of the priors
    likelihood: Likelihood | None = None
    deviance: float = np.inf  # the log of the RMS error one step ahead
    work: float = 0.0
    damping: float | None = None

    def objective(self, samples: Samples, rules: Rules) -> NetworkObjective:
        """`samples` carry the noise model."""
        assert self.likelihood
        structure, family = self.structure, self.structure.family(self.step)
        unit = self.likelihood.variance / max(samples.measured, 1)
        decay = np.maximum(
            unit * self.precision[structure.prior_groups()[family.free]], LEAST_DECAY
        )
        objective = network_objective(family, samples, decay, unit * START_PRECISION, rules)
        objective.loss.rotating = 0 if rules.bounds else structure.states
        if structure.states:
            objective.loss.admissible = partial(_settles, structure, rules.radius)
        return objective

    def at(self, objective: NetworkObjective, x: Array) -> "Fit":
        network, x0 = objective.loss.split(x)
        return replace(self, network=network, x0=x0)

    def tape(self, samples: Samples) -> Array:
        """[x; u; 1; h] at every sample."""
        return np.vstack(list(map(self.network.tape, self.x0, samples.split(samples.u))))

    def errors(self, samples: Samples, between: Callable[[], object] = bool) -> Array:
        """y_hat - y. Those of a runaway are large, but safe to square."""
        y_hat = loss.simulate(self.network, self.x0, samples, between)
        np.nan_to_num(y_hat, copy=False, nan=WILD).clip(-WILD, WILD, out=y_hat)
        return self.structure.censored(np.subtract(y_hat, samples.y, out=y_hat), samples.y)


def pole_radius(structure: ModelStructure, network: Network) -> float:
    """Of the linear part, integrators aside."""
    linear = network.weights[: structure.states, : structure.states]
    if not (linear.size and np.isfinite(linear).all()):
        return np.inf if linear.size else 0.0
    # LAPACK's own entry, as this runs at every step and NumPy's checks cost more than it does.
    real, imaginary, *_ = dgeev(linear, compute_vl=False, compute_vr=False)
    return float(np.hypot(real, imaginary).max())


def _settles(structure: ModelStructure, radius: float, network: Network) -> bool:
    """A predictor must, and so must its plant unless that is unstable."""
    both = structure.predicts and structure.plant != "unstable"
    systems = [network, structure.simulator(network)] if both else [network]
    return all(pole_radius(structure, system) < radius for system in systems)


def network_objective(
    family: Parameterization, samples: Samples, decay: Array, start_decay: float, rules: Rules
) -> NetworkObjective:
    starts = len(samples.lengths) * family.shape.states
    each = costs(family.shape, family.size, len(samples.u))
    between = rules.halt_if_stopped if each.cheap > BRIEF else bool
    return Objective(
        loss.NetworkLoss(family, samples, mapper=rules.mapper, between=between),
        np.concatenate([decay, np.full(starts, start_decay)]),
        each,
        _weight_bounds(family, starts, *rules.bounds) if rules.bounds else None,
    )


def _weight_bounds(family: Parameterization, starts: int, inward: float, outward: float) -> Region:
    """The paper's bounds (equation 17): `inward` on M1, `outward` on M2, none on start states."""
    limit = np.full(family.shape.matrix, float(outward))
    limit[family.shape.a] = inward
    lower, upper = (((side * limit - family.base) / family.scale)[family.free] for side in (-1, 1))
    return Region(np.r_[lower, [-np.inf] * starts], np.r_[upper, [np.inf] * starts])


def train(fit: Fit, samples: Samples, rules: Rules, rounds: int, options: DescentOptions) -> Fit:
    """Descend `rounds` times. Before each descent the hyperparameters are fitted anew."""
    cost = step_cost(fit.structure.shape, fit.structure.weights, len(samples.u))
    for _ in range(rounds):
        errors, settled = fit.errors(samples), fit.damping is not None
        noise = Likelihood.of(errors, samples, LEAST_WHITE[fit.structure.noise], WIDEST_WEIGHTS)
        fit, weighted = (
            replace(fit, likelihood=noise, work=fit.work + 2 * cost),
            noise.on(samples, errors),
        )
        if settled:  # The evidence is that of a minimum.
            with suppress(Halt):
                fit = replace(fit, precision=_precisions(fit, fit.objective(weighted, rules)))
        fit = descended(fit, weighted, rules, options)
        if rules.stop():
            break
    return fit


def descended(fit: Fit, weighted: Samples, rules: Rules, options: DescentOptions) -> Fit:
    """After one descent, on samples that carry the noise model."""
    objective = fit.objective(weighted, rules)
    end = _descend(objective, objective.loss.join(fit.network, fit.x0), options, rules, fit.damping)
    cost = step_cost(fit.structure.shape, fit.structure.weights, len(weighted.u))
    gains = weighted.whitening.gains[..., 0]
    scale = np.mean(np.log(weighted.weight)) + (
        np.median(np.log(gains[gains > 0])) if gains.any() else 0
    )
    deviance = 0.5 * np.log(2 * end.value + 1e-300) - scale if np.isfinite(end.value) else np.inf
    work = fit.work + (end.steps + 1) * cost
    return replace(
        fit.at(objective, end.x), deviance=float(deviance), work=work, damping=end.damping
    )


def _descend(
    objective: Objective, x: Array, options: DescentOptions, rules: Rules, damping: float | None
) -> Descent:
    with np.errstate(over="ignore", invalid="ignore"), suppress(Halt):  # Wild trials are refused.
        return descend(objective, x, options, rules.stop, damping)
    return Descent(x, np.inf, Termination.STOPPED, 0, damping)  # before even x had a value


def _precisions(fit: Fit, objective: NetworkObjective) -> Array:
    """One update of the priors."""
    x, size = objective.loss.join(fit.network, fit.x0), objective.loss.parameters
    with np.errstate(over="ignore", invalid="ignore"):
        marginal = objective.marginal_curvature(x)
    if not np.isfinite(marginal).all():
        return fit.precision
    (values, modes), decay = np.linalg.eigh(marginal), objective.penalty[:size]
    determined = np.clip(1 - decay * (modes**2 @ (1 / np.maximum(values, decay.min()))), 1e-6, 1)
    groups = fit.structure.prior_groups()[objective.loss.family.free]
    gamma, length = (
        np.bincount(groups, v, len(fit.precision)) for v in (determined, x[:size] ** 2)
    )
    # The residuals understate the noise by the share of the independent samples that was fitted.
    assert fit.likelihood
    independent = objective.loss.count * 2 * objective.loss.value(x) / fit.likelihood.variance
    inflation = 1 / max(1 - determined.sum() / (independent + 1e-9), 0.2)
    precision = inflation * (gamma + 1e-3) / (length + 1e-9)
    precision = np.clip(precision, fit.precision / FASTEST_CHANGE, fit.precision * FASTEST_CHANGE)
    return np.clip(precision, LEAST_PRECISION, MOST_PRECISION)


def restart(fit: Fit, samples: Samples, rules: Rules, lead: int = 200) -> Fit:
    """The fit with start states for other windows, found from the first `lead` samples of each."""
    s = fit.network.shape
    us, ys = ([part[:lead] for part in samples.split(whole)] for whole in (samples.u, samples.y))
    # A problem needs a shared variable: an output's bias, which a scale of zero holds still.
    free = np.zeros(s.matrix, dtype=bool)
    free[s.y.start, s.one] = True
    frozen, heads = (
        Parameterization(s, free, fit.network.weights, np.zeros(s.matrix)),
        Samples.of(us, ys),
    )
    noise = (fit.likelihood.variance if fit.likelihood else 0.1) / max(heads.measured, 1)
    objective = network_objective(
        frozen, heads, np.ones(1), START_PRECISION * noise, Rules(rules.stop)
    )
    x = np.zeros(1 + len(us) * s.states)
    end = _descend(objective, x, DescentOptions(30, tolerance=1e-4), rules, None)
    return replace(fit, x0=objective.loss.split(end.x)[1], damping=None)
