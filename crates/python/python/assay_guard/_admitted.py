"""A call that may run: how it ends, and what its caller gets."""

import traceback
from collections.abc import Iterator
from types import AsyncGeneratorType, GeneratorType
from typing import Any, Literal, TypeVar, cast

from . import _native
from ._errors import Withheld
from ._values import exposed, rebuild
from ._waiting import enclosing_calls, off_loop

T = TypeVar("T")
Pauses = tuple[type[Exception], ...]

End = Literal["returned", "failed", "unknown"]

_ITSELF = object()


class Admitted:
    """A call that may run, with the arguments to run it with. It runs inside `with`, and then it is ended."""

    # The adapter's visit that has admitted it, if one has.
    visit: object = None

    def __init__(
        self, conversation: str, admission: _native.Admission, args: dict[str, Any], pauses: Pauses, may_block: bool
    ) -> None:
        self._conversation = conversation
        self._admission = admission
        self._pauses = pauses
        self._may_block = may_block
        self.args = args
        self.is_screened = admission.is_screened

    @property
    def fixed_args(self) -> Any:
        """As plain data. `None` if they are those that were sent."""
        change = self._admission.change
        return change[1] if change else None

    @property
    def note(self) -> str | None:
        """What the model must be told, lest it go on believing that it got what it asked for."""
        return None if self._admission.lossless else self._admission.text

    def end(self, result: T, value: object = _ITSELF, *, end: End = "returned", is_envelope: bool = False) -> T:
        """Gives the result as the caller may see it. Rules judge `value`, if one is given. Raises `Withheld`."""
        if value is _ITSELF:
            value = result
        if self.is_screened:
            delivered = self.deliver(value, result, end=end, is_envelope=is_envelope)
            if delivered.withheld:
                raise Withheld(*delivered.withheld)
            return cast(T, rebuild(result, *delivered.change)) if delivered.change else result
        # A generator's body has yet to run.
        if isinstance(value, (GeneratorType, AsyncGeneratorType)):
            self._admission.finish("unknown", None)
        else:
            self._admission.finish(end, value)
        return result

    async def aend(self, result: T, value: object = _ITSELF, *, end: End = "returned", is_envelope: bool = False) -> T:
        return await off_loop(self._may_block, lambda: self.end(result, value, end=end, is_envelope=is_envelope))

    def end_unread(self) -> None:
        """Ends a call whose result is in no form that is known. Raises `Withheld`."""
        if self.is_screened:
            self.end(object())
        self._admission.finish("unknown", None)

    async def abandon(self, end: Literal["unknown", "withdrawn"]) -> None:
        """Ends a call that has no result. One that is withdrawn has done nothing, and will be made again."""
        await off_loop(self._may_block, lambda: self._admission.finish(end, None))

    def deliver(self, result: object, whole: object, *, end: End, is_envelope: bool = False) -> _native.Delivered:
        """Ends a call that `is_screened`, whose caller gets `whole`."""
        try:
            readable = exposed(whole)
        except Exception:
            # It contains itself, or a computed field raises. No rule can read a bare object either.
            readable = object()
        return self._admission.deliver(end, result, readable, is_envelope)

    def __enter__(self) -> None:
        self._outer_calls = enclosing_calls.get()
        enclosing_calls.set((*self._outer_calls, (self._conversation, self._admission, self.visit)))

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        # The collector closes an abandoned coroutine in whatever context it happens to run.
        if not isinstance(error, GeneratorExit):
            enclosing_calls.set(self._outer_calls)
        if error is not None and (substitute := self._end_with(error)):
            _raise_instead(substitute)

    async def __aenter__(self) -> None:
        self.__enter__()

    async def __aexit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        # A coroutine that is being closed cannot wait.
        if error is None or isinstance(error, GeneratorExit):
            return self.__exit__(kind, error, frames)
        enclosing_calls.set(self._outer_calls)
        if substitute := await off_loop(self._may_block, lambda: self._end_with(error)):
            _raise_instead(substitute)

    def _end_with(self, error: BaseException) -> Exception | None:
        """Ends a call that raised. If the error holds something hidden, gives one that does not."""
        if not self._admission.is_screened or not isinstance(error, Exception) or isinstance(error, self._pauses):
            self._admission.finish(end_of(error), None)
            return None
        delivered = self.deliver(None, [str(error), *_details(error)], end=end_of(error))
        if delivered.withheld:
            return Withheld(*delivered.withheld)
        if delivered.change:
            _, (hidden_text, *_) = delivered.change
            return _like(error, hidden_text)
        return None


def end_of(error: BaseException) -> End:
    """A call that was cancelled, interrupted or timed out may have taken effect all the same."""
    # The time-outs of asyncio, httpx and most other libraries share nothing but this word.
    has_timed_out = any("Timeout" in kind.__name__ for cause in _causes(error) for kind in type(cause).__mro__)
    return "failed" if isinstance(error, Exception) and not has_timed_out else "unknown"


def with_note(result: object, note: str | None) -> Any:
    """A text or a dict with the note in it. Any other result has no place for one, and stays as it is."""
    if note and isinstance(result, str):
        return f"{result}\n\n{note}"
    if note and type(result) is dict:
        return result | {"assay_note": note}
    return result


def _raise_instead(substitute: Exception) -> None:
    try:
        raise substitute from None
    finally:
        # Python has just linked it to the original.
        substitute.__context__ = None


def _causes(error: BaseException) -> Iterator[BaseException]:
    """The error, and those that led to it."""
    pending, seen = [error], set()
    while pending:
        current = pending.pop()
        if id(current) not in seen:
            seen.add(id(current))
            yield current
            linked = [current.__cause__, current.__context__, *getattr(current, "exceptions", ())]
            pending += [other for other in linked if isinstance(other, BaseException)]


def _details(error: BaseException) -> Iterator[object]:
    """Whatever a log or a handler could show of an error."""
    for cause in _causes(error):
        yield from traceback.format_exception_only(cause)
        yield from map(str, cause.args)
        yield {name: str(value) for name, value in vars(cause).items()}


def _like(error: Exception, text: str) -> Exception:
    """An error with this text, of the nearest class that can be made from text alone."""
    for kind in type(error).__mro__:
        try:
            made = kind(text)
        except Exception:
            continue
        if isinstance(made, Exception):
            return made
    return Exception(text)
