"""A guard on every tool of an agent of the OpenAI Agents SDK. Needs `assay-guard[openai-agents]`."""

import copy
import inspect
import uuid
from collections.abc import Iterable
from typing import Any, TypeVar
from weakref import WeakKeyDictionary

from agents import Agent, FunctionTool, RunContextWrapper, Tool, ToolGuardrailFunctionOutput, ToolInputGuardrail
from agents.tool import _DEFAULT_FAILURE_HANDLED_ATTR
from agents.tool_context import ToolContext
from agents.util._approvals import evaluate_function_tool_approval
from typing_extensions import Unpack

from . import _native
from ._adapter import Adapter, Call, Options, Past, Said, Visit, parse_arguments
from ._agents_outcomes import run_tool
from ._conversation import Name
from ._errors import Refused
from ._guard import Policy

__all__ = ["guard_agent"]

_Agent = TypeVar("_Agent", bound=Agent[Any])
_Run = RunContextWrapper[Any]
_ROLES = {"user": "user", "system": "system", "developer": "system", "assistant": "assistant"}
# For each run that nothing names: a name of its own, and whether it had begun elsewhere.
_UNNAMED_RUNS: WeakKeyDictionary[_Run, tuple[str, bool]] = WeakKeyDictionary()


def guard_agent(
    agent: _Agent, policy: Policy, *, unguarded: Iterable[str] = (), **options: Unpack[Options[_Run]]
) -> _Agent:
    """A copy of `agent` whose function tools and MCP tools are guarded. A refusal is the tool's output.

    The run's session or `conversation_id` is the conversation. The options are those of `Policy.guard`, and
    `conversation` and `context` may also be functions of the `RunContextWrapper`. A tool of any other kind cannot be
    guarded, and is an error unless `unguarded` names it.
    """
    adapter, exempt = Adapter(policy, options), {unguarded} if isinstance(unguarded, str) else set(unguarded)
    _check_kinds(agent.tools, exempt)
    kind = type(agent)

    async def get_all_tools(self: Agent[Any], run_context: _Run) -> list[Tool]:
        name, is_cut = _name_of(run_context)
        tools = await kind.get_all_tools(self, run_context)
        _check_kinds(tools, exempt)
        return [
            _GuardedTool(adapter, tool, name, is_cut).copy() if isinstance(tool, FunctionTool) else tool
            for tool in tools
        ]

    # The SDK asks this for each turn's tools, those of MCP servers too, and `clone` keeps the class.
    guarded = agent.clone()
    guarded.__class__ = type(kind.__name__, (kind,), {"get_all_tools": get_all_tools})
    return guarded  # type: ignore[return-value]


def _check_kinds(tools: list[Tool], exempt: set[str]) -> None:
    for tool in tools:
        if not isinstance(tool, FunctionTool) and tool.name not in exempt:
            raise TypeError(f"only function tools can be guarded. To let it run, give unguarded=[{tool.name!r}]")


def _name_of(run: _Run) -> tuple[Name | None, bool]:
    """The conversation, and whether it has a past that the run's input does not show.

    The SDK gives its session to no tool and no hook, so it is taken from the turn that asks for the tools.
    """
    frame = inspect.currentframe()
    while frame and not {"session", "server_conversation_tracker"} <= {
        *frame.f_code.co_varnames,
        *frame.f_code.co_cellvars,
    }:
        frame = frame.f_back
    if frame is None:
        return None, False
    session, server, config = (
        frame.f_locals.get(name) for name in ("session", "server_conversation_tracker", "run_config")
    )
    for owner, key in ((session, "session_id"), (server, "conversation_id"), (config, "group_id")):
        if name := getattr(owner, key, None):
            return name, False
    has_begun = run.usage.requests > 0 or getattr(server, "previous_response_id", None) is not None
    return _UNNAMED_RUNS.setdefault(run, (uuid.uuid4().hex, has_begun))


class _GuardedTool:
    """One tool, for one turn."""

    def __init__(self, adapter: Adapter[_Run], tool: FunctionTool, name: Name | None, is_cut: bool) -> None:
        self._adapter, self._tool, self._name, self._is_cut = adapter, tool, name, is_cut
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

    def _visit(self, run: _Run, is_approved: bool = False) -> Visit:
        return self._adapter.visit(run, self._name, _past(run, self._is_cut), lambda *question: is_approved)

    def _call(self, call_id: str, args: str | dict[str, Any]) -> Call:
        return Call(call_id, self._tool.name, parse_arguments(args), self._tool.params_json_schema)

    def _witness(self, data: Any) -> ToolGuardrailFunctionOutput:
        self._visit(data.context).witness(data.context.tool_call_id)
        return ToolGuardrailFunctionOutput.allow()

    async def _needs_approval(self, run: _Run, args: dict[str, Any], call_id: str) -> bool:
        action, fixed = await self._visit(run).preview(self._call(call_id, args))
        if action == "ask" and self._may_ask:
            return True
        # The tool's own rule is about the arguments that would run.
        own = await evaluate_function_tool_approval(self._tool, run, _native.dumps(fixed), call_id)
        return own.outcome != "invoke"

    async def _invoke(self, run: ToolContext[Any], sent: str) -> Any:
        approval = run.is_tool_approved(run.qualified_tool_name, run.tool_call_id)
        try:
            admitted = await self._visit(run, approval is True).astart(self._call(run.tool_call_id, sent))
            arguments = sent if admitted.fixed_args is None else _native.dumps(admitted.fixed_args)
            return await run_tool(admitted, self._tool, run, arguments)
        except Refused as refused:
            # Or else the text would have to fit the tool's output schema.
            setattr(run, _DEFAULT_FAILURE_HANDLED_ATTR, True)
            return str(refused)


def _past(run: _Run, is_cut: bool) -> Past:
    past = Past(is_cut=is_cut)
    items: list[Any] = run.turn_input
    for index, item in enumerate(items):
        # A handoff is a call too, but of no tool.
        if item.get("type") == "function_call" and not item["name"].startswith("transfer_to_"):
            past.calls[item["call_id"]] = item["name"]
        elif item.get("type") == "compaction":
            past.is_cut = True
        elif role := _ROLES.get(item.get("role")):
            past.messages.append(Said(role, _text(item.get("content") or ""), str(index)))
    return past


def _text(content: str | list[dict[str, Any]]) -> str:
    return content if isinstance(content, str) else "\n".join(part["text"] for part in content if "text" in part)
