"""A user's own model: x_next = step(x, u, p) and y = output(x, u, p), written in JAX."""

import pickle
from collections.abc import Callable, Mapping
from dataclasses import KW_ONLY, dataclass, field, fields
from functools import cached_property, lru_cache
from numbers import Integral, Real
from typing import Any

import numpy as np

from saddlewalk.arrays import Array
from saddlewalk.errors import SaddlewalkError, whole_number

try:
    import jax
    import jax.numpy as jnp
except ImportError:
    raise ImportError('your own dynamics need JAX: pip install ".[jax]"') from None

from saddlewalk.dynamics.jax.parameters import Layout, Variables

Function = Callable[[Any, Any, Any], Any]  # of the state (states,), the input (inputs,) and p


@dataclass(frozen=True, eq=False)
class Dynamics:
    """A model for `fit` to find the parameters of. All signals are in their own units.

    Args:
        step: (x, u, p) -> the next state. `rk4` makes one from a differential equation.
        output: (x, u, p) -> the outputs at the same sample.
        parameters: The first guess of p: a dict, an Equinox module or any other pytree.
        state: The state that a record usually starts from, or its length if that is zeros.
        bounds: (low, high) by name. None leaves a side open, and low == high fixes a parameter.
        inequalities: p -> values that must be zero or more.
        equalities: p -> values that must be zero.
        fit_start: Whether each record's start state is estimated. Otherwise it is `state`.
        decay: A penalty on the squared, scaled distance from the first guess, for networks.
    """

    step: Function
    output: Function
    parameters: Any
    state: Any
    _: KW_ONLY
    bounds: Mapping[str, Any] = field(default_factory=dict)
    inequalities: Callable[[Any], Any] | None = None
    equalities: Callable[[Any], Any] | None = None
    fit_start: bool = True
    decay: float = 0.0
    layout: Layout = field(init=False, repr=False)
    variables: Variables = field(init=False, repr=False)
    start: Array = field(init=False, repr=False)
    _suits: set[tuple[int, int]] = field(init=False, repr=False, default_factory=set)

    def __post_init__(self) -> None:
        for name in ("step", "output", "inequalities", "equalities"):
            given = vars(self)[name]
            if not callable(given) and (given is not None or name in ("step", "output")):
                raise SaddlewalkError(f"{name} must be a function, not {given!r}")
        if not isinstance(self.bounds, Mapping):
            raise SaddlewalkError("bounds must map the names of parameters to (low, high)")
        if not (isinstance(self.decay, Real) and 0 <= self.decay < np.inf):
            raise SaddlewalkError(f"decay must be zero or more, not {self.decay!r}")
        layout = Layout(self.parameters)
        object.__setattr__(self, "layout", layout)
        object.__setattr__(self, "variables", Variables.of(layout, self.bounds))
        object.__setattr__(self, "start", _start(self.state))
        if not len(self.variables):
            raise SaddlewalkError("parameters holds no number that is free to be fitted")

    def __reduce__(self) -> tuple[Any, ...]:
        return _unpickled, (self._pickled,)

    @cached_property
    def _pickled(self) -> bytes:
        import cloudpickle  # The functions are often lambdas.

        return cloudpickle.dumps({f.name: vars(self)[f.name] for f in fields(self) if f.init})

    @property
    def start_variables(self) -> int:
        """How many variables each record adds to the fit."""
        return len(self.start) if self.fit_start else 0

    def next_state(self, x: Any, u: Any, p: Any) -> jax.Array:
        return vector(self.step(x, u, p))

    def measure(self, x: Any, u: Any, p: Any) -> jax.Array:
        return vector(self.output(x, u, p))

    def fingerprint(self, inputs: int) -> str:
        """All that a fit depends on, as text: the compiled equations and the other arguments."""

        def everything(x: Any, u: Any, values: Any) -> Any:
            p = self.layout.tree(values)
            constraints = [f and f(p) for f in (self.equalities, self.inequalities)]
            return self.step(x, u, p), self.output(x, u, p), constraints

        with jax.enable_x64(True):
            code = jax.jit(everything).lower(self.start, np.zeros(inputs), self.layout.values)
        numbers = [array.tolist() for array in (self.start, *vars(self.variables).values())]
        return f"{code.as_text()} {numbers} {self.fit_start} {self.decay}"

    def check(self, inputs: int, outputs: int) -> None:
        """Refuse functions that do not suit these channels."""
        from jax.experimental import checkify

        if (inputs, outputs) in self._suits:
            return
        states = len(self.start)
        for name, function, count, what in [
            ("step", self.next_state, states, "the state has"),
            ("output", self.measure, outputs, "y has"),
        ]:
            # JAX would answer u[1] of a single input with u[0], without a word.
            checked = checkify.checkify(
                lambda x, u, values, f=function: f(x, u, self.layout.tree(values)),
                checkify.index_checks,
            )
            try:
                with jax.enable_x64(True):
                    error, found = jax.jit(checked)(
                        self.start, np.zeros(inputs), self.layout.values
                    )
            except (TypeError, ValueError, LookupError, AttributeError) as raised:
                cause = f"{type(raised).__name__}: {str(raised).partition(chr(10))[0]}"
                raise SaddlewalkError(_failure(name, states, inputs, cause)) from raised
            if message := error.get():
                raise SaddlewalkError(_failure(name, states, inputs, message.strip()))
            if len(found) != count:
                raise SaddlewalkError(f"{name} gives {len(found)} values, but {what} {count}")
        self._suits.add((inputs, outputs))


@lru_cache(maxsize=8)
def _unpickled(arguments: bytes) -> Dynamics:
    """A worker gets the same object for each task, and so compiles once."""
    return Dynamics(**pickle.loads(arguments))


def require_dynamics(given: object) -> Dynamics:
    if not isinstance(given, Dynamics):
        raise SaddlewalkError(f"dynamics must be a saddlewalk.Dynamics, not {type(given).__name__}")
    return given


def _failure(name: str, states: int, inputs: int, cause: str) -> str:
    return f"{name}(x, u, p) fails in JAX, with x of length {states} and u of {inputs}: {cause}"


def _start(state: Any) -> Array:
    if isinstance(state, Integral):
        return np.zeros(whole_number(state, "state"))
    try:
        start = np.array(state, dtype=float)
        if start.ndim == 1 and np.isfinite(start).all():
            return start
    except (TypeError, ValueError):
        pass
    raise SaddlewalkError(f"state must be a length or a list of finite numbers, not {state!r}")


def vector(values: Any) -> jax.Array:
    """A number, an array or a list of them, end to end."""
    parts = values if isinstance(values, list | tuple) else [values]
    return jnp.concatenate([jnp.zeros(0), *(jnp.ravel(jnp.asarray(part)) for part in parts)])


def rk4(
    slope: Function,
    dt: float,
    substeps: int = 1,
    between: Callable[[Any, Any], Any] | None = None,
) -> Function:
    """The step over `dt` of x' = slope(x, u, p), by the classical Runge-Kutta method.

    The input is held over the step, unless `between(u, share)` gives it at each share of the step.
    """
    if not (isinstance(dt, Real) and 0 < dt < np.inf):
        raise SaddlewalkError(f"dt must be positive, not {dt!r}")
    return RungeKutta(slope, dt, whole_number(substeps, "substeps", 1), between)


@dataclass(frozen=True, eq=False)
class RungeKutta:
    slope: Function
    dt: float
    substeps: int
    between: Callable[[Any, Any], Any] | None

    def __call__(self, x: Any, u: Any, p: Any) -> jax.Array:
        h = self.dt / self.substeps

        def rate(x: jax.Array, time: jax.Array) -> jax.Array:
            now = self.between(u, time / self.substeps) if self.between else u
            found = vector(self.slope(x, now, p))
            if found.shape != x.shape:
                raise SaddlewalkError(f"the slope has {len(found)} values for {len(x)} states")
            return found

        def substep(x: jax.Array, time: jax.Array) -> tuple[jax.Array, None]:
            a = rate(x, time)
            b = rate(x + h / 2 * a, time + 0.5)
            c = rate(x + h / 2 * b, time + 0.5)
            d = rate(x + h * c, time + 1)
            return x + h / 6 * (a + 2 * b + 2 * c + d), None

        return jax.lax.scan(substep, vector(x), jnp.arange(float(self.substeps)))[0]
