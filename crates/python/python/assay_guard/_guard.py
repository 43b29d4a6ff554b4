"""A policy, and the guard that enforces it on one conversation."""

from __future__ import annotations

import functools
import inspect
import uuid
import weakref
from collections.abc import Awaitable, Callable, Iterable, Mapping, Sequence
from types import CoroutineType
from typing import Any, Literal, ParamSpec, TypeVar, overload

from . import _native
from ._admitted import Admitted, with_note
from ._conversation import Approve, Args, Conversation, Name, stored_name
from ._enforcers import Fix, Path, enforcer_for, settings_of
from ._signature import Binding, check_ignored, defaults_of

P = ParamSpec("P")
T = TypeVar("T")


class Policy(_native.Engine):
    """A loaded policy. It never changes, and may be shared between threads."""

    @classmethod
    def load(cls, path: Path | Sequence[Path], *, params: Mapping[str, Any] | None = None) -> Policy:
        """From a file, a folder of them, or a list of those, with values for its `params`. Raises `PolicyError`."""
        return cls(path=path, params=dict(params or {}))

    @classmethod
    def from_yaml(cls, text: str, *, params: Mapping[str, Any] | None = None) -> Policy:
        """From the text of one file. Raises `PolicyError`."""
        return cls(text=text, params=dict(params or {}))

    def guard(
        self,
        *,
        conversation: Name | None = None,
        state: Path | None = None,
        fix: Fix = "lossless",
        apply: str | Iterable[str] = (),
        context: Mapping[str, Any] | None = None,
        record: Path | None = None,
        approve: Approve | None = None,
    ) -> Guard:
        """A guard for the conversation with this name, or else for a new one. It is cheap to make.

        `state` is an SQLite file or a Redis URL, in which processes share conversations and global limits.
        `fix` says which fixes are applied, and `apply` names rules whose fixes are applied as well.
        `context` says who is asking, and `record` names a trace to append to.
        `approve(tool, args, reason)` asks a person, and only `True` is a yes.
        """
        settings = settings_of(self, fix, apply, record, state)
        name = uuid.uuid4().hex if conversation is None else stored_name(conversation)
        if conversation is not None or state is not None:
            return Guard(Conversation(enforcer_for(settings), name, context, approve))
        # Nobody else can name this conversation, so it lasts as long as its guard.
        enforcer = enforcer_for(settings._replace(idle_seconds=None))
        guard = Guard(Conversation(enforcer, name, context, approve))
        weakref.finalize(guard, enforcer.native.forget, name)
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
        return _run(self._conversation.admit(tool, args, defaults_of(fn)), fn)

    @overload
    async def acall(self, tool: str, args: Args, fn: Callable[..., Awaitable[T]]) -> T: ...
    @overload
    async def acall(self, tool: str, args: Args, fn: Callable[..., T]) -> T: ...
    async def acall(self, tool: str, args: Args, fn: Callable[..., Any]) -> Any:
        """Like `call`, and awaits what `fn` and `approve` return if that can be awaited."""
        return await _arun(await self._conversation.aadmit(tool, args, defaults_of(fn)), fn)

    @overload
    def tool(self, fn: Callable[P, T], *, name: str | None = None, ignore: Iterable[str] = ()) -> Callable[P, T]: ...
    @overload
    def tool(
        self, *, name: str | None = None, ignore: Iterable[str] = ()
    ) -> Callable[[Callable[P, T]], Callable[P, T]]: ...
    def tool(self, fn: Callable[..., Any] | None = None, *, name: str | None = None, ignore: Iterable[str] = ()) -> Any:
        """Guards every call of a plain or async function, with its defaults applied.

        `name` is the tool's, if that is not the function's. The parameters in `ignore` are passed on unjudged.
        """
        ignored = frozenset([ignore] if isinstance(ignore, str) else ignore)
        if fn is None:
            return functools.partial(self.tool, name=name, ignore=ignored)
        tool, signature, defaults = name or fn.__name__, inspect.signature(fn), defaults_of(fn)
        check_ignored(tool, signature, ignored)

        @functools.wraps(fn)
        def guarded(*args: Any, **kwargs: Any) -> Any:
            bound = Binding(fn, signature.bind(*args, **kwargs), ignored)
            admitted = self._conversation.admit(tool, bound.arguments, defaults)
            return with_note(_run(admitted, bound.call), admitted.note)

        @functools.wraps(fn)
        async def guarded_async(*args: Any, **kwargs: Any) -> Any:
            bound = Binding(fn, signature.bind(*args, **kwargs), ignored)
            admitted = await self._conversation.aadmit(tool, bound.arguments, defaults)
            return with_note(await _arun(admitted, bound.call), admitted.note)

        return guarded_async if inspect.iscoroutinefunction(fn) else guarded


def _run(admitted: Admitted, fn: Callable[..., T]) -> T:
    with admitted:
        result = fn(**admitted.args)
        if isinstance(result, CoroutineType):
            result.close()
            raise TypeError("the tool gave a coroutine, which has not run: use `await guard.acall(...)`")
    return admitted.end(result)


async def _arun(admitted: Admitted, fn: Callable[..., Any]) -> Any:
    async with admitted:
        result = fn(**admitted.args)
        result = await result if inspect.isawaitable(result) else result
    return await admitted.aend(result)
