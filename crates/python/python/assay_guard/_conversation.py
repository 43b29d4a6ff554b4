"""Admitting the calls of one conversation. The guard and the LangChain middleware both stand on this."""

import functools
import inspect
import logging
from collections.abc import Awaitable, Callable, Iterable, Mapping
from typing import Any, Literal, cast

from . import _native
from ._admitted import Admitted
from ._errors import Refused
from ._values import refit
from ._waiting import wait_in_task, wait_in_thread

Args = Mapping[str, Any] | str
Fix = Literal["lossless", "all", "none"]
Approve = Callable[[str, dict[str, Any], str], bool | Awaitable[bool]]
# The admission that asked, and whether the person said yes.
_Answer = tuple[_native.Admission, bool] | None

_APPROVE_RAISED = "`approve` raised, so the call is refused"

logger = logging.getLogger("assay_guard")


class Conversation:
    """Admits the calls of one conversation, waiting and asking a person where the policy says to."""

    def __init__(
        self,
        enforcer: _native.Enforcer,
        name: str | None,
        context: Mapping[str, Any] | None,
        approve: Approve | None,
        pauses: tuple[type[Exception], ...] = (),
    ) -> None:
        """`pauses` are the exceptions by which `approve` suspends the run to wait for a person."""
        self._enforcer = enforcer
        self._name = name
        self._caller = _native.Caller(name, context)
        self._approve = approve
        self._pauses = pauses

    def note(self, role: str, text: str, id: str | None = None, *, is_latest: bool = False) -> None:
        # Without a name there is no history, and a rule that reads messages refuses.
        if self._name is not None:
            self._enforcer.note(self._name, role, text, id, is_latest)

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
        admission = self._enforcer.admit(self._caller, tool, args, defaults, answer)
        if admission.action != "wait":
            return admission
        admit_again = functools.partial(self._enforcer.admit, self._caller, tool, args, defaults, answer)
        return wait_in_thread(admission, self._name, admit_again)

    async def _adecide(self, tool: str, args: Args, defaults: object, answer: _Answer) -> _native.Admission:
        admission = self._enforcer.admit(self._caller, tool, args, defaults, answer)
        if admission.action != "wait":
            return admission
        admit_again = functools.partial(self._enforcer.admit, self._caller, tool, args, defaults, answer)
        return await wait_in_task(admission, self._name, admit_again)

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
        return Admitted(self._name, admission, fixed, self._pauses)


def _arguments(args: Args, admission: _native.Admission) -> dict[str, Any]:
    change = admission.change
    return dict(refit(args, *change) if change else cast(Mapping[str, Any], args))


def rule_ids(given: str | Iterable[str]) -> list[str]:
    return [given] if isinstance(given, str) else list(given)
