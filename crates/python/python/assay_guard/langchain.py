"""A guard on every tool of a LangChain 1.x agent. Needs `assay-guard[langchain]`."""

import uuid
from collections.abc import Awaitable, Callable, Iterable, Mapping
from os import PathLike
from typing import Any
from weakref import WeakKeyDictionary

from langchain.agents.middleware import AgentMiddleware, ToolCallRequest
from langchain_core.messages import AIMessage, BaseMessage, ToolMessage, convert_to_messages
from langgraph.errors import GraphBubbleUp
from langgraph.types import Command

from . import _native
from ._admitted import Admitted
from ._conversation import Approve, Conversation, Fix, rule_ids
from ._errors import Refused
from ._guard import Policy
from ._values import rebuild

__all__ = ["AssayMiddleware"]

_Reply = ToolMessage | Command[Any]
_Context = Mapping[str, Any] | None
_IDLE_SECONDS = 24 * 3600
_MARK = "assay_conversation"
_BY_TOOL = "assay_by_tool"
_PREFIXES: WeakKeyDictionary[Policy, str] = WeakKeyDictionary()


class AssayMiddleware(AgentMiddleware):
    """Each `thread_id` is one conversation. A refusal goes back to the model as the tool's error message.

    Put it last among the middleware, so that it judges the arguments that run. The options are those of
    `Policy.guard`, and `context` may also be a function of the request.
    """

    def __init__(
        self,
        policy: Policy,
        *,
        fix: Fix = "lossless",
        apply: str | Iterable[str] = (),
        context: _Context | Callable[[ToolCallRequest], _Context] = None,
        record: str | PathLike[str] | None = None,
        approve: Approve | None = None,
    ) -> None:
        super().__init__()
        self._enforcer = _native.Enforcer(policy, fix, rule_ids(apply), record, _IDLE_SECONDS)
        # History is kept with the policy, so that an agent which is built anew for each request finds it again.
        self._prefix = _PREFIXES.setdefault(policy, uuid.uuid4().hex[:8])
        self._context = context
        self._approve = approve

    def wrap_tool_call(self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], _Reply]) -> _Reply:
        name, call = self._conversation_name(request), request.tool_call
        try:
            admitted = self._conversation(request, name).admit(call["name"], call["args"], _defaults(request))
        except Refused as refused:
            return _refusal(request, refused, name)
        with admitted:
            reply = handler(request.override(tool_call={**call, "args": admitted.args}))
        return _finished(admitted, request, reply, name)

    async def awrap_tool_call(
        self, request: ToolCallRequest, handler: Callable[[ToolCallRequest], Awaitable[_Reply]]
    ) -> _Reply:
        name, call = self._conversation_name(request), request.tool_call
        try:
            admitted = await self._conversation(request, name).aadmit(call["name"], call["args"], _defaults(request))
        except Refused as refused:
            return _refusal(request, refused, name)
        with admitted:
            reply = await handler(request.override(tool_call={**call, "args": admitted.args}))
        return _finished(admitted, request, reply, name)

    def _conversation(self, request: ToolCallRequest, name: str | None) -> Conversation:
        """The conversation, once it has been told of the messages that came since its last call."""
        context = self._context(request) if callable(self._context) else self._context
        conversation = Conversation(self._enforcer, name, context, self._approve, pauses=(GraphBubbleUp,))
        if self._enforcer.reads_messages:
            _note_messages(conversation, request.state["messages"], name)
        return conversation

    def _conversation_name(self, request: ToolCallRequest) -> str | None:
        """Without a thread id it is the run's messages, as long as all of their calls went through here."""
        thread = request.runtime.config.get("configurable", {}).get("thread_id")
        messages = request.state["messages"]
        marks = {reply.response_metadata.get(_MARK, "") for reply in messages if isinstance(reply, ToolMessage)}
        if thread is not None:
            # Another mark means that the thread has a history which was lost, as in a restart.
            name = f"{self._prefix}:{thread}"
            return name if marks <= {"", name} else None
        if not marks:
            first_caller = next((turn.id for turn in reversed(messages) if isinstance(turn, AIMessage)), None)
            return f"{self._prefix}/{first_caller}" if first_caller else None
        mark: str = marks.pop()
        return mark if not marks and mark.startswith(f"{self._prefix}/") else None


def _note_messages(conversation: Conversation, messages: list[BaseMessage], name: str | None) -> None:
    """Those before the last result have been told. The user's last is told in any case, since a thread may go back."""
    results = [index for index, message in enumerate(messages) if message.response_metadata.get(_MARK) == name]
    by_user = [index for index, message in enumerate(messages) if _role(message) == "user"]
    for index in sorted({*by_user[-1:], *range(results[-1] + 1 if results else 0, len(messages))}):
        role, text = _role(messages[index]), _text(messages[index])
        if role and (text or role == "user"):
            conversation.note(role, text, messages[index].id, is_latest=[index] == by_user[-1:])


def _role(message: BaseMessage) -> str | None:
    # A summary stands in the user's role, and may quote tools.
    if message.additional_kwargs.get("lc_source") == "summarization" or message.response_metadata.get(_BY_TOOL):
        return None
    return {"human": "user", "system": "system", "ai": "assistant"}.get(message.type)


def _text(message: BaseMessage) -> str:
    """`message.text` would run the blocks together, and make one word of two."""
    return "\n".join(block["text"] for block in message.content_blocks if block["type"] == "text")


def _defaults(request: ToolCallRequest) -> dict[str, Any]:
    fields = request.tool.args if request.tool else {}
    defaults = {}
    for name, field in fields.items():
        if isinstance(field, dict) and field.get("default") is not None:
            defaults[name] = field["default"]
    return defaults


def _refusal(request: ToolCallRequest, refused: Refused, conversation: str | None) -> ToolMessage:
    call, mark = request.tool_call, {_MARK: conversation or ""}
    return ToolMessage(
        str(refused),
        tool_call_id=call["id"],
        name=call["name"],
        status="error",
        artifact=refused.decision,
        response_metadata=mark,
    )


def _screen(admitted: Admitted, message: ToolMessage) -> None:
    """Ends the call, and leaves in its message only what the rules for results let through."""
    is_text = isinstance(message.content, str)
    envelope = {"content": [message.content] if is_text else message.content, "artifact": message.artifact}
    delivered = admitted.deliver(str(message.text), envelope, failed=message.status == "error", is_envelope=True)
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


def _added_messages(request: ToolCallRequest, reply: _Reply) -> list[BaseMessage]:
    """The new messages of a reply. A command that hands over to another agent repeats the old ones."""
    update = reply.update if isinstance(reply, Command) else {"messages": [reply]}
    if not isinstance(update, dict) or "messages" not in update:
        return []
    written = update["messages"]
    update["messages"] = convert_to_messages(written if isinstance(written, list) else [written])
    old = request.state["messages"]
    return [message for message in update["messages"] if message not in old]


def _finished(admitted: Admitted, request: ToolCallRequest, reply: _Reply, conversation: str | None) -> _Reply:
    added = _added_messages(request, reply)
    results = (message for message in added if isinstance(message, ToolMessage))
    message = next((result for result in results if result.tool_call_id == request.tool_call["id"]), None)
    others = [other for other in added if other is not message]
    for other in others:
        other.response_metadata[_BY_TOOL] = True
    if message is None or (others and admitted.is_screened):
        try:
            # No rule can read the result in any other form.
            admitted.end(object() if admitted.is_screened else None)
        except Refused as withheld:
            return _refusal(request, withheld, conversation)
        return reply
    if admitted.is_screened:
        _screen(admitted, message)
    else:
        admitted.end(str(message.text), failed=message.status == "error")
    message.response_metadata[_MARK] = conversation or ""
    # The model's message keeps the arguments that it sent, so `assay run` learns here which ones ran.
    if admitted.fixed_args is not None:
        message.response_metadata["assay_args"] = admitted.fixed_args
    # The model must not go on believing that it got what it asked for.
    if note := admitted.lossy_fix:
        message.response_metadata["assay_note"] = note
        content = message.content
        message.content = (
            f"{content}\n\n{note}" if isinstance(content, str) else [*content, {"type": "text", "text": note}]
        )
    return reply
