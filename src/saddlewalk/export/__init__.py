"""A fitted model as C, as a CasADi function, or as a python-control system."""

from saddlewalk.export.c import to_c
from saddlewalk.export.libraries import to_casadi, to_control, to_state_space

__all__ = ["to_c", "to_casadi", "to_control", "to_state_space"]
