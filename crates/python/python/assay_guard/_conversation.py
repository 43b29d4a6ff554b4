"""Admitting the calls of one conversation. The guard and the LangChain middleware both stand on this."""

import inspect
import logging
from collections.abc import Awaitable, Callable, Mapping
from typing import Any, Literal, cast

from . import _native
from ._payloads import Decision
from ._values import refit

Args = Mapping[str, Any] | str
Fix = Literal["lossless", "all", "none"]
Approve = Callable[[str, dict[str, Any], str], bool | Awaitable[bool]]

_APPROVE_RAISED = "`approve` raised, so the call is refused"

logger = logging.getLogger("assay_guard")


class Refused(Exception):
    """The call did not run. `str()` is written for the model, and `decision` is the payload."""

    def __init__(self, message: str, decision: Decision) -> None:
        super().__init__(message, decision)
        self.decision = decision

    def __str__(self) -> str:
        return str(self.args[0])


class Admitted:
    """A call that may run, with the arguments to run it with. It runs inside `with`, and then `end` is called."""

    def __init__(self, enforcer: _native.Enforcer, step: _native.Step, args: dict[str, Any]) -> None:
        self._enforcer, self._step, self.args = enforcer, step, args
        self.lossy_fix = None if step.lossless else step.text

    def end(self, result: object, *, failed: bool = False) -> None:
        # A generator's body has yet to run.
        if inspect.isgenerator(result) or inspect.isasyncgen(result):
            self._enforcer.settle(self._step, "unknown", None)
        else:
            self._enforcer.settle(self._step, "failed" if failed else "returned", result)

    def __enter__(self) -> None:
        pass

    def __exit__(self, kind: object, error: BaseException | None, traceback: object) -> None:
        if error is not None:
            # A call that was cancelled or interrupted may have taken effect all the same.
            self._enforcer.settle(self._step, "failed" if isinstance(error, Exception) else "unknown", None)


class Conversation:
    """Admits the calls of one conversation, asking a person where the policy says to."""

    def __init__(
        self,
        enforcer: _native.Enforcer,
        name: str | None,
        approve: Approve | None,
        pauses: tuple[type[Exception], ...] = (),
    ) -> None:
        """`pauses` are the exceptions by which `approve` suspends the run to wait for a person."""
        self._enforcer, self._name, self._approve, self._pauses = enforcer, name, approve, pauses

    def admit(self, tool: str, args: Args, defaults: object = None) -> Admitted:
        step = self._enforcer.admit(self._name, tool, args, defaults, None)
        if step.action == "ask":
            answer = self._ask(tool, args, step)
            if inspect.iscoroutine(answer):
                answer.close()
                logger.error("an async `approve` can only answer for an async call")
            step = self._enforcer.admit(self._name, tool, args, defaults, (step, answer is True))
        return self._follow(tool, args, step)

    async def aadmit(self, tool: str, args: Args, defaults: object = None) -> Admitted:
        step = self._enforcer.admit(self._name, tool, args, defaults, None)
        if step.action == "ask":
            answer = self._ask(tool, args, step)
            try:
                answer = await answer if inspect.isawaitable(answer) else answer
            except self._pauses:
                raise
            except Exception:
                logger.exception(_APPROVE_RAISED)
            step = self._enforcer.admit(self._name, tool, args, defaults, (step, answer is True))
        return self._follow(tool, args, step)

    def _ask(self, tool: str, args: Args, step: _native.Step) -> object:
        try:
            return self._approve is not None and self._approve(tool, _arguments(args, step), step.text)
        except self._pauses:
            raise
        except Exception:
            logger.exception(_APPROVE_RAISED)
            return False

    def _follow(self, tool: str, args: Args, step: _native.Step) -> Admitted:
        if step.action != "run":
            raise Refused(step.text, step.decision)
        admitted = Admitted(self._enforcer, step, {})
        with admitted:
            admitted.args = _arguments(args, step)
        if step.text:
            logger.log(logging.INFO if step.lossless else logging.WARNING, "%r: %s", tool, step.text)
        return admitted


def _arguments(args: Args, step: _native.Step) -> dict[str, Any]:
    change = step.change
    return dict(refit(args, *change) if change else cast(Mapping[str, Any], args))
