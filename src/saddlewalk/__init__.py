"""Nonlinear system identification, and a global solver that walks over saddles.

Public names load on first use, so that importing the package costs nothing.
"""

from typing import Any

import lazy_loader

_load, __dir__, __all__ = lazy_loader.attach_stub(__name__, __file__)


def __getattr__(name: str) -> Any:
    try:
        return _load(name)
    except ImportError as error:
        if name not in ("Dynamics", "rk4"):
            raise
        message = str(error)

    # `help` and `import *` load every name, so a missing extra is reported only on a call.
    def unavailable(*_: Any, **__: Any) -> Any:
        raise ImportError(message)

    unavailable.__name__, unavailable.__doc__ = name, f"Not available: {message}"
    return unavailable
