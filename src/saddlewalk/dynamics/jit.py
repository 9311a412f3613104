"""How the kernel is compiled: once per installation, free of the GIL, and with a word to say so."""

import hashlib
import pickle
import sys
from collections.abc import Callable
from contextlib import suppress
from functools import cache, wraps
from pathlib import Path
from typing import Any, ParamSpec, TypeVar

from numba import njit
from numba.core import caching, event, serialize

from saddlewalk import dynamics
from saddlewalk.errors import SaddlewalkError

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
        compiled._cache = _Cache(function)

    @wraps(function)
    def call(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        if not hasattr(compiled, "overloads"):  # Vector instructions have no form in Python.
            raise SaddlewalkError("saddlewalk's kernel runs only compiled: unset NUMBA_DISABLE_JIT")
        if compiled.overloads:
            return compiled(*args, **kwargs)
        with event.install_listener("numba:compile", _Notice()):
            return compiled(*args, **kwargs)

    return call


# Numba checks only the file of the function that it caches, not those of the parts within it.
_SOURCES = sorted(Path(dynamics.__file__).parent.rglob("*.py"))
_SOURCE_DIGEST = hashlib.sha256(b"\0".join(path.read_bytes() for path in _SOURCES)).digest()


class _Sealed(caching.CompileResultCacheImpl):
    """Machine code with a checksum of itself and of all the source that it may come from."""

    def reduce(self, result: Any) -> tuple[bytes, bytes]:
        code = serialize.dumps(super().reduce(result))
        return hashlib.sha256(_SOURCE_DIGEST + code).digest(), code

    def rebuild(self, context: Any, payload: tuple[bytes, bytes]) -> Any:
        checksum, code = payload
        if checksum != hashlib.sha256(_SOURCE_DIGEST + code).digest():
            raise ValueError("the cached kernel is out of date or damaged")
        return super().rebuild(context, pickle.loads(code))


class _Cache(caching.FunctionCache):
    """A cache that never stops a run: what cannot be loaded is compiled again."""

    _impl_class = _Sealed

    def load_overload(self, signature: Any, context: Any) -> Any:
        try:
            return super().load_overload(signature, context)
        except Exception:  # Unpickling damaged bytes can raise anything.
            try:
                self.flush()
            except OSError:
                self.disable()
            return None

    def save_overload(self, signature: Any, result: Any) -> None:
        with suppress(OSError):  # a full disk
            super().save_overload(signature, result)


class _Notice(event.Listener):
    def on_start(self, event: object) -> None:
        _say_compiling()

    def on_end(self, event: object) -> None:
        pass


@cache
def _say_compiling() -> None:
    print("Compiling saddlewalk's kernel (once per installation)...", file=sys.stderr, flush=True)
