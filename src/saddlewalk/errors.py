"""Errors that name a fault in what the user gave. The command line prints them as one line."""

import inspect
import warnings
from numbers import Integral


class SaddlewalkError(ValueError):
    """An argument, a file or the data cannot be used as given."""


class DataError(SaddlewalkError):
    """The data, or the file that holds them, cannot be used as given."""


class ModelFileError(SaddlewalkError):
    """A model file is damaged, or was written by a newer release."""


class OptionError(SaddlewalkError, TypeError):
    """A keyword argument is misspelt."""


class ExtrapolationWarning(UserWarning):
    """A model is used where its training data say nothing."""


class DataWarning(UserWarning):
    """The data were converted, or taken in a way that may not be what was meant."""


def warned(message: str, category: type[Warning] = DataWarning) -> str:
    """Warn at the user's own line, so that a loop is told once. Returns the message."""
    frame, level = inspect.currentframe(), 1
    while frame and frame.f_globals.get("__name__", "").startswith("saddlewalk."):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, category, stacklevel=level)
    return message


def whole_number(value: object, name: str, least: int = 0, most: int | None = None) -> int:
    """An argument that counts something, checked."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < least:
        raise SaddlewalkError(f"{name} must be a whole number, {least} or more, not {value!r}")
    if most is not None and int(value) > most:
        raise SaddlewalkError(f"{name} is {value}, but the limit is {most}")
    return int(value)
