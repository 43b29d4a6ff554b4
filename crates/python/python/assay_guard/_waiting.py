"""Waiting for the running calls that a call depends on, in a thread or in a task."""

import asyncio
import contextlib
import threading
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import TypeVar

from ._native import Admission

T = TypeVar("T")
AdmitAgain = Callable[[Admission], Admission]

# The guarded calls that the current code runs inside, each with the name of its conversation and its visit.
enclosing_calls: ContextVar[tuple[tuple[str, Admission, object], ...]] = ContextVar("enclosing_calls", default=())


def wait_in_thread(admission: Admission, conversation: str, admit_again: AdmitAgain) -> Admission:
    """The first admission that does not say to wait."""
    # Blocking a loop's thread would stop the very task that is waited for.
    if _running_loop() is not None or _is_inside_call(conversation):
        return _without_waiting(admission, admit_again)
    woken = threading.Event()
    admission.wake_with(woken.set)
    try:
        while admission.action == "wait":
            while (pause := admission.pause()) is not None:
                woken.wait(pause)
                woken.clear()
            admission = admit_again(admission)
    finally:
        admission.leave()
    return admission


async def wait_in_task(
    admission: Admission, conversation: str, admit_again: Callable[[Admission], Awaitable[Admission]]
) -> Admission:
    """Like `wait_in_thread`, and lets the loop run meanwhile."""
    loop = _running_loop()
    if loop is None or _is_inside_call(conversation):
        return await _without_waiting(admission, admit_again)
    woken = asyncio.Event()
    admission.wake_with(lambda: loop.call_soon_threadsafe(woken.set))
    try:
        while admission.action == "wait":
            while (pause := admission.pause()) is not None:
                timer = loop.call_later(pause, woken.set)
                await woken.wait()
                timer.cancel()
                woken.clear()
            admission = await admit_again(admission)
    finally:
        admission.leave()
    return admission


async def off_loop(may_block: bool, work: Callable[[], T]) -> T:
    """Does `work` in a thread if it may wait for a store."""
    if may_block and _running_loop() is not None:
        return await asyncio.to_thread(work)
    return work()


def enclosing_visit() -> object:
    """That of the innermost call of an adapter that the current code runs inside."""
    return next((visit for _, call, visit in reversed(enclosing_calls.get()) if visit and call.is_running), None)


def _without_waiting(admission: Admission, admit_again: Callable[[Admission], T]) -> T:
    admission.leave()
    return admit_again(admission)


def _is_inside_call(conversation: str) -> bool:
    """If so, the enclosing call cannot end first, and it may be the one that is waited for."""
    return any(name == conversation and call.is_running for name, call, _ in enclosing_calls.get())


def _running_loop() -> asyncio.AbstractEventLoop | None:
    with contextlib.suppress(RuntimeError):
        return asyncio.get_running_loop()
    return None
