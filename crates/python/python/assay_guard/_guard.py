"""A policy, and the guard that enforces it on one conversation."""

from __future__ import annotations

import functools
import inspect
import uuid
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from os import PathLike
from typing import Any, Literal, ParamSpec, TypeVar, cast, overload

from . import _native
from ._admitted import Admitted
from ._conversation import Approve, Args, Conversation, Fix, rule_ids
from ._signature import Binding, defaults_of

P = ParamSpec("P")
T = TypeVar("T")
_Path = str | PathLike[str]


class Policy(_native.Engine):
    """A loaded policy. It never changes, and may be shared between threads."""

    @classmethod
    def load(cls, path: _Path | Sequence[_Path], *, params: Mapping[str, Any] | None = None) -> Policy:
        """From a file, a folder of them, or a list of those, with values for its `params`. Raises `PolicyError`."""
        return cls(path=path, params=dict(params or {}))

    @classmethod
    def from_yaml(cls, text: str, *, params: Mapping[str, Any] | None = None) -> Policy:
        """From the text of one file. Raises `PolicyError`."""
        return cls(text=text, params=dict(params or {}))

    def guard(
        self,
        *,
        fix: Fix = "lossless",
        apply: str | Iterable[str] = (),
        context: Mapping[str, Any] | None = None,
        record: str | PathLike[str] | None = None,
        approve: Approve | None = None,
    ) -> Guard:
        """A guard for one new conversation.

        `fix` says which fixes are applied, and `apply` names rules whose fixes are applied as well.
        `context` says who is asking, and `record` names a trace to append to.
        `approve(tool, args, reason)` asks a person, and only `True` is a yes.
        """
        enforcer = _native.Enforcer(self, fix, rule_ids(apply), record, None)
        name = uuid.uuid4().hex
        guard = Guard(Conversation(enforcer, name, context, approve))
        weakref.finalize(guard, enforcer.forget, name)
        return guard


class Guard:
    """Enforces a policy on one conversation, from any number of threads and tasks. See `Policy.guard`."""

    def __init__(self, conversation: Conversation) -> None:
        self._conversation = conversation

    def note(self, role: Literal["user", "system", "assistant"], text: str) -> None:
        """Tells the guard of a message, for the rules that read what was said. Never pass it a tool's result."""
        self._conversation.note(role, text)

    def call(self, tool: str, args: Args, fn: Callable[..., T]) -> T:
        """Decides, fixes, runs `fn(**args)` and notes the outcome. Raises `Refused`, or its kind `Withheld`."""
        if inspect.iscoroutinefunction(fn):
            raise TypeError(f"{tool} is async: use `await guard.acall(...)`")
        return _run(self._conversation.admit(tool, args, defaults_of(fn)), lambda fixed: fn(**fixed))

    @overload
    async def acall(self, tool: str, args: Args, fn: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    async def acall(self, tool: str, args: Args, fn: Callable[..., T]) -> T: ...
    async def acall(self, tool: str, args: Args, fn: Callable[..., Any]) -> Any:
        """Like `call`, and awaits what `fn` and `approve` return if that can be awaited."""
        return await _arun(await self._conversation.aadmit(tool, args, defaults_of(fn)), lambda fixed: fn(**fixed))

    def tool(self, fn: Callable[P, T]) -> Callable[P, T]:
        """Guards every call of a plain or async function under its own name, with its defaults applied."""
        name, signature, defaults = fn.__name__, inspect.signature(fn), defaults_of(fn)

        @functools.wraps(fn)
        def guarded(*args: P.args, **kwargs: P.kwargs) -> T:
            bound = Binding(fn, signature.bind(*args, **kwargs))
            return _run(self._conversation.admit(name, bound.arguments, defaults), bound.call)

        @functools.wraps(fn)
        async def guarded_async(*args: P.args, **kwargs: P.kwargs) -> Any:
            bound = Binding(fn, signature.bind(*args, **kwargs))
            return await _arun(await self._conversation.aadmit(name, bound.arguments, defaults), bound.call)

        return cast(Callable[P, T], guarded_async) if inspect.iscoroutinefunction(fn) else guarded


def _run(admitted: Admitted, invoke: Callable[[dict[str, Any]], T]) -> T:
    with admitted:
        result = invoke(admitted.args)
        if inspect.iscoroutine(result):
            result.close()
            raise TypeError("the tool gave a coroutine, which has not run: use `await guard.acall(...)`")
    return admitted.end(result)


async def _arun(admitted: Admitted, invoke: Callable[[dict[str, Any]], Any]) -> Any:
    with admitted:
        result = invoke(admitted.args)
        result = await result if inspect.isawaitable(result) else result
    return admitted.end(result)
