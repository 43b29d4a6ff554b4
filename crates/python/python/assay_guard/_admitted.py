"""A call that may run: how it ends, and what its caller gets."""

import inspect
import traceback
from collections.abc import Iterator
from typing import Any, TypeVar, cast

from . import _native
from ._errors import Withheld
from ._values import exposed, rebuild
from ._waiting import enclosing_calls

T = TypeVar("T")


class Admitted:
    """A call that may run, with the arguments to run it with. It runs inside `with`, and then it is ended."""

    def __init__(
        self,
        conversation: str | None,
        admission: _native.Admission,
        args: dict[str, Any],
        pauses: tuple[type[Exception], ...],
    ) -> None:
        self._conversation = conversation
        self._admission = admission
        self._pauses = pauses
        self.args = args
        self.fixed_args = admission.change[1] if admission.change else None
        self.lossy_fix = None if admission.lossless else admission.text
        self.is_screened = admission.is_screened

    def end(self, result: T, *, failed: bool = False) -> T:
        """Gives the result as the caller may see it. Raises `Withheld`."""
        if self.is_screened:
            delivered = self.deliver(result, result, failed=failed)
            if delivered.withheld:
                raise Withheld(*delivered.withheld)
            return cast(T, rebuild(result, *delivered.change)) if delivered.change else result
        # A generator's body has yet to run.
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            self._admission.finish("unknown", None)
        else:
            self._admission.finish("failed" if failed else "returned", result)
        return result

    def deliver(self, result: object, whole: object, *, failed: bool, is_envelope: bool = False) -> _native.Delivered:
        """Ends a call that `is_screened`, whose caller gets `whole`."""
        try:
            readable = exposed(whole)
        except Exception:
            # It contains itself, or a computed field raises. No rule can read a bare object either.
            readable = object()
        return self._admission.deliver("failed" if failed else "returned", result, readable, is_envelope)

    def __enter__(self) -> None:
        self._outer_calls = enclosing_calls.get()
        enclosing_calls.set((*self._outer_calls, (self._conversation, self._admission)))

    def __exit__(self, kind: object, error: BaseException | None, frames: object) -> None:
        # The collector closes an abandoned coroutine in whatever context it happens to run.
        if not isinstance(error, GeneratorExit):
            enclosing_calls.set(self._outer_calls)
        if self.is_screened and isinstance(error, Exception) and not isinstance(error, self._pauses):
            self._raise_if_changed(error)
        elif error is not None:
            # A call that was cancelled or interrupted may have taken effect all the same.
            self._admission.finish("failed" if isinstance(error, Exception) else "unknown", None)

    def _raise_if_changed(self, error: Exception) -> None:
        """Ends a call that raised. An error that holds something hidden gives way to one that does not."""
        delivered = self.deliver(None, [str(error), *_details(error)], failed=True)
        if delivered.withheld:
            substitute: Exception = Withheld(*delivered.withheld)
        elif delivered.change:
            _, (hidden_text, *_) = delivered.change
            substitute = _like(error, hidden_text)
        else:
            return
        try:
            raise substitute from None
        finally:
            # Python has just linked it to the original.
            substitute.__context__ = None


def _details(error: BaseException) -> Iterator[object]:
    """Whatever a log or a handler could show of an error, and of those that led to it."""
    pending, seen = [error], set()
    while pending:
        current = pending.pop()
        if id(current) not in seen:
            seen.add(id(current))
            yield from traceback.format_exception_only(current)
            yield from map(str, current.args)
            yield {name: str(value) for name, value in vars(current).items()}
            linked = [current.__cause__, current.__context__, *getattr(current, "exceptions", ())]
            pending += [other for other in linked if isinstance(other, BaseException)]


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
