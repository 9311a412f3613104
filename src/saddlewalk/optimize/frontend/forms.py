"""SciPy's many ways of stating a problem, read into one."""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from scipy.optimize import Bounds, HessianUpdateStrategy, LinearConstraint, NonlinearConstraint
from scipy.sparse import issparse
from scipy.sparse.linalg import LinearOperator

from saddlewalk.arrays import Array
from saddlewalk.errors import SaddlewalkError

Function = Callable[[Array], Any]
DIFFERENCES = ("2-point", "3-point", "cs")


@dataclass(frozen=True)
class Objective:
    """The user's objective, with `args` bound. A derivative is None if it is not given."""

    fun: Function
    jac: Function | None = None
    hess: Callable[..., Any] | None = None
    paired: bool = False  # fun returns the value and the gradient
    by_products: bool = False  # hess(x, p) is the Hessian times p


@dataclass(frozen=True)
class Block:
    """Constraints lower <= fun(x) <= upper."""

    fun: Function
    jac: Function | None
    lower: Array
    upper: Array
    linear: bool = False


def read_objective(fun: Any, args: Any, jac: Any, hess: Any, hessp: Any = None) -> Objective:
    if not callable(fun):
        raise SaddlewalkError(f"fun must be a function, not {type(fun).__name__}")
    fun = _bind(fun, args)
    if isinstance(hess, HessianUpdateStrategy) or _is_estimate(hess):
        hess = None
    elif callable(hess):
        hess = _bind(hess, args)
    else:
        raise SaddlewalkError(f"hess must be a function or None, not {hess!r}")
    if hessp is not None and not callable(hessp):
        raise SaddlewalkError(f"hessp must be a function or None, not {hessp!r}")
    if by_products := hess is None and hessp is not None:  # SciPy too prefers hess
        hess = partial(_product, hessp, args if isinstance(args, tuple) else (args,))
    if isinstance(jac, str) and jac == "jax":
        return Objective(Jax(fun, 0), Jax(fun, 1), hess or Jax(fun, 2), False, by_products)
    return Objective(
        fun, None if jac is True else _read_jac(jac, args), hess, jac is True, by_products
    )


def read_space(x0: Any, bounds: Any) -> tuple[Array | None, Array, Array]:
    """The start, if there is one, moved within the bounds; and the lower and upper bounds."""
    try:
        start = None if x0 is None else np.atleast_1d(np.asarray(x0, float))
    except (TypeError, ValueError):
        start = np.array([np.nan])
    if start is not None and (start.ndim != 1 or not start.size or not np.isfinite(start).all()):
        raise SaddlewalkError("x0 must be a one-dimensional array of finite numbers")
    lower, upper = _read_bounds(bounds)
    if start is not None:
        if len(lower) not in (1, len(start)):
            raise SaddlewalkError(f"there are {len(lower)} bounds for {len(start)} variables")
        lower, upper, _ = np.broadcast_arrays(lower, upper, start)
    wrong = np.flatnonzero(~(lower <= upper) | (lower == np.inf) | (upper == -np.inf))
    if wrong.size:
        i = wrong[0]
        raise SaddlewalkError(
            f"no number lies within the bounds of x[{i}], {lower[i]} to {upper[i]}"
        )
    if start is None and not np.isfinite([lower, upper]).all():
        raise SaddlewalkError("give x0, or finite bounds on every variable")
    return None if start is None else np.clip(start, lower, upper), lower, upper


def read_constraints(constraints: Any, x: Array, autodiff: bool) -> list[Block]:
    """Each is called once at x, to learn how many rows it has."""
    if isinstance(constraints, dict | LinearConstraint | NonlinearConstraint):
        constraints = [constraints]
    blocks = []
    for number, constraint in enumerate(constraints or ()):
        block = _read_constraint(constraint, len(x))
        if autodiff and not block.linear:
            block = replace(block, fun=Jax(block.fun, 0), jac=block.jac or Jax(block.fun, 1))
        with np.errstate(all="ignore"):
            rows = np.size(block.fun(x.copy()))
        if {np.size(block.lower), np.size(block.upper)} - {1, rows}:
            raise SaddlewalkError(f"constraint {number} has {rows} values, but not as many limits")
        lower, upper = (np.broadcast_to(np.ravel(b), rows) for b in (block.lower, block.upper))
        if not (lower <= upper).all():
            raise SaddlewalkError(f"constraint {number} has a lower limit above its upper limit")
        blocks.append(replace(block, lower=lower.astype(float), upper=upper.astype(float)))
    return blocks


def dense(matrix: Any) -> Array:
    """An array from any of the kinds of matrix that SciPy lets a derivative be."""
    if type(matrix) is np.ndarray:  # at once, as this is on the path of every gradient
        return np.asarray(matrix, float)
    if isinstance(matrix, LinearOperator):
        return matrix @ np.eye(matrix.shape[1])
    return np.asarray(matrix.toarray() if issparse(matrix) else matrix, float)


@dataclass
class Jax:
    """A function or its derivative, compiled, in double precision for these calls alone."""

    fun: Function
    order: int
    _compiled: Function | None = None

    def __call__(self, x: Array) -> Array:
        try:
            import jax
        except ImportError:
            raise SaddlewalkError('jac="jax" needs JAX: pip install ".[jax]"') from None
        if self._compiled is None:

            def traced(x: Array) -> Any:
                return jax.numpy.asarray(self.fun(x))

            self._compiled = jax.jit([traced, jax.jacrev(traced), jax.hessian(traced)][self.order])
        with jax.enable_x64(True):
            return np.asarray(self._compiled(x))

    def __reduce__(self) -> tuple[type["Jax"], tuple[Function, int]]:
        return Jax, (self.fun, self.order)  # another process compiles its own


def _read_bounds(bounds: Any) -> tuple[Array, Array]:
    if isinstance(bounds, Bounds):
        lower, upper = np.broadcast_arrays(np.ravel(bounds.lb), np.ravel(bounds.ub))
        return lower.astype(float), upper.astype(float)
    try:
        pairs = [
            (_limit(low, -np.inf), _limit(high, np.inf))
            for low, high in ([] if bounds is None else bounds)
        ]
        lower, upper = np.array(pairs or [(-np.inf, np.inf)], float).reshape(-1, 2).T
    except (TypeError, ValueError):
        raise SaddlewalkError("bounds must be Bounds or a (min, max) pair a variable") from None
    return lower, upper


def _limit(given: Any, absent: float) -> float:
    number = np.asarray(given).item()
    return absent if number is None else float(number)


def _read_constraint(constraint: Any, variables: int) -> Block:
    if isinstance(constraint, LinearConstraint):
        matrix = np.atleast_2d(dense(constraint.A))
        if matrix.shape[1] != variables:
            raise SaddlewalkError(
                f"a LinearConstraint has {matrix.shape[1]} columns for {variables} variables"
            )
        product, jac = partial(np.matmul, matrix), partial(_constant, matrix)
        return Block(product, jac, constraint.lb, constraint.ub, linear=True)
    if isinstance(constraint, NonlinearConstraint):
        return Block(constraint.fun, _read_jac(constraint.jac, ()), constraint.lb, constraint.ub)
    if not isinstance(constraint, dict) or not callable(constraint.get("fun")):
        raise SaddlewalkError(
            'a constraint must be a LinearConstraint, a NonlinearConstraint or a dict with a "fun"'
        )
    kind, args = str(constraint.get("type")).lower(), tuple(constraint.get("args", ()))
    if kind not in ("eq", "ineq"):
        raise SaddlewalkError(f'a constraint\'s "type" must be "eq" or "ineq", not {kind!r}')
    fun, upper = _bind(constraint["fun"], args), np.array(0.0 if kind == "eq" else np.inf)
    return Block(fun, _read_jac(constraint.get("jac"), args), np.array(0.0), upper)


def _read_jac(jac: Any, args: Any) -> Function | None:
    if _is_estimate(jac):
        return None
    if not callable(jac):
        raise SaddlewalkError(f'jac must be a function, True, "jax" or None, not {jac!r}')
    return _bind(jac, args)


def _is_estimate(derivative: Any) -> bool:
    return derivative is None or derivative is False or str(derivative) in DIFFERENCES


def _bind(function: Callable[..., Any], args: Any) -> Function:
    args = args if isinstance(args, tuple) else (args,)
    return partial(_with_args, function, args) if args else function


def _with_args(function: Callable[..., Any], args: tuple[Any, ...], x: Array) -> Any:
    return function(x, *args)


def _product(hessp: Callable[..., Any], args: tuple[Any, ...], x: Array, p: Array) -> Array:
    return np.ravel(hessp(x, p, *args))


def _constant(matrix: Array, _: Array) -> Array:
    return matrix
