"""Where descents begin: linear models, with fresh hidden units that at first do almost nothing."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.subspace import arx_subspace, bridged, damped, subspace
from saddlewalk.estimate.training import Fit, Rules, restart, train
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.statistics import TAIL, correlation_time, mean_square

REFINE = DescentOptions(30, stall=1e-3, patience=4)
UNIT_SPREAD = 0.7  # of a new unit's argument, as the states and inputs have unit variance
UNIT_BIAS = 0.5
UNIT_EFFECT = 0.02  # its weights into the updates, in steps, and into the outputs


@dataclass(frozen=True)
class Starts:
    """A linear model as the subspace method gave it, and refined. Both have white states.

    Refining helps on long records. On short ones it may bend the poles to mimic a nonlinearity,
    which a network then cannot undo.
    """

    plain: Fit
    refined: Fit
    work: float


def linear_starts(structure: ModelStructure, samples: Samples, rules: Rules) -> Starts:
    structure, candidates = structure.linear, []
    for network in _subspace_models(structure, samples, rules):
        plain = _as_fit(structure, network, samples, rules)
        candidates.append((plain, train(plain, samples, rules, 1, REFINE)))
    plain, refined = min(candidates, key=lambda pair: pair[1].deviance)
    refined = _whitened(train(refined, samples, rules, 1, REFINE), samples)
    work = 1.5 * sum(pair[1].work for pair in candidates) + refined.work
    return Starts(plain, refined, work)


def _subspace_models(structure: ModelStructure, samples: Samples, rules: Rules) -> list[Network]:
    """From neighbouring samples, from a longer view of slow outputs, and from an ARX model."""
    n, outputs, time = structure.states, len(structure.outputs), correlation_time(samples.y)
    u = samples.u[:, : len(structure.delays)].copy()
    u[:, list(structure.idle)] = 0.0
    samples = replace(samples, u=u, y=samples.y.clip(-TAIL, TAIL))
    samples, scale = _increments(samples) if structure.integrators else (samples, np.ones(outputs))
    horizon, strides = 2 * n // outputs + 6, [1, round(time / 8)] if n and time >= 16 else [1]
    tried = [subspace(samples, horizon, stride) for stride in strides]
    tried += [arx_subspace(samples, 2 * horizon)] if n else []
    found = [each for each in tried if each and each.states.shape[1] >= n]
    predictors = [f.predictor(n, structure.feedthrough) for f in found[-1:] if structure.predicts]
    if structure.plant == "unstable" and predictors:
        return [damped(predictors[0], rules.radius**2)]
    plants = [each.network(n, structure.feedthrough) for each in found]
    radius = rules.radius * (1 - 1 / (2 * time + 20))
    plants = [damped(p, radius) for p in plants or [_lags(Shape(n, u.shape[1], outputs, 0))]]
    return [_completed(plant, structure, scale) for plant in plants] + predictors


def _increments(samples: Samples) -> tuple[Samples, Array]:
    """The samples with the outputs' changes in their place, scaled; and each output's scale."""
    changes = [np.diff(whole, axis=0, append=np.nan) for whole in samples.split(bridged(samples))]
    y = np.where(samples.missing, np.nan, np.concatenate(changes))
    scale = np.sqrt(np.nan_to_num(mean_square(y)) + 1e-20)
    return replace(samples, y=y / scale), scale


def _lags(s: Shape) -> Network:
    """First-order lags, for records too short for anything else."""
    weights = np.zeros(s.matrix)
    weights[s.x, s.x] = np.diag(np.linspace(0.8, 0.2, s.states))
    weights[s.x, s.u] = weights[s.y, s.x] = 0.3
    return Network(s, weights)


def _completed(plant: Network, structure: ModelStructure, scale: Array) -> Network:
    """With an innovation gain of zero, or with integrators that sum the plant's outputs."""
    s, weights, new = structure.shape, plant.weights, [structure.states] * structure.integrators
    weights = np.insert(weights, [plant.shape.one] * (s.inputs - plant.shape.inputs), 0.0, axis=1)
    weights = np.insert(np.insert(weights, new, 0.0, axis=0), new, 0.0, axis=1)
    for output, state in enumerate(range(structure.states, s.states)):
        row = s.y.start + output
        weights[state], weights[row] = scale[output] * weights[row], 0.0
        weights[state, state] = weights[row, state] = 1.0
    return Network(s, weights)


def _as_fit(structure: ModelStructure, network: Network, samples: Samples, rules: Rules) -> Fit:
    n = structure.shape.states
    fit = Fit(
        structure, network, np.zeros((0, n)), np.ones(n), np.full(structure.group_count, 0.01)
    )
    return _whitened(restart(fit, samples, rules), samples)


def _whitened(fit: Fit, samples: Samples) -> Fit:
    """The same model with white states, and with `step` at their typical change per sample."""
    s, n = fit.network.shape, fit.structure.states
    with np.errstate(over="ignore", invalid="ignore"):
        tape = fit.tape(samples)
        states = tape[:, :n]
        origin, basis = np.zeros(s.states), np.eye(s.states)
        origin[:n] = states.mean(axis=0)
        covariance = (states - origin[:n]).T @ (states - origin[:n]) / len(states)
    if not np.isfinite(covariance).all():
        return fit
    values, modes = np.linalg.eigh(covariance)
    basis[:n, :n] = modes * np.sqrt(np.maximum(values, 1e-8 * values.max(initial=0) + 1e-12))
    inverse = np.linalg.inv(basis).T
    changes = mean_square((tape @ fit.network.m2[s.x].T - tape[:, s.x]) @ inverse)
    changes[:n] = changes[:n].sum() / max(n, 1)  # One step for all keeps rotations a symmetry.
    network, x0 = fit.network.in_coordinates(basis, origin), (fit.x0 - origin) @ inverse
    return replace(fit, network=network, x0=x0, step=np.sqrt(changes).clip(1e-5, 1), damping=None)


def fresh_units(count: int, structure: ModelStructure, rng: np.random.Generator) -> Array:
    """Rows of M1 for new units."""
    read = structure.states + len(structure.delays) - len(structure.idle)
    m1 = rng.normal(size=(count, structure.shape.h.start)) * UNIT_SPREAD / np.sqrt(max(read, 1))
    m1[:, -1] = UNIT_BIAS * rng.normal(size=count)
    return m1


def grown(linear: Fit, structure: ModelStructure, rng: np.random.Generator) -> Fit:
    """The linear model with the structure's hidden units, and priors of unit variance."""
    s = structure.shape
    network = linear.network.with_units(fresh_units(structure.hidden, structure, rng))
    effect = UNIT_EFFECT * np.r_[linear.step, np.ones(s.outputs)][:, None]
    network.m2[:, s.h] = effect * rng.normal(size=(s.y.stop, s.hidden))
    family = structure.family(linear.step)
    return Fit(
        structure,
        family.network(family.theta(network)),
        linear.x0,
        linear.step,
        np.ones(structure.group_count),
    )


def embeds(small: ModelStructure, large: ModelStructure) -> bool:
    """Whether more states or units alone turn one network into the other."""
    alike = replace(small, states=large.states, hidden=large.hidden) == large != small
    return alike and 0 < small.states <= large.states and 0 < small.hidden <= large.hidden


def enlarged(fit: Fit, structure: ModelStructure, rng: np.random.Generator) -> Fit:
    """A trained network with new states and units, which at first do almost nothing."""
    old, s, n = fit.structure, structure.shape, fit.structure.states
    places, added = [n] * (structure.states - n), slice(n, structure.states)
    weights = np.insert(np.insert(fit.network.weights, places, 0.0, axis=0), places, 0.0, axis=1)
    step, wider = np.insert(fit.step, places, fit.step[0]), replace(structure, hidden=old.hidden)
    weights[added, : s.one] = step[0] * fresh_units(len(places), wider, rng)[:, :-1]
    weights[added, added] = np.diag(
        1 - step[0] * rng.uniform(0.3, 1.2, len(places)).clip(0, 1 / step[0])
    )
    weights[s.y.start :, added] = UNIT_EFFECT * rng.normal(
        size=(len(weights) - s.y.start, len(places))
    )
    network = Network(wider.shape, weights).with_units(
        fresh_units(s.hidden - old.hidden, structure, rng)
    )
    # Without feedthrough the first third of the units serve y. The old ones keep their roles.
    units = np.roll(np.arange(s.hidden), s.hidden // 3 - old.hidden // 3)
    network.weights[s.a] = network.weights[s.a][units]
    network.weights[:, s.h] = network.weights[:, s.h][:, units]
    family, x0 = structure.family(step), np.insert(fit.x0, places, 0.0, axis=1)
    return Fit(
        structure, family.network(family.theta(network)), x0, step, np.minimum(fit.precision, 1.0)
    )
