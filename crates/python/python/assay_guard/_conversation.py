"""Admitting the calls of one conversation. The guard and every adapter stand on this."""

import functools
import hashlib
import inspect
import logging
import re
import uuid
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, TypeVar, cast

from . import _native
from ._admitted import Admitted, Pauses
from ._enforcers import Enforcer
from ._errors import Refused
from ._values import refit
from ._waiting import off_loop, wait_in_task, wait_in_thread

T = TypeVar("T")
Args = Mapping[str, Any] | str
Name = str | int | uuid.UUID
Approve = Callable[[str, dict[str, Any], str], bool | Awaitable[bool]]
# The admission that asked, and whether the person said yes.
_Answer = tuple[_native.Admission, bool] | None

_MAX_NAME_BYTES = 1024
# Control characters, and halves of surrogate pairs.
_UNFIT_FOR_NAMES = re.compile("[\\x00-\\x1f\\x7f-\\x9f\\ud800-\\udfff]")
_APPROVE_RAISED = "`approve` raised, so the call is refused"

logger = logging.getLogger("assay_guard")


def stored_name(name: Name) -> str:
    """The name as a store takes it. That is its own text, wherever the proxy could be given it too."""
    if not isinstance(name, Name) or name == "":
        raise ValueError(f"`conversation` must be a text that is not empty, a number or a UUID, and not {name!r}")
    text = str(name)
    encoded = text.encode(errors="backslashreplace")
    if len(encoded) > _MAX_NAME_BYTES or _UNFIT_FOR_NAMES.search(text):
        return hashlib.sha256(encoded).hexdigest()
    return text


class Conversation:
    """Admits the calls of one conversation, waiting and asking a person where the policy says to."""

    def __init__(
        self,
        enforcer: Enforcer,
        name: str,
        context: Mapping[str, Any] | None,
        approve: Approve | None,
        pauses: Pauses = (),
        call_id: str | None = None,
    ) -> None:
        """`pauses` are the exceptions by which `approve` suspends the run to wait for a person."""
        self.name = name
        self._enforcer = enforcer
        self._caller = _native.Caller(name, context, call_id)
        self._approve = approve
        self._pauses = pauses
        self._is_shared = enforcer.settings.state is not None

    def note(self, role: str, text: str) -> None:
        self._enforcer.native.note(self._caller, [(role, text, None, False)])

    async def off_loop(self, work: Callable[[], T]) -> T:
        """Does `work`, which uses the store."""
        return await off_loop(self._is_shared, work)

    def admit(self, tool: str, args: Args, defaults: object = None) -> Admitted:
        admission = self._decide(tool, args, defaults, None)
        if admission.action == "ask":
            answer = self._ask(tool, args, admission)
            if inspect.iscoroutine(answer):
                answer.close()
                logger.error("an async `approve` can only answer for an async call")
            admission = self._decide(tool, args, defaults, (admission, answer is True))
        return self._follow(tool, args, admission)

    async def aadmit(self, tool: str, args: Args, defaults: object = None) -> Admitted:
        admission = await self._adecide(tool, args, defaults, None)
        if admission.action == "ask":
            answer = self._ask(tool, args, admission)
            try:
                answer = await answer if inspect.isawaitable(answer) else answer
            except self._pauses:
                raise
            except Exception:
                logger.exception(_APPROVE_RAISED)
            admission = await self._adecide(tool, args, defaults, (admission, answer is True))
        return self._follow(tool, args, admission)

    def _decide(self, tool: str, args: Args, defaults: object, answer: _Answer) -> _native.Admission:
        admit = self._enforcer.native.admit
        admission = admit(self._caller, tool, args, defaults, answer)
        if admission.action != "wait":
            return admission
        return wait_in_thread(
            admission, self.name, functools.partial(admit, self._caller, tool, args, defaults, answer)
        )

    async def _adecide(self, tool: str, args: Args, defaults: object, answer: _Answer) -> _native.Admission:
        def admit(waited: _native.Admission | None) -> Awaitable[_native.Admission]:
            return self.off_loop(
                lambda: self._enforcer.native.admit(self._caller, tool, args, defaults, answer, waited)
            )

        admission = await admit(None)
        if admission.action != "wait":
            return admission
        return await wait_in_task(admission, self.name, admit)

    def _ask(self, tool: str, args: Args, admission: _native.Admission) -> object:
        if self._approve is None:
            return False
        try:
            return self._approve(tool, _arguments(args, admission), admission.text)
        except self._pauses:
            raise
        except Exception:
            logger.exception(_APPROVE_RAISED)
            return False

    def _follow(self, tool: str, args: Args, admission: _native.Admission) -> Admitted:
        if admission.action != "run":
            raise Refused(admission.text, admission.decision)
        try:
            fixed = _arguments(args, admission)
        except Exception:
            admission.finish("failed", None)
            raise
        if admission.text:
            logger.log(logging.INFO if admission.lossless else logging.WARNING, "%r: %s", tool, admission.text)
        return Admitted(self.name, admission, fixed, self._pauses, self._is_shared)


def _arguments(args: Args, admission: _native.Admission) -> dict[str, Any]:
    change = admission.change
    return dict(refit(args, *change) if change else cast("Mapping[str, Any]", args))
