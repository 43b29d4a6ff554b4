"""From a Python call to named arguments for the policy, and back."""

from collections.abc import Callable
from inspect import BoundArguments, Parameter, signature
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def defaults_of(fn: Callable[..., object]) -> dict[str, Any]:
    """What would take the place of an argument that a fix leaves out. `None` only says that it is absent."""
    try:
        parameters = signature(fn).parameters.values()
    except ValueError:
        return {}
    return {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.default is not Parameter.empty and parameter.default is not None
    }


class Binding(Generic[T]):
    def __init__(self, fn: Callable[..., T], bound: BoundArguments) -> None:
        bound.apply_defaults()
        self._fn, self._parameters = fn, list(bound.signature.parameters.values())
        self._receiver = []
        if self._parameters and self._parameters[0].name in ("self", "cls"):
            self._receiver = [bound.arguments[self._parameters.pop(0).name]]
        self.arguments: dict[str, Any] = {}
        for parameter in self._parameters:
            value = bound.arguments[parameter.name]
            named = value if parameter.kind is Parameter.VAR_KEYWORD else {parameter.name: value}
            if clash := named.keys() & self.arguments.keys():
                raise TypeError(f"{fn.__name__}() got {clash.pop()!r} twice, and the policy can judge only one")
            self.arguments.update(named)

    def call(self, arguments: dict[str, Any]) -> T:
        rest, positional = dict(arguments), list(self._receiver)
        for parameter in self._parameters:
            # A required parameter that was `None` is still owed its `None`.
            absent = None if parameter.default is Parameter.empty else parameter.default
            if parameter.kind is Parameter.VAR_POSITIONAL:
                positional.extend(rest.pop(parameter.name, ()))
            elif parameter.kind is Parameter.KEYWORD_ONLY:
                rest.setdefault(parameter.name, absent)
            elif parameter.kind is not Parameter.VAR_KEYWORD:
                positional.append(rest.pop(parameter.name, absent))
        return self._fn(*positional, **rest)
