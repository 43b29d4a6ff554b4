"""A guard on every tool of a LangChain agent. Needs `assay-guard[langchain]`."""

import functools
import uuid
from collections.abc import Awaitable, Callable
from typing import Annotated, Any

from langchain.agents.middleware import AgentMiddleware, AgentState
from langchain.agents.middleware.types import PrivateStateAttr, ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command, interrupt
from typing_extensions import NotRequired, Unpack

from . import _native
from ._adapter import Adapter, Options, Place
from ._admitted import Admitted, End
from ._errors import Refused
from ._guard import Policy
from ._values import rebuild
from ._visit import Call, Past, Said, Visit

__all__ = ["AssayMiddleware"]

_Reply = ToolMessage | Command[Any]
_MARK = "assay_conversation"
_BY_TOOL = "assay_by_tool"
_LAST_CALL = "assay_last_call"
_ROLES = {"human": "user", "system": "system", "ai": "assistant"}


def _later(earlier: list[str], later: list[str]) -> list[str]:
    return later


class _State(AgentState[Any]):
    # The conversation and the id of the last call that history keeps. It outlasts a summary, and any trimming.
    assay_last_call: NotRequired[Annotated[list[str], PrivateStateAttr, _later]]


class AssayMiddleware(AgentMiddleware[Any, Any]):
    """Each `thread_id` is one conversation. A refusal goes back to the model as the tool's error message.

    Put it last among the middleware, so that it judges the arguments that run. The options are those of
    `Policy.guard`, and `conversation` and `context` may also be functions of the request.
    """

    state_schema = _State

    def __init__(self, policy: Policy, **options: Unpack[Options[ToolCallRequest]]) -> None:
        super().__init__()
        self._adapter = Adapter(policy, options, pauses=(GraphBubbleUp,))

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]) -> _Reply:
        visit = self._visit(request)
        try:
            admitted = visit.start()
        except Refused as refused:
            return _refusal(request, refused, visit.name)
        self._remember(request, visit)
        with admitted:
            reply = handler(request.override(tool_call={**request.tool_call, "args": admitted.args}))
        return _finished(admitted, request, reply, visit.name)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        visit = self._visit(request)
        try:
            admitted = await visit.astart()
        except Refused as refused:
            return _refusal(request, refused, visit.name)
        self._remember(request, visit)
        async with admitted:
            reply = await handler(request.override(tool_call={**request.tool_call, "args": admitted.args}))
        return await visit.off_loop(functools.partial(_finished, admitted, request, reply, visit.name))

    def _visit(self, request: ToolCallRequest) -> Visit:
        settings = request.runtime.config.get("configurable", {})
        has_checkpoints = settings.get("__pregel_checkpointer") is not None
        thread = settings.get("thread_id")
        place = Place(_name_of_run(request.state), is_made_up=True) if thread in (None, "") else Place(str(thread))
        past = _past(request.state, has_checkpoints)
        return self._adapter.visit(request, place, past, _call(request), _ask if has_checkpoints else None)

    def _remember(self, request: ToolCallRequest, visit: Visit) -> None:
        # Returning a `Command` would write it too, but outer middleware expects the tool's own reply.
        write = request.runtime.config.get("configurable", {}).get("__pregel_send")
        if write and self._adapter.tracks(request.tool_call["name"]):
            write([(_LAST_CALL, [visit.name, request.tool_call["id"] or ""])])


def _call(request: ToolCallRequest) -> Call:
    schema = request.tool.tool_call_schema if request.tool else None
    if request.tool and not isinstance(schema, dict):
        schema = {"properties": request.tool.args}
    call = request.tool_call
    return Call(call["id"] or "", call["name"], call["args"], schema if isinstance(schema, dict) else None)


def _ask(tool: str, args: dict[str, Any], reason: str) -> bool:
    """Pauses the run as `HumanInTheLoopMiddleware` does, so that the same interface can answer."""
    answer = interrupt(
        {
            "action_requests": [{"name": tool, "args": args, "description": reason}],
            "review_configs": [{"action_name": tool, "allowed_decisions": ["approve", "reject"]}],
        }
    )
    if isinstance(answer, dict):
        return [decision.get("type") for decision in answer.get("decisions", [])] == ["approve"]
    return answer is True


def _name_of_run(state: Any) -> str:
    """Without a thread, the messages are the conversation. Its first call names it, and marks each result."""
    if last_call := state.get(_LAST_CALL):
        return str(last_call[0])
    for message in reversed(state["messages"]):
        if mark := message.response_metadata.get(_MARK):
            return str(mark)
    caller = next((message.id for message in reversed(state["messages"]) if isinstance(message, AIMessage)), None)
    return f"run {caller or uuid.uuid4().hex}"


def _past(state: Any, has_checkpoints: bool) -> Past:
    past = Past()
    tools: dict[str | None, str] = {}
    if last_call := state.get(_LAST_CALL):
        past.calls[last_call[1]] = None
    for message in state["messages"]:
        if isinstance(message, AIMessage):
            tools |= {call["id"]: call["name"] for call in message.tool_calls}
        if _is_summary(message):
            # It stands in the user's role, and may quote tools. Only a checkpoint knows of the calls behind it.
            past.is_cut = not has_checkpoints
        elif isinstance(message, ToolMessage):
            # Other middleware answers in this way for a call that it keeps from running.
            was_stopped = message.status == "error" and _MARK not in message.response_metadata
            if not was_stopped and not message.response_metadata.get(_BY_TOOL):
                past.calls[message.tool_call_id] = message.name or tools.get(message.tool_call_id)
        elif (role := _ROLES.get(message.type)) and not message.response_metadata.get(_BY_TOOL):
            past.messages.append(Said(role, _text(message), message.id))
    return past


def _is_summary(message: BaseMessage) -> bool:
    # Older versions of LangChain do not label it.
    is_introduced = message.type == "human" and message.text.startswith("Here is a summary of the conversation to date")
    return is_introduced or message.additional_kwargs.get("lc_source") == "summarization"


def _text(message: BaseMessage) -> str:
    """`message.text` would run the blocks together, and make one word of two."""
    if isinstance(message.content, str):
        return message.content
    return "\n".join(block["text"] for block in message.content_blocks if block["type"] == "text")


def _refusal(request: ToolCallRequest, refused: Refused, conversation: str) -> ToolMessage:
    call, mark = request.tool_call, {_MARK: conversation}
    return ToolMessage(
        str(refused),
        tool_call_id=call["id"],
        name=call["name"],
        status="error",
        artifact=refused.decision,
        response_metadata=mark,
    )


def _end_of(message: ToolMessage) -> End:
    return "failed" if message.status == "error" else "returned"


def _screen(admitted: Admitted, message: ToolMessage) -> None:
    """Ends the call, and leaves in its message only what the rules for results let through."""
    is_text = isinstance(message.content, str)
    envelope = {"content": [message.content] if is_text else message.content, "artifact": message.artifact}
    delivered = admitted.deliver(_native.unprint(str(message.text)), envelope, end=_end_of(message), is_envelope=True)
    if delivered.withheld:
        message.content, message.artifact = delivered.withheld
        message.status = "error"
        message.response_metadata["assay_withheld"] = True
    elif delivered.change:
        hidden = rebuild(envelope, *delivered.change)
        message.content = hidden["content"][0] if is_text else hidden["content"]
        message.artifact = hidden["artifact"]
    if delivered.mark:
        message.response_metadata["assay_screened"] = delivered.mark


def _messages_in(reply: object) -> list[BaseMessage]:
    """Those of a message, a command or a list of both. A command's are made objects, so that they can be changed."""
    if isinstance(reply, list):
        return [message for item in reply for message in _messages_in(item)]
    if not isinstance(reply, Command):
        return [reply] if isinstance(reply, BaseMessage) else []
    update = reply.update
    if not isinstance(update, dict) or "messages" not in update:
        return []
    written = update["messages"]
    update["messages"] = convert_to_messages(written if isinstance(written, list) else [written])
    return list(update["messages"])


def _finished(admitted: Admitted, request: ToolCallRequest, reply: _Reply, conversation: str) -> _Reply:
    # A command that hands over to another agent repeats the old messages.
    added = [message for message in _messages_in(reply) if message not in request.state["messages"]]
    results = (message for message in added if isinstance(message, ToolMessage))
    message = next((result for result in results if result.tool_call_id == request.tool_call["id"]), None)
    others = [other for other in added if other is not message]
    for other in others:
        other.response_metadata[_BY_TOOL] = True
    if message is None or (others and admitted.is_screened):
        try:
            # No rule can read the result in any other form, and an update that is no dict may hold a failure.
            if admitted.is_screened or not isinstance(getattr(reply, "update", None), dict | None):
                admitted.end_unread()
            else:
                admitted.end(None)
        except Refused as withheld:
            return _refusal(request, withheld, conversation)
        return reply
    if admitted.is_screened:
        _screen(admitted, message)
    else:
        admitted.end(_native.unprint(str(message.text)), end=_end_of(message))
    message.response_metadata[_MARK] = conversation
    # The model's message keeps the arguments that it sent, so `assay run` learns here which ones ran.
    if admitted.fixed_args is not None:
        message.response_metadata["assay_args"] = admitted.fixed_args
    if note := admitted.note:
        message.response_metadata["assay_note"] = note
        content = message.content
        message.content = (
            f"{content}\n\n{note}" if isinstance(content, str) else [*content, {"type": "text", "text": note}]
        )
    return reply
