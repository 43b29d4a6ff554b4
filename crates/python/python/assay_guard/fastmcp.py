"""A guard on every tool of a FastMCP server. Needs `assay-guard[fastmcp]`."""

import functools
import hashlib
import uuid
from collections.abc import Sequence
from typing import Any
from weakref import WeakKeyDictionary

from fastmcp import Context
from fastmcp.server.middleware import CallNext, Middleware, MiddlewareContext
from fastmcp.server.providers.addressing import parse_hashed_backend_name
from fastmcp.tools.base import InputRequiredToolResult, Tool, ToolResult
from mcp.types import (
    CallToolRequestParams,
    CallToolResult,
    ElicitRequest,
    ElicitRequestFormParams,
    ElicitResult,
    InputRequiredResult,
    ListToolsRequest,
    TextContent,
)
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from typing_extensions import Unpack

from . import _native
from ._adapter import Adapter, Options, Place
from ._admitted import Admitted
from ._errors import Refused, Withheld
from ._guard import Policy
from ._visit import Call, Past

__all__ = ["AssayMiddleware"]

_Request = MiddlewareContext[CallToolRequestParams]
_QUESTION = "assay_approval"
_NO_FIELDS: dict[str, Any] = {"type": "object", "properties": {}}
# The conversation of each client on stdio or in memory, by the channel that leads to it.
_STREAMS: WeakKeyDictionary[object, str] = WeakKeyDictionary()


class _Unanswered(Exception):
    """The client must ask its user, and then call again."""

    def __init__(self, question: InputRequiredResult) -> None:
        self.question = question


class AssayMiddleware(Middleware):
    """Each client's session is one conversation. A refusal goes back to the model as the tool's error.

    Add it last, so that it judges the arguments that run. The options are those of `Policy.guard`, and `conversation`
    and `context` may also be functions of the `MiddlewareContext`.
    """

    def __init__(self, policy: Policy, **options: Unpack[Options[_Request]]) -> None:
        self._adapter = Adapter(policy, options, pauses=(_Unanswered,))

    async def on_list_tools(
        self, context: MiddlewareContext[ListToolsRequest], call_next: CallNext[ListToolsRequest, Sequence[Tool]]
    ) -> Sequence[Tool]:
        """A result in which something is hidden may no longer fit its tool's schema, and a client would reject it."""
        return [
            tool.model_copy(update={"output_schema": None}) if self._adapter.has_result_rules(tool.name) else tool
            for tool in await call_next(context)
        ]

    async def on_call_tool(
        self, context: _Request, call_next: CallNext[CallToolRequestParams, ToolResult]
    ) -> ToolResult:
        sent, client = context.message, context.fastmcp_context
        # The tool of an app also answers to its name behind a hash.
        _, name = parse_hashed_backend_name(sent.name) or (None, sent.name)
        tool = await client.fastmcp.get_tool(name) if client else None
        call = Call("", name, sent.arguments or {}, tool.parameters if tool else None)
        visit = self._adapter.visit(context, Place(_session_of(client)), Past(), call, functools.partial(_ask, client))
        try:
            admitted = await visit.astart()
            async with admitted:
                result = await call_next(context.copy(message=sent.model_copy(update={"arguments": admitted.args})))
            if not isinstance(result, ToolResult):
                await visit.off_loop(admitted.end_unread)
                return result
            return await _end(admitted, result)
        except _Unanswered as unanswered:
            return InputRequiredToolResult(unanswered.question)
        except Refused as refused:
            key = "assay/withheld" if isinstance(refused, Withheld) else "assay/decision"
            return ToolResult(str(refused), meta={key: refused.decision}, is_error=True)


def _session_of(client: Context | None) -> str | None:
    """`Context.session_id` makes one up for each request that has none, and that would be a fresh budget each time."""
    if client is None or client.request_context is None:
        return None
    connection = client.request_context.session._connection
    if client.request_context.request is None or client.transport == "sse":
        return _STREAMS.setdefault(connection.outbound, uuid.uuid4().hex)
    # Whoever knows a session's id can act as its client, and a conversation's name is logged.
    return connection.session_id and _digest(connection.session_id)


def _digest(text: str) -> str:
    return hashlib.sha256(text.encode()).hexdigest()[:32]


async def _ask(client: Context | None, tool: str, args: dict[str, Any], reason: str) -> bool:
    request = client.request_context if client else None
    capabilities = request.session.client_capabilities if request else None
    if client is None or request is None or capabilities is None or capabilities.elicitation is None:
        return False
    message = f"{reason}\n{tool} {_native.dumps(args)}"
    if request.protocol_version not in MODERN_PROTOCOL_VERSIONS:
        answer = await request.session.elicit_form(message, _NO_FIELDS, related_request_id=client.request_id)
        return answer.action == "accept"
    # FastMCP seals the state, so an answer that comes with it is to this very question.
    state = f"{_QUESTION} {_digest(message)}"
    reply = (client.input_responses or {}).get(_QUESTION)
    if client.request_state == state and isinstance(reply, ElicitResult):
        return reply.action == "accept"
    question = ElicitRequest(params=ElicitRequestFormParams(message=message, requested_schema=_NO_FIELDS))
    raise _Unanswered(InputRequiredResult(input_requests={_QUESTION: question}, request_state=state))


async def _end(admitted: Admitted, result: ToolResult) -> ToolResult:
    if isinstance(result, InputRequiredToolResult):
        await admitted.abandon("withdrawn")
        return result
    whole = CallToolResult(
        content=result.content,
        structured_content=result.structured_content,
        is_error=result.is_error,
        _meta=result.meta,
    )
    # FastMCP puts a value that is no object under a key of its own.
    is_wrapped = (result.meta or {}).get("fastmcp", {}).get("wrap_result")
    value = (result.structured_content or {}).get("result") if is_wrapped else whole
    shown = await admitted.aend(whole, value, end="failed" if result.is_error else "returned", is_envelope=True)
    if shown is whole and not admitted.note:
        return result
    notes = [TextContent(text=admitted.note)] if admitted.note else []
    return ToolResult.from_mcp_result(shown.model_copy(update={"content": [*shown.content, *notes]}))
