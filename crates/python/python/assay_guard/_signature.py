"""From a Python call to named arguments for the policy, and back."""

from collections.abc import Callable
from inspect import BoundArguments, Parameter, Signature, signature
from types import FunctionType
from typing import Any, Generic, TypeVar

T = TypeVar("T")


def defaults_of(fn: Callable[..., object]) -> dict[str, Any] | None:
    """What would take the place of an argument that a fix leaves out. `None` only says that it is absent."""
    function = getattr(fn, "__func__", fn)
    # `signature` takes longer than a decision, and is needed only for what wraps or is no plain function.
    if type(function) is FunctionType and not function.__dict__:
        if not function.__defaults__ and not function.__kwdefaults__:
            return None
        names = function.__code__.co_varnames[: function.__code__.co_argcount]
        defaults = dict(zip(reversed(names), reversed(function.__defaults__ or ()), strict=False))
        defaults |= function.__kwdefaults__ or {}
    else:
        try:
            defaults = {name: parameter.default for name, parameter in signature(fn).parameters.items()}
        except ValueError:
            return None
    return {
        name: default for name, default in defaults.items() if default is not Parameter.empty and default is not None
    }


def check_ignored(tool: str, signature: Signature, ignored: frozenset[str]) -> None:
    """A misspelt name would have every call refused, for the parameter that was meant."""
    takes_any = any(parameter.kind is Parameter.VAR_KEYWORD for parameter in signature.parameters.values())
    if not takes_any and (unknown := ignored - signature.parameters.keys()):
        raise TypeError(f"{tool} has no parameter {min(unknown)!r} to ignore")


class Binding(Generic[T]):
    def __init__(self, fn: Callable[..., T], bound: BoundArguments, ignored: frozenset[str]) -> None:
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
        self._unjudged = {name: self.arguments.pop(name) for name in ignored if name in self.arguments}

    def call(self, arguments: dict[str, Any]) -> T:
        rest, positional = arguments | self._unjudged, list(self._receiver)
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
