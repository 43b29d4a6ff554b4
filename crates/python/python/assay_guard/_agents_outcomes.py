"""Running a tool of the OpenAI Agents SDK, which gives a failure to its caller as if it were a result."""

import copy
from contextvars import ContextVar
from typing import Any

from agents import FunctionTool, RunContextWrapper, ToolOutputText
from agents.agent_tool_state import get_agent_tool_state_scope, peek_agent_tool_run_result
from agents.exceptions import MCPToolCancellationError
from agents.mcp import MCPServer, MCPToolCustomDataContext
from agents.tool import maybe_invoke_function_tool_failure_error_function, set_function_tool_failure_error_function
from agents.tool_context import ToolContext

from ._admitted import Admitted, End, end_of, with_note

# How the running call has ended, if it has gone wrong.
_failures: ContextVar[list[End]] = ContextVar("failures")


class _ErrorFlagReader:
    """An MCP result's `isError` reaches nothing but a server's `custom_data_extractor`."""

    def __init__(self, server: MCPServer) -> None:
        self._own_extractor = server.custom_data_extractor

    def __call__(self, result: MCPToolCustomDataContext) -> Any:
        if result.is_error:
            _failures.get([]).append("failed")
        return self._own_extractor(result) if self._own_extractor else None


def _watched(tool: FunctionTool) -> FunctionTool:
    """A copy that notes its failures."""

    async def note_failure(run: RunContextWrapper[Any], error: Exception) -> Any:
        _failures.get([]).append("unknown" if isinstance(error, MCPToolCancellationError) else end_of(error))
        return await maybe_invoke_function_tool_failure_error_function(function_tool=tool, context=run, error=error)

    server = tool._mcp_server_ref() if tool._mcp_server_ref else None
    if isinstance(server, MCPServer) and not isinstance(server.custom_data_extractor, _ErrorFlagReader):
        server.custom_data_extractor = _ErrorFlagReader(server)
    return set_function_tool_failure_error_function(copy.copy(tool), note_failure)


async def run_tool(admitted: Admitted, tool: FunctionTool, run: ToolContext[Any], arguments: str) -> Any:
    """Gives the output as the model may see it. Raises `Withheld`."""
    failures: list[End] = []
    token = _failures.set(failures)
    try:
        async with admitted:
            output = await _watched(tool).on_invoke_tool(run, arguments)
    finally:
        _failures.reset(token)
    if _has_paused(run):
        await admitted.abandon("withdrawn")
        return output
    end = failures[0] if failures else "returned"
    blocks = list(output) if isinstance(output, list | tuple) else [output]
    texts = [text for block in blocks if (text := _text_of(block)) is not None]
    if texts:
        shown = await admitted.aend({"content": blocks}, "\n".join(texts), end=end, is_envelope=True)
        notes = [{"type": "text", "text": admitted.note}] if admitted.note else []
        return output if shown["content"] is blocks and not notes else [*shown["content"], *notes]
    output = await admitted.aend(output, end=end)
    # A note would not fit an output schema. Any other output reaches the model as it prints.
    if admitted.note and tool.output_json_schema is None:
        return with_note(output if type(output) is dict else str(output), admitted.note)
    return output


def _has_paused(run: ToolContext[Any]) -> bool:
    """An agent that serves as a tool returns when it waits for a person, and is called again with their answer."""
    inner = run.tool_call and peek_agent_tool_run_result(run.tool_call, scope_id=get_agent_tool_state_scope(run))
    return bool(inner and inner.interruptions)


def _text_of(block: object) -> str | None:
    if isinstance(block, dict) and block.get("type") == "text" and isinstance(block.get("text"), str):
        return str(block["text"])
    return block.text if isinstance(block, ToolOutputText) else None
