"""A guard on every tool of a Pydantic AI agent. Needs `assay-guard[pydantic-ai]`."""

import dataclasses
import re
from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from typing import Any

from pydantic import ValidationError
from pydantic_ai import ApprovalRequired, CallDeferred, ModelRetry, RunContext, ToolDefinition, ToolReturn
from pydantic_ai.capabilities import AbstractCapability, CapabilityOrdering
from pydantic_ai.exceptions import ToolFailed, ToolFailedError, ToolRetryError
from pydantic_ai.messages import ModelMessage, SystemPromptPart, TextPart, ToolCallPart, ToolReturnPart, UserPromptPart
from typing_extensions import Unpack

from ._adapter import Adapter, Options, Place, parse_arguments
from ._admitted import Admitted, End, end_of, with_note
from ._errors import Refused
from ._guard import Policy
from ._visit import Call, Past, Said, Visit

__all__ = ["AssayCapability"]

# A UUID of version 7, as a run gets that is given no `conversation_id`.
_GENERATED_ID = re.compile(r"\w{8}-\w{4}-7\w{3}-\w{4}-\w{12}")
# What the running tool has raised. Another capability may turn that into a result.
_errors: ContextVar[list[Exception]] = ContextVar("errors")


class AssayCapability(AbstractCapability[Any]):
    """Each `conversation_id` is one conversation. A refusal goes back to the model as the tool's failure.

    The options are those of `Policy.guard`, and `conversation` and `context` may also be functions of the `RunContext`.
    """

    def __init__(self, policy: Policy, **options: Unpack[Options[RunContext[Any]]]) -> None:
        self._adapter = Adapter(policy, options, pauses=(ApprovalRequired,))

    def get_ordering(self) -> CapabilityOrdering:
        return CapabilityOrdering(position="innermost")

    @classmethod
    def get_serialization_name(cls) -> None:
        return None

    async def before_run(self, ctx: RunContext[Any]) -> None:
        self._adapter.start_run(ctx, _place(ctx), _past(ctx))

    async def wrap_tool_validate(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: str | dict[str, Any],
        handler: Callable[[str | dict[str, Any]], Awaitable[dict[str, Any]]],
    ) -> dict[str, Any]:
        """Pydantic sees the arguments first, and must not turn away those that the policy would mend or explain."""
        visit = self._visit(ctx, call, tool_def)
        visit.witness()
        try:
            return await handler(args)
        except ValidationError:
            action, fixed = await visit.preview()
            if action == "refuse":
                await (await _start(visit)).abandon("withdrawn")
            if fixed == visit.call.args:
                raise
        return await handler(fixed)

    async def wrap_tool_execute(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        handler: Callable[[dict[str, Any]], Awaitable[Any]],
    ) -> Any:
        admitted = await _start(self._visit(ctx, call, tool_def))
        errors: list[Exception] = []
        token = _errors.set(errors)
        try:
            async with admitted:
                try:
                    if admitted.fixed_args is not None:
                        args = await _validated(ctx, dataclasses.replace(call, args=admitted.args))
                    result = await handler(args)
                except (ApprovalRequired, CallDeferred) as pause:
                    await admitted.abandon("withdrawn" if isinstance(pause, ApprovalRequired) else "unknown")
                    raise
                except (ToolRetryError, ToolFailedError) as error:
                    await _end_with_failure(admitted, error)
                    raise
            return await _end(admitted, result, end_of(errors[0]) if errors else "returned")
        except Refused as withheld:
            raise ToolFailed(str(withheld)) from None
        finally:
            _errors.reset(token)

    async def on_tool_execute_error(
        self,
        ctx: RunContext[Any],
        *,
        call: ToolCallPart,
        tool_def: ToolDefinition,
        args: dict[str, Any],
        error: Exception,
    ) -> Any:
        _errors.get([]).append(error)
        raise error

    def _visit(self, ctx: RunContext[Any], call: ToolCallPart, tool_def: ToolDefinition) -> Visit:
        def ask(tool: str, args: dict[str, Any], reason: str) -> bool:
            if not ctx.tool_call_approved:
                raise ApprovalRequired({"reason": reason, "args": args})
            return True

        sent = Call(call.tool_call_id, call.tool_name, parse_arguments(call.args), tool_def.parameters_json_schema)
        return self._adapter.visit(ctx, _place(ctx), _past(ctx), sent, ask)


def _place(ctx: RunContext[Any]) -> Place:
    is_generated = _GENERATED_ID.fullmatch(ctx.conversation_id or "") is not None
    return Place(ctx.conversation_id, is_made_up=is_generated and not _has_earlier_runs(ctx))


def _has_earlier_runs(ctx: RunContext[Any]) -> bool:
    return any(message.run_id not in (None, ctx.run_id) for message in ctx.messages)


async def _start(visit: Visit) -> Admitted:
    try:
        return await visit.astart()
    except Refused as refused:
        # `ModelRetry` would end the run at the second refusal.
        raise ToolFailed(str(refused)) from None


async def _validated(ctx: RunContext[Any], call: ToolCallPart) -> dict[str, Any]:
    """The fixed arguments, as the objects that the tool takes."""
    assert ctx.tool_manager is not None
    validated = await ctx.tool_manager.validate_tool_call(
        call, approved=ctx.tool_call_approved, metadata=ctx.tool_call_metadata, wrap_validation_errors=False
    )
    if validated.deferral:
        raise validated.deferral
    return validated.validated_args or {}


async def _end(admitted: Admitted, result: Any, end: End) -> Any:
    if not isinstance(result, ToolReturn):
        return _noted(await admitted.aend(result, end=end), admitted.note)
    whole: list[Any] = [result.return_value, result.content]
    value, content = await admitted.aend(whole, result.return_value, end=end)
    return dataclasses.replace(result, return_value=_noted(value, admitted.note), content=content)


def _noted(value: object, note: str | None) -> object:
    noted = with_note(value, note)
    return [value, note] if note and noted is value else noted


async def _end_with_failure(admitted: Admitted, error: ToolRetryError | ToolFailedError) -> None:
    """Raises a failure in its place if that one holds something hidden."""
    content = (error.tool_retry if isinstance(error, ToolRetryError) else error.tool_failed).content
    shown = await admitted.aend(content, end=end_of(error))
    if shown is not content:
        raise (ModelRetry if isinstance(error, ToolRetryError) else ToolFailed)(str(shown)) from None


def _past(ctx: RunContext[Any]) -> Past:
    past = Past(has_earlier_turns=_has_earlier_runs(ctx))
    for message in ctx.messages:
        for index, part in enumerate(message.parts):
            id = f"{getattr(part, 'timestamp', message.timestamp)} {index}"
            if isinstance(part, ToolReturnPart) and not _is_output_tool(ctx, part.tool_name):
                past.calls[part.tool_call_id] = part.tool_name
            elif isinstance(part, UserPromptPart) and (part.content == ctx.prompt or not _holds_results(message)):
                past.messages.append(Said("user", _text(part), id))
            elif isinstance(part, SystemPromptPart | TextPart):
                past.messages.append(Said("assistant" if isinstance(part, TextPart) else "system", part.content, id))
            past.is_cut |= part.part_kind == "compaction"
    return past


def _is_output_tool(ctx: RunContext[Any], name: str) -> bool:
    tool = (ctx.tool_manager.tools or {}).get(name) if ctx.tool_manager else None
    return tool is not None and tool.tool_def.kind == "output"


def _holds_results(message: ModelMessage) -> bool:
    """What a tool adds to its result stands beside that, in the user's role."""
    return any(part.part_kind in ("tool-return", "retry-prompt") for part in message.parts)


def _text(prompt: UserPromptPart) -> str:
    parts = [prompt.content] if isinstance(prompt.content, str) else prompt.content
    return "\n".join(part for part in parts if isinstance(part, str))
