"""Where descents begin: linear models, with fresh hidden units that at first do almost nothing."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network.network import Network
from saddlewalk.dynamics.network.shape import Shape
from saddlewalk.dynamics.samples import Samples
from saddlewalk.estimate.structure import ModelStructure
from saddlewalk.estimate.subspace import bridged, damped, subspace
from saddlewalk.estimate.training import Fit, Rules, restart, train
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.statistics import correlation_time, log_error, mean_square

REFINE = DescentOptions(30, stall=1e-3, patience=4)
LONG = 200  # independent samples
UNIT_SPREAD = 0.7  # of a new unit's argument, as the states and inputs have unit variance
UNIT_BIAS = 0.5
UNIT_EFFECT = 0.02  # its weights into the updates, in steps, and into the outputs


@dataclass(frozen=True)
class Starts:
    """A refined linear model, and two for networks to grow from. All have white states.

    Refining helps on long records. On short ones it bends the poles to mimic a nonlinearity,
    which a network then cannot undo, so there both rivals are the plain subspace model.
    """

    refined: Fit
    rivals: tuple[Fit, Fit]
    work: float


def linear_starts(structure: ModelStructure, samples: Samples, rules: Rules) -> Starts:
    """`samples` may have the end of each window held out."""
    structure, scale = structure.linear, correlation_time(samples.y)
    candidates = []
    for network in _subspace_models(structure, samples, scale):
        if rules.stable:
            network = damped(network, rules.radius * (1 - 1 / (2 * scale + 20)))
        plain = _as_fit(structure, _integrated(network, structure, samples), samples, rules)
        candidates.append((plain, train(plain, samples, rules, 1, REFINE)))
    plain, refined = min(candidates, key=lambda pair: log_error(pair[1].errors))
    work = 1.3 * sum(pair[1].work for pair in candidates)
    plain, refined = _whitened(plain, samples), _whitened(refined, samples)
    long = samples.measured >= LONG * scale or not rules.stable or structure.integrating
    return Starts(refined, (refined if long else plain, plain), work)


def increments(samples: Samples, outputs: tuple[int, ...]) -> tuple[Samples, Array]:
    """The samples with these outputs replaced by their changes, scaled; and each output's scale."""
    y, columns = samples.y.copy(), list(outputs)
    for part, whole in zip(samples.split(y), samples.split(bridged(samples)), strict=True):
        part[:, columns] += np.diff(whole, axis=0, append=np.nan)[:, columns] - whole[:, columns]
    scale = np.ones(y.shape[1])
    scale[columns] = np.sqrt(np.nan_to_num(mean_square(y[:, columns])) + 1e-20)
    return replace(samples, y=y / scale), scale


def _subspace_models(structure: ModelStructure, samples: Samples, scale: float) -> list[Network]:
    """One from neighbouring samples, and one from a longer view if the outputs are slow."""
    if structure.integrating:
        samples = increments(samples, structure.integrating)[0]
    horizon = 2 * structure.states // structure.outputs + 6
    strides = [1, round(scale / 8)] if scale >= 16 and structure.states else [1]
    found = (subspace(samples, horizon, stride) for stride in strides)
    return [f.network(structure.states, structure.feedthrough) for f in found if f] or [
        _lags(structure)
    ]


def _lags(structure: ModelStructure) -> Network:
    """First-order lags, for records too short for anything else."""
    s = Shape(structure.states, len(structure.delays), structure.outputs, 0)
    weights = np.zeros(s.matrix)
    weights[s.x, s.x] = np.diag(np.linspace(0.8, 0.2, s.states))
    weights[s.x, s.u] = weights[s.y, s.x] = 0.3
    return Network(s, weights)


def _integrated(network: Network, structure: ModelStructure, samples: Samples) -> Network:
    """From a model of the increments, the one that sums them."""
    if not structure.integrating:
        return network
    s, new, scale = (
        structure.shape,
        [structure.states] * len(structure.integrating),
        increments(samples, structure.integrating)[1],
    )
    weights = np.insert(np.insert(network.weights, new, 0.0, axis=0), new, 0.0, axis=1)
    for state, output in enumerate(structure.integrating, structure.states):
        row = s.y.start + output
        weights[state], weights[row] = scale[output] * weights[row], 0.0
        weights[state, state] = weights[row, state] = 1.0
    return Network(s, weights)


def _as_fit(structure: ModelStructure, network: Network, samples: Samples, rules: Rules) -> Fit:
    s = structure.shape
    decay, ones = (
        np.full(structure.group_count, 1e-4 / max(samples.measured, 1)),
        np.ones(s.outputs),
    )
    fit = Fit(
        structure, network, np.zeros((0, s.states)), np.ones(s.states), decay, ones, 0.1 * ones
    )
    fit = _whitened(restart(fit, samples, rules), samples)
    return replace(fit, errors=fit.errors_on(samples, samples.y))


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


def grown(linear: Fit, structure: ModelStructure, measured: int, rng: np.random.Generator) -> Fit:
    """The linear model with the structure's hidden units, and a decay that suits its error."""
    s = structure.shape
    network = linear.network.with_units(fresh_units(structure.hidden, structure, rng))
    effect = UNIT_EFFECT * np.r_[linear.step, np.ones(s.outputs)][:, None]
    network.m2[:, s.h] = effect * rng.normal(size=(s.y.stop, s.hidden))
    family = structure.family(linear.step)
    network = family.network(family.theta(network))
    decay = np.full(
        structure.group_count, np.clip(np.nanmean(linear.errors), 1e-8, 1) / max(measured, 1)
    )
    return replace(linear, structure=structure, network=network, decay=decay, work=0.0)
