"""From a Python call to named arguments for the policy, and back."""

from collections.abc import Callable
from inspect import BoundArguments, Parameter, Signature, signature
from types import FunctionType, MethodType
from typing import Any, Generic, TypeVar
from weakref import WeakKeyDictionary

T = TypeVar("T")

# `signature` takes longer than a decision.
_DEFAULTS: WeakKeyDictionary[Callable[..., object], dict[str, Any]] = WeakKeyDictionary()


def defaults_of(fn: Callable[..., object]) -> dict[str, Any] | None:
    """What would take the place of an argument that a fix leaves out. `None` only says that it is absent."""
    function = fn.__func__ if isinstance(fn, MethodType) else fn
    if not isinstance(function, FunctionType):
        return _read_defaults(fn)
    # A lambda is new at each call. One that wraps another function has that in its `__dict__`.
    if not (function.__defaults__ or function.__kwdefaults__ or function.__dict__):
        return None
    if (defaults := _DEFAULTS.get(function)) is None:
        defaults = _DEFAULTS[function] = _read_defaults(function)
    return defaults


def _read_defaults(fn: Callable[..., object]) -> dict[str, Any]:
    try:
        parameters = signature(fn).parameters.values()
    except ValueError:
        return {}
    return {
        parameter.name: parameter.default
        for parameter in parameters
        if parameter.default is not Parameter.empty and parameter.default is not None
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

    def call(self, /, **arguments: Any) -> T:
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
