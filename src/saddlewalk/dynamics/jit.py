"""How the kernel is compiled: once per installation, free of the GIL, and with a word to say so."""

import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from typing import Any, ParamSpec, TypeVar

from numba import njit
from numba.core import event

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

# Fused multiply-adds are allowed, but sums keep their order and NaN keeps its meaning.
_OPTIONS: dict[str, Any] = {"fastmath": {"contract"}, "error_model": "numpy", "nogil": True}
_OPTIONS["no_cfunc_wrapper"] = True  # Wrappers that nothing calls would cost compile time.
_PART: dict[str, Any] = _OPTIONS | {"no_cpython_wrapper": True}
_INNER: dict[str, Any] = _PART | {"forceinline": True, "_nrt": False}

# A piece of a kernel, called from compiled code alone.
part: Callable[..., Any] = njit(**_PART)
# A piece that runs at every time step. It allocates nothing, so its arrays need no counting.
inner: Callable[..., Any] = njit(**_INNER)


def kernel(function: Callable[Arguments, Result]) -> Callable[Arguments, Result]:
    """Compile a function that Python calls, and keep the machine code on disk."""
    compiled = njit(**_OPTIONS)(function)
    with suppress(RuntimeError):  # Neither the package's folder nor the user's cache is writable.
        compiled.enable_caching()

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if compiled.overloads:
            return compiled(*args, **kwargs)
        with event.install_listener("numba:compile", _Notice()):
            return compiled(*args, **kwargs)

    return call


class _Notice(event.Listener):
    def on_start(self, event: object) -> None:
        _say_compiling()

    def on_end(self, event: object) -> None:
        pass


@cache
def _say_compiling() -> None:
    print("Compiling saddlewalk's kernel (once per installation)...", file=sys.stderr, flush=True)
