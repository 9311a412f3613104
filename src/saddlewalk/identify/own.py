"""From records and a user's `Dynamics` to a fitted model, on the optimiser's driver."""

from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.data.clock import same_dt
from saddlewalk.data.records import Dataset
from saddlewalk.dynamics.jax.dynamics import Dynamics, RungeKutta
from saddlewalk.dynamics.jax.loss import JaxLoss, ParameterConstraints
from saddlewalk.dynamics.samples import Samples
from saddlewalk.errors import SaddlewalkError
from saddlewalk.estimate.covariance import Precision, precision
from saddlewalk.estimate.likelihood import Likelihood
from saddlewalk.estimate.members import excerpt, finished, member_of
from saddlewalk.estimate.objective import CG_STEPS, LANCZOS_STEPS, Objective
from saddlewalk.identify.budget import Progress
from saddlewalk.identify.policy import POLICY
from saddlewalk.model import training
from saddlewalk.model.model import Model
from saddlewalk.model.scaling import Scaling
from saddlewalk.model.training import Estimate, Rival
from saddlewalk.optimize.local.descent import DescentOptions, Termination
from saddlewalk.optimize.problem.region import Region
from saddlewalk.optimize.problem.work import Costs
from saddlewalk.optimize.search.driver import Aim, Plan, Search, search
from saddlewalk.optimize.search.landscape import Minimum
from saddlewalk.optimize.search.moves import FreshStart, Perturb, SaddleWalk, choose_moves, hop
from saddlewalk.parallel.runner import Runner
from saddlewalk.statistics import WHITE, correlation_time, mean_square, trust_in
from saddlewalk.words import counted

DESCENT = DescentOptions(2000, tolerance=1e-9, stall=1e-3, radius=0.5)
POLISH = DescentOptions(100, tolerance=1e-12, stall=1e-7)
FEWEST_STEPS = 400  # that the budget pays for, however large the model
PATIENCE = 30
FINALISTS, CLOSE = 24, 1.5  # so many minima, within this factor of the best loss, are polished
MOST_WEIGHINGS, SETTLED = 5, 1e-4  # they end once no variable moves by more
MOST_KEPT = 100  # minima, in the model
EQUALLY_GOOD = 10.0  # twice the log-likelihood that a rival may lose
DISTINCT = 5.0  # standard errors between a rival and the best
EXACT = 1e-8  # errors below this share of an output's spread are rounding
NO_DERIVATIVE = (
    "the derivatives of the simulation are not finite: keep sqrt, log and powers away from "
    "zero, as in jnp.sqrt(jnp.maximum(x, 1e-9))"
)


OwnObjective = Objective[JaxLoss]


def fit_dynamics(
    dataset: Dataset,
    dynamics: Dynamics,
    method: str | None,
    seed: int,
    runner: Runner,
    progress: Progress | None,
) -> Model:
    """Search with the outputs weighted by their spread; then polish, weighted by their errors."""
    us, ys = [r.u for r in dataset.records], [r.y for r in dataset.records]
    u_scaling, y_scaling = (
        Scaling.of(us, standardise=False),
        Scaling.of(ys, standardise=False, tame=True),
    )
    state_scale = np.where(dynamics.start != 0, np.abs(dynamics.start), 1.0)
    samples = Samples.of(us, ys, 1 / y_scaling.spread)
    trust = trust_in(
        (samples.y - y_scaling.mean) / y_scaling.spread
    )  # until there are errors to go by
    loss = JaxLoss(dynamics, replace(samples, trust=trust), state_scale)
    guess = np.zeros(loss.parameters + len(us) * dynamics.start_variables)
    objective = _rescaled(own_objective(loss), [guess])[0]
    moves, mix = choose_moves(
        method, FreshStart(partial(_fresh, objective)), SaddleWalk(), [Perturb(hop)]
    )
    work = max(POLICY.most_work, FEWEST_STEPS * objective.costs.cheap)
    # Weights count in the length of a step, so a first step that suits few would cramp many.
    effort = replace(DESCENT, radius=DESCENT.radius * np.sqrt(max(len(guess) / 8, 1)))
    plan = Plan(moves, mix, [guess], effort, Aim.LOWER, work, PATIENCE, round_size=4, seed=seed)
    if runner.time_limit is not None and not runner.checkpoint:
        plan = replace(plan, budget=np.inf)
    state = search(objective, plan, runner, progress and partial(_report, progress, runner))
    found, minima = _landscape(objective, state), _usable(state)
    points = [m.x for m in minima[:FINALISTS] if m.value <= CLOSE * minima[0].value + EXACT]
    if objective.loss.dense:
        objective, points = _polished(objective, points, guess, y_scaling.spread, work / 4, runner)
    if progress:
        progress("searching", 1.0)

    loss = objective.loss
    system, states = loss.split(points[0])[0], loss.trajectory(points[0])[0]
    scale = np.where(states.std(axis=0) > 0, states.std(axis=0), loss.state_scale)
    member = member_of(
        system, states, loss.samples, (0,) * len(dataset.inputs), scale, y_scaling.spread
    )
    member, time = finished(member, excerpt(states, loss.samples), y_scaling.spread)
    settles = time < len(states)  # Otherwise the data show no rest that a run could start from.
    record = training.Training(
        len(states),
        len(us),
        seed,
        memory=time if time < np.inf else None,
        rmse=tuple(_rmse(loss, points[0]).tolist()),
        **found,
        **_parameter_findings(dataset, objective, points),
    )
    members = (member if settles else replace(member, settling=0),)
    channels = dataset.inputs, dataset.outputs, dataset.dt
    return Model(members, *channels, u_scaling, y_scaling, member.noise.error, (), record)


def own_objective(loss: JaxLoss) -> OwnObjective:
    """With the user's bounds, constraints and decay."""
    dynamics, variables = loss.dynamics, loss.dynamics.variables
    free = np.full(len(loss.samples.lengths) * dynamics.start_variables, np.inf)
    stated = ParameterConstraints(dynamics)
    held = stated if (dynamics.equalities or dynamics.inequalities) and stated.equal.size else None
    region = Region(np.r_[variables.lower, -free], np.r_[variables.upper, free], held)
    # A step of the model is taken to cost more with more weights.
    run = 1e-4 + loss.lanes.record.size * (5e-7 + 2e-10 * loss.parameters)
    cheap = run * (3 + loss.tangents / 2 if loss.dense else CG_STEPS)
    costs = Costs(run, 4 * run, cheap, 6 * cheap if loss.dense else 12 * LANCZOS_STEPS * run)
    penalty = np.full(len(region.lower), float(dynamics.decay))
    return Objective(loss, penalty, costs, region, held.hessian_times if held else None)


def _rescaled(objective: OwnObjective, points: Sequence[Array]) -> tuple[OwnObjective, list[Array]]:
    """The problem with start states in units of how far the state moves from the first point."""
    loss, p = objective.loss, objective.loss.parameters
    with np.errstate(all="ignore"):
        scale = np.sqrt(np.mean((loss.trajectory(points[0])[0] - loss.dynamics.start) ** 2, axis=0))
    # A guess that is unstable says nothing of where the state lives.
    sane = objective.value(points[0]) < 1e4
    scale = np.where(sane & np.isfinite(scale) & (scale > 0), scale, loss.state_scale)
    factor = np.r_[np.ones(p), np.resize(loss.state_scale / scale, len(points[0]) - p)]
    return replace(objective, loss=replace(loss, state_scale=scale)), [factor * x for x in points]


def _fresh(objective: OwnObjective, rng: np.random.Generator) -> Array:
    """Anywhere within finite bounds, and otherwise about the first guess."""
    variables = objective.loss.dynamics.variables
    z, boxed = 0.7 * rng.normal(size=len(variables)), np.isfinite(variables.upper - variables.lower)
    z[boxed] = rng.uniform(variables.lower[boxed], variables.upper[boxed])
    return np.pad(z, (0, len(objective.penalty) - len(z)))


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
        raise SaddlewalkError(NO_DERIVATIVE)
    return minima


def _polished(
    objective: OwnObjective,
    points: list[Array],
    guess: Array,
    spread: Array,
    work: float,
    runner: Runner,
) -> tuple[OwnObjective, list[Array]]:
    """The finalists, best first, under a noise model: first white, then with a drift."""
    if not objective.loss.dynamics.decay:  # It acts on the start states, whose scale must stay.
        objective, (*points, guess) = _rescaled(objective, [*points, guess])
    for least_white in (1.0, 0.0):
        before = objective, points
        # Every finalist may have bent itself to imitate the drift, so the guess starts again.
        points = points if least_white else [*points, guess]
        for _ in range(MOST_WEIGHINGS):
            loss = objective.loss
            errors = (loss.simulate(points[0]) - loss.samples.y) / spread
            noise = Likelihood.of(errors, loss.samples, least_white, 1 / EXACT)
            # The weights keep their geometric mean, so that the decay keeps its strength.
            noise = replace(
                noise, weight=noise.weight / np.exp(np.mean(np.log(noise.weight))) / spread
            )
            if runner.stop() or (not least_white and not noise.disturbance.pole.any()):
                return before if objective is before[0] else (objective, points)
            objective = replace(
                objective, loss=replace(loss, samples=noise.on(loss.samples, errors))
            )
            state = search(objective, Plan([], True, points, POLISH, Aim.LOWER, work), runner)
            first, points = (
                points[0],
                [minimum.x for minimum in state.landscape.listing()[0]] or points,
            )
            if np.abs(points[0] - first).max() < SETTLED:
                break
    # What a drift does not whiten is an error of the model, and whitening would distort the fit.
    return (
        (objective, points) if _autocorrelation_time(objective.loss, points[0]) < WHITE else before
    )


def _autocorrelation_time(loss: JaxLoss, x: Array) -> float:
    residuals = loss.samples.residuals(loss.simulate(x) - loss.samples.y)
    return correlation_time(np.where(loss.samples.missing, np.nan, residuals))


def _rmse(loss: JaxLoss, x: Array) -> Array:
    return np.sqrt(mean_square(loss.simulate(x) - loss.samples.y))


def _landscape(objective: OwnObjective, state: Search) -> dict[str, Any]:
    """What the search did, as fields of `Training`."""
    minima, saddles = state.landscape.listing()
    errors = [(2 * objective.loss.value(minimum.x)) ** 0.5 for minimum in minima[:MOST_KEPT]]
    ending = state.outcome.value if state.outcome else ""
    return {
        "moves": tuple((name, a.attempts) for name, a in state.accounts.items() if a.attempts),
        "minima": tuple(
            training.Minimum(m.value, error, None, None, m.move)
            for m, error in zip(minima, errors, strict=False)
        ),
        "saddles": tuple(
            training.Saddle(s.value, s.ends) for s in saddles if max(s.ends) < MOST_KEPT
        ),
        "outcome": f"{counted(len(minima), 'minimum', 'minima')}; {ending}",
    }


def _parameter_findings(
    dataset: Dataset, objective: OwnObjective, points: list[Array]
) -> dict[str, Any]:
    """How well the data fix the parameters, as fields of `Training`."""
    dynamics, step, notes = objective.loss.dynamics, objective.loss.dynamics.step, dataset.notes
    if dataset.dt and isinstance(step, RungeKutta) and not same_dt(step.dt, dataset.dt):
        notes += (
            f"rk4 steps by {step.dt:g}, but the sample time is {dataset.dt:g} s, "
            f"so the parameters' unit of time is {dataset.dt / step.dt:g} s",
        )
    if not objective.loss.dense:
        why = "no standard errors: there are too many parameters or samples to form the Jacobian"
        return {"notes": (*notes, why)}
    if not np.isfinite(objective.gradient(points[0])).all():
        return {"notes": (*notes, f"the fit ended where {NO_DERIVATIVE}")}
    known = precision(objective, points[0])
    names = np.array(dynamics.layout.names())[dynamics.variables.free]
    return {
        "notes": notes,
        "estimates": _estimates(dynamics, objective.loss.values(points[0]), known),
        "inseparable": tuple(tuple(names[group].tolist()) for group in known.groups),
        "rivals": _rivals(objective, points, known),
    }


def _estimates(dynamics: Dynamics, values: Array, known: Precision) -> tuple[Estimate, ...]:
    names, variables = dynamics.layout.names(), dynamics.variables
    estimates = [Estimate(n, float(v), None, "fixed") for n, v in zip(names, values, strict=True)]
    errors = known.errors * variables.derivatives(values)
    for i, error, pinned in zip(variables.free, errors, known.pinned, strict=True):
        if pinned or not np.isfinite(error):
            estimates[i] = replace(estimates[i], status="at a bound" if pinned else "inseparable")
        else:
            estimates[i] = replace(estimates[i], error=float(error), status="estimated")
    return tuple(estimates)


def _rivals(objective: OwnObjective, points: list[Array], known: Precision) -> tuple[Rival, ...]:
    """Minima that the noise could have put first, and that the standard errors do not reach."""
    loss = objective.loss
    independent = loss.count / _autocorrelation_time(loss, points[0])
    worst = objective.value(points[0]) * (1 + EQUALLY_GOOD / independent) + EXACT**2
    apart, kept = np.maximum(DISTINCT * known.errors, 1e-2), points[:1]
    for x in points[1:]:
        distinct = all((np.abs(x - other)[: len(apart)] > apart).any() for other in kept)
        if distinct and objective.value(x) <= worst:
            kept.append(x)
    return tuple(Rival(loss.values(x), _rmse(loss, x)) for x in kept[1:])
