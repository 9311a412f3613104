"""Options that several commands share, written once."""

from collections.abc import Callable
from functools import wraps
from inspect import Parameter, Signature, signature
from typing import Any

Function = Callable[..., Any]


def shared(factory: Function) -> Callable[[Function], Function]:
    """A decorator that gives a command the options of `factory`.

    What the factory makes of them becomes the command's first argument.
    """
    options = list(signature(factory).parameters.values())

    def decorate(command: Function) -> Function:
        @wraps(command)
        def with_options(**arguments: Any) -> Any:
            made = factory(**{option.name: arguments.pop(option.name) for option in options})
            return command(made, **arguments)

        own = list(signature(command).parameters.values())[1:]
        every = [one.replace(kind=Parameter.KEYWORD_ONLY) for one in own + options]
        with_options.__signature__ = Signature(every)  # type: ignore[attr-defined]
        with_options.__annotations__ = {one.name: one.annotation for one in every}
        return with_options

    return decorate
