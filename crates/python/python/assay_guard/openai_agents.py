"""A guard on every tool of an agent of the OpenAI Agents SDK. Needs `assay-guard[openai-agents]`."""

import copy
from collections.abc import Iterable
from typing import Any, TypeVar

from agents import Agent, FunctionTool, RunContextWrapper, Tool, ToolGuardrailFunctionOutput, ToolInputGuardrail
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from typing_extensions import Unpack

from . import _native
from ._adapter import Adapter, Options, parse_arguments
from ._agents_outcomes import run_tool
from ._agents_turn import Turn
from ._errors import Refused
from ._guard import Policy
from ._visit import Call, Visit

__all__ = ["guard_agent"]

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Run = RunContextWrapper[Any]


def guard_agent(
    agent: _Agent, policy: Policy, *, unguarded: Iterable[str] = (), **options: Unpack[Options[_Run]]
) -> _Agent:
    """A copy of `agent` whose function tools and MCP tools are guarded. A refusal is the tool's output.

    The run's session or `conversation_id` is the conversation. The options are those of `Policy.guard`, and
    `conversation` and `context` may also be functions of the `RunContextWrapper`. A tool of any other kind cannot be
    guarded, and is an error unless `unguarded` names it. So is a handoff to an agent that has no guard.
    """
    adapter, exempt = Adapter(policy, options), {unguarded} if isinstance(unguarded, str) else set(unguarded)
    _check_kinds(agent.tools, exempt)
    kind = type(agent)

    async def get_all_tools(self: Agent[Any], run_context: _Run) -> list[Tool]:
        turn = Turn(run_context, self)
        adapter.start_run(run_context, turn.place, turn.past(run_context))
        tools = await kind.get_all_tools(self, run_context)
        _check_kinds(tools, exempt)
        _check_handoffs(self, exempt)
        return [_GuardedTool(adapter, tool, turn).copy() if isinstance(tool, FunctionTool) else tool for tool in tools]

    # The SDK asks this for each turn's tools, those of MCP servers too, and `clone` keeps the class.
    guarded = agent.clone()
    guarded.__class__ = type(kind.__name__, (kind,), {"get_all_tools": get_all_tools, "_is_guarded": True})
    return guarded  # type: ignore[return-value]


def _check_kinds(tools: list[Tool], exempt: set[str]) -> None:
    for tool in tools:
        if not isinstance(tool, FunctionTool) and tool.name not in exempt:
            raise TypeError(f"only function tools can be guarded. To let it run, give unguarded=[{tool.name!r}]")


def _check_handoffs(agent: Agent[Any], exempt: set[str]) -> None:
    """In a circle of handoffs, it is easy to lead back to an agent in place of its guarded copy."""
    for handoff in agent.handoffs:
        target = handoff if isinstance(handoff, Agent) else handoff._agent_ref and handoff._agent_ref()
        if (
            target
            and (target.tools or target.mcp_servers)
            and not hasattr(target, "_is_guarded")
            and target.name not in exempt
        ):
            raise TypeError(
                f"{agent.name} hands off to an agent without a guard. Guard it, or give unguarded=[{target.name!r}]"
            )


class _GuardedTool:
    """One tool, for one turn."""

    def __init__(self, adapter: Adapter[_Run], tool: FunctionTool, turn: Turn) -> None:
        self._adapter, self._tool, self._turn = adapter, tool, turn
        self._may_ask = not adapter.has_approver and adapter.may_ask_about(tool.name)

    def copy(self) -> FunctionTool:
        guarded = copy.copy(self._tool)
        guarded.on_invoke_tool = self._invoke
        guarded.tool_input_guardrails = [
            ToolInputGuardrail(self._witness, "assay"),
            *(guarded.tool_input_guardrails or []),
        ]
        if self._may_ask or self._tool.needs_approval:
            guarded.needs_approval = self._needs_approval
        return guarded

    def _visit(self, run: _Run, call_id: str, args: str | dict[str, Any], is_approved: bool = False) -> Visit:
        call = Call(call_id, self._tool.name, parse_arguments(args), self._tool.params_json_schema)
        return self._adapter.visit(run, self._turn.place, self._turn.past(run), call, lambda *question: is_approved)

    def _witness(self, data: Any) -> ToolGuardrailFunctionOutput:
        self._visit(data.context, data.context.tool_call_id, {}).witness()
        return ToolGuardrailFunctionOutput.allow()

    async def _needs_approval(self, run: _Run, args: dict[str, Any], call_id: str) -> bool:
        action, fixed = await self._visit(run, call_id, args).preview()
        if action == "ask" and self._may_ask:
            return True
        # The tool's own rule is about the arguments that would run.
        own = await evaluate_function_tool_approval(self._tool, run, _native.dumps(fixed), call_id)
        return own.outcome != "invoke"

    async def _invoke(self, run: ToolContext[Any], sent: str) -> Any:
        approval = run.is_tool_approved(run.qualified_tool_name, run.tool_call_id)
        try:
            admitted = await self._visit(run, run.tool_call_id, sent, approval is True).astart()
            arguments = sent if admitted.fixed_args is None else _native.dumps(admitted.fixed_args)
            return await run_tool(admitted, self._tool, run, arguments)
        except Refused as refused:
            # Or else the text would have to fit the tool's output schema.
            setattr(run, _DEFAULT_FAILURE_HANDLED_ATTR, True)
            return str(refused)
