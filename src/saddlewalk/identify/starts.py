"""Where descents begin: linear models, with fresh hidden units that at first do almost nothing."""

from dataclasses import dataclass, replace

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.dynamics.network import loss
from saddlewalk.dynamics.network.network import Network, Shape
from saddlewalk.identify.design import Design
from saddlewalk.identify.statistics import correlation_time, log_error, mean_square
from saddlewalk.identify.subspace import bridged, damped, subspace
from saddlewalk.identify.training import Fit, Rules, restart, train
from saddlewalk.optimize.local.descent import DescentOptions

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


def linear_starts(design: Design, samples: loss.Samples, rules: Rules) -> Starts:
    """`samples` may have the end of each window held out."""
    design, scale = design.linear, correlation_time(samples.y)
    candidates = []
    for network in _subspace_models(design, samples, scale):
        if rules.stable:
            network = damped(network, rules.radius * (1 - 1 / (2 * scale + 20)))
        plain = _as_fit(design, _integrated(network, design, samples), samples, rules)
        candidates.append((plain, train(plain, samples, rules, 1, REFINE)))
    plain, refined = min(candidates, key=lambda pair: log_error(pair[1].errors))
    work = 1.3 * sum(pair[1].work for pair in candidates)
    plain, refined = _whitened(plain, samples), _whitened(refined, samples)
    long = samples.measured >= LONG * scale or not rules.stable or design.integrating
    return Starts(refined, (refined if long else plain, plain), work)


def increments(samples: loss.Samples, outputs: tuple[int, ...]) -> tuple[loss.Samples, Array]:
    """The samples with these outputs replaced by their changes, scaled; and each output's scale."""
    y, columns = samples.y.copy(), list(outputs)
    for part, whole in zip(samples.split(y), samples.split(bridged(samples)), strict=True):
        part[:, columns] += np.diff(whole, axis=0, append=np.nan)[:, columns] - whole[:, columns]
    scale = np.ones(y.shape[1])
    scale[columns] = np.sqrt(np.nan_to_num(mean_square(y[:, columns])) + 1e-20)
    return replace(samples, y=y / scale), scale


def _subspace_models(design: Design, samples: loss.Samples, scale: float) -> list[Network]:
    """One from neighbouring samples, and one from a longer view if the outputs are slow."""
    if design.integrating:
        samples = increments(samples, design.integrating)[0]
    horizon = 2 * design.states // design.outputs + 6
    strides = [1, round(scale / 8)] if scale >= 16 and design.states else [1]
    found = (subspace(samples, horizon, stride) for stride in strides)
    return [f.network(design.states, design.feedthrough) for f in found if f] or [_lags(design)]


def _lags(design: Design) -> Network:
    """First-order lags, for records too short for anything else."""
    s = Shape(design.states, len(design.delays), design.outputs, 0)
    weights = np.zeros(s.matrix)
    weights[s.x, s.x] = np.diag(np.linspace(0.8, 0.2, s.states))
    weights[s.x, s.u] = weights[s.y, s.x] = 0.3
    return Network(s, weights)


def _integrated(network: Network, design: Design, samples: loss.Samples) -> Network:
    """From a model of the increments, the one that sums them."""
    if not design.integrating:
        return network
    s, new, scale = (
        design.shape,
        [design.states] * len(design.integrating),
        increments(samples, design.integrating)[1],
    )
    weights = np.insert(np.insert(network.weights, new, 0.0, axis=0), new, 0.0, axis=1)
    for state, output in enumerate(design.integrating, design.states):
        row = s.y.start + output
        weights[state], weights[row] = scale[output] * weights[row], 0.0
        weights[state, state] = weights[row, state] = 1.0
    return Network(s, weights)


def _as_fit(design: Design, network: Network, samples: loss.Samples, rules: Rules) -> Fit:
    s = design.shape
    decay, ones = np.full(design.group_count, 1e-4 / max(samples.measured, 1)), np.ones(s.outputs)
    fit = Fit(design, network, np.zeros((0, s.states)), np.ones(s.states), decay, ones, 0.1 * ones)
    fit = _whitened(restart(fit, samples, rules), samples)
    return replace(fit, errors=fit.errors_on(samples, samples.y))


def _whitened(fit: Fit, samples: loss.Samples) -> Fit:
    """The same model with white states, and with `step` at their typical change per sample."""
    s, n = fit.network.shape, fit.design.states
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


def fresh_units(count: int, design: Design, rng: np.random.Generator) -> Array:
    """Rows of M1 for new units."""
    read = design.states + len(design.delays) - len(design.idle)
    m1 = rng.normal(size=(count, design.shape.h.start)) * UNIT_SPREAD / np.sqrt(max(read, 1))
    m1[:, -1] = UNIT_BIAS * rng.normal(size=count)
    return m1


def grown(linear: Fit, design: Design, measured: int, rng: np.random.Generator) -> Fit:
    """The linear model with the design's hidden units, and a decay that suits its error."""
    s = design.shape
    network = linear.network.with_units(fresh_units(design.hidden, design, rng))
    effect = UNIT_EFFECT * np.r_[linear.step, np.ones(s.outputs)][:, None]
    network.m2[:, s.h] = effect * rng.normal(size=(s.y.stop, s.hidden))
    structure = design.structure(linear.step)
    network = structure.network(structure.theta(network))
    decay = np.full(
        design.group_count, np.clip(np.nanmean(linear.errors), 1e-8, 1) / max(measured, 1)
    )
    return replace(linear, design=design, network=network, decay=decay, work=0.0)
