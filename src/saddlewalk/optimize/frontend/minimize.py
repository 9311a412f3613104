"""`minimize`: the search behind SciPy's interface."""

import inspect
import time
from collections.abc import Callable, Mapping
from concurrent.futures import Executor
from dataclasses import dataclass, fields
from functools import partial
from numbers import Real
from types import MappingProxyType
from typing import Any

import numpy as np
from scipy.optimize import OptimizeResult

from saddlewalk.arrays import Array
from saddlewalk.errors import SaddlewalkError, whole_number
from saddlewalk.optimize.frontend.forms import read_constraints, read_objective, read_space
from saddlewalk.optimize.frontend.result import summarise
from saddlewalk.optimize.frontend.scaled import ScaledProblem
from saddlewalk.optimize.frontend.space import Space
from saddlewalk.optimize.frontend.stages import Stages
from saddlewalk.optimize.local.descent import DescentOptions
from saddlewalk.optimize.search.driver import Plan, Search
from saddlewalk.optimize.search.moves import (
    Escape,
    Move,
    Perturb,
    RandomWalks,
    SaddleWalk,
    SpreadStart,
    choose_moves,
    hop,
    require_method,
)
from saddlewalk.parallel.runner import Runner
from saddlewalk.parallel.stop import Stop

MANY = 12  # variables, from which descents with a gradient are quicker by L-BFGS-B
GRACE = 0.25  # seconds left for telling components apart after the search is stopped


@dataclass(frozen=True)
class Options:
    """The keys of `options`. Distances are shares of the box's width."""

    patience: float = 50
    q: int = 30
    spread: float = 0.01
    epsilon: float | None = None
    maxiter: int | None = None
    maxfev: int | None = None
    disp: bool = False
    fingerprint: Callable[[Array], Any] | None = None


def minimize(
    fun: Callable[..., Any],
    x0: Any = None,
    args: Any = (),
    method: str | None = None,
    jac: Any = None,
    hess: Any = None,
    hessp: Any = None,
    bounds: Any = None,
    constraints: Any = (),
    tol: float | None = None,
    callback: Callable[..., Any] | None = None,
    options: Mapping[str, Any] | None = None,
    *,
    seed: int = 0,
    maxfev: int | None = None,
    time_limit: float | None = None,
    workers: int = 1,
    executor: Executor | None = None,
) -> OptimizeResult:
    """Find the local minima of a smooth function, the saddles between them, and the best of them.

    The arguments up to `options` are those of `scipy.optimize.minimize`, in its order and forms.
    `x0` may be left out when every bound is finite, and `jac="jax"` differentiates the objective
    and the constraints with JAX.

    `method` is "default", which mixes moves by what they bring, "trajectory" or "multistart".
    The search ends when new finds dry up, after `maxfev` calls of `fun`, after `time_limit`
    seconds or on Ctrl-C. The same `seed` gives the same result with any `workers` or `executor`.

    The result has SciPy's fields for the best point, and also `minima` (best first, each with
    `x`, `fun` and `component`), `saddles` (each with `x`, `fun` and `ends`, which index `minima`)
    and `n_components`. No search can prove that these lists are complete.
    """
    settings = _read_options(options, maxfev=maxfev, tol=tol)
    require_method(method)
    seed = whole_number(seed, "seed")
    if callback is not None and not callable(callback):
        raise SaddlewalkError(f"callback must be a function, not {callback!r}")
    start, lower, upper = read_space(x0, bounds)
    space = Space.of(start, lower, upper)
    centre = space.to_user(0.5 * (space.window.lower + space.window.upper))
    objective = read_objective(fun, args, jac, hess, hessp)
    blocks = read_constraints(constraints, centre if start is None else start, jac == "jax")
    derivative_cost = 0 if settings.maxfev else 1  # maxfev limits the calls of fun alone
    problem = ScaledProblem(
        objective, blocks, space, derivative_cost, tol is not None, settings.fingerprint
    )

    def after_round(state: Search) -> bool:
        if settings.disp:
            best = state.history[-1][1] if state.history else np.nan
            print(
                f"{state.calls['fun']} calls, {len(state.landscape.minima)} minima, best {best:g}"
            )
        stop = callback is not None and _tell(callback, summarise(state, None))
        return stop or state.attempts >= (settings.maxiter or np.inf)

    with Runner(workers, time_limit, executor) as runner:
        plan = partial(_plan, problem, start, method, settings, tol, seed)
        state = Stages(problem, start, plan, runner, after_round, bool(settings.maxfev)).run()
        stop = Stop(time.time() + GRACE) if runner.stop() else runner.stop
        return summarise(state, stop)


def _read_options(
    options: Mapping[str, Any] | None, maxfev: int | None, tol: float | None
) -> Options:
    given: dict[str, Any] = dict(options or {}) | ({} if maxfev is None else {"maxfev": maxfev})
    names = [option.name for option in fields(Options)]
    for name in given:
        if name not in names:
            raise SaddlewalkError(f"unknown option {name!r}; the options are {', '.join(names)}")
    if not callable(given.get("fingerprint") or len):
        raise SaddlewalkError("fingerprint must be a function of x")
    for name, value in (given | {"tol": tol or None}).items():
        if (
            name not in ("disp", "fingerprint")
            and value is not None
            and not (isinstance(value, Real) and float(value) > 0)
        ):
            raise SaddlewalkError(f"{name} must be a positive number, not {value!r}")
    return Options(**{name: value for name, value in given.items() if value is not None})


def _plan(
    problem: ScaledProblem,
    start: Array | None,
    method: str | None,
    options: Options,
    tol: float | None,
    seed: int,
    space: Space,
) -> Plan:
    size, blocks = len(space.scale), problem.blocks
    has_gradient = bool(problem.objective.jac or problem.objective.paired)
    others: list[Move] = [Perturb(hop, prior_credit=0.2, best_chance=0.3)]
    if not all(block.linear for block in blocks):
        others.append(Escape())
    if space.outskirts:
        others.append(SpreadStart(space.outskirts, "far start", prior_credit=0.2))
    walk = SaddleWalk(
        0.02, spread=options.spread, epsilon=options.epsilon, neighbours=True, continua=bool(blocks)
    )
    if not blocks:
        others.append(RandomWalks(0.02, options.patience))
    fresh = SpreadStart(space.window)
    moves, mix = choose_moves(method, fresh, walk, others, options.q)
    # The final polish goes a thousand times finer; tol=0 leaves the end to rounding.
    precision = 1e-5 if tol is None else min(1e3 * tol, 1e-5)
    descent = DescentOptions(
        200 + 10 * size,
        1e-15,
        step_tolerance=precision,
        radius=0.25,
        line_search=True,
        limited_memory=size >= MANY and has_gradient and not blocks,
    )
    first = start if size else space.template
    return Plan(
        moves if size else [],
        mix,
        starts=[] if first is None else [space.from_user(first)],
        descent=descent,
        budget=options.maxfev or max(min(40_000 * size, 1_000_000), 3000 * size, 1),
        patience=options.patience,
        seed=seed,
    )


def _tell(callback: Callable[..., Any], progress: OptimizeResult) -> bool:
    """Call back in any of SciPy's ways. Gives whether the callback asks to stop."""
    if not progress.minima and not np.isfinite(progress.fun):
        return False
    try:
        parameters = inspect.signature(callback).parameters
    except ValueError:  # some built-in functions have no signature
        parameters = MappingProxyType({})
    required = [
        p for p in parameters.values() if p.default is p.empty and p.kind < p.VAR_POSITIONAL
    ]
    try:
        if set(parameters) == {"intermediate_result"}:
            answer = callback(intermediate_result=progress)
        else:
            answer = callback(progress.x, progress) if len(required) == 2 else callback(progress.x)
    except StopIteration:
        return True
    return isinstance(answer, bool | np.bool_) and bool(answer)
