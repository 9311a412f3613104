"""From records and a user's `Dynamics` to a fitted model, on the optimiser's driver."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.clock import same_dt
from saddlewalk.data.records import Dataset
from saddlewalk.dynamics.jax import passes
from saddlewalk.dynamics.jax.dynamics import Dynamics
from saddlewalk.errors import SaddlewalkError
from saddlewalk.identify.budget import MOST_WORK, Progress
from saddlewalk.identify.custom_errors import Precision, precision
from saddlewalk.identify.custom_objective import CustomObjective
from saddlewalk.identify.statistics import correlation_time, mean_square
from saddlewalk.model.custom import CustomModel, Estimate, Fitted, Probe, Rival, require_dynamics
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.start import StatePrior
from saddlewalk.optimize.local.descent import DescentOptions, Termination
from saddlewalk.optimize.search.driver import Aim, Plan, Search, search
from saddlewalk.optimize.search.landscape import Minimum
from saddlewalk.optimize.search.moves import FreshStart, Perturb, SaddleWalk, choose_moves, hop
from saddlewalk.parallel.runner import Runner

DESCENT = DescentOptions(2000, tolerance=1e-9, stall=1e-3, radius=0.5)
POLISH = DescentOptions(100, tolerance=1e-12, stall=1e-7)
FEWEST_STEPS = 400  # that the budget pays for, however large the model
PATIENCE = 30
FINALISTS, CLOSE = 24, 1.5  # so many minima, within this factor of the best loss, are polished
MOST_WEIGHINGS = 5
EQUALLY_GOOD = 10.0  # twice the log-likelihood that a rival may lose
DISTINCT = 5.0  # standard errors between a rival and the best
EXACT = 1e-8  # errors below this share of an output's spread are rounding
NO_SLOPE = (
    "the derivatives of the simulation are not finite: keep sqrt, log and powers away from "
    "zero, as in jnp.sqrt(jnp.maximum(x, 1e-9))"
)


def fit_dynamics(
    dataset: Dataset,
    dynamics: Dynamics,
    method: str | None,
    seed: int,
    runner: Runner,
    progress: Progress | None,
) -> CustomModel:
    """Search with the outputs weighted by their spread; then polish, weighted by their errors."""
    require_dynamics(dynamics).check(len(dataset.inputs), len(dataset.outputs))
    spread = Scaling.of([record.y for record in dataset.records]).scale
    state_scale = np.where(dynamics.start != 0, np.abs(dynamics.start), 1.0)
    objective = CustomObjective(dynamics, dataset.records, 1 / spread, state_scale)
    guess = np.zeros(len(objective.region.lower))
    objective = _rescaled(objective, [guess])[0]
    moves, mix = choose_moves(
        method, FreshStart(partial(_fresh, objective)), SaddleWalk(), [Perturb(hop)]
    )
    work = max(MOST_WORK, FEWEST_STEPS * objective.costs.cheap)
    # Weights count in the length of a step, so a first step that suits few would cramp many.
    effort = replace(DESCENT, radius=DESCENT.radius * np.sqrt(max(len(guess) / 8, 1)))
    plan = Plan(moves, mix, [guess], effort, Aim.LOWER, work, PATIENCE, round_size=4, seed=seed)
    if runner.time_limit is not None:
        plan = replace(plan, budget=np.inf)
    state = search(objective, plan, runner, progress and partial(_report, progress, runner))
    minima = _usable(state)
    points = [m.x for m in minima[:FINALISTS] if m.value <= CLOSE * minima[0].value + EXACT]
    if objective.dense:
        objective, points = _polished(objective, points, work / 4, runner)
    if progress:
        progress("searching", 1.0)
    return CustomModel(dynamics, _fitted(dataset, objective, points, state))


def _rescaled(
    objective: CustomObjective, points: Sequence[Array]
) -> tuple[CustomObjective, list[Array]]:
    """The problem with start states in units of how far the state moves from the first point."""
    states, p = objective.play(points[0])[0], objective.parameters
    with np.errstate(all="ignore"):
        scale = np.sqrt(np.mean((states - objective.dynamics.start) ** 2, axis=0))
    # A guess that is unstable says nothing of where the state lives.
    sane = objective.value(points[0]) < 1e4
    scale = np.where(sane & np.isfinite(scale) & (scale > 0), scale, objective.state_scale)
    factor = np.r_[np.ones(p), np.resize(objective.state_scale / scale, len(points[0]) - p)]
    return replace(objective, state_scale=scale), [factor * x for x in points]


def _fresh(objective: CustomObjective, rng: np.random.Generator) -> Array:
    """Anywhere within finite bounds, and otherwise about the first guess."""
    variables = objective.dynamics.variables
    z, boxed = 0.7 * rng.normal(size=len(variables)), np.isfinite(variables.upper - variables.lower)
    z[boxed] = rng.uniform(variables.lower[boxed], variables.upper[boxed])
    return np.pad(z, (0, len(objective.region.lower) - len(z)))


def _report(progress: Progress, runner: Runner, state: Search) -> None:
    expected = state.attempts / (state.attempts + PATIENCE)
    progress("searching", 1.0 if runner.stop() else max(state.work / state.plan.budget, expected))


def _usable(state: Search) -> list[Minimum]:
    minima = state.landscape.listing()[0]
    if not minima and state.least_violation:
        raise SaddlewalkError("no parameters were found that meet the bounds and the constraints")
    if not minima:
        raise SaddlewalkError(
            "the simulation diverges or gives NaN for all parameters that were tried: "
            "check step, the first guess and the bounds, or give rk4 more substeps"
        )
    if all(minimum.termination is Termination.UNDEFINED for minimum in minima):
        raise SaddlewalkError(NO_SLOPE)
    return minima


def _polished(
    objective: CustomObjective, points: list[Array], work: float, runner: Runner
) -> tuple[CustomObjective, list[Array]]:
    """The finalists, best first, with a precise sensor counting for more than a noisy one."""
    if not objective.dynamics.decay:  # it acts on the scaled start states, whose scale must stay
        objective, points = _rescaled(objective, points)
    for turn in range(MOST_WEIGHINGS):
        errors = np.sqrt(mean_square(objective.play(points[0])[1])) * objective.gain
        change = -np.log(np.maximum(errors, EXACT))
        change -= change.mean()  # so that the decay keeps its strength
        if runner.stop() or (turn and np.abs(change).max() < 0.05):
            break
        objective = replace(objective, gain=objective.gain * np.exp(change))
        state = search(objective, Plan([], True, points, POLISH, Aim.LOWER, work), runner)
        points = [minimum.x for minimum in state.landscape.listing()[0]] or points
    return objective, points


def _fitted(
    dataset: Dataset, objective: CustomObjective, points: list[Array], state: Search
) -> Fitted:
    dynamics, values = objective.dynamics, objective.values(points[0])
    states, errors = objective.play(points[0])
    notes = list(dataset.notes)
    if dataset.dt and not same_dt(step := getattr(dynamics.step, "dt", dataset.dt), dataset.dt):
        notes.append(
            f"rk4 steps by {step:g}, but the sample time is {dataset.dt:g} s, "
            f"so the parameters' unit of time is {dataset.dt / step:g} s"
        )
    estimates: tuple[Estimate, ...] = ()
    groups: tuple[tuple[str, ...], ...] = ()
    rivals: tuple[Rival, ...] = ()
    if not objective.dense:
        notes.append(
            "no standard errors: there are too many parameters or samples to form the Jacobian"
        )
    elif not np.isfinite(objective.gradient(points[0])).all():
        notes.append(f"the fit ended where {NO_SLOPE}")
    else:
        known = precision(objective, points[0])
        names = np.array(dynamics.layout.names())[dynamics.variables.free]
        estimates = _estimates(dynamics, values, known)
        groups = tuple(tuple(names[group].tolist()) for group in known.groups)
        rivals = _rivals(objective, points, known, errors)
    scale = np.where(states.std(axis=0) > 0, states.std(axis=0), objective.state_scale)
    u = max(dataset.records, key=len).u[: Probe.LENGTH]
    start = states[len(states) // 2]
    return Fitted(
        dataset.inputs,
        dataset.outputs,
        dataset.dt,
        tuple((leaf.name, leaf.shape) for leaf in dynamics.layout.leaves),
        values,
        scale,
        StatePrior.of(states / scale),
        np.maximum(np.sqrt(mean_square(errors)), 1e-15 / objective.gain),
        Probe(start, u, np.array(passes.run(dynamics, values, start, u)[1])),
        estimates,
        groups,
        rivals,
        samples=len(states),
        records=len(dataset.records),
        minima=len(state.landscape.minima),
        moves=tuple((name, a.attempts) for name, a in state.accounts.items() if a.attempts),
        ending=state.outcome.value if state.outcome else "",
        notes=tuple(notes),
    )


def _estimates(dynamics: Dynamics, values: Array, known: Precision) -> tuple[Estimate, ...]:
    names, variables = dynamics.layout.names(), dynamics.variables
    estimates = [Estimate(n, float(v), None, "fixed") for n, v in zip(names, values, strict=True)]
    errors = known.errors * variables.slopes(values)
    for i, error, pinned in zip(variables.free, errors, known.pinned, strict=True):
        if pinned or not np.isfinite(error):
            estimates[i] = replace(estimates[i], status="at a bound" if pinned else "inseparable")
        else:
            estimates[i] = replace(estimates[i], error=float(error), status="estimated")
    return tuple(estimates)


def _rivals(
    objective: CustomObjective, points: list[Array], known: Precision, errors: Array
) -> tuple[Rival, ...]:
    """Minima that the noise could have put first, and that the standard errors do not reach."""
    independent = np.sum(objective.measured) / correlation_time(errors)
    worst = objective.value(points[0]) * (1 + EQUALLY_GOOD / independent) + EXACT**2
    apart, kept = np.maximum(DISTINCT * known.errors, 1e-2), points[:1]
    for x in points[1:]:
        distinct = all((np.abs(x - other)[: len(apart)] > apart).any() for other in kept)
        if distinct and objective.value(x) <= worst:
            kept.append(x)
    return tuple(
        Rival(objective.values(x), np.sqrt(mean_square(objective.play(x)[1]))) for x in kept[1:]
    )
