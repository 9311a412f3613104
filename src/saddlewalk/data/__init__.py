"""Records, their clocks and units, and simulated systems."""

import lazy_loader

__getattr__, __dir__, __all__ = lazy_loader.attach(__name__, submodules=["systems"])
